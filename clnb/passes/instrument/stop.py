"""Make kernels interruptible: each loop that is not proven short polls a stop flag.

An innermost loop runs in chunks, with the poll between them, so that drivers still unroll it:

    for (k = a; k < b; k++) ...   ->   do { for (end = min(b, k + 1024); k < end; k++) ... }
                                       while (k < b && poll());
"""

from __future__ import annotations

from clnb.interface.checks import STOPPED_WORD, Site
from clnb.ir.builder import Builder
from clnb.ir.graph import Dominators
from clnb.ir.ops import EFFECTS, Op
from clnb.ir.rewriter import rewrite
from clnb.ir.types import I32, VOID
from clnb.ir.values import Block, Constant, Function, Instruction, Value, Variable, i32
from clnb.passes.analysis.loops import Loop, counts_up, find_loops, is_convergent
from clnb.passes.instrument.state import CheckState

_TURNS_IN_A_CHUNK = 1024
_TURNS_BETWEEN_POLLS = 64  # of the other loops
# The host's flag may be across the bus, so it is read seldom. Whoever sees it passes it on in the
# report, which is in the device's own memory.
_POLLS_BETWEEN_HOST_LOOKS = 8
_GROUPS_BETWEEN_HOST_LOOKS = 64


def make_loops_stoppable(function: Function, state: CheckState, short: set[Block]) -> None:
    """`short` has the headers of the loops that need no poll."""
    dominators = Dominators(function.blocks[0])
    position = dominators.position
    back_edges = [
        (source, block)
        for block in dominators.order
        for source in dominators.predecessors[block]
        if position[source] >= position[block]
        and block not in short
        and block not in state.sentinel_loops
    ]
    if not back_edges:
        return
    headers = dict.fromkeys(header for _, header in back_edges)
    turns, polls = Variable("turns", "Function", I32), Variable("polls", "Function", I32)
    always: set[Instruction] = set()
    if all(dominators.dominates(header, source) for source, header in back_edges):
        loops = find_loops(dominators)
        outer = {loops[header].parent for header in headers}
        for header in list(headers):
            if loops[header] not in outer and _can_be_chunked(loops[header]):
                always.add(_run_in_chunks(function, loops[header]))
                del headers[header]
    counted = {header.instructions[len(header.phis)] for header in headers}
    entry = function.blocks[0].instructions[0]
    end = _early_end(function, state, reports=function is state.kernel)

    def visit(instruction: Instruction, build: Builder) -> None:
        if instruction is entry:
            for counter in (turns, polls):
                build.emit(Op.WRITE, VOID, (counter, i32(0)))
        if instruction in counted:
            is_due = _count(build, turns, _TURNS_BETWEEN_POLLS)
            build.if_else(is_due, lambda: _poll_in_loop(build, state, polls, end))
        elif instruction in always:
            _poll_in_loop(build, state, polls, end)

    rewrite(function, visit)


def _can_be_chunked(loop: Loop) -> bool:
    """Between two chunks the header runs twice, and work-items get there at different times."""
    *body, branch = loop.header.instructions
    return (
        branch.op is Op.BRANCH
        and [each in loop.blocks for each in branch.blocks].count(True) == 1
        and not any(each.op in EFFECTS and each.op is not Op.KEEP for each in body)
        and not any(map(is_convergent, loop.blocks))
    )


def _run_in_chunks(function: Function, loop: Loop) -> Instruction:
    """Returns the jump that starts the next chunk."""
    header, branch, is_counted = loop.header, loop.header.terminator, counts_up(loop)
    inside, exit = sorted(branch.blocks, key=lambda each: each not in loop.blocks)
    test, stays_if_true = branch.operands[0], inside is branch.blocks[0]
    sources = [each for each in function.blocks if header in each.successors]
    entries = [each for each in sources if each not in loop.blocks]
    latches = [each for each in sources if each in loop.blocks]
    build = Builder(function)
    build.location = branch.location
    outer, after, between = build.block, build.new_block(), build.new_block()
    for source in entries:
        source.terminator.blocks = [outer if b is header else b for b in source.successors]
    starts: dict[Value, Value] = {}
    for phi in header.phis:
        incoming = dict(zip(phi.blocks, phi.operands, strict=True))
        operands = [*(incoming[each] for each in entries), phi]
        starts[phi] = build.append(Op.PHI, phi.type, operands, blocks=[*entries, between])
        phi.operands = [starts[phi], *(incoming[each] for each in latches)]
        phi.blocks = [outer, *latches]
    for phi in exit.phis:
        phi.blocks = [after if each is header else each for each in phi.blocks]

    header.instructions.pop()
    if isinstance(test, Instruction) and is_counted:
        counter, limit = test.operands
        is_long = build.bit_and(
            build.compare(test.name, starts[counter], limit),
            build.compare("ugt", build.sub(limit, starts[counter]), _TURNS_IN_A_CHUNK),
        )
        end = build.select(is_long, build.add(starts[counter], _TURNS_IN_A_CHUNK), limit)
        build.jump(header)
        build.block = header
        goes_on = build.compare(test.name, counter, end)
    else:
        build.jump(header)
        build.block = header
        turn = Instruction(Op.PHI, I32, [i32(0)], blocks=[outer, *latches])
        header.instructions.insert(0, turn)
        turn.operands += [build.add(turn, 1)] * len(latches)
        test = test if stays_if_true else build.invert(test)
        goes_on = build.bit_and(test, build.compare("ult", turn, _TURNS_IN_A_CHUNK))
    build.append(Op.BRANCH, VOID, [goes_on], branch.detail, [inside, after])
    build.block = after
    build.branch(test, between, exit)
    build.block = between
    build.jump(outer)
    return between.terminator


