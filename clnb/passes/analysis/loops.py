"""The loops of a reducible graph, as the source would draw them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container
from dataclasses import dataclass
from heapq import heappop, heappush

from clnb.ir.graph import Dominators
from clnb.ir.ops import CONVERGENT, Op
from clnb.ir.values import Block, Constant, Instruction, Value, Variable


@dataclass(eq=False)
class Loop:
    header: Block
    blocks: set[Block]
    parent: Loop | None
    # The block that `continue` goes to: the only one that jumps back, and does nothing else.
    latch: Block | None
    hint: str | None

    def outwards(self) -> list[Loop]:
        """Itself, and then each loop around it."""
        nest = [self]
        while parent := nest[-1].parent:
            nest.append(parent)
        return nest


def is_plain_return(block: Block) -> bool:
    return (
        len(block.instructions) == 1
        and block.terminator.op is Op.RETURN
        and not block.terminator.operands
    )


def is_convergent(block: Block) -> bool:
    return any(each.op in CONVERGENT for each in block.instructions)


def is_buffer_load(instruction: Instruction) -> bool:
    """Once pointers are lowered."""
    variable = instruction.operands[0] if instruction.op is Op.READ else None
    return isinstance(variable, Variable) and variable.storage_class == "StorageBuffer"


def counts_up(loop: Loop) -> bool:
    """Whether the header ends in `if (k < limit)`, and each turn adds 1 to k. Such a loop ends."""
    branch = loop.header.terminator
    stays = [each in loop.blocks for each in branch.blocks]
    is_exit = branch.op is Op.BRANCH and stays == [True, False]
    return is_exit and is_count_test(branch.operands[0], loop)


def is_count_test(test: Value, loop: Loop) -> bool:
    """Whether it is `k < limit`, where each turn adds 1 to k, and the limit stays."""
    if not isinstance(test, Instruction) or test.op is not Op.ICMP or test.name[1:] != "lt":
        return False
    counter, limit = test.operands
    if not isinstance(counter, Instruction) or counter not in loop.header.phis:
        return False
    incoming = zip(counter.operands, counter.blocks, strict=True)
    return (
        counter.type.is_int
        and counter.type.bits >= 32
        and not any(limit in block.instructions for block in loop.blocks)
        and all(_is_one_more(value, counter) for value, source in incoming if source in loop.blocks)
    )


def _is_one_more(value: Value, counter: Value) -> bool:
    if not isinstance(value, Instruction) or value.op is not Op.ADD:
        return False
    left, right = value.operands
    return left is counter and isinstance(right, Constant) and right.bits == 1


def distinct_loops(innermost: dict[Block, Loop]) -> list[Loop]:
    """Each loop that `find_loops` found, once."""
    return list(dict.fromkeys(innermost.values()))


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
        hint = "dont_unroll" if any(each.detail == "dont_unroll" for each in jumps) else None
        is_latch = len(back) == 1 and jumps[0].op is Op.JUMP and not is_convergent(back[0])
        loop = Loop(header, blocks, innermost.get(header), back[0] if is_latch else None, hint)
        _absorb_exits(loop, dominators, innermost, latches)
        innermost.update(dict.fromkeys(loop.blocks, loop))
    return innermost


def _absorb_exits(
    loop: Loop, dominators: Dominators, innermost: dict[Block, Loop], headers: Container[Block]
) -> None:
    """Take in the blocks that lead up to a `break` or a `return`, where that saves an exit.

    They are on no cycle, but left outside they would each be an exit of its own. A barrier
    stays outside: work-items that leave in different turns must reach it together.
    """
    exits: Counter[Block] = Counter()  # how many of each one's predecessors are inside
    candidates: list[tuple[bool, int]] = []  # the header's own exit is the last to go

    def add_exits_of(block: Block) -> None:
        for each in dict.fromkeys(block.successors):
            if each in loop.blocks or is_plain_return(each):
                continue
            exits[each] += 1
            if (
                exits[each] == len(dominators.predecessors[each])
                and innermost.get(each) is loop.parent
                and each not in headers
                and not is_convergent(each)
            ):
                heappush(candidates, (each in usual, dominators.position[each]))

    usual = set(loop.header.successors)
    for block in loop.blocks:
        add_exits_of(block)
    fewest, absorbed = len(exits), []
    while len(exits) > 1 and candidates:
        block = dominators.order[heappop(candidates)[1]]
        absorbed.append(block)
        del exits[block]
        add_exits_of(block)
        if len(exits) < fewest:
            fewest = len(exits)
            loop.blocks.update(absorbed)
            absorbed.clear()
