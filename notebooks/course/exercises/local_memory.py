"""Lesson 6."""

from typing import Any

import numpy as np

from course.checker import exercise
from course.trials import (
    Array,
    Output,
    floats,
    integers,
    limit_accesses,
    round_up,
    trace_kernel,
    try_kernel,
)
from course.verdicts import NotYet

_GROUP = 64


@exercise
def pass_along(kernel: Any) -> None:
    """One barrier is there. What happens between the read and the next turn's write?"""
    for groups, turns in ((2, 3), (1, 1), (3, 70), (2, 0)):
        x = integers(groups * _GROUP, seed=turns)
        out = Output(np.roll(x.reshape(-1, _GROUP), turns, 1).ravel(), x)
        try_kernel(kernel, out, turns, extent=len(x), global_size=len(x), local_size=_GROUP)


@exercise
def pair_sums(kernel: Any) -> None:
    """Guard the accesses to global memory, and let everyone reach the barrier."""
    for n in (100, 101, 128, 7, 191):
        x, size = integers(n, low=-99), round_up(n, _GROUP)
        padded = np.pad(x, (0, size - n))
        sums = (padded + padded[np.arange(size) ^ 1])[:n]

        def only_the_last(got: Array, sums: Array = sums) -> bool:
            return bool((got == sums)[: len(sums) // 2 * 2].all())

        mistakes = {"A missing partner should count as 0.": only_the_last}
        out = Output(sums, mistakes=mistakes, needs=lambda i, n=n: [{i, min(i ^ 1, n - 1)}])
        try_kernel(kernel, out, x, n, extent=n, global_size=size, local_size=_GROUP)


@exercise
def smooth5(kernel: Any) -> str:
    """Follow `smooth3`, with a halo of two on each side."""
    for groups in (3, 1, 9, 4):
        x = floats(groups * _GROUP) + 9
        parts = x.reshape(groups, _GROUP)
        mistakes = {
            "Past the ends, repeat the end value; do not use 0.": _smooth(x, "constant"),
            "The halo repeats the group's own end values. It should hold its neighbours'.": (
                _smooth(parts, "edge")
            ),
            "The halo holds zeros. It should hold the neighbouring groups' values.": (
                _smooth(parts, "constant")
            ),
            "Before the start it takes the array's last value. An unsigned index does that: below "
            "0, it wraps round to a huge number.": _smooth(np.r_[x[[-1, -1]], x], "edge")[2:],
            "The five values are right, but their sum is divided by 3.": _smooth(x, "edge") * 5 / 3,
        }

        def needs(i: int, last: int = len(x) - 1) -> list[Array]:
            return [np.arange(i - 2, i + 3).clip(0, last)]

        out = Output(_smooth(x, "edge"), mistakes=mistakes, needs=needs)
        sizes: dict[str, Any] = {"global_size": len(x), "local_size": _GROUP}
        try_kernel(kernel, out, x, **sizes)
    advice = "Read each element into the tile once, and take the five from there."
    usage = trace_kernel(kernel, out, x, **sizes)
    return limit_accesses(usage, f"{len(x)} elements", "read", 300, advice)


def _smooth(x: Array, beyond: Any) -> Array:
    """Each row of `x` by itself."""
    rows = np.pad(np.atleast_2d(x), ((0, 0), (2, 2)), beyond)
    return np.concatenate([np.convolve(row, np.full(5, 0.2, np.float32), "valid") for row in rows])


@exercise
def transpose(kernel: Any) -> None:
    """Change the tile so that the elements of one column lie in different banks."""
    for n in (96, 32, 64):
        x = floats(n, n)
        blocks = x.reshape(n // 32, 32, n // 32, 32).transpose(2, 1, 0, 3).reshape(n, n)
        mistakes = {"The tiles change places, but each has to be transposed inside too.": blocks}
        args = Output(x.T.copy(), mistakes=mistakes), x, n
        sizes: dict[str, Any] = {"global_size": (n, n // 8), "local_size": (32, 4)}
        try_kernel(kernel, *args, extent=sizes["global_size"], **sizes)
    trace = trace_kernel(kernel, *args, **sizes)
    if trace.is_cut:
        raise NotYet(f"The result is right, but {trace.total:,} accesses are far too many.")
    for row in trace.lines:
        if row.problem:
            unit, advice = "sectors", "Neighbouring work-items should use neighbouring elements."
            if row.address_space == "local":
                unit, advice = "turns", "How far apart are the words that one warp uses there?"
            raise NotYet(
                f"The result is right, but the {row.action} of `{row.variable}` takes "
                f"{row.cost / row.least_cost:.3g} times the {unit} that it needs ({row.problem}). "
                f"{advice}"
            )
