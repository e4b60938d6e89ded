"""Seeded inputs for the built-ins: edge values first, then random ones."""

from collections.abc import Callable
from typing import Any

import numpy as np
from accuracy import Array, widened

# Takes a floating type, a rough count and a generator; returns one array for each argument.
Sampler = Callable[[Any, int, np.random.Generator], list[Array]]


def special_values(dtype: Any) -> Array:
    info = np.finfo(dtype)
    tiny = [info.smallest_subnormal, info.smallest_normal / 4, info.smallest_normal]
    near_one = [1 - info.epsneg, 1, 1 + info.eps]
    last_fractions = [2.0**info.nmant - 0.5, 2.0**info.nmant + 1, 2.0 ** (info.nmant + 1)]
    positive = np.array([0, *tiny, 0.5, *near_one, 1.5, 2, 3, *last_fractions, info.max, np.inf])
    return np.concatenate([positive, -positive, [np.nan]]).astype(dtype)


def edge_values(dtype: Any) -> Array:
    """The special values, and the neighbourhoods of points where functions change their ways."""
    info = np.finfo(dtype)
    limits = np.array([info.max, info.smallest_normal, info.smallest_subnormal], np.float64)
    points = np.concatenate(
        [
            np.arange(1, 81) / 8,
            np.arange(1, 65) * np.pi / 4,
            np.ldexp(1.0, np.arange(info.minexp, info.maxexp, 1 + info.maxexp // 256)),
            np.log(limits),
            np.log2(limits),
            np.log10(limits),
            [0.5**0.5, 2**0.5, 35, 171.5],
            # The float and the double that come closest to a multiple of pi/2.
            [16367173 * 2.0**72, 6381956970095103 * 2.0**797],
        ]
    )
    with np.errstate(over="ignore"):
        points = points.astype(dtype)
    around = np.concatenate([np.nextafter(points, dtype(0)), points, np.nextafter(points, np.inf)])
    return np.concatenate([special_values(dtype), around, -around])


def random_bits(dtype: Any, count: int, rng: np.random.Generator) -> Array:
    values = np.frombuffer(rng.bytes(count * np.dtype(dtype).itemsize), dtype).copy()
    if values.dtype.kind == "f":
        # OpenCL leaves signalling NaNs undefined.
        values[np.isnan(values)] = np.nan
    return values


def random_values(dtype: Any, count: int, rng: np.random.Generator) -> Array:
    """Numbers of every size, with most where functions are neither trivial nor out of range."""
    share = count // 8
    signs = rng.choice([-1, 1], share)
    parts = [
        random_bits(dtype, count - 7 * share, rng),
        *(rng.uniform(-limit, limit, share) for limit in (1, 2.5, 10, 40)),
        rng.uniform(-1.05, 1.05, share) * np.log(float(np.finfo(dtype).max)),
        signs * np.exp2(rng.uniform(-30, 45, share)),
        signs * (1 + rng.normal(size=share) * np.exp2(rng.uniform(-24, 0, share))),
    ]
    with np.errstate(over="ignore"):
        return rng.permutation(np.concatenate([part.astype(dtype) for part in parts]))


def tiny_values(dtype: Any, count: int, rng: np.random.Generator) -> Array:
    """Denormals of every length, and the normal numbers that come close to them."""
    info = np.finfo(dtype)
    exponents = rng.integers(info.minexp - info.nmant, info.minexp + info.nmant + 8, count)
    values: Array = np.ldexp(rng.uniform(-2, 2, count), exponents).astype(dtype)
    return values


def _joined(dtype: Any, *parts: list[Array]) -> list[Array]:
    with np.errstate(over="ignore"):
        return [np.concatenate(column).astype(dtype) for column in zip(*parts, strict=True)]


def all_combinations(*values: Array) -> list[Array]:
    return [grid.ravel() for grid in np.meshgrid(*values)]


def one(dtype: Any, count: int, rng: np.random.Generator) -> list[Array]:
    if dtype == np.float16:
        positive = np.arange(0x7C01, dtype=np.uint16).view(dtype)
        return _joined(dtype, [positive], [-positive], [np.array([np.nan])])
    parts = [edge_values(dtype), random_values(dtype, count, rng)]
    if dtype == np.float64:  # only doubles must have denormals
        tiny = tiny_values(dtype, count // 8, rng)
        logs = np.log(np.abs(tiny[tiny != 0]))
        # With the arguments at which exp, exp2, exp10, erfc and tgamma underflow.
        parts += [tiny, logs, logs / np.log(2), logs / np.log(10), np.sqrt(-logs), logs / 4.1]
    return _joined(dtype, *([part] for part in parts))


def two(dtype: Any, count: int, rng: np.random.Generator) -> list[Array]:
    parts = [
        all_combinations(*[special_values(dtype)] * 2),
        [random_values(dtype, count, rng) for _ in range(2)],
        [random_bits(dtype, count // 4, rng) for _ in range(2)],
        [rng.integers(-40, 40, count // 8) / 4 for _ in range(2)],
    ]
    if dtype == np.float64:
        tiny, other = tiny_values(dtype, count // 8, rng), random_values(dtype, count // 8, rng)
        parts += [[tiny, tiny[::-1]], [tiny, other], [other, tiny]]
    return _joined(dtype, *parts)


def base_and_exponent(dtype: Any, count: int, rng: np.random.Generator) -> list[Array]:
    """Adds pairs whose powers cover the whole range, where errors are magnified most."""
    base = np.abs(random_values(dtype, count, rng))
    lowest = -1.06 if dtype == np.float64 else -1  # which takes in the denormals
    with np.errstate(all="ignore"):
        exponent = rng.uniform(lowest, 1, count) * np.finfo(dtype).maxexp / np.log2(widened(base))
    return _joined(dtype, two(dtype, count // 2, rng), [base, exponent])


def real_and_int(dtype: Any, count: int, rng: np.random.Generator) -> list[Array]:
    edges = np.array([0, 1, -1, 2, -2, 3, -3, 2**24 + 1, 2**31 - 1, -(2**31)])
    special_x, special_n = all_combinations(special_values(dtype), edges)
    n = rng.integers(-(2**31), 2**31, count) >> rng.choice([0, 8, 16, 20, 23, 26, 28], count)
    x = np.concatenate([special_x, random_values(dtype, count, rng)])
    return [x, np.concatenate([special_n, n]).astype(np.int32)]


def product_and_addend(dtype: Any, count: int, rng: np.random.Generator) -> list[Array]:
    """Adds addends that cancel the product, and ones that only break its tie."""
    digits = np.finfo(dtype).nmant + 1
    a, b, c = (random_values(dtype, count // 4, rng) for _ in range(3))
    with np.errstate(all="ignore"):
        cancelling = -a * b
    # Odd factors whose product has one digit too many, or two.
    short_a, short_b = (
        rng.integers(2 ** (bits - 1), 2**bits, len(a)) | 1
        for bits in (digits // 2 + 1, (digits + 1) // 2)
    )
    nudge = rng.choice([-1, 1], len(a)) * np.exp2(-rng.uniform(0, 3 * digits, len(a)))
    return _joined(
        dtype,
        all_combinations(*[special_values(dtype)[::2]] * 3),
        [a, b, c],
        [a, b, cancelling],
        [short_a, short_b, nudge],
        [random_bits(dtype, count // 4, rng) for _ in range(3)],
    )


def integer_edges(dtype: Any) -> Array:
    info = np.iinfo(dtype)
    root = 2 ** (info.bits // 2)
    edges = [0, 1, 2, root - 1, root, info.max // 2, info.max // 2 + 1, info.max - 1, info.max]
    if info.min < 0:
        edges += [-1, -2, -root, info.min + 1, info.min]
    return np.array(edges, dtype)


def random_integers(dtype: Any, count: int, rng: np.random.Generator) -> Array:
    """Integers of every length."""
    shifts = rng.integers(-8, np.iinfo(dtype).bits, count).clip(0).astype(dtype)
    values: Array = random_bits(dtype, count, rng) >> shifts
    return values
