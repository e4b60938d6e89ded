"""A kernel's source, LLVM IR and SPIR-V side by side, and its way through the passes."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cached_property
from typing import Any

from clnb.errors import ClnbError
from clnb.interface.compiled import Compiled
from clnb.interface.records import KernelInterface
from clnb.interface.source import Source
from clnb.interface.variants import Variant
from clnb.notebook.views.blocks import Block, Table, Words
from clnb.notebook.views.code.launch import describe_launch
from clnb.notebook.views.code.listings import LlvmModule, SpirvModule
from clnb.notebook.views.code.passes import describe_passes
from clnb.notebook.views.code.source_lines import Line, SourceLines
from clnb.runtime.launcher import latest_launch
from clnb.spirv.disassembler import disassemble

_MAX_LINES = 4000  # more would make the page sluggish
_MAX_COLUMNS = 400
_COMPILE_UNIT = re.compile(r"^[^;\n]*DICompileUnit", re.MULTILINE)


class Code:
    """Reads the program's modules once, for all of its kernels."""

    def __init__(self, compilation: Compiled) -> None:
        self._compilation = compilation
        self._source = SourceLines(compilation.source)

    @cached_property
    def _llvm(self) -> LlvmModule:
        return LlvmModule(self._compilation.llvm_ir, self._source)

    @cached_property
    def _spirv(self) -> SpirvModule:
        return SpirvModule(disassemble(self._compilation.spirv), self._source)

    def describe(self, kernel: KernelInterface) -> dict[str, Any]:
        source, at = self._compilation.source, kernel.location
        first = 0
        if at and not has_foreign_lines(source):
            first = self._source.number(at.file, at.line)
        record = latest_launch(self._compilation, kernel.name)
        variant = record.executable.variant if record else None
        panes = [
            _pane("LLVM IR", "llvm", lambda: self._llvm.listing(kernel.name)),
            _pane("SPIR-V", "spirv", lambda: self._spirv_lines(kernel.name)),
        ]
        if has_foreign_lines(source):
            for pane in panes:
                pane["lines"] = [(text, []) for text, _ in pane["lines"]]
        return {
            "panes": [source_pane(source.language, self._source.lines, first), *panes],
            "labels": {str(number): label for number, label in self._source.labels.items()},
            "is_linked": not has_foreign_lines(source),
            "first_line": first,
            "lines_before": source.lines_before,
            **self._passes(kernel.name),
            "launch": describe_launch(self._compilation, kernel.name, record),
            "variant": self._passes(kernel.name, variant) if variant else None,
        }

    def _passes(self, kernel: str, variant: Variant | None = None) -> dict[str, Any]:
        try:
            passes, problem = describe_passes(self._compilation.stages(kernel, variant)), ""
        except ClnbError as error:
            passes, problem = [], str(error)
        for step in passes:
            if len(step["lines"]) > _MAX_LINES:
                step["lines"][_MAX_LINES:] = [("@", "the rest is left out")]
        return {"passes": passes, "passes_problem": problem}

    def _spirv_lines(self, kernel: str) -> list[Line]:
        """SPIR-V does not record who called an inlined line. Where one line did, LLVM tells."""
        origins: dict[int, set[tuple[int, ...]]] = {}
        for _, origin in self._llvm.listing(kernel):
            if origin:
                origins.setdefault(origin[0], set()).add(tuple(origin))
        sole = {line: list(found.pop()) for line, found in origins.items() if len(found) == 1}
        return [
            (text, sole.get(origin[0], origin) if origin else origin)
            for text, origin in self._spirv.listing(kernel)
        ]


def has_foreign_lines(source: Source) -> bool:
    """LLVM IR with its own debug information counts the lines of what it was compiled from."""
    return source.language == "llvm" and bool(_COMPILE_UNIT.search(source.text))


def source_pane(language: str, lines: list[Line], first: int) -> dict[str, Any]:
    """The source, or as much of it as fits around the line `first`."""
    start = max(0, min(first - _MAX_LINES // 2, len(lines) - _MAX_LINES))
    return _pane("Source", language, lambda: lines[start:])


def _pane(title: str, language: str, read: Callable[[], list[Line]]) -> dict[str, Any]:
    try:
        lines = read()
        note = "" if lines else f"This program was loaded without its {title}."
    except ClnbError as error:
        lines, note = [], str(error)
    if len(lines) > _MAX_LINES:
        note = f"{len(lines) - _MAX_LINES:,} more lines are left out."
    shown = [
        (text if len(text) <= _MAX_COLUMNS else f"{text[:_MAX_COLUMNS]}…", origin)
        for text, origin in lines[:_MAX_LINES]
    ]
    return {"title": title, "language": language, "lines": shown, "note": note}


def code_blocks(data: dict[str, Any]) -> list[Block]:
    blocks: list[Block] = []
    for pane in data["panes"]:
        is_source = pane is data["panes"][0]
        lines = [
            f"{_gutter(data, origin[0], is_source) if origin else '':>4}  {text}".rstrip()
            for text, origin in pane["lines"]
        ]
        listing = "\n".join([*lines, pane["note"]]).rstrip()
        blocks += [Words(pane["title"], "heading"), Words(listing, "code")]
    for title, build in (("Passes", data), ("Passes of the latest launch", data["variant"])):
        if build and build["passes"]:
            rows = [(s["name"], s["added"], s["removed"], s["purpose"]) for s in build["passes"]]
            header = "pass", "added", "removed", "purpose"
            blocks += [Words(title, "heading"), Table(header, rows)]
    return blocks


def _gutter(data: dict[str, Any], number: int, is_source: bool) -> str:
    file, line = data["labels"].get(str(number), ("", number + data["lines_before"]))
    return f"{file}:{line}" if file and not is_source else str(line)
