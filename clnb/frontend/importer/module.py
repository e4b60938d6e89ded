"""Import the functions of one optimised module, each when it is first needed."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence

from clnb.frontend.importer.call import Call
from clnb.frontend.importer.function import FunctionImporter
from clnb.frontend.importer.operands import Globals
from clnb.frontend.llvm.call_graph import function_name
from clnb.frontend.llvm.llvm_text import ModuleText, ParameterText
from clnb.frontend.llvm.mangling import MangledType
from clnb.frontend.llvm.metadata import Metadata
from clnb.interface.layout import Signature
from clnb.interface.marks import Mark
from clnb.interface.options import Options
from clnb.interface.records import ArgInfo, PrintfFormat
from clnb.ir.builder import Builder
from clnb.ir.ops import Access, ArgumentPart, Op
from clnb.ir.types import I32, POINTER, int_type, record
from clnb.ir.values import Function, Parameter, Root, RootKind, Value

LIBRARY_PREFIX = "__clnb_"
LibraryLookup = Callable[[str, tuple[MangledType, ...]], Function | None]

_CHARACTERS = re.compile(r" constant (?:\[\d+ x )*\[(\d+) x i8\]")  # gives the length of a row
_ROOT_KINDS = {
    "buffer": RootKind.BUFFER,
    "local": RootKind.LOCAL_ARGUMENT,
    "sampler": RootKind.SAMPLER,
}


class ModuleReader:
    """One module of LLVM's, and all that has been imported from it so far."""

    def __init__(
        self,
        text: str,
        source_name: str,
        options: Options,
        find_in_library: LibraryLookup,
        lower_call: Callable[[Call], list[Value]],
        marks: Sequence[Mark] = (),
    ) -> None:
        self.marks = marks
        self.module = ModuleText(text)
        self.metadata = Metadata(self.module, source_name)
        self.globals = Globals(self.module, self.metadata)
        self.options = options
        self._find_in_library = find_in_library
        self.lower_call = lower_call
        self.printf_formats: dict[PrintfFormat, int] = {}
        self._pointer_type = int_type(8 * self.module.pointer_size)
        self._shared_roots: dict[tuple[str, int], Root] = {}
        self._functions: dict[str, Function] = {}

    def find_in_library(self, name: str, parameters: tuple[MangledType, ...]) -> Function | None:
        return self._find_in_library(name, parameters)

    def shared_root(self, root: Root) -> Root:
        return self._shared_roots.setdefault((root.name, root.size), root)

    def format_id(self, format: PrintfFormat) -> int:
        return self.printf_formats.setdefault(format, len(self.printf_formats))

    def character_tables(self) -> Iterator[tuple[Root, int]]:
        for symbol, definition in self.module.definitions.items():
            if symbol[0] == "@" and (table := _CHARACTERS.search(definition)):
                yield self.globals.root(symbol), int(table[1])

    def function(self, symbol: str) -> Function:
        """One of the library, or a helper. A pointer that it returns is an address."""
        if symbol not in self._functions:
            text = self.module.functions[symbol]
            result, parameters = self.module.signature(text)
            values = {each.symbol: list(map(Parameter, each.type.scalars)) for each in parameters}
            name = function_name(text, self.metadata)
            function = Function(
                name.removeprefix(LIBRARY_PREFIX),
                record(tuple(self._pointer_type if s is POINTER else s for s in result.scalars)),
                [value for each in values.values() for value in each],
                is_library=name.startswith(LIBRARY_PREFIX),
                index_type=self._pointer_type,
            )
            importer = FunctionImporter(self, text, function)
            importer.build.location = self.metadata.declared_at(text.attachment("dbg"))
            named: dict[str, list[Value]] = {symbol: list(each) for symbol, each in values.items()}
            for each in parameters:
                if each.by_value:
                    named[each.symbol] = [importer.copy_argument(each, *named[each.symbol])]
            importer.run(named)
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
        build.emit(
            Op.ARGUMENT,
            part.scalar,
            (),
            ArgumentPart(arg.ordinal, offset + lane * part.scalar.size),
        )
        for part, offset in parameter.type.parts()
        for lane in range(part.count)
    ]


def _private_copy(build: Builder, arg: ArgInfo) -> Root:
    """Each work-item may change its own copy of a struct that was passed by value."""
    root = Root(RootKind.PRIVATE, arg.name, "private", -(-arg.size // 4) * 4, max(arg.align, 4))
    for offset in range(0, arg.size, 4):
        # A packed struct may start inside a word, so a whole last word could lie past the block.
        piece = int_type(8 * min(arg.size - offset, 4))
        word = build.resize(
            build.emit(Op.ARGUMENT, piece, (), ArgumentPart(arg.ordinal, offset)), I32
        )
        build.store(build.pointer_add(root, offset), [word], Access(4, is_copy=True))
    return root
