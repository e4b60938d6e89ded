"""convert_* saturates and rounds as its suffixes say, and so do the half loads and stores."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pytest
import samples
from accuracy import FLOATING_TYPES, INTEGER_TYPES, TYPES, Array, Call, assert_exact, may_be_flushed

import clnb

TO_INTEGER: dict[str, Callable[[float], int]] = {
    "": math.trunc,
    "_rtz": math.trunc,
    "_rte": round,
    "_rtp": math.ceil,
    "_rtn": math.floor,
}
DIRECTED = ["_rtz", "_rtp", "_rtn"]


def integer_inputs(dtype: Any) -> Array:
    info = np.iinfo(dtype)
    around_powers = [s * 2**k + d for k in range(65) for d in (-1, 0, 1) for s in (1, -1)]
    edges = np.array([v for v in around_powers if info.min <= v <= info.max], dtype)
    return np.concatenate([edges, samples.random_integers(dtype, 1000, np.random.default_rng(4))])


def floating_inputs(dtype: Any) -> Array:
    """Halves and ties between them, the limits of the other types, and random values."""
    rng = np.random.default_rng(5)
    halves = samples.random_bits(np.float16, 300, rng)
    with np.errstate(over="ignore", invalid="ignore"):
        ties = (halves.astype(np.float64) + np.nextafter(halves, np.float16(0))) / 2
        limits = [2.0**k + d for k in (7, 8, 15, 16, 31, 32, 63, 64) for d in (-1, -0.5, 0, 0.5)]
        limits += [65504, 65520, 2.0**-25, 2.0**-14, 2.0**-149, 2.0**-126, 2.0**128, 0.5, 2.5]
        points = np.concatenate([halves, ties, limits, np.negative(limits)]).astype(dtype)
        neighbours = [np.nextafter(points, dtype(side)) for side in (-np.inf, np.inf)]
    random = samples.random_values(dtype, 1000, rng)
    return np.concatenate([samples.special_values(dtype), points, *neighbours, random])


def without_denormals(values: Array) -> Array:
    """A device may take those of float and half for zero, which changes where they round to."""
    normal: Array = values[~may_be_flushed(values)]
    return normal


def saturated(value: float, mode: str, dtype: Any) -> int:
    if math.isnan(value):
        return 0
    info = np.iinfo(dtype)
    return max(info.min, min(TO_INTEGER[mode](max(-1e30, min(value, 1e30))), info.max))


def rounded(values: Array, mode: str, dtype: Any) -> Array:
    """Round to nearest, then step back where Python's exact comparison shows an overshoot."""
    with np.errstate(over="ignore"):
        nearest = values.astype(dtype)
        pairs = list(zip(nearest.tolist(), values.tolist(), strict=True))
        down = np.where([n > v for n, v in pairs], np.nextafter(nearest, dtype(-np.inf)), nearest)
        up = np.where([n < v for n, v in pairs], np.nextafter(nearest, dtype(np.inf)), nearest)
    by_mode = {"_rte": nearest, "_rtp": up, "_rtn": down, "_rtz": np.where(values < 0, up, down)}
    return by_mode[mode]


@pytest.mark.parametrize("source", INTEGER_TYPES)
def test_conversions_from_integers(source: str) -> None:
    x = integer_inputs(TYPES[source])
    cases: list[tuple[Call, Any]] = []
    for name, dtype in INTEGER_TYPES.items():
        expected = [saturated(value, "", dtype) for value in x.tolist()]
        cases.append((Call(f"convert_{name}_sat(x)", [x], dtype), expected))
    for name, dtype in FLOATING_TYPES.items():
        for mode in DIRECTED:
            cases.append((Call(f"convert_{name}{mode}(x)", [x], dtype), rounded(x, mode, dtype)))
    assert_exact(cases)


@pytest.mark.parametrize("source", FLOATING_TYPES)
def test_conversions_from_floating_to_integers(source: str) -> None:
    x = without_denormals(floating_inputs(TYPES[source]))
    cases = []
    for name, dtype in INTEGER_TYPES.items():
        info = np.iinfo(dtype)
        # Without _sat, a value out of range has no defined result.
        in_range = x[[info.min <= value <= info.max for value in x.tolist()]]
        for mode in TO_INTEGER:
            for suffix, values in ((f"_sat{mode}", x), (mode, in_range)):
                expected = [saturated(value, mode, dtype) for value in values.tolist()]
                cases.append((Call(f"convert_{name}{suffix}(x)", [values], dtype), expected))
    assert_exact(cases)


def test_directed_conversions_between_floating_types() -> None:
    cases = []
    for source in FLOATING_TYPES.values():
        for name, dtype in FLOATING_TYPES.items():
            x = floating_inputs(source)
            if np.finfo(dtype).bits >= np.finfo(source).bits:
                x = without_denormals(x)
            for mode in DIRECTED:
                call = Call(f"convert_{name}{mode}(x)", [x], dtype)
                cases.append((call, rounded(x, mode, dtype)))
    assert_exact(cases)


def assert_same_numbers(found: Array, expected: Array) -> None:
    np.testing.assert_array_equal(found, expected)
    numbers = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(found[numbers]), np.signbit(expected[numbers]))


def test_vload_half_reads_every_half_exactly() -> None:
    program = clnb.compile("""
        kernel void load(global float* out, global const half* in) {
            out[get_global_id(0)] = vload_half(get_global_id(0), in);
        }""")
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    out = np.full(len(halves), 77, np.float32)
    program["load"](out, halves, global_size=len(halves))
    with np.errstate(invalid="ignore"):
        assert_same_numbers(out, halves.astype(np.float32))


@pytest.mark.parametrize("source", ["float", "double"])
def test_vstore_half_rounds_in_every_mode(source: str) -> None:
    modes = ["_rte", *DIRECTED]
    stores = [f"vstore_half{mode}(in[i], 4 * i + {k}, out);" for k, mode in enumerate(modes)]
    program = clnb.compile(f"""
        kernel void store(global half* out, global const {source}* in) {{
            size_t i = get_global_id(0);
            {" ".join(stores)}
        }}""")
    x = floating_inputs(TYPES[source])
    out = np.full((len(x), len(modes)), 77, np.float16)
    program["store"](out, x, global_size=len(x))
    for column, mode in zip(out.T, modes, strict=True):
        assert_same_numbers(column, rounded(x, mode, np.float16))
