"""Mark arithmetic: what it counts as, what it may make a NaN from, and what it divides by."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from clnb.frontend.marking.editing import Body, Line
from clnb.interface.marks import Mark, MarkKind

_FLOATS = re.compile(r"(?:^| )(half|float|double|<\d+ x (?:half|float|double)>)(?= |$)")
_DIVISION = re.compile(r"(?:exact )?(i\d+|<\d+ x i\d+>) ")
_SYMBOLS = {"fadd": "+", "fsub": "-", "fmul": "*", "fdiv": "/", "frem": "%"}
_CONVERSIONS = ("fptrunc", "sitofp", "uitofp")
# These give floats that they did not compute.
_MOVES = re.compile(
    r".*(load|image|atom|group|shuffle|select|clnb\.).*|nan|fabs|copysign|canonicalize|.*\.fence"
)
# Each gives the operations from the number of lanes. Any other function is one for each lane.
_OPERATIONS: dict[str, Callable[[int], int]] = {
    "dot": lambda lanes: 2 * lanes - 1,
    "length": lambda lanes: 2 * lanes,
    "distance": lambda lanes: 3 * lanes,
    "normalize": lambda lanes: 3 * lanes,
    "cross": lambda lanes: 9,
    "mix": lambda lanes: 3 * lanes,
    **dict.fromkeys(("fma", "mad", "fmuladd"), lambda lanes: 2 * lanes),
    "convert": lambda lanes: 0,
}
_READS = re.compile(r"vloada?(_half)?\d*|read_image(f|i|ui|h)")
_LAST_TYPE = re.compile(r"(<[^<>]*>|\w+)(?= *$)")
_STORES_HALVES = re.compile(r"vstorea?_half\d*(_rte)?")
_HALF_OVERFLOW = 65520.0  # the least number that rounds to infinity
_MIXES_LANES = ("dot", "length", "distance", "normalize", "cross")


class _Arithmetic(NamedTuple):
    line: Line
    name: str  # a symbol, or a function's
    type: str  # of the result
    operands: list[str]  # those that are floats, with their types


def _arithmetic(body: Body) -> Iterator[_Arithmetic]:
    for line in body.lines:
        result, callee, arguments = line.call
        if line.opcode in _SYMBOLS and (type := _FLOATS.search(line.operands[0])):
            operands = [line.operands[0][type.start(1) :], f"{type[1]} {line.operands[1]}"]
            yield _Arithmetic(line, _SYMBOLS[line.opcode], type[1], operands)
        elif line.opcode in _CONVERSIONS:
            operand, _, result = line.rest.rpartition(" to ")
            yield _Arithmetic(line, "convert", result, _floats([operand]))
        elif line.result and (type := _FLOATS.search(result)):
            name = line.callee_name
            if callee not in body.module.text.functions and not _MOVES.fullmatch(name):
                name = name.split(".")[1] if name.startswith("llvm.") else name
                name = "convert" if name.startswith("convert_") else name
                yield _Arithmetic(line, name, type[1], _floats(arguments))


def _floats(operands: list[str]) -> list[str]:
    """Without their flags and attributes."""
    found = []
    for operand in operands:
        if type := _FLOATS.search(operand):
            rest = operand[type.end() :]
            found.append(type[1] + re.sub(r"^(?: noundef| nofpclass\([^)]*\))*", "", rest))
    return found


def mark_operation_counts(body: Body) -> None:
    module = body.module
    for line, name, type, operands in _arithmetic(body):
        lanes = max(module.type(each).count for each in (type, *operands))
        count = _OPERATIONS.get(name.removeprefix("fast_"), lambda lanes: lanes)(lanes)
        if count:
            mark = Mark(MarkKind.OPERATIONS, body.location(line), number=count)
            line.after.append(module.call(mark))
    for line in body.lines:
        is_read = line.result and _READS.fullmatch(line.callee_name)
        if is_read and (read := _LAST_TYPE.search(line.call[0])):
            # As the operand of a mark, it is read even if the kernel drops it.
            mark = Mark(MarkKind.OPERATIONS, body.location(line))
            line.after.append(module.call(mark, f"{read[0]} {line.result}"))


def mark_results(body: Body) -> None:
    """A mark's `number` is 1 where each lane of the result is made from all the operands' lanes."""
    for line, name, type, operands in _arithmetic(body):
        mixes_lanes = name.removeprefix("fast_") in _MIXES_LANES
        mark = Mark(MarkKind.RESULT, body.location(line), name, int(mixes_lanes))
        line.after.append(body.module.call(mark, f"{type} {line.result}", *operands))
    for line in body.lines:
        if _STORES_HALVES.fullmatch(line.callee_name):
            _, _, arguments = line.call
            _mark_stored_halves(body, line, line.callee_name, _floats(arguments[:1]))


def _mark_stored_halves(body: Body, line: Line, name: str, operands: list[str]) -> None:
    """The mark's result is the value, or an infinity where the half is one."""
    module = body.module
    for operand in operands:
        stored = module.type(operand)
        type = operand[: operand.index(">") + 1] if stored.kind == "vector" else operand.split()[0]
        flags = re.sub("half|float|double", "i1", type)
        scalar = type.strip(">").split()[-1]
        result = operand
        for test, limit in ("oge", _HALF_OVERFLOW), ("ole", -_HALF_OVERFLOW):
            bound, infinity = (
                f"splat ({scalar} {each})" if stored.kind == "vector" else each
                for each in (limit, "0x7FF0000000000000")
            )
            overflows, chosen = module.new_name(), module.new_name()
            line.before += [
                f"{overflows} = fcmp {test} {operand}, {bound}",
                f"{chosen} = select {flags} {overflows}, {type} {infinity}, {result}",
            ]
            result = f"{type} {chosen}"
        mark = Mark(MarkKind.RESULT, body.location(line), name)
        line.before.append(module.call(mark, result, operand))


def mark_quotients(body: Body) -> None:
    for line in body.lines:
        type = _DIVISION.match(line.rest)
        if line.opcode in ("sdiv", "udiv", "srem", "urem") and type:
            divisor = line.operands[1]
            if not re.fullmatch(r"-?[1-9]\d*|splat \(i\d+ -?[1-9]\d*\)", divisor):
                mark = Mark(MarkKind.QUOTIENT, body.location(line), line.opcode[1:])
                body.pass_through(line, mark, type[1], divisor)
