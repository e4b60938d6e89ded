"""The buffers of an instrumented launch, and the report that each run leaves in them."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnb.errors import ClnbError, DeviceError, KernelFault, warn_caller
from clnb.interface.checks import INCOMPLETE_WORD, STOPPED_WORD, Instrumentation
from clnb.interface.records import BUFFER_KINDS, KernelInterface
from clnb.interface.source import Source
from clnb.runtime.arguments import Validated
from clnb.runtime.context import DeviceContext
from clnb.runtime.instruments.decoders import DECODERS, Decoder
from clnb.runtime.instruments.faults import FaultReader, LaunchFacts
from clnb.runtime.instruments.labels import LaunchLabel
from clnb.runtime.ranges import Range
from clnb.runtime.vulkan.memory import Span


class RecordedLaunch(NamedTuple):
    """What a recorder left in its part of the shadow memory."""

    launch: LaunchFacts
    words: NDArray[np.uint32]
    parameters: Mapping[str, int]
    fault: KernelFault | None


def launch_facts(
    kernel: KernelInterface,
    source: Source,
    checks: Instrumentation,
    range: Range,
    values: Sequence[Validated],
) -> LaunchFacts:
    sizes, image_shapes, item_bytes = {}, {}, {}
    for arg, value in zip(kernel.args, values, strict=True):
        if arg.image:
            sides = value.geometry.extent[: value.geometry.dim]
            image_shapes[arg.ordinal] = (
                (*sides, value.geometry.layers) if value.geometry.arrayed else sides
            )
        elif arg.kind == "local":
            sizes[arg.ordinal] = value
        elif arg.kind in BUFFER_KINDS and value is not None:
            sizes[arg.ordinal] = value.nbytes
            if arg.data_type is None:
                item_bytes[arg.ordinal] = value.dtype.itemsize
    if item_bytes:
        checks = _with_element_sizes(checks, item_bytes)
    return LaunchFacts(kernel.name, source, checks, range, sizes, image_shapes)


def _with_element_sizes(checks: Instrumentation, sizes: Mapping[Any, int]) -> Instrumentation:
    """Where the pointee is unknown, faults count in the array's own items."""
    sites = (
        replace(site, element_bytes=sizes[site.ordinal]) if site.ordinal in sizes else site
        for site in checks.sites
    )
    return replace(checks, sites=tuple(sites))


class Checks:
    """All the instruments of one prepared launch, which owns this and the spans from `take`."""

    def __init__(
        self,
        context: DeviceContext,
        facts: LaunchFacts,
        argument_count: int,
        take: Callable[[int], Span],
    ) -> None:
        self.context = context
        self.facts = facts
        self.decoders: list[Decoder] = []
        end = 0
        for each in facts.checks.instruments:
            self.decoders.append(DECODERS[each](facts, end))
            end = self.decoders[-1].end
        if 4 * end > context.limits.buffer_bytes:
            raise DeviceError(
                f"check='all' needs {4 * end:,} bytes of shadow memory for this launch, and a "
                f"buffer on {context.name} can have {context.limits.buffer_bytes:,}. Check a "
                "smaller launch, or use check=True."
            )
        self._sizes = [facts.sizes.get(ordinal, 0) for ordinal in range(argument_count)]
        self._parameters = {k: v for each in self.decoders for k, v in each.parameters.items()}
        self._table = take(8 * (argument_count + len(facts.checks.parameters) + 1))
        self.set_parameters()
        self._report = take(4 * facts.checks.report_words)
        self._shadow = take(4 * end)
        # The host's copy has these bytes of the shadow, and then the report.
        self.shadow_bytes_copied = 4 * max(each.reported_words for each in self.decoders)
        self.copy_bytes = self.shadow_bytes_copied + self._report.nbytes
        # In the order of CheckBindings.
        self.spans = [self._table, self._report, context.stop_flag.span, self._shadow]

    def set_parameters(self, **changed: int) -> None:
        self._parameters |= changed
        names = self.facts.checks.parameters
        numbers = [*self._sizes, *(self._parameters.get(name, 0) for name in names), 0]
        self.context.transfers.update([(self._table, np.array(numbers, np.uint64).tobytes())])

    def record_reset(self) -> None:
        self.context.transfers.clear([self._report, self._shadow])

    def record_copy(self, copy: Span) -> None:
        pairs = [(copy, self._report)]
        if head := self.shadow_bytes_copied:
            pairs = [
                (copy.part(0, head), self._shadow),
                (copy.part(head, self._report.nbytes), self._report),
            ]
        self.context.transfers.copy(pairs)

    def recorded(self, fault: KernelFault | None = None) -> RecordedLaunch:
        recorder = self.decoders[-1]
        words = np.empty(recorder.end - recorder.start, np.uint32)
        span = self._shadow.part(4 * recorder.start, words.nbytes)
        self.context.transfers.download([(span, words)])
        return RecordedLaunch(self.facts, words, self._parameters, fault)


class LaunchReport:
    """The host's copy of one run's report, until the run's outcome has read it.

    It owns the copy's buffer, or else keeps its `lender` alive.
    """

    def __init__(
        self,
        checks: Checks,
        copy: Span,
        label: LaunchLabel,
        writes_device: bool,
        lender: object = None,
    ) -> None:
        self._checks = checks
        self._copy = copy
        self._label = label
        self._writes_device = writes_device
        self._lender = lender
        self._thread = threading.get_ident()
        self._is_incomplete = False

    def read(self) -> ClnbError | None:
        checks, data = self._checks, self._copy.mapped
        assert data is not None
        if data.tobytes() == bytes(len(data)):  # quicker than numpy's own tests, at this size
            return None
        shadow, rest = np.split(data, [checks.shadow_bytes_copied])
        report = rest.view(np.uint32)
        if report[STOPPED_WORD]:
            flag = checks.context.stop_flag
            return flag.note_stopped(str(self._label), self._thread, self._writes_device)
        reader = FaultReader(checks.facts, self._label, report)
        for decoder in checks.decoders:
            if fault := decoder.first_fault(reader, shadow):
                return fault
        self._is_incomplete = bool(report[INCOMPLETE_WORD])
        return None

    def close(self) -> None:
        if self._lender is None:
            self._copy.buffer.give_back()
        if self._is_incomplete:
            message = (
                f"'{self._label.kernel.name}' passed over 65,000 barriers; races after that were "
                "not looked for."
            )
            warn_caller(message)
