"""Random goto graphs and structured programs, each with an interpreter of its own.

Every step stirs the work-item's state, so a wrong path or a stale value changes the result.
After a fixed number of decisions all take their first choice, which leads to the end.
"""

from dataclasses import dataclass

import numpy as np

GROUP_SIZE, GROUPS = 40, 2
DECISIONS = 60
MASK = 0xFFFFFFFF
SENTINEL = 0xDEADBEEF


class WorkItem:
    """x and y differ between work-items. u is the same throughout a group."""

    def __init__(self, index, tile):
        self.x, self.y, self.u = index * 2654435761 & MASK, index, index // GROUP_SIZE + 1
        self.fuel = self.uniform_fuel = DECISIONS
        self.local_id, self.tile = index % GROUP_SIZE, tile
        self.result = SENTINEL

    def stir(self, salt):
        if salt % 3 == 0:
            self.x, self.y = self.y, self.x
        elif salt % 3 == 1:
            self.y = (self.y * 5 + self.x + salt) & MASK
        else:
            self.x = (self.x * 1664525 + salt) & MASK

    def decide(self, count, is_uniform):
        if is_uniform:
            self.u = (self.u * 1664525 + 1013904223) & MASK
            self.uniform_fuel -= 1
            return (self.u >> 12) % count if self.uniform_fuel > 0 else 0
        self.x = (self.x * 1664525 + self.y + 1) & MASK
        self.fuel -= 1
        return (self.x >> 12) % count if self.fuel > 0 else 0

    def exchange(self, distance):
        self.tile[self.local_id] = self.x
        yield
        self.y = (self.y + self.tile[(self.local_id + distance) % GROUP_SIZE]) & MASK
        yield

    def finish(self, salt):
        self.result = (self.x ^ self.y * 3 ^ salt) & MASK


def stir_text(salt):
    return (
        "t = x; x = y; y = t;",
        f"y = y * 5 + x + {salt};",
        f"x = x * 1664525 + {salt};",
    )[salt % 3]


def decide_text(count, is_uniform):
    # Multiplying by the comparison keeps the fuel from adding branches of its own.
    if is_uniform:
        return f"(u = u * 1664525 + 1013904223, (u >> 12) % {count} * (--uniform_fuel > 0))"
    return f"(x = x * 1664525 + y + 1, (x >> 12) % {count} * (--fuel > 0))"


def exchange_text(distance):
    wait = "barrier(CLK_LOCAL_MEM_FENCE);"
    return f"tile[id] = x; {wait} y += tile[(id + {distance}) % {GROUP_SIZE}]; {wait}"


class ControlFlowCase:
    """Subclasses give `body()`, as C, and `run(item)`, which yields at each barrier."""

    def __init__(self, rng, name):
        # A helper's returns meet in a phi once it is inlined, where a kernel's stay apart.
        self.returns_value = rng.random() < 0.5
        result = "uint" if self.returns_value else "void"
        self.source = f"""
{result} {name}_body(global uint *out, local uint *tile) {{
    uint index = get_global_id(0), id = get_local_id(0);
    uint x = index * 2654435761u, y = index, u = get_group_id(0) + 1, t;
    int fuel = {DECISIONS}, uniform_fuel = {DECISIONS};
{self.body()}
}}
kernel void {name}(global uint *out) {{
    local uint tile[{GROUP_SIZE}];
    {"out[get_global_id(0)] = " * self.returns_value}{name}_body(out, tile);
}}"""

    def finish_text(self, salt):
        value = f"x ^ y * 3 ^ {salt}"
        if not self.returns_value:
            return f"{{ out[index] = {value}; return; }}"
        return f"return {value};"

    def expected(self):
        results = []
        for group in range(GROUPS):
            tile = [0] * GROUP_SIZE
            items = [WorkItem(group * GROUP_SIZE + each, tile) for each in range(GROUP_SIZE)]
            for _ in zip(*map(self.run, items), strict=True):
                pass
            results += [item.result for item in items]
        return results

    def check(self, kernel):
        out = np.full(GROUP_SIZE * GROUPS, SENTINEL, np.uint32)
        kernel(out, local_size=GROUP_SIZE)
        assert out.tolist() == self.expected()


@dataclass
class Node:
    salt: int
    targets: list[int]  # none for a return
    is_uniform: bool = False
    exchanges: bool = False


def random_graph(rng, count, may_return=True):
    """The targets of each node. The first is always later, and the last node has none."""
    backwards = rng.choice((0.1, 0.3, 0.6))
    graph = []
    for index in range(count - 1):
        targets = [min(index + rng.choice((1, 1, 1, 2, 3)), count - 1)]
        for _ in range(rng.choice((0, 1, 1, 1, 1, 2, 4))):
            is_back = rng.random() < backwards
            targets.append(rng.randint(0, index) if is_back else rng.randint(index + 1, count - 1))
        graph.append([] if may_return and index > 2 and rng.random() < 0.08 else targets)
    return [*graph, []]


