"""Write the maths library's constants and polynomials: `python tests/library/fit_coefficients.py`.

Each polynomial is a weighted least-squares fit at Chebyshev nodes, which comes close to
minimax. It gets the fewest terms that meet its goal once its coefficients are rounded.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mpmath import mp, mpf

HEADER = Path(__file__).parents[2] / "clnb" / "frontend" / "library" / "coefficients.h"
PRECISION_BITS = {"float": 24, "double": 53}
WORKING_BITS = 320
NODE_COUNT = 96
ERFC_CENTRE = 3

Real = Any  # mpmath's numbers carry no annotations


@dataclass(frozen=True)
class Fit:
    """A polynomial P that approximates `target` between `low` and `high`."""

    name: str
    meaning: str
    target: Callable[[Real], Real]
    # Turns an error in P into the relative error of the function that it serves.
    weight: Callable[[Real], Real]
    low: float
    high: float
    goal_bits: dict[str, float]


def odd_series(
    name: str, function: Callable[[Real], Real], limit: float, **goal_bits: float
) -> Fit:
    """Fit an odd function whose slope at zero is 1, for arguments up to `limit`."""
    return Fit(
        name,
        f"{name}(x) = x + x^3 P(x^2), for |x| <= {limit}",
        lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z * mp.sqrt(z) / function(mp.sqrt(z)),
        0,
        limit**2,
        goal_bits,
    )


def scaled_erfc(t: Real) -> Real:
    x = ERFC_CENTRE * (1 + t) / (1 - t)
    return mp.erfc(x) * mp.exp(x * x) * (x + 0.5)


def stirling_remainder(z: Real) -> Real:
    x = 1 / mp.sqrt(z)
    return x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)


FITS = [
    odd_series("sin", mp.sin, 0.8, float=26.5, double=56),
    odd_series("tan", mp.tan, 0.8, float=25, double=55),
    odd_series("asin", mp.asin, 0.5, float=26, double=55),
    odd_series("atan", mp.atan, 1, float=25, double=55),
    odd_series("sinh", mp.sinh, 1, float=25, double=55),
    odd_series("tanh", mp.tanh, 0.625, float=25, double=55),
    Fit(
        "cos",
        "cos(x) = 1 + x^2 P(x^2), for |x| <= 0.8",
        lambda z: (mp.cos(mp.sqrt(z)) - 1) / z,
        lambda z: z / mp.cos(mp.sqrt(z)),
        0,
        0.64,
        {"float": 26, "double": 55},
    ),
    Fit(
        "exp",
        "exp(x) = 1 + x + x^2 P(x), for |x| <= 0.35",
        lambda x: (mp.expm1(x) - x) / x**2,
        lambda x: x**2 / mp.expm1(x),
        -0.35,
        0.35,
        {"float": 25, "double": 55},
    ),
    Fit(
        "log",
        "log(1 + x) = x + x^2 P(x), for 1 + x between sqrt(1/2) and sqrt(2)",
        lambda x: (mp.log1p(x) - x) / x**2,
        lambda x: x**2 / mp.log1p(x),
        -0.293,
        0.4143,
        {"float": 24.5},
    ),
    Fit(
        "atanh",
        "2 atanh(x) = 2 x + x^3 (2/3 + x^2 P(x^2)), for |x| <= 0.1716",
        lambda z: (2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 2 - 2 * z / 3) / z**2,
        lambda z: z**2 / 2,
        0,
        0.1716**2,
        {"float": 32, "double": 64},
    ),
    Fit(
        "erf",
        "erf(x) = x P(x^2), for |x| <= 1",
        lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z),
        lambda z: mp.sqrt(z) / mp.erf(mp.sqrt(z)),
        0,
        1,
        {"float": 23, "double": 52.5},
    ),
    Fit(
        "log2_erfc",
        "erf(x) = 1 - exp2(P(x)), for 1 <= x <= 4",
        lambda x: mp.log(mp.erfc(x), 2),
        lambda x: mp.erfc(x) / mp.erf(x) * mp.ln2,
        1,
        4,
        {"float": 24},
    ),
    Fit(
        "erfc",
        f"erfc(x) = exp(-x^2) P((x - {ERFC_CENTRE}) / (x + {ERFC_CENTRE})) / (x + 1/2), "
        "for 0.5 <= x <= 28",
        scaled_erfc,
        lambda t: 1 / scaled_erfc(t),
        (0.5 - ERFC_CENTRE) / (0.5 + ERFC_CENTRE),
        (28 - ERFC_CENTRE) / (28 + ERFC_CENTRE),
        {"float": 23.5, "double": 52.5},
    ),
    Fit(
        "gamma",
        "1 / gamma(1 + x) = 1 + x P(x), for |x| <= 0.5",
        lambda x: (mp.rgamma(1 + x) - 1) / x,
        lambda x: x / (mp.rgamma(1 + x) - 1),
        -0.5,
        0.5,
        {"float": 23.5, "double": 52.5},
    ),
    Fit(
        "stirling",
        "log(gamma(x)) = (x - 1/2) log(x) - x + log(2 pi) / 2 + P(1 / x^2) / x, for x >= 8",
        stirling_remainder,
        mp.sqrt,
        0,
        1 / 64,
        {"float": 27, "double": 56},
    ),
]


def rounded(value: Real, bits: int) -> Real:
    with mp.workprec(bits):
        return +value


def literal(value: Real, type_name: str) -> str:
    mantissa, exponent = float(value).hex().split("p")
    suffix = "f" if type_name == "float" else ""
    return f"{mantissa.rstrip('0').rstrip('.')}p{exponent}{suffix}"


def fit_polynomial(fit: Fit, type_name: str) -> tuple[list[Real], Real]:
    """Return the coefficients, lowest power first, and the worst relative error at the nodes."""
    centre, radius = (mpf(fit.high) + fit.low) / 2, (mpf(fit.high) - fit.low) / 2
    nodes = [centre + radius * mp.cospi(mpf(k + 0.5) / NODE_COUNT) for k in range(NODE_COUNT)]
    weights = [fit.weight(x) for x in nodes]
    wanted = [w * fit.target(x) for x, w in zip(nodes, weights, strict=True)]

    # Gram-Schmidt on the weighted powers gives the unrounded error of each length for free.
    columns: list[list[Real]] = []
    basis: list[list[Real]] = []
    remainder = wanted
    goal = mpf(2) ** -fit.goal_bits[type_name]
    while len(columns) < NODE_COUNT // 3:
        columns.append([w * x ** len(columns) for x, w in zip(nodes, weights, strict=True)])
        basis.append(without(columns[-1], basis))
        remainder = without(remainder, basis[-1:])
        if max(map(abs, remainder)) < goal:
            coefficients, error = round_in_turn(columns, wanted, PRECISION_BITS[type_name])
            if error < goal:
                return coefficients, error
    raise ArithmeticError(f"no {type_name} polynomial for {fit.name} meets its goal")


def without(vector: list[Real], orthogonal: list[list[Real]]) -> list[Real]:
    """Remove from `vector` its parts along mutually orthogonal directions."""
    for direction in orthogonal:
        share = mp.fdot(vector, direction) / mp.fdot(direction, direction)
        vector = [v - share * d for v, d in zip(vector, direction, strict=True)]
    return vector


def round_in_turn(
    columns: list[list[Real]], wanted: list[Real], bits: int
) -> tuple[list[Real], Real]:
    """Round the coefficients one by one, so that the later ones make up for the earlier."""
    unique_parts: list[list[Real]] = []
    for column in reversed(columns):
        unique_parts.append(without(column, unique_parts))
    coefficients = []
    for column, unique in zip(columns, reversed(unique_parts), strict=True):
        coefficient = rounded(mp.fdot(wanted, unique) / mp.fdot(unique, unique), bits)
        wanted = [v - coefficient * c for v, c in zip(wanted, column, strict=True)]
        coefficients.append(coefficient)
    return coefficients, max(map(abs, wanted))


def polynomial_lines(fit: Fit) -> Iterator[str]:
    yield f"\n// {fit.meaning}"
    for type_name in fit.goal_bits:
        coefficients, error = fit_polynomial(fit, type_name)
        highest, *others = (literal(c, type_name) for c in reversed(coefficients))
        yield (
            f"HELPER {type_name} {fit.name}_polynomial({type_name} x) {{"
            f"  // relative error 2^{float(mp.log(error, 2)):.1f}"
        )
        yield f"  {type_name} p = {highest};"
        yield from (f"  p = __glsl_Fma(p, x, {c});" for c in others)
        yield "  return p;\n}"


def constant_lines(name: str, value: Real, spare_bits: list[tuple[int, int]]) -> Iterator[str]:
    """Define `value` as a sum of parts, each with some low bits (float, double) left zero."""
    rest = dict.fromkeys(PRECISION_BITS, value)
    suffixes = {1: [""], 2: ["_HI", "_LO"]}.get(len(spare_bits), [f"_{k}" for k in range(1, 6)])
    for suffix, spare in zip(suffixes, spare_bits, strict=False):
        literals = []
        for (type_name, bits), unused in zip(PRECISION_BITS.items(), spare, strict=True):
            part = rounded(rest[type_name], bits - unused)
            rest[type_name] -= part
            literals.append(literal(part, type_name))
        yield f"#define {name}{suffix} PICK({', '.join(literals)})"


def two_over_pi_lines(type_name: str, word_bits: int, word_count: int) -> Iterator[str]:
    with mp.workprec(word_bits * word_count + 64):
        digits = int(mp.ldexp(2 / mp.pi, word_bits * (word_count - 1)))
    text = f"{digits:0{word_bits * word_count // 4}x}"
    words = [f"0x{text[k : k + word_bits // 4]}" for k in range(0, len(text), word_bits // 4)]
    yield f"static constant {type_name} TWO_OVER_PI_{word_bits}[] = {{"
    yield from (f"  {', '.join(words[k : k + 4])}," for k in range(0, word_count, 4))
    yield "};"


def header_lines() -> Iterator[str]:
    full = (0, 0)
    yield "// Generated by tests/library/fit_coefficients.py. Edit that script, not this file."
    yield "\n// A constant in several parts is their sum."
    for name, value, parts in [
        ("LN2", mp.log(2), 1),
        ("LN10", mp.log(10), 1),
        ("LOG2_10", mp.log(10, 2), 1),
        ("SQRT_HALF", mp.sqrt(0.5), 1),
        ("TWO_OVER_PI", 2 / mp.pi, 1),
        ("DEGREES_PER_RADIAN", 180 / mp.pi, 1),
        ("RADIANS_PER_DEGREE", mp.pi / 180, 1),
        ("LOG2_E", 1 / mp.log(2), 2),
        ("LOG10_E", 1 / mp.log(10), 2),
        ("PI", +mp.pi, 2),
        ("INVERSE_PI", 1 / mp.pi, 2),
        ("TWO_THIRDS", mpf(2) / 3, 2),
        ("HALF_LOG_TWO_PI", mp.log(2 * mp.pi) / 2, 2),
        ("HALF_PI", mp.pi / 2, 3),
    ]:
        yield from constant_lines(name, value, [full] * parts)
    yield "\n// The leading parts are short, so that their products with an exponent are exact."
    yield from constant_lines("SHORT_LN2", mp.log(2), [(9, 12), full])
    yield from constant_lines("SHORT_LOG10_2", mp.log10(2), [(9, 12), full])
    yield "\n// Likewise, for factors below 2^12 (float) or 2^27 (double)."
    yield from constant_lines("SHORT_HALF_PI", mp.pi / 2, [(12, 27)] * 4 + [full])
    yield "\n// pi/4 as a fraction of 2^32 or 2^64."
    fractions = [int(mp.nint(mp.ldexp(mp.pi / 4, bits))) for bits in (32, 64)]
    yield "#define QUARTER_PI_FRACTION PICK({:#x}U, {:#x}UL)".format(*fractions)
    yield "\n// The binary digits of 2/pi. The point lies after the first word."
    yield from two_over_pi_lines("uint", 32, 8)
    yield from two_over_pi_lines("ulong", 64, 20)
    for fit in FITS:
        yield from polynomial_lines(fit)


def header_text() -> str:
    with mp.workprec(WORKING_BITS):
        return "\n".join(header_lines()) + "\n"


if __name__ == "__main__":
    HEADER.write_text(header_text())
