"""Record what a kernel does: all accesses for a trace, one group for the debugger, or counts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from clnb.interface.checks import (
    AFTER_FAULT,
    COUNTER_COPIES,
    RECORD_LIMIT,
    TRACE_WORDS,
    Event,
    Instrumentation,
)
from clnb.interface.marks import STEP_STARTS, Mark, MarkKind
from clnb.ir.builder import Builder
from clnb.ir.ops import MEMORY_ACCESSES, TERMINATORS, Atomic, GroupOperation, Op
from clnb.ir.types import BOOL, I32, I64, POINTER, VOID
from clnb.ir.values import (
    NULL,
    TRUE,
    Constant,
    Function,
    Instruction,
    Root,
    RootKind,
    Value,
    Variable,
    i32,
)
from clnb.passes.analysis.accesses import describe_use
from clnb.passes.analysis.pointers import PointerAnalysis
from clnb.passes.analysis.pools import look_up
from clnb.passes.instrument.base import CheckedAccess, Instrumenter
from clnb.passes.instrument.state import (
    CheckState,
    is_group_barrier,
    linear_id,
    mark_of,
    which_root,
)

_FOR_CHECKS = {
    *(MarkKind.UNSET, MarkKind.READ, MarkKind.QUOTIENT, MarkKind.RESULT),
    *(MarkKind.INDEX, MarkKind.COPY, MarkKind.WAIT),
}


class Recorder(Instrumenter):
    """It sees each mark, access and barrier as an event, and has a part of the shadow buffer."""

    def __init__(self, state: CheckState) -> None:
        self.state = state
        self.events: list[Event] = []
        self._memories: dict[Root, int] = {}

    def record(self, build: Builder, mark: Mark, instruction: Instruction) -> None:
        """Just after the instruction."""

    def prepare(self, function: Function) -> None:
        self.pointers = PointerAnalysis(function)

    def start(self, build: Builder) -> None:
        self.first_word = self.state.parameter("recording")

    def after(self, build: Builder, instruction: Instruction) -> None:
        mark, at = mark_of(instruction), instruction.location
        if instruction.op in MEMORY_ACCESSES:
            use = describe_use(instruction, self.pointers)
            mark = Mark(MarkKind.ACCESS, at, use.operation or use.action, use.type.size)
        elif is_group_barrier(instruction):
            mark = Mark(MarkKind.BARRIER, at)
        if mark:
            self.record(build, mark, instruction)

    def number(self, root: Root) -> int:
        return self._memories.setdefault(root, len(self._memories) + 1)

    def users_roots(self, pointer: Value) -> list[Root]:
        """Not what the compiler made: scratch memory, initializers and strings."""
        roots = self.pointers.roots(pointer)
        return [
            r for r in roots if not r.is_internal and not r.symbol.startswith(("@__const", "@.str"))
        ]

    def write(self, build: Builder, first: Value, words: Sequence[Value]) -> None:
        for index, word in enumerate(words):
            build.emit(Op.WRITE, VOID, (self.state.shadow, build.add(first, index), word))

    def add(self, build: Builder, word: Value, amount: Value) -> Value:
        operands = self.state.shadow, word, amount
        return build.emit(Op.ATOMIC_ELEMENT, I32, operands, Atomic("add"))

    def describe(self, so_far: Instrumentation) -> Instrumentation:
        memories = tuple(map(self.state.memory, self._memories))
        return replace(so_far, events=tuple(self.events), memories=memories)


class Tracer(Recorder):
    """All work-items share its rows. The first counts the accesses, whether or not they fit."""

    def start(self, build: Builder) -> None:
        super().start(build)
        self.state.set(build, "phase", i32(0))
        self.state.set(build, "recording", self.first_word)
        self.state.set(build, "room", self.state.parameter("rows"))

    def record(self, build: Builder, mark: Mark, instruction: Instruction) -> None:
        if mark.kind is MarkKind.BARRIER:
            self.state.increase(build, "phase")

    def access(self, build: Builder, access: CheckedAccess) -> None:
        if access.root.kind is RootKind.PRIVATE:
            return
        state, first_word = self.state, self.state.get(build, "recording")
        index = self.add(build, first_word, i32(1))

        def write() -> None:
            row = build.add(first_word, build.mul(build.add(index, 1), TRACE_WORDS))
            who, phase = state.get(build, "linear_id"), state.get(build, "phase")
            self.write(build, row, (who, i32(access.site), access.position, phase))

        build.if_else(build.compare("ult", index, state.get(build, "room")), write)


class Debugger(Recorder):
    """Each work-item of one group has words of its own, so that none can crowd another out.

    The chosen one's come first, and are more. Drivers take long over each store, so the events of
    one line in one block make one record: the first one's number, and then the words of all.
    """

    def __init__(self, state: CheckState) -> None:
        super().__init__(state)
        self._record: list[Value] = []  # that is not yet written
        # Found now, since the kernel's blocks are being rebuilt by the time of `start`.
        self._addressed = dict.fromkeys(
            root for each in state.functions for root in PointerAnalysis(each).addressed(each)
        )

    def start(self, build: Builder) -> None:
        super().start(build)
        state, local = self.state, linear_id(build, "local")
        names = "group", "item", "item_words", "other_words"
        group, chosen, own_words, other_words = map(state.parameter, names)
        is_chosen = build.compare("eq", local, chosen)
        skipped = build.add(own_words, build.mul(local, other_words))
        first = build.add(self.first_word, build.select(is_chosen, i32(0), skipped))
        end = build.add(first, build.select(is_chosen, own_words, other_words))
        state.set(build, "next_word", first)
        is_recorded = build.compare("eq", linear_id(build, "group"), group)
        state.set(build, "end_word", build.select(is_recorded, end, i32(0)))
        # A pointer that is kept in memory is an address, which the host must be able to place.
        for root in self._addressed:
            address = build.emit(Op.POINTER_TO_INT, I64, [root])
            self._log(build, Mark(MarkKind.ADDRESS, number=self.number(root)), [address])

    def visit(self, build: Builder, instruction: Instruction) -> None:
        mark, op = mark_of(instruction), instruction.op
        starts_step = mark is not None and mark.kind in STEP_STARTS
        if op in TERMINATORS or op is Op.BARRIER or instruction.calls_helper or starts_step:
            self._write_record(build)

    def record(self, build: Builder, mark: Mark, instruction: Instruction) -> None:
        operands, values = instruction.operands, list(instruction.operands)
        if mark.kind in _FOR_CHECKS or (mark.kind is MarkKind.DECLARE and not mark.variable):
            return
        if mark.kind is MarkKind.ACCESS:
            spaces = {root.address_space for root in self.users_roots(operands[0])}
            is_null = NULL in self.pointers[operands[0]].roots
            is_private_load = instruction.op is Op.LOAD and spaces == {"private"}
            if not is_null and (not spaces or is_private_load):
                return
            read = [] if instruction.type is VOID else [instruction]
            values = [operands[0], *read, *operands[1:]]
        elif mark.kind is MarkKind.LEAVE:
            values = []
        self._log(build, mark, values)

    def _words(self, build: Builder, values: Sequence[Value]) -> list[Value]:
        """A pointer is its root's number and its offset. The scalars after it lie packed."""
        words, scalars = [], []
        for value in values:
            if value.type is POINTER:
                numbers = [0, *map(self.number, self.pointers.roots(value))]
                words.append(look_up(build, numbers, which_root(build, self.pointers, value)))
                type = I64 if self.state.variant.is_wide else I32
                offset = build.emit(Op.POINTER_OFFSET, type, [value])
                words += build.reinterpret([offset], [I32] * (type.size // 4))
            else:
                scalars += [build.resize(value, I32)] if value.type is BOOL else build.unpack(value)
        count = -(-sum(each.type.size for each in scalars) // 4)
        return words + (build.reinterpret(scalars, [I32] * count) if count else [])

    def _log(self, build: Builder, mark: Mark, values: Sequence[Value]) -> None:
        words = self._words(build, values)
        if len(self._record) + len(words) > RECORD_LIMIT:
            self._write_record(build)
        self.events.append(Event(mark, len(words), starts_record=not self._record))
        self._record += words if self._record else [i32(len(self.events)), *words]

    def _write_record(self, build: Builder) -> None:
        state, record, self._record = self.state, self._record, []
        if not record:
            return
        first, end = state.get(build, "next_word"), state.get(build, "end_word")
        after = build.add(first, len(record))

        def write() -> None:
            flag = build.select(state.has_faulted(build), i32(AFTER_FAULT), i32(0))
            self.write(build, first, [build.add(record[0], flag), *record[1:]])

        build.if_else(build.compare("ule", after, end), write)
        state.set(build, "next_word", build.glsl("UMin", after, end))

    def describe(self, so_far: Instrumentation) -> Instrumentation:
        pointer_words = 3 if self.state.variant.is_wide else 2
        return replace(super().describe(so_far), pointer_words=pointer_words)


class Profiler(Recorder):
    """A work-item counts in its own memory, and adds that to the launch's counters at its end.

    All that a block does each time it runs shares one counter.
    """

    def __init__(self, state: CheckState) -> None:
        super().__init__(state)
        self._counts = Variable("counts", state.storage_class, I32, 1)
        self._counter_count = 0
        self._block_counter: int | None = None

    def start(self, build: Builder) -> None:
        super().start(build)
        self._total = self.state.parameter("counters")
        build.for_range(
            i32(0), self._total, 1, lambda n: build.emit(Op.WRITE, VOID, (self._counts, n, i32(0)))
        )

    def visit(self, build: Builder, instruction: Instruction) -> None:
        if instruction.op in TERMINATORS:
            self._block_counter = None

    def _count(self, build: Builder, condition: Value = TRUE) -> int:
        """A counter of the times that the condition holds here."""
        is_always = isinstance(condition, Constant) and bool(condition.bits)
        if is_always and self._block_counter is not None:
            return self._block_counter
        counter, self._counter_count = self._counter_count, self._counter_count + 1
        self._counts.length = self._counter_count
        place = self._counts, i32(counter)
        count = build.add(build.emit(Op.READ, I32, place), build.resize(condition, I32))
        build.emit(Op.WRITE, VOID, (*place, count))
        if is_always:
            self._block_counter = counter
        return counter

    def after(self, build: Builder, instruction: Instruction) -> None:
        super().after(build, instruction)
        if instruction.op in (Op.IMAGE_READ, Op.IMAGE_WRITE):
            action = "read" if instruction.op is Op.IMAGE_READ else "write"
            self.record(build, Mark(MarkKind.ACCESS, instruction.location, action), instruction)

    def record(self, build: Builder, mark: Mark, instruction: Instruction) -> None:
        if mark.kind is MarkKind.ACCESS:
            self._count_access(build, mark, instruction.operands[0])
        elif mark.kind is not MarkKind.BARRIER:
            self.events.append(Event(mark, counter=self._count(build)))
        if mark.kind is MarkKind.BRANCH:
            (outcome,) = instruction.operands
            if outcome.type is BOOL:
                taken = self._count(build, outcome)
                self.events.append(Event(replace(mark, name="taken"), counter=taken))
            if self.state.context.target.subgroups:
                split = self._count(build, _differs_in_sub_group(build, outcome))
                self.events.append(Event(replace(mark, name="split"), counter=split))

    def _count_access(self, build: Builder, mark: Mark, pointer: Value) -> None:
        roots, formats = self.pointers.roots(pointer), dict(self.state.variant.image_formats)
        for root in self.users_roots(pointer):
            if root.address_space in ("global", "constant") or root.kind is RootKind.IMAGE:
                if root.ordinal in formats:
                    format = formats[root.ordinal]
                    mark = replace(mark, number=format.channels * format.bits // 8)
                found = which_root(build, self.pointers, pointer)
                counter = self._count(build, build.compare("eq", found, roots.index(root) + 1))
                self.events.append(Event(mark, counter=counter, memory=self.number(root)))

    def finish(self, build: Builder) -> None:
        copy = build.bit_and(linear_id(build, "group"), COUNTER_COPIES - 1)
        first = build.add(self.first_word, build.mul(copy, build.mul(self._total, 2)))

        def add_counter(index: Value) -> None:
            count = build.emit(Op.READ, I32, (self._counts, index))
            low = build.add(first, build.mul(index, 2))

            def carry() -> None:
                self.add(build, build.add(low, 1), i32(1))

            def add_with_carry() -> None:
                total = build.add(self.add(build, low, count), count)
                build.if_else(build.compare("ult", total, count), carry)

            build.if_else(build.compare("ne", count, 0), add_with_carry)

        build.for_range(i32(0), self._total, 1, add_counter, "dont_unroll")


def _differs_in_sub_group(build: Builder, value: Value) -> Value:
    word = build.resize(value, I32)
    least, greatest = (
        build.emit(Op.SUBGROUP, I32, [word], GroupOperation(name, "Reduce"))
        for name in ("UMin", "UMax")
    )
    return build.compare("ne", least, greatest)
