"""Honour the sub-group size that a kernel requires, or refuse to launch it."""

from __future__ import annotations

import math

from clnb.errors import DeviceError
from clnb.interface.records import Size3
from clnb.interface.targets.limits import sub_group_size
from clnb.runtime.launching.device_kernel import DeviceKernel


def size_to_ask_for(owner: DeviceKernel, local_size: Size3) -> int | None:
    """None where the driver's own choice will do."""
    kernel, context = owner.kernel, owner.context
    required, sizes = sub_group_size(kernel), context.adapter.sub_group_sizes
    if required is None:
        return None
    offered = sizes.choices or (sizes.usual,)
    if required not in offered:
        message = (
            f"'{kernel.name}' requires sub-groups of {required}, and {context.name} has only "
            f"those of {' or '.join(map(str, offered))}"
        )
        hint = "require one of those, or ask get_max_sub_group_size() for the size"
        raise DeviceError(owner.compiled.source.describe(kernel.location, message, hint))
    if len(offered) == 1:
        return None
    count = -(-math.prod(local_size) // required)
    advice = "Use a smaller local_size."
    owner.require("", count, f"sub-groups of {required} in a group", sizes.most_in_a_group, advice)
    return required
