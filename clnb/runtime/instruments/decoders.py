"""For each `Instrument`, the class that sizes its shadow memory and reads its faults."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from clnb.errors import DeviceError, KernelFault
from clnb.interface.checks import COUNTER_COPIES, MAX_GROUP_BITS, TRACE_WORDS, Category
from clnb.interface.instruments import Instrument
from clnb.runtime.instruments.faults import FaultReader, LaunchFacts
from clnb.runtime.instruments.value_faults import nan_fault, unset_fault

MAX_TRACED_ACCESSES = 200_000
# The debugger's: for the chosen work-item, and for all the others of its group together.
ITEM_WORDS, GROUP_WORDS = 1 << 19, 1 << 22


class Decoder:
    """The host's side of one instrument, for one prepared launch, whose `Checks` own it."""

    def __init__(self, facts: LaunchFacts, start: int) -> None:
        """Its part of the shadow buffer begins at the word `start`, and is zeroed for each run."""
        self.start = self.end = start
        self.reported_words = 0  # how many of the buffer's first come to the host with the report
        self.parameters: dict[str, int] = {}  # that the kernel asks for by name

    def allocate(self, parameter: str, words: int) -> None:
        self.parameters[parameter] = self.end
        self.end += words

    def first_fault(self, reader: FaultReader, shadow: NDArray[np.uint8]) -> KernelFault | None:
        return None


class _BoundsDecoder(Decoder):
    def first_fault(self, reader: FaultReader, shadow: NDArray[np.uint8]) -> KernelFault | None:
        record = reader.lowest_record(Category.BOUNDS)
        return reader.bounds_fault(record) if record else None


class _RaceDecoder(Decoder):
    """It is the first that has any shadow, so its barriers' words start the buffer."""

    def __init__(self, facts: LaunchFacts, start: int) -> None:
        super().__init__(facts, start)
        groups = math.prod(facts.range.group_counts)
        if groups > 1 << MAX_GROUP_BITS:
            raise DeviceError(
                f"check='all' follows {1 << MAX_GROUP_BITS:,} work-groups, and this launch has "
                f"{groups:,}. Check a smaller launch, or use check=True."
            )
        self.end = self.reported_words = 2 * len(facts.checks.barriers) * groups
        for number, region in enumerate(facts.checks.regions):
            size = region.variable_bytes or facts.sizes[region.ordinal or 0]
            granules = -(-size // region.granule) * (groups if region.per_group else 1)
            self.allocate(f"region_{number}", region.words_per_granule * granules)

    def first_fault(self, reader: FaultReader, shadow: NDArray[np.uint8]) -> KernelFault | None:
        if fault := reader.barrier_fault(shadow.view(np.uint32)):
            return fault
        record = reader.lowest_record(Category.RACE)
        return reader.race_fault(record) if record else None


class _UnsetDecoder(Decoder):
    def __init__(self, facts: LaunchFacts, start: int) -> None:
        super().__init__(facts, start)
        groups = math.prod(facts.range.group_counts)
        for number, memory in enumerate(facts.checks.unset_memories):
            self.allocate(f"unset_{number}", memory.shadow_words * groups)

    def first_fault(self, reader: FaultReader, shadow: NDArray[np.uint8]) -> KernelFault | None:
        record = reader.lowest_record(Category.UNSET)
        return unset_fault(reader, record) if record else None


class _NanDecoder(Decoder):
    def first_fault(self, reader: FaultReader, shadow: NDArray[np.uint8]) -> KernelFault | None:
        record = reader.lowest_record(Category.NAN)
        return nan_fault(reader, record) if record else None


# A recorder finds no faults. `recording/` reads its words.


class _TraceDecoder(Decoder):
    def __init__(self, facts: LaunchFacts, start: int) -> None:
        super().__init__(facts, start)
        self.parameters["rows"] = MAX_TRACED_ACCESSES
        self.allocate("recording", TRACE_WORDS * (1 + MAX_TRACED_ACCESSES))


class _DebugDecoder(Decoder):
    def __init__(self, facts: LaunchFacts, start: int) -> None:
        super().__init__(facts, start)
        items = math.prod(facts.range.local_size)
        words = min(GROUP_WORDS // items, ITEM_WORDS)
        self.parameters |= {"item_words": ITEM_WORDS, "other_words": words}
        self.allocate("recording", ITEM_WORDS + items * words)


class _ProfileDecoder(Decoder):
    def __init__(self, facts: LaunchFacts, start: int) -> None:
        super().__init__(facts, start)
        counters = 1 + max((each.counter for each in facts.checks.events), default=0)
        self.parameters["counters"] = counters
        self.allocate("recording", 2 * counters * COUNTER_COPIES)


# Each kind of fault can cause those after it, so the earliest kind is the one to tell.
DECODERS: dict[Instrument, type[Decoder]] = {
    Instrument.BOUNDS: _BoundsDecoder,
    Instrument.RACES: _RaceDecoder,
    Instrument.VALUES: _UnsetDecoder,
    Instrument.VARIABLES: Decoder,  # its faults count as those of bounds
    Instrument.NAN: _NanDecoder,
    Instrument.TRACE: _TraceDecoder,
    Instrument.DEBUG: _DebugDecoder,
    Instrument.PROFILE: _ProfileDecoder,
}
