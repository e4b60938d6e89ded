"""Recover a program's interface from a module that carries NonSemantic.ClspvReflection."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from clnb.errors import CompileError, compile_error
from clnb.interface.arg_queries import ACCESS_QUALIFIERS, ADDRESS_QUALIFIERS, TYPE_QUALIFIERS
from clnb.interface.data_types import array_type, built_in_type, round_up, scalar_type
from clnb.interface.images import IMAGE_SHAPES, classify_image
from clnb.interface.records import (
    POD_KINDS,
    ArgInfo,
    ConstantData,
    KernelInterface,
    LiteralSampler,
    PrintfBuffer,
    PrintfFormat,
    ProgramInterface,
    PushConstant,
    RemapRow,
    Size3,
    Usage,
)
from clnb.interface.storage_classes import BUILT_IN_VARIABLES, storage_class_rows
from clnb.spirv.decoder import decode, read_header
from clnb.spirv.grammar import BUILT_INS, REFLECTION, REFLECTION_PREFIX
from clnb.spirv.module_facts import Id, KernelFacts, ModuleFacts
from clnb.spirv.words import MAX_STRING_BYTES
from clnb.spirv.write_reflection import (
    ARGUMENT_RECORDS,
    PUSH_CONSTANT_RECORDS,
    SPEC_CONSTANT_RECORDS,
    VARIABLES_RECORD,
)

NEWEST_SPIRV = (1, 6)
NEWEST_REFLECTION = 7
MAX_ARGUMENTS = 4096
MAX_PRINTF_FORMATS = 1 << 16

# A host must supply what these describe, and ours does not.
_UNSUPPORTED = re.compile(r"SpecConstantSubgroupMaxSize|.*Pointer.*|ImageArgumentInfo.*Uniform")
_RECORD_NAMES = {n: name for name, n in REFLECTION.items() if not _UNSUPPORTED.fullmatch(name)}
_KINDS = {record: kind for kind, record in ARGUMENT_RECORDS.items()}
_PUSHED = {record: name for name, record in PUSH_CONSTANT_RECORDS.items()}
_PUSHED_BY_PROGRAM = {record for record in _PUSHED if record.startswith("PushConstant")}
_PUSHED_BY_KERNEL = _PUSHED.keys() - _PUSHED_BY_PROGRAM
_CONSTANT_DATA_KINDS = {"ConstantDataStorageBuffer": "buffer", "ConstantDataUniform": "buffer_ubo"}
_REGION_CONSTANTS = {_PUSHED[record] for record in _PUSHED_BY_PROGRAM} - {"global_offset"}
_ADDRESS_SPACES = {number: name for name, number in ADDRESS_QUALIFIERS.items()}
_ACCESSES = {number: name for name, number in ACCESS_QUALIFIERS.items()}
_SPACES_BY_KIND = {
    **dict.fromkeys((*POD_KINDS, "sampler"), "private"),
    **{"buffer_ubo": "constant", "local": "local"},
}
# The operands of an argument's record, between its ordinal and its ArgumentInfo.
_PLACES = {
    "local": ("spec_id", "size"),
    "pod_pushconstant": ("offset", "size"),
    **dict.fromkeys(("pod", "pod_ubo"), ("descriptor_set", "binding", "offset", "size")),
}
_RESOURCE_PLACE = ("descriptor_set", "binding")


class _Record(NamedTuple):
    name: str
    id: Id
    operands: list[Any]  # strings and constants as their values, anything else as its id


def read_reflection(spirv: bytes) -> ProgramInterface:
    version = read_header(spirv)
    if version > NEWEST_SPIRV:
        message = "this is SPIR-V {}.{}, newer than the {}.{} that clnb reads"
        raise compile_error(message.format(*version, *NEWEST_SPIRV))
    try:
        return _Reader(ModuleFacts(list(decode(spirv)))).program()
    except (LookupError, ValueError, TypeError, RecursionError):
        message = "the SPIR-V module is damaged: its reflection does not fit its code"
        raise compile_error(message) from None


def _instruction_sets(module: ModuleFacts) -> Container[Id]:
    """The ids under which the module imports the reflection."""
    versions = {
        id: int(str(each.operands[1]).removeprefix(REFLECTION_PREFIX))
        for id, each in module.definitions.items()
        if each.name == "ExtInstImport" and REFLECTION_PREFIX in str(each.operands[1])
    }
    if not versions:
        raise compile_error(
            "the module has no NonSemantic.ClspvReflection, so its arguments are unknown",
            hint="a stripped module has none, nor one for a target without it; use its .clnb file",
        )
    if (newest := max(versions.values())) > NEWEST_REFLECTION:
        raise compile_error(
            f"the module's reflection is version {newest}, and clnb reads up to {NEWEST_REFLECTION}"
        )
    return versions


def _read_records(module: ModuleFacts) -> Iterable[_Record]:
    def value(id: Id) -> Id:
        if module.definitions[id].name == "String":
            return module.definitions[id].operands[1]
        constant = module.constant(id)
        return id if constant is None else constant

    sets = _instruction_sets(module)
    for id, each in module.definitions.items():
        if each.name == "ExtInst" and each.operands[2] in sets:
            number, *operands = each.operands[3:]
            if number not in _RECORD_NAMES:
                where = f"reflection instruction {number}, at word {each.position},"
                raise compile_error(f"{where} is not supported")
            yield _Record(_RECORD_NAMES[int(number)], id, list(map(value, operands)))


def _numbers(operands: Iterable[Any]) -> list[int]:
    """Raises ValueError for a string in a number's place."""
    return list(map(int, operands))


