"""Built-ins under the names that other tools give them: the C library's, and `__spirv_ocl_*`."""

from __future__ import annotations

import re
from dataclasses import replace

from clnb.frontend.builtins.entry import BuiltIn
from clnb.frontend.builtins.library_calls import call_library
from clnb.frontend.importer import memory
from clnb.frontend.importer.call import Call
from clnb.frontend.importer.operands import cast_scalar
from clnb.ir.ops import Access
from clnb.ir.types import I8
from clnb.ir.values import Constant, Value

_C_MATHS = re.compile(
    r"(a?(?:sin|cos|tan)(?:h|pi)?|atan2(?:pi)?|sincos|cbrt|r?sqrt|hypot|pow|erfc?|[lt]gamma"
    r"|exp(?:2|10|m1)?|log(?:2|10|1p|b)?|ilogb|frexp|ldexp|scalbn|modf|nextafter|copysign"
    r"|ceil|floor|trunc|rint|nearbyint|round(?:even)?|fabs|fdim|fma|fmax|fmin|fmod|remainder|remquo"
    r")f?|lgammaf_r|ll?abs"
)
_RENAMED = {
    "nearbyint": "rint",
    "roundeven": "rint",
    "scalbn": "ldexp",
    "lgammaf_r": "lgamma_r",
    "labs": "abs",
    "llabs": "abs",
    "fclamp": "clamp",
    "fmax_common": "max",
    "fmin_common": "min",
}
# The result's type may follow, as in __spirv_ocl_vloadn_Rfloat4.
_SPIRV = re.compile(r"__spirv_ocl_(?:([su])_)?(\w+?)(?:_R[a-z]+\d*)?")
_ROUNDINGS = dict(enumerate(("rte", "rtz", "rtp", "rtn")))  # by SPIR-V's FPRoundingMode


def in_opencl_spelling(call: Call) -> Call:
    """The same call, of OpenCL C's own built-in."""
    if match := _SPIRV.fullmatch(call.name):
        return _from_spirv(call, *match.groups())
    if match := _C_MATHS.fullmatch(call.symbol):
        name = match[1] or match[0]
        if name == "sincos" and len(call.args) == 3:  # C's stores both results
            name = "sincosf"
        return replace(call, symbol=_RENAMED.get(name, name))
    return call


def _from_spirv(call: Call, sign: str | None, name: str) -> Call:
    """SPIR-V's integers have no sign, so the name gives it, whatever the mangling says."""
    if transfer := re.fullmatch(r"(v(?:load|store)a?(?:_half)?)n?(_r)?", name):
        name = f"{transfer[1]}1"  # the types give the true width
        if transfer[2] and call.args and isinstance(mode := call.scalar(-1), Constant):
            name += f"_{_ROUNDINGS.get(mode.bits)}"
        count = 2 if "load" in name else 3  # a width or a rounding mode may follow
        call = replace(call, args=call.args[:count], types=call.types[:count])
    renamed = replace(call, symbol=_RENAMED.get(name, name))
    signed = renamed.parameters
    are_unsigned = [sign == "u" or name == "nan" or (name, n) == ("upsample", 1) for n in range(3)]
    renamed.parameters = (
        *(
            each._replace(name=f"u{each.name}") if is_unsigned and each.is_signed else each
            for each, is_unsigned in zip(signed, are_unsigned, strict=False)
        ),
        *signed[3:],
    )
    return renamed


def _to_integer(call: Call, name: str) -> list[Value]:
    (rounded,) = call_library(call, name)
    return [cast_scalar(call.build, "fptosi", rounded, call.result.scalar)]


def _sine_and_cosine(call: Call) -> None:
    results = call.library("sincos", [call.parameters[0].name], call.scalar(0))
    for [pointer], result in zip(call.args[1:], results, strict=True):
        call.build.store(pointer, [result], Access(result.type.size))


def _copy(call: Call, kind: str) -> list[Value]:
    [target], [source], [length] = call.args
    memory.copy(call.build, target, source, length, Access(1, is_copy=True), kind == "move")
    return [target]


def _fill(call: Call) -> list[Value]:
    [target], [byte], [length] = call.args
    memory.fill(call.build, target, call.build.resize(byte, I8), length, Access(1, is_copy=True))
    return [target]


# The C library's functions that OpenCL C has no counterpart of.
BUILT_INS = (
    BuiltIn("ll?(rint|round)f?", "f>i", _to_integer),
    BuiltIn("sincosf", "fpp>v", _sine_and_cosine),
    BuiltIn("mem(cpy|move)", "ppi>p", _copy),
    BuiltIn("memset", "pii>p", _fill),
)
