"""From an OpenCL range to Vulkan dispatches."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Iterator
from typing import Any, NamedTuple

from clnb.errors import ArgumentError, DeviceError
from clnb.interface.data_types import round_up
from clnb.interface.records import KernelInterface, Size3
from clnb.runtime.by_value import describe
from clnb.runtime.limits import Limits

_SIZE_T_MAX = 2**32 - 1
_MAX_DISPATCHES = 65536
_FAST_GROUP = 256
_SMALL_GROUP = 64  # spreads a short range over more of the device
_SHORT_RANGE = 1 << 15


class Dispatch(NamedTuple):
    local_size: Size3
    first_group: Size3
    group_counts: Size3


class Range(NamedTuple):
    dimensions: int
    global_size: Size3
    local_size: Size3
    offset: Size3
    padded: bool
    dispatches: tuple[Dispatch, ...]

    @property
    def is_split(self) -> bool:
        return len(self.dispatches) > 1 or self.dispatches[0].local_size != self.local_size

    @property
    def group_counts(self) -> Size3:
        pairs = zip(self.global_size, self.local_size, strict=True)
        return _three(tuple(-(-size // local) for size, local in pairs))

    def linear_ids(self, global_id: Size3) -> tuple[int, int]:
        """The number of a work-item's group, and its own number in a whole group."""
        within = map(operator.sub, global_id, self.offset)
        group, local = zip(*map(divmod, within, self.local_size), strict=True)
        return _ravel(group, self.group_counts), _ravel(local, self.local_size)

    def global_id(self, group: int, local: int) -> Size3:
        """The inverse of `linear_ids`."""
        starts = map(operator.mul, _unravel(group, self.group_counts), self.local_size)
        parts = zip(self.offset, starts, _unravel(local, self.local_size), strict=True)
        return _three(tuple(map(sum, parts)))

    def in_parts(self, most_items: int) -> Range:
        """With dispatches of at most so many work-items, or of one group."""
        parts = (part for each in self.dispatches for part in _parts(each, most_items))
        return self._replace(dispatches=tuple(parts))

    def values(self, dispatch: Dispatch) -> dict[str, Size3]:
        """What the work-item functions need to know, under the names of clspv's push constants."""
        starts = map(operator.mul, dispatch.first_group, self.local_size)
        return {
            "global_offset": self.offset,
            "enqueued_local_size": self.local_size,
            "global_size": self.global_size,
            "region_offset": _three(tuple(map(operator.add, starts, self.offset))),
            "num_workgroups": self.group_counts,
            "region_group_offset": dispatch.first_group,
        }


def _three(sizes: tuple[int, ...], fill: int = 1) -> Size3:
    x, y, z, *_ = *sizes, fill, fill
    return x, y, z


def _ravel(ids: tuple[int, ...], shape: Size3) -> int:
    return ids[0] + shape[0] * (ids[1] + shape[1] * ids[2])


def _unravel(index: int, shape: Size3) -> Size3:
    return index % shape[0], index // shape[0] % shape[1], index // (shape[0] * shape[1])


def _parts(dispatch: Dispatch, most_items: int) -> Iterator[Dispatch]:
    room, axes = most_items // math.prod(dispatch.local_size), []
    for first, count in zip(dispatch.first_group, dispatch.group_counts, strict=True):
        step = max(min(room, count), 1)
        axes.append([(first + done, min(step, count - done)) for done in range(0, count, step)])
        room //= step
    for runs in itertools.product(*axes):
        yield Dispatch(dispatch.local_size, *map(_three, zip(*runs, strict=True)))


def find_work_item(range: Range, item: object) -> tuple[int, int]:
    """The linear ids of the work-item that a user names. None means the first."""
    given = read_size("item", item)
    ids = _three(given, 0) if given else range.offset
    within = tuple(map(operator.sub, ids, range.offset))
    if not all(0 <= each < size for each, size in zip(within, range.global_size, strict=True)):
        start = f", from {range.offset[: range.dimensions]}" if any(range.offset) else ""
        size = range.global_size[: range.dimensions]
        raise ArgumentError(f"item is {item!r}, outside the range {size}{start}.", "item")
    return range.linear_ids(ids)


def read_size(name: str, value: Any) -> tuple[int, ...] | None:
    if value is None:
        return None
    try:
        sizes = tuple(
            map(
                operator.index,
                value if getattr(value, "ndim", hasattr(value, "__len__")) else [value],
            )
        )
    except TypeError:
        sizes = ()
    least = int(name == "local_size")
    if not 1 <= len(sizes) <= 3 or min(sizes) < least:
        raise ArgumentError(
            f"{name} takes a whole number of at least {least}, or a tuple of one to three; it got "
            f"{describe(value)}.",
            name,
        )
    return sizes


