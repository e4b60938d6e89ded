"""How much of each of Vulkan's limits a kernel takes."""

from __future__ import annotations

import math

from clnb.interface.descriptor_map import descriptors_of
from clnb.interface.records import KernelInterface, ProgramInterface, Size3
from clnb.interface.targets.requirements import Need

LOCAL_MEMORY = "maxComputeSharedMemorySize"
GROUP_SIZE = "maxComputeWorkGroupInvocations"
GROUP_SHAPE = "maxComputeWorkGroupSize"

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
    }
    needs = [Need(name, kernel.name, kernel.location, (n,)) for name, n in used.items() if n]
    return needs + group_needs(kernel, kernel.required_size, kernel.usage.local_bytes)


def group_needs(kernel: KernelInterface, size: Size3 | None, local_bytes: int) -> list[Need]:
    amounts: dict[str, tuple[int, ...]] = {LOCAL_MEMORY: (local_bytes,)} if local_bytes else {}
    if size:
        amounts |= {GROUP_SIZE: (math.prod(size),), GROUP_SHAPE: size}
    return [Need(name, kernel.name, kernel.location, amount) for name, amount in amounts.items()]


def sub_group_size(kernel: KernelInterface) -> int | None:
    """That a host must ask for. It is nothing to a kernel that cannot see its groups."""
    return kernel.required_sub_group_size if kernel.usage.sees_groups else None
