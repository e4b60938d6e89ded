"""Views, assignment, and views as the arguments of kernels."""

import copy
import gc
import pickle

import numpy as np
import pytest
from array_tools import assert_same, random_key, random_shape
from numpy.testing import assert_array_equal

import clnb
from clnb.arrays import copying
from clnb.runtime.devices import open_device
from clnb.runtime.storage.layouts import Layout

SOURCE = """
kernel void mix(global int* y, global const int* x) {
    int i = get_global_id(0);
    y[i] = 3 * y[i] + x[i] + i;
}
kernel void fill(global int* y, int shift) { y[get_global_id(0) + shift] = -1; }
kernel void first_row(global float* y, read_only image2d_t picture) {
    y[get_global_id(0)] = read_imagef(picture, (int2)(get_global_id(0), 0)).x;
}
"""


@pytest.fixture(scope="module")
def program():
    return clnb.compile(SOURCE)


def ints(*shape):
    return np.arange(np.prod(shape), dtype="i4").reshape(shape)


def test_layouts_are_numpy_s():
    """A view exists just where numpy's does, and has the same elements."""
    random, whole = np.random.default_rng(0), ints(4, 6, 8)
    for _ in range(700):
        view, layout = whole, Layout.packed(whole.shape, whole.dtype)
        for step in random.integers(4, size=4):
            if step == 0:
                key = random_key(random, view.shape)
                view, layout = view[key], layout.indexed(key)
            elif step == 1:
                axes = random.permutation(view.ndim)
                view, layout = view.transpose(axes), layout.transposed(axes)
            elif step == 2:
                shape = random_shape(random, view.size)
                view, layout = view.reshape(shape), layout.reshaped(shape)
                assert (layout is not None) == (view.base is whole.base)
                if layout is None:
                    break
            else:
                dtype = np.dtype(random.choice(["u1", "i2", "i4", "i8"]))
                try:
                    view = view.view(dtype)
                except ValueError:
                    with pytest.raises(ValueError):
                        layout.viewed_as(dtype)
                    break
                layout = layout.viewed_as(dtype)
            assert_array_equal(layout.at_address(whole.ctypes.data), view, strict=True)
            assert layout.is_contiguous == view.flags.c_contiguous


def test_a_view_shares_its_parent_s_memory_and_outlives_it():
    d = clnb.to_device(ints(3, 4))
    row = d[1]
    d.reshape(-1).view("u4")[5] = 50
    d.T.ravel()[0] = 7  # a copy, as in numpy
    assert d[0, 0] == 0
    del d
    gc.collect()
    other = clnb.zeros((3, 4), "i4")
    assert row.tolist() == [4, 50, 6, 7]
    assert not other.get().any()


def test_an_array_as_a_python_value():
    d = clnb.to_device(ints(2, 3))
    assert type(d[1, -1]) is np.int32
    assert (d.item(4), d.item(1, 2), d[:1, 2].item(), int(d[1, 0, ...])) == (4, 5, 2, 3)
    assert [list(row) for row in d] == d.tolist() == [[0, 1, 2], [3, 4, 5]]
    assert (bool(d[0, :1]), bool(d[0, 1:2])) == (False, True)
    assert ("abc"[d[0, 2, ...]], f"{d[1, 1, ...]:.1f}", f"{d}") == ("c", "4.0", repr(d))
    with pytest.raises(ValueError, match="ambiguous"):
        bool(d)
    with pytest.raises(IndexError, match="out of bounds for axis 1"):
        d[0, 3]
    for twin in (pickle.loads(pickle.dumps(d[1])), copy.copy(d[1]), clnb.to_device(d[1])):
        twin[0] = 9
        assert (twin.tolist(), d[1, 0]) == ([9, 4, 5], 3)


def test_get_and_set_of_views():
    d, out = clnb.to_device(ints(4, 4)), np.zeros((4, 4), "i4")
    d[::2].set(-ints(2, 4))
    assert d[1:3].get(out=out[::2]).base is out
    assert out[::2].tolist() == [[4, 5, 6, 7], [-4, -5, -6, -7]]
    with pytest.raises(clnb.ArgumentError, match="shape"):
        d.get(out=out[0])
    with pytest.raises(ValueError, match="broadcast"):
        d[0] = [1, 2]


def test_new_arrays():
    assert_same(clnb.full((2, 3), [1, 2, 3], "f4"), np.full((2, 3), [1, 2, 3], "f4"))
    assert_same(clnb.full(3, 1.5), np.full(3, 1.5))
    assert_same(clnb.zeros_like(clnb.empty((2, 3), "u1").T), np.zeros((3, 2), "u1"))
    assert clnb.empty_like(ints(2), "f2").dtype == "f2"


def test_structs_and_unaligned_views():
    a = np.zeros(5, [("tag", "u1"), ("place", "f4", 2)])
    d = clnb.to_device(a)
    for array in (a, d):
        array[::2] = (7, (1, 2))
        array["place"] += array["tag"][:, None]
    assert_array_equal(d.get(), a)
    assert d["place"].sum() == a["place"].sum()


def test_a_write_to_one_struct_is_refused_and_not_lost():
    d = clnb.zeros(np.array([2]), [("tag", "u1"), ("place", "f4", 2)])
    for one in (d[0], next(iter(d))):
        with pytest.raises(ValueError, match="read-only"):
            one["tag"] = 1
    d["tag"][0] = 1
    assert (d == d[1]).tolist() == [False, True]


