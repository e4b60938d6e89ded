"""Choose a range where the user gives none, and refuse one that only repeats the same work."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from clnb.errors import ArgumentError
from clnb.interface.records import BUFFER_KINDS, KernelInterface

if TYPE_CHECKING:
    from clnb.runtime.arguments import Validated
    from clnb.runtime.ranges import Range

_LOCAL_IDS = {"local_id", "local_linear_id"}
_SUB_GROUP_IDS = {"sub_group_id", "sub_group_local_id"}
_IDS = {"global_id", "group_id", *_LOCAL_IDS, *_SUB_GROUP_IDS}
# What these give is the same for a range of any size.
_FIXED_QUERIES = {"work_dim", "global_offset", "max_sub_group_size"}

Size = tuple[int, ...]


def implied_range(
    kernel: KernelInterface,
    values: Sequence[Validated],
    local_size: Size | None,
    offset: Size | None,
) -> Size:
    """One work-item for each element, or just one for a kernel that asks for no id."""
    group = local_size or kernel.required_size
    if _IDS.isdisjoint(kernel.usage.queries):
        _require_serial(kernel, group)
        return (1,) * len(local_size or offset or (1,))
    count = _element_count(kernel, values)
    queries = set(kernel.usage.queries)
    sees_place = not queries.isdisjoint(_LOCAL_IDS) or queries >= _SUB_GROUP_IDS
    if "global_id" in queries or (sees_place and "group_id" in queries):
        return (count,)
    if not sees_place and ("group_id" not in queries or group is None or math.prod(group) > 1):
        raise _needs_size(kernel, "its ids do not tell the work-items of a group apart")
    if sees_place and group and count > math.prod(group):
        raise _needs_size(
            kernel, f"it asks for no global or group id, and {count:,} elements fill several groups"
        )
    return (count,)


def _require_serial(kernel: KernelInterface, group: Size | None) -> None:
    sizes = [each for each in kernel.usage.queries if each not in _FIXED_QUERIES]
    if kernel.usage.has_atomics:
        cause = "has atomics, so it may be meant to run once or many times"
    elif sizes:
        cause = "its results depend on the sizes of its launch"
    elif group and math.prod(group) > 1:
        cause = f"a work-group of {group} would run it more than once"
    else:
        return
    raise _needs_size(kernel, f"it asks for no work-item id, and {cause}")


def _element_count(kernel: KernelInterface, values: Sequence[Validated]) -> int:
    counts = {
        arg.name: array.nbytes // arg.data_type.size if arg.data_type else array.size
        for arg in kernel.args
        if arg.kind in BUFFER_KINDS and (array := values[arg.ordinal]) is not None
    }
    if kernel.usage.dimensions > 1:
        raise _needs_size(kernel, f"it uses {kernel.usage.dimensions} dimensions")
    if not counts:
        raise _needs_size(kernel, "it has no buffer to take the size from")
    if len(set(counts.values())) > 1:
        sizes = ", ".join(f"'{name}' has {count:,}" for name, count in counts.items())
        raise _needs_size(kernel, f"its buffers differ in their numbers of elements ({sizes})")
    return int(counts.popitem()[1])


def _needs_size(kernel: KernelInterface, cause: str) -> ArgumentError:
    example = ("n", "(width, height)", "(width, height, depth)")[kernel.usage.dimensions - 1]
    return ArgumentError(
        f"'{kernel.name}' needs global_size={example}, because {cause}.", "global_size"
    )


def _counts_its_runs(kernel: KernelInterface) -> bool:
    """Whether work-items that get the same ids can still do something useful."""
    return kernel.usage.has_atomics or kernel.usage.prints


def refuse_unasked_dimensions(kernel: KernelInterface, global_size: Size) -> None:
    """Along such a dimension every work-item does the same, and most of the data is left out."""
    axes = kernel.usage.axes
    unasked = [axis for axis, size in enumerate(global_size) if size > 1 and axis not in (0, *axes)]
    writes = any(arg.written for arg in kernel.args)
    if not unasked or not writes or _counts_its_runs(kernel):
        return
    axis = unasked[0]
    if axes == (0,):
        fix = f"For one work-item for each element, pass global_size={math.prod(global_size)}"
    else:
        fix = "Give that dimension a size of 1"
    raise ArgumentError(
        f"global_size is {global_size}, but '{kernel.name}' never asks about dimension {axis}, so "
        f"the {global_size[axis]:,} work-items along it would all do the same. {fix}, or use "
        f"get_global_id({axis}) in the kernel.",
        "global_size",
    )


def refuse_identical_groups(kernel: KernelInterface, range: Range, is_range_given: bool) -> None:
    """For a group size that clnb chose. A kernel with local ids alone is written for one group."""
    queries = set(kernel.usage.queries)
    if (
        queries.isdisjoint({"global_id", "group_id"})
        and not queries.isdisjoint(_IDS)
        and range.global_size != range.local_size
        and not (is_range_given and _counts_its_runs(kernel))
    ):
        size = range.global_size[: range.dimensions]
        raise ArgumentError(
            f"'{kernel.name}' needs local_size, because it asks for no global or group id: the "
            f"range {size} would make {math.prod(range.group_counts):,} groups of "
            f"{range.local_size[: range.dimensions]}, which cannot tell themselves apart. Pass "
            "equal sizes as global_size and local_size for one group, or use get_global_id.",
            "local_size",
        )
