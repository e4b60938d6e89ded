"""From OpenCL C to unoptimised LLVM IR."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from clnb.frontend.clang.flags import extensions, feature_macros, language_flags, lenient_flags
from clnb.frontend.clang.harmful_warnings import raise_harmful
from clnb.frontend.clang.messages import (
    explain_failure,
    raise_ignored_attributes,
    read_diagnostics,
    without_unset_warnings,
)
from clnb.frontend.clang.missing_returns import RETURN_MARKS, check_returns
from clnb.frontend.clang.overloads import run_with_built_ins
from clnb.frontend.clang.refusals import refuse_python_truth, refuse_wide_long_long
from clnb.frontend.llvm.llvm_text import ModuleText
from clnb.frontend.llvm.metadata import Metadata
from clnb.frontend.llvm.refusals import declared_variable, refuse_constructors, refuse_large_tables
from clnb.interface.options import Options
from clnb.interface.source import Source
from clnb.target import Target

# Here the two are one type.
_LONG_LONG_FORMAT = r"format specifies type '[a-z ]*long long' but the argument .*'[a-z ]*long'"


def compile_opencl(source: Source, options: Options, target: Target) -> tuple[str, Source, str]:
    """The unoptimised LLVM IR, the source with its included files, and the warnings."""
    flags = [
        *("-cl-kernel-arg-info", "-debug-info-kind=standalone", "-fdebug-compilation-dir=."),
        *(flag for flag in options.clang_flags if flag != "-Werror"),
        *(f"-I{each}" for each in options.include_directories),
    ]
    language = language_flags(target, options.standard, options.architecture)
    ir, messages, source = run_with_built_ins(language, flags, source)
    # Only here does clang say which literals became floats.
    literals = [line for line in messages.splitlines() if "casting to single precision" in line]
    for lenient in lenient_flags(target, options.standard, options.architecture):
        if ir is None:
            language = lenient
            ir, messages, source = run_with_built_ins(language, flags, source)
            messages = "\n".join([*literals, messages])
    offered = "|".join([*extensions(target), *feature_macros(target, options.standard)])
    needless = re.compile(rf"OpenCL extension '({offered})'.* - ignoring|{_LONG_LONG_FORMAT}")
    lines = [line for line in messages.splitlines() if not needless.search(line)]
    diagnostics = [source.quote(each) for each in read_diagnostics(lines, source.name)]

    def rerun(more_flags: Sequence[str]) -> tuple[str | None, str]:
        return run_with_built_ins(language, [*flags, *more_flags], source.frozen())[:2]

    if ir is not None:
        diagnostics = raise_harmful(diagnostics, rerun, flags)
    if ir is not None and "uninitialized" in messages:
        diagnostics = without_unset_warnings(diagnostics, _local_variables(ir, source))
    if not source.is_frozen:
        diagnostics = raise_ignored_attributes(diagnostics)
    if "-Werror" in options.clang_flags and not options.hides_warnings:
        diagnostics = [
            replace(each, severity=each.severity.replace("warning", "error"))
            for each in diagnostics
        ]
    if ir is None or any(each.severity == "error" for each in diagnostics):
        raise explain_failure(diagnostics, messages)
    if not source.is_frozen:
        refuse_python_truth(options.clang_flags, source)
        module = ModuleText(ir)
        for refuse in (refuse_constructors, refuse_large_tables, refuse_wide_long_long):
            refuse(module, Metadata(module, source.name))
    if any("does not return a value" in each.message for each in diagnostics):
        ir = check_returns(rerun(["-w", "-include", str(RETURN_MARKS)])[0] or ir)
    return ir, source, "" if options.hides_warnings else "\n".join(map(str, diagnostics))


def _local_variables(ir: str, source: Source) -> set[tuple[str, int]]:
    """The name and the line of each variable in local memory."""
    module = ModuleText(ir)
    metadata = Metadata(module, source.name)
    declared = (
        declared_variable(symbol, line, metadata)
        for symbol, line in module.definitions.items()
        if symbol[0] == "@" and "addrspace(3) global" in line
    )
    return {(name, at.line) for name, at in declared if at}
