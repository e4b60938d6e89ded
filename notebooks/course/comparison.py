"""A kernel's output beside the expected one."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

UNWRITTEN = -7777  # what an output holds before the launch

_COLUMNS, _GRID_SIDE = 12, 6
_MARK = ' style="background-color:rgba(232,113,10,0.3)"'


@dataclass(frozen=True)
class Comparison:
    name: str
    got: Array
    expected: Array
    start: Array
    tolerance: float

    def close(self, got: Array, expected: Array) -> Array:
        if self.got.dtype.kind != "f":
            return np.asarray(got == expected)
        return np.isclose(got, expected, self.tolerance, self.tolerance, equal_nan=True)

    def looks_like(self, other: Array) -> bool:
        return other.shape == self.got.shape and bool(self.close(self.got, other).all())

    @cached_property
    def wrong(self) -> Array:
        return ~self.close(self.got, self.expected)

    @cached_property
    def starts_blank(self) -> bool:
        return bool((self.start == np.array(UNWRITTEN).astype(self.start.dtype)).all())

    @cached_property
    def untouched(self) -> Array:
        """Wrong, and still as it was before the launch."""
        return np.asarray(self.wrong & (self.got == self.start))

    @property
    def first(self) -> tuple[int, ...]:
        """The indices of the first wrong element."""
        return tuple(np.argwhere(self.wrong)[0].tolist())

    def element_name(self, at: tuple[int, ...]) -> str:
        return self.name + "".join(f"[{i}]" for i in at)

    def first_difference(self) -> str:
        at = self.first
        was = "was left as it was" if self.untouched[at] else f"is {self.got[at]:.7g}"
        return (
            f"{self.element_name(at)} {was}, and should be {self.expected[at]:.7g}. "
            f"Wrong: {self.wrong.sum():,} of {self.wrong.size:,}."
        )

    def table(self, inputs: Mapping[str, Array]) -> str:
        """HTML of the values around the first wrong one. Of three axes, it shows one channel."""
        first, shape = self.first, self.got.shape
        if len(shape) == 1:
            places = [(i,) for i in _around(first[0], shape[0], _COLUMNS)]
            rows = [_row("index", (_heading(i) for (i,) in places))]
            for name, array in inputs.items():
                if array.shape == shape and not array.dtype.names:
                    rows.append(_row(name, (_cell(array[at]) for at in places)))
            rows.append(_row("expected", (_cell(self.expected[at]) for at in places)))
            rows.append(_row(f"your {self.name}", map(self._your_cell, places)))
        else:
            ys, xs = (_around(first[axis], shape[axis], _GRID_SIDE) for axis in (0, 1))
            heads = [_heading(x) for x in xs]
            rows = [_row("expected", [*heads, _heading("yours"), *heads])]
            for y in ys:
                line = [(y, x, *first[2:]) for x in xs]
                expected = [_cell(self.expected[at]) for at in line]
                rows.append(_row(str(y), [*expected, _heading(y), *map(self._your_cell, line)]))
        return f'<table style="margin:8px 0 0 0">{"".join(rows)}</table>'

    def _your_cell(self, at: tuple[int, ...]) -> str:
        if self.untouched[at] and self.starts_blank:
            return f"<td{_MARK}>·</td>"
        return _cell(self.got[at], _MARK if self.wrong[at] else "")


def _around(index: int, length: int, count: int) -> range:
    start = max(0, min(index - count // 3, length - count))
    return range(start, min(start + count, length))


def _cell(value: Any, style: str = "") -> str:
    return f"<td{style}>{f'{value:.5g}' if value.dtype.kind == 'f' else value}</td>"


def _heading(label: object) -> str:
    """Not a `th`, which a sanitized export shows as a raw tag."""
    return f"<td><b>{escape(str(label))}</b></td>"


def _row(label: str, cells: Iterable[str]) -> str:
    return f"<tr>{_heading(label)}{''.join(cells)}</tr>"
