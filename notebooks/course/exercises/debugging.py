"""Lesson 13."""

from collections.abc import Callable
from itertools import groupby
from typing import Any

import numpy as np

from course.checker import exercise
from course.trials import Array, Output, floats, integers, limit_accesses, trace_kernel, try_kernel

_GROUP = 16
_EXP_LIMIT = 80  # within this, exp of a float neither overflows nor vanishes


@exercise
def longest_run(kernel: Any) -> None:
    """Step to the end of a wrong work-item, and compare `run` with `best`."""
    for rows, n, kinds in ((8, 6, 2), (100, 9, 3), (5, 1, 2), (40, 2, 2), (70, 40, 2), (3, 300, 1)):
        x = integers(rows, n, high=kinds)
        runs = [[len(list(run)) for _, run in groupby(row)] for row in x]
        longest = np.array([max(each) for each in runs], np.int32)
        mistakes = {
            "It is wrong just where the longest run is the last of its row.": np.array(
                [max(each[:-1], default=1) for each in runs]
            ),
            "It gives the length of each row's last run, not of its longest.": np.array(
                [each[-1] for each in runs]
            ),
        }
        try_kernel(kernel, Output(longest, mistakes=mistakes), x, n, global_size=rows)


@exercise
def slope(kernel: Any) -> None:
    """Find the write that filled the tile's cell, and see which element of `x` it read."""
    for groups in (3, 1, 8):
        x = floats(groups * _GROUP) + 10 * np.arange(groups * _GROUP, dtype=np.float32)
        padded = np.pad(x, 1, "edge")
        left, right, is_first = padded[:-2], padded[2:], np.arange(len(x)) % _GROUP == 0
        mistakes = {
            "The first work-item of every group subtracts `x[0]`.": (
                right - np.where(is_first, x[0], left)
            ),
            "The first work-item of every group subtracts its own element.": (
                right - np.where(is_first, x, left)
            ),
        }
        out = Output(right - left, mistakes=mistakes)
        try_kernel(kernel, out, x, global_size=len(x), local_size=_GROUP)


@exercise
def softmax(kernel: Any) -> None:
    """Find the row's greatest score first."""
    mild = floats(8, 4) / 2
    levels = np.float32([0, 100, 1000, 0, -200, -5000, 1e6, -1e6])[:, None]
    spikes = floats(70, 7) + 900 * np.resize(np.eye(7, dtype=np.float32), (70, 7))
    extremes = np.float32([[-1e38] * 2, [1e38, -1e38], [1e38] * 2])
    for scores in (mild, mild + levels, spikes, -spikes, levels, floats(3, 100), extremes):
        weights = np.exp(scores.astype(np.float64) - scores.max(1, keepdims=True))
        shares = (weights / weights.sum(1, keepdims=True)).astype(np.float32)
        is_low, is_far = scores.max(1) < -_EXP_LIMIT, abs(scores).max(1) > _EXP_LIMIT
        mistakes = {
            "It is wrong only in rows whose scores are all very low. What is `total` there?": (
                _wrong_only_in(is_low, shares)
            ),
            "It is right for small scores, and wrong in rows with a very high or very low one. "
            "A `float`'s `exp` is infinite above about 88, and 0 below about -104.": (
                _wrong_only_in(is_far, shares)
            ),
        }
        rows, n = scores.shape
        try_kernel(kernel, Output(shares, mistakes=mistakes), scores, n, global_size=rows)


def _wrong_only_in(rows: Array, expected: Array) -> Callable[[Array], bool]:
    return lambda got: np.allclose(got[~rows], expected[~rows], 1e-4, 1e-4)


@exercise
def centre(kernel: Any) -> str:
    """How many different means does one work-item need, and how many does it work out?"""
    for rows, n in ((4, 5), (70, 1), (3, 257), (64, 100)):
        x = floats(rows, n) + integers(rows, 1).astype(np.float32)
        mistakes = {
            "It subtracts the first row's mean from every row.": x - x[0].mean(),
            "It subtracts the row's sum, not its mean.": x - x.sum(1, keepdims=True),
            "The mean loses its fraction, as it does in an `int`.": (
                x - np.trunc(x.mean(1, keepdims=True))
            ),
        }
        out = Output(x - x.mean(1, keepdims=True), mistakes=mistakes)
        try_kernel(kernel, out, x, n, global_size=rows)
    usage = trace_kernel(kernel, out, x, n, global_size=rows)
    advice = "Profile it: which line runs most often, and what makes it run?"
    return limit_accesses(usage, f"{rows} rows of {n}", "read", 3 * x.size, advice)
