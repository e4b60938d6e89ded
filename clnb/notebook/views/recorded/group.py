"""One step across the whole group: a value, the latest branch, and local memory."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from clnb.errors import Location
from clnb.interface.data_types import DataType
from clnb.interface.records import Size3
from clnb.notebook.views.recorded.grids import Cell, describe_grid, value_cell
from clnb.recording.debug import Recording
from clnb.recording.replay import READS, Access, Binding, Step
from clnb.recording.values import part_at

MAX_LOCAL_CELLS = 1024
_RECORDS_FOR_A_PAGE = 20_000  # which take about a tenth of a second


class WatchedVariable(NamedTuple):
    number: int
    offset: int  # of one scalar in it


class WatchedAccess(NamedTuple):
    location: Location
    action: str


Watch = WatchedVariable | WatchedAccess


def find_binding(step: Step, number: int) -> Binding | None:
    """In the step's function or in a caller."""
    bindings = (binding for frame in step.stack() for binding in frame.bindings)
    return next((each for each in bindings if each.variable.number == number), None)


def scalar_at(type: DataType, offset: int) -> tuple[str, DataType]:
    """The path and the type of the scalar that starts there."""
    for size in (1, 2, 4, 8):
        path, part = part_at(type, offset, size)
        if part and part.kind == "scalar":
            return path, part
    return "", type


def outcome_text(outcome: bool | int) -> str:
    if isinstance(outcome, bool):
        return str(outcome).lower()
    return f"arm {outcome}" if outcome else "default"


def shown_phase(step: Step) -> int:
    """Before the first barrier nothing is settled, so local memory is shown as it will be there."""
    return max(step.phase + step.is_barrier, 1)


