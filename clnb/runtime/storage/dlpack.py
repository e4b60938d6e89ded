"""Read and make DLPack's capsules.

Neither way takes a deleter that is written in Python, which could be called as Python exits. A
capsule that is read is never marked as used, so it frees its tensor itself when it is dropped. One
that is made is numpy's, with the device changed.
"""

from __future__ import annotations

import ctypes
from contextlib import suppress
from ctypes import (
    POINTER,
    c_char_p,
    c_int32,
    c_int64,
    c_uint8,
    c_uint16,
    c_uint32,
    c_uint64,
    c_void_p,
)
from typing import Any, NamedTuple

import numpy as np

from clnb.errors import ArgumentError
from clnb.runtime.storage.layouts import Layout

CPU, CUDA, VULKAN = 1, 2, 7  # DLDeviceType
_PINNED, _MANAGED = 3, 13
_CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}  # DLDataTypeCode
_DTYPES = {(_CODES[each.kind], 8 * each.itemsize): each for each in map(np.dtype, "?bhiqBHIQefdFD")}
_REFUSALS = BufferError, RuntimeError, TypeError, ValueError  # libraries differ
_READ_ONLY, _IS_COPY = 1, 2
_VERSION = 1, 0
_LEGACY_STREAM = 1

Version = tuple[int, int]

_capsule_name = ctypes.PYFUNCTYPE(c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Tensor(ctypes.Structure):
    """DLTensor, with which the older DLManagedTensor starts too."""

    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _Versioned(ctypes.Structure):
    """DLManagedTensorVersioned."""

    _fields_ = (
        ("version", c_uint32 * 2),
        ("manager", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", _Tensor),
    )


class Tensor(NamedTuple):
    """Another library's array. Its memory is valid while the capsule lives."""

    address: int  # of its first element
    layout: Layout
    cuda_ordinal: int | None  # None on the host
    is_writable: bool
    capsule: object

    @property
    def extent(self) -> range:
        """Its addresses, from the lowest element to the highest."""
        own = self.layout.extent
        return range(self.address + own.start, self.address + own.stop)


def is_on_cuda(value: Any) -> bool:
    with suppress(*_REFUSALS):
        return value.__dlpack_device__()[0] in (CUDA, _MANAGED)
    return False


def _contents(capsule: object) -> tuple[_Tensor, _Versioned | None]:
    name = _capsule_name(capsule)
    address = _capsule_pointer(capsule, name)
    if name == b"dltensor":
        return _Tensor.from_address(address), None
    if name != b"dltensor_versioned" or c_uint32.from_address(address).value != _VERSION[0]:
        raise BufferError("its capsule is used up, or is not of DLPack 1")
    versioned = _Versioned.from_address(address)
    return versioned.tensor, versioned


def _capsule_of(value: Any) -> object:
    # A library that queues its work on a thread of its own must hand it to CUDA now.
    keywords = {"stream": _LEGACY_STREAM} if is_on_cuda(value) else {}
    try:
        return value.__dlpack__(max_version=_VERSION, **keywords)
    except TypeError:  # a library from before DLPack 1
        return value.__dlpack__(**keywords)


def read_tensor(value: Any, parameter: str) -> Tensor:
    def refuse(problem: str) -> ArgumentError:
        return ArgumentError(f"'{parameter}' is a {type(value).__name__} {problem}", parameter)

    try:
        capsule = _capsule_of(value)
        tensor, versioned = _contents(capsule)
    except _REFUSALS as error:
        raise refuse(f"that cannot be shared: {error}") from error
    if tensor.device_type not in (CPU, _PINNED, CUDA, _MANAGED):
        raise refuse("that is neither on the CPU nor on CUDA. Move it to one of those.")
    if tensor.lanes != 1 or (dtype := _DTYPES.get((tensor.code, tensor.bits))) is None:
        raise refuse("of a type that numpy lacks. Convert it, or view it as integers.")
    axes = range(tensor.ndim)
    layout = Layout.packed(tuple(tensor.shape[axis] for axis in axes), dtype)
    if tensor.strides:
        # As addresses do, these wrap round: CuPy divides a negative stride as an unsigned number.
        strides = tuple(c_int64(tensor.strides[axis] * dtype.itemsize).value for axis in axes)
        layout = layout._replace(strides=strides)
    return Tensor(
        address=(tensor.data or 0) + tensor.byte_offset,
        layout=layout,
        cuda_ordinal=tensor.device_id if tensor.device_type in (CUDA, _MANAGED) else None,
        is_writable=not (versioned and versioned.flags & (_READ_ONLY | _IS_COPY)),
        capsule=capsule,
    )


def new_capsule(
    layout: Layout,
    address: int,
    device: tuple[int, int],
    owner: object,
    max_version: Version | None,
    is_copy: bool,
) -> object:
    """For memory that starts at that address. The consumer keeps `owner` alive."""
    array = layout.at_address(address, owner)
    try:
        capsule = array.__dlpack__(max_version=max_version)
    except TypeError:  # numpy before 2.1
        capsule = array.__dlpack__()
    tensor, versioned = _contents(capsule)
    tensor.device_type, tensor.device_id = device
    if versioned and is_copy:
        versioned.flags |= _IS_COPY
    return capsule
