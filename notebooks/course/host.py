"""The part of lesson 4's Vulkan host that is the same for every kernel.

It opens a device, makes buffers and submits commands. Call `clnb.use()` before importing it:
the `vulkan` package needs a Vulkan loader, and that call finds or fetches one.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import vulkan as vk
from numpy.typing import NDArray

import clnb

# For what `program.spirv` declares with OpExtension. Newer versions of Vulkan include both.
_EXTENSIONS = ("VK_KHR_shader_non_semantic_info", "VK_KHR_shader_float_controls")
_SHARED_WITH_CPU = vk.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | vk.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
_PORTABILITY = "VK_KHR_portability_enumeration", "VK_KHR_portability_subset"  # for macOS


class Host(ExitStack):
    """A Vulkan device of its own. The end of the `with` block destroys all that was made on it."""

    def __init__(self, device_name: str) -> None:
        super().__init__()
        self.physical = self._find(device_name)
        if self.physical is None:
            # The driver that clnb fetches is not installed where Vulkan looks by itself.
            with clnb.only_software_driver():
                self.physical = self._find(device_name)
        if self.physical is None:
            self.close()
            raise LookupError(f"Vulkan has no device called {device_name!r}.")
        families = vk.vkGetPhysicalDeviceQueueFamilyProperties(self.physical)
        self.family = next(
            index
            for index, each in enumerate(families)
            if each.queueFlags & vk.VK_QUEUE_COMPUTE_BIT
        )
        offered = vk.vkEnumerateDeviceExtensionProperties(self.physical, None)
        names = {each.extensionName for each in offered} & {*_EXTENSIONS, *_PORTABILITY}
        queue = vk.VkDeviceQueueCreateInfo(queueFamilyIndex=self.family, pQueuePriorities=[1.0])
        info = vk.VkDeviceCreateInfo(
            pQueueCreateInfos=[queue],
            ppEnabledExtensionNames=sorted(names),
            # With this, an index outside a buffer harms nothing else.
            pEnabledFeatures=vk.VkPhysicalDeviceFeatures(robustBufferAccess=True),
        )
        self.device = vk.vkCreateDevice(self.physical, info, None)
        self.callback(vk.vkDestroyDevice, self.device, None)

    def _find(self, device_name: str) -> Any:
        offered = vk.vkEnumerateInstanceExtensionProperties(None)
        names = [each.extensionName for each in offered if each.extensionName in _PORTABILITY]
        info = vk.VkInstanceCreateInfo(
            flags=vk.VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR if names else 0,
            pApplicationInfo=vk.VkApplicationInfo(apiVersion=vk.VK_MAKE_VERSION(1, 1, 0)),
            ppEnabledExtensionNames=names,
        )
        try:
            instance = vk.vkCreateInstance(info, None)
            self.callback(vk.vkDestroyInstance, instance, None)
            devices = vk.vkEnumeratePhysicalDevices(instance)
        except (vk.VkErrorIncompatibleDriver, vk.VkErrorInitializationFailed):  # no driver at all
            return None
        for device in devices:
            if vk.vkGetPhysicalDeviceProperties(device).deviceName == device_name:
                return device
        return None

    def create(self, kind: str, **fields: Any) -> Any:
        """`create("Buffer", size=4)` fills a VkBufferCreateInfo, and calls vkCreateBuffer."""
        info = getattr(vk, f"Vk{kind}CreateInfo")(**fields)
        handle = getattr(vk, f"vkCreate{kind}")(self.device, info, None)
        self.callback(getattr(vk, f"vkDestroy{kind}"), self.device, handle, None)
        return handle

    def buffer(self, array: NDArray[Any]) -> Any:
        """A buffer with the array's contents. They are copied back when the `with` block ends."""
        usage = vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | vk.VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT
        buffer = self.create("Buffer", size=array.nbytes, usage=usage)
        needs = vk.vkGetBufferMemoryRequirements(self.device, buffer)
        offered = vk.vkGetPhysicalDeviceMemoryProperties(self.physical)
        index = next(
            i
            for i in range(offered.memoryTypeCount)
            if needs.memoryTypeBits >> i & 1
            and offered.memoryTypes[i].propertyFlags & _SHARED_WITH_CPU == _SHARED_WITH_CPU
        )
        info = vk.VkMemoryAllocateInfo(allocationSize=needs.size, memoryTypeIndex=index)
        memory = vk.vkAllocateMemory(self.device, info, None)
        self.callback(vk.vkFreeMemory, self.device, memory, None)
        vk.vkBindBufferMemory(self.device, buffer, memory, 0)
        mapped = vk.vkMapMemory(self.device, memory, 0, array.nbytes, 0)
        contents = np.frombuffer(mapped, array.dtype).reshape(array.shape)
        contents[...] = array
        self.callback(np.copyto, array, contents)
        return buffer

    @contextmanager
    def commands(self) -> Iterator[Any]:
        """A command buffer to record into. When the block ends, it runs, and the host waits."""
        pool = self.create("CommandPool", queueFamilyIndex=self.family)
        info = vk.VkCommandBufferAllocateInfo(commandPool=pool, commandBufferCount=1)
        commands = vk.vkAllocateCommandBuffers(self.device, info)[0]
        vk.vkBeginCommandBuffer(commands, vk.VkCommandBufferBeginInfo())
        yield commands
        # Waiting is not enough: only a barrier makes the kernel's writes visible to the CPU.
        written = vk.VkMemoryBarrier(
            srcAccessMask=vk.VK_ACCESS_SHADER_WRITE_BIT, dstAccessMask=vk.VK_ACCESS_HOST_READ_BIT
        )
        stages = vk.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, vk.VK_PIPELINE_STAGE_HOST_BIT
        vk.vkCmdPipelineBarrier(commands, *stages, 0, 1, [written], 0, None, 0, None)
        vk.vkEndCommandBuffer(commands)
        queue = vk.vkGetDeviceQueue(self.device, self.family, 0)
        vk.vkQueueSubmit(queue, 1, [vk.VkSubmitInfo(pCommandBuffers=[commands])], None)
        vk.vkQueueWaitIdle(queue)
