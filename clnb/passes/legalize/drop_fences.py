"""Keep fences from lavapipe 22, which takes each for a barrier, and so loses work.

It runs on a CPU, where its atomics are ordered in any case.
"""

from __future__ import annotations

from clnb.ir.ops import Atomic, Op
from clnb.ir.values import Function


def drop_fences(function: Function) -> None:
    """Afterwards there is no FENCE, and every atomic is relaxed."""
    for block in function.blocks:
        block.instructions = [each for each in block.instructions if each.op is not Op.FENCE]
        for instruction in block.instructions:
            if isinstance(instruction.detail, Atomic):
                instruction.detail = instruction.detail._replace(is_ordered=False)
