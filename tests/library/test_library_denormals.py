"""Doubles underflow gradually, whatever the device does by itself."""

import math
import operator
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
import samples
from accuracy import Array, Call, assert_exact, assert_within, evaluate

import clnb
from clnb.runtime.devices import open_device

COUNT = 3000
LEAST = 5e-324


@pytest.fixture(params=["", "fused_fma", "int64"], ids=["whole", "unfused", "no_int64"])
def each_device(request, monkeypatch) -> None:
    """The current device as it is, and without a feature that the slow paths use."""
    if request.param:
        context = open_device()
        monkeypatch.setattr(context, "target", replace(context.target, **{request.param: False}))


def tiny(rng: np.random.Generator, count: int = COUNT) -> Array:
    return samples.tiny_values(np.float64, count, rng)


def few_digits(rng: np.random.Generator) -> Array:
    """Products and quotients of these fall on ties, or a last digit away from them."""
    values: Array = rng.integers(-40, 40, COUNT) / 8 * (1 + rng.integers(-2, 3, COUNT) * 2.0**-52)
    return values


def pairs(rng: np.random.Generator) -> list[Array]:
    factor = np.ldexp(rng.uniform(1, 2, COUNT), rng.integers(-1000, 0, COUNT))
    columns = zip(
        samples.two(np.float64, COUNT, rng),
        (tiny(rng), few_digits(rng)),
        (rng.integers(-99, 99, COUNT) * LEAST, few_digits(rng)),
        (factor, tiny(rng) / factor),
        (tiny(rng) / factor, 1 / factor),
        (tiny(rng), samples.random_bits(np.float64, COUNT, rng)),
        strict=True,
    )
    return [np.concatenate(column) for column in columns]


def exact_fma(a: float, b: float, c: float) -> float:
    if not (math.isfinite(a) and math.isfinite(b)) or not a or not b:
        return a * b + c
    if not math.isfinite(c):
        return c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    try:
        return float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf


@pytest.mark.usefixtures("each_device")
def test_operators_round_correctly() -> None:
    x, y = pairs(np.random.default_rng(1))
    with np.errstate(all="ignore"):
        expected = {
            **{"x + y": x + y, "x - y": x - y, "x * y": x * y, "x / y": x / y},
            **{"-(x * y) / 3": -(x * y) / 3, "x * 0.5": x * 0.5, "1 / x": 1 / x},
            **{"x + 1e-310": x + 1e-310, "x * y * 1e-300": x * y * 1e-300, "x / 1e300": x / 1e300},
            **{"sqrt(x)": np.sqrt(x), "fabs(x * y) * y": np.abs(x * y) * y},
        }
    assert_exact([(Call(text, [x, y], np.float64), values) for text, values in expected.items()])


@pytest.mark.usefixtures("each_device")
def test_fma_rounds_once_and_mad_once_or_twice() -> None:
    rng = np.random.default_rng(2)
    x, y = pairs(rng)
    with np.errstate(all="ignore"):
        near = -x * y + tiny(rng, len(x))
        z = np.choose(rng.integers(0, 5, len(x)), [tiny(rng, len(x)), -x * y, near, 0 * x, y])
        twice = x * y + z
    once = np.array(list(map(exact_fma, x.tolist(), y.tolist(), z.tolist())))
    assert_exact([(Call("fma(x, y, z)", [x, y, z], np.float64), once)])
    for found in evaluate([Call(e, [x, y, z], np.float64) for e in ("mad(x, y, z)", "x * y + z")]):
        assert ((found == once) | (found == twice) | (np.isnan(found) & np.isnan(twice))).all()


def test_comparisons_and_choices_see_denormals() -> None:
    x, y = pairs(np.random.default_rng(3))
    relations = {"<": operator.lt, ">=": operator.ge, "==": operator.eq, "!=": operator.ne}
    others = {"y": y, "x": x, "0": 0, "1e-310": 1e-310, "DBL_MIN": 2.0**-1022, "-1": -1}
    cases = [
        (Call(f"x {symbol} {name}", [x, y], np.int32), relation(x, other))
        for symbol, relation in relations.items()
        for name, other in others.items()
    ]
    choices = {
        "x < y ? x : y": np.where(x < y, x, y),
        "x > 1 ? 1 : x": np.where(x > 1, 1, x),
        "x > 0 ? x : 0": np.where(x > 0, x, 0),
        "!x": x == 0,
        "isnormal(x)": np.isfinite(x) & (np.abs(x) >= 2.0**-1022),
    }
    assert_exact(cases + [(Call(e, [x, y], np.float64), v) for e, v in choices.items()])
    kept = ~np.isnan(x)
    (clamped,) = evaluate([Call("clamp(x, -1e-315, 1.0)", [x[kept]], np.float64)])
    np.testing.assert_array_equal(clamped, np.clip(x[kept], -1e-315, 1))


def test_conversions_keep_denormal_floats() -> None:
    if not open_device().target.flushes_doubles:
        pytest.skip("a GPU converts by itself, and may take a denormal float for zero")
    rng = np.random.default_rng(4)
    floats = np.concatenate([samples.tiny_values(np.float32, COUNT, rng), [0, -0.0]], dtype="f4")
    doubles = np.concatenate([floats * few_digits(rng)[0], np.arange(-40, 40) * 2.0**-151, [0.1]])
    assert_exact(
        [
            (Call("x", [floats], np.float64), floats),
            (Call("x", [doubles], np.float32), doubles.astype(np.float32)),
            (Call("(float)x", [doubles], np.float64), doubles.astype(np.float32)),
            (Call("(half)x", [np.array([0.1])], np.float64), [np.float16(0.1)]),
        ]
    )


