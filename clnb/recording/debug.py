"""What one work-group of a launch did, step by step."""

from __future__ import annotations

import itertools
import operator
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from clnb.errors import ArgumentError, KernelFault
from clnb.interface.data_types import DataType, array_type, scalar_type
from clnb.interface.records import Size3
from clnb.interface.tables import RowTable, text_table
from clnb.recording.group import Group
from clnb.recording.local_memory import LocalMemory
from clnb.recording.replay import READS, WRITES, Access, Binding, Step, Timeline, Write
from clnb.recording.values import Contents, part_at

if TYPE_CHECKING:
    from clnb.runtime.instruments.checks import RecordedLaunch

__all__ = ["History", "HistoryRow", "Recording"]

Item = int | Sequence[int] | None
_SHOWN_STEPS, _SHOWN_EFFECTS = 40, 32
_STEP_OF = operator.attrgetter("step")


class HistoryRow(NamedTuple):
    line: int
    value: Any


class History(RowTable[HistoryRow]):
    """Its table has the editor's lines, while a row's `line` counts from the source's first."""

    columns = HistoryRow._fields
    line_names: Sequence[str] = ()

    def _cells(self) -> list[list[str]]:
        return [[name, str(row.value)] for name, row in zip(self.line_names, self, strict=True)]


class Effect(NamedTuple):
    """A value that a step read, wrote or assigned."""

    place: str  # as in `x[12]`
    verb: str  # "is" for a read, "=" for a write, and "was" for an atomic
    contents: Contents | None  # None if it is out of bounds
    source: Access | Binding
    offset: int = 0  # in the binding's variable

    @property
    def value_text(self) -> str:
        return self.contents.text() if self.contents else "out of bounds"


