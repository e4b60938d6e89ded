"""Division by a constant gives the quotient, though a launch multiplies."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import clnb

DIVISORS = [255, 3, -7, 9, 8, 0.25, 1000, 65535, 1.5, 2**20 - 1]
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


def test_the_quotient_is_correctly_rounded(x):
    got, expected = quotients(x, DIVISORS)
    assert_array_equal(got, expected)
    assert_array_equal(np.signbit(got[:, :4]), np.signbit(expected[:, :4]))


def test_a_negated_product_keeps_its_value_and_sign():
    source = "kernel void k(global float* y) { int i = get_global_id(0); y[i] = -(0.1f * y[i]); }"
    y = np.float32([0, -0.0, 3, -np.inf])
    expected = -(y * np.float32(0.1))
    clnb.compile(source).k(y)
    assert y.tobytes() == expected.tobytes()
