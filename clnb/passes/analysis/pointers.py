"""Find what each pointer can point into, and how its offset is aligned."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from clnb.ir.graph import reverse_postorder
from clnb.ir.ops import CALLS, Op
from clnb.ir.types import BOOL, POINTER
from clnb.ir.values import Constant, Function, Instruction, Root, Value

# The widest access is 16 bytes, so no more alignment than this is of any use.
MAX_ALIGN = 16


class Alignment(NamedTuple):
    """offset % modulus == residue, where the modulus is a power of two."""

    modulus: int = MAX_ALIGN
    residue: int = 0

    @property
    def bytes(self) -> int:
        return self.residue & -self.residue or self.modulus

    def plus(self, offset: int) -> Alignment:
        return Alignment(self.modulus, (self.residue + offset) % self.modulus)

    def plus_multiple_of(self, step: int) -> Alignment:
        modulus = min(self.modulus, step & -step or self.modulus)
        return Alignment(modulus, self.residue % modulus)

    def either(self, other: Alignment) -> Alignment:
        return self.plus_multiple_of(other.modulus).plus_multiple_of(self.residue - other.residue)

    def promised(self, align: int) -> Alignment:
        """Take the source's word for an access's alignment, unless it is provably wrong."""
        if self.residue or align <= self.modulus:
            return self
        return Alignment(min(align, MAX_ALIGN))


class Pointee(NamedTuple):
    """What is known of one pointer."""

    roots: frozenset[Value]  # NULL is one of them where it may be null
    alignment: Alignment
    # It has been an integer, so only its address says which of the roots it is in.
    is_address: bool = False

    def either(self, other: Pointee) -> Pointee:
        alignment = self.alignment.either(other.alignment)
        return Pointee(self.roots | other.roots, alignment, self.is_address or other.is_address)


def known_factor(value: Value, depth: int = 6) -> int:
    """A power of two, at most MAX_ALIGN, that is sure to divide the integer."""
    if isinstance(value, Constant):
        return min(value.bits & -value.bits or MAX_ALIGN, MAX_ALIGN)
    if not isinstance(value, Instruction) or not depth:
        return 1
    op, operands = value.op, value.operands
    if op is Op.SHL and isinstance(operands[1], Constant):
        return min(known_factor(operands[0], depth - 1) << min(operands[1].bits, 4), MAX_ALIGN)
    if op not in (Op.MUL, Op.AND, Op.ADD, Op.SUB, Op.OR, Op.TRUNC, Op.ZEXT, Op.SEXT):
        return 1
    factors = [known_factor(each, depth - 1) for each in operands]
    if op is Op.MUL:
        return min(factors[0] * factors[1], MAX_ALIGN)
    return max(factors) if op is Op.AND else min(factors)


class PointerAnalysis:
    """A fixpoint over the function's values, and over memory if an address is kept there.

    Given several functions, it follows addresses through their calls too.
    """

    def __init__(self, *functions: Function) -> None:
        # In this order, only a phi can come before one of its operands.
        blocks = [block for each in functions for block in reverse_postorder(each.blocks[0])]
        instructions = [each for block in blocks for each in block.instructions]
        self._roots = list(dict.fromkeys(root for each in functions for root in each.roots()))
        self._returns = {
            each: [block.terminator for block in each.blocks if block.terminator.op is Op.RETURN]
            for each in functions[1:]
        }
        self._order: dict[Value, int] = {root: index for index, root in enumerate(self._roots)}
        self._facts: dict[Value, Pointee] = {}
        # The roots whose addresses an integer may come from, and those that a root may hold.
        self._origins: dict[Value, frozenset[Value]] = {}
        self._contents: dict[Value, frozenset[Value]] = defaultdict(frozenset)
        self._escaped: set[Value] = set()
        for root in self._roots:
            self._contents[root] = frozenset(root.pointees)
            self._escaped |= self._contents[root]
        self._lost: set[Value] = set()

        keeps_pointers = any(root.may_point_to for root in self._roots)
        if not keeps_pointers and not any(each.op is Op.INT_TO_POINTER for each in instructions):
            instructions = [
                each
                for each in instructions
                if each.type is POINTER or each.op is Op.POINTER_TO_INT
            ]
        self._solve(instructions)
        # An address that came by no visible route may be any that was ever taken.
        self._lost = {
            each for each in instructions if each.op is Op.INT_TO_POINTER and not self[each].roots
        }
        if self._lost:
            self._solve(instructions)

    def __getitem__(self, pointer: Value) -> Pointee:
        return self._facts.get(pointer) or Pointee(frozenset({pointer}), Alignment())

    def roots(self, pointer: Value) -> list[Root]:
        """What the pointer can point into, in a fixed order."""
        return self.in_order(self[pointer].roots)

    def origins(self, integer: Value) -> list[Root]:
        """The roots whose addresses it may come from, where addresses are followed at all."""
        return self.in_order(self._origins.get(integer, ()))

    def in_order(self, roots: Iterable[Value]) -> list[Root]:
        return sorted((each for each in roots if isinstance(each, Root)), key=self.tag)

    def tag(self, root: Value) -> int:
        """A number for the root. Null is 0."""
        return self._order.get(root, -1) + 1

    def addressed(self, function: Function) -> list[Root]:
        """The roots that need an address."""
        roots = set(self._escaped)
        for instruction in function.instructions():
            pointers = [each for each in instruction.operands if each.type is POINTER]
            if len(pointers) > 1 and any(self[each].is_address for each in pointers):
                roots.update(*(self[each].roots for each in pointers))
        return self.in_order(roots)

    def _solve(self, instructions: list[Instruction]) -> None:
        changed = True
        while changed:
            escaped, changed = len(self._escaped), False
            for instruction in instructions:
                update = self._update_pointer if instruction.type is POINTER else self._update_data
                changed |= update(instruction)
            changed |= len(self._escaped) != escaped

    def _update_pointer(self, instruction: Instruction) -> bool:
        operands = instruction.operands
        if instruction.op is Op.POINTER_ADD:
            fact, index, stride = self[operands[0]], operands[1], instruction.detail_as(int)
            if isinstance(index, Constant):
                alignment = fact.alignment.plus(index.bits * stride)
            else:
                alignment = fact.alignment.plus_multiple_of(known_factor(index) * stride)
            fact = fact._replace(alignment=alignment)
        elif instruction.op is Op.INT_TO_POINTER:
            named = frozenset(each for each in operands[1:] if isinstance(each, Root))
            self._escaped |= named
            is_lost = instruction in self._lost
            roots = self._escaped if is_lost else self._origins.get(operands[0], ())
            fact = Pointee(named.union(roots), Alignment(known_factor(operands[0])), True)
        else:  # a phi or a select; operands that come round a loop are not known at first
            fact, *others = (
                self[each]
                for each in operands
                if each.type is POINTER and (each in self._facts or type(each) is not Instruction)
            )
            for other in others:
                fact = fact.either(other)
        changed = self._facts.get(instruction) != fact
        self._facts[instruction] = fact
        return changed

    def _update_data(self, instruction: Instruction) -> bool:
        op, operands = instruction.op, instruction.operands
        origins: frozenset[Value] = frozenset()
        origins = origins.union(*(self._origins.get(each, ()) for each in operands))
        changed = False
        if op is Op.POINTER_TO_INT:
            origins = frozenset(self.roots(operands[0]))
            self._escaped |= origins
        elif op in (Op.LOAD, Op.STORE, Op.ATOMIC):
            roots = self.roots(operands[0])
            for root in roots:
                changed |= not origins <= self._contents[root]
                self._contents[root] |= origins
            origins = origins.union(*(self._contents[root] for root in roots))
        elif op in CALLS and (returns := self._returns.get(instruction.callee)) is not None:
            for parameter, operand in zip(instruction.callee.parameters, operands, strict=True):
                known = self._origins.get(parameter, frozenset())
                self._origins[parameter] = known.union(self._origins.get(operand, ()))
                changed |= self._origins[parameter] != known
            origins = frozenset().union(*(self._origins.get(each, ()) for each in returns))
        if origins and instruction.type is not BOOL and origins != self._origins.get(instruction):
            self._origins[instruction], changed = origins, True
        return changed
