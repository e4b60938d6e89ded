"""What each kernel uses, against a device's limits and those that every device meets."""

from __future__ import annotations

from typing import Any

from clnb.interface.records import KernelInterface, ProgramInterface
from clnb.interface.targets.limits import GROUP_SIZE, LOCAL_MEMORY, limit_needs
from clnb.interface.targets.profiles import guaranteed
from clnb.runtime.devices import Device

# Vulkan's name, the field of a device's limits, and the label.
_LIMITS = (
    ("maxBoundDescriptorSets", "descriptor_sets", "Descriptor sets"),
    ("maxPerStageDescriptorStorageBuffers", "storage_buffers", "Storage buffers"),
    ("maxPerStageDescriptorUniformBuffers", "uniform_buffers", "Uniform buffers"),
    ("maxPushConstantsSize", "push_constant_bytes", "Push-constant bytes"),
    (LOCAL_MEMORY, "local_bytes", "Local memory bytes"),
    (GROUP_SIZE, "group_size", "Required group size"),
)


def meters(
    program: ProgramInterface, kernel: KernelInterface, device: Device | None
) -> list[dict[str, Any]]:
    used = {need.name: need.amount[0] for need in limit_needs(program, kernel)}
    least = {name: amount[0] for name, amount in guaranteed().limits}
    passed = ", ".join(arg.name for arg in kernel.args if arg.spec_id is not None)
    return [
        {
            "label": label,
            "used": used.get(name, 0),
            "limit": getattr(device.limits, field) if device else least[name],
            "guaranteed": least[name],
            "plus": passed if name == LOCAL_MEMORY else "",
        }
        for name, field, label in _LIMITS
        if field != "group_size" or kernel.required_size
    ]
