"""Division by a constant gives the quotient, though a launch multiplies."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import clnb

DIVISORS = [255, 3, -7, 9, 8, 0.25, 1000, 65535, 1.5]
SPECIALS = [0.0, -0.0, np.inf, -np.inf, np.nan, 3e38, 255, 765]


def quotients(x, divisors):
    lines = (f"y[{k} * n + i] = x[i] / {float(each)!r}f;" for k, each in enumerate(divisors))
    source = f"""kernel void k(global float* y, global const float* x, int n) {{
        int i = get_global_id(0); {" ".join(lines)} }}"""
    y = np.zeros((len(divisors), len(x)), np.float32)
    clnb.compile(source).k(y, x, len(x), global_size=len(x))
    with np.errstate(over="ignore"):
        return y, x / np.array(divisors, np.float32)[:, None]


@pytest.fixture
def x():
    rng = np.random.default_rng(0)
    spread = np.ldexp(rng.uniform(-1, 1, 20_000), rng.integers(-60, 60, 20_000))
    return np.concatenate([SPECIALS, np.arange(256), spread]).astype(np.float32)


def test_a_short_divisor_gives_the_rounded_quotient(x):
    got, expected = quotients(x, DIVISORS)
    assert_array_equal(got, expected)
    assert_array_equal(np.signbit(got[:, :4]), np.signbit(expected[:, :4]))


def test_any_other_is_within_an_ulp(x):
    got, expected = quotients(x[len(SPECIALS) :], np.float32([0.1, np.pi, -1e-9, 16777215]))
    np.testing.assert_array_max_ulp(got, expected, 1)


def test_a_negated_product_keeps_its_value_and_sign():
    source = (
        "kernel void k(global float* y, float c) { int i = get_global_id(0); y[i] = -(y[i] * c); }"
    )
    y = np.float32([0, -0.0, 3, -np.inf])
    expected = -(y * np.float32(0.1))
    clnb.compile(source).k(y, 0.1)
    assert y.tobytes() == expected.tobytes()
