"""The work-items of a recorded group side by side."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from clnb.interface.checks import RECORD_LIMIT, Instrumentation
from clnb.interface.records import Size3
from clnb.recording.replay import Access, Script, Step, Timeline

_RECORDS_AT_ONCE = 16


class Group:
    """Owned by a `Recording`. It replays each work-item only as far as it is asked about."""

    def __init__(self, checks: Instrumentation, rooms: Mapping[Size3, NDArray[np.uint32]]) -> None:
        script = Script(checks)
        self.timelines: dict[Size3, Timeline] = {}
        self._full: set[Size3] = set()
        for item, room in rooms.items():
            # The last record may end in zeros.
            end = int(np.flatnonzero(room).max(initial=0)) + RECORD_LIMIT + 1
            self.timelines[item] = Timeline(script, room[:end])
            if end + RECORD_LIMIT > len(room):
                self._full.add(item)

    def is_cut(self, item: Size3) -> bool:
        """Whether its replay has run out of records before the kernel's end."""
        timeline = self.timelines[item]
        return item in self._full and timeline.is_replayed and not timeline.has_ended

    def catch_up(self, item: Size3, step: Step, phase: int, records: int) -> int:
        """Replay about that many records towards the step and the phase; count who is there.

        With all of them there, `peers` and `changes` are quick.
        """
        own = self.timelines[item]
        for count, other in enumerate(self.timelines.values()):
            while not (_has_met(other, own, step) and _has_reached(other, phase)):
                if records <= 0:
                    return count
                other.advance(_RECORDS_AT_ONCE)
                records -= _RECORDS_AT_ONCE
        return len(self.timelines)

    def peers(self, item: Size3, step: Step) -> dict[Size3, Step | None]:
        """For each work-item, its step at the same line, in the same turns and calls, if any."""
        own = self.timelines[item]
        for other in self.timelines.values():
            while not _has_met(other, own, step):
                other.advance(_RECORDS_AT_ONCE)
        return {who: each.by_moment.get(step.moment) for who, each in self.timelines.items()}

    def has_recorded(self, phase: int) -> bool:
        """Whether all is known that the group did before it had passed that many barriers."""
        for timeline in self.timelines.values():
            while not _has_reached(timeline, phase):
                timeline.advance(_RECORDS_AT_ONCE)
        short = (who for who in self._full if len(self.timelines[who].shared_accesses) <= phase)
        return not any(map(self.is_cut, short))

    def changes(self, memory: int, phase: int) -> Iterator[tuple[Size3, Access]]:
        """Each write to a local memory in one phase, which `has_recorded` has replayed."""
        for item, timeline in self.timelines.items():
            if phase < len(timeline.shared_accesses):
                accesses = timeline.shared_accesses[phase]
                yield from ((item, each) for each in accesses if each.memory == memory)


def _has_reached(timeline: Timeline, phase: int) -> bool:
    return timeline.is_replayed or len(timeline.shared_accesses) > phase


def _has_met(other: Timeline, own: Timeline, step: Step) -> bool:
    """Whether the other has finished its own such step, or can no longer come to one."""
    if other.is_replayed or not other.steps:
        return other.is_replayed
    if step.moment in other.by_moment:
        return other.steps[-1].moment != step.moment
    # Not the last step alone: in a loop, each advance may end in an arm that `own` never takes.
    shared = (own.by_moment.get(each.moment) for each in other.steps[-_RECORDS_AT_ONCE:])
    return any(each.index > step.index for each in shared if each)