class GotoCase(ControlFlowCase):
    def __init__(self, rng, name):
        self.nodes = self.make_nodes(rng)
        super().__init__(rng, name)

    def make_nodes(self, rng):
        return [Node(rng.randrange(999), each) for each in random_graph(rng, rng.randint(3, 24))]

    def body(self):
        lines = []
        for index, node in enumerate(self.nodes):
            gotos = [f"goto L{target};" for target in node.targets]
            choice = decide_text(len(gotos), node.is_uniform)
            if len(gotos) > 2:
                cases = " ".join(f"case {n}: {goto}" for n, goto in enumerate(gotos[:-1]))
                end = f"switch {choice} {{ {cases} default: {gotos[-1]} }}"
            elif len(gotos) == 2:
                end = f"if {choice} {gotos[1]} else {gotos[0]}"
            else:
                end = gotos[0] if gotos else self.finish_text(node.salt)
            work = exchange_text(node.salt) if node.exchanges else stir_text(node.salt)
            lines.append(f"L{index}: {work} {end}")
        return "\n".join(lines)

    def run(self, item):
        node = self.nodes[0]
        while True:
            if node.exchanges:
                yield from item.exchange(node.salt)
            else:
                item.stir(node.salt)
            if not node.targets:
                return item.finish(node.salt)
            count = len(node.targets)
            node = self.nodes[node.targets[item.decide(count, node.is_uniform) if count > 1 else 0]]


class BarrierGotoCase(GotoCase):
    """A graph that the whole group follows, with a barrier and a divergent graph in each node.

    The divergent paths may each take the group's next branch without having met again.
    """

    def make_nodes(self, rng):
        outer = random_graph(rng, rng.randint(2, 7))
        inner = [random_graph(rng, rng.choice((1, 1, 3, 5, 7))) for _ in outer]
        starts = [sum(len(each) + 1 for each in inner[:index]) for index in range(len(outer))]
        nodes = []
        for start, onwards, graph in zip(starts, outer, inner, strict=True):
            nodes.append(Node(rng.randrange(999), [start + 1], exchanges=rng.random() < 0.8))
            for targets in graph:
                if targets:
                    nodes.append(Node(rng.randrange(999), [start + 1 + each for each in targets]))
                else:
                    nodes.append(Node(rng.randrange(999), [starts[each] for each in onwards], True))
        return nodes


class Leave(Exception):
    """Raised with "break", "continue" or "return"."""


class StructuredCase(ControlFlowCase):
    """Statements are tuples. Barriers stand only where the whole group goes."""

    def __init__(self, rng, name):
        self.rng = rng
        self.has_barriers = rng.random() < 0.4
        self.statements = [*self.block(4, self.has_barriers, ("return",)), ("return", 1)]
        super().__init__(rng, name)

    def block(self, depth, is_uniform, jumps):
        count = self.rng.randint(1, 3)
        statements = [self.statement(depth, is_uniform, jumps) for _ in range(count)]
        if jumps and depth < 4 and self.rng.random() < 0.35:
            statements.append((self.rng.choice(jumps), self.rng.randrange(999)))
        return statements

    def statement(self, depth, is_uniform, jumps):
        rng = self.rng
        if not depth or rng.random() < 0.25:
            return "exchange" if is_uniform and rng.random() < 0.5 else "stir", rng.randrange(999)
        if is_uniform and rng.random() < 0.4:
            is_uniform, jumps = False, ()
        kind = rng.choice(("if", "if", "if", "if and", "for", "while", "do", "switch"))
        count = {"if": rng.randint(1, 2), "if and": 2, "switch": rng.randint(2, 4)}.get(kind, 1)
        if not kind.startswith("if"):
            jumps = (*jumps, "break") if kind == "switch" else (*jumps, "break", "continue")
        return kind, is_uniform, [self.block(depth - 1, is_uniform, jumps) for _ in range(count)]

    def body(self):
        return self.text(self.statements)

    def text(self, statements):
        return "\n".join(self.statement_text(*each) for each in statements)

    def statement_text(self, kind, detail, blocks=()):
        if not blocks:
            plain = {"stir": stir_text, "exchange": exchange_text, "return": self.finish_text}
            return plain[kind](detail) if kind in plain else f"{kind};"
        first, *rest = bodies = [f"{{\n{self.text(each)}\n}}" for each in blocks]
        test = decide_text(3, detail)
        match kind:
            case "if":
                return f"if {test} {first}" + "".join(f" else {each}" for each in rest)
            case "if and":
                return f"if ({test} && {test} || !{test}) {first} else {rest[0]}"
            case "for":
                return f"for (int i = 0; i < 3 && {test}; i++, y += 7) {first}"
            case "while":
                return f"while {test} {first}"
            case "do":
                return f"do {first} while {test};"
        labels = ["default", *(f"case {n}" for n in range(1, len(bodies)))]
        cases = "\n".join(map("{}: {}".format, labels, bodies))
        return f"switch {decide_text(len(bodies), detail)} {{\n{cases}\n}}"

    def run(self, item):
        yield from self.until_left(item, self.statements, ("return",))

    def until_left(self, item, statements, caught):
        try:
            for statement in statements:
                yield from self.execute(item, *statement)
        except Leave as leave:
            if leave.args[0] not in caught:
                raise
            return leave.args[0]

    def execute(self, item, kind, detail, blocks=()):
        def test():
            return item.decide(3, detail)

        def turn():
            return (yield from self.until_left(item, blocks[0], ("break", "continue"))) != "break"

        match kind:
            case "stir":
                item.stir(detail)
            case "exchange":
                yield from item.exchange(detail)
            case "if" | "if and":
                holds = test() if kind == "if" else (test() and test()) or not test()
                yield from self.until_left(item, [*blocks, []][not holds], ())
            case "for":
                for _ in range(3):
                    if not test() or not (yield from turn()):
                        break
                    item.y = (item.y + 7) & MASK
            case "while":
                while test() and (yield from turn()):
                    pass
            case "do":
                while (yield from turn()) and test():
                    pass
            case "switch":
                reached = blocks[item.decide(len(blocks), detail) :]
                yield from self.until_left(item, [s for each in reached for s in each], ("break",))
            case _:
                if kind == "return":
                    item.finish(detail)
                raise Leave(kind)
