"""Comparisons, tests of a float's class, selections and shuffles."""

from __future__ import annotations

from functools import reduce

from clnb.frontend.builtins.entry import BuiltIn
from clnb.frontend.importer.call import Call
from clnb.ir.builder import Builder
from clnb.ir.ops import Op
from clnb.ir.types import F64, I32
from clnb.ir.values import Value, float_constant

_PREDICATES = {
    "isequal": "oeq",
    "isnotequal": "une",
    "isgreater": "ogt",
    "isgreaterequal": "oge",
    "isless": "olt",
    "islessequal": "ole",
    "islessgreater": "one",
    "isordered": "ord",
    "isunordered": "uno",
}
_EXPONENT_BITS = {16: 0x7C00, 32: 0x7F800000, 64: 0x7FF00000}  # in the top word


def is_negative(build: Builder, value: Value) -> Value:
    """Whether the top bit is set, in an integer or a float."""
    return build.compare("slt", top_word(build, value), 0)


def top_word(build: Builder, value: Value) -> Value:
    """The bits of a value as an integer; of a double, the upper 32."""
    if value.type is F64:
        return build.reinterpret([value], (I32, I32))[1]
    return build.as_int(value)


def _compare(call: Call, name: str) -> list[Value]:
    compare = call.build.compare_floats
    return [call.truth(compare(_PREDICATES[name], *pair)) for pair in call.lanes()]


def classify(build: Builder, name: str, value: Value) -> Value:
    if name == "signbit":
        return is_negative(build, value)
    if name == "isnan":
        return build.compare_floats("uno", value, value)
    if name == "isinf":
        infinity = float_constant(value.type, float("inf"))
        return build.compare_floats("oeq", build.glsl("FAbs", value), infinity)
    all_ones = _EXPONENT_BITS[value.type.bits]
    exponent = build.bit_and(top_word(build, value), all_ones)
    finite = build.compare("ne", exponent, all_ones)
    return finite if name == "isfinite" else build.bit_and(finite, build.compare("ne", exponent, 0))


def _classify(call: Call, name: str) -> list[Value]:
    return [call.truth(classify(call.build, name, value)) for value in call.args[0]]


def _reduce(call: Call, name: str) -> list[Value]:
    build = call.build
    combined = reduce(build.bit_or if name == "any" else build.bit_and, call.args[0])
    return [call.truth(is_negative(build, combined))]


def _select(call: Call) -> list[Value]:
    build, predicate = call.build, "slt" if call.result.count > 1 else "ne"
    return [build.select(build.compare(predicate, c, 0), b, a) for a, b, c in call.lanes()]


def _bitselect(call: Call) -> list[Value]:
    build, results = call.build, []
    for lane in call.lanes():
        a, b, c = map(build.as_int, lane)
        mixed = build.binary(Op.XOR, a, build.bit_and(build.binary(Op.XOR, a, b), c))
        results.append(build.bitcast(mixed, call.result.scalar))
    return results


def _shuffle(call: Call) -> list[Value]:
    build, lanes = call.build, [value for arg in call.args[:-1] for value in arg]
    indices = (build.bit_and(build.resize(each, I32), len(lanes) - 1) for each in call.args[-1])
    return [build.choose(index, lanes[:-1], lanes[-1]) for index in indices]


BUILT_INS = (
    BuiltIn(f"({'|'.join(_PREDICATES)})", "[fF]{2}>[iI]", _compare),
    BuiltIn("(isnan|isinf|isfinite|isnormal|signbit)", "[fF]>[iI]", _classify),
    BuiltIn("(any|all)", "[iI]>i", _reduce),
    BuiltIn("select", "aa[iI]>a", _select),
    BuiltIn("bitselect", "aaa>a", _bitselect),
    BuiltIn("shuffle2?", "NN?I>N", _shuffle),
)
