"""Turn one work-item's records into steps, each with the variables that were in scope."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnb.errors import Location
from clnb.interface.checks import AFTER_FAULT, Instrumentation, Memory
from clnb.interface.marks import STEP_STARTS, Mark, MarkKind, SourceVariable
from clnb.recording.values import pointer_text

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
    starts_line: bool = False
    is_barrier: bool = False
    outcome: bool | int | None = None  # of its last branch; for a switch, which way it went
    accesses: tuple[Access, ...] = ()

    @property
    def depth(self) -> int:
        return self.caller.depth + 1 if self.caller else 0

    @property
    def moment(self) -> tuple[object, ...]:
        """Equal for the steps that work-items take together."""
        return self.location[:2], self.turns, self.starts_line, self.caller and self.caller.moment


@dataclass
class _Frame:
    function: str
    caller: Step | None
    bindings: dict[int, Binding] = field(default_factory=dict)
    turns: dict[int, int] = field(default_factory=dict)


class Timeline:
    """All that one work-item did, as far as it was recorded."""

    def __init__(self, checks: Instrumentation, words: NDArray[np.uint32]) -> None:
        self._checks = checks
        self.steps: list[Step] = []
        self.bindings: list[Binding] = []
        self.has_ended = False  # it reached the kernel's end
        self.has_faulted = False  # and its steps stop there
        self.shared_accesses: list[list[Access]] = [[]]  # that change local memory, by phase
        self._writes: dict[int, list[Write]] = {}
        self._addresses: list[tuple[int, int]] = []  # ascending, each with its memory
        self._frames = [_Frame("", None)]
        self._latest: dict[tuple[int, int], Binding] = {}  # by variable and memory
        self._step: Step | None = None
        self._serial, is_stopped = 0, False
        for mark, data, is_after_fault in self._events(words):
            self._serial += 1
            is_stopped |= self.has_faulted and mark.kind in STEP_STARTS
            self.has_faulted |= is_after_fault
            if not is_stopped:
                _HANDLERS[mark.kind](self, mark, data)
            if mark.kind is MarkKind.BARRIER:
                self.shared_accesses.append([])
            elif mark.kind is MarkKind.ACCESS and mark.name not in ("read", "load"):
                access = self._read_access(mark, data)
                if (memory := self.memory(access.memory)) and memory.address_space == "local":
                    self.shared_accesses[-1].append(access)

    def _events(self, words: NDArray[np.uint32]) -> Iterator[tuple[Mark, bytes, bool]]:
        """Each with its data, and whether there was a fault by the end of its record."""
        events, data, at = self._checks.events, words.tobytes(), 0
        while head := _number(data[at : at + 4]):
            is_after_fault, number = divmod(head, AFTER_FAULT)
            at += 4
            for index in range(number - 1, len(events)):
                event = events[index]
                if event.starts_record and index >= number:
                    break
                yield event.mark, data[at : at + 4 * event.words], bool(is_after_fault)
                at += 4 * event.words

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
        return Access(mark.name, memory, offset, mark.number, rest, mark.location or _NOWHERE)

    def _new_step(self, at: Location | None) -> Step:
        frame = self._frames[-1]
        self._step = step = Step(
            index=len(self.steps),
            location=at or _NOWHERE,
            function=frame.function,
            caller=frame.caller,
            phase=len(self.shared_accesses) - 1,
            turns=tuple(frame.turns.items()),
            bindings=tuple(frame.bindings.values()),
        )
        self.steps.append(step)
        return step

    def _current(self, at: Location | None) -> Step:
        """After a call, the caller's line goes on in a step of its own."""
        return self._step or self._new_step(at)

    def _line(self, mark: Mark, _: bytes) -> None:
        frame = self._frames[-1]
        frame.turns = {loop: frame.turns.get(loop, 0) for loop in mark.loops}
        frame.bindings = {
            number: each
            for number, each in frame.bindings.items()
            if each.variable.scope in mark.scopes
        }
        self._new_step(mark.location).starts_line = True

    def _turn(self, mark: Mark, _: bytes) -> None:
        frame = self._frames[-1]
        frame.turns = {loop: frame.turns.get(loop, 0) for loop in mark.loops}
        frame.turns[mark.loops[-1]] += 1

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

    def _address(self, mark: Mark, data: bytes) -> None:
        self._addresses = sorted([*self._addresses, (_number(data), mark.number)])

    def _write(self, at: Location | None, offset: int = 0, data: bytes = b"") -> Write:
        return Write(self._serial, len(self.steps) - 1, at or _NOWHERE, offset, data)

    def _bind(self, mark: Mark, writes: list[Write]) -> Binding:
        assert mark.variable
        binding = Binding(mark.variable, writes, self._write(mark.location))
        self.bindings.append(binding)
        self._frames[-1].bindings[mark.variable.number] = binding
        return binding

    def _show_bindings(self, at: Location | None) -> None:
        self._current(at).bindings = tuple(self._frames[-1].bindings.values())

    def _declare(self, mark: Mark, data: bytes) -> None:
        memory, start, _ = self._read_pointer(data)
        binding = self._bind(mark, self._writes.setdefault(memory, []) if memory else [])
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
        memory = self.memory(access.memory)
        if access.action in ("write", "store"):
            write = self._write(mark.location, access.offset, access.data[: access.size])
            self._writes.setdefault(access.memory, []).append(write)
        if self._step and (memory is None or memory.address_space != "private"):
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
