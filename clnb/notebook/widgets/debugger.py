"""A recording as a widget."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable
from typing import Any

import anywidget
import traitlets

from clnb.errors import ArgumentError
from clnb.interface.records import Size3
from clnb.notebook.views.assets import bundle
from clnb.notebook.views.blocks import sections_html
from clnb.notebook.views.outputs import Output
from clnb.notebook.views.recorded.debugger import (
    ItemView,
    describe_recording,
    recording_blocks,
    recording_listing,
)
from clnb.notebook.views.recorded.grids import NOT_FINITE
from clnb.notebook.views.recorded.group import (
    GroupView,
    Watch,
    WatchedAccess,
    WatchedVariable,
    find_binding,
)
from clnb.notebook.widgets.base import NotebookWidget
from clnb.notebook.widgets.static_fallback import StaticFallback
from clnb.recording.debug import Effect, Recording, last_write
from clnb.recording.navigation import (
    MOVES,
    Place,
    fault_place,
    local_writer,
    read_origin,
    same_moment,
)
from clnb.recording.replay import Access, Binding, Write
from clnb.recording.values import part_at


class Debugger(NotebookWidget, anywidget.AnyWidget):
    """Made by `clnb.inspect(recording)`. The browser gets one step at a time.

    The page sends lists of the commands in `_COMMANDS`, and waits for an answer to each list. One
    about a value names its work-item and step, since the page may be behind.
    """

    item: Any = traitlets.Any(help="The global id of the work-item that is shown")
    step = traitlets.Int(help="The index of its step that is shown")

    _esm = traitlets.Unicode(bundle("debugger.js")).tag(sync=True)
    _css = traitlets.Unicode(bundle("debugger.css")).tag(sync=True)
    _outline: Any = traitlets.Dict().tag(sync=True)
    _page: Any = traitlets.Dict().tag(sync=True)
    _hiding_style = traitlets.Unicode().tag(sync=True)

    def __init__(self, recording: Recording) -> None:
        self._recording, self._listing = recording, recording_listing(recording)
        self._place = _opening_place(recording)
        self._view = ItemView(recording, self._listing, self._place.item)
        self._watch: Watch | None = None
        self._windows: dict[int, int] = {}  # the first cell that is shown of each local memory
        self._message = ""
        fallback = StaticFallback()
        super().__init__(
            fallback,
            _outline=describe_recording(recording, self._listing),
            _hiding_style=fallback.hiding_style,
        )
        self._show()
        self.observe(self._follow_trait, ["item", "step"])
        self.on_msg(self._obey)

    @traitlets.validate("item")
    def _check_item(self, proposal: Any) -> Any:
        try:
            return self._recording.global_id(proposal.value)
        except ArgumentError as error:
            raise traitlets.TraitError(str(error)) from None

    @traitlets.validate("step")
    def _check_step(self, proposal: Any) -> Any:
        count = len(self._recording.steps(self._place.item))
        if proposal.value not in range(count):
            raise traitlets.TraitError(f"step takes 0 to {count - 1}, not {proposal.value}.")
        return proposal.value

    def _follow_trait(self, change: Any) -> None:
        if change.new != getattr(self._place, change.name):
            self._message = ""
            if change.name == "item":
                self._switch(self._recording.items.index(change.new))
            else:
                self._seek(change.new)
            self._show()

    def _obey(self, _: object, commands: list[list[Any]], buffers: object) -> None:
        try:
            for name, *arguments in commands:
                self._message = ""
                _COMMANDS[name](self, *arguments)
            self._show()
        finally:
            self.send("done")

    def _item_view(self) -> ItemView:
        """Of the work-item that is shown. Making one reads all its steps, so it is kept."""
        if self._view.item != self._place.item:
            self._view = ItemView(self._recording, self._listing, self._place.item)
        return self._view

    def _show(self) -> None:
        recording, place = self._recording, self._place
        step = recording.steps(place.item)[place.step]
        self._page = {
            **self._item_view().describe(step, self._watch),
            **GroupView(recording, place.item, step).describe(self._watch, self._windows),
            "message": self._message,
        }
        self.item, self.step = place

    # Commands

    def _go(self, place: Place | None, otherwise: str = "") -> None:
        if place is None:
            self._message = otherwise
        else:
            self._place, self._windows = place, {}

    def _move(self, unit: str, direction: int) -> None:
        item, index = self._place
        steps = self._recording.steps(item)
        found = MOVES[unit](steps, steps[index], direction)
        way = "later" if direction > 0 else "earlier"
        self._go(Place(item, found.index) if found else None, f"There is no {way} {unit}.")

    def _seek(self, index: int) -> None:
        """-1 is the last step."""
        item = self._place.item
        last = len(self._recording.steps(item)) - 1
        self._go(Place(item, last if index < 0 else min(index, last)))

    def _switch(self, number: int) -> None:
        recording, before = self._recording, self._place
        item = recording.items[number]
        self._go(same_moment(recording, before, item))
        moment = recording.steps(before.item)[before.step].moment
        if moment not in recording.timeline(item).by_moment:
            self._message = (
                f"Work-item {recording.item_text(item)} did not take that step. This is the last "
                "one before it that both took."
            )

    def _run_to(self, row: int) -> None:
        """The line's next run, or after the last one its first."""
        item, index = self._place
        runs = self._item_view().runs.get(row)
        found = Place(item, runs[bisect_right(runs, index) % len(runs)]) if runs else None
        self._go(found, f"Work-item {self._recording.item_text(item)} has no step on that line.")

    def _go_to_fault(self) -> None:
        self._go(fault_place(self._recording), "This recording has no fault to go to.")

    def _watch_part(self, number: int, offset: int) -> None:
        self._watch = WatchedVariable(number, offset)

    def _unwatch(self) -> None:
        self._watch = None

    def _trace_part(self, who: int, index: int, number: int, offset: int, size: int) -> None:
        item = self._recording.items[who]
        if binding := find_binding(self._recording.steps(item)[index], number):
            self._watch = WatchedVariable(number, offset)
            self._go_to_assignment(Place(item, index), binding, offset, size)

    def _go_to_assignment(self, seen: Place, binding: Binding, offset: int, size: int) -> None:
        """From the assignment itself it goes on to the one before, or to the call."""
        write, name = last_write(binding, seen.step, offset, size), binding.variable.name
        if write is None:
            self._go(None, f"Nothing has been assigned to {name} yet.")
            return
        first = self._first_not_finite(seen.item, binding, write, offset, size)
        if (found := Place(seen.item, max(first.step, 0))) != self._place:
            self._go(found)
            if first is not write:
                self._message = f"{name} has had that value since this step."
        elif (before := last_write(binding, found.step - 1, offset, size)) and before is not write:
            self._go(Place(seen.item, max(before.step, 0)))
        else:
            step = self._recording.steps(seen.item)[found.step]
            caller = step.caller if binding.variable.is_parameter else None
            self._go(
                Place(seen.item, caller.index) if caller else None,
                f"This is where {name} is first set.",
            )

    def _first_not_finite(
        self, item: Size3, binding: Binding, write: Write, offset: int, size: int
    ) -> Write:
        """Where a NaN or an infinity came in. A sum hands one on for all its later turns."""
        recording, type = self._recording, part_at(binding.variable.type, offset, size)[1]
        if type is None or type.kind not in ("scalar", "vector"):
            return write

        def kinds(each: Write) -> list[str]:
            step = recording.steps(item)[max(each.step, 0)]
            return NOT_FINITE.findall(recording.part(binding, type, offset, step, item).text())

        wanted = kinds(write)
        while wanted and (before := last_write(binding, write.step - 1, offset, size)):
            if before is write or kinds(before) != wanted:
                break
            write = before
        return write

    def _effect(self, who: int, index: int, number: int) -> tuple[Place, Effect]:
        item = self._recording.items[who]
        effects = self._recording.effects(self._recording.steps(item)[index], item)
        return Place(item, index), list(effects)[number]

    def _watch_effect(self, who: int, index: int, number: int) -> None:
        place, effect = self._effect(who, index, number)
        if isinstance(effect.source, Access):
            self._watch = WatchedAccess(effect.source.location, effect.source.action)
            self._go(place)
        else:
            self._watch = WatchedVariable(effect.source.variable.number, effect.offset)

    def _trace_effect(self, who: int, index: int, number: int) -> None:
        place, effect = self._effect(who, index, number)
        source = effect.source
        if isinstance(source, Binding):
            self._watch = WatchedVariable(source.variable.number, effect.offset)
            size = effect.contents.type.size if effect.contents else 1
            self._go_to_assignment(place, source, effect.offset, size)
            return
        self._watch_effect(who, index, number)
        if effect.verb != "=" and effect.contents:
            otherwise = f"This work-item had not written {effect.place} before it read it."
            if self._recording.is_local(source.memory):
                otherwise = f"No write to {effect.place} is recorded before the last barrier."
            self._go(read_origin(self._recording, place.item, source), otherwise)

    def _trace_local(self, memory: int, offset: int, size: int, phase: int) -> None:
        self._watch = None
        found = local_writer(self._recording, memory, offset, size, phase)
        self._go(found, "No write to that element is recorded by then.")

    def _scroll(self, memory: int, start: int) -> None:
        self._windows[memory] = start

    def _wait(self) -> None:
        """The page asks again for as long as the group is being replayed."""

    # The static form

    def _heading(self) -> str:
        return self._recording.heading

    def _static_outputs(self) -> list[Output]:
        title = self._heading()
        return [sections_html([(title, recording_blocks(self._recording))], title)]

    def __repr__(self) -> str:
        return repr(self._recording)


_COMMANDS: dict[str, Callable[..., None]] = {
    "move": Debugger._move,
    "seek": Debugger._seek,
    "switch": Debugger._switch,
    "run to": Debugger._run_to,
    "fault": Debugger._go_to_fault,
    "watch part": Debugger._watch_part,
    "watch effect": Debugger._watch_effect,
    "unwatch": Debugger._unwatch,
    "trace part": Debugger._trace_part,
    "trace effect": Debugger._trace_effect,
    "trace local": Debugger._trace_local,
    "scroll": Debugger._scroll,
    "wait": Debugger._wait,
}


def _opening_place(recording: Recording) -> Place:
    """The fault, unless the user has asked for another work-item than the group's first."""
    item, fault = recording.item, fault_place(recording)
    if fault and item in (fault.item, recording.items[0]):
        return fault
    return Place(item, len(recording.steps()) - 1 if recording.timeline().has_faulted else 0)
