"""A variable's bytes, as a value of its own type and as text."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from clnb.interface.checks import Memory
from clnb.interface.data_types import DataType

_SHOWN_ELEMENTS = 16


def pointer_text(memory: Memory | None, offset: int) -> str:
    """As `x + 12`, counting the elements of what it points into."""
    if memory is None:
        return "null"
    index, rest = divmod(offset, memory.element_bytes)
    is_lone = memory.ordinal is None and memory.size <= memory.element_bytes
    name = memory.name or "(unnamed)"  # as a compound literal is
    base = f"&{name}" if is_lone else name
    if rest:
        base, index = f"(char*){base}", offset
    return f"{base} {'-' if index < 0 else '+'} {abs(index)}" if index else base


@dataclass
class Contents:
    """Some bytes of a type, and which of them have been written. Those that have not are zeros."""

    type: DataType
    data: bytearray
    is_set: bytearray
    pointers: dict[int, str] = field(default_factory=dict)  # as text, by byte offset

    @classmethod
    def unset(cls, type: DataType) -> Contents:
        return cls(type, bytearray(type.size), bytearray(type.size))

    @classmethod
    def of(cls, type: DataType, data: bytes) -> Contents:
        return cls(type, bytearray(data.ljust(type.size, b"\0")), bytearray(b"\1" * type.size))

    def copy(self) -> Contents:
        return Contents(self.type, self.data.copy(), self.is_set.copy(), self.pointers.copy())

    def part(self, type: DataType, start: int) -> Contents:
        end = start + type.size
        pointers = {at - start: text for at, text in self.pointers.items() if start <= at < end}
        return Contents(type, self.data[start:end], self.is_set[start:end], pointers)

    @property
    def value(self) -> Any:
        """A numpy scalar, an array or a structured scalar. A pointer is text."""
        return self._value(self.type, 0)

    def _value(self, type: DataType, start: int) -> Any:
        if type.kind == "scalar" and start in self.pointers:
            return self.pointers[start]
        if not any(start <= at < start + type.size for at in self.pointers):
            value = np.frombuffer(bytes(self.data[start : start + type.size]), type.dtype)[0]
            return value[: type.count].copy() if type.kind == "vector" else value.copy()
        parts = {name: self._value(each, start + at) for name, each, at in members(type)}
        if type.kind != "struct":
            return np.array(list(parts.values()), object)
        return np.array(tuple(parts.values()), [(name, object) for name in parts])[()]

    def text(self, type: DataType | None = None, start: int = 0) -> str:
        """Of the whole, or of the part at `start`. What is not set shows as `?`."""
        type = type or self.type
        if not any(self.is_set[start : start + type.size]):
            return "?"
        if type.kind == "scalar":
            value = self._value(type, start)
            return str(value).lower() if type.name == "bool" else str(value)
        texts: list[str] = []
        for name, each, at in members(type):
            if len(texts) == _SHOWN_ELEMENTS:
                texts.append("...")
                break
            text = self.text(each, start + at)
            texts.append(f".{name} = {text}" if type.kind == "struct" else text)
        return ("({})" if type.kind == "vector" else "{{{}}}").format(", ".join(texts))


def scalars(type: DataType, start: int = 0) -> Iterator[tuple[str, DataType, int]]:
    """The path, as in `[2].x`, the type and the byte offset of each scalar in a type."""
    if type.kind == "scalar":
        yield "", type, start
    for name, each, at in members(type):
        step = f"[{name}]" if type.kind == "array" else f".{name}"
        for path, scalar, offset in scalars(each, start + at):
            yield step + path, scalar, offset


def members(type: DataType) -> Iterator[tuple[str, DataType, int]]:
    """The name, type and byte offset of each field, lane or element."""
    for each in type.fields:
        yield each.name, each.type, each.offset
    for index in range(type.count):
        assert type.element
        lane = "xyzw"[index] if type.count <= 4 else f"s{index:x}"
        yield lane if type.kind == "vector" else str(index), type.element, index * type.element.size


def part_at(type: DataType, offset: int, size: int) -> tuple[str, DataType | None]:
    """The path to those bytes in a value of the type, and their own type if they are one part."""
    path = ""
    while offset or size < type.size or type.kind == "array":
        if type.kind == "array" and type.element:
            index, offset = divmod(offset, type.element.size)
            path, type = f"{path}[{index}]", type.element
            continue
        if not offset and size == type.reported_size:
            break
        inside = (m for m in members(type) if m[2] <= offset and offset + size <= m[2] + m[1].size)
        if (member := next(inside, None)) is None:
            return path, None
        path, type, offset = f"{path}.{member[0]}", member[1], offset - member[2]
    return path, type if size <= type.size else None
