"""Decide at which varying branches merged work-items try to stay together."""

from __future__ import annotations

import math

from clnb.interface.records import Size3
from clnb.ir.graph import reverse_postorder
from clnb.ir.ops import CONVERGENT, Op
from clnb.ir.values import Block, Function, Instruction, Variable
from clnb.passes.analysis.uniformity import Uniformity
from clnb.passes.merge.interleave import Merge
from clnb.passes.merge.traits import from_memory, reaches_memory

_MAX_COPIED_INSTRUCTIONS = 6000
_FEW_INSTRUCTIONS = 24


def plan_merge(
    function: Function,
    exit: Block,
    invocations: Size3,
    factors: Size3,
    are_adjacent: tuple[bool, bool, bool],
) -> Merge | None:
    """None if a branch may part the work-items before a barrier."""
    uniformity = Uniformity(function, exit, [axis for axis in range(3) if factors[axis] > 1])
    code = {
        block: [each for member in region.blocks for each in member.instructions]
        for block, region in uniformity.regions.items()
    }
    if any(each.op in CONVERGENT for region in code.values() for each in region):
        return None
    # Where data decides, some invocation of each warp would go each way, and it would run both.
    unsure = from_memory(function)
    together: dict[Block, list[Block]] = {}
    room = _MAX_COPIED_INSTRUCTIONS // math.prod(factors)
    for block in function.blocks:
        branch = block.terminator
        if block not in code or branch.op is not Op.BRANCH or branch.operands[0] in unsure:
            continue
        join = uniformity.regions[block].join
        targets = [each for each in branch.blocks if _is_worth_sharing(each, join)]
        if targets and len(code[block]) <= room:
            together[block] = targets
            room -= len(code[block])
    return Merge(invocations, factors, are_adjacent, uniformity, together)


def _is_worth_sharing(start: Block, join: Block) -> bool:
    """Whether one side of a branch has work that gains from being merged."""
    blocks = reverse_postorder(start, lambda each: () if each is join else each.successors)
    code = [each for block in blocks if block is not join for each in block.instructions[:-1]]
    return len(code) > _FEW_INSTRUCTIONS or any(map(_is_global_load, code))


def _is_global_load(instruction: Instruction) -> bool:
    if instruction.op is not Op.READ or not reaches_memory(instruction):
        return False
    variable = instruction.operands[0]
    return isinstance(variable, Variable) and variable.storage_class != "Workgroup"
