"""Arrays that stay on the device."""

from __future__ import annotations

import itertools
import math
import operator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from clnb.errors import ArgumentError
from clnb.runtime.devices import open_device
from clnb.runtime.masks import refuse_masked
from clnb.runtime.outcomes import ArrayStatus

if TYPE_CHECKING:
    from clnb.runtime.context import DeviceContext

_serials = itertools.count()

Shape = int | tuple[int, ...] | list[int]


def plain_layout(shape: Shape, dtype: DTypeLike) -> tuple[tuple[int, ...], np.dtype[Any]]:
    """Check a shape and a dtype. A vector's dtype adds an axis, as it does in numpy."""
    try:
        dtype = np.dtype(dtype)
        sizes = tuple(map(operator.index, shape if isinstance(shape, tuple | list) else [shape]))
    except TypeError as error:
        raise ArgumentError(
            f"A shape of whole numbers and a numpy dtype are needed: {error}."
        ) from None
    if min(sizes, default=0) < 0:
        raise ArgumentError(f"The shape {sizes} has a negative size.", "shape")
    if dtype.hasobject or not dtype.isnative or not dtype.itemsize:
        raise ArgumentError(
            f"A device cannot hold the dtype {dtype}; use a plain numeric one.", "dtype"
        )
    return sizes + dtype.shape, dtype.base


class DeviceArray:
    """An array in the device's memory, in C order. `to_device`, `empty` and `zeros` make one."""

    def __init__(self, shape: Shape, dtype: DTypeLike) -> None:
        self._shape, self._dtype = plain_layout(shape, dtype)
        self._nbytes = math.prod(self._shape) * self._dtype.itemsize
        self._context: DeviceContext = open_device()
        self._status = ArrayStatus()
        with self._context.lock():
            self._span = self._context.buffers.take(self._nbytes)
            self._context.when_dropped(self, self._span.buffer.give_back)
        # Equal for a later array of this layout in this span, which a launch cannot tell apart.
        layout = next(_serials) if self._dtype.names else self._dtype.str
        self._key = f"{self._span.buffer.serial} {self._span.offset} {layout} {self._shape}"

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def size(self) -> int:
        return math.prod(self._shape)

    @property
    def nbytes(self) -> int:
        return self._nbytes

    def __len__(self) -> int:
        if not self._shape:
            raise TypeError("len() of an array with no axes")
        return self._shape[0]

    def get(self) -> NDArray[Any]:
        """Wait for the launches so far, and copy the contents into a new numpy array."""
        result = np.empty(self._shape, self._dtype)
        context = self._context
        with context.lock():
            context.transfers.download([(self._span, result)])
            context.outcomes.wait()
            context.outcomes.raise_for_arrays([self._status])
        return result

    def set(self, array: ArrayLike) -> None:
        """Replace the contents with those of an array of the same shape and dtype."""
        refuse_masked(array, "array")
        array = np.asarray(array)
        if (array.shape, array.dtype) != (self._shape, self._dtype):
            raise ArgumentError(
                f"This device array takes {self._dtype} of shape {self._shape}, and got "
                f"{array.dtype} of shape {array.shape}. Use astype or reshape first.",
                "array",
            )
        with self._context.lock():
            self._context.outcomes.raise_for_arrays([self._status])
            self._context.transfers.upload([(self._span, array)])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a device array cannot be read without a copy")
        return self.get() if dtype is None else self.get().astype(dtype, copy=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return copy_to_device, (self.get(),)

    def __repr__(self) -> str:
        return (
            f"DeviceArray(shape={self._shape}, dtype={self._dtype}, device={self._context.name!r})"
        )


def copy_to_device(array: ArrayLike) -> DeviceArray:
    refuse_masked(array, "array")
    array = np.asarray(array)
    result = DeviceArray(array.shape, array.dtype)
    result.set(array)
    return result


def empty(shape: Shape, dtype: DTypeLike = np.float32) -> DeviceArray:
    """A device array whose contents are not set."""
    return DeviceArray(shape, dtype)


def zeros(shape: Shape, dtype: DTypeLike = np.float32) -> DeviceArray:
    """A device array of zeros."""
    result = DeviceArray(shape, dtype)
    context = result._context
    with context.lock():
        context.transfers.clear([result._span])
    return result
