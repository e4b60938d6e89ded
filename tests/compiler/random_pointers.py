"""Random pointer programs, beside a model of their memory as bytes.

Each statement is tried on the model as it is made, and dropped if any work-item would do
something undefined. A pointer in the model is a region's name and an offset, or None.
"""

import copy
import operator
from typing import NamedTuple

import numpy as np

import clnb

ITEMS, REGION_BYTES, INPUTS = 8, 128, 4
MASK = 0xFFFFFFFF
REGIONS = {
    "global": ("ga", "gb"),
    "local": ("la", "lb"),
    "private": ("pa", "pb"),
    "constant": ("ca", "cb", "cc"),
}
SIZES = {"uchar": 1, "ushort": 2, "uint": 4, "float": 4, "ulong": 8, "double": 8}
UNSIGNED = {1: "uchar", 2: "ushort", 4: "uint", 8: "ulong"}
RELATIONS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, ">=": operator.ge}


class Undefined(Exception):
    pass


class Code(NamedTuple):
    text: str
    run: object  # takes a work-item's State


class Type(NamedTuple):
    scalar: str
    lanes: int

    def __str__(self):
        return self.scalar + str(self.lanes) * (self.lanes > 1)

    @property
    def lane_size(self):
        return SIZES[self.scalar]

    @property
    def size(self):
        return self.lane_size * (4 if self.lanes == 3 else self.lanes)


class State:
    def __init__(self, inputs, memory):
        self.inputs, self.memory, self.hash = inputs, memory, 1
        self.slots = {}

    def copy(self):
        other = copy.copy(self)
        other.memory = {name: data.copy() for name, data in self.memory.items()}
        other.slots = dict(self.slots)
        return other

    def mix(self, value):
        self.hash = (self.hash * 31 + value) & MASK

    def bytes_at(self, pointer, size, align):
        if pointer is None or pointer[1] % align or pointer[1] + size > REGION_BYTES:
            raise Undefined
        return self.memory[pointer[0]][pointer[1] : pointer[1] + size]


def moved(pointer, distance):
    if pointer is None or not 0 <= pointer[1] + distance <= REGION_BYTES:
        raise Undefined
    return pointer[0], pointer[1] + distance


def offsets_in_one_region(one, other):
    if one is None or other is None or one[0] != other[0]:
        raise Undefined
    return one[1], other[1]


def sequence(steps):
    def run(state):
        for step in steps:
            step.run(state)

    return Code(" ".join(step.text for step in steps), run)


