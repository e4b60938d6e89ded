"""Fold constants into float arithmetic where a GPU's driver does not, and the result is the same.

    x / 8      ->   x * 0.125
    x / 255    ->   fma(x, high, x * low), where high + low is 1 / 255
    -(x * 3)   ->   x * -3

A GPU takes about ten instructions over an accurate division, even by a constant. Asked to round to
even, NVIDIA's driver spends one on each negation too.
"""

from __future__ import annotations

import math
from fractions import Fraction

from clnb.ir.builder import Builder
from clnb.ir.ops import Op
from clnb.ir.rewriter import rewrite_where
from clnb.ir.types import F32
from clnb.ir.values import Constant, Function, Instruction, Value, float_constant, float_value
from clnb.target import Target

# Both parts of the reciprocal must be normal floats, and the low one must leave a denormal so.
_SMALLEST_DIVISOR, _LARGEST_DIVISOR = 2.0**-23, 2.0**64
_DIGITS = 24  # of a float
_MAX_DIVISOR_DIGITS = 20


def reduce_floats(function: Function, target: Target) -> None:
    """Dead values are left."""

    def visit(instruction: Instruction, build: Builder) -> Value | None:
        operands = instruction.operands
        if instruction.op is Op.FDIV and isinstance(operands[1], Constant):
            return _times_reciprocal(build, operands[0], float_value(operands[1]), target)
        return _negated_product(build, operands[0]) if instruction.op is Op.FNEG else None

    rewrite_where(function, lambda each: each.op in (Op.FDIV, Op.FNEG), visit)


def _negated_product(build: Builder, product: Value) -> Value | None:
    if not isinstance(product, Instruction) or product.op is not Op.FMUL:
        return None
    for x, factor in (product.operands, product.operands[::-1]):
        if isinstance(factor, Constant):
            negated = float_constant(x.type, -float_value(factor))
            return build.emit(Op.FMUL, x.type, (x, negated), product.detail)
    return None


def _times_reciprocal(build: Builder, x: Value, divisor: float, target: Target) -> Value | None:
    """Before its one rounding, the result is within 2**-21 ULP of the quotient.

    A quotient by at most 20 digits is never that near to a tie, so both round alike. Under 2**-100,
    the low part may be flushed, which costs 2 ULP.
    """
    if x.type.bits < 32 or not _SMALLEST_DIVISOR <= abs(divisor) <= _LARGEST_DIVISOR:
        return None
    mantissa, exponent = math.frexp(divisor)
    if abs(mantissa) == 0.5:
        return build.emit(Op.FMUL, x.type, (x, float_constant(x.type, 1 / divisor)))
    is_short = math.ldexp(mantissa, _MAX_DIVISOR_DIGITS).is_integer()
    if x.type is not F32 or not target.fused_fma or not is_short:
        return None
    # Cut towards zero, the parts have one sign. Then infinities and zeros keep theirs.
    exact, unit = 1 / Fraction(divisor), Fraction(2) ** (1 - exponent - _DIGITS)
    high = math.trunc(exact / unit) * unit
    low_product = build.emit(Op.FMUL, F32, (x, float_constant(F32, float(exact - high))))
    return build.glsl("Fma", x, float_constant(F32, float(high)), low_product)
