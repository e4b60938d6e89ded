"""Patterns in a wrong result. Each hint says what is so, and guesses at no cause."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from course.comparison import Comparison

_ENOUGH = 4  # a pattern in fewer elements may be chance


def exact_patterns(result: Comparison) -> Iterator[str]:
    """Those that account for the whole result, from the most specific down."""
    yield from _unwritten(result)
    if result.got.size >= _ENOUGH:
        yield from _misplaced(result)
        yield from _miscalculated(result)


def loose_patterns(result: Comparison, group_size: int | None) -> Iterator[str]:
    """Those that only say where it is wrong."""
    got, wrong = result.got, result.wrong
    if not np.isfinite(got[wrong]).all():
        yield "Some results are NaN or infinite."
    if got.size < _ENOUGH:
        return
    if np.ptp(result.expected) and not np.ptp(got):
        yield f"Every element is {got.flat[0]:g}. The result should depend on the work-item."
    if result.close(np.sort(got, None), np.sort(result.expected, None)).all():
        yield "The values are right, but some are in the wrong places."
    halo = 2  # the widest in the lessons
    inside = wrong[(slice(1, -1),) * 2] if wrong.ndim > 1 else wrong[halo:-halo]
    if inside.size >= _ENOUGH and not inside.any():
        yield "It is wrong only at the edges. What should happen there?"
    if group_size and got.ndim == 1 and len(wrong) > group_size:
        if not wrong[:group_size].any() and wrong[group_size:].mean() > 0.5:
            yield "Only the first work-group is right. What differs for the others?"
        places = np.flatnonzero(wrong)
        is_near_a_seam = (places + halo) % group_size < 2 * halo
        if len(places) > 2 and group_size >= 8 * halo and is_near_a_seam.all():
            yield "It is wrong only where work-groups meet. What do those work-items read?"


def _unwritten(result: Comparison) -> Iterator[str]:
    name, missed, size = result.name, np.flatnonzero(result.untouched), result.got.size
    if not len(missed):
        return
    if not result.starts_blank:  # then an element may have been written with what it held
        if len(missed) == result.wrong.sum() == size - missed[0] > 1:
            yield f"The last {len(missed):,} elements of `{name}` are unchanged. The rest is right."
        return
    if len(missed) == size - 1 > 1:
        yield f"Only one element of `{name}` was written. Each work-item needs an index of its own."
    if len(missed) < result.wrong.sum():
        return
    if missed.tolist() in ([0], [size - 1], [0, size - 1]):
        ends = " and the ".join("last" if each else "first" for each in missed)
        verb = "was" if len(missed) == 1 else "were"
        yield f"The {ends} element of `{name}` {verb} not written. The rest is right."
    if len(missed) == size - missed[0]:
        yield f"Only the first {missed[0]:,} of the {size:,} elements of `{name}` were written."
    yield f"What it writes is right, but it skips {len(missed):,} elements of `{name}`."


def _misplaced(result: Comparison) -> Iterator[str]:
    got, expected = result.got, result.expected
    if got.ndim > 1 and result.looks_like(expected.swapaxes(0, 1).reshape(got.shape)):
        yield (
            "The result is transposed. Dimension 0 counts columns, and the element in row `y` and "
            "column `x` is at `y * width + x`."
        )
    if got.ndim == 1 and result.looks_like(expected[::-1]):
        yield "The values are right, but in reverse order."
    if result.wrong.mean() > 0.5 and len(got) >= _ENOUGH:
        for ours, theirs, side in (
            (got[1:], expected[:-1], "late"),
            (got[:-1], expected[1:], "early"),
        ):
            if result.close(ours, theirs).all():
                yield f"Off by one: the right values come one place too {side}."


def _miscalculated(result: Comparison) -> Iterator[str]:
    got, expected = result.got.astype(np.float64), result.expected.astype(np.float64)
    if not np.ptp(got):
        return
    if result.looks_like(result.start + expected):
        yield f"The right values are added to what `{result.name}` held before, not stored over it."
    if result.looks_like(np.trunc(expected)):
        yield "The fractions are lost, as they are in an `int` or an integer division."
    excess = float(np.median(got - expected))
    if result.looks_like(expected + excess):
        yield f"Every element is too {'large' if excess > 0 else 'small'} by {abs(excess):.5g}."
    if expected.any():
        factor = float(np.median(got[expected != 0] / expected[expected != 0]))
        if result.looks_like(expected * factor):
            yield f"Every element is {factor:.5g} times what it should be."
    if len(np.unique(expected)) >= _ENOUGH and np.isfinite(got).all():
        factor, excess = np.polyfit(expected.ravel(), got.ravel(), 1)
        if result.looks_like(expected * factor + excess):
            yield f"Every element is {factor:.4g} times what it should be, plus {excess:.4g}."
