"""Import the functions of one optimised module, each when it is first needed."""

from __future__ import annotations

import re
from collections.abc import Callable

from clnb.frontend.importer import FunctionImporter
from clnb.frontend.llvm_text import ModuleText, ParameterText
from clnb.frontend.mangling import MangledType, demangle
from clnb.frontend.metadata import Metadata
from clnb.frontend.operands import Globals
from clnb.interface.layout import Signature
from clnb.interface.options import Options
from clnb.interface.records import ArgInfo, PrintfFormat
from clnb.ir.builder import Builder
from clnb.ir.ops import Access, Op
from clnb.ir.types import I32, int_type, record
from clnb.ir.values import Function, Parameter, Root, RootKind, Value

LIBRARY_PREFIX = "__clnb_"
LibraryLookup = Callable[[str, tuple[MangledType, ...]], Function | None]

_ROOT_KINDS = {
    "buffer": RootKind.BUFFER,
    "local": RootKind.LOCAL_ARGUMENT,
    "sampler": RootKind.SAMPLER,
}


class ModuleReader:
    def __init__(
        self, text: str, source_name: str, options: Options, find_in_library: LibraryLookup
    ) -> None:
        self.module = ModuleText(text)
        self.metadata = Metadata(self.module, source_name)
        self.globals = Globals(self.module, self.metadata)
        self.options = options
        self.find_in_library = find_in_library
        self.printf_formats: dict[PrintfFormat, int] = {}
        self._pointer_type = int_type(8 * self.module.pointer_size)
        self._samplers: dict[int, Root] = {}
        self._functions: dict[str, Function] = {}

    def literal_sampler(self, mask: int) -> Root:
        root = Root(RootKind.SAMPLER, f"sampler_{mask}", "constant", sampler_mask=mask)
        return self._samplers.setdefault(mask, root)

    def function(self, symbol: str) -> Function:
        """A function that takes and returns only values."""
        if symbol not in self._functions:
            text = self.module.functions[symbol]
            result, parameters = self.module.signature(text)
            values = {each.symbol: list(map(Parameter, each.type.scalars)) for each in parameters}
            name = demangle(text.name)[0]
            function = Function(
                name.removeprefix(LIBRARY_PREFIX),
                record(result.scalars),
                [value for each in values.values() for value in each],
                is_library=name.startswith(LIBRARY_PREFIX),
                index_type=self._pointer_type,
            )
            FunctionImporter(self, text, function).run({k: list(v) for k, v in values.items()})
            self._functions[symbol] = function
        return self._functions[symbol]

    def kernel(self, symbol: str, signature: Signature) -> Function:
        text = self.module.functions[symbol]
        function = Function(signature.name, index_type=self._pointer_type)
        importer = FunctionImporter(self, text, function)
        importer.build.location = signature.location
        values: dict[str, list[Value]] = {}
        for parameter, arg in zip(self.module.signature(text)[1], signature.args, strict=True):
            if parameter.by_value:
                use = rf"^  [^#\n]*{re.escape(parameter.symbol)}(?![-\w.$])"
                is_used = re.search(use, text.body, re.MULTILINE)
                values[parameter.symbol] = [_private_copy(importer.build, arg)] if is_used else []
            else:
                values[parameter.symbol] = _argument(importer.build, parameter, arg)
        importer.run(values)
        return function


def _argument(build: Builder, parameter: ParameterText, arg: ArgInfo) -> list[Value]:
    if arg.kind != "pod":
        kind = _ROOT_KINDS.get(arg.kind, RootKind.IMAGE)
        size = arg.element_size
        return [Root(kind, arg.name, arg.address_space, ordinal=arg.ordinal, element_size=size)]
    return [
        build.emit(Op.ARGUMENT, part.scalar, (), (arg.ordinal, offset + lane * part.scalar.size))
        for part, offset in parameter.type.parts()
        for lane in range(part.count)
    ]


def _private_copy(build: Builder, arg: ArgInfo) -> Root:
    """Each work-item may change its own copy of a struct that was passed by value."""
    root = Root(RootKind.PRIVATE, arg.name, "private", -(-arg.size // 4) * 4, max(arg.align, 4))
    for offset in range(0, arg.size, 4):
        # A packed struct may start inside a word, so a whole last word could lie past the block.
        piece = int_type(8 * min(arg.size - offset, 4))
        word = build.resize(build.emit(Op.ARGUMENT, piece, (), (arg.ordinal, offset)), I32)
        build.store(build.pointer_add(root, offset), [word], Access(4, is_copy=True))
    return root
