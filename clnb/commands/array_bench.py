"""The rows of `clnb bench` for device arrays: wall times of the same Python under each library."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from clnb.arrays.elementwise import elementwise
from clnb.commands.contestants import Clnb, PyOpenCL
from clnb.commands.cupy_peer import CuPy
from clnb.commands.rows import Samples, Table, require_agreement, take_turns, timed
from clnb.runtime.arrays import copy_to_device

_REPEATS, _STEPS = 20, 50
_MOST_UNKNOWNS, _FRAME_SIDE = 1 << 20, 512
_LAPLACIAN = """
kernel void laplacian(global float* y, global const float* p) {
    const int x = get_global_id(0), row = get_global_id(1), n = get_global_size(0);
    const int i = row * n + x;
    y[i] = 4 * p[i] - (x > 0 ? p[i - 1] : 0) - (x < n - 1 ? p[i + 1] : 0)
        - (row > 0 ? p[i - n] : 0) - (row < n - 1 ? p[i + n] : 0);
}
"""
_OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "a * x + y": lambda x, y: np.float32(2.5) * x + y,
    # Python gets the number from both.
    "x.sum()": lambda x, y: float(x.sum()),
    "x.dot(y)": lambda x, y: float(x.dot(y)),
    "x.cumsum()": lambda x, y: x.cumsum(),
}


class _Library(NamedTuple):
    upload: Callable[[Any], Any]
    finish: Callable[[], object]


class _Solver(NamedTuple):
    """What a conjugate gradient needs beside operators."""

    library: _Library
    dot: Callable[[Any, Any], Any]
    laplacian: Callable[[Any, Any], object]


def print_arrays(
    ours: Clnb, pyopencl: PyOpenCL | None, cupy: CuPy | None, scale: int, rounds: int
) -> None:
    if pyopencl and not find_spec("mako"):
        print("\nPyOpenCL's arrays are left out. They need Mako; clnb's `bench` extra brings it.")
        pyopencl = None
    peers = [each.label for each in (cupy, pyopencl) if each]
    table = Table("Arrays", [ours.label, *peers], [(ours.label, peer) for peer in peers])
    libraries = {ours.label: _Library(copy_to_device, ours.finish)}
    if cupy:
        libraries[cupy.label] = _Library(cupy.cupy.asarray, cupy.cupy.cuda.Device().synchronize)
    side = math.isqrt(min(scale, _MOST_UNKNOWNS))
    rows = {
        f"{name}, {scale:,}": partial(_operation, name, libraries, scale) for name in _OPERATIONS
    }
    rows[f"CG step, {side * side:,}"] = partial(_gradient, ours, pyopencl, side)
    if cupy:
        rows[f"kernel on a CUDA tensor, {scale / 2**18:g} MiB"] = partial(
            _tensor, ours, cupy, scale
        )
    rows[f"animation frame, {_FRAME_SIDE} x {_FRAME_SIDE}"] = partial(_frame, ours)
    table.print_rows((title, row(rounds)) for title, row in rows.items())


def _operation(name: str, libraries: dict[str, _Library], size: int, rounds: int) -> Samples:
    operands = np.random.default_rng(0).random((2, size), np.float32)
    measures, results = {}, {}
    for label, (upload, finish) in libraries.items():
        apply = partial(_OPERATIONS[name], *map(upload, operands))
        result = apply()
        results[label] = np.array(result) if isinstance(result, float) else result.get()
        del result
        measures[label] = timed(partial(_then, apply, finish), _REPEATS)
    require_agreement(name, results)
    return take_turns(measures, rounds)


def _then(first: Callable[[], object], second: Callable[[], object]) -> None:
    first()
    second()


def _gradient(ours: Clnb, pyopencl: PyOpenCL | None, side: int, rounds: int) -> Samples:
    kernel = ours.build(_LAPLACIAN, "laplacian")
    solvers = {
        ours.label: _Solver(
            _Library(copy_to_device, ours.finish),
            lambda a, b: a.dot(b),
            partial(kernel, global_size=(side, side)),
        )
    }
    if pyopencl:
        solvers[pyopencl.label] = _pyopencl_solver(pyopencl, side)
    b = np.random.default_rng(0).normal(size=side * side).astype(np.float32)
    solves = {
        label: partial(_solve, each, each.library.upload(b)) for label, each in solvers.items()
    }
    require_agreement("conjugate gradient", {label: each().get() for label, each in solves.items()})
    samples = take_turns({label: timed(each, 1) for label, each in solves.items()}, rounds)
    return {label: [each / _STEPS for each in times] for label, times in samples.items()}


def _pyopencl_solver(peer: PyOpenCL, side: int) -> _Solver:
    from pyopencl import array, tools

    queue, kernel = peer.queue, peer.build(_LAPLACIAN, "laplacian")
    pool = tools.MemoryPool(tools.ImmediateAllocator(queue))
    return _Solver(
        _Library(partial(array.to_device, queue, allocator=pool), peer.finish),
        lambda a, b: array.dot(a, b).get()[()],
        lambda y, p: kernel(queue, (side, side), None, y.data, p.data),
    )


def _solve(solver: _Solver, b: Any) -> Any:
    """The first steps for Poisson's equation on a square."""
    x, r, p, q = 0 * b, b.copy(), b.copy(), b.copy()
    squared = solver.dot(r, r)
    for _ in range(_STEPS):
        solver.laplacian(q, p)
        alpha = squared / solver.dot(p, q)
        x += alpha * p
        r -= alpha * q
        squared, earlier = solver.dot(r, r), squared
        p = r + (squared / earlier) * p
    solver.library.finish()
    return x


def _tensor(ours: Clnb, cupy: CuPy, size: int, rounds: int) -> Samples:
    """The launch returns once the tensor has its results."""
    count_up, tensor = elementwise("float* y", "y[i] += 1", check=True), cupy.cupy.zeros(size, "f4")
    samples = take_turns({ours.label: timed(partial(count_up, tensor), _REPEATS)}, rounds)
    expected = np.full(size, 1 + rounds * _REPEATS, np.float32)
    require_agreement("CUDA tensor", {"numpy": expected, ours.label: tensor.get()})
    return samples


def _frame(ours: Clnb, rounds: int) -> Samples:
    """From the device to a PNG that is ready to send, with a step that does nothing."""
    from clnb.notebook.widgets.animation import animate

    y, x = np.ogrid[:_FRAME_SIDE, :_FRAME_SIDE]
    animation = animate(lambda: None, copy_to_device(np.sin(np.hypot(x, y) / 5, dtype=np.float32)))
    samples = take_turns({ours.label: timed(animation._advance, _REPEATS)}, rounds)
    animation.close()
    return samples
