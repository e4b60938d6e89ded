"""The single instructions that the library is written with."""

from __future__ import annotations

from clnb.frontend.builtins.entry import BuiltIn
from clnb.frontend.importer.call import Call
from clnb.ir.ops import Op
from clnb.ir.types import BOOL, I32
from clnb.ir.values import Value


def _extended(call: Call, name: str) -> list[Value]:
    return [call.build.emit(Op.GLSL, call.result.scalar, lane, name) for lane in call.lanes()]


def _question(call: Call, name: str) -> list[Value]:
    return [call.build.emit(Op[name.upper()], BOOL)]


def _core(call: Call, name: str) -> list[Value]:
    high = Op.SMUL_HI if call.parameters[0].is_signed else Op.UMUL_HI
    return [call.build.emit(high if name == "mul_hi" else Op.BIT_COUNT, I32, call.lanes()[0])]


BUILT_INS = (
    BuiltIn(r"__glsl_(\w+)", "a+>a", _extended),
    BuiltIn("__hw_(fma_is_fused|maths_is_accurate|flushes_doubles)", ">b", _question),
    BuiltIn("__hw_(bit_count|mul_hi)", "ii?>i", _core),
)
