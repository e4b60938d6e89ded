"""Lesson 12."""

from typing import Any

import numpy as np

from course.checker import exercise
from course.trials import Output, integers, limit_accesses, trace_kernel, try_kernel

_GROUP = 64


@exercise
def backwards(kernel: Any) -> None:
    """If everyone swaps with their opposite, each pair is swapped twice. Let only half work."""
    for n in (8, 7, 1001):
        x = np.arange(1, n + 1, dtype=np.int32)
        hint = "Give each pair of elements to just one work-item."
        try_kernel(kernel, Output(x[::-1].copy(), x), race_hint=hint, global_size=n)


@exercise
def zipper(kernel: Any) -> None:
    """Work-item `i` owns two outputs."""
    for n in (4, 500):
        a, b = integers(n), integers(n, seed=1)
        mistakes = {"`a` goes first.": np.stack([b, a], 1).ravel()}
        try_kernel(
            kernel, Output(np.stack([a, b], 1).ravel(), mistakes=mistakes), a, b, global_size=n
        )


@exercise
def times_table(kernel: Any) -> None:
    """Dimension 0 goes along a row, and `get_global_size(0)` is a row's length."""
    for height, width in ((3, 5), (20, 12)):
        down, across = integers(height, high=12), integers(width, high=12)
        try_kernel(
            kernel, Output(np.outer(down, across)), down, across, global_size=(width, height)
        )


@exercise
def peaks(kernel: Any) -> None:
    """`&&` stops at the first false test, so test the index before you use it."""
    for x in (np.array([9, 1, 5, 2, 4, 4, 1, 3, 2, 8], np.int32), integers(500, high=9)):
        left, middle, right = x[:-2], x[1:-1], x[2:]
        strict = np.pad((middle > left) & (middle > right), 1).astype(np.int32)
        level = np.pad((middle >= left) & (middle >= right), 1)
        out = Output(strict, mistakes={"An equal neighbour means that it is no peak.": level})
        try_kernel(kernel, out, x, global_size=len(x))


@exercise
def rank_sort(kernel: Any) -> None:
    """A value's place is the number of values that must come before it."""
    for x in (np.array([30, 10, 50, 20, 60, 40], np.int32), integers(200, high=30)):
        hint = "Equal values get the same place. Let the one with the lower index go first."
        ordered = np.sort(x)
        with_gaps = np.where(np.diff(ordered, prepend=0) > 0, ordered, 0)
        out = Output(ordered, np.zeros_like(x), {hint: with_gaps})
        try_kernel(kernel, out, x, global_size=len(x))


@exercise
def life(kernel: Any) -> None:
    """To step left without going below 0, add `width - 1` and take the remainder."""
    for height, width in ((6, 7), (20, 30)):
        cells = (integers(height, width) < 40).astype(np.int32)
        block = sum(np.roll(cells, (y, x), (0, 1)) for y in (-1, 0, 1) for x in (-1, 0, 1))

        def step(neighbours: Any, cells: Any = cells) -> Any:
            return ((neighbours == 3) | (neighbours == 2) & (cells == 1)).astype(np.int32)

        out = Output(
            step(block - cells), mistakes={"A cell is not its own neighbour.": step(block)}
        )
        try_kernel(kernel, out, cells, global_size=(width, height))


@exercise
def dot_product(kernel: Any) -> str:
    """Multiply while you load the tile, add up as a tree, and finish with one atomic."""
    a, b = integers(4 * _GROUP), integers(4 * _GROUP, seed=1)
    args = Output(np.array([a @ b], np.int32), np.zeros(1, np.int32)), a, b
    sizes: dict[str, Any] = {"global_size": len(a), "local_size": _GROUP}
    try_kernel(kernel, *args, **sizes)
    advice = "Add up within each group first."
    return limit_accesses(trace_kernel(kernel, *args, **sizes), "four groups", "atomic", 4, advice)


@exercise
def nesting(kernel: Any) -> str:
    """Count `(` as 1 and `)` as -1. Which pattern of lesson 7 gives running totals?"""
    text = np.frombuffer(
        b"(a(b)((c)d))e(()(f))(((g)))h(i(j(k(l)m)n)o)()()((p)(q))r(s(t))uv" * 2, np.uint8
    )
    steps = (text == ord("(")).astype(np.int32) - (text == ord(")"))
    depths = steps.cumsum(dtype=np.int32)
    mistakes = {"That is the depth before each character, not after it.": depths - steps}
    args = Output(depths, mistakes=mistakes), text
    sizes: dict[str, Any] = {"global_size": len(text), "local_size": _GROUP}
    try_kernel(kernel, *args, **sizes)
    advice = "Read each character once, and share the rest through local memory."
    return limit_accesses(
        trace_kernel(kernel, *args, **sizes), "128 characters", "read", 256, advice
    )
