"""Interval arithmetic: for what the compiler knows of an integer, and for what a launch does."""

from __future__ import annotations

from clnb.ir.ops import Op

Range = tuple[int, int]  # signed, and both ends are included


def any_value(bits: int) -> Range:
    half = 1 << max(bits - 1, 0)
    return -half, half - 1


def where(value: Range, predicate: str, other: Range) -> Range:
    """What is left of a range where `value predicate other` holds. Its ends may have crossed."""
    (low, high), (least, most), relation = value, other, predicate[-2:]
    is_unsigned = predicate[0] == "u"
    if is_unsigned and (least < 0 or (relation[0] == "g" and low < 0)):
        return value
    if relation in ("lt", "le", "eq"):
        high = min(high, most - 1 if relation == "lt" else most)
        low = max(low, 0) if is_unsigned else low
    if relation in ("gt", "ge", "eq"):
        low = max(low, least + 1 if relation == "gt" else least)
    if relation == "ne" and least == most:
        return low + 1 if low == least else low, high - 1 if high == least else high
    return low, high


def arithmetic(op: Op, bits: int, one: Range, other: Range) -> Range | None:
    """The range of the exact result, if one is known. It may not fit the bits."""
    (low, high), (least, most) = one, other
    is_positive = low >= 0 and least >= 0
    is_shift = least >= 0 and most < bits
    match op:
        case Op.ADD:
            return low + least, high + most
        case Op.SUB:
            return low - most, high - least
        case Op.MUL:
            corners = [a * b for a in (low, high) for b in (least, most)]
            return min(corners), max(corners)
        case Op.AND if low >= 0 or least >= 0:
            return 0, min(end for start, end in (one, other) if start >= 0)
        case Op.OR | Op.XOR if is_positive:
            return 0, (1 << max(high, most).bit_length()) - 1
        case Op.SHL if is_shift:
            return min(low << least, low << most), max(high << least, high << most)
        case Op.ASHR if is_shift:
            return min(low >> least, low >> most), max(high >> least, high >> most)
        case Op.LSHR if is_positive and is_shift:
            return low >> most, high >> least
        case Op.LSHR if is_shift:
            return 0, ((1 << bits) - 1) >> least
        case Op.UDIV | Op.SDIV if is_positive and least > 0:
            return low // most, high // least
        case Op.SDIV if least > 0:
            return min(low, 0), max(high, 0)
        case Op.UREM if least > 0:
            return 0, min(most - 1, high) if low >= 0 else most - 1
        # The divisor may be zero, so no 32-bit index may lose its clamp on the strength of these.
        case Op.UDIV | Op.UREM if low >= 0 and bits == 64:
            return 0, high
        case Op.UREM if least >= 0 and most and bits == 64:
            return 0, most - 1
    return None


def extreme(name: str, one: Range, other: Range) -> Range | None:
    """The range of GLSL's SMin, UMin, SMax or UMax, if one is known."""
    are_positive = one[0] >= 0 and other[0] >= 0
    if name == "SMin" or (name == "UMin" and are_positive):
        return min(one[0], other[0]), min(one[1], other[1])
    if name == "SMax" or (name == "UMax" and are_positive):
        return max(one[0], other[0]), max(one[1], other[1])
    if name == "UMin" and max(one[0], other[0]) >= 0:
        return 0, one[1] if one[0] >= 0 else other[1]
    return None
