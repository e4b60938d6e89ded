"""Tell a kernel that has 64-bit integers of its own from one that only has size_t and pointers."""

from __future__ import annotations

from clnb.interface.variants import Variant
from clnb.ir.ops import Op
from clnb.ir.types import F64, I64, Type
from clnb.ir.values import Function, Instruction, RootKind

_NOT_IN_WORDS = {Op.ATOMIC, Op.SUBGROUP}
_SLOWER_IN_WORDS = {Op.LOAD, Op.STORE, Op.ARGUMENT, Op.UDIV, Op.UREM, Op.SDIV}


def needs_int64(kernel: Function, program_names_long: bool) -> bool:
    """If not, a module for any host computes in pairs of words, and asks for no Int64."""
    for function in kernel.with_callees():
        has_doubles = any(F64 in _types(each) for each in function.instructions())
        for instruction in function.instructions():
            types, op = _types(instruction), instruction.op
            if I64 not in types:
                continue
            if op in _NOT_IN_WORDS or (function.is_library and has_doubles):
                return True
            if program_names_long and (function.is_library or op in _SLOWER_IN_WORDS):
                return True
    return False


def must_split_int64(kernel: Function, variant: Variant) -> bool:
    """Whether a variant computes in pairs of words, though its device has Int64.

    Beside 64-bit integers, NVIDIA's driver 580 at times reads a private array wrongly.
    """
    if not variant.target.miscompiles_idioms or variant.is_wide or variant.by_address:
        return False
    own = kernel.with_helpers()
    code = (instruction for function in own for instruction in function.instructions())
    return any(
        root.kind is RootKind.PRIVATE for function in own for root in function.roots()
    ) and not any(each.op in _NOT_IN_WORDS and I64 in _types(each) for each in code)


def _types(instruction: Instruction) -> set[Type]:
    return {lane for each in (instruction, *instruction.operands) for lane in each.type.lanes}
