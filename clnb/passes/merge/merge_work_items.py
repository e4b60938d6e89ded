"""Merge work-items: the steps, in order.

A GPU holds only so many invocations at once, and most wait for memory. A merged one has several
loads on their way at a time, and does once whatever its work-items have in common.
"""

from __future__ import annotations

import math

from clnb.ir.builder import Builder
from clnb.ir.graph import post_dominators, predecessors
from clnb.ir.ops import Op
from clnb.ir.types import VOID
from clnb.ir.values import Block, Function, Instruction
from clnb.passes.analysis.uniformity import id_axis
from clnb.passes.context import Context
from clnb.passes.merge.branches import plan_merge
from clnb.passes.merge.choose import choose
from clnb.passes.merge.interleave import interleave
from clnb.passes.merge.traits import KernelTraits
from clnb.passes.optimize.share_values import share_values
from clnb.passes.optimize.simplify import simplify
from clnb.passes.optimize.widen_accesses import widen_accesses


def merge_work_items(function: Function, context: Context) -> None:
    """Expects a variant with all else lowered. The context gets the group's new size, and why."""
    simplify(function)
    _read_ids_first(function)
    share_values(function)
    simplify(function)
    merged = function.copy()
    exit = _single_exit(merged)
    if len(post_dominators(merged.blocks, exit)) < len(merged.blocks):
        context.merging = "Not merged: a loop never ends."
        return
    _split_edges_to_phis(merged)
    assert context.variant
    choice = choose(
        KernelTraits(merged, exit, context.promoted_elements),
        context.variant,
        context.options.merge_work_items,
    )
    if math.prod(choice.factors) == 1:
        context.invocations, context.merging = choice.invocations, f"Not merged: {choice.reason}."
    elif merge := plan_merge(merged, exit, *choice[:3]):
        function.blocks = interleave(merged, merge)
        context.invocations, context.merge_factors = choice.invocations, choice.factors
        counts = (
            f"{n} along {axis}" for n, axis in zip(choice.factors, "xyz", strict=True) if n > 1
        )
        context.merging = f"Merged {' and '.join(counts)}: {choice.reason}."
    else:
        context.merging = "Not merged: a branch may part the work-items before a barrier."
    simplify(function)
    share_values(function)
    widen_accesses(function)
    simplify(function)


def _read_ids_first(function: Function) -> None:
    """So that no code that is copied has to work out whose it is."""
    ids = [each for each in function.instructions() if id_axis(each) is not None]
    moved = set(ids)
    for block in function.blocks:
        block.instructions = [each for each in block.instructions if each not in moved]
    function.blocks[0].instructions[:0] = ids


def _single_exit(function: Function) -> Block:
    returns = [each.terminator for each in function.blocks if each.terminator.op is Op.RETURN]
    build = Builder(function)
    build.append(Op.RETURN, VOID)
    for each in returns:
        each.op, each.blocks = Op.JUMP, [build.block]
    return build.block


def _split_edges_to_phis(function: Function) -> None:
    """So that what a phi is given on one side of a branch is not given on both."""
    for block, sources in predecessors(list(function.blocks)).items():
        for source in sources if block.phis else ():
            if len(source.successors) > 1:
                branch, between = source.terminator, Block()
                hint = branch.detail if branch.op is Op.BRANCH else None
                between.instructions = [Instruction(Op.JUMP, VOID, [], hint, blocks=[block])]
                function.blocks.append(between)
                branch.blocks = [between if each is block else each for each in branch.blocks]
                for phi in block.phis:
                    phi.blocks = [between if each is source else each for each in phi.blocks]
