"""Lesson 5."""

from functools import partial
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


def _nothing_to_share(kernel: Any, fault: clnb.KernelFault) -> str:
    if fault.variable in (arg.name for arg in kernel.args):
        return ""
    return (
        f"There is one copy of the `local` variable `{fault.variable}` for the whole group. These "
        "work-items have nothing to share, so no barrier is the cure: each needs a copy of its own."
    )


@exercise
def classes(answer: Any) -> None:
    """Replace each `...` with a storage class in quotes, such as `"Input"`."""
    found = {row.name: row.vulkan_class for row in clnb.compile(QUIZ).storage_classes}

    def hint(name: str) -> str:
        if answer[name] in ("global", "constant", "local", "private"):
            return "That is an address space of OpenCL C. Give Vulkan's storage class."
        if name == "recent" and answer[name] != "Private":
            return "It is an ordinary variable, which belongs to one call of the kernel."
        return _QUESTIONS[name]

    compare_entries(answer, {name: found[name] for name in _QUESTIONS}, hint)


@exercise
def polynomial(kernel: Any) -> None:
    """Keep a private sum. From the last coefficient down, multiply it by `x[i]` and add one."""
    for n, count in ((8, 3), (301, 6), (8, 1), (8, 2)):
        x, c = floats(n) / 4, integers(count, high=9).astype(np.float32) + 0.5
        mistakes = {
            "The coefficients are reversed: `c[0]` is the constant term.": np.polyval(c, x),
            "Every power is one too high: `c[0]` has no `x` with it.": np.polyval(c[::-1], x) * x,
            "Only the last term is kept. Add each one to the sum.": c[-1] * x ** (count - 1),
            "Each coefficient is multiplied by `x` once. `c[k]` needs it `k` times.": c.sum() * x,
            "The constant term, `c[0]`, is missing.": np.polyval(c[::-1], x) - c[0],
            "The term of the last coefficient is missing.": np.polyval(c[-2::-1], x),
        }

        def needs(i: int, count: int = count) -> list[Any]:
            return [[i] if count > 1 else [], range(count)]

        out = Output(np.polyval(c[::-1], x), mistakes=mistakes, tolerance=1e-3, needs=needs)
        try_kernel(kernel, out, x, c, count, extent=n, global_size=n)


@exercise
def digit_sum(kernel: Any) -> None:
    """Who should own `sum`?"""
    for n, high in ((128, 99999), (320, 2**31 - 1), (64, 20)):
        x = integers(n, low=0, high=high)
        sums = np.array([sum(map(int, str(each))) for each in x], np.int32)
        together = sums.reshape(-1, 64).sum(1).repeat(64)
        mistakes = {"Everyone gets the total of the whole group. Each needs its own sum.": together}
        out = Output(sums, mistakes=mistakes, needs=lambda i: [[i]])
        shared = partial(_nothing_to_share, kernel)
        try_kernel(kernel, out, x, race_hint=shared, global_size=n, local_size=64)


@exercise
def median5(kernel: Any) -> None:
    """Copy the row's five values into `float mine[5]`, sort that, and store its middle one."""
    for n in (8, 1001):
        x = floats(n, 5)
        mistakes = {
            "That is the middle element before sorting.": x[:, 2],
            "That is the mean, not the median.": x.mean(1),
            "That is the fourth smallest. The middle of five has index 2.": np.sort(x)[:, 3],
            "That is the second smallest. The middle of five has index 2.": np.sort(x)[:, 1],
            "That is the smallest. The middle of five has index 2.": x.min(1),
            "That is the largest. The middle of five has index 2.": x.max(1),
            "Each result is one of its row's values, but not always the middle one. Does the sort "
            "finish, and keep all five values?": (
                lambda got, x=x: (x == got[:, None]).any(1).all()
            ),
        }
        out = Output(np.median(x, 1), mistakes=mistakes, needs=lambda i: [range(5 * i, 5 * i + 5)])
        try_kernel(kernel, out, x, race_hint=partial(_nothing_to_share, kernel), global_size=n)
