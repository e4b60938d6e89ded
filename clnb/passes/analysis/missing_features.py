"""Find what a lowered kernel needs, and its target lacks."""

from __future__ import annotations

from typing import NamedTuple

from clnb.errors import Location
from clnb.ir.ops import Op
from clnb.ir.types import F16, F64, I64
from clnb.ir.values import Function, Variable
from clnb.target import Target


class MissingFeature(NamedTuple):
    field: str  # of the target
    location: Location | None = None


def find_missing_feature(function: Function, target: Target) -> MissingFeature | None:
    """The first thing that a lowered function, or one that it calls, needs and the target lacks."""
    types = (
        (F64, target.float64, "float64"),
        (F16, target.float16, "float16"),
        (I64, target.int64, "int64_atomics"),  # all else has been split into words
    )
    absent = {type: field for type, is_offered, field in types if not is_offered}
    if not absent and target.int64_atomics and target.subgroups:
        return None
    checked: set[Function] = set()

    def search(function: Function) -> MissingFeature | None:
        checked.add(function)
        unplaced = None
        for instruction in function.instructions():
            values = (instruction, *instruction.operands)
            used = [v.element if isinstance(v, Variable) else v.type for v in values]
            lanes = [lane for type in used for lane in type.lanes]
            missing = next((MissingFeature(absent[each]) for each in lanes if each in absent), None)
            if instruction.op is Op.ATOMIC_ELEMENT and I64 in lanes and not target.int64_atomics:
                missing = missing or MissingFeature("int64_atomics")
            elif instruction.op is Op.SUBGROUP and not target.subgroups:
                missing = MissingFeature("subgroups")
            elif instruction.op is Op.CALL and instruction.callee not in checked:
                missing = missing or search(instruction.callee)
            if not missing:
                continue
            missing = missing._replace(location=missing.location or instruction.location)
            # The variable of a value that a loop carries has no line of its own.
            is_carried = instruction.op is Op.READ and len(instruction.operands) == 1
            if missing.location and not is_carried:
                return missing
            unplaced = unplaced if unplaced and unplaced.location else missing
        return unplaced

    return search(function)
