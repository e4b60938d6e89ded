"""Random kernels whose indices come from ids, scalars, guards and loops, as real ones' do."""

import random

ARRAYS = 4
SCALARS = ("n", "m", "r")
TYPES = ("int", "int", "int", "uint", "size_t", "long", "short", "uchar")
# With -DMEASURE, the kernel notes each array's lowest and highest index in place of using it.
START = """
#ifdef MEASURE
#define USE(k, index) { long at = clamp((long)(index), -(1L << 30), 1L << 30); \
    atomic_min(&a##k[0], (int)at); atomic_max(&a##k[1], (int)at); }
#else
#define USE(k, index) a##k[index] = 1;
#endif
kernel void k(global int* a0, global int* a1, global int* a2, global int* a3,
              global const uchar* data, int n, uint m, int r) {
int x = get_global_id(0); size_t y = get_global_id(1); int me = get_local_id(0); int fuel = 300;
if (x + y > 99) return;
"""


class RandomIndexing:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.names = ["x", "x", "y", "me", *SCALARS]
        self.compared = []
        self.count = 0
        body = "".join(self.nest(k, self.rng.randint(0, 3)) for k in range(ARRAYS))
        self.source = f"{START}{body}}}"

    def leaf(self):
        rng = self.rng
        rare = ["get_group_id(0)", "get_global_size(0)", "get_local_size(0)", "data[x & 7]"]
        pools = [self.names, self.names[-2:], ["1", "2", "3", "8"], rare, self.compared or ["0"]]
        return rng.choice(rng.choices(pools, [5, 4, 3, 1, 3])[0])

    def value(self, depth=2):
        if not depth or self.rng.random() < 0.25:
            return self.leaf()
        a, b, small = self.value(depth - 1), self.value(depth - 1), self.rng.randint(1, 5)
        forms = [
            *[f"({a} + {b})"] * 6,
            *[f"({a} - {b})", f"({a} * {small})", f"({a} * {b})", f"({a} - {small})"] * 2,
            f"({a} / {small})",
            f"({a} % {small + 1})",
            f"({a} % (m + 1))",
            f"({a} >> {small})",
            f"({a} << 1)",
            f"({a} & {b})",
            f"({a} ^ {b})",
            f"min((int){a}, (int){b})",
            f"max((uint){a}, (uint){b})",
            f"clamp((int){a}, 0, (int)m)",
            f"abs((int){a})",
            f"({self.rng.choice(TYPES)}){a}",
            f"({self.test(0)} ? {a} : {b})",
        ]
        return self.rng.choice(forms)

    def test(self, depth=1):
        left, relation = self.value(depth), self.rng.choice(["<", "<", "<=", ">", ">=", "!=", "=="])
        self.compared.append(left)
        return f"{left} {relation} {self.value(depth)}"

    def loop(self):
        rng, self.count = self.rng, self.count + 1
        i, j, type = f"i{self.count}", f"j{self.count}", rng.choice(TYPES)
        a, b, step = self.value(1), self.value(1), rng.choice(["1", "1", "2", "4", "r", "m"])
        if rng.random() < 0.2:
            a, b = f"max((int){a}, (int){self.value(1)})", f"min((int){b}, (int){self.value(1)})"
        test, change = rng.choice(
            [
                *[(f"{i} < {b}", f"{i} += {step}"), (f"{i} <= {b}", f"{i} += {step}")] * 3,
                (f"{i} < {a} + {b}", f"{i}++"),
                (f"{i} + 1 < {b}", f"{i} += {step}"),
                (f"{i} > {b}", f"{i} -= {step}"),
                (f"{i} >= 0", f"{i} -= {step}"),
                (f"{i} != {b}", rng.choice([f"{i}++", f"{i}--"])),
                (f"{i} {rng.choice(['>', '!='])} 0", rng.choice([f"{i} >>= 1", f"{i} /= 2"])),
                (f"{i} < {b}", f"{i} *= 2"),
            ]
        )
        second = f"int {j} = {self.value(1)};", f"{j} += {rng.choice(['1', '-1', 'n', 'x'])}"
        self.names += [j, i]
        if rng.random() < 0.3:
            second = second[0], f"{j} = {self.test(0)} ? {self.value(1)} : {j}"
        return (
            f"{{ {second[0]} for ({type} {i} = {a}; {test}; {change}, {second[1]}) {{\n"
            "if (--fuel < 0) break;\n"
        )

    def nest(self, array, depth):
        names, self.compared, text, ends = list(self.names), [], "", ""
        for _ in range(depth):
            if self.rng.random() < 0.5:
                tests = [self.test() for _ in range(self.rng.randint(1, 3))]
                text += f"if ({self.rng.choice([' && ', ' && ', ' || ']).join(tests)}) "
                text += self.rng.choice(["{\n", "{\n", "; else {\n"])
                ends += "}"
            else:
                text += self.loop()
                ends += "}}"
        text += f"USE({array}, {self.value()})\n{ends}\n"
        self.names = names
        return text
