"""Find what a lowered kernel needs, and its device lacks."""

from __future__ import annotations

from typing import NamedTuple

from clnb.errors import Location
from clnb.ir.ops import Op
from clnb.ir.types import F16, F64, I64
from clnb.ir.values import Function, Variable
from clnb.target import Target


class MissingFeature(NamedTuple):
    need: str
    vulkan_name: str
    advice: str
    location: Location | None = None


_TYPE_FEATURES = {
    F64: ("float64", MissingFeature("double precision", "shaderFloat64", "use float, as in 0.5f")),
    F16: ("float16", MissingFeature("half arithmetic", "shaderFloat16", "use vload_half")),
    I64: ("int64", MissingFeature("64-bit integers", "shaderInt64", "use int or uint")),
}
_ATOMICS = MissingFeature("64-bit atomics", "shaderBufferInt64Atomics", "use 32-bit atomics")
_SUBGROUPS = MissingFeature("sub-group functions", "subgroup operations", "use local memory")


def find_missing_feature(function: Function, target: Target) -> MissingFeature | None:
    """The first thing that a lowered function, or one that it calls, needs and the target lacks."""
    absent = {
        type: each for type, (name, each) in _TYPE_FEATURES.items() if not getattr(target, name)
    }
    if not absent and target.int64_atomics and target.subgroups:
        return None
    checked: set[Function] = set()

    def search(function: Function) -> MissingFeature | None:
        checked.add(function)
        for instruction in function.instructions():
            values = (instruction, *instruction.operands)
            types = [v.element if isinstance(v, Variable) else v.type for v in values]
            lanes = [lane for type in types for lane in type.lanes]
            missing = next((absent[lane] for lane in lanes if lane in absent), None)
            if instruction.op is Op.ATOMIC_ELEMENT and I64 in lanes and not target.int64_atomics:
                missing = missing or _ATOMICS
            elif instruction.op is Op.SUBGROUP and not target.subgroups:
                missing = _SUBGROUPS
            elif instruction.op is Op.CALL and instruction.callee not in checked:
                missing = missing or search(instruction.callee)
            if missing:
                return missing._replace(location=missing.location or instruction.location)
        return None

    return search(function)
