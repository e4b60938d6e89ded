"""Give each loop one entry, without copying a block."""

from __future__ import annotations

from collections import defaultdict

from clnb.ir.graph import Dominators, cycles, reverse_postorder
from clnb.ir.ops import Cases, Op
from clnb.ir.types import I32, VOID
from clnb.ir.values import Block, Function, Instruction, Variable, i32
from clnb.passes.analysis.loops import is_convergent
from clnb.passes.legalize.demote import read, write

_MAX_LOOP_DEPTH = 10


def make_reducible(function: Function) -> None:
    """Expects no phis. A loop with several entries gets a new header that switches to them.

    Only one entry's back edges go through that header. Cycles through the others become inner
    loops, so work-items that go round those still meet again before the outer loop turns.

    Drivers limit nesting, so past a depth all inner loops turn through one header, unless
    work-items must meet in them.
    """
    dominators = Dominators(function.blocks[0])
    position, sources = dominators.position, dominators.predecessors
    backwards = [
        (source, block)
        for block in dominators.order
        for source in sources[block]
        if position[source] >= position[block]
    ]
    is_reducible = all(dominators.dominates(block, source) for source, block in backwards)
    if is_reducible and len(backwards) <= _MAX_LOOP_DEPTH:
        return
    todo = [(loop, 1) for loop in cycles(dominators.order)]
    while todo:
        loop, depth = todo.pop()
        members = set(loop)
        edges = {block: [s for s in sources[block] if s not in members] for block in loop}
        first = next(block for block in loop if edges[block])
        edges[first] = list(sources[first])
        if depth < _MAX_LOOP_DEPTH or any(map(is_convergent, loop)):
            todo += [(inner, depth + 1) for inner in cycles(loop, cut=first)]
        else:
            for block in loop:
                if block is not first:
                    edges[block] += [
                        s for s in sources[block] if s in members and position[s] >= position[block]
                    ]
        _add_header({block: edges[block] for block in loop if edges[block]}, sources)
    function.blocks = reverse_postorder(function.blocks[0])


def _add_header(entries: dict[Block, list[Block]], sources: dict[Block, list[Block]]) -> None:
    """Send the edges from these sources to these entries through one switch."""
    if len(entries) == 1:
        return
    header, selector = Block(), Variable("entry", "Function", I32)
    which, cases = read(selector), Cases(tuple(range(1, len(entries))))
    header.instructions = [which, Instruction(Op.SWITCH, VOID, [which], cases, None, list(entries))]
    detours: dict[Block, dict[Block, Block]] = defaultdict(dict)
    for index, (entry, diverted) in enumerate(entries.items()):
        for source in diverted:
            detours[source][entry] = edge = Block()
            jump = Instruction(Op.JUMP, VOID, [], blocks=[header])
            edge.instructions = [write(selector, i32(index)), jump]
        sources[entry] = [header, *(s for s in sources[entry] if entry not in detours.get(s, ()))]
    for source, edges in detours.items():
        source.terminator.blocks = [edges.get(each, each) for each in source.successors]
