"""The variants, pipelines and dispatches that a launch of given sizes takes."""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import NamedTuple

from clnb.errors import DeviceError
from clnb.interface.checks import MAX_GROUP_BITS
from clnb.interface.data_types import round_up
from clnb.interface.images import ImageFormat
from clnb.interface.instruments import BOUNDS_CHECKS, UNCHECKED, Instrument
from clnb.interface.obligations import Proof
from clnb.interface.records import Size3
from clnb.interface.variants import (
    MAX_SMALL_RANGE,
    REGROUPED_INVOCATIONS,
    Executable,
    NeedsRangeConstants,
    Variant,
    largest_tile,
)
from clnb.runtime.launching.device_kernel import DeviceKernel
from clnb.runtime.launching.large_arrays import Addressing
from clnb.runtime.launching.sub_groups import size_to_ask_for
from clnb.runtime.ranges import Range
from clnb.runtime.vulkan.pipelines import Pipeline
from clnb.spirv.decoder import decode

_SAFE_PRIVATE_BYTES = 4 << 10  # Vulkan states no limit; NVIDIA's driver refuses 16 KiB
# Merging must leave enough invocations to fill the device. Each step is a size of range, with the
# most work-items that may share an invocation from there on. Few steps make few variants.
_GPU_MERGE_STEPS = ((1 << 23, 8), (1 << 20, 4), (1 << 19, 2))
_SOFTWARE_MERGE_STEPS = ((1 << 14, 8),)
_THINNEST_REGROUPED = 128
_CACHED_PLANS = 128
_CACHED_PIPELINES = 32


class PlanRequest(NamedTuple):
    """All that a launch's dispatches depend on. The ints that start each pair are ordinals."""

    range: Range
    proof: Proof
    local_bytes: tuple[tuple[int, int], ...]
    nulls: tuple[int, ...]
    aliases: tuple[tuple[int, int], ...]
    image_formats: tuple[tuple[int, ImageFormat], ...]
    sampler_masks: tuple[tuple[int, int], ...]
    addressing: Addressing


@dataclass(eq=False)
class BuiltVariant:
    """A variant on the device. Its pipeline is closed once no plan holds this."""

    pipeline: Pipeline
    executable: Executable


class Step(NamedTuple):
    built: BuiltVariant
    group_counts: Size3
    push_constants: bytes  # with zeros in the place of the by-value arguments


class Plan(NamedTuple):
    """A range, and the dispatches that cover it."""

    kernel: DeviceKernel
    request: PlanRequest
    range: Range
    steps: list[Step]
    executable: Executable

    @property
    def is_long(self) -> bool:
        """Each step is a submission of its own, for the sake of a watchdog."""
        return self.request.proof.items_per_submission is not None


def planner(kernel: DeviceKernel) -> Callable[[PlanRequest], Plan]:
    """A function that plans this kernel's launches, and remembers its latest answers."""
    build = lru_cache(_CACHED_PIPELINES)(partial(_build, kernel))
    return lru_cache(_CACHED_PLANS)(partial(_plan, kernel, build))


def _plan(
    owner: DeviceKernel, build: Callable[[Variant], BuiltVariant], request: PlanRequest
) -> Plan:
    context, kernel = owner.context, owner.kernel
    range, part = request.range, request.proof.items_per_submission
    range = range.in_parts(part) if part else range
    proof = request.proof._replace(items_per_submission=None)
    if not owner.instruments:
        proof = Proof(is_inside=proof.is_inside)
    local_bytes = kernel.usage.local_bytes + sum(
        round_up(size, 4) for _, size in request.local_bytes
    )
    advice = "Use smaller tiles, or a smaller clnb.Local."
    owner.require("", local_bytes, "bytes of local memory", context.limits.local_bytes, advice)
    # In steps of four bits, so that few sizes of range need a variant of their own.
    group_bits = round_up((math.prod(range.group_counts) - 1).bit_length(), 4)
    group_bits = min(group_bits, MAX_GROUP_BITS) if Instrument.RACES in owner.instruments else 0
    end = max(map(operator.add, range.global_size, range.offset))
    most_merged = _most_merged(owner, range)
    may_regroup = most_merged > 1 and end <= MAX_SMALL_RANGE and _may_regroup(owner, range)
    is_ragged = any(map(operator.mod, range.global_size, largest_tile(range.dimensions)))
    steps = []
    for dispatch in range.dispatches:
        variant = Variant(
            target=context.target,
            local_size=dispatch.local_size,
            work_dim=range.dimensions,
            enqueued_local_size=range.local_size,
            local_bytes=request.local_bytes,
            nulls=request.nulls,
            aliases=request.aliases,
            has_offset=any(range.offset),
            is_split=range.is_split,
            padded=range.padded or (may_regroup and is_ragged),
            image_formats=request.image_formats,
            sampler_masks=request.sampler_masks,
            by_address=request.addressing.by_address,
            is_wide=request.addressing.is_wide,
            has_large_ids=end > MAX_SMALL_RANGE,
            instruments=owner.instruments,
            proof=proof,
            most_merged=most_merged,
            may_regroup=may_regroup,
            group_bits=group_bits,
        )
        values = range.values(dispatch)
        try:
            built = build(variant)
        except NeedsRangeConstants:
            built = build(replace(variant, range_constants=tuple(values.items())))
        push_constants = _push_constants(built.executable, values, request)
        group_counts = dispatch.group_counts
        if tile := built.executable.tile:
            group_counts = range._replace(local_size=tile).group_counts
        steps.append(Step(built, group_counts, push_constants))
    return Plan(owner, request, range, steps, built.executable)


