"""A call to a function that the module does not define, and what its lowering may ask for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from clnb.frontend.llvm.llvm_types import OPENCL_NAMES, LlvmType
from clnb.frontend.llvm.mangling import MangledType, demangle
from clnb.interface.marks import Mark
from clnb.interface.options import Options
from clnb.interface.records import PrintfFormat
from clnb.ir.builder import Builder
from clnb.ir.ops import Op
from clnb.ir.types import POINTER
from clnb.ir.values import Function, Root, Value

_INLINED_SIZE = 12
_PLAIN_NAMES = {"i1": "bool", **OPENCL_NAMES}


class NoSuchOverload(Exception):
    """No built-in of this name takes these arguments. It becomes the user's CompileError."""


class CallingModule(Protocol):
    """What the calls in one module share."""

    options: Options
    marks: Sequence[Mark]

    def find_in_library(
        self, name: str, parameters: tuple[MangledType, ...]
    ) -> Function | None: ...

    def shared_root(self, root: Root) -> Root:
        """The first that was given with this name and size."""

    def format_id(self, format: PrintfFormat) -> int: ...

    def character_tables(self) -> Iterator[tuple[Root, int]]:
        """Each constant array of characters, with the length of its rows."""


@dataclass
class Call:
    """The importer makes one, and a row of the built-ins' table builds what replaces it."""

    module: CallingModule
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
        function = self.module.find_in_library(name, tuple(map(MangledType, types)))
        if function is None:
            raise NoSuchOverload
        return self.invoke(function, operands)

    def invoke(self, function: Function, operands: Sequence[Value]) -> list[Value]:
        """Call a library function, or copy it in if it is tiny."""
        build = self.build
        if [each.type for each in operands] != [each.type for each in function.parameters]:
            raise NoSuchOverload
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
