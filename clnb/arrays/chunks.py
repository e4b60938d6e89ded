"""Reductions and scans in chunks: each pass combines a bounded run of terms into one total.

No total takes more than a few dozen additions in a row, so a float sum's error grows only with the
number of passes. The chunks depend on nothing but the layout and the kind of device.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnb.arrays.c_types import (
    BOOL,
    DOUBLE,
    DOUBLE_COMPLEX,
    HALF,
    DType,
    c_name,
    converted,
    widened,
)
from clnb.arrays.generated import (
    Plan,
    Template,
    kernel_text,
    new_form,
    plan,
    require_types,
)
from clnb.interface.macros import macro_text
from clnb.runtime.arrays import DeviceArray
from clnb.runtime.storage.forms import ArrayForm
from clnb.runtime.storage.layouts import Sizes
from clnb.runtime.storage.storage import Storage

_TERMS_IN_TURN = 8  # as the kernels have it
_LOCAL_TOTALS = 11  # that a scan keeps for each work-item
_FEWEST_TURNS, _MOST_TURNS = 4, 32
_WARP, _WIDEST_GROUP = 32, 256
_GPU_WORK_ITEMS, _SOFTWARE_WORK_ITEMS = 1 << 18, 1 << 12  # that keep the device busy
_HOST_TOTALS = 1 << 14  # numpy combines this many sooner than another launch would
_ON_HOST = {"f": DOUBLE, "c": DOUBLE_COMPLEX}
_COMBINATIONS: dict[np.ufunc, str] = {
    np.add: "(U)a + (U)b",  # integers wrap round, which C allows only to unsigned ones
    np.logical_or: "a | b",
    np.logical_and: "a & b",
    np.minimum: "a < b || a != a ? a : b",
    np.maximum: "a > b || a != a ? a : b",
}


class Terms(NamedTuple):
    """What is combined: an array's elements, or the products of two arrays', as `dtype`.

    The factors are aligned, and broadcast to `shape`, which is not empty. The `axes` go, and the
    others stay.
    """

    combination: np.ufunc
    dtype: DType
    factors: tuple[ArrayForm, ...]
    shape: Sizes
    axes: Sizes


class _Pass(NamedTuple):
    """How one launch divides its work."""

    groups: tuple[Sizes, Sizes]  # the axes that stay, and those that go
    totals: ArrayForm  # with an axis for the chunks, and then those that stay
    results: int
    length: int  # how many terms each result has
    chunk: int
    chunks: int
    width: int  # how many work-items share a chunk


def reduce_to_array(terms: Terms, *factors: DeviceArray) -> DeviceArray:
    """The results, in the type of the totals, which has at least 32 bits."""
    totals = _totals_on_device(terms, factors)
    if len(totals) == 1:
        return totals.reshape(totals.shape[1:])
    return reduce_to_array(_along_chunks(terms, totals), totals)


def reduce_to_number(terms: Terms, *factors: DeviceArray) -> Any:
    """For terms with one result. A float comes as a double."""
    division, launch = _plan("reduce", terms)
    if division.chunks > _HOST_TOTALS:
        on_device = _totals_on_device(terms, factors)
        return reduce_to_number(_along_chunks(terms, on_device), on_device)
    totals, values = _totals_on_host(division.totals)
    with totals._context.lock():
        totals._status.incidents = ()  # an earlier reduction's
        launch.run(totals, *factors)
        totals._storage.settle()
        values = values.astype(_ON_HOST.get(values.dtype.kind, values.dtype))
    return terms.combination.reduce(values)


@lru_cache(16)
def _totals_on_host(form: ArrayForm) -> tuple[DeviceArray, NDArray[Any]]:
    """Two views of host memory. Written over the bus, totals arrive sooner than by a copy."""
    storage = Storage(form.context, form.storage_bytes, in_host_memory=True)
    values = storage.span.view(math.prod(form.layout.shape), form.layout.dtype)
    return DeviceArray._over(storage, form.layout), values


def scan(terms: Terms, array: DeviceArray) -> DeviceArray:
    """The running totals along the axes, in the terms' shape and dtype."""
    result = array._new(terms.shape, terms.dtype)
    division, launch = _plan("scan", terms, result._form)
    if division.chunks > 1:
        totals = _totals_on_device(terms, [array])
        totals = scan(_along_chunks(terms, totals), totals)
    else:
        totals = array._new((1,), widened(terms.dtype))  # which is never read
    launch.run(totals, array, result)
    return result


