"""Questions about a function's control-flow graph. Nothing here recurses."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from clnb.ir.ops import Op
from clnb.ir.types import VOID
from clnb.ir.values import Block, Instruction

Successors = Callable[[Block], Sequence[Block]]


def _successors(block: Block) -> Sequence[Block]:
    return block.instructions[-1].blocks


def reverse_postorder(entry: Block, successors: Successors = _successors) -> list[Block]:
    """The reachable blocks, with a branch's first target before its second."""
    order, seen = [], {entry}
    stack = [(entry, reversed(successors(entry)))]
    while stack:
        for child in stack[-1][1]:
            if child not in seen:
                seen.add(child)
                stack.append((child, reversed(successors(child))))
                break
        else:
            order.append(stack.pop()[0])
    return order[::-1]


def predecessors(blocks: Sequence[Block]) -> dict[Block, list[Block]]:
    """The distinct predecessors of each block."""
    found: dict[Block, list[Block]] = {block: [] for block in blocks}
    for block in blocks:
        for successor in dict.fromkeys(block.successors):
            found[successor].append(block)
    return found


def _immediate_dominators(entry: Block, sources: dict[Block, list[Block]]) -> dict[Block, Block]:
    """Lengauer and Tarjan's method: simpler ones are quadratic on a long ladder of gotos."""
    number: dict[Block, int] = {}  # in depth-first order, and the index into each list below
    parent: list[int] = []
    stack = [(entry, 0)]
    while stack:
        block, reached_from = stack.pop()
        if block not in number:
            number[block] = len(parent)
            stack += [(each, len(parent)) for each in block.successors]
            parent.append(reached_from)
    blocks = list(number)
    semi, best = list(range(len(blocks))), list(range(len(blocks)))
    ancestor, dominator = list(parent), list(parent)
    waiting: list[list[int]] = [[] for _ in blocks]

    def least_on_path(node: int, last_unlinked: int) -> int:
        path = [node]
        while ancestor[path[-1]] > last_unlinked:
            path.append(ancestor[path[-1]])
        for each in reversed(path[:-1]):
            above = ancestor[each]
            if semi[best[above]] < semi[best[each]]:
                best[each] = best[above]
            ancestor[each] = ancestor[above]
        return best[node]

    for node in reversed(range(len(blocks))):
        for each in waiting[node]:
            least = least_on_path(each, node)
            dominator[each] = least if semi[least] < node else node
        for source in sources[blocks[node]]:
            other = number[source]
            semi[node] = min(
                semi[node], other if other <= node else semi[least_on_path(other, node)]
            )
        waiting[semi[node]].append(node)
    for node in range(1, len(blocks)):
        if dominator[node] != semi[node]:
            dominator[node] = dominator[dominator[node]]
    return {block: blocks[index] for block, index in zip(blocks, dominator, strict=True)}


class Dominators:
    """The dominator tree. The entry is its own parent."""

    def __init__(self, entry: Block) -> None:
        self.order = reverse_postorder(entry)
        self.position = {block: index for index, block in enumerate(self.order)}
        self.predecessors = predecessors(self.order)
        self.parent = _immediate_dominators(entry, self.predecessors)
        self._spans = self._number_subtrees()

    def _number_subtrees(self) -> dict[Block, range]:
        sizes = dict.fromkeys(self.order, 1)
        for block in reversed(self.order[1:]):
            sizes[self.parent[block]] += sizes[block]
        entry = self.order[0]
        spans, free = {entry: range(sizes[entry])}, {entry: 1}
        for block in self.order[1:]:
            start = free[self.parent[block]]
            free[self.parent[block]] += sizes[block]
            spans[block], free[block] = range(start, start + sizes[block]), start + 1
        return spans

    def only_entry(self, block: Block) -> Block | None:
        """The one predecessor by which the block is entered, not counting its own loop's."""
        entries = [each for each in self.predecessors[block] if not self.dominates(block, each)]
        return entries[0] if len(entries) == 1 else None

    def dominates(self, one: Block, other: Block) -> bool:
        return self._spans[other].start in self._spans[one]


def post_dominators(blocks: Sequence[Block], exit: Block) -> dict[Block, Block]:
    """The nearest block that all paths from each one to the exit pass, for those that have any."""
    mirrors = {block: Block() for block in blocks}
    for block, sources in predecessors(blocks).items():
        targets = [mirrors[each] for each in sources]
        mirrors[block].instructions = [Instruction(Op.JUMP, VOID, [], blocks=targets)]
    originals = {mirror: block for block, mirror in mirrors.items()}
    parents = Dominators(mirrors[exit]).parent
    return {originals[block]: originals[parent] for block, parent in parents.items()}


def cycles(blocks: Iterable[Block], cut: Block | None = None) -> list[list[Block]]:
    """The strongly connected components that hold a cycle, ignoring edges into `cut`."""
    members = dict.fromkeys(blocks)
    members.pop(cut, None)  # type: ignore[arg-type]
    inside = {block: [s for s in block.successors if s in members] for block in members}
    incoming: dict[Block, list[Block]] = {block: [] for block in members}
    for block, successors in inside.items():
        for successor in successors:
            incoming[successor].append(block)

    # Kosaraju: in reverse postorder, what reaches a block and is still free is its component.
    start = Block()
    inside[start] = list(members)
    found = []
    for leader in reverse_postorder(start, inside.__getitem__)[1:]:
        if leader not in members:
            continue
        del members[leader]
        component = [leader]
        for block in component:
            for other in incoming[block]:
                if other in members:
                    del members[other]
                    component.append(other)
        if len(component) > 1 or leader in inside[leader]:
            found.append(component)
    return found
