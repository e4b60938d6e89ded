"""Within a block, reuse what was just loaded or stored, and drop stores that are overwritten.

A driver copies a helper into each of its callers before it does this itself, and it cannot remove
the check of an access. So an unrolled helper that works on a few words would cost it minutes.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

from clnb.ir.ops import EFFECTS, Access, Op
from clnb.ir.values import Block, Function, Instruction, RootKind, Value, constant_pointer
from clnb.passes.analysis.pointers import PointerAnalysis

_MAX_CELLS = 256  # that are remembered of one memory
_NO_ACCESS = (Op.KEEP, Op.MARK)


@dataclass
class _Cell:
    value: Value
    # Never the first access to the cell, which stays so that a fault is reported at its line.
    unread_store: Instruction | None = None


def forward_accesses(function: Function) -> None:
    """Expects pointers that are not yet lowered."""
    pointers = PointerAnalysis(function)
    replaced: dict[Value, Value] = {}
    for block in function.blocks:
        _forward_in(block, pointers, replaced)
    for each in function.instructions() if replaced else ():
        each.operands = [_latest(operand, replaced) for operand in each.operands]


def _latest(value: Value, replaced: dict[Value, Value]) -> Value:
    while value in replaced:
        value = replaced[value]
    return value


def _memory(pointer: Value, pointers: PointerAnalysis) -> Hashable:
    """Equal for pointers that may meet, as any two buffers may. None if it is not known."""
    memories = {
        RootKind.BUFFER if root.kind is RootKind.BUFFER else root
        for root in pointers.roots(pointer)
    }
    return memories.pop() if len(memories) == 1 else None


def _forward_in(block: Block, pointers: PointerAnalysis, replaced: dict[Value, Value]) -> None:
    memories: dict[Hashable, dict[tuple[Value, int, int], _Cell]] = {}
    dropped: set[Instruction] = set()
    for access in block.instructions:
        op = access.op
        if op is not Op.LOAD and op is not Op.STORE:
            if op in EFFECTS and op not in _NO_ACCESS:
                memories.clear()
            continue
        memory = _memory(access.operands[0], pointers)
        detail = access.detail_as(Access)
        # The check of unset values follows a block copy as a whole.
        if memory is None or detail.volatile or detail.is_copy:
            memories.clear()
            continue
        value = access if op is Op.LOAD else access.operands[1]
        base, start = constant_pointer(access.operands[0])
        place, cells = (base, start, start + value.type.size), memories.setdefault(memory, {})
        known = cells.get(place)
        if known and op is Op.LOAD and known.value.type is value.type:
            replaced[access] = known.value
            dropped.add(access)
            continue
        if known and op is Op.STORE and known.unread_store:
            dropped.add(known.unread_store)
        for other in [each for each in cells if _may_overlap(each, place)]:
            cells[other].unread_store = None
            if op is Op.STORE:
                del cells[other]
        if len(cells) < _MAX_CELLS:
            cells[place] = _Cell(value, access if known and op is Op.STORE else None)
    block.instructions = [each for each in block.instructions if each not in dropped]


def _may_overlap(one: tuple[Value, int, int], other: tuple[Value, int, int]) -> bool:
    return one[0] is not other[0] or (one[1] < other[2] and other[1] < one[2])
