"""Tell, from the pattern in a wrong result, what the mistake probably is."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from course.comparison import Array, Comparison

_ENOUGH = 4  # a pattern in fewer elements may be chance


def diagnose(result: Comparison, mistakes: Mapping[str, Array], group_size: int | None) -> str:
    """The exercise's own known mistakes come first, then patterns from the most specific down."""
    with np.errstate(all="ignore"):
        return next(_hints(result, mistakes, group_size))


def _hints(
    result: Comparison, mistakes: Mapping[str, Array], group_size: int | None
) -> Iterator[str]:
    if (result.got == result.start).all():
        yield f"Nothing in `{result.name}` changed. Is there a store to it, and is it reached?"
    yield from (hint for hint, wrong in mistakes.items() if result.looks_like(wrong))
    if result.got.size >= _ENOUGH:
        yield from _misplaced(result)
        if group_size and result.got.ndim == 1:
            yield from _by_group(result, group_size)
    yield from _unwritten(result)
    if not np.isfinite(result.got[result.wrong]).all():
        yield "Some results are NaN or infinite. Look for a division by 0, or a root of a negative."
    if result.got.size >= _ENOUGH:
        yield from _miscalculated(result)
        yield from _at_the_edges(result)
    yield "Work out the first wrong element on paper, and follow its work-item through your code."


def _misplaced(result: Comparison) -> Iterator[str]:
    got, expected = result.got, result.expected
    if got.ndim > 1 and result.looks_like(expected.swapaxes(0, 1).reshape(got.shape)):
        yield (
            "The result is transposed. Dimension 0 counts columns, and the element in row `y` and "
            "column `x` is at `y * width + x`."
        )
    if got.ndim == 1 and result.looks_like(expected[::-1]):
        yield "The values are right, but in reverse order."
    if result.wrong.mean() > 0.5:
        for ours, theirs, side in (
            (got[1:], expected[:-1], "late"),
            (got[:-1], expected[1:], "early"),
        ):
            if result.close(ours, theirs).all():
                yield f"Off by one: the right values come one place too {side}. Check the indices."


def _by_group(result: Comparison, size: int) -> Iterator[str]:
    wrong = result.wrong
    if len(wrong) <= size:
        return
    if not wrong[:size].any() and wrong[size:].mean() > 0.5:
        yield (
            "Only the first work-group is right. It is the only one whose local ids equal its "
            "global ids, so see where you need the one and where the other."
        )
    places = np.flatnonzero(wrong)
    if len(places) > 2 and size > _ENOUGH and np.isin(places % size, (0, size - 1)).all():
        yield "It is wrong only where work-groups meet. Those work-items need special care."


def _unwritten(result: Comparison) -> Iterator[str]:
    name, missed = result.name, np.flatnonzero(result.untouched)
    size = result.got.size
    if not len(missed):
        return
    if len(missed) == size - 1 > 1:
        yield f"Only one element of `{name}` was written. Each work-item needs an index of its own."
    if missed.tolist() == [size - 1]:
        yield f"The last element of `{name}` was not written. Is a bound off by one?"
    if missed.tolist() == [0]:
        yield f"The first element of `{name}` was not written. Indices start at 0."
    if len(missed) == size - missed[0]:
        yield f"Only the first {missed[0]:,} of the {size:,} elements of `{name}` were written."
    if len(missed) == result.wrong.sum():
        yield f"What it writes is right, but it skips {len(missed):,} elements of `{name}`."


def _miscalculated(result: Comparison) -> Iterator[str]:
    got, expected = result.got.astype(np.float64), result.expected.astype(np.float64)
    if result.looks_like(result.start + expected):
        yield f"It adds to what `{result.name}` held before. Assign with `=`, not `+=`."
    if result.looks_like(np.trunc(expected)):
        yield "The fractions are lost. Is there an `int`, or an integer division, on the way?"
    if np.ptp(expected) and not np.ptp(got):
        yield f"Every element is {got.flat[0]:g}. The result should depend on the work-item."
    excess = float(np.median(got - expected))
    if result.looks_like(expected + excess):
        yield f"Every element is too {'large' if excess > 0 else 'small'} by {abs(excess):.5g}."
    if expected.any():
        factor = float(np.median((got / expected)[expected != 0]))
        if result.looks_like(expected * factor):
            yield f"Every element is {factor:.5g} times what it should be."
    if result.close(np.sort(got, None), np.sort(expected, None)).all():
        yield "The values are right, but some are in the wrong places. Check the indices."


def _at_the_edges(result: Comparison) -> Iterator[str]:
    inside = result.wrong[(slice(1, -1),) * min(result.wrong.ndim, 2)]
    if inside.size >= _ENOUGH and not inside.any():
        yield "It is wrong only at the edges. What should happen there?"