def plan_range(
    kernel: KernelInterface,
    global_size: tuple[int, ...],
    local_size: tuple[int, ...] | None,
    offset: tuple[int, ...] | None,
    limits: Limits,
    device_name: str,
    may_pad: bool,
) -> Range:
    rank = len(global_size)
    for name, sizes in (("local_size", local_size), ("global_offset", offset)):
        if sizes and len(sizes) != rank:
            message = (
                f"{name} is {sizes} and global_size is {global_size}: they need equally many "
                "dimensions."
            )
            raise ArgumentError(message, name)
    size, start = _three(global_size), _three(offset or (0,), 0)
    if max(map(operator.add, size, start)) > _SIZE_T_MAX:
        message = (
            f"The range ends past {_SIZE_T_MAX:,}, the largest size_t. Use a second dimension, or "
            "a loop."
        )
        raise ArgumentError(message, "global_size")

    required, padded = kernel.required_size, False
    if required and local_size and _three(local_size) != required:
        message = (
            f"'{kernel.name}' requires work-groups of {required}, but local_size is {local_size}. "
            "Leave it out."
        )
        raise ArgumentError(message, "local_size")
    if local_size or required:
        local = required or _three(local_size or ())
    elif may_pad and not kernel.usage.sees_groups:
        local = _fast_shape(size, limits)
        padded = any(map(operator.mod, size, local))
    else:
        local = _dividing_shape(size, limits, kernel.usage.sees_groups)
    _check_group(local, limits, device_name)
    if (
        not padded
        and any(map(operator.mod, size, local))
        and (not kernel.allows_partial_groups or max(local[rank:], default=1) > 1)
    ):
        rounded = tuple(map(round_up, size, local))
        shown = max(rank, *(axis + 1 for axis in range(3) if local[axis] > 1), 1)
        raise ArgumentError(
            f"global_size {global_size} is not a multiple of the work-group size {local[:shown]}. "
            f"Round it up to {rounded[:shown]} and let the extra work-items return"
            f"{'' if required else ', or leave local_size out'}.",
            "global_size" if required else "local_size",
        )
    whole = tuple(map(round_up, size, local)) if padded else size
    axes = [
        list(itertools.islice(_runs(*each), _MAX_DISPATCHES + 1))
        for each in zip(whole, local, limits.group_counts, strict=True)
    ]
    if math.prod(map(len, axes)) > _MAX_DISPATCHES:
        raise DeviceError(
            f"The range {global_size} needs more than {_MAX_DISPATCHES:,} dispatches of up to "
            f"{limits.group_counts} groups on {device_name}. Use larger groups, or a smaller range."
        )
    dispatches = [
        Dispatch(*map(_three, zip(*runs, strict=True))) for runs in itertools.product(*axes)
    ]
    return Range(rank, size, local, start, padded, tuple(dispatches))


def _runs(size: int, local: int, most_groups: int) -> Iterator[tuple[int, int, int]]:
    """Along one axis: each dispatch's group size, first group and number of groups."""
    full, rest = divmod(size, local)
    for first in range(0, full, most_groups):
        yield local, first, min(most_groups, full - first)
    if rest:
        yield rest, full, 1


def _check_group(local: Size3, limits: Limits, device_name: str) -> None:
    if math.prod(local) > limits.group_size:
        raise DeviceError(
            f"A work-group of {local} has {math.prod(local):,} work-items, and {device_name} "
            f"allows {limits.group_size:,}. Use a smaller local_size."
        )
    if any(map(operator.gt, local, limits.group_shape)):
        raise DeviceError(
            f"The work-group is {local}, and {device_name} allows {limits.group_shape} at most."
        )


def _fast_shape(size: Size3, limits: Limits) -> Size3:
    """Powers of two, wide in dimension 0 so that neighbours read neighbouring memory."""
    total = min(_FAST_GROUP if math.prod(size) >= _SHORT_RANGE else _SMALL_GROUP, limits.group_size)
    if size[1:] == (1, 1):
        return total, 1, 1
    shape = [1, 1, 1]
    for axis, most in ((0, 32), (1, total), (2, total), (0, total)):
        most = min(most, limits.group_shape[axis])
        while shape[axis] < min(size[axis], most) and 2 * math.prod(shape) <= total:
            shape[axis] *= 2
    return _three(tuple(shape))


def _dividing_shape(size: Size3, limits: Limits, is_seen: bool) -> Size3:
    """The largest group that divides the range. A kernel that sees its groups needs them whole.

    It also gets powers of two, since reductions and scans halve the group's size until it is 1.
    """
    total = min(_FAST_GROUP, limits.group_size)
    widths = [n for n in range(1, total + 1) if n.bit_count() == 1 or not is_seen]
    divisors = [
        [n for n in widths if n <= most and extent % n == 0]
        for extent, most in zip(size, limits.group_shape, strict=True)
    ]
    shapes = (each for each in itertools.product(*divisors) if math.prod(each) <= total)
    return _three(max(shapes, key=lambda each: (math.prod(each), min(each[0], 16), each[1])))
