"""Lesson 14."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any
from unittest import mock

import numpy as np

import clnb
from course.checker import exercise, started
from course.trials import Array, Output, floats, integers, try_kernel
from course.verdicts import NotYet

_download = clnb.DeviceArray.get  # the checker's own downloads do not count


@contextmanager
def _downloads() -> Iterator[list[int]]:
    """How many elements each download had. An animation may be playing on another thread."""
    sizes: list[int] = []
    thread = threading.current_thread()

    def get(array: clnb.DeviceArray, *args: Any, **named: Any) -> Array:
        if threading.current_thread() is thread:
            sizes.append(array.size)
        return _download(array, *args, **named)

    with mock.patch.object(clnb.DeviceArray, "get", get):
        yield sizes


@exercise
def drift(kernel: Any) -> None:
    """A work-item writes only its own cell. What stays there, and what arrives from the left?"""
    for height, width, wind in ((3, 5, 0.25), (7, 4, 0.875), (2, 1, 0.5), (20, 70, 0.125)):
        now = abs(floats(height, width)) + 1
        kept, left = (1 - wind) * now, np.roll(now, 1, 1)
        is_edge = np.arange(width) == 0
        mistakes = {
            "The smoke moves to the left. A cell gets what its left neighbour hands on.": (
                kept + wind * np.roll(now, -1, 1)
            ),
            "The smoke moves down. Dimension 0 counts columns.": kept + wind * np.roll(now, 1, 0),
            "Each cell keeps the share `wind`, which is the share that it should hand on.": (
                wind * now + (1 - wind) * left
            ),
            "Each cell gets its neighbour's share, but also keeps all its own smoke.": (
                now + wind * left
            ),
            "Each cell gives up its share, but gets none from its neighbour.": kept,
            "Nothing comes in at the left edge.": kept + wind * np.where(is_edge, 0, left),
            "The left edge gets its own smoke, and not that of the right edge.": (
                kept + wind * np.where(is_edge, now, left)
            ),
            "What leaves the right edge comes in one row further down.": (
                kept + wind * np.roll(now, 1)
            ),
        }

        def needs(y: int, x: int, width: int = width) -> list[list[int]]:
            return [[y * width + x, y * width + (x - 1) % width]]

        out = Output(
            kept + wind * left,
            mistakes=mistakes,
            needs=needs,
            race_hint="Let each work-item write only its own cell, and read its neighbour's.",
        )
        try_kernel(kernel, out, now, wind, global_size=(width, height))


@exercise
def largest_change(function: Any) -> None:
    """Device arrays have `-`, `abs` and `.max()`."""
    results, slips = [], []
    for shape, jump, at in (((30, 40), -50, 0), ((64, 21), 40, -1), ((30, 40), -30, 617)):
        before, change = floats(*shape, seed=1), floats(*shape, seed=2)
        change.flat[at] = jump
        got = _change_found(function, before + change, before)
        results.append((got, abs(jump)))
        slips.append(
            {
                "It finds the largest rise, and misses a fall.": change.max(),
                "It finds the largest fall, and misses a rise.": -change.min(),
                "It adds the changes up. Only the largest counts.": abs(change).sum(),
                "That is the mean change, not the largest.": abs(change).mean(),
                "That is the change in the largest value, not the largest change of a cell.": abs(
                    (before + change).max() - before.max()
                ),
            }
        )
    for got, expected in results:
        if not np.isclose(got, expected):
            gots = [each for each, _ in results]
            fits = (hint for hint in slips[0] if np.allclose(gots, [each[hint] for each in slips]))
            details = f"It gave {got:g}, where the largest change was {expected}."
            raise NotYet(next(fits, "That is not the largest change of a cell."), details)


def _change_found(function: Any, now: Array, before: Array) -> float:
    arrays = clnb.to_device(now), clnb.to_device(before)
    with _downloads() as sizes:
        got = started(function(*arrays))
    for name, array, held in zip(("now", "before"), arrays, (now, before), strict=True):
        if not np.array_equal(array, held):
            raise NotYet(f"It changes `{name}`, which the simulation still needs.")
    if not isinstance(got, Real):
        raise NotYet(f"It should return one number, not a `{type(got).__name__}`.")
    if sum(sizes) >= now.size:
        raise NotYet(
            f"It downloads {sum(sizes):,} values, for grids of {now.size:,}. Use the device "
            "array's own operators and methods, so that only the answer comes back."
        )
    return float(got)


class _Wave:
    """Stands for the kernel, and looks at the arrays of each call."""

    def __init__(self, start: Array) -> None:
        self.states = [start.copy(), start.copy()]

    @property
    def steps(self) -> int:
        return len(self.states) - 2

    def __call__(self, next: Any, now: Any, before: Any) -> None:
        call, states = f"In step {self.steps + 1},", self.states
        for name, array in (("next", next), ("now", now), ("before", before)):
            if not isinstance(array, clnb.DeviceArray):
                raise NotYet(f"{call} `{name}` is a `{type(array).__name__}`, not a device array.")
            if (array.shape, array.dtype) != (states[0].shape, states[0].dtype):
                raise NotYet(f"{call} `{name}` does not have the shape and dtype of `start`.")
        inputs = ("now", now, self.steps), ("before", before, self.steps - 1)
        for name, array, wanted in inputs:
            if not np.array_equal(held := _download(array), states[wanted + 1]):
                raise NotYet(f"{call} `{name}` should hold {self.mismatch(wanted, held)}.")
        states.append(3 * states[-1] + states[-2])
        next.set(states[-1])
        for name, array, wanted in inputs:
            if not np.array_equal(_download(array), states[wanted + 1]):
                raise NotYet(f"{call} `next` and `{name}` are the same array. That is a race.")

    def mismatch(self, wanted: int, held: Array) -> str:
        """Names the state after that many steps, and the one that is held in its place."""

        def name(steps: int) -> str:
            return f"the result of step {steps}" if steps > 0 else "`start`"

        found = (i - 1 for i, state in enumerate(self.states) if np.array_equal(state, held))
        steps = next(found, None)
        return f"{name(wanted)}, but it holds {'other values' if steps is None else name(steps)}"


@exercise
def leapfrog(function: Any) -> None:
    """Make three device arrays, and after each step move the three names round."""
    for count, shape in ((4, (6, 5)), (5, (40,)), (9, (3, 7)), (1, (6, 5)), (0, (4, 4))):
        start = integers(*shape, seed=count).astype(np.float32)
        wave = _Wave(start)
        with _downloads() as sizes:
            got = started(function(wave, start, count))
        if wave.steps != count:
            raise NotYet(f"With a `count` of {count}, it takes {wave.steps} steps.")
        if not isinstance(got, np.ndarray):
            raise NotYet(f"It should return a numpy array, not a `{type(got).__name__}`.")
        if not np.array_equal(got, wave.states[-1]):
            raise NotYet(f"What it returns should hold {wave.mismatch(count, got)}.")
        if len(sizes) > 1:
            raise NotYet(f"The result is right, but it downloads {len(sizes)} times, not once.")
