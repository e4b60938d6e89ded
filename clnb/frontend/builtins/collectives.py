"""Functions that a whole sub-group or work-group computes together."""

from __future__ import annotations

from clnb.frontend.builtins.call import Call, lowers
from clnb.frontend.builtins.work_items import group_size, query
from clnb.ir.ops import Access, Fence, Op
from clnb.ir.types import BOOL, I32, VOID, Type
from clnb.ir.values import Constant, Root, RootKind, Value, float_constant, i32

_SCANS = {"reduce": "Reduce", "scan_inclusive": "InclusiveScan", "scan_exclusive": "ExclusiveScan"}
_SHUFFLES = {
    # SPIR-V's Broadcast wants a constant index before version 1.5; Shuffle takes any.
    **{"broadcast": "Shuffle", "shuffle": "Shuffle", "shuffle_xor": "ShuffleXor"},
    **{"shuffle_up": "ShuffleUp", "shuffle_down": "ShuffleDown"},
}
# No Vulkan device in use has larger groups, and the runtime allows none.
MAX_GROUP_SIZE = 1024


def _operation(call: Call, name: str) -> str:
    """SPIR-V's name for add, min or max of the call's first argument."""
    if call.scalar(0).type.is_float:
        return f"F{name.title()}"
    return "IAdd" if name == "add" else "US"[call.parameters[0].is_signed] + name.title()


@lowers("sub_group_(all|any)")
def _vote(call: Call, name: str) -> list[Value]:
    condition = call.build.compare("ne", call.scalar(0), 0)
    return [call.truth(call.build.emit(Op.SUBGROUP, BOOL, (condition,), (name.title(), None)))]


def _widened(call: Call, value: Value, detail: tuple[str, str | None], *rest: Value) -> Value:
    build, type = call.build, value.type
    if type.is_int and type.bits < 32:
        value = build.resize(value, I32, call.parameters[0].is_signed)
    result = build.emit(Op.SUBGROUP, value.type, (value, *rest), detail)
    return build.resize(result, type)


@lowers(f"sub_group_({'|'.join(_SHUFFLES)})")
def _shuffle(call: Call, name: str) -> list[Value]:
    return [_widened(call, each, (_SHUFFLES[name], None), call.scalar(1)) for each in call.args[0]]


@lowers(f"sub_group_({'|'.join(_SCANS)})_(add|min|max)")
def _sub_group_scan(call: Call, scan: str, name: str) -> list[Value]:
    return [_widened(call, call.scalar(0), (_operation(call, name), _SCANS[scan]))]


class _Scratch:
    """Local memory for one value of each work-item, shared by all collectives of that size."""

    def __init__(self, call: Call, type: Type) -> None:
        self.build, self.type = call.build, type
        size = type.size
        root = Root(RootKind.LOCAL, "collective", "local", size * MAX_GROUP_SIZE, size)
        self.root = call.reader.globals.roots.setdefault(f"collective {size}", root)

    def barrier(self) -> None:
        self.build.emit(Op.BARRIER, VOID, (), Fence(True, False))

    def read(self, index: Value) -> Value:
        at = self.build.pointer_add(self.root, index, self.type.size)
        return self.build.load(at, self.type, 1, Access(self.type.size))[0]

    def publish(self, index: Value, value: Value) -> None:
        """Wait for earlier readers, write, and wait for the other writers."""
        self.barrier()
        at = self.build.pointer_add(self.root, index, self.type.size)
        self.build.store(at, [value], Access(self.type.size))
        self.barrier()


def _identity(operation: str, type: Type) -> Constant:
    if operation in ("FMin", "FMax"):
        return float_constant(type, float("inf" if operation == "FMin" else "-inf"))
    top = 1 << type.bits - 1
    return Constant(type, {"UMin": -1, "SMin": top - 1, "SMax": top}.get(operation, 0))


def _group_scan(call: Call, value: Value, operation: str, scan: str) -> Value:
    """Hillis and Steele's scan: each round adds the value from twice as far back."""
    build, scratch = call.build, _Scratch(call, value.type)
    own, count = query(build, "local_linear_id"), group_size(build)
    identity = _identity(operation, value.type)

    def behind(distance: Value) -> Value:
        index = build.sub(own, build.glsl("UMin", own, distance))
        return build.select(build.compare("uge", own, distance), scratch.read(index), identity)

    def one_round(distance: Value, total: Value) -> list[Value]:
        pair = (behind(distance), total)
        if operation.endswith("Add"):
            total = build.emit(Op.ADD if total.type.is_int else Op.FADD, total.type, pair)
        else:
            total = build.glsl(operation.replace("F", "N"), *pair)
        scratch.publish(own, total)
        return [build.shl(distance, 1), total]

    scratch.publish(own, value)
    _, total = build.loop([i32(1), value], lambda d, _: build.compare("ult", d, count), one_round)
    if scan == "reduce":
        return scratch.read(build.sub(count, 1))
    return total if scan == "scan_inclusive" else behind(i32(1))


@lowers(f"work_group_({'|'.join(_SCANS)})_(add|min|max)")
def _work_group_scan(call: Call, scan: str, name: str) -> list[Value]:
    return [_group_scan(call, call.scalar(0), _operation(call, name), scan)]


@lowers("work_group_(all|any)")
def _work_group_vote(call: Call, name: str) -> list[Value]:
    vote = call.truth(call.build.compare("ne", call.scalar(0), 0))
    return [_group_scan(call, vote, "UMin" if name == "all" else "UMax", "reduce")]


@lowers("work_group_broadcast")
def _work_group_broadcast(call: Call) -> list[Value]:
    build, scratch = call.build, _Scratch(call, call.result.scalar)
    scratch.publish(query(build, "local_linear_id"), call.scalar(0))
    index: Value = i32(0)
    for axis in reversed(range(len(call.args) - 1)):
        position = build.resize(call.scalar(axis + 1), I32)
        index = build.add(build.mul(index, query(build, "local_size", axis)), position)
    return [scratch.read(index)]
