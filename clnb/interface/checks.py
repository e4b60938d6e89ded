"""What a checked kernel and its host agree on: bindings, the report, and shadow memory."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from clnb.errors import Location
from clnb.interface.instruments import Instrument, Instruments
from clnb.interface.records import ProgramInterface

# The report starts with two flags. Each category of fault then has the complement of its lowest
# work-item, a count of records, and a ring of them. A count for each site comes last.
STOPPED_WORD, INCOMPLETE_WORD = 0, 1
RING_RECORDS = 128

EPOCH_BITS, SITE_BITS, MAX_GROUP_BITS = 16, 12, 22
TRACE_WORDS = 4  # the work-item, the site, the position, and the barrier phase


class Category(Enum):
    """Faults that are reported apart from each other, since the first can cause the others."""

    BOUNDS = "bounds"
    RACE = "race"
    UNINITIALIZED = "uninitialized"


def categories_of(instruments: Instruments) -> tuple[Category, ...]:
    return tuple(Category) if Instrument.RACES in instruments else (Category.BOUNDS,)


class Record(NamedTuple):
    """A work-item's first fault of one category."""

    site: int  # counted from 1
    position: int  # in the site's units
    first_detail: int  # for an access, the multiple of 2**32 that the signed position lacks
    second_detail: int
    x: int
    y: int
    z: int
    linear_id: int


RECORD_WORDS = len(Record._fields)


def category_start(index: int) -> int:
    """The word where a category starts. Past the last one, the sites' counts do."""
    return 2 + index * (2 + RING_RECORDS * RECORD_WORDS)


def spare_binding(program: ProgramInterface) -> int:
    """The first binding of set 0 past all that the descriptor map shows."""
    args = (arg for kernel in program.kernels for arg in kernel.args)
    tables = None if program.launch_tables else program.constant_data
    places = (*args, *program.literal_samplers, tables, program.printf)
    return 1 + max(
        (each.binding or 0 for each in places if each and each.descriptor_set == 0), default=-1
    )


class CheckBindings(NamedTuple):
    """In set 0."""

    sizes: int  # 64 bits for each argument, then the start of each shadow region
    report: int
    stop: int
    shadow: int  # or the trace


def check_bindings(program: ProgramInterface) -> CheckBindings:
    first = spare_binding(program) + 1  # the spare one itself is for large tables
    return CheckBindings(*range(first, first + 4))


@dataclass(frozen=True)
class Site:
    """One way in which one place in the source can go wrong."""

    # "access", "null", "misaligned", "lane", "image", "texel_type", "return" or "loop_limit"
    kind: str
    location: Location | None
    action: str = ""  # "read", "write" or "atomic"
    variable: str = ""
    address_space: str = ""
    ordinal: int | None = None
    variable_bytes: int = 0  # where the launch does not decide it
    element_bytes: int = 1
    access_bytes: int = 0
    unit: int = 1
    lanes: int = 0  # of a vector that is subscripted


@dataclass(frozen=True)
class ShadowRegion:
    """64-bit words that remember who used each granule of one buffer or local array."""

    variable: str
    ordinal: int | None
    variable_bytes: int
    granule: int
    actions: tuple[str, ...]  # each has two words a granule
    per_group: bool


class KeyLayout(NamedTuple):
    """A shadow word: from the top, the group, the epoch, a value's hash, the local id, the site.

    Two words keep the greatest key, and the greatest with all but the epoch complemented. So
    whatever order accesses come in, one of them shows any other group, or else any other
    work-item of the latest epoch.
    """

    group_bits: int
    local_bits: int

    @property
    def hash_bits(self) -> int:
        return min(64 - self.group_bits - EPOCH_BITS - self.local_bits - SITE_BITS, 24)

    def field(self, name: str) -> tuple[int, int]:
        """Its shift, and its mask before shifting."""
        widths = {
            "site": SITE_BITS,
            "local": self.local_bits,
            "hash": self.hash_bits,
            "epoch": EPOCH_BITS,
            "group": self.group_bits,
        }
        return sum(list(widths.values())[: list(widths).index(name)]), (1 << widths[name]) - 1

    def mask(self, *names: str) -> int:
        return sum(mask << shift for shift, mask in map(self.field, names))

    def read(self, key: int, name: str) -> int:
        shift, mask = self.field(name)
        return key >> shift & mask


@dataclass(frozen=True)
class Instrumentation:
    """What the host must know to run an instrumented variant, and to read its report."""

    instruments: Instruments
    sites: tuple[Site, ...]
    keys: KeyLayout
    regions: tuple[ShadowRegion, ...] = ()
    # Shadow memory starts with two words for each of these barriers, in each group.
    barriers: tuple[Location | None, ...] = ()

    @property
    def report_words(self) -> int:
        return category_start(len(categories_of(self.instruments))) + len(self.sites)
