"""Lesson 2."""

from typing import Any

import numpy as np

from course.checker import exercise
from course.trials import Output, floats, integers, round_up, try_kernel, uses


@exercise
def difference(kernel: Any) -> None:
    """Two kinds of work-item need care: those past the end, and number 0."""
    for n, size in ((10, 12), (1001, 1012), (8, 8), (1, 4)):
        x = floats(n) + 9
        steps = np.diff(x, prepend=x[:1])
        mistakes = {
            "The sign is wrong: subtract the earlier element from the later.": -steps,
            "`d[0]` should be 0, not `x[0]`.": np.diff(x, prepend=0),
        }
        d = Output(steps, mistakes=mistakes, needs=lambda i: [[i - 1, i] if i else []])
        try_kernel(kernel, d, x, n, extent=n, global_size=size, local_size=4)


@exercise
def from_group_start(kernel: Any) -> None:
    """Your group's first element is at its number times its size."""
    for n, group in ((12, 4), (640, 64), (35, 7)):
        x, groups = integers(n, low=-99), np.arange(n) // group
        mistakes = {
            "That is `x[get_group_id(0)]`. A group's number is not where it starts, because each "
            "group before it has `get_local_size(0)` elements.": x - x[groups],
            "That subtracts the array's first element, which suits only group 0.": x - x[0],
            "That subtracts the first element's index, not its value.": x - groups * group,
        }

        def needs(i: int, group: int = group) -> list[list[int]]:
            return [[i, i - i % group]]

        out = Output(x - x[groups * group], mistakes=mistakes, needs=needs)
        try_kernel(kernel, out, x, global_size=n, local_size=group)


@exercise
def mirror(kernel: Any) -> None:
    """Get a column and a row, guard both, and work out two flat indices."""
    for height, width in ((3, 5), (30, 21), (8, 12), (2, 1)):
        x = integers(height, width)
        mistakes = {
            "That turns it upside down. Dimension 0 is the column; mirror that one.": x[::-1],
            "That mirrors the rows as well as the columns.": x[::-1, ::-1],
            "That is a plain copy. Column 0 should get column `width - 1`.": x,
        }

        def needs(row: int, column: int, width: int = width) -> list[list[int]]:
            return [[(row + 1) * width - 1 - column]]

        out = Output(x[:, ::-1].copy(), mistakes=mistakes, needs=needs)
        sizes = {"global_size": (round_up(width, 4), round_up(height, 4)), "local_size": (4, 4)}
        try_kernel(kernel, out, x, width, height, extent=(width, height), **sizes)


@exercise
def halve(kernel: Any) -> None:
    """Start at your global id, and step by `get_global_size(0)` until you pass `n`."""
    shared = (
        "Two work-items take the same element. Each should start at its global id, and step by "
        "the size of the whole range."
    )
    zeros = "Every element becomes 0."
    if uses(kernel, r"(?<![\w.])1\s*/\s*2(?![\w.])"):
        zeros += " In C, `1 / 2` divides integers."
    for n, size in ((11, 4), (3, 8), (5000, 256)):
        x = floats(n) + 9
        once = np.where(np.arange(n) < size, x / 2, x)
        mistakes = {
            "Each work-item halves one element and stops. Loop.": once,
            zeros: x * 0,
        }
        out = Output(x / 2, x, mistakes, race_hint=shared)
        try_kernel(kernel, out, n, extent=n, global_size=size, local_size=4)
