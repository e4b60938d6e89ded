"""LLVM's types, laid out as the SPIR targets lay them out."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from clnb.errors import compile_error
from clnb.interface.data_types import FLOAT_NAMES, INTEGER_NAMES, round_up
from clnb.ir.types import POINTER, Type

MAX_SCALARS_IN_VALUE = 1 << 16
# OpenCL's names for our IR's scalars. An integer has no sign, and counts as signed.
OPENCL_NAMES = {
    **{f"i{bits}": name for bits, name in INTEGER_NAMES.items()},
    **{f"f{bits}": name for bits, name in FLOAT_NAMES.items()},
}


@dataclass(frozen=True, eq=False)
class LlvmType:
    """A value of any of these is imported as the flat list of its scalars."""

    kind: Literal["void", "scalar", "vector", "array", "struct"]
    size: int = 0
    align: int = 1
    scalar: Type = POINTER  # of a scalar or a vector
    count: int = 1
    members: tuple[LlvmType, ...] = ()  # of a struct; an array or a vector has its element here
    offsets: tuple[int, ...] = ()
    address_space: int = 0
    handle: str = ""  # `target(...)` as written, for an image, a sampler or an event
    name: str = ""

    @cached_property
    def scalars(self) -> tuple[Type, ...]:
        if self.kind == "void":
            return ()
        if self.kind in ("scalar", "vector"):
            return (self.scalar,) * self.count
        once = tuple(scalar for member in self.members for scalar in member.scalars)
        if len(once) * self.count > MAX_SCALARS_IN_VALUE:
            raise compile_error(f"one value may hold at most {MAX_SCALARS_IN_VALUE:,} scalars")
        return once * self.count

    def member(self, index: int) -> tuple[LlvmType, int]:
        """A member's type and byte offset."""
        if self.kind == "struct":
            return self.members[index], self.offsets[index]
        return self.members[0], self.members[0].size * index

    def first_scalar_of(self, index: int) -> int:
        if self.kind == "struct":
            return sum(len(member.scalars) for member in self.members[:index])
        return len(self.members[0].scalars) * index

    def parts(self, start: int = 0) -> Iterator[tuple[LlvmType, int]]:
        """The scalars and vectors inside, each with its byte offset."""
        if self.kind in ("scalar", "vector"):
            yield self, start
            return
        # Asking for the scalars refuses a huge value before it is walked.
        for index in range(len(self.members) * self.count if self.scalars else 0):
            member, offset = self.member(index)
            yield from member.parts(start + offset)

    @property
    def innermost_element(self) -> LlvmType:
        return self.members[0].innermost_element if self.kind == "array" else self


VOID_TYPE = LlvmType("void")


def _power_of_two(size: int) -> int:
    return 1 << max(size - 1, 0).bit_length()


def scalar_of(scalar: Type) -> LlvmType:
    align = min(_power_of_two(scalar.size), 8)
    return LlvmType("scalar", round_up(scalar.size, align), align, scalar)


def pointer_of(size: int, address_space: int = 0, handle: str = "") -> LlvmType:
    return LlvmType("scalar", size, size, POINTER, address_space=address_space, handle=handle)


def vector_of(element: LlvmType, count: int) -> LlvmType:
    bits = 8 * element.size if element.scalar is POINTER else element.scalar.bits
    size = _power_of_two((bits * count + 7) // 8)
    return LlvmType("vector", size, size, element.scalar, count, (element,))


def array_of(element: LlvmType, count: int) -> LlvmType:
    return LlvmType("array", element.size * count, element.align, count=count, members=(element,))


def struct_of(members: list[LlvmType], packed: bool, name: str = "") -> LlvmType:
    offsets, end = [], 0
    for member in members:
        offsets.append(end if packed else round_up(end, member.align))
        end = offsets[-1] + member.size
    align = 1 if packed else max((member.align for member in members), default=1)
    size = round_up(end, align)
    return LlvmType(
        "struct", size, align, members=tuple(members), offsets=tuple(offsets), name=name
    )