class GroupView:
    """The cards below the source, for one step of one work-item."""

    def __init__(self, recording: Recording, item: Size3, step: Step) -> None:
        self._recording, self._item, self._step = recording, item, step
        self._steps = recording.steps(item)

    def describe(self, watch: Watch | None, windows: Mapping[int, int]) -> dict[str, Any]:
        """Until `ready` counts the whole group, there are no cards: ask again."""
        recording, memories = self._recording, self._recording.local_memories()
        phase = shown_phase(self._step) if memories else 0
        ready = recording.group.catch_up(self._item, self._step, phase, _RECORDS_FOR_A_PAGE)
        if ready < len(recording.items):
            return {"ready": ready, "cards": None}
        cards = [self._value_card(watch), self._branch_card()]
        cards += [self._local_card(*each, windows.get(each[0])) for each in memories.items()]
        return {"ready": ready, "cards": list(filter(None, cards))}

    def _name(self, item: Size3) -> str:
        return self._recording.item_text(item)

    def _absent(self, item: Size3) -> Cell:
        group = self._recording.group
        reason = "not at this step"
        if group.timelines[item].has_faulted:
            reason += ", and stops at a fault"
        elif group.is_cut(item):
            reason = "not recorded here; its recording is cut"
        return Cell(self._name(item), reason, kind="absent")

    def _group_card(self, kind: str, title: str, about: str, cells: list[Cell]) -> dict[str, Any]:
        recording = self._recording
        grid = describe_grid(cells, recording.shape[0])
        absent = [who for who, c in zip(recording.items, cells, strict=True) if c.kind == "absent"]
        cut = sum(map(recording.group.is_cut, absent))
        for count, words in ((len(absent) - cut, "Not here"), (cut, "Recording cut")):
            if count:
                grid["remarks"].append(("absent", f"{words}: {count:,} of {len(cells):,}"))
        marks = [(recording.items.index(self._item), "own")]
        card = {"kind": kind, "title": title, "about": about, "marks": marks}
        # The axes count global ids, unless a strip or a third dimension folds them.
        is_flat = math.prod(recording.shape[1 if grid["is_strip"] else 2 :]) == 1
        return {**grid, **card, "origin": recording.items[0][:2] if is_flat else (0, 0)}

    def watched(self, watch: Watch | None) -> Watch | None:
        """The user's choice where it applies, and otherwise what has changed last."""
        step, recording = self._step, self._recording
        if isinstance(watch, WatchedVariable) and find_binding(step, watch.number):
            return watch
        if isinstance(watch, WatchedAccess) and _find_access(step, watch):
            return watch
        for earlier in self._steps[step.index :: -1][:20]:
            for effect in reversed(list(recording.effects(earlier, self._item))):
                source = effect.source
                if isinstance(source, Access):
                    if earlier is step:
                        return WatchedAccess(source.location, source.action)
                elif find_binding(step, source.variable.number) is source:
                    return WatchedVariable(source.variable.number, effect.offset)
        return None

    def _value_card(self, chosen: Watch | None) -> dict[str, Any]:
        recording, watch = self._recording, self.watched(chosen)
        title, cells = "Work-items", []
        for item, peer in recording.group.peers(self._item, self._step).items():
            place, cell = self._value(item, peer, watch) if peer else ("", self._absent(item))
            title = place if item == self._item and place else title
            cells.append(cell)
        card = self._group_card("value", title, "across the group", cells)
        return {**card, "is_pinned": watch is not None and watch == chosen}

    def _value(self, item: Size3, step: Step, watch: Watch | None) -> tuple[str, Cell]:
        """What the value is called, and its cell."""
        recording, name = self._recording, self._name(item)
        if isinstance(watch, WatchedAccess) and (access := _find_access(step, watch)):
            effect = recording.access_effect(access)
            prefix, place = f"{effect.place} {effect.verb} ", effect.place
            title = f"{place.partition('[')[0]}[…]" if "[" in place else place
            if effect.contents is None:
                return title, Cell(name, prefix + effect.value_text, "!", "invalid")
            return title, value_cell(name, effect.contents, prefix)
        if isinstance(watch, WatchedVariable) and (binding := find_binding(step, watch.number)):
            path, type = scalar_at(binding.variable.type, watch.offset)
            title = binding.variable.name + path
            contents = recording.part(binding, type, watch.offset, step, item)
            return title, value_cell(name, contents, f"{title} = ")
        return "", Cell(name, "here, without that value" if watch else "at this step")

    def _branch_card(self) -> dict[str, Any] | None:
        earlier = (self._steps[index] for index in range(self._step.index, -1, -1))
        branch = next((each for each in earlier if each.outcome is not None), None)
        if branch is None:
            return None
        cells = []
        for item, peer in self._recording.group.peers(self._item, branch).items():
            if peer is None or peer.outcome is None:
                cells.append(self._absent(item))
            elif isinstance(peer.outcome, bool):
                text = outcome_text(peer.outcome)
                cells.append(Cell(self._name(item), text, text[0].upper(), text))
            else:
                text, kind = outcome_text(peer.outcome), "true" if peer.outcome else "false"
                cells.append(Cell(self._name(item), text, str(peer.outcome or "d"), kind))
        about = f"on {self._recording.line_text(branch)}"
        card = self._group_card("branch", "Branch", about, cells)
        counts = Counter((each.kind, each.text) for each in cells if each.kind != "absent")
        card["remarks"][:0] = [
            (kind, f"{text}: {n:,}") for (kind, text), n in sorted(counts.items(), reverse=True)
        ]
        return card

    def _local_card(self, memory: int, name: str, start: int | None) -> dict[str, Any]:
        """Of a large array, the part from `start`, or else the part that this step uses."""
        recording, step, phase = self._recording, self._step, shown_phase(self._step)
        whole = element = recording.memory_types[memory]
        shape = []
        while element.kind == "array" and element.element:
            shape.append(element.count)
            element = element.element
        used = [
            (index, "read" if each.action in READS else "write")
            for each in step.accesses
            if each.memory == memory
            for index in range(
                each.offset // element.size, -(-(each.offset + each.size) // element.size)
            )
        ]
        count = math.prod(shape)
        width = max(1, min(shape[-1] if shape else 1, MAX_LOCAL_CELLS))
        if len(shape) == 1 and count == len(recording.items):
            width = recording.shape[0]
        length = MAX_LOCAL_CELLS // width * width
        if start is None:
            start = min(max(used[0][0], 0), count - 1) // length * length if used else 0
        stop, contents = min(start + length, count), recording.local_contents(memory, phase)
        is_recorded, cells = recording.group.has_recorded(phase), []
        for offset in range(start * element.size, stop * element.size, element.size):
            place = name + part_at(whole, offset, element.size)[0]
            unknown = Cell(place, "not recorded", kind="absent")
            cells.append(
                value_cell(place, contents.part(element, offset)) if is_recorded else unknown
            )
        if not cells:
            return {}
        grid = describe_grid(cells, min(width, len(cells)))
        if not is_recorded:
            grid["remarks"] = [("absent", "Some work-items' recordings are cut before this")]
        about = f"at barrier {phase:,}"
        if phase > step.phase + step.is_barrier:
            has_barrier = self._steps[-1].phase or self._steps[-1].is_barrier
            about = "as it will be at barrier 1" if has_barrier else "as it will be at the end"
        return {
            **grid,
            "kind": "local",
            "title": name,
            "about": f"local memory, {about}",
            "marks": [(index - start, action) for index, action in used if start <= index < stop],
            "memory": memory,
            "phase": phase,
            "element_bytes": element.size,
            "window": (start, length, count),
            "origin": (start, 0) if grid["is_strip"] else (0, start // width),
        }


def _find_access(step: Step, watch: WatchedAccess) -> Access | None:
    return next((each for each in step.accesses if (each.location, each.action) == watch), None)
