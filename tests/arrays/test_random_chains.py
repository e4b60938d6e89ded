"""Seeded chains of views, assignments, operators, reductions and launches, beside numpy's.

`python tests/arrays/test_random_chains.py FIRST COUNT` runs more seeds.
"""

import operator
import sys
import warnings
from functools import cache

import numpy as np
import pytest
from array_tools import assert_same, has_doubles, random_key, random_shape

import clnb

DTYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8"]
IN_PLACE = ["add", "sub", "mul", "floordiv", "mod", "and", "or", "xor", "lshift", "rshift"]
OPERATORS = [*IN_PLACE, "lt", "ge", "eq", "ne"]
REDUCTIONS = ["sum", "min", "max", "any", "all", "cumsum"]
LARGEST = 4000  # elements of a result that the chain goes on with


@cache
def blend(dtype):
    return clnb.elementwise(
        "T* y, const T* x", "y[i] = y[i] - x[i] + (T)(i % 3)", defines={"T": dtype}
    )


def launch(y, x):
    if y.dtype.char in "?eF" or x.dtype != y.dtype or x.size != y.size:
        return
    if isinstance(y, np.ndarray):
        y[...] = y - x.reshape(y.shape) + (np.arange(y.size) % 3).reshape(y.shape).astype(y.dtype)
    else:
        blend(y.dtype)(y, x.copy() if x._storage is y._storage else x)


def assign(y, x):
    # Of a negative float, C says nothing.
    y[...] = abs(x) if y.dtype.kind == "u" and np.asarray(x).dtype.kind in "fc" else x


def random_step(random, like):
    """A function of two arrays, the first of them like this one."""
    choose = lambda options: options[random.integers(len(options))]  # noqa: E731
    key, shape = random_key(random, like.shape), random_shape(random, like.size)
    axes, axis = random.permutation(like.ndim), choose([None, *range(-1, like.ndim)])
    name, in_place, reduction = map(choose, (OPERATORS, IN_PLACE, REDUCTIONS))
    apply, update = getattr(operator, f"__{name}__"), getattr(operator, f"i{in_place}")
    number, dtype = choose([0, 2, -3, 1.5, True, np.float32(2), np.int8(3)]), choose(DTYPES)
    flip = (slice(None, None, -1),) * like.ndim + (...,)
    return choose(
        [
            lambda y, x: y[key],
            lambda y, x: y.transpose(axes),
            lambda y, x: y.reshape(shape),
            lambda y, x: y.copy() if dtype[0] == "u" else y.astype(dtype),
            lambda y, x: apply(y, x),
            lambda y, x: apply(y[..., None], x.ravel()[:3]),
            lambda y, x: apply(number, y),
            lambda y, x: apply(np.asarray(x), y),
            lambda y, x: update(y, x),
            lambda y, x: update(y[key], number),
            lambda y, x: update(y, y[flip]),
            lambda y, x: assign(y, x),
            lambda y, x: assign(y[key], x.ravel()[:1]),
            lambda y, x: assign(y[flip], y),
            lambda y, x: getattr(y, reduction)(axis),
            lambda y, x: y.dot(y.T),
            lambda y, x: launch(y, x),
            lambda y, x: launch(y[key], y[flip][key]),
        ]
    )


def restart(pair, random):
    """With small whole numbers, every result is exact, and fits a signed type."""
    values = random.integers(0 if pair[0].dtype.kind == "u" else -3, 4, pair[0].shape)
    if pair[0].dtype.kind == "c":
        values = values + 1j * random.integers(-3, 4, values.shape)
    pair[0][...] = pair[1][...] = values


def run_chain(seed, length=40):
    random = np.random.default_rng(seed)
    shape = tuple(random.choice([1, 2, 3, 4, 6, 70], random.integers(1, 4), replace=False))
    dtypes = [*random.choice(DTYPES, 2)] * 2
    pairs = [(np.zeros(shape, each), clnb.zeros(shape, each)) for each in dtypes]
    for pair in pairs:
        restart(pair, random)
    for _ in range(length):
        y, x = (pairs[at] for at in random.integers(len(pairs), size=2))
        step = random_step(random, y[0])
        try:
            expected = step(y[0], x[0])
        except (TypeError, ValueError, OverflowError) as error:
            with pytest.raises((type(error), clnb.DeviceError)):
                step(y[1], x[1])
            continue
        try:
            got = step(y[1], x[1])
        except clnb.DeviceError:
            assert not has_doubles()
            restart(y, random)
            continue
        if isinstance(got, clnb.DeviceArray):
            expected = np.asarray(expected)  # numpy's operators give no array without axes
            if got.size <= LARGEST and not any(got is each for _, each in pairs):
                is_view = np.may_share_memory(expected, y[0])  # clnb's new arrays are in C order
                pairs.append((expected if is_view else np.array(expected, order="C"), got))
        if expected is not None:
            assert_same(got, expected, signed_zeros=False)
        for on_host, on_device in pairs:
            assert_same(on_device, on_host, signed_zeros=False)
        for pair in (y, pairs[-1]):
            if pair[0].dtype.kind in "fc" or (pair[0] > 9).any() or (pair[0] < -9).any():
                restart(pair, random)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("seed", range(6))
def test_random_chains(seed):
    run_chain(seed)


if __name__ == "__main__":
    warnings.simplefilter("ignore", RuntimeWarning)
    first, count = map(int, sys.argv[1:])
    for seed in range(first, first + count):
        print(seed, end=" ", flush=True)
        run_chain(seed)
