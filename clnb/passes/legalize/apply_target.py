"""Answer the library's questions about the device."""

from __future__ import annotations

from clnb.ir.builder import Builder
from clnb.ir.ops import Op
from clnb.ir.rewriter import rewrite
from clnb.ir.types import BOOL
from clnb.ir.values import Constant, Function, Instruction, Value
from clnb.target import Target


def apply_target(function: Function, target: Target) -> None:
    """Afterwards there is no question left."""
    answers = {
        Op.FMA_IS_FUSED: target.fused_fma,
        Op.MATHS_IS_ACCURATE: target.accurate_maths and target.fused_fma,
        Op.FLUSHES_DOUBLES: target.flushes_doubles,
    }

    def visit(instruction: Instruction, _: Builder) -> Value | None:
        return Constant(BOOL, answers[instruction.op]) if instruction.op in answers else None

    if any(each.op in answers for each in function.instructions()):
        rewrite(function, visit)
