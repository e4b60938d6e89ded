"""Spare a kernel what SPIRV-Cross, and so MoltenVK, translates badly."""

from __future__ import annotations

from clnb.ir.ops import Fence, Op
from clnb.ir.values import Function, Instruction, Value
from clnb.target import Target


def adapt_to_metal(function: Function, target: Target) -> None:
    """Afterwards only a sum that could swallow a product is marked NoContraction.

    Each marked operation becomes a call that is not optimised, and a marked product loses -0.
    The module asks to preserve signed zeros, under which Metal reorders nothing, but still fuses.
    """
    for instruction in function.instructions():
        op = instruction.op
        if op in (Op.FADD, Op.FSUB, Op.FMUL, Op.FDIV):
            may_fuse = op in (Op.FADD, Op.FSUB) and any(map(_is_product, instruction.operands))
            instruction.detail = instruction.detail or not may_fuse
        elif op is Op.FENCE and target.is_old_metal:
            # There a fence becomes a barrier of its scope, and a group's would hang in a branch.
            instruction.detail = instruction.detail_as(Fence)._replace(scope="sub_group")


def _is_product(value: Value) -> bool:
    while isinstance(value, Instruction) and value.op is Op.FNEG:
        value = value.operands[0]
    return isinstance(value, Instruction) and value.op is Op.FMUL
