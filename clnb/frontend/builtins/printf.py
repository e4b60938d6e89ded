"""printf: each call appends its format's id and its arguments' bits to a buffer."""

from __future__ import annotations

import re

from clnb.errors import compile_error
from clnb.frontend.builtins.call import Call, lowers
from clnb.frontend.operands import cast_scalar, constant_pointer
from clnb.interface.printf_formats import check_arguments
from clnb.interface.records import PrintfFormat
from clnb.ir.builder import Builder
from clnb.ir.ops import Op
from clnb.ir.types import F32, F64, I32, POINTER
from clnb.ir.values import Instruction, Root, RootKind, Value, i32

_CONSTANT_SPACE = 2
_CHARACTERS = re.compile(r" constant (?:\[\d+ x )*\[(\d+) x i8\]")  # gives the length of a row


def _literal(pointer: Value) -> str | None:
    base, offset = constant_pointer(pointer)
    if not isinstance(base, Root) or base.kind is not RootKind.TABLE:
        return None
    return base.data[offset:].partition(b"\0")[0].decode(errors="replace")


def _format_id(call: Call, text: str, sizes: tuple[int, ...] = ()) -> Value:
    formats = call.reader.printf_formats
    return i32(formats.setdefault(PrintfFormat(text, sizes), len(formats)))


def _string_id(call: Call, pointer: Value) -> Value:
    if (text := _literal(pointer)) is not None:
        return _format_id(call, text)
    # Which string it is will be known at run time, so compare it with the start of each.
    build, chosen = call.build, _format_id(call, "(not a string literal)")
    for symbol, definition in call.reader.module.definitions.items():
        if symbol[0] == "@" and (table := _CHARACTERS.search(definition)):
            root = call.reader.globals.root(symbol)
            for offset in range(0, len(root.data), max(int(table[1]), 1)):
                start = build.pointer_add(root, offset)
                id = _format_id(call, _literal(start) or "")
                chosen = build.select(build.compare("eq", pointer, start), id, chosen)
    return chosen


def _promoted(build: Builder, value: Value) -> list[Value]:
    """The words of the double that equals a float or half.

    Integers do it, so that printing needs no doubles, and no device flushes a denormal.
    """
    bits = build.as_int(value if value.type is F32 else build.emit(Op.FCONVERT, F32, (value,)))
    size = build.bit_and(bits, 0x7FFFFFFF)
    top_bit = build.glsl("SMin", build.glsl("FindUMsb", size), i32(23))
    shift = build.sub(i32(23), top_bit)  # which makes a denormal normal
    normal = build.shl(size, shift)
    bias = build.sub(i32(1023 - 127), shift)
    bias = build.select(build.compare("uge", size, 0xFF << 23), i32(0x7FF - 0xFF), bias)
    bias = build.select(build.compare("eq", size, 0), i32(0), bias)
    high = build.add(build.lshr(normal, 3), build.shl(bias, 20))
    return [build.shl(normal, 29), build.bit_or(high, build.bit_and(bits, 1 << 31))]


def _widened_from(value: Value) -> Value | None:
    is_widened = isinstance(value, Instruction) and value.op is Op.FCONVERT and value.type is F64
    return value.operands[0] if isinstance(value, Instruction) and is_widened else None


@lowers("printf")
def _printf(call: Call) -> list[Value]:
    build, text = call.build, _literal(call.scalar(0))
    if text is None:
        raise compile_error("the format of printf must be a string literal")
    given = [(type.scalar.name, type.count) for type in call.types[1:]]
    letters = check_arguments(text, given)
    types = call.types[1 : 1 + len(letters)]
    sizes = tuple(4 if type.scalar is POINTER else type.size for type in types)
    words = [_format_id(call, text, sizes)]
    for letter, values, type, size in zip(letters, call.args[1:], types, sizes, strict=False):
        if len(values) == 1 and (narrow := _widened_from(values[0])):
            values = _promoted(build, narrow)
        elif letter == "s":
            if type.address_space != _CONSTANT_SPACE and _literal(values[0]) is None:
                hint = "print other text one character at a time, with %c"
                raise compile_error("printf's '%s' takes only constant strings", hint=hint)
            values = [_string_id(call, values[0])]
        elif letter == "p":
            values = [cast_scalar(build, "ptrtoint", values[0], I32)]
        words += build.reinterpret(values, [I32] * -(-size // 4))
    return [build.emit(Op.PRINTF, I32, words)]
