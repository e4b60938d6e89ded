"""The host's side of a checked launch: its extra buffers, and its report."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnb.errors import DeviceError
from clnb.interface.checks import INCOMPLETE_WORD, MAX_GROUP_BITS, STOPPED_WORD, TRACE_WORDS
from clnb.interface.data_types import round_up
from clnb.runtime.faults import FaultReader
from clnb.runtime.memory import Buffer
from clnb.runtime.pipelines import Resource, buffer_resource

if TYPE_CHECKING:
    from clnb.runtime.context import DeviceContext

MAX_TRACED_ACCESSES = 200_000


class Recording(NamedTuple):
    """The accesses of a traced launch to global, constant and local memory."""

    launch: FaultReader  # its source, range, sizes and sites
    # A row each: linear work-item, site from 1, position in the site's units, barrier phase.
    # One work-item's rows are in the order in which it made them.
    accesses: NDArray[np.uint32]
    total: int  # more than there are rows, if the trace was cut


class CheckedLaunch:
    def __init__(
        self,
        context: DeviceContext,
        reader: FaultReader,
        argument_count: int,
        temporary: Callable[[int], Buffer],
    ) -> None:
        self.context = context
        self.reader = reader
        checks = reader.checks
        groups = math.prod(reader.range.group_counts)
        self._barrier_words = 2 * len(checks.barriers) * groups
        starts, shadow_words = [], self._barrier_words
        for region in checks.regions:
            size = region.variable_bytes or reader.sizes[region.ordinal or 0]
            starts.append(shadow_words)
            granules = -(-size // region.granule) * (groups if region.per_group else 1)
            shadow_words += 2 * len(region.actions) * granules
        self._shadow_bytes = 8 * shadow_words
        if checks.level == "trace":
            self._shadow_bytes = 4 * TRACE_WORDS * (MAX_TRACED_ACCESSES + 1)
        self._check_limits(groups)
        sizes = [reader.sizes.get(ordinal, 0) for ordinal in range(argument_count)]
        self._sizes = np.array([*sizes, *starts, 0], np.uint64).tobytes()
        self._report_bytes = 4 * checks.report_words
        extents = (len(self._sizes), self._report_bytes, self._shadow_bytes)
        self._sizes_buffer, self._report, self._shadow = buffers = list(map(temporary, extents))
        for_sizes, for_report, for_shadow = map(buffer_resource, buffers, extents)
        # In the order of CheckBindings.
        self.resources: list[Resource] = [
            for_sizes,
            for_report,
            buffer_resource(context.watch.flag, 4),
            for_shadow,
        ]

    def _check_limits(self, groups: int) -> None:
        context, advice = self.context, "Check a smaller launch, or use check=True."
        if self._shadow_bytes > context.limits.buffer_bytes:
            raise DeviceError(
                f"check='all' needs {self._shadow_bytes:,} bytes of shadow memory for this launch, "
                f"and a buffer on {context.name} can have {context.limits.buffer_bytes:,}. {advice}"
            )
        if self.reader.checks.level == "all" and groups > 1 << MAX_GROUP_BITS:
            raise DeviceError(
                f"check='all' follows {1 << MAX_GROUP_BITS:,} work-groups, and this launch has "
                f"{groups:,}. {advice}"
            )

    def prepare(self) -> None:
        context = self.context
        context.watch.resume()
        api, commands = context.api, context.queue.step()
        api.CmdUpdateBuffer(commands, self._sizes_buffer.handle, 0, len(self._sizes), self._sizes)
        api.CmdFillBuffer(commands, self._report.handle, 0, self._report_bytes, 0)
        if self._shadow_bytes:
            api.CmdFillBuffer(commands, self._shadow.handle, 0, round_up(self._shadow_bytes, 4), 0)

    def submit_report(self) -> None:
        """Have the report copied to the host, where the next wait looks at it."""
        context, reader = self.context, self.reader
        report_bytes, barrier_bytes = self._report_bytes, 8 * self._barrier_words
        copy = context.host_buffers.take(barrier_bytes + report_bytes)
        commands = context.queue.step()
        context.transfers.copy(commands, copy, self._report, report_bytes, to=barrier_bytes)
        if barrier_bytes:
            context.transfers.copy(commands, copy, self._shadow, barrier_bytes)

        def read() -> None:
            assert copy.mapped is not None
            barriers = copy.mapped[:barrier_bytes].view(np.uint64)
            report = copy.mapped[barrier_bytes : barrier_bytes + report_bytes].view(np.uint32)
            fault = None if report[STOPPED_WORD] else reader.first_fault(report, barriers)
            if report[INCOMPLETE_WORD] and not fault:
                message = (
                    f"'{reader.kernel_name}' passed over 65,000 barriers; races after that were "
                    "not looked for."
                )
                warnings.warn(message, RuntimeWarning, stacklevel=2)
            copy.give_back()
            context.watch.keep(fault)

        context.queue.when_done(read)

    def trace(self) -> Recording:
        words = np.empty((MAX_TRACED_ACCESSES + 1, TRACE_WORDS), np.uint32)
        self.context.transfers.download([(self._shadow, words)])
        total = int(words[0, 0])
        return Recording(self.reader, words[1 : 1 + total].copy(), total)
