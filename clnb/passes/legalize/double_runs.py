"""Guard a run of arithmetic on doubles with one test, and one slow path that redoes it.

A value's *grain* is an exponent g such that it is a whole multiple of 2**g. A sum has the least
grain of its terms and a product the sum of its factors', rounded or not. No value with a grain of
-1022 or more is denormal, so few values of a run need a test, and zeros pass every test.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from clnb.ir.builder import Builder
from clnb.ir.ops import Op
from clnb.ir.types import F64, I64, VOID, record
from clnb.ir.values import (
    Constant,
    Function,
    Instruction,
    Parameter,
    Value,
    float_constant,
    float_value,
    i32,
)

_MANTISSA_BITS = 52
_ANY_GRAIN, _NORMAL_GRAIN = -1074, -1022
_FACTOR_GRAIN = -340  # three such factors can be multiplied; it holds from 1e-86 up
_MAX_DIVISOR = 2.0 ** (_FACTOR_GRAIN - _NORMAL_GRAIN)
_MAX_STEPS = 32  # the slow path's time grows with the square of this


class Step(NamedTuple):
    result: Value
    operands: tuple[Value, ...]  # a * b + c with one rounding, or a / b


def is_extreme(value: Value) -> bool:
    """Whether it is a constant that may fail a test."""
    if not isinstance(value, Constant) or value.type is not F64:
        return False
    size = abs(float_value(value))
    return 0 < size < 2.0 ** (_FACTOR_GRAIN + _MANTISSA_BITS) or size > _MAX_DIVISOR


class Run:
    """Arithmetic in one block, whose results nothing else has used yet."""

    def __init__(self, build: Builder) -> None:
        self.steps: list[Step] = []
        self.is_full = False
        self._build = build
        self._grains: dict[Value, int] = {}
        self._inner_uses: dict[Value, int] = {}  # of each instruction of the run
        # Negative once a test has failed. Plain arithmetic is cheaper than comparisons.
        self._failures: Value = Constant(I64, 0)

    def feeds(self, instruction: Instruction) -> bool:
        return any(each in self._inner_uses for each in instruction.operands)

    def add(self, instruction: Instruction, steps: Sequence[Step]) -> None:
        """Call it just before the instruction is appended."""
        for step in steps:
            self._grains[step.result] = self._test_operands(*step.operands)
        for operand in instruction.operands:
            if operand in self._inner_uses:
                self._inner_uses[operand] += 1
        self._inner_uses[instruction] = 0
        self.steps += steps
        self.is_full = len(self.steps) >= _MAX_STEPS

    def _grain(self, value: Value) -> int:
        if value in self._grains:
            return self._grains[value]
        if isinstance(value, Constant):
            number = float_value(value)
            return 1 - number.as_integer_ratio()[1].bit_length() if math.isfinite(number) else 0
        is_whole = isinstance(value, Instruction) and value.op in (Op.STOF, Op.UTOF)
        return 0 if is_whole else _ANY_GRAIN

    def _test_operands(self, a: Value, b: Value, c: Value | None = None) -> int:
        """Make sure that the device's result is right, and give its grain."""
        if c is None:
            self._require_grain(a, _FACTOR_GRAIN)
            self._require_grain(b, _NORMAL_GRAIN)
            self._fail_if_negative(self._build.sub(_bits(_MAX_DIVISOR), self._magnitude(b)))
            return _ANY_GRAIN
        for factor, other in sorted([(a, b), (b, a)], key=lambda pair: self._grain(pair[0])):
            if self._grain(a) + self._grain(b) < _NORMAL_GRAIN:
                self._require_grain(factor, _FACTOR_GRAIN if self._grain(other) else _NORMAL_GRAIN)
        self._require_grain(c, _NORMAL_GRAIN)
        return min(self._grain(a) + self._grain(b), self._grain(c))

    def _require_grain(self, value: Value, grain: int) -> None:
        """A number has the grain if it is zero, or if its last digit is worth that much."""
        if self._grain(value) < grain:
            build, size = self._build, self._magnitude(value)
            too_small = build.sub(size, _bits(2.0 ** (grain + _MANTISSA_BITS)))
            self._fail_if_negative(build.bit_and(too_small, build.sub(Constant(I64, 0), size)))
            self._grains[value] = grain

    def _magnitude(self, value: Value) -> Value:
        return self._build.bit_and(self._build.as_int(value), I64.mask >> 1)

    def _fail_if_negative(self, word: Value) -> None:
        if not isinstance(word, Constant) or word.signed < 0:
            self._failures = self._build.bit_or(self._failures, word)

    def finish(
        self, users: Mapping[Value, list[Instruction]], fma: Function, divide: Function
    ) -> dict[Value, Value]:
        """Build the branch to the slow path. Gives the values to use in place of the results."""
        build, results = self._build, [step.result for step in self.steps]
        outputs = [each for each, count in self._inner_uses.items() if count < len(users[each])]
        if not outputs:
            return {}
        operands = dict.fromkeys(each for step in self.steps for each in step.operands)
        inputs = [each for each in operands if each not in results]
        position = {value: index for index, value in enumerate([*inputs, *results])}
        program = tuple(tuple(position[each] for each in step.operands) for step in self.steps)
        wanted = tuple(position[each] for each in outputs)
        slow = _slow_path(len(inputs), program, wanted, fma, divide)
        values = build.if_else(
            build.compare("slt", self._failures, 0),
            lambda: build.unpack(build.emit(Op.CALL, slow.return_type, inputs, slow)),
            lambda: outputs,
        )
        return dict(zip(outputs, values, strict=True))


def _bits(number: float) -> Constant:
    return Constant(I64, float_constant(F64, number).bits)


@cache
def _slow_path(
    input_count: int,
    program: tuple[tuple[int, ...], ...],
    outputs: tuple[int, ...],
    fma: Function,
    divide: Function,
) -> Function:
    """The run as a function. Its operands and outputs index the inputs and then the results.

    lavapipe copies a function into each caller, and takes some 20 ms to build one exact
    operation. So a loop takes one step in each turn, and there is one copy for the whole run.
    """
    inputs = [Parameter(F64) for _ in range(input_count)]
    function = Function("gradual_run", record((F64,) * len(outputs)), inputs, is_library=True)
    build = Builder(function)

    def take_step(index: Value, *results: Value) -> list[Value]:
        values = [*inputs, *results]
        candidates = []
        for operation in (fma, divide):
            count = len(operation.parameters)
            steps = [(n, step) for n, step in enumerate(program) if len(step) == count]
            if steps:
                operands = [values[each] for each in steps[0][1]]
                for n, step in steps[1:]:
                    is_current = build.compare("eq", index, n)
                    pairs = zip(step, operands, strict=True)
                    operands = [build.select(is_current, values[new], old) for new, old in pairs]
                result = build.emit(Op.CALL, F64, operands, operation)
                candidates += [(n, result) for n, _ in steps]
        updated = [
            build.select(build.compare("eq", index, n), result, results[n])
            for n, result in sorted(candidates, key=lambda pair: pair[0])
        ]
        return [build.add(index, 1), *updated]

    start = [i32(0), *[Constant(F64, 0)] * len(program)]
    if len(program) == 1:
        _, *results = take_step(*start)
    else:
        _, *results = build.loop(
            start,
            lambda index, *_: build.compare("ult", index, len(program)),
            take_step,
            "dont_unroll",
        )
    values = [*inputs, *results]
    build.append(Op.RETURN, VOID, [build.pack_record([values[each] for each in outputs])])
    return function
