"""What each line of a launch did, counted exactly."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from clnb.errors import Location
from clnb.interface.checks import COUNTER_COPIES
from clnb.interface.marks import MarkKind
from clnb.interface.tables import RowTable, text_table
from clnb.recording.peaks import find_peaks
from clnb.recording.replay import READS, WRITES
from clnb.recording.roofline import Roofline
from clnb.runtime.timing import duration_text

if TYPE_CHECKING:
    from clnb.runtime.instruments.checks import RecordedLaunch
    from clnb.runtime.launcher import Measurement

__all__ = ["BranchRow", "LineRow", "Profile", "TrafficRow"]

_TRAFFIC = ("bytes_read", "bytes_written", "atomics")


class LineRow(NamedTuple):
    """Sums over all work-items. Traffic is that of global and constant memory, and of images."""

    line: int
    runs: int
    bytes_read: int
    bytes_written: int
    float_operations: int
    atomics: int  # each also reads and writes its bytes
    divergence: float | None  # that of its most divergent branch, if it has any
    file: str


class BranchRow(NamedTuple):
    line: int
    column: int
    runs: int
    taken: int | None  # the runs in which its condition held; a switch has none
    # The share of runs in which the work-item's sub-group split, if the device has sub-groups.
    divergence: float | None
    file: str


class TrafficRow(NamedTuple):
    variable: str
    address_space: str
    bytes_read: int
    bytes_written: int
    atomics: int


class Lines(RowTable[LineRow]):
    title = "Counts by line"
    columns = LineRow._fields


class Branches(RowTable[BranchRow]):
    title = "Branches"
    columns = BranchRow._fields


class Traffic(RowTable[TrafficRow]):
    title = "Traffic by variable"
    columns = TrafficRow._fields


class _Counts:
    """A launch's counters, summed by line, by branch and by variable."""

    def __init__(self, counted: RecordedLaunch) -> None:
        checks, self._source_name = counted.launch.checks, counted.launch.source.name
        self._lines: dict[tuple[str, int], Counter[str]] = defaultdict(Counter)
        self._branches: dict[tuple[str, int, int, int], Counter[str]] = defaultdict(Counter)
        self._traffic: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        totals = counted.words.view(np.uint64).reshape(COUNTER_COPIES, -1).sum(axis=0).tolist()
        for event in checks.events:
            mark = event.mark
            count, at = totals[event.counter], mark.location or Location(self._source_name, 0)
            if mark.kind is MarkKind.BRANCH:
                name = mark.name if mark.name in ("taken", "split") else "runs"
                self._branches[(*at, mark.number)][name] += count
            elif mark.kind is MarkKind.LINE:
                self._lines[at[:2]]["runs"] += count
            elif mark.kind is MarkKind.OPERATIONS:
                self._lines[at[:2]]["float_operations"] += count * mark.number
            else:
                memory, moved = checks.memories[event.memory - 1], count * mark.number
                amounts = {
                    "bytes_read": 0 if mark.name in WRITES else moved,
                    "bytes_written": 0 if mark.name in READS else moved,
                    "atomics": 0 if mark.name in ("read", "write") else count,
                }
                self._lines[at[:2]].update(amounts)
                self._traffic[memory.name, memory.address_space].update(amounts)

    def _source_first(self, place: tuple[object, ...]) -> tuple[object, ...]:
        return place[0] != self._source_name, *place

    def branch_rows(self) -> Iterator[BranchRow]:
        for place in sorted(self._branches, key=self._source_first):
            (file, line, column, _), own = place, self._branches[place]
            if own["runs"]:
                yield BranchRow(
                    line=line,
                    column=column,
                    runs=own["runs"],
                    taken=own.get("taken"),
                    divergence=own["split"] / own["runs"] if "split" in own else None,
                    file=file,
                )

    def line_rows(self, branches: Iterable[BranchRow]) -> Iterator[LineRow]:
        divergence: dict[tuple[str, int], float] = {}
        for branch in branches:
            if branch.divergence is not None:
                key = branch.file, branch.line
                divergence[key] = max(branch.divergence, divergence.get(key, 0))
        for file, line in sorted(self._lines, key=self._source_first):
            own = self._lines[file, line]
            if own.total():
                yield LineRow(
                    line=line,
                    **{name: own[name] for name in ("runs", "float_operations", *_TRAFFIC)},
                    divergence=divergence.get((file, line)),
                    file=file,
                )

    def traffic_rows(self) -> Iterator[TrafficRow]:
        for key, own in self._traffic.items():
            yield TrafficRow(*key, *(own[name] for name in _TRAFFIC))


class Profile:
    """The counts of one launch, and its time without them. `kernel.profile` makes one."""

    def __init__(self, counted: RecordedLaunch, measured: Measurement) -> None:
        self.launch = counted.launch
        self.seconds = measured.timing.seconds
        self.registers = measured.registers
        self._context = measured.context
        counts = _Counts(counted)
        self.branches = Branches(counts.branch_rows())
        self.lines = Lines(counts.line_rows(self.branches))
        self.traffic = Traffic(counts.traffic_rows())

    @property
    def bytes_read(self) -> int:
        return sum(row.bytes_read for row in self.lines)

    @property
    def bytes_written(self) -> int:
        return sum(row.bytes_written for row in self.lines)

    @property
    def float_operations(self) -> int:
        return sum(row.float_operations for row in self.lines)

    @cached_property
    def roofline(self) -> Roofline:
        """The first one on a device measures its peaks."""
        moved, peaks = self.bytes_read + self.bytes_written, find_peaks(self._context)
        return Roofline(moved, self.float_operations, self.seconds, *peaks)

    @property
    def verdict(self) -> str:
        """One sentence on what limits the kernel."""
        runs = sum(row.runs for row in self.lines)
        return self.roofline.verdict(runs, has_atomics=any(row.atomics for row in self.lines))

    @property
    def heading(self) -> str:
        range = self.launch.range
        items = " by ".join(f"{size:,}" for size in range.global_size[: range.dimensions])
        text = f"{self.launch.kernel_name} over {items} work-items: {duration_text(self.seconds)}"
        return f"{text}, with {self.registers} registers" if self.registers else text

    def summary_table(self) -> tuple[Sequence[str], list[Sequence[str]]]:
        """A header, and a row for each line with its code."""
        source = self.launch.source
        rows: list[Sequence[str]] = [
            (
                source.line_name(Location(row.file, row.line)).removeprefix("line "),
                *(f"{count:,}" if count else "" for count in row[1:5]),
                "" if row.divergence is None else f"{row.divergence:.0%}",
                source.line_text(row.file, row.line).strip(),
            )
            for row in self.lines
        ]
        header = "line", "runs", "bytes read", "bytes written", "float operations", "divergence"
        return (*header, "code"), rows

    def __repr__(self) -> str:
        return f"{self.heading}\n{self.verdict}\n\n{text_table(*self.summary_table())}"
