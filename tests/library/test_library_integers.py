"""The integer functions agree with Python's unbounded integers."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
import samples
from accuracy import INTEGER_TYPES, Array, Call, assert_exact


def definitions(dtype: Any) -> dict[str, Callable[..., int]]:
    """Each function's mathematical value, before it wraps into the result's type."""
    info = np.iinfo(dtype)
    bits = info.bits

    def saturated(value: int) -> int:
        return max(info.min, min(value, info.max))

    def digits(value: int) -> str:
        return f"{value % 2**bits:0{bits}b}"

    return {
        "abs(x)": lambda x: abs(x),
        "abs_diff(x, y)": lambda x, y: abs(x - y),
        "add_sat(x, y)": lambda x, y: saturated(x + y),
        "sub_sat(x, y)": lambda x, y: saturated(x - y),
        "mad_sat(x, y, z)": lambda x, y, z: saturated(x * y + z),
        "hadd(x, y)": lambda x, y: (x + y) // 2,
        "rhadd(x, y)": lambda x, y: (x + y + 1) // 2,
        "max(x, y)": lambda x, y: max(x, y),
        "min(x, y)": lambda x, y: min(x, y),
        "clamp(x, min(y, z), max(y, z))": lambda x, y, z: sorted([x, y, z])[1],
        "mul_hi(x, y)": lambda x, y: x * y // 2**bits,
        "mad_hi(x, y, z)": lambda x, y, z: x * y // 2**bits + z,
        "rotate(x, y)": lambda x, y: int(digits(x)[y % bits :] + digits(x)[: y % bits], 2),
        "clz(x)": lambda x: bits - len(digits(x).lstrip("0")),
        "ctz(x)": lambda x: bits - len(digits(x).rstrip("0")),
        "popcount(x)": lambda x: digits(x).count("1"),
    }


def case(
    expression: str, definition: Callable[..., int], operands: list[Array], result_type: Any
) -> tuple[Call, Array]:
    operands = operands[: len(inspect.signature(definition).parameters)]
    values = [value % 2**64 for value in map(definition, *(array.tolist() for array in operands))]
    return Call(expression, operands, result_type), np.array(values, np.uint64).astype(result_type)


def three_operands(dtype: Any) -> list[Array]:
    rng = np.random.default_rng(3)
    edges = samples.all_combinations(*[samples.integer_edges(dtype)] * 3)
    return [np.concatenate([edge, samples.random_integers(dtype, 3000, rng)]) for edge in edges]


@pytest.mark.parametrize("type_name", INTEGER_TYPES)
def test_functions_of_every_integer_type(type_name: str) -> None:
    dtype = INTEGER_TYPES[type_name]
    operands = three_operands(dtype)
    cases = [case(text, value, operands, dtype) for text, value in definitions(dtype).items()]
    assert_exact(cases, "-cl-std=CL2.0")  # ctz came with 2.0


def test_upsample_joins_two_halves() -> None:
    cases = []
    for kind in "iu":
        for size in (1, 2, 4):
            high, low, _ = three_operands(np.dtype(f"{kind}{size}"))
            call = Call("upsample(x, y)", [high, low.astype(f"u{size}")], f"{kind}{2 * size}")
            halves = np.column_stack([low, high])
            cases.append((call, halves.view(call.result_type).ravel()))
    assert_exact(cases)


def test_24_bit_products() -> None:
    cases = []
    for dtype in (np.int32, np.uint32):
        x, y, z = three_operands(dtype)
        operands = [x >> 8, y >> 8, z]
        cases.append(case("mul24(x, y)", lambda x, y: x * y, operands, dtype))
        cases.append(case("mad24(x, y, z)", lambda x, y, z: x * y + z, operands, dtype))
    assert_exact(cases)
