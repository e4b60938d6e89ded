"""The few calls of CUDA's driver API that sharing memory takes. No CUDA toolkit is needed."""

from __future__ import annotations

import ctypes
import os
import sys
from contextlib import suppress
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from functools import cache
from typing import Any, NamedTuple

from clnb.errors import DeviceError

_LIBRARY = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
_OPAQUE_FILE_DESCRIPTOR, _DEDICATED = 1, 1


class _MemoryHandle(ctypes.Structure):
    """CUDA_EXTERNAL_MEMORY_HANDLE_DESC. The descriptor starts a union of two pointers' size."""

    _fields_ = (
        ("type", c_int),
        ("handle", c_uint64 * 2),
        ("size", c_uint64),
        ("flags", c_uint),
        ("reserved", c_uint * 16),
    )


class _MemoryRange(ctypes.Structure):
    """CUDA_EXTERNAL_MEMORY_BUFFER_DESC."""

    _fields_ = (
        ("offset", c_uint64),
        ("size", c_uint64),
        ("flags", c_uint),
        ("reserved", c_uint * 16),
    )


class Imported(NamedTuple):
    """Vulkan's memory, as CUDA has it."""

    address: int
    handle: c_void_p


@cache
def _driver() -> Any:
    try:
        driver = ctypes.CDLL(_LIBRARY)
    except OSError as error:
        raise DeviceError(f"CUDA's driver cannot be loaded: {error}.") from None
    if result := driver.cuInit(0):
        raise DeviceError(f"CUDA's driver does not start: error {result}.")
    return driver


def _call(name: str, *args: Any) -> None:
    if result := getattr(_driver(), name)(*args):
        text = c_char_p(b"unknown error")
        _driver().cuGetErrorString(result, byref(text))
        raise DeviceError(f"CUDA's {name} failed with {result}: {(text.value or b'').decode()}.")


def _device(ordinal: int) -> c_int:
    device = c_int()
    _call("cuDeviceGet", byref(device), ordinal)
    return device


def find_ordinal(uuid: bytes) -> int | None:
    """CUDA's number for the GPU with this UUID, if CUDA has it."""
    count, found = c_int(), ctypes.create_string_buffer(len(uuid))
    with suppress(DeviceError):
        _call("cuDeviceGetCount", byref(count))
        for ordinal in range(count.value):
            _call("cuDeviceGetUuid", found, _device(ordinal))
            if found.raw == uuid:
                return ordinal
    return None


class Gpu:
    """One GPU's primary context, which is the one that torch, CuPy and JAX use."""

    def __init__(self, ordinal: int) -> None:
        self.ordinal = ordinal
        self._context = c_void_p()
        _call("cuDevicePrimaryCtxRetain", byref(self._context), _device(ordinal))

    def _call(self, name: str, *args: Any) -> None:
        """The thread's current context is the caller's affair, so it is put back."""
        _call("cuCtxPushCurrent_v2", self._context)
        try:
            _call(name, *args)
        finally:
            _call("cuCtxPopCurrent_v2", byref(c_void_p()))

    def wait(self) -> None:
        """For the work on every stream, since there is no telling which the caller has used."""
        self._call("cuCtxSynchronize")

    def copy(self, target: int, source: int, nbytes: int) -> None:
        """After all work so far, and done on return. Either address may be the host's."""
        self.wait()
        self._call("cuMemcpy", c_uint64(target), c_uint64(source), c_size_t(nbytes))
        self.wait()

    def import_memory(self, descriptor: int, nbytes: int) -> Imported:
        """Map a dedicated allocation of Vulkan's. This takes over the file descriptor."""
        handle, address = c_void_p(), c_uint64()
        memory = _MemoryHandle(_OPAQUE_FILE_DESCRIPTOR, (descriptor, 0), nbytes, _DEDICATED)
        try:
            self._call("cuImportExternalMemory", byref(handle), byref(memory))
        except DeviceError:
            os.close(descriptor)
            raise
        whole = _MemoryRange(0, nbytes)
        try:
            self._call("cuExternalMemoryGetMappedBuffer", byref(address), handle, byref(whole))
        except DeviceError:
            self._call("cuDestroyExternalMemory", handle)
            raise
        return Imported(address.value, handle)

    def release(self, imported: Imported) -> None:
        self.wait()
        self._call("cuMemFree_v2", c_uint64(imported.address))
        self._call("cuDestroyExternalMemory", imported.handle)


@cache
def open_gpu(ordinal: int) -> Gpu:
    return Gpu(ordinal)
