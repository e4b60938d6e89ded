"""Lesson 7."""

from typing import Any

import numpy as np

import clnb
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

_GROUP = 64


def _group_max_inputs() -> list[Array]:
    rising = np.arange(256, dtype=np.float32) / _GROUP
    return [
        floats(256) + rising,
        floats(200) - rising[:200] - 20,
        (floats(129) / 80 - 3 - np.arange(129, dtype=np.float32) / 1000) * 1e38,  # near the lowest
        np.eye(_GROUP, dtype=np.float32).ravel(),  # each place in a group wins once
        rising[:70],  # the very last element wins
    ]


@exercise
def group_max(kernel: Any) -> None:
    """Follow `group_sums`. What value can stand in for a missing element, and never win?"""
    for x in _group_max_inputs():
        n, size = len(x), round_up(len(x), _GROUP)
        parts = np.split(x, range(_GROUP, n, _GROUP))
        maxima = np.array([part.max() for part in parts])

        def padding_wins(got: Array, maxima: Array = maxima, is_padded: bool = n < size) -> bool:
            is_last_higher = is_padded and got[-1] > maxima[-1]
            return bool((got == maxima)[: len(got) - is_last_higher].all())

        def misses_some(got: Array, parts: list[Array] = parts) -> bool:
            return all(each in part for each, part in zip(got, parts, strict=True))

        def is_sum(got: Array, parts: list[Array] = parts) -> bool:
            return len(parts[0]) < _GROUP or bool(np.isclose(got[0], parts[0].sum()))

        def is_least(got: Array, parts: list[Array] = parts) -> bool:
            return bool(got[0] == parts[0].min())

        mistakes = {
            "In the last group, what the spare work-items put in beats every real value. Pad with "
            "something that never wins, such as `-INFINITY`.": padding_wins,
            "That is the group's sum. Keep the larger of each pair, with `fmax`.": is_sum,
            "That is the group's smallest value.": is_least,
            "Each result is one of its group's values, but some values never get compared with "
            "it. Does the tree take in all 64, and make all six rounds?": misses_some,
        }
        out = Output(maxima, mistakes=mistakes)
        try_kernel(kernel, out, x, n, extent=n, global_size=size, local_size=_GROUP)


def _scan(x: Array, reaches: Any, lowest: int = 0) -> Array:
    """The lesson's scan of each group, with other rounds. The first `lowest` are never added."""
    tile = x.reshape(-1, _GROUP).copy()
    for reach in reaches:
        tile[:, reach + lowest :] += tile[:, lowest : _GROUP - reach].copy()
    return tile.ravel()


@exercise
def starts(kernel: Any) -> None:
    """Do the scan of the lesson. Then think what to store: everything before your own element."""
    reaches = [1, 2, 4, 8, 16, 32]
    for n, high in ((_GROUP, 9), (3 * _GROUP, 9), (10 * _GROUP, 5000)):
        x = integers(n, high=high)
        mistakes = {
            "That is the inclusive scan. Leave each element's own length out of its sum.": (
                _scan(x, reaches)
            ),
            "The sums run on through the whole array. Each group starts again at 0.": (
                x.cumsum() - x
            ),
            "Each sum goes back only 32 places. It takes a round with a reach of 32.": (
                _scan(x, reaches[:-1]) - x
            ),
            "The first word of each line is never counted. Who may look `reach` to the left?": (
                _scan(x, reaches, lowest=1) - x
            ),
            "Values are counted many times. The reach should double in each round.": (
                _scan(x, range(1, _GROUP)) - x
            ),
        }
        before = _scan(x, reaches) - x
        out = Output(before, mistakes=mistakes, needs=lambda i: [range(i - i % _GROUP, i)])
        try_kernel(kernel, out, x, global_size=n, local_size=_GROUP)


@exercise
def histogram(kernel: Any) -> str:
    """Three phases, with barriers between: clear the local bins, count, add them to `bins`."""

    def counted(values: Array) -> Array:
        return np.bincount(values, minlength=16).astype(np.int32)

    def same_bin(fault: clnb.KernelFault) -> str:
        line = kernel.source.splitlines()[fault.line - 1]
        if fault.line != fault.other_line or "atomic" in line or "+" not in line:
            return ""
        return f"Several work-items add to one bin of `{fault.variable}`, so that takes an atomic."

    shared = "All the groups add to `bins`, so touch it only with atomics."
    for n, low in ((3 * _GROUP, 0), (5 * _GROUP, 15), (1024, 0)):
        x = integers(n, low=low, high=15)
        mistakes = {
            "Only the first group's counts arrive in `bins`.": counted(x[:_GROUP]),
            "Each group adds 1 to every bin, and not its own count.": np.full(16, n // _GROUP),
            "Every group counts the first 64 elements of `x`.": counted(x[:_GROUP]) * n // _GROUP,
        }
        out = Output(counted(x), np.zeros(16, np.int32), mistakes, race_hint=shared)
        sizes: dict[str, Any] = {"global_size": n, "local_size": _GROUP}
        try_kernel(kernel, out, x, race_hint=same_bin, **sizes)
    advice = "Count in local memory first, and let 16 work-items of each group pass the counts on."
    usage = trace_kernel(kernel, out, x, **sizes)
    return limit_accesses(usage, "1,024 elements", "atomic", 256, advice)


@exercise
def keep_positive(kernel: Any) -> None:
    """`atomic_inc` returns the value from before: a place in `kept` that nobody else gets."""
    one_atomic = "Touch `count` with one atomic only, and use the value that it returns."
    same_place = "Two values get one place. Only what an atomic returns is a place of your own."
    for n, scale in ((12, 1), (1001, 1), (37, 1e-9)):
        x = floats(n) * scale
        x[3] = 0
        positive = np.sort(x[x > 0])
        mistakes = {
            "It keeps the zeros too, and 0 is not above 0.": np.array([np.sum(x >= 0)]),
            "It counts every element, also those that it does not keep.": np.array([n]),
        }
        kept = Output(positive, in_any_order=True, tolerance=0, race_hint=same_place)
        expected = np.array([len(positive)], np.int32)
        count = Output(expected, np.zeros(1, np.int32), mistakes, race_hint=one_atomic)
        try_kernel(kernel, kept, count, x, global_size=n)
