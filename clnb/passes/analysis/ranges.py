"""The range of each integer, from those of work-item ids, loop counters and branch conditions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from clnb.ir.graph import Dominators
from clnb.ir.ops import Interval, Op
from clnb.ir.types import BOOL, I32, I64
from clnb.ir.values import Block, Constant, Function, Instruction, Value

Range = tuple[int, int]  # signed, and both ends are included

_NEGATED = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "gt": "le", "le": "gt"}
_SWAPPED = {"eq": "eq", "ne": "ne", "lt": "gt", "gt": "lt", "le": "ge", "ge": "le"}
_FOLLOWED = {
    *(Op.ADD, Op.SUB, Op.MUL, Op.UDIV, Op.SDIV, Op.UREM, Op.AND, Op.OR, Op.XOR, Op.SHL, Op.LSHR),
    *(Op.ASHR, Op.SELECT, Op.PHI, Op.TRUNC, Op.ZEXT, Op.SEXT, Op.GLSL, Op.CLAMP_INDEX),
}
_MAX_CONDITIONS = 16  # for one value
_MAX_ROUNDS = 50


def _any_value(value: Value) -> Range:
    half = 1 << max(value.type.bits - 1, 0)
    return -half, half - 1


class Ranges:
    """Interval analysis of the values that `wanted` depends on, sharpened by branch conditions."""

    def __init__(self, function: Function, wanted: Sequence[Value]) -> None:
        self.dominators = Dominators(function.blocks[0])
        self.home = {each: block for block in self.dominators.order for each in block.instructions}
        # For each value: from which block on it is known to stand in what relation to what.
        self._conditions: dict[Value, list[tuple[Block, str, Value]]] = defaultdict(list)
        for block, sources in self.dominators.predecessors.items():
            if len(sources) == 1:
                for value, predicate, other in self._edge_conditions(sources[0], block):
                    self._conditions[value].append((block, predicate, other))
        needed = self._dependencies(wanted)
        self._instructions = [each for each in self.home if each in needed]
        self._ranges: dict[Value, Range] = {}
        self._solve()

    @staticmethod
    def _edge_conditions(source: Block, target: Block) -> list[tuple[Value, str, Value]]:
        branch = source.terminator
        if branch.op is not Op.BRANCH:
            return []
        found, todo = [], [(branch.operands[0], target is branch.blocks[0])]
        for condition, holds in todo:
            if not isinstance(condition, Instruction) or len(todo) > _MAX_CONDITIONS:
                continue
            operands = condition.operands
            if condition.op is Op.ICMP:
                sign, relation = condition.name[:-2], condition.name[-2:]
                relation = relation if holds else _NEGATED[relation]
                found.append((operands[0], sign + relation, operands[1]))
                found.append((operands[1], sign + _SWAPPED[relation], operands[0]))
            elif condition.op is (Op.AND if holds else Op.OR):
                todo += [(each, holds) for each in operands]
            elif condition.op is Op.SELECT:  # how LLVM writes && and ||
                decided, rest = operands[2 if holds else 1], operands[1 if holds else 2]
                if isinstance(decided, Constant) and decided.bits != holds:
                    todo += [(operands[0], holds), (rest, holds)]
        return found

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
                    least, most = _any_value(instruction)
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
        return self._ranges.get(value) or _any_value(value)

    def at(self, value: Value, block: Block, successor: Block | None = None) -> Range:
        low, high = self.anywhere(value)
        known = [
            (predicate, other)
            for start, predicate, other in self._conditions.get(value, ())[:_MAX_CONDITIONS]
            if self.dominators.dominates(start, block)
        ]
        if successor:
            edge = self._edge_conditions(block, successor)
            known += [(predicate, other) for each, predicate, other in edge if each is value]
        for predicate, other in known:
            (least, most), relation = self.anywhere(other), predicate[-2:]
            if predicate[0] == "u" and (least < 0 or (relation[0] == "g" and low < 0)):
                continue
            if relation in ("lt", "le", "eq"):
                high = min(high, most - (relation == "lt"))
                low = max(low, 0) if predicate[0] == "u" else low
            if relation in ("gt", "ge", "eq"):
                low = max(low, least + (relation == "gt"))
        return (low, high) if low <= high else (high, high)  # the block is never reached

    def _evaluate(self, instruction: Instruction) -> Range:
        op, block, anything = instruction.op, self.home[instruction], _any_value(instruction)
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
    least, most = ranges[1]
    is_positive = low >= 0 and least >= 0
    is_shift = least >= 0 and most < instruction.type.bits
    match op:
        case Op.ADD:
            return low + least, high + most
        case Op.SUB:
            return low - most, high - least
        case Op.MUL:
            corners = [a * b for a in (low, high) for b in (least, most)]
            return min(corners), max(corners)
        case Op.AND if low >= 0 or least >= 0:
            return 0, min(end for start, end in ranges if start >= 0)
        case Op.OR | Op.XOR if is_positive:
            return 0, (1 << max(high, most).bit_length()) - 1
        case Op.SHL if is_shift:
            return min(low << least, low << most), max(high << least, high << most)
        case Op.ASHR if is_shift:
            return min(low >> least, low >> most), max(high >> least, high >> most)
        case Op.LSHR if is_positive and is_shift:
            return low >> most, high >> least
        case Op.LSHR if is_shift:
            return 0, instruction.type.mask >> least
        case Op.UDIV | Op.SDIV if is_positive and least > 0:
            return low // most, high // least
        case Op.SDIV if least > 0:
            return min(low, 0), max(high, 0)
        case Op.UREM if least > 0:
            return 0, min(most - 1, high) if low >= 0 else most - 1
        # The divisor may be zero, so no 32-bit index may lose its clamp on the strength of these.
        case Op.UDIV | Op.UREM if low >= 0 and instruction.type is I64:
            return 0, high
        case Op.UREM if least >= 0 and most and instruction.type is I64:
            return 0, most - 1
        case Op.GLSL | Op.CLAMP_INDEX:
            return _extreme(instruction.name if op is Op.GLSL else "UMin", *ranges[:2])
    return None


def _extreme(name: str, one: Range, other: Range) -> Range | None:
    are_positive = one[0] >= 0 and other[0] >= 0
    if name == "SMin" or (name == "UMin" and are_positive):
        return min(one[0], other[0]), min(one[1], other[1])
    if name == "SMax" or (name == "UMax" and are_positive):
        return max(one[0], other[0]), max(one[1], other[1])
    if name == "UMin" and max(one[0], other[0]) >= 0:
        return 0, one[1] if one[0] >= 0 else other[1]
    return None
