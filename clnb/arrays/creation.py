"""Make device arrays, under numpy's names for that."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from clnb.runtime.arrays import DeviceArray, Shape, as_array, plain_layout


def empty(shape: Shape, dtype: DTypeLike = np.float32) -> DeviceArray:
    """A device array whose contents are not set."""
    return DeviceArray(shape, dtype)


def zeros(shape: Shape, dtype: DTypeLike = np.float32) -> DeviceArray:
    """A device array of zeros."""
    return DeviceArray(shape, dtype)._cleared()


def full(shape: Shape, fill_value: ArrayLike, dtype: DTypeLike | None = None) -> DeviceArray:
    """A device array of one value. As in numpy, the value's own dtype is the default."""
    result = DeviceArray(shape, as_array(fill_value).dtype if dtype is None else dtype)
    result[...] = fill_value
    return result


def empty_like(array: ArrayLike, dtype: DTypeLike | None = None) -> DeviceArray:
    """A device array with that array's shape and dtype, and on its device if it has one."""
    like = as_array(array)
    layout = plain_layout(like.shape, like.dtype if dtype is None else dtype)
    return like._new(*layout) if isinstance(like, DeviceArray) else DeviceArray(*layout)


def zeros_like(array: ArrayLike, dtype: DTypeLike | None = None) -> DeviceArray:
    """As `empty_like`, but of zeros."""
    return empty_like(array, dtype)._cleared()
