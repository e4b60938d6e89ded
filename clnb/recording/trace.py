"""What a traced launch read and wrote, and what that would cost on a typical GPU."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnb.interface.checks import TRACE_WORDS, Site
from clnb.interface.tables import RowTable, text_table

if TYPE_CHECKING:
    from clnb.runtime.instruments.checks import RecordedLaunch

__all__ = ["Counts", "LineRow", "Lines", "Trace"]

WARP_SIZE, SECTOR_BYTES, BANK_COUNT, BANK_BYTES = 32, 32, 32, 4

MODEL = (
    f"A warp is {WARP_SIZE} consecutive work-items of a group. The n-th time that each makes one "
    "access of the source, within a barrier phase, is one request.",
    f"A global request is uncoalesced if it touches more {SECTOR_BYTES}-byte sectors than its "
    "bytes would fit in.",
    f"Local memory has {BANK_COUNT} banks, and each serves one {BANK_BYTES}-byte word a turn. "
    "Work-items share a word for free, except in atomics. A request has a bank conflict if it "
    "takes more turns than its words would fit in.",
    "Private memory and images are not recorded.",
)

_SPACES = ("global", "constant", "local")
_ACTIONS = ("read", "write", "atomic")
_PROBLEMS = {"global": "uncoalesced", "local": "bank conflict"}
_COST_UNITS = {"global": "sector", "local": "turn"}

Integers = NDArray[np.int64]


class Counts(NamedTuple):
    reads: int
    writes: int
    atomics: int


class LineRow(NamedTuple):
    """All that one line did to one variable in one way."""

    file: str
    line: int
    variable: str
    address_space: str
    action: str
    accesses: int
    requests: int  # those that were judged; the two costs are sums over them
    cost: int  # sectors of global memory, or turns of local memory
    least_cost: int
    problem: str  # "uncoalesced", "bank conflict", or empty


class Lines(RowTable[LineRow]):
    title = "Accesses by line"
    columns = LineRow._fields


class Requests(NamedTuple):
    """Columns with an entry for each request. Both costs are 0 where it was not judged."""

    of_access: Integers  # the exception: for each access, its request
    first_access: Integers
    line_row: Integers
    cost: Integers
    least_cost: Integers


class Trace:
    """The accesses of one launch to global, constant and local memory. `kernel.trace` makes one."""

    def __init__(self, recording: RecordedLaunch) -> None:
        self._launch = launch = recording.launch
        # After the count, a row each: linear work-item, site from 1, position in the site's
        # units, barrier phase. One work-item's rows are in the order in which it made them.
        rows = recording.words.reshape(-1, TRACE_WORDS)
        self._total = int(rows[0, 0])
        self._sites = sites = launch.checks.sites
        item, site, position, phase = rows[1 : 1 + self._total].T.astype(np.int64)
        shape = launch.range
        ids = np.unravel_index(item, shape.global_size, order="F")
        group_ids, local_ids = np.divmod(ids, np.array(shape.local_size)[:, None])
        group = np.ravel_multi_index(tuple(group_ids), shape.group_counts, order="F")
        widths = self._group_shapes(group)
        local = local_ids[0] + widths[0] * (local_ids[1] + widths[1] * local_ids[2])
        site -= 1

        def of_site(name: str, dtype: type = np.int64) -> NDArray[Any]:
            values: NDArray[Any] = np.array([getattr(each, name) for each in sites], dtype)[site]
            return values

        offset = position * of_site("unit")
        columns = {
            "global_id": np.transpose(ids) + np.array(shape.offset, np.int64),
            "group": group,
            "local_id": local,
            "phase": phase,
            "line": np.array([_line_key(each)[1] for each in sites], np.int64)[site],
            "variable": of_site("variable", str),
            "address_space": of_site("address_space", str),
            "action": of_site("action", str),
            "index": offset // np.maximum(of_site("element_bytes"), 1),
            "offset_bytes": offset,
            "size_bytes": of_site("access_bytes"),
        }
        order = np.lexsort((local, group))  # stable, so each work-item's own order stays
        dtype = [(name, column.dtype, column.shape[1:]) for name, column in columns.items()]
        self._accesses = np.empty(len(order), dtype)
        for name, column in columns.items():
            self._accesses[name] = column[order]
        self._accesses.flags.writeable = False
        self._site = site[order]

    @property
    def accesses(self) -> NDArray[np.void]:
        """A structured array: by group, then by work-item, then in the order they were made."""
        return self._accesses

    @property
    def total(self) -> int:
        """How many accesses the launch made, recorded or not."""
        return self._total

    @property
    def is_cut(self) -> bool:
        """Whether the launch made more accesses than could be recorded."""
        return self._total > len(self._accesses)

    @property
    def counts(self) -> dict[str, Counts]:
        """The recorded accesses to "global", "constant" and "local" memory."""

        def count(space: str, action: str) -> int:
            rows = (row for row in self.lines if (row.address_space, row.action) == (space, action))
            return sum(row.accesses for row in rows)

        return {space: Counts(*(count(space, each) for each in _ACTIONS)) for space in _SPACES}

    @cached_property
    def lines(self) -> Lines:
        """A row for each line, variable and action, with any uncoalesced access or conflict."""
        requests, rows = self._requests, []
        weights = (
            np.bincount(requests.of_access),
            requests.cost > 0,
            requests.cost,
            requests.least_cost,
        )
        sums = [np.bincount(requests.line_row, each).astype(int).tolist() for each in weights]
        for number, key in enumerate(self._line_keys):
            accesses, judged, cost, least = (each[number] for each in sums)
            problem = _PROBLEMS[key[3]] if cost > least else ""
            rows.append(LineRow(*key, accesses, judged, cost, least, problem))
        return Lines(rows)

    def _group_shapes(self, group: NDArray[Any]) -> Integers:
        """By axis, then by group. Those at the far edges may be smaller than the rest."""
        shape = self._launch.range
        full = np.array(shape.local_size)[:, None]
        starts = full * np.unravel_index(group, shape.group_counts, order="F")
        sizes: Integers = np.minimum(full, np.array(shape.global_size)[:, None] - starts)
        return sizes

    @cached_property
    def _line_keys(self) -> list[tuple[str, int, str, str, str]]:
        keys = dict.fromkeys(_line_key(self._sites[each]) for each in np.unique(self._site))
        return sorted(keys, key=lambda key: (key[0] != self._launch.source.name, *key[:2]))

    @cached_property
    def _requests(self) -> Requests:
        accesses, site = self._accesses, self._site
        group, local, phase = accesses["group"], accesses["local_id"], accesses["phase"]
        warp = local // WARP_SIZE
        repeat = _count_earlier_equals(_number_rows(group, local, phase, site))
        request = _number_rows(group, phase, warp, repeat, site)
        _, first, members = np.unique(request, return_index=True, return_counts=True)
        cost, least = _costs(accesses, request, first)
        if self.is_cut:
            # A missing work-item may have been cut off, unless its group is seen past the barrier.
            _, seen_group = np.unique(group, return_inverse=True)
            is_past = phase[first] < _largest_by(seen_group, phase)[seen_group[first]]
            beyond = self._group_shapes(group[first]).prod(axis=0) - warp[first] * WARP_SIZE
            is_whole = is_past | (members == np.minimum(beyond, WARP_SIZE))
            cost, least = np.where(is_whole, cost, 0), np.where(is_whole, least, 0)
        rows = {key: row for row, key in enumerate(self._line_keys)}
        row_of_site = np.array([rows.get(_line_key(each), 0) for each in self._sites], np.int64)
        return Requests(request, first, row_of_site[site[first]], cost, least)

    def __repr__(self) -> str:
        notes = "\n".join(textwrap.fill(each, 96) for each in MODEL)
        tables = (text_table(*table) for table in summary_tables(self))
        return "\n\n".join(filter(None, [heading(self), cut_notice(self), *tables, notes]))


def _line_key(site: Site) -> tuple[str, int, str, str, str]:
    file, line, _ = site.location or ("", 0, 0)
    return file, line, site.variable, site.address_space, site.action


def _number_rows(*columns: Integers) -> Integers:
    """Number the distinct rows from 0, in sorted order."""
    order = np.lexsort(columns[::-1])
    table = np.array(columns)[:, order]
    numbers = np.zeros(len(order), np.int64)
    numbers[order[1:]] = np.cumsum((table[:, 1:] != table[:, :-1]).any(axis=0))
    return numbers


def _count_earlier_equals(numbers: Integers) -> Integers:
    order = np.argsort(numbers, kind="stable")
    counts = np.empty_like(numbers)
    counts[order] = np.arange(len(order)) - np.searchsorted(numbers[order], numbers[order])
    return counts


def _largest_by(numbers: Integers, values: Integers) -> Integers:
    largest = np.zeros(numbers.max(initial=-1) + 1, np.int64)
    np.maximum.at(largest, numbers, values)
    return largest


def _new_units(accesses: NDArray[np.void], unit_bytes: int, owner: Integers) -> NDArray[np.int64]:
    """For each access, the first and the count of the units that none before it has touched.

    Only those of the same owner count. They must be adjacent, sorted by offset, and of one size.
    """
    start = accesses["offset_bytes"] // unit_bytes
    stop = -(-(accesses["offset_bytes"] + accesses["size_bytes"]) // unit_bytes)
    start[1:] = np.maximum(start[1:], np.where(owner[1:] == owner[:-1], stop[:-1], 0))
    return np.array([start, stop - start])


def _costs(
    accesses: NDArray[np.void], request: Integers, first: Integers
) -> tuple[Integers, Integers]:
    """What each request costs, and the least that as much data could. Constant memory is 0."""
    space = accesses["address_space"][first]
    order = np.lexsort((accesses["offset_bytes"], request))
    accesses, request = accesses[order], request[order]

    def by_request(counts: Integers) -> Integers:
        return np.bincount(request, counts).astype(np.int64)

    sectors = by_request(_new_units(accesses, SECTOR_BYTES, request)[1])
    least_sectors = -(-by_request(_new_units(accesses, 1, request)[1]) // SECTOR_BYTES)
    sharers = np.where(accesses["action"] == "atomic", -1 - np.arange(len(request)), request)
    word, words = _new_units(accesses, BANK_BYTES, sharers)
    turns = np.zeros_like(sectors)
    for bank in range(BANK_COUNT):
        in_bank = -(-(words - (bank - word) % BANK_COUNT) // BANK_COUNT)
        turns = np.maximum(turns, by_request(in_bank))
    least_turns = -(-by_request(words) // BANK_COUNT)
    spaces = [space == "global", space == "local"]
    return np.select(spaces, [sectors, turns]), np.select(spaces, [least_sectors, least_turns])


def _counted(count: float, noun: str) -> str:
    number = f"{count:,.2f}".rstrip("0").rstrip(".")
    return f"{number} {noun}{'' if number == '1' else 's'}"


def heading(trace: Trace) -> str:
    shape = trace._launch.range
    items, group = (
        " by ".join(map(str, size[: shape.dimensions]))
        for size in (shape.global_size, shape.local_size)
    )
    groups = _counted(math.prod(shape.group_counts), "group")
    return f"{trace._launch.kernel_name} over {items} work-items, in {groups} of {group}"


def cut_notice(trace: Trace) -> str:
    if not trace.is_cut:
        return ""
    return (
        f"This trace is cut: it has {len(trace.accesses):,} of the launch's {trace.total:,} "
        "accesses, and counts only those. Requests that may be incomplete are not judged. "
        "Trace a smaller launch to see it all."
    )


def cost_text(row: LineRow) -> str:
    """The mean over the row's requests."""
    if not row.requests:
        return "not judged"
    text = f"{_counted(row.cost / row.requests, _COST_UNITS[row.address_space])} a request"
    return f"{text}, where {row.least_cost / row.requests:.3g} would do" if row.problem else text


def line_label(trace: Trace, row: LineRow) -> str:
    """As the editor counts."""
    source = trace._launch.source
    if not row.line:
        return "unknown"
    is_own = row.file == source.name
    return str(row.line + source.lines_before) if is_own else f"{row.file}:{row.line}"


def summary_tables(trace: Trace) -> list[tuple[Sequence[str], list[Sequence[str]]]]:
    """The counts, then the lines: each a header and its rows."""
    counts: list[Sequence[str]] = [
        (space, *(f"{count:,}" for count in each)) for space, each in trace.counts.items()
    ]
    lines: list[Sequence[str]] = [
        (
            line_label(trace, row),
            f"{row.action} {row.address_space} {row.variable}",
            f"{row.accesses:,}",
            cost_text(row),
            row.problem,
        )
        for row in trace.lines
    ]
    return [
        (("memory", *Counts._fields), counts),
        (("line", "access", "count", "cost", "problem"), lines),
    ]
