"""Lesson 15."""

from typing import Any

import numpy as np

import clnb
from course.answers import compare_entries
from course.checker import exercise
from course.trials import Output, floats, need_kernel, try_kernel
from course.verdicts import NotYet

_TARGET = "android"

BLEND = """kernel void blend(global float* out, global const float* in, float weight, int n) {
    size_t i = get_global_id(0);
    if (i < n) out[i] += weight * in[i];
}"""
_BUFFERS = "global float* out, global const float* in"
# Each change to BLEND, as the old text and the new, and a question about it.
_CHANGES = {
    "rename": ("weight", "share", "Does a host find a value by its name, or by its place?"),
    "swap_buffers": (
        _BUFFERS,
        "global const float* in, global float* out",
        "Which buffer gets binding 0?",
    ),
    "weight_first": (
        f"{_BUFFERS}, float weight",
        f"float weight, {_BUFFERS}",
        "Write down the bindings and the offsets, before and after.",
    ),
    "n_first": (
        f"{_BUFFERS}, float weight, int n",
        f"int n, {_BUFFERS}, float weight",
        "Which of the two by-value arguments is at offset 0?",
    ),
    "int_weight": ("float weight", "int weight", "The host still sends the bits of a `float`."),
    "use_double": ("weight * in[i]", "0.1 * weight * in[i]", "What does the module now require?"),
}

RELEASE_1 = """typedef struct { float gain; float bias; } Tone;

kernel void adjust(global float* y, global const float* x, Tone tone) {
    size_t i = get_global_id(0);
    y[i] = tone.gain * x[i] + tone.bias;
}"""


def _build_for_target(kernel: clnb.Kernel) -> clnb.Program:
    try:
        return clnb.compile(kernel.source, "-w", target=_TARGET)
    except clnb.CompileError as error:
        reasons = "\n".join(each.message for each in error.diagnostics)
        raise NotYet(f"Its source does not build for `{_TARGET}`:", reasons) from None


@exercise
def flip_rows(kernel: Any) -> None:
    """Let one work-item swap the two elements of a pair."""
    for rows, n, group in ((2, 6, 4), (3, 7, 4), (2, 1, 8), (3, 301, 64), (2, 5000, 128)):
        x = floats(rows, n) + 20 * np.arange(n, dtype=np.float32)
        out = Output(x[:, ::-1].copy(), x, tolerance=0)
        race_hint = "Let one work-item own both elements of a pair, and swap each pair once."
        sizes = {"global_size": rows * group, "local_size": group}
        try_kernel(kernel, out, n, race_hint=race_hint, **sizes)
    _build_for_target(kernel)


@exercise
def effects(answer: Any) -> None:
    """Buffers take bindings in their order, and by-value arguments take offsets in theirs."""
    old = clnb.compile(BLEND)
    expected = {
        name: "breaks" if clnb.diff(old, clnb.compile(BLEND.replace(was, now))).breaks else "safe"
        for name, (was, now, _) in _CHANGES.items()
    }

    def hint(name: str) -> str:
        is_an_answer = isinstance(answer[name], str) and answer[name] in ("safe", "breaks")
        return _CHANGES[name][2] if is_an_answer else 'Write `"safe"` or `"breaks"`.'

    compare_entries(answer, expected, hint)


@exercise
def adjust(kernel: Any) -> None:
    """Put the buffers, and the struct's fields, back in the order of release 1."""
    new = _build_for_target(need_kernel(kernel))
    changes = clnb.diff(clnb.compile(RELEASE_1, target=_TARGET), new)
    if changes.breaks:
        rows = (f"{row.argument or row.kernel}: {row.change}" for row in changes if row.breaks)
        raise NotYet("It would break a host of release 1:", "\n".join(rows))
    places = [[(arg.kind, arg.binding) for arg in each.args] for each in (kernel, new["adjust"])]
    if places[0] != places[1]:
        raise NotYet("An option on the cell's first line moves its arguments.")
    for n, gain, bias in ((12, 0.125, 0.5), (300, -0.25, 0.75)):
        x = floats(n)
        mistakes = {
            "The interface is as it was, but the results are no longer kept between 0 and 1.": (
                gain * x + bias
            ),
            "It multiplies by the host's bias, and adds its gain.": (bias * x + gain).clip(0, 1),
        }
        # By place, as a host gives them: the struct may stand anywhere among the parameters.
        given = {0: Output((gain * x + bias).clip(0, 1), mistakes=mistakes), 1: x}
        args = [given.get(arg.binding, (gain, bias)) for arg in kernel.args[:3]]
        try_kernel(kernel, *args, global_size=n)
