"""Integer operations whose results are plain from their operands."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

from clnb.ir.ops import Op
from clnb.ir.types import BOOL, Type
from clnb.ir.values import Constant, Instruction, Value


def _signed_quotient(a: Constant, b: Constant) -> int:
    magnitude = abs(a.signed) // abs(b.signed) if b.bits else 0
    return magnitude if (a.signed < 0) == (b.signed < 0) else -magnitude


# Division by zero and overlong shifts are undefined, so any result will do for them.
_BINARY: dict[Op, Callable[[Constant, Constant], int]] = {
    Op.ADD: lambda a, b: a.bits + b.bits,
    Op.SUB: lambda a, b: a.bits - b.bits,
    Op.MUL: lambda a, b: a.bits * b.bits,
    Op.UDIV: lambda a, b: a.bits // b.bits if b.bits else 0,
    Op.UREM: lambda a, b: a.bits % b.bits if b.bits else 0,
    Op.SDIV: _signed_quotient,
    Op.AND: lambda a, b: a.bits & b.bits,
    Op.OR: lambda a, b: a.bits | b.bits,
    Op.XOR: lambda a, b: a.bits ^ b.bits,
    Op.SHL: lambda a, b: a.bits << min(b.bits, a.type.bits),
    Op.LSHR: lambda a, b: a.bits >> min(b.bits, a.type.bits),
    Op.ASHR: lambda a, b: a.signed >> min(b.bits, a.type.bits),
}
_COMMUTATIVE = frozenset({Op.ADD, Op.MUL, Op.AND, Op.OR, Op.XOR})
_ZERO_IS_NEUTRAL = frozenset({Op.ADD, Op.SUB, Op.OR, Op.XOR, Op.SHL, Op.LSHR, Op.ASHR})
_RELATIONS: dict[str, Callable[[int, int], bool]] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
}


def _binary(op: Op, type: Type, operands: Sequence[Value], _: Any) -> Value | None:
    left, right = operands
    if isinstance(left, Constant):
        if isinstance(right, Constant):
            return Constant(type, _BINARY[op](left, right))
        if op not in _COMMUTATIVE:
            return None
        left, right = right, left
    if not isinstance(right, Constant):
        return None
    if right.bits == 0:
        if op in _ZERO_IS_NEUTRAL:
            return left
        return right  # a driver may erase all that leads up to a division by zero
    if right.bits == type.mask and op in (Op.AND, Op.OR):
        return left if op is Op.AND else right
    return left if right.bits == 1 and op in (Op.MUL, Op.UDIV, Op.SDIV) else None


def _compare(_: Op, __: Type, operands: Sequence[Value], predicate: str) -> Value | None:
    left, right = operands
    if not isinstance(right, Constant):
        return None
    if isinstance(left, Constant):
        pair = (left.signed, right.signed) if predicate[0] == "s" else (left.bits, right.bits)
        return Constant(BOOL, _RELATIONS[predicate[-2:]](*pair))
    if isinstance(left, Instruction) and left.op is Op.SELECT:
        # A condition that was widened to an integer, and is now tested again.
        condition, *choices = left.operands
        if all(isinstance(choice, Constant) for choice in choices):
            results = [_compare(Op.ICMP, BOOL, (each, right), predicate) for each in choices]
            return _select(Op.SELECT, BOOL, (condition, *filter(None, results)), None)
    return None


def _select(_: Op, type: Type, operands: Sequence[Value], __: Any) -> Value | None:
    condition, if_true, if_false = operands
    if isinstance(condition, Constant):
        return if_true if condition.bits else if_false
    if isinstance(if_true, Constant) and isinstance(if_false, Constant):
        if type is BOOL and if_true.bits > if_false.bits:
            return condition
        return if_true if if_true.bits == if_false.bits else None
    return if_true if if_true is if_false else None


def _cast(op: Op, type: Type, operands: Sequence[Value], _: Any) -> Value | None:
    (value,) = operands
    if value.type is type:
        return value
    if isinstance(value, Constant):
        if type.members:
            return None
        return Constant(type, value.signed if op is Op.SEXT else value.bits)
    if isinstance(value, Instruction) and value.operands and value.operands[0].type is type:
        widened = op is Op.TRUNC and value.op in (Op.ZEXT, Op.SEXT)
        if widened or (op is Op.BITCAST and value.op is Op.BITCAST):
            return value.operands[0]
    return None


def _extract(_: Op, __: Type, operands: Sequence[Value], index: int) -> Value | None:
    (whole,) = operands
    if isinstance(whole, Instruction) and whole.op is Op.PACK:
        return whole.operands[index]
    return None


FOLDERS: dict[Op, Callable[[Op, Type, Sequence[Value], Any], Value | None]] = {
    **dict.fromkeys(_BINARY, _binary),
    **dict.fromkeys((Op.TRUNC, Op.ZEXT, Op.SEXT, Op.BITCAST), _cast),
    Op.ICMP: _compare,
    Op.SELECT: _select,
    Op.EXTRACT: _extract,
}
