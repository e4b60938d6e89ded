"""Unroll small loops that only compute and load, where a GPU's driver does too little of it.

    for (; k < n; k++) body   ->   for (; n - k >= 16; k += 16) { 16 bodies }
                                   for (; k < n; k++) body

The loads of all the bodies then start together. If data may end the loop early, the gain is that
the bodies need not count or test `k`. One that would leave goes to the second loop, which takes
that turn again, and leaves. So does one whose check fails: only the second loop notes faults.
"""

from __future__ import annotations

from typing import NamedTuple

from clnb.ir.builder import Builder
from clnb.ir.graph import Dominators
from clnb.ir.ops import EFFECTS, Op
from clnb.ir.values import TRUE, Block, Constant, Function, Instruction, Value
from clnb.passes.analysis.loops import (
    Loop,
    counts_up,
    distinct_loops,
    find_loops,
    is_buffer_load,
    is_count_test,
)
from clnb.passes.analysis.uniformity import is_private
from clnb.passes.optimize.simplify import simplify

_TURNS, _TURNS_WITH_EXITS = 16, 8
_TURNS_WITH_EXITS_AND_CHECKS = 2  # the gain is in noting no fault, and more bodies cost time
_MAX_INSTRUCTIONS, _INSTRUCTIONS_IN_A_CHECK = 24, 16  # in one turn
_MAX_CHECKS = 4
_MAX_LOOPS = 8
_LEAST_FIXED_LIMIT = 64  # of a loop with exits; drivers unroll shorter ones in full


class _Turn(NamedTuple):
    """The code of a loop whose blocks follow one another. Its branches are ways out."""

    loop: Loop
    latch: Block
    code: list[Instruction]  # without the writes that note faults
    faults: set[Value]  # the conditions under which those would change anything
    count_tests: list[Instruction]
    stays_if: dict[Instruction, bool]  # for each branch


def unroll_loops(function: Function, is_range_small: bool) -> None:
    """Expects a simplified function with lowered pointers, and leaves it so.

    Only a small range has too few work-items to hide the wait for loads by itself.
    """
    dominators = Dominators(function.blocks[0])
    loops = distinct_loops(find_loops(dominators))
    turns = [each for loop in loops if (each := _straight_turn(loop, dominators.predecessors))]
    chosen = [(each, count) for each in turns if (count := _wanted_turns(each, is_range_small))]
    for turn, count in chosen[:_MAX_LOOPS]:
        _add_unrolled_loop(function, turn, count)
    if chosen:
        simplify(function)


def _straight_turn(loop: Loop, sources: dict[Block, list[Block]]) -> _Turn | None:
    header = loop.header
    blocks = [each for each in sources[header] if each in loop.blocks]
    if loop.hint or len(sources[header]) != 2 or len(blocks) != 1:
        return None
    while blocks[-1] is not header:
        if len(sources[blocks[-1]]) > 1:
            return None
        blocks += sources[blocks[-1]]
    blocks.reverse()
    code = [each for block in blocks for each in block.instructions if each.op is not Op.JUMP]
    stays_if = {
        block.terminator: block.successors[0] is following
        for block, following in zip(blocks, [*blocks[1:], header], strict=True)
        if block.terminator.op is Op.BRANCH
    }
    tests = [each for each in code if is_count_test(each, loop)]
    code = code[len(header.phis) :]
    inside = set(code)
    notes = {each: found for each in code if (found := _changes_only_if(each, inside)) is not None}
    faults = {condition for each in notes.values() for condition in each}
    code = [each for each in code if each not in notes]
    return _Turn(loop, blocks[-1], code, faults, tests, stays_if)


def _changes_only_if(write: Instruction, code: set[Instruction]) -> list[Value] | None:
    """For a write of a private scalar: conditions without which it puts back what the loop read.

    None for any other instruction, and where that cannot be told.
    """
    if write.op is not Op.WRITE or len(write.operands) != 2 or not is_private(write.operands[0]):
        return None
    variable, value = write.operands
    conditions: list[Value] = []
    while isinstance(value, Instruction):
        match value.op, value.operands:
            case Op.READ, [source] if source is variable and value in code:
                return conditions
            case Op.SELECT, [condition, _, otherwise]:
                value = otherwise
            case Op.OR, [old, Instruction(op=Op.SELECT, operands=[condition, _, Constant(bits=0)])]:
                value = old
            case _:
                break
        if condition not in code:
            break
        conditions.append(condition)
    return None


