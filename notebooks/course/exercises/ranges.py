"""Lesson 2."""

from typing import Any

import numpy as np

from course.checker import exercise
from course.trials import Output, floats, integers, try_kernel


@exercise
def difference(kernel: Any) -> None:
    """Two kinds of work-item need care: those past the end, and number 0."""
    for n, size in ((10, 12), (1001, 1004)):
        x = floats(n) + 9
        steps = np.diff(x, prepend=x[:1])
        mistakes = {
            "The sign is wrong: subtract the earlier element from the later.": -steps,
            "`d[0]` should be 0, not `x[0]`.": np.diff(x, prepend=0),
        }
        try_kernel(kernel, Output(steps, mistakes=mistakes), x, n, global_size=size, local_size=4)


@exercise
def from_group_start(kernel: Any) -> None:
    """Your group's first element is at its number times its size."""
    for n, group in ((12, 4), (640, 64)):
        x = integers(n)
        expected = x - x[::group].repeat(group)
        try_kernel(kernel, Output(expected), x, global_size=n, local_size=group)


@exercise
def mirror(kernel: Any) -> None:
    """Get a column and a row, guard both, and work out two flat indices."""
    for height, width, size in ((3, 5, (8, 4)), (30, 21, (24, 32))):
        x = integers(height, width)
        mistakes = {
            "That turns it upside down. Dimension 0 is the column; mirror that one.": x[::-1],
            "That is a plain copy. Column 0 should get column `width - 1`.": x,
        }
        out = Output(x[:, ::-1].copy(), mistakes=mistakes)
        hint = "Two work-items write one pixel. Guard `x` and `y` each, and use `width` for a row."
        try_kernel(
            kernel, out, x, width, height, race_hint=hint, global_size=size, local_size=(4, 4)
        )


@exercise
def halve(kernel: Any) -> None:
    """Start at your global id, and step by `get_global_size(0)` until you pass `n`."""
    for n, size in ((11, 4), (3, 4), (5000, 256)):
        x = floats(n) + 9
        once = np.where(np.arange(n) < size, x / 2, x)
        out = Output(x / 2, x, {"Each work-item halves one element and stops. Loop.": once})
        hint = "Two work-items take the same element. Step by the size of the whole range."
        try_kernel(kernel, out, n, race_hint=hint, global_size=size, local_size=min(size, 64))
