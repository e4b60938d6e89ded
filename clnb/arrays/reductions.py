"""numpy's reductions, `dot` and `cumsum`: their axes and types, over the kernels of `chunks`."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import Any

import numpy as np

from clnb.arrays.c_types import DType, is_computed
from clnb.arrays.chunks import Terms, reduce_to_array, reduce_to_number, scan, summing
from clnb.arrays.on_host import back_on_device, call_on_host
from clnb.runtime.arrays import Axis, DeviceArray, as_array
from clnb.runtime.storage.layouts import Sizes, axis_numbers

_COMBINATIONS = {"min": np.minimum, "max": np.maximum, "any": np.logical_or, "all": np.logical_and}


@lru_cache(1024)
def _resolve(name: str, rank: int, given: DType, axis: Axis, dtype: Any) -> tuple[Sizes, DType]:
    """The axes that go, and the result's dtype. numpy tells it, and raises for what is wrong."""
    keywords = {} if dtype is None else {"dtype": dtype}
    result = getattr(np.zeros((1,) * rank, given), name)(axis, **keywords)
    return axis_numbers(axis, rank), result.dtype


def _has_kernel(array: DeviceArray, dtype: Any) -> bool:
    dtypes = [array.dtype] if dtype is None else [array.dtype, np.dtype(dtype)]
    return array.size > 0 and all(map(is_computed, dtypes))


def reduce(array: DeviceArray, name: str, axis: Axis, **keywords: Any) -> Any:
    """As the method of that name. One value is a numpy scalar, and more are a device array."""
    dtype, keeps_axes = keywords.get("dtype"), keywords.get("keepdims")
    others = [key for key in keywords.keys() - {"dtype", "keepdims"} if keywords[key] is not None]
    if others or not _has_kernel(array, dtype):
        result = call_on_host(getattr(np.ndarray, name), (array, axis), keywords)
        return result if "out" in others else back_on_device(result, array)
    axes, result_type = _resolve(name, array.ndim, array.dtype, axis, dtype)
    total_type = result_type
    if name == "mean" and dtype is None and array.dtype.kind != "f" and array.itemsize < 8:
        total_type = np.dtype(np.int64)  # which is exact, and needs no doubles
    combination = _COMBINATIONS.get(name) or summing(total_type)
    terms = Terms(combination, total_type, (array,), array.shape, axes)
    is_number = len(axes) == array.ndim and not keeps_axes
    total = reduce_to_number(terms) if is_number else reduce_to_array(terms)
    if name == "mean":
        total = total / math.prod(array.shape[axis] for axis in axes)
    if keeps_axes:
        total = total.reshape([1 if axis in axes else n for axis, n in enumerate(array.shape)])
    return _as_type(total, result_type)


def _as_type(total: Any, dtype: DType) -> Any:
    if total.dtype == dtype:
        return total
    with np.errstate(over="ignore"):
        return total.astype(dtype)


def dot(left: DeviceArray, right: Any) -> Any:
    """Sums of products, along the last axis of `left` and the last but one of `right`."""
    right = as_array(right, "other")
    if not left.ndim or not right.ndim:
        return left * right
    if not _has_kernel(left, right.dtype) or not right.size:
        return back_on_device(call_on_host(np.dot, (left, right), {}), left)
    summed = max(right.ndim - 2, 0)
    if left.shape[-1] != right.shape[summed]:
        raise ValueError(f"shapes {left.shape} and {right.shape} are not aligned")
    dtype = np.promote_types(left.dtype, right.dtype)
    if not isinstance(right, DeviceArray):
        right = left._uploaded(right.astype(dtype, copy=False))
    shape = left.shape
    if right.ndim > 1:  # both get the axes of the result, and then the one that is summed
        right = right.transpose(*range(summed), summed + 1, summed)
        shape = shape[:-1] + right.shape
        left = left[(..., *[None] * (right.ndim - 1), slice(None))]
    # The strides of the last factor decide how the work is divided.
    factors = (right, left) if right.ndim == 1 else (left, right)
    terms = Terms(summing(dtype), dtype, factors, shape, (len(shape) - 1,))
    return _as_type(reduce_to_number(terms) if len(shape) == 1 else reduce_to_array(terms), dtype)


def cumsum(array: DeviceArray, axis: int | None, dtype: Any, out: Any) -> Any:
    if out is not None or not _has_kernel(array, dtype):
        result = call_on_host(np.cumsum, (array, axis, dtype), {"out": out})
        return back_on_device(result, array) if out is None else result
    axes, result_type = _resolve("cumsum", array.ndim, array.dtype, axis, dtype)
    result = scan(Terms(summing(result_type), result_type, (array,), array.shape, axes))
    return result.reshape(-1) if axis is None or not array.ndim else result
