"""Where a view's elements lie in its storage. Views follow numpy's rules, and raise its errors."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from functools import lru_cache
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Sizes = tuple[int, ...]

_ANY_ADDRESS = 4096


@lru_cache(1024)
def _packed_strides(shape: Sizes, itemsize: int) -> Sizes:
    return tuple(itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def merge_axes(shape: Sizes, *strides: Sizes) -> tuple[Sizes, list[Sizes]]:
    """The fewest axes that visit the same elements in C order, for several arrays of one shape."""
    axes: list[tuple[int, Sizes]] = []
    for size, *steps in zip(shape, *strides, strict=True):
        if size == 1:
            continue
        if axes and axes[-1][1] == tuple(step * size for step in steps):
            size *= axes.pop()[0]
        axes.append((size, tuple(steps)))
    merged = [tuple(steps[at] for _, steps in axes) for at in range(len(strides))]
    return tuple(size for size, _ in axes), merged


def _is_basic(index: object) -> bool:
    """Whether numpy gives a view for it. A bool is a mask."""
    if isinstance(index, int | np.integer):
        return not isinstance(index, bool)
    return index is None or index is ... or isinstance(index, slice)


class Layout(NamedTuple):
    """`strides` and `offset` are in bytes. The offset is that of the first element."""

    shape: Sizes
    strides: Sizes
    offset: int
    dtype: np.dtype[Any]

    @classmethod
    def packed(cls, shape: Sizes, dtype: np.dtype[Any], offset: int = 0) -> Layout:
        """In C order, with no gaps."""
        return cls(shape, _packed_strides(shape, dtype.itemsize), offset, dtype)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def is_contiguous(self) -> bool:
        itemsize = self.dtype.itemsize
        if self.strides == _packed_strides(self.shape, itemsize) or 0 in self.shape:
            return True
        return merge_axes(self.shape, self.strides)[1][0] in ((), (itemsize,))

    @property
    def alignment(self) -> int:
        """The greatest number that divides the item size and each element's offset."""
        strides = (step for size, step in zip(self.shape, self.strides, strict=True) if size > 1)
        return math.gcd(self.dtype.itemsize, self.offset, *strides)

    @property
    def extent(self) -> range:
        """The bytes from the lowest element to the highest."""
        if 0 in self.shape:
            return range(self.offset, self.offset)
        reaches = [(size - 1) * step for size, step in zip(self.shape, self.strides, strict=True)]
        low, high = (sum(side(each, 0) for each in reaches) for side in (min, max))
        return range(self.offset + low, self.offset + high + self.dtype.itemsize)

    def indexed(self, key: Any) -> Layout | None:
        """None where numpy gives a copy: for a mask, or a list or array of indices."""
        if isinstance(key, str) and self.dtype.fields:
            if key not in self.dtype.fields:
                raise ValueError(f"no field of name {key}")
            field, start, *_ = self.dtype.fields[key]
            return self._replace(offset=self.offset + start)._with_items(field)
        indices = key if isinstance(key, tuple) else (key,)
        if not all(map(_is_basic, indices)):
            return None
        result = self._shape_only()[indices if ... in indices else (*indices, ...)].shape
        skipped = len(self.shape) - sum(each is not None and each is not ... for each in indices)
        strides, offset, axis = [], self.offset, 0
        for index in indices if ... in indices else (*indices, ...):
            if index is None:
                strides.append(0)
            elif index is ...:
                strides += self.strides[axis : axis + skipped]
                axis += skipped
            else:
                chosen, stride = range(self.shape[axis])[index], self.strides[axis]
                if isinstance(chosen, range):
                    strides.append(stride * chosen.step if len(chosen) > 1 else stride)
                    chosen = chosen.start
                offset += chosen * stride
                axis += 1
        return Layout(result, tuple(strides), self.offset if 0 in result else offset, self.dtype)

    def transposed(self, *axes: Any) -> Layout:
        """`axes` are as `ndarray.transpose` takes them."""
        rank = len(self.shape)
        # An empty array whose sizes number its axes tells where each one goes.
        order = np.empty(range(rank), bool).transpose(*axes).shape
        shape, strides = (tuple(each[axis] for axis in order) for each in self[:2])
        return Layout(shape, strides, self.offset, self.dtype)

    def reshaped(self, *shape: Any) -> Layout | None:
        """None if no strides give the elements in that shape."""
        sizes = self._shape_only().reshape(*shape).shape
        if self.is_contiguous:
            return Layout.packed(sizes, self.dtype, self.offset)
        counts, (steps,) = merge_axes(self.shape, self.strides)
        runs = list(zip(counts, steps, strict=True))
        strides: list[int] = []
        left, step = 1, 0
        for size in reversed(sizes):
            if left == 1 and runs:
                left, step = runs.pop()
            if left % size:
                return None
            strides.insert(0, step)
            left, step = left // size, step * size
        return Layout(sizes, tuple(strides), self.offset, self.dtype)

    def viewed_as(self, dtype: np.dtype[Any]) -> Layout:
        old, new = self.dtype.itemsize, dtype.itemsize
        if old == new:
            return self._with_items(dtype)
        if not self.shape:
            raise ValueError("An array with no axes can only be viewed with the same item size.")
        size, stride = self.shape[-1], self.strides[-1]
        if size > 1 and stride != old and 0 not in self.shape:
            raise ValueError("To view it with another item size, the last axis must be contiguous.")
        if size * old % new or (new < old and old % new):
            raise ValueError(f"A last axis of {size} {self.dtype} cannot be viewed as {dtype}.")
        shape, strides = (*self.shape[:-1], size * old // new), (*self.strides[:-1], new)
        return Layout(shape, strides, self.offset, dtype)._with_items(dtype)

    def broadcast(self, shape: Sizes) -> Layout:
        """Leading axes of size 1 may be dropped, as in an assignment."""
        if shape == self.shape:
            return self
        missing = max(len(shape) - len(self.shape), 0)
        own = [(1, 0)] * missing + list(zip(self.shape, self.strides, strict=True))
        extra = len(own) - len(shape)
        wanted = (1,) * extra + shape
        if any(size not in (1, each) for (size, _), each in zip(own, wanted, strict=True)):
            raise ValueError(f"could not broadcast an array of shape {self.shape} into {shape}")
        strides = tuple(0 if size == 1 else step for size, step in own[extra:])
        return Layout(shape, strides, self.offset, self.dtype)

    def _with_items(self, dtype: np.dtype[Any]) -> Layout:
        """A vector's dtype adds its axes."""
        inner = Layout.packed(dtype.shape, dtype.base)
        return Layout(
            self.shape + inner.shape, self.strides + inner.strides, self.offset, dtype.base
        )

    def _shape_only(self) -> NDArray[Any]:
        """An array of this shape in one byte, on which numpy can check a key or a new shape."""
        return np.ndarray(self.shape, bool, b"\0", 0, (0,) * len(self.shape))

    def stand_in(self) -> Any:
        """A numpy array that can tell where the elements lie, and must never be read."""
        return self.at_address(_ANY_ADDRESS)

    def at_address(self, address: int, owner: object = None, is_writable: bool = True) -> Any:
        """A numpy array over memory that starts there. It keeps `owner` alive.

        Unless that is the host's memory, numpy must only be asked where the elements lie.
        """
        interface = {
            "version": 3,
            "shape": self.shape,
            "strides": self.strides,
            "typestr": f"|V{self.dtype.itemsize}",
            "data": (address + self.offset, not is_writable),
        }
        holder = SimpleNamespace(__array_interface__=interface, owner=owner)
        return np.asarray(holder).view(self.dtype)


def axis_numbers(axis: int | Sequence[int] | None, rank: int) -> Sizes:
    """In ascending order, with None for all. numpy has checked them."""
    if axis is None or not rank:
        return tuple(range(rank))
    given = axis if isinstance(axis, Sequence) else (axis,)
    return tuple(sorted(operator.index(each) % rank for each in given))
