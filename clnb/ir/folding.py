"""Operations whose results are plain from their operands."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

from clnb.ir.ops import Access, Detail, Op
from clnb.ir.types import BOOL, Type
from clnb.ir.values import Constant, Instruction, Root, RootKind, Value, constant_pointer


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


def _binary(op: Op, type: Type, operands: Sequence[Value], _: Detail) -> Value | None:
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


def _compare(_: Op, __: Type, operands: Sequence[Value], predicate: Detail) -> Value | None:
    left, right = operands
    assert isinstance(predicate, str)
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


def _select(_: Op, type: Type, operands: Sequence[Value], __: Detail) -> Value | None:
    condition, if_true, if_false = operands
    if isinstance(condition, Constant):
        return if_true if condition.bits else if_false
    if isinstance(if_true, Constant) and isinstance(if_false, Constant):
        if type is BOOL and if_true.bits > if_false.bits:
            return condition
        return if_true if if_true.bits == if_false.bits else None
    return if_true if if_true is if_false else None


def _cast(op: Op, type: Type, operands: Sequence[Value], _: Detail) -> Value | None:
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


def _extract(_: Op, type: Type, operands: Sequence[Value], index: Detail) -> Value | None:
    (whole,) = operands
    assert isinstance(index, int)
    if isinstance(whole, Instruction) and whole.op is Op.PACK:
        return whole.operands[index]
    if isinstance(whole, Instruction) and whole.op is Op.LOAD:
        return _from_table(whole.type, whole.operands[0], whole.detail_as(Access), index)
    return None


def _load(_: Op, type: Type, operands: Sequence[Value], access: Detail) -> Value | None:
    assert isinstance(access, Access)
    return None if type.members else _from_table(type, operands[0], access, 0)


def _from_table(type: Type, pointer: Value, access: Access, lane: int) -> Value | None:
    """One lane of a load from a fixed place in a table. A faulty load is left to the checks."""
    table, start = constant_pointer(pointer)
    if not isinstance(table, Root) or table.kind is not RootKind.TABLE:
        return None
    is_sound = 0 <= start <= len(table.data) - type.size and start % access.align == 0
    has_pointers = any(start - 8 < at < start + type.size for at, _, _ in table.relocations)
    if not is_sound or has_pointers or access.is_copy or access.volatile:
        return None
    scalar = type.lanes[lane]
    first = start + lane * scalar.size
    data = table.data[first : first + scalar.size]
    return Constant(scalar, int.from_bytes(data, "little"))


FOLDERS: dict[Op, Callable[[Op, Type, Sequence[Value], Detail], Value | None]] = {
    **dict.fromkeys(_BINARY, _binary),
    **dict.fromkeys((Op.TRUNC, Op.ZEXT, Op.SEXT, Op.BITCAST), _cast),
    Op.ICMP: _compare,
    Op.SELECT: _select,
    Op.EXTRACT: _extract,
    Op.LOAD: _load,
}
