"""A kernel on one device: its pipelines, and the dispatches that each shape of launch takes."""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from clnb.errors import DeviceError
from clnb.interface.checks import MAX_GROUP_BITS, check_bindings
from clnb.interface.compiled import Compiled
from clnb.interface.data_types import round_up
from clnb.interface.images import ImageFormat
from clnb.interface.instruments import Instrument, Instruments
from clnb.interface.layout import recorded_rows
from clnb.interface.records import POD_KINDS, ArgInfo, Size3
from clnb.interface.variants import MAX_SMALL_RANGE, Executable, NeedsRangeConstants, Variant
from clnb.runtime.arguments import Checked
from clnb.runtime.context import DeviceContext
from clnb.runtime.memory import Buffer
from clnb.runtime.pipelines import Pipeline, Resource, Slot, buffer_resource
from clnb.runtime.queue import Dispatch
from clnb.runtime.ranges import Range, plan_range
from clnb.runtime.vk import Handle

_SAFE_PRIVATE_BYTES = 4 << 10  # Vulkan states no limit; NVIDIA's driver refuses 16 KiB
_HEADER_WORDS, _OP_LOOP_MERGE = 5, 246  # of SPIR-V
_CACHED_PLANS = 256
_CACHED_PIPELINES = 32

_Span = tuple[int, int, int]  # where a by-value argument starts and stops in its block; its ordinal
Values = Sequence[Checked] | Mapping[int, bytes]  # by ordinal


class Shape(NamedTuple):
    """All that a launch's dispatches depend on. The ints that start each pair are ordinals."""

    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None
    offset: tuple[int, ...] | None
    local_bytes: tuple[tuple[int, int], ...]
    nulls: tuple[int, ...]
    aliases: tuple[tuple[int, int], ...]
    image_formats: tuple[tuple[int, ImageFormat], ...]
    sampler_masks: tuple[tuple[int, int], ...]
    by_address: tuple[int, ...]
    is_wide: bool


class Step(NamedTuple):
    pipeline: Pipeline
    group_counts: Size3
    push_constants: bytes  # with zeros in the place of the by-value arguments


class Plan(NamedTuple):
    range: Range
    steps: list[Step]
    executable: Executable


class Commands(NamedTuple):
    """A launch with its by-value arguments filled in."""

    updates: list[tuple[Buffer, bytes]]
    dispatches: list[Dispatch]


