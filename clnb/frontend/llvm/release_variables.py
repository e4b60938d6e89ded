"""Stop keeping the variables whose accesses are all at fixed places inside them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from clnb.frontend.llvm.llvm_text import NAME, FunctionText, ModuleText, Tokens

_WIDEST_ALIGNMENT = 16
_NO_ACCESS = re.compile(r"#dbg|@clnb\.keep|@llvm\.lifetime")
_LOCAL = re.compile(f"%{NAME}")
_KEPT = re.compile(rf"^  call void \(\.\.\.\) @clnb\.keep\(ptr (%{NAME})\).*\n", re.MULTILINE)
_ALLOCA = re.compile(rf"^  (%{NAME}) = alloca (.*)", re.MULTILINE)
_POINTER = r"ptr(?: addrspace\(\d\))?"
_CAST = re.compile(rf"  (%{NAME}) = addrspacecast ")
_STEP = re.compile(
    rf"  (%{NAME}) = getelementptr (?:inbounds |nuw |nusw )*(.*), {_POINTER} %{NAME}"
    r"((?:, i\d+ -?\d+)+)(?:, !.*)?"
)
_ACCESS = re.compile(
    rf"  (?:%{NAME} = load|store) (?!volatile)(.*), {_POINTER} (%{NAME}), align (\d+)"
)
_BLOCK = re.compile(r"  call void @llvm\.mem(?:cpy|move|set)\..*, i\d+ (\d+), i1 false\)")


def release_variables(module: ModuleText) -> str:
    """Expects what LLVM made of `keep_accesses`. It can then turn these variables into values."""
    return module.with_bodies(lambda function: _release_in(module, function))


def _release_in(module: ModuleText, function: FunctionText) -> str:
    if not _KEPT.search(function.body):
        return function.body
    users: dict[str, list[str]] = defaultdict(list)
    for line in function.body.split("\n"):
        if not _NO_ACCESS.search(line):
            for name in set(_LOCAL.findall(line)):
                if not line.startswith(f"  {name} = "):
                    users[name].append(line)
    types = dict(_ALLOCA.findall(function.body))

    def release(keep: re.Match[str]) -> str:
        name = keep[1]
        size = Tokens(module, types[name]).type().size if name in types else 0
        return "" if _is_sound(module, users, name, size) else keep[0]

    return _KEPT.sub(release, function.body)


def _is_sound(
    module: ModuleText, users: Mapping[str, Sequence[str]], variable: str, size: int
) -> bool:
    pointers = [(variable, 0)]
    for name, offset in pointers:
        for line in users[name]:
            if step := _STEP.fullmatch(line):
                pointers.append((step[1], offset + _step_bytes(module, step[2], step[3])))
                continue
            if cast := _CAST.match(line):
                pointers.append((cast[1], offset))
                continue
            if (access := _ACCESS.match(line)) and access[2] == name:
                length, align = Tokens(module, access[1]).type().size, int(access[3])
            elif block := _BLOCK.match(line):
                length, align = int(block[1]), 1
            else:
                return False
            if not 0 <= offset <= size - length or offset % min(align, _WIDEST_ALIGNMENT):
                return False
    return True


def _step_bytes(module: ModuleText, spelling: str, indices: str) -> int:
    type = Tokens(module, spelling).type()
    first, *inner = (int(each.split()[1]) for each in indices.split(",")[1:])
    total = first * type.size
    for index in inner:
        type, offset = type.member(index)
        total += offset
    return total
