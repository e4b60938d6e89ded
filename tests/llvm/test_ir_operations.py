"""Intrinsics and instructions at every width, against Python's integers and numpy's floats."""

import itertools
import random
import re
from functools import reduce

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import clnb


def each_row(type, bodies, slot_bytes, declared=()):
    """A kernel that loads %a, %b and %c from its row, and stores each body's %r in a slot."""
    lines = [
        "declare i32 @_Z13get_global_idj(i32)",
        *declared,
        "define spir_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in) {",
        "%id = call i32 @_Z13get_global_idj(i32 0)",
    ]
    slot = f"[{slot_bytes} x i8]"
    for index, name in enumerate("abc"):
        lines += [
            f"%at_{name} = getelementptr [3 x {slot}], ptr addrspace(1) %in, i32 %id, i32 {index}",
            f"%{name} = load {type}, ptr addrspace(1) %at_{name}",
        ]
    for index, body in enumerate(bodies):
        row = f"[{len(bodies)} x {slot}]"
        body += f"; %p = getelementptr {row}, ptr addrspace(1) %out, i32 %id, i32 {index}"
        body += "; store T %r, ptr addrspace(1) %p"
        body = re.sub(r"\bT\b", type, re.sub(r"%([p-z])\b", rf"%\1.{index}", body))
        lines += body.split("; ")
    return clnb.compile("\n".join([*lines, "ret void", "}"]), language="llvm").k


def call(name, arguments="T %a, T %b"):
    return f"%r = call T @llvm.{name}({arguments})"


