"""Refuse a module that asks for what clnb would ignore, or be slow to refuse."""

from __future__ import annotations

import re
from contextlib import suppress

from clnb.errors import CompileError, Location, compile_error
from clnb.frontend.llvm.llvm_text import NAME, ModuleText, Tokens, unquote
from clnb.frontend.llvm.metadata import Metadata

MAX_TABLE_BYTES = 16 << 20
_TYPE_LETTERS = 4096


def refuse_constructors(module: ModuleText, metadata: Metadata) -> None:
    """Nothing would run them, so their objects would start as zeros."""
    listed = module.definitions.get("@llvm.global_ctors", "")
    todo = [each for each in re.findall(f"@({NAME})", listed) if each in module.functions]
    for symbol in todo:
        for name in re.findall(f"@({NAME})", module.functions[symbol].body):
            if name in module.functions and name not in todo:
                todo.append(name)
            elif "addrspace(1) global" in (line := module.definitions.get(f"@{name}", "")):
                name, location = declared_variable(f"@{name}", line, metadata)
                raise compile_error(
                    f"'{name}' is at program scope, and its initializer is not a constant",
                    location,
                    "make the constructor or function constexpr, or set it in a kernel",
                )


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
    variable = metadata.global_variable(line)
    name = metadata.name(variable) or re.sub(r"^__const\.(_Z\w+\.)?", "", unquote(symbol[1:]))
    return name, metadata.declared_at(variable)


def table_too_large(name: str, size: int, at: Location | None) -> CompileError:
    message = f"'{name}' takes {size:,} bytes, over the limit of {MAX_TABLE_BYTES:,}"
    return compile_error(message, at, "pass it as a buffer")
