"""A header for C99 and C++: the module's words, where everything goes, and the structs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from clnb.export.c_text import Scope, identifier, stamped, string, words
from clnb.interface.data_types import DataType, Field, array_type, have_overlap, scalar_type
from clnb.interface.descriptor_map import descriptors_of
from clnb.interface.images import sampler_expression
from clnb.interface.records import (
    POD_KINDS,
    KernelInterface,
    ProgramInterface,
    argument_field,
)
from clnb.interface.targets.limits import sub_group_size
from clnb.interface.targets.requirements import Requirements

_SCALARS = {
    **{"char": "int8_t", "short": "int16_t", "int": "int32_t", "long": "int64_t"},
    **{"uchar": "uint8_t", "ushort": "uint16_t", "uint": "uint32_t", "ulong": "uint64_t"},
    **{"bool": "uint8_t", "half": "uint16_t", "float": "float", "double": "double"},
}
_START = """\
#ifndef {guard}
#define {guard}

#include <stddef.h>
#include <stdint.h>

#ifndef CLNB_ASSERT
#define CLNB_ASSERT(name, condition) typedef char name[(condition) ? 1 : -1]
#if defined(__GNUC__) || defined(__clang__)
#define CLNB_DATA __attribute__((unused)) static const
#else
#define CLNB_DATA static const
#endif
#endif"""


def c_header(name: str, spirv: bytes, program: ProgramInterface, requirements: Requirements) -> str:
    """Everything that it defines starts with `name`."""
    header = _Header(identifier(name))
    guard = header.macro_name("CLNB", "H")
    header.add(_START.format(guard=guard))
    header.requirements(requirements)
    header.shared(program)
    for kernel in program.kernels:
        header.kernel(program, kernel)
    header.add("", "/* The module, for vkCreateShaderModule. Its codeSize is sizeof this. */")
    header.array("spirv", spirv)
    header.add("", "#endif")
    return stamped("\n".join(header.lines) + "\n")