def integer_cases(width):
    mask, top = 2**width - 1, 2 ** (width - 1)

    def s(x):
        return (x ^ top) - top

    def truncated(x, y):
        return abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)

    def sign(x):
        return (x > 0) - (x < 0)

    amount = f"%s = urem T %b, {width}; "
    divisor = "%t = lshr T %b, 1; %s = or T %t, 1; "
    cases = {
        "%r = freeze T %a": lambda a, b, c: a,
        "%r = mul T %a, %b": lambda a, b, c: a * b,
        divisor + "%r = udiv T %a, %s": lambda a, b, c: a // (b >> 1 | 1),
        divisor + "%r = srem T %a, %s": lambda a, b, c: (
            s(a) - truncated(s(a), b >> 1 | 1) * (b >> 1 | 1)
        ),
        amount + "%r = ashr T %a, %s": lambda a, b, c: s(a) >> b % width,
        amount + "%r = shl T %a, %s": lambda a, b, c: a << b % width,
        call("smin"): lambda a, b, c: min(s(a), s(b)),
        call("smax"): lambda a, b, c: max(s(a), s(b)),
        call("umin"): lambda a, b, c: min(a, b),
        call("umax"): lambda a, b, c: max(a, b),
        call("scmp"): lambda a, b, c: sign(s(a) - s(b)),
        call("ucmp"): lambda a, b, c: sign(a - b),
        call("abs", "T %a, i1 false"): lambda a, b, c: abs(s(a)),
        call("expect", "T %a, T 1"): lambda a, b, c: a,
        call("ctpop", "T %a"): lambda a, b, c: a.bit_count(),
        call("ctlz", "T %a, i1 false"): lambda a, b, c: width - a.bit_length(),
        call("cttz", "T %a, i1 false"): lambda a, b, c: (a & -a).bit_length() - 1 if a else width,
        call("bitreverse", "T %a"): lambda a, b, c: int(f"{a:0{width}b}"[::-1], 2),
        call("fshl", "T %a, T %b, T %c"): lambda a, b, c: (a << width | b) << c % width >> width,
        call("fshr", "T %a, T %b, T %c"): lambda a, b, c: (a << width | b) >> c % width,
    }
    if width % 16 == 0:
        cases[call("bswap", "T %a")] = lambda a, b, c: int.from_bytes(
            a.to_bytes(width // 8, "little"), "big"
        )
    operations = {"add": int.__add__, "sub": int.__sub__, "mul": int.__mul__}
    for (name, operate), prefix in itertools.product(operations.items(), "su"):
        read, low, high = (s, -top, top - 1) if prefix == "s" else (int, 0, mask)

        def clamped(a, b, c, read=read, low=low, high=high, operate=operate):
            return min(max(operate(read(a), read(b)), low), high)

        def overflows(a, b, c, read=read, low=low, high=high, operate=operate):
            return operate(a, b) ^ (not low <= operate(read(a), read(b)) <= high)

        cases[
            f"%s = call {{T, i1}} @llvm.{prefix}{name}.with.overflow(T %a, T %b); "
            "%t = extractvalue {T, i1} %s, 0; %u = extractvalue {T, i1} %s, 1; "
            "%v = zext i1 %u to T; %r = xor T %t, %v"
        ] = overflows
        if name != "mul":
            cases[call(f"{prefix}{name}.sat")] = clamped
    gather = (
        "%s = insertelement <3 x T> poison, T %a, i32 0; "
        "%t = insertelement <3 x T> %s, T %b, i32 1; %u = insertelement <3 x T> %t, T %c, i32 2; "
    )
    reductions = {
        **{"add": int.__add__, "mul": int.__mul__, "and": int.__and__, "or": int.__or__},
        **{"xor": int.__xor__, "umin": min, "smax": lambda x, y: max(x, y, key=s)},
    }
    for name, combine in reductions.items():
        body = gather + call(f"vector.reduce.{name}", "<3 x T> %u")
        cases[body] = lambda *lanes, combine=combine: reduce(combine, lanes)
    return cases


# Apart, as NVIDIA's driver refuses a three-way comparison beside a 64-bit division.
@pytest.mark.parametrize("three_way", [False, True])
@pytest.mark.parametrize("width", [3, 8, 16, 24, 32, 48, 64, 65, 128])
def test_integers(width, three_way):
    cases = {k: v for k, v in integer_cases(width).items() if ("cmp(" in k) == three_way}
    rng, top = random.Random(width), 2 ** (width - 1)
    edges = [0, 1, top - 1, top, 2 * top - 1, *(rng.getrandbits(width) for _ in range(3))]
    rows = [(a, b, rng.getrandbits(width)) for a in edges for b in edges]
    data = b"".join(value.to_bytes(16, "little") for row in rows for value in row)
    out = np.zeros((len(rows), len(cases), 16), "u1")
    each_row(f"i{width}", cases, 16)(out, np.frombuffer(data, "u1").copy(), global_size=len(rows))
    for (body, model), column in zip(cases.items(), out.swapaxes(0, 1), strict=True):
        got = [int.from_bytes(slot.tobytes(), "little") % 2**width for slot in column]
        assert got == [model(*row) % 2**width for row in rows], body


def run_floats(type, cases, rows):
    out = np.zeros((len(rows), len(cases)), rows.dtype)
    each_row(type, cases, rows.itemsize)(out, rows, global_size=len(rows))
    with np.errstate(all="ignore"):
        expected = [model(*rows.astype("f8").T).astype(rows.dtype) for model in cases.values()]
    return zip(cases, out.T, expected, strict=True)


@pytest.mark.parametrize(("type", "dtype"), [("half", "f2"), ("float", "f4"), ("double", "f8")])
def test_exact_floats(type, dtype):
    def extreme(choose, negative):
        def model(a, b, c):
            zero = np.where(negative(np.signbit(a), np.signbit(b)), -0.0, 0.0)
            return np.where((a == 0) & (b == 0), zero, choose(a, b))

        return model

    def saturated(low, high):
        return lambda a, b, c: np.trunc(np.nan_to_num(a).clip(low, high)) + 0.0

    def is_class(mask):
        return f"%s = call i1 @llvm.is.fpclass(T %a, i32 {mask}); %r = uitofp i1 %s to T"

    def part(name, second, index):
        pair = f"{{T, {second}}}"
        return f"%s = call {pair} @llvm.{name}(T %a); %{'rt'[second != 'T' and index]} = " + (
            f"extractvalue {pair} %s, {index}"
        )

    single = {"floor": np.floor, "ceil": np.ceil, "trunc": np.trunc, "fabs": np.abs}
    single |= {"canonicalize": np.positive, "arithmetic.fence": np.positive}
    single |= dict.fromkeys(("rint", "nearbyint", "roundeven"), np.rint)
    single["round"] = lambda a: np.trunc(a + np.copysign(0.5, a))
    cases = {call(name, "T %a"): lambda a, b, c, f=f: f(a) for name, f in single.items()}
    cases |= {
        "%r = fneg T %a": lambda a, b, c: -a,
        "%r = frem T %a, %b": lambda a, b, c: np.fmod(a, b),
        call("copysign"): lambda a, b, c: np.copysign(a, b),
        call("minimum"): extreme(np.minimum, np.logical_or),
        call("maximum"): extreme(np.maximum, np.logical_and),
        call("ldexp", "T %a, i32 3"): lambda a, b, c: a * 8,
        is_class(0x3): lambda a, b, c: np.isnan(a),
        is_class(0x24): lambda a, b, c: np.signbit(a) & ((a == 0) | np.isinf(a)),
        is_class(0x100): lambda a, b, c: (a > 0) & np.isfinite(a),
        part("frexp", "i32", 0): lambda a, b, c: np.frexp(a)[0],
        part("frexp", "i32", 1) + "; %r = sitofp i32 %t to T": lambda a, b, c: np.frexp(a)[1],
        part("modf", "T", 0): lambda a, b, c: np.modf(a)[0],
        part("modf", "T", 1): lambda a, b, c: np.modf(a)[1],
    }
    for name in ("minnum", "minimumnum", "maxnum", "maximumnum"):
        choose = np.fmin if "min" in name else np.fmax
        cases[call(name, "T %a, T %c")] = lambda a, b, c, choose=choose: choose(a, c)
    for bits in (5, 8, 11):
        for sign, low, high in (
            ("s", -(2 ** (bits - 1)), 2 ** (bits - 1) - 1),
            ("u", 0, 2**bits - 1),
        ):
            body = (
                f"%s = call i{bits} @llvm.fpto{sign}i.sat(T %a); %r = {sign}itofp i{bits} %s to T"
            )
            cases[body] = saturated(low, high)
    values = [0.0, -0.0, 0.5, -1.5, 2.5, 300.25, -3000, np.inf, -np.inf, np.nan]
    rows = np.array([(a, b, 1.25) for a in values for b in values], dtype)
    for body, got, expected in run_floats(type, cases, rows):
        assert_array_equal(got, expected, body)
        numbers = ~np.isnan(expected)
        assert_array_equal(np.signbit(got[numbers]), np.signbit(expected[numbers]), body)


def test_approximate_floats():
    same = ("sqrt", "sin", "cos", "tan", "sinh", "cosh", "tanh", "exp", "exp2", "log", "log2")
    single = {name: getattr(np, name) for name in (*same, "log10")}
    single |= {"asin": np.arcsin, "acos": np.arccos, "atan": np.arctan, "exp10": lambda a: 10**a}
    cases = {call(name, "T %a"): lambda a, b, c, f=f: f(a) for name, f in single.items()}
    pair = "%s = insertelement <2 x T> poison, T %a, i32 0; "
    pair += "%t = insertelement <2 x T> %s, T %b, i32 1; "
    cases |= {
        call("pow"): lambda a, b, c: a**b,
        call("powi", "T %a, i32 -3"): lambda a, b, c: a**-3,
        call("powi", "T %a, i16 -2"): lambda a, b, c: a**-2,
        call("atan2"): lambda a, b, c: np.arctan2(a, b),
        call("fma", "T %a, T %b, T %c"): lambda a, b, c: a * b + c,
        call("fmuladd", "T %a, T %b, T %c"): lambda a, b, c: a * b + c,
        "%s = call {T, T} @llvm.sincos(T %a); %r = extractvalue {T, T} %s, 1": lambda a, b, c: (
            np.cos(a)
        ),
        pair + call("vector.reduce.fadd", "T %c, <2 x T> %t"): lambda a, b, c: a + b + c,
        pair + call("vector.reduce.fmul", "T %c, <2 x T> %t"): lambda a, b, c: a * b * c,
        pair + call("vector.reduce.fmax", "<2 x T> %t"): lambda a, b, c: np.fmax(a, b),
        pair + call("vector.reduce.fminimum", "<2 x T> %t"): lambda a, b, c: np.minimum(a, b),
    }
    rows = np.random.default_rng(1).uniform(0.05, 0.95, (64, 3)).astype("f4")
    for body, got, expected in run_floats("float", cases, rows):
        assert_allclose(got, expected, 16 * 2.0**-23, err_msg=body)  # pow's bound is the loosest


CONSTANTS = """
%entry = type <{ i8, i32 }>
@table = addrspace(2) constant [3 x %entry] [%entry <{i8 1, i32 10}>, %entry zeroinitializer,
                                             %entry <{i8 3, i32 30}>]
@last = addrspace(2) constant ptr addrspace(2) getelementptr ([3 x %entry],
                                                   ptr addrspace(2) @table, i32 0, i32 2, i32 1)
@"the, !text" = addrspace(2) constant [4 x i8] c"a\\00\\22;"
@nibbles = addrspace(2) constant <8 x i4> <i4 1, i4 2, i4 3, i4 4, i4 5, i4 6, i4 7, i4 -8>
@flags = addrspace(2) constant <8 x i1> <i1 1, i1 0, i1 1, i1 0, i1 0, i1 0, i1 0, i1 1>
@shared = addrspace(3) global [8 x i32] undef, align 16
define {i32, [2 x i16]} @pack(i32 %n) noinline optnone {
  %one = insertvalue {i32, [2 x i16]} {i32 poison, [2 x i16] [i16 5, i16 6]}, i32 %n, 0
  ret {i32, [2 x i16]} %one
}
"""
SNIPPETS = {  # %a is 1, %b is 2 and %c is -3
    "%s = load volatile ptr addrspace(2), ptr addrspace(2) @last; "
    "%r = load T, ptr addrspace(2) %s, align 1": 30,
    "%r = load volatile T, ptr addrspace(4) addrspacecast (ptr addrspace(2) "
    "getelementptr (i8, ptr addrspace(2) @table, i32 1) to ptr addrspace(4)), align 1": 10,
    '%r = load volatile T, ptr addrspace(2) @"the, !text", align 1': 0x3B220061,
    "%r = load volatile T, ptr addrspace(2) @nibbles": 0x87654321 - 2**32,
    "%s = load volatile i8, ptr addrspace(2) @flags; %r = zext i8 %s to T": 0x85,
    "%r = add T %a, sub (T ptrtoint (ptr addrspace(3) getelementptr (T, ptr addrspace(3) @shared, "
    "T 5) to T), T ptrtoint (ptr addrspace(3) @shared to T))": 21,
    "%s = call {T, [2 x i16]} @pack(T %c); %t = extractvalue {T, [2 x i16]} %s, 1, 1; "
    "%u = zext i16 %t to T; %v = extractvalue {T, [2 x i16]} %s, 0; %r = mul T %u, %v": -18,
    "%s = freeze T poison; %t = sub T %s, %s; %r = add T %t, %b": 2,
    "%s = insertelement <4 x T> splat (T 7), T %c, T %b; "
    "%t = icmp slt <4 x T> %s, zeroinitializer; %u = bitcast <4 x i1> %t to i4; "
    "%r = zext i4 %u to T": 4,
    **{
        "%s = insertelement <2 x T> splat (T 7), T %c, T %a; "
        "%t = icmp slt <2 x T> %s, zeroinitializer; "
        f"%u = call i1 @llvm.vector.reduce.{name}(<2 x i1> %t); %r = zext i1 %u to T": result
        for name, result in {"or": 1, "and": 0, "add": 1, "umax": 1, "smax": 0}.items()
    },
    "%s = alloca [4 x T]; call void @llvm.lifetime.start.p0(ptr %s); "
    "%t = getelementptr i8, ptr %s, T %b; call void @llvm.memset(ptr %s, i8 1, T 16, i1 0); "
    "store i8 9, ptr %s; %u = add T %b, 1; call void @llvm.memmove(ptr %t, ptr %s, T %u, i1 0); "
    "%v = alloca T; call void @llvm.memcpy(ptr %v, ptr %s, T 4, i1 0); %r = load T, ptr %v; "
    "call void @llvm.lifetime.end.p0(ptr %s)": 0x01090109,
    "%s = icmp sgt T %b, 0; call void @llvm.assume(i1 %s); call void @llvm.donothing(); "
    "%t = call i1 @llvm.is.constant(T %b); %r = zext i1 %t to T": 0,
    "%s = getelementptr i8, ptr addrspace(1) %at_b, T %a; "
    "%t = call ptr addrspace(1) @llvm.ptrmask(ptr addrspace(1) %s, i64 -4); "
    "%r = load T, ptr addrspace(1) %t": 2,
    "store T %b, ptr addrspace(3) @shared; %s = atomicrmw add ptr addrspace(3) @shared, T 5 "
    'syncscope("workgroup") seq_cst; %t = cmpxchg ptr addrspace(3) @shared, T 7, T %c monotonic '
    "monotonic; fence acq_rel; %r = load atomic T, ptr addrspace(3) @shared acquire, align 4": -3,
}


def test_constants_aggregates_and_memory():
    out = np.full(len(SNIPPETS), 99, "i4")
    each_row("i32", SNIPPETS, 4, [CONSTANTS])(out, np.array([1, 2, -3], "i4"), global_size=1)
    assert dict(zip(SNIPPETS, out.tolist(), strict=True)) == SNIPPETS
