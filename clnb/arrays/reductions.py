"""numpy's reductions, `dot` and `cumsum`: their axes and types, over the kernels of `chunks`."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from clnb.arrays.c_types import DType, is_computed
from clnb.arrays.chunks import Terms, reduce_to_array, reduce_to_number, scan, summing
from clnb.arrays.generated import aligned
from clnb.arrays.on_host import back_on_device, call_on_host
from clnb.runtime.arrays import Axis, DeviceArray, as_array
from clnb.runtime.storage.forms import ArrayForm
from clnb.runtime.storage.layouts import axis_numbers

_COMBINATIONS = {"min": np.minimum, "max": np.maximum, "any": np.logical_or, "all": np.logical_and}


class _Reduction(NamedTuple):
    terms: Terms
    dtype: DType  # of the result
    length: int  # how many terms each result has


@lru_cache(1024)
def _resolve(name: str, form: ArrayForm, axis: Axis, dtype: Any) -> _Reduction | None:
    """None where there is no kernel. numpy tells the types, and raises for what is wrong."""
    shape, given = form.layout.shape, form.layout.dtype
    dtypes = [given] if dtype is None else [given, np.dtype(dtype)]
    is_unordered = given.kind == "c" and name in ("min", "max")
    if 0 in shape or is_unordered or not all(map(is_computed, dtypes)):
        return None
    keywords = {} if dtype is None else {"dtype": dtype}
    total_type = result_type = getattr(np.zeros((1,) * len(shape), given), name)(
        axis, **keywords
    ).dtype
    if name == "mean" and dtype is None and given.kind in "biu" and given.itemsize < 8:
        total_type = np.dtype(np.int64)  # which is exact, and needs no doubles
    axes, combination = axis_numbers(axis, len(shape)), _COMBINATIONS.get(name)
    terms = Terms(combination or summing(total_type), total_type, (form,), shape, axes)
    return _Reduction(terms, result_type, math.prod(shape[axis] for axis in axes))


def reduce(
    array: DeviceArray,
    name: str,
    axis: Axis,
    dtype: Any,
    out: Any,
    keepdims: bool,
    others: Mapping[str, Any],
) -> Any:
    """As the method of that name. One value is a numpy scalar, and more are a device array."""
    array = aligned(array)
    if others or out is not None or not (reduction := _resolve(name, array._form, axis, dtype)):
        keywords = {"out": out, "keepdims": keepdims, **others}
        keywords |= {} if dtype is None else {"dtype": dtype}
        result = call_on_host(getattr(np.ndarray, name), (array, axis), keywords)
        return back_on_device(result, array) if out is None else result
    terms = reduction.terms
    is_number = len(terms.axes) == len(terms.shape) and not (keepdims and terms.shape)
    total = reduce_to_number(terms, array) if is_number else reduce_to_array(terms, array)
    if name == "mean":
        total = total / reduction.length
    if keepdims:
        total = total.reshape([1 if at in terms.axes else n for at, n in enumerate(terms.shape)])
    return _as_type(total, reduction.dtype)


def _as_type(total: Any, dtype: DType) -> Any:
    return total.astype(dtype, copy=False) if type(total) is DeviceArray else dtype.type(total)


@lru_cache(1024)
def _inner_product(left: ArrayForm, right: ArrayForm) -> Terms | None:
    """The usual case of `dot`: two vectors that a kernel reads as they are."""
    shape, dtypes = left.layout.shape, (left.layout.dtype, right.layout.dtype)
    if len(shape) != 1 or not shape[0] or shape != right.layout.shape:
        return None
    if not (left.is_aligned and right.is_aligned and all(map(is_computed, dtypes))):
        return None
    dtype = np.promote_types(*dtypes)
    return Terms(summing(dtype), dtype, (left, right), shape, (0,))


def dot(left: DeviceArray, right: Any) -> Any:
    """Sums of products, along the last axis of `left` and the last but one of `right`."""
    if type(right) is DeviceArray and (terms := _inner_product(left._form, right._form)):
        return terms.dtype.type(reduce_to_number(terms, left, right))
    right = as_array(right, "other")
    shape, right_shape = left.shape, right.shape
    if not shape or not right_shape:
        return (left * right)[()]
    if 0 in shape or 0 in right_shape or not (is_computed(left.dtype) and is_computed(right.dtype)):
        return back_on_device(call_on_host(np.dot, (left, right), {}), left)
    summed = max(len(right_shape) - 2, 0)
    if shape[-1] != right_shape[summed]:
        raise ValueError(f"shapes {shape} and {right_shape} are not aligned")
    dtype = np.promote_types(left.dtype, right.dtype)
    if not isinstance(right, DeviceArray):
        right = left._uploaded(right.astype(dtype, copy=False))
    left, right = aligned(left), aligned(right)
    if len(shape) == len(right_shape) == 1:
        return dot(left, right)
    if len(right_shape) > 1:  # both get the axes of the result, and then the one that is summed
        right = right.transpose(*range(summed), summed + 1, summed)
        shape = shape[:-1] + right.shape
        left = left[(..., *[None] * (right.ndim - 1), slice(None))]
    else:  # the strides of the last factor decide how the work is divided
        left, right = right, left
    terms = Terms(summing(dtype), dtype, (left._form, right._form), shape, (len(shape) - 1,))
    return _as_type(reduce_to_array(terms, left, right), dtype)


def cumsum(array: DeviceArray, axis: int | None, dtype: Any, out: Any) -> Any:
    array = aligned(array)
    if out is not None or not (reduction := _resolve("cumsum", array._form, axis, dtype)):
        result = call_on_host(np.cumsum, (array, axis, dtype), {"out": out})
        return back_on_device(result, array) if out is None else result
    result = scan(reduction.terms, array)
    return result.reshape(-1) if axis is None or not array.ndim else result
