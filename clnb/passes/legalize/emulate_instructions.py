"""Build integer dot products and clustered reductions from what every device has."""

from __future__ import annotations

from functools import reduce

from clnb.ir.builder import Builder
from clnb.ir.ops import GroupOperation, Op, Query
from clnb.ir.reductions import identity
from clnb.ir.rewriter import rewrite_where
from clnb.ir.types import I32, I64
from clnb.ir.values import Function, Instruction, Value, i32
from clnb.target import Target


def emulate_instructions(function: Function, target: Target) -> None:
    """Afterwards only those that the target has are left. It asks for sub-group ids."""

    def is_missing(instruction: Instruction) -> bool:
        if instruction.op is Op.PACKED_DOT:
            return "shaderIntegerDotProduct" not in target.instructions
        detail = instruction.detail
        if not isinstance(detail, GroupOperation) or not detail.cluster_size:
            return False
        is_too_wide = instruction.type is I64 and (target.is_metal or not target.int64)
        return is_too_wide or "VK_SUBGROUP_FEATURE_CLUSTERED_BIT" not in target.instructions

    rewrite_where(function, is_missing, _emulated)


def _emulated(instruction: Instruction, build: Builder) -> Value:
    emulate = _dot if instruction.op is Op.PACKED_DOT else _clustered
    return emulate(build, instruction)


def _bytes(build: Builder, word: Value, sign: str) -> list[Value]:
    shift = Op.ASHR if sign == "s" else Op.LSHR
    return [build.binary(shift, build.shl(word, up), 24) for up in (24, 16, 8, 0)]


def _dot(build: Builder, dot: Instruction) -> Value:
    left, right, *rest = dot.operands
    products = map(build.mul, _bytes(build, left, dot.name[0]), _bytes(build, right, dot.name[1]))
    total = reduce(build.add, products)  # which cannot overflow
    if not rest:
        return total
    if dot.name == "uu":
        return build.add(total, build.glsl("UMin", *rest, build.invert(total)))
    highest = build.sub(i32(2**31 - 1), build.glsl("SMax", total, i32(0)))
    lowest = build.sub(i32(-(2**31)), build.glsl("SMin", total, i32(0)))
    return build.add(total, build.glsl("SMax", build.glsl("SMin", *rest, highest), lowest))


def _clustered(build: Builder, reduction: Instruction) -> Value:
    """One whole reduction for each cluster. Shuffles would read from inactive work-items."""
    (value,), (name, _, size) = reduction.operands, reduction.detail_as(GroupOperation)
    lane, width = (
        build.emit(Op.WORK_ITEM, I32, (), Query(each))
        for each in ("sub_group_local_id", "max_sub_group_size")
    )

    def one_cluster(first: Value, result: Value) -> list[Value]:
        is_own = build.compare("eq", build.bit_and(lane, -size), first)
        share = build.select(is_own, value, identity(name, value.type))
        total = build.emit(Op.SUBGROUP, value.type, (share,), GroupOperation(name, "Reduce"))
        return [build.add(first, size), build.select(is_own, total, result)]

    state = [i32(0), value]
    return build.loop(state, lambda first, _: build.compare("ult", first, width), one_cluster)[1]
