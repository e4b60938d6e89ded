"""Random struct types, laid out here by C's rules, and a kernel that touches every scalar."""

from typing import NamedTuple

import numpy as np

import clnb

ITEMS = 5
SCALARS = {
    **{"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"},
    **{"long": "i8", "ulong": "u8", "float": "f4", "double": "f8"},
}
UNSIGNED = {1: "uchar", 2: "ushort", 4: "uint", 8: "ulong"}
MAX_BYTES, MAX_LEAVES = 768, 48


class Leaf(NamedTuple):
    path: str  # in C
    keys: tuple  # in numpy
    offset: int
    scalar: str

    @property
    def size(self):
        return np.dtype(SCALARS[self.scalar]).itemsize


class Layout(NamedTuple):
    name: str
    size: int
    align: int
    leaves: list[Leaf]
    suffix: str = ""  # an array's bounds

    def placed(self, path, key, offset):
        return [
            Leaf(path + each.path, (key, *each.keys), offset + each.offset, each.scalar)
            for each in self.leaves
        ]


def round_up(value, multiple):
    return -(-value // multiple) * multiple


class StructCase:
    def __init__(self, rng, name):
        self.rng, self.name = rng, name
        while True:
            self.declarations = []
            self.layout = self.record(2)
            if self.layout.size <= MAX_BYTES and len(self.layout.leaves) <= MAX_LEAVES:
                break
        leaves = self.layout.leaves
        self.changed = rng.sample(leaves, min(3, len(leaves)))
        self.seed = rng.randrange(1 << 32)
        self.source = self.kernel_text(rng.choice(("global", "constant")), rng.random() < 0.5)

    def member(self, depth):
        rng = self.rng
        if depth and rng.random() < 0.3:
            layout = self.record(depth - 1)
        else:
            scalar, lanes = rng.choice(list(SCALARS)), rng.choice((*[1] * 9, 2, 3, 3, 4, 8, 16))
            size = np.dtype(SCALARS[scalar]).itemsize
            layout = Layout(scalar, size, size, [Leaf("", (), 0, scalar)])
            if lanes > 1:
                leaves = [x for n in range(lanes) for x in layout.placed(f".s{n:x}", n, n * size)]
                size *= 4 if lanes == 3 else lanes
                layout = Layout(f"{scalar}{lanes}", size, size, leaves)
        while rng.random() < 0.2:
            count = rng.randint(1, 3)
            leaves = [x for n in range(count) for x in layout.placed(f"[{n}]", n, n * layout.size)]
            suffix = f"[{count}]{layout.suffix}"
            layout = layout._replace(size=layout.size * count, leaves=leaves, suffix=suffix)
        return layout

    def record(self, depth):
        rng = self.rng
        is_union, is_packed = rng.random() < 0.2, rng.random() < 0.3
        end, align, leaves, lines = 0, 1, [], []
        for index in range(rng.randint(1, 5)):
            member, asked = self.member(depth), rng.choice((*[0] * 12, 2, 8, 32))
            own_align = max(1 if is_packed else member.align, asked)
            offset = 0 if is_union else round_up(end, own_align)
            end, align = max(end, offset + member.size), max(align, own_align)
            leaves += member.placed(f".m{index}", f"m{index}", offset)
            attribute = f" __attribute__((aligned({asked})))" if asked else ""
            lines.append(f"{member.name} m{index}{member.suffix}{attribute};")
        attributes = ["packed"] * is_packed
        if rng.random() < 0.15:
            attributes.append(f"aligned({(asked := rng.choice((4, 16, 64)))})")
            align = max(align, asked)
        name = f"{self.name}_t{len(self.declarations)}"
        self.declarations.append(
            f"typedef {'union' if is_union else 'struct'} __attribute__(({', '.join(attributes)}))"
            f" {{ {' '.join(lines)} }} {name};"
        )
        return Layout(name, round_up(end, align), align, leaves)

    def kernel_text(self, space, through_local):
        type, leaves = self.layout.name, self.layout.leaves

        def reads(value):
            return [f"*seen++ = as_{UNSIGNED[x.size]}({value}{x.path});" for x in leaves]

        def changes(value):
            return [
                f"{value}{x.path} = as_{x.scalar}(({UNSIGNED[x.size]})(id + {n + 7}));"
                for n, x in enumerate(self.changed)
            ]

        lines = [
            *self.declarations,
            f"{type} {self.name}_changed({type} s, uint id) {{",
            *changes("s"),
            "return s; }",
            f"kernel void {self.name}(char before, {type} value, short after,",
            f"    {space} const {type} *in, global {type} *out, global ulong *seen) {{",
            f"local {type} tile[{ITEMS}];",
            f"uint id = get_global_id(0); seen += id * {2 * len(leaves) + 2};",
            f"*seen++ = sizeof({type}); *seen++ = before + after;",
            *reads("in[id]"),
            *changes("value"),
            *reads("value"),
            f"tile[{ITEMS - 1} - id] = in[{ITEMS - 1} - id]; barrier(CLK_LOCAL_MEM_FENCE);",
            f"out[id] = {self.name}_changed({'tile' if through_local else 'in'}[id], id); }}",
        ]
        return "\n".join(lines)

    def check_dtype(self, dtype):
        assert dtype.itemsize == self.layout.size
        whole = np.zeros(1, dtype)
        for leaf in self.layout.leaves:
            part = whole
            for key in leaf.keys:
                part = part[key] if isinstance(key, str) else part[:, key]
            offset = part.ctypes.data - whole.ctypes.data
            assert (offset, part.dtype, part.shape) == (leaf.offset, SCALARS[leaf.scalar], (1,))

    def check(self, kernel):
        size, leaves = self.layout.size, self.layout.leaves
        assert (kernel.args[1].size, kernel.args[1].align) == (size, self.layout.align)
        self.check_dtype(kernel.args[1].dtype)
        self.check_dtype(kernel.args[3].dtype)

        def scalars(data):
            return [int.from_bytes(data[x.offset : x.offset + x.size], "little") for x in leaves]

        def changed(data, item):
            data = bytearray(data)
            for n, x in enumerate(self.changed):
                data[x.offset : x.offset + x.size] = (item + n + 7).to_bytes(x.size, "little")
            return data

        rng = np.random.default_rng(self.seed)
        value, *given = data = rng.integers(0, 256, (1 + ITEMS, size), np.uint8)
        out, seen = np.zeros_like(data[1:]), np.zeros((ITEMS, 2 * len(leaves) + 2), np.uint64)
        buffers = clnb.Raw(data[1:]), clnb.Raw(out), seen
        kernel(-3, clnb.Raw(value), 1003, *buffers, global_size=ITEMS, local_size=ITEMS)
        for item, own in enumerate(given):
            expected = [size, 1000, *scalars(bytes(own)), *scalars(changed(value, item))]
            assert seen[item].tolist() == expected
            assert scalars(bytes(out[item])) == scalars(changed(own, item))
