"""Hold each fault for its own launch and for the arrays that it spoilt, until it is raised.

Launches run in order, and their reports are read in that order. So a fault passes from array to
array as the wrong values did, even through launches that were queued before anyone knew of it.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol
from weakref import WeakValueDictionary

from clnb.errors import ClnbError

if TYPE_CHECKING:
    from clnb.runtime.vulkan.queue import Queue

# These bound the memory of a loop that faults for ever, and that never waits.
_KEPT_INCIDENTS = 100
_KEPT_FAULTS = 100


class Report(Protocol):
    """What a checked launch found. It is valid once the launch has run."""

    def read(self) -> ClnbError | None: ...

    def close(self) -> None: ...


@dataclass(eq=False)
class Incident:
    """A fault, with those of the later launches that wrote only arrays that it had spoilt."""

    batch: int
    faults: list[ClnbError] = field(default_factory=list)  # that are not yet raised
    omitted: int = 0  # how many more there were
    raised: ClnbError | None = None  # the one that stood for all that were left
    is_shown: bool = False

    def text(self) -> str:
        later = len(self.faults) - 1 + self.omitted
        if not later:
            return str(self.faults[0])
        launches = "launch" if later == 1 else "launches"
        return f"{self.faults[0]}\n{later:,} later {launches} on the same arrays failed too"

    def raise_first(self) -> None:
        """This stands for the later faults too, which may only follow from it."""
        fault = self.faults[0]
        fault.args = (self.text(),)
        self.faults, self.raised = [], fault
        raise fault


@dataclass(eq=False, slots=True)
class ArrayStatus:
    """What may be wrong with a device array's contents. The array owns it."""

    pending: Outcome | None = None  # the latest launch that writes it, until its report is read
    incidents: Sequence[Incident] = ()


@dataclass(eq=False, slots=True)
class Outcome:
    """How a launch ended. It holds no array, so that a dropped one's memory is free at once."""

    batch: int
    used: Sequence[ArrayStatus]
    written: Sequence[ArrayStatus]
    report: Report | None
    fault: ClnbError | None = None  # its own
    incident: Incident | None = None  # that its own fault is part of
    inherited: Sequence[Incident] = ()  # from the arrays that it used


def _unraised(statuses: Iterable[ArrayStatus]) -> list[Incident]:
    found = {each: None for status in statuses for each in status.incidents if each.faults}
    return sorted(found, key=lambda each: each.batch)


class Outcomes:
    """Those of one device. Callers hold its lock."""

    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        self._pending: deque[Outcome] = deque()
        self._waited = 0  # the latest batch that the user has waited for
        self._incidents: WeakValueDictionary[int, Incident] = WeakValueDictionary()
        self._kept: list[Incident] = []  # these outlive their arrays and their launches

    @property
    def has_pending(self) -> bool:
        return bool(self._pending)

    def add(
        self,
        used: Sequence[ArrayStatus],
        written: Sequence[ArrayStatus],
        report: Report | None = None,
    ) -> Outcome | None:
        """Follow the launch that was just recorded, unless nothing can be wrong with it."""
        if report is None and not any(each.pending or each.incidents for each in used):
            return None
        outcome = Outcome(self._queue.recorded, used, written, report)
        self._pending.append(outcome)
        for status in written:
            status.pending = outcome
        self.collect()
        return outcome

    def collect(self) -> None:
        """Read the reports of the launches that are done."""
        pending = self._pending
        while pending and pending[0].batch <= self._queue.completed:
            outcome = pending[0]
            self._settle(outcome)
            report = outcome.report
            outcome.used, outcome.written, outcome.report = (), (), None
            pending.popleft()
            if report:
                report.close()

    def _settle(self, outcome: Outcome) -> None:
        """After an interrupt this runs again, so each step is safe to repeat."""
        if outcome.report and outcome.fault is None:
            outcome.fault = outcome.report.read()
        if outcome.fault or any(status.incidents for status in outcome.used):
            outcome.inherited = _unraised(outcome.used)
            own = [self._incident_of(outcome, outcome.fault)] if outcome.fault else []
            spoilers = tuple(dict.fromkeys([*outcome.inherited, *own]))[:_KEPT_INCIDENTS]
            for status in outcome.written:
                status.incidents = spoilers
        for status in outcome.written:
            if status.pending is outcome:
                status.pending = None

    def _incident_of(self, outcome: Outcome, fault: ClnbError) -> Incident:
        if outcome.incident is None:
            shared = (
                each
                for each in _unraised(outcome.written)
                if all(each in status.incidents for status in outcome.written)
            )
            outcome.incident = next(shared, None) or Incident(outcome.batch)
        incident = outcome.incident
        if len(incident.faults) >= _KEPT_FAULTS:
            incident.omitted += 1
        elif fault not in incident.faults:
            incident.faults.append(fault)
        self._incidents[id(incident)] = incident
        self._kept = [each for each in self._kept if each.faults]
        if len(self._kept) < _KEPT_INCIDENTS and incident not in self._kept:
            self._kept.append(incident)
        return incident

    def wait(self, batch: int | None = None) -> None:
        """Wait for that batch, or for all, as the user asked. This raises no fault."""
        self._queue.wait(batch)
        if self._pending or self._kept:
            self._waited = max(self._waited, self._queue.recorded if batch is None else batch)
            self.collect()

    def raise_for_arrays(self, statuses: Sequence[ArrayStatus]) -> None:
        """Wait for the launches that may spoil these arrays, and raise the first fault."""
        for status in statuses:
            if status.pending:
                self.wait(status.pending.batch)
        self._raise_first(statuses, self._queue.recorded)

    def raise_if_known(self, statuses: Sequence[ArrayStatus]) -> None:
        """For a launch that does not wait: raise only a fault that the user has waited past.

        The launch passes on any other. So where a fault is raised does not depend on timing.
        """
        self._raise_first(statuses, self._waited)

    def _raise_first(self, statuses: Sequence[ArrayStatus], last_batch: int) -> None:
        if any(status.incidents for status in statuses):
            incidents = _unraised(statuses)
            if not incidents:
                for status in statuses:
                    status.incidents = ()
            elif incidents[0].batch <= last_batch:
                incidents[0].raise_first()

    def raise_for_launch(self, outcome: Outcome) -> None:
        """Wait for the launch. Raise its own fault, or else one that had spoilt its arguments."""
        self.wait(outcome.batch)
        fault, incident = outcome.fault, outcome.incident
        if fault and incident and fault is not incident.raised:
            incident.faults = [each for each in incident.faults if each is not fault]
            outcome.fault = None
            raise fault
        for each in outcome.inherited:
            if each.faults:
                each.raise_first()

    def unraised(self) -> list[Incident]:
        """The earliest first."""
        if not self._kept:  # there has never been one, and looking takes microseconds
            return []
        return sorted(
            (each for each in self._incidents.values() if each.faults), key=lambda each: each.batch
        )
