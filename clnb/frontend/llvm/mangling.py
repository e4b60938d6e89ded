"""Read the Itanium names of built-ins. They alone tell a signed integer from an unsigned one."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from clnb.frontend.llvm.llvm_types import OPENCL_NAMES, LlvmType
from clnb.ir.types import POINTER

_SCALARS = {
    "v": "void",
    "b": "bool",
    "c": "char",
    "a": "char",
    "h": "uchar",
    "s": "short",
    "t": "ushort",
    "i": "int",
    "j": "uint",
    "l": "long",
    "m": "ulong",
    "x": "long",
    "y": "ulong",
    "Dh": "half",
    "DF16_": "half",
    "f": "float",
    "d": "double",
}
_PIECE = re.compile(
    rf"(?P<scalar>{'|'.join(_SCALARS)})|Dv(?P<lanes>\d+)_|S(?P<again>[0-9A-Z]*)_|(?P<length>\d+)"
    r"|(?P<pointer>P)|(?P<atomic>U7_Atomic)"
    r"|(?P<qualifiers>(?:U3AS\d|U\d+CL(?:global|local|constant|private|generic)|[rVK])+)"
)


class MangledType(NamedTuple):
    name: str  # of the scalar, or of a named type such as ocl_image2d_ro
    lanes: int = 1
    is_pointer: bool = False

    @property
    def is_signed(self) -> bool:
        return self.name in ("char", "short", "int", "long")

    def fits(self, type: LlvmType) -> bool:
        """Whether a declaration may pass this as that type. Enums and handles can be anything."""
        if self.is_pointer:
            return type.kind == "scalar" and type.scalar is POINTER
        name = self.name.removeprefix("u")
        return name not in OPENCL_NAMES.values() or (
            type.kind in ("scalar", "vector")
            and (OPENCL_NAMES.get(type.scalar.name), type.count) == (name, self.lanes)
        )

    def __str__(self) -> str:
        return f"{self.name}{self.lanes if self.lanes > 1 else ''}{'*' if self.is_pointer else ''}"


@lru_cache(4096)
def demangle(symbol: str) -> tuple[str, tuple[MangledType, ...] | None]:
    """The function's name, and its parameters if the symbol tells them."""
    match = re.match(r"_Z(\d{1,4})", symbol)
    if match is None:
        return symbol, None
    position = match.end() + int(match[1])
    name = symbol[match.end() : position]
    earlier: list[MangledType] = []

    def read() -> MangledType:
        nonlocal position
        piece = _PIECE.match(symbol, position)
        if piece is None:
            raise ValueError(symbol)
        position = piece.end()
        if piece["scalar"]:
            return MangledType(_SCALARS[piece["scalar"]])
        if piece["again"] is not None:
            return earlier[int(piece["again"], 36) + 1 if piece["again"] else 0]
        if piece["length"]:
            position += int(piece["length"])
            result = MangledType(symbol[piece.end() : position])
        elif piece["lanes"]:
            result = read()._replace(lanes=int(piece["lanes"]))
        else:
            result = read()._replace(is_pointer=True) if piece["pointer"] else read()
        earlier.append(result)
        return result

    parameters = []
    try:
        while position < len(symbol):
            parameters.append(read())
    except (ValueError, IndexError):
        return name, None
    return name, tuple(each for each in parameters if each != MangledType("void"))
