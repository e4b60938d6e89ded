"""Evaluate the compiler's formulas for ranges, once a launch's sizes and arguments are known.

Each result holds every value that the kernel can compute there. Where a sum may wrap round, or an
operation is undefined, that is every value of its type.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import gcd
from typing import NamedTuple

from clnb.interface.obligations import Formula
from clnb.ir import intervals
from clnb.ir.ops import Op


class Values(NamedTuple):
    """low, low + stride, and so on up to high. The stride of a single value is 0."""

    low: int
    high: int
    stride: int = 1

    @property
    def ends(self) -> intervals.Range:
        return self.low, self.high


Result = Values | None  # None means that no work-item gets there
Input = Callable[[Formula], intervals.Range | None]

_ENDLESS = Values(0, 2**64)


def evaluate(formulas: Sequence[Formula], look_up: Input) -> list[Result]:
    """`look_up` gives the range of an "argument" or a "query", if it knows one."""
    results: list[Result] = []
    for formula in formulas:
        op, operands = formula.op, [results[each] for each in formula.operands]
        if op in _TAKE_NONE:
            result = _TAKE_NONE[op](formula, *operands)
        elif None in operands:
            result = Values(0, 0, 0) if op in _TRIP_COUNTS else None
        elif op in ("argument", "query"):
            result = _fitted(formula.bits, look_up(formula))
        else:
            result = _OPERATIONS.get(op, _arithmetic)(formula, *operands)
        results.append(result)
    return results


def _fitted(bits: int, ends: intervals.Range | None, stride: int = 1) -> Values:
    least, most = intervals.any_value(bits)
    if ends is None or ends[0] < least or ends[1] > most:
        return Values(least, most)
    return Values(*ends, stride if ends[0] < ends[1] else 0)


def _clipped(values: Values, ends: intervals.Range) -> Result:
    low, high, stride = values.low, min(values.high, ends[1]), values.stride or 1
    if ends[0] > low:
        low = ends[0] + (low - ends[0]) % stride
    high -= (high - low) % stride
    return None if low > high else Values(low, high, stride if low < high else 0)


def _sum(formula: Formula, *operands: Values) -> Values:
    """The numbers are each operand's factor, and then a constant."""
    low = high = formula.numbers[-1]
    stride = 0
    for (least, most, step), factor in zip(operands, formula.numbers, strict=False):
        low += factor * (least if factor > 0 else most)
        high += factor * (most if factor > 0 else least)
        stride = gcd(stride, factor * step)
    return _fitted(formula.bits, (low, high), stride)


def _product(one: Values, other: Values) -> Values:
    corners = [a * b for a in one.ends for b in other.ends]
    stride = gcd(one.low * other.stride, other.low * one.stride, one.stride * other.stride)
    return Values(min(corners), max(corners), stride)


def _multiply(formula: Formula, one: Values, other: Values) -> Values:
    product = _product(one, other)
    return _fitted(formula.bits, product.ends, product.stride)


def _arithmetic(formula: Formula, one: Values, other: Values) -> Values:
    is_division = formula.op in ("UDIV", "UREM", "SDIV", "SREM")
    if is_division and other.low < 1:
        return _fitted(formula.bits, None)
    if formula.op == "SREM":
        largest = other.high - 1
        return _fitted(
            formula.bits, (max(min(one.low, 0), -largest), min(max(one.high, 0), largest))
        )
    return _fitted(
        formula.bits, intervals.arithmetic(Op[formula.op], formula.bits, one.ends, other.ends)
    )


def _glsl(formula: Formula, first: Values, *others: Values) -> Values:
    name, ends = formula.name, None
    if name == "SAbs":
        ends = max(first.low, -first.high, 0), max(first.high, -first.low)
    elif name in ("SClamp", "UClamp"):
        floor, ceiling = others
        # Crossed limits leave the result undefined.
        if floor.high <= ceiling.low and (name == "SClamp" or floor.low >= 0):
            ends = floor.low, ceiling.high
    elif others:
        ends = intervals.extreme(name, first.ends, others[0].ends)
    return _fitted(formula.bits, ends)


def _resize(formula: Formula, values: Values) -> Values:
    """The number is the operand's width."""
    if formula.op == "ZEXT" and values.low < 0:
        return _fitted(formula.bits, (0, (1 << formula.numbers[0]) - 1))
    return _fitted(formula.bits, values.ends, values.stride)


def _meet(_: Formula, one: Values, other: Values) -> Result:
    return _clipped(one, other.ends) if one.stride >= other.stride else _clipped(other, one.ends)


def _where(formula: Formula, values: Values, other: Values) -> Result:
    return _clipped(values, intervals.where(values.ends, formula.name, other.ends))


def _difference(formula: Formula, left: Values, right: Values) -> Result:
    """left - right, where the named predicate holds between them."""
    if formula.name[0] == "u" and min(left.low, right.low) < 0:
        return _fitted(formula.bits, None)
    ends = left.low - right.high, left.high - right.low
    low, high = intervals.where(ends, formula.name[-2:], (0, 0))
    return None if low > high else _fitted(formula.bits, (low, high))


def _join(_: Formula, *arms: Result) -> Result:
    reached = [each for each in arms if each]
    if not reached:
        return None
    low = min(each.low for each in reached)
    stride = gcd(*(each.stride for each in reached), *(each.low - low for each in reached))
    return Values(low, max(each.high for each in reached), stride)


