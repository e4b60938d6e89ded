import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import clnb
from clnb.runtime.devices import open_device

SOURCE = """
kernel void count(global int* hits) {
    size_t at = 0;
    for (int d = 2; d >= 0; d--)
        at = at * get_global_size(d) + get_global_id(d) - get_global_offset(d);
    atomic_inc(&hits[at]);
}
kernel void describe(global uint* out, uint d) {
    size_t at = 0;
    for (int k = 2; k >= 0; k--)
        at = at * get_global_size(k) + get_global_id(k) - get_global_offset(k);
    vstore8((uint8)(get_global_id(d), get_local_id(d), get_group_id(d), get_local_size(d),
                    get_num_groups(d), get_global_size(d), get_global_offset(d), get_work_dim()),
            at, out);
}
kernel void number(global uint* out) { out[get_global_id(0)] = get_global_id(0); }
kernel __attribute__((reqd_work_group_size(4, 2, 1))) void fixed(global int* out) {
    out[get_global_id(1) * get_global_size(0) + get_global_id(0)] = get_local_id(1);
}
"""


@pytest.fixture
def program():
    return clnb.compile(SOURCE)


def described(size, local, offset, d):
    ids = np.indices(size[::-1]).reshape(len(size), -1)[::-1]
    if d >= len(size):
        columns = [0, 0, 0, 1, 1, 1, 0]
    else:
        i, n, group = ids[d], size[d], local[d]
        own_size = np.minimum(group, n - i // group * group)
        columns = [i + offset[d], i % group, i // group, own_size, -(-n // group), n, offset[d]]
    return np.stack(np.broadcast_arrays(*columns, len(size), ids[0])[:8], axis=1)


@pytest.mark.parametrize("size", [(1,), (1009,), (65537,), (13, 7), (1, 97), (5, 3, 11), (64, 64)])
@pytest.mark.parametrize("shifted", [False, True])
def test_every_work_item_runs_once(program, size, shifted):
    hits = np.zeros(np.prod(size) + 300, np.int32)
    program.count(hits, global_size=size, global_offset=size if shifted else None)
    assert_array_equal(hits, np.arange(len(hits)) < np.prod(size))


@pytest.mark.parametrize("d", [0, 1, 2, 7])
@pytest.mark.parametrize(
    ("size", "local", "offset"),
    [((12,), (4,), (0,)), ((6, 4), (3, 2), (9, 0)), ((4, 6, 2), (2, 3, 1), (5, 100, 9))],
)
def test_work_item_functions(program, size, local, offset, d):
    out = np.zeros((np.prod(size), 8), np.uint32)
    program.describe(out, d, global_size=size, local_size=local, global_offset=offset)
    assert_array_equal(out, described(size, local, offset, d))


@pytest.mark.parametrize("d", [0, 1, 2])
def test_partial_groups_from_opencl_2(d):
    size, local, offset = (7, 5, 3), (4, 2, 2), (1, 2, 3)
    out = np.zeros((105, 8), np.uint32)
    describe = clnb.compile(SOURCE, "-cl-std=CL2.0").describe
    describe(out, d, global_size=size, local_size=local, global_offset=offset)
    assert_array_equal(out, described(size, local, offset, d))


@pytest.mark.parametrize("d", [0, 1])
@pytest.mark.parametrize("push_constant_bytes", [128, 8])
def test_more_groups_than_one_dispatch_takes(monkeypatch, d, push_constant_bytes):
    context = open_device()
    monkeypatch.setattr(
        context, "limits", dataclasses.replace(context.limits, group_counts=(3, 2, 1))
    )
    target = dataclasses.replace(context.target, max_push_constant_bytes=push_constant_bytes)
    monkeypatch.setattr(context, "target", target)
    out = np.zeros((14 * 9, 8), np.uint32)
    clnb.compile(SOURCE).describe(out, d, global_size=(14, 9), local_size=(2, 3))
    assert_array_equal(out, described((14, 9), (2, 3), (0, 0), d))


def test_past_the_real_limit_on_groups(program):
    height = clnb.devices()[0].limits.group_counts[1] + 10
    hits = np.zeros(height, np.int32)
    program.count(hits, global_size=(1, height), local_size=(1, 1))
    assert_array_equal(hits, 1)


def test_a_kernel_that_sees_groups_gets_whole_ones(program):
    out = np.zeros((6 * 1009, 8), np.uint32)
    program.describe(out, 0, global_size=len(out))
    assert_array_equal(out, described((len(out),), (2,), (0,), 0))


def test_size_comes_from_the_buffers(program):
    out = np.full((7, 11), 99, np.uint32)
    assert program.number(out).global_size == (77,)
    assert_array_equal(out.ravel(), np.arange(77))


@pytest.mark.parametrize(("size", "offset"), [(6, 0), (6, 4), (10, 0)])
def test_what_is_not_written_is_kept(program, size, offset):
    out, expected = np.full(10, 99, np.uint32), np.full(10, 99)
    program.number(out, global_size=size, global_offset=offset)
    expected[offset : offset + size] = np.arange(offset, offset + size)
    assert_array_equal(out, expected)


def test_a_required_size_is_the_default(program):
    out = np.zeros((4, 8), np.int32)
    program.fixed(out, global_size=(8, 4))
    assert_array_equal(out[:, 0], [0, 1, 0, 1])


def test_empty_ranges_and_arrays_do_nothing(program):
    out = np.full(4, 99, np.uint32)
    program.number(out, global_size=0)
    program.number(out, global_size=(4, 0))
    program.number(out[:0])
    program.number(out[:0], global_size=4, check=False)
    program.number(clnb.empty(0, np.uint32)).wait()
    assert_array_equal(out, 99)


@pytest.mark.parametrize(
    ("kernel", "sizes", "words"),
    [
        ("count", {}, "needs global_size=.*3 dimensions"),
        ("number", {"global_size": -1}, "global_size takes a whole number"),
        ("number", {"global_size": 2.5}, "global_size takes a whole number"),
        ("number", {"global_size": (1, 1, 1, 1)}, "one to three"),
        ("number", {"global_size": 2**32}, "largest size_t"),
        ("number", {"local_size": 0}, "local_size takes"),
        ("number", {"local_size": (2, 2)}, "equally many dimensions"),
        ("number", {"global_size": 10, "local_size": 4}, r"not a multiple.*\(12,\)"),
        ("fixed", {"global_size": (8, 4), "local_size": (2, 2)}, r"requires.*\(4, 2, 1\)"),
        ("fixed", {"global_size": (6, 4)}, r"Round it up to \(8, 4\)"),
    ],
)
def test_wrong_sizes(program, kernel, sizes, words):
    out = np.full(64, 7, program[kernel].args[0].dtype)
    with pytest.raises(clnb.ArgumentError, match=words):
        program[kernel](out, **sizes)
    assert_array_equal(out, 7)


def test_a_group_past_the_limit_gives_both_figures(program):
    limit = open_device().limits.group_size
    with pytest.raises(clnb.DeviceError, match=f"4,096 work-items.*allows {limit:,}"):
        program.number(np.zeros(4096, np.uint32), local_size=4096)
