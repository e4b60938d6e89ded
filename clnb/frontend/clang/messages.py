"""Turn what clang prints into diagnostics, with hints."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace

from clnb.errors import CompileError, Diagnostic, compile_error
from clnb.frontend.clang.overloads import RESTORED
from clnb.frontend.hints import OPENCL_HINTS, with_hint

_NOT_THE_USERS = ("<prelude>", RESTORED, "<scratch space>", "<command line>", "<built-in>")
_DIAGNOSTIC = re.compile(r"(?:(.+?):(\d+):(\d+): )?(?:fatal )?(error|warning|note): (.*)")
# An unknown attribute that would have changed the results. Others are hints for other compilers.
_NEEDED_ATTRIBUTE = re.compile(r"unknown attribute '(\w*(reqd|sub_?group)|.*did you mean)")
_AT_TIMES_UNSET = re.compile(r"variable '(\w+)' (is used uninitialized whenever|may be uninit)")
# The keys are patterns for clang's messages.
_REFUSALS = {
    "(undeclared identifier|unknown type name) '(enqueue_(kernel|marker)|get_default_queue|queue_t"
    "|ndrange_(t|.D)|clk_event_t|(create_user|retain|release)_event|CLK_ENQUEUE_.*)'": (
        "device-side enqueue is not supported"
    ),
    "undeclared identifier 'clock_read_": "kernel clocks are not supported",
    "undeclared identifier 'get_image_num_mip_levels'": "mipmaps are not supported",
    "blocks support disabled": "blocks are supported only with -cl-std=CL2.0",
}


def read_diagnostics(lines: Sequence[str], name: str) -> list[Diagnostic]:
    found = []
    for match in filter(None, map(_DIAGNOSTIC.fullmatch, lines)):
        file, line, column, severity, message = match.groups()
        # One note for each overload of a built-in would bury the error.
        if severity == "note" and (message.startswith("candidate") or file in _NOT_THE_USERS):
            continue
        file = name if file and file.endswith("<stdin>") else file or ""
        found.append(Diagnostic(file, int(line or 0), int(column or 0), message, severity))
    return found


def without_unset_warnings(
    diagnostics: list[Diagnostic], shared: Container[tuple[str, int]]
) -> list[Diagnostic]:
    """Another work-item may set a variable in local memory, which clang takes for a private one.

    `shared` has the name and the line of each. One of a warning's notes is at the declaration.
    """
    groups: list[list[Diagnostic]] = []
    for each in diagnostics:
        if each.severity != "note" or not groups:
            groups.append([])
        groups[-1].append(each)

    def is_false(group: list[Diagnostic]) -> bool:
        name = _AT_TIMES_UNSET.match(group[0].message)
        return bool(name and any((name[1], note.line) in shared for note in group[1:]))

    return [each for group in groups if not is_false(group) for each in group]


def raise_ignored_attributes(diagnostics: list[Diagnostic]) -> list[Diagnostic]:
    hint = "clnb cannot do what it asks: correct it or remove it"
    return [
        replace(each, severity="error", hint=hint)
        if _NEEDED_ATTRIBUTE.match(each.message)
        else each
        for each in diagnostics
    ]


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
    return CompileError(_with_hints(diagnostics))


def _with_hints(diagnostics: list[Diagnostic]) -> Iterator[Diagnostic]:
    """One slip often makes several errors, and its hint is given once."""
    given = set()
    for each in diagnostics:
        hinted = with_hint(each, OPENCL_HINTS) if each.severity == "error" else each
        yield each if hinted.hint in given else hinted
        given.add(hinted.hint)
