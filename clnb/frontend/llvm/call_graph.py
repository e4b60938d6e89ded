"""Decide what to inline, and refuse recursion, before LLVM tries either."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable

from clnb.errors import CompileError, compile_error
from clnb.frontend.llvm.llvm_text import NAME, FunctionText, ModuleText
from clnb.frontend.llvm.mangling import source_name
from clnb.frontend.llvm.metadata import Metadata

# In unoptimised LLVM instructions, after inlining.
MAX_FUNCTION_SIZE = 2_000_000
_LARGE_KERNEL = 20_000  # from here on, helpers that only compute stay functions
_SMALL_FUNCTION = 30
_HUGE_KERNEL = 50_000  # and from here on, those that take pointers
_SMALL_HELPER = 200
_FEW_COPIED = 1_000  # of one helper, into all its callers
_MANY_COPIED = 200_000  # LLVM inlines callees first, so a long chain is copied again and again

KERNEL_BODY_PREFIX = "__clang_ocl_kern_imp_"
_REFERENCE = re.compile(rf"@({NAME})(\()?")
_NEEDS_A_KERNEL = re.compile(r"get_|barrier|_group_|fence|printf|__spirv|sampler")


def functions_to_keep(module: ModuleText, metadata: Metadata, kernels: Iterable[str]) -> set[str]:
    """The names of the helpers that should stay functions: none, unless a kernel is large."""
    kernels = list(kernels)
    calls = _calls_bottom_up(module, metadata, kernels)
    kept: set[str] = set()
    sizes = _inlined_sizes(module, calls, kept)
    if _is_over(sizes, _LARGE_KERNEL):
        pure: set[str] = set()
        for symbol in calls:
            if symbol not in kernels and _is_pure(module, module.functions[symbol], pure):
                pure.add(symbol)
        kept = {symbol for symbol in pure if sizes[symbol] > _SMALL_FUNCTION}
        sizes = _inlined_sizes(module, calls, kept)
    if _is_over(sizes, _HUGE_KERNEL):
        kept = _costly_to_copy(module, calls, kernels, kept)
        sizes = _inlined_sizes(module, calls, kept)
    for symbol, size in sizes.items():
        if size > MAX_FUNCTION_SIZE:
            raise _too_long(module, metadata, calls, kernels, symbol, size)
    return {module.functions[symbol].name for symbol in kept}


def without_dead_code(module: ModuleText, kernels: Iterable[str]) -> ModuleText:
    """Empty the functions that nothing leads to. A source may include thousands of them."""
    in_globals = " ".join(text for symbol, text in module.definitions.items() if symbol[0] == "@")
    todo, reached = [*kernels, *(name for name, _ in _REFERENCE.findall(in_globals))], set()
    for symbol in todo:
        if symbol in module.functions and symbol not in reached:
            reached.add(symbol)
            todo += [name for name, _ in _REFERENCE.findall(module.functions[symbol].body)]
    if len(reached) == len(module.functions):
        return module
    return ModuleText(
        module.with_bodies(lambda each: each.body if each.symbol in reached else "  unreachable")
    )


def _is_over(sizes: dict[str, int], limit: int) -> bool:
    """Whether a function is larger than that, or LLVM would take long over all of them."""
    return max(sizes.values(), default=0) > limit or sum(sizes.values()) > 50 * limit


def _costly_to_copy(
    module: ModuleText, calls: dict[str, list[str]], kernels: list[str], kept: set[str]
) -> set[str]:
    """Those in `kept`, and as few others as keep the work in proportion to the source."""
    kept, call_counts = set(kept), Counter(each for callees in calls.values() for each in callees)
    sizes: dict[str, int] = {}
    copied: dict[str, int] = {}  # into each function, and before that into those that it inlines
    for symbol, callees in calls.items():
        function, inlined = module.functions[symbol], [c for c in callees if c not in kept]
        sizes[symbol] = _own_size(function) + sum(sizes[each] for each in inlined)
        copied[symbol] = sum(sizes[each] + copied[each] for each in inlined)
        repeated = (call_counts[symbol] - 1) * sizes[symbol]
        # What a helper is given a pointer to stays in memory, so a small one must save more.
        is_repeated = repeated > (_FEW_COPIED if sizes[symbol] > _SMALL_HELPER else _LARGE_KERNEL)
        is_chain = copied[symbol] > _MANY_COPIED and not symbol.startswith(KERNEL_BODY_PREFIX)
        if (is_repeated or is_chain) and symbol not in kernels and _may_stay(function):
            kept.add(symbol)
    return kept


def _may_stay(function: FunctionText) -> bool:
    """A block comes with a function pointer, and an image or a sampler cannot be returned."""
    return "_block_invoke" not in function.symbol and "target(" not in function.header.split("@")[0]


def _too_long(
    module: ModuleText,
    metadata: Metadata,
    calls: dict[str, list[str]],
    kernels: list[str],
    symbol: str,
    size: int,
) -> CompileError:
    callers = {symbol}
    for caller, callees in calls.items():
        if not callers.isdisjoint(callees):
            callers.add(caller)
    function = module.functions[symbol]
    name = function_name(function, metadata)
    kernel = module.functions[next(each for each in kernels if each in callers)].name
    subject = f"'{name}'" if name == kernel else f"'{name}', which '{kernel}' calls,"
    return compile_error(
        f"{subject} has {size:,} instructions, over the limit of {MAX_FUNCTION_SIZE:,}",
        metadata.declared_at(function.attachment("dbg")),
        "move what repeats into a function or a loop",
    )


def function_name(function: FunctionText, metadata: Metadata) -> str:
    """As the source has it. The body that clang splits from a kernel has the kernel's."""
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
    names = [function_name(each, metadata) for each in cycle]
    call = re.search(rf"@{re.escape(callee)}\(.*!dbg (!\d+)", cycle[-2].body)
    return compile_error(
        f"recursion is not allowed in OpenCL C: {' calls '.join(names)}",
        metadata.location(call[1]) if call else None,
        "use a loop, with an array as a stack if you need one",
    )


def _own_size(function: FunctionText) -> int:
    return function.body.count("\n") + 1


def _inlined_sizes(
    module: ModuleText, calls: dict[str, list[str]], kept: set[str]
) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for symbol, callees in calls.items():
        own = _own_size(module.functions[symbol])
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