def _comparison(formula: Formula, left: Values, right: Values) -> Values:
    """1 where the named predicate holds, and 0 where it does not."""
    if formula.name[0] == "u" and min(left.low, right.low) < 0:
        return Values(0, 1)
    least, most = left.low - right.high, left.high - right.low
    low, high = intervals.where((least, most), formula.name[-2:], (0, 0))
    is_sure = (low, high) == (least, most) and not (formula.name == "ne" and least < 0 < most)
    return _fitted(formula.bits, (int(is_sure), int(low <= high)))


def _choice(formula: Formula, condition: Values, if_true: Values, if_false: Values) -> Result:
    return _join(formula, *((if_false, if_true)[each] for each in condition.ends))


# Loops. A trip count's name is the predicate under which the loop goes on, unsigned if its counter
# is read so.


def _steps(
    formula: Formula, start: Values, limit: Values, step: Values, distance: Values
) -> Values:
    """For a counter that has a step added. The number is its width."""
    relation, (least, most) = formula.name[-2:], intervals.any_value(formula.numbers[0])
    shortest, longest = limit.low - start.high, limit.high - start.low
    if least <= shortest and longest <= most:  # so the distance did not wrap round
        shortest, longest = max(shortest, distance.low), min(longest, distance.high)
    if formula.name[0] == "u":
        least = 0
        if min(start.low, limit.low) < 0:
            return _ENDLESS
    strictness = int(relation in ("lt", "gt"))
    # In each case the counter must pass the limit before it can wrap round.
    if relation in ("lt", "le") and step.low > 0 and limit.high - strictness + step.high <= most:
        return Values(0, max((longest - strictness) // step.low + 1, 0))
    if relation in ("gt", "ge") and step.high < 0 and limit.low + strictness + step.low >= least:
        return Values(0, max((-shortest - strictness) // -step.high + 1, 0))
    if relation == "ne" and least <= limit.low and limit.high <= most:
        if step.ends == (1, 1) and shortest >= 0:
            return Values(0, max(longest, 0))
        if step.ends == (-1, -1) and longest <= 0:
            return Values(0, max(-shortest, 0))
    return _ENDLESS


def _halvings(formula: Formula, start: Values, limit: Values) -> Values:
    """The numbers are the counter's width, and whether a negative one stays so for ever."""
    bits, keeps_sign = formula.numbers
    stops_at_zero = {"gt": limit.low >= 0, "ge": limit.low > 0, "ne": limit.ends == (0, 0)}
    if not stops_at_zero.get(formula.name[-2:]):
        return _ENDLESS
    if start.low >= 0 or formula.name in ("sgt", "sge"):
        return Values(0, max(start.high, 0).bit_length())
    return _ENDLESS if keeps_sign else Values(0, bits)


def _largest_multiple(formula: Formula, bits: int, start: Values, limit: Values) -> int | None:
    """For a counter that is multiplied by the first number: its last value, if it cannot wrap."""
    relation = formula.name[-2:]
    if relation not in ("lt", "le") or start.low < 1 or (formula.name[0] == "u" and limit.low < 0):
        return None
    largest = (limit.high - 1 if relation == "lt" else limit.high) * formula.numbers[0]
    return max(largest, start.high) if largest <= intervals.any_value(bits)[1] else None


def _doublings(formula: Formula, start: Values, limit: Values) -> Values:
    largest = _largest_multiple(formula, formula.numbers[1], start, limit)
    return _ENDLESS if largest is None else Values(0, largest.bit_length())


def _fewest(formula: Formula, *counts: Values) -> Values:
    """The least of these trip counts, each less its number."""
    lessened = (
        max(each.high - less, 0) for each, less in zip(counts, formula.numbers, strict=True)
    )
    return Values(0, min(lessened, default=_ENDLESS.high))


def _growing(formula: Formula, start: Result, limit: Result) -> Result:
    if start is None or limit is None:
        return start
    largest = _largest_multiple(formula, formula.bits, start, limit)
    return _fitted(formula.bits, None if largest is None else (start.low, largest))


def _shrinking(formula: Formula, start: Values) -> Values:
    return _fitted(formula.bits, (0, start.high) if start.low >= 0 else None)


def _stepping(formula: Formula, start: Result, step: Result, turns: Values) -> Result:
    if start is None or step is None:
        return start
    added = _product(step, turns)
    ends = start.low + added.low, start.high + added.high
    return _fitted(formula.bits, ends, gcd(start.stride, added.stride))


_TRIP_COUNTS: dict[str, Callable[..., Result]] = {
    "steps": _steps,
    "halvings": _halvings,
    "doublings": _doublings,
}
_OPERATIONS: dict[str, Callable[..., Result]] = {
    "any": lambda formula: _fitted(formula.bits, None),
    "sum": _sum,
    "MUL": _multiply,
    "GLSL": _glsl,
    "TRUNC": _resize,
    "SEXT": _resize,
    "ZEXT": _resize,
    "meet": _meet,
    "where": _where,
    "difference": _difference,
    "comparison": _comparison,
    "choice": _choice,
    "shrinking": _shrinking,
    "fewest": _fewest,
    **_TRIP_COUNTS,
}
# These can be reached though an operand is not.
_TAKE_NONE: dict[str, Callable[..., Result]] = {
    "join": _join,
    "growing": _growing,
    "stepping": _stepping,
}
