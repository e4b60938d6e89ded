"""Turn one work-item's records into steps, each with the variables that were in scope."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnb.errors import Location
from clnb.interface.checks import AFTER_FAULT, Instrumentation, Memory
from clnb.interface.marks import STEP_STARTS, Mark, MarkKind, SourceVariable
from clnb.recording.values import pointer_text

READS, WRITES = ("read", "load"), ("write", "store")  # any other action is an atomic that does both
_NOWHERE = Location("", 0)


class Write(NamedTuple):
    serial: int  # its place among all the work-item's events
    step: int
    location: Location
    offset: int
    data: bytes
    pointer: str | None = None  # as text, if that is what was assigned


class Access(NamedTuple):
    """To memory. `action` is "read", "write" or an atomic operation."""

    action: str
    memory: int  # its number among the recording's, from 1; 0 through a null pointer
    offset: int
    size: int
    data: bytes  # what was read, and then what was written or the atomic's operands
    location: Location
    step: int


@dataclass(eq=False)
class Binding:
    """One life of a variable. Its writes are those from `first` to `last` that touch its bytes."""

    variable: SourceVariable
    writes: list[Write]  # shared by all that lie in one memory
    declared: Write  # with no data
    is_initialized: bool = False
    first: int = 0
    last: int | None = None
    memory: int = 0
    start: int = 0  # in that memory


@dataclass(eq=False, slots=True)
class Step:
    """One run of a line, or what is left of it after a call. Values are those at its end."""

    index: int
    location: Location
    function: str
    caller: Step | None  # the step that made the call
    phase: int  # how many barriers came before it
    turns: tuple[tuple[int, int], ...]  # each loop around it in its function, and its turn from 0
    bindings: tuple[Binding, ...]
    moment: int  # equal for the steps that work-items take together
    starts_line: bool
    ends_turn: bool = False
    is_barrier: bool = False
    outcome: bool | int | None = None  # of its last branch; for a switch, which way it went
    accesses: tuple[Access, ...] = ()

    @property
    def depth(self) -> int:
        return self.caller.depth + 1 if self.caller else 0

    def stack(self) -> list[Step]:
        """Itself, and then each caller."""
        return [self, *self.caller.stack()] if self.caller else [self]


@dataclass(slots=True)
class _Frame:
    """Its steps share `turns` and `in_scope` until those change."""

    function: str
    caller: Step | None
    bindings: dict[int, Binding] = field(default_factory=dict)
    in_scope: tuple[Binding, ...] = ()
    scopes: tuple[int, ...] = ()
    loops: tuple[int, ...] = ()
    turns: tuple[tuple[int, int], ...] = ()

    def enter_loops(self, loops: tuple[int, ...]) -> None:
        if loops != self.loops:
            turns = dict(self.turns)
            self.loops, self.turns = loops, tuple((loop, turns.get(loop, 0)) for loop in loops)


class _Event(NamedTuple):
    mark: Mark
    handler: Callable[[Timeline, Mark, bytes], None]
    size: int  # of its data
    starts_step: bool


class Script:
    """What the timelines of one group share: the events of each record, and the moments."""

    def __init__(self, checks: Instrumentation) -> None:
        self.checks = checks
        self.moments: dict[tuple[object, ...], int] = {}
        self.records: dict[int, list[_Event]] = {}  # by the number that starts one
        for number, event in enumerate(checks.events, 1):
            if event.starts_record:
                record = self.records[number] = []
            kind = event.mark.kind
            record.append(_Event(event.mark, _HANDLERS[kind], 4 * event.words, kind in STEP_STARTS))


class Timeline:
    """What one work-item did, as far as it has been replayed. Its last step may be unfinished.

    A full group takes seconds to replay, so each of its timelines goes only as far as is needed.
    """

    def __init__(self, script: Script, words: NDArray[np.uint32]) -> None:
        self._checks, self._moments = script.checks, script.moments
        self.steps: list[Step] = []
        self.by_moment: dict[int, Step] = {}
        self.bindings: list[Binding] = []
        self.is_replayed = False  # there are no more records
        self.has_ended = False  # it reached the kernel's end
        self.has_faulted = False  # and its steps stop there
        self.shared_accesses: list[list[Access]] = [[]]  # that change local memory, by phase
        self.writes: dict[int, list[Write]] = {}  # by memory
        self._addresses: list[tuple[int, int]] = []  # ascending, each with its memory
        self._frames = [_Frame("", None)]
        self._latest: dict[tuple[int, int], Binding] = {}  # by variable and memory
        self._repeats: Counter[int] = Counter()  # of a moment, as after each call on one line
        self._step: Step | None = None
        self._serial = 0
        self._records = self._replay(script, words.tobytes())

    def advance(self, records: int | None = None) -> None:
        """Replay that many more, or all the rest."""
        for _ in islice(self._records, records):
            pass

    def _replay(self, script: Script, data: bytes) -> Iterator[None]:
        """After a fault it makes no steps, but the others still see its writes to local memory."""
        at, is_stopped = 0, False
        while head := _number(data[at : at + 4]):
            is_after_fault, number = divmod(head, AFTER_FAULT)
            at += 4
            for mark, handler, size, starts_step in script.records[number]:
                self._serial += 1
                is_stopped = is_stopped or (self.has_faulted and starts_step)
                if is_after_fault:
                    self.has_faulted = True
                if not is_stopped:
                    handler(self, mark, data[at : at + size])
                elif mark.kind is MarkKind.BARRIER:
                    self.shared_accesses.append([])
                elif mark.kind is MarkKind.ACCESS:
                    self._read_access(mark, data[at : at + size])
                at += size
            yield
        self.is_replayed = True

    def memory(self, number: int) -> Memory | None:
        return self._checks.memories[number - 1] if number else None

    def address_text(self, data: bytes | bytearray) -> str:
        """An address has 32 bits unless the launch is wide, whatever room it is given."""
        address = _number(bytes(data[: 4 * (self._checks.pointer_words - 1)]))
        # Roots lie a page apart at least, so one that is a little before a root belongs to it.
        index = bisect_right(self._addresses, (address + 256, 0)) - 1
        start, memory = self._addresses[index] if index >= 0 else (address, 0)
        return pointer_text(self.memory(memory), address - start)

    def _read_pointer(self, data: bytes) -> tuple[int, int, bytes]:
        """Its memory and its offset, and the rest of the data."""
        end = 4 * self._checks.pointer_words
        return _number(data[:4]), _number(data[4:end], signed=True), data[end:]

    def _read_access(self, mark: Mark, data: bytes) -> Access:
        memory, offset, rest = self._read_pointer(data)
        at, step = mark.location or _NOWHERE, len(self.steps) - 1
        access = Access(mark.name, memory, offset, mark.number, rest, at, step)
        if mark.name not in READS and self._space(memory) == "local":
            self.shared_accesses[-1].append(access)
        return access

    def _space(self, memory: int) -> str:
        return self._checks.memories[memory - 1].address_space if memory else ""

    def _new_step(self, at: Location | None, starts_line: bool = False) -> Step:
        frame, moments, at = self._frames[-1], self._moments, at or _NOWHERE
        key = at.file, at.line, starts_line, frame.turns, frame.caller and frame.caller.moment
        moment = moments.setdefault(key, len(moments))
        if moment in self.by_moment:
            self._repeats[moment] += 1
            moment = moments.setdefault((moment, self._repeats[moment]), len(moments))
        self._step = self.by_moment[moment] = step = Step(
            index=len(self.steps),
            location=at,
            function=frame.function,
            caller=frame.caller,
            phase=len(self.shared_accesses) - 1,
            turns=frame.turns,
            bindings=frame.in_scope,
            moment=moment,
            starts_line=starts_line,
        )
        self.steps.append(step)
        return step

    def _current(self, at: Location | None) -> Step:
        """After a call, the caller's line goes on in a step of its own."""
        return self._step or self._new_step(at)

    def _line(self, mark: Mark, _: bytes) -> None:
        frame = self._frames[-1]
        frame.enter_loops(mark.loops)
        if mark.scopes != frame.scopes:
            frame.scopes = mark.scopes
            if ended := [
                n for n, b in frame.bindings.items() if b.variable.scope not in mark.scopes
            ]:
                for number in ended:
                    del frame.bindings[number]
                frame.in_scope = tuple(frame.bindings.values())
        self._new_step(mark.location, starts_line=True)

    def _turn(self, mark: Mark, _: bytes) -> None:
        frame = self._frames[-1]
        frame.enter_loops(mark.loops)
        loop, turn = frame.turns[-1]
        frame.turns = (*frame.turns[:-1], (loop, turn + 1))
        self.steps[-1].ends_turn = True

    def _enter(self, mark: Mark, _: bytes) -> None:
        caller = self._current(mark.location) if len(self._frames) > 1 else None
        self._frames.append(_Frame(mark.name, caller))
        self._new_step(mark.location)

    def _leave(self, mark: Mark, _: bytes) -> None:
        frame = self._frames.pop()
        self.has_ended, self._step = frame.caller is None, None
        if frame.caller:
            self._new_step(frame.caller.location)

    def _branch(self, mark: Mark, data: bytes) -> None:
        outcome = _number(data)
        self._current(mark.location).outcome = outcome if mark.name else bool(outcome)

    def _barrier(self, mark: Mark, _: bytes) -> None:
        self._current(mark.location).is_barrier = True
        self.shared_accesses.append([])

    def _address(self, mark: Mark, data: bytes) -> None:
        self._addresses = sorted([*self._addresses, (_number(data), mark.number)])

    def _write(self, at: Location | None, offset: int = 0, data: bytes = b"") -> Write:
        return Write(self._serial, len(self.steps) - 1, at or _NOWHERE, offset, data)

    def _bind(self, mark: Mark, writes: list[Write]) -> Binding:
        assert mark.variable
        binding = Binding(mark.variable, writes, self._write(mark.location))
        self.bindings.append(binding)
        frame = self._frames[-1]
        frame.bindings[mark.variable.number] = binding
        frame.in_scope = tuple(frame.bindings.values())
        if mark.variable.scope not in frame.scopes:  # so that the next line looks at it
            frame.scopes = ()
        return binding

    def _show_bindings(self, at: Location | None) -> None:
        self._current(at).bindings = self._frames[-1].in_scope

    def _declare(self, mark: Mark, data: bytes) -> None:
        memory, start, _ = self._read_pointer(data)
        binding = self._bind(mark, self.writes.setdefault(memory, []) if memory else [])
        if memory:
            key, variable = (binding.variable.number, memory), binding.variable
            if key in self._latest:
                self._latest[key].last = len(binding.writes)
            binding.memory, binding.start, self._latest[key] = memory, start, binding
            binding.first, binding.is_initialized = len(binding.writes), not mark.number
            if variable.is_parameter:  # the caller has just copied it here
                binding.first = _start_of_copy(binding.writes, variable.type.size)
        if not mark.number or binding.variable.is_parameter:
            self._show_bindings(mark.location)

    def _assign(self, mark: Mark, data: bytes) -> None:
        assert mark.variable
        binding = self._frames[-1].bindings.get(mark.variable.number)
        if binding is None or mark.number:
            binding = self._bind(mark, [])
            self._show_bindings(mark.location)
        write = self._write(mark.location, 0, data.ljust(mark.variable.type.size, b"\0"))
        if mark.variable.pointers:
            memory, offset, _ = self._read_pointer(data)
            write = write._replace(pointer=pointer_text(self.memory(memory), offset))
        binding.writes.append(write)

    def _access(self, mark: Mark, data: bytes) -> None:
        access = self._read_access(mark, data)
        if access.action in WRITES:
            write = self._write(mark.location, access.offset, access.data[: access.size])
            self.writes.setdefault(access.memory, []).append(write)
        if self._step and self._space(access.memory) != "private":
            self._step.accesses += (access,)


def _number(data: bytes, signed: bool = False) -> int:
    return int.from_bytes(data, "little", signed=signed)


def _start_of_copy(writes: list[Write], size: int) -> int:
    first = len(writes)
    while first and size > 0:
        first -= 1
        size -= len(writes[first].data)
    return first


_HANDLERS = {
    MarkKind.LINE: Timeline._line,
    MarkKind.TURN: Timeline._turn,
    MarkKind.ENTER: Timeline._enter,
    MarkKind.LEAVE: Timeline._leave,
    MarkKind.BRANCH: Timeline._branch,
    MarkKind.BARRIER: Timeline._barrier,
    MarkKind.ADDRESS: Timeline._address,
    MarkKind.DECLARE: Timeline._declare,
    MarkKind.ASSIGN: Timeline._assign,
    MarkKind.ACCESS: Timeline._access,
}
