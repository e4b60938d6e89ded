"""The range of each integer, from those of work-item ids, loop counters and branch conditions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from clnb.ir.graph import Dominators
from clnb.ir.intervals import Range, any_value, arithmetic, extreme, where
from clnb.ir.ops import Interval, Op
from clnb.ir.types import BOOL, I32, I64
from clnb.ir.values import Block, Constant, Function, Instruction, Value
from clnb.passes.analysis.conditions import edge_conditions

_FOLLOWED = {
    *(Op.ADD, Op.SUB, Op.MUL, Op.UDIV, Op.SDIV, Op.UREM, Op.AND, Op.OR, Op.XOR, Op.SHL, Op.LSHR),
    *(Op.ASHR, Op.SELECT, Op.PHI, Op.TRUNC, Op.ZEXT, Op.SEXT, Op.GLSL, Op.CLAMP_INDEX),
}
_MAX_CONDITIONS = 16  # for one value
_MAX_ROUNDS = 50


class Ranges:
    """Interval analysis of the values that `wanted` depends on, sharpened by branch conditions."""

    def __init__(self, function: Function, wanted: Sequence[Value]) -> None:
        self.dominators = Dominators(function.blocks[0])
        self.home = {each: block for block in self.dominators.order for each in block.instructions}
        # For each value: from which block on it is known to stand in what relation to what.
        self._conditions: dict[Value, list[tuple[Block, str, Value]]] = defaultdict(list)
        for block in self.dominators.order:
            if source := self.dominators.only_entry(block):
                for value, predicate, other in edge_conditions(source, block):
                    self._conditions[value].append((block, predicate, other))
        needed = self._dependencies(wanted)
        self._instructions = [each for each in self.home if each in needed]
        self._ranges: dict[Value, Range] = {}
        self._solve()

    def _dependencies(self, wanted: Sequence[Value]) -> set[Value]:
        todo = list(wanted)
        seen: set[Value] = set()
        while todo:
            value = todo.pop()
            if isinstance(value, Instruction) and value not in seen and value.type is not BOOL:
                seen.add(value)
                todo += value.operands if value.op in _FOLLOWED else ()
                todo += [other for _, _, other in self._conditions[value]]
        return seen

    def _solve(self) -> None:
        ranges = self._ranges
        for _ in range(_MAX_ROUNDS):
            changed = False
            for instruction in self._instructions:
                old, (low, high) = ranges.get(instruction), self._evaluate(instruction)
                if old and instruction.op is Op.PHI:  # widen, so that loops settle at once
                    least, most = any_value(instruction.type.bits)
                    low = old[0] if low >= old[0] else 0 if low >= 0 else least
                    high = old[1] if high <= old[1] else most
                changed |= old != (low, high)
                ranges[instruction] = low, high
            if not changed:
                break
        else:
            ranges.clear()
            return
        for instruction in self._instructions * 2:  # take back what widening overshot
            ranges[instruction] = self._evaluate(instruction)

    def of_operands(self, instruction: Instruction) -> list[Range]:
        return [self.at(each, self.home[instruction]) for each in instruction.operands]

    def anywhere(self, value: Value) -> Range:
        if isinstance(value, Constant):
            return value.signed, value.signed
        return self._ranges.get(value) or any_value(value.type.bits)

    def at(self, value: Value, block: Block, successor: Block | None = None) -> Range:
        low, high = self.anywhere(value)
        known = [
            (predicate, other)
            for start, predicate, other in self._conditions.get(value, ())[:_MAX_CONDITIONS]
            if self.dominators.dominates(start, block)
        ]
        if successor:
            edge = edge_conditions(block, successor)
            known += [(predicate, other) for each, predicate, other in edge if each is value]
        for predicate, other in known:
            low, high = where((low, high), predicate, self.anywhere(other))
        return (low, high) if low <= high else (high, high)  # the block is never reached

    def _evaluate(self, instruction: Instruction) -> Range:
        op, block, anything = (
            instruction.op,
            self.home[instruction],
            any_value(instruction.type.bits),
        )
        if op is Op.BOUNDED:
            return instruction.detail_as(Interval)
        if op not in _FOLLOWED or not instruction.type.is_int:
            return anything
        if op is Op.PHI:
            ranges = [
                self.at(value, source, block)
                for value, source in zip(instruction.operands, instruction.blocks, strict=True)
                if value in self._ranges or not isinstance(value, Instruction)
            ]
        else:
            operands = instruction.operands[op is Op.SELECT :]
            if not all(each.type.is_int for each in operands):
                return anything
            ranges = [self.at(each, block) for each in operands]
        result = _apply(instruction, ranges)
        fits = result and anything[0] <= result[0] and result[1] <= anything[1]
        return result if result and fits else anything


def _apply(instruction: Instruction, ranges: list[Range]) -> Range | None:
    """The range of the exact result, if one is known."""
    op, (low, high) = instruction.op, ranges[0]
    if op in (Op.PHI, Op.SELECT):
        return min(each[0] for each in ranges), max(each[1] for each in ranges)
    if op in (Op.TRUNC, Op.SEXT):
        return low, high
    if op is Op.ZEXT:
        return (low, high) if low >= 0 else (0, instruction.operands[0].type.mask)
    if len(ranges) < 2 or instruction.type not in (I32, I64):
        return None
    if op in (Op.GLSL, Op.CLAMP_INDEX):
        return extreme(instruction.name if op is Op.GLSL else "UMin", *ranges[:2])
    return arithmetic(op, instruction.type.bits, *ranges)
