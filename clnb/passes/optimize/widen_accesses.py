"""Join the loads, and the stores, of neighbouring elements of a buffer into ones of vectors.

    a[4*i], a[4*i + 1], a[4*i + 2], a[4*i + 3]   ->   the four lanes of a4[i]

A binding's size is a multiple of 16 bytes, so such a vector is all inside it or all outside.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from clnb.ir.builder import Builder
from clnb.ir.graph import reverse_postorder
from clnb.ir.ops import EFFECTS, Op
from clnb.ir.rewriter import REMOVED, rewrite
from clnb.ir.types import I32, VOID, Type, vector
from clnb.ir.values import Block, Function, Instruction, Value, Variable
from clnb.passes.analysis.linear import LinearForms, Terms
from clnb.passes.analysis.pointers import MAX_ALIGN


def is_scalar_buffer(value: Value) -> bool:
    return (
        isinstance(value, Variable)
        and value.storage_class == "StorageBuffer"
        and value.length == 0
        and not value.element.is_vector
        and "Coherent" not in value.decorations
    )


def widen_accesses(function: Function) -> None:
    """Expects shared values, so that no element is loaded twice."""
    blocks = reverse_postorder(function.blocks[0])
    forms = LinearForms((each for b in blocks for each in b.instructions), distributes=True)
    groups: dict[Instruction, list[Instruction]] = {}  # each member's, in the order of their lanes
    for block in blocks:
        for run in _runs(block):
            for group in _whole_vectors(run, forms):
                groups |= dict.fromkeys(group, group)
    views: dict[tuple[Value, Type], Variable] = {}
    lanes: dict[Instruction, Value] = {}
    seen: set[Instruction] = set()

    def visit(access: Instruction, build: Builder) -> Value | None:
        if access not in groups:
            return None
        group, (buffer, index, *_) = groups[access], access.operands
        seen.add(access)
        # Loads are made with the first of them, and stores with the last.
        if access.op is Op.READ and access in lanes:
            return lanes[access]
        if access.op is Op.WRITE and not seen.issuperset(group):
            return REMOVED
        assert isinstance(buffer, Variable)
        type = vector(buffer.element, len(group))
        view = views.setdefault((buffer, type), replace(buffer, element=type))
        place = view, build.lshr(index, len(group).bit_length() - 1)
        if access.op is Op.WRITE:
            build.emit(Op.WRITE, VOID, (*place, build.pack([each.operands[2] for each in group])))
            return REMOVED
        lanes.update(zip(group, build.unpack(build.emit(Op.READ, type, place)), strict=True))
        return lanes[access]

    if groups:
        rewrite(function, visit)
        _mark_aliases(function)


def _runs(block: Block) -> Iterator[list[Instruction]]:
    """Loads with no effect between them, and stores with no other access between them."""
    run: list[Instruction] = []
    for each in block.instructions:
        is_access = each.op in (Op.READ, Op.WRITE) and is_scalar_buffer(each.operands[0])
        is_other_load = each.op is Op.READ and not is_access
        are_stores = bool(run) and run[0].op is Op.WRITE
        if is_access and run and each.op is run[0].op:
            continues = not are_stores or each.operands[0] is run[0].operands[0]
        else:
            continues = not (is_access or each.op in EFFECTS or (are_stores and is_other_load))
        if not continues:
            yield run
            run = []
        if is_access and not each.detail and each.operands[1].type is I32:
            run.append(each)


def _whole_vectors(run: list[Instruction], forms: LinearForms) -> Iterator[list[Instruction]]:
    rows: dict[tuple[Value, Terms], dict[int, Instruction]] = defaultdict(dict)
    for each in run:
        terms, constant, _ = forms[each.operands[1]]
        rows[each.operands[0], terms][constant] = each
    # Stores may change places only if no two of them can be to the same element.
    if run and run[0].op is Op.WRITE and [len(row) for row in rows.values()] != [len(run)]:
        return
    for (buffer, terms), row in rows.items():
        assert isinstance(buffer, Variable)
        for width in (4, 2):
            if width * buffer.element.size > MAX_ALIGN or any(n % width for _, n in terms):
                continue
            for first in sorted(row):
                if first % width == 0 and all(first + lane in row for lane in range(width)):
                    yield [row.pop(first + lane) for lane in range(width)]


def _mark_aliases(function: Function) -> None:
    views: dict[object, dict[Variable, None]] = defaultdict(dict)
    for each in function.instructions():
        if each.operands and isinstance(view := each.operands[0], Variable) and view.binding:
            views[view.binding][view] = None
    for same in views.values():
        for view in same if len(same) > 1 else ():
            if view.storage_class == "StorageBuffer" and "NonWritable" not in view.decorations:
                kept = (each for each in view.decorations if each not in ("Restrict", "Aliased"))
                view.decorations = (*kept, "Aliased")
