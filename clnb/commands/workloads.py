"""The kernels of `clnb bench` and `clnb demo`, and data to run them on."""

from __future__ import annotations

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnb.runtime.arguments import Local
from clnb.runtime.images import Image

PROFILED_RUNS = 9  # of each kernel, the same for every peer
_GROUP = (256,)
_TILE = (16, 16)


class Workload(NamedTuple):
    """The first argument is the result."""

    args: tuple[Any, ...]
    global_size: tuple[int, ...]
    local_size: tuple[int, ...]


def kernel_source(name: str) -> str:
    return (Path(__file__).with_name("kernels") / f"{name}.cl").read_text(encoding="utf-8")


def _random(*shape: int, seed: int = 0) -> NDArray[np.float32]:
    return np.random.default_rng(seed).random(shape, np.float32)


def _zeros(*shape: int) -> NDArray[np.float32]:
    return np.zeros(shape, np.float32)


def _square(scalars: int, arrays: int = 1) -> Workload:
    n = math.isqrt(scalars)
    inputs = (_random(n, n, seed=seed) for seed in range(arrays))
    return Workload((_zeros(n, n), *inputs, np.int32(n)), (n, n), _TILE)


def _reduce(n: int) -> Workload:
    args = _zeros(n // 64 // 256), _random(n), np.uint32(n), Local(256, np.float32)
    return Workload(args, (n // 64,), _GROUP)


def _scan(n: int) -> Workload:
    return Workload((np.zeros(n, np.int32), (_random(n) * 100).astype(np.int32)), (n,), _GROUP)


def _histogram(n: int) -> Workload:
    data = (_random(n) * 255).astype(np.uint8)
    return Workload((np.zeros(256, np.uint32), data, np.uint32(n)), (n // 256,), _GROUP)


def _nbody(scalars: int) -> Workload:
    n = 8 * math.isqrt(scalars)
    return Workload((_zeros(n, 4), _random(n, 4), np.int32(n)), (n,), _GROUP)


def _black_scholes(n: int) -> Workload:
    args = _zeros(n), _random(n) + 0.5, _random(n, seed=1) + 0.25, np.float32(0.02), np.float32(0.3)
    return Workload(args, (n,), _GROUP)


def _spmv(entries: int) -> Workload:
    rows = entries // 16
    near = np.random.default_rng(0).integers(-500, 500, entries, np.int32)
    columns = (np.arange(entries, dtype=np.int32) // 16 + near) % rows
    starts = np.arange(0, entries + 1, 16, dtype=np.int32)
    args = _zeros(rows), starts, columns, _random(entries), _random(rows, seed=1)
    return Workload(args, (rows,), _GROUP)


def _blur(scalars: int) -> Workload:
    n = math.isqrt(scalars // 4)
    return Workload((_zeros(n, n, 4), Image(_random(n, n, 4))), (n, n), _TILE)


# Each takes the number of scalars in a typical array: a power of four, 65,536 or more.
WORKLOADS: dict[str, Callable[[int], Workload]] = {
    "saxpy": lambda n: Workload((_random(n), _random(n, seed=1), np.float32(2)), (n,), _GROUP),
    "copy4": lambda n: Workload((_zeros(n), _random(n)), (n // 4,), _GROUP),
    "transpose": _square,
    "reduce": _reduce,
    "scan": _scan,
    "histogram": _histogram,
    "matmul": lambda n: _square(n // 4, arrays=2),
    "stencil": _square,
    "nbody": _nbody,
    "black_scholes": _black_scholes,
    "hash": lambda n: Workload((np.zeros(n // 4, np.uint32), np.int32(64)), (n // 4,), _GROUP),
    "spmv": _spmv,
    "blur": _blur,
}
ADD_TO_THEIR_RESULT = ("saxpy", "histogram")
