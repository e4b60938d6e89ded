"""Find the first NaN that is made from other values, or infinity from finite ones."""

from __future__ import annotations

from clnb.interface.checks import Category, Site
from clnb.interface.marks import Mark, MarkKind
from clnb.ir.builder import Builder
from clnb.ir.types import F32, F64, I32
from clnb.ir.values import Instruction, Value, i32
from clnb.passes.instrument.base import Instrumenter
from clnb.passes.instrument.state import CheckState, mark_of

# What the top word of an infinity has, without its sign, by the float's width.
_INFINITY = {16: 0x7C00, 32: 0x7F80_0000, 64: 0x7FF0_0000}


class FirstNan(Instrumenter):
    """It tests bits, since a driver may assume that no float is a NaN."""

    def __init__(self, state: CheckState) -> None:
        self._state = state

    def visit(self, build: Builder, instruction: Instruction) -> None:
        mark = mark_of(instruction)
        if mark is None or mark.kind is not MarkKind.RESULT:
            return
        result, *inputs = instruction.operands
        grade = _grade(build, result)
        worst: Value = i32(0)
        for each in inputs:
            worst = build.glsl("UMax", worst, _grade(build, each))
        are_shown = not mark.number and len({each.type for each in inputs}) == 1
        shown = inputs[:3] if are_shown else []
        sites = (i32(self._site(kind, mark, shown)) for kind in ("infinity", "nan"))
        site = build.select(build.compare("eq", grade, 1), *sites)
        is_worse = build.compare("ugt", grade, worst)
        details = [_top_word(build, each) for each in shown]
        self._state.note(build, Category.NAN, is_worse, site, *details)

    def _site(self, kind: str, mark: Mark, shown: list[Value]) -> int:
        size = shown[0].type.size if shown else 0
        site = Site(kind, mark.location, variable=mark.name, access_bytes=size, lanes=len(shown))
        return self._state.number(site)


def _top_word(build: Builder, value: Value) -> Value:
    low, high = build.reinterpret([value], [I32, I32])
    return high if value.type is F64 else low


def _grade(build: Builder, value: Value) -> Value:
    """0 if it is finite, 1 for an infinity, and 2 for a NaN."""
    size = build.bit_and(_top_word(build, value), (1 << min(value.type.bits, F32.bits) - 1) - 1)
    if value.type is F64:
        low = build.reinterpret([value], [I32])[0]
        size = build.bit_or(size, build.resize(build.compare("ne", low, 0), I32))
    tests = (build.compare(each, size, _INFINITY[value.type.bits]) for each in ("uge", "ugt"))
    return build.add(*(build.resize(each, I32) for each in tests))