@pytest.mark.parametrize("seed", range(6))
def test_random_runs_of_arithmetic_agree_with_numpy(seed: int) -> None:
    rng = np.random.default_rng(seed)
    spread = np.ldexp(rng.uniform(-2, 2, (3, COUNT)), rng.integers(-560, 60, (3, COUNT)))
    kinds = [spread, tiny(rng, 3 * COUNT).reshape(3, -1), 0, rng.normal(size=(3, COUNT))]
    inputs = np.choose(rng.choice(4, (3, COUNT), p=[0.5, 0.1, 0.1, 0.3]), kinds)
    operators = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
    values, lines = list(inputs), [f"double v{n} = x[{n * COUNT} + i];" for n in range(3)]
    for n in range(3, 48):
        a, b = rng.integers(max(n - 5, 0), n), rng.integers(0, n)
        symbol = rng.choice(list(operators), p=[0.3, 0.2, 0.35, 0.15])
        with np.errstate(all="ignore"):
            values.append(operators[symbol](values[a], values[b]))
        lines.append(f"double v{n} = v{a} {symbol} v{b};")
    lines += [f"y[{n * COUNT} + i] = v{n};" for n in range(len(values))]
    source = "kernel void k(global double* y, global const double* x) { int i = get_global_id(0);"
    found = np.full((len(values), COUNT), 77.0)
    clnb.compile(source + "\n".join(lines) + "}").k(found, inputs, global_size=COUNT)
    np.testing.assert_array_equal(found, values)


def test_formulas_of_the_library_keep_denormals() -> None:
    rng = np.random.default_rng(5)
    x, y = np.abs(tiny(rng, 4 * COUNT)).reshape(2, -1, 2) + LEAST
    ordinary = rng.uniform(1, 2, x.shape)

    def length(v: Array) -> Array:
        result: Array = np.hypot(v[:, 0], v[:, 1])
        return result

    # Each operation of a formula may lose half a unit.
    assert_within(
        [
            (Call("dot(x, y)", [x, ordinary], np.float64), lambda a, b: (a * b).sum(axis=1), 2),
            (Call("length(x)", [x], np.float64), length, 3),
            (Call("distance(x, -y)", [x, y], np.float64), lambda a, b: length(a + b), 4),
            (Call("normalize(x).x", [x], np.float64), lambda v: v[:, 0] / length(v), 4),
            (Call("mix(x.x, y.x, 0.5)", [x, y], np.float64), lambda a, b: (a + b)[:, 0] / 2, 2),
        ]
    )


def test_collectives_and_atomics_keep_denormals() -> None:
    program = clnb.compile(
        """kernel void k(global double* out, global atomic_double* cells, global const double* x) {
            size_t i = get_global_id(0);
            out[5 * i] = work_group_scan_inclusive_add(x[i]);
            out[5 * i + 1] = work_group_reduce_max(x[i]);
            out[5 * i + 2] = sub_group_scan_inclusive_add(x[i]);
            out[5 * i + 3] = sub_group_scan_exclusive_min(x[i]);
            out[5 * i + 4] = get_sub_group_id();
            atomic_fetch_add(cells, x[i]);
            atomic_fetch_min(cells + 1, x[i]);
        }""",
        "-cl-std=CL2.0",
    )
    x = np.random.default_rng(6).integers(-(2**40), 2**40, 64) * LEAST  # so every sum is exact
    out, cells = np.full((64, 5), 77.0), np.array([0.0, 1.0])
    program.k(out, cells, x, global_size=64, local_size=64)
    np.testing.assert_array_equal(out[:, 0], x.cumsum())
    np.testing.assert_array_equal(out[:, 1], x.max())
    np.testing.assert_array_equal(cells, [x.sum(), x.min()])
    for lanes in (out[:, 4] == each for each in np.unique(out[:, 4])):
        np.testing.assert_array_equal(out[lanes, 2], x[lanes].cumsum())
        np.testing.assert_array_equal(
            out[lanes, 3], np.minimum.accumulate([np.inf, *x[lanes][:-1]])
        )


@pytest.mark.parametrize("check", [False, True, "all"])
def test_a_helper_that_stays_a_function_keeps_denormals(check) -> None:
    padding = "n = n * 3 + (n >> 2);" * 200
    source = f"""double halve(double x, int n) {{ {padding} return n == 77 ? 0 : x * 0.5; }}
        kernel void k(global double* x, int n) {{ {"*x = halve(*x, n);" * 20} }}"""
    x = np.array([2.0**-1010])
    clnb.compile(source, check=check).k(x, 0, global_size=1)
    assert x[0] == 2.0**-1030


HALVE = "kernel void k(global double* x) { x[get_global_id(0)] *= 0.5; }"


def test_a_saved_program_keeps_denormals_unchecked(tmp_path) -> None:
    clnb.compile(HALVE).save(tmp_path / "halve.clnb")
    x = np.array([6 * LEAST, 2.0**-1022])
    clnb.load(tmp_path / "halve.clnb", check=False).k(x)
    assert x.tolist() == [3 * LEAST, 2.0**-1023]


def test_denorms_are_zero_leaves_doubles_to_the_device() -> None:
    x = np.array([6 * LEAST, 3])
    clnb.compile(HALVE, "-cl-denorms-are-zero").k(x)
    assert x[1] == 1.5
    assert x[0] == 0 or not open_device().target.flushes_doubles
