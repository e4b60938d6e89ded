"""The front end's steps, in order."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

from clnb.frontend.builtins.table import lower_call
from clnb.frontend.clang.opencl import compile_opencl
from clnb.frontend.importer.module import ModuleReader
from clnb.frontend.library_cache import find_in_library
from clnb.frontend.llvm import optimizer, type_hints, user_ir
from clnb.frontend.llvm.call_graph import KERNEL_BODY_PREFIX, functions_to_keep, without_dead_code
from clnb.frontend.llvm.keep_accesses import keep_accesses, without_keeps
from clnb.frontend.llvm.llvm_text import ModuleText
from clnb.frontend.llvm.metadata import Metadata
from clnb.frontend.llvm.release_variables import release_variables
from clnb.frontend.llvm.signature import find_kernels, read_signature
from clnb.frontend.llvm.undefined_values import define_values, reveal_divisors
from clnb.frontend.marking.mark_source import mark_source
from clnb.interface.instruments import Instruments
from clnb.interface.layout import Signature
from clnb.interface.options import Options
from clnb.interface.records import PrintfFormat
from clnb.interface.source import Source
from clnb.ir.values import Function, Root
from clnb.target import Target

_MAX_RELEASES = 4  # splitting one variable can show the accesses of another to be sound
_LONG = re.compile(r'!DIBasicType\(name: "(unsigned )?long')
_SIZE_TYPE = re.compile(r'DW_TAG_typedef, name: "_*(size|ptrdiff|u?intptr)_t"')


@dataclass(frozen=True)
class ImportedKernel:
    signature: Signature
    function: Function
    private_variables: tuple[str, ...]


@dataclass(frozen=True)
class ImportedProgram:
    """What checked and plain variants are both made from, or those with certain marks."""

    source: Source  # with its included files
    log: str
    unoptimized: str
    llvm_ir: str
    kernels: tuple[ImportedKernel, ...]
    printf_formats: tuple[PrintfFormat, ...]
    global_order: dict[str, int]  # by symbol
    variables: tuple[Root, ...]  # the writable ones at program scope, used or not
    names_long: bool  # it may have 64-bit integers other than size_t and pointers


def import_program(source: Source, options: Options, target: Target) -> ImportedProgram:
    if source.language == "opencl":
        text, source, log = compile_opencl(source, options, target)
    else:
        text, log = user_ir.verified_text(source), ""
    return _import_text(text, source, log, options)


def import_marked(
    program: ImportedProgram, options: Options, instruments: Instruments
) -> ImportedProgram:
    """Import it again, with the marks that these need. Those hinder LLVM, so others go without."""
    return _import_text(program.unoptimized, program.source, program.log, options, instruments)


def _import_text(
    text: str, source: Source, log: str, options: Options, marks_for: Instruments = ()
) -> ImportedProgram:
    is_ours = source.language == "opencl"
    module = ModuleText(text)
    metadata = Metadata(module, source.name)
    kernels = find_kernels(module, metadata)
    names = {module.functions[symbol].name for symbol in kernels}
    kept = functions_to_keep(module, metadata, kernels)

    def optimize(text: str) -> str:
        if is_ours:
            return optimizer.optimize(text, names, kept)
        return user_ir.optimize_apart(text, names, kept, source)

    live = without_dead_code(module, kernels)
    marked, marks = mark_source(live, metadata, source, marks_for) if marks_for else (live, [])
    optimized = _optimize_keeping_faults(marked, optimize)
    typed = {}
    if not is_ours:
        typed = type_hints.from_typed_pointers(user_ir.without_comments(source.text))
        if module.functions and not kernels:
            log = "warning: no function is a kernel; write `define spir_kernel void @name(...)`"
    reader = ModuleReader(optimized, source.name, options, find_in_library, lower_call, marks)

    imported = []
    for symbol, old_lists in kernels.items():
        function, hints = module.functions[symbol], {}
        if not is_ours:
            used_as = type_hints.from_calls(reader.module, reader.module.functions[symbol])
            spelt = typed.get(function.name, {})
            hints = spelt | used_as | {k: v for k, v in spelt.items() if v.access != "none"}
        signature = read_signature(module, metadata, function, old_lists, hints)
        body = module.functions.get(KERNEL_BODY_PREFIX + symbol, function)
        variables = tuple(dict.fromkeys(metadata.local_variables(body)))
        kernel = reader.kernel(symbol, signature)
        imported.append(ImportedKernel(signature, kernel, variables))
    if is_ours:
        imported.sort(key=lambda kernel: _place_in_source(kernel, source))
    order = {symbol: i for i, symbol in enumerate(reader.module.definitions) if symbol[0] == "@"}
    names_long = not is_ours or _names_long(module)
    formats = tuple(reader.printf_formats)
    return ImportedProgram(
        source=source,
        log=log,
        unoptimized=text,
        llvm_ir=without_keeps(optimized),
        kernels=tuple(imported),
        printf_formats=formats,
        global_order=order,
        variables=tuple(reader.globals.variables),
        names_long=names_long,
    )


def _optimize_keeping_faults(module: ModuleText, optimize: Callable[[str], str]) -> str:
    """LLVM may split a variable up once all its accesses are seen to be sound."""
    text = optimize(define_values(ModuleText(keep_accesses(module))))
    for _ in range(_MAX_RELEASES):
        if (released := release_variables(ModuleText(text))) == text:
            break
        text = optimize(released)
    return reveal_divisors(text)


def _names_long(module: ModuleText) -> bool:
    """Whether the debug information has a use of `long`, other than in size_t and its kin."""
    longs = {node for node, text in module.definitions.items() if _LONG.match(text)}
    return any(
        not longs.isdisjoint(re.findall(r"!\d+", text)) and not _SIZE_TYPE.search(text)
        for text in module.definitions.values()
    )


def _place_in_source(kernel: ImportedKernel, source: Source) -> int:
    """clang lists a kernel where it is first mentioned. Included ones keep its order, first."""
    at = kernel.signature.location
    return at.line if at and at.file == source.name else 0