def _wanted_turns(turn: _Turn, is_range_small: bool) -> int:
    body = [each for each in turn.code if each.op is not Op.BRANCH]
    most = _MAX_INSTRUCTIONS + _INSTRUCTIONS_IN_A_CHECK * min(len(turn.faults), _MAX_CHECKS)
    if not turn.count_tests or len(body) > most or not all(map(_may_repeat, body)):
        return 0
    limits = [each.operands[1] for each in turn.count_tests]
    fixed = [each.signed for each in limits if isinstance(each, Constant)]
    if len(turn.stays_if) > 1 or not counts_up(turn.loop):
        count = _TURNS_WITH_EXITS_AND_CHECKS if turn.faults else _TURNS_WITH_EXITS
        return count if all(each >= _LEAST_FIXED_LIMIT for each in fixed) else 0
    return _TURNS if is_range_small and not fixed and any(map(is_buffer_load, body)) else 0


def _may_repeat(instruction: Instruction) -> bool:
    is_volatile = instruction.op is Op.READ and instruction.detail
    return not (is_volatile or instruction.op in (*EFFECTS, Op.CALL, Op.PHI, Op.SUBGROUP))


def _add_unrolled_loop(function: Function, turn: _Turn, count: int) -> None:
    """It goes before the loop, which is left with the last few turns."""
    header, phis = turn.loop.header, turn.loop.header.phis
    (entry,) = (each for each in phis[0].blocks if each is not turn.latch)
    incoming = [dict(zip(phi.blocks, phi.operands, strict=True)) for phi in phis]
    build = Builder(function)
    build.location = header.terminator.location
    start, rest = build.block, build.new_block()
    entry.terminator.blocks = [start if b is header else b for b in entry.successors]
    firsts = [build.append(Op.PHI, phi.type) for phi in phis]
    values: dict[Value, Value] = dict(zip(phis, firsts, strict=True))
    states_at_exits: dict[Block, list[Value]] = {}
    # A fault waits for the next branch, so that loads still start together.
    untested_faults: list[Value] = []
    restart: list[Value] = list(firsts)  # the state at the start of the first turn that has one

    def leave_unless(condition: Value) -> None:
        condition = build.all_of([condition, *map(build.invert, untested_faults)])
        untested_faults.clear()
        if condition is not TRUE:
            states_at_exits[build.block] = restart
            build.branch(condition, following := build.new_block(), rest)
            build.block = following

    room = []
    for test in turn.count_tests:
        counter, limit = values[test.operands[0]], test.operands[1]
        room.append(build.compare(test.name, counter, limit))
        room.append(build.compare("uge", build.sub(limit, counter), count))
    leave_unless(build.all_of(room))
    for _ in range(count):
        if not untested_faults:
            restart = [values[phi] for phi in phis]
        for each in turn.code:
            operands = [values.get(operand, operand) for operand in each.operands]
            build.location = each.location
            if each.op is Op.BRANCH:
                stays = operands[0] if turn.stays_if[each] else build.invert(operands[0])
                if stays is not TRUE:
                    leave_unless(stays)
            elif each in turn.count_tests:
                values[each] = TRUE
            else:
                values[each] = build.emit(each.op, each.type, operands, each.detail)
            if each in turn.faults:
                untested_faults.append(values[each])
        following = (values.get(each[turn.latch], each[turn.latch]) for each in incoming)
        values = dict(zip(phis, following, strict=True))
    leave_unless(TRUE)
    for phi, first, sources in zip(phis, firsts, incoming, strict=True):
        first.operands, first.blocks = [sources[entry], values[phi]], [entry, build.block]
    build.jump(start)

    build.block = rest
    for phi, states in zip(phis, zip(*states_at_exits.values(), strict=True), strict=True):
        joined = build.append(Op.PHI, phi.type, states, blocks=list(states_at_exits))
        phi.operands[phi.blocks.index(entry)] = joined
        phi.blocks = [rest if each is entry else each for each in phi.blocks]
    build.jump(header)
