"""Turn what clang prints into diagnostics, with hints."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from clnb.errors import CompileError, Diagnostic, compile_error
from clnb.frontend.clang_flags import PRELUDE
from clnb.frontend.clang_overloads import RESTORED

_NOT_THE_USERS = (str(PRELUDE), RESTORED, "<scratch space>", "<command line>", "<built-in>")
_DIAGNOSTIC = re.compile(r"(?:(.+?):(\d+):(\d+): )?(?:fatal )?(error|warning|note): (.*)")
# The keys of these two tables are patterns for clang's messages.
_HINTS = {
    "variable length arrays": "give it a constant size, or pass a local pointer and clnb.Local(n)",
    "half' is not allowed": "add: #pragma OPENCL EXTENSION cl_khr_fp16 : enable",
    "could not emit constant value": "a sampler must be a constant or a sampler_t parameter",
    "file not found": "name its folder with -I",
    "'read_write' cannot be used": "build with -cl-std=CL2.0",
    "(undeclared identifier|unknown type name) '(work_group_|memory_(order|scope)|to_(global|local)"
    "|atomic_(fetch_|load|store|exchange|compare_|u?int|u?long|float|flag)|get_.*_linear_id)": (
        "if you mean the built-in of OpenCL C 2.0, build with -cl-std=CL2.0"
    ),
    "must reside in constant address space": "declare it constant, or pass it as a buffer",
    "pointer arguments to kernel functions must": "write `global` before it: global float* x",
    "read-only variable is not assignable": "drop its `const`, or use `global` for `constant`",
    "pointer to a pointer": "there is no shared virtual memory: pass a buffer and indices into it",
    "call to '(min|max|clamp)' is ambiguous": "cast the arguments to one type; size_t is a ulong",
}
_REFUSALS = {
    "(undeclared identifier|unknown type name) '(enqueue_(kernel|marker)|get_default_queue|queue_t"
    "|ndrange_(t|.D)|clk_event_t|(create_user|retain|release)_event|CLK_ENQUEUE_.*)'": (
        "device-side enqueue is not supported"
    ),
    "blocks support disabled": "blocks are supported only with -cl-std=CL2.0",
}


def read_diagnostics(lines: Sequence[str], name: str) -> list[Diagnostic]:
    found = []
    for match in filter(None, map(_DIAGNOSTIC.fullmatch, lines)):
        file, line, column, severity, message = match.groups()
        # One note for each overload of a built-in would bury the error.
        if severity == "note" and (message.startswith("candidate") or file in _NOT_THE_USERS):
            continue
        hint = next((hint for cause, hint in _HINTS.items() if re.search(cause, message)), "")
        file = name if file == "<stdin>" else file or ""
        found.append(Diagnostic(file, int(line or 0), int(column or 0), message, severity, hint))
    return found


def explain_failure(diagnostics: list[Diagnostic], messages: str) -> CompileError:
    # Errors first: a warning above them would read as the cause.
    while diagnostics and diagnostics[0].severity != "error":
        diagnostics.pop(0)
    if not diagnostics:
        hint = "very deeply nested code can do this"
        return compile_error(f"clang stopped without a diagnosis. {messages[-300:]}", hint=hint)
    # `pipe` is an ordinary name where pipes do not exist, so clang's own message is obscure.
    if re.search(r"\bpipe\s+\w+\s+\w", diagnostics[0].source_line):
        diagnostics = [
            replace(diagnostics[0], message="pipes are not supported", hint="pass a buffer")
        ]
    for cause, message in _REFUSALS.items():
        if refused := next((each for each in diagnostics if re.search(cause, each.message)), None):
            return CompileError([replace(refused, message=message)])
    return CompileError(diagnostics)
