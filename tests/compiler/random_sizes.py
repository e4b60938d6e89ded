"""Random expressions in size_t and ptrdiff_t, over values that narrowing has ranges for."""

import numpy as np
from random_integers import DIVISIONS, RELATIONS, WRAPPING, Type, awkward_number

ITEMS, GROUP, RESULTS = 32, 8, 10
SIZE, DIFFERENCE, INT, UINT = Type(64, False), Type(64, True), Type(32, True), Type(32, False)
NAMES = {SIZE: "size_t", DIFFERENCE: "ptrdiff_t", INT: "int", UINT: "uint"}
CONSTANTS = (1, 2, 3, 7, 1000, 2**16, 2**31 - 1, 2**31, 2**32 - 1)
LEAVES = {
    "get_global_id(0)": lambda item: item["id"],
    "get_local_id(0)": lambda item: item["place"] % GROUP,
    "get_global_size(0)": lambda item: ITEMS,
    "ints[place]": lambda item: item["int"],
    "uints[place]": lambda item: item["uint"],
    "(ushort)uints[place]": lambda item: item["uint"] & 0xFFFF,
    "(char)ints[place]": lambda item: Type(8, True).wrap(item["int"]),
}


def expression(rng, type, depth):
    """Its text, and a function from a work-item's inputs to its value."""
    text, value = _unconverted(rng, type, depth)
    return f"({NAMES[type]})({text})", lambda item: type.wrap(int(value(item)))


def _unconverted(rng, type, depth):
    if not depth or rng.random() < 0.15:
        number = rng.choice(CONSTANTS)
        return rng.choice([*LEAVES.items(), *[(f"{number}u", lambda item: number)] * 2])
    kind = rng.choice(("+", "+", "/", "shift", "compare", "min", "convert"))
    if kind == "convert" or type.bits == 32:
        others = list(NAMES) if type.bits == 64 else [SIZE, DIFFERENCE]
        return expression(rng, rng.choice(others), depth - 1)
    (left, a), (right, b) = (expression(rng, type, depth - 1) for _ in range(2))
    if kind == "/":
        sign, divide = rng.choice(list(DIVISIONS.items()))
        text = f"{right} == 0 || {right} == -1 ? 0 : {left} {sign} {right}"
        return text, lambda item: 0 if b(item) in (0, type.wrap(-1)) else divide(a(item), b(item))
    if kind == "shift":
        count = rng.choice((1, 2, 5, 24, 31, 32, 40))
        if rng.random() < 0.5:
            return f"{left} >> {count}", lambda item: a(item) >> count
        return f"{left} << {count}", lambda item: a(item) << count
    if kind == "min":
        name, pick = rng.choice((("min", min), ("max", max)))
        return f"{name}({left}, {right})", lambda item: pick(a(item), b(item))
    sign, apply = rng.choice(list((RELATIONS if kind == "compare" else WRAPPING).items()))
    return f"{left} {sign} {right}", lambda item: apply(a(item), b(item))


class SizeCase:
    def __init__(self, rng, name):
        self.rng = rng
        self.expressions = [expression(rng, rng.choice(list(NAMES)), 4) for _ in range(RESULTS)]
        stores = "".join(
            f"\n    {{ size_t v = {text}; out[place * {RESULTS} + {n}] = (uint2)(v, v >> 32); }}"
            for n, (text, _) in enumerate(self.expressions)
        )
        self.source = f"""
kernel void {name}(global uint2* out, global const int* ints, global const uint* uints) {{
    int place = get_global_id(0) - get_global_offset(0);{stores}
}}"""

    def check(self, kernel):
        for offset in (0, 2**31 - 1 - ITEMS, 2**32 - 1 - ITEMS):
            words = [UINT.wrap(awkward_number(self.rng, 32)) for _ in range(2 * ITEMS)]
            ints, uints = np.array(words, np.uint32).reshape(2, -1)
            out = np.zeros((ITEMS, 2 * RESULTS), np.uint32)
            sizes = {"global_size": ITEMS, "local_size": GROUP, "global_offset": offset}
            kernel(out.reshape(-1, 2), ints.view(np.int32), uints, **sizes)
            for place, got in enumerate(out.view(np.uint64).tolist()):
                item = {"place": place, "id": place + offset, "uint": int(uints[place])}
                item["int"] = INT.wrap(int(ints[place]))
                assert got == [SIZE.wrap(value(item)) for _, value in self.expressions], item
