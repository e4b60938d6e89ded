"""Refuse a table that is too large, before time is spent on it."""

from __future__ import annotations

import re
from contextlib import suppress

from clnb.errors import CompileError, Location, compile_error
from clnb.frontend.llvm.llvm_text import ModuleText, Tokens, unquote
from clnb.frontend.llvm.metadata import Metadata

MAX_TABLE_BYTES = 16 << 20
_TYPE_LETTERS = 4096


def refuse_large_tables(module: ModuleText, metadata: Metadata) -> None:
    """From their types alone, before anything reads their values."""
    for symbol, line in module.definitions.items():
        start = line[:_TYPE_LETTERS].partition("addrspace(2) constant ")[2]
        size = 0
        with suppress(IndexError, CompileError):  # the importer judges a type that is cut or odd
            size = Tokens(module, start).type().size if symbol[0] == "@" and start else 0
        if size > MAX_TABLE_BYTES and len(re.findall(rf"{re.escape(symbol)}\b", module.text)) > 1:
            name, location = declared_variable(symbol, line, metadata)
            raise table_too_large(name, size, location)


def declared_variable(symbol: str, line: str, metadata: Metadata) -> tuple[str, Location | None]:
    """A global's name and place in the source."""
    debug = re.fullmatch(r"!\d+", line.rpartition("!dbg ")[2])
    variable = metadata.fields(debug and debug[0]).get("var")
    name = metadata.name(variable) or unquote(symbol[1:]).removeprefix("__const.")
    return name, metadata.declared_at(variable)


def table_too_large(name: str, size: int, at: Location | None) -> CompileError:
    message = f"'{name}' takes {size:,} bytes, over the limit of {MAX_TABLE_BYTES:,}"
    return compile_error(message, at, "pass it as a buffer")
