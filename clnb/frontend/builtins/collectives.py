"""Functions that a whole sub-group or work-group computes together."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

from clnb.errors import compile_error
from clnb.frontend.builtins.entry import BuiltIn
from clnb.frontend.builtins.work_items import query
from clnb.frontend.importer.call import Call, NoSuchOverload
from clnb.ir.builder import Builder
from clnb.ir.ops import Access, Fence, GroupOperation, Op
from clnb.ir.reductions import combine, identity
from clnb.ir.types import BOOL, I32, VOID, Type
from clnb.ir.values import Constant, Root, RootKind, Value, i32

_SCANS = {"reduce": "Reduce", "scan_inclusive": "InclusiveScan", "scan_exclusive": "ExclusiveScan"}
_OPERATIONS = "(add|mul|min|max|(?:logical_)?(?:and|or|xor))"
_SHUFFLES = {
    # SPIR-V's Broadcast wants a constant index before version 1.5; Shuffle takes any.
    **{"broadcast": "Shuffle", "shuffle": "Shuffle", "shuffle_xor": "ShuffleXor"},
    "non_uniform_broadcast": "Shuffle",
    **{"shuffle_up": "ShuffleUp", "shuffle_down": "ShuffleDown"},
}
# No Vulkan device in use has larger groups, and the runtime allows none.
MAX_GROUP_SIZE = 1024


def _operation(call: Call, name: str) -> str:
    """SPIR-V's name for that operation on the call's first argument."""
    name = name.removeprefix("logical_").title()
    is_bitwise = name in ("And", "Or", "Xor")
    if call.scalar(0).type.is_float:
        if is_bitwise:
            raise NoSuchOverload
        return f"F{name}"
    if name in ("Min", "Max"):
        return ("S" if call.parameters[0].is_signed else "U") + name
    return ("Bitwise" if is_bitwise else "I") + name


def _combined(call: Call, name: str, combine_all: Callable[[Value, str], Value]) -> list[Value]:
    """A logical operation is the bitwise one, on the lowest bit alone."""
    build, value, operation = call.build, call.scalar(0), _operation(call, name)
    if not name.startswith("logical"):
        return [combine_all(value, operation)]
    truth = build.resize(build.compare("ne", value, 0), value.type)
    return [build.bit_and(combine_all(truth, operation), 1)]


def _vote(call: Call, name: str) -> list[Value]:
    condition = call.build.compare("ne", call.scalar(0), 0)
    return [
        call.truth(call.build.emit(Op.SUBGROUP, BOOL, (condition,), GroupOperation(name.title())))
    ]


def _widened(call: Call, value: Value, detail: GroupOperation, *rest: Value) -> Value:
    """A narrow integer goes in the top of a word, where the scans' identities fit it too."""
    build, type = call.build, value.type
    if not type.is_int or type.bits >= 32:
        return build.emit(Op.SUBGROUP, type, (value, *rest), detail)
    shift = 0 if detail.name == "IMul" else 32 - type.bits  # a product has its own low bits
    word = build.shl(build.resize(value, I32), shift)
    result = build.emit(Op.SUBGROUP, I32, (word, *rest), detail)
    return build.resize(build.lshr(result, shift), type)


def _shuffle(call: Call, name: str) -> list[Value]:
    return [
        _widened(call, each, GroupOperation(_SHUFFLES[name]), call.scalar(1))
        for each in call.args[0]
    ]


def _sub_group_scan(call: Call, scan: str, name: str) -> list[Value]:
    return _combined(call, name, lambda x, op: _widened(call, x, GroupOperation(op, _SCANS[scan])))


def _cluster_size(call: Call) -> int:
    size = call.scalar(-1)
    if not isinstance(size, Constant) or size.bits.bit_count() != 1:
        raise compile_error(f"the cluster size of {call.name} must be a constant power of two")
    return size.bits


def _clustered_reduce(call: Call, name: str) -> list[Value]:
    size = _cluster_size(call)
    return _combined(
        call, name, lambda x, op: _widened(call, x, GroupOperation(op, "ClusteredReduce", size))
    )