class Recording:
    """The work-group that holds `item`. `kernel.debug` makes one.

    Wherever a method takes a work-item, that is a global id in the group, and by default `item`.
    """

    def __init__(self, recorded: RecordedLaunch) -> None:
        self.launch = launch = recorded.launch
        self.fault: KernelFault | None = recorded.fault
        range, parameters = launch.range, recorded.parameters
        group = parameters["group"]
        corner, end = range.global_id(group, 0), np.add(range.offset, range.global_size)
        # A group at the far edge of the range may be smaller than the rest.
        self.shape: Size3 = _ids(np.minimum(range.local_size, end - corner))
        own, others = np.split(recorded.words, [parameters["item_words"]])
        rooms = {}
        for local, room in enumerate(others.reshape(-1, parameters["other_words"])):
            item = range.global_id(group, local)
            if local == parameters["item"]:
                self.item, room = item, own
            if all(map(operator.lt, item, end)):
                rooms[item] = room
        self.group = Group(launch.checks, rooms)
        self._local: dict[int, LocalMemory] = {}

    @property
    def items(self) -> list[Size3]:
        """The global ids of the group's work-items, with dimension 0 changing fastest."""
        return list(self.group.timelines)

    def global_id(self, item: Item) -> Size3:
        if item is None:
            return self.item
        given = np.ravel(item).tolist()
        if (found := (*given, 0, 0)[:3]) not in self.group.timelines or len(given) > 3:
            first, last = (self.item_text(self.items[end]) for end in (0, -1))
            raise ArgumentError(
                f"This recording has the work-items {first} to {last}, and not {item!r}. Give "
                "that item to debug.",
                "item",
            )
        return _ids(found)

    def item_text(self, item: Size3) -> str:
        dimensions = self.launch.range.dimensions
        return str(item[:dimensions] if dimensions > 1 else item[0])

    def timeline(self, item: Item = None) -> Timeline:
        timeline = self.group.timelines[self.global_id(item)]
        timeline.advance()
        return timeline

    def steps(self, item: Item = None) -> list[Step]:
        return self.timeline(item).steps

    def path(self, item: Item = None) -> list[int]:
        """The lines that the work-item ran, in order."""
        return [step.location.line for step in self.steps(item) if step.starts_line]

    def is_cut(self, item: Item = None) -> bool:
        """Whether the work-item did more than there was room to record."""
        return not self.timeline(item).has_faulted and self.group.is_cut(self.global_id(item))

    def cut_notice(self, item: Item = None) -> str:
        if not self.is_cut(item):
            return ""
        steps, found = self.steps(item), self.global_id(item)
        advice = "Debug a launch with shorter loops"
        if found != self.item:
            advice = f"With item={self.item_text(found)} it has more room"
        return (
            f"The recording of work-item {self.item_text(found)} is cut after {len(steps):,} "
            f"steps, on {self.line_text(steps[-1])}. {advice}."
        )

    def line_text(self, step: Step) -> str:
        return self.launch.source.line_name(step.location)

    # Variables

    def history(self, name: str, item: Item = None) -> History:
        """Each value that the variable took, in order.

        The kernel's own variable hides those of its name in helpers: ask for "helper.name".
        """
        function, _, own_name = name.rpartition(".")
        declared = {event.mark.variable for event in self.launch.checks.events}
        variables = [each for each in declared if each]
        matches = {v for v in variables if v.name == own_name and function in ("", v.function)}
        if not matches:
            names = ", ".join(sorted({each.name for each in variables})) or "none"
            raise ArgumentError(f"There is no variable '{name}'. There are: {names}.", "name")
        matches = {v for v in matches if v.function == self.launch.kernel_name} or matches
        numbers, timeline = {each.number for each in matches}, self.timeline(item)
        rows = [
            (write.serial, write.location, contents.value)
            for binding in timeline.bindings
            if binding.variable.number in numbers
            for write, contents in self._changes(timeline, binding)
        ]
        rows.sort(key=operator.itemgetter(0))
        history = History(HistoryRow(at.line, value) for _, at, value in rows)
        name_of = self.launch.source.line_name
        history.line_names = [name_of(at).removeprefix("line ") for _, at, _ in rows]
        return history

    def _changes(self, timeline: Timeline, binding: Binding) -> Iterator[tuple[Write, Contents]]:
        """The writes of one copy, or of one initializer, make one change."""
        writes, declared = list(_own_writes(binding)), binding.declared
        is_aggregate = binding.variable.type.kind in ("array", "struct")
        contents, phase = Contents.unset(binding.variable.type), -1

        def statement(write: Write) -> object:
            if binding.memory and write.serial < declared.serial:
                return "argument"
            if not is_aggregate:
                return write.serial
            is_initializer = binding.is_initialized and write.step == declared.step
            return "initializer" if is_initializer else (write.step, write.location)

        for key, group in itertools.groupby(writes, statement):
            for write in group:
                if self.is_local(binding.memory) and timeline.steps[write.step].phase != phase:
                    phase = timeline.steps[write.step].phase
                    contents = self.local_contents(binding.memory, phase)
                _apply(timeline, binding, contents, write)
            yield declared if key in ("argument", "initializer") else write, contents

    def contents(self, binding: Binding, step: Step, item: Item = None) -> Contents:
        """A variable at the end of a step.

        Of local memory, it shows the last barrier's contents and the work-item's own writes.
        """
        timeline = self.group.timelines[self.global_id(item)]
        contents, is_local = Contents.unset(binding.variable.type), self.is_local(binding.memory)
        if is_local:
            contents = self.local_contents(binding.memory, step.phase + step.is_barrier)
        for write in _own_writes(binding, step.index):
            if not is_local or (
                timeline.steps[write.step].phase == step.phase and not step.is_barrier
            ):
                _apply(timeline, binding, contents, write)
        return contents

    def part(
        self, binding: Binding, type: DataType, offset: int, step: Step, item: Item = None
    ) -> Contents:
        """Some bytes of a private variable. Most come from one write, which is quick to find."""
        write = last_write(binding, step.index, offset, type.size)
        if write is None:
            return Contents.unset(type)
        start = binding.start + offset - write.offset
        if binding.variable.pointers or not 0 <= start <= len(write.data) - type.size:
            return self.contents(binding, step, item).part(type, offset)
        return Contents.of(type, write.data[start : start + type.size])

    # Memory

    def is_local(self, memory: int) -> bool:
        return bool(memory) and self.launch.checks.memories[memory - 1].address_space == "local"

    @cached_property
    def memory_types(self) -> dict[int, DataType]:
        """Of each memory as a whole, where it is known."""
        types = {
            each.memory: each.variable.type
            for each in self.timeline(None).bindings
            if self.is_local(each.memory)
        }
        for number, memory in enumerate(self.launch.checks.memories, 1):
            element = memory.element_type or scalar_type("uchar")
            size = memory.size or self.launch.sizes.get(memory.ordinal or 0, 0)
            types.setdefault(number, array_type(element, size // element.size))
        return types

    def local_memories(self) -> dict[int, str]:
        """The name of each local variable and argument, by its memory's number."""
        return {
            number: memory.name
            for number, memory in enumerate(self.launch.checks.memories, 1)
            if memory.address_space == "local" and not memory.is_internal
        }

    def local_contents(self, memory: int, phase: int) -> Contents:
        """Once the group has passed that many barriers."""
        if memory not in self._local:
            self._local[memory] = LocalMemory(self.group, memory, self.memory_types[memory])
        return self._local[memory].at(phase)

    # Effects

    def effects(self, step: Step, item: Item = None) -> Iterator[Effect]:
        """What the step read and wrote in shared memory, and then what it assigned."""
        yield from map(self.access_effect, step.accesses)
        # A helper may assign a caller's variable through a pointer.
        outer = (each for frame in step.stack()[1:] for each in frame.bindings if each.memory)
        for binding in (*step.bindings, *outer):
            if not self.is_local(binding.memory) and (span := _written_span(binding, step)):
                path, offset, type = _enclosing_part(binding.variable.type, *span)
                contents = self.part(binding, type, offset, step, item)
                yield Effect(binding.variable.name + path, "=", contents, binding, offset)

    def access_effect(self, access: Access) -> Effect:
        if not access.memory:
            return Effect("null", "is", None, access)
        whole = self.memory_types[access.memory]
        memory = self.launch.checks.memories[access.memory - 1]
        path, type = part_at(whole, access.offset, access.size)
        if not 0 <= access.offset <= whole.size - access.size:
            return Effect(memory.name + path, "is", None, access)
        if type is None:  # it is several elements, or some bytes of one
            lane = part_at(whole, access.offset, min(memory.element_bytes, access.size))[1]
            lane = lane if lane and not access.size % lane.size else scalar_type("uchar")
            type = array_type(lane, access.size // lane.size)
        verb = "is" if access.action in READS else "=" if access.action in WRITES else "was"
        return Effect(
            memory.name + path, verb, Contents.of(type, access.data[: access.size]), access
        )

    # Text

    def step_text(self, step: Step, item: Item = None) -> str:
        """What the step read, assigned and wrote, and which way it branched."""
        effects = itertools.islice(self.effects(step, item), _SHOWN_EFFECTS)
        parts = [f"{e.place} {e.verb} {e.value_text}" for e in effects if e.place != e.value_text]
        if isinstance(step.outcome, bool):
            parts.append(str(step.outcome).lower())
        return ", ".join(dict.fromkeys(parts))

    @property
    def heading(self) -> str:
        shape = " by ".join(map(str, self.shape[: self.launch.range.dimensions]))
        name, item = self.launch.kernel_name, self.item_text(self.item)
        return f"{name}: work-item {item}, in a group of {shape}, took {len(self.steps()):,} steps"

    def summary_rows(self) -> list[tuple[str, str, str]]:
        """The first and the last steps of `item`: the line's name, its code, and what it did."""
        source, steps, half = self.launch.source, self.steps(), _SHOWN_STEPS // 2

        def row(step: Step) -> tuple[str, str, str]:
            code = source.line_text(*step.location[:2]).strip()
            name = self.line_text(step).removeprefix("line ")
            return name, "  " * step.depth + code, self.step_text(step)

        if len(steps) <= _SHOWN_STEPS:
            return list(map(row, steps))
        gap = "", f"({len(steps) - _SHOWN_STEPS:,} more steps)", ""
        return [*map(row, steps[:half]), gap, *map(row, steps[-half:])]

    def __repr__(self) -> str:
        table = text_table(("line", "code", "values"), self.summary_rows())
        parts = self.heading, table, self.cut_notice(), str(self.fault or "")
        return "\n\n".join(filter(None, parts))


def _ids(numbers: Any) -> Size3:
    x, y, z = map(int, numbers)
    return x, y, z


def _write_range(binding: Binding, last_step: int | None) -> range:
    """Up to a step, a variable that is not in memory needs only its latest."""
    writes, first = binding.writes, binding.first
    last = len(writes) if binding.last is None else binding.last
    if last_step is not None:
        last = bisect_right(writes, last_step, first, last, key=_STEP_OF)
        first = first if binding.memory else max(last - 1, 0)
    return range(first, last)


def _own_writes(
    binding: Binding, last_step: int | None = None, first_step: int = -1
) -> Iterator[Write]:
    indices, end = _write_range(binding, last_step), binding.start + binding.variable.type.size
    first = bisect_left(binding.writes, first_step, indices.start, indices.stop, key=_STEP_OF)
    for write in binding.writes[first : indices.stop]:
        if not binding.memory or binding.start <= write.offset < end:
            yield write


def last_write(binding: Binding, last_step: int, offset: int, size: int) -> Write | None:
    """The latest, up to that step, to any of those bytes of the variable."""
    start = binding.start + offset
    for index in reversed(_write_range(binding, last_step)):
        write = binding.writes[index]
        if write.offset < start + size and start < write.offset + len(write.data):
            return write
    return None


def _written_span(binding: Binding, step: Step) -> tuple[int, int] | None:
    """From the first byte of the variable that the step wrote, to beyond the last."""
    if binding.variable.is_parameter and binding.declared.step == step.index:
        return 0, binding.variable.type.size
    writes = list(_own_writes(binding, step.index, step.index))
    if not writes:
        return None
    start, end = min(w.offset for w in writes), max(w.offset + len(w.data) for w in writes)
    return start - binding.start, end - binding.start


def _enclosing_part(type: DataType, start: int, end: int) -> tuple[str, int, DataType]:
    """The path, offset and type of those bytes if they are one part, or else of the whole."""
    path, part = part_at(type, start, end - start)
    is_one = part is not None and end - start in (part.size, part.reported_size)
    return (path, start, part) if part and is_one else ("", 0, type)


def _apply(timeline: Timeline, binding: Binding, contents: Contents, write: Write) -> None:
    start, size = write.offset - binding.start, binding.variable.type.size
    data = write.data[: size - start]
    contents.data[start : start + len(data)] = data
    contents.is_set[start : start + len(data)] = b"\1" * len(data)
    for at in binding.variable.pointers:
        if start <= at < start + len(data):
            address = contents.data[at : at + 8]
            contents.pointers[at] = write.pointer or timeline.address_text(address)
