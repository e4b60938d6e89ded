"""The control-flow passes, on hand-built and random IR."""

import random
from collections import Counter

import pytest
from ir_interpreter import run
from random_control_flow import random_graph

from clnb.ir.builder import Builder
from clnb.ir.graph import Dominators, predecessors, reverse_postorder
from clnb.ir.ops import Cases, Op
from clnb.ir.types import I32, VOID
from clnb.ir.values import Block, Function, Parameter, Variable, i32
from clnb.ir.verifier import find_fault
from clnb.passes.legalize.demote import demote_phis, demote_undominated
from clnb.passes.legalize.make_reducible import make_reducible
from clnb.passes.legalize.structurize import structurize
from clnb.passes.optimize.simplify import simplify
from clnb.spirv.emitter import Emitter

TRACE = Variable("trace", "Private", I32)


def graph_function(graph):
    """Each block writes its number to TRACE. After 200 blocks, all take their first target."""
    function = Function("graph", I32, [Parameter(I32)])
    build = Builder(function)
    blocks = [build.new_block() for _ in graph]
    build.jump(blocks[0])
    carried = {build.block: (function.parameters[0], i32(200))}
    for index, (block, targets) in enumerate(zip(blocks, graph, strict=True)):
        build.block = block
        state, fuel = build.append(Op.PHI, I32), build.append(Op.PHI, I32)
        state, fuel = build.add(build.mul(state, 1664525), 2 * index + 1), build.sub(fuel, 1)
        carried[block] = state, fuel
        build.append(Op.WRITE, VOID, [TRACE, i32(index)])
        choice = build.binary(Op.UREM, build.lshr(state, 12), max(len(targets), 1))
        choice = build.select(build.compare("sgt", fuel, 0), choice, i32(0))
        onwards = [blocks[each] for each in targets]
        if len(onwards) > 2:
            build.append(Op.SWITCH, VOID, [choice], Cases(tuple(range(1, len(onwards)))), onwards)
        elif len(onwards) == 2:
            build.branch(build.compare("eq", choice, 0), *onwards)
        elif onwards:
            build.jump(*onwards)
        else:
            build.append(Op.RETURN, VOID, [state])
    for block, sources in predecessors(function.blocks).items():
        for index, phi in enumerate(block.phis):
            phi.blocks, phi.operands = sources, [carried[each][index] for each in sources]
    simplify(function)
    return function


def restructured(function):
    function = function.copy()
    for step in (demote_phis, make_reducible, structurize, demote_undominated):
        step(function)
    assert find_fault(function) is None
    return function


def selectors(function):
    variables = (each.operands[0] for each in function.instructions() if each.op is Op.READ)
    return {each.name for each in variables} & {"next", "entry"}


def traced_blocks(function):
    writes = (each for each in function.instructions() if each.op is Op.WRITE)
    return Counter(each.operands[1].bits for each in writes if each.operands[0] is TRACE)


def check_graph(graph):
    """The same paths and results, no block copied, and a module that the validator takes."""
    before = graph_function(graph)
    after = restructured(before)
    assert traced_blocks(after) == traced_blocks(before)
    for start in range(6):
        assert run(after, [start << 14]) == run(before, [start << 14])
    return after


def validate(functions):
    build = Builder(Function("caller"))
    for function in functions:
        build.append(Op.CALL, I32, [i32(0)], function)
    build.append(Op.RETURN, VOID)
    emitter = Emitter((1, 3), {}, with_lines=False)
    emitter.add_kernel(build.function, (1, 1, 1))
    emitter.module.to_bytes()


ORDINARY = {
    "if": [[2, 1], [2], []],
    "if and else": [[1, 2], [3], [3], []],
    "else if": [[1, 2], [5], [3, 4], [5], [5], []],
    "early return": [[2, 1], [], []],
    "for": [[3, 1], [2], [0], []],
    "do": [[1], [2, 0], []],
    "break": [[4, 1], [3, 2], [4], [0], []],
    "continue": [[6, 1], [2, 5], [3, 5], [4], [5], [0], []],
    "break and continue": [[5, 1], [2, 4], [3, 5], [4], [0], []],
    "nested loops": [[4, 1], [3, 2], [1], [0], []],
    "return from a loop": [[4, 1], [3, 2], [], [0], []],
    "switch": [[1, 2, 3], [4], [4], [4], []],
}


@pytest.mark.parametrize("shape", ORDINARY)
def test_ordinary_control_flow_needs_no_selector(shape):
    function = check_graph(ORDINARY[shape])
    assert not selectors(function)
    validate([function])


def test_a_loop_with_two_entries_gets_a_selector():
    assert "entry" in selectors(check_graph([[1, 2], [2], [3, 1], []]))


@pytest.mark.parametrize(("size", "count"), [(6, 150), (15, 100), (40, 30), (150, 8), (600, 1)])
def test_random_graphs_keep_their_paths(size, count):
    validate([check_graph(random_graph(random.Random(seed), size)) for seed in range(count)])


def test_a_block_dominates_what_cannot_be_reached_without_it():
    for seed in range(60):
        entry = graph_function(random_graph(random.Random(seed), 25)).blocks[0]
        dominators = Dominators(entry)
        for one in dominators.order[1:]:

            def avoiding(block: Block, one=one):
                return [each for each in block.successors if each is not one]

            dominated = {each for each in dominators.order if dominators.dominates(one, each)}
            assert dominated == set(dominators.order) - set(reverse_postorder(entry, avoiding))
