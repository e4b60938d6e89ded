"""Keep NVIDIA's driver from recognising two idioms that it then gets wrong.

Driver 580 gives garbage for every spelling of `x << 8 | x >> 8` on 16 bits, and in some kernels
for `a < b ? 0 : a - b` on 64. It recognises neither once a part has passed through a zero that it
does not know of.
"""

from __future__ import annotations

from clnb.ir.builder import Builder
from clnb.ir.ops import Op
from clnb.ir.rewriter import rewrite
from clnb.ir.types import I16, I32, I64, vector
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


def _is_byte_swap(join: Instruction) -> bool:
    return join.op in _JOINS and set(map(_direction, join.operands)) == {"up", "down"}


def _is_saturating_difference(select: Instruction) -> bool:
    arms = select.operands[1:] if select.op is Op.SELECT and select.type is I64 else []
    has_zero = any(isinstance(each, Constant) and not each.bits for each in arms)
    return has_zero and any(isinstance(each, Instruction) and each.op is Op.SUB for each in arms)


def hide_idioms(function: Function) -> None:
    idioms = {
        each
        for each in function.instructions()
        if _is_byte_swap(each) or _is_saturating_difference(each)
    }
    groups = Variable("NumWorkgroups", "Input", vector(I32, 3), built_in="NumWorkgroups")

    def visit(instruction: Instruction, build: Builder) -> None:
        if instruction in idioms:
            never = build.compare("eq", build.emit(Op.READ, I32, (groups, i32(0))), 0)
            zero = build.resize(never, instruction.type)
            at = max(
                i for i, each in enumerate(instruction.operands) if not isinstance(each, Constant)
            )
            instruction.operands[at] = build.add(instruction.operands[at], zero)

    if idioms:
        rewrite(function, visit)
