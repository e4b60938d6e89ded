"""Buffers whose memory another API on the same GPU can import."""

from __future__ import annotations

from clnb.errors import DeviceError
from clnb.runtime.vulkan import vk
from clnb.runtime.vulkan.adapters import Adapter
from clnb.runtime.vulkan.memory import DEVICE_LOCAL, Buffer, allocate, create_buffer
from clnb.runtime.vulkan.vk import constants as c

_FILE_DESCRIPTOR = c.VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT


def exporting_uuid(adapter: Adapter) -> bytes | None:
    """What other APIs know the device by. None if it cannot export its memory."""
    if "VK_KHR_external_memory_fd" not in adapter.extensions:
        return None
    identity = vk.new("PhysicalDeviceIDProperties")
    whole = vk.new("PhysicalDeviceProperties2", pNext=identity)
    adapter.api.GetPhysicalDeviceProperties2(adapter.handle, whole)
    return bytes(vk.ffi.buffer(identity.deviceUUID))


class ExportableBuffer(Buffer):
    """A buffer with an allocation dedicated to it. Its maker destroys it, once it is idle."""

    def __init__(self, api: vk.Objects, adapter: Adapter, capacity: int) -> None:
        self._api = api
        self.capacity = capacity
        kind = vk.new("ExternalMemoryBufferCreateInfo", handleTypes=_FILE_DESCRIPTOR)
        handle = create_buffer(api, adapter, capacity, pNext=kind)
        needs = vk.new("MemoryRequirements")
        api.GetBufferMemoryRequirements(api.device, handle, needs)
        self.allocated_bytes: int = needs.size
        export = vk.new("ExportMemoryAllocateInfo", handleTypes=_FILE_DESCRIPTOR)
        owner = vk.new("MemoryDedicatedAllocateInfo", pNext=export, buffer=handle)
        try:
            self._memory = allocate(
                api, adapter, needs.size, needs.memoryTypeBits, (DEVICE_LOCAL,), owner=owner
            )
        except DeviceError:
            api.destroy("Buffer", handle)
            raise
        vk.check(api.BindBufferMemory(api.device, handle, self._memory, 0), "bind memory")
        super().__init__(handle, None)

    def new_file_descriptor(self) -> int:
        """The caller owns it."""
        api, descriptor = self._api, vk.ffi.new("int*")
        info = vk.new("MemoryGetFdInfoKHR", memory=self._memory, handleType=_FILE_DESCRIPTOR)
        vk.check(api.GetMemoryFdKHR(api.device, info, descriptor), "share memory")
        return int(descriptor[0])

    def destroy(self) -> None:
        self._api.destroy("Buffer", self.handle)
        self._api.destroy("Memory", self._memory)
