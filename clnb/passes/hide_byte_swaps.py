"""Keep NVIDIA's driver from recognising a swap of two bytes.

Driver 580 turns every spelling of `x << 8 | x >> 8` on 16 bits into one instruction, and gives
garbage for it. It cannot once one half has passed through a zero that it does not know of.
"""

from __future__ import annotations

from clnb.ir.builder import Builder
from clnb.ir.ops import Op
from clnb.ir.rewriter import rewrite
from clnb.ir.types import I16, I32, vector
from clnb.ir.values import Constant, Function, Instruction, Value, Variable, i32

_JOINS = (Op.OR, Op.XOR, Op.ADD)
_KEEP_PLACES = (Op.TRUNC, Op.ZEXT, Op.SEXT, Op.AND, Op.UREM)
# Each way to move bits, with its direction and the operand that moves them by a byte.
_MOVES = {
    **{Op.SHL: ("up", 8), Op.MUL: ("up", 256)},
    **{Op.LSHR: ("down", 8), Op.ASHR: ("down", 8), Op.UDIV: ("down", 256), Op.SDIV: ("down", 256)},
}


def _first_variable(instruction: Instruction) -> Value:
    first, *rest = instruction.operands
    return rest[0] if rest and isinstance(first, Constant) else first


def _direction(value: Value) -> str | None:
    """Which way the value has been moved, if that may have been by one byte."""
    while isinstance(value, Instruction) and value.op in _KEEP_PLACES:
        value = _first_variable(value)
    if not isinstance(value, Instruction) or value.op not in _MOVES:
        return None
    direction, by_a_byte = _MOVES[value.op]
    amounts = [each.bits for each in value.operands if isinstance(each, Constant)]
    if amounts:
        return direction if by_a_byte in amounts else None
    # The driver may come to know the amount, by inlining or unrolling.
    moved = value.operands[0]
    source = _first_variable(moved) if isinstance(moved, Instruction) and moved.operands else moved
    return direction if by_a_byte == 8 and I16 in (moved.type, source.type) else None


def hide_byte_swaps(function: Function) -> None:
    swaps = {
        each
        for each in function.instructions()
        if each.op in _JOINS and set(map(_direction, each.operands)) == {"up", "down"}
    }
    groups = Variable("NumWorkgroups", "Input", vector(I32, 3), built_in="NumWorkgroups")

    def visit(instruction: Instruction, build: Builder) -> None:
        if instruction in swaps:
            never = build.compare("eq", build.emit(Op.READ, I32, (groups, i32(0))), 0)
            zero = build.resize(never, instruction.type)
            instruction.operands[0] = build.add(instruction.operands[0], zero)

    if swaps:
        rewrite(function, visit)
