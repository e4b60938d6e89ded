"""Build the sub-group functions that a device lacks from shuffles of words.

Those are all on 64-bit integers, where it has none. Metal's take none either, and it scans only
sums and products.
"""

from __future__ import annotations

from clnb.ir.builder import Builder
from clnb.ir.ops import GroupOperation, Op, Query
from clnb.ir.reductions import combine, identity
from clnb.ir.rewriter import rewrite_where
from clnb.ir.types import I32, I64
from clnb.ir.values import TRUE, Function, Instruction, Value, i32
from clnb.target import Target

_NO_LANE = -1
_TAKES_LANE_IF = {"InclusiveScan": "ule", "ExclusiveScan": "ult"}


def expand_sub_groups(function: Function, target: Target) -> None:
    """It asks for the lane's id, so comes before work-item functions are lowered."""

    def is_missing(instruction: Instruction) -> bool:
        if instruction.op is not Op.SUBGROUP:
            return False
        if instruction.type is I64 and (target.is_metal or not target.int64):
            return True
        operation = instruction.detail_as(GroupOperation)
        is_arithmetic = operation.name.endswith(("Add", "Mul"))
        return target.is_metal and operation.scan in _TAKES_LANE_IF and not is_arithmetic

    rewrite_where(function, is_missing, _expanded)


def _expanded(instruction: Instruction, build: Builder) -> Value:
    operation = instruction.detail_as(GroupOperation)
    expand = _lane_by_lane if operation.scan else _shuffle
    return expand(build, operation, *instruction.operands)


def _shuffle(build: Builder, operation: GroupOperation, value: Value, *others: Value) -> Value:
    words = build.reinterpret([value], [I32, I32]) if value.type is I64 else [value]
    moved = [build.emit(Op.SUBGROUP, each.type, (each, *others), operation) for each in words]
    return build.reinterpret(moved, [value.type])[0]


def _lane_by_lane(build: Builder, operation: GroupOperation, value: Value) -> Value:
    """Visit the active lanes in order. Any of the others may have left, and cannot be read."""
    own = build.emit(Op.WORK_ITEM, I32, (), Query("sub_group_local_id"))

    def lowest(lane: Value) -> Value:
        return build.emit(Op.SUBGROUP, I32, (lane,), GroupOperation("UMin", "Reduce"))

    def add_lane(lane: Value, total: Value) -> list[Value]:
        theirs = _shuffle(build, GroupOperation("Shuffle"), value, lane)
        relation = _TAKES_LANE_IF.get(operation.scan or "")
        counts = build.compare(relation, lane, own) if relation else TRUE
        total = build.select(counts, combine(build, operation.name, total, theirs), total)
        return [lowest(build.select(build.compare("ugt", own, lane), own, i32(_NO_LANE))), total]

    start = [lowest(own), identity(operation.name, value.type)]
    return build.loop(start, lambda lane, _: build.compare("ne", lane, _NO_LANE), add_lane)[1]
