"""The front end's steps, in order."""

from __future__ import annotations

from dataclasses import dataclass

from clnb.errors import CompileError
from clnb.frontend import llvm
from clnb.frontend.call_graph import KERNEL_BODY_PREFIX, functions_to_keep
from clnb.frontend.clang import compile_opencl
from clnb.frontend.library_cache import find_in_library
from clnb.frontend.llvm_text import ModuleText
from clnb.frontend.metadata import Metadata
from clnb.frontend.module import ModuleReader
from clnb.frontend.signature import TypeHints, find_kernels, read_signature
from clnb.interface.layout import Signature
from clnb.interface.options import Options
from clnb.interface.records import PrintfFormat
from clnb.interface.source import Source
from clnb.ir.values import Function
from clnb.target import Target


@dataclass(frozen=True)
class ImportedKernel:
    signature: Signature
    function: Function
    private_variables: tuple[str, ...]


@dataclass(frozen=True)
class ImportedProgram:
    source: Source
    log: str
    llvm_ir: str
    kernels: tuple[ImportedKernel, ...]
    printf_formats: tuple[PrintfFormat, ...]


def read_program(source: Source, options: Options, target: Target) -> ImportedProgram:
    hints: TypeHints = {}
    text, source, log = compile_opencl(source, options, target)
    try:
        return _import(text, source, log, options, hints)
    except CompileError as error:
        raise source.explain(error) from None


def _import(
    text: str, source: Source, log: str, options: Options, hints: TypeHints
) -> ImportedProgram:
    module = ModuleText(text)
    metadata = Metadata(module, source.name)
    kernels = find_kernels(module, metadata)
    signatures = {
        symbol: read_signature(
            module, metadata, module.functions[symbol], old_lists, hints.get(symbol, {})
        )
        for symbol, old_lists in kernels.items()
    }
    names = {signature.name for signature in signatures.values()}
    optimized = llvm.optimize(text, names, functions_to_keep(module, metadata, kernels))
    reader = ModuleReader(optimized, source.name, options, find_in_library)
    imported = []
    for symbol, signature in signatures.items():
        body = module.functions.get(KERNEL_BODY_PREFIX + symbol, module.functions[symbol])
        variables = tuple(dict.fromkeys(metadata.local_variables(body)))
        imported.append(ImportedKernel(signature, reader.kernel(symbol, signature), variables))
    if source.language == "opencl":
        imported.sort(key=lambda kernel: _place_in_source(kernel, source))
    return ImportedProgram(source, log, optimized, tuple(imported), tuple(reader.printf_formats))


def _place_in_source(kernel: ImportedKernel, source: Source) -> int:
    """clang lists a kernel where it is first mentioned. Included ones keep its order, first."""
    at = kernel.signature.location
    return at.line if at and at.file == source.name else 0
