"""`clnb demo`: compile real kernels, show their tables, and compare their results with numpy."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from clnb.commands.workloads import WORKLOADS, kernel_source
from clnb.kernel import Kernel
from clnb.program import compile
from clnb.runtime.devices import find_device

_SHADES = " .:-=+*#%@"


def _show(name: str) -> Kernel:
    program = compile(kernel_source(name))
    print(f"\n{f' {name} ':=^80}\n\n{program.source}")
    for table in (program[name].remap, program.descriptor_map, program.storage_classes):
        print(f"{table.title}\n{table!r}\n")
    return program[name]


def _agrees(result: ArrayLike, expected: ArrayLike, tolerance: float) -> bool:
    error = float(np.abs(np.subtract(result, expected)).max() / np.abs(expected).max())
    verdict = "agrees with" if error <= tolerance else "DIFFERS from"
    print(f"The result {verdict} numpy: the largest relative difference is {error:.1e}.")
    return error <= tolerance


def _saxpy() -> bool:
    y, x, a = WORKLOADS["saxpy"](1 << 20).args
    expected = y + a * x
    _show("saxpy")(y, x, a)
    return _agrees(y, expected, 1e-6)


def _matmul() -> bool:
    args, global_size, local_size = WORKLOADS["matmul"](1 << 18)
    _show("matmul")(*args, global_size=global_size, local_size=local_size)
    return _agrees(args[0], args[1] @ args[2], 1e-5)


def _reduce() -> bool:
    args, global_size, local_size = WORKLOADS["reduce"](1 << 20)
    _show("reduce")(*args, global_size=global_size, local_size=local_size)
    return _agrees(args[0].sum(dtype=float), args[1].sum(dtype=float), 1e-6)


def _mandelbrot() -> bool:
    turns, limit = np.zeros((25, 79), np.int32), len(_SHADES) - 1
    corner, step = (-2.125, -1.125), (0.0390625, 0.09375)
    _show("mandelbrot")(turns, corner, step, limit, global_size=turns.shape[::-1])
    print(*("".join(_SHADES[turn] for turn in row) for row in turns), sep="\n")
    y, x = np.indices(turns.shape)
    c = corner[0] + step[0] * x + 1j * (corner[1] + step[1] * y)
    z, expected = np.zeros_like(c), np.zeros_like(turns)
    for _ in range(limit):
        inside = abs(z) <= 2
        z, expected = np.where(inside, z * z + c, z), expected + inside
    return _agrees(turns, expected, 0)


def demo() -> int:
    device = find_device(None)
    results = [each() for each in (_saxpy, _matmul, _reduce, _mandelbrot)]
    print(f"\n{sum(results)} of {len(results)} kernels agree with numpy, on {device.name}.")
    return 0 if all(results) else 1
