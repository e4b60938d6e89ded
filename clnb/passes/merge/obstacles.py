"""What a kernel may do that merging its work-items would change."""

from __future__ import annotations

from clnb.interface.instruments import BOUNDS_CHECKS, UNCHECKED
from clnb.ir.graph import cycles
from clnb.ir.ops import Access, Atomic, Fence, Op, Query
from clnb.ir.values import Function, Instruction
from clnb.passes.context import Context

_MAX_INSTRUCTIONS = 4000


def rule_out_merging(kernel: Function, context: Context) -> None:
    """Expects the kernel as it was imported, before the checks add atomics of their own."""
    if obstacle := _obstacle(kernel, context):
        context.merging = f"Not merged: {obstacle}."


def _obstacle(kernel: Function, context: Context) -> str | None:
    variant, instructions = context.variant, list(kernel.instructions())
    assert variant
    if context.options.merge_work_items in (0, 1):
        return "-merge-work-items turns it off"
    if context.options.merge_work_items is None and variant.most_merged == 1:
        return "the range is too small to keep the device busy with fewer invocations"
    if variant.instruments not in (UNCHECKED, BOUNDS_CHECKS):
        return "races and traces are about each work-item by itself"
    if variant.target.is_old_lavapipe:
        return "this driver cuts loops short, and that would go unnoticed"
    if len(instructions) > _MAX_INSTRUCTIONS:
        return "the kernel is too long to be copied"
    if variant.is_instrumented and any(not each.is_library for each in kernel.callees()):
        return "a helper that stayed a function shares the state of the checks"
    if any(each.op is Op.CALL_WITH_EFFECTS for each in instructions):
        return "a helper that stayed a function works on one work-item's memory or ids"
    if any(map(_sees_sub_groups, instructions)):
        return "sub-group functions would see the new grouping"
    used = kernel.users()
    has_loops = bool(cycles(kernel.blocks))
    for each in instructions:
        detail = each.detail
        is_ordered = each.op is Op.FENCE or (isinstance(detail, Atomic) and detail.is_ordered)
        is_volatile = isinstance(detail, Access) and detail.volatile
        if is_ordered or is_volatile or (each.op is Op.ATOMIC and has_loops and each in used):
            return "work-items may wait for each other through fences, atomics or volatile memory"
    return None


def _sees_sub_groups(instruction: Instruction) -> bool:
    detail = instruction.detail
    return (
        instruction.op is Op.SUBGROUP
        or (isinstance(detail, Query) and "sub_group" in detail.name)
        or (isinstance(detail, Fence) and detail.scope == "sub_group")
    )
