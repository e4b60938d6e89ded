"""What a checked kernel and its host agree on: bindings, the report, and shadow memory."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from clnb.errors import Location
from clnb.interface.data_types import DataType
from clnb.interface.instruments import Instrument, Instruments
from clnb.interface.marks import Mark
from clnb.interface.records import ProgramInterface

# The report starts with two flags. Each category of fault then has the complement of its lowest
# work-item, a count of records, and a ring of them. A count for each site comes last.
STOPPED_WORD, INCOMPLETE_WORD = 0, 1
RING_RECORDS = 128

EPOCH_BITS, SITE_BITS, MAX_GROUP_BITS = 16, 12, 22
TRACE_WORDS = 4  # the work-item, the site, the position, and the barrier phase
# A record of the debugger's starts with an event's number, from 1.
AFTER_FAULT = 1 << 31  # is added to that if the work-item has met a fault by the record's end
RECORD_LIMIT = 64  # in words
COUNTER_COPIES = 64  # of a profile's 64-bit counters, so that few groups share each

# An unset value carries a tag: the site that read it, above one more than the element's index.
TAG_INDEX_BITS = 16
TURN_BITS = 3  # at most, of a loop's count of turns in the key of an access


class Category(Enum):
    """Faults that are reported apart from each other, since the first can cause the others."""

    BOUNDS = "bounds"
    RACE = "race"
    UNSET = "unset"
    NAN = "nan"


def categories_of(instruments: Instruments) -> tuple[Category, ...]:
    finders = (Instrument.BOUNDS, Instrument.RACES, Instrument.VALUES, Instrument.NAN)
    return tuple(each for each, by in zip(Category, finders, strict=True) if by in instruments)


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
    places = (*args, *program.literal_samplers, tables, program.printf, program.variables)
    return 1 + max(
        (each.binding or 0 for each in places if each and each.descriptor_set == 0), default=-1
    )


class CheckBindings(NamedTuple):
    """In set 0."""

    sizes: int  # 64 bits for each argument, and then for each of the instruments' parameters
    report: int
    stop: int
    shadow: int  # each instrument that needs memory has a part of it


def check_bindings(program: ProgramInterface) -> CheckBindings:
    first = spare_binding(program) + 1  # the spare one itself is for large tables
    return CheckBindings(*range(first, first + 4))


@dataclass(frozen=True)
class Site:
    """One way in which one place in the source can go wrong."""

    # Under any check: "access", "null", "misaligned", "lane", "image", "texel_type", "return",
    # "assert" or "loop_limit". Under "all": "axis", "dead", "copy", "unset", "division", or the
    # "use" of those two's values. Under "nan": "nan" or "infinity".
    kind: str
    location: Location | None
    action: str = ""  # of an access: "read", "write" or "atomic"
    variable: str = ""
    address_space: str = ""
    ordinal: int | None = None
    variable_bytes: int = 0  # where the launch does not decide it
    element_bytes: int = 1
    access_bytes: int = 0
    unit: int = 1
    lanes: int = 0  # of a vector or an axis that is indexed, or the operands that made a NaN


class Scope(Enum):
    """Which pairs of accesses a set of shadow words compares."""

    LAUNCH = "launch"  # of any two work-items, where no barrier orders the memory
    GROUPS = "groups"  # of two work-groups
    EPOCH = "epoch"  # of two work-items of one group, between the same two barriers


@dataclass(frozen=True)
class ShadowRegion:
    """32-bit words that remember who used each granule of one buffer or local array.

    For each scope, a granule has two keys for each class of access, and then the first value
    that was written.
    """

    variable: str
    ordinal: int | None
    variable_bytes: int
    granule: int
    classes: tuple[str, ...]  # of "write", "read" and "atomic"
    scopes: tuple[Scope, ...]
    sites: tuple[int, ...]  # a key's site counts among these, from 1
    per_group: bool

    @property
    def words_per_scope(self) -> int:
        return 2 * len(self.classes) + ("write" in self.classes)

    @property
    def words_per_granule(self) -> int:
        return self.words_per_scope * len(self.scopes)


class KeyLayout(NamedTuple):
    """A key names an access. From the top: the group or the epoch, the local id, and the site.

    Two words keep the greatest key, and the greatest with the work-item complemented. So whatever
    order accesses come in, one of them shows any other work-item. The site has the bits that are
    left, and is all ones where they are too few.
    """

    group_bits: int
    local_bits: int

    def field(self, scope: Scope, name: str) -> tuple[int, int]:
        """The shift of "site", "local" or "outer", and its mask before shifting."""
        outer_bits = EPOCH_BITS if scope is Scope.EPOCH else self.group_bits
        site_bits = min(32 - outer_bits - self.local_bits, SITE_BITS)
        shift, bits = {
            "site": (0, site_bits),
            "local": (site_bits, self.local_bits),
            "outer": (site_bits + self.local_bits, outer_bits),
        }[name]
        return shift, (1 << bits) - 1

    def turn_bits(self, scope: Scope, region: ShadowRegion) -> int:
        """The lowest of the site's bits count the turns of its loop, if there are any to spare."""
        spare = self.field(scope, "site")[1].bit_length() - (len(region.sites) + 1).bit_length()
        return max(min(spare, TURN_BITS), 0)

    def work_item_mask(self, scope: Scope) -> int:
        names = ("local",) if scope is Scope.EPOCH else ("local", "outer")
        return sum(mask << shift for shift, mask in (self.field(scope, each) for each in names))

    def read(self, scope: Scope, key: int, name: str) -> int:
        shift, mask = self.field(scope, name)
        return key >> shift & mask


class SiteInLoop(NamedTuple):
    site: int
    loop: int
    location: Location | None  # of the loop
    has_barrier: bool


class Memory(NamedTuple):
    """A buffer or a variable, as the host must know it."""

    name: str
    address_space: str
    ordinal: int | None
    size: int  # 0 for a buffer
    element_bytes: int
    element_type: DataType | None = None
    is_internal: bool = False
    granule: int = 0  # the bytes that one word of its tags stands for

    @property
    def shadow_words(self) -> int:
        return -(-self.size // self.granule) + 1


class Event(NamedTuple):
    """What the recorder can record of one place in the kernel."""

    mark: Mark
    words: int = 0  # that the debugger logs
    counter: int = 0  # that the profiler adds to
    memory: int = 0  # that the profiler's access is to, from 1
    starts_record: bool = False


@dataclass(frozen=True)
class Instrumentation:
    """What the host must know to run an instrumented variant, and to read its report."""

    instruments: Instruments
    sites: tuple[Site, ...]
    keys: KeyLayout
    parameters: tuple[str, ...] = ()  # the numbers that the host gives, after the arguments' sizes
    regions: tuple[ShadowRegion, ...] = ()
    # Shadow memory starts with two words for each of these barriers, in each group. Each is a
    # count of passes above a complemented local id.
    barriers: tuple[Location | None, ...] = ()
    loops: tuple[SiteInLoop, ...] = ()  # whose turns the keys count
    unset_memories: tuple[Memory, ...] = ()  # the local ones that have tags
    events: tuple[Event, ...] = ()
    memories: tuple[Memory, ...] = ()  # that events name
    pointer_words: int = 2  # in the debugger's records: a memory's number, and an offset

    @property
    def report_words(self) -> int:
        return category_start(len(categories_of(self.instruments))) + len(self.sites)
