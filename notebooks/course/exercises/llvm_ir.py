"""Lesson 10."""

from typing import Any

import numpy as np

import clnb
from course.checker import exercise, started
from course.trials import Output, floats, integers, try_kernel


@exercise
def subtract(kernel: Any) -> None:
    """Three `getelementptr`s, two `load`s, one `fsub` and one `store`."""
    for n in (8, 1000):
        a, b = floats(n), floats(n, seed=1)
        mistakes = {"That is `b - a`. Swap the operands.": b - a, "That is the sum.": a + b}
        try_kernel(kernel, Output(a - b, mistakes=mistakes), a, b, global_size=n)


@exercise
def relu(kernel: Any) -> None:
    """Branch on the guard as `scale` does. Inside it, compare, `select` and store."""
    for n, size in ((10, 12), (1001, 1004)):
        x = floats(n)
        mistakes = {"The choices of the `select` are the wrong way round.": np.minimum(x, 0)}
        out = Output(np.maximum(x, 0), x, mistakes)
        try_kernel(kernel, out, n, global_size=size, local_size=4)


@exercise
def power(kernel: Any) -> None:
    """Take the four blocks of `row_sums`. One `phi` counts, and the other starts at 1."""
    x = integers(12, low=2, high=6)
    for n in (3, 1, 7, 0):
        mistakes = {
            "The loop makes one turn too many.": x ** (n + 1),
            "The loop makes one turn too few.": x ** max(n - 1, 0),
            "A product that starts at 0 stays there. Start it at 1.": x * 0,
        }
        try_kernel(kernel, Output(x**n, mistakes=mistakes), x, n, global_size=len(x))


@exercise
def horner(function: Any) -> None:
    """Inside `body`, loop in Python over the coefficients, and emit an `fmul` and an `fadd`."""
    x = floats(12) / 4
    for c in ([1.0, 2.0, 3.0], [0.1, -1.0, 0.0, 0.5, 2.0], [7.0]):
        program = clnb.compile(str(started(function(c))), language="llvm")
        mistakes = {"The coefficients are reversed: the first is the constant.": np.polyval(c, x)}
        out = Output(np.polyval(c[::-1], x).astype(np.float32), mistakes=mistakes)
        try_kernel(next(iter(program.kernels.values())), out, x, global_size=len(x))
