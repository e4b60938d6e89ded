"""Random integer expressions of every width, beside their values in Python's integers.

C promotes narrow scalars to int, so they are computed as lanes of vectors, which keep their
width. `_BitInt` gives the widths that OpenCL has no name for.
"""

import operator
from typing import NamedTuple

import numpy as np

ITEMS, INPUTS = 64, 4
NAMES = {8: "char", 16: "short", 32: "int", 64: "long"}
ODD_WIDTHS = (3, 7, 24, 31, 33, 48, 63, 65, 96, 128)


class Type(NamedTuple):
    bits: int
    is_signed: bool

    def __str__(self):
        if self.bits in NAMES:
            return "u" * (not self.is_signed) + NAMES[self.bits]
        return f"{'signed' if self.is_signed else 'unsigned'} _BitInt({self.bits})"

    @property
    def unsigned(self):
        return Type(self.bits, False)

    @property
    def least(self):
        return -(1 << self.bits - 1) if self.is_signed else 0

    def wrap(self, value):
        return (value - self.least) % (1 << self.bits) + self.least

    def saturate(self, value):
        return min(max(value, self.least), self.least + (1 << self.bits) - 1)


def quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def rotate(type, a, b):
    a, b = type.unsigned.wrap(a), b % type.bits
    return a << b | a >> type.bits - b


WRAPPING = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul},
    **{"&": operator.and_, "|": operator.or_, "^": operator.xor},
}
DIVISIONS = {"/": quotient, "%": lambda a, b: a - quotient(a, b) * b}
SHIFTS = {"<<": operator.lshift, ">>": operator.rshift}
RELATIONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, "==": operator.eq}
BUILT_INS = {
    "min({0}, {1})": lambda type, a, b: min(a, b),
    "max({0}, {1})": lambda type, a, b: max(a, b),
    "abs({0})": lambda type, a, b: abs(a),
    "clz({0})": lambda type, a, b: type.bits - type.unsigned.wrap(a).bit_length(),
    "popcount({0})": lambda type, a, b: type.unsigned.wrap(a).bit_count(),
    "rotate({0}, {1})": rotate,
    "mul_hi({0}, {1})": lambda type, a, b: a * b >> type.bits,
    "add_sat({0}, {1})": lambda type, a, b: type.saturate(a + b),
    "hadd({0}, {1})": lambda type, a, b: a + b >> 1,
}


def awkward_number(rng, bits):
    """Mostly next to a power of two, where carries and signs change."""
    if rng.random() < 0.4:
        return rng.getrandbits(bits)
    power = rng.choice((0, 1, 2, 7, 8, 15, 16, 31, 32, bits - 1))
    return (rng.choice((1, -1)) * (1 << power) + rng.randint(-1, 1)) % (1 << bits)


class IntegerCase:
    """Each step defines one variable, and keeps its value for every work-item."""

    def __init__(self, rng, name, widths=(*NAMES, *NAMES, *NAMES, *ODD_WIDTHS)):
        self.rng, self.lines, self.variables = rng, [], []
        self.types = [Type(bits, sign) for bits in rng.sample(widths, 3) for sign in (False, True)]
        self.inputs = [[awkward_number(rng, 32) for _ in range(ITEMS)] for _ in range(INPUTS)]
        for index, values in enumerate(self.inputs):
            self.define(Type(32, index % 2), f"in[{index * ITEMS} + id]", values)
        for _ in range(30):
            self.step(rng.choice(self.types))
        self.expected = []
        for variable, type, values in self.variables[INPUTS:]:
            for shift in range(0, type.bits, 32):
                word = f"(uint)({variable} >> {shift})"
                self.lines.append(f"out[{len(self.expected) * ITEMS} + id] = {word};")
                self.expected.append([each >> shift & 0xFFFFFFFF for each in values])
        head = f"kernel void {name}(global const uint *in, global uint *out) {{"
        self.source = "\n".join([head, "uint id = get_global_id(0);", *self.lines, "}"])

    def define(self, type, text, values):
        variable, values = f"v{len(self.variables)}", [type.wrap(each) for each in values]
        self.lines.append(f"{type} {variable} = {text};")
        self.variables.append((variable, type, values))

    def operand(self, type):
        if self.rng.random() < 0.15:
            value = awkward_number(self.rng, min(type.bits, 32))
            return f"(({type})({value}u))", [type.wrap(value)] * ITEMS
        variable, _, values = self.rng.choice(self.variables[:INPUTS] + self.variables[-8:])
        return f"(({type}){variable})", [type.wrap(each) for each in values]

    @staticmethod
    def unpromoted(type, a, symbol, b):
        if type.bits in (8, 16):
            return f"(({type}2)(({type}){a}) {symbol} ({type}2)(({type}){b})).x"
        return f"({type}){a} {symbol} ({type}){b}"

    def step(self, type):
        rng = self.rng
        (a, left), (b, right) = self.operand(type), self.operand(type)
        kinds = [WRAPPING, WRAPPING, DIVISIONS, SHIFTS, RELATIONS, None]
        kind = rng.choice(kinds + [BUILT_INS] * (type.bits in NAMES))
        symbol = rng.choice(list(kind or WRAPPING))
        pairs = list(zip(left, right, strict=True))
        if kind is None:  # a loop, for its phi
            values = [x * 3 ** (y & 3) for x, y in pairs]
            self.define(type, a, values)
            name = self.variables[-1][0]
            tripled = self.unpromoted(type.unsigned, name, "*", "3")
            self.lines.append(f"for (int i = {b} & 3; i; i--) {name} = {tripled};")
            return
        if kind is BUILT_INS:
            text, values = symbol.format(a, b), [kind[symbol](type, *pair) for pair in pairs]
        elif kind is WRAPPING:  # signed overflow is undefined
            text = self.unpromoted(type.unsigned, a, symbol, b)
            values = [kind[symbol](*pair) for pair in pairs]
        elif kind is DIVISIONS:
            divisor = f"({b} == 0 || {b} == ({type})-1 ? ({type})3 : {b})"
            text = self.unpromoted(type, a, symbol, divisor)
            values = [kind[symbol](x, 3 if y in (0, type.wrap(-1)) else y) for x, y in pairs]
        elif kind is SHIFTS:
            amount = f"((uint){b} % {type.bits})"
            text = self.unpromoted(type if symbol == ">>" else type.unsigned, a, symbol, amount)
            values = [kind[symbol](x, y % (1 << 32) % type.bits) for x, y in pairs]
        else:
            c, others = self.operand(type)
            text = f"({self.unpromoted(type, a, symbol, b)}) ? {c} : {a}"
            values = [
                z if kind[symbol](x, y) else x for (x, y), z in zip(pairs, others, strict=True)
            ]
        self.define(type, text, values)

    def check(self, kernel):
        out = np.zeros((len(self.expected), ITEMS), np.uint32)
        kernel(np.array(self.inputs, np.uint32), out, global_size=ITEMS)
        stores = [line for line in self.lines if line.startswith("out[")]
        for store, got, expected in zip(stores, out.tolist(), self.expected, strict=True):
            assert got == expected, store
