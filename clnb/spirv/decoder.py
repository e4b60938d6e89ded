"""Cut a module's bytes into instructions and their operands."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from clnb.errors import compile_error
from clnb.spirv.grammar import MAGIC, OPCODES, PATTERNS

_NAMES = {code: name for name, code in OPCODES.items()}
_HEADER_WORDS = 5


class Decoded(NamedTuple):
    name: str  # without `Op`, or the opcode where clnb does not know it
    operands: list[int | str]
    kinds: str  # a letter of the grammar's patterns for each operand
    position: int  # in words, from the start of the module
    length: int


def read_header(spirv: bytes) -> tuple[int, int]:
    """The module's version."""
    if len(spirv) < 4 * _HEADER_WORDS or struct.unpack_from("<I", spirv)[0] != MAGIC:
        raise compile_error("this is not a SPIR-V module: it lacks the header")
    if len(spirv) % 4:
        raise compile_error(f"the SPIR-V module is cut off: {len(spirv)} bytes are not whole words")
    return spirv[6], spirv[5]


def decode(spirv: bytes) -> Iterator[Decoded]:
    read_header(spirv)
    words = struct.unpack(f"<{len(spirv) // 4}I", spirv)
    position = _HEADER_WORDS
    while position < len(words):
        length, opcode = words[position] >> 16, words[position] & 0xFFFF
        if not length or position + length > len(words):
            raise compile_error(f"the SPIR-V module is cut off or damaged at word {position}")
        name = _NAMES.get(opcode, str(opcode))
        yield Decoded(
            name, *_operands(name, words[position + 1 : position + length]), position, length
        )
        position += length


def _operands(name: str, words: Sequence[int]) -> tuple[list[int | str], str]:
    pattern, at = PATTERNS.get(name, "n"), 0
    operands: list[int | str] = []
    kinds = []
    while at < len(words):
        index = len(operands)
        if index >= len(pattern):
            index = 2 + index % 2 if name == "Switch" else -1
        kinds.append(pattern[index])
        if pattern[index] == "s":
            text = struct.pack(f"<{len(words) - at}I", *words[at:]).partition(b"\0")[0]
            operands.append(text.decode(errors="replace"))
            at += len(text) // 4 + 1
        else:
            operands.append(words[at])
            at += 1
    return operands, "".join(kinds)
