"""Lesson 6."""

from typing import Any

import numpy as np

from course.checker import exercise
from course.trials import Output, floats, integers, limit_accesses, trace_kernel, try_kernel
from course.verdicts import NotYet

_GROUP = 64


@exercise
def pass_along(kernel: Any) -> None:
    """One barrier is there. What happens between the read and the next turn's write?"""
    x = integers(2 * _GROUP)
    for turns in (3, 1, 70):
        expected = np.roll(x.reshape(-1, _GROUP), turns, 1).ravel()
        try_kernel(kernel, Output(expected, x), turns, global_size=len(x), local_size=_GROUP)


@exercise
def pair_sums(kernel: Any) -> None:
    """Guard the accesses to global memory, and let everyone reach the barrier."""
    for n in (100, 101, 128):
        x = integers(n)
        padded = np.pad(x, (0, 128 - n))
        expected = (padded + padded[np.arange(128) ^ 1])[:n]
        try_kernel(kernel, Output(expected), x, n, global_size=128, local_size=_GROUP)


@exercise
def smooth5(kernel: Any) -> str:
    """Follow `smooth3`, with a halo of two on each side."""
    n = 4 * _GROUP
    x, box = floats(n) + 9, np.full(5, 0.2, np.float32)
    mistakes = {"Past the ends, repeat the end value; do not use 0.": np.convolve(x, box, "same")}
    out = Output(np.convolve(np.pad(x, 2, "edge"), box, "valid"), mistakes=mistakes)
    sizes: dict[str, Any] = {"global_size": n, "local_size": _GROUP}
    try_kernel(kernel, out, x, **sizes)
    advice = "Read each element into the tile once, and take the five from there."
    return limit_accesses(
        trace_kernel(kernel, out, x, **sizes), f"{n} elements", "read", 300, advice
    )


@exercise
def transpose(kernel: Any) -> None:
    """Change the tile so that the elements of one column lie in different banks."""
    x = floats(64, 64)
    args = Output(x.T.copy()), x, 64
    sizes: dict[str, Any] = {"global_size": (64, 8), "local_size": (32, 4)}
    try_kernel(kernel, *args, **sizes)
    for row in trace_kernel(kernel, *args, **sizes).lines:
        if row.problem:
            unit = "turns" if row.address_space == "local" else "sectors"
            raise NotYet(
                f"The result is right, but the {row.action} of `{row.variable}` takes "
                f"{row.cost // row.least_cost} times the {unit} that it needs ({row.problem}). "
                "A warp reads one column of the tile. How far apart are those words?"
            )
