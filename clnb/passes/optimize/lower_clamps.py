"""Drop the clamps of indices that are provably in range, and make the rest a minimum.

A clamp hides an index's form from the driver, which then cannot merge neighbouring loads from
local memory.
"""

from __future__ import annotations

from clnb.ir.builder import Builder
from clnb.ir.ops import Op
from clnb.ir.rewriter import rewrite
from clnb.ir.values import Function, Instruction, Value
from clnb.passes.analysis.ranges import Ranges


def lower_clamps(function: Function) -> None:
    """Afterwards there is no CLAMP_INDEX, and no BOUNDED."""
    needless = _needless_clamps(function)

    def visit(instruction: Instruction, build: Builder) -> Value | None:
        if instruction.op is Op.BOUNDED or instruction in needless:
            return instruction.operands[0]
        if instruction.op is Op.CLAMP_INDEX:
            return build.glsl("UMin", *instruction.operands)
        return None

    rewrite(function, visit)


def _needless_clamps(function: Function) -> set[Instruction]:
    clamps = [each for each in function.instructions() if each.op is Op.CLAMP_INDEX]
    if not clamps:
        return set()
    ranges, needless = Ranges(function, [clamp.operands[0] for clamp in clamps]), set()
    for clamp in clamps:
        index, last = ranges.of_operands(clamp)
        if index[0] >= 0 and index[1] <= last[0]:
            needless.add(clamp)
    return needless
