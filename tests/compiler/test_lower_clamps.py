"""A clamp may go only where the index is sure to be in range."""

import random

import numpy as np
import pytest
from ir_interpreter import EXTENDED, run
from random_integers import awkward_number

import clnb
from clnb.ir.builder import Builder
from clnb.ir.ops import Op
from clnb.ir.types import I8, I16, I32, I64, VOID
from clnb.ir.values import FALSE, TRUE, Constant, Function, Parameter, Variable, i32
from clnb.passes.optimize.lower_clamps import lower_clamps
from clnb.passes.optimize.simplify import simplify

INDICES = Variable("indices", "Private", I32)
PREDICATES = ("eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge")
OPERATIONS = (
    *(Op.ADD, Op.SUB, Op.MUL, Op.UDIV, Op.SDIV, Op.UREM),
    *(Op.AND, Op.AND, Op.OR, Op.XOR, Op.SHL, Op.LSHR, Op.ASHR),
)


class RandomIndices:
    """A function that clamps every value that it computes, in branches and loops.

    It writes each clamp's number, then its result. At first the clamps let everything through.
    """

    def __init__(self, rng):
        self.rng, self.clamps = rng, []
        self.function = Function("indices", VOID, [Parameter(I32) for _ in range(3)])
        self.build = Builder(self.function)
        self.statements(self.function.parameters, 2)
        self.build.append(Op.RETURN, VOID)
        simplify(self.function)

    def constant(self, type=I32):
        rng = self.rng
        is_small = rng.random() < 0.8
        return Constant(type, rng.randint(-2, 17) if is_small else awkward_number(rng, type.bits))

    def operand(self, values, type=I32):
        if self.rng.random() < 0.4:
            return self.constant(type)
        return self.build.resize(self.rng.choice(values[-4:]), type, self.rng.random() < 0.5)

    def condition(self, values):
        rng, build = self.rng, self.build
        if rng.random() < 0.7:
            pair = rng.sample([rng.choice(values[-3:]), self.operand(values)], 2)
            return build.compare(rng.choice(PREDICATES), *pair)
        one, other = self.condition(values), self.condition(values)
        if rng.random() < 0.5:
            return build.binary(rng.choice((Op.AND, Op.OR, Op.XOR)), one, other)
        return build.select(one, *rng.sample([other, rng.choice((TRUE, FALSE))], 2))

    def arithmetic(self, values):
        rng, build, type = self.rng, self.build, self.rng.choice((I32, I32, I32, I64, I8, I16))
        op = rng.choice((*OPERATIONS, *EXTENDED, Op.SELECT))
        left, right = self.operand(values, type), self.operand(values, type)
        if op in EXTENDED:
            result = build.glsl(op, left, right)
        elif op is Op.SELECT:
            result = build.select(self.condition(values), left, right)
        else:
            if op in (Op.SHL, Op.LSHR, Op.ASHR):
                right = build.bit_and(right, type.bits - 1)
            elif op in (Op.UDIV, Op.SDIV, Op.UREM):
                right = build.bit_or(right, 1)
            result = build.binary(op, left, right)
        return build.resize(result, I32, rng.random() < 0.5)

    def loop(self, values, depth):
        build = self.build

        def goes_on(turn, counter):
            return build.bit_and(self.condition([*values, counter]), build.compare("ult", turn, 20))

        def body(turn, counter):
            last = self.statements([*values, counter], depth)
            stepped = build.add(counter, self.constant())
            return [build.add(turn, 1), self.rng.choice((stepped, stepped, last))]

        return build.loop([i32(0), self.operand(values)], goes_on, body)[1]

    def statements(self, values, depth):
        rng, build, values = self.rng, self.build, list(values)
        for _ in range(rng.randint(1, 4)):
            kind = rng.random() if depth else 1
            if kind < 0.3:
                arms = [lambda known=values: [self.statements(known, depth - 1)]] * 2
                values += build.if_else(self.condition(values), *arms)
            else:
                values.append(
                    self.loop(values, depth - 1) if kind < 0.4 else self.arithmetic(values)
                )
            for value in values[-3:]:
                self.clamps.append(build.append(Op.CLAMP_INDEX, I32, [value, i32(-1)]))
                build.append(Op.WRITE, VOID, [INDICES, i32(len(self.clamps) - 1)])
                build.append(Op.WRITE, VOID, [INDICES, self.clamps[-1]])
        return values[-1]


