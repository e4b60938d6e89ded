"""Declare variables, with the types and decorations that Vulkan asks of each storage class."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace

from clnb.interface.images import STORAGE_FORMATS, ImageFormat, ImageInfo
from clnb.ir.types import F32, I32, Type
from clnb.ir.values import SpecLength, Variable
from clnb.spirv.grammar import BUILT_INS, OPCODES, STORAGE_CLASSES
from clnb.spirv.names import variable_name
from clnb.spirv.words import ModuleWords, Section, string

BLOCK_CLASSES = ("StorageBuffer", "Uniform", "PushConstant")
_NARROW_STORAGE = {
    8: ("StorageBuffer8BitAccess", "SPV_KHR_8bit_storage"),
    16: ("StorageBuffer16BitAccess", "SPV_KHR_16bit_storage"),
}
_BUFFER_DIM = 5
# SPIR-V's Image Format for one, two and four channels.
_FORMAT_NUMBERS = {
    ("float", 32): (3, 6, 1),
    ("float", 16): (9, 7, 2),
    ("unorm", 16): (14, 12, 10),
    ("unorm", 8): (15, 13, 4),
    ("snorm", 16): (19, 17, 16),
    ("snorm", 8): (20, 18, 5),
    ("int", 32): (24, 25, 21),
    ("int", 16): (28, 26, 22),
    ("int", 8): (29, 27, 23),
    ("uint", 32): (33, 35, 30),
    ("uint", 16): (38, 36, 31),
    ("uint", 8): (39, 37, 32),
}
FORMATS_BY_NUMBER = {
    number: ImageFormat(kind, bits, channels)
    for (kind, bits), numbers in _FORMAT_NUMBERS.items()
    for channels, number in zip((1, 2, 4), numbers, strict=True)
}


class Variables:
    def __init__(self, module: ModuleWords) -> None:
        self.module = module
        self._ids: dict[Hashable, int] = {}

    def declare(self, variable: Variable, in_function: Section) -> int:
        # Kernels share their built-ins and their tables.
        key: Hashable = variable.built_in or variable
        if variable.initializer is not None:
            key = variable.element, variable.initializer
        if key in self._ids:
            return self._ids[key]
        module, storage_class = self.module, variable.storage_class
        type = self._type(variable)
        initial = [] if variable.initializer is None else [self._initializer(variable, type)]
        pointer = module.pointer(storage_class, type)
        self._ids[key] = id = module.new_id()
        section = in_function if storage_class == "Function" else module.globals
        section.add("Variable", pointer, id, STORAGE_CLASSES[storage_class], *initial)
        module.name(id, variable_name(variable.name))
        if variable.binding:
            module.decorate(id, "DescriptorSet", variable.binding[0])
            module.decorate(id, "Binding", variable.binding[1])
        if variable.built_in:
            module.decorate(id, "BuiltIn", BUILT_INS[variable.built_in])
            if "ubgroup" in variable.built_in:
                self.require_subgroups()
        for decoration in variable.decorations:
            module.decorate(id, decoration)
        return id

    def pointer_type_of(self, view: Variable) -> int:
        """For a device address: it points to a block, since only a member can be Coherent."""
        key = view.storage_class, view.element, view.decorations
        if key not in self._ids:
            module = self.module
            module.require("PhysicalStorageBufferAddresses", "SPV_KHR_physical_storage_buffer")
            self._require_storage(view.element)
            block = self._block(replace(view, members=[("element", view.element, 0)]))
            for decoration in view.decorations:
                module.decorate_member(block, 0, decoration)
            self._ids[key] = module.pointer(view.storage_class, block)
        return self._ids[key]

    def _require_storage(self, element: Type) -> None:
        if narrow := _NARROW_STORAGE.get(element.lanes[0].bits):
            self.module.require(*narrow)

    def require_subgroups(self) -> None:
        self.module.require("GroupNonUniform")
        self.module.version = max(self.module.version, (1, 3))

    def _type(self, variable: Variable) -> int:
        module = self.module
        if variable.is_sampler:
            return module.shared_type("TypeSampler")
        if variable.image:
            return self.image_type(variable.image, variable.format)
        if variable.storage_class in BLOCK_CLASSES:
            return self._block(variable)
        element = module.type(variable.element)
        if variable.length is None:
            return element
        return module.shared_type("TypeArray", element, self._length(variable.length))

    def _length(self, length: int | SpecLength) -> int:
        module = self.module
        if not isinstance(length, SpecLength):
            return module.constant(length)
        id = module.spec_constant(length.spec_id, 1)
        steps = (
            ("IMul", length.multiplier),
            ("IAdd", length.divisor - 1),
            ("UDiv", length.divisor),
        )
        for name, number in steps if length.multiplier != length.divisor else ():
            operands = OPCODES[name], id, module.constant(number)
            id = module.shared_value("SpecConstantOp", module.type(I32), *operands)
        return id

    def _block(self, variable: Variable) -> int:
        module, element = self.module, variable.element
        if variable.storage_class == "StorageBuffer" and module.version < (1, 3):
            module.extensions["SPV_KHR_storage_buffer_storage_class"] = None
        if variable.length is None:
            members = [(name, module.type(type), at) for name, type, at in variable.members]
        else:
            if variable.length:
                array = module.own_type(
                    "TypeArray", module.type(element), self._length(variable.length)
                )
            else:
                array = module.own_type("TypeRuntimeArray", module.type(element))
            module.decorate(array, "ArrayStride", element.size)
            members = [("elements", array, 0)]
            self._require_storage(element)
        block = module.own_type("TypeStruct", *(type for _, type, _ in members))
        module.name(block, f"{variable.name}_block")
        module.decorate(block, "Block")
        for index, (name, _, offset) in enumerate(members):
            module.names.add("MemberName", block, index, *string(variable_name(name)))
            module.decorate_member(block, index, "Offset", offset)
        return block

    def _initializer(self, variable: Variable, type: int) -> int:
        module, data, element = self.module, variable.initializer or b"", variable.element
        numbers = (data[at : at + element.size] for at in range(0, len(data), element.size))
        ids = [module.constant(int.from_bytes(each, "little"), element) for each in numbers]
        return module.shared_value("ConstantComposite", type, *ids)

    def texel_scalar(self, image: ImageInfo) -> int:
        if image.element == "int":
            return self.module.shared_type("TypeInt", 32, 1)
        scalar: Type = F32 if image.element == "float" else I32
        return self.module.type(scalar)

    def image_type(self, image: ImageInfo, format: ImageFormat | None = None) -> int:
        if image.dim == 1:
            family = "Buffer" if image.buffer else "1D"
            self.module.require(("Sampled" if image.sampled else "Image") + family)
        dim = _BUFFER_DIM if image.buffer else image.dim - 1
        number = 0
        if format:
            number = _FORMAT_NUMBERS[format.kind, format.bits][format.channels.bit_length() - 1]
            if format.name not in STORAGE_FORMATS:
                self.module.require("StorageImageExtendedFormats")
        # Not depth, and not multisampled.
        operands = dim, 0, image.arrayed, 0, 1 if image.sampled else 2, number
        return self.module.shared_type("TypeImage", self.texel_scalar(image), *operands)
