"""Loads, stores and block copies of any LLVM type, in terms of plain scalars."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from clnb.frontend.importer.operands import cast_scalar
from clnb.frontend.llvm.llvm_types import LlvmType
from clnb.ir.builder import Builder
from clnb.ir.ops import Access, Op
from clnb.ir.types import I8, I32, POINTER, Type, int_type
from clnb.ir.values import Constant, Value

# Longer copies become loops. Drivers keep an array in registers only if no loop indexes it.
_UNROLLED_BYTES = 1024


def at_offset(access: Access, offset: int) -> Access:
    return access._replace(align=min(access.align, offset & -offset)) if offset else access


def _stored_as(part: LlvmType) -> tuple[Type, int]:
    """The scalar that memory holds for this scalar or vector, and how many."""
    if part.scalar is POINTER:
        return int_type(8 * (part.members[0] if part.members else part).size), part.count
    if part.scalar.bits in (8, 16, 32, 64):
        return part.scalar, part.count
    size = (part.scalar.bits * part.count + 7) // 8
    return (I8, size) if size % 4 else (I32, size // 4)


def load(build: Builder, pointer: Value, type: LlvmType, access: Access) -> list[Value]:
    values: list[Value] = []
    for part, offset in type.parts():
        element, count = _stored_as(part)
        at = build.pointer_add(pointer, offset)
        loaded = build.load(at, element, count, at_offset(access, offset))
        if part.scalar is POINTER:
            values += [cast_scalar(build, "inttoptr", each, POINTER) for each in loaded]
        else:
            values += loaded if element is part.scalar else build.reinterpret(loaded, part.scalars)
    return values


def store(
    build: Builder, pointer: Value, type: LlvmType, values: Sequence[Value], access: Access
) -> None:
    start = 0
    for part, offset in type.parts():
        element, count = _stored_as(part)
        own, start = values[start : start + part.count], start + part.count
        if part.scalar is POINTER:
            own = [cast_scalar(build, "ptrtoint", each, element) for each in own]
        elif element is not part.scalar:
            own = build.reinterpret(own, [element] * count)
        build.store(build.pointer_add(pointer, offset), own, at_offset(access, offset))


def _chunk(size: int) -> tuple[Type, int]:
    return (I32, size // 4) if size >= 4 else (int_type(8 * size), 1)


def _chunks(start: int, stop: int, align: int) -> Iterator[tuple[int, int]]:
    """Offsets and sizes that cover the bytes in the fewest aligned steps."""
    while start < stop:
        size = min(align, 16, 1 << (stop - start).bit_length() - 1)
        yield start, size
        start += size


def _looped_part(length: Value, align: int) -> tuple[Value, int, list[tuple[int, int]]]:
    """How many turns a loop takes and the bytes in each, and the chunks left after it."""
    if not isinstance(length, Constant):
        return length, 1, []
    step = min(align, 16)
    turns = length.bits // step if length.bits > _UNROLLED_BYTES else 0
    return Constant(length.type, turns), step, list(_chunks(turns * step, length.bits, align))


def _needs_loop(turns: Value) -> bool:
    return not isinstance(turns, Constant) or turns.bits > 0


def copy(
    build: Builder, target: Value, source: Value, length: Value, access: Access, overlaps: bool
) -> None:
    length = build.resize(length, build.function.index_type)
    turns, step, rest = _looped_part(length, access.align)

    def read(index: Value | int, stride: int, size: int) -> list[Value]:
        at = build.pointer_add(source, index, stride)
        return build.load(at, *_chunk(size), access._replace(align=size))

    def write(index: Value | int, stride: int, size: int, values: list[Value]) -> None:
        build.store(build.pointer_add(target, index, stride), values, access._replace(align=size))

    # Read before anything is written, and write last, so that overlap does no harm.
    loaded = [read(offset, 1, size) for offset, size in rest]
    if _needs_loop(turns):
        backwards = build.compare("ugt", target, source) if overlaps else None

        def turn(index: Value) -> None:
            if backwards:
                index = build.select(backwards, build.sub(build.sub(turns, 1), index), index)
            write(index, step, step, read(index, step, step))

        build.for_range(Constant(turns.type, 0), turns, 1, turn)
    for (offset, size), values in zip(rest, loaded, strict=True):
        write(offset, 1, size, values)


def fill(build: Builder, target: Value, byte: Value, length: Value, access: Access) -> None:
    turns, step, rest = _looped_part(build.resize(length, build.function.index_type), access.align)
    word = build.binary(Op.MUL, build.resize(byte, I32), 0x01010101)

    def write(index: Value | int, stride: int, size: int) -> None:
        element, count = _chunk(size)
        values = [build.resize(word, element)] * count
        build.store(build.pointer_add(target, index, stride), values, access._replace(align=size))

    if _needs_loop(turns):
        build.for_range(Constant(turns.type, 0), turns, 1, lambda index: write(index, step, step))
    for offset, size in rest:
        write(offset, 1, size)
