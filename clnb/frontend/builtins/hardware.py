"""The single instructions that the library is written with."""

from __future__ import annotations

from clnb.frontend.builtins.call import Call, lowers
from clnb.ir.ops import Op
from clnb.ir.types import BOOL, I32
from clnb.ir.values import Value


@lowers(r"__glsl_(\w+)")
def _extended(call: Call, name: str) -> list[Value]:
    return [call.build.emit(Op.GLSL, call.result.scalar, lane, name) for lane in call.lanes()]


@lowers("__hw_(fma_is_fused|flushes_doubles)")
def _question(call: Call, name: str) -> list[Value]:
    return [call.build.emit(Op[name.upper()], BOOL)]


@lowers("__hw_(bit_count|mul_hi)")
def _core(call: Call, name: str) -> list[Value]:
    high = Op.SMUL_HI if call.parameters[0].is_signed else Op.UMUL_HI
    return [call.build.emit(high if name == "mul_hi" else Op.BIT_COUNT, I32, call.lanes()[0])]
