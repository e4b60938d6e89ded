"""Turn the private arrays whose indices are all constants into plain values.

A driver does this too, but only after clnb has had to choose whether to merge work-items, and it
does not then see a minimum and a maximum in a swap.
"""

from __future__ import annotations

from collections.abc import Collection

from clnb.ir.graph import predecessors, reverse_postorder
from clnb.ir.ops import Op
from clnb.ir.values import Block, Constant, Function, Instruction, Value, Variable
from clnb.passes.context import Context
from clnb.passes.optimize.form_selects import form_selects
from clnb.passes.optimize.simplify import simplify

_MAX_CELLS_TIMES_BLOCKS = 200_000

Cell = tuple[Variable, int]


def promote_arrays(function: Function, context: Context) -> None:
    """Expects a simplified function with lowered clamps, and leaves it so."""
    cells: dict[Cell, None] = {}
    indexed: set[Variable] = set()
    for each in function.instructions():
        if each.operands and _is_private_array(variable := each.operands[0]):
            assert isinstance(variable, Variable)
            if cell := _cell(each):
                cells[cell] = None
            else:
                indexed.add(variable)
    cells = {cell: None for cell in cells if cell[0] not in indexed}
    if cells and len(cells) * len(function.blocks) <= _MAX_CELLS_TIMES_BLOCKS:
        context.promoted_elements += len(cells)
        _promote(function, cells)
        simplify(function)
        form_selects(function)
        simplify(function)


def _is_private_array(value: Value) -> bool:
    return (
        isinstance(value, Variable)
        and value.storage_class == "Function"
        and value.length is not None
        and not value.element.is_vector
    )


def _cell(access: Instruction) -> Cell | None:
    if access.op not in (Op.READ, Op.WRITE) or access.detail or len(access.operands) < 2:
        return None
    variable, index = access.operands[:2]
    if isinstance(variable, Variable) and isinstance(index, Constant):
        return variable, index.bits
    return None


def _promote(function: Function, cells: Collection[Cell]) -> None:
    """Leaves needless phis in loops' headers."""
    blocks = reverse_postorder(function.blocks[0])
    sources = predecessors(blocks)
    zeros: dict[Cell, Value] = {cell: Constant(cell[0].element, 0) for cell in cells}
    at_end: dict[Block, dict[Cell, Value]] = {}
    phis: list[tuple[Cell, Instruction]] = []
    replaced: dict[Value, Value] = {}
    for block in blocks:
        known = [at_end[each] for each in sources[block] if each in at_end]
        state = dict(known[0] if known else zeros)
        kept = []
        for cell in cells if len(sources[block]) > 1 else ():
            is_open = len(known) < len(sources[block])
            if is_open or any(each[cell] is not state[cell] for each in known):
                phi = Instruction(Op.PHI, cell[0].element, [], blocks=sources[block])
                state[cell] = phi
                phis.append((cell, phi))
                kept.append(phi)
        for each in block.instructions:
            if (place := _cell(each)) is None or place not in cells:
                kept.append(each)
            elif each.op is Op.READ:
                replaced[each] = state[place]
            else:
                state[place] = replaced.get(each.operands[2], each.operands[2])
        block.instructions, at_end[block] = kept, state
    for cell, phi in phis:
        phi.operands = [at_end[each][cell] for each in phi.blocks]
    for each in function.instructions():
        each.operands = [replaced.get(operand, operand) for operand in each.operands]
