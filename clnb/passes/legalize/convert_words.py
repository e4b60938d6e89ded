"""Convert between floats and 64-bit integers that are held in two words, lowest first."""

from __future__ import annotations

from clnb.ir.builder import Builder
from clnb.ir.ops import Op
from clnb.ir.types import F16, F32, F64, I32, Type
from clnb.ir.values import Value, float_constant, i32


def words_to_float(build: Builder, low: Value, high: Value, type: Type) -> Value:
    """Unsigned, and rounded once, to the nearest."""
    if type is F16:  # whatever a half can hold is exact in a float
        return build.emit(Op.FCONVERT, F16, [words_to_float(build, low, high, F32)])
    if type is F64:
        upper = _times(build, build.emit(Op.UTOF, F64, [high]), 2.0**32)
        return build.emit(Op.FADD, F64, (upper, build.emit(Op.UTOF, F64, [low])))
    # The top 32 bits, with the lowest of them set if any bit below is.
    shift = build.sub(i32(31), build.glsl("FindUMsb", build.bit_or(high, 1)))
    carried = build.lshr(build.lshr(low, 1), build.sub(i32(31), shift))
    sticky = build.resize(build.compare("ne", build.shl(low, shift), 0), I32)
    top = build.bit_or(build.bit_or(build.shl(high, shift), carried), sticky)
    scale = build.bitcast(build.shl(build.sub(i32(127 + 32), shift), 23), F32)
    large = build.emit(Op.FMUL, F32, (build.emit(Op.UTOF, F32, [top]), scale))
    return build.select(build.compare("eq", high, 0), build.emit(Op.UTOF, F32, [low]), large)


def float_to_words(build: Builder, value: Value) -> list[Value]:
    """Of a value that is not negative, rounded down. Each step is exact."""
    if value.type is F16:
        value = build.emit(Op.FCONVERT, F32, [value])
    high = build.emit(Op.FTOU, I32, [_times(build, value, 2.0**-32)])
    taken = _times(build, build.emit(Op.UTOF, value.type, [high]), 2.0**32)
    return [build.emit(Op.FTOU, I32, [build.emit(Op.FSUB, value.type, (value, taken))]), high]


def _times(build: Builder, value: Value, factor: float) -> Value:
    return build.emit(Op.FMUL, value.type, (value, float_constant(value.type, factor)))
