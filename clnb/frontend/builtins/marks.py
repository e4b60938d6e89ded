"""Assertions, and the calls that the front end itself puts into LLVM's IR for the instruments."""

from __future__ import annotations

from clnb.frontend.builtins.entry import BuiltIn
from clnb.frontend.importer.call import Call, NoSuchOverload
from clnb.interface.checks import Site
from clnb.interface.marks import Mark, MarkKind
from clnb.ir.ops import Access, Op
from clnb.ir.types import I32, POINTER, VOID
from clnb.ir.values import FALSE, Constant, Value, i32


def _keep(call: Call) -> None:
    """A variable needs no keeping once LLVM is done."""
    if call.scalar(0).type is not POINTER:
        call.build.emit(Op.KEEP, VOID, call.args[0])


def _lane(call: Call) -> list[Value]:
    build, index, count, is_write = call.build, *(call.scalar(each) for each in range(3))
    assert isinstance(count, Constant)
    assert isinstance(is_write, Constant)
    site = Site("lane", build.location, "write" if is_write.bits else "read", lanes=count.bits)
    return [build.guard(index, build.compare("ult", index, count.bits), site)]


def _result(call: Call, name: str) -> list[Value]:
    site = Site("return", call.build.location, variable=name)
    return [call.build.guard(value, call.scalar(1), site) for value in call.args[0]]


def _assert(call: Call) -> None:
    """A trap is followed by `unreachable`, which ends the work-item even in an unchecked launch."""
    build, holds = call.build, call.scalar(0) if call.args else FALSE
    site = Site("assert", build.location, "assert" if call.args else "trap")
    build.emit(Op.KEEP, VOID, [build.guard(i32(0), holds, site)])


def _read_mark(call: Call) -> tuple[Mark, list[list[Value]]]:
    (number,), *operands = call.args
    if not isinstance(number, Constant) or number.bits >= len(call.module.marks):
        raise NoSuchOverload
    return call.module.marks[number.bits], operands


def _mark(call: Call) -> None:
    mark, operands = _read_mark(call)
    scalars = [value for each in operands for value in each]
    rows = [scalars]
    if mark.kind is MarkKind.RESULT:
        rows = _rows_by_lane(*operands, mixes_lanes=bool(mark.number))
    elif mark.kind is MarkKind.WAIT:
        rows = [[_all_events(call, *scalars)]]
    elif mark.variable and mark.kind is MarkKind.ASSIGN and mark.variable.type.kind == "vector":
        rows = [scalars[: mark.variable.type.count]]  # a 3-vector may be stored as four
    for row in rows:
        call.build.emit(Op.MARK, VOID, row, mark)


def _rows_by_lane(
    results: list[Value], *inputs: list[Value], mixes_lanes: bool
) -> list[list[Value]]:
    """Each lane of a result, and then the scalars that it is made from."""
    if mixes_lanes:
        return [[result, *(value for each in inputs for value in each)] for result in results]
    # A scalar operand serves every lane.
    return [
        [result, *(each[lane % len(each)] for each in inputs)]
        for lane, result in enumerate(results)
    ]


def _all_events(call: Call, count: Value, events: Value) -> Value:
    build, size = call.build, call.types[-1].size

    def add_one(index: Value, so_far: Value) -> list[Value]:
        (event,) = build.load(build.pointer_add(events, index, size), I32, 1, Access(size))
        return [build.add(index, 1), build.bit_or(so_far, event)]

    return build.loop([i32(0)] * 2, lambda n, _: build.compare("slt", n, count), add_one)[1]


def _marked(call: Call) -> list[Value]:
    mark, operands = _read_mark(call)
    lanes = zip(*operands, strict=True)
    return [call.build.emit(Op.MARKED, lane[0].type, lane, mark) for lane in lanes]


BUILT_INS = (
    BuiltIn("assert", "b>v", _assert),
    BuiltIn(r"llvm\.(?:debug)?trap", ">v", _assert),
    BuiltIn(r"clnb\.mark", "i.*>v", _mark),
    BuiltIn(r"clnb\.marked .*", "i.+>.", _marked),
    BuiltIn(r"clnb\.keep", ".>v", _keep),
    BuiltIn(r"clnb\.lane\.i\d+", "iib>i", _lane),
    BuiltIn(r"clnb\.result\.\d+\.(.*)", ".b>.", _result),
)
