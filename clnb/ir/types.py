"""Types. Each exists once, so they compare by identity."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache


@dataclass(frozen=True, eq=False, slots=True)
class Type:
    """Integers have no sign. All arithmetic is on scalars.

    Vectors only carry several values in or out of memory, images and calls. A pointer has
    no address space: what it can point into is found by analysis.
    """

    name: str
    bits: int = 0
    is_int: bool = False
    is_float: bool = False
    members: tuple[Type, ...] = ()  # of a vector or a record
    is_vector: bool = False

    def __repr__(self) -> str:
        return self.name

    @property
    def size(self) -> int:
        return (self.bits + 7) // 8

    @property
    def lanes(self) -> tuple[Type, ...]:
        return self.members or (self,)

    @property
    def mask(self) -> int:
        return (1 << self.bits) - 1


_KNOWN: dict[str, Type] = {}


def _intern(type: Type) -> Type:
    # functools.cache alone lets two threads each make their own.
    return _KNOWN.setdefault(type.name, type)


@cache
def int_type(bits: int) -> Type:
    return _intern(Type(f"i{bits}", bits, is_int=True))


@cache
def float_type(bits: int) -> Type:
    return _intern(Type(f"f{bits}", bits, is_float=True))


@cache
def vector(element: Type, count: int) -> Type:
    """A vector, or the element itself if there is only one."""
    if count == 1:
        return element
    name = f"<{count} x {element}>"
    return _intern(Type(name, element.bits * count, members=(element,) * count, is_vector=True))


@cache
def record(members: tuple[Type, ...]) -> Type:
    """What a function returns to give these scalars."""
    if len(members) < 2:
        return members[0] if members else VOID
    return _intern(Type(f"{{{', '.join(map(str, members))}}}", members=members))


VOID = Type("void")
POINTER = Type("ptr", 32)
BOOL, I8, I16, I32, I64 = map(int_type, (1, 8, 16, 32, 64))
F16, F32, F64 = map(float_type, (16, 32, 64))
