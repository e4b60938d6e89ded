"""Built-ins that the library holds. It has scalar overloads, which serve vectors lane by lane."""

from __future__ import annotations

from clnb.frontend.builtins.entry import BuiltIn
from clnb.frontend.importer.call import Call, NoSuchOverload
from clnb.frontend.llvm.mangling import MangledType
from clnb.ir.ops import Access, Op
from clnb.ir.types import I32
from clnb.ir.values import Function, Value


def _overload(call: Call, name: str, parameters: tuple[MangledType, ...]) -> Function | None:
    options, names = call.module.options, [name]
    if options.relaxed_math:
        names.insert(0, f"relaxed_{name}")
    elif options.rounded_divide_sqrt:
        names.insert(0, f"{name}_rounded")
    found = (call.module.find_in_library(each, parameters) for each in names)
    return next(filter(None, found), None)


def _lane_by_lane(call: Call, name: str, count: int) -> list[list[Value]]:
    scalars = tuple(MangledType(each.name) for each in call.parameters[:count])
    function = _overload(call, name, scalars)
    if function is None:
        raise NoSuchOverload
    return [call.invoke(function, lane) for lane in call.lanes(count)]


def call_library(call: Call, name: str) -> list[Value]:
    if whole := _overload(call, name, call.parameters):
        return call.invoke(whole, [value for arg in call.args for value in arg])
    return [result for (result,) in _lane_by_lane(call, name, len(call.args))]


def _with_second_result(call: Call, name: str) -> list[Value]:
    """The library returns both results as floats; the second goes through the pointer."""
    results, seconds = zip(*_lane_by_lane(call, name, len(call.args) - 1), strict=True)
    if name in ("frexp", "remquo", "lgamma_r"):
        seconds = tuple(call.build.emit(Op.FTOS, I32, (each,)) for each in seconds)
    call.build.store(call.scalar(-1), seconds, Access(seconds[0].type.size))
    return list(results)


BUILT_INS = (
    BuiltIn("(sincos|frexp|modf|fract|remquo|lgamma_r)", "[fF]{1,2}p>[fF]", _with_second_result),
    BuiltIn("(?s)(?:__clnb_)?(.*)", "[ab]+>.", call_library),
)