def dropped_clamps(case, lasts):
    """The numbers of those that go, when these are the last valid indices."""
    for number, last in lasts.items():
        case.clamps[number].operands[1] = i32(min(last, 2**31 - 1))
    lowered = case.function.copy()
    clamps = [each for each in lowered.instructions() if each.op is Op.CLAMP_INDEX]
    writes = [each for each in lowered.instructions() if each.op is Op.WRITE]
    lower_clamps(lowered)
    return {
        number.operands[1].bits
        for clamp, number, result in zip(clamps, writes[::2], writes[1::2], strict=True)
        if result.operands[1] is clamp.operands[0]
    }.intersection(lasts)


def check_seed(seed):
    """Returns how many clamps go when each array is just long enough."""
    rng = random.Random(seed)
    case, largest = RandomIndices(rng), {}
    for _ in range(25):
        arguments = [rng.choice((rng.randint(-2, 18), awkward_number(rng, 32))) for _ in range(3)]
        _, written = run(case.function, [each & I32.mask for each in arguments])
        for number, index in zip(written[::2], written[1::2], strict=True):
            largest[number] = max(index, largest.get(number, 0))
    one_short = {number: index - 1 for number, index in largest.items() if index}
    assert not dropped_clamps(case, one_short), seed
    return len(dropped_clamps(case, largest))


def test_a_clamp_stays_if_its_array_is_one_element_too_short():
    assert sum(map(check_seed, range(200))) > 500


def test_a_tiled_matmul_has_no_clamp():
    program = clnb.compile("""
        __attribute__((reqd_work_group_size(16, 16, 1)))
        kernel void matmul(global float *c, global const float *a, global const float *b, int n) {
            local float rows[16][16], columns[16][16];
            int x = get_local_id(0), y = get_local_id(1);
            int column = get_global_id(0), row = get_global_id(1);
            float sum = 0;
            for (int start = 0; start < n; start += 16) {
                rows[y][x] = a[row * n + start + x];
                columns[y][x] = b[(start + y) * n + column];
                barrier(CLK_LOCAL_MEM_FENCE);
                for (int k = 0; k < 16; k++) sum += rows[y][k] * columns[k][x];
                barrier(CLK_LOCAL_MEM_FENCE);
            }
            c[row * n + column] = sum;
        }""")
    assert "UMin" not in program.disassembly
    a, b = np.random.default_rng(0).integers(-9, 9, (2, 32, 32)).astype(np.float32)
    c = np.zeros_like(a)
    program.matmul(c, a, b, 32, global_size=(32, 32))
    np.testing.assert_array_equal(c, a @ b)


def test_an_index_from_memory_keeps_its_clamp():
    source = "constant int table[] = {3, 5, 8}; kernel void f(global int *p) { *p = table[*p]; }"
    assert "UMin" in clnb.compile(source).disassembly


@pytest.mark.parametrize("type", ["char", "int", "float4", "long8"])
def test_far_indices_harm_no_other_array(type):
    kernel = clnb.compile(f"""
        constant {type} table[3] = {{1, 2, 3}};
        kernel void stray(global int *intact, global {type} *seen, global const int *indices,
                          local {type} *passed) {{
            local int shared_before[16];
            local {type} shared[5];
            local int shared_after[16];
            int id = get_local_id(0), far = indices[id], near = indices[id] & 3;
            int own_before[4] = {{1, 1, 1, 1}};
            {type} own[5] = {{0}};
            int own_after[4] = {{1, 1, 1, 1}};
            own_before[near] = own_after[near] = shared_before[id] = shared_after[id] = 7;
            barrier(CLK_LOCAL_MEM_FENCE);
            own[far] = shared[far] = passed[far] = table[far] + ({type})(50);
            barrier(CLK_LOCAL_MEM_FENCE);
            seen[id] = own[far ^ 1] + shared[far] + passed[far];
            intact[id] = shared_before[15 - id] + shared_after[15 - id];
            for (int i = 0; i < 4; i++) intact[id] += own_before[i] + own_after[i];
        }}""").stray
    far = [5, 6, 9, 17, -1, -2, -17, 999, 1 << 16, 1 << 24, 1 << 26, 1 << 28, 1 << 30, -(1 << 29)]
    indices, intact = np.array([*far, 2**31 - 1, -(2**31)], np.int32), np.zeros(16, np.int32)
    seen = clnb.Raw(np.zeros(16 * 64, np.uint8))
    kernel(intact, seen, indices, clnb.Local(128), global_size=16, local_size=16, check=False)
    assert intact.tolist() == [2 * 7 + 2 * 10] * 16
