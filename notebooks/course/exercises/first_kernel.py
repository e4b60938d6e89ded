"""Lesson 1."""

from typing import Any

import numpy as np

from course.checker import exercise
from course.trials import Output, floats, try_kernel, uses


@exercise
def fahrenheit(kernel: Any) -> None:
    """Ask `get_global_id(0)` which element is yours, and store one value in `f`."""
    no_factor = "That is `c + 32`. The factor of nine fifths has no effect."
    if uses(kernel, r"(?<![\w.])9\s*/\s*5(?![\w.])"):
        no_factor = "`9 / 5` divides integers, and gives 1. Write `9.0f / 5.0f`."
    for n, scale in ((8, 5), (1001, 123.4)):
        c = floats(n) * scale
        mistakes = {
            no_factor: c + 32,
            "The 32 is added after the multiplication, not before.": (c + 32) * 1.8,
            "That is five ninths, and Celsius to Fahrenheit takes nine fifths.": c / 1.8 + 32,
            "That goes the other way, from Fahrenheit to Celsius.": (c - 32) / 1.8,
        }
        f = Output(c * 1.8 + 32, mistakes=mistakes, needs=lambda i: [[i]])
        try_kernel(kernel, f, c, global_size=n)


@exercise
def crossfade(kernel: Any) -> None:
    """Index `a`, `b` and `out` with your id. `t` is a plain number, the same for everyone."""
    for n, t in ((8, 0.25), (1001, 0.9), (8, 0.0), (8, 1.0), (37, 0.41)):
        a, b = floats(n), floats(n, seed=1)
        mistakes = {
            "The weights are swapped: `t = 0` should give `a`.": t * a + (1 - t) * b,
            "`b` fades in, but `a` does not fade out.": a + t * b,
            "`a` fades out, but `b` is always there in full.": (1 - t) * a + b,
            "That is only the step from `a`. Add `a` itself.": t * (b - a),
            "It starts at `a`, but moves away from `b`, not towards it.": a + t * (a - b),
            "In between it gives the plain mean, whatever `t` is.": (
                (a + b) / 2 if 0 < t < 1 else (1 - t) * a + t * b
            ),
        }
        out = Output((1 - t) * a + t * b, mistakes=mistakes, needs=lambda i: [[i], [i]])
        try_kernel(kernel, out, a, b, t, global_size=n)


@exercise
def limit(kernel: Any) -> None:
    """Read `x[i]`, and write it back changed if it is above `most` or below `-most`."""
    for n, most, scale in ((12, 3.0, 1), (1001, 5.5, 1), (37, 0.3, 0.07), (37, 4e4, 1e4)):
        x = floats(n) * scale
        mistakes = {
            "The top is cut off, but values below `-most` are still there.": np.minimum(x, most),
            "The bottom is cut off, but values above `most` are still there.": np.maximum(x, -most),
            "A value that is too low should become `-most`.": np.where(abs(x) > most, most, x),
            "Every value becomes `-most`. Which limit is the upper one?": x * 0 - most,
            "Every value becomes `most`. Which limit is the lower one?": x * 0 + most,
            "The lower limit is `-most`, not 0.": x.clip(0, most),
        }
        try_kernel(kernel, Output(x.clip(-most, most), x, mistakes), most, global_size=n)
