"""Build a variant's instruments into its kernel."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from clnb.interface.checks import Instrumentation
from clnb.interface.instruments import Instrument
from clnb.ir.builder import Builder
from clnb.ir.ops import TERMINATORS, Op
from clnb.ir.rewriter import REMOVED, rewrite
from clnb.ir.values import Block, Function, Instruction, Root, Value
from clnb.passes.analysis.offsets import Offset
from clnb.passes.analysis.pools import Member
from clnb.passes.context import Context
from clnb.passes.instrument.base import Instrumenter
from clnb.passes.instrument.bounds import Bounds
from clnb.passes.instrument.nan import FirstNan
from clnb.passes.instrument.races import Races
from clnb.passes.instrument.recorder import Debugger, Profiler, Tracer
from clnb.passes.instrument.state import CheckState
from clnb.passes.instrument.stop import make_loops_stoppable
from clnb.passes.instrument.unset_values import UnsetValues
from clnb.passes.instrument.variable_rules import VariableRules

# Those that build on the checks of bounds.
_INSTRUMENTERS: Mapping[Instrument, Callable[[CheckState], Instrumenter]] = {
    Instrument.RACES: Races,
    Instrument.VALUES: UnsetValues,
    Instrument.VARIABLES: VariableRules,
    Instrument.NAN: FirstNan,
    Instrument.TRACE: Tracer,
    Instrument.DEBUG: Debugger,
    Instrument.PROFILE: Profiler,
}


class InstrumentedKernel:
    """The instruments of one variant, while it is lowered. Its Context owns it."""

    def __init__(self, copies: Mapping[Function, Function], context: Context) -> None:
        """Takes the kernel and then its helpers, each with a fresh copy in which null and aliased
        arguments are replaced.
        """
        self._state = state = CheckState(context, list(copies.values()))
        safe, self._short_loops = _proven(*next(iter(copies.items())), context)
        # The other instruments look at every access.
        self._bounds = Bounds(state, copies, safe if len(state.variant.instruments) == 1 else set())
        others = [_INSTRUMENTERS[each](state) for each in state.variant.instruments[1:]]
        self._instrumenters = [self._bounds, *others]

    def add_to(self, function: Function) -> None:
        """All but the code for accesses to memory, which `watch` adds later."""
        instrumenters, entry = self._instrumenters, function.blocks[0].instructions[0]
        is_kernel = function is self._state.kernel
        allows_unrolling = all(each.allows_unrolling for each in instrumenters)

        def visit(instruction: Instruction, build: Builder) -> Value | None:
            if instruction is entry and is_kernel:
                for each in instrumenters:
                    each.start(build)
            for each in instrumenters:
                each.visit(build, instruction)
            if instruction.op in (Op.JUMP, Op.BRANCH) and not allows_unrolling:
                instruction.detail = "dont_unroll"
            if instruction.op in TERMINATORS or len(instrumenters) == 1:
                return None
            build.block.instructions.append(instruction)
            for each in instrumenters:
                each.after(build, instruction)
            return instruction

        def finish(instruction: Instruction, build: Builder) -> Value | None:
            if instruction.op is Op.RETURN and is_kernel:
                for each in reversed(instrumenters):  # the first writes the report
                    each.finish(build)
            if instruction.op in (Op.GUARDED, Op.MARKED):
                return instruction.operands[0]
            return REMOVED if instruction.op is Op.MARK else None

        for each in instrumenters:
            each.prepare(function)
        rewrite(function, visit)
        for each in instrumenters:
            each.complete()
        rewrite(function, finish)

    def make_stoppable(self, function: Function) -> None:
        make_loops_stoppable(function, self._state, self._short_loops)

    def watch(
        self, build: Builder, access: Instruction, target: Root | Member | None, offset: Offset
    ) -> None:
        if checked := self._bounds.check(build, access, target, offset):
            for each in self._instrumenters:
                each.access(build, checked)

    def describe(self) -> Instrumentation:
        state = self._state
        description = Instrumentation(
            state.variant.instruments, tuple(state.sites), state.keys, tuple(state.parameters)
        )
        for each in self._instrumenters:
            description = each.describe(description)
        return description


def _proven(
    original: Function, copy: Function, context: Context
) -> tuple[set[Instruction], set[Block]]:
    """The copy's accesses that the launch has shown to be safe, and its short loops' headers."""
    assert context.variant and context.obligations
    proof, (_, accesses, headers) = context.variant.proof, context.obligations
    instructions = dict(zip(original.instructions(), copy.instructions(), strict=True))
    blocks = dict(zip(original.blocks, copy.blocks, strict=True))
    return (
        {instructions[each] for n, each in enumerate(accesses) if proof.safe_accesses >> n & 1},
        {blocks[each] for n, each in enumerate(headers) if proof.short_loops >> n & 1},
    )
