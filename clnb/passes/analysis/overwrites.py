"""List the stores from which a launch may show that it overwrites all of a buffer.

    if (x >= width || y >= height) return;
    out[y * width + x] = ...;

Each has an offset that is linear in the ids, and a formula for whether a work-item is sure to
make it. `runtime/launching/overwrites.py` does the rest.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from clnb.interface.obligations import ID_QUERIES, Formula, StoreObligation
from clnb.ir.graph import Dominators
from clnb.ir.ops import Op
from clnb.ir.values import Block, Root, RootKind
from clnb.passes.analysis.pointers import PointerAnalysis
from clnb.passes.analysis.symbolic_ranges import Facts, SymbolicRanges

_MAX_PLACES = 16  # in all buffers together
_NOT_LINEAR = 2


def find_overwrites(
    dominators: Dominators, pointers: PointerAnalysis, ranges: SymbolicRanges, in_helpers: set[Root]
) -> list[StoreObligation]:
    """Expects a reducible graph. Only buffers that the kernel never reads are listed."""
    code = [(block, each) for block in dominators.order for each in block.instructions]
    reads = (each.operands[0] for _, each in code if each.op in (Op.LOAD, Op.ATOMIC))
    read = in_helpers | {root for pointer in reads for root in pointers.roots(pointer)}
    nothing_known = Facts()
    places: dict[tuple[int, int, int], set[Block]] = defaultdict(set)
    for block, store in code:
        if store.op is not Op.STORE or len(places) >= _MAX_PLACES:
            continue
        pointer, value = store.operands
        pointee, roots = pointers[pointer], pointers.roots(pointer)
        if pointee.is_address or len(pointee.roots) != 1:
            continue
        for root in roots:
            if root.kind is RootKind.BUFFER and root.ordinal is not None and root not in read:
                offset = ranges.of(pointer, nothing_known)
                places[root.ordinal, offset, value.type.size].add(block)
    degrees = _degrees(list(ranges.formulas)) if places else []
    return [
        StoreObligation(ordinal, offset, size, _is_sure(blocks, dominators, ranges, nothing_known))
        for (ordinal, offset, size), blocks in places.items()
        if degrees[offset] < _NOT_LINEAR
    ]


def _degrees(formulas: Sequence[Formula]) -> list[int]:
    """Of each as a polynomial in the ids, modulo 2**32."""
    degrees: list[int] = []
    for formula in formulas:
        operands = [degrees[each] for each in formula.operands]
        if formula.op == "query":
            degree = int(formula.name in ID_QUERIES)
        elif formula.op == "MUL":
            degree = sum(operands)
        else:
            degree = max(operands, default=0)
        keeps_lines = formula.op in ("query", "sum", "MUL", "TRUNC", "ZEXT", "SEXT")
        is_linear = not degree or (keeps_lines and formula.bits >= 32)
        degrees.append(min(degree, _NOT_LINEAR) if is_linear else _NOT_LINEAR)
    return degrees


def _is_sure(
    stores: set[Block], dominators: Dominators, ranges: SymbolicRanges, facts: Facts
) -> int:
    """The formula that is 1 if no way to a return avoids these blocks.

    Back edges are left out: where such a way takes one, there is a shorter way that does not.
    """
    yes, no = ranges.truth(True), ranges.truth(False)
    sure: dict[Block, int] = {}
    for block in reversed(dominators.order):
        last = block.terminator
        ways = [sure.get(each, yes) for each in last.blocks]
        if block in stores or not ways:
            sure[block] = yes if block in stores else no
        elif last.op is Op.BRANCH:
            sure[block] = ranges.choice(ranges.of_condition(last.operands[0], facts), *ways)
        else:
            sure[block] = ranges.any_of(ways)
    return sure[dominators.order[0]]
