"""From OpenCL C to unoptimised LLVM IR."""

from __future__ import annotations

import re
from dataclasses import replace

from clnb.frontend.clang_flags import extensions, feature_macros, language_flags, lenient_flags
from clnb.frontend.clang_messages import explain_failure, read_diagnostics
from clnb.frontend.clang_overloads import run_with_built_ins
from clnb.interface.options import Options
from clnb.interface.source import Source
from clnb.target import Target


def compile_opencl(
    source: Source, options: Options, target: Target, is_wide: bool
) -> tuple[str, Source, str]:
    """The unoptimised LLVM IR, the source with its included files, and the warnings."""
    flags = [
        *("-cl-kernel-arg-info", "-debug-info-kind=standalone", "-fdebug-compilation-dir=.", "-H"),
        *options.clang_flags,
        *(f"-I{each}" for each in options.include_directories),
    ]
    ir, messages, source = run_with_built_ins(
        [*language_flags(target, options.standard, is_wide), *flags], source
    )
    # Only here does clang say which literals became floats.
    literals = [line for line in messages.splitlines() if "casting to single precision" in line]
    for lenient in lenient_flags(target, options.standard, is_wide):
        if ir is None:
            ir, messages, source = run_with_built_ins([*lenient, *flags], source)
            messages = "\n".join([*literals, messages])
    offered = "|".join([*extensions(target), *feature_macros(target, options.standard)])
    needless = re.compile(rf"OpenCL extension '({offered})'.* - ignoring")
    lines = [line for line in messages.splitlines() if not needless.search(line)]
    diagnostics = [source.quote(each) for each in read_diagnostics(lines, source.name)]
    if "-Werror" in options.clang_flags:  # the -Wno-error flags outrank it
        diagnostics = [
            replace(each, severity=each.severity.replace("warning", "error"))
            for each in diagnostics
        ]
    if ir is not None and all(each.severity != "error" for each in diagnostics):
        return ir, source, "\n".join(map(str, diagnostics))
    raise explain_failure(diagnostics, messages)
