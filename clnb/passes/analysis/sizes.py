"""Refuse a kernel that would be too large for a driver, which inlines every call."""

from __future__ import annotations

from collections import Counter

from clnb.errors import compile_error
from clnb.interface.layout import Signature
from clnb.ir.ops import CALLS
from clnb.ir.values import Function, Root, RootKind

# Drivers put private memory on a stack or in a fixed area. lavapipe crashes at twice this.
MAX_PRIVATE_BYTES = 128 << 10
# lavapipe takes about a gigabyte for each million instructions.
MAX_INLINED_INSTRUCTIONS = 1_500_000


def count_copies(kernel: Function) -> Counter[Function]:
    """How often the driver inlines each function."""
    copies = Counter([kernel])
    for caller in kernel.with_callees():
        for call in caller.instructions():
            if call.op in CALLS:
                copies[call.callee] += copies[caller]
    return copies


def inlined_size(copies: Counter[Function]) -> int:
    return sum(n * len(block.instructions) for each, n in copies.items() for block in each.blocks)


def check_size(kernel: Function, signature: Signature) -> None:
    copies = count_copies(kernel)
    if (count := inlined_size(copies)) > MAX_INLINED_INSTRUCTIONS:
        raise compile_error(
            f"'{signature.name}' has {count:,} instructions once the driver has inlined its "
            f"calls, over the limit of {MAX_INLINED_INSTRUCTIONS:,}",
            signature.location,
            "each call is a copy of its function; repeat a call with a loop",
        )
    variables: dict[Root, int] = {}  # how often each exists; one that functions share does once
    for function, count in copies.items():
        for root in () if function.is_library else function.roots():
            if root.kind is RootKind.PRIVATE:
                variables[root] = 1 if root in variables else count
    if (total := sum(root.size * n for root, n in variables.items())) > MAX_PRIVATE_BYTES:
        largest = max(variables, key=lambda root: root.size)
        raise compile_error(
            f"each work-item of '{signature.name}' needs {total:,} bytes of private "
            f"memory, over the limit of {MAX_PRIVATE_BYTES:,}; '{largest.name}' takes "
            f"{largest.size:,}",
            signature.location,
            "give each work-item a slice of a global buffer instead",
        )
