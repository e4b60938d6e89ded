"""Random programs, each with an interpreter that notes every line and every assignment.

Each statement is a line of C and a Python function that does the same.
"""

import operator
from collections import defaultdict

MASK = 0xFFFFFFFF
ITEMS, GROUP = 24, 8
OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "^": operator.xor}


class Leave(Exception):
    """`break`, `continue` or `return`."""


class Run:
    """One work-item. Variables hold ints, lists, or for a pointer its index into `data`."""

    def __init__(self, item):
        self.item, self.values = item, {}
        self.path, self.histories = [], defaultdict(list)

    def assign(self, name, line, value):
        self.values[name] = value
        if name == "p":
            value = f"data + {value}" if value else "data"
        self.histories[name].append((line, value))

    def assign_part(self, name, line, index, value):
        parts = list(self.values[name])
        parts[index] = value
        self.assign(name, line, parts)


class Program:
    """`data[j]` holds 3 * j."""

    def __init__(self, rng, name):
        self.rng, self.lines, self.loops = rng, [], 0
        self.helper, self.struct = f"{name}_helper", f"{name}_pair"
        self.add(f"typedef struct {{ uchar low; uint high; }} {self.struct};")
        self.scalars, self.in_kernel = ["u", "w"], False
        self.helper_line = self.add(f"uint {self.helper}(uint u, uint* target) {{")
        self.helper_body = [self.declare("w", "uint", "u * 3", lambda r: r.values["u"] * 3 & MASK)]
        self.helper_body += self.block(1, False)
        line = self.add("*target += w;")
        self.helper_body.append(
            self.at(line, lambda r: r.assign("t", line, r.values["t"] + r.values["w"] & MASK))
        )
        self.return_line = self.add("return u ^ w;")
        self.add("}")
        self.add(f"kernel void {name}(global uint* out, global const uint* data) {{")
        self.scalars, self.in_kernel = ["a", "b", "t"], True
        self.body = [
            self.declare("a", "uint", "get_global_id(0)", lambda r: r.item),
            self.declare("b", "uint", "a * 2654435761u", lambda r: r.item * 2654435761 & MASK),
            self.declare("t", "uint", "7", lambda r: 7),
            self.declare("v", "uint3", "(uint3)(a, 1, 2)", lambda r: [r.item, 1, 2]),
            self.declare("list", "uint", "{a, 5, 6}", lambda r: [r.item, 5, 6, 0], "[4]"),
            self.declare("s", self.struct, "{1, a}", lambda r: [1, r.item]),
            self.declare("p", "global const uint*", "data + a", lambda r: r.item),
            *self.block(3, False, 6),
            self.at(self.add("out[get_global_id(0)] = a + b;"), lambda r: None),
        ]
        self.add("}")
        self.source = "\n".join(self.lines)

    def add(self, text):
        self.lines.append(text)
        return len(self.lines)

    @staticmethod
    def at(line, action):
        def statement(run):
            run.path.append(line)
            action(run)

        return statement

    def declare(self, name, type, text, value, suffix=""):
        line = self.add(f"{type} {name}{suffix} = {text};")
        return self.at(line, lambda r: r.assign(name, line, value(r)))

    def value(self, depth=2):
        rng = self.rng
        if depth and rng.random() < 0.6:
            (left, first), (right, second) = self.value(depth - 1), self.value(depth - 1)
            symbol = rng.choice(list(OPERATORS))
            return (
                f"({left} {symbol} {right})",
                lambda r: OPERATORS[symbol](first(r), second(r)) & MASK,
            )
        name, number = rng.choice(self.scalars), rng.randrange(1, 99)
        choices = [(name, lambda r: r.values[name])] * 3 + [(f"{number}u", lambda r: number)]
        if self.in_kernel:
            choices += [
                ("v.y", lambda r: r.values["v"][1]),
                ("s.high", lambda r: r.values["s"][1]),
                (f"list[{name} % 4]", lambda r: r.values["list"][r.values[name] % 4]),
                ("*p", lambda r: 3 * r.values["p"]),
            ]
        return rng.choice(choices)

    def condition(self):
        """It is never a constant, for which clang would make no code."""
        name, (text, part) = self.rng.choice(self.scalars), self.value(1)
        text, value = f"({name} ^ {text})", lambda r: r.values[name] ^ part(r)
        if self.rng.random() < 0.3:
            other, holds = self.condition()
            return f"{text} % 3 && {other}", lambda r: value(r) % 3 and holds(r)
        return f"!({text} & 4)", lambda r: not value(r) & 4

    def simple(self):
        rng, (text, value) = self.rng, self.value()
        name, line, lane = rng.choice(self.scalars), len(self.lines) + 1, rng.randrange(3)
        choices = [(f"{name} = {text};", lambda r: r.assign(name, line, value(r)))] * 3
        if self.in_kernel:
            choices += [
                (f"v.s{lane} = {text};", lambda r: r.assign_part("v", line, lane, value(r))),
                (f"s.low = {text} & 255;", lambda r: r.assign_part("s", line, 0, value(r) & 255)),
                (f"p = data + {text} % {ITEMS};", lambda r: r.assign("p", line, value(r) % ITEMS)),
                (
                    f"list[{name} % 4] = {text};",
                    lambda r: r.assign_part("list", line, r.values[name] % 4, value(r)),
                ),
                (
                    f"b = {self.helper}({text}, &t);",
                    lambda r: r.assign("b", line, self.call(r, value(r))),
                ),
            ]
        text, action = rng.choice(choices)
        return self.at(self.add(text), action)

    def call(self, run, argument):
        run.assign("u", self.helper_line, argument)
        run_all(self.helper_body, run)
        run.path.append(self.return_line)
        return run.values["u"] ^ run.values["w"]

    def block(self, depth, in_loop, count=None):
        return [self.statement(depth, in_loop) for _ in range(count or self.rng.randint(1, 3))]

    def statement(self, depth, in_loop):
        roll = self.rng.random()
        if roll < 0.15 and (in_loop or self.in_kernel):
            return self.jump(self.rng.choice(["break", "continue"]) if in_loop else "return")
        if not depth or roll < 0.55:
            return self.simple()
        return self.choice(depth, in_loop) if roll < 0.75 else self.loop(depth)

    def jump(self, word):
        text, holds = self.condition()
        line, own_line = self.add(f"if ({text})"), self.add(f"  {word};")

        def action(run):
            if holds(run):
                run.path.append(own_line)
                raise Leave(word)

        return self.at(line, action)

    def choice(self, depth, in_loop):
        text, holds = self.condition()
        line, first = self.add(f"if ({text}) {{"), self.block(depth - 1, in_loop)
        _, second = self.add("} else {"), self.block(depth - 1, in_loop)
        self.add("}")
        return self.at(line, lambda r: run_all(first if holds(r) else second, r))

    def loop(self, depth):
        self.loops += 1
        name, (text, value) = f"j{self.loops}", self.value(0)
        line = self.add(f"for (uint {name} = {text} % 3; {name} < 3; {name}++) {{")
        body = self.block(depth - 1, True)
        self.add("}")

        def action(run):
            run.assign(name, line, value(run) % 3)
            while run.values[name] < 3:
                try:
                    run_all(body, run)
                except Leave as leave:
                    if leave.args == ("break",):
                        return
                    if leave.args == ("return",):
                        raise
                run.path.append(line)
                run.assign(name, line, run.values[name] + 1)

        return self.at(line, action)

    def run(self, item):
        run = Run(item)
        try:
            run_all(self.body, run)
        except Leave:
            return run
        return run


def run_all(statements, run):
    for statement in statements:
        statement(run)
