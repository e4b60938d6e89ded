"""Lesson 10."""

from typing import Any

import numpy as np
from llvmlite import ir

import clnb
from course.checker import error_in, exercise, started
from course.trials import Output, floats, integers, try_kernel
from course.verdicts import NotYet


@exercise
def subtract(kernel: Any) -> None:
    """Three `getelementptr`s, two `load`s, one `fsub` and one `store`."""
    shared = "Work-items write the same element. `getelementptr` gives each its own address."
    for n in (8, 1001):
        a, b = floats(n), floats(n, seed=1)
        mistakes = {"That is `b - a`. Swap the operands.": b - a, "That is the sum.": a + b}
        out = Output(a - b, mistakes=mistakes, needs=lambda i: [[i], [i]], race_hint=shared)
        try_kernel(kernel, out, a, b, global_size=n)


@exercise
def relu(kernel: Any) -> None:
    """Branch on the guard as `scale` does. Inside it, compare, `select` and store."""
    for n, size in ((10, 12), (1001, 1012), (4, 4)):
        x = floats(n)
        x[[0, -1]] = -2, -3
        hint = "It is the wrong way round: it keeps the negative values, and makes the others 0."
        out = Output(np.maximum(x, 0), x, {hint: np.minimum(x, 0)})
        try_kernel(kernel, out, n, extent=n, global_size=size, local_size=4)


@exercise
def power(kernel: Any) -> None:
    """Take the four blocks of `row_sums`. One `phi` counts, and the other starts at 1."""
    for length, low, n in ((12, 2, 3), (12, 2, 1), (301, -6, 7), (12, 2, 0), (12, -6, 10)):
        x = integers(length, low=low, high=6)
        mistakes = {
            "That is the power `n + 1`: it has one factor too many.": x ** (n + 1),
            "That is the power `n - 1`: it has one factor too few.": x ** max(n - 1, 0),
            "It is wrong only for `n = 0`, where the result should be 1, with no factor at all.": (
                x ** max(n, 1)
            ),
            "That is the square, whatever `n` is. Each turn should build on the last one's "
            "product.": lambda got, x=x, n=n: n == 0 or (got == x**2).all(),
            "Every result is 0, also for `n = 0`. The product should start at 1.": x * 0,
        }
        out = Output(x**n, mistakes=mistakes, needs=lambda i, n=n: [[i] if n else []])
        try_kernel(kernel, out, x, n, extent=length, global_size=length)


@exercise
def horner(function: Any) -> None:
    """Inside `body`, loop in Python over the coefficients, and emit an `fmul` and an `fadd`."""
    for n, c in ((12, (1.0, 2.0, 3.0)), (301, (0.1, -1.0, 0.0, 0.5, 2.0)), (12, (7.0,))):
        x = floats(n) / 4
        mistakes = {
            "The coefficients are reversed: the first is the constant.": np.polyval(c, x),
            "Every power is one too high: `c[0]` has no `x` with it.": np.polyval(c[::-1], x) * x,
            "The last coefficient is used twice.": np.polyval([c[-1], *c[::-1]], x),
        }
        out = Output(np.polyval(c[::-1], x).astype(np.float32), mistakes=mistakes)
        try_kernel(_built_by(function, list(c)), out, x, global_size=n)


def _built_by(function: Any, coefficients: list[float]) -> clnb.Kernel:
    try:
        module = started(function(coefficients))
        text = str(module)
    except AttributeError as error:
        if not isinstance(error.obj, float):
            raise
        hint = "An operand has to be a value of the IR. `F32(number)` makes one of a Python number."
        raise NotYet(hint, error_in(function, error)) from None
    except TypeError as error:
        if "unsupported operand" not in str(error):
            raise
        hint = "Python's operators emit no instruction. Call the builder's `fmul` and `fadd`."
        raise NotYet(hint, error_in(function, error)) from None
    if not isinstance(module, ir.Module | str):
        kind = type(module).__name__
        raise NotYet(f"It returns a `{kind}`. Return the module that `elementwise` makes.")
    return next(iter(clnb.compile(text, language="llvm").kernels.values()))
