"""Random nests of the loops that real kernels have, in which many work-items have nothing to do.

Each statement is made twice: as C, and as Python that computes the same.
"""

from textwrap import indent

import numpy as np

ITEMS, LENGTH = 48, 70
MASK = 0xFFFFFFFF


class LoopCase:
    def __init__(self, rng, name):
        self.rng, self.serial = rng, 0
        text, self.python = self.block(3, ["id"])
        self.source = f"""
kernel void {name}(global uint* out, global const uint* a, constant uint* b, int rows) {{
    uint id = get_global_id(0), x = id, small = 1, top = 0x80000000, *chosen = &top;
{text}
    out[id] = x;
}}"""

    def block(self, depth, counters):
        pairs = [self.statement(depth, counters) for _ in range(self.rng.randint(1, 2))]
        return tuple(indent("\n".join(each), "    ") for each in zip(*pairs, strict=True))

    def statement(self, depth, counters):
        rng = self.rng
        if not depth or (depth < 3 and rng.random() < 0.25):
            return self.step(rng.choice(counters))
        self.serial += 1
        i, table, count = f"i{self.serial}", rng.choice("ab"), rng.choice((2, 5, 40))
        count = count if depth == 1 else min(count, 3)
        type = rng.choice(("int", "uint", "size_t"))
        head, tail, turns = rng.choice(
            [
                (f"for ({type} {i} = get_global_id(0); {i} < rows; {i} += get_global_size(0)) {{", "}", f"range(id, rows, {ITEMS})"),
                (f"for ({type} {i} = 0; {i} < {count}; {i}++) {{", "}", f"range({count})"),
                (f"for ({type} {i} = id % 3; {i}-- > 0;) {{", "}", "reversed(range(id % 3))"),
                (f"{{ {type} {i} = 0; do {{", f"}} while ({i}++ < rows / 4); }}", "range(rows // 4 + 1)"),
                (f"for (global const uint* p{i} = a + {count}; p{i} != a;) {{ {type} {i} = --p{i} - a; x += *p{i};", "}", None),
            ]
        )  # fmt: skip
        text, python = self.block(depth - 1, [*counters, i])
        if turns is None:
            turns, python = f"reversed(range({count}))", f"    x += a[{i}]\n{python}"
        read = f"x += {table}[{i}];"
        return f"{head}\n{text}\n    {read}\n{tail}", f"for {i} in {turns}:\n{python}\n    {read}"

    def step(self, i):
        table, offset = self.rng.choice("ab"), self.rng.randrange(20)
        return self.rng.choice(
            [
                (f"x = x * 3 + {table}[{i} + {offset}];", f"x = x * 3 + {table}[{i} + {offset}] & MASK"),
                (f"if ({i} % 3 == 1) chosen = &small;", f"if {i} % 3 == 1: chosen = 1"),
                ("x += !(*chosen << 1);", "x += chosen != 1"),
                (f"if (x & 4) x ^= {table}[x % {LENGTH}];", f"if x & 4: x ^= {table}[(x & MASK) % {LENGTH}]"),
            ]
        )  # fmt: skip

    def check(self, kernel):
        a, b = np.random.default_rng(self.serial).integers(0, 2**32, (2, LENGTH), np.uint32)
        names = {"MASK": MASK, "a": a.tolist(), "b": b.tolist()}
        exec(f"def model(id, rows):\n    x, chosen = id, 0\n{self.python}\n    return x", names)
        for rows in (0, 5):
            out = np.zeros(ITEMS, np.uint32)
            kernel(out, a, b, rows, global_size=ITEMS)
            assert out.tolist() == [names["model"](id, rows) & MASK for id in range(ITEMS)]
