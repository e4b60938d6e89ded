"""Decide what to inline, and refuse recursion, before LLVM tries either."""

from __future__ import annotations

import re
from collections.abc import Iterable

from clnb.errors import CompileError, compile_error
from clnb.frontend.llvm.llvm_text import NAME, FunctionText, ModuleText
from clnb.frontend.llvm.mangling import source_name
from clnb.frontend.llvm.metadata import Metadata

# In unoptimised LLVM instructions, after inlining.
MAX_KERNEL_SIZE = 500_000
_MAX_COPIED = 3_000_000  # LLVM inlines callees first, so a long chain is copied again and again
_LARGE_KERNEL = 20_000
_SMALL_FUNCTION = 30

KERNEL_BODY_PREFIX = "__clang_ocl_kern_imp_"
_REFERENCE = re.compile(rf"@({NAME})(\()?")
_NEEDS_A_KERNEL = re.compile(r"get_|barrier|_group_|fence|printf|__spirv|sampler")


def functions_to_keep(module: ModuleText, metadata: Metadata, kernels: Iterable[str]) -> set[str]:
    """The names of the helpers that should stay functions: none, unless a kernel is huge.

    Only a helper that takes no pointer and has no effect can stay, since Vulkan cannot
    pass pointers into buffers.
    """
    kernels = list(kernels)
    calls = _calls_bottom_up(module, metadata, kernels)
    sizes = _inlined_sizes(module, calls, set())
    if (
        all(sizes[kernel] < _LARGE_KERNEL for kernel in kernels)
        and sum(sizes.values()) < _MAX_COPIED
    ):
        return set()
    pure: set[str] = set()
    for symbol in calls:
        if symbol not in kernels and _is_pure(module, module.functions[symbol], pure):
            pure.add(symbol)
    kept = {symbol for symbol in pure if sizes[symbol] > _SMALL_FUNCTION}
    sizes = _inlined_sizes(module, calls, kept)
    if sum(sizes.values()) > _MAX_COPIED and max(sizes.values()) <= MAX_KERNEL_SIZE:
        message = (
            f"inlining would copy {sum(sizes.values()):,} instructions, over the limit of "
            f"{_MAX_COPIED:,}"
        )
        raise compile_error(message, hint="shorten the chains of helpers, or split the source")
    for symbol, size in sizes.items():
        if size > MAX_KERNEL_SIZE:
            function = module.functions[symbol]
            raise compile_error(
                f"'{_source_name(function, metadata)}' has {size:,} instructions once its "
                f"helpers are inlined, over the limit of {MAX_KERNEL_SIZE:,}",
                metadata.declared_at(function.attachment("dbg")),
                "helpers that take pointers or structs are copied into each caller; "
                "call them from a loop",
            )
    return {module.functions[symbol].name for symbol in kept}


def _source_name(function: FunctionText, metadata: Metadata) -> str:
    return source_name(function, metadata).removeprefix(KERNEL_BODY_PREFIX)


def _calls_bottom_up(
    module: ModuleText, metadata: Metadata, kernels: list[str]
) -> dict[str, list[str]]:
    """The calls in each function that a kernel reaches, with callees before callers."""

    def callees(symbol: str) -> list[str]:
        found = _REFERENCE.findall(module.functions[symbol].body)
        return [name for name, is_call in found if is_call and name in module.functions]

    done: dict[str, list[str]] = {}
    for kernel in kernels:
        path = {kernel: iter(callees(kernel))}
        while path:
            caller = next(reversed(path))
            callee = next((each for each in path[caller] if each not in done), None)
            if callee is None:
                done[caller] = callees(caller)
                del path[caller]
            elif callee in path:
                raise _recursion(module, metadata, list(path), callee)
            else:
                path[callee] = iter(callees(callee))
    return done


def _recursion(
    module: ModuleText, metadata: Metadata, path: list[str], callee: str
) -> CompileError:
    cycle = [module.functions[symbol] for symbol in (*path[path.index(callee) :], callee)]
    names = [_source_name(each, metadata) for each in cycle]
    call = re.search(rf"@{re.escape(callee)}\(.*!dbg (!\d+)", cycle[-2].body)
    return compile_error(
        f"recursion is not allowed in OpenCL C: {' calls '.join(names)}",
        metadata.location(call[1]) if call else None,
        "use a loop, with an array as a stack if you need one",
    )


def _inlined_sizes(
    module: ModuleText, calls: dict[str, list[str]], kept: set[str]
) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for symbol, callees in calls.items():
        own = module.functions[symbol].body.count("\n") + 1
        sizes[symbol] = own + sum(sizes[callee] for callee in callees if callee not in kept)
    return sizes


def _is_pure(module: ModuleText, function: FunctionText, pure: set[str]) -> bool:
    if re.search(r"\bptr\b|target\(|%struct", function.header):
        return False
    for symbol, _ in _REFERENCE.findall(function.body):
        if symbol in module.functions:
            is_harmless = symbol in pure
        elif symbol in module.declarations:
            is_harmless = not _NEEDS_A_KERNEL.search(symbol)
        else:
            is_harmless = "addrspace(2) constant" in module.definitions.get(f"@{symbol}", "")
        if not is_harmless or "BuiltIn" in symbol:
            return False
    return True