def _along_chunks(terms: Terms, totals: DeviceArray) -> Terms:
    return Terms(terms.combination, totals.dtype, (totals._form,), totals.shape, (0,))


def _totals_on_device(terms: Terms, factors: Sequence[DeviceArray]) -> DeviceArray:
    division, launch = _plan("reduce", terms)
    totals = DeviceArray._of_form(division.totals)
    launch.run(totals, *factors)
    return totals


def _divide(terms: Terms) -> _Pass:
    """The strides of the last factor decide."""
    context, layout = terms.factors[-1].context, terms.factors[-1].layout
    shape, axes = terms.shape, terms.axes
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
        room = context.limits.local_bytes // (_LOCAL_TOTALS * widened(terms.dtype).itemsize)
        widest = 1 << min(_WIDEST_GROUP, context.limits.group_size, room).bit_length() - 1
        width = _WARP if count < widest * _TERMS_IN_TURN else widest
        wanted = _SOFTWARE_WORK_ITEMS if context.adapter.kind == "software" else _GPU_WORK_ITEMS
        turns = -(-results * count // (wanted * _TERMS_IN_TURN))
        turns = min(max(turns, _FEWEST_TURNS), _MOST_TURNS)
    # The totals of a product of matrices would otherwise far outgrow the matrices.
    most_chunks = max(max(math.prod(each.layout.shape) for each in terms.factors) // results, 1)
    turns = max(turns, -(-count // (most_chunks * width * _TERMS_IN_TURN)))
    chunk = width * _TERMS_IN_TURN * turns
    chunks = -(-count // chunk)
    totals = new_form(context, (chunks, *(shape[axis] for axis in kept)), widened(terms.dtype))
    return _Pass((kept, axes), totals, results, count, chunk, chunks, width)


@lru_cache(1024)
def _plan(kernel: str, terms: Terms, result: ArrayForm | None = None) -> tuple[_Pass, Plan]:
    """The launch takes the totals, the factors, and then any result."""
    division, given = _divide(terms), tuple(each.layout.dtype for each in terms.factors)
    require_types(terms.factors[0].context, terms.dtype, *given)
    forms, width = dict(zip("ab", terms.factors, strict=False)), division.width
    return division, plan(
        _template(kernel, terms.combination, terms.dtype, given, width),
        forms | {"y": result} if result else forms,
        terms.shape,
        division.groups,
        global_size=division.results * division.chunks * width,
        local_size=width if width > 1 else None,
        results=division.results,
        count=division.length,
        chunk=division.chunk,
    )


def _template(
    kernel: str, combination: np.ufunc, dtype: DType, given: tuple[DType, ...], width: int
) -> Template:
    total = widened(dtype)
    wrapping = np.dtype(f"u{total.itemsize}") if total.kind == "i" else total
    seen_as = total if dtype == HALF else dtype
    factors = [
        f"(U){converted(f'READ_{name}(result, k)', source, seen_as)}"
        for name, source in zip("ab", given, strict=False)
    ]
    is_complex_product = dtype.kind == "c" and len(factors) == 2
    term = f"complex_product({', '.join(factors)})" if is_complex_product else " * ".join(factors)
    preamble = [
        f"typedef {c_name(total)} T;",
        f"typedef {c_name(wrapping)} U;",
        f"#define WIDTH {width}",
        f"#define IDENTITY ((T){macro_text(_identity(combination, total), 'IDENTITY')})",
        f"#define TERM(result, k) ((T)({term}))",
        kernel_text("complex.cl") if is_complex_product else "",
        f"T combine(T a, T b) {{ return {_COMBINATIONS[combination]}; }}",
    ]
    return Template(kernel, "\n".join(preamble), kernel_text(f"{kernel}.cl"), ("T* totals",))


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