def _rotate(call: Call, clustered: str | None) -> list[Value]:
    """Sizes are powers of two, so only the low bits of the id change."""
    build, lane = call.build, query(call.build, "sub_group_local_id")
    size = i32(_cluster_size(call)) if clustered else query(build, "max_sub_group_size")
    low = build.sub(size, 1)
    moved = build.bit_and(build.add(lane, build.resize(call.scalar(1), I32, signed=True)), low)
    source = build.bit_or(build.bit_and(lane, build.invert(low)), moved)
    return [_widened(call, call.scalar(0), GroupOperation("Shuffle"), source)]


def _first_active_lane(build: Builder) -> Value:
    return build.emit(
        Op.SUBGROUP, I32, (query(build, "sub_group_local_id"),), GroupOperation("UMin", "Reduce")
    )


def _elect(call: Call) -> list[Value]:
    lane = query(call.build, "sub_group_local_id")
    return [call.truth(call.build.compare("eq", lane, _first_active_lane(call.build)))]


def _from_first_lane(call: Call) -> Value:
    return _widened(call, call.scalar(0), GroupOperation("Shuffle"), _first_active_lane(call.build))


def _broadcast_first(call: Call) -> list[Value]:
    return [_from_first_lane(call)]


def _all_equal(call: Call) -> list[Value]:
    build, own, first = call.build, call.scalar(0), _from_first_lane(call)
    is_float = own.type.is_float
    same = build.compare_floats("oeq", own, first) if is_float else build.compare("eq", own, first)
    return [call.truth(build.emit(Op.SUBGROUP, BOOL, (same,), GroupOperation("All")))]


# A ballot has one bit for each of up to 128 lanes, in four words. It is made of sums, so that
# it asks no more of a device than the scans do.


def _lanes_below(build: Builder, end: Value) -> list[Value]:
    words = []
    for start in range(0, 128, 32):
        count = build.sub(end, build.glsl("UMin", end, i32(start)))
        some = build.sub(build.shl(i32(1), build.bit_and(count, 31)), 1)
        words.append(build.select(build.compare("ult", count, 32), some, i32(-1)))
    return words


def _lane_mask(build: Builder, relation: str) -> list[Value]:
    lane, size = query(build, "sub_group_local_id"), query(build, "max_sub_group_size")
    start = {"eq": lane, "ge": lane, "gt": build.add(lane, 1)}.get(relation, i32(0))
    end = {"lt": lane, "ge": size, "gt": size}.get(relation, build.add(lane, 1))
    pairs = zip(_lanes_below(build, start), _lanes_below(build, end), strict=True)
    return [build.binary(Op.XOR, *pair) for pair in pairs]


def _mask(call: Call, relation: str) -> list[Value]:
    return _lane_mask(call.build, relation)


def _ballot(call: Call) -> list[Value]:
    build = call.build
    is_set = build.compare("ne", call.scalar(0), 0)
    words = [build.select(is_set, word, i32(0)) for word in _lane_mask(build, "eq")]
    return [
        build.emit(Op.SUBGROUP, I32, (word,), GroupOperation("IAdd", "Reduce")) for word in words
    ]


def _ballot_bit(call: Call) -> list[Value]:
    build, words = call.build, call.args[0]
    lane = call.scalar(1) if len(call.args) > 1 else query(build, "sub_group_local_id")
    word = build.choose(build.lshr(lane, 5), words, i32(0))
    return [build.bit_and(build.lshr(word, build.bit_and(lane, 31)), 1)]


def _ballot_summary(call: Call, name: str) -> list[Value]:
    build = call.build
    if name.endswith("scan"):
        end = build.add(query(build, "sub_group_local_id"), int(name == "inclusive_scan"))
    else:
        end = query(build, "max_sub_group_size")
    words = list(map(build.bit_and, call.args[0], _lanes_below(build, end)))
    if not name.startswith("find"):
        return [reduce(build.add, (build.emit(Op.BIT_COUNT, I32, (word,)) for word in words))]
    # An empty word gives -1, which loses to every lane in either comparison.
    find, best = ("FindILsb", "UMin") if name == "find_lsb" else ("FindUMsb", "SMax")
    lanes = [build.bit_or(build.glsl(find, word), 32 * n) for n, word in enumerate(words)]
    return [reduce(lambda a, b: build.glsl(best, a, b), lanes)]


