"""size_t has 64 bits, and asks nothing of a device for that."""

import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from random_cases import CAPABILITIES, check_cases, declared_capabilities, device_without
from random_integers import awkward_number
from random_sizes import SizeCase

import clnb
from clnb.spirv.words import ModuleWords


def needs_int64(spirv):
    return bool(declared_capabilities(spirv) & CAPABILITIES["int64"])


@pytest.mark.parametrize("check", [True, False])
@pytest.mark.parametrize(("options", "bits"), [("", 64), ("-arch=spir64", 64), ("-arch=spir", 32)])
def test_the_width_follows_the_option(options, bits, check):
    source = "kernel void k(global ulong* y) { *y = get_global_size(0) << 31 << 3 | sizeof(y); }"
    y = np.zeros(1, np.uint64)
    clnb.compile(source, options, check=check).k(y, global_size=1)
    assert y[0] == 2**34 % 2**bits + bits // 8


def test_random_sizes_agree_in_words_too():
    with device_without("int64"):
        program = check_cases(SizeCase, range(100, 104))
    assert not needs_int64(program.spirv)


USES = {
    "guard": "size_t i = get_global_id(0); if (i < n) y[i] = i;",
    "plane": "y[get_global_id(1) * n + get_global_id(0)] = get_global_id(0);",
    "remainder": "size_t i = get_global_id(0); y[i % n] = i % n + i / n;",
    "halving": "size_t i = get_global_id(0); for (size_t s = get_local_size(0); s; s /= 2) y[i] = i;",
    "minimum": "size_t i = get_global_id(0); y[min(i, (size_t)n)] = i;",
}
WIDE_USES = {
    "stride": "for (size_t i = get_global_id(0); i < n; i += get_global_size(0)) y[i] = i;",
    "wrapped": "size_t i = (get_global_id(0) + n - 1) % n; y[i] = i;",
    "difference": "global float* p = y + get_global_id(0); *p = p - y;",
    "array": "size_t at[2] = {get_global_id(0), 0}; y[at[n & 1]] = at[0];",
    "from a float": "size_t i = get_global_id(0) + 0.5f; y[i] = i;",
}


@pytest.mark.parametrize("name", USES | WIDE_USES)
def test_a_module_for_any_host_needs_no_int64(name, tmp_path):
    source = (
        f"/* as long as */ kernel void k(global float* y, int n) {{ {(USES | WIDE_USES)[name]} }}"
    )
    spirv = clnb.compile(source).spirv
    assert not needs_int64(spirv)
    (tmp_path / "k.spv").write_bytes(spirv)
    y = np.zeros(64, np.float32)
    clnb.load(tmp_path / "k.spv").k(y, np.int32(64), global_size=64)
    assert_array_equal(y, np.arange(64))


@pytest.mark.parametrize("name", USES)
def test_everyday_uses_are_narrowed_and_not_split(name, monkeypatch):
    modules, to_bytes = [], ModuleWords.to_bytes
    monkeypatch.setattr(
        ModuleWords, "to_bytes", lambda m: modules.append(to_bytes(m)) or modules[-1]
    )
    source = f"kernel void k(global float* y, uint n) {{ {USES[name]} }} // narrowed"
    clnb.compile(source, check=False).k(np.zeros(64, np.float32), 64, global_size=64)
    assert not needs_int64(modules[0])


def test_a_kernel_with_longs_of_its_own_keeps_the_type():
    source = "kernel void k(global uint* y) { y[0] = (ulong)y[1] * y[2] % y[3]; }"
    assert needs_int64(clnb.compile(source).spirv)


def test_conversions_of_words_round_once():
    rng = random.Random(0)
    numbers = [awkward_number(rng, 64) % 2**64 for _ in range(300)]
    numbers += [(1 << 24 | 1) << shift | extra for shift in (9, 30, 39) for extra in (0, 1)]
    x = np.array(numbers, np.uint64)
    kernel = clnb.compile("""
        kernel void k(global const ulong* x, global float2* f, global double2* d, global long2* back) {
            size_t i = get_global_id(0);
            f[i] = (float2)(x[i], (long)x[i]);
            d[i] = (double2)(x[i], (long)x[i]);
            back[i] = (long2)((ulong)(f[i].x / 2), (long)(d[i].y / 2));
        }""").k
    f, d, back = (np.zeros((len(x), 2), each) for each in ("f4", "f8", "i8"))
    with device_without("int64"):
        kernel(x, f, d, back)
    for got in (f, d):
        assert_array_equal(got.T, [x.astype(got.dtype), x.view("i8").astype(got.dtype)])
    assert_array_equal(back[:, 0].view("u8"), (f[:, 0] / 2).astype("u8"))
    assert_array_equal(back[:, 1], (d[:, 1] / 2).astype("i8"))
