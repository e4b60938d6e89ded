"""Find steps in a recording: the next line, turn or barrier, a value's origin, and the fault."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from clnb.interface.records import Size3
from clnb.recording.debug import Recording
from clnb.recording.replay import READS, Access, Step, Write


class Place(NamedTuple):
    item: Size3
    step: int


def _onwards(steps: Sequence[Step], step: Step, direction: int) -> Iterator[Step]:
    stop = len(steps) if direction > 0 else -1
    return (steps[index] for index in range(step.index + direction, stop, direction))


def next_step(steps: Sequence[Step], step: Step, direction: int) -> Step | None:
    return next(_onwards(steps, step, direction), None)


def next_line(steps: Sequence[Step], step: Step, direction: int) -> Step | None:
    """Over any calls. A line that makes some is shown once they have returned."""
    callers = step.stack()[1:]
    for each in _onwards(steps, step, direction):
        following = steps[each.index + 1 : each.index + 2]
        is_calling = bool(following) and following[0].caller is each
        if (each.caller is None or each.caller in callers) and not is_calling:
            return each
    return None


def next_barrier(steps: Sequence[Step], step: Step, direction: int) -> Step | None:
    return next((each for each in _onwards(steps, step, direction) if each.is_barrier), None)


def next_turn(steps: Sequence[Step], step: Step, direction: int) -> Step | None:
    """The same line in the innermost loop's next turn, or else that turn's nearest step.

    From the last turn it leaves the loop, and from outside any it goes to the nearest.
    """
    inner = next((each for each in step.stack() if each.turns), None)
    following = next_step(steps, step, 1)
    is_head = step.outcome is not None and following and following.caller is step.caller
    if direction > 0 and is_head and following and len(following.turns) > len(step.turns):
        return _in_turn(steps, step, following, following.turns[-1][1], direction)
    if inner is None:
        return next((each for each in _onwards(steps, step, direction) if each.turns), None)
    return _in_turn(steps, step, inner, inner.turns[-1][1] + direction, direction)


def _in_turn(
    steps: Sequence[Step], step: Step, inner: Step, wanted: int, direction: int
) -> Step | None:
    """In the wanted turn of the innermost loop around `inner`."""
    *outer, (loop, _) = inner.turns
    depth, nearest = inner.depth, None
    for each in _onwards(steps, step, direction):
        frame = each.stack()[-1 - min(depth, each.depth)]
        turns = list(frame.turns) if frame.caller is inner.caller else []
        is_inside = turns[: len(outer)] == outer and loop in dict(turns)
        if not is_inside or (dict(turns)[loop] - wanted) * direction > 0:
            return nearest or each
        if dict(turns)[loop] == wanted:
            if _line_of(each) == _line_of(step):
                return each
            nearest = nearest or each
    return nearest


def _line_of(step: Step) -> list[object]:
    return [step.starts_line, *(each.location[:2] for each in step.stack())]


# Each takes a work-item's steps, one of them, and 1 to go forwards or -1 to go back.
MOVES: dict[str, Callable[[Sequence[Step], Step, int], Step | None]] = {
    "step": next_step,
    "line": next_line,
    "turn": next_turn,
    "barrier": next_barrier,
}


def same_moment(recording: Recording, place: Place, other: Size3) -> Place:
    """Where another work-item is at that step, or else the last step that they took together."""
    steps, theirs = recording.steps(place.item), recording.timeline(other).by_moment
    shared = (theirs[each.moment] for each in steps[place.step :: -1] if each.moment in theirs)
    return Place(other, next(shared).index)


def local_writer(
    recording: Recording, memory: int, offset: int, size: int, phase: int
) -> Place | None:
    """Who last wrote those bytes of local memory before the group passed that many barriers."""
    if recording.group.has_recorded(phase):
        for earlier in reversed(range(phase)):
            for item, access in reversed(list(recording.group.changes(memory, earlier))):
                if _overlaps(access, offset, size):
                    return Place(item, access.step)
    return None


def read_origin(recording: Recording, item: Size3, read: Access) -> Place | None:
    """The write that a read saw: the work-item's own, or in local memory one before a barrier."""
    timeline, is_local = recording.timeline(item), recording.is_local(read.memory)
    phase = timeline.steps[read.step].phase
    own: Sequence[Access | Write] = timeline.writes.get(read.memory, ())
    for write in reversed(timeline.shared_accesses[phase] if is_local else own):
        is_same_memory = isinstance(write, Write) or write.memory == read.memory
        if write.step < read.step and is_same_memory and _overlaps(write, read.offset, read.size):
            return Place(item, write.step)
    return local_writer(recording, read.memory, read.offset, read.size, phase) if is_local else None


def _overlaps(write: Access | Write, offset: int, size: int) -> bool:
    written = write.size if isinstance(write, Access) else len(write.data)
    return write.offset < offset + size and offset < write.offset + written


def fault_place(recording: Recording) -> Place | None:
    """None if there is no fault, or it is in another group or beyond a cut."""
    fault = recording.fault
    if fault is None or fault.global_id not in recording.group.timelines:
        return None
    item, timeline = fault.global_id, recording.timeline(fault.global_id)
    steps = [each for each in timeline.steps if each.location[:2] == (fault.file, fault.line)]
    if fault.other_line and fault.kind == "race":
        steps = _racing_steps(recording, steps)[:1]
    elif recording.is_cut(item):
        return None
    return Place(item, (steps or timeline.steps)[-1].index)


def _racing_steps(recording: Recording, steps: list[Step]) -> list[Step]:
    """Those that use the fault's element, with first the ones in a phase where its rival does."""
    fault, memories = recording.fault, recording.launch.checks.memories
    assert fault

    def actions(step: Step) -> list[str]:
        return [
            each.action
            for each in step.accesses
            if each.memory
            and (memory := memories[each.memory - 1]).name == fault.variable
            and each.offset // memory.element_bytes == fault.index
        ]

    rival = fault.other_global_id
    theirs = recording.steps(rival) if rival in recording.group.timelines else []
    phases = {each.phase for each in theirs if actions(each)}
    return sorted(
        filter(actions, steps),
        key=lambda each: (each.phase not in phases, set(actions(each)) <= set(READS)),
    )