class DeviceKernel:
    def __init__(
        self,
        context: DeviceContext,
        compiled: Compiled,
        name: str,
        instruments: Instruments,
    ) -> None:
        self.context = context
        self.program = program = compiled.checked_interface if instruments else compiled.interface
        self.kernel = kernel = program.kernel(name)
        self._compiled = compiled
        self._instruments = instruments
        self._plans: dict[Shape, Plan] = {}
        self._pipelines: dict[Variant, tuple[Pipeline, Executable]] = {}
        self._own_buffers: list[Buffer] = []
        self.epoch = 0  # rises whenever a pipeline or a descriptor set stops being what it was
        self.slots: list[Slot] = []
        # What fills each slot: an argument, or something that every launch shares.
        self.sources: list[ArgInfo | Resource] = []
        # By-value arguments in buffers: each buffer, with its size and its arguments.
        self._value_buffers: list[tuple[Buffer, int, list[_Span]]] = []
        self.printf_buffer: Buffer | None = None
        self._pushed_spans = _spans([a for a in kernel.args if a.kind == "pod_pushconstant"])
        self._find_slots()
        if instruments:  # these come last, and each launch brings its own
            sizes, *others = check_bindings(program)
            self.slots += [Slot(0, sizes, "pod_ubo"), *(Slot(0, each, "buffer") for each in others)]
        self._check_slots()

    def __del__(self) -> None:
        context, pipelines, buffers = self.context, self._pipelines, self._own_buffers

        def release() -> None:
            for pipeline, _ in pipelines.values():
                context.queue.when_done(pipeline.close)
            for buffer in buffers:
                buffer.give_back()

        context.released.append(release)

    def _add(self, slot: Slot, source: ArgInfo | Resource) -> None:
        self.slots.append(slot)
        self.sources.append(source)

    def _add_own_buffer(self, slot: Slot, size: int) -> Buffer:
        self._own_buffers.append(self.context.buffers.take(size))
        self._add(slot, buffer_resource(self._own_buffers[-1], size))
        return self._own_buffers[-1]

    def _find_slots(self) -> None:
        program, kernel = self.program, self.kernel
        values: dict[Slot, list[ArgInfo]] = {}
        for row in recorded_rows(kernel, program.keeps_unused):
            arg = kernel.args[row.old_index]
            if arg.descriptor_set is not None and arg.binding is not None:
                slot = Slot(arg.descriptor_set, arg.binding, arg.kind)
                if arg.kind in POD_KINDS:
                    values.setdefault(slot, []).append(arg)
                elif arg.used:
                    self._add(slot, arg)
        for slot, args in values.items():
            size = round_up(max((arg.offset or 0) + arg.size for arg in args), 16)
            self._value_buffers.append((self._add_own_buffer(slot, size), size, _spans(args)))
        for each in program.literal_samplers:
            if each.mask in kernel.usage.literal_samplers:
                sampler = self.context.textures.sampler(each.mask)
                self._add(Slot(each.descriptor_set, each.binding, "sampler"), sampler)
        if tables := program.constant_data or program.launch_tables:
            data = np.frombuffer(bytes.fromhex(tables.hexbytes), np.uint8)
            buffer = self._add_own_buffer(
                Slot(tables.descriptor_set, tables.binding, tables.kind), len(data)
            )
            self.context.transfers.upload([(buffer, data)])
        if kernel.usage.prints and (printf := program.printf):
            self._require(
                "a printf buffer of", printf.size, "bytes", self.context.limits.buffer_bytes
            )
            slot = Slot(printf.descriptor_set, printf.binding, "buffer")
            self.printf_buffer = self._add_own_buffer(slot, printf.size)

    def _require(self, before: str, amount: int, what: str, limit: int, advice: str = "") -> None:
        if amount > limit:
            need = f"{before} {amount:,} {what}".strip()
            message = (
                f"'{self.kernel.name}' needs {need}, and {self.context.name} allows {limit:,}. "
                f"{advice}"
            )
            raise DeviceError(message.strip())

    def _check_slots(self) -> None:
        limits, kinds = self.context.limits, [slot.kind for slot in self.slots]
        own = self.context.adapter.properties.limits
        sets = max((slot.descriptor_set + 1 for slot in self.slots), default=0)
        self._require(
            "",
            sets,
            "descriptor sets",
            limits.descriptor_sets,
            "Drop -distinct-kernel-descriptor-sets.",
        )
        for what, counted, limit in (
            ("storage buffers", ("buffer", "pod"), limits.storage_buffers),
            ("uniform buffers", ("buffer_ubo", "pod_ubo"), limits.uniform_buffers),
            (
                "images to read",
                ("ro_image", "uniform_texel_buffer"),
                own.maxPerStageDescriptorSampledImages,
            ),
            (
                "images to write",
                ("wo_image", "storage_texel_buffer"),
                own.maxPerStageDescriptorStorageImages,
            ),
            ("samplers", ("sampler",), own.maxPerStageDescriptorSamplers),
        ):
            self._require("", sum(map(kinds.count, counted)), what, limit, "Pass fewer.")
        pushed, advice = self.kernel.push_constant_bytes, "Lower -max-pushconstant-size."
        self._require("", pushed, "bytes of push constants", limits.push_constant_bytes, advice)

    def plan(self, shape: Shape) -> Plan:
        plan = self._plans.get(shape)
        if plan is None:
            if len(self._plans) >= _CACHED_PLANS or len(self._pipelines) >= _CACHED_PIPELINES:
                self._plans.clear()
                self.epoch += 1
                while len(self._pipelines) >= _CACHED_PIPELINES:
                    oldest, _ = self._pipelines.pop(next(iter(self._pipelines)))
                    self.context.queue.when_done(oldest.close)
            plan = self._plans[shape] = self._make_plan(shape)
        return plan

    def commands(self, plan: Plan, sets: Sequence[Handle | None], values: Values) -> Commands:
        return Commands(
            [
                (buffer, _with_values(bytes(size), spans, values))
                for buffer, size, spans in self._value_buffers
            ],
            [
                Dispatch(
                    pipeline, own_sets, _with_values(block, self._pushed_spans, values), groups
                )
                for (pipeline, groups, block), own_sets in zip(plan.steps, sets, strict=True)
            ],
        )

    def record(self, commands: Commands, before: Callable[[Handle], None] | None = None) -> Handle:
        """Returns the command buffer. `before` may add to it just ahead of the first dispatch."""
        queue, (updates, dispatches) = self.context.queue, commands
        if updates or self.printf_buffer:
            step = queue.step()
            for buffer, data in updates:
                queue.api.CmdUpdateBuffer(step, buffer.handle, 0, len(data), data)
            if self.printf_buffer:
                queue.api.CmdFillBuffer(step, self.printf_buffer.handle, 0, 4, 0)
        for work in dispatches:
            step = queue.step()
            if before:
                before(step)
                before = None
            queue.dispatch(work)
        return step

    def _make_plan(self, shape: Shape) -> Plan:
        context, kernel = self.context, self.kernel
        range = plan_range(kernel, *shape[:3], context.limits, context.name, self._compiled.may_pad)
        local_bytes = kernel.usage.local_bytes + sum(
            round_up(size, 4) for _, size in shape.local_bytes
        )
        advice = "Use smaller tiles, or a smaller clnb.Local."
        self._require("", local_bytes, "bytes of local memory", context.limits.local_bytes, advice)
        # In steps of four bits, so that few sizes of range need a variant of their own.
        group_bits = round_up((math.prod(range.group_counts) - 1).bit_length(), 4)
        group_bits = min(group_bits, MAX_GROUP_BITS) if Instrument.RACES in self._instruments else 0
        end = max(map(operator.add, range.global_size, range.offset))
        steps = []
        for dispatch in range.dispatches:
            variant = Variant(
                target=context.target,
                local_size=dispatch.local_size,
                work_dim=range.dimensions,
                enqueued_local_size=range.local_size,
                local_bytes=shape.local_bytes,
                nulls=shape.nulls,
                aliases=shape.aliases,
                has_offset=any(range.offset),
                is_split=range.is_split,
                padded=range.padded,
                image_formats=shape.image_formats,
                sampler_masks=shape.sampler_masks,
                by_address=shape.by_address,
                is_wide=shape.is_wide,
                has_large_ids=end > MAX_SMALL_RANGE,
                instruments=self._instruments,
                group_bits=group_bits,
            )
            values = range.values(dispatch)
            try:
                pipeline, executable = self._pipeline(variant)
            except NeedsRangeConstants:
                pipeline, executable = self._pipeline(
                    replace(variant, range_constants=tuple(values.items()))
                )
            steps.append(
                Step(pipeline, dispatch.group_counts, _push_constants(executable, values, shape))
            )
        return Plan(range, steps, executable)

    def _pipeline(self, variant: Variant) -> tuple[Pipeline, Executable]:
        if variant not in self._pipelines:
            executable = self._compiled.executable(self.kernel.name, variant)
            if (
                variant.target.is_old_lavapipe
                and not variant.instruments
                and _has_loop(executable.spirv)
            ):
                raise DeviceError(
                    f"'{self.kernel.name}' has a loop, and {self.context.name} ends loops after "
                    "65,535 turns in all, which only a checked launch can notice. Use check=True, "
                    "or Mesa 26 or later, which clnb fetches unless CLNB_NO_DOWNLOAD is set."
                )
            try:
                pipeline = Pipeline(
                    self.context.api,
                    executable.spirv,
                    self.kernel.name,
                    self.slots,
                    executable.push_constant_bytes,
                    dict(executable.spec_constants),
                )
            except DeviceError as error:
                private_bytes = self.kernel.usage.private_bytes
                if private_bytes <= _SAFE_PRIVATE_BYTES:
                    raise
                raise DeviceError(
                    f"{error} Each work-item needs {private_bytes:,} bytes of private memory, "
                    f"which may be more than {self.context.name} allows. Give it a slice of a "
                    "global buffer instead."
                ) from None
            self._pipelines[variant] = pipeline, executable
        return self._pipelines[variant]


