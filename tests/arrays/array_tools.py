"""Awkward values, and a comparison with numpy."""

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
    if dtype.kind == "f":
        return np.array([0, -0.0, 1, -1, 0.1, 2, -2.5, 7, 300.7, np.inf, -np.inf, np.nan], dtype)
    low, high, bits = np.iinfo(dtype).min, np.iinfo(dtype).max, 8 * dtype.itemsize
    negatives = [-1, -2, -7, low + 1, low] if low else []
    return np.array([0, 1, 2, 3, 7, bits - 1, bits, high - 1, high, *negatives], dtype)


def assert_same(got, expected, ulps=0):
    """The same kind of thing, dtype, shape and values. With no `ulps`, the signs of zeros too."""
    assert isinstance(got, clnb.DeviceArray if isinstance(expected, np.ndarray) else np.generic)
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    got = np.asarray(got)
    if expected.dtype.kind != "f":
        assert_array_equal(got, expected)
        return
    limits = np.finfo(expected.dtype)
    assert_allclose(got, expected, rtol=ulps * limits.eps, atol=limits.tiny)
    if not ulps:
        is_zero = expected == 0
        assert_array_equal(np.signbit(got) & is_zero, np.signbit(expected) & is_zero)
