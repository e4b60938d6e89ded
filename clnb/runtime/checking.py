"""The host's side of a checked launch: its extra buffers, and its report."""

from __future__ import annotations

import math
import threading
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnb.errors import ClnbError, DeviceError
from clnb.interface.checks import INCOMPLETE_WORD, MAX_GROUP_BITS, STOPPED_WORD, TRACE_WORDS
from clnb.interface.data_types import round_up
from clnb.interface.instruments import Instrument
from clnb.interface.records import BUFFER_KINDS
from clnb.interface.source import Source
from clnb.runtime.faults import FaultReader
from clnb.runtime.labels import LaunchLabel
from clnb.runtime.memory import Buffer
from clnb.runtime.pipelines import Resource, buffer_resource

if TYPE_CHECKING:
    from clnb.runtime.arguments import Checked
    from clnb.runtime.plans import DeviceKernel, Plan

MAX_TRACED_ACCESSES = 200_000


class Recording(NamedTuple):
    """The accesses of a traced launch to global, constant and local memory."""

    launch: FaultReader  # its source, range, sizes and sites
    # A row each: linear work-item, site from 1, position in the site's units, barrier phase.
    # One work-item's rows are in the order in which it made them.
    accesses: NDArray[np.uint32]
    total: int  # more than there are rows, if the trace was cut


