"""Lesson 5."""

from typing import Any

import numpy as np

import clnb
from course.answers import compare_entries
from course.checker import exercise
from course.trials import Output, floats, integers, try_kernel

QUIZ = """
kernel void quiz(global int* counts, constant int* limits, int n) {
    local int best[64];
    int recent[4];
    size_t l = get_local_id(0);
    for (int k = 0; k < 4; k++) recent[k] = limits[k];
    best[l] = recent[n];
    barrier(CLK_LOCAL_MEM_FENCE);
    counts[l] = best[n];
}"""
_QUESTIONS = {
    "counts": "The host binds a buffer for it, and the kernel writes to that.",
    "limits": "It is an argument, so the host binds a buffer for it. No flag is given.",
    "n": "It is passed by value, and is small. Where did lesson 3 put such arguments?",
    "best": "Vulkan names this class after those who share it.",
    "recent": "Careful: OpenCL's word `private` and SPIR-V's `Private` are not the same thing.",
}


@exercise
def classes(answer: Any) -> None:
    """Replace each `...` with a storage class in quotes, such as `"Input"`."""
    found = {row.name: row.vulkan_class for row in clnb.compile(QUIZ).storage_classes}
    compare_entries(answer, {name: found[name] for name in _QUESTIONS}, _QUESTIONS.__getitem__)


@exercise
def polynomial(kernel: Any) -> None:
    """Keep a private sum. From the last coefficient down, multiply it by `x[i]` and add one."""
    for n, count in ((8, 3), (200, 6), (8, 1)):
        x, c = floats(n) / 4, integers(count, high=9).astype(np.float32)
        mistakes = {"The coefficients are reversed: `c[0]` is the constant term.": np.polyval(c, x)}
        out = Output(np.polyval(c[::-1], x), mistakes=mistakes, tolerance=1e-3)
        try_kernel(kernel, out, x, c, count, global_size=n)


@exercise
def digit_sum(kernel: Any) -> None:
    """Who should own `sum`?"""
    x = integers(128, high=99999)
    expected = np.array([sum(map(int, str(each))) for each in x], np.int32)
    hint = "No barrier will help. How many copies of `sum` are there, and how many are needed?"
    try_kernel(kernel, Output(expected), x, race_hint=hint, global_size=128, local_size=64)


@exercise
def median5(kernel: Any) -> None:
    """Copy the row's five values into `float mine[5]`, sort that, and store its middle one."""
    for n in (8, 500):
        x = floats(n, 5)
        mistakes = {
            "That is the middle element before sorting.": x[:, 2],
            "That is the mean, not the median.": x.mean(1),
            "That is the fourth smallest. The middle of five has index 2.": np.sort(x)[:, 3],
        }
        try_kernel(kernel, Output(np.median(x, 1), mistakes=mistakes), x, global_size=n)
