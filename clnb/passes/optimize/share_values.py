"""Common-subexpression elimination, above all for the copies that merging makes.

Drivers do this too, but miss that `(y + 1) * n + x - n` is `y * n + x`, and so load it twice.
"""

from __future__ import annotations

from collections.abc import Hashable

from clnb.ir.graph import Dominators
from clnb.ir.ops import EFFECTS, Effect, Op
from clnb.ir.types import Type
from clnb.ir.values import Block, Constant, Function, Instruction, Value, Variable
from clnb.passes.analysis.linear import PURE, Linear, LinearForms

_MAX_CELLS = 256  # that are remembered of one variable, or looked through for one value
_MAX_DISTANCE = 1 << 24  # in elements; further apart, two offsets in bytes may wrap to the same
_NOT_SHARED = (Op.PHI, Op.TEXEL_FETCH)  # a fetch may be of an image that the kernel writes


class _Memory:
    """What some elements of memory are known to hold, at one point of one block."""

    def __init__(self, forms: LinearForms) -> None:
        self._forms = forms
        self._cells: dict[Hashable, dict[tuple[Value, Type, tuple[Linear, ...]], Value]] = {}

    def visit(self, instruction: Instruction) -> Value | None:
        """What a load would find, or what a store would not change, if that is known."""
        op, operands = instruction.op, instruction.operands
        if op not in (Op.READ, Op.WRITE) or instruction.detail:
            if op in EFFECTS:
                self._cells.clear()
            return None
        variable, *indices = operands if op is Op.READ else operands[:-1]
        value = instruction if op is Op.READ else operands[-1]
        assert isinstance(variable, Variable)
        if variable.storage_class == "PhysicalStorageBuffer":  # each access has its own variable
            return None
        # In a variant, different bindings are different memory. One may have several views.
        cells = self._cells.setdefault(variable.binding or variable, {})
        place = variable, value.type, tuple(self._forms[each] for each in indices)
        known = cells.get(place)
        if op is Op.WRITE and known is not value:
            known = None
            for other in [each for each in cells if not _are_apart(each, place)]:
                del cells[other]
        if len(cells) < _MAX_CELLS:
            cells.setdefault(place, value)
        return known


def _are_apart(
    one: tuple[Value, Type, tuple[Linear, ...]], other: tuple[Value, Type, tuple[Linear, ...]]
) -> bool:
    if one[:2] != other[:2] or len(one[2]) != 1 or len(other[2]) != 1:
        return False
    (left,), (right,) = one[2], other[2]
    return left.terms == right.terms and 0 < abs(left.constant - right.constant) < _MAX_DISTANCE


def share_values(function: Function) -> None:
    """Afterwards no value is computed or loaded where an equal one is at hand, and none is stored
    where it was just loaded from. Expects a variant. Dead values are left.
    """
    dominators, forms = Dominators(function.blocks[0]), LinearForms(distributes=True)
    known: dict[Hashable, list[tuple[Block, Instruction]]] = {}
    replaced: dict[Value, Value] = {}
    for block in dominators.order:
        kept, memory = [], _Memory(forms)
        for each in block.instructions:
            each.operands = [replaced.get(operand, operand) for operand in each.operands]
            forms.add(each)
            if key := _key(each, forms):
                earlier = known.setdefault(key, [])
                found = (
                    v for home, v in earlier[-_MAX_CELLS:] if dominators.dominates(home, block)
                )
                equal: Value | None = next(found, None)
                earlier += [] if equal else [(block, each)]
            else:
                equal = memory.visit(each)
            if equal:
                replaced[each] = equal
            else:
                kept.append(each)
        block.instructions = kept
    for block in dominators.order:
        for phi in block.phis:
            phi.operands = [replaced.get(each, each) for each in phi.operands]


def _key(instruction: Instruction, forms: LinearForms) -> Hashable:
    """Equal for instructions that give the same value anywhere. None is for any other."""
    op, operands = instruction.op, instruction.operands
    if op.value.effect is not Effect.NONE or op in _NOT_SHARED:
        return None
    if op in PURE and instruction.type.is_int:
        return forms[instruction]
    if op is Op.READ and (instruction.detail or not _is_constant(operands[0])):
        return None
    return op, instruction.type, instruction.detail, tuple(map(_identity, operands))


def _identity(value: Value) -> Hashable:
    if isinstance(value, Constant):
        return value.type, value.bits
    return value.built_in or value if isinstance(value, Variable) else value


def _is_constant(variable: Value) -> bool:
    assert isinstance(variable, Variable)
    is_input = variable.storage_class in ("Input", "PushConstant", "Uniform")
    return is_input or "NonWritable" in variable.decorations
