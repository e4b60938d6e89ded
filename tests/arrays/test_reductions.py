"""Reductions, dot and cumsum, with numpy as the oracle."""

import numpy as np
import pytest
from array_tools import assert_same

import clnb
from clnb.arrays import chunks, generated, operators


@pytest.fixture
def fresh_plans():
    """For a test that changes how launches are planned."""
    caches = chunks._plan, generated.plan_for_each, operators._plan_directly
    for cache in caches:
        cache.cache_clear()
    yield
    for cache in caches:
        cache.cache_clear()


def whole_numbers(shape, dtype="f4"):
    """Their sums are exact, in whatever order."""
    return np.random.default_rng(0).integers(-9, 10, shape).astype(dtype)


@pytest.mark.parametrize("size", [1, 63, 64, 1025, 2048, 70_001])
def test_every_division_of_the_work(size):
    a = whole_numbers(size)
    d = clnb.to_device(a)
    assert_same(d.sum(), a.sum())
    assert_same(d.cumsum(), a.cumsum())


@pytest.mark.parametrize("axis", [0, -1, 1, (0, 2), ()])
def test_axes(axis):
    a = whole_numbers((300, 3, 70))
    d = clnb.to_device(a)
    assert_same(d.sum(axis), a.sum(axis))
    assert_same(np.sum(d, axis=axis, keepdims=True), a.sum(axis, keepdims=True))
    if isinstance(axis, int):
        assert_same(d.cumsum(axis), a.cumsum(axis))


@pytest.mark.parametrize(
    "case",
    [
        "sum i1",
        "sum ?",
        "sum f2",
        "sum u8",
        "mean f4",
        "mean i4",
        "min i1",
        "max u4",
        "max ?",
        "any f4",
        "all i4",
        "cumsum ?",
        "cumsum u1",
        "cumsum f2",
    ],
)
def test_result_types(case):
    name, dtype = case.split()
    a = whole_numbers(40, dtype)
    assert_same(getattr(clnb.to_device(a), name)(), getattr(a, name)())


def test_small_types_along_an_axis():
    a = whole_numbers((5, 4), "i1")
    d = clnb.to_device(a)
    assert_same(d.min(0), a.min(0))
    assert_same(d.all(0), a.all(0))
    assert_same(d.mean(0, "f4"), a.mean(0, "f4"))


def test_a_nan_wins():
    a = whole_numbers(5000)
    for name in ("min", "max"):
        assert getattr(clnb.to_device(a), name)() == getattr(a, name)()
        for place in (0, 2345, 4999):
            b = a.copy()
            b[place] = np.nan
            assert np.isnan(getattr(clnb.to_device(b), name)())


def test_long_float_sums_are_accurate_and_repeat(monkeypatch):
    """Added in a row, the first would be wrong by 4%."""
    count = 1 << 22
    d = clnb.full(count, 0.1, "f4")
    exact = count * float(np.float32(0.1))
    assert d.sum() == pytest.approx(exact, rel=5e-7)
    assert d.cumsum()[-1] == pytest.approx(exact, rel=5e-7)
    noise = clnb.to_device(np.random.default_rng(1).normal(size=count).astype("f4"))
    assert len({noise.sum() for _ in range(3)}) == 1
    monkeypatch.setattr(chunks, "_HOST_TOTALS", 4)  # as for billions of elements
    assert d.sum() == pytest.approx(exact, rel=5e-7)


@pytest.mark.parametrize(
    "shapes",
    [
        (3000, 3000),
        ((4, 5), 5),
        (4, (4, 5)),
        ((3, 4), (4, 2)),
        ((2, 3, 4), (2, 4, 5)),
        (3, ()),
        (0, 0),
    ],
)
def test_dot(shapes):
    a, b = map(whole_numbers, shapes)
    assert_same(clnb.to_device(a).dot(clnb.to_device(b)), a.dot(b))


def test_dot_with_numpy_arrays_and_as_an_operator():
    a = whole_numbers((4, 5))
    d = clnb.to_device(a)
    assert_same(d.dot(a[0].astype("i2")), a.dot(a[0].astype("i2")))
    assert_same(a[:, 0] @ d, a[:, 0] @ a)
    with pytest.raises(ValueError, match="not aligned"):
        d.dot(d)


def test_out_and_keepdims_stand_where_numpy_has_them():
    a = whole_numbers((4, 5))
    d, out = clnb.to_device(a), clnb.zeros(4, a.dtype)
    assert_same(d.sum(0, None, None, True), a.sum(0, None, None, True))
    assert d.max(1, out) is out
    assert_same(out, a.max(1))
    assert d.dot(d[0], out) is out
    assert_same(out, a.dot(a[0]))
    with pytest.raises(ValueError, match="out must be"):
        d.dot(d.T, out)


def test_complex_numbers():
    a = whole_numbers((2, 3000)).view("c8")
    d = clnb.to_device(a)
    assert_same(d[0].dot(d[1]), a[0].dot(a[1]))
    assert_same(d.cumsum(), a.cumsum())
    assert_same(d.max(1), a.max(1))


def test_a_product_of_matrices_needs_no_more_memory_than_they(monkeypatch):
    a, new, forms = whole_numbers((300, 300)), clnb.DeviceArray._of_form, []
    d = clnb.to_device(a)
    monkeypatch.setattr(clnb.DeviceArray, "_of_form", lambda form: forms.append(form) or new(form))
    assert_same(d.dot(d), a.dot(a))
    assert max(each.storage_bytes for each in forms) == a.nbytes


def test_empty_arrays_and_wrong_axes():
    d = clnb.zeros((0, 3))
    assert_same(d.sum(), np.float32(0))
    assert_same(d.sum(0), np.zeros(3, "f4"))
    assert d.all()
    with pytest.raises(ValueError, match="zero-size"):
        d.max()
    with pytest.raises(np.exceptions.AxisError):
        clnb.zeros(3).sum(1)


def test_indices_of_64_bits(monkeypatch, fresh_plans):
    """As for arrays of billions of elements, which also take several launches."""
    monkeypatch.setattr(generated, "_NARROW_ELEMENTS", 1000)
    a = whole_numbers((70, 90))
    d = clnb.to_device(a)
    assert_same(d[::-1] - d[0], a[::-1] - a[0])
    assert_same(d.T.sum(), a.T.sum())


@pytest.mark.parametrize("size", [300, 9001])
def test_the_kernels_have_no_race_and_no_overrun(size, monkeypatch, fresh_plans):
    compiled = generated._compiled
    monkeypatch.setattr(generated, "_compiled", lambda *args: compiled(*args[:-1], "all"))
    a = whole_numbers(size)
    assert_same(clnb.to_device(a).cumsum(), a.cumsum())
