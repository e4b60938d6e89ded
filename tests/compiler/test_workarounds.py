"""Each pass that works round a driver's fault, on IR built by hand: most drivers would hide a break."""

from dataclasses import replace

import pytest

from clnb.ir.builder import Builder
from clnb.ir.graph import cycles
from clnb.ir.ops import Atomic, Fence, Op
from clnb.ir.types import I8, I16, I32, I64, VOID
from clnb.ir.values import Constant, Function, Instruction, Variable, i32
from clnb.passes.legalize.drop_fences import drop_fences
from clnb.passes.legalize.hide_idioms import hide_idioms
from clnb.passes.legalize.touch_descriptors import touch_descriptors
from clnb.passes.optimize.hoist_loads import hoist_loads
from clnb.target import Target

NO_FAULTS = Target(miscompiles_idioms=False, may_be_lavapipe=False)
NVIDIA = replace(NO_FAULTS, miscompiles_idioms=True)
LAVAPIPE = replace(NO_FAULTS, may_be_lavapipe=True)


def read(build, type=I32, storage_class="StorageBuffer", decorations=()):
    variable = Variable("data", storage_class, type, 0, decorations=decorations)
    return build.emit(Op.READ, type, (variable, i32(0)))


def finished(build):
    build.append(Op.RETURN, VOID)
    return build.function


def depends_on_group_count(value):
    if isinstance(value, Instruction):
        return any(map(depends_on_group_count, value.operands))
    return isinstance(value, Variable) and value.built_in == "NumWorkgroups"


def byte_swap(build, amount=8):
    value = read(build, I16)
    return build.bit_or(build.shl(value, amount), build.lshr(value, amount))


def saturating_difference(build, type=I64):
    left, right = read(build, type), read(build, type)
    is_less = build.compare("ult", left, right)
    return build.select(is_less, Constant(type, 0), build.sub(left, right))


def widened_negation(build, type=I8, minuend=0, signed=True):
    narrow = build.resize(build.sub(i32(minuend), read(build)), type)
    return build.resize(narrow, I32, signed=signed)


def zero_but_for_sign(build, amount=1):
    return build.compare("eq", build.shl(read(build), amount), 0)


@pytest.mark.parametrize(
    ("make", "target", "is_hidden"),
    [
        (byte_swap, NVIDIA, True),
        (byte_swap, LAVAPIPE, False),
        (lambda build: byte_swap(build, 4), NVIDIA, False),
        (saturating_difference, NVIDIA, True),
        (lambda build: saturating_difference(build, I32), NVIDIA, False),
        (widened_negation, NVIDIA, True),
        (widened_negation, LAVAPIPE, False),
        (lambda build: widened_negation(build, I16), NVIDIA, True),
        (lambda build: widened_negation(build, minuend=5), NVIDIA, True),
        (lambda build: build.resize(read(build, I8), I32, signed=True), NVIDIA, False),
        (lambda build: widened_negation(build, signed=False), NVIDIA, False),
        (zero_but_for_sign, LAVAPIPE, True),
        (zero_but_for_sign, NVIDIA, False),
        (lambda build: zero_but_for_sign(build, 2), LAVAPIPE, False),
    ],
)
def test_an_idiom_is_hidden_from_the_driver_that_breaks_it(make, target, is_hidden):
    build = Builder(Function("f"))
    result = make(build)
    hide_idioms(finished(build), target)
    assert depends_on_group_count(result) == is_hidden


@pytest.mark.parametrize(("decorations", "is_hoisted"), [(("NonWritable",), True), ((), False)])
def test_a_bound_that_nothing_writes_is_read_before_its_loop(decorations, is_hoisted):
    build, bounds = Builder(Function("f")), []

    def goes_on(index):
        bounds.append(read(build, decorations=decorations))
        return build.compare("ult", index, bounds[0])

    build.loop([i32(0)], goes_on, lambda index: [build.add(index, 1)])
    hoist_loads(finished(build))
    assert (bounds[0] in build.function.blocks[0].instructions) == is_hoisted


@pytest.mark.parametrize(("storage_class", "uses"), [("Uniform", 1), ("StorageBuffer", 0)])
def test_a_uniform_buffer_is_used_before_any_loop(storage_class, uses):
    build = Builder(Function("f"))
    build.for_range(i32(0), read(build), 1, lambda _: read(build, storage_class=storage_class))
    function = finished(build)
    (variable,) = (
        each.operands[0] for block in cycles(function.blocks)[0] for each in block.instructions
        if each.op is Op.READ
    )  # fmt: skip
    touch_descriptors(function)
    assert sum(variable in each.operands for each in function.blocks[0].instructions) == uses


def test_no_fence_is_left_for_the_old_lavapipe():
    build = Builder(Function("f"))
    build.emit(Op.FENCE, VOID, detail=Fence(True, True))
    operands = Variable("data", "StorageBuffer", I32, 0), i32(0), i32(1)
    atomic = build.emit(Op.ATOMIC_ELEMENT, I32, operands, Atomic("add", is_ordered=True))
    drop_fences(finished(build))
    assert [each.op for each in build.function.instructions()] == [Op.ATOMIC_ELEMENT, Op.RETURN]
    assert atomic.detail == Atomic("add")