def _most_merged(owner: DeviceKernel, range: Range) -> int:
    is_software = owner.context.adapter.kind == "software"
    steps = _SOFTWARE_MERGE_STEPS if is_software else _GPU_MERGE_STEPS
    return next((most for size, most in steps if math.prod(range.global_size) >= size), 1)


def _may_regroup(owner: DeviceKernel, range: Range) -> bool:
    """A GPU starts only so many groups in a second, however little each has to do."""
    limits = owner.context.limits
    # However narrow the compiler's groups are, one dispatch must hold them all.
    narrowest = (REGROUPED_INVOCATIONS, 1, 1) if range.dimensions == 1 else (1, 1, 1)
    counts = range._replace(local_size=narrowest).group_counts
    # Its groups lie in the first two dimensions, and would be mostly idle in a range that is thin.
    is_thick = min(range.global_size[: min(range.dimensions, 2)]) >= _THINNEST_REGROUPED
    return (
        is_thick
        and owner.compiled.may_pad
        and owner.compiled.options.merge_work_items is None
        and owner.instruments in (UNCHECKED, BOUNDS_CHECKS)
        and not owner.kernel.usage.sees_groups
        and not range.is_split
        and all(map(operator.le, counts, limits.group_counts))
        and limits.group_size >= REGROUPED_INVOCATIONS
    )


def _build(owner: DeviceKernel, variant: Variant) -> BuiltVariant:
    context, kernel = owner.context, owner.kernel
    executable = owner.compiled.executable(kernel.name, variant)
    if (
        variant.target.is_old_lavapipe
        and not variant.instruments
        and any(each.name == "LoopMerge" for each in decode(executable.spirv))
    ):
        raise DeviceError(
            f"'{kernel.name}' has a loop, and {context.name} ends loops after 65,535 turns in "
            "all, which only a checked launch can notice. Use check=True, or Mesa 26 or later, "
            "which clnb fetches unless CLNB_NO_DOWNLOAD is set."
        )
    sub_group_size = size_to_ask_for(owner, variant.local_size)
    try:
        pipeline = Pipeline(
            context.api,
            executable.spirv,
            executable.entry_point,
            owner.slots_with_checks() if executable.checks else owner.slots,
            executable.push_constant_bytes,
            dict(executable.spec_constants),
            sub_group_size,
            is_robust=not (variant.proof.is_inside and context.adapter.drops_robustness),
        )
    except DeviceError as error:
        private_bytes = kernel.usage.private_bytes
        if private_bytes <= _SAFE_PRIVATE_BYTES:
            raise
        raise DeviceError(
            f"{error} Each work-item needs {private_bytes:,} bytes of private memory, which may be "
            f"more than {context.name} allows. Give it a slice of a global buffer instead."
        ) from None
    built = BuiltVariant(pipeline, executable)
    context.when_dropped(built, partial(context.queue.when_done, pipeline.close))
    return built


def _push_constants(
    executable: Executable, values: dict[str, Size3], request: PlanRequest
) -> bytes:
    block = bytearray(executable.push_constant_bytes)
    for entry in executable.push_constants:
        if entry.ordinal is None:
            struct.pack_into("<3I", block, entry.offset, *values[entry.name])
        elif entry.name == "sampler_mask":
            struct.pack_into("<I", block, entry.offset, dict(request.sampler_masks)[entry.ordinal])
        else:
            format = dict(request.image_formats)[entry.ordinal]
            struct.pack_into("<I", block, entry.offset, getattr(format, entry.name))
    return bytes(block)
