"""The limits of a device, as plain data."""

from dataclasses import dataclass
from typing import NamedTuple

STEPS_IN_BATCH = 128  # the most launches and copies in one submission


@dataclass(frozen=True)
class Limits:
    group_size: int
    group_shape: tuple[int, ...]
    group_counts: tuple[int, ...]
    local_bytes: int
    buffer_bytes: int  # that a binding reaches; larger arrays go by their addresses
    uniform_buffer_bytes: int
    push_constant_bytes: int
    storage_buffers: int
    uniform_buffers: int
    descriptor_sets: int
    array_bytes: int


class SubGroupSizes(NamedTuple):
    usual: int
    choices: tuple[int, ...]  # that a pipeline may ask for
    most_in_a_group: int  # sub-groups, in a pipeline that asks
