"""Assignment to a device array: copies, fills and conversions."""

from __future__ import annotations

import math
from functools import cache
from typing import Any

import numpy as np

from clnb.arrays.c_types import DType, converted, has_doubles, is_computed
from clnb.arrays.generated import Template, aligned, run_for_each
from clnb.runtime.arrays import DeviceArray, as_array, is_tensor
from clnb.runtime.masks import refuse_masked
from clnb.runtime.storage.layouts import Layout

_COPY = Template("copy", "", "WRITE_y(i, READ_a(i));")
_WIDEST_WORD = 8
_BLOCK_WORD, _LARGE_BLOCK_BYTES = np.dtype(np.uint32), 4 << 20


def assign(target: DeviceArray, value: Any) -> None:
    """As `target[...] = value` in numpy: the value is cast, broadcast, and read first."""
    value = as_array(value, "value") if is_tensor(value) else value
    if not isinstance(value, DeviceArray) or not _can_convert(value, target):
        refuse_masked(value, "value")
        _assign_from_host(target, np.asarray(value, target.dtype))
        return
    source = value._layout.broadcast(target.shape)
    if not target.size or (value._storage is target._storage and source == target._layout):
        return
    if value.dtype == target.dtype:
        _copy(target, value.copy() if may_overlap(value, target) else value)
    elif not target._form.is_aligned:
        _copy(target, value.astype(target.dtype))
    else:
        if value.dtype.kind == "c":
            np.zeros(1, value.dtype).astype(target.dtype)  # it warns if imaginary parts are lost
        conversion = _conversion(value.dtype, target.dtype)
        run_for_each(conversion, target, readable_beside(value, target))


def _can_convert(source: DeviceArray, target: DeviceArray) -> bool:
    """Whether the device can do it. Otherwise numpy does, so doubles can always be narrowed."""
    dtypes, context = (source.dtype, target.dtype), target._context
    if source._context is not context:
        return False
    has_types = context.target.float64 or not has_doubles(*dtypes)
    return source.dtype == target.dtype or (has_types and all(map(is_computed, dtypes)))


def may_overlap(one: DeviceArray, other: DeviceArray) -> bool:
    if one._storage is not other._storage:
        return False
    first, second = one._layout.extent, other._layout.extent
    return first.start < second.stop and second.start < first.stop


def readable_beside(source: DeviceArray, target: DeviceArray) -> DeviceArray:
    """The source, or a copy if a kernel that writes the target could not read it safely."""
    if source._storage is not target._storage:
        return aligned(source)
    # With items of another size, their storage would be bound twice, with different lengths.
    is_safe = source.itemsize == target.itemsize and (
        source._layout[:3] == target._layout[:3] or not may_overlap(source, target)
    )
    return aligned(source) if is_safe else source.copy()


@cache
def _conversion(source: DType, target: DType) -> Template:
    return Template("convert", "", f"WRITE_y(i, {converted('READ_a(i)', source, target)});")


def _assign_from_host(target: DeviceArray, values: Any) -> None:
    Layout.packed(values.shape, values.dtype).broadcast(target.shape)  # raises if it does not fit
    word = _word(target)
    if not target.size:
        return
    if values.size == target.size and target._layout.is_contiguous:
        target.set(values.reshape(target.shape))
    elif values.size == 1 and word.itemsize == target.itemsize:
        run_for_each(_COPY, _as_words(target, word), values.reshape(1).view(word)[0])
    else:
        _copy(target, target._uploaded(values))


def _copy(target: DeviceArray, source: DeviceArray) -> None:
    """Bit for bit, so for any dtype on any device. The two do not overlap."""
    to, at = target._layout, source._layout
    if source.size != target.size or not (to.is_contiguous and at.is_contiguous):
        word, source = _word(target, source), source._view(at.broadcast(to.shape))
        run_for_each(_COPY, _as_words(target, word), _as_words(source, word))
    elif _is_faster_as_kernel(target, source):
        run_for_each(_COPY, _as_block(target), _as_block(source))
    else:
        target._storage.copy_from(source._storage, to.offset, at.offset, to.nbytes)


def _is_faster_as_kernel(target: DeviceArray, source: DeviceArray) -> bool:
    """On an H200, the copy command takes four times as long for a large block."""
    sizes = target._layout.offset, source._layout.offset, target.nbytes, target._form.storage_bytes
    is_large = target.nbytes >= _LARGE_BLOCK_BYTES and not target._context.buffers.is_mapped
    return is_large and all(each % _BLOCK_WORD.itemsize == 0 for each in sizes)


def _as_block(array: DeviceArray) -> DeviceArray:
    count = array.nbytes // _BLOCK_WORD.itemsize
    return array._view(Layout.packed((count,), _BLOCK_WORD, array._layout.offset))


def _word(*arrays: DeviceArray) -> DType:
    """The widest integer that their items can be copied as."""
    return np.dtype(f"u{math.gcd(_WIDEST_WORD, *(each._layout.alignment for each in arrays))}")


def _as_words(array: DeviceArray, word: DType) -> DeviceArray:
    """With one more axis, for the words of each item."""
    shape, strides, offset, dtype = array._layout
    count = dtype.itemsize // word.itemsize
    return array._view(Layout((*shape, count), (*strides, word.itemsize), offset, word))
