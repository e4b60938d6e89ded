"""Operators, conversions and numpy's functions, with numpy as the oracle."""

import operator
from dataclasses import replace

import numpy as np
import pytest
from array_tools import assert_same, awkward, has_doubles
from numpy.testing import assert_array_equal

import clnb
from clnb.arrays import chunks, operators
from clnb.runtime.devices import open_device

ARITHMETIC = "add sub mul truediv floordiv mod pow lt eq"
BITS = "lshift rshift xor"
CASES = {
    "f4 f4": f"{ARITHMETIC} ne ge",
    "f8 f8": "floordiv mod truediv",
    "f2 f2": "mul floordiv",
    "i4 i4": f"{ARITHMETIC} {BITS} and_ or_ le gt",
    "i1 i1": "floordiv mod pow lshift rshift",
    "u2 u2": "mul floordiv rshift",
    "i8 i8": "floordiv mod lshift",
    "? ?": "add mul",
    "u1 i1": "add",
    "i2 f2": "mul",
    "i8 u8": "lt",
    "u8 i4": "ge",
    "c8 c8": "mul truediv eq",
    "f4 c8": "sub pow",
}

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.mark.parametrize(
    ("types", "name"), [(types, name) for types, names in CASES.items() for name in names.split()]
)
def test_every_pair_of_awkward_values(types, name):
    a, b = map(awkward, types.split())
    if name == "pow" and b.dtype.kind == "i":
        b = b[b >= 0]
    apply = getattr(operator, name)
    expected = apply(a[:, None], b)
    operands = clnb.to_device(a)[:, None], clnb.to_device(b)
    if expected.dtype == "f8" and not has_doubles():
        with pytest.raises(clnb.DeviceError, match="float64"):
            apply(*operands)
    else:
        assert_same(apply(*operands), expected, ulps=4 if name == "pow" or "c" in types else 0)


@pytest.mark.parametrize(
    ("dtype", "apply"),
    [("f4", abs), ("f4", operator.neg), ("i1", abs), ("u4", operator.neg), ("?", operator.inv)],
)
def test_unary_operators(dtype, apply):
    assert_same(apply(clnb.to_device(awkward(dtype))), apply(awkward(dtype)))


def test_numbers_and_numpy_arrays_on_either_side():
    a = np.arange(1, 7, dtype="f4").reshape(2, 3)
    d = clnb.to_device(a)
    assert_same(0.1 - d, 0.1 - a)
    assert_same(np.float32(2) - d, np.float32(2) - a)
    assert_same(a[0] - d, a[0] - a)
    assert_same(d - np.ones((1, 1, 1), "i1"), a - np.ones((1, 1, 1), "i1"))
    assert_same((d / 3) ** 2, (a / 3) ** 2)
    assert_same(d[:0] - 1, a[:0] - 1)


def test_python_integers_that_the_type_cannot_hold():
    a = awkward("u1")
    d = clnb.to_device(a)
    assert_same(d > -1, a > -1)
    assert_same(d == 256, a == 256)
    with pytest.raises(OverflowError):
        d + 256


def test_in_place_forms_keep_their_left_side():
    a = np.arange(6, dtype="f4")
    d = same = clnb.to_device(a)
    d += np.float32(1)
    d[1:] += d[:-1]
    assert d is same
    assert d.tolist() == [1, 3, 5, 7, 9, 11]
    on_host = a
    a += d
    assert a is on_host
    assert a.tolist() == [1, 4, 7, 10, 13, 16]
    small = clnb.to_device(np.int8([100, -100]))
    small += clnb.to_device(np.int32([100, 1]))
    assert small.tolist() == [-56, -99]


def test_what_numpy_refuses_is_refused_alike():
    d = clnb.to_device(np.int32([1, -2, 3]))
    with pytest.raises(TypeError, match="Cannot cast"):
        d += 0.5
    with pytest.raises(ValueError, match="broadcast"):
        d + d[:2]
    with pytest.raises(ValueError, match="broadcast"):
        d += np.ones((2, 3), "i4")
    for exponent in (-1, d):
        with pytest.raises(ValueError, match="negative integer powers"):
            d**exponent
    with pytest.raises(TypeError):
        -clnb.zeros(3, bool)
    assert d.tolist() == [1, -2, 3]


@pytest.mark.parametrize(
    "types", ["f4 ?", "f4 f2", "f8 f2", "i8 f4", "? f4", "i4 u1", "f4 c8", "c8 ?"]
)
def test_astype(types):
    source, target = types.split()
    assert_same(clnb.to_device(awkward(source)).astype(target), awkward(source).astype(target))


def test_floats_are_cut_towards_zero():
    a = np.float32([-2.9, -0.5, 0.5, 127.9])
    assert_same(clnb.to_device(a).astype("i1"), a.astype("i1"))


def test_numpy_computes_what_has_no_kernel():
    a = np.float32([[1, 2], [3, 4]])
    d = clnb.to_device(a)
    assert_array_equal(np.sin(d), np.sin(a))
    assert_array_equal(np.concatenate([d, d.T]), np.concatenate([a, a.T]))
    assert np.prod(d) == 24
    assert_same(d * 1j, a * 1j)
    assert_array_equal((d - np.ma.masked_less(a, 2)).mask, a < 2)
    assert np.square(d, out=d) is d
    np.add.at(d, (0, [0, 0]), 1)
    assert d.tolist() == [[3, 4], [9, 16]]


def test_a_device_without_doubles_says_so(monkeypatch):
    operators._find_loop.cache_clear()
    operators._plan_directly.cache_clear()
    chunks._plan.cache_clear()
    monkeypatch.setattr(open_device(), "target", replace(open_device().target, float64=False))
    d = clnb.to_device(np.int32([1, 2]))
    for action in (lambda: d / 2, lambda: clnb.zeros(2, "f8").sum()):
        with pytest.raises(clnb.DeviceError, match=r"has no doubles.*astype"):
            action()
    assert d.mean() == 1.5
    assert clnb.to_device([0.5, 2.0]).astype("f4").tolist() == [0.5, 2]


def test_elementwise_gives_a_kernel():
    axpy = clnb.elementwise("float* y, const float* x, float a", "y[i] += a * x[i]")
    y, x = clnb.full(5, 1, "f4"), np.arange(5, dtype="f4")
    axpy(y, x, a=2)
    assert isinstance(axpy, clnb.Kernel)
    assert y.tolist() == [1, 3, 5, 7, 9]
    ramp = clnb.elementwise(
        "T* y, constant T* w",
        "y[i] = twice(i - 2) * w[0]  // no semicolon",
        preamble="T twice(T v) { return 2 * v; }",
        defines={"T": np.float32},
    )
    assert ramp(x, np.float32([3]), global_size=5).outputs["y"].tolist() == [-12, -6, 0, 6, 12]


def test_elementwise_takes_comments_among_its_parameters():
    y = np.zeros(2, "f4")
    clnb.elementwise("float* y, // out, flat\r\n float a // as in a * x\r\n", "y[i] = a")(y, 3)
    assert y.tolist() == [3, 3]


def test_elementwise_names_mistakes():
    with pytest.raises(clnb.CompileError, match=r"(?s)undeclared identifier 'z'.*y\[i\] = z"):
        clnb.elementwise("float* y", "y[i] = z")
    with pytest.raises(clnb.KernelFault, match=r"y\[-1\]"):
        clnb.elementwise("float* y", "y[i - 1] = 0")(np.zeros(3, "f4"))
    with pytest.raises(clnb.ArgumentError, match="parameters takes text"):
        clnb.elementwise(["float* y"], "y[i] = 0")
