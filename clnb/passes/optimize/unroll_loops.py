"""Unroll small loops over global memory, for a launch with too few work-items to hide its loads.

    for (; k < n; k++) body   ->   for (; n - k >= 16; k += 16) { 16 bodies }
                                   for (; k < n; k++) body

A driver starts the loads of all the bodies together, and by itself unrolls less.
"""

from __future__ import annotations

from clnb.ir.builder import Builder
from clnb.ir.graph import Dominators
from clnb.ir.ops import EFFECTS, Op
from clnb.ir.values import Constant, Function, Instruction, Value, Variable
from clnb.passes.analysis.loops import Loop, counts_up, find_loops

TURNS = 16
_MAX_INSTRUCTIONS = 24  # in one turn
_MAX_LOOPS = 8


def unroll_loops(function: Function) -> None:
    """Expects a simplified function with lowered pointers."""
    loops = dict.fromkeys(find_loops(Dominators(function.blocks[0])).values())
    for loop in [each for each in loops if _is_worth_unrolling(each)][:_MAX_LOOPS]:
        _add_unrolled_loop(function, loop)


def _turn(loop: Loop) -> list[Instruction]:
    """The code of one turn, of a loop of two blocks."""
    assert loop.latch
    return [*loop.header.instructions[len(loop.header.phis) : -1], *loop.latch.instructions[:-1]]


def _is_worth_unrolling(loop: Loop) -> bool:
    if len(loop.blocks) != 2 or not loop.latch or loop.hint or not counts_up(loop):
        return False
    test, code = loop.header.terminator.operands[0], _turn(loop)
    assert isinstance(test, Instruction)
    return (
        len(code) <= _MAX_INSTRUCTIONS
        and len(loop.header.phis[0].operands) == 2
        and not isinstance(test.operands[1], Constant)  # drivers unroll those in full
        and any(map(_is_global_load, code))
        and not any(each.op in EFFECTS or each.op in (Op.CALL, Op.PHI) for each in code)
    )


def _is_global_load(instruction: Instruction) -> bool:
    variable = instruction.operands[0] if instruction.op is Op.READ else None
    return isinstance(variable, Variable) and variable.storage_class == "StorageBuffer"


def _add_unrolled_loop(function: Function, loop: Loop) -> None:
    """It goes before the loop, which is left with the last few turns."""
    header, phis, test = loop.header, loop.header.phis, loop.header.terminator.operands[0]
    assert isinstance(test, Instruction) and loop.latch
    latch, (counter, limit) = loop.latch, test.operands
    (entry,) = (each for each in phis[0].blocks if each is not latch)
    incoming = [dict(zip(phi.blocks, phi.operands, strict=True)) for phi in phis]
    build = Builder(function)
    build.location = test.location
    entry.terminator.blocks = [build.block if b is header else b for b in entry.successors]

    def has_room(*state: Value) -> Value:
        count = next(value for phi, value in zip(phis, state, strict=True) if phi is counter)
        is_far = build.compare("uge", build.sub(limit, count), TURNS)
        return build.bit_and(build.compare(test.name, count, limit), is_far)

    def take_turns(*state: Value) -> list[Value]:
        for _ in range(TURNS):
            values: dict[Value, Value] = dict(zip(phis, state, strict=True))
            for each in _turn(loop):
                operands = [values.get(operand, operand) for operand in each.operands]
                build.location = each.location
                values[each] = build.append(each.op, each.type, operands, each.detail)
            state = tuple(values.get(each[latch], each[latch]) for each in incoming)
        return list(state)

    rest = build.loop([each[entry] for each in incoming], has_room, take_turns)
    build.jump(header)
    for phi, value in zip(phis, rest, strict=True):
        at = phi.blocks.index(entry)
        phi.operands[at] = value
        phi.blocks = [build.block if each is entry else each for each in phi.blocks]