class _Header:
    def __init__(self, prefix: str) -> None:
        self.lines: list[str] = []
        self._prefix = prefix
        arrays = (f"{prefix}_{name}" for name in ("spirv", "constants", "variables"))
        self._scope = Scope(("CLNB_ASSERT", "CLNB_DATA", *arrays))
        self._structs: dict[DataType, str] = {}

    def add(self, *lines: str) -> None:
        self.lines += lines

    def _joined(self, parts: Iterable[str]) -> str:
        return identifier("_".join((self._prefix, *parts)))

    def macro_name(self, *parts: str) -> str:
        return self._scope.add(self._joined(parts).upper())

    def _define(self, parts: Sequence[str], **values: object) -> None:
        for suffix, value in values.items():
            if value is not None:
                self.add(f"#define {self.macro_name(*parts, suffix)} {value}")

    def array(self, name: str, data: bytes) -> None:
        self.add(f"CLNB_DATA uint32_t {self._prefix}_{name}[] = {words(data)};")

    # The program

    def requirements(self, requirements: Requirements) -> None:
        needed = [
            requirements.version_name,
            *(f"the feature {each}" for each in requirements.features),
            *(f"the extension {each}" for each in requirements.extensions),
            *(f"the property {each}" for each in requirements.properties),
            *(f"{name} >= {value}" for name, value in requirements.limits.items()),
        ]
        self.add("", "/* The device must have:", *(f" *   {each}" for each in needed), " */")
        self._define((), extension_count=len(requirements.extensions))
        listed = ", ".join([*map(string, requirements.extensions), "NULL"])
        name = self._scope.add(self._joined(["extensions"]))
        self.add(f"CLNB_DATA char *const {name}[] = {{{listed}}};")

    def shared(self, program: ProgramInterface) -> None:
        self.add("")
        for name, id in program.spec_constants:
            self._define([name], spec_id=id)
        for sampler in program.literal_samplers:
            self.add(f"/* {sampler_expression(sampler.mask)} */")
            parts = ["sampler", str(sampler.mask)]
            self._define(parts, set=sampler.descriptor_set, binding=sampler.binding)
        if printf := program.printf:
            place = {"set": printf.descriptor_set, "binding": printf.binding}
            self._define(["printf"], **place, bytes=printf.size)
        for name, data in ("constants", program.constant_data), ("variables", program.variables):
            if data:
                self._define([name], set=data.descriptor_set, binding=data.binding)
                self.array(name, bytes.fromhex(data.hexbytes))

    # A kernel

    def kernel(self, program: ProgramInterface, kernel: KernelInterface) -> None:
        self.add("", f"/* The kernel {identifier(kernel.name)} */")
        own = [kernel.name]
        self._define(own, entry_point=string(kernel.name))
        for axis, size in zip("xyz", kernel.required_size or (), strict=False):
            self._define([*own, "local_size"], **{axis: size})
        self._define(own, sub_group_size=sub_group_size(kernel))
        self._define(own, push_constant_bytes=kernel.push_constant_bytes)
        for arg in kernel.args:
            place = {"set": arg.descriptor_set, "binding": arg.binding, "spec_id": arg.spec_id}
            format = arg.image and arg.image.format
            self._define([*own, arg.name], **place, format=format and format.vulkan_name)
        for arg in kernel.args:
            if arg.data_type and arg.kind not in POD_KINDS:
                self._declaration(arg.data_type, "")  # which defines the structs in it
        if kernel.push_constant_bytes:
            self._push_constants(kernel)
        for each in descriptors_of(program, kernel):
            if each.kind in POD_KINDS:
                name = "arguments" if kernel.is_clustered else each.args[0].name
                self._struct([*own, name], list(map(argument_field, each.args)), each.block_bytes)

    def _push_constants(self, kernel: KernelInterface) -> None:
        fields = [argument_field(arg) for arg in kernel.args if arg.kind == "pod_pushconstant"]
        word = scalar_type("uint")
        for each in kernel.push_constants:
            owner = "" if each.ordinal is None else f"{kernel.args[each.ordinal].name}_"
            type = word if each.size == word.size else array_type(word, each.size // word.size)
            fields.append(Field(owner + each.name, each.offset, type))
        self._struct([kernel.name, "push_constants"], fields, kernel.push_constant_bytes)

    # Types

    def _declaration(self, type: DataType, name: str) -> str:
        """A vector is an array, with a fourth slot if it has three."""
        if type.element:
            slots = type.size // max(type.element.size, 1)
            return self._declaration(type.element, f"{name}[{slots}]")
        if type.kind == "scalar":
            return f"{_SCALARS[type.name]} {name}"
        if type not in self._structs:
            bare = type.name.removeprefix("struct ").removeprefix("union ")
            self._structs[type] = self._struct([bare], type.fields, type.size)
        return f"{self._structs[type]} {name}"

    def _struct(self, parts: Sequence[str], fields: Sequence[Field], size: int) -> str:
        """Padding is spelt out and packing is on, so that no compiler's rules matter."""
        fields = sorted((each for each in fields if each.type.size), key=lambda each: each.offset)
        overlap = have_overlap(fields)
        is_union = overlap and not fields[-1].offset
        if overlap and not is_union:  # as bit-fields do
            fields = []
        for each in fields:
            self._declaration(each.type, "")
        name = self._scope.add(self._joined(parts))
        members = Scope((name, *self._structs.values()))
        names = [members.add_member(each.name) for each in fields]
        body, end = [], 0
        for member, each in zip(names, fields, strict=True):
            if each.offset > end:
                body.append(f"uint8_t {members.add('padding')}[{each.offset - end}]")
            body.append(self._declaration(each.type, member))
            end = 0 if is_union else each.offset + each.type.size
        if size > end or not body:
            body.append(f"uint8_t {members.add('padding')}[{max(size - end, 1)}]")
        self.add("", "#pragma pack(push, 1)", f"typedef {'union' if is_union else 'struct'} {{")
        self.add(*(f"    {each};" for each in body), f"}} {name};", "#pragma pack(pop)")
        self._assert(f"{name}_size", f"sizeof({name}) == {max(size, 1)}")
        for member, each in zip(names, fields, strict=True):
            self._assert(f"{name}_{member}_offset", f"offsetof({name}, {member}) == {each.offset}")
        return name

    def _assert(self, name: str, condition: str) -> None:
        self.add(f"CLNB_ASSERT({self._scope.add(identifier(name))}, {condition});")
