"""Atomics, in OpenCL C 1.x's two spellings and in C11's."""

from __future__ import annotations

from clnb.frontend.builtins.entry import BuiltIn
from clnb.frontend.importer.call import Call, NoSuchOverload
from clnb.ir.ops import Access, Atomic, Op
from clnb.ir.types import BOOL, I32, VOID, Type, int_type
from clnb.ir.values import Constant, Value, i32


def _atomic(call: Call, operation: str, type: Type, *operands: Value, ordered: bool) -> Value:
    """Floats are exchanged as their bits."""
    build = call.build
    bits = VOID if operation == "store" else int_type(type.bits)
    if type.bits not in (32, 64):
        raise NoSuchOverload
    if operation in ("min", "max"):
        operation = ("s" if call.parameters[0].is_signed else "u") + operation
    values = (call.scalar(0), *map(build.as_int, operands))
    result = build.emit(Op.ATOMIC, bits, values, Atomic(operation, ordered))
    return result if bits is VOID else build.bitcast(result, type)


def _is_ordered(call: Call, order_index: int) -> bool:
    order = call.scalar(order_index) if len(call.args) > order_index else None
    return not (isinstance(order, Constant) and order.bits == 0)


def _classic(call: Call, name: str) -> list[Value]:
    type, operands = call.result.scalar, [arg[0] for arg in reversed(call.args[1:])]
    if name in ("inc", "dec"):
        name, operands = "add", [Constant(type, 1 if name == "inc" else -1)]
    name = {"xchg": "exchange", "cmpxchg": "compare_exchange"}.get(name, name)
    return [_atomic(call, name, type, *operands, ordered=False)]


def _fetch(call: Call, name: str) -> list[Value]:
    build, type, ordered = call.build, call.result.scalar, _is_ordered(call, 2)
    operand = call.scalar(1)
    if type.is_int:
        return [_atomic(call, name, type, build.resize(operand, type, True), ordered=ordered)]
    if name == "sub":
        name, operand = "add", build.emit(Op.FNEG, operand.type, (operand,))
    if name not in ("add", "min", "max"):
        raise NoSuchOverload
    return [_atomic(call, f"f{name}", type, operand, ordered=ordered)]


def _plain(call: Call, name: str) -> list[Value]:
    operands = [] if name == "load" else call.args[1]
    type = operands[0].type if operands else call.result.scalar
    result = _atomic(call, name, type, *operands, ordered=_is_ordered(call, 1 + len(operands)))
    return [] if name == "store" else [result]


def _init(call: Call) -> None:
    call.build.store(call.scalar(0), call.args[1], Access(call.scalar(1).type.size))


def _compare_exchange(call: Call) -> list[Value]:
    build, new = call.build, call.scalar(2)
    bits, access = int_type(new.type.bits), Access(new.type.size)
    (expected,) = build.load(call.scalar(1), bits, 1, access)
    found = _atomic(call, "compare_exchange", bits, new, expected, ordered=_is_ordered(call, 3))
    succeeded = build.compare("eq", found, expected)
    build.if_else(build.invert(succeeded), lambda: build.store(call.scalar(1), [found], access))
    return [succeeded]


def _flag(call: Call, name: str) -> list[Value]:
    old = _atomic(call, "exchange", I32, i32(name != "clear"), ordered=_is_ordered(call, 1))
    return [] if name == "clear" else [call.build.resize(old, BOOL)]


BUILT_INS = (
    BuiltIn("atom(?:ic)?_(add|sub|and|or|xor|min|max|xchg|cmpxchg|inc|dec)", "pn{0,2}>n", _classic),
    BuiltIn("atomic_fetch_(add|sub|and|or|xor|min|max)(?:_explicit)?", "pni{0,2}>n", _fetch),
    BuiltIn("atomic_init", "pn>v", _init),
    BuiltIn(
        "atomic_compare_exchange_(?:strong|weak)(?:_explicit)?", "ppni{0,3}>b", _compare_exchange
    ),
    BuiltIn("atomic_flag_(test_and_set|clear)(?:_explicit)?", "pi{0,2}>[bv]", _flag),
    BuiltIn("atomic_(load)(?:_explicit)?", "pi{0,2}>n", _plain),
    BuiltIn("atomic_(store|exchange)(?:_explicit)?", "pni{0,2}>[nv]", _plain),
)
