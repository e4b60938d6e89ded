"""What OpenCL's maths functions should return, and within how many ULP.

A reference takes and returns arrays in a wider type than the one under test. Special values
follow C99's annex F, as numpy's do, and OpenCL's additions to it.
"""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import mpmath
import numpy as np
import samples
from accuracy import Array, Call, errors_against

CORRECTLY_ROUNDED = 0.5


@dataclass(frozen=True)
class Function:
    """One result of a built-in, with the bounds of OpenCL's full profile and of cl_khr_fp16."""

    name: str
    reference: Callable[..., Array]
    bound: float
    half_bound: float | None = None  # the same as `bound` unless given
    sampler: samples.Sampler = samples.one
    double_bound: float | None = None  # likewise
    expression: str | None = None  # a plain call unless given
    returns_int: bool = False
    signed_zeros: bool = True
    slow_reference: bool = False
    # The reference depends on the type's own spacing, so it takes the arguments unwidened.
    in_own_type: bool = False

    def bound_for(self, dtype: Any) -> float:
        special = {np.float16: self.half_bound, np.float64: self.double_bound}.get(dtype)
        return self.bound if special is None else special

    def call(self, dtype: Any, count: int) -> Call:
        rng = np.random.default_rng(zlib.crc32(self.name.encode()))
        arguments = self.sampler(dtype, count // 16 if self.slow_reference else count, rng)
        expression = self.expression or f"{self.name}({', '.join('xyz'[: len(arguments)])})"
        return Call(expression, arguments, np.int32 if self.returns_int else dtype)

    def errors(self, call: Call, results: Array) -> Array:
        def narrowed(*arguments: Array) -> Array:
            return self.reference(*(array.astype(results.dtype) for array in arguments))

        reference = narrowed if self.in_own_type else self.reference
        return errors_against(reference, call.arguments, results, signed_zeros=self.signed_zeros)


def pi_like(x: Array) -> Any:
    return 4 * np.arctan(x.dtype.type(1))


def _signed(magnitude: Array, sign: Array) -> Array:
    return np.where(np.signbit(sign), -magnitude, magnitude)


def _alternating(n: Array) -> Array:
    return np.where(np.fmod(n, 2) == 0, 1, -1)


def sinpi(x: Array) -> Array:
    a = np.abs(x)
    return _signed(np.sin(pi_like(x) * (a - np.rint(a))) * _alternating(np.rint(a)) + 0.0, x)


def cospi(x: Array) -> Array:
    distance = np.abs(x - np.rint(x))
    result: Array = np.sin(pi_like(x) * (0.5 - distance)) * _alternating(np.rint(x)) + 0.0
    return result


def powr(x: Array, y: Array) -> Array:
    undefined = ((y == 0) & ((x == 0) | np.isinf(x))) | ((x == 1) & np.isinf(y))
    return np.where((x < 0) | np.isnan(x) | np.isnan(y) | undefined, np.nan, np.abs(x) ** y)


def rootn(x: Array, n: Array) -> Array:
    root = np.abs(x) ** (1 / n.astype(x.dtype))
    return np.where(n % 2 == 1, _signed(root, x), np.where((x < 0) | (n == 0), np.nan, root))


def _one_by_one(
    in_double: Callable[[float], float], in_mpmath: Callable[[Any], Any], x: Array
) -> Array:
    """Apply a function that numpy lacks. For half and float, `math` has digits enough."""
    if x.dtype == np.float64:
        return np.array([in_double(value) for value in x.tolist()])
    result = np.empty_like(x)
    with mpmath.workprec(80):
        for k, value in enumerate(x):
            mantissa, exponent = mpmath.frexp(in_mpmath(mpmath.mpf(float(value))))
            wide = np.longdouble(float(mantissa)) + float(mantissa - float(mantissa))
            result[k] = np.ldexp(wide, exponent)
    return result


def erf(x: Array) -> Array:
    values = _one_by_one(math.erf, mpmath.erf, np.clip(np.nan_to_num(x), -30, 30))
    return np.where(np.isnan(x) | (x == 0), x, values)


def erfc(x: Array) -> Array:
    values = _one_by_one(math.erfc, mpmath.erfc, np.clip(np.nan_to_num(x), -30, 30))
    return np.where(np.isnan(x), x, values)


def _is_pole(x: Array) -> Array:
    pole: Array = (x <= 0) & (x == np.trunc(x))
    return pole


def tgamma(x: Array) -> Array:
    limit = 170.5 if x.dtype == np.float64 else 200.5
    ordinary = np.where(_is_pole(x) | np.isnan(x), 1, np.clip(x, -limit, limit))
    return np.select(
        [x == 0, _is_pole(x), np.isnan(x) | np.isinf(x)],
        [1 / x, np.nan, x],
        _one_by_one(math.gamma, mpmath.gamma, ordinary),
    )


def lgamma(x: Array) -> Array:
    ordinary = np.where(_is_pole(x) | ~np.isfinite(x), 1, x)
    values = _one_by_one(math.lgamma, lambda value: mpmath.loggamma(value).real, ordinary)
    return np.select([np.isnan(x), _is_pole(x) | np.isinf(x)], [x, np.inf], values)


def gamma_sign(x: Array) -> Array:
    return np.select([_is_pole(x) | np.isnan(x), x < 0], [0, _alternating(np.floor(x))], 1)


def _away_from_negative_zeros(dtype: Any, count: int, rng: np.random.Generator) -> list[Array]:
    """Below -2, lgamma crosses zero beside each pole, and only its absolute error is small."""
    (x,) = samples.one(dtype, count, rng)
    return [x[~((x < -2) & (x > -20))]]


def fma(a: Array, b: Array, c: Array) -> Array:
    """The exact value, with the digits that do not fit folded into the last: ties stay apart."""
    result: Array = a * b + c
    digits = np.finfo(a.dtype).nmant
    for k in np.flatnonzero(np.isfinite(result) & (a * b != 0)):
        exact = Fraction(float(a[k])) * Fraction(float(b[k])) + Fraction(float(c[k]))
        numerator = abs(exact.numerator)
        dropped = max(numerator.bit_length() - min(digits, 62), 0)
        kept = numerator >> dropped | (numerator % (1 << dropped) != 0)
        exponent = dropped - exact.denominator.bit_length() + 1
        result[k] = np.ldexp(np.int64(-kept if exact < 0 else kept).astype(a.dtype), exponent)
    return result


def _divide_to_nearest(x: Array, y: Array) -> tuple[Array, Array]:
    """Return IEEE's remainder, and the quotient's sign and low seven bits."""
    divisor = np.abs(y)
    within = np.fmod(np.abs(x), 128 * divisor)
    rest = np.fmod(within, divisor)
    quotient = np.rint((within - rest) / divisor)
    up = (2 * rest > divisor) | ((2 * rest == divisor) & (quotient % 2 == 1))
    quotient = np.nan_to_num((quotient + up) % 128)
    return _signed(np.where(up, rest - divisor, rest), x), _signed(_signed(quotient, x), y)


def round_half_away(x: Array) -> Array:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def _exponent(x: Array) -> Array:
    return np.where(np.isfinite(x), np.frexp(x)[1], 0)


def ilogb(x: Array) -> Array:
    return np.select([x == 0, ~np.isfinite(x)], [-(2**31), 2**31 - 1], _exponent(x) - 1)


def logb(x: Array) -> Array:
    return np.select([x == 0, ~np.isfinite(x)], [-np.inf, np.abs(x)], _exponent(x) - 1.0)


def fract(x: Array) -> Array:
    fraction = np.minimum(x - np.floor(x), 1 - np.finfo(x.dtype).epsneg)
    return np.where((x == 0) | np.isinf(x), np.copysign(0, x), fraction)


def nextafter(x: Array, y: Array) -> Array:
    return np.where(x == y, y, np.nextafter(x, y))


def maxmag(x: Array, y: Array) -> Array:
    return np.select([np.abs(x) > np.abs(y), np.abs(y) > np.abs(x)], [x, y], np.fmax(x, y))


def minmag(x: Array, y: Array) -> Array:
    return np.select([np.abs(x) < np.abs(y), np.abs(y) < np.abs(x)], [x, y], np.fmin(x, y))


def sign(x: Array) -> Array:
    return np.select([np.isnan(x), x == 0], [0, x], np.sign(x))


def _pair(name: str, reference: Callable[..., Array], bound: float, **more: Any) -> Function:
    return Function(name, reference, bound, sampler=samples.two, **more)


def _stored(name: str, reference: Callable[..., Array], bound: float, **more: Any) -> Function:
    """The value that a built-in stores through its pointer."""
    variable = "stored_int" if more.get("returns_int") else "stored"
    operands = "x, y" if more.get("sampler") is samples.two else "x"
    expression = f"({name}({operands}, &{variable}), {variable})"
    return Function(f"{name} (stored)", reference, bound, expression=expression, **more)


FUNCTIONS = [
    Function("sin", np.sin, 4, 2),
    Function("cos", np.cos, 4, 2),
    Function("sincos", np.sin, 4, 2, expression="sincos(x, &stored)"),
    _stored("sincos", np.cos, 4, half_bound=2),
    Function("tan", np.tan, 5, 2),
    Function("sinpi", sinpi, 4, 2),
    Function("cospi", cospi, 4, 2),
    Function("tanpi", lambda x: sinpi(x) / cospi(x), 6, 2),
    Function("asin", np.arcsin, 4, 2),
    Function("acos", np.arccos, 4, 2),
    Function("atan", np.arctan, 5, 2),
    Function("atan2", np.arctan2, 6, 2, samples.two),
    Function("asinpi", lambda x: np.arcsin(x) / pi_like(x), 5, 2),
    Function("acospi", lambda x: np.arccos(x) / pi_like(x), 5, 2),
    Function("atanpi", lambda x: np.arctan(x) / pi_like(x), 5, 2),
    Function("atan2pi", lambda y, x: np.arctan2(y, x) / pi_like(x), 6, 2, samples.two),
    Function("sinh", np.sinh, 4, 2),
    Function("cosh", np.cosh, 4, 2),
    Function("tanh", np.tanh, 5, 2),
    Function("asinh", np.arcsinh, 4, 2),
    Function("acosh", np.arccosh, 4, 2),
    Function("atanh", np.arctanh, 5, 2),
    Function("exp", np.exp, 3, 2),
    Function("exp2", np.exp2, 3, 2),
    Function("exp10", lambda x: 10**x, 3, 2),
    Function("expm1", np.expm1, 3, 2),
    Function("log", np.log, 3, 2),
    Function("log2", np.log2, 3, 2),
    Function("log10", np.log10, 3, 2),
    Function("log1p", np.log1p, 2),
    Function("pow", np.power, 16, 4, samples.base_and_exponent),
    Function("powr", powr, 16, 4, samples.base_and_exponent),
    Function("pown", lambda x, n: x ** n.astype(x.dtype), 16, 4, samples.real_and_int),
    Function("rootn", rootn, 16, 4, samples.real_and_int),
    Function("sqrt", np.sqrt, 3, CORRECTLY_ROUNDED, double_bound=CORRECTLY_ROUNDED),
    Function("rsqrt", lambda x: 1 / np.sqrt(x), 2, 1),
    Function("cbrt", np.cbrt, 2),
    Function("hypot", np.hypot, 4, 2, samples.two),
    Function("erf", erf, 16, 4, slow_reference=True),
    Function("erfc", erfc, 16, 4, slow_reference=True),
    Function("tgamma", tgamma, 16, 4, slow_reference=True),
    # OpenCL sets no bound for lgamma: this one is tgamma's.
    Function("lgamma", lgamma, 16, 4, _away_from_negative_zeros, slow_reference=True),
    _stored("lgamma_r", gamma_sign, 0, returns_int=True),
    Function("degrees", lambda x: x * 180 / pi_like(x), 2),
    Function("radians", lambda x: x * pi_like(x) / 180, 2),
    Function(
        "fma", fma, CORRECTLY_ROUNDED, sampler=samples.product_and_addend, slow_reference=True
    ),
    Function(
        "ldexp",
        lambda x, n: np.ldexp(x, n.clip(-5000, 5000)),
        CORRECTLY_ROUNDED,
        sampler=samples.real_and_int,
    ),
    _pair("fdim", lambda x, y: np.where(x <= y, 0, x - y), CORRECTLY_ROUNDED),
    _pair("nextafter", nextafter, 0, in_own_type=True),
    Function("fract", fract, 0, expression="fract(x, &stored)", in_own_type=True),
    _stored("fract", np.floor, 0),
    Function("modf", lambda x: np.modf(x)[0], 0, expression="modf(x, &stored)"),
    _stored("modf", np.trunc, 0),
    Function("frexp", lambda x: np.frexp(x)[0], 0, expression="frexp(x, &stored_int)"),
    _stored("frexp", _exponent, 0, returns_int=True),
    _pair("fmod", np.fmod, 0),
    _pair("remainder", lambda x, y: _divide_to_nearest(x, y)[0], 0),
    _stored(
        "remquo", lambda x, y: _divide_to_nearest(x, y)[1], 0, sampler=samples.two, returns_int=True
    ),
    Function("ceil", np.ceil, 0),
    Function("floor", np.floor, 0),
    Function("rint", np.rint, 0),
    Function("round", round_half_away, 0),
    Function("trunc", np.trunc, 0),
    Function("ilogb", ilogb, 0, returns_int=True),
    Function("logb", logb, 0),
    Function("fabs", np.abs, 0),
    Function("sign", sign, 0),
    _pair("copysign", np.copysign, 0),
    _pair("step", lambda edge, x: np.where(x < edge, 0.0, 1.0), 0),
    _pair("fmax", np.fmax, 0, signed_zeros=False),
    _pair("fmin", np.fmin, 0, signed_zeros=False),
    _pair("maxmag", maxmag, 0, signed_zeros=False),
    _pair("minmag", minmag, 0, signed_zeros=False),
]
