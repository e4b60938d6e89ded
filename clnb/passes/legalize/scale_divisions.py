"""Keep divisors in the range for which Vulkan bounds a division's error.

That ends at 2**126 for a float, since a device may multiply by the reciprocal, and flush that.

    a / b   ->   |b| > 2**126 ? (a / 4) / (b / 4) : a / b
"""

from __future__ import annotations

from clnb.ir.builder import Builder
from clnb.ir.ops import Op
from clnb.ir.rewriter import rewrite_where
from clnb.ir.values import Constant, Function, Instruction, float_constant, float_value

_LARGEST_DIVISOR = {16: 2.0**14, 32: 2.0**126, 64: 2.0**1022}


def scale_divisions(function: Function) -> None:
    """Relaxed divisions stay as they are."""
    rewrite_where(function, _may_be_too_large, _scale_operands)


def _may_be_too_large(division: Instruction) -> bool:
    if division.op is not Op.FDIV or division.detail:
        return False
    divisor, largest = division.operands[1], _LARGEST_DIVISOR[division.type.bits]
    return not isinstance(divisor, Constant) or abs(float_value(divisor)) > largest


def _scale_operands(division: Instruction, build: Builder) -> None:
    type, size = division.type, build.glsl("FAbs", division.operands[1])
    is_large = build.compare_floats("ogt", size, float_constant(type, _LARGEST_DIVISOR[type.bits]))
    # Selects, since even a product by 1 may flush a denormal.
    quarter = float_constant(type, 0.25)
    division.operands = [
        build.select(is_large, build.emit(Op.FMUL, type, (each, quarter)), each)
        for each in division.operands
    ]
