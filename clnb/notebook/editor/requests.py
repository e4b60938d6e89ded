"""Answer a front end's requests for completion and help where they come from a kernel cell.

IPython's own hooks fall short: one for help gets only a name, and Python's names join those of
a matcher that finds nothing. So the Jupyter kernel's two methods are wrapped.
"""

from __future__ import annotations

import re
import subprocess
from contextlib import suppress
from typing import Any

from clnb.errors import CompileError
from clnb.kernel import Kernel
from clnb.notebook.editor.cell_build import CellBuild, cell_build, default_build
from clnb.notebook.editor.completion import Completion, complete
from clnb.notebook.editor.diagnostics import DiagnosticsComm
from clnb.notebook.editor.tooltips import tooltip
from clnb.notebook.kernel_cell import read_kernel_cell
from clnb.program import Program

_OPENED_CALL = re.compile(r"(?<![\w.])(\w+)(?:\.(\w+))?\($")
# Without an answer from clang, the front end still needs its reply.
_CLANG_FAILURES = (CompileError, OSError, subprocess.TimeoutExpired)


def serve_editors(shell: Any) -> None:
    """A terminal has no Jupyter kernel, and a second `%load_ext` finds the work done."""
    kernel = getattr(shell, "kernel", None)
    if kernel and not isinstance(getattr(kernel.do_complete, "__self__", None), _Requests):
        requests = _Requests(kernel, shell.user_ns)
        kernel.do_complete, kernel.do_inspect = requests.do_complete, requests.do_inspect
        DiagnosticsComm(shell.user_ns)


class _Requests:
    def __init__(self, kernel: Any, variables: dict[str, Any]) -> None:
        self._complete_python, self._inspect_python = kernel.do_complete, kernel.do_inspect
        self._variables = variables

    def do_complete(self, code: str, cursor_pos: int | None) -> Any:
        end = len(code) if cursor_pos is None else cursor_pos
        place = self._place_in_body(code, end)
        if place is None:
            parameters = self._parameters(code[:end])
            if parameters:
                return _completion_reply(parameters, end, end)
            return self._complete_python(code, cursor_pos)
        build, cursor = place
        word = ""
        found: list[Completion] = []
        if build.source.language == "opencl":
            with suppress(*_CLANG_FAILURES):
                word, found = complete(build, build.source.text[:cursor])
        return _completion_reply(found, end - len(word), end)

    def _parameters(self, before: str) -> list[Completion]:
        """Those of the kernel whose call has just been opened.

        IPython would offer every name it knows here, and often too late for JupyterLab to wait.
        """
        call = _OPENED_CALL.search(before.rpartition("\n")[2])
        callee = call and self._variables.get(call[1])
        if call and call[2]:
            callee = callee.kernels.get(call[2]) if isinstance(callee, Program) else None
        if not isinstance(callee, Kernel):
            return []
        parameters = callee.__signature__.parameters.values()
        names = (each.name for each in parameters if each.kind != each.POSITIONAL_ONLY)
        return [Completion(f"{name}=", "param") for name in names]

    def do_inspect(self, code: str, cursor_pos: int, *args: Any, **named: Any) -> Any:
        place = self._place_in_body(code, cursor_pos)
        if place is None:
            return self._inspect_python(code, cursor_pos, *args, **named)
        build, cursor = place
        text = None
        if build.source.language == "opencl":
            with suppress(*_CLANG_FAILURES):
                text = tooltip(build, cursor)
        data = {"text/plain": text} if text else {}
        return {"status": "ok", "found": bool(text), "data": data, "metadata": {}}

    def _place_in_body(self, code: str, cursor: int) -> tuple[CellBuild, int] | None:
        """None if the cursor is in Python, or on the magic's own line."""
        cell = read_kernel_cell(code)
        if cell is None or code.count("\n", 0, cursor) < cell.lines_above_body:
            return None
        build = None
        with suppress(CompileError):
            build = cell_build(cell, self._variables)
        return build or default_build(cell), cursor - (len(code) - len(cell.body))


def _completion_reply(found: list[Completion], start: int, end: int) -> dict[str, Any]:
    types = [{"start": start, "end": end, **each._asdict()} for each in found]
    return {
        "status": "ok",
        "matches": [each.text for each in found],
        "cursor_start": start,
        "cursor_end": end,
        "metadata": {"_jupyter_types_experimental": types},
    }
