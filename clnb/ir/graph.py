"""Questions about a function's control-flow graph. Nothing here recurses."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from clnb.ir.values import Block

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


class Dominators:
    """The dominator tree, by Cooper, Harvey and Kennedy's iteration."""

    def __init__(self, entry: Block) -> None:
        self.order = reverse_postorder(entry)
        self.position = {block: index for index, block in enumerate(self.order)}
        self.predecessors = predecessors(self.order)
        self.parent = {entry: entry}
        changed = True
        while changed:
            changed = False
            for block in self.order[1:]:
                # Last first: walking up from the deepest passes the others on the way.
                known = [each for each in self.predecessors[block] if each in self.parent]
                parent = known.pop()
                for other in reversed(known):
                    parent = self._common(parent, other)
                if self.parent.get(block) is not parent:
                    self.parent[block], changed = parent, True
        self._spans = self._number_subtrees()

    def _common(self, one: Block, other: Block) -> Block:
        while one is not other:
            if self.position[one] > self.position[other]:
                one = self.parent[one]
            else:
                other = self.parent[other]
        return one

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

    def dominates(self, one: Block, other: Block) -> bool:
        return self._spans[other].start in self._spans[one]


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
