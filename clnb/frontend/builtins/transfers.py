"""vload, vstore, their half forms, and copies by a whole work-group."""

from __future__ import annotations

from clnb.frontend.builtins.entry import BuiltIn
from clnb.frontend.builtins.work_items import query
from clnb.frontend.importer import memory
from clnb.frontend.importer.call import Call, NoSuchOverload
from clnb.interface.data_types import built_in_type
from clnb.ir.ops import Access, Fence, Op
from clnb.ir.types import I16, I32, VOID
from clnb.ir.values import NULL, Value, i32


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


def _vload_half(call: Call, aligned: str) -> list[Value]:
    build, count = call.build, call.result.count
    halves = build.load(_halves(call, count, aligned), I16, count, Access(2))
    return [call.library("half_bits_to_float", ["uint"], build.resize(h, I32))[0] for h in halves]


def _vstore_half(call: Call, aligned: str, rounding: str | None) -> None:
    build, name, type = call.build, f"to_half_bits_{rounding or 'rte'}", call.parameters[0].name
    halves = [build.resize(call.library(name, [type], each)[0], I16) for each in call.args[0]]
    build.store(_halves(call, len(halves), aligned), halves, Access(2))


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


def _wait(call: Call) -> None:
    call.build.emit(Op.BARRIER, VOID, (), Fence(True, True))


def _prefetch(call: Call) -> None:
    """Only a hint, and Vulkan has no counterpart."""


BUILT_INS = (
    BuiltIn(r"vload\d+", "ip>N", _vload),
    BuiltIn(r"vstore\d+", "Nip>v", _vstore),
    BuiltIn(r"vload(a?)_half\d*", "ip>[fF]", _vload_half),
    BuiltIn(r"vstore(a?)_half\d*(?:_(rt[enpz]))?", "[fF]ip>v", _vstore_half),
    BuiltIn("async_work_group_(strided_)?copy", "ppii?p>p", _group_copy),
    BuiltIn("wait_group_events", "ip>v", _wait),
    BuiltIn("prefetch", "pi>v", _prefetch),
)
