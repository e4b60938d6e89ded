"""How much of each of Vulkan's limits a kernel takes."""

from __future__ import annotations

import math

from clnb.interface.descriptor_map import descriptors_of
from clnb.interface.records import KernelInterface, ProgramInterface
from clnb.interface.targets.requirements import Need

LOCAL_MEMORY = "maxComputeSharedMemorySize"

_DESCRIPTOR_LIMITS = {
    "maxPerStageDescriptorStorageBuffers": ("buffer", "pod"),
    "maxPerStageDescriptorUniformBuffers": ("buffer_ubo", "pod_ubo"),
    "maxPerStageDescriptorSampledImages": ("ro_image", "uniform_texel_buffer"),
    "maxPerStageDescriptorStorageImages": ("wo_image", "storage_texel_buffer"),
    "maxPerStageDescriptorSamplers": ("sampler",),
}


def limit_needs(program: ProgramInterface, kernel: KernelInterface) -> list[Need]:
    """Those that it takes any of. What a launch chooses, such as a local argument, comes on top."""
    descriptors = descriptors_of(program, kernel)
    used = {
        # A pipeline's layout has every set below the highest one too.
        "maxBoundDescriptorSets": max((1 + each.descriptor_set for each in descriptors), default=0),
        **{
            name: sum(each.kind in kinds for each in descriptors)
            for name, kinds in _DESCRIPTOR_LIMITS.items()
        },
        "maxPushConstantsSize": kernel.push_constant_bytes,
        LOCAL_MEMORY: kernel.usage.local_bytes,
        "maxComputeWorkGroupInvocations": math.prod(kernel.required_size or [0]),
    }
    amounts = {name: (amount,) for name, amount in used.items() if amount}
    shape = {"maxComputeWorkGroupSize": kernel.required_size} if kernel.required_size else {}
    return [
        Need(name, kernel.name, kernel.location, amount)
        for name, amount in (*amounts.items(), *shape.items())
    ]


def sub_group_size(kernel: KernelInterface) -> int | None:
    """That a host must ask for. It is nothing to a kernel that cannot see its groups."""
    return kernel.required_sub_group_size if kernel.usage.sees_groups else None
