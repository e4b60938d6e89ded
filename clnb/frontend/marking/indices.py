"""Mark each index into an inner axis or a member, on its way to an access.

The bounds of a whole variable are checked anyway. An address that is only taken may be past the
end of its array.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from clnb.frontend.marking.editing import Body, Line, split_operands, without_type
from clnb.interface.marks import Mark, MarkKind

_POINTER = re.compile(r"(ptr(?: addrspace\(\d\))?) (?:align \d+ |noundef )*(.*)")
_CONSTANT = re.compile(r"(getelementptr|addrspacecast) (?:inbounds |nuw |nusw )*\((.*)\)")
_FLAGS = re.compile(r"^(?:inbounds |nuw |nusw )*")
_ACCESSING_CALL = re.compile(r"llvm\.mem|_Z\d+atom")


def mark_indices(body: Body) -> None:
    seen = set()
    for line in body.lines:
        for operand in _accessed(line):
            pointer = _POINTER.fullmatch(operand)
            if pointer and (pointer[2], line.block) not in seen:
                seen.add((pointer[2], line.block))
                for index, length, at in reversed(list(_inner_indices(body, pointer[2], line))):
                    mark = Mark(MarkKind.INDEX, body.location(at), number=length)
                    line.before.append(body.module.call(mark, " ".join(pointer.groups()), index))


def _accessed(line: Line) -> list[str]:
    if line.opcode in ("load", "store"):
        return line.operands[1:2]
    _, callee, arguments = line.call
    return arguments if _ACCESSING_CALL.match(callee) else []


def _inner_indices(body: Body, pointer: str, at: Line) -> Iterator[tuple[str, int, Line]]:
    """Each with its array's length and its instruction, from the last step back."""
    while True:
        if line := body.definitions.get(pointer):
            opcode, text, at = line.opcode, _FLAGS.sub("", line.rest), line
        elif constant := _CONSTANT.fullmatch(pointer):
            opcode, text = constant.groups()
        else:
            return
        if opcode == "addrspacecast":
            base = _POINTER.fullmatch(text.rpartition(" to ")[0])
        elif opcode == "getelementptr":
            spelling, operand, first, *inner = split_operands(text)
            base, type = _POINTER.fullmatch(operand), body.module.type(spelling)
            # An array of one, or of none, stands for one of any length at the end of a struct.
            if base and inner and type.kind == "array" and type.count > 1:
                index = without_type(inner[0])
                is_inside = index.isdigit() and int(index) < type.count
                if not is_inside and not _is_variable(body, base[2], spelling):
                    yield inner[0], type.count, at
            if not first.endswith(" 0"):  # pointer arithmetic may go anywhere in the variable
                return
        else:
            return
        pointer = base[2] if base else ""


def _is_variable(body: Body, pointer: str, spelling: str) -> bool:
    """Whether it names a whole variable of this type."""
    if line := body.definitions.get(pointer):
        return line.opcode == "alloca" and line.operands[0] == spelling
    definition = body.module.text.definitions.get(pointer, "") if pointer[0] == "@" else ""
    return any(f" {kind} {spelling} " in f" {definition}" for kind in ("global", "constant"))
