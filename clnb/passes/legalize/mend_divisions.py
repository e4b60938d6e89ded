"""Mend the divisions of a device that may multiply by an estimate of the reciprocal.

Vulkan bounds a float division's error only for divisors up to 2**126, since a smaller reciprocal
may be flushed. And within that bound, 21 / 7 may be less than 3.

    a / b   ->   |b| > 2**126 ? (a / 4) / (b / 4) : a / b
    a / b   ->   q + (a - b * q) * (1 / b), where q is the device's a / b

The second is exact where a float can be, and nearly always rounds other quotients correctly.
"""

from __future__ import annotations

from clnb.ir.builder import Builder
from clnb.ir.ops import Op
from clnb.ir.rewriter import rewrite_where
from clnb.ir.types import F32
from clnb.ir.values import Constant, Function, Instruction, Value, float_constant, float_value
from clnb.target import Target

_LARGEST_DIVISOR = {16: 2.0**14, 32: 2.0**126, 64: 2.0**1022}


def mend_divisions(function: Function, target: Target, may_refine: bool) -> None:
    """Relaxed divisions stay as they are."""

    def is_wanting(each: Instruction) -> bool:
        is_accurate = target.accurate_maths and each.type is not F32
        return each.op is Op.FDIV and not each.detail and not is_accurate

    def visit(division: Instruction, build: Builder) -> Value | None:
        divisor, largest = division.operands[1], _LARGEST_DIVISOR[division.type.bits]
        if not isinstance(divisor, Constant) or abs(float_value(divisor)) > largest:
            _scale_operands(division, build)
        refines = may_refine and target.fused_fma and division.type is F32
        return _refined(build, *division.operands) if refines else None

    rewrite_where(function, is_wanting, visit)


def _scale_operands(division: Instruction, build: Builder) -> None:
    type, size = division.type, build.glsl("FAbs", division.operands[1])
    is_large = build.compare_floats("ogt", size, float_constant(type, _LARGEST_DIVISOR[type.bits]))
    # Selects, since even a product by 1 may flush a denormal.
    quarter = float_constant(type, 0.25)
    division.operands = [
        build.select(is_large, build.emit(Op.FMUL, type, (each, quarter)), each)
        for each in division.operands
    ]


def _refined(build: Builder, dividend: Value, divisor: Value) -> Value:
    estimate = build.emit(Op.FDIV, F32, (dividend, divisor))
    reciprocal = build.emit(Op.FDIV, F32, (float_constant(F32, 1), divisor))
    residual = build.glsl("Fma", build.emit(Op.FNEG, F32, [divisor]), estimate, dividend)
    # This fails just where the estimate is a zero, an infinity or a NaN, which must stay.
    is_near = build.compare_floats("olt", *(build.glsl("FAbs", x) for x in (residual, dividend)))
    return build.select(is_near, build.glsl("Fma", residual, reciprocal, estimate), estimate)
