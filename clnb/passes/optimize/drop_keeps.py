"""Drop what holds faulty accesses for the checks, and all that only this kept alive."""

from __future__ import annotations

from clnb.ir.builder import Builder
from clnb.ir.ops import Op
from clnb.ir.rewriter import REMOVED, rewrite
from clnb.ir.values import Block, Function, Instruction, Value
from clnb.passes.optimize.simplify import simplify

_DEEPEST_DEAD_BRANCH = 8


def drop_keeps(function: Function) -> None:
    """Afterwards there is no KEEP or GUARDED, and the function is simplified."""

    def visit(instruction: Instruction, _: Builder) -> Value | None:
        if instruction.op is Op.GUARDED:
            return instruction.operands[0]
        return REMOVED if instruction.op is Op.KEEP else None

    rewrite(function, visit)
    for _ in range(_DEEPEST_DEAD_BRANCH):
        simplify(function)
        if not _skip_empty_branches(function):
            return
    simplify(function)


def _skip_empty_branches(function: Function) -> bool:
    """A branch whose arms held only dead loads would keep its condition's arguments in use."""
    changed = False
    for block in reversed(function.blocks):
        branch = block.terminator
        if len(branch.blocks) > 1:
            ends = set(map(_past_empty_blocks, branch.blocks))
            if len(ends) == 1 and not ends.pop().phis:
                branch.blocks, changed = [branch.blocks[0]] * len(branch.blocks), True
    return changed


def _past_empty_blocks(block: Block) -> Block:
    seen = set()
    while block.instructions[0].op is Op.JUMP and block not in seen:
        seen.add(block)
        (block,) = block.successors
    return block
