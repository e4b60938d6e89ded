"""Comparisons, selections, shuffles and reinterpretations, for every type and width."""

import numpy as np
import pytest
from language_tools import (
    ENABLE_HALF,
    FLOATS,
    TYPES,
    WIDTHS,
    bits,
    integer_like,
    load,
    samples,
    store,
    vector,
)

import clnb

COUNT = 192  # every width divides it
SHUFFLED_WIDTHS = {2: (2, 16), 4: (4, 8), 8: (4,), 16: (2,)}  # of the inputs, by that of the result
TESTS = {
    **{"isequal": np.equal, "isnotequal": np.not_equal, "isgreater": np.greater},
    **{"isgreaterequal": np.greater_equal, "isless": np.less, "islessequal": np.less_equal},
    "islessgreater": lambda a, b: (a < b) | (a > b),
    "isordered": lambda a, b: ~np.isnan(a) & ~np.isnan(b),
    "isunordered": lambda a, b: np.isnan(a) | np.isnan(b),
}
CLASSES = {
    **{"isnan": np.isnan, "isinf": np.isinf, "isfinite": np.isfinite, "signbit": np.signbit},
    "isnormal": lambda a: np.isfinite(a) & (abs(a) >= np.finfo(a.dtype).tiny),
}


def evaluate(result, inputs, cases, setup=""):
    """One row for each width and expression. `inputs` gives a, b and c a type and values."""
    named = [(name, type) for name, (type, _) in zip("abc", inputs, strict=False)]
    parameters = "".join(f", global {type} *{name}s" for name, type in named)
    kernels = []
    for n in WIDTHS:
        loads = [f"{vector(type, n)} {name} = {load(n, 'i', name + 's')};" for name, type in named]
        stores = [
            store(n, expression, "i", f"out + {COUNT * row}")
            for row, (width, expression) in enumerate(cases)
            if width == n
        ]
        kernels.append(f"""kernel void by_{n}(global {result} *out{parameters}) {{
            int i = get_global_id(0);
            {"".join([*loads, setup, *stores])}
        }}""")
    program = clnb.compile(ENABLE_HALF + "\n".join(kernels))
    out = np.full((len(cases), COUNT), 77, TYPES[result])
    for n in WIDTHS:
        program[f"by_{n}"](out, *(values for _, values in inputs), global_size=COUNT // n)
    return out


@pytest.mark.parametrize("scalar", FLOATS)
def test_comparisons_and_classes(scalar):
    limits = np.finfo(TYPES[scalar])
    edges = np.array([0, 1, limits.tiny, limits.max, np.inf, np.nan], limits.dtype)
    a, b = (np.resize(each, COUNT) for each in np.meshgrid(*[np.r_[edges, -edges]] * 2))
    c = a.copy()
    c[:2] = limits.smallest_subnormal, -limits.tiny / 2
    calls = {f"{name}(a, b)": test(a, b) for name, test in TESTS.items()}
    calls |= {f"{name}(c)": test(c) for name, test in CLASSES.items()}
    cases = [(n, call) for n in WIDTHS for call in calls]
    out = evaluate(integer_like(scalar), [(scalar, each) for each in (a, b, c)], cases)
    for row, (n, call) in zip(out, cases, strict=True):
        np.testing.assert_array_equal(row, calls[call] * (1 if n == 1 else -1), f"{n} {call}")


@pytest.mark.parametrize("scalar", TYPES)
def test_selections_and_shuffles(scalar):
    signed, unsigned = integer_like(scalar), integer_like(scalar, signed=False)
    a, b, c = samples(scalar, COUNT), samples(scalar, COUNT, 1), samples(signed, COUNT, 2)
    c[::5] = 0
    cases = {}
    for n in WIDTHS:
        mask = f"as_{vector(unsigned, n)}(c)"
        cases[n, "select(a, b, c)"] = np.where(c < 0 if n > 1 else c != 0, b, a)
        cases[n, f"select(a, b, {mask})"] = cases[n, "select(a, b, c)"]
        # Only the sign and the top of the fraction, so that no float becomes a NaN.
        part = {"half": 0x83FF, "float": 0x807FFFFF, "double": 0x800F << 48}.get(scalar, -1)
        part = np.array(part & 256**a.itemsize - 1, TYPES[unsigned])
        taken = bits(c) & part
        call = f"bitselect(a, b, as_{vector(scalar, n)}(({vector(unsigned, n)})"
        cases[n, f"{call}({mask} & ({unsigned}){part}UL)))"] = bits(a) & ~taken | bits(b) & taken
        for m in SHUFFLED_WIDTHS.get(n, ()):
            first, second = (name + ".lo" * (5 - m.bit_length()) for name in "xy")
            cases[n, f"shuffle({first}, {mask})"] = a[c % m]
            both = np.r_[a[:m], b[:m]]
            cases[n, f"shuffle2({first}, {second}, {mask})"] = both[c % (2 * m)]
    setup = f"{scalar}16 x = vload16(0, as), y = vload16(0, bs);"
    out = evaluate(scalar, [(scalar, a), (scalar, b), (signed, c)], list(cases), setup)
    for row, (case, expected) in zip(out, cases.items(), strict=True):
        np.testing.assert_array_equal(bits(row), bits(expected), str(case))


@pytest.mark.parametrize("scalar", ["char", "short", "int", "long"])
def test_any_and_all_look_at_the_top_bit(scalar):
    a = samples(scalar, COUNT)
    a[:48] |= np.iinfo(a.dtype).min
    a[48:96] &= np.iinfo(a.dtype).max
    a[[20, 70]] = 1, -1
    cases = [(n, f"({vector('int', n)})(any(a) + 2 * all(a))") for n in WIDTHS]
    for row, n in zip(evaluate("int", [(scalar, a)], cases), WIDTHS, strict=True):
        negative = (a < 0).reshape(-1, n)
        np.testing.assert_array_equal(row[::n], negative.any(1) + 2 * negative.all(1))


@pytest.mark.parametrize("scalar", TYPES)
def test_as_type_keeps_the_bytes(scalar):
    """From this type, at each width, to every type of the same size."""
    sizes = {
        (t, n): np.dtype(dtype).itemsize * n for t, dtype in TYPES.items() for n in WIDTHS if n != 3
    }
    pairs = [(a, b) for a in sizes for b in sizes if a[0] == scalar and sizes[a] == sizes[b]]
    pairs += [((scalar, 4), (scalar, 3)), ((scalar, 3), (integer_like(scalar), 3))]
    body = "".join(
        store(m, f"as_{vector(t, m)}({load(n, 0, 'in')})", 0, f"(global {t} *)(out + {32 * row})")
        for row, ((_, n), (t, m)) in enumerate(pairs)
    )
    source = f"{ENABLE_HALF} kernel void k(global uint *out, global {scalar} *in) {{ {body} }}"
    data = np.random.default_rng(0).integers(4, 120, 128, np.uint8)  # normal as any float
    out = np.zeros((len(pairs), 32), np.uint32)
    clnb.compile(source).k(out, data.view(TYPES[scalar]), global_size=1)
    for row, (_, (t, m)) in zip(out, pairs, strict=True):
        size = np.dtype(TYPES[t]).itemsize * m
        assert row.tobytes() == data[:size].tobytes().ljust(128, b"\0"), (t, m)
