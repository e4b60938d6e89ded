"""Find a cell's errors and warnings while it is typed, for the extension to underline."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import comm

from clnb.errors import CompileError, Diagnostic
from clnb.frontend.clang.opencl import compile_opencl
from clnb.notebook.editor.cell_build import CellBuild, cell_build
from clnb.notebook.kernel_cell import KernelCell, read_kernel_cell

TARGET = "clnb.diagnostics"

# As a program's log has it, with the quoted line, the caret and any hint below.
_WARNING = re.compile(r"^(.+?):(\d+):(\d+): warning: (.*)(?:\n.*\n *\^\nhint: (.*))?", re.MULTILINE)
_UNKNOWN_NAME = re.compile(r"undeclared|unknown type name|undefined function-like macro")

Problem = dict[str, Any]  # as `marks.ts` reads it


class DiagnosticsComm:
    """Answers the extension from a thread of its own, so that no cell waits for clang."""

    def __init__(self, variables: Mapping[str, Any]) -> None:
        self._variables = variables
        self._worker = ThreadPoolExecutor(1, "clnb-diagnostics")
        self._latest: dict[str, Future[None]] = {}  # by editor
        # It is never opened, since a front end without the extension would log an error.
        self._comm = comm.create_comm(target_name=TARGET, primary=False)
        self._comm.on_msg(self._receive)
        comm.get_comm_manager().register_comm(self._comm)

    def _receive(self, message: dict[str, Any]) -> None:
        request = message["content"]["data"]
        if outdated := self._latest.get(request["editor"]):
            outdated.cancel()
        self._latest[request["editor"]] = self._worker.submit(self._answer, request)

    def _answer(self, request: dict[str, Any]) -> None:
        reply = {"editor": request["editor"], "request": request["request"], "problems": []}
        try:
            reply["problems"] = find_problems(request["text"], self._variables)
        finally:  # old underlines must go in any case
            self._comm.send(reply)


def find_problems(text: str, variables: Mapping[str, Any]) -> list[Problem]:
    cell = read_kernel_cell(text)
    if cell is None:
        return []
    try:
        build = cell_build(cell, variables)
    except CompileError as error:
        return [_problem(each, cell.lines_above_body, 0) for each in error.diagnostics]
    found = [each for each in _diagnose(build) if each.severity != "note"] if build else []
    if cell.magic == "clheader":
        # The cell that includes it may declare that name, and later errors may follow from it.
        unknown = (i for i, each in enumerate(found) if _UNKNOWN_NAME.search(each.message))
        found = found[: next(unknown, None)]
    return [_place(each, cell) for each in found if each.line]


def _diagnose(build: CellBuild) -> list[Diagnostic]:
    """Only the first stage runs. It is another process, and leaves Python's lock to the cells."""
    try:
        if build.source.language == "llvm":
            from clnb.frontend.llvm.user_ir import verified_text  # llvmlite is slow to import

            verified_text(build.source)
            return []
        _, _, log = compile_opencl(*build)
    except CompileError as error:
        return list(build.source.explain(error).diagnostics)
    before = {build.source.name: build.source.lines_before}
    return [
        Diagnostic(file, int(line) - before.get(file, 0), int(column), message, "warning", hint)
        for file, line, column, message, hint in _WARNING.findall(log)
    ]


def _place(diagnostic: Diagnostic, cell: KernelCell) -> Problem:
    if diagnostic.file == "cell":
        return _problem(diagnostic, cell.lines_above_body + diagnostic.line, diagnostic.column)
    # It is in another file, so it goes on the line that includes that, or else on the magic's.
    name = os.path.basename(diagnostic.file)
    lines = enumerate(cell.body.split("\n"), 1)
    line = next((n for n, text in lines if "include" in text and name in text), 0)
    message = f"{name}:{diagnostic.line}: {diagnostic.message}"
    return _problem(replace(diagnostic, message=message), cell.lines_above_body + line, 0)


def _problem(diagnostic: Diagnostic, line: int, column: int) -> Problem:
    hint = f"\nhint: {diagnostic.hint}" if diagnostic.hint else ""
    severity = "warning" if diagnostic.severity == "warning" else "error"
    return {
        "line": line,
        "column": column,
        "severity": severity,
        "message": diagnostic.message + hint,
    }
