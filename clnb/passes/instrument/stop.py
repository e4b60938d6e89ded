"""Make kernels interruptible: each loop without a small trip count polls a stop flag."""

from __future__ import annotations

from clnb.interface.checks import STOPPED_WORD, Site
from clnb.ir.builder import Builder
from clnb.ir.folding import FOLDERS
from clnb.ir.graph import Dominators
from clnb.ir.ops import Op
from clnb.ir.rewriter import rewrite
from clnb.ir.types import I32, VOID
from clnb.ir.values import Block, Constant, Function, Instruction, Value, Variable, i32
from clnb.passes.instrument.state import CheckState

# The host's flag may be across the bus, so it is read seldom. Whoever sees it passes it on in the
# report, which is in the device's own memory.
_TURNS_BETWEEN_LOOKS = 256
_TURNS_BETWEEN_HOST_LOOKS = 8192
_SHORT_LOOP = 256
_DEEPEST_EXPRESSION = 6


def make_loops_stoppable(function: Function, state: CheckState) -> None:
    """Short counted loops are left alone, so that drivers still unroll them."""
    dominators = Dominators(function.blocks[0])
    position, firsts = dominators.position, set()
    for block in dominators.order:
        latches = [
            each for each in dominators.predecessors[block] if position[each] >= position[block]
        ]
        if latches and not _is_short(block, latches, dominators):
            firsts.add(block.instructions[len(block.phis)])
    counter, entry = Variable("turns", "Function", I32), function.blocks[0].instructions[0]

    def visit(instruction: Instruction, build: Builder) -> None:
        if instruction is entry:
            build.emit(Op.WRITE, VOID, (counter, i32(0)))
        if instruction in firsts:
            turns = build.add(build.emit(Op.READ, I32, [counter]), 1)
            build.emit(Op.WRITE, VOID, (counter, turns))
            is_due = build.compare("eq", build.bit_and(turns, _TURNS_BETWEEN_LOOKS - 1), 0)
            build.if_else(is_due, lambda: _look(build, state, turns))

    if firsts:
        rewrite(function, visit)


def _look(build: Builder, state: CheckState, turns: Value) -> None:
    stopped = (state.report, i32(STOPPED_WORD))

    def ask_host() -> list[Value]:
        def pass_on() -> None:
            build.emit(Op.WRITE, VOID, (*stopped, i32(1)), True)

        build.if_else(
            build.compare("ne", build.emit(Op.READ, I32, (state.stop_flag, i32(0)), True), 0),
            pass_on,
        )
        # After a fault, what the work-item read may be why it does not finish.
        return [state.get(build, "bounds_site")]

    is_due = build.compare("eq", build.bit_and(turns, _TURNS_BETWEEN_HOST_LOOKS - 1), 0)
    (fault,) = build.if_else(is_due, ask_host, lambda: [i32(0)])
    must_end = build.compare("ne", build.bit_or(fault, build.emit(Op.READ, I32, stopped, True)), 0)
    end, go_on = build.new_block(), build.new_block()
    build.branch(must_end, end, go_on)
    build.block = end
    result = build.function.return_type
    if build.function is state.kernel:
        state.write_report(build)
    zeros: list[Value] = [Constant(lane, 0) for lane in result.lanes]
    build.append(Op.RETURN, VOID, [] if result is VOID else [build.pack_record(zeros)])
    build.block = go_on


def note_cut_loops(build: Builder, state: CheckState) -> None:
    """For the end of a kernel, on a driver that gives all its loops one budget of turns.

    Once that is spent, every loop ends after one turn, and so does this one of two.
    """
    report_words = build.emit(Op.ARRAY_LENGTH, I32, [state.report])
    two = build.add(build.resize(build.compare("ne", report_words, 0), I32), 1)  # not to the driver
    (turns,) = build.loop(
        [i32(0)], lambda turns: build.compare("ult", turns, two), lambda n: [build.add(n, 1)]
    )
    # It replaces any other fault, which may only follow from it.
    site = i32(state.number(Site("loop_limit", state.context.kernel.location)))
    is_cut = build.compare("ne", turns, two)
    state.set(build, "bounds_site", build.select(is_cut, site, state.get(build, "bounds_site")))


def _is_short(header: Block, latches: list[Block], dominators: Dominators) -> bool:
    """Run the loop's counters, to see whether its own test ends it soon."""
    if (
        len(latches) > 1
        or len(dominators.predecessors[header]) != 2
        or not dominators.dominates(header, latches[0])
    ):
        return False
    (latch,) = latches
    test = latch.terminator if latch.terminator.op is Op.BRANCH else header.terminator
    if test.op is not Op.BRANCH:
        return False
    stays = [
        each is header or (test is not latch.terminator and dominators.dominates(each, latch))
        for each in test.blocks
    ]
    if stays.count(True) != 1 or (
        test is not latch.terminator and _reaches(test.blocks[stays[0]], latch, header)
    ):
        return False
    counters: dict[Value, Value | None] = {}

    def evaluate(value: Value, depth: int = _DEEPEST_EXPRESSION) -> Constant | None:
        result: Value | None = counters.get(value, value)
        if isinstance(result, Instruction) and result.op in FOLDERS and depth:
            operands = [evaluate(each, depth - 1) for each in result.operands]
            known = [each for each in operands if each]
            fold = FOLDERS[result.op]
            result = (
                fold(result.op, result.type, known, result.detail) if known == operands else None
            )
        return result if isinstance(result, Constant) else None

    for turn in range(_SHORT_LOOP + 1):
        incoming = {
            phi: phi.operands[(phi.blocks[1] is latch) == bool(turn)] for phi in header.phis
        }
        counters = {phi: evaluate(value) for phi, value in incoming.items()}
        condition = evaluate(test.operands[0])
        if condition is None or not stays[not condition.bits]:
            return condition is not None
    return False


def _reaches(start: Block, latch: Block, header: Block) -> bool:
    seen, todo = {header}, [start]
    while todo:
        if (block := todo.pop()) not in seen:
            seen.add(block)
            todo += block.successors
    return latch in seen and latch is not header