def _with_defaults(operands: list[Any], *defaults: object) -> list[Any]:
    return [*operands, *defaults[len(operands) :]]


def _incomplete(what: str) -> CompileError:
    return compile_error(
        f"the SPIR-V module is cut off or damaged: its reflection does not describe {what}"
    )


class _Reader:
    def __init__(self, module: ModuleFacts) -> None:
        self.module = module
        self.records = list(_read_records(module))
        self.by_id = {record.id: record.operands for record in self.records}

    def _all(self, names: Container[str]) -> list[_Record]:
        return [record for record in self.records if record.name in names]

    def _of_kernel(self, kernel: _Record, names: Container[str]) -> list[_Record]:
        """Such records name their kernel first. They come back without it."""
        own = (record for record in self._all(names) if record.operands[0] == kernel.id)
        return [record._replace(operands=record.operands[1:]) for record in own]

    # The program

    def program(self) -> ProgramInterface:
        program = ProgramInterface(
            (),
            tuple(map(_program_push_constant, self._all(_PUSHED_BY_PROGRAM))),
            tuple(self._spec_constants()),
            tuple(map(_literal_sampler, self._all({"LiteralSampler"}))),
            next(map(_constant_data, self._all(_CONSTANT_DATA_KINDS)), None),
            next(map(self._printf_buffer, self._all({"PrintfBufferStorageBuffer"})), None),
            keeps_unused=True,  # every argument in a remap has a record
            variables=next(map(_constant_data, self._all({VARIABLES_RECORD})), None),
        )
        kernels = tuple(self._kernel(program, record) for record in self._all({"Kernel"}))
        program = replace(program, kernels=kernels)
        self._check_program(program)
        return replace(program, storage_classes=storage_class_rows(program, ()))

    def _spec_constants(self) -> Iterable[tuple[str, int]]:
        for name, _, ids in self._all(SPEC_CONSTANT_RECORDS):
            yield from zip(SPEC_CONSTANT_RECORDS[name], _numbers(ids), strict=True)

    def _printf_buffer(self, record: _Record) -> PrintfBuffer:
        formats = {
            int(id): PrintfFormat(str(text), tuple(_numbers(sizes)))
            for _, _, (id, text, *sizes) in self._all({"PrintfInfo"})
        }
        if not formats or max(formats) >= MAX_PRINTF_FORMATS:
            raise _incomplete("printf's formats")
        listed = tuple(formats.get(id, PrintfFormat("")) for id in range(max(formats) + 1))
        descriptor_set, binding, size = _numbers(record.operands)
        return PrintfBuffer(descriptor_set, binding, size, listed)

    def _check_program(self, program: ProgramInterface) -> None:
        names = {kernel.name for kernel in program.kernels}
        for name in self.module.entry_points.values():
            if name.isidentifier() and name not in names:
                raise _incomplete(f"the kernel '{name}'")
        explained = {arg.spec_id for kernel in program.kernels for arg in kernel.args}
        explained.update(id for _, id in program.spec_constants)
        if missing := self.module.spec_ids() - explained:
            raise _incomplete(f"specialization constant {min(missing)}")

    # A kernel

    def _kernel(self, program: ProgramInterface, record: _Record) -> KernelInterface:
        function, name, *optional = record.operands
        count, _, attributes = _with_defaults(optional, 0, 0, "")
        if self.module.entry_points[function] != name:
            raise ValueError(name)
        facts = self.module.kernel(function)
        recorded = [self._argument(each, facts) for each in self._of_kernel(record, _KINDS)]
        args = _with_unused(name, recorded, count)
        pushed = (*program.push_constants, *self._own_push_constants(record, args))
        ends = [each.offset + each.size for each in pushed]
        ends += [(arg.offset or 0) + arg.size for arg in args if arg.kind == "pod_pushconstant"]
        kernel = KernelInterface(
            name,
            args,
            _remap(recorded),
            self._usage(program, facts, pushed),
            self._required_size(program, record),
            pushed,
            round_up(max(ends, default=0), 4),
            attributes=str(attributes),
            allows_partial_groups=any(each.name in _REGION_CONSTANTS for each in pushed),
            is_clustered=True,  # which keeps the records in the module's order
        )
        self._check_kernel(program, kernel, facts)
        return kernel

    def _own_push_constants(self, kernel: _Record, args: tuple[ArgInfo, ...]) -> list[PushConstant]:
        # clspv repeats its sampler masks, and lists some for images too.
        entries = {}
        for record in self._of_kernel(kernel, _PUSHED_BY_KERNEL):
            name, (ordinal, offset, size) = _PUSHED[record.name], _numbers(record.operands)
            if args[ordinal].kind == "sampler" or name != "sampler_mask":
                entries[name, ordinal, offset] = PushConstant(name, offset, size, ordinal)
        return list(entries.values())

    def _required_size(self, program: ProgramInterface, kernel: _Record) -> Size3 | None:
        if "workgroup_size_x" in dict(program.spec_constants):
            sizes = [r.operands for r in self._of_kernel(kernel, {"PropertyRequiredWorkgroupSize"})]
        else:
            sizes = [self.module.local_sizes[kernel.operands[0]]]
        return next(((x, y, z) for x, y, z in map(_numbers, sizes) if min(x, y, z) > 0), None)

    def _usage(
        self, program: ProgramInterface, facts: KernelFacts, pushed: Iterable[PushConstant]
    ) -> Usage:
        module = self.module
        built_ins = {module.decoration(variable, "BuiltIn") for variable in facts.variables}
        bindings = set(map(module.binding, facts.variables))

        def is_bound(each: LiteralSampler | PrintfBuffer | ConstantData) -> bool:
            return (each.descriptor_set, each.binding) in bindings

        queries = (q for q, name in BUILT_IN_VARIABLES.items() if BUILT_INS[name] in built_ins)
        shared = map(module.type_of, facts.variables_in("Workgroup"))
        masks = (each for each in pushed if each.name == "sampler_mask")
        return Usage(
            tuple(queries),
            min(facts.dimensions, 3),
            sees_groups=True,
            local_bytes=sum(map(module.size, shared)),
            literal_samplers=tuple(s.mask for s in program.literal_samplers if is_bound(s)),
            samplers_on_3d=tuple(each.ordinal or 0 for each in masks),
            prints=program.printf is not None and is_bound(program.printf),
            has_atomics=facts.has_atomics,
            has_variables=program.variables is not None and is_bound(program.variables),
        )

    def _check_kernel(
        self, program: ProgramInterface, kernel: KernelInterface, facts: KernelFacts
    ) -> None:
        """A driver may crash on a variable that the host gives nothing for."""
        buffers = program.constant_data, program.variables, program.printf
        places = (*kernel.args, *program.literal_samplers, *buffers)
        known = {(None, None), *((each.descriptor_set, each.binding) for each in places if each)}
        for binding in map(self.module.binding, facts.variables):
            if binding not in known:
                raise _incomplete("descriptor set {}, binding {}".format(*binding))
        if facts.variables_in("PushConstant") and not kernel.push_constant_bytes:
            raise _incomplete("the push constants")

    # An argument

    def _argument(self, record: _Record, facts: KernelFacts) -> ArgInfo:
        kind, (ordinal, *rest) = _KINDS[record.name], _numbers(record.operands)
        fields = _PLACES.get(kind, _RESOURCE_PLACE)
        place: dict[str, Any] = dict(zip(fields, rest[: len(fields)], strict=True))
        info = self.by_id[rest[-1]] if len(rest) > len(fields) else []
        arg = replace(_described(kind, ordinal, info), **place)
        if kind == "local":
            return _local_pointer(arg)
        if kind == "pod_pushconstant":
            variables = facts.variables_in("PushConstant")
        else:
            binding = arg.descriptor_set, arg.binding
            variables = [each for each in facts.variables if self.module.binding(each) == binding]
        arg = replace(arg, used=bool(variables))
        if kind in POD_KINDS:
            return self._by_value(arg, variables, facts)
        arg = replace(arg, written=kind != "buffer_ubo" and not facts.written.isdisjoint(variables))
        if kind.endswith(("image", "texel_buffer")):
            return self._image(arg, variables)
        return _named(arg, "sampler_t" if kind == "sampler" else "void*")

    def _by_value(self, arg: ArgInfo, blocks: list[Id], facts: KernelFacts) -> ArgInfo:
        type = arg.data_type
        for block in blocks:
            member = dict(self.module.members(self.module.type_of(block))).get(arg.offset or 0)
            # A block of integers may hold mere words.
            if member and (member.dtype.base.kind == "f" or block not in facts.reinterpreted):
                type = type or member
        if type is None or type.reported_size != arg.size:
            return _named(replace(arg, align=1, data_type=None), f"{arg.size} bytes")
        return _named(replace(arg, size=type.size, align=type.align, data_type=type), type.name)

    def _image(self, arg: ArgInfo, variables: list[Id]) -> ArgInfo:
        access = arg.access_qualifier
        if access == "none":
            is_sampled = arg.kind in ("ro_image", "uniform_texel_buffer")
            access = "read_only" if is_sampled else "write_only" if arg.written else "read_write"
        arg = replace(arg, access_qualifier=access)
        image = self.module.image(variables) or classify_image(arg.type_name, access)
        if image is None:
            return _named(arg, "image")
        names = {shape: name for name, shape in IMAGE_SHAPES.items()}
        base = names[image.dim, image.arrayed, image.buffer]
        return replace(
            _named(arg, base), image=image, base_type_name=base, read=access != "write_only"
        )


