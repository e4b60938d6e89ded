"""What is built for Metal runs rightly here, and SPIRV-Cross translates it well."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from stand_ins import METAL_TRAITS, device_with, to_metal

import clnb


def launch_as_on_metal(source, *args, options="", **launch):
    with device_with(**METAL_TRAITS) as modules:
        clnb.compile(source, options).k(*args, **launch)
    return to_metal(modules[-1])


def test_no_name_clashes_with_metals():
    source = """kernel void k(global float* new, float delete, int operator) {
        local float select[2];
        float x = select[operator] = new[0], using[2] = {x, delete};
        new[0] = atan2(x, using[operator]) + log10(x) + exp10(x) + powr(x, x) + sinpi(x) + cospi(x)
            + tanpi(x) + ilogb(x) + nextafter(x, 9.0f) + select[operator]; }"""
    x = np.ones(1, np.float32)
    metal = launch_as_on_metal(source, x, 1, 1)
    assert_allclose(x, np.pi / 4 + 12, rtol=1e-6)
    assert "select_[" in metal


def test_nor_does_the_kernels_own_name():
    program, y = clnb.compile("kernel void delete(global int* y) { *y = 1; }"), np.zeros(1, "i4")
    with device_with(**METAL_TRAITS) as modules:
        program.delete(y)
    assert y == 1
    assert "kernel void main0" in to_metal(modules[-1])


def test_only_a_sum_that_could_swallow_a_product_is_kept_from_the_optimiser():
    source = """kernel void k(global float* x) {
        float product = x[0] * x[1];
        x[2] = product + x[2];
        x[3] = (x[0] + x[1] - x[3]) * x[4]; }"""
    x = np.array([1 + 2**-12, 1 + 2**-12, -1, 0, -0.0], np.float32)
    metal = launch_as_on_metal(source, x, global_size=1)
    assert x[2] == 2**-11
    assert np.signbit(x[3])
    assert re.findall(r"spvF\w+", metal.partition("kernel void")[2]) == ["spvFAdd"]


def test_a_fence_is_no_barrier_of_the_group():
    source = """kernel void k(global int* y) {
        if (get_global_id(0) == 3) { y[0] = 1; mem_fence(CLK_GLOBAL_MEM_FENCE); y[1] = 2; } }"""
    for check in (True, "all"):
        y = np.zeros(8, np.int32)
        assert "threadgroup_barrier" not in launch_as_on_metal(source, y, check=check)
        assert y[:2].tolist() == [1, 2]


@pytest.mark.parametrize("traits", [METAL_TRAITS, {"int64": False, "int64_atomics": False}])
@pytest.mark.parametrize(("scalar", "dtype"), [("float", "f4"), ("uint", "u4"), ("long", "i8")])
def test_sub_group_functions_that_are_built_from_shuffles(scalar, dtype, traits):
    kinds = ("reduce", "scan_inclusive", "scan_exclusive")
    calls = [f"sub_group_{kind}_{op}(x)" for kind in kinds for op in ("add", "min", "max")]
    stores = "".join(f"*out++ = {each};" for each in [*calls, "sub_group_shuffle_xor(x, 1)"])
    source = f"""kernel void k(global {scalar}* out, global const {scalar}* in) {{
        {scalar} x = in[get_global_id(0)];
        out += 10 * get_global_id(0);
        {stores} }}"""
    most = {"f4": 1000, "u4": 2**31, "i8": 2**62}[dtype]
    data = np.random.default_rng(3).integers(-most, most, 38).astype(dtype)
    expected, found = np.zeros((2, 38, 10), dtype)
    sizes = {"global_size": 38, "local_size": 38}  # the last sub-group is not full
    clnb.compile(source, "-cl-std=CL2.0").k(expected, data, **sizes)
    with device_with(**traits) as modules:
        clnb.compile(source, "-cl-std=CL2.0").k(found, data, **sizes)
    assert_array_equal(found, expected)
    if traits is METAL_TRAITS:
        assert "simd_shuffle" in to_metal(modules[-1])


def test_an_index_is_clamped_unless_it_is_proven():
    source = "kernel void k(global int* y, int shift) { y[get_global_id(0) + shift] = 7; }"
    y = clnb.zeros(8, np.int32)
    assert "spvBufferSize" in launch_as_on_metal(source, y, -1000, check=False)
    assert y.get().tolist() == [0] * 7 + [7]
    assert "spvBufferSize" not in launch_as_on_metal(source, y, 0)


def test_a_stored_program_is_rebuilt_with_those_clamps(tmp_path):
    clnb.compile("kernel void k(global int* y, int at) { y[at] = 7; }").save(tmp_path / "k.clnb")
    y = clnb.zeros(4, np.int32)
    with device_with(**METAL_TRAITS):
        clnb.load(tmp_path / "k.clnb", check=False).k(y, 1000)
    assert y.get().tolist() == [0, 0, 0, 7]
