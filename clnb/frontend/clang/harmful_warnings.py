"""Tell which of clang's warnings about old C stand for a wrong result, and make those errors."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

from clnb.errors import Diagnostic
from clnb.frontend.clang.c_types import CTypes
from clnb.frontend.clang.implicit_ints import ImplicitInts
from clnb.frontend.clang.syntax_tree import Node, Position, read_tree
from clnb.frontend.clang.value_flow import ValueFlow
from clnb.frontend.clang.wrong_pointers import POINTER_CASTS, Pointers, converted

# Runs clang on the same source with these flags added. Gives its output, and its messages.
Rerun = Callable[[Sequence[str]], tuple[str | None, str]]
# The index of a warning, why it is an error, and a hint.
_Verdict = tuple[int, str, str]

# The warnings of each kind, under the name that -Wno- takes to allow them.
_KINDS = {
    "incompatible-pointer-types": r"\[-W(incompatible-pointer-types|pointer-type-mismatch)\]",
    "int-conversion": r"\[-Wint-conversion\]|between pointer and integer|pointer/integer type",
    "implicit-int": r"\[-Wimplicit-int\]",
}
_CASTS = {
    **dict.fromkeys(POINTER_CASTS, "incompatible-pointer-types"),
    **dict.fromkeys(("PointerToIntegral", "IntegralToPointer"), "int-conversion"),
}
_DECLARATIONS = ("VarDecl", "ParmVarDecl", "FieldDecl", "TypedefDecl", "FunctionDecl")
_SPACE = re.compile(r"__(global|local|constant|private|generic)\b ?|\b(const|volatile) ")


def raise_harmful(
    diagnostics: list[Diagnostic], rerun: Rerun, flags: Collection[str]
) -> list[Diagnostic]:
    """The same diagnostics, with those that change a result as errors."""
    suspects = {
        kind: [n for n, each in enumerate(diagnostics) if re.search(pattern, each.message)]
        for kind, pattern in _KINDS.items()
        if f"-Wno-{kind}" not in flags
    }
    if not any(suspects.values()) or not (dump := rerun(["-ast-dump=json"])[0]):
        return diagnostics
    try:
        verdicts = list(_Judge(diagnostics, suspects, read_tree(dump)).verdicts())
    except RecursionError:  # a tree too deep to read is no sign of harm
        return diagnostics
    raised = list(diagnostics)
    for index, cause, hint in verdicts:
        raised[index] = replace(diagnostics[index], severity="error", message=cause, hint=hint)
    return raised


def _position(diagnostic: Diagnostic) -> Position:
    """Its column counts characters, and the tree's bytes."""
    before = diagnostic.source_line[: diagnostic.column - 1]
    return diagnostic.line, diagnostic.column + len(before.encode(errors="replace")) - len(before)


def _plain(type: str) -> str:
    return _SPACE.sub("", type).strip()


def _never_runs(node: Node) -> bool:
    function = node.enclosing("FunctionDecl")
    if function is None or function["isUsed"]:
        return False
    return not any(each.kind.endswith("KernelAttr") for each in function.children)


class _Judge:
    def __init__(
        self, diagnostics: list[Diagnostic], suspects: dict[str, list[int]], root: Node
    ) -> None:
        self._diagnostics, self._suspects = diagnostics, suspects
        self._types = CTypes(root)
        self._flow = ValueFlow(root, self._types.fields)

    def verdicts(self) -> Iterator[_Verdict]:
        yield from self._conversions()
        if self._suspects.get("implicit-int"):
            yield from self._implicit_ints()

    def _warning_about(self, cast: Node) -> int | None:
        """It is at the name that is initialised, at an operator, or at the value."""
        site = cast.parent
        if site.kind in ("CallExpr", "InitListExpr", "ReturnStmt"):
            site = cast
        last = site if site.kind == "VarDecl" else site.children[-1]
        positions = [each.position for each in last.walk() if each.position[0]]
        end = site.position if site.kind == "VarDecl" else max(positions, default=site.position)
        found = [
            (position, index)
            for index in self._suspects.get(_CASTS[cast.operator], ())
            if site.position <= (position := _position(self._diagnostics[index])) <= end
        ]
        return min(found)[1] if found else None

    def _conversions(self) -> Iterator[_Verdict]:
        warned = {
            node: index
            for node in self._flow.nodes
            if node.kind == "ImplicitCastExpr" and node.operator in _CASTS
            if (index := self._warning_about(node)) is not None and not _never_runs(node)
        }
        pointers = Pointers(
            self._flow, self._types, (cast for cast in warned if cast.operator in POINTER_CASTS)
        )
        for cast, index in warned.items():
            given, taken_as = _plain(cast.children[0].type), _plain(converted(cast).type)
            if cast.operator == "PointerToIntegral":
                if pointers.uses_address_as_number(cast):
                    hint = "write * or [index] for what it points to, or cast it for its address"
                    yield index, f"the address that '{given}' holds is used as a number", hint
            elif cast.operator == "IntegralToPointer":
                if pointers.uses_number_as_address(cast):
                    hint = "a value's address is &x or p + index, and a pointer's value is *p"
                    yield index, f"'{given}' is used as '{taken_as}', but holds no address", hint
            elif pointers.misreads(cast):
                cause = f"'{given}' is used as '{taken_as}', which takes its bits for another type"
                yield index, cause, "give both one type, or cast the pointer if the bits are meant"

    def _implicit_ints(self) -> Iterator[_Verdict]:
        ints = ImplicitInts(self._flow, self._types)
        declarations = [each for each in self._flow.nodes if each.kind in _DECLARATIONS]
        for index in self._suspects["implicit-int"]:
            warning, *rest = self._diagnostics[index:]
            # In a macro, the notes that follow have the place of the name.
            notes = takewhile(lambda each: each.message.startswith("expanded from"), rest)
            places = {_position(each) for each in (warning, *notes)}
            for each in declarations:
                if {each.position, each.spelling_position} <= places and (
                    (value := ints.lost_value(each)) and not _never_runs(value)
                ):
                    type, name = _plain(value.type).removeprefix("__"), f"'{each['name']}'"
                    what = f"the result of {name}" if each.kind == "FunctionDecl" else name
                    line = value.position[0] + warning.lines_before_source
                    cause = (
                        f"{what} has no type, so it is an int, but line {line} gives it a {type}"
                    )
                    yield index, cause, f"declare it as {type}, or as int if that is meant"
