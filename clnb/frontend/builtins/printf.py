"""printf: each call appends its format's id and its arguments' bits to a buffer."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from clnb.errors import compile_error
from clnb.frontend.builtins.entry import BuiltIn
from clnb.frontend.importer.call import Call
from clnb.frontend.importer.operands import cast_scalar
from clnb.interface.printf_formats import Conversion, check_arguments
from clnb.interface.records import PrintfFormat
from clnb.ir.builder import Builder
from clnb.ir.ops import Access, Op
from clnb.ir.types import F32, F64, I8, I32
from clnb.ir.values import Instruction, Root, RootKind, Value, constant_pointer, i32, pointer_steps

_NO_ID = i32(-1)


class _Piece(NamedTuple):
    """A part of a format, with the sizes and the words of its arguments."""

    text: str
    sizes: tuple[int, ...] = ()
    words: Sequence[Value] = ()


def _literal(pointer: Value) -> str | None:
    base, offset = constant_pointer(pointer)
    if not isinstance(base, Root) or base.kind is not RootKind.TABLE:
        return None
    return base.data[offset:].partition(b"\0")[0].decode(errors="replace")


def _format_id(call: Call, text: str, sizes: tuple[int, ...] = ()) -> Value:
    return i32(call.module.format_id(PrintfFormat(text, sizes)))


def _string_id(call: Call, pointer: Value) -> Value:
    """The id of the text, if it is a literal or a row of a table. That takes just one word."""
    if (text := _literal(pointer)) is not None:
        return _format_id(call, text)
    build, (base, _) = call.build, pointer_steps(pointer)
    chosen: Value = _NO_ID
    if isinstance(base, Root) and base.kind is not RootKind.TABLE:
        return chosen
    # Which string it is will be known at run time, so compare it with the start of each.
    for root, row in call.module.character_tables():
        for offset in range(0, len(root.data), max(row, 1)):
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


def _words(build: Builder, value: Value) -> list[Value]:
    """The words of an integer. Shifts let a later pass see that a size_t has no upper word."""
    return [build.resize(build.lshr(value, bit), I32) for bit in range(0, value.type.bits, 32)]


def _argument(call: Call, conversion: Conversion, values: list[Value], size: int) -> _Piece:
    build, value = call.build, values[0]
    if conversion.letter == "s":
        return _Piece(conversion.text, (4,), [_string_id(call, value)])
    if conversion.letter == "p":
        value = cast_scalar(build, "ptrtoint", value, build.function.index_type)
        size = value.type.size
    if len(values) == 1 and (narrow := _widened_from(value)):
        words = _promoted(build, narrow)
    elif len(values) == 1 and value.type.is_int:
        words = _words(build, value)
    else:
        words = build.reinterpret(values, [I32] * -(-size // 4))
    return _Piece(conversion.text, (size,), words)


def _joined(call: Call, pieces: Sequence[_Piece]) -> list[Value]:
    """One record that prints all the pieces."""
    text = "".join(piece.text for piece in pieces)
    sizes = tuple(size for piece in pieces for size in piece.sizes)
    return [_format_id(call, text, sizes), *(word for piece in pieces for word in piece.words)]


class _Characters:
    """A string that is read from memory, and printed as one %c record for each byte."""

    def __init__(self, call: Call, conversion: Conversion, pointer: Value) -> None:
        self._call, self._pointer = call, pointer
        build = call.build
        # This many overflow the buffer. The limit ends the loop where a string has no end.
        limit = call.module.options.printf_buffer_size // 8 + 1
        if conversion.precision is not None:
            limit = min(limit, conversion.precision)

        def goes_on(index: Value) -> Value:
            return build.compare("ne", self._read(index, i32(limit), 0), 0)

        (self._length,) = build.loop([i32(0)], goes_on, lambda index: [build.add(index, 1)])
        self.count = build.glsl("UMax", self._length, i32(conversion.width))
        self._indent = i32(0) if conversion.pads_right else build.sub(self.count, self._length)

    def _read(self, index: Value, length: Value, beyond: int) -> Value:
        build = self._call.build

        def load() -> list[Value]:
            (byte,) = build.load(build.pointer_add(self._pointer, index), I8, 1, Access(1))
            return [build.resize(byte, I32)]

        return build.if_else(build.compare("ult", index, length), load, lambda: [i32(beyond)])[0]

    def append(self, start: Value) -> Value:
        build, id = self._call.build, _format_id(self._call, "%c", (4,))

        def turn(index: Value, place: Value) -> list[Value]:
            character = self._read(build.sub(index, self._indent), self._length, ord(" "))
            return [build.add(index, 1), build.emit(Op.PRINTF, I32, (place, id, character))]

        def goes_on(index: Value, _: Value) -> Value:
            return build.compare("ult", index, self.count)

        return build.loop([i32(0), start], goes_on, turn)[1]


def _print(call: Call, parts: Sequence[_Piece | _Characters]) -> Value:
    """Reserve room for all the parts at once, so that no other work-item's come between them.

    Gives the place after the last record.
    """
    build = call.build
    items: list[list[Value] | _Characters] = []
    for is_piece, group in groupby(parts, lambda part: isinstance(part, _Piece)):
        if is_piece:
            items.append(_joined(call, [each for each in group if isinstance(each, _Piece)]))
        else:
            items += [each for each in group if isinstance(each, _Characters)]
    record_count: Value = i32(0)
    word_count: Value = i32(0)
    for item in items:
        count, size = (i32(1), len(item)) if isinstance(item, list) else (item.count, 2)
        record_count = build.add(record_count, count)
        word_count = build.add(word_count, build.mul(count, size))
    place = build.emit(Op.PRINTF_RESERVE, I32, (word_count, record_count))
    for item in items:
        if isinstance(item, list):
            place = build.emit(Op.PRINTF, I32, (place, *item))
        else:
            place = item.append(place)
    return place


def _printf(call: Call) -> list[Value]:
    build, text = call.build, _literal(call.scalar(0))
    if text is None:
        raise compile_error("the format of printf must be a string literal")
    conversions = check_arguments(text, [(type.scalar.name, type.count) for type in call.types[1:]])
    pieces: list[_Piece] = []
    strings: dict[int, tuple[Conversion, Value]] = {}  # those that are no literals, by piece
    done = 0
    for conversion, values, type in zip(conversions, call.args[1:], call.types[1:], strict=False):
        if conversion.start > done:
            pieces.append(_Piece(text[done : conversion.start]))
        if conversion.letter == "s" and _literal(values[0]) is None:
            strings[len(pieces)] = conversion, values[0]
        pieces.append(_argument(call, conversion, values, type.size))
        done = conversion.start + len(conversion.text)
    if done < len(text) or not pieces:
        pieces.append(_Piece(text[done:]))

    def with_characters() -> list[Value]:
        read = {index: _Characters(call, *string) for index, string in strings.items()}
        return [_print(call, [read.get(index, piece) for index, piece in enumerate(pieces)])]

    have_ids = build.all_of([build.compare("ne", pieces[n].words[0], _NO_ID) for n in strings])
    (end,) = build.if_else(have_ids, lambda: [_print(call, pieces)], with_characters)
    fits = build.compare("ule", end, call.module.options.printf_buffer_size // 4)
    return [build.select(fits, i32(0), i32(-1))]


BUILT_INS = (BuiltIn("printf", "p.*>i", _printf),)
