"""Integers of widths that no device has, on hand-built IR."""

import random

import pytest
from ir_interpreter import run
from random_integers import awkward_number

from clnb.errors import CompileError
from clnb.ir.builder import Builder
from clnb.ir.ops import Op
from clnb.ir.types import F32, I32, VOID, int_type
from clnb.ir.values import Constant, Function, Parameter, Variable, i32
from clnb.ir.verifier import find_fault
from clnb.passes.legalize.legalize_integers import legalize_integers
from clnb.target import Target

WORDS = Variable("words", "Private", I32)
WEAK = Target(int8=False, int16=False)
WIDTHS = (2, 8, 16, 24, 33, 63, 65, 96, 128, 200)


def every_operation(bits):
    """A function of two numbers' words, which writes the words of each result."""
    type, word_count = int_type(bits), -(-bits // 32)
    function = Function("operations", VOID, [Parameter(I32) for _ in range(2 * word_count)])
    build = Builder(function)
    a, b = (build.reinterpret(function.parameters[n::2], [type])[0] for n in range(2))
    amount = build.binary(Op.UREM, b, bits)
    divisor = build.select(build.compare("eq", b, 0), Constant(type, 1), b)
    results = [build.binary(op, a, b) for op in (Op.ADD, Op.SUB, Op.MUL, Op.AND, Op.OR, Op.XOR)]
    results += [build.binary(op, a, divisor) for op in (Op.UDIV, Op.SDIV, Op.UREM)]
    for op in (Op.SHL, Op.LSHR, Op.ASHR):
        results += [build.binary(op, a, amount), build.binary(op, a, bits - 1)]
    for predicate in ("eq", "ne", "ult", "uge", "slt", "sle", "sgt"):
        results.append(build.resize(build.compare(predicate, a, b), I32))
    for other in (7, 32, 40, 64, 130):
        results += [build.resize(a, int_type(other), signed) for signed in (False, True)]
    results += build.loop(
        [i32(0), a],
        lambda turn, _: build.compare("ult", turn, 3),
        lambda turn, total: [build.add(turn, 1), build.add(total, b)],
    )
    for result in results:
        for shift in range(0, result.type.bits, 32):
            build.append(Op.WRITE, VOID, [WORDS, build.resize(build.lshr(result, shift), I32)])
    build.append(Op.RETURN, VOID)
    return function


def widths_in(function):
    values = (v for each in function.instructions() for v in (each, *each.operands))
    return {lane.bits for value in values for lane in value.type.lanes if lane.is_int}


@pytest.mark.parametrize("bits", WIDTHS)
def test_results_are_the_same_in_legal_widths(bits):
    before, rng = every_operation(bits), random.Random(bits)
    after = before.copy()
    legalize_integers(after, WEAK)
    assert find_fault(after) is None
    assert widths_in(after) <= {1, 32, 64}
    for _ in range(60 if bits < 64 else 6):
        pair = [awkward_number(rng, bits) for _ in range(2)]
        words = [each >> shift & I32.mask for shift in range(0, bits, 32) for each in pair]
        assert run(after, words) == run(before, words), pair


def test_a_float_from_a_very_wide_integer_is_refused():
    build = Builder(Function("convert", F32, [Parameter(I32)]))
    wide = build.resize(build.function.parameters[0], int_type(128))
    build.append(Op.RETURN, VOID, [build.append(Op.UTOF, F32, [wide])])
    with pytest.raises(CompileError, match="over 64 bits"):
        legalize_integers(build.function, Target())
