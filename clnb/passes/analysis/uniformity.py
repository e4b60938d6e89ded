"""Find which values, variables and branches can differ between neighbouring work-items."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container
from typing import NamedTuple

from clnb.ir.graph import Dominators, post_dominators, reverse_postorder
from clnb.ir.ops import Op
from clnb.ir.values import Block, Constant, Function, Instruction, Value, Variable

ID_VARIABLES = ("GlobalInvocationId", "LocalInvocationId")


class Region(NamedTuple):
    """What work-items run apart, once a branch has parted them."""

    blocks: list[Block]  # the branch's own block too, if a loop leads back to it
    join: Block  # where they are all together again


def id_axis(instruction: Instruction) -> int | None:
    """The axis, if this reads a work-item's global or local id."""
    if instruction.op is Op.READ:
        variable, *indices = instruction.operands
        if isinstance(variable, Variable) and variable.built_in in ID_VARIABLES:
            assert isinstance(indices[0], Constant)
            return indices[0].bits
    return None


def is_private(value: Value) -> bool:
    return isinstance(value, Variable) and value.storage_class == "Function"


class Uniformity:
    """For work-items of one group that differ only along `axes`.

    Expects lowered pointers and work-item functions, and an exit that every block can reach.
    """

    def __init__(self, function: Function, exit: Block, axes: Container[int]) -> None:
        self.varying: set[Value] = set()
        self.regions: dict[Block, Region] = {}  # of each block that ends in a varying branch
        # Values that a region defines, and that are used after it or in a later turn of it.
        self.carried: dict[Instruction, None] = {}
        self._dominators = Dominators(function.blocks[0])
        self._joins = post_dominators(function.blocks, exit)
        self._home = {each: block for block in function.blocks for each in block.instructions}
        self._users = defaultdict(list, function.users())
        todo: list[Value] = [
            each for each in self._home if each.op is Op.ATOMIC_ELEMENT or id_axis(each) in axes
        ]
        while todo:
            if (value := todo.pop()) not in self.varying:
                self.varying.add(value)
                todo += self._users[value]
                if isinstance(value, Instruction):
                    todo += self._spread(value)

    def _spread(self, instruction: Instruction) -> list[Value]:
        """What else varies if this does, beside its users."""
        if instruction.op is Op.WRITE and is_private(instruction.operands[0]):
            return [instruction.operands[0]]
        if instruction.op not in (Op.BRANCH, Op.SWITCH):
            return []
        start = self._home[instruction]
        join = self._joins[start]
        before = Block()
        before.instructions = [instruction]
        reached = reverse_postorder(before, lambda each: () if each is join else each.successors)
        blocks = [each for each in reached[1:] if each is not join]
        self.regions[start] = Region(blocks, join)
        found: list[Value] = list(join.phis)
        members = set(blocks)
        for block in blocks:
            is_repeated = self._dominators.dominates(block, start)
            for each in block.instructions:
                places = {place for user in self._users[each] for place in self._places(user, each)}
                if not places <= ({block} if is_repeated else members):
                    self.carried[each] = None
                    found.append(each)
                elif is_repeated and each.op is Op.PHI:
                    found.append(each)
                elif each.op is Op.WRITE and is_private(each.operands[0]):
                    found.append(each.operands[0])
        return found

    def _places(self, user: Instruction, value: Value) -> list[Block]:
        """Where the user needs the value. A phi does at the end of a predecessor."""
        if user.op is not Op.PHI:
            return [self._home[user]]
        pairs = zip(user.operands, user.blocks, strict=True)
        return [source for operand, source in pairs if operand is value]