def _program_push_constant(record: _Record) -> PushConstant:
    offset, size = _numbers(record.operands)
    return PushConstant(_PUSHED[record.name], offset, size)


def _literal_sampler(record: _Record) -> LiteralSampler:
    descriptor_set, binding, mask = _numbers(record.operands)
    return LiteralSampler(mask, descriptor_set, binding)


def _constant_data(record: _Record) -> ConstantData:
    descriptor_set, binding, text = record.operands
    if len(text) >= MAX_STRING_BYTES:
        message = f"its {record.name} is cut off, since a SPIR-V string holds no more"
        raise compile_error(message, hint="load a .clnb file, which has all the data")
    hexbytes, kind = bytes.fromhex(text).hex(), _CONSTANT_DATA_KINDS.get(record.name, "buffer")
    return ConstantData(int(descriptor_set), int(binding), hexbytes, kind=kind)


def _described(kind: str, ordinal: int, info: list[Any]) -> ArgInfo:
    """From an ArgumentInfo, which holds more than a name only under -cl-kernel-arg-info."""
    name, type_name, space, access, qualifier = _with_defaults(info, f"arg{ordinal}", "", 0, 0, 0)
    return ArgInfo(
        str(name),
        ordinal,
        type_name=str(type_name),
        base_type_name=str(type_name),
        address_space=_ADDRESS_SPACES.get(space) or _SPACES_BY_KIND.get(kind, "global"),
        access_qualifier=_ACCESSES.get(access, "none"),
        type_qualifier=" ".join(word for word, bit in TYPE_QUALIFIERS.items() if qualifier & bit),
        size=4,
        align=4,
        kind=kind,
        offset=None if kind == "local" else 0,
        data_type=built_in_type(str(type_name).removesuffix("*")),
    )


