"""Floats round to even, and divisions and exponentials are accurate, whatever the driver does."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import clnb
from clnb.ir.ops import Op
from clnb.ir.rewriter import rewrite_where
from clnb.ir.values import float_constant
from clnb.passes import pipeline
from clnb.runtime.devices import open_device


def computed(expression, result, a, b):
    names = {"f4": "float", "f8": "double", "i4": "int", "i8": "long", "u4": "uint"}
    operand = names[a.dtype.str[1:]]
    source = f"""kernel void k(global {names[result]}* y, global {operand}* p, global {operand}* q) {{
        size_t i = get_global_id(0); {operand} a = p[i], b = q[i]; y[i] = {expression}; }}"""
    return clnb.compile(source).k(np.zeros(len(a), result), a, b).outputs["y"]


def spread(dtype, seed, exponents=40):
    rng, count = np.random.default_rng(seed), 50_000
    scales = rng.integers(-exponents, exponents, count)
    return np.ldexp(rng.uniform(-1, 1, count), scales).astype(dtype)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("operator", [np.add, np.subtract, np.multiply])
def test_sums_and_products_round_to_even(dtype, operator):
    a, b = spread(dtype, 0, 3), spread(dtype, 1, 3)
    sign = {np.add: "+", np.subtract: "-", np.multiply: "*"}[operator]
    assert_array_equal(computed(f"a {sign} b", dtype, a, b), operator(a, b))


@pytest.mark.parametrize(
    ("source", "result"), [("f8", "f4"), ("i4", "f4"), ("u4", "f4"), ("i8", "f4"), ("i8", "f8")]
)
def test_conversions_round_to_even(source, result):
    a = (abs(spread("f8", 0, 1)) * 2.0 ** (8 * np.dtype(source).itemsize - 1)).astype(source) + 1
    assert_array_equal(computed("a", result, a, a), a.astype(result))


def test_quotients_and_roots_of_doubles_are_correctly_rounded():
    a, b = spread("f8", 0, 1025), spread("f8", 1, 1025)
    with np.errstate(all="ignore"):
        assert_array_equal(computed("a / b", "f8", a, b), a / b)
        assert_array_equal(computed("sqrt(a)", "f8", a, b), np.sqrt(a))


@pytest.fixture(params=["as found", "estimating"])
def divider(request, monkeypatch):
    """The second is a device whose quotients and reciprocals are about 2 ULP too large."""
    if request.param == "as found":
        return
    context, mend = open_device(), pipeline.mend_divisions

    def spoil(division, build):
        exact = build.emit(Op.FDIV, division.type, division.operands)
        return build.emit(Op.FMUL, exact.type, (exact, float_constant(exact.type, 1 + 2**-23)))

    def mend_and_spoil(function, target, may_refine):
        mend(function, target, may_refine)
        rewrite_where(function, lambda each: each.op is Op.FDIV, spoil)

    monkeypatch.setenv("CLNB_NO_CACHE", "1")
    monkeypatch.setattr(
        context, "target", replace(context.target, divides_large_floats=False, fused_fma=True)
    )
    monkeypatch.setattr(pipeline, "mend_divisions", mend_and_spoil)


def test_a_whole_quotient_of_floats_is_exact(divider):
    quotients, divisors = (each.ravel().astype("f4") for each in np.mgrid[1:300, 1:300])
    assert_array_equal(computed("a / b", "f4", quotients * divisors, divisors), quotients)


def test_a_quotient_of_floats_is_nearly_always_correctly_rounded(divider):
    a, b = spread("f4", 0), spread("f4", 1)
    errors = abs(computed("a / b", "f4", a, b).view("i4") - (a / b).view("i4"))
    assert errors.max() <= 1
    assert errors.mean() < 1e-4


def test_a_quotient_of_floats_keeps_its_special_values(divider):
    values = np.float32([0, 2.0**-100, 1, 3, 2.0**127, 1.5 * 2.0**127, np.inf, np.nan])
    a, b = (each.ravel() for each in np.meshgrid([*values, *-values], [*values, *-values]))
    with np.errstate(all="ignore"):
        expected, got = a / b, computed("a / b", "f4", a, b)
    is_judged = ~(abs(expected) < np.finfo("f4").tiny) | (expected == 0)  # denormals are optional
    assert_array_equal(got[is_judged], expected[is_judged])
    assert_array_equal(np.signbit(got[got == 0]), np.signbit(expected[got == 0]))


@pytest.mark.parametrize("function", [np.exp, np.exp2])
def test_an_exponential_from_the_devices_own_instruction(monkeypatch, function):
    """The software device's is worse than those that are used, so the bound here is wider."""
    context = open_device()
    monkeypatch.setattr(context, "target", replace(context.target, accurate_maths=True))
    specials = [0, np.inf, -np.inf, np.nan, 3e38, -3e38, 88.72, 88.73, -87.33, 127.99, 128]
    x = np.concatenate([specials, np.linspace(-130, 130, 100_001)]).astype("f4")
    with np.errstate(over="ignore"):
        expected = function(x.astype("f8")).astype("f4")
    got = computed(f"{function.__name__}(a)", "f4", x, x)
    np.testing.assert_allclose(got, expected, rtol=4 * 2**-23, atol=np.finfo("f4").tiny)
    assert got[0] == 1
