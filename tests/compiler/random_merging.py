"""Random kernels that mix uniform and divergent control flow, each with a model in Python."""

import itertools
import random

import numpy as np

VARIABLES = ("a", "b", "c")
MASK = 2**32 - 1


class RandomGroupKernel:
    """Every expression is written so that C and Python read it alike, on unsigned values."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        local = rng.choice([(12, 1), (24, 1), (4, 12), (12, 4)])
        size = local[0] * 2, local[1] * 2
        self.sizes = {"global_size": size, "local_size": local}
        self.n, self.data = rng.randint(2, 9), np.array(rng.choices(range(9), k=16), np.uint32)
        self.counters = []
        self.group = local[0] * local[1]
        phases = [self.block(3, 0) for _ in range(rng.randint(1, 3))]
        exchange = (
            "tile[me] = a; barrier(CLK_LOCAL_MEM_FENCE);"
            f"b += tile[(me + 5) % {self.group}]; barrier(CLK_LOCAL_MEM_FENCE);\n"
        )
        self.source = f"""kernel void k(global uint* out, global const uint* data, uint n) {{
            uint x = get_global_id(0), y = get_global_id(1), a = x, b = 1, c = n, own[4] = {{0}};
            uint me = get_local_id(1) * {local[0]} + get_local_id(0); local uint tile[{self.group}];
            {exchange.join(c for c, _ in phases)}
            out[y * {size[0]} + x] = a + 3 * b + 5 * c + own[n & 3]; }}"""
        self.expected = self.run([python for _, python in phases], size, local)

    def value(self, depth=2):
        rng = self.rng
        if not depth or rng.random() < 0.3:
            return rng.choice([*VARIABLES, "x", "y", "me", "n", "n", "3", *self.counters * 2])
        a, b = self.value(depth - 1), self.value(depth - 1)
        forms = [f"({a} + {b})", f"({a} * {b})", f"({a} ^ {b})", f"data[{a} & 15]", f"own[{a} & 3]"]
        return rng.choices(forms, [4, 2, 2, 3, 1])[0]

    def test(self):
        return f"({self.value(1)} & 15) {self.rng.choice(['<', '>', '!='])} ({self.value(1)} & 7)"

    def block(self, depth, indent):
        statements = [self.statement(depth, indent) for _ in range(self.rng.randint(1, 3))]
        return "".join(c for c, _ in statements), "".join(python for _, python in statements)

    def statement(self, depth, indent):
        rng, pad = self.rng, " " * indent
        kind = rng.choice(["if", "if", "for", "set"]) if depth else "set"
        if self.counters and rng.random() < 0.2:
            test, jump = self.test(), rng.choice(["break", "continue"])
            return f"if ({test}) {jump};\n", f"{pad}if {test}: {jump}\n"
        if kind == "set":
            target = rng.choice([*VARIABLES, *VARIABLES, f"own[{self.value(0)} & 3]"])
            value = f"{target} * 3 + {self.value()}"
            return f"{target} = {value};\n", f"{pad}{target} = ({value}) & {MASK}\n"
        if kind == "if":
            test, (c, python) = self.test(), self.block(depth - 1, indent + 1)
            other = (
                self.block(depth - 1, indent + 1) if rng.random() < 0.5 else ("", f"{pad} pass\n")
            )
            return (
                f"if ({test}) {{\n{c}}} else {{\n{other[0]}}}\n",
                f"{pad}if {test}:\n{python}{pad}else:\n{other[1]}",
            )
        counter, limit = f"i{indent}", f"({self.value(1)} & 7)"
        self.counters.append(counter)
        c, python = self.block(depth - 1, indent + 1)
        self.counters.pop()
        return (
            f"for (uint {counter} = 0, end = {limit}; {counter} < end; {counter}++) {{\n{c}}}\n",
            f"{pad}for {counter} in range({limit}):\n{python}",
        )

    def run(self, phases, size, local):
        out = np.zeros(size[::-1], np.uint32)
        for top, left in itertools.product((0, local[1]), (0, local[0])):
            places = itertools.product(range(top, top + local[1]), range(left, left + local[0]))
            shared = {"n": self.n, "data": self.data.tolist(), "b": 1, "c": self.n}
            items = [
                {"x": x, "y": y, "me": me, "a": x, "own": [0] * 4, **shared}
                for me, (y, x) in enumerate(places)
            ]
            for number, phase in enumerate(phases):
                for item in items if number else ():
                    item["b"] = (item["b"] + items[(item["me"] + 5) % self.group]["a"]) & MASK
                for item in items:
                    exec(phase, {}, item)
            for item in items:
                total = item["a"] + 3 * item["b"] + 5 * item["c"] + item["own"][self.n & 3]
                out[item["y"], item["x"]] = total & MASK
        return out
