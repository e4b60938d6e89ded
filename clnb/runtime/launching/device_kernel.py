"""A kernel's descriptor slots on one device, and the buffers that all its launches share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from clnb.errors import DeviceError
from clnb.interface.checks import check_bindings
from clnb.interface.compiled import Compiled
from clnb.interface.descriptor_map import descriptors_of
from clnb.interface.instruments import BOUNDS_CHECKS, UNCHECKED, Instruments
from clnb.interface.records import POD_KINDS, ArgInfo, ConstantData, LiteralSampler, PrintfBuffer
from clnb.runtime.context import DeviceContext
from clnb.runtime.launching.proofs import Prover
from clnb.runtime.launching.variables import variables_span
from clnb.runtime.launching.watchdog import watchdog_budget
from clnb.runtime.vulkan.memory import Span
from clnb.runtime.vulkan.pipelines import Resource, Slot


class _Field(NamedTuple):
    """Where a by-value argument lies in its block."""

    start: int
    stop: int
    ordinal: int


class DeviceKernel:
    """One kernel with one set of instruments, on one device. Its buffers go when it is dropped."""

    def __init__(
        self,
        context: DeviceContext,
        compiled: Compiled,
        name: str,
        instruments: Instruments,
    ) -> None:
        self.context = context
        self.compiled = compiled
        self.instruments = instruments
        self.program = program = (
            compiled.interface_for(instruments) if instruments else compiled.interface
        )
        self.kernel = kernel = program.kernel(name)
        self._own_spans: list[Span] = []
        context.give_back_with(self, self._own_spans)
        self.epoch = 0  # rises whenever one of its descriptor sets is written over
        self.slots: list[Slot] = []
        # What fills each slot: an argument, or something that every launch shares.
        self.sources: list[ArgInfo | Resource] = []
        self.value_blocks: list[tuple[Span, list[_Field]]] = []
        self.printf_span: Span | None = None
        self.variables: Span | None = None  # the program's writable ones
        self.pushed_fields = _fields([arg for arg in kernel.args if arg.kind == "pod_pushconstant"])
        self._find_slots()
        self._check_slots(self.slots)
        self.prover: Prover | None = None
        # Unchecked, a stored program has no compiler to tell how long it is, or to split it.
        budget = watchdog_budget(context.adapter.kind)
        if instruments or (compiled.may_pad and (budget or context.adapter.drops_robustness)):
            self.prover = Prover(
                compiled.obligations(name, instruments or BOUNDS_CHECKS),
                is_software=context.adapter.kind == "software",
                # On the old lavapipe, only a report can tell that no loop was cut.
                may_complete=instruments in (UNCHECKED, BOUNDS_CHECKS)
                and not context.target.is_old_lavapipe,
                watchdog_budget=budget,
            )

    def slots_with_checks(self) -> list[Slot]:
        """Those of the checks come last, and each launch brings its own buffers for them."""
        sizes, *others = check_bindings(self.program)
        slots = [*self.slots, Slot(0, sizes, "pod_ubo"), *(Slot(0, n, "buffer") for n in others)]
        self._check_slots(slots)
        return slots

    def value_updates(self, values: Mapping[int, bytes]) -> list[tuple[Span, bytes]]:
        """The contents of the buffers that hold by-value arguments."""
        return [
            (span, with_values(bytes(span.nbytes), fields, values))
            for span, fields in self.value_blocks
        ]

    def _add(self, slot: Slot, source: ArgInfo | Resource) -> None:
        self.slots.append(slot)
        self.sources.append(source)

    def _add_own_buffer(self, slot: Slot, size: int) -> Span:
        span = self.context.buffers.take(size)
        self._own_spans.append(span)
        self._add(slot, span.resource)
        return span

    def _find_slots(self) -> None:
        program, context = self.program, self.context
        tables = program.constant_data or program.launch_tables
        for each in descriptors_of(replace(program, constant_data=tables), self.kernel):
            slot = Slot(each.descriptor_set, each.binding, each.kind)
            match each.shared:
                case None if each.kind in POD_KINDS:
                    span = self._add_own_buffer(slot, each.block_bytes)
                    self.value_blocks.append((span, _fields(each.args)))
                case None:
                    for arg in each.args:
                        self._add(slot, arg)
                case LiteralSampler(mask):
                    self._add(slot, context.textures.sampler(mask))
                case ConstantData() if each.shared is program.variables:
                    self.variables = variables_span(context, self.compiled)
                    self._add(slot, self.variables.resource)
                case ConstantData(hexbytes=hexbytes):
                    data = np.frombuffer(bytes.fromhex(hexbytes), np.uint8)
                    context.transfers.upload([(self._add_own_buffer(slot, len(data)), data)])
                case PrintfBuffer(size=size):
                    self.require("a printf buffer of", size, "bytes", context.limits.buffer_bytes)
                    self.printf_span = self._add_own_buffer(slot, size)

    def require(self, before: str, amount: int, what: str, limit: int, advice: str = "") -> None:
        if amount > limit:
            need = f"{before} {amount:,} {what}".strip()
            message = (
                f"'{self.kernel.name}' needs {need}, and {self.context.name} allows {limit:,}. "
                f"{advice}"
            )
            raise DeviceError(message.strip())

    def _check_slots(self, slots: Sequence[Slot]) -> None:
        limits, kinds = self.context.limits, [slot.kind for slot in slots]
        own = self.context.adapter.properties.limits
        sets = max((slot.descriptor_set + 1 for slot in slots), default=0)
        self.require(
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
            self.require("", sum(map(kinds.count, counted)), what, limit, "Pass fewer.")
        pushed, advice = self.kernel.push_constant_bytes, "Lower -max-pushconstant-size."
        self.require("", pushed, "bytes of push constants", limits.push_constant_bytes, advice)


def _fields(args: Sequence[ArgInfo]) -> list[_Field]:
    """In ascending order, so that what follows a 3-vector replaces its padding."""
    return sorted(
        _Field(arg.offset or 0, (arg.offset or 0) + arg.size, arg.ordinal) for arg in args
    )


def with_values(block: bytes, fields: Sequence[_Field], values: Mapping[int, bytes]) -> bytes:
    for start, stop, ordinal in fields:
        block = block[:start] + values[ordinal] + block[stop:]
    return block
