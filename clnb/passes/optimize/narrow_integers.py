"""Compute in 32 bits whatever 64-bit arithmetic does not need more.

size_t has 64 bits, but GPUs have 32-bit registers, and some have nothing else. A value is
narrowed where only its low word is used, or where its range fits a word.

    %i = zext %id;  %j = mul %i, 2;  %k = trunc %j   ->   %k = mul %id, 2
"""

from __future__ import annotations

from collections.abc import Sequence

from clnb.ir.intervals import Range
from clnb.ir.ops import Op
from clnb.ir.rewriter import Rewriter
from clnb.ir.types import I32, I64
from clnb.ir.values import Constant, Function, Instruction, Value, i32
from clnb.passes.analysis.ranges import Ranges
from clnb.target import Target

# The low word of the result depends only on the low words of the operands.
_MODULAR = {Op.ADD, Op.SUB, Op.MUL, Op.AND, Op.OR, Op.XOR, Op.SELECT, Op.PHI, Op.ZEXT, Op.SEXT}
_SHIFTS = {Op.SHL, Op.LSHR, Op.ASHR}
_UNSIGNED_ORDERS = {"UMin", "UMax", "UClamp"}
_SIGNED_ORDERS = {"SMin", "SMax", "SClamp"}


def narrow_integers(function: Function, target: Target) -> None:
    """Expects a simplified function. Leaves dead extensions for `simplify`."""
    involved = [
        each
        for each in function.instructions()
        if each.type is I64 or any(operand.type is I64 for operand in each.operands)
    ]
    if involved:
        _Narrower(function, target, involved).run()


def _fit_uint(*ranges: Range) -> bool:
    return all(low >= 0 and high < 2**32 for low, high in ranges)


def _fit_int(*ranges: Range) -> bool:
    return all(low >= -(2**31) and high < 2**31 for low, high in ranges)


def _fits_word(range: Range) -> bool:
    return _fit_uint(range) or _fit_int(range)


def _narrow_op(instruction: Instruction, ranges: Sequence[Range]) -> Op | None:
    """The operation that gives the result, or its low word, from the operands' low words."""
    op, operands = instruction.op, instruction.operands
    if op in (Op.TRUNC, Op.ZEXT, Op.SEXT):
        return op if min(instruction.type.bits, operands[0].type.bits) <= 32 else None
    if op is Op.ICMP:
        return op if all(map(_fits_word, ranges)) else None
    if op in (Op.UTOF, Op.STOF):
        return (
            Op.UTOF if _fit_uint(*ranges) else op if op is Op.STOF and _fit_int(*ranges) else None
        )
    if instruction.type is not I64:
        return None
    if op in _SHIFTS:
        value, (least, most) = ranges
        if least < 0 or most >= 32:
            return None
        if op is Op.SHL or (op is Op.ASHR and _fit_int(value)):
            return op
        return Op.LSHR if _fit_uint(value) else None
    if op in (Op.UDIV, Op.UREM):
        # A negative divisor is larger than such a dividend, in 32 bits as in 64.
        is_narrow = _fit_uint(*ranges) or (_fit_int(*ranges) and ranges[0][0] >= 0)
    elif op is Op.SDIV:
        is_narrow = _fit_int(*ranges) and (ranges[0][0] > -(2**31) or ranges[1][0] >= 0)
    elif op is Op.CLAMP_INDEX or (op is Op.GLSL and instruction.detail in _UNSIGNED_ORDERS):
        is_narrow = _fit_uint(*ranges) or _fit_int(*ranges)
    elif op is Op.GLSL:
        is_narrow = instruction.detail in _SIGNED_ORDERS and _fit_int(*ranges)
    else:
        is_narrow = op in _MODULAR
    return op if is_narrow else None


