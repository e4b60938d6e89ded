"""What one access does to the memory that it reaches."""

from __future__ import annotations

from typing import NamedTuple

from clnb.ir.ops import Access, Atomic, Op
from clnb.ir.types import VOID, Type, int_type
from clnb.ir.values import Instruction
from clnb.passes.analysis.pointers import MAX_ALIGN, Alignment, PointerAnalysis


class Use(NamedTuple):
    """One access to a root."""

    op: Op
    type: Type
    alignment: Alignment
    is_copy: bool = False
    is_volatile: bool = False
    operation: str = ""  # of an atomic

    @property
    def element(self) -> Type:
        """The widest scalar that the access is sure to be aligned to."""
        lane = self.type.lanes[0]
        return lane if lane.size <= self.alignment.bytes else int_type(8 * self.alignment.bytes)

    @property
    def action(self) -> str:
        return {Op.LOAD: "read", Op.STORE: "write"}.get(self.op, "atomic")


def describe_use(access: Instruction, pointers: PointerAnalysis) -> Use:
    alignment = pointers[access.operands[0]].alignment
    if access.op is Op.ATOMIC:
        type = access.operands[1].type if access.type is VOID else access.type
        operation = access.detail_as(Atomic).operation
        return Use(access.op, type, alignment.promised(type.size), operation=operation)
    type = access.type if access.op is Op.LOAD else access.operands[1].type
    align, is_volatile, is_copy = access.detail_as(Access)
    return Use(access.op, type, alignment.promised(align), is_copy, is_volatile)


def promised_alignment(access: Instruction, pointers: PointerAnalysis) -> int | None:
    """The alignment that an access needs, if only the source vouches for it."""
    is_atomic = access.op is Op.ATOMIC
    align = (
        describe_use(access, pointers).type.size if is_atomic else access.detail_as(Access).align
    )
    promised = min(align, MAX_ALIGN)
    return promised if pointers[access.operands[0]].alignment.bytes < promised else None
