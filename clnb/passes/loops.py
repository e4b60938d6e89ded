"""The loops of a reducible graph, as the source would draw them."""

from __future__ import annotations

from dataclasses import dataclass

from clnb.ir.graph import Dominators
from clnb.ir.ops import CONVERGENT, Op
from clnb.ir.values import Block


@dataclass(eq=False)
class Loop:
    header: Block
    blocks: set[Block]
    parent: Loop | None
    # The block that `continue` goes to: the only one that jumps back, and does nothing else.
    latch: Block | None
    hint: str | None


def is_plain_return(block: Block) -> bool:
    return (
        len(block.instructions) == 1
        and block.terminator.op is Op.RETURN
        and not block.terminator.operands
    )


def _is_convergent(block: Block) -> bool:
    return any(each.op in CONVERGENT for each in block.instructions)


def find_loops(dominators: Dominators) -> dict[Block, Loop]:
    """The innermost loop of each block that is in one."""
    sources = dominators.predecessors
    latches = {
        header: back
        for header in dominators.order
        if (back := [each for each in sources[header] if dominators.dominates(header, each)])
    }
    innermost: dict[Block, Loop] = {}
    for header, back in latches.items():  # outer loops come first
        blocks, todo = {header}, list(back)
        while todo:
            if (block := todo.pop()) not in blocks:
                blocks.add(block)
                todo += sources[block]
        jumps = [each.terminator for each in back]
        hint = next((each.detail for each in jumps if each.op is not Op.SWITCH), None)
        is_latch = len(back) == 1 and jumps[0].op is Op.JUMP and not _is_convergent(back[0])
        loop = Loop(header, blocks, innermost.get(header), back[0] if is_latch else None, hint)
        _absorb_exits(loop, dominators, innermost, set(latches))
        innermost.update(dict.fromkeys(loop.blocks, loop))
    return innermost


def _absorb_exits(
    loop: Loop, dominators: Dominators, innermost: dict[Block, Loop], headers: set[Block]
) -> None:
    """Take in the blocks that lead up to a `break` or a `return`, where that saves an exit.

    They are on no cycle, but left outside they would each be an exit of its own. A barrier
    stays outside: work-items that leave in different turns must reach it together.
    """
    inside = set(loop.blocks)

    def exits_of(block: Block) -> set[Block]:
        return {
            each for each in block.successors if each not in inside and not is_plain_return(each)
        }

    exits = {each for block in inside for each in exits_of(block)}
    usual, fewest, absorbed = exits_of(loop.header), len(exits), []
    while len(exits) > 1:
        candidates = [
            each
            for each in exits
            if innermost.get(each) is loop.parent
            and each not in headers
            and inside.issuperset(dominators.predecessors[each])
            and not _is_convergent(each)
        ]
        if not candidates:
            break
        block = min(candidates, key=lambda each: (each in usual, dominators.position[each]))
        inside.add(block)
        absorbed.append(block)
        exits = exits - {block} | exits_of(block)
        if len(exits) < fewest:
            fewest = len(exits)
            loop.blocks.update(absorbed)
            absorbed.clear()
