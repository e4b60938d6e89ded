"""For each `Instrument`, the class that sizes its shadow memory and reads its faults."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from clnb.errors import DeviceError, KernelFault
from clnb.interface.checks import MAX_GROUP_BITS, TRACE_WORDS, Category
from clnb.interface.instruments import Instrument
from clnb.runtime.instruments.faults import FaultReader, LaunchFacts
from clnb.runtime.limits import Limits

MAX_TRACED_ACCESSES = 200_000


class Decoder:
    """The host's side of one instrument, for one prepared launch, whose `Checks` own it.

    A variant has one shadow buffer, so only one of its instruments may ask for any.
    """

    shadow_bytes = 0  # zeroed before each run
    reported_bytes = 0  # how many of the first of those come to the host with the report
    table_words: tuple[int, ...] = ()  # the kernel finds these after the arguments' sizes

    def __init__(self, facts: LaunchFacts, device_name: str, limits: Limits) -> None:
        """Refuses a launch that the instrument cannot follow."""

    def first_fault(self, reader: FaultReader, shadow: NDArray[np.uint8]) -> KernelFault | None:
        return None


class _BoundsDecoder(Decoder):
    def first_fault(self, reader: FaultReader, shadow: NDArray[np.uint8]) -> KernelFault | None:
        record = reader.lowest_record(Category.BOUNDS)
        return reader.bounds_fault(record) if record else None


class _RaceDecoder(Decoder):
    def __init__(self, facts: LaunchFacts, device_name: str, limits: Limits) -> None:
        groups = math.prod(facts.range.group_counts)
        self.reported_bytes = 8 * len(facts.checks.barriers) * groups
        starts, words = [], self.reported_bytes // 4
        for region in facts.checks.regions:
            starts.append(words)
            size = region.variable_bytes or facts.sizes[region.ordinal or 0]
            granules = -(-size // region.granule) * (groups if region.per_group else 1)
            words += region.words_per_granule * granules
        self.shadow_bytes, self.table_words = 4 * words, tuple(starts)
        advice = "Check a smaller launch, or use check=True."
        if self.shadow_bytes > limits.buffer_bytes:
            raise DeviceError(
                f"check='all' needs {self.shadow_bytes:,} bytes of shadow memory for this launch, "
                f"and a buffer on {device_name} can have {limits.buffer_bytes:,}. {advice}"
            )
        if groups > 1 << MAX_GROUP_BITS:
            raise DeviceError(
                f"check='all' follows {1 << MAX_GROUP_BITS:,} work-groups, and this launch has "
                f"{groups:,}. {advice}"
            )

    def first_fault(self, reader: FaultReader, shadow: NDArray[np.uint8]) -> KernelFault | None:
        """Each kind can cause those after it, so the earliest kind is the one to tell."""
        if fault := reader.barrier_fault(shadow.view(np.uint32)):
            return fault
        if record := reader.lowest_record(Category.RACE):
            return reader.race_fault(record)
        if record := reader.lowest_record(Category.UNINITIALIZED):
            return reader.uninitialized_fault(record)
        return None


class _TraceDecoder(Decoder):
    """A trace finds no faults. `recording/` reads its shadow: a count, and a row an access."""

    def __init__(self, facts: LaunchFacts, device_name: str, limits: Limits) -> None:
        self.shadow_bytes = 4 * TRACE_WORDS * (1 + MAX_TRACED_ACCESSES)


DECODERS: dict[Instrument, type[Decoder]] = {
    Instrument.BOUNDS: _BoundsDecoder,
    Instrument.RACES: _RaceDecoder,
    Instrument.TRACE: _TraceDecoder,
}
