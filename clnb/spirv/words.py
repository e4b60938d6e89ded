"""A module under construction: one list of words for each section, and ids for what is shared."""

from __future__ import annotations

import struct
from collections.abc import Hashable

from clnb.ir.types import BOOL, I32, VOID, Type
from clnb.spirv.grammar import CAPABILITIES, DECORATIONS, ENUMS, MAGIC, OPCODES, STORAGE_CLASSES

_TYPE_CAPABILITIES = {
    "i8": "Int8",
    "i16": "Int16",
    "i64": "Int64",
    "f16": "Float16",
    "f64": "Float64",
}
MAX_STRING_BYTES = 4 * 65530


def string(text: str) -> tuple[int, ...]:
    data = text.encode(errors="replace")[:MAX_STRING_BYTES]
    data += bytes(4 - len(data) % 4)
    return struct.unpack(f"<{len(data) // 4}I", data)


class Section(list[int]):
    def add(self, name: str, *operands: int) -> None:
        self.append(len(operands) + 1 << 16 | OPCODES[name])
        self.extend(operands)


class ModuleWords:
    def __init__(self, version: tuple[int, int]) -> None:
        self.version = version
        self.capabilities = {"Shader": None}
        self.extensions: dict[str, None] = {}
        self.imports = Section()
        self.entry_points = Section()
        self.execution_modes = Section()
        self.strings = Section()
        self.names = Section()
        self.decorations = Section()
        self.globals = Section()
        self.functions = Section()
        self.reflection = Section()
        self.file_names: dict[str, str] = {}  # what stands for each source's path
        self._ids: dict[Hashable, int] = {}
        self._bound = 1

    def new_id(self) -> int:
        self._bound += 1
        return self._bound - 1

    def require(self, capability: str, extension: str | None = None) -> None:
        self.capabilities[capability] = None
        if extension:
            self.extensions[extension] = None

    def name(self, id: int, text: str) -> None:
        if text:
            self.names.add("Name", id, *string(text))

    def decorate(self, id: int, decoration: str, *operands: int) -> None:
        self.decorations.add("Decorate", id, DECORATIONS[decoration], *operands)

    def decorate_member(self, id: int, member: int, decoration: str, *operands: int) -> None:
        self.decorations.add("MemberDecorate", id, member, DECORATIONS[decoration], *operands)

    def _once(
        self, section: Section, name: str, before: tuple[int, ...], after: tuple[int, ...]
    ) -> int:
        key = name, before, after
        if key not in self._ids:
            self._ids[key] = self.new_id()
            section.add(name, *before, self._ids[key], *after)
        return self._ids[key]

    def shared_type(self, name: str, *operands: int) -> int:
        return self._once(self.globals, name, (), operands)

    def own_type(self, name: str, *operands: int) -> int:
        """A type that will be decorated, and so must not be shared."""
        id = self.new_id()
        self.globals.add(name, id, *operands)
        return id

    def shared_value(self, name: str, type: int, *operands: int) -> int:
        return self._once(self.globals, name, (type,), operands)

    def instruction_set(self, name: str) -> int:
        return self._once(self.imports, "ExtInstImport", (), string(name))

    def string(self, text: str) -> int:
        return self._once(self.strings, "String", (), string(text))

    def file(self, path: str) -> int:
        return self.string(self.file_names.get(path, path))

    def type(self, type: Type) -> int:
        if type not in self._ids:
            self._ids[type] = self._declare(type)
        return self._ids[type]

    def _declare(self, type: Type) -> int:
        if type.is_vector:
            return self.shared_type("TypeVector", self.type(type.members[0]), len(type.members))
        if type.members:
            return self.shared_type("TypeStruct", *map(self.type, type.members))
        if type is VOID or type is BOOL:
            return self.shared_type("TypeVoid" if type is VOID else "TypeBool")
        if type.name in _TYPE_CAPABILITIES:
            self.require(_TYPE_CAPABILITIES[type.name])
        if type.is_float:
            return self.shared_type("TypeFloat", type.bits)
        return self.shared_type("TypeInt", type.bits, 0)

    def pointer(self, storage_class: str, type: int) -> int:
        return self.shared_type("TypePointer", STORAGE_CLASSES[storage_class], type)

    def constant(self, bits: int, type: Type = I32) -> int:
        if type is BOOL:
            return self.shared_value("ConstantTrue" if bits else "ConstantFalse", self.type(type))
        words = (bits & 0xFFFFFFFF, bits >> 32) if type.bits == 64 else (bits,)
        return self.shared_value("Constant", self.type(type), *words)

    def spec_constant(self, spec_id: int, default: int) -> int:
        key = "spec", spec_id
        if key not in self._ids:
            type = self.type(I32)
            self._ids[key] = id = self.new_id()
            self.globals.add("SpecConstant", type, id, default)
            self.decorate(id, "SpecId", spec_id)
        return self._ids[key]

    def to_bytes(self) -> bytes:
        start = Section([MAGIC, self.version[0] << 16 | self.version[1] << 8, 0, self._bound, 0])
        for capability in self.capabilities:
            start.add("Capability", CAPABILITIES[capability])
        for extension in self.extensions:
            start.add("Extension", *string(extension))
        start += self.imports
        has_addresses = "PhysicalStorageBufferAddresses" in self.capabilities
        addressing = ENUMS["A"]["PhysicalStorageBuffer64" if has_addresses else "Logical"]
        start.add("MemoryModel", addressing, ENUMS["M"]["GLSL450"])
        words = [
            *(*start, *self.entry_points, *self.execution_modes, *self.strings, *self.names),
            *(*self.decorations, *self.globals, *self.functions, *self.reflection),
        ]
        return struct.pack(f"<{len(words)}I", *words)