def _named(arg: ArgInfo, otherwise: str) -> ArgInfo:
    name = arg.type_name or otherwise
    return replace(arg, type_name=name, base_type_name=name)


def _local_pointer(arg: ArgInfo) -> ArgInfo:
    """The size in its record is that of an element."""
    element = arg.data_type
    if element is None or element.size != arg.size:
        element = array_type(scalar_type("uchar"), max(arg.size, 1))
    return _named(replace(arg, size=4, data_type=element), "void*")


def _with_unused(kernel: str, recorded: list[ArgInfo], count: int) -> tuple[ArgInfo, ...]:
    """The module keeps nothing of an argument that is never used, not even its name."""
    by_ordinal = {arg.ordinal: arg for arg in recorded}
    count = max(count, 1 + max(by_ordinal, default=-1))
    if count > MAX_ARGUMENTS:
        message = f"'{kernel}' has {count:,} arguments, over the limit of {MAX_ARGUMENTS:,}"
        raise compile_error(message)
    unused = ArgInfo(
        name="",
        ordinal=0,
        type_name="",
        base_type_name="",
        address_space="private",
        access_qualifier="none",
        type_qualifier="",
        size=0,
        align=1,
        kind="unused",
        used=False,
        read=False,
    )
    return tuple(
        by_ordinal.get(ordinal) or replace(unused, name=f"arg{ordinal}", ordinal=ordinal)
        for ordinal in range(count)
    )


def _remap(recorded: list[ArgInfo]) -> tuple[RemapRow, ...]:
    indices: dict[object, int] = {}
    rows = []
    for arg in recorded:
        is_pod = arg.kind in POD_KINDS
        index = indices.setdefault((arg.kind, arg.binding) if is_pod else arg.ordinal, len(indices))
        size = (arg.data_type.reported_size if arg.data_type else arg.size) if is_pod else 0
        rows.append(RemapRow(arg.name, arg.ordinal, index, arg.offset or 0, size, arg.kind))
    return tuple(rows)
