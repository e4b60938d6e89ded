"""What Shift+Tab shows in the body of an OpenCL C cell."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator

from clnb.notebook.c_text import code_only
from clnb.notebook.editor import clang_queries
from clnb.notebook.editor.builtins import descriptions
from clnb.notebook.editor.cell_build import CellBuild
from clnb.notebook.editor.signatures import summarize

_COLUMNS = 72


def tooltip(build: CellBuild, cursor: int) -> str | None:
    """For the name that the cursor is in, or else the call that it is in, or a name beside it."""
    code = code_only(build.source.text)
    words = list(re.finditer(r"\b[^\W\d]\w*", code))
    touched = [word for word in words if word.start() <= cursor <= word.end()]
    meant = [
        word
        for word in touched
        if word.start() < cursor < word.end() or code.startswith("(", word.end())
    ]
    candidates = [*meant, *_callees(code, cursor, words), *touched]
    return next(filter(None, (_describe(build, name) for name in candidates)), None)


def _callees(code: str, cursor: int, words: list[re.Match[str]]) -> Iterator[re.Match[str]]:
    """The names before the parentheses that are open at the cursor, from the innermost."""
    by_end = {word.end(): word for word in words}
    depth = 0
    for position in reversed(range(cursor)):
        if code[position] in ";{}":
            return
        depth += {")": 1, "(": -1}.get(code[position], 0)
        if depth < 0:
            depth = 0
            if callee := by_end.get(len(code[:position].rstrip())):
                yield callee


def _describe(build: CellBuild, word: re.Match[str]) -> str | None:
    name, before = word[0], build.source.text[: word.start()]
    in_scope = clang_queries.names_at(build, before)
    own = [each.declaration for each in in_scope if each.name == name and each.declaration]
    is_variable = any(" " in each and not each.endswith(")") for each in own)
    if name in descriptions() and not is_variable:
        return _describe_built_in(build, name, before)
    if is_variable:
        return own[0]
    return clang_queries.macro_definition(build, before, name) or "\n".join(
        each for each in own if each != name
    )


def _describe_built_in(build: CellBuild, name: str, before: str) -> str:
    parameters, sentence = descriptions()[name]
    parts = [f"{name}({parameters})", textwrap.fill(sentence, _COLUMNS)]
    if own := _own_definition(name, before):
        parts.insert(0, f"{own}\n\nThis cell's function joins the overloads of a built-in:\n")
    if "..." not in parameters and (overloads := clang_queries.overloads(build, name)):
        parts.append(f"\n{summarize(overloads)}")
    elif not clang_queries.declared(build, [name]) and not name.startswith("as_"):
        parts.append(f"\nThis cell's -cl-std={build.options.standard} does not have it.")
    return "\n".join(parts)


def _own_definition(name: str, before: str) -> str | None:
    found = re.search(rf"\b(\w[\w *]*[ *]{name}\s*\([^;{{}}()]*\))\s*\{{", code_only(before))
    return found[1] if found else None
