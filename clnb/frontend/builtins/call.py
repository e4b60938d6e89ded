"""A call that is being lowered, and the table of the functions that lower calls."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from clnb.frontend.llvm_types import OPENCL_NAMES, LlvmType
from clnb.frontend.mangling import MangledType, demangle
from clnb.ir.builder import Builder
from clnb.ir.ops import Op
from clnb.ir.types import F64, I32, POINTER
from clnb.ir.values import Function, Value

if TYPE_CHECKING:
    from clnb.frontend.module import ModuleReader

_INLINED_SIZE = 12
_PLAIN_NAMES = {"i1": "bool", **OPENCL_NAMES}


@dataclass
class Call:
    reader: ModuleReader
    build: Builder
    symbol: str
    result: LlvmType
    args: list[list[Value]]  # the scalars of each argument
    types: list[LlvmType]
    aligns: Sequence[int] = ()

    @property
    def name(self) -> str:
        return demangle(self.symbol)[0]

    @cached_property
    def parameters(self) -> tuple[MangledType, ...]:
        """From the mangled name. Without one, integers count as signed."""
        told = demangle(self.symbol)[1]
        if told is not None and len(told) == len(self.types):
            return told
        return tuple(
            MangledType(
                _PLAIN_NAMES.get(each.scalar.name, "int"), each.count, each.scalar is POINTER
            )
            for each in self.types
        )

    def scalar(self, index: int) -> Value:
        return self.args[index][0]

    def lanes(self, count: int | None = None) -> list[tuple[Value, ...]]:
        """The arguments lane by lane, with scalars repeated."""
        args = self.args[:count]
        width = max(map(len, args))
        return [tuple(arg[lane % len(arg)] for arg in args) for lane in range(width)]

    def library(self, name: str, types: Sequence[str], *operands: Value) -> list[Value]:
        """Call an overload that the library is known to have."""
        function = self.reader.find_in_library(name, tuple(map(MangledType, types)))
        if function is None:
            raise LookupError(name)
        return self.invoke(function, operands)

    def invoke(self, function: Function, operands: Sequence[Value]) -> list[Value]:
        """Call a library function, or copy it in if it is tiny."""
        build = self.build
        if [each.type for each in operands] != [each.type for each in function.parameters]:
            raise LookupError(function.name)
        body = function.blocks[-1].instructions
        if len(function.blocks) > 2 or len(body) > _INLINED_SIZE or function.roots():
            return build.unpack(build.emit(Op.CALL, function.return_type, operands, function))
        values: dict[Value, Value] = dict(zip(function.parameters, operands, strict=True))
        for each in body[:-1]:
            mapped = [values.get(operand, operand) for operand in each.operands]
            values[each] = build.emit(each.op, each.type, mapped, each.detail)
        result = body[-1].operands[0]
        return build.unpack(values.get(result, result))

    def truth(self, condition: Value) -> Value:
        """OpenCL's true is 1 in a scalar, and all bits in a vector."""
        return self.build.resize(condition, self.result.scalar, signed=self.result.count > 1)


# A lowering gets the call and the groups of its pattern, and returns the result's scalars.
Lowering = Callable[..., list[Value] | None]
LOWERINGS: list[tuple[re.Pattern[str], Lowering]] = []


def lowers(pattern: str) -> Callable[[Lowering], Lowering]:
    def register(lowering: Lowering) -> Lowering:
        LOWERINGS.append((re.compile(pattern), lowering))
        return lowering

    return register


def signed_remainder(build: Builder, left: Value, right: Value) -> Value:
    """Vulkan leaves OpSRem undefined for negative operands."""
    return build.sub(left, build.mul(build.binary(Op.SDIV, left, right), right))


def is_negative(build: Builder, value: Value) -> Value:
    """Whether the top bit is set, in an integer or a float."""
    return build.compare("slt", top_word(build, value), 0)


def top_word(build: Builder, value: Value) -> Value:
    """The bits of a value as an integer; of a double, the upper 32."""
    if value.type is F64:
        return build.reinterpret([value], (I32, I32))[1]
    return build.as_int(value)
