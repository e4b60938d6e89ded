"""Read a loop's bound once, where it comes from a buffer that nothing writes.

    for (k = start[i]; k < start[i + 1]; k++)

NVIDIA's driver reads `start[i + 1]` on every turn, and so cannot unroll the loop either.
"""

from __future__ import annotations

from clnb.ir.folding import FOLDERS
from clnb.ir.graph import Dominators
from clnb.ir.ops import Op
from clnb.ir.values import Function, Instruction, Variable


def _is_constant_memory(instruction: Instruction) -> bool:
    if instruction.op is not Op.READ or instruction.detail:
        return False
    variable = instruction.operands[0]
    return isinstance(variable, Variable) and "NonWritable" in variable.decorations


def hoist_loads(function: Function) -> None:
    """Only from a loop's header: that runs at least once, so no load is added."""
    if not any(map(_is_constant_memory, function.instructions())):
        return
    dominators = Dominators(function.blocks[0])
    for header in dominators.order[1:]:
        before = dominators.parent[header]
        is_loop = any(
            dominators.dominates(header, each) for each in dominators.predecessors[header]
        )
        if not is_loop or before.terminator.op is not Op.JUMP:
            continue
        varying, moved = set(header.instructions), []
        for instruction in header.instructions:
            is_movable = instruction.op in FOLDERS or _is_constant_memory(instruction)
            if is_movable and varying.isdisjoint(instruction.operands):
                varying.remove(instruction)
                moved.append(instruction)
        header.instructions = [each for each in header.instructions if each in varying]
        before.instructions[-1:-1] = moved
