"""printf: each call appends its format's id and its arguments' bits to a buffer."""

from __future__ import annotations

from clnb.errors import compile_error
from clnb.frontend.builtins.call import Call, lowers
from clnb.frontend.operands import cast_scalar, constant_pointer
from clnb.interface.printf_formats import check_arguments
from clnb.interface.records import PrintfFormat
from clnb.ir.ops import Op
from clnb.ir.types import I32, POINTER
from clnb.ir.values import Root, RootKind, Value, i32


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
    # Which literal it is will be known at run time, so compare it with each.
    build, chosen = call.build, _format_id(call, "(not a string literal)")
    for symbol, definition in call.reader.module.definitions.items():
        if symbol[0] == "@" and " constant [" in definition and " x i8] " in definition:
            root = call.reader.globals.root(symbol)
            is_it = build.compare("eq", pointer, root)
            chosen = build.select(is_it, _format_id(call, _literal(root) or ""), chosen)
    return chosen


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
    for letter, values, size in zip(letters, call.args[1:], sizes, strict=False):
        if letter == "s":
            values = [_string_id(call, values[0])]
        elif letter == "p":
            values = [cast_scalar(build, "ptrtoint", values[0], I32)]
        words += build.reinterpret(values, [I32] * -(-size // 4))
    return [build.emit(Op.PRINTF, I32, words)]
