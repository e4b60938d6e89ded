"""half_*, native_* and the functions under -cl-fast-relaxed-math."""

from collections.abc import Callable

import numpy as np
import pytest
import samples
from accuracy import Array, Call, assert_within, evaluate
from references import powr

REFERENCES: dict[str, Callable[..., Array]] = {
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "exp": np.exp,
    "exp2": np.exp2,
    "exp10": lambda x: 10**x,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "recip": np.reciprocal,
    "divide": np.divide,
    "powr": powr,
}
BINARY = ("divide", "powr")


def call_of(prefix: str, name: str, x: Array, y: Array) -> Call:
    if name in BINARY:
        return Call(f"{prefix}{name}(x, y)", [x, y], np.float32)
    return Call(f"{prefix}{name}(x)", [x], np.float32)


def test_half_forms_are_within_8192_ulp() -> None:
    rng = np.random.default_rng(14)
    x, y = (samples.random_values(np.float32, 20_000, rng) for _ in range(2))
    # The range that OpenCL requires of half_sin, half_cos and half_tan.
    rows = np.all([(np.abs(v) <= 2**16) & (np.abs(v) >= 2**-100) for v in (x, y)], axis=0)
    assert_within(
        [(call_of("half_", name, x[rows], y[rows]), f, 8192) for name, f in REFERENCES.items()]
    )


def assert_roughly_right(cases: list[tuple[Call, Callable[..., Array]]], options: str) -> None:
    for (call, reference), results in zip(
        cases, evaluate([call for call, _ in cases], options), strict=True
    ):
        exact = reference(*(array.astype(np.float64) for array in call.arguments))
        # Vulkan's sin and cos may be off by 2^-11, which tan magnifies on this range.
        np.testing.assert_allclose(results, exact, rtol=2**-9, atol=2**-9, err_msg=call.expression)


@pytest.fixture
def operands() -> tuple[Array, Array]:
    x, y = np.random.default_rng(15).uniform(0.05, 1.2, (2, 1000)).astype(np.float32)
    return x, y


def test_native_forms(operands: tuple[Array, Array]) -> None:
    cases = [(call_of("native_", name, *operands), f) for name, f in REFERENCES.items()]
    assert_roughly_right(cases, "")


def test_relaxed_forms(operands: tuple[Array, Array]) -> None:
    x, y = operands
    cases = [
        (call_of("", name, x, y), reference)
        for name, reference in REFERENCES.items()
        if name not in ("recip", "divide")
    ]
    bases, exponents = samples.all_combinations(np.array([-3, -0.5, 0, 2]), np.arange(5))
    bases = bases.astype(np.float32)
    cases += [
        (
            Call("sincos(x, &stored) + 2 * stored", [x], np.float32),
            lambda x: np.sin(x) + 2 * np.cos(x),
        ),
        (Call("pow(x, y)", [x, y], np.float32), np.power),
        (Call("pow(x, y)", [bases, exponents.astype(np.float32)], np.float32), np.power),
        (Call("pown(x, y)", [bases, exponents.astype(np.int32)], np.float32), np.power),
    ]
    assert_roughly_right(cases, "-cl-fast-relaxed-math")
