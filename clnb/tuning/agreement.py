"""Compare the results of launches, for tuning."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# By a float's size in bytes: room for a long sum that is added up in another order.
_TOLERANCES = {2: 2e-2, 4: 1e-4, 8: 1e-9}


class Results(NamedTuple):
    """The array arguments after a launch, by name. Some may be on the device."""

    arrays: Mapping[str, Any]
    written: frozenset[str]


class Agreement:
    """Sorts results into outcomes, and keeps the first results of each."""

    def __init__(self, tolerance: float | None) -> None:
        self.tolerance = tolerance
        self._outcomes: list[Results] = []

    def add(self, results: Results) -> int:
        """The number of the outcome that they agree with, which may be a new one."""
        for number, known in enumerate(self._outcomes):
            if not self._compare(results, known)[1]:
                return number
        self._outcomes.append(results)
        return len(self._outcomes) - 1

    def difference(self, one: int, other: int) -> tuple[str, str]:
        """The parameter in which two outcomes differ, and how."""
        first, second = self._outcomes[one], self._outcomes[other]
        found = self._compare(first, second)
        # The tolerance is relative to the second, so a near miss may show one way only.
        return found if found[1] else self._compare(second, first)

    def _compare(self, results: Results, reference: Results) -> tuple[str, str]:
        for name, array in results.arrays.items():
            if name in results.written | reference.written:
                pair = np.asarray(array), np.asarray(reference.arrays.get(name, ()))
                if found := difference(*pair, self.tolerance):
                    return name, found
        return "", ""


def difference(actual: NDArray[Any], expected: NDArray[Any], tolerance: float | None) -> str:
    """The first element that differs, in words, or nothing. Both are seen in C order."""
    if not expected.ndim:
        expected = np.broadcast_to(expected, actual.shape)
    if actual.size != expected.size:
        return f"its shape is {actual.shape}, not {expected.shape}"
    if set(actual.dtype.names or ()) != set(expected.dtype.names or ()):
        return f"its dtype is {actual.dtype}, not {expected.dtype}"
    actual, expected = np.atleast_1d(actual, expected.reshape(actual.shape))
    if actual.dtype.names:
        for field in actual.dtype.names:
            if found := difference(actual[field], expected[field], tolerance):
                return f"in .{field}, {found}"
        return ""
    differs = actual != expected
    if actual.dtype.kind in "fc" and differs.any():
        differs &= ~_are_close(actual, expected, tolerance)
    if not differs.any():
        return ""
    index = np.unravel_index(differs.argmax(), differs.shape)
    return f"[{', '.join(map(str, index))}] is {actual[index]!s}, not {expected[index]!s}"


def _are_close(
    actual: NDArray[Any], expected: NDArray[Any], tolerance: float | None
) -> NDArray[np.bool_]:
    if tolerance is None:  # that of the coarser type
        floats = [each.real.itemsize for each in (actual, expected) if each.dtype.kind in "fc"]
        tolerance = _TOLERANCES[min(*floats, 8)]
    with np.errstate(all="ignore"):
        is_rounded = np.can_cast(expected.dtype, actual.dtype, "same_kind") and (
            actual == expected.astype(actual.dtype)
        )
        expected = expected.astype(np.result_type(expected, np.float32))  # halves would overflow
        magnitudes = np.abs(expected[np.isfinite(expected) & (expected != 0)])
        # A sum that cancels is small, but its rounding error is as large as its neighbours'.
        floor = tolerance * float(np.median(magnitudes)) if magnitudes.size else 0.0
        close = np.abs(actual - expected) <= np.maximum(tolerance * np.abs(expected), floor)
    both_nan = np.isnan(actual) & np.isnan(expected)
    return np.asarray(close & np.isfinite(expected) | is_rounded | both_nan)