class CheckedLaunch:
    """What the checks need for one range and one set of array sizes. It can run many times.

    Whoever gives `temporary` owns the buffers. No argument is kept alive.
    """

    def __init__(
        self,
        kernel: DeviceKernel,
        plan: Plan,
        source: Source,
        values: Sequence[Checked],
        temporary: Callable[[int], Buffer],
    ) -> None:
        assert plan.executable.checks
        self.context = context = kernel.context
        self._checks = checks = plan.executable.checks
        self._range, self._source = plan.range, source
        self._sizes: dict[int, int] = {}
        self._image_shapes: dict[int, tuple[int, ...]] = {}
        self._item_bytes: dict[int, int] = {}
        self._measure(kernel, values)
        groups = math.prod(plan.range.group_counts)
        self.barrier_bytes = 16 * len(checks.barriers) * groups
        starts, shadow_words = [], self.barrier_bytes // 8
        for region in checks.regions:
            size = region.variable_bytes or self._sizes[region.ordinal or 0]
            starts.append(shadow_words)
            granules = -(-size // region.granule) * (groups if region.per_group else 1)
            shadow_words += 2 * len(region.actions) * granules
        self._shadow_bytes = 8 * shadow_words
        if Instrument.TRACE in checks.instruments:
            self._shadow_bytes = 4 * TRACE_WORDS * (MAX_TRACED_ACCESSES + 1)
        self._check_limits(groups)
        sizes = [self._sizes.get(ordinal, 0) for ordinal in range(len(values))]
        table = np.array([*sizes, *starts, 0], np.uint64).tobytes()
        self.report_bytes = 4 * checks.report_words
        extents = (len(table), self.report_bytes, self._shadow_bytes)
        self.buffers = list(map(temporary, extents))
        table_buffer, self._report, self._shadow = self.buffers
        self._unsent_table: tuple[Buffer, bytes] | None = table_buffer, table
        for_sizes, for_report, for_shadow = map(buffer_resource, self.buffers, extents)
        # In the order of CheckBindings.
        self.resources: list[Resource] = [
            for_sizes,
            for_report,
            buffer_resource(context.watch.flag, 4),
            for_shadow,
        ]

    def _measure(self, kernel: DeviceKernel, values: Sequence[Checked]) -> None:
        for arg, value in zip(kernel.kernel.args, values, strict=True):
            if arg.image:
                dim, arrayed, _, extent, layers, _ = value.geometry
                self._image_shapes[arg.ordinal] = (*extent[:dim], *([layers] if arrayed else []))
            elif arg.kind == "local":
                self._sizes[arg.ordinal] = value
            elif arg.kind in BUFFER_KINDS and value is not None:
                self._sizes[arg.ordinal] = value.nbytes
                if arg.data_type is None:
                    self._item_bytes[arg.ordinal] = value.dtype.itemsize

    @property
    def has_shadow(self) -> bool:
        return self._shadow_bytes > 0

    def _check_limits(self, groups: int) -> None:
        context, advice = self.context, "Check a smaller launch, or use check=True."
        if self._shadow_bytes > context.limits.buffer_bytes:
            raise DeviceError(
                f"check='all' needs {self._shadow_bytes:,} bytes of shadow memory for this launch, "
                f"and a buffer on {context.name} can have {context.limits.buffer_bytes:,}. {advice}"
            )
        if Instrument.RACES in self._checks.instruments and groups > 1 << MAX_GROUP_BITS:
            raise DeviceError(
                f"check='all' follows {1 << MAX_GROUP_BITS:,} work-groups, and this launch has "
                f"{groups:,}. {advice}"
            )

    def prepare(self) -> None:
        """Before each run."""
        context = self.context
        context.watch.resume()
        api, commands = context.api, context.queue.step()
        if self._unsent_table:
            buffer, table = self._unsent_table
            api.CmdUpdateBuffer(commands, buffer.handle, 0, len(table), table)
            self._unsent_table = None
        api.CmdFillBuffer(commands, self._report.handle, 0, self.report_bytes, 0)
        if self._shadow_bytes:
            api.CmdFillBuffer(commands, self._shadow.handle, 0, round_up(self._shadow_bytes, 4), 0)

    def request_report(self, label: LaunchLabel, writes_device: bool) -> LaunchReport:
        """After each run: have its report copied to the host."""
        context = self.context
        copy = context.host_buffers.take(self.barrier_bytes + self.report_bytes)
        commands = context.queue.step()
        context.transfers.copy(commands, copy, self._report, self.report_bytes, self.barrier_bytes)
        if self.barrier_bytes:
            context.transfers.copy(commands, copy, self._shadow, self.barrier_bytes)
        return LaunchReport(self, copy, label, writes_device)

    def reader(self, label: LaunchLabel) -> FaultReader:
        # Where the pointee is unknown, faults count in the array's own items.
        items = self._item_bytes
        sites = tuple(
            replace(each, element_bytes=items[each.ordinal]) if each.ordinal in items else each
            for each in self._checks.sites
        )
        return FaultReader(
            kernel_name=label.kernel.name,
            describe_launch=lambda: f"in {label}",
            source=self._source,
            checks=replace(self._checks, sites=sites),
            range=self._range,
            sizes=self._sizes,
            image_shapes=self._image_shapes,
        )

    def trace(self, label: LaunchLabel) -> Recording:
        words = np.empty((MAX_TRACED_ACCESSES + 1, TRACE_WORDS), np.uint32)
        self.context.transfers.download([(self._shadow, words)])
        total = int(words[0, 0])
        return Recording(self.reader(label), words[1 : 1 + total].copy(), total)


class LaunchReport:
    """The host's copy of one run's report. It owns that buffer until it is closed."""

    def __init__(
        self, launch: CheckedLaunch, copy: Buffer, label: LaunchLabel, writes_device: bool
    ) -> None:
        self._launch = launch
        self._copy = copy
        self._label = label
        self._writes_device = writes_device
        self._thread = threading.get_ident()
        self._is_incomplete = False

    def read(self) -> ClnbError | None:
        launch, data = self._launch, self._copy.mapped
        assert data is not None
        data = data[: launch.barrier_bytes + launch.report_bytes]
        if not np.count_nonzero(data):
            return None
        barriers = data[: launch.barrier_bytes].view(np.uint64)
        report = data[launch.barrier_bytes :].view(np.uint32)
        if report[STOPPED_WORD]:
            watch = launch.context.watch
            return watch.note_stopped(str(self._label), self._thread, self._writes_device)
        fault = launch.reader(self._label).first_fault(report, barriers)
        self._is_incomplete = bool(report[INCOMPLETE_WORD]) and not fault
        return fault

    def close(self) -> None:
        self._copy.give_back()
        if self._is_incomplete:
            message = (
                f"'{self._label.kernel.name}' passed over 65,000 barriers; races after that were "
                "not looked for."
            )
            warnings.warn(message, RuntimeWarning, stacklevel=2)
