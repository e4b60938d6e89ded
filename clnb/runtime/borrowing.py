"""Let a device that computes in the host's memory work on a numpy array where it lies."""

from __future__ import annotations

from typing import Any

from numpy.typing import NDArray

from clnb.errors import DeviceError
from clnb.interface.data_types import round_up
from clnb.runtime import vk
from clnb.runtime.context import DeviceContext
from clnb.runtime.memory import allocate, create_buffer
from clnb.runtime.pipelines import Resource, bound_size
from clnb.runtime.vk import constants as c

_HOST_ALLOCATION = c.VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT


def can_borrow(context: DeviceContext, array: NDArray[Any], is_written: bool) -> bool:
    alignment = max(context.adapter.properties.limits.minStorageBufferOffsetAlignment, 16)
    return (
        context.borrows_arrays
        and array.flags.c_contiguous
        and array.ctypes.data % alignment == 0
        and array.nbytes + 2 * context.adapter.page_bytes <= context.limits.array_bytes
        # A stray write must not reach whatever follows the array.
        and not (is_written and bound_size(array.nbytes) != array.nbytes)
    )


class Borrowed:
    """A buffer over the pages that hold the array, which it keeps alive until it is closed."""

    def __init__(self, context: DeviceContext, array: NDArray[Any]) -> None:
        api, adapter = context.api, context.adapter
        self._api, self._array = api, array
        start = array.ctypes.data % adapter.page_bytes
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
        self.resource = Resource(object(), handle, bound_size(array.nbytes), start)

    def close(self) -> None:
        self._api.destroy("Buffer", self.resource.handle)
        self._api.destroy("Memory", self._memory)
