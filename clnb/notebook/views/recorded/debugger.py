"""A recording as plain data: its outline, one step of one work-item, and its static form."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import defaultdict
from itertools import islice
from typing import Any

from clnb.errors import Location
from clnb.interface.marks import MarkKind
from clnb.interface.records import Size3
from clnb.notebook.c_text import code_only
from clnb.notebook.views.blocks import Block, Table, Words
from clnb.notebook.views.recorded.grids import NOT_FINITE
from clnb.notebook.views.recorded.group import Watch, WatchedVariable, outcome_text
from clnb.notebook.views.recorded.listing import Listing
from clnb.recording.debug import Effect, Recording, last_write
from clnb.recording.navigation import fault_place
from clnb.recording.replay import Binding, Step
from clnb.recording.values import Contents, scalars

_MAX_EFFECTS = 12  # beside one line
_MAX_PARTS = 256
_MAX_TICKS = 64
_MAX_TEXT = 200
_NAME = re.compile(r"(?<![\w.])(?<!->)[A-Za-z_]\w*")

_Turns = dict[str, dict[int, int]]  # by function, and then by loop


def recording_listing(recording: Recording) -> Listing:
    marks = (event.mark for event in recording.launch.checks.events)
    places = (
        m.location or Location("", 0) for m in marks if m.kind in (MarkKind.LINE, MarkKind.ENTER)
    )
    return Listing(recording.launch.source, places)


def describe_recording(recording: Recording, listing: Listing) -> dict[str, Any]:
    """All that stays the same from step to step."""
    kinds = {event.mark.kind for event in recording.launch.checks.events}
    fault, is_here = recording.fault, fault_place(recording) is not None
    wanted = ("hint: ",) if is_here else ("hint: ", "debug: ")
    first, *rest = str(fault or "").split("\n")
    return {
        "name": recording.launch.kernel_name,
        "shape": recording.shape[: recording.launch.range.dimensions],
        "items": list(map(recording.item_text, recording.items)),
        "source": listing.describe(),
        "can_move": {"turn": MarkKind.TURN in kinds, "barrier": MarkKind.BARRIER in kinds},
        "fault": fault
        and {
            "text": first,
            "advice": [line for line in rest if line.startswith(wanted)],
            "is_here": is_here,
        },
    }


class ItemView:
    """Describes the steps of one work-item. Each description is small, however many there are."""

    def __init__(self, recording: Recording, listing: Listing, item: Size3) -> None:
        self._recording, self._listing, self.item = recording, listing, item
        self._steps = recording.steps(item)
        self.runs: dict[int, list[int]] = defaultdict(list)  # each row's steps
        for step in self._steps:
            self.runs[listing.row(step.location)].append(step.index)
        barriers = [each.index for each in self._steps if each.is_barrier]
        self._ticks = barriers if len(barriers) <= _MAX_TICKS else []
        fault = fault_place(recording)
        self._fault = fault.step if fault and fault.item == item else None

    def describe(self, step: Step, watch: Watch | None) -> dict[str, Any]:
        recording, row = self._recording, self._listing.row
        turns = self._latest_turns(step)
        lines = (self._line(number, runs, step, turns) for number, runs in self.runs.items())
        return {
            "item": recording.items.index(self.item),
            "step": step.index,
            "steps": len(self._steps),
            "barriers": self._ticks,
            "fault": self._fault,
            "cut": recording.cut_notice(self.item),
            "where": self._where(step),
            "rows": [row(each.location) for each in step.stack()],
            "lines": list(filter(None, lines)),
            "frames": [self._frame(each, step, watch) for each in step.stack()],
        }

    def _where(self, step: Step) -> str:
        parts = [self._recording.line_text(step)]
        if turns := [turn for each in reversed(step.stack()) for _, turn in each.turns]:
            parts.append(" in ".join(f"turn {turn + 1:,}" for turn in reversed(turns)))
        if step.is_barrier or step.phase:
            number = step.phase + step.is_barrier
            parts.append(f"{'at' if step.is_barrier else 'after'} barrier {number:,}")
        timeline = self._recording.timeline(self.item)
        if step is self._steps[-1]:
            end = "the end" if timeline.has_ended else "the recording stops here"
            parts.append("it faults here" if timeline.has_faulted else end)
        return ", ".join(parts)

    def _latest_turns(self, now: Step) -> _Turns:
        """For each loop so far, the turn that it is in, or that it ended with."""
        counts = ((runs, bisect_right(runs, now.index)) for runs in self.runs.values())
        latest = sorted(runs[count - 1] for runs, count in counts if count)
        turns: _Turns = defaultdict(dict)
        for index in latest:
            turns[self._steps[index].function].update(self._steps[index].turns)
        return turns

    def _line(
        self, row: int, runs: list[int], now: Step, latest_turns: _Turns
    ) -> dict[str, Any] | None:
        """What the line did when it last ran. One that makes calls has a step after each."""
        count = bisect_right(runs, now.index)
        if not count:
            return None
        steps = [self._steps[runs[count - 1]]]
        while len(steps) < count and not steps[0].starts_line:
            before = self._steps[runs[count - 1 - len(steps)]]
            if before.caller is not steps[0].caller:
                break
            steps.insert(0, before)
        effects = (
            (step, number, effect)
            for step in steps
            for number, effect in enumerate(self._recording.effects(step, self.item))
            if effect.place != effect.value_text  # as for a pointer that is an argument
        )
        shown, last = list(islice(effects, _MAX_EFFECTS + 1)), steps[-1]
        return {
            "row": row,
            "values": [_describe_effect(*each) for each in shown[:_MAX_EFFECTS]],
            "has_more": len(shown) > _MAX_EFFECTS,
            "uses": self._uses(now, {e.place for *_, e in shown}) if last is now else [],
            "outcome": None if last.outcome is None else outcome_text(last.outcome),
            "is_old": _is_old(last, now, latest_turns),
        }

    def _uses(self, step: Step, shown: set[str]) -> list[dict[str, Any]]:
        """The other variables that the current line names."""
        code = code_only(self._listing.rows[self._listing.row(step.location)][1])
        in_scope = {each.variable.name: each for each in step.bindings}
        named = (
            in_scope.get(name) for name in dict.fromkeys(_NAME.findall(code)) if name not in shown
        )
        variables = (
            self._variable(each, step, None)
            for each in named
            if each and each.variable.type.kind in ("scalar", "vector")
        )
        return [each for each in variables if each["text"] != each["name"] and not each["is_local"]]

    def _frame(self, frame: Step, now: Step, watch: Watch | None) -> dict[str, Any]:
        return {
            "function": frame.function,
            "line": self._recording.line_text(frame),
            "step": frame.index,
            "variables": [self._variable(each, now, watch) for each in frame.bindings],
        }

    def _variable(self, binding: Binding, step: Step, watch: Watch | None) -> dict[str, Any]:
        variable, type = binding.variable, binding.variable.type
        is_local = self._recording.is_local(binding.memory)
        data = {"name": variable.name, "type": variable.type_name, "is_local": is_local}
        if is_local:
            return {**data, "text": "see below"}
        contents = self._recording.contents(binding, step, self.item)
        latest = last_write(binding, step.index, 0, type.size)
        is_watched = isinstance(watch, WatchedVariable) and watch.number == variable.number
        data |= _describe_part(contents, variable.number, 0)
        data["is_new"] = latest is not None and latest.step == step.index
        data["is_watched"] = is_watched
        if is_watched and type.kind != "scalar":
            parts = list(islice(scalars(type), _MAX_PARTS + 1))
            data["has_more"] = len(parts) > _MAX_PARTS
            data["parts"] = [
                {
                    "name": path,
                    "is_watched": watch == (variable.number, offset),
                    **_describe_part(contents.part(scalar, offset), variable.number, offset),
                }
                for path, scalar, offset in parts[:_MAX_PARTS]
            ]
        return data


def _describe_part(contents: Contents, number: int, offset: int) -> dict[str, Any]:
    return {**_describe_text(contents.text()), "part": (number, offset, contents.type.size)}


def _describe_effect(step: Step, number: int, effect: Effect) -> dict[str, Any]:
    return {
        "name": effect.place,
        "verb": effect.verb,
        **_describe_text(effect.value_text),
        "effect": (step.index, number),
    }


def _describe_text(text: str) -> dict[str, Any]:
    return {
        "text": text if len(text) <= _MAX_TEXT else f"{text[:_MAX_TEXT]}…",
        "is_invalid": text == "out of bounds" or bool(NOT_FINITE.search(text)),
    }


def _is_old(step: Step, now: Step, latest_turns: _Turns) -> bool:
    """Whether it is from a call that has returned, or from an earlier turn of a loop."""
    frame = next((each for each in now.stack() if each.caller is step.caller), None)
    if frame is None:
        return True
    running, turns = dict(frame.turns), dict(step.turns)
    # The head of a running loop has set up the next turn.
    if step.ends_turn and step.turns and step.turns[-1][0] in running:
        loop, turn = step.turns[-1]
        turns[loop] = turn + (step is not frame)
    current = latest_turns[step.function] | running
    return any(current.get(loop, turn) != turn for loop, turn in turns.items())


def recording_blocks(recording: Recording) -> list[Block]:
    blocks: list[Block] = [Words(str(recording.fault), "code")] if recording.fault else []
    blocks.append(Table(("line", "code", "values"), recording.summary_rows()))
    return [*blocks, Words(recording.cut_notice())] if recording.is_cut() else blocks