class PointerCase:
    def __init__(self, rng, name, scalars=tuple(SIZES)):
        self.rng, self.name = rng, name
        # Few types in a program, so that arrays get every kind of element.
        types = [
            Type(each, lanes) for each in scalars for lanes in (*[1] * 6, 2, 2, 3, 4, 4, 8, 16)
        ]
        types = [each for each in types if each.size <= 64]
        self.types = rng.sample(types, rng.choice((1, 2, 3, 6)))
        self.spaces = rng.sample(list(REGIONS), rng.randint(1, 3))
        self.uses_addresses = rng.random() < 0.5
        self.declarations = []

        data = np.random.default_rng(rng.randrange(1 << 32))
        self.inputs = data.integers(0, 4, (ITEMS, INPUTS), np.int32)
        self.initial = data.integers(0, 256, (6, ITEMS, REGION_BYTES), np.uint8)
        self.tables = data.integers(0, 256, (3, REGION_BYTES), np.uint8)
        names = [each for regions in REGIONS.values() for each in regions]
        self.states = []
        for item in range(ITEMS):
            memory = dict(zip(names, [*self.initial[:, item], *self.tables], strict=True))
            self.states.append(State(self.inputs[item].tolist(), memory).copy())
            for space, regions in REGIONS.items():
                self.states[-1].slots |= {(space, n): (regions[n % 2], 0) for n in range(6)}
        self.source = self.kernel_text([self.defined_statement() for _ in range(10)])

    def defined_statement(self):
        while True:
            statement = self.statement(2)
            states = [state.copy() for state in self.states]
            try:
                for state in states:
                    statement.run(state)
            except Undefined:
                continue
            self.states = states
            return statement.text

    # Expressions

    def number(self):
        rng = self.rng
        which, factor, term = rng.randrange(INPUTS), rng.choice((1, 1, 2, 4)), rng.randint(-2, 4)
        if rng.random() < 0.5:
            return Code(f"({term})", lambda state: term)
        term *= rng.random() < 0.5
        text = f"(r{which} * {factor} + {term})"
        return Code(text, lambda state: state.inputs[which] * factor + term)

    def condition(self):
        which, bit = self.rng.randrange(INPUTS), self.rng.choice((1, 2))
        return Code(f"(r{which} & {bit})", lambda state: state.inputs[which] & bit)

    def slot(self, space):
        """Somewhere that holds a pointer: two variables, an array of two, and two in a struct."""
        index, which = self.rng.randrange(6 if self.uses_addresses else 2), self.rng.randrange(4)
        if index < 2:
            return Code(f"{space}_{index}", lambda state: (space, index))
        text, first = (f"{space}_array", 2) if index < 4 else (f"{space}_struct.held", 4)
        return Code(
            f"{text}[r{which} & 1]", lambda state: (space, first + (state.inputs[which] & 1))
        )

    def pointer(self, space, depth=2):
        rng, cast = self.rng, f"({space} uchar *)"
        kinds = ["region", "slot", "slot"] + ["step", "step", "step", "choice"] * bool(depth)
        if self.uses_addresses and depth:
            kinds += ["integer", "rounded"] + ["table"] * (space == "constant")
        kind = rng.choice(kinds) if rng.random() < 0.97 else "null"
        if kind == "null":
            return Code(f"({cast}0)", lambda state: None)
        if kind == "region":
            region = rng.choice(REGIONS[space])
            return Code(region, lambda state: (region, 0))
        if kind == "slot":
            slot = self.slot(space)
            return Code(slot.text, lambda state: state.slots[slot.run(state)])
        if kind == "table":
            which, held = rng.randrange(INPUTS), [("cb", 0), ("cc", 16), None, ("cb", 64)]
            text = f"{self.name}_pointers[r{which} | r{which} >> 1]"
            return Code(text, lambda s: held[s.inputs[which] | s.inputs[which] >> 1])
        base, count, type = self.pointer(space, depth - 1), self.number(), rng.choice(self.types)
        if kind == "choice":
            test, other = self.condition(), self.pointer(space, depth - 1)
            text = f"({test.text} ? {base.text} : {other.text})"
            return Code(text, lambda state: (base if test.run(state) else other).run(state))
        if kind == "rounded":
            text = f"({cast}((size_t){base.text} & ~(size_t)15))"
            return Code(text, lambda s: moved(base.run(s), -(moved(base.run(s), 0)[1] % 16)))
        size = rng.choice((type.size, type.size, type.lane_size, 1))
        if kind == "integer":
            text = f"({cast}((size_t){base.text} + {count.text} * {size}))"
        else:
            unit = type if size == type.size else UNSIGNED[size]
            text = f"({cast}(({space} {unit} *){base.text} + {count.text}))"
        return Code(text, lambda state: moved(base.run(state), count.run(state) * size))

    def declare_struct(self, members, attribute=""):
        name = f"{self.name}_s{len(self.declarations)}"
        self.declarations.append(f"typedef struct {attribute} {{ {members} }} {name};")
        return name

    def access(self, space, type):
        """Text that loads, text that stores a `{}`, and the lanes of the model that they reach."""
        pointer, scalar, lanes = self.pointer(space), type.scalar, type.lanes
        how = self.rng.choice(("plain", "plain", "plain", "vload", "packed"))
        if how == "vload" and lanes > 1:
            at, align = f"({space} {scalar} *){pointer.text}", type.lane_size
            load, store = f"vload{lanes}(0, {at})", f"vstore{lanes}({{}}, 0, {at});"
        elif how == "packed":
            wrapper, align = self.declare_struct(f"{type} value;", "__attribute__((packed))"), 1
            load = f"(({space} {wrapper} *){pointer.text})->value"
            store = load + " = {};"
        else:
            load, align = f"*({space} {type} *){pointer.text}", type.size
            store = load + " = {};"
        # Whether a plain store of three lanes changes the fourth is not defined.
        if lanes == 3 and how != "vload":
            store = None

        def reach(state):
            data = state.bytes_at(pointer.run(state), type.size, align)
            return data.view(f"u{type.lane_size}")[:lanes]

        return load, store, reach

    # Statements

    def statement(self, depth):
        makers = [self.assign, self.load, self.store] * 3 + [self.copy, self.compare]
        if depth and self.rng.random() < 0.25:
            return self.rng.choice((self.branch, self.loop))(depth - 1)
        return self.rng.choice(makers)(self.rng.choice(self.spaces))

    def assign(self, space):
        slot, value = self.slot(space), self.pointer(space)

        def run(state):
            state.slots[slot.run(state)] = value.run(state)

        return Code(f"{slot.text} = {value.text};", run)

    def load(self, space):
        type = self.rng.choice(self.types)
        text, _, reach = self.access(space, type)
        lanes = [f"v.s{lane:x}" for lane in range(type.lanes)] if type.lanes > 1 else ["v"]
        bits = f"as_{UNSIGNED[type.lane_size]}"
        words = ["(uint){0}({1})", "(uint)({0}({1}) >> 32)"][: 1 + (type.lane_size == 8)]
        mixes = " ".join(f"h = h * 31 + {w.format(bits, lane)};" for lane in lanes for w in words)

        def run(state):
            for lane in reach(state).tolist():
                for word in range(len(words)):
                    state.mix(lane >> 32 * word)

        return Code(f"{{ {type} v = {text}; {mixes} }}", run)

    def store(self, space):
        type = self.rng.choice(self.types)
        _, text, reach = self.access(space, type)
        if space == "constant" or text is None:
            return self.load(space)
        bits = UNSIGNED[type.lane_size]
        factor = 0x9E3779B97F4A7C15 if type.lane_size == 8 else 0x9E3779B9
        lanes = (f"as_{type.scalar}(({bits})((h + {n}) * {factor:#x}))" for n in range(type.lanes))

        def run(state):
            cut = (1 << 8 * type.lane_size) - 1
            reach(state)[:] = [((state.hash + n) & MASK) * factor & cut for n in range(type.lanes)]
            state.mix(1)

        return Code(text.format(f"({type})({', '.join(lanes)})") + " h = h * 31 + 1;", run)

    def copy(self, space):
        onto = self.rng.choice(self.spaces)
        if onto == "constant":
            return self.load(space)
        scalar, count = self.rng.choice(self.types).scalar, self.rng.randint(1, 9)
        record = self.declare_struct(f"{scalar} data[{count}];")
        source, target = self.pointer(space), self.pointer(onto)

        def run(state):
            size, align = SIZES[scalar] * count, SIZES[scalar]
            old, new = (state.bytes_at(each.run(state), size, align) for each in (target, source))
            if np.shares_memory(old, new):
                raise Undefined
            old[:] = new

        return Code(f"*({onto} {record} *){target.text} = *({space} {record} *){source.text};", run)

    def compare(self, space):
        one, other = self.pointer(space), self.pointer(space)
        symbol = self.rng.choice((*RELATIONS, "-"))

        def run(state):
            pair = one.run(state), other.run(state)
            # One region's end may be another's start.
            if symbol not in ("==", "!=") or any(p and p[1] == REGION_BYTES for p in pair):
                pair = offsets_in_one_region(*pair)
            state.mix(RELATIONS.get(symbol, operator.sub)(*pair))

        return Code(f"h = h * 31 + ({one.text} {symbol} {other.text});", run)

    def block(self, depth):
        return sequence([self.statement(depth) for _ in range(self.rng.randint(1, 3))])

    def branch(self, depth):
        test, then, otherwise = self.condition(), self.block(depth), self.block(depth)
        text = f"if {test.text} {{ {then.text} }} else {{ {otherwise.text} }}"
        return Code(text, lambda state: (then if test.run(state) else otherwise).run(state))

    def loop(self, depth):
        which, body = self.rng.randrange(INPUTS), self.block(depth)
        text = f"for (int i = 0; i < r{which}; i++) {{ {body.text} }}"
        return Code(text, lambda state: sequence([body] * state.inputs[which]).run(state))

    # The kernel

    def kernel_text(self, statements):
        name, whole = self.name, self.types[0]
        whole = whole._replace(lanes=4) if whole.lanes == 3 else whole
        count, aligned = REGION_BYTES // whole.size, "__attribute__((aligned(64)))"
        cb, cc = (", ".join(map(str, table)) for table in self.tables[1:])
        each_element = f"#pragma nounroll\nfor (int i = 0; i < {count}; i++)"
        slots, fill, dump = [], [], []
        for space in self.spaces:
            a, b = REGIONS[space][:2]
            pointer, both = f"{space} uchar *", f"{{{a}, {b}}}"
            slots += [
                f"{pointer}{space}_0 = {a}, *{space}_1 = {b}, *{space}_array[] = {both};",
                f"struct {{ char c; {pointer}held[2]; }} {space}_struct = {{0, {both}}};",
            ]
        for index, region in enumerate(("la", "lb", "pa", "pb")):
            space = "local" if region[0] == "l" else "private"
            if space in self.spaces:
                own = f"(({space} {whole} *){region})[i]"
                kept = f"saved[({index * ITEMS} + id) * {count} + i]"
                fill.append(f"{each_element} {own} = {kept};")
                dump.append(f"{each_element} {kept} = {own};")
        used = [each for each in self.declarations if each.split()[-1][:-1] in "".join(statements)]
        head = f"""
constant uchar {name}_cb[] {aligned} = {{{cb}}};
constant uchar {name}_cc[] {aligned} = {{{cc}}};
constant uchar *constant {name}_pointers[] = {{{name}_cb, {name}_cc + 16, 0, &{name}_cb[64]}};
kernel void {name}(global uchar *ga, global uchar *gb, global {whole} *saved, constant uchar *ca,
                   local uchar *lb, global const int *inputs, global uint *hashes) {{
local uchar tile[{ITEMS * REGION_BYTES}] {aligned};
uchar pa[{REGION_BYTES}] {aligned}, pb[{REGION_BYTES}] {aligned};
uint id = get_global_id(0), h = 1;
int {", ".join(f"r{n} = inputs[id * {INPUTS} + {n}]" for n in range(INPUTS))};
local uchar *la = tile + id * {REGION_BYTES};
constant uchar *cb = {name}_cb, *cc = {name}_cc;
ga += id * {REGION_BYTES}; gb += id * {REGION_BYTES}; lb += id * {REGION_BYTES};"""
        return "\n".join([*used, head, *slots, *fill, *statements, *dump, "hashes[id] = h; }"])

    def check(self, kernel):
        ga, gb, saved = self.initial[0].copy(), self.initial[1].copy(), self.initial[2:].copy()
        hashes, tile = np.zeros(ITEMS, np.uint32), clnb.Local(ITEMS * REGION_BYTES)
        arguments = ga, gb, clnb.Raw(saved), self.tables[0], tile, self.inputs, hashes
        kernel(*arguments, global_size=ITEMS, local_size=ITEMS)
        assert hashes.tolist() == [state.hash for state in self.states]
        for name, got in zip(("ga", "gb", "la", "lb", "pa", "pb"), (ga, gb, *saved), strict=True):
            np.testing.assert_array_equal(got, [each.memory[name] for each in self.states], name)
