"""What the runtime asks the compiler for, and what it gets back."""

from __future__ import annotations

from dataclasses import dataclass, field

from clnb.errors import Location
from clnb.interface.checks import Instrumentation
from clnb.interface.images import ImageFormat
from clnb.interface.instruments import Instruments
from clnb.interface.obligations import Proof
from clnb.interface.records import PrintfBuffer, PushConstant, Size3
from clnb.target import Target

# The most that signed 32-bit byte offsets reach. Larger arrays need a wide variant.
NARROW_BYTES = 2**31 - 16
# Where a range ends by this, an int holds every id and size. Modules for any host rely on it.
MAX_SMALL_RANGE = 2**31 - 1

# The binding of a buffer that goes by its address holds three 64-bit words: that address, its
# size, and the binding's own address. Accesses outside the buffer go to spare bytes after them.
HEADER_ZEROS, HEADER_JUNK, HEADER_BYTES = 32, 48, 64


# In each group of a regrouped variant. A GPU starts a smaller group no sooner.
REGROUPED_INVOCATIONS = 256


def largest_tile(dimensions: int) -> Size3:
    """What every regrouped variant's tile divides."""
    return {1: (2048, 1, 1), 2: (256, 256, 1), 3: (64, 64, 64)}[dimensions]


@dataclass(frozen=True)
class Variant:
    """The facts about a launch that a kernel is specialised for.

    One with instruments has the program's interface for those, and any other its plain one.
    """

    target: Target
    local_size: Size3
    work_dim: int
    # Differs from `local_size` in the partial groups at the edge of a range.
    enqueued_local_size: Size3
    local_bytes: tuple[tuple[int, int], ...] = ()  # ordinal, size
    nulls: tuple[int, ...] = ()
    aliases: tuple[tuple[int, int], ...] = ()  # ordinal, the ordinal that has the same buffer
    has_offset: bool = False
    is_split: bool = False  # the range is more than one plain dispatch
    # The dispatch is rounded up to whole groups, and the extra work-items must do nothing.
    padded: bool = False
    image_formats: tuple[tuple[int, ImageFormat], ...] = ()
    sampler_masks: tuple[tuple[int, int], ...] = ()
    by_address: tuple[int, ...] = ()  # buffers that are too large for a binding
    is_wide: bool = False  # offsets or addresses need 64 bits
    has_large_ids: bool = False  # the range passes MAX_SMALL_RANGE
    instruments: Instruments = ()
    proof: Proof = Proof()  # noqa: RUF009 (it is a tuple)
    most_merged: int = 1  # work-items to an invocation, with which the device is still full
    # The kernel cannot see its groups, so the compiler may choose others, up to `largest_tile`.
    may_regroup: bool = False
    group_bits: int = 0  # enough to number the work-groups, for finding races
    # Range values to build in, for when they cannot be pushed.
    range_constants: tuple[tuple[str, Size3], ...] = ()

    @property
    def is_instrumented(self) -> bool:
        """With a complete proof, a checked variant has the plain code."""
        return bool(self.instruments) and not self.proof.is_complete

    @property
    def shifted(self) -> bool:
        """Whether Vulkan's own ids and counts differ from OpenCL's."""
        return self.has_offset or self.is_split


@dataclass(frozen=True)
class Executable:
    """One kernel's module, and what the host must supply beyond its arguments."""

    spirv: bytes
    entry_point: str
    push_constants: tuple[PushConstant, ...]
    push_constant_bytes: int
    # Sampler arguments whose coordinates the module normalizes by itself.
    normalized_samplers: tuple[int, ...] = ()
    filtered_images: tuple[int, ...] = ()
    printf: PrintfBuffer | None = None  # with the formats that this module's records name
    # Whether each printf record ends with the work-item's global id.
    printf_has_ids: bool = False
    spec_constants: tuple[tuple[int, int], ...] = ()  # id, value
    checks: Instrumentation | None = None
    # With neither, a work-item waits for memory only a few times.
    has_loops_or_atomics: bool = True
    tile: Size3 | None = None  # the work-items that one Vulkan group runs, if it has regrouped
    merging: str = ""  # what was decided about merging work-items, and why
    # These three are for the inspector. A stored module has none of them.
    invocations: Size3 | None = None  # in one Vulkan group
    polled_loops: tuple[Location | None, ...] = ()  # the kernel's own that were not proven short
    variant: Variant | None = field(default=None, compare=False)  # that it was built for


class NeedsRangeConstants(Exception):
    """The range cannot be given in push constants: ask again with `range_constants`."""