class _Scratch:
    """Local memory for one value of each work-item, shared by all collectives of that size."""

    def __init__(self, call: Call, type: Type) -> None:
        self.build, self.type = call.build, type
        size = type.size
        root = Root(RootKind.LOCAL, "collective", "local", size * MAX_GROUP_SIZE, size)
        root.is_internal = True
        self.root = call.module.shared_root(root)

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


def _group_scan(call: Call, value: Value, operation: str, scan: str) -> Value:
    """Hillis and Steele's scan: each round adds the value from twice as far back."""
    build, scratch = call.build, _Scratch(call, value.type)
    own, count = query(build, "local_linear_id"), query(build, "local_linear_size")
    neutral = identity(operation, value.type)

    def behind(distance: Value) -> Value:
        index = build.sub(own, build.glsl("UMin", own, distance))
        return build.select(build.compare("uge", own, distance), scratch.read(index), neutral)

    def one_round(distance: Value, total: Value) -> list[Value]:
        total = combine(build, operation, behind(distance), total)
        scratch.publish(own, total)
        return [build.shl(distance, 1), total]

    scratch.publish(own, value)
    _, total = build.loop([i32(1), value], lambda d, _: build.compare("ult", d, count), one_round)
    if scan == "reduce":
        return scratch.read(build.sub(count, 1))
    return total if scan == "scan_inclusive" else behind(i32(1))


def _work_group_scan(call: Call, scan: str, name: str) -> list[Value]:
    return _combined(call, name, lambda x, operation: _group_scan(call, x, operation, scan))


def _work_group_vote(call: Call, name: str) -> list[Value]:
    vote = call.truth(call.build.compare("ne", call.scalar(0), 0))
    return [_group_scan(call, vote, "UMin" if name == "all" else "UMax", "reduce")]


def _work_group_broadcast(call: Call) -> list[Value]:
    build, scratch = call.build, _Scratch(call, call.result.scalar)
    scratch.publish(query(build, "local_linear_id"), call.scalar(0))
    index: Value = i32(0)
    for axis in reversed(range(len(call.args) - 1)):
        position = build.resize(call.scalar(axis + 1), I32)
        index = build.add(build.mul(index, query(build, "local_size", axis)), position)
    return [scratch.read(index)]


BUILT_INS = (
    BuiltIn("sub_group_(?:non_uniform_)?(all|any)", "i>i", _vote),
    BuiltIn(f"sub_group_({'|'.join(_SHUFFLES)})", "ai>a", _shuffle),
    BuiltIn(
        f"sub_group_(?:non_uniform_)?({'|'.join(_SCANS)})_{_OPERATIONS}", "n>n", _sub_group_scan
    ),
    BuiltIn(f"sub_group_clustered_reduce_{_OPERATIONS}", "ni>n", _clustered_reduce),
    BuiltIn("sub_group_(clustered_)?rotate", "nii?>n", _rotate),
    BuiltIn("sub_group_elect", ">i", _elect),
    BuiltIn("sub_group_broadcast_first", "n>n", _broadcast_first),
    BuiltIn("sub_group_non_uniform_all_equal", "n>i", _all_equal),
    BuiltIn("get_sub_group_(eq|ge|gt|le|lt)_mask", ">I", _mask),
    BuiltIn("sub_group_ballot", "i>I", _ballot),
    BuiltIn("sub_group_(?:inverse_ballot|ballot_bit_extract)", "Ii?>i", _ballot_bit),
    BuiltIn(
        "sub_group_ballot_(bit_count|inclusive_scan|exclusive_scan|find_lsb|find_msb)",
        "I>i",
        _ballot_summary,
    ),
    BuiltIn(f"work_group_({'|'.join(_SCANS)})_{_OPERATIONS}", "n>n", _work_group_scan),
    BuiltIn("work_group_(all|any)", "i>i", _work_group_vote),
    BuiltIn("work_group_broadcast", "ni{1,3}>n", _work_group_broadcast),
)
