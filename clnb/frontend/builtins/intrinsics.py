"""LLVM's intrinsics. Those on integers take any width, so they are built from plain operations."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce

from clnb.frontend.builtins.entry import BuiltIn
from clnb.frontend.builtins.library_calls import call_library
from clnb.frontend.builtins.relational import classify, is_negative
from clnb.frontend.importer import memory
from clnb.frontend.importer.call import Call, NoSuchOverload
from clnb.frontend.importer.operands import cast_scalar
from clnb.frontend.llvm.llvm_types import scalar_of
from clnb.ir.builder import Builder
from clnb.ir.ops import Access, Op
from clnb.ir.types import BOOL, I8, I32, int_type
from clnb.ir.values import (
    FALSE,
    NULL,
    Constant,
    Root,
    RootKind,
    Value,
    float_constant,
    i32,
    pointer_steps,
)

_SUFFIX = r"(?:\.[a-z]+\d\w*)*"  # the types that the intrinsic is overloaded on
_SAME_NAME = (
    "sqrt|sin|cos|tan|asin|acos|atan|atan2|sinh|cosh|tanh|exp|exp2|exp10|log|log2|log10|pow"
    "|fma|fabs|copysign|floor|ceil|trunc|rint|round|ldexp"
)
_RENAMED = {
    **{"minnum": "fmin", "maxnum": "fmax", "minimumnum": "fmin", "maximumnum": "fmax"},
    **{"nearbyint": "rint", "roundeven": "rint", "powi": "pown"},
}


def _ignored(call: Call) -> None:
    """Hints to the optimiser."""


def _stack_pointer(call: Call) -> list[Value]:
    """Every variable has a fixed size and a place of its own, so there is no stack to unwind."""
    return [NULL]


def _unchanged(call: Call) -> list[Value]:
    return call.args[0]


def _is_constant(call: Call) -> list[Value]:
    return [FALSE]


def _alignment(pointer: Value, promised: int) -> int:
    """A packed struct promises none, but where its place is plain to see, words can copy it."""
    root, steps = pointer_steps(pointer)
    if not isinstance(root, Root) or root.kind not in (RootKind.PRIVATE, RootKind.LOCAL):
        return promised
    sizes = (index.bits * size if isinstance(index, Constant) else size for index, size in steps)
    return max(promised, math.gcd(4, *sizes))


def _block(call: Call, kind: str) -> None:
    [target], [source], [length], [volatile] = call.args
    align = call.aligns[0]
    if kind != "set":
        align = min(map(_alignment, (target, source), call.aligns))
    access = Access(align, isinstance(volatile, Constant) and bool(volatile.bits), is_copy=True)
    if kind == "set":
        memory.fill(call.build, target, source, length, access)
    else:
        memory.copy(call.build, target, source, length, access, overlaps=kind == "move")


def _multiply_add(call: Call) -> list[Value]:
    return [call.build.glsl("Fma", *lane) for lane in call.lanes()]


def _maths(call: Call, name: str) -> list[Value]:
    if name == "powi" and call.scalar(1).type.bits < 32:
        exponent = call.build.resize(call.scalar(1), I32, signed=True)
        call = replace(call, args=[call.args[0], [exponent]], types=[call.types[0], scalar_of(I32)])
    return call_library(call, _RENAMED.get(name, name))


def _extreme_or_nan(build: Builder, name: str, a: Value, b: Value) -> Value:
    first_wins = build.compare_floats("olt" if name == "min" else "ogt", a, b)
    tie_goes_to_first = is_negative(build, a if name == "min" else b)
    tie = build.bit_and(build.compare_floats("oeq", a, b), tie_goes_to_first)
    takes_first = build.bit_or(build.bit_or(first_wins, tie), classify(build, "isnan", a))
    return build.select(takes_first, a, b)


def _minimum_maximum(call: Call, name: str) -> list[Value]:
    return [_extreme_or_nan(call.build, name, a, b) for a, b in call.lanes()]


def _saturating_cast(call: Call, sign: str) -> list[Value]:
    build, type = call.build, call.result.scalar
    if type.bits > 64:
        raise NoSuchOverload
    name = "int" if type.bits <= 32 else "long"
    largest = type.mask >> (sign == "s")
    results = []
    for value in call_library(call, f"convert_{sign.strip('s')}{name}_sat"):
        value = _extreme(build, f"{sign}min", value, Constant(value.type, largest))
        if sign == "s":
            value = _extreme(build, "smax", value, Constant(value.type, ~largest))
        results.append(build.resize(value, type))
    return results


def _is_class(call: Call) -> list[Value]:
    build, mask = call.build, call.scalar(1)
    assert isinstance(mask, Constant)
    results = []
    for value in call.args[0]:
        bits = build.as_int(value)
        infinity = float_constant(value.type, float("inf")).bits
        normal, size = infinity & -infinity, build.bit_and(bits, bits.type.mask >> 1)
        # How many of these the magnitude reaches: subnormal, normal, infinite, either NaN.
        starts = (1, normal, infinity, infinity + 1, infinity + normal // 2)
        rank = reduce(build.add, (build.resize(build.compare("uge", size, s), I32) for s in starts))
        position = build.select(
            is_negative(build, bits), build.sub(i32(5), rank), build.add(rank, 6)
        )
        position = build.select(build.compare("uge", rank, 4), build.sub(rank, 4), position)
        results.append(build.resize(build.lshr(mask, position), BOOL))
    return results


def _extreme(build: Builder, name: str, a: Value, b: Value) -> Value:
    return build.select(build.compare(name[0] + ("lt" if "min" in name else "gt"), a, b), a, b)


def _min_max(call: Call, name: str) -> list[Value]:
    return [_extreme(call.build, name, a, b) for a, b in call.lanes()]


def _abs(call: Call) -> list[Value]:
    build = call.build
    negated = (build.sub(Constant(x.type, 0), x) for x in call.args[0])
    return list(map(partial(_extreme, build, "smax"), call.args[0], negated))


def _three_way(call: Call, sign: str) -> list[Value]:
    build, type = call.build, call.result.scalar
    return [
        build.select(
            build.compare(f"{sign}lt", a, b),
            Constant(type, -1),
            build.resize(build.compare("ne", a, b), type),
        )
        for a, b in call.lanes()
    ]


def _words(build: Builder, value: Value) -> list[Value]:
    return build.reinterpret([value], [I32] * -(-value.type.bits // 32))


def _count(call: Call, kind: str) -> list[Value]:
    build, results = call.build, []
    for value in call.args[0]:
        width = value.type.bits
        total: Value = i32(0 if kind == "pop" else width)
        words = list(enumerate(_words(build, value)))
        for index, word in reversed(words) if kind == "tz" else words:
            if kind == "pop":
                total = build.add(total, build.emit(Op.BIT_COUNT, I32, (word,)))
                continue
            place = build.add(
                build.glsl("FindILsb" if kind == "tz" else "FindUMsb", word), 32 * index
            )
            count = place if kind == "tz" else build.sub(i32(width - 1), place)
            total = build.select(build.compare("ne", word, 0), count, total)
        results.append(build.resize(total, value.type))
    return results


def _swap_bytes(call: Call) -> list[Value]:
    build, type = call.build, call.result.scalar
    reversed_bytes = (build.reinterpret([x], [I8] * type.size)[::-1] for x in call.args[0])
    return [build.reinterpret(each, [type])[0] for each in reversed_bytes]


def _reverse_bits(call: Call) -> list[Value]:
    build, type, results = call.build, call.result.scalar, []
    for value in call.args[0]:
        words = [build.emit(Op.BIT_REVERSE, I32, (word,)) for word in _words(build, value)[::-1]]
        (whole,) = build.reinterpret(words, [int_type(32 * len(words))])
        results.append(build.resize(build.lshr(whole, whole.type.bits - type.bits), type))
    return results


def _funnel_shift(call: Call, direction: str) -> list[Value]:
    build, width, results = call.build, call.result.scalar.bits, []
    for high, low, amount in call.lanes():
        amount = build.binary(Op.UREM, amount, width)
        # The other shift goes in two steps, since one by the whole width is undefined.
        rest = build.sub(Constant(amount.type, width - 1), amount)
        if direction == "l":
            high, low = build.shl(high, amount), build.lshr(build.lshr(low, 1), rest)
        else:
            high, low = build.shl(build.shl(high, 1), rest), build.lshr(low, amount)
        results.append(build.bit_or(high, low))
    return results


def _with_overflow(build: Builder, sign: str, name: str, a: Value, b: Value) -> tuple[Value, Value]:
    op = {"add": Op.ADD, "sub": Op.SUB, "mul": Op.MUL}[name]
    result = build.binary(op, a, b)
    if name == "mul":
        wide = int_type(2 * a.type.bits)
        x, y, narrow = (build.resize(each, wide, sign == "s") for each in (a, b, result))
        return result, build.compare("ne", build.mul(x, y), narrow)
    if sign == "u":
        return result, build.compare("ult", *((result, a) if name == "add" else (a, b)))
    went_down = build.compare("slt", result, a)
    should_go_down = build.compare("slt" if name == "add" else "sgt", b, 0)
    return result, build.binary(Op.XOR, went_down, should_go_down)


def _overflow(call: Call, sign: str, name: str) -> list[Value]:
    pairs = [_with_overflow(call.build, sign, name, a, b) for a, b in call.lanes()]
    return [value for column in zip(*pairs, strict=True) for value in column]


def _saturating(call: Call, sign: str, name: str) -> list[Value]:
    build, type, results = call.build, call.result.scalar, []
    for a, b in call.lanes():
        result, overflowed = _with_overflow(build, sign, name, a, b)
        limit: Value = Constant(type, -1 if name == "add" else 0)
        if sign == "s":
            largest = type.mask >> 1
            limit = build.select(
                is_negative(build, a), Constant(type, ~largest), Constant(type, largest)
            )
        results.append(build.select(overflowed, limit, result))
    return results


def _reduce(call: Call, name: str) -> list[Value]:
    build, type = call.build, call.result.scalar
    values = [value for arg in call.args for value in arg]
    if type is BOOL:
        name = {"add": "xor", "mul": "and"}.get(name, name)

    def combine(a: Value, b: Value) -> Value:
        if name in ("fmin", "fmax"):
            return build.glsl(f"NM{name[2:]}", a, b)
        if name in ("fminimum", "fmaximum"):
            return _extreme_or_nan(build, name[1:4], a, b)
        if name[1:] in ("min", "max"):
            return _extreme(build, name, a, b)
        return build.emit(Op[name.upper()], type, (a, b))

    return [reduce(combine, values)]


def _mask_pointer(call: Call) -> list[Value]:
    build, [[pointer], [mask]] = call.build, call.args
    address = build.bit_and(cast_scalar(build, "ptrtoint", pointer, mask.type), mask)
    return [cast_scalar(build, "inttoptr", address, pointer.type)]


def _two_results(call: Call, name: str) -> list[Value]:
    pairs = [call.library(name, [call.parameters[0].name], x) for x in call.args[0]]
    firsts, seconds = map(list, zip(*pairs, strict=True))
    if name == "frexp":
        seconds = [cast_scalar(call.build, "fptosi", x, call.result.scalars[-1]) for x in seconds]
    return firsts + seconds


_INTRINSICS: tuple[tuple[str, Callable[..., list[Value] | None]], ...] = (
    (r"lifetime\.\w+|assume|donothing|sideeffect|prefetch|invariant\.end", _ignored),
    (r"stackrestore|experimental\.noalias\.scope\.decl", _ignored),  # which inlining leaves
    ("stacksave", _stack_pointer),
    (r"expect(?:\.with\.probability)?|canonicalize|ssa\.copy|arithmetic\.fence", _unchanged),
    (r"is\.constant", _is_constant),
    (r"mem(cpy|move|set)(?:\.inline)?", _block),
    ("fmuladd", _multiply_add),
    (f"({_SAME_NAME}|{'|'.join(_RENAMED)})", _maths),
    ("(min|max)imum", _minimum_maximum),
    (r"fpto([su])i\.sat", _saturating_cast),
    (r"is\.fpclass", _is_class),
    ("([su](?:min|max))", _min_max),
    ("abs", _abs),
    ("([su])cmp", _three_way),
    ("ct(pop|lz|tz)", _count),
    ("bswap", _swap_bytes),
    ("bitreverse", _reverse_bits),
    ("fsh([lr])", _funnel_shift),
    (r"([su])(add|sub|mul)\.with\.overflow", _overflow),
    (r"([su])(add|sub)\.sat", _saturating),
    (
        r"vector\.reduce\.(add|mul|and|or|xor|[su]m(?:in|ax)|f(?:add|mul|m(?:in|ax)(?:imum)?))",
        _reduce,
    ),
    ("ptrmask", _mask_pointer),
    ("(frexp|modf|sincos)", _two_results),
)
# LLVM's verifier has checked their signatures.
BUILT_INS = tuple(
    BuiltIn(rf"llvm\.(?:{name}){_SUFFIX}", ".*", lower) for name, lower in _INTRINSICS
)
