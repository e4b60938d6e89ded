"""Take the instructions out of float arithmetic that a GPU's driver leaves in.

    x / 8                 ->   x * 0.125
    x / 255               ->   fma(x, high, x * low), where high + low is 1 / 255
    fma(a, b, -(c * d))   ->   fma(a, b, -c * d)

Asked to round to even, NVIDIA's driver divides in 14 instructions, even by a constant. It also
spends one on each negated operand of an fma, where those of a product are free.
"""

from __future__ import annotations

import math
from fractions import Fraction

from clnb.ir.builder import Builder
from clnb.ir.ops import Op
from clnb.ir.rewriter import rewrite
from clnb.ir.types import F32
from clnb.ir.values import Constant, Function, Instruction, Value, float_constant, float_value
from clnb.target import Target

_LARGEST_DIVISOR = 2.0**64  # so that both parts of its reciprocal are normal floats
_DIGITS = 24  # of a float


def reduce_floats(function: Function, target: Target) -> None:
    """Dead values are left."""
    if not any(each.op in (Op.FDIV, Op.FNEG) for each in function.instructions()):
        return
    users = function.users()

    def visit(instruction: Instruction, build: Builder) -> Value | None:
        operands = instruction.operands
        if instruction.op is Op.FDIV and isinstance(operands[1], Constant):
            return _times_reciprocal(build, operands[0], float_value(operands[1]), target)
        product = operands[0] if instruction.op is Op.FNEG else None
        is_alone = product in users and len(users[product]) == 1
        if isinstance(product, Instruction) and product.op is Op.FMUL and is_alone:
            factor, other = product.operands
            negated = build.emit(Op.FNEG, factor.type, [factor], instruction.detail)
            return build.emit(Op.FMUL, factor.type, (negated, other), product.detail)
        return None

    rewrite(function, visit)


def _times_reciprocal(build: Builder, x: Value, divisor: float, target: Target) -> Value | None:
    """Before its one rounding, the result is within 2**-21 ULP of the quotient.

    So it is the rounded quotient itself if the divisor has at most 20 digits, since such a quotient
    is never that near to a tie. Under 2**-100, the low part may be flushed, which costs 2 ULP.
    """
    if x.type.bits < 32 or not 1 / _LARGEST_DIVISOR <= abs(divisor) <= _LARGEST_DIVISOR:
        return None
    mantissa, exponent = math.frexp(divisor)
    if abs(mantissa) == 0.5:
        return build.emit(Op.FMUL, x.type, (x, float_constant(x.type, 1 / divisor)))
    if x.type is not F32 or not target.fused_fma:
        return None
    # Cut towards zero, the parts have one sign. Then infinities and zeros keep theirs.
    exact, unit = 1 / Fraction(divisor), Fraction(2) ** (1 - exponent - _DIGITS)
    high = math.trunc(exact / unit) * unit
    low_product = build.emit(Op.FMUL, F32, (x, float_constant(F32, float(exact - high))))
    return build.glsl("Fma", x, float_constant(F32, float(high)), low_product)
