"""What weak GPUs get wrong or lack, on the default device."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from stand_ins import device_with

import clnb
from clnb.spirv.decoder import decode


@pytest.mark.parametrize(("scalar", "dtype"), [("half", "f2"), ("float", "f4"), ("double", "f8")])
def test_a_division_is_scaled_where_the_probe_finds_it_wanting(scalar, dtype):
    source = f"""#pragma OPENCL EXTENSION cl_khr_fp16 : enable
        kernel void k(global {scalar}* x, global const {scalar}* y) {{
            x[get_global_id(0)] /= y[get_global_id(0)]; }}"""
    largest = np.finfo(dtype).max
    x = np.array([largest, largest / 2, 6, -0.0, 1, np.inf], dtype)
    y = np.array([largest, -largest, 3, largest, np.inf, largest], dtype)
    expected = x / y
    with device_with(divides_large_floats=False, flushes_doubles=False) as modules:
        clnb.compile(source).k(x, y)
    assert_array_equal(x.view(f"u{x.itemsize}"), expected.view(f"u{x.itemsize}"))
    assert "FMul" in [each.name for each in decode(modules[-1])]


def test_a_native_division_is_left_to_the_device():
    source = (
        "kernel void k(global float* x) { *x = native_divide(x[0], x[1]) + native_recip(x[1]); }"
    )
    with device_with(divides_large_floats=False) as modules:
        assert clnb.compile(source).k(np.float32([3, 4]), global_size=1).outputs["x"][0] == 1
    assert "Select" not in [each.name for each in decode(modules[-1])]


def test_long_is_defined_and_divides_without_64_bit_integers():
    source = """kernel void k(global long2* x) {
        #ifdef __opencl_c_int64
        long2 v = x[get_global_id(0)];
        x[get_global_id(0)] = (long2)(v.x / v.y, v.x % v.y);
        #endif
        }"""
    rng = np.random.default_rng(1)
    x = (rng.integers(-(2**63), 2**63, (500, 2)) >> rng.choice([1, 30, 32, 50], (500, 2))) | 1
    remainders = np.fmod(x[:, 0], x[:, 1])
    expected = np.stack([(x[:, 0] - remainders) // x[:, 1], remainders], 1)
    with device_with(int64=False):
        clnb.compile(source).k(x, global_size=len(x))
    assert_array_equal(x, expected)
