"""Awkward values, random views, and a comparison with numpy."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import clnb
from clnb.runtime.devices import open_device


def has_doubles():
    return open_device().target.float64


def awkward(dtype):
    """The values at which operators go wrong. None is denormal, as devices may flush those."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind == "c":
        return np.array([0, 1, -2j, 0.1 + 3j, -7 + 2.5j, np.nan], dtype)
    if dtype.kind == "f":
        return np.array([0, -0.0, 1, -1, 0.1, 2, -2.5, 7, 300.7, np.inf, -np.inf, np.nan], dtype)
    low, high, bits = np.iinfo(dtype).min, np.iinfo(dtype).max, 8 * dtype.itemsize
    negatives = [-1, -2, -7, low + 1, low] if low else []
    return np.array([0, 1, 2, 3, 7, bits - 1, bits, high - 1, high, *negatives], dtype)


def random_key(random, shape):
    def index(size):
        if size and random.random() < 0.25:
            return int(random.integers(-size, size))
        ends = [None, None, *range(-size - 1, size + 2)]
        return slice(*random.choice(ends, 2), random.choice([None, None, 1, 2, 3, -1, -2]))

    key = [index(size) for size in shape[: random.integers(len(shape) + 1)]]
    if random.random() < 0.2:
        key.insert(random.integers(len(key) + 1), None)
    return (*key, ...)


def random_shape(random, size):
    divisor = int(random.choice([n for n in range(1, size + 1) if size % n == 0] or [3]))
    return [(-1,), (divisor, -1), (-1, 1, divisor)][random.integers(3)]


def assert_same(got, expected, ulps=0, signed_zeros=True):
    """The same kind of thing, dtype, shape and values. With no `ulps`, the signs of zeros too."""
    assert isinstance(got, clnb.DeviceArray if isinstance(expected, np.ndarray) else np.generic)
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    got = np.asarray(got)
    if expected.dtype.kind not in "fc":
        assert_array_equal(got, expected)
        return
    limits = np.finfo(expected.dtype)
    assert_allclose(got, expected, rtol=ulps * limits.eps, atol=limits.tiny)
    if signed_zeros and not ulps and expected.dtype.kind == "f":
        is_zero = expected == 0
        assert_array_equal(np.signbit(got) & is_zero, np.signbit(expected) & is_zero)
