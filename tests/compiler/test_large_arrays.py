"""Arrays past a binding's range. Most tests lower that range, so that small arrays go this way."""

import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from random_cases import NARROW_TYPES, check_cases, device_without
from random_control_flow import GotoCase, StructuredCase
from random_pointers import PointerCase
from random_structs import StructCase

import clnb
from clnb.runtime.devices import open_device
from clnb.runtime.launching import large_arrays


def shrink_bindings(monkeypatch, size):
    context = open_device()
    monkeypatch.setattr(context, "limits", dataclasses.replace(context.limits, buffer_bytes=size))


@pytest.fixture
def wide(monkeypatch):
    monkeypatch.setattr(large_arrays, "NARROW_BYTES", 0)
    shrink_bindings(monkeypatch, 0)


@pytest.fixture(params=["32-bit offsets", "64-bit offsets"])
def by_address(request, monkeypatch):
    shrink_bindings(monkeypatch, 0)
    if request.param == "64-bit offsets":
        request.getfixturevalue("wide")


@pytest.mark.parametrize("case", [PointerCase, StructCase, GotoCase, StructuredCase])
def test_random_programs_agree_with_their_models(by_address, case):
    check_cases(case, range(400, 406))


@pytest.mark.parametrize("count", [0, 5])
def test_an_address_that_all_work_items_share_in_a_loop(by_address, count):
    source = """kernel void k(global float4* sum, global const float4* x, constant float* w, int n) {
        float4 total = 0;
        for (int i = 0; i < n; i++) total += x[i] * w[i];
        *sum = total;
    }"""
    total, weights = np.ones(4, np.float32), np.arange(5, dtype=np.float32)
    clnb.compile(source).k(total, np.ones((5, 4), np.float32), weights, count, global_size=1)
    assert_array_equal(total, weights[:count].sum())


def test_narrow_types_are_emulated(by_address):
    with device_without(*NARROW_TYPES):
        check_cases(PointerCase, range(410, 413))


def test_outside_a_load_finds_zeros_and_a_store_is_lost(by_address):
    source = """kernel void k(global int* y, global int* x, global int* z, int far) {
        int i = get_global_id(0);
        y[i + far] = 7;
        atomic_add(x + i + far, 5);
        z[i] = x[i + far] + y[i + far];
    }"""
    kernel = clnb.compile(source, check=False).k
    for far in (64, -64, 10**8, -(10**8)):
        y, x, z = (clnb.to_device(np.ones(64, np.int32)) for _ in range(3))
        kernel(y, x, z, far)
        assert_array_equal([y.get(), x.get(), z.get() + 1], 1)


def test_atomics_aliases_local_memory_and_a_bound_array_beside(monkeypatch, by_address):
    shrink_bindings(monkeypatch, 1000)
    source = """kernel void k(global uint* a, global const uint* b, global uint* count) {
        local uint tile[64];
        event_t copied = async_work_group_copy(tile, b + 64 * get_group_id(0), 64, 0);
        wait_group_events(1, &copied);
        a[get_global_id(0)] = tile[63 - get_local_id(0)];
        barrier(CLK_GLOBAL_MEM_FENCE);
        atomic_inc(count + (b[get_global_id(0) ^ 1] & 3));
    }"""
    a, count = np.arange(1024, dtype=np.uint32), np.zeros(4, np.uint32)
    clnb.compile(source).k(a, a, count, global_size=1024, local_size=64)
    assert_array_equal(a, np.arange(1024).reshape(-1, 64)[:, ::-1].ravel())
    assert_array_equal(count, 256)


@pytest.mark.parametrize("index", [100, -3])
def test_checks_find_an_overrun(by_address, index):
    y = np.ones(100, np.int32)
    kernel = clnb.compile("kernel void k(global int* y, int i) { y[0] = 2; y[i] = 3; }").k
    with pytest.raises(clnb.KernelFault, match="has 100 elements") as raised:
        kernel(y, index, global_size=1, check=True)
    assert raised.value.index == index
    assert_array_equal(y, 1)


