"""What each kernel uses, against a device's limits and those that every device meets."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from clnb.interface.records import KernelInterface
from clnb.notebook.views.descriptors import Entry
from clnb.runtime.devices import Device

# The field of a device's limits, its label, and the least that Vulkan allows.
_LIMITS = (
    ("descriptor_sets", "Descriptor sets", 4),
    ("storage_buffers", "Storage buffers", 4),
    ("uniform_buffers", "Uniform buffers", 12),
    ("push_constant_bytes", "Push-constant bytes", 128),
    ("local_bytes", "Local memory bytes", 16384),
    ("group_size", "Required group size", 128),
)


def meters(
    kernel: KernelInterface, entries: Sequence[Entry], device: Device | None
) -> list[dict[str, Any]]:
    bound = [e for e in entries if e.kernel in (None, kernel.name) and e.binding is not None]

    def count(resource: str) -> int:
        return len({(e.descriptor_set, e.binding) for e in bound if e.resource == resource})

    used = {
        # A pipeline's layout has every set below the highest one too.
        "descriptor_sets": max((1 + (e.descriptor_set or 0) for e in bound), default=0),
        "storage_buffers": count("storage buffer"),
        "uniform_buffers": count("uniform buffer"),
        "push_constant_bytes": kernel.push_constant_bytes,
        "local_bytes": kernel.usage.local_bytes,
        "group_size": math.prod(kernel.required_size or [0]),
    }
    passed = ", ".join(arg.name for arg in kernel.args if arg.spec_id is not None)
    return [
        {
            "label": label,
            "used": used[field],
            "limit": getattr(device.limits, field) if device else guaranteed,
            "guaranteed": guaranteed,
            "plus": passed if field == "local_bytes" else "",
        }
        for field, label, guaranteed in _LIMITS
        if field != "group_size" or kernel.required_size
    ]
