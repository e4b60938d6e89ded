"""Byte offsets as sums, so that dividing one by an element's size usually costs nothing."""

from __future__ import annotations

from typing import NamedTuple

from clnb.ir.builder import Builder
from clnb.ir.ops import Op
from clnb.ir.types import I32, Type
from clnb.ir.values import Constant, Value
from clnb.passes.analysis.pointers import MAX_ALIGN, Alignment, known_factor

_MAX_TERMS = 6


class Offset(NamedTuple):
    """constant + sum(value * factor). Values are signed, and have 32 or 64 bits."""

    terms: tuple[tuple[Value, int], ...] = ()
    constant: int = 0

    @property
    def alignment(self) -> Alignment:
        alignment = Alignment().plus(self.constant)
        for value, factor in self.terms:
            alignment = alignment.plus_multiple_of(known_factor(value) * factor)
        return alignment

    def plus_bytes(self, count: int) -> Offset:
        return Offset(self.terms, self.constant + count)

    def plus(self, build: Builder, value: Value, factor: int) -> Offset:
        if isinstance(value, Constant):
            return self.plus_bytes(value.signed * factor)
        terms = self.terms
        if len(terms) == _MAX_TERMS:  # or a long chain of steps would be summed at every link
            unit = Offset(terms).alignment.modulus
            terms = ((Offset(terms).in_units(build, unit), unit),)
        return Offset((*terms, (value, factor)), self.constant)

    def as_index(self, build: Builder, unit: int) -> Value:
        """`in_units` as a 32-bit number, for memory that is known to be small."""
        return self.in_units(build, unit, I32)

    def in_units(self, build: Builder, unit: int, type: Type | None = None) -> Value:
        """The offset divided by a power of two, rounded down. By default in the index type."""
        shift, type = unit.bit_length() - 1, type or build.function.index_type
        if Offset(self.terms).alignment.modulus < min(unit, MAX_ALIGN):
            return build.binary(Op.ASHR, self.in_units(build, 1, type), shift)
        total: Value = Constant(type, 0)
        for value, factor in self.terms:
            from_factor = min(factor & -factor, unit)
            value = build.resize(value, type, signed=True)
            value = build.binary(Op.ASHR, value, (unit // from_factor).bit_length() - 1)
            total = build.add(total, build.mul(value, factor // from_factor))
        return build.add(total, self.constant >> shift)