def _has_loop(spirv: bytes) -> bool:
    words, at = memoryview(spirv).cast("I"), _HEADER_WORDS
    while at < len(words) and words[at] & 0xFFFF != _OP_LOOP_MERGE:
        at += words[at] >> 16
    return at < len(words)


def _spans(args: Sequence[ArgInfo]) -> list[_Span]:
    """In ascending order, so that what follows a 3-vector replaces its padding."""
    return sorted((arg.offset or 0, (arg.offset or 0) + arg.size, arg.ordinal) for arg in args)


def _with_values(block: bytes, spans: Sequence[_Span], values: Values) -> bytes:
    for start, stop, ordinal in spans:
        block = block[:start] + values[ordinal] + block[stop:]
    return block


def _push_constants(executable: Executable, values: dict[str, Size3], shape: Shape) -> bytes:
    block = bytearray(executable.push_constant_bytes)
    for entry in executable.push_constants:
        if entry.ordinal is None:
            struct.pack_into("<3I", block, entry.offset, *values[entry.name])
        elif entry.name == "sampler_mask":
            struct.pack_into("<I", block, entry.offset, dict(shape.sampler_masks)[entry.ordinal])
        else:
            format = dict(shape.image_formats)[entry.ordinal]
            struct.pack_into("<I", block, entry.offset, getattr(format, entry.name))
    return bytes(block)