@pytest.mark.parametrize(
    "change",
    [
        lambda x: np.copyto(x[1:], x[:-1]),
        lambda x: np.copyto(dst=x[::2], src=7, where=np.arange(4) > 1),
        lambda x: np.put(x[:, 1], [0, 2], -1),
        lambda x: np.putmask(x, x > 5, 0),
        lambda x: np.fill_diagonal(x, 9),
        lambda x: np.concatenate([x[3], x[2]], out=x[:2].reshape(-1)),
        lambda x: np.cumsum(np.ones(4, x.dtype), out=x[0]),
    ],
)
def test_numpy_s_functions_change_an_array_in_place(change):
    a = ints(4, 4)
    d = clnb.to_device(a)
    change(a)
    change(d)
    assert_same(d, a)


def test_numpy_tells_which_views_share_memory():
    d = clnb.zeros(8)
    assert np.shares_memory(d, d[3:]) and np.may_share_memory(d[::2], d[1::2])
    assert not np.shares_memory(d[::2], d[1::2]) and not np.may_share_memory(d, d.copy())


def test_masks_and_lists_of_indices():
    a = ints(3, 4)
    d = clnb.to_device(a)
    assert_same(d[[2, 0]], a[[2, 0]])
    d[d > 5] = 0
    assert_same(d, np.where(a > 5, 0, a))


def test_copies_stay_on_the_device(program, monkeypatch):
    d = clnb.to_device(ints(6, 6))
    with monkeypatch.context() as patch:
        for direction in ("upload", "download"):
            patch.delattr(type(open_device().transfers), direction)
        d[0] = d[:, 1]
        d[1].fill(2)
        d[2].set(d[3].copy().astype("f4").astype("i4"))
        program.fill(d[:, 5], 0)
    assert d[:3].tolist() == [[1, 7, 13, 19, 25, -1], [2] * 5 + [-1], [18, 19, 20, 21, 22, -1]]


@pytest.mark.parametrize("key", [np.s_[64:128], np.s_[64:67], np.s_[3:8], np.s_[9::7], np.s_[4:4]])
def test_a_view_has_its_own_bounds(key, program):
    d = clnb.to_device(ints(256))
    size = len(d[key])
    with pytest.raises(clnb.KernelFault, match=f"y has {size} elements"):
        program.fill(d[key], 0, global_size=size + 1).wait()
    program.fill(d[key], -8, global_size=size + 16, check=False)
    expected = ints(256)
    expected[key] = -1
    assert_same(d, expected)


def test_overlap_is_judged_by_memory(program):
    d = clnb.to_device(ints(4, 4))
    for y, x in ((d[1:], d[:-1]), (d, d.T)):
        with pytest.raises(clnb.ArgumentError, match="share some elements"):
            program.mix(y, x)
    program.mix(d[0, ::2], d[0, 1::2])
    program.mix(d[:, 3], d.T[3])
    program.mix(d[1], d[2])
    assert d[:2].tolist() == [[1, 1, 10, 12], [20, 25, 30, 136]]


def test_a_fault_follows_views_copies_and_operators(program):
    d = clnb.zeros(8, "i4")
    view = d[1::2]
    assert program.fill(view, 1).outputs["y"] is view
    result = d[:2].copy() + 1
    with pytest.raises(clnb.KernelFault, match=r"y\[4\]"):
        result.get()
    assert d.tolist() == [0, 0, 0, -1, 0, -1, 0, -1]


def test_a_sum_raises_only_the_faults_of_its_own_array(program):
    d, parts = clnb.zeros(8, "i4"), [clnb.zeros(8, "i4") for _ in range(2)]
    for part in parts:
        program.fill(part, 1)
        d += part
    with pytest.raises(clnb.KernelFault):
        d.sum()
    assert clnb.full(8, 1, "i4").sum() == 8
    with pytest.raises(clnb.KernelFault):
        d.sum()


@pytest.mark.parametrize("size", [400, 401, 403])
def test_large_blocks_are_copied_by_a_kernel_on_a_gpu(size, monkeypatch):
    a = np.arange(size).astype("u1")
    d = clnb.to_device(a)
    monkeypatch.setattr(copying, "_LARGE_BLOCK_BYTES", 16)
    monkeypatch.setattr(open_device().buffers, "is_mapped", False)
    for array in (a, d):
        array[4:104] = array[200:300]
        array[8:] = array[:-8].copy()
        array[1:101] = array[300:400]
    assert_same(d.copy(), a)


def test_views_as_images_and_raw_bytes(program):
    d = clnb.to_device(ints(3, 4).astype("f4"))
    for picture in (d.T, clnb.Image(d.T)):
        y = np.zeros(3, "f4")
        program.first_row(y, picture, global_size=3)
        assert y.tolist() == [0, 4, 8]
    y = clnb.zeros((2, 2), "i4")
    program.mix(clnb.Raw(y.T), np.zeros(4, "i4"))
    assert y.tolist() == [[0, 1], [2, 3]]


def test_views_wherever_arrays_go(program):
    d = clnb.to_device(ints(4, 4))
    assert program.mix.benchmark(d[:, 0], d[:, 1]).seconds > 0
    clnb.tune(program.mix, args=[d[:, 0], d[:, 1]], space={"local_size": [1, 2]})
    assert_same(d, ints(4, 4))
    sliders = clnb.interact(program.fill, d[:, 0], shift=[0, 0, 0], global_size=2)
    sliders.close()
    program.fill.trace(d[:, 3], 0)
    assert d[:, ::3].tolist() == [[-1, -1], [-1, -1], [8, -1], [12, -1]]
