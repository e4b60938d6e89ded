"""Lesson 12."""

from typing import Any

import numpy as np

import clnb
from course.checker import exercise
from course.trials import (
    UNWRITTEN,
    Array,
    Output,
    integers,
    limit_accesses,
    trace_kernel,
    try_kernel,
)

_GROUP = 64


@exercise
def zipper(kernel: Any) -> None:
    """Work-item `i` owns two outputs."""
    for n in (4, 501):
        a, b = integers(n, low=-99), integers(n, low=-99, seed=1)
        woven = np.stack([a, b], 1).ravel()
        mistakes = {
            "`a` goes first.": np.stack([b, a], 1).ravel(),
            "Only the first half is written. `out` has two elements for each work-item.": (
                np.where(np.arange(2 * n) < n, woven, UNWRITTEN)
            ),
        }
        out = Output(
            woven, mistakes=mistakes, needs=lambda i: [[], [i // 2]] if i % 2 else [[i // 2], []]
        )
        try_kernel(kernel, out, a, b, global_size=n)


@exercise
def times_table(kernel: Any) -> None:
    """Dimension 0 goes along a row, and `get_global_size(0)` is a row's length."""
    for height, width in ((3, 5), (70, 33)):
        down, across = integers(height, high=12), integers(width, high=12)
        out = Output(np.outer(down, across), needs=lambda row, column: [[row], [column]])
        try_kernel(kernel, out, down, across, global_size=(width, height))


@exercise
def peaks(kernel: Any) -> None:
    """`&&` stops at the first false test, so test the index before you use it."""
    short = [9, 1, 5, 2, 4, 4, 1, 3, 2, 8], [-3, -1, -2, 6, 0], [5]
    for x in (*(np.array(each, np.int32) for each in short), integers(501, high=9)):
        left, middle, right = x[:-2], x[1:-1], x[2:]
        strict, level, either = np.zeros((3, len(x)), np.int32)
        either[1:-1] = (middle > left) | (middle > right)
        strict[1:-1] = (middle > left) & (middle > right)
        level[1:-1] = (middle >= left) & (middle >= right)
        mistakes = {
            "An equal neighbour means that it is no peak.": level,
            "It takes one lower neighbour for enough. A peak needs both.": either,
            "Only the peaks are written. Store 0 everywhere else.": np.where(strict, 1, UNWRITTEN),
            "The inside is right. The first and the last should be 0.": (
                lambda got, strict=strict: (got == strict)[1:-1].all()
            ),
        }
        out = Output(strict, mistakes=mistakes)
        try_kernel(kernel, out, x, global_size=len(x))


@exercise
def backwards(kernel: Any) -> None:
    """If everyone swaps with their opposite, each pair is swapped twice. Let only half work."""

    def shared(fault: clnb.KernelFault) -> str:
        first, second = sorted([fault.global_id[0], (fault.other_global_id or (0,))[0]])
        return (
            f"Work-items {first} and {second} both use `{fault.variable}[{fault.index}]`. Give "
            "each pair of elements to just one work-item."
        )

    for n in (8, 7, 1001, 2):
        x = integers(n, low=-999, high=999)
        mistakes = {
            "One half is a mirror of the other, whose own values are lost. Keep one element of the "
            "pair in a variable, and store both.": (
                lambda got, x=x: (got == got[::-1]).all() and np.isin(got, x).all()
            ),
            "The middle pair is not swapped.": (
                lambda got, x=x: (
                    (np.sort(got) == np.sort(x)).all()
                    and (abs(2 * np.flatnonzero(got != x[::-1]) + 1 - len(x)) <= 2).all()
                    and (len(x) < 4 or got[0] == x[-1])
                )
            ),
        }
        try_kernel(kernel, Output(x[::-1].copy(), x, mistakes, race_hint=shared), global_size=n)


def _next_board(cells: Array, neighbours: Array) -> Array:
    return np.asarray((neighbours == 3) | (neighbours == 2) & (cells == 1), np.int32)


def _neighbours(cells: Array, beyond: Any) -> Array:
    blocks = np.lib.stride_tricks.sliding_window_view(np.pad(cells, 1, beyond), (3, 3))
    return np.asarray(blocks.sum((2, 3)) - cells)


@exercise
def life(kernel: Any) -> None:
    """To step left without going below 0, add `width - 1` and take the remainder."""
    for height, width in ((6, 7), (70, 33)):
        cells = (integers(height, width) < 40).astype(np.int32)
        around = _neighbours(cells, "wrap")
        mistakes = {
            "A cell is not its own neighbour.": _next_board(cells, around + cells),
            "Beyond the edges it sees dead cells. The board should wrap round.": (
                _next_board(cells, _neighbours(cells, "constant"))
            ),
            "Two neighbours keep a cell alive, but do not bring a dead one to life.": (
                _next_board(cells * 0 + 1, around)
            ),
            "A cell that is alive stays so with two neighbours, too.": (
                _next_board(cells * 0, around)
            ),
        }

        def needs(row: int, column: int, height: int = height, width: int = width) -> list[Any]:
            steps = [(y, x) for y in (-1, 0, 1) for x in (-1, 0, 1) if x or y]
            return [[(row + y) % height * width + (column + x) % width for y, x in steps]]

        out = Output(_next_board(cells, around), mistakes=mistakes, needs=needs)
        try_kernel(kernel, out, cells, global_size=(width, height))


@exercise
def rank_sort(kernel: Any) -> None:
    """A value's place is the number of values that must come before it."""
    for x in (np.array([30, 10, 50, 20, 60, 40], np.int32), integers(301, low=-15, high=15)):
        ordered, places = np.sort(x), np.argsort(np.argsort(x, kind="stable"))
        is_first = np.diff(ordered, prepend=UNWRITTEN) > 0
        mistakes = {
            "Equal values get the same place. Let the one with the lower index go first.": (
                np.where(is_first, ordered, UNWRITTEN)
            ),
            "Every place is one too high, as if each value came before itself.": (
                np.r_[UNWRITTEN, ordered[:-1]]
            ),
            "That is largest first.": ordered[::-1],
            "The count is where your value goes in `out`, not where to read `x`.": x[places],
        }
        try_kernel(kernel, Output(ordered, mistakes=mistakes), x, global_size=len(x))


@exercise
def dot_product(kernel: Any) -> str:
    """Multiply while you load the tile, add up as a tree, and finish with one atomic."""
    shared = "All the groups add to `*total`, so touch it only with atomics."
    for groups in (3, 1, 4):
        a, b = (integers(groups * _GROUP, low=-50, seed=seed) for seed in (0, 1))
        first = np.array([a[:_GROUP] @ b[:_GROUP]])
        total = np.array([a @ b], np.int32)
        mistakes = {
            "Only the first group's products arrive in the total.": first,
            "Every group multiplies the first 64 elements. Load at the global id.": first * groups,
            "All 64 work-items add their group's sum. Let just one do it.": total * _GROUP,
        }

        def needs(_: int, n: int = len(a)) -> list[range]:
            return [range(n), range(n)]

        args = Output(total, np.zeros(1, np.int32), mistakes, needs=needs, race_hint=shared), a, b
        sizes: dict[str, Any] = {"global_size": len(a), "local_size": _GROUP}
        try_kernel(kernel, *args, **sizes)
    advice = "Add up within each group first."
    return limit_accesses(trace_kernel(kernel, *args, **sizes), "four groups", "atomic", 4, advice)


_LINES = (
    b"(a(b)((c)d))e(()(f))(((g)))h(i(j(k(l)m)n)o)()()((p)(q))r(s(t))uv",
    b"((x + 1) * (y - (z / 2))) + f(g(h(1, 2), [3]), '4') * ((5) + (6 ",
    b"(" * 40 + b"*'&" + b")" * 21,
)


@exercise
def nesting(kernel: Any) -> str:
    """Count `(` as 1 and `)` as -1. Which pattern of lesson 7 gives running totals?"""
    for lines in (_LINES[::-1], _LINES[:2]):
        text = np.frombuffer(b"".join(lines), np.uint8)
        opens, closes = ((text == ord(each)).astype(np.int32) for each in "()")
        depths = _by_line(opens - closes).reshape(-1, _GROUP)
        mistakes = {
            "Each depth goes back only 32 characters. It takes a round with a reach of 32.": (
                (depths - np.pad(depths[:, :32], ((0, 0), (32, 0)))).ravel()
            ),
            "The first character of each line never reaches the others. Who may look `reach` to "
            "the left?": (depths - depths[:, :1] * (np.arange(_GROUP) > 0)).ravel(),
            "A `)` counts as 255, which is what -1 becomes in a `uchar`.": (
                _by_line(opens + 255 * closes)
            ),
            "That is the depth before each character, not after it.": (
                _by_line(opens - closes) - opens + closes
            ),
            "All that is not a `(` counts as a `)`. Other characters should count as 0.": _by_line(
                2 * opens - 1
            ),
            "It counts the brackets that open, but not those that close.": _by_line(opens),
        }
        args = Output(depths.ravel(), mistakes=mistakes), text
        sizes: dict[str, Any] = {"global_size": len(text), "local_size": _GROUP}
        try_kernel(kernel, *args, **sizes)
    advice = "Read each character once, and share the rest through local memory."
    usage = trace_kernel(kernel, *args, **sizes)
    return limit_accesses(usage, "128 characters", "read", 256, advice)


def _by_line(steps: Array) -> Array:
    return steps.reshape(-1, _GROUP).cumsum(1, np.int32).ravel()
