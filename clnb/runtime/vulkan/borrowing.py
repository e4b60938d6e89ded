"""Let a device that computes in the host's memory work on a numpy array where it lies."""

from __future__ import annotations

from typing import Any

from numpy.typing import NDArray

from clnb.errors import DeviceError
from clnb.interface.data_types import round_up
from clnb.runtime.vulkan import vk
from clnb.runtime.vulkan.adapters import Adapter
from clnb.runtime.vulkan.memory import (
    Buffer,
    Span,
    allocate,
    bound_size,
    buffer_usage,
    create_buffer,
)
from clnb.runtime.vulkan.queue import Queue
from clnb.runtime.vulkan.vk import constants as c

_HOST_ALLOCATION = c.VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT


def can_borrow(adapter: Adapter) -> bool:
    """The extension alone does not promise that buffers of our usage can import host memory."""
    if not adapter.page_bytes:
        return False
    wanted = vk.new(
        "PhysicalDeviceExternalBufferInfo", usage=buffer_usage(adapter), handleType=_HOST_ALLOCATION
    )
    found = vk.new("ExternalBufferProperties")
    adapter.api.GetPhysicalDeviceExternalBufferProperties(adapter.handle, wanted, found)
    features = found.externalMemoryProperties.externalMemoryFeatures
    return bool(
        features & c.VK_EXTERNAL_MEMORY_FEATURE_IMPORTABLE_BIT
        and not features & c.VK_EXTERNAL_MEMORY_FEATURE_DEDICATED_ONLY_BIT
    )


def borrow(adapter: Adapter, queue: Queue, array: NDArray[Any], is_written: bool) -> Span | None:
    """The array's own bytes, if a kernel can use them. The caller gives the buffer back."""
    alignment = max(adapter.properties.limits.minStorageBufferOffsetAlignment, 16)
    if (
        not array.flags.c_contiguous
        or array.ctypes.data % alignment
        or array.nbytes + 2 * adapter.page_bytes > adapter.limits.array_bytes
        # A stray write must not reach whatever follows the array.
        or (is_written and bound_size(array.nbytes) != array.nbytes)
    ):
        return None
    start = array.ctypes.data % adapter.page_bytes
    return Span(_BorrowedBuffer(adapter, queue, array, start), start, array.nbytes)


class _BorrowedBuffer(Buffer):
    """A buffer over the pages that hold an array, which it keeps alive."""

    def __init__(self, adapter: Adapter, queue: Queue, array: NDArray[Any], start: int) -> None:
        api = queue.api
        self._queue, self._array = queue, array
        size = round_up(start + array.nbytes, adapter.page_bytes)
        pages = vk.ffi.cast("void*", array.ctypes.data - start)
        allowed = vk.new("MemoryHostPointerPropertiesEXT")
        result = api.GetMemoryHostPointerPropertiesEXT(api.device, _HOST_ALLOCATION, pages, allowed)
        vk.check(result, "use an array in place")
        kind = vk.new("ExternalMemoryBufferCreateInfo", handleTypes=_HOST_ALLOCATION)
        source = vk.new(
            "ImportMemoryHostPointerInfoEXT", handleType=_HOST_ALLOCATION, pHostPointer=pages
        )
        handle = create_buffer(api, adapter, size, pNext=kind)
        try:
            self._memory = allocate(api, adapter, size, allowed.memoryTypeBits, (0,), source)
        except DeviceError:
            api.destroy("Buffer", handle)
            raise
        vk.check(api.BindBufferMemory(api.device, handle, self._memory, 0), "bind memory")
        super().__init__(handle, None)

    def give_back(self) -> None:
        self._queue.when_done(self._destroy)

    def _destroy(self) -> None:
        self._queue.api.destroy("Buffer", self.handle)
        self._queue.api.destroy("Memory", self._memory)
