"""The maths functions stay within OpenCL's bounds, special values included."""

import functools
from typing import Any

import fit_coefficients
import numpy as np
import pytest
import samples
from accuracy import (
    FLOATING_TYPES,
    HAS_EXTENDED_PRECISION,
    Array,
    Call,
    assert_within,
    describe_worst,
    evaluate,
    ulp_errors,
)
from references import FUNCTIONS, Function, lgamma

SAMPLE_COUNT = 8000


@functools.cache
def results_for(dtype: Any) -> dict[str, tuple[Call, Array]]:
    calls = {function.name: function.call(dtype, SAMPLE_COUNT) for function in FUNCTIONS}
    results = evaluate(list(calls.values()))
    return {name: (calls[name], result) for name, result in zip(calls, results, strict=True)}


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.name)
@pytest.mark.parametrize("type_name", FLOATING_TYPES)
def test_function_is_within_its_bound(type_name: str, function: Function) -> None:
    assert type_name != "double" or HAS_EXTENDED_PRECISION, "the reference needs a wide longdouble"
    dtype = FLOATING_TYPES[type_name]
    call, results = results_for(dtype)[function.name]
    errors = function.errors(call, results)
    assert errors.max() <= function.bound_for(dtype), describe_worst(call, results, errors)


@pytest.mark.parametrize("type_name", FLOATING_TYPES)
def test_landmark_values_are_exact(type_name: str) -> None:
    """Some are required by the specification; people count on the others."""
    inf = np.inf
    landmarks: dict[str, dict[float, float]] = {
        "cos(x)": {0: 1},
        "cosh(x)": {0: 1},
        "cospi(x)": {0: 1, 1: -1, 2: 1},
        "sinpi(x)": {0.5: 1, 1.5: -1},
        "tanh(x)": {inf: 1, -inf: -1},
        "atanpi(x)": {inf: 0.5, -inf: -0.5},
        "atan2pi(fabs(x), x)": {inf: 0.25, -inf: 0.75, -0.0: 1},
        "exp(x)": {0: 1},
        "exp2(x)": {-3: 0.125, 0: 1, 10: 1024},
        "expm1(x)": {-inf: -1},
        "log2(x)": {0.125: -3, 1024: 10},
        "log10(x)": {10: 1, 100: 2, 1000: 3, 10000: 4},
        "pown(x, 3)": {-2: -8, 1: 1, 4: 64},
        "cbrt(x)": {-8: -2, 27: 3, 1000: 10},
        "hypot(x, x + 1)": {3: 5, 20: 29},
        "erf(x)": {10: 1, inf: 1, -inf: -1},
        "erfc(x)": {0: 1, -inf: 2},
        "tgamma(x)": {1: 1, 2: 1, 5: 24, 7: 720},
    }
    dtype = FLOATING_TYPES[type_name]
    calls = [Call(text, [np.array(list(row), dtype)], dtype) for text, row in landmarks.items()]
    found = {c.expression: r.tolist() for c, r in zip(calls, evaluate(calls), strict=True)}
    assert found == {text: list(row.values()) for text, row in landmarks.items()}


def test_nan_is_quiet_for_every_code() -> None:
    pairs = [(np.float16, np.uint16), (np.float32, np.uint32), (np.float64, np.uint64)]
    calls = [Call("nan(x)", [samples.integer_edges(code)], dtype) for dtype, code in pairs]
    for (dtype, code), results in zip(pairs, evaluate(calls), strict=True):
        assert np.isnan(results).all()
        assert (results.view(code) >> (np.finfo(dtype).nmant - 1) & 1).all()


def test_lgamma_has_a_small_absolute_error_among_its_negative_zeros() -> None:
    x = np.random.default_rng(1).uniform(-20, -2, 4000).astype(np.float32)
    (results,) = evaluate([Call("lgamma_r(x, &stored_int)", [x], np.float32)])
    exact = lgamma(x.astype(np.float64))
    # 16 ULP of 1, or of the result where that is larger.
    np.testing.assert_allclose(results, exact, rtol=2**-19, atol=2**-19)


def test_divide_and_sqrt_round_correctly_on_request() -> None:
    rng = np.random.default_rng(2)
    assert_within(
        [
            (Call("x / y", samples.two(np.float32, 100_000, rng), np.float32), np.divide, 0.5),
            (Call("sqrt(x)", samples.one(np.float32, 100_000, rng), np.float32), np.sqrt, 0.5),
        ],
        "-cl-fp32-correctly-rounded-divide-sqrt",
    )


def test_the_measure_notices_wrong_results() -> None:
    results = np.array([1 + 2**-22, 0.0, np.inf, np.nan, 1, 3e38, 0.0, 0.0], np.float32)
    exact = np.array([1, -0.0, 1, 1, np.nan, np.inf, 2.0**-125, 2.0**-130])
    with np.errstate(invalid="ignore"):
        errors = ulp_errors(results, exact)
    assert errors[0] == 2
    assert (errors[1:-1] > 1e6).all()
    assert errors[-1] == 0


def test_coefficients_are_what_their_script_writes() -> None:
    assert fit_coefficients.HEADER.read_text() == fit_coefficients.header_text()
