"""Hold a launch's own sizes against the target that its program was built for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from clnb.errors import warn_caller
from clnb.interface.records import KernelInterface, Size3
from clnb.interface.targets.limits import GROUP_SHAPE, GROUP_SIZE, group_needs
from clnb.runtime.limits import Limits
from clnb.target import Target


def for_chosen_groups(limits: Limits, target: Target) -> Limits:
    """So that a group which clnb chooses fits the target too."""
    if not target.profile:
        return limits
    return replace(
        limits,
        group_size=min(limits.group_size, *target.limit(GROUP_SIZE)),
        group_shape=tuple(map(min, limits.group_shape, target.limit(GROUP_SHAPE))),
    )


def warn_past_target(
    kernel: KernelInterface,
    local_size: Size3,
    local_arguments: Sequence[tuple[int, int]],
    target: Target,
) -> None:
    """The module is sound, and so is the launch on this device. A host may choose other sizes."""
    local_bytes = kernel.usage.local_bytes + sum(size for _, size in local_arguments)
    needs = group_needs(kernel, local_size, local_bytes)
    if need := next((each for each in needs if not each.is_met_by(target)), None):
        warn_caller(f"In this launch, {need.refusal(target)}.")
