"""Give each loop one entry, without copying a block."""

from __future__ import annotations

from clnb.ir.graph import Dominators, cycles, predecessors, reverse_postorder
from clnb.ir.ops import Op
from clnb.ir.types import I32, VOID
from clnb.ir.values import Block, Function, Instruction, Variable, i32
from clnb.passes.demote import read, write


def make_reducible(function: Function) -> None:
    """Expects no phis. A loop with several entries gets a new header that switches to them.

    Only one entry's back edges go through that header. Cycles through the others become inner
    loops, so work-items that go round those still meet again before the outer loop turns.
    """
    dominators = Dominators(function.blocks[0])
    position = dominators.position
    if all(
        position[successor] > position[block] or dominators.dominates(successor, block)
        for block in dominators.order
        for successor in block.successors
    ):
        return
    todo = cycles(dominators.order)
    while todo:
        loop = todo.pop()
        members, sources = set(loop), predecessors(function.blocks)
        entries = [block for block in loop if not members.issuperset(sources[block])]
        header = entries[0]
        if len(entries) > 1:
            header = _add_header(function, entries, members, sources)
        todo += cycles(loop, cut=header)
    function.blocks = reverse_postorder(function.blocks[0])


def _add_header(
    function: Function, entries: list[Block], members: set[Block], sources: dict[Block, list[Block]]
) -> Block:
    header, selector = Block(), Variable("entry", "Function", I32)
    which = read(selector)
    cases = list(range(1, len(entries)))
    header.instructions = [which, Instruction(Op.SWITCH, VOID, [which], cases, None, entries)]
    function.blocks.append(header)
    for index, entry in enumerate(entries):
        for source in sources[entry]:
            if index == 0 or source not in members:
                edge = Block()
                jump = Instruction(Op.JUMP, VOID, [], blocks=[header])
                edge.instructions = [write(selector, i32(index)), jump]
                function.blocks.append(edge)
                source.terminator.blocks = [edge if b is entry else b for b in source.successors]
    return header
