"""Work-item functions, barriers and fences."""

from __future__ import annotations

from functools import reduce

from clnb.frontend.builtins.entry import BuiltIn
from clnb.frontend.importer.call import Call, NoSuchOverload
from clnb.ir.builder import Builder
from clnb.ir.ops import Fence, GroupOperation, Op, Query
from clnb.ir.types import BOOL, I32, VOID
from clnb.ir.values import NULL, Constant, Instruction, Value, i32

# What each gives past the third dimension.
_BY_DIMENSION = {
    **dict.fromkeys(("global_id", "local_id", "group_id", "global_offset"), 0),
    **dict.fromkeys(("global_size", "local_size", "enqueued_local_size", "num_groups"), 1),
}
_SINGLE = (
    *("work_dim", "local_linear_id"),
    *("max_sub_group_size", "num_sub_groups", "sub_group_id", "sub_group_local_id"),
)
_DERIVED = ("global_linear_id", "sub_group_size", "enqueued_num_sub_groups")
_SPIRV_NAMES = {
    "GlobalInvocationId": "global_id",
    "LocalInvocationId": "local_id",
    "WorkgroupId": "group_id",
    "GlobalOffset": "global_offset",
    "GlobalSize": "global_size",
    "WorkgroupSize": "local_size",
    "EnqueuedWorkgroupSize": "enqueued_local_size",
    "NumWorkgroups": "num_groups",
    "WorkDim": "work_dim",
    "GlobalLinearId": "global_linear_id",
    "LocalInvocationIndex": "local_linear_id",
    "SubgroupSize": "sub_group_size",
    "SubgroupMaxSize": "max_sub_group_size",
    "NumSubgroups": "num_sub_groups",
    "NumEnqueuedSubgroups": "enqueued_num_sub_groups",
    "SubgroupId": "sub_group_id",
    "SubgroupLocalInvocationId": "sub_group_local_id",
}
_SCOPES = {0: "sub_group", 1: "work_group", 4: "sub_group"}  # by memory_scope; the rest is device


def query(build: Builder, name: str, dimension: int = 0) -> Value:
    if dimension > 2:
        return i32(_BY_DIMENSION[name])
    if name not in _DERIVED:
        return build.emit(Op.WORK_ITEM, I32, (), Query(name, dimension))
    if name == "enqueued_num_sub_groups":
        width = query(build, "max_sub_group_size")
        items = reduce(build.mul, (query(build, "enqueued_local_size", axis) for axis in range(3)))
        return build.binary(Op.UDIV, build.add(items, build.sub(width, 1)), width)
    if name == "sub_group_size":
        # Counted where the kernel starts: later, some of the work-items may be elsewhere.
        count = Instruction(
            Op.SUBGROUP, I32, [i32(1)], GroupOperation("IAdd", "Reduce"), build.location, ()
        )
        build.function.blocks[0].instructions.insert(0, count)
        return count
    total: Value = Constant(build.function.index_type, 0)
    for axis in (2, 1, 0):
        index = build.sub(query(build, "global_id", axis), query(build, "global_offset", axis))
        size = build.resize(query(build, "global_size", axis), total.type)
        total = build.add(build.mul(total, size), build.resize(index, total.type))
    return total


def _work_item(call: Call, name: str) -> list[Value]:
    build = call.build
    if name not in _BY_DIMENSION:
        value = query(build, name)
    elif not call.args:
        raise NoSuchOverload
    elif isinstance(dimension := call.scalar(0), Constant):
        value = query(build, name, dimension.bits)
    else:
        *answers, beyond = (query(build, name, axis) for axis in range(4))
        value = build.choose(dimension, answers, beyond)
    return [build.resize(value, call.result.scalar)]


def _spirv_work_item(call: Call, name: str) -> list[Value] | None:
    return _work_item(call, _SPIRV_NAMES[name])


def _fence(flags: Value, scope: str) -> Fence:
    bits = flags.bits if isinstance(flags, Constant) else 7
    return Fence(bool(bits & 1), bool(bits & 2), bool(bits & 4), scope)


def _barrier(call: Call, scope: str | None) -> None:
    if len(call.args) > 1:  # it may order memory further than it waits
        _work_item_fence(call)
    call.build.emit(Op.BARRIER, VOID, (), _fence(call.scalar(0), scope or "work_group"))


def _control_barrier(call: Call) -> None:
    is_sub_group = isinstance(scope := call.scalar(0), Constant) and scope.bits == 3
    fence = Fence(True, True, scope="sub_group" if is_sub_group else "work_group")
    call.build.emit(Op.BARRIER, VOID, (), fence)


def _mem_fence(call: Call) -> None:
    # Kernels that pass results between groups rely on this reaching the whole device.
    call.build.emit(Op.FENCE, VOID, (), _fence(call.scalar(0), "device"))


def _work_item_fence(call: Call) -> None:
    scope = call.scalar(-1)
    name = _SCOPES.get(scope.bits, "device") if isinstance(scope, Constant) else "device"
    call.build.emit(Op.FENCE, VOID, (), _fence(call.scalar(0), name))


def _points_into(call: Call, address_space: str) -> Value:
    return call.build.emit(Op.POINTS_INTO, BOOL, call.args[0], address_space)


def _to_address_space(call: Call, address_space: str) -> list[Value]:
    return [call.build.select(_points_into(call, address_space), call.scalar(0), NULL)]


def _get_fence(call: Call) -> list[Value]:
    return [call.build.select(_points_into(call, "local"), i32(1), i32(2))]


BUILT_INS = (
    BuiltIn(f"get_({'|'.join(_BY_DIMENSION)})", "i>i", _work_item),
    BuiltIn(f"get_({'|'.join((*_SINGLE, *_DERIVED))})", ">i", _work_item),
    BuiltIn(f"__spirv_BuiltIn({'|'.join(_SPIRV_NAMES)})", "i?>i", _spirv_work_item),
    BuiltIn("(?:(work_group|sub_group)_)?barrier", "ii?>v", _barrier),
    BuiltIn("__spirv_ControlBarrier", "iii>v", _control_barrier),
    BuiltIn("(?:read_|write_)?mem_fence", "i>v", _mem_fence),
    BuiltIn("atomic_work_item_fence", "iii>v", _work_item_fence),
    BuiltIn("(?:__)?to_(global|local|private)", "p>p", _to_address_space),
    BuiltIn("get_fence", "p>i", _get_fence),
)
