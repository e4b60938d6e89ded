"""The kernel of each operator, for the types that numpy computes it in."""

from __future__ import annotations

from functools import cache

import numpy as np

from clnb.arrays.c_types import DType, converted, value_type
from clnb.arrays.generated import Template, kernel_text

COMPARISONS: dict[np.ufunc, str] = {
    np.equal: "==",
    np.not_equal: "!=",
    np.less: "<",
    np.less_equal: "<=",
    np.greater: ">",
    np.greater_equal: ">=",
}
# By the kinds of dtype. Integers are computed as U, which is unsigned, so that they wrap round.
FORMULAS: dict[np.ufunc, dict[str, str]] = {
    np.add: {"fc": "a + b", "iu": "(U)a + (U)b", "b": "a | b"},
    np.subtract: {"fc": "a - b", "iu": "(U)a - (U)b"},
    np.multiply: {"f": "a * b", "iu": "(U)a * (U)b", "b": "a & b", "c": "complex_product(a, b)"},
    np.true_divide: {"f": "a / b", "c": "complex_quotient(a, b)"},
    np.floor_divide: {"fiu": "floor_divide(a, b)"},
    np.remainder: {"fiu": "modulo(a, b)"},
    np.power: {"f": "pow(a, b)", "iu": "integer_power(a, b)"},
    np.negative: {"fc": "-a", "iu": "0 - (U)a"},
    np.positive: {"fiuc": "a"},
    np.absolute: {
        "f": "fabs(a)",
        "i": "a < 0 ? 0 - (U)a : (U)a",
        "ub": "a",
        "c": "hypot(a.x, a.y)",
    },
    np.invert: {"iu": "~a", "b": "!a"},
    np.bitwise_and: {"iub": "a & b"},
    np.bitwise_or: {"iub": "a | b"},
    np.bitwise_xor: {"iub": "a ^ b"},
    np.left_shift: {"iu": "(U)b < 8 * sizeof(T) ? (U)a << b : 0"},
    np.right_shift: {"iu": "(U)b < 8 * sizeof(T) ? a >> b : a < 0 ? -1 : 0"},
    **{ufunc: {"fiub": f"a {sign} b"} for ufunc, sign in COMPARISONS.items()},
}
FORMULAS[np.equal]["c"], FORMULAS[np.not_equal]["c"] = "all(a == b)", "any(a != b)"
# As in numpy, these powers of a float are exact.
POWERS = {2: "a * a", 1: "a", -1: "1 / a", 0.5: "sqrt(a)"}
_HELPERS = ("floor_divide", "modulo", "integer_power")


def formula(ufunc: np.ufunc, types: tuple[DType, ...]) -> str | None:
    kinds = "".join(each.kind for each in types)
    if kinds in ("iu", "ui"):  # no type holds both a long and a ulong
        sign = COMPARISONS[ufunc]
        if kinds == "iu":
            return f"a < 0 ? -1 {sign} 0 : (ulong)a {sign} b"
        return f"b < 0 ? 0 {sign} -1 : a {sign} (ulong)b"
    return next((text for served, text in FORMULAS[ufunc].items() if kinds[0] in served), None)


@cache
def operator_template(text: str, given: tuple[DType, ...], types: tuple[DType, ...]) -> Template:
    """The operands `a` and `b` have the dtypes `given`, and the formula sees them as `types`."""
    preamble = [
        f"typedef {value_type(types[0])} T;",
        f"typedef {'ulong' if types[0].itemsize == 8 else 'uint'} U;",
    ]
    if text.startswith(_HELPERS):
        preamble += [f"#define IS_FLOAT {int(types[0].kind == 'f')}", kernel_text("operators.cl")]
    elif text.startswith("complex_"):
        preamble.append(kernel_text("complex.cl"))
    body = [
        f"const {value_type(wanted)} {name} = {converted(f'READ_{name}(i)', source, wanted)};"
        for name, source, wanted in zip("ab", given, types, strict=False)
    ]
    return Template("operate", "\n".join(preamble), "\n".join([*body, f"WRITE_y(i, {text});"]))
