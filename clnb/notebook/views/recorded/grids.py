"""Values as a grid of cells, in which the odd ones are marked."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnb.recording.values import Contents

NOT_FINITE = re.compile(r"(?<![.\w])(nan|inf)\b")  # in a value's text
_POINTER_OFFSET = re.compile(r" ([+-]) (\d+)$")
_FEWEST_TO_COMPARE = 5
_MOST_OFF_PATTERN = 0.25  # of the cells; with more, there is no pattern
_FAR_OUT = 12  # from the median, in interquartile ranges
_GAP = 4  # times as far out as any of the rest, so that a long tail is not marked
_FLOAT_NOISE = 1e-6  # of the greatest value
_NAMED_CELLS = 3


class Cell(NamedTuple):
    name: str  # whose or which it is
    text: str
    short: str = ""
    kind: str = "plain"  # or "absent", "unset", "invalid", "odd", "true" or "false"
    number: float | None = None
    is_exact: bool = True


def value_cell(name: str, contents: Contents, prefix: str = "") -> Cell:
    text = contents.text()
    if text == "?":
        return Cell(name, f"{prefix}unset", "?", "unset")
    if contents.type.kind != "scalar":
        kind = "invalid" if NOT_FINITE.search(text) else "plain"
        return Cell(name, prefix + text, "…", kind)
    value = contents.value
    if isinstance(value, str):  # a pointer
        match = _POINTER_OFFSET.search(value)
        offset = int(match[1] + match[2]) if match else 0
        if value == "null":
            return Cell(name, prefix + text, text)
        return Cell(name, prefix + text, f"{offset:+}", number=offset)
    number, is_exact = float(value), value.dtype.kind != "f"
    if not math.isfinite(number):
        return Cell(name, prefix + text, text, "invalid")
    return Cell(name, prefix + text, _short_text(value.item()), number=number, is_exact=is_exact)


def _short_text(number: float) -> str:
    """In five characters, for nearly all values."""
    if number == int(number) and -10_000 < number < 100_000:
        return str(int(number))
    texts = (re.sub(r"e\+?(-?)0*", r"e\1", f"{number:.{digits}g}") for digits in (4, 3, 2, 1))
    return next((each for each in texts if len(each) <= 5), f"{number:.0e}")


def describe_grid(cells: Sequence[Cell], width: int) -> dict[str, Any]:
    """`width` is the length of the data's own rows. A long one is wrapped when it is drawn."""
    numbers = np.full(-(-len(cells) // width) * width, np.nan)
    numbers[: len(cells)] = [np.nan if each.number is None else each.number for each in cells]
    with np.errstate(all="ignore"):  # doubles may be so large that their differences overflow
        is_odd = _odd_ones(numbers.reshape(-1, width), all(c.is_exact for c in cells)).ravel()
        usual = numbers[np.isfinite(numbers) & ~is_odd]
        low, high = (usual.min(), usual.max()) if len(usual) else (0, 0)
        levels = np.nan_to_num((numbers - low) / (high - low), nan=0.3).clip(0, 1).round(2)
    cells = [c._replace(kind="odd") if odd else c for c, odd in zip(cells, is_odd, strict=False)]
    is_strip = width == len(cells) or width > 64
    return {
        "columns": min(len(cells), 16 if len(cells) <= 256 else 32) if is_strip else width,
        "is_strip": is_strip,
        "cells": [
            (each.name, each.text, each.short, each.kind, None if each.number is None else level)
            for each, level in zip(cells, levels.tolist(), strict=False)
        ],
        "remarks": _remarks(cells),
    }


def _odd_ones(values: NDArray[np.float64], is_exact: bool) -> NDArray[np.bool_]:
    """The few that are off a plane on which the rest lie, or else those far from the rest."""
    is_known = np.isfinite(values)
    known = values[is_known]
    if len(known) < _FEWEST_TO_COMPARE:
        return np.zeros_like(is_known)
    residuals = values.copy()
    for axis, positions in enumerate(np.indices(values.shape)):
        slopes = np.diff(values, axis=axis)
        if np.isfinite(slopes).any():
            residuals -= np.median(slopes[np.isfinite(slopes)]) * positions
    # A slope's rounding error adds up along a row.
    noise = 0 if is_exact else _FLOAT_NOISE * np.median(abs(known)) * max(values.shape)
    is_off: NDArray[np.bool_] = abs(residuals - np.median(residuals[is_known])) > noise
    if is_off.sum() <= _MOST_OFF_PATTERN * len(known):
        return is_off
    lower, median, upper = np.quantile(known, [0.25, 0.5, 0.75])
    distances = np.sort(abs(known - median))
    is_after_gap = distances[1:] > np.maximum(_FAR_OUT * (upper - lower), _GAP * distances[:-1])
    if upper == lower or not is_after_gap.any():
        return np.zeros_like(is_known)
    is_far: NDArray[np.bool_] = abs(values - median) > distances[is_after_gap.argmax()]
    return is_far


def _remarks(cells: Sequence[Cell]) -> list[tuple[str, str]]:
    remarks = []
    for kind, title in (("invalid", "Not valid"), ("odd", "Unlike the rest"), ("unset", "Unset")):
        if names := [each.name for each in cells if each.kind == kind]:
            more = f" and {len(names) - _NAMED_CELLS:,} more" if names[_NAMED_CELLS:] else ""
            listed = "all" if len(names) == len(cells) else ", ".join(names[:_NAMED_CELLS]) + more
            remarks.append((kind, f"{title}: {listed}"))
    return remarks
