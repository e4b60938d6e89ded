"""Lesson 1."""

from typing import Any

import numpy as np

from course.checker import exercise
from course.trials import Output, floats, try_kernel


@exercise
def fahrenheit(kernel: Any) -> None:
    """Ask `get_global_id(0)` which element is yours, and store one value in `f`."""
    for n in (8, 1000):
        c = floats(n) * 5
        mistakes = {
            "`9 / 5` divides integers, and gives 1. Write `9.0f / 5.0f`.": c + 32,
            "The 32 is added after the multiplication, not before.": (c + 32) * 1.8,
        }
        try_kernel(kernel, Output(c * 1.8 + 32, mistakes=mistakes), c, global_size=n)


@exercise
def crossfade(kernel: Any) -> None:
    """Index `a`, `b` and `out` with your id. `t` is a plain number, the same for everyone."""
    for n, t in ((8, 0.25), (1000, 0.9)):
        a, b = floats(n), floats(n, seed=1)
        mistakes = {"The weights are swapped: `t = 0` should give `a`.": t * a + (1 - t) * b}
        out = Output((1 - t) * a + t * b, mistakes=mistakes)
        try_kernel(kernel, out, a, b, t, global_size=n)


@exercise
def limit(kernel: Any) -> None:
    """Read `x[i]`, and write it back changed if it is above `most` or below `-most`."""
    for n, most in ((12, 3.0), (1000, 5.5)):
        x = floats(n)
        mistakes = {
            "The top is cut off, but values below `-most` are still there.": np.minimum(x, most),
            "The bottom is cut off, but values above `most` are still there.": np.maximum(x, -most),
            "A value that is too low should become `-most`.": np.where(abs(x) > most, most, x),
        }
        try_kernel(kernel, Output(x.clip(-most, most), x, mistakes), most, global_size=n)
