"""The steps of a reduction or a scan, by SPIR-V's names for them, such as "IAdd" and "FMin"."""

from __future__ import annotations

from clnb.ir.builder import Builder
from clnb.ir.ops import Op
from clnb.ir.types import Type
from clnb.ir.values import Constant, Value, float_constant

_OPS = {
    "IAdd": Op.ADD,
    "FAdd": Op.FADD,
    "IMul": Op.MUL,
    "FMul": Op.FMUL,
    "BitwiseAnd": Op.AND,
    "BitwiseOr": Op.OR,
    "BitwiseXor": Op.XOR,
}
_FLOAT_IDENTITIES = {"FAdd": 0.0, "FMul": 1.0, "FMin": float("inf"), "FMax": float("-inf")}


def identity(operation: str, type: Type) -> Constant:
    if type.is_float:
        return float_constant(type, _FLOAT_IDENTITIES[operation])
    top = 1 << type.bits - 1
    others = {"UMin": -1, "SMin": top - 1, "SMax": top, "IMul": 1, "BitwiseAnd": -1}
    return Constant(type, others.get(operation, 0))


def combine(build: Builder, operation: str, left: Value, right: Value) -> Value:
    if operation in _OPS:
        return build.emit(_OPS[operation], left.type, (left, right))
    return build.glsl(operation.replace("F", "N"), left, right)  # NMin ignores a lone NaN
