"""OpenCL C types as they lie in memory, and their numpy counterparts."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal

import numpy as np

SCALAR_DTYPES = {
    "bool": "?",
    "char": "i1",
    "uchar": "u1",
    "short": "i2",
    "ushort": "u2",
    "int": "i4",
    "uint": "u4",
    "long": "i8",
    "ulong": "u8",
    "half": "f2",
    "float": "f4",
    "double": "f8",
}
MAX_NESTED_FIELDS = 2048
# By width in bits.
INTEGER_NAMES = {8: "char", 16: "short", 32: "int", 64: "long"}
FLOAT_NAMES = {16: "half", 32: "float", 64: "double"}
_BUILT_IN = re.compile(rf"({'|'.join(SCALAR_DTYPES)})(2|3|4|8|16)?")


@dataclass(frozen=True)
class Field:
    name: str
    offset: int
    type: DataType


@dataclass(frozen=True)
class DataType:
    """A union is a struct whose fields overlap. `name` has its typedefs resolved."""

    kind: Literal["scalar", "vector", "array", "struct"]
    name: str
    size: int
    align: int
    element: DataType | None = None
    count: int = 0
    fields: tuple[Field, ...] = ()
    signless: bool = False  # an integer from IR, which takes either sign

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """The numpy dtype of the same size: a 3-vector has four slots."""
        if self.kind == "scalar":
            return np.dtype(SCALAR_DTYPES[self.name])
        if self.element is not None:
            slots = self.size // self.element.size if self.element.size else self.count
            inner = self.element.dtype
            return np.dtype((inner.base, (slots, *inner.shape)))
        return np.dtype(
            {
                "names": [field.name for field in self.fields],
                "formats": [field.type.dtype for field in self.fields],
                "offsets": [field.offset for field in self.fields],
                "itemsize": self.size,
            }
        )

    @cached_property
    def nested_fields(self) -> int:
        """How many fields it has, at all depths. An array counts one element's."""
        own = sum(1 + field.type.nested_fields for field in self.fields)
        return self.element.nested_fields if self.element else own

    @property
    def reported_size(self) -> int:
        """The size in clspv's records, which leave out a 3-vector's padding."""
        return self.size // 4 * 3 if self.kind == "vector" and self.count == 3 else self.size


def scalar_type(name: str) -> DataType:
    size = np.dtype(SCALAR_DTYPES[name]).itemsize
    return DataType("scalar", name, size, size)


def vector_type(element: DataType, count: int) -> DataType:
    size = element.size << (count - 1).bit_length()
    return DataType("vector", f"{element.name}{count}", size, size, element, count)


def array_type(element: DataType, count: int) -> DataType:
    base, bracket, inner_axes = element.name.partition("[")
    name = f"{base}[{count}]{bracket}{inner_axes}"
    return DataType("array", name, element.size * count, element.align, element, count)


def struct_type(name: str, size: int, align: int, fields: Sequence[Field]) -> DataType:
    """Nesting can double the fields at each level, so past a limit inner structs are bytes."""
    if sum(field.type.nested_fields for field in fields) > MAX_NESTED_FIELDS:
        byte = scalar_type("uchar")
        fields = [
            replace(each, type=array_type(byte, each.type.size))
            if each.type.nested_fields
            else each
            for each in fields
        ]
    return DataType("struct", name, size, align, fields=tuple(fields))


def have_overlap(fields: Sequence[Field]) -> bool:
    """As a union's do. They are in the order of their offsets."""
    return any(a.offset + a.type.size > b.offset for a, b in pairwise(fields))


def built_in_type(name: str, signless: bool = False) -> DataType | None:
    """The scalar or vector type that OpenCL spells so, if there is one."""
    match = _BUILT_IN.fullmatch(name)
    if match is None:
        return None
    element = scalar_type(match[1])
    if signless and element.dtype.kind == "i":
        element = replace(element, signless=True)
    return vector_type(element, int(match[2])) if match[2] else element


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple
