"""vload, vstore, their half and bfloat16 forms, and copies by a whole work-group."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from clnb.frontend.builtins.entry import BuiltIn
from clnb.frontend.builtins.work_items import query
from clnb.frontend.importer import memory
from clnb.frontend.importer.call import Call, NoSuchOverload
from clnb.interface.data_types import built_in_type
from clnb.ir.ops import Access, Fence, Op
from clnb.ir.types import I16, I32, VOID
from clnb.ir.values import NULL, Constant, Value, i32


def _vload(call: Call) -> list[Value]:
    element, count = call.result.scalar, call.result.count
    at = call.build.pointer_add(call.scalar(1), call.scalar(0), element.size * count)
    return call.build.load(at, element, count, Access(element.size))


def _vstore(call: Call) -> None:
    values, size = call.args[0], call.scalar(0).type.size
    at = call.build.pointer_add(call.scalar(2), call.scalar(1), size * len(values))
    call.build.store(at, values, Access(size))


def _halves(call: Call, count: int, aligned: str) -> Value:
    slots = 4 if aligned and count == 3 else count
    return call.build.pointer_add(call.scalar(-1), call.scalar(-2), 2 * slots)


def _widen(call: Call, format: str, bits: Sequence[Value]) -> list[Value]:
    name = f"{format}_bits_to_float"
    return [call.library(name, ["uint"], call.build.resize(each, I32))[0] for each in bits]


def _narrow(call: Call, format: str, rounding: str | None = None) -> list[Value]:
    name, type = f"to_{format}_bits_{rounding or 'rte'}", call.parameters[0].name
    return [call.build.resize(call.library(name, [type], each)[0], I16) for each in call.args[0]]


def _vload_narrow(call: Call, aligned: str, format: str) -> list[Value]:
    count = call.result.count
    return _widen(
        call, format, call.build.load(_halves(call, count, aligned), I16, count, Access(2))
    )


def _vstore_narrow(call: Call, aligned: str, format: str, rounding: str | None) -> None:
    bits = _narrow(call, format, rounding)
    call.build.store(_halves(call, len(bits), aligned), bits, Access(2))


def _from_bits(call: Call, format: str) -> list[Value]:
    return _widen(call, format, call.args[0])


def _group_copy(call: Call, strided: str | None) -> list[Value]:
    """Work-items share the copy out, and it is complete at the barrier of wait_group_events."""
    build, (target, source) = call.build, (call.scalar(0), call.scalar(1))
    element = built_in_type(str(call.parameters[0]).removesuffix("*"))
    if element is None:
        raise NoSuchOverload
    stride = build.resize(call.scalar(3) if strided else i32(1), build.function.index_type)
    is_gather = call.types[0].address_space == 3

    def copy_one(index: Value) -> None:
        spread = build.mul(build.resize(index, stride.type), stride)
        memory.copy(
            build,
            build.pointer_add(target, index if is_gather else spread, element.size),
            build.pointer_add(source, spread if is_gather else index, element.size),
            i32(element.size),
            Access(element.size, is_copy=True),
            overlaps=False,
        )

    own, step = query(build, "local_linear_id"), query(build, "local_linear_size")
    build.for_range(own, build.resize(call.scalar(2), I32), step, copy_one)
    return [NULL]


def _box_copy(call: Call, rank: str) -> list[Value]:
    """Lines of elements, and in three dimensions planes of lines."""
    build, axes = call.build, int(rank)
    if len(call.args) != 4 + 3 * axes:
        raise NoSuchOverload
    target, source = call.scalar(0), call.scalar(2)
    target_start, source_start, size, *rest = (
        build.resize(arg[0], build.function.index_type) for arg in (call.args[1], *call.args[3:-1])
    )
    counts = [build.resize(each, I32) for each in rest[:axes]]
    one = Constant(size.type, 1)
    source_steps, target_steps = [one, *rest[axes : 2 * axes - 1]], [one, *rest[2 * axes - 1 :]]

    def copy_one(index: Value) -> None:
        source_at, target_at = source_start, target_start
        for count, source_step, target_step in zip(counts, source_steps, target_steps, strict=True):
            along = build.resize(build.binary(Op.UREM, index, count), size.type)
            source_at = build.add(source_at, build.mul(along, source_step))
            target_at = build.add(target_at, build.mul(along, target_step))
            index = build.binary(Op.UDIV, index, count)
        # The pointers are void*, so nothing is promised of their alignment.
        memory.copy(
            build,
            build.pointer_add(target, build.mul(target_at, size)),
            build.pointer_add(source, build.mul(source_at, size)),
            size,
            Access(1, is_copy=True),
            overlaps=False,
        )

    own, step = query(build, "local_linear_id"), query(build, "local_linear_size")
    build.for_range(own, reduce(build.mul, counts), step, copy_one)
    return [NULL]


def _wait(call: Call) -> None:
    call.build.emit(Op.BARRIER, VOID, (), Fence(True, True))


def _prefetch(call: Call) -> None:
    """Only a hint, and Vulkan has no counterpart."""


BUILT_INS = (
    BuiltIn(r"vload\d+", "ip>N", _vload),
    BuiltIn(r"vstore\d+", "Nip>v", _vstore),
    BuiltIn(r"vload(a?)_(half|bfloat16)\d*", "ip>[fF]", _vload_narrow),
    BuiltIn(r"vstore(a?)_(half|bfloat16)\d*(?:_(rt[enpz]))?", "[fF]ip>v", _vstore_narrow),
    BuiltIn(r"intel_convert_as_(bfloat16)\d*_float\d*", "[iI]>[fF]", _from_bits),
    BuiltIn(r"intel_convert_(bfloat16)\d*_as_ushort\d*", "[fF]>[iI]", _narrow),
    BuiltIn(r"async_work_group_copy_([23])D\1D", "pipi+p>p", _box_copy),
    BuiltIn("async_work_group_copy_fence", "i>v", _wait),
    BuiltIn("async_work_group_(strided_)?copy", "ppii?p>p", _group_copy),
    BuiltIn("wait_group_events", "ip>v", _wait),
    BuiltIn("prefetch", "pi>v", _prefetch),
)
