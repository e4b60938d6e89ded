"""Carry integers of widths that the device lacks in 32-bit words.

Those are LLVM's odd widths, such as i24 and i128, and on a weak device i8, i16 and i64 too.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from clnb.errors import compile_error
from clnb.ir.ops import CALLS, Op
from clnb.ir.rewriter import Rewriter
from clnb.ir.types import F16, I32, I64, Type, record, vector
from clnb.ir.values import FALSE, TRUE, Constant, Function, Instruction, Parameter, Value, i32
from clnb.passes.legalize.convert_words import float_to_words, words_to_float
from clnb.target import Target

_SIGNED = (Op.SDIV, Op.ASHR, Op.SEXT, Op.STOF)
_MOVES = (Op.PACK, Op.EXTRACT, Op.BITCAST, *CALLS, Op.RETURN)
_INDIVISIBLE = (Op.ATOMIC_ELEMENT, Op.READ, Op.WRITE)
_PREFERS_FIRST = {"UMin": "ult", "UMax": "ugt", "SMin": "slt", "SMax": "sgt"}


class _Words(Value):
    """An integer as words, lowest first. The bits above its width are zero."""

    def __init__(self, type: Type, words: Sequence[Value]) -> None:
        self.type = type
        self.words = list(words)


def legalize_integers(function: Function, target: Target) -> None:
    """Afterwards every integer has a width that the target has, but in atomics and the like."""
    offered = {1: True, 8: target.int8, 16: target.int16, 32: True, 64: target.int64}
    types = {function.return_type, *(each.type for each in function.parameters)}
    for instruction in function.instructions():
        types.add(instruction.type)
        types.update([operand.type for operand in instruction.operands])
    lanes = {lane for type in types for lane in type.lanes}
    if illegal := {lane for lane in lanes if lane.is_int and not offered.get(lane.bits)}:
        _Legalizer(function, illegal, 64 if target.int64 else 32).run()


def _word_count(type: Type) -> int:
    return -(-type.bits // 32)


class _Legalizer(Rewriter):
    def __init__(self, function: Function, illegal: set[Type], widest_bits: int) -> None:
        super().__init__(function)
        self.illegal = illegal
        self.widest_bits = widest_bits
        self._open_phis: list[tuple[Instruction, list[Instruction]]] = []

    def start(self) -> None:
        function = self.function
        old, function.parameters = function.parameters, []
        for parameter in old:
            function.parameters.append(Parameter(self._carrier(parameter.type)))
            self.replacements[parameter] = self._from_carrier(
                function.parameters[-1], parameter.type
            )
        function.return_type = self._carrier(function.return_type)

    def visit(self, instruction: Instruction) -> Value | None:
        op, type, operands = instruction.op, instruction.type, instruction.operands
        involved = {lane for each in (instruction, *operands) for lane in each.type.lanes}
        if involved.isdisjoint(self.illegal):
            return None
        if op is Op.PHI:
            phis = [self.build.append(Op.PHI, I32) for _ in range(_word_count(type))]
            self._open_phis.append((instruction, phis))
            return _Words(type, phis)
        if op in (Op.TRUNC, Op.ZEXT, Op.SEXT):
            return self._resize(operands[0], type, op is Op.SEXT)
        if op in _INDIVISIBLE and I64 in involved:  # find_missing_feature refuses these
            whole = self.build.append(
                op, type, list(map(self._whole, operands)), instruction.detail
            )
            return _Words(type, self._words(whole)) if type is I64 else whole
        if op is Op.BITCAST and F16 in (type, operands[0].type):
            return self._cast_half(operands[0], type)
        widest = max(each.bits for each in involved if each.is_int)
        if op in _MOVES or widest <= self.widest_bits:
            return self._in_carriers(instruction)
        return self._wide(instruction)

    def finish(self) -> None:
        for old, phis in self._open_phis:
            incoming = [self._words(self.replacements.get(each, each)) for each in old.operands]
            for index, phi in enumerate(phis):
                phi.operands, phi.blocks = [words[index] for words in incoming], old.blocks

    # Between forms

    def _words(self, value: Value, signed: bool = False) -> list[Value]:
        """The words of any integer, with the last one extended."""
        build, spare = self.build, -value.type.bits % 32
        if isinstance(value, _Words):
            words = list(value.words)
        elif isinstance(value, Constant):
            words = [i32(value.bits >> 32 * index) for index in range(_word_count(value.type))]
        else:
            words = build.reinterpret([value], [I32] * _word_count(value.type))
        if signed:
            words[-1] = build.binary(Op.ASHR, build.shl(words[-1], spare), spare)
        return words

    def _from_words(self, words: Sequence[Value], type: Type) -> Value:
        build, words = self.build, list(words[: _word_count(type)])
        if type not in self.illegal:
            return build.reinterpret(words, [type])[0]
        words[-1] = build.bit_and(words[-1], I32.mask >> -type.bits % 32)
        return _Words(type, words)

    def _whole(self, value: Value) -> Value:
        return self.build.reinterpret(value.words, [I64])[0] if isinstance(value, _Words) else value

    def _resize(self, value: Value, type: Type, signed: bool) -> Value:
        words = self._words(value, signed)
        fill = self.build.binary(Op.ASHR, words[-1], 31) if signed else i32(0)
        return self._from_words(words + [fill] * _word_count(type), type)

    def _cast_half(self, value: Value, type: Type) -> Value:
        """A word has the bits of two halves."""
        build, halves = self.build, vector(F16, 2)
        if type is F16:
            return build.unpack(build.bitcast(self._words(value)[0], halves))[0]
        return self._from_words([build.bitcast(build.pack([value, value]), I32)], type)

    # Up to the widest legal width: compute in the next one. A pair of words can only be moved.

    def _carrier(self, type: Type) -> Type:
        if type.members and not self.illegal.isdisjoint(type.members):
            return record(tuple(map(self._carrier, type.members)))
        if type not in self.illegal:
            return type
        if type.bits > 64:
            raise compile_error(f"{type} cannot be passed to a function", self.build.location)
        if type.bits > self.widest_bits:
            return vector(I32, 2)
        return I32 if type.bits < 32 else I64

    def _to_carrier(self, value: Value, signed: bool) -> Value:
        if value.type not in self.illegal:
            return value
        carrier = self._carrier(value.type)
        if carrier.is_vector:
            return self.build.pack(self._words(value))
        return self._resize(value, carrier, signed)

    def _from_carrier(self, value: Value, type: Type) -> Value:
        if type not in self.illegal:
            return value
        if value.type.is_vector:
            return _Words(type, self.build.unpack(value))
        return self._resize(value, type, False)

    def _in_carriers(self, instruction: Instruction) -> Value:
        op, type, detail = instruction.op, instruction.type, instruction.detail
        signed = op in _SIGNED or (op in (Op.ICMP, Op.GLSL) and instruction.name[0] in "sS")
        operands = [self._to_carrier(each, signed) for each in instruction.operands]
        return self._from_carrier(self.build.emit(op, self._carrier(type), operands, detail), type)

    # Wider: word by word

    def _wide(self, instruction: Instruction) -> Value:
        build, op, type, operands = (
            self.build,
            instruction.op,
            instruction.type,
            instruction.operands,
        )
        if op is Op.ICMP:
            return self._compare(instruction.name, *operands)
        if op is Op.SELECT:
            return self._select(*operands)
        if op is Op.GLSL:
            return self._extended(instruction.name, *operands)
        if len(operands) == 1:
            return self._convert(op, operands[0], type)
        left, right = (
            self._words(operands[0], op in _SIGNED),
            self._words(operands[1], op is Op.SDIV),
        )
        if op in (Op.AND, Op.OR, Op.XOR):
            words = [build.binary(op, a, b) for a, b in zip(left, right, strict=True)]
        elif op in (Op.ADD, Op.SUB):
            words = self._add(left, right, op is Op.SUB)
        elif op is Op.MUL:
            words = self._multiply(left, right)
        elif op in (Op.SHL, Op.LSHR, Op.ASHR):
            words = self._shift(op, left, right[0])
        else:
            words = self._divide(op, left, right)
        return self._from_words(words, type)

    def _select(self, condition: Value, if_true: Value, if_false: Value) -> Value:
        pairs = zip(self._words(if_true), self._words(if_false), strict=True)
        return _Words(if_true.type, [self.build.select(condition, *pair) for pair in pairs])

    def _extended(self, name: str, first: Value, *others: Value) -> Value:
        if name == "SAbs":
            words = self._words(first, signed=True)
            is_negative = self.build.compare("slt", words[-1], 0)
            return self._from_words(self._negate_if(is_negative, words), first.type)
        return self._select(self._compare(_PREFERS_FIRST[name], first, *others), first, *others)

    def _convert(self, op: Op, value: Value, type: Type) -> Value:
        build = self.build
        if max(value.type.bits, type.bits) > 64:
            message = "conversions between floats and integers over 64 bits are not supported"
            raise compile_error(message, build.location)
        if type.is_int:
            is_negative = build.compare_floats("olt", value, Constant(value.type, 0))
            words = float_to_words(build, build.glsl("FAbs", value))
            return self._from_words(self._negate_if(is_negative, words), type)
        words = self._words(value, signed=op is Op.STOF)
        is_negative = build.compare("slt", words[-1], 0) if op is Op.STOF else FALSE
        low, high = self._negate_if(is_negative, words)
        size = words_to_float(build, low, high, type)
        return build.select(is_negative, build.emit(Op.FNEG, type, [size]), size)

    def _compare(self, predicate: str, left: Value, right: Value) -> Value:
        signed = predicate[0] == "s"
        return self._compare_words(predicate, self._words(left, signed), self._words(right, signed))

    def _compare_words(self, predicate: str, left: list[Value], right: list[Value]) -> Value:
        build, relation = self.build, predicate[-2:]
        result: Value = TRUE if relation in ("eq", "le", "ge") else FALSE
        for index, (a, b) in enumerate(zip(left, right, strict=True), 1):
            own = predicate if index == len(left) else predicate.replace("s", "u")
            result = build.select(build.compare("eq", a, b), result, build.compare(own, a, b))
        return result

    def _add(self, left: Sequence[Value], right: Sequence[Value], subtract: bool) -> list[Value]:
        build, words = self.build, []
        carry: Value = TRUE if subtract else FALSE
        for a, b in zip(left, right, strict=True):
            total = build.add(
                build.add(a, build.invert(b) if subtract else b), build.resize(carry, I32)
            )
            carry = build.select(
                carry, build.compare("ule", total, a), build.compare("ult", total, a)
            )
            words.append(total)
        return words

    def _multiply(self, left: list[Value], right: list[Value]) -> list[Value]:
        zeros: list[Value] = [i32(0)] * len(left)
        total = zeros
        for index, factor in enumerate(right):
            for op, place in ((Op.MUL, index), (Op.UMUL_HI, index + 1)):
                row = [self.build.binary(op, word, factor) for word in left[: len(left) - place]]
                total = self._add(total, zeros[:place] + row, False)
        return total

    def _shift(self, op: Op, words: list[Value], amount: Value) -> list[Value]:
        """One step for each bit of the amount; those of a constant amount fold away."""
        build, count = self.build, len(words)
        fill = build.binary(Op.ASHR, words[-1], 31) if op is Op.ASHR else i32(0)
        for step in (1 << bit for bit in range((32 * count - 1).bit_length())):
            is_set = build.compare("ne", build.bit_and(amount, step), 0)
            if isinstance(is_set, Constant) and not is_set.bits:
                continue
            padded = [fill] * count + words + [fill] * (count + 1)
            first, bits = divmod(32 * count + (-step if op is Op.SHL else step), 32)
            moved = padded[first : first + count]
            if bits:
                highs = (build.shl(each, 32 - bits) for each in padded[first + 1 :])
                moved = [build.bit_or(build.lshr(low, bits), next(highs)) for low in moved]
            words = [build.select(is_set, *pair) for pair in zip(moved, words, strict=True)]
        return words

    def _negate_if(self, condition: Value, words: list[Value]) -> list[Value]:
        negated = self._add([i32(0)] * len(words), words, True)
        return [self.build.select(condition, *pair) for pair in zip(negated, words, strict=True)]

    def _divide(self, op: Op, left: list[Value], right: list[Value]) -> list[Value]:
        build = self.build
        signs = [
            build.compare("slt", each[-1], 0) if op is Op.SDIV else FALSE for each in (left, right)
        ]
        left, right = self._negate_if(signs[0], left), self._negate_if(signs[1], right)
        upper = reduce(build.bit_or, [*left[1:], *right[1:]])

        def in_one_word() -> list[Value]:
            word = build.binary(Op.UREM if op is Op.UREM else Op.UDIV, left[0], right[0])
            return [word, *[i32(0)] * (len(left) - 1)]

        result = build.if_else(
            build.compare("eq", upper, 0), in_one_word, lambda: self._long_division(op, left, right)
        )
        return self._negate_if(build.binary(Op.XOR, *signs), result)

    def _long_division(self, op: Op, left: list[Value], right: list[Value]) -> list[Value]:
        """Unsigned, and a bit at a time, in a register of remainder above quotient."""
        build, count, divisor = self.build, len(left), [*right, i32(0)]

        def one_bit(turn: Value, *register: Value) -> list[Value]:
            shifted = self._shift(Op.SHL, list(register), i32(1))
            quotient, remainder = shifted[:count], shifted[count:]
            fits = self._compare_words("uge", remainder, divisor)
            reduced = zip(self._add(remainder, divisor, True), remainder, strict=True)
            quotient[0] = build.bit_or(quotient[0], build.resize(fits, I32))
            return [build.add(turn, 1), *quotient, *(build.select(fits, *pair) for pair in reduced)]

        initial = [i32(0), *left, *[i32(0)] * (count + 1)]
        _, *register = build.loop(
            initial, lambda turn, *_: build.compare("ult", turn, 32 * count), one_bit
        )
        return register[count:-1] if op is Op.UREM else register[:count]
