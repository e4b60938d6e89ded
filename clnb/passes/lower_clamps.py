"""Drop the clamps of indices that are provably in range, and make the rest a minimum.

A clamp hides an index's form from the driver, which then cannot merge neighbouring loads from
local memory. So the ranges of work-item ids and of loop counters are worked out here.
"""

from __future__ import annotations

from collections import defaultdict

from clnb.interface.records import Size3
from clnb.ir.builder import Builder
from clnb.ir.graph import Dominators
from clnb.ir.ops import Op
from clnb.ir.rewriter import rewrite
from clnb.ir.types import BOOL, I32, I64
from clnb.ir.values import Block, Constant, Function, Instruction, Value, Variable

Range = tuple[int, int]  # signed, and both ends are included

_NEGATED = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "gt": "le", "le": "gt"}
_SWAPPED = {"eq": "eq", "ne": "ne", "lt": "gt", "gt": "lt", "le": "ge", "ge": "le"}
_FOLLOWED = {
    *(Op.ADD, Op.SUB, Op.MUL, Op.UDIV, Op.SDIV, Op.UREM, Op.AND, Op.OR, Op.XOR, Op.SHL, Op.LSHR),
    *(Op.ASHR, Op.SELECT, Op.PHI, Op.TRUNC, Op.ZEXT, Op.SEXT, Op.GLSL),
}
_MAX_CONDITIONS = 16  # for one value
_MAX_ROUNDS = 50


def lower_clamps(function: Function, local_size: Size3 | None) -> None:
    """Afterwards there is no CLAMP_INDEX."""
    clamps = [each for each in function.instructions() if each.op is Op.CLAMP_INDEX]
    if not clamps:
        return
    ranges = _Ranges(function, local_size, [clamp.operands[0] for clamp in clamps])
    needless = set()
    for clamp in clamps:
        index, last = (ranges.at(each, ranges.home[clamp]) for each in clamp.operands)
        if index[0] >= 0 and index[1] <= last[0]:
            needless.add(clamp)

    def visit(instruction: Instruction, build: Builder) -> Value | None:
        if instruction.op is not Op.CLAMP_INDEX:
            return None
        index, last = instruction.operands
        return index if instruction in needless else build.glsl("UMin", index, last)

    rewrite(function, visit)


def _any_value(value: Value) -> Range:
    half = 1 << value.type.bits - 1
    return -half, half - 1


class _Ranges:
    """Interval analysis of the values that `wanted` depends on, sharpened by branch conditions."""

    def __init__(self, function: Function, local_size: Size3 | None, wanted: list[Value]) -> None:
        self.local_size = local_size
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
                sign, relation = condition.detail[:-2], condition.detail[-2:]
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

    def _dependencies(self, wanted: list[Value]) -> set[Value]:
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

    def _anywhere(self, value: Value) -> Range:
        if isinstance(value, Constant):
            return value.signed, value.signed
        return self._ranges.get(value) or _any_value(value)

    def at(self, value: Value, block: Block, successor: Block | None = None) -> Range:
        low, high = self._anywhere(value)
        known = [
            (predicate, other)
            for start, predicate, other in self._conditions.get(value, ())[:_MAX_CONDITIONS]
            if self.dominators.dominates(start, block)
        ]
        if successor:
            edge = self._edge_conditions(block, successor)
            known += [(predicate, other) for each, predicate, other in edge if each is value]
        for predicate, other in known:
            (least, most), relation = self._anywhere(other), predicate[-2:]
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
        if op is Op.READ:
            variable, *indices = instruction.operands
            assert isinstance(variable, Variable)
            if variable.built_in == "LocalInvocationId" and self.local_size:
                return 0, self.local_size[self._anywhere(indices[0])[0]] - 1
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
        case Op.SHL if is_positive and is_shift:
            return low << least, high << most
        case Op.LSHR | Op.ASHR if is_positive and is_shift:
            return low >> most, high >> least
        case Op.LSHR if is_shift:
            return 0, instruction.type.mask >> least
        case Op.UDIV | Op.SDIV if is_positive and least > 0:
            return low // most, high // least
        case Op.UREM if least > 0:
            return 0, most - 1
        case Op.GLSL if instruction.detail == "SMin" or (
            instruction.detail == "UMin" and is_positive
        ):
            return min(low, least), min(high, most)
        case Op.GLSL if instruction.detail == "SMax":
            return max(low, least), max(high, most)
        case Op.GLSL if instruction.detail == "UMin" and least >= 0:
            return 0, most
    return None
