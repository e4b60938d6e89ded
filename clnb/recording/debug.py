"""What one work-group of a launch did, step by step."""

from __future__ import annotations

import itertools
import operator
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from clnb.errors import ArgumentError, KernelFault
from clnb.interface.checks import RECORD_LIMIT
from clnb.interface.data_types import DataType, array_type, scalar_type
from clnb.interface.records import Size3
from clnb.interface.tables import RowTable, text_table
from clnb.recording.local_memory import apply_phase
from clnb.recording.replay import Access, Binding, Step, Timeline, Write
from clnb.recording.values import Contents, part_at

if TYPE_CHECKING:
    from clnb.runtime.instruments.checks import RecordedLaunch

__all__ = ["History", "HistoryRow", "Recording"]

Item = int | Sequence[int] | None
_SHOWN_STEPS = 40


class HistoryRow(NamedTuple):
    line: int
    value: Any


class History(RowTable[HistoryRow]):
    columns = HistoryRow._fields


class VariableState(NamedTuple):
    """A variable at the end of a step."""

    name: str
    type_name: str
    contents: Contents
    assigned: int | None  # the index of the step that last wrote it


class Recording:
    """The work-group that holds `item`. `kernel.debug` makes one.

    Wherever a method takes a work-item, that is a global id in the group, and by default `item`.
    """

    def __init__(self, recorded: RecordedLaunch) -> None:
        self.launch = launch = recorded.launch
        self.fault: KernelFault | None = recorded.fault
        range, parameters = launch.range, recorded.parameters
        group = np.unravel_index(parameters["group"], range.group_counts, order="F")
        corner = np.multiply(group, range.local_size)
        # A group at the far edge of the range may be smaller than the rest.
        self.shape: Size3 = _ids(np.minimum(range.local_size, range.global_size - corner))
        own, others = np.split(recorded.words, [parameters["item_words"]])
        self._words = {}
        self._full: set[Size3] = set()
        for local, room in enumerate(others.reshape(-1, parameters["other_words"])):
            within = np.unravel_index(local, range.local_size, order="F")
            item = _ids(corner + within + range.offset)
            if local == parameters["item"]:
                self.item, room = item, own
            if all(map(operator.lt, within, self.shape)):
                # The last record may end in zeros.
                end = int(np.flatnonzero(room).max(initial=0)) + RECORD_LIMIT + 1
                self._words[item] = room[:end].copy()
                if end + RECORD_LIMIT > len(room):
                    self._full.add(item)
        self._timelines: dict[Size3, Timeline] = {}
        self._moments: dict[Size3, dict[object, list[Step]]] = {}
        self._local: dict[int, tuple[int, bytearray, bytearray]] = {}  # the latest phase of each

    @property
    def items(self) -> list[Size3]:
        """The global ids of the group's work-items, with dimension 0 changing fastest."""
        return list(self._words)

    def _id(self, item: Item) -> Size3:
        if item is None:
            return self.item
        given = np.ravel(item).tolist()
        if (found := (*given, 0, 0)[:3]) not in self._words or len(given) > 3:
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

    def _timeline(self, item: Item) -> Timeline:
        found = self._id(item)
        if found not in self._timelines:
            self._timelines[found] = Timeline(self.launch.checks, self._words[found])
        return self._timelines[found]

    def steps(self, item: Item = None) -> list[Step]:
        return self._timeline(item).steps

    def path(self, item: Item = None) -> list[int]:
        """The lines that the work-item ran, in order."""
        return [step.location.line for step in self.steps(item) if step.starts_line]

    def is_cut(self, item: Item = None) -> bool:
        """Whether the work-item did more than there was room to record."""
        return self._id(item) in self._full and not self._timeline(item).has_ended

    def cut_notice(self, item: Item = None) -> str:
        if not self.is_cut(item):
            return ""
        steps, found = self.steps(item), self._id(item)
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
        numbers, timeline = {each.number for each in matches}, self._timeline(item)
        rows = [
            (write.serial, HistoryRow(write.location.line, contents.value))
            for binding in timeline.bindings
            if binding.variable.number in numbers
            for write, contents in self._changes(timeline, binding)
        ]
        return History(row for _, row in sorted(rows, key=operator.itemgetter(0)))

    def _changes(self, timeline: Timeline, binding: Binding) -> Iterator[tuple[Write, Contents]]:
        """The writes of one copy, or of one initializer, make one change."""
        writes, declared = list(_own_writes(binding)), binding.declared
        is_aggregate = binding.variable.type.kind in ("array", "struct")
        contents, phase = _blank(binding.variable.type), -1

        def statement(write: Write) -> object:
            if binding.memory and write.serial < declared.serial:
                return "argument"
            if not is_aggregate:
                return write.serial
            is_initializer = binding.is_initialized and write.step == declared.step
            return "initializer" if is_initializer else (write.step, write.location)

        for key, group in itertools.groupby(writes, statement):
            for write in group:
                if self._is_local(binding.memory) and timeline.steps[write.step].phase != phase:
                    phase = timeline.steps[write.step].phase
                    contents = self._local_contents(binding.memory, phase)
                _apply(timeline, binding, contents, write)
            yield declared if key in ("argument", "initializer") else write, contents

    def variables(self, step: Step, item: Item = None) -> list[VariableState]:
        """Those in scope in the step's own function. For a caller's, ask about `step.caller`."""
        timeline = self._timeline(item)
        return [self._state(timeline, each, step) for each in step.bindings]

    def variable(self, name: str, step: Step, item: Item = None) -> VariableState | None:
        """The innermost one of that name in scope."""
        found = [each for each in step.bindings if each.variable.name == name]
        return self._state(self._timeline(item), found[-1], step) if found else None

    def _state(self, timeline: Timeline, binding: Binding, step: Step) -> VariableState:
        """Of local memory, it shows the last barrier's contents and the work-item's own writes."""
        variable, is_local = binding.variable, self._is_local(binding.memory)
        contents, assigned = _blank(variable.type), None
        if is_local:
            contents = self._local_contents(binding.memory, step.phase + step.is_barrier)
        for write in _own_writes(binding, step.index):
            is_recent = timeline.steps[write.step].phase == step.phase and not step.is_barrier
            if not is_local or is_recent:
                _apply(timeline, binding, contents, write)
            assigned = max(write.step, 0)
        return VariableState(variable.name, variable.type_name, contents, assigned)

    # The group

    def peers(self, step: Step, item: Item = None) -> list[Step | None]:
        """For each of `items`, its step at the same line, in the same turns and calls, if any."""
        moment = step.moment
        rank = self._by_moment(self._id(item))[moment].index(step)
        found = (self._by_moment(each).get(moment, ()) for each in self._words)
        return [steps[rank] if rank < len(steps) else None for steps in found]

    def _by_moment(self, item: Size3) -> dict[object, list[Step]]:
        if item not in self._moments:
            moments: dict[object, list[Step]] = {}
            for step in self.steps(item):
                moments.setdefault(step.moment, []).append(step)
            self._moments[item] = moments
        return self._moments[item]

    def _is_local(self, memory: int) -> bool:
        return bool(memory) and self.launch.checks.memories[memory - 1].address_space == "local"

    @cached_property
    def _types(self) -> dict[int, DataType]:
        """Of each memory as a whole, where it is known."""
        types = {
            each.memory: each.variable.type
            for each in self._timeline(None).bindings
            if self._is_local(each.memory)
        }
        for number, memory in enumerate(self.launch.checks.memories, 1):
            element = memory.element_type or scalar_type("uchar")
            size = memory.size or self.launch.sizes.get(memory.ordinal or 0, 0)
            types.setdefault(number, array_type(element, size // element.size))
        return types

    def local_memory(self, phase: int) -> dict[str, Contents]:
        """Each local variable and argument, once the group has passed that many barriers."""
        return {
            memory.name: self._local_contents(number, phase)
            for number, memory in enumerate(self.launch.checks.memories, 1)
            if memory.address_space == "local" and not memory.is_internal
        }

    def _local_contents(self, memory: int, phase: int) -> Contents:
        blank = _blank(self._types[memory])
        done, data, is_set = self._local.get(memory, (phase + 1, b"", b""))
        if done > phase:
            done, data, is_set = 0, blank.data, blank.is_set
        data, is_set = bytearray(data), bytearray(is_set)
        for each in range(done, phase):
            phases = (self._timeline(item).shared_accesses[each : each + 1] for item in self._words)
            accesses = (access for found in phases for own in found for access in own)
            apply_phase(data, is_set, [each for each in accesses if each.memory == memory])
        self._local[memory] = phase, data, is_set
        return Contents(blank.type, bytearray(data), bytearray(is_set))

    # Text

    def access_text(self, access: Access) -> tuple[str, str]:
        """The place, as in `x[12]`, and the value that was read or written there."""
        if not access.memory:
            return "null", ""
        whole, memory = self._types[access.memory], self.launch.checks.memories[access.memory - 1]
        path, type = part_at(whole, access.offset, access.size)
        if not 0 <= access.offset <= whole.size - access.size:
            return memory.name + path, "out of bounds"
        if type is None:  # it is several elements, or some bytes of one
            lane = part_at(whole, access.offset, min(memory.element_bytes, access.size))[1]
            lane = lane if lane and not access.size % lane.size else scalar_type("uchar")
            type = array_type(lane, access.size // lane.size)
        data = bytearray(access.data[: access.size].ljust(type.size, b"\0"))
        return memory.name + path, Contents(type, data, bytearray(b"\1" * type.size)).text()

    def step_text(self, step: Step, item: Item = None) -> str:
        """What the step read, assigned and wrote, and which way it branched."""
        parts = []
        for access in step.accesses:
            place, value = self.access_text(access)
            verb = {"read": "is", "load": "is", "write": "=", "store": "="}.get(
                access.action, "was"
            )
            parts.append(f"{place} {'is' if value == 'out of bounds' else verb} {value}".rstrip())
        timeline = self._timeline(item)
        for binding in step.bindings:
            if not self._is_local(binding.memory) and _is_written_in(binding, step):
                state = self._state(timeline, binding, step)
                parts.append(f"{state.name} = {state.contents.text()}")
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


def _blank(type: DataType) -> Contents:
    return Contents(type, bytearray(type.size), bytearray(type.size))


def _own_writes(binding: Binding, last_step: int | None = None) -> Iterator[Write]:
    """Up to a step, a variable that is not in memory needs only its latest."""
    writes, first = binding.writes, binding.first
    last = len(writes) if binding.last is None else binding.last
    if last_step is not None:
        last = bisect_right(writes, last_step, first, last, key=lambda each: each.step)
        first = first if binding.memory else max(last - 1, 0)
    end = binding.start + binding.variable.type.size
    for write in writes[first:last]:
        if not binding.memory or binding.start <= write.offset < end:
            yield write


def _is_written_in(binding: Binding, step: Step) -> bool:
    if binding.variable.is_parameter and binding.declared.step == step.index:
        return True
    after = bisect_right(binding.writes, step.index, key=lambda each: each.step)
    return after > binding.first and binding.writes[after - 1].step == step.index


def _apply(timeline: Timeline, binding: Binding, contents: Contents, write: Write) -> None:
    start, size = write.offset - binding.start, binding.variable.type.size
    data = write.data[: size - start]
    contents.data[start : start + len(data)] = data
    contents.is_set[start : start + len(data)] = b"\1" * len(data)
    for at in binding.variable.pointers:
        if start <= at < start + len(data):
            address = contents.data[at : at + 8]
            contents.pointers[at] = write.pointer or timeline.address_text(address)
