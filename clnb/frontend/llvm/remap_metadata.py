"""Show each kernel's remap record in its LLVM IR, as clspv's `!kernel_arg_map`."""

from __future__ import annotations

import re
from collections.abc import Iterable

from clnb.frontend.llvm.llvm_text import NAME, unquote
from clnb.interface.records import KernelInterface

_HEADER = re.compile(rf"^(define [^@\n]*@({NAME})\(.*) \{{$", re.MULTILINE)


def _string(text: str) -> str:
    escaped = (chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:02X}" for b in text.encode())
    return f'!"{"".join(escaped)}"'


def with_remap_metadata(text: str, kernels: Iterable[KernelInterface]) -> str:
    remaps = {kernel.name: kernel.remap for kernel in kernels}
    first = 1 + max(map(int, re.findall(r"^!(\d+) = ", text, re.MULTILINE)), default=-1)
    nodes: list[str] = []

    def add(items: Iterable[str]) -> str:
        nodes.append(f"!{first + len(nodes)} = !{{{', '.join(items)}}}\n")
        return f"!{first + len(nodes) - 1}"

    def annotate(header: re.Match[str]) -> str:
        if unquote(header[2]) not in remaps:
            return header[0]
        rows = []
        for row in remaps[unquote(header[2])]:
            numbers = (f"i32 {n}" for n in (row.old_index, row.new_index, row.offset, row.size))
            rows.append(add([_string(row.name), *numbers, _string(row.kind)]))
        without_old = re.sub(r" !kernel_arg_map !\d+", "", header[1])
        return f"{without_old} !kernel_arg_map {add(rows)} {{"

    return _HEADER.sub(annotate, text) + "".join(nodes)