class _Narrower(Rewriter):
    """A narrowed value becomes an extension of its low word, which its users look through."""

    def __init__(self, function: Function, target: Target, involved: list[Instruction]) -> None:
        super().__init__(function)
        self._target = target
        wide = [each for each in involved if each.type is I64]
        ranges = Ranges(function, wide)
        self._results = {each: ranges.anywhere(each) for each in wide}
        self._constants = {each for each, (low, high) in self._results.items() if low == high}
        self._operands = {each: ranges.of_operands(each) for each in involved}
        self._narrowed = {
            each: op for each in involved if (op := _narrow_op(each, self._operands[each]))
        }
        self._keep_wide([each for each in involved if each not in self._narrowed])
        self._open_phis: list[tuple[Instruction, Instruction]] = []
        self._after_phis: list[Instruction] = []

    def _keep_wide(self, users: list[Instruction]) -> None:
        """These need all 64 bits of their operands, so those that fit no word stay wide too."""
        for user in users:
            for operand in () if user in self._constants else user.operands:
                if (
                    isinstance(operand, Instruction)
                    and operand.type is I64
                    and operand in self._narrowed
                    and not _fits_word(self._results[operand])
                ):
                    del self._narrowed[operand]
                    users.append(operand)

    def visit(self, instruction: Instruction) -> Value | None:
        build, op = self.build, self._narrowed.get(instruction)
        if instruction.op is not Op.PHI:
            build.block.instructions += self._after_phis
            self._after_phis.clear()
        if instruction in self._constants:
            return Constant(I64, self._results[instruction][0])
        if op is None:
            is_division = instruction.op in (Op.UDIV, Op.UREM, Op.SDIV) and instruction.type is I64
            return self._divide(instruction) if is_division else None
        if op is Op.PHI:
            phi = build.append(Op.PHI, I32)
            self._open_phis.append((instruction, phi))
            self._after_phis.append(Instruction(self._extension(instruction), I64, [phi]))
            return self._after_phis[-1]
        operands = list(map(self._low, instruction.operands))
        if op is Op.ICMP:
            return self._compare(instruction.name, operands, self._operands[instruction])
        if op is Op.TRUNC:
            return build.resize(operands[0], instruction.type)
        if instruction.type is not I64:
            return build.emit(op, instruction.type, operands)
        low = build.emit(op, I32, operands, instruction.detail)
        return build.emit(self._extension(instruction), I64, [low])

    def finish(self) -> None:
        for old, phi in self._open_phis:
            phi.blocks = old.blocks
            for operand, block in zip(old.operands, old.blocks, strict=True):
                with self.at_end_of(block):
                    phi.operands.append(self._low(self.replacements.get(operand, operand)))

    def _extension(self, instruction: Instruction) -> Op:
        return Op.ZEXT if self._results[instruction][0] >= 0 else Op.SEXT

    def _low(self, value: Value) -> Value:
        return self.build.resize(value, I32) if value.type is I64 else value

    def _compare(self, predicate: str, operands: list[Value], ranges: Sequence[Range]) -> Value:
        build = self.build
        if _fit_int(*ranges):
            return build.compare(predicate, *operands)
        result = build.compare(predicate.replace("s", "u"), *operands)
        for side, (low, _) in enumerate(ranges):
            if low < 0:  # an int beside a uint: if it is negative, that alone decides
                stand_ins = (i32(0), i32(-1)) if side else (i32(-1), i32(0))
                is_negative = build.compare("slt", operands[side], 0)
                result = build.select(is_negative, build.compare(predicate, *stand_ins), result)
        return result

    def _divide(self, division: Instruction) -> Value | None:
        """A 64-bit division is slow, and most operands are small even where that is not sure."""
        build, (left, right) = self.build, division.operands
        if isinstance(right, Constant) and (self._target.int64 or right.bits >> 32):
            return None  # drivers multiply instead

        def in_words() -> list[Value]:
            op = Op.UREM if division.op is Op.UREM else Op.UDIV
            return [build.resize(build.binary(op, self._low(left), self._low(right)), I64)]

        high = self._low(build.lshr(build.bit_or(left, right), 32))
        are_small = build.compare("eq", high, 0)
        return build.if_else(are_small, in_words, lambda: [build.binary(division.op, left, right)])[
            0
        ]
