"""convert_*: a plain cast where the suffixes change nothing, and the library elsewhere."""

from __future__ import annotations

from clnb.frontend.builtins.entry import BuiltIn
from clnb.frontend.builtins.library_calls import call_library
from clnb.frontend.importer.call import Call
from clnb.frontend.importer.operands import cast_scalar
from clnb.ir.values import Value


def _convert(call: Call, name: str, saturate: str | None, rounding: str | None) -> list[Value]:
    source, target = call.types[0].scalar, call.result.scalar
    is_signed = call.parameters[0].is_signed
    if source.is_int and target.is_int:
        rounding, kind = None, None if saturate else "sext" if is_signed else "zext"
    elif target.is_int:
        is_plain = not saturate and rounding in (None, "_rtz")
        kind = ("fptoui" if name[0] == "u" else "fptosi") if is_plain else None
    elif source is target:
        return call.args[0]
    elif source.is_float:
        kind = "fpext" if source.bits < target.bits or rounding in (None, "_rte") else None
    else:
        kind = ("sitofp" if is_signed else "uitofp") if rounding in (None, "_rte") else None
    if kind is None:
        return call_library(call, f"convert_{name}{saturate or ''}{rounding or ''}")
    return [cast_scalar(call.build, kind, value, target) for value in call.args[0]]


BUILT_INS = (BuiltIn(r"(?:__clnb_)?convert_([a-z]+)\d*(_sat)?(_rt[enpz])?", "a>a", _convert),)
