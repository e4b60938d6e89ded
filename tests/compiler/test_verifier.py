"""The verifier holds each instruction to its row of the table of operations."""

import pytest

from clnb.ir.builder import Builder
from clnb.ir.ops import Access, Atomic, Cases, Op, Query, Stage
from clnb.ir.types import BOOL, F32, I32, I64, VOID
from clnb.ir.values import NULL, TRUE, Constant, Function, Instruction, Variable, clone_blocks, i32
from clnb.ir.verifier import find_broken_rule, find_fault

ONE, REAL, CELL = i32(1), Constant(F32, 0), Variable("cell", "Function", I32)


@pytest.mark.parametrize(
    ("op", "type", "operands", "detail", "words"),
    [
        (Op.FADD, I32, [ONE, ONE], None, "i32 where its rule says float"),
        (Op.ADD, F32, [REAL, REAL], None, "f32 where its rule says integer"),
        (Op.ADD, I64, [ONE, ONE], None, "says result"),
        (Op.ADD, I32, [ONE], None, "1 operands"),
        (Op.LOAD, I32, [ONE], Access(4), "says pointer"),
        (Op.LOAD, I32, [CELL], Access(4), "says pointer"),
        (Op.LOAD, BOOL, [NULL], Access(4), "says numbers"),
        (Op.LOAD, I32, [NULL], None, "detail of LOAD"),
        (Op.WORK_ITEM, I32, [], ("global_id", 0), "detail of WORK_ITEM is a tuple"),
        (Op.READ, I32, [NULL], None, "says variable"),
        (Op.SELECT, I32, [ONE, ONE, ONE], None, "says bool"),
        (Op.ICMP, BOOL, [REAL, REAL], "eq", "do not agree"),
        (Op.TRUNC, I64, [ONE], None, "do not agree"),
        (Op.ATOMIC, I32, [NULL, ONE], Atomic("compare_exchange"), "do not agree"),
        (Op.BRANCH, VOID, [TRUE], None, "do not agree"),
        (Op.SWITCH, VOID, [ONE], Cases((1,)), "do not agree"),
    ],
)
def test_a_broken_rule_is_named(op, type, operands, detail, words):
    assert words in find_broken_rule(Instruction(op, type, operands, detail), Stage.LOWERING)


def test_an_operation_keeps_to_its_stages():
    query = Instruction(Op.WORK_ITEM, I32, [], Query("global_id"))
    read = Instruction(Op.READ, I32, [CELL])
    for instruction, wrong in ((query, Stage.FINAL), (read, Stage.IMPORTED)):
        assert [each for each in Stage if find_broken_rule(instruction, each)] == [wrong]


def test_cloned_blocks_use_their_own_values_and_the_same_surroundings():
    build = Builder(Function("f"))
    outer = build.emit(Op.READ, I32, [CELL])
    (count,) = build.loop(
        [outer], lambda n: build.compare("ult", n, 9), lambda n: [build.add(n, outer)]
    )
    build.append(Op.RETURN, VOID)
    function, values = build.function, {}
    entry, header, body, after = function.blocks
    copies = clone_blocks([header, body], values)
    assert list(copies[header].successors) == [copies[body], after]
    assert values[count].blocks == [entry, copies[body]]
    assert copies[body].instructions[0].operands == [values[count], outer]
    assert function.users()[outer] == [count, body.instructions[0]]
    assert find_fault(function) is None