@pytest.mark.parametrize("array", ["y", "own"])
def test_no_index_wraps_round_into_the_array(wide, array):
    source = f"kernel void k(global char* y, long i) {{ char own[9] = {{1}}; y[1] = {array}[i]; }}"
    for index in (2**32, -(2**32), 2**40 + 5):
        with pytest.raises(clnb.KernelFault) as raised:
            clnb.compile(source).k(np.ones(9, np.int8), index, global_size=1, check=True)
        assert (raised.value.variable, raised.value.index) == (array, index)


def test_races_are_still_found(monkeypatch):
    monkeypatch.setattr(large_arrays, "NARROW_BYTES", 0)
    kernel = clnb.compile("kernel void k(global int* y) { y[3] = get_global_id(0); }").k
    with pytest.raises(clnb.KernelFault) as raised:
        kernel(np.ones(64, np.int32), check="all")
    assert (raised.value.kind, raised.value.index) == ("race", 3)


@pytest.mark.parametrize(("options", "size"), [("", 8), ("-arch=spir", 4)])
def test_size_t_keeps_its_width(wide, options, size):
    source = """typedef struct { size_t n; } Sized;
    kernel void k(global Sized* y) { y[1].n = sizeof(size_t); }"""
    program = clnb.compile(source, options)
    y = np.zeros(2, program.k.args[0].dtype)
    program.k(y, global_size=1)
    assert y["n"].tolist() == [0, size]
    with pytest.raises(clnb.DeviceError, match="less than 2 GiB"):
        program.k.trace(y)


@pytest.mark.parametrize("triple", ["spir", "spir64"])
def test_many_elements_need_64_bit_pointers(wide, triple, monkeypatch):
    monkeypatch.setattr(large_arrays, "_MAX_NARROW_ELEMENTS", 1)
    source = f"""target triple = "{triple}"
    @__spirv_BuiltInGlobalSize = external addrspace(1) constant <3 x i64>
    define spir_kernel void @k(ptr addrspace(1) %y) {{
      %height = load i64, ptr addrspace(1) getelementptr (i64, ptr addrspace(1) @__spirv_BuiltInGlobalSize, i64 1)
      %at = getelementptr i32, ptr addrspace(1) %y, i64 %height
      store i32 5, ptr addrspace(1) %at
      ret void
    }}"""
    kernel, y = clnb.compile(source, language="llvm").k, np.zeros(2, np.int32)
    if triple == "spir":
        with pytest.raises(clnb.DeviceError, match="spir64"):
            kernel(y, global_size=(1, 1))
    else:
        assert kernel(y, global_size=(1, 1)).outputs["y"].tolist() == [0, 5]


def test_a_saved_program_builds_the_variant(by_address, tmp_path):
    program = clnb.compile("kernel void k(global int* y) { y[get_global_id(0)] += 2; }")
    program.save(tmp_path / "k.clnb")
    assert_array_equal(clnb.load(tmp_path / "k.clnb").k(np.ones(64, np.int32)).outputs["y"], 3)
    (tmp_path / "k.spv").write_bytes(program.spirv)
    with pytest.raises(clnb.ClnbError, match="no source"):
        clnb.load(tmp_path / "k.spv").k(np.ones(64, np.int32))


SPARSE = """kernel void k(global uchar* y, ulong step) {
    y[get_global_id(0) * step] += get_global_id(0);
}"""


@pytest.mark.parametrize("check", [False, True])
def test_an_array_that_really_is_too_large(check):
    """1 GiB on the software device, and 6 GiB on a GPU that has room."""
    limits = open_device().limits
    size = 6 << 30 if limits.array_bytes > 16 << 30 else 1 << 30
    assert size > limits.buffer_bytes or open_device().adapter.kind != "software"
    kernel, step = clnb.compile(SPARSE, check=check).k, (size - 1) // 199
    y = np.zeros(size, np.uint8)
    y[::step] = 1
    kernel(y, step, global_size=200)
    assert_array_equal(y[::step], np.arange(1, 201))
    assert np.count_nonzero(y) == 200
    if check:
        with pytest.raises(clnb.KernelFault) as raised:
            kernel(clnb.empty(size, np.uint8), step, global_size=201).wait()
        assert raised.value.index == 200 * step
