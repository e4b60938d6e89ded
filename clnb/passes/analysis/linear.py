"""Write each integer as a sum of multiples of other values, so that equal ones are seen to be.

    (i + 1) * 4 - i   ->   3 * i + 4

Integers wrap, and so do these sums: the two are equal modulo 2**bits, which is exact.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import NamedTuple

from clnb.ir.ops import INTEGER_ARITHMETIC, Op
from clnb.ir.types import BOOL
from clnb.ir.values import Constant, Instruction, Value

Terms = tuple[tuple[int, int], ...]  # an atom's number and its coefficient, in the atoms' order

_MAX_TERMS = 12
# Equal operands give equal results.
PURE = INTEGER_ARITHMETIC | {
    Op.TRUNC,
    Op.ZEXT,
    Op.SEXT,
    Op.ICMP,
    Op.SELECT,
    Op.GLSL,
    Op.ARGUMENT,
    Op.WORK_ITEM,
}


class Linear(NamedTuple):
    terms: Terms
    constant: int
    bits: int

    def plus(self, other: Linear, factor: int = 1) -> Linear:
        """self + factor * other."""
        sums = dict(self.terms)
        for atom, coefficient in other.terms:
            sums[atom] = self._wrapped(sums.get(atom, 0) + factor * coefficient)
        terms = tuple(sorted(each for each in sums.items() if each[1]))
        return Linear(terms, self._wrapped(self.constant + factor * other.constant), self.bits)

    def times(self, factor: int) -> Linear:
        return Linear((), 0, self.bits).plus(self, factor)

    @property
    def atom(self) -> int | None:
        """Its one atom, if it is just that plus a constant."""
        return self.terms[0][0] if len(self.terms) == 1 and self.terms[0][1] == 1 else None

    def _wrapped(self, number: int) -> int:
        half = 1 << self.bits - 1
        return (number + half) % (2 * half) - half


class LinearForms:
    """The form of each value. An atom is a value that is no sum; equal ones share a number.

    With `distributes`, a product of sums is multiplied out, and its terms are atoms of no value.
    """

    def __init__(self, instructions: Iterable[Instruction] = (), distributes: bool = False) -> None:
        """Each instruction must follow its operands, unless it is a phi."""
        self.atoms: dict[int, Value] = {}
        self._distributes = distributes
        self._numbers: dict[Hashable, int] = {}
        self._factors: dict[int, tuple[int, ...]] = {}
        self._forms: dict[Value, Linear] = {}
        for each in instructions:
            self.add(each)

    def __getitem__(self, value: Value) -> Linear:
        if isinstance(value, Constant) and value.type.is_int:
            return Linear((), value.signed, value.type.bits)
        if value not in self._forms:
            self._forms[value] = self._atom(value, value)
        return self._forms[value]

    def add(self, instruction: Instruction) -> None:
        if instruction.type.is_int and instruction.op in PURE:
            operands = tuple(self[each] for each in instruction.operands)
            form = None if instruction.type is BOOL else self._sum(instruction, operands)
            if form is None or len(form.terms) > _MAX_TERMS:
                key = instruction.op, instruction.type, instruction.detail, operands
                form = self._atom(key, instruction)
            self._forms[instruction] = form

    def factors(self, atom: int) -> tuple[int, ...]:
        """The atoms that a term of a product is made of. Any other atom is its own one factor."""
        return self._factors.get(atom, (atom,))

    def remainder(self, instruction: Instruction) -> Instruction | None:
        """The division, if this is `a - a / b * b`. Ranges would lose by taking that apart."""
        if instruction.op is not Op.SUB:
            return None
        dividend, product = instruction.operands
        if isinstance(product, Instruction) and product.op is Op.MUL:
            for quotient, divisor in (product.operands, product.operands[::-1]):
                if (
                    isinstance(quotient, Instruction)
                    and quotient.op in (Op.SDIV, Op.UDIV)
                    and [self[each] for each in quotient.operands]
                    == [self[dividend], self[divisor]]
                ):
                    return quotient
        return None

    def _atom(self, key: Hashable, value: Value) -> Linear:
        number = self._numbers.setdefault(key, len(self._numbers))
        self.atoms.setdefault(number, value)
        return Linear(((number, 1),), 0, value.type.bits)

    def _sum(self, instruction: Instruction, operands: tuple[Linear, ...]) -> Linear | None:
        match instruction.op, operands:
            case Op.ADD, (left, right):
                return left.plus(right)
            case Op.SUB, (left, right) if not self.remainder(instruction):
                return left.plus(right, -1)
            case Op.SHL, (left, right) if not right.terms and 0 <= right.constant < left.bits:
                return left.times(1 << right.constant)
            case Op.MUL, (left, right) if self._distributes or not (left.terms and right.terms):
                return self._product(left, right)
            case Op.TRUNC, (wide,):
                return self._low_bits(wide, instruction.type.bits)
        return None

    def _low_bits(self, wide: Linear, bits: int) -> Linear | None:
        """For a sum of values extended from that width, as in `i += get_local_size(0)`."""
        total = Linear((), wide.constant, bits).times(1)
        for atom, coefficient in wide.terms:
            value = self.atoms.get(atom)
            if not isinstance(value, Instruction) or value.op not in (Op.ZEXT, Op.SEXT):
                return None
            if value.operands[0].type.bits != bits:
                return None
            total = total.plus(self[value.operands[0]], coefficient)
        return total

    def _product(self, left: Linear, right: Linear) -> Linear:
        total = left.times(right.constant).plus(right._replace(constant=0), left.constant)
        for one, first in left.terms:
            for other, second in right.terms:
                factors = tuple(sorted(self.factors(one) + self.factors(other)))
                if len(factors) > _MAX_TERMS:  # as in a long chain of squares
                    factors = one, other
                number = self._numbers.setdefault(factors, len(self._numbers))
                self._factors[number] = factors
                total = total.plus(Linear(((number, 1),), 0, left.bits), first * second)
        return total
