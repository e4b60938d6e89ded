"""Record every access to global, constant and local memory."""

from __future__ import annotations

from clnb.interface.checks import TRACE_WORDS
from clnb.ir.builder import Builder
from clnb.ir.ops import Atomic, Op
from clnb.ir.types import I32, VOID
from clnb.ir.values import Instruction, RootKind, Variable, i32
from clnb.passes.instrument.base import CheckedAccess, Instrumenter
from clnb.passes.instrument.state import CheckState, is_group_barrier


class Tracer(Instrumenter):
    """Word 0 of its buffer counts the accesses. Those that do not fit are only counted."""

    def __init__(self, state: CheckState) -> None:
        self._state = state
        self._buffer = Variable(
            "trace", "StorageBuffer", I32, 0, binding=(0, state.bindings.shadow)
        )

    def start(self, build: Builder) -> None:
        self._state.set(build, "phase", i32(0))

    def visit(self, build: Builder, instruction: Instruction) -> None:
        if is_group_barrier(instruction):
            self._state.increase(build, "phase")

    def access(self, build: Builder, access: CheckedAccess) -> None:
        if access.root.kind is RootKind.PRIVATE:
            return
        state, buffer = self._state, self._buffer
        index = build.emit(Op.ATOMIC_ELEMENT, I32, (buffer, i32(0), i32(1)), Atomic("add"))
        room = build.binary(Op.UDIV, build.emit(Op.ARRAY_LENGTH, I32, [buffer]), TRACE_WORDS)

        def write() -> None:
            first = build.mul(build.add(index, 1), TRACE_WORDS)
            who, phase = state.get(build, "linear_id"), state.get(build, "phase")
            for at, word in enumerate((who, i32(access.site), access.position, phase)):
                build.emit(Op.WRITE, VOID, (buffer, build.add(first, at), word))

        build.if_else(build.compare("ult", index, build.sub(room, 1)), write)
