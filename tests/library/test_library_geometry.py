"""The geometric functions, and the common functions that blend or limit."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
from accuracy import (
    FLOATING_TYPES,
    HAS_EXTENDED_PRECISION,
    Array,
    Call,
    assert_exact,
    assert_within,
    evaluate,
    widened,
)

COUNT = 2000


@pytest.fixture(params=FLOATING_TYPES)
def dtype(request: pytest.FixtureRequest) -> Any:
    assert request.param != "double" or HAS_EXTENDED_PRECISION, (
        "the reference needs a wide longdouble"
    )
    return FLOATING_TYPES[request.param]


def vectors(dtype: Any, lanes: int, seed: int, *, any_size: bool) -> Array:
    """Lanes of similar size. With `any_size`, their squares overflow or underflow often."""
    rng = np.random.default_rng(seed)
    values = rng.uniform(0.25, 4, (COUNT, lanes)) * rng.choice([-1, 1], (COUNT, lanes))
    if any_size:
        info = np.finfo(dtype)
        exponents = np.linspace(info.minexp + 2, info.maxexp - 5, COUNT).astype(int)
        values = np.ldexp(values, exponents[:, None])
    return values.astype(dtype)[:, 0] if lanes == 1 else values.astype(dtype)


def lanes_of(v: Array) -> Array:
    return v.reshape(len(v), -1)


def length(v: Array) -> Array:
    result: Array = np.sqrt((lanes_of(v) ** 2).sum(axis=1))
    return result


def normalized_lane(lane: int) -> Callable[[Array], Array]:
    return lambda v: lanes_of(v)[:, lane] / length(v)


def test_lengths_hold_over_the_whole_range(dtype: Any) -> None:
    cases: list[tuple[Call, Callable[..., Array], float]] = []
    for n in range(1, 5):
        x = vectors(dtype, n, 6, any_size=True)
        length_bound, distance_bound, normalize_bound = {
            np.float16: (0.25 + n / 2, 2 * n, 1 + n),
            np.float32: (2.75 + n / 2, 2.5 + 2 * n, 2 + n),
            np.float64: (5.5 + n, 5.5 + 2 * n, 4.5 + n),
        }[dtype]
        # Opposite signs, so that no difference is a denormal.
        y = np.copysign(vectors(dtype, n, 7, any_size=True), -x)
        last_lane = f".s{n - 1}" if n > 1 else ""
        cases += [
            (Call("length(x)", [x], dtype), length, length_bound),
            (Call("distance(x, y)", [x, y], dtype), lambda x, y: length(x - y), distance_bound),
            (Call(f"normalize(x){last_lane}", [x], dtype), normalized_lane(-1), normalize_bound),
        ]
    assert_within(cases)


def test_lengths_of_special_vectors(dtype: Any) -> None:
    inf, nan = np.inf, np.nan
    x = np.array([[0, -0.0], [-inf, 3], [5, inf], [nan, 1], [1, nan]], dtype)
    assert_exact(
        [
            (Call("length(x)", [x], dtype), [0, inf, inf, nan, nan]),
            (Call("normalize(x).x", [x], dtype), [0, -1, 0, nan, nan]),
            (Call("normalize(x).y", [x], dtype), [-0.0, 0, 1, nan, nan]),
        ]
    )


def test_dot_and_cross(dtype: Any) -> None:
    """Their bounds are absolute, in units of the largest lane squared times epsilon."""
    cases = []
    for n in range(1, 5):
        x, y = (vectors(dtype, n, seed, any_size=False) for seed in (8, 9))
        wide_x, wide_y = lanes_of(widened(x)), lanes_of(widened(y))
        unit = np.abs(np.hstack([wide_x, wide_y])).max(axis=1) ** 2 * np.finfo(dtype).eps
        cases.append(
            (Call("dot(x, y)", [x, y], dtype), (wide_x * wide_y).sum(1), (2 * n - 1) * unit)
        )
        if n >= 3:
            cross = [*np.cross(wide_x[:, :3], wide_y[:, :3]).T, 0 * unit]
            cases += [
                (Call(f"cross(x, y).s{k}", [x, y], dtype), cross[k], 3 * unit) for k in range(n)
            ]
    for (call, exact, bound), results in zip(cases, evaluate([c[0] for c in cases]), strict=True):
        assert (np.abs(results - exact) <= bound).all(), call.expression


def test_fast_lengths() -> None:
    cases: list[tuple[Call, Callable[..., Array], float]] = []
    for n in range(1, 5):
        x, y = (vectors(np.float32, n, seed, any_size=False) for seed in (10, 11))
        first_lane = ".x" if n > 1 else ""
        cases += [
            (Call("fast_length(x)", [x], np.float32), length, 8192),
            (Call("fast_distance(x, y)", [x, y], np.float32), lambda x, y: length(x - y), 8192),
            (Call(f"fast_normalize(x){first_lane}", [x], np.float32), normalized_lane(0), 8192),
        ]
    zero = np.zeros((1, 3), np.float32)
    cases.append((Call("fast_normalize(x).x", [zero], np.float32), length, 0))
    assert_within(cases)


def test_clamp_min_and_max(dtype: Any) -> None:
    rng = np.random.default_rng(12)
    x, y, z = (rng.normal(size=COUNT).astype(dtype) + dtype(8) for _ in range(3))
    low, high = np.minimum(y, z), np.maximum(y, z)
    x[:3] = np.nan, np.inf, -np.inf
    assert_exact(
        [
            (Call("clamp(x, y, z)", [x, low, high], dtype), np.fmin(np.fmax(x, low), high)),
            (Call("min(x, y)", [y, z], dtype), low),
            (Call("max(x, y)", [y, z], dtype), high),
        ]
    )


def test_mad_mix_and_smoothstep(dtype: Any) -> None:
    rng = np.random.default_rng(13)
    operands = [rng.uniform(low, low + 1, COUNT).astype(dtype) for low in (-0.75, 0.5, 0)]
    x, y, z = map(widened, operands)
    t = np.clip((z - x) / (y - x), 0, 1)
    expected = {"mad": x * y + z, "mix": x + (y - x) * z, "smoothstep": t * t * (3 - 2 * t)}
    calls = [Call(f"{name}(x, y, z)", operands, dtype) for name in expected]
    for exact, results in zip(expected.values(), evaluate(calls), strict=True):
        # A few roundings of values near 1: well inside the specification's absolute bounds.
        np.testing.assert_allclose(widened(results), exact, rtol=0, atol=8 * np.finfo(dtype).eps)