def _count(build: Builder, counter: Variable, period: int) -> Value:
    """Add one, and tell whether that ends a period."""
    count = build.add(build.emit(Op.READ, I32, [counter]), 1)
    build.emit(Op.WRITE, VOID, (counter, count))
    return build.compare("eq", build.bit_and(count, period - 1), 0)


def poll_at_start(build: Builder, state: CheckState, group_ids: list[Value]) -> None:
    """For a launch that is long through its many work-items."""
    period = 1 if state.context.target.may_be_lavapipe else _GROUPS_BETWEEN_HOST_LOOKS
    x, y, z = group_ids
    is_due = build.compare("eq", build.bit_and(build.add(build.add(x, y), z), period - 1), 0)
    build.if_else(is_due, lambda: _ask_host(build, state))
    _end_if(build, _read_stopped(build, state), _early_end(build.function, state, reports=False))


def _poll_in_loop(build: Builder, state: CheckState, polls: Variable, end: Block) -> None:
    def look_further() -> list[Value]:
        _ask_host(build, state)
        # After a fault, what the work-item read may be why it does not finish.
        return [state.get(build, "bounds_site")]

    is_due = _count(build, polls, _POLLS_BETWEEN_HOST_LOOKS)
    (fault,) = build.if_else(is_due, look_further, lambda: [i32(0)])
    _end_if(build, build.bit_or(fault, _read_stopped(build, state)), end)


def _read_stopped(build: Builder, state: CheckState) -> Value:
    return build.emit(Op.READ, I32, (state.report, i32(STOPPED_WORD)), True)


def _ask_host(build: Builder, state: CheckState) -> None:
    def pass_on() -> None:
        build.emit(Op.WRITE, VOID, (state.report, i32(STOPPED_WORD), i32(1)), True)

    flag = build.emit(Op.READ, I32, (state.stop_flag, i32(0)), True)
    build.if_else(build.compare("ne", flag, 0), pass_on)


def _early_end(function: Function, state: CheckState, reports: bool) -> Block:
    """One serves all of a function's loops, since drivers take long over each copy of a report."""
    build, result = Builder(function), function.return_type
    start = build.block
    if reports:
        note_cut_loops(build, state)  # a loop that is cut may leave by any of its exits
        state.write_report(build)
    zeros: list[Value] = [Constant(lane, 0) for lane in result.lanes]
    build.append(Op.RETURN, VOID, [] if result is VOID else [build.pack_record(zeros)])
    return start


def _end_if(build: Builder, reason: Value, end: Block) -> None:
    go_on = build.new_block()
    build.branch(build.compare("ne", reason, 0), end, go_on)
    build.block = go_on


def note_cut_loops(build: Builder, state: CheckState) -> None:
    """For the end of a kernel, on a driver that gives all its loops one budget of turns.

    Once that is spent, every loop ends after one turn, and so does this one of two.
    """
    if not state.variant.target.is_old_lavapipe:
        return

    # The limit is made inside the loop: what comes before may end up on an exit of a cut one.
    def goes_on(turns: Value) -> Value:
        report_words = build.emit(Op.ARRAY_LENGTH, I32, [state.report])
        one = build.resize(build.compare("ne", report_words, 0), I32)  # unknown to the driver
        return build.compare("ule", turns, one)

    before = build.block
    (turns,) = build.loop([i32(0)], goes_on, lambda turns: [build.add(turns, 1)])
    state.sentinel_loops.update(before.successors)
    # It replaces any other fault, which may only follow from it.
    site = i32(state.number(Site("loop_limit", state.context.kernel.location)))
    is_cut = build.compare("ne", turns, 2)
    state.set(build, "bounds_site", build.select(is_cut, site, state.get(build, "bounds_site")))
