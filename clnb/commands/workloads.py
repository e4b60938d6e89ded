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
_RANDOM_PERIOD = 1_000_003  # a prime, so that no stride of a kernel meets the same values again


class Workload(NamedTuple):
    """The first argument is the result, and the kernel writes no other."""

    args: tuple[Any, ...]
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None  # None leaves it to the implementation

    def with_result(self, result: Any) -> Workload:
        return self._replace(args=(result, *self.args[1:]))


def kernel_source(name: str) -> str:
    (path,) = Path(__file__).with_name("kernels").rglob(f"{name}.cl")
    return path.read_text(encoding="utf-8")


def _random(*shape: int, seed: int = 0) -> NDArray[np.float32]:
    """From 0 to 1. Large arrays repeat, because copying is quicker than drawing."""
    count = min(math.prod(shape), _RANDOM_PERIOD)
    return np.resize(np.random.default_rng(seed).random(count, np.float32), shape)


def _random_bytes(*shape: int) -> NDArray[np.uint8]:
    return np.resize((_random(_RANDOM_PERIOD) * 255).astype(np.uint8), shape)


def _ints(*values: int) -> tuple[np.int32, ...]:
    return tuple(map(np.int32, values))


def _rounded_up(args: tuple[Any, ...], size: tuple[int, ...], group: tuple[int, ...]) -> Workload:
    """With a range of whole work-groups, which reaches past the data."""
    whole = tuple(math.ceil(n / m) * m for n, m in zip(size, group, strict=True))
    return Workload(args, whole, group)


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
    return Workload((np.zeros(256, np.uint32), _random_bytes(n), np.uint32(n)), (n // 256,), _GROUP)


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


def _erode(scalars: int) -> Workload:
    width, height = math.isqrt(scalars) - 6, math.isqrt(scalars) - 11
    args = np.zeros((height, width), np.uint8), _random_bytes(height, width), *_ints(width, height)
    return _rounded_up(args, (width, height), _TILE)


def _heat3d(scalars: int) -> Workload:
    n = int(scalars ** (1 / 3) + 1e-6)
    args = _zeros(n, n, n), _random(n, n, n), *_ints(n, n, n), np.float32(0.1)
    return _rounded_up(args, (n, n, n), (8, 8, 4))


def _polynomial(n: int) -> Workload:
    degree = 9
    args = _zeros(n), _random(n), _random(degree + 1, seed=1), *_ints(degree, n)
    return Workload(args, (n,), None)


def _julia(scalars: int) -> Workload:
    width = math.isqrt(scalars // 4) * 5 // 4 - 3
    height = width * 2 // 3
    c = np.float32(-0.123), np.float32(0.745)  # Douady's rabbit
    args = np.zeros((height, width), np.int32), *_ints(width, height), *c, np.int32(256)
    return _rounded_up(args, (width, height), _TILE)


def _gather(scalars: int) -> Workload:
    n = scalars // 4
    indices = np.random.default_rng(0).integers(0, scalars, n, np.int32)
    return Workload((_zeros(n), _random(scalars), indices, np.int32(n)), (n,), None)


def _naive_matmul(scalars: int) -> Workload:
    k = math.isqrt(scalars // 16)
    m, n = k - 10, k - 4
    args = _zeros(m, n), _random(m, k), _random(k, n, seed=1), *_ints(m, n, k)
    return _rounded_up(args, (n, m), _TILE)


def _resize(scalars: int) -> Workload:
    width, height = math.isqrt(scalars), math.isqrt(scalars) * 3 // 4
    in_width, in_height = width * 5 // 8, height * 5 // 8
    # A slope, since rounding in the coordinates would show too much in noise.
    picture = _random(in_height, in_width) * 0.1 + np.linspace(0, 1, in_width, dtype=np.float32)
    args = _zeros(height, width), picture, *_ints(width, height, in_width, in_height)
    return Workload(args, (width, height), None)


def _median(scalars: int) -> Workload:
    width, height = math.isqrt(scalars) - 20, math.isqrt(scalars) * 3 // 4 - 2
    args = np.zeros((height, width), np.uint8), _random_bytes(height, width), *_ints(width, height)
    return _rounded_up(args, (width, height), (32, 8))


def _interpolate(scalars: int) -> Workload:
    width, height, count = math.isqrt(scalars // 4) * 15 // 16, math.isqrt(scalars // 16), 64
    args = _zeros(height, width), _random(count, 3) * height, *_ints(count, width, height)
    return _rounded_up(args, (width, height), _TILE)


def _softmax(scalars: int) -> Workload:
    classes, n = 16, scalars // 32
    args = _zeros(classes, n), _random(classes, n), *_ints(classes, n)
    return Workload(args, (n,), _GROUP)


def _string_lengths(scalars: int) -> Workload:
    n = scalars // 32
    ends = np.cumsum(1 + _random_bytes(n) % 48, dtype=np.int32)
    text = np.full(ends[-1], ord("a"), np.int8)
    text[ends - 1] = 0
    starts = np.concatenate([[0], ends[:-1]]).astype(np.int32)
    return Workload((np.zeros(n, np.int32), text, starts, np.int32(n)), (n,), _GROUP)


def _alpha_blend(scalars: int) -> Workload:
    width, height = math.isqrt(scalars), math.isqrt(scalars) * 9 // 16
    front, back = _random_bytes(2, height, width, 4)
    return Workload((np.zeros_like(front), front, back), (width, height), None)


def _advect(scalars: int) -> Workload:
    n = int((scalars // 4) ** (1 / 3) + 1e-6) - 2
    velocity = (_random(n, n, n, seed=seed) for seed in (1, 2, 3))
    args = _zeros(n, n, n), _random(n, n, n), *velocity, np.int32(n), np.float32(1.5)
    return _rounded_up(args, (n, n, n), (8, 4, 4))


def _rms_norm(scalars: int) -> Workload:
    rows, columns, group = scalars // 1024, 768, 128
    arrays = _zeros(rows, columns), _random(rows, columns), _random(columns, seed=1)
    args = *arrays, np.int32(columns), np.float32(1e-5), Local(group, np.float32)
    return Workload(args, (rows * group,), (group,))


def _gcd(scalars: int) -> Workload:
    n = scalars // 4 - 100
    pairs = ((_random(n, seed=seed) * 1e6).astype(np.uint32) for seed in range(2))
    return _rounded_up((np.zeros(n, np.uint32), *pairs, np.uint32(n)), (n,), (64,))


def _triangle_areas(scalars: int) -> Workload:
    side = math.isqrt(scalars // 8)  # of a square mesh, with two triangles to a cell
    cells = np.arange(side * side, dtype=np.int32).reshape(side, side, 1)[:-1, :-1]
    faces = (cells + np.array([0, 1, side, 1, side + 1, side], np.int32)).reshape(-1, 3)
    n = len(faces)
    return _rounded_up((_zeros(n), _random(side * side, 3), faces, np.int32(n)), (n,), _GROUP)


def _dct8x8(scalars: int) -> Workload:
    n = math.isqrt(scalars)
    basis = np.cos(np.outer(np.arange(8), np.arange(8) + 0.5) * np.pi / 8) / 2
    basis[0] /= math.sqrt(2)
    args = _zeros(n, n), _random_bytes(n, n), basis.astype(np.float32), np.uint32(n)
    return Workload(args, (n, n), (8, 8))


def _find_motif(scalars: int) -> Workload:
    n, length, mismatches = scalars // 2, 12, 2
    dna = np.resize(np.frombuffer(b"ACGT", np.int8)[_random_bytes(_RANDOM_PERIOD) % 4], n)
    args = np.zeros(n, np.int32), dna, dna[100:][:length].copy(), *_ints(n, length, mismatches)
    return Workload(args, (n,), None)


def _disparity(scalars: int) -> Workload:
    width, height = math.isqrt(scalars // 64) * 5 // 4, math.isqrt(scalars // 64) - 7
    left, radius, shifts = _random_bytes(height, width), 2, 16
    args = np.zeros_like(left), left, np.roll(left, -5, 1), *_ints(width, height, radius, shifts)
    return _rounded_up(args, (width, height), _TILE)


def _column_stddev(scalars: int) -> Workload:
    rows, columns = 500, scalars // 512
    args = _zeros(columns), _random(rows, columns), *_ints(rows, columns)
    return Workload(args, (columns,), None)


def _nearest(scalars: int) -> Workload:
    n, landmarks = scalars // 8 - 50, 48
    args = _zeros(n), _random(n, 2), _random(landmarks, 2, seed=1), *_ints(n, landmarks)
    return _rounded_up(args, (n,), (128,))


def _ray_march(scalars: int) -> Workload:
    width = math.isqrt(scalars // 4) * 15 // 16
    height = width * 9 // 16
    return _rounded_up((_zeros(height, width), *_ints(width, height, 100)), (width, height), _TILE)


def _yuv_to_rgb(scalars: int) -> Workload:
    width, height = math.isqrt(scalars) * 15 // 16, math.isqrt(scalars) * 17 // 32
    planes = _random_bytes(height, width), _random_bytes(height // 2, width)
    args = np.zeros((height, width, 3), np.uint8), *planes, *_ints(width, height)
    return _rounded_up(args, (width, height), _TILE)


def _divergence(scalars: int) -> Workload:
    n = int((scalars // 4) ** (1 / 3) + 1e-6)
    velocity = (_random(n, n, n, seed=seed) for seed in range(3))
    return Workload((_zeros(n, n, n), *velocity, np.int32(n), np.float32(0.1)), (n, n, n), None)


def _calibrate(scalars: int) -> Workload:
    n, knots = scalars // 4 - 30, 12
    table = np.linspace(0, 1, knots, dtype=np.float32) ** 2, _random(knots, seed=1)
    return _rounded_up((_zeros(n), _random(n), *table, *_ints(knots, n)), (n,), _GROUP)


def _edit_distance(scalars: int) -> Workload:
    n = scalars // 8 - 9
    words = (_random_bytes(n, 8) % 26 + ord("a")).astype(np.int8)
    return _rounded_up((np.zeros(n, np.int32), words, words[5].copy(), np.int32(n)), (n,), (128,))


# Takes the number of scalars in a typical array: a power of four, 65,536 or more.
Maker = Callable[[int], Workload]

# Written for a GPU, with ranges that fit their data exactly.
ORIGINAL: dict[str, Maker] = {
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
# Written as most people write: `int` indices, guards, sizes as arguments, and no tuning.
EVERYDAY: dict[str, Maker] = {
    "erode": _erode,
    "heat3d": _heat3d,
    "polynomial": _polynomial,
    "julia": _julia,
    "gather": _gather,
    "naive_matmul": _naive_matmul,
    "resize": _resize,
    "median": _median,
    "interpolate": _interpolate,
    "softmax": _softmax,
    "string_lengths": _string_lengths,
}
# Everyday kernels that the compiler's heuristics are not tuned on. They are reported apart.
HELD_OUT: dict[str, Maker] = {
    "alpha_blend": _alpha_blend,
    "advect": _advect,
    "rms_norm": _rms_norm,
    "gcd": _gcd,
    "triangle_areas": _triangle_areas,
    "dct8x8": _dct8x8,
    "find_motif": _find_motif,
    "disparity": _disparity,
    "column_stddev": _column_stddev,
    "nearest": _nearest,
    "ray_march": _ray_march,
    "yuv_to_rgb": _yuv_to_rgb,
    "divergence": _divergence,
    "calibrate": _calibrate,
    "edit_distance": _edit_distance,
}
WORKLOADS = ORIGINAL | EVERYDAY | HELD_OUT

# A peer uploads the first argument only for these.
ADD_TO_THEIR_RESULT = ("saxpy", "histogram")
# In these, a difference in rounding can change a few elements of the result entirely.
CHAOTIC = ("julia", "ray_march")
