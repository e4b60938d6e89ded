"""A kernel's descriptor slots on one device, and the buffers that all its launches share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from clnb.errors import DeviceError
from clnb.interface.checks import check_bindings
from clnb.interface.compiled import Compiled
from clnb.interface.data_types import round_up
from clnb.interface.instruments import BOUNDS_CHECKS, UNCHECKED, Instruments
from clnb.interface.layout import recorded_rows
from clnb.interface.records import POD_KINDS, ArgInfo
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
        context.when_dropped(self, partial(_give_back, self._own_spans))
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
            self.value_blocks.append((self._add_own_buffer(slot, size), _fields(args)))
        for each in program.literal_samplers:
            if each.mask in kernel.usage.literal_samplers:
                sampler = self.context.textures.sampler(each.mask)
                self._add(Slot(each.descriptor_set, each.binding, "sampler"), sampler)
        if tables := program.constant_data or program.launch_tables:
            data = np.frombuffer(bytes.fromhex(tables.hexbytes), np.uint8)
            span = self._add_own_buffer(
                Slot(tables.descriptor_set, tables.binding, tables.kind), len(data)
            )
            self.context.transfers.upload([(span, data)])
        if kernel.usage.has_variables and (variables := program.variables):
            self.variables = variables_span(self.context, self.compiled)
            slot = Slot(variables.descriptor_set, variables.binding, variables.kind)
            self._add(slot, self.variables.resource)
        if kernel.usage.prints and (printf := program.printf):
            self.require(
                "a printf buffer of", printf.size, "bytes", self.context.limits.buffer_bytes
            )
            slot = Slot(printf.descriptor_set, printf.binding, "buffer")
            self.printf_span = self._add_own_buffer(slot, printf.size)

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


def _give_back(spans: list[Span]) -> None:
    while spans:
        spans.pop().buffer.give_back()


def _fields(args: Sequence[ArgInfo]) -> list[_Field]:
    """In ascending order, so that what follows a 3-vector replaces its padding."""
    return sorted(
        _Field(arg.offset or 0, (arg.offset or 0) + arg.size, arg.ordinal) for arg in args
    )


def with_values(block: bytes, fields: Sequence[_Field], values: Mapping[int, bytes]) -> bytes:
    for start, stop, ordinal in fields:
        block = block[:start] + values[ordinal] + block[stop:]
    return block
