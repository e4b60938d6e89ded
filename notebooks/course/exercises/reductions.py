"""Lesson 7."""

from typing import Any

import numpy as np

from course.checker import exercise
from course.trials import Output, floats, integers, limit_accesses, trace_kernel, try_kernel

_GROUP = 64


@exercise
def group_max(kernel: Any) -> None:
    """Follow `group_sums`. What value can stand in for a missing element, and never win?"""
    for n, shift in ((256, 0), (200, -20)):
        x = floats(n) + np.arange(n, dtype=np.float32) / 64 + shift

        def maxima(padding: float, x: Any = x) -> Any:
            return np.pad(x, (0, 256 - len(x)), constant_values=padding).reshape(4, -1).max(1)

        hint = (
            "Padding with 0 suits a sum, but here it beats every negative value. Try `-INFINITY`."
        )
        out = Output(maxima(-np.inf), mistakes={hint: maxima(0)})
        try_kernel(kernel, out, x, n, global_size=256, local_size=_GROUP)
    peaks = np.eye(_GROUP, dtype=np.float32).ravel()  # each place in a group wins once
    out = Output(np.ones(_GROUP, np.float32))
    try_kernel(kernel, out, peaks, len(peaks), global_size=len(peaks), local_size=_GROUP)


@exercise
def starts(kernel: Any) -> None:
    """Do the scan of the lesson. Then think what to store: everything before your own element."""
    for n in (_GROUP, 3 * _GROUP):
        x = integers(n, high=9)
        inclusive = x.reshape(-1, _GROUP).cumsum(1, np.int32).ravel()
        hint = "That is the inclusive scan. Leave each element's own length out of its sum."
        out = Output(inclusive - x, mistakes={hint: inclusive})
        try_kernel(kernel, out, x, global_size=n, local_size=_GROUP)


@exercise
def histogram(kernel: Any) -> str:
    """Three phases, with barriers between: clear the local bins, count, add them to `bins`."""
    x = integers(1024, low=0, high=15)
    out = Output(np.bincount(x, minlength=16).astype(np.int32), np.zeros(16, np.int32))
    sizes: dict[str, Any] = {"global_size": len(x), "local_size": _GROUP}
    try_kernel(kernel, out, x, **sizes)
    advice = "Count in local memory first, and let 16 work-items of each group pass the counts on."
    trace = trace_kernel(kernel, out, x, **sizes)
    return limit_accesses(trace, "1,024 elements", "atomic", 256, advice)


@exercise
def keep_positive(kernel: Any) -> None:
    """`atomic_inc` returns the value from before: a place in `kept` that nobody else gets."""
    for n in (12, 1000):
        x = floats(n)
        x[3] = 0
        positive = np.sort(x[x > 0])
        kept = Output(positive, in_any_order=True)
        count = Output(np.array([len(positive)], np.int32), np.zeros(1, np.int32))
        hint = "Touch `count` with one atomic only, and use the value that it returns."
        try_kernel(kernel, kept, count, x, race_hint=hint, global_size=n)
