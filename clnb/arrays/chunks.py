"""Reductions and scans in chunks: each pass combines a bounded run of terms into one total.

No total takes more than a few dozen additions in a row, so a float sum's error grows only with the
number of passes. The chunks depend on nothing but the layout and the kind of device.
"""

from __future__ import annotations

import math
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnb.arrays.c_types import BOOL, DOUBLE, HALF, DType, c_name, converted, widened
from clnb.arrays.generated import Template, aligned, kernel_text, require_types, run
from clnb.interface.macros import macro_text
from clnb.runtime.arrays import DeviceArray
from clnb.runtime.context import DeviceContext
from clnb.runtime.storage.layouts import Layout, Sizes

_TERMS_IN_TURN = 8  # as the kernels have it
_FEWEST_TURNS, _MOST_TURNS = 4, 32
_WARP, _WIDEST_GROUP = 32, 256
_GPU_WORK_ITEMS, _SOFTWARE_WORK_ITEMS = 1 << 19, 1 << 12  # that keep the device busy
_HOST_TOTALS = 1 << 14  # numpy combines this many sooner than another launch would
_COMBINATIONS: dict[np.ufunc, str] = {
    np.add: "(U)a + (U)b",  # integers wrap round, which C allows only to unsigned ones
    np.logical_or: "a | b",
    np.logical_and: "a & b",
    np.minimum: "a < b || a != a ? a : b",
    np.maximum: "a > b || a != a ? a : b",
}


class Terms(NamedTuple):
    """What is combined: an array's elements, or the products of two arrays', as `dtype`.

    The factors are broadcast to `shape`, which is not empty. The `axes` go, and the others stay.
    """

    combination: np.ufunc
    dtype: DType
    factors: tuple[DeviceArray, ...]
    shape: Sizes
    axes: Sizes


class _Pass(NamedTuple):
    """How one launch divides its work. Its totals have the shape (chunks, *kept_shape)."""

    groups: tuple[Sizes, Sizes]  # the axes that stay, and those that go
    kept_shape: Sizes
    results: int
    length: int  # how many terms each result has
    chunk: int
    chunks: int
    width: int  # how many work-items share a chunk


def reduce_to_array(terms: Terms) -> DeviceArray:
    """The results, in the type of the totals, which has at least 32 bits."""
    totals = _totals_on_device(terms, _divide(terms))
    return totals[0, ...] if len(totals) == 1 else reduce_to_array(_along_chunks(terms, totals))


def reduce_to_number(terms: Terms) -> Any:
    """For terms with one result. A float comes as a double."""
    division = _divide(terms)
    if division.chunks > _HOST_TOTALS:
        return reduce_to_number(_along_chunks(terms, _totals_on_device(terms, division)))
    totals = np.empty(division.chunks, widened(terms.dtype))
    _launch("reduce", terms, division, totals)
    with np.errstate(all="ignore"):
        return terms.combination.reduce(totals, dtype=DOUBLE if totals.dtype.kind == "f" else None)


def scan(terms: Terms) -> DeviceArray:
    """The running totals along the axes, in the terms' shape and dtype."""
    division, home = _divide(terms), terms.factors[0]
    if division.chunks > 1:
        totals = scan(_along_chunks(terms, _totals_on_device(terms, division)))
    else:
        totals = home._new((1,), widened(terms.dtype))  # which is never read
    result = home._new(terms.shape, terms.dtype)
    _launch("scan", terms, division, totals, y=result)
    return result


def _along_chunks(terms: Terms, totals: DeviceArray) -> Terms:
    return Terms(terms.combination, totals.dtype, (totals,), totals.shape, (0,))


def _totals_on_device(terms: Terms, division: _Pass) -> DeviceArray:
    totals = terms.factors[0]._new((division.chunks, *division.kept_shape), widened(terms.dtype))
    _launch("reduce", terms, division, totals)
    return totals


def _divide(terms: Terms) -> _Pass:
    last = terms.factors[-1]
    return _division(last._context, last._layout, terms.shape, terms.axes)


@lru_cache(1024)
def _division(context: DeviceContext, layout: Layout, shape: Sizes, axes: Sizes) -> _Pass:
    kept = tuple(axis for axis in range(len(shape)) if axis not in axes)
    results, count = (math.prod(shape[axis] for axis in each) for each in (kept, axes))
    strides = layout.broadcast(shape).strides
    between_results, between_terms = (
        min((abs(strides[axis]) for axis in each if shape[axis] > 1), default=0)
        for each in (kept, axes)
    )
    # Neighbouring work-items should read neighbouring memory.
    if count < 2 * _WARP or (results >= _WARP and between_results < between_terms):
        width, turns = 1, _MOST_TURNS
    else:
        widest = min(_WIDEST_GROUP, 1 << context.limits.group_size.bit_length() - 1)
        width = _WARP if count < widest * _TERMS_IN_TURN else widest
        wanted = _SOFTWARE_WORK_ITEMS if context.adapter.kind == "software" else _GPU_WORK_ITEMS
        turns = -(-results * count // (wanted * _TERMS_IN_TURN))
        turns = min(max(turns, _FEWEST_TURNS), _MOST_TURNS)
    chunk, kept_shape = width * _TERMS_IN_TURN * turns, tuple(shape[axis] for axis in kept)
    return _Pass((kept, axes), kept_shape, results, count, chunk, -(-count // chunk), width)


def _launch(
    kernel: str,
    terms: Terms,
    division: _Pass,
    totals: DeviceArray | NDArray[Any],
    **written: DeviceArray,
) -> None:
    given, width = tuple(each.dtype for each in terms.factors), division.width
    require_types(terms.factors[0]._context, terms.dtype, *given)
    run(
        _template(kernel, terms.combination, terms.dtype, given, width),
        {**written, **dict(zip("ab", map(aligned, terms.factors), strict=False))},
        terms.shape,
        division.groups,
        global_size=division.results * division.chunks * width,
        local_size=width if width > 1 else None,
        leading=(totals, division.results, division.length, division.chunk),
    )


@cache
def _template(
    kernel: str, combination: np.ufunc, dtype: DType, given: tuple[DType, ...], width: int
) -> Template:
    total = widened(dtype)
    wrapping = np.dtype(f"u{total.itemsize}") if total.kind == "i" else total
    seen_as = total if dtype == HALF else dtype
    factors = (
        f"(U){converted(f'READ_{name}(result, k)', source, seen_as)}"
        for name, source in zip("ab", given, strict=False)
    )
    preamble = [
        f"typedef {c_name(total)} T;",
        f"typedef {c_name(wrapping)} U;",
        f"#define WIDTH {width}",
        f"#define IDENTITY ((T){macro_text(_identity(combination, total), 'IDENTITY')})",
        f"#define TERM(result, k) ((T)({' * '.join(factors)}))",
        f"T combine(T a, T b) {{ return {_COMBINATIONS[combination]}; }}",
    ]
    parameters = "T* totals", "INDEX results", "INDEX count", "INDEX chunk"
    return Template(kernel, "\n".join(preamble), kernel_text(f"{kernel}.cl"), parameters)


def _identity(combination: np.ufunc, dtype: DType) -> float:
    if combination.identity is not None:
        return int(combination.identity)
    low, high = (
        (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    )
    return high if combination is np.minimum else low


def summing(dtype: DType) -> np.ufunc:
    """In numpy, bools add up to whether any is true."""
    return np.logical_or if dtype == BOOL else np.add
