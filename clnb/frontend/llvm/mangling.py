"""Read Itanium names. For a built-in, they alone tell a signed integer from an unsigned one."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from clnb.frontend.llvm.llvm_text import FunctionText
from clnb.frontend.llvm.llvm_types import OPENCL_NAMES, LlvmType
from clnb.frontend.llvm.metadata import Metadata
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


def source_name(function: FunctionText, metadata: Metadata) -> str:
    """As the source has it. Only debug information spells C++'s templates and operators."""
    node = function.attachment("dbg")
    if not function.name.startswith("_Z") or not metadata.name(node):
        return demangle(function.name)[0]
    names = [metadata.name(node)]
    while (node := metadata.fields(node).get("scope")) and "spFlags" not in metadata.fields(node):
        if not (outer := metadata.name(node)) or outer in names[1:]:
            break
        names.append(outer)
    return "::".join(reversed(names))


def _qualified_name(symbol: str) -> str:
    """`_ZN3geo4Span5widthEv` is geo::Span::width. Any other symbol is its own name."""
    start = re.match(r"_ZN(?:U3AS\d|[rVKRO])*", symbol)
    names, rest = [], symbol[start.end() :] if start else ""
    while length := re.match(r"L?(\d{1,4})", rest):
        end = length.end() + int(length[1])
        names.append(rest[length.end() : end])
        rest = rest[end:]
    if names and re.match(r"[CD]\d", rest):  # a constructor, or a destructor
        names.append(names[-1] if rest[0] == "C" else f"~{names[-1]}")
    return "::".join(names) or symbol


@lru_cache(4096)
def demangle(symbol: str) -> tuple[str, tuple[MangledType, ...] | None]:
    """The function's name, and its parameters if the symbol tells them."""
    match = re.match(r"_ZL?(\d{1,4})", symbol)
    if match is None:
        return _qualified_name(symbol), None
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
