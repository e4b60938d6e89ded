"""Recover a program's interface from a module that carries NonSemantic.ClspvReflection."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import Any

from clnb.errors import CompileError, compile_error
from clnb.interface.arg_queries import ACCESS_QUALIFIERS, ADDRESS_QUALIFIERS, TYPE_QUALIFIERS
from clnb.interface.data_types import DataType, array_type, built_in_type, round_up, scalar_type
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
    Usage,
)
from clnb.interface.storage_classes import BUILT_IN_VARIABLES, storage_class_rows
from clnb.spirv.decoder import decode, read_header
from clnb.spirv.grammar import BUILT_INS, REFLECTION, REFLECTION_PREFIX, STORAGE_CLASSES
from clnb.spirv.module_facts import Id, KernelFacts, ModuleFacts
from clnb.spirv.write_reflection import (
    ARGUMENT_RECORDS,
    PUSH_CONSTANT_RECORDS,
    SPEC_CONSTANT_RECORDS,
)

NEWEST_SPIRV = (1, 6)
NEWEST_REFLECTION = 7
MAX_ARGUMENTS = 4096

_RECORD_NAMES = {number: name for name, number in REFLECTION.items()}
_KINDS = {record: kind for kind, record in ARGUMENT_RECORDS.items()}
_PUSHED = {record: name for name, record in PUSH_CONSTANT_RECORDS.items()}
_REGION_CONSTANTS = {
    "enqueued_local_size",
    "global_size",
    "region_offset",
    "num_workgroups",
    "region_group_offset",
}
_SPACES = {"buffer": "global", "buffer_ubo": "constant", "local": "local"}

Record = tuple[str, Id, list[Any]]  # its name, its id, and its operands' values


def read_reflection(spirv: bytes) -> ProgramInterface:
    if read_header(spirv) > NEWEST_SPIRV:
        raise compile_error(
            "this is SPIR-V {}.{}, newer than the {}.{} that clnb reads".format(
                *read_header(spirv), *NEWEST_SPIRV
            )
        )
    try:
        return _Reader(ModuleFacts(list(decode(spirv)))).program()
    except (LookupError, ValueError, TypeError, RecursionError):
        raise compile_error(
            "the SPIR-V module is damaged: its reflection does not fit its code"
        ) from None


def _incomplete(what: str) -> CompileError:
    return compile_error(
        f"the SPIR-V module is cut off or damaged: its reflection does not describe {what}"
    )


class _Reader:
    def __init__(self, module: ModuleFacts) -> None:
        self.module = module
        self.records = self._records()
        self.by_id = {id: operands for _, id, operands in self.records}
        self.of_kernel: dict[Id, list[Record]] = defaultdict(list)
        for record in self.records:
            if record[0] in _KINDS or record[0].startswith(("ImageArg", "Normalized", "Property")):
                self.of_kernel[record[2][0]].append(record)

    def _records(self) -> list[Record]:
        definitions = self.module.definitions
        imports = {
            id: str(d.operands[1]) for id, d in definitions.items() if d.name == "ExtInstImport"
        }
        versions = {
            id: name.removeprefix(REFLECTION_PREFIX)
            for id, name in imports.items()
            if REFLECTION_PREFIX in name
        }
        if not versions:
            hint = "clnb runs modules that it or clspv built, and that have not been stripped"
            raise compile_error(
                "the module has no NonSemantic.ClspvReflection, so its arguments are unknown",
                hint=hint,
            )
        if (version := max(map(int, versions.values()))) > NEWEST_REFLECTION:
            raise compile_error(
                f"the module's reflection is version {version}, and clnb reads up to "
                f"{NEWEST_REFLECTION}"
            )

        def value(id: Id) -> Id:
            if definitions[id].name == "String":
                return definitions[id].operands[1]
            constant = self.module.constant(id)
            return id if constant is None else constant

        records = []
        for id, (name, operands, _, position, _) in definitions.items():
            if name == "ExtInst" and operands[2] in versions:
                record = _RECORD_NAMES.get(int(operands[3]))
                if record in (None, "SpecConstantSubgroupMaxSize"):
                    raise compile_error(
                        f"reflection instruction {operands[3]}, at word {position}, is not "
                        "supported"
                    )
                records.append((record, id, [value(each) for each in operands[4:]]))
        return records

    def _all(self, *names: str) -> list[list[Any]]:
        return [operands for name, _, operands in self.records if name in names]

    def program(self) -> ProgramInterface:
        formats = {
            id: PrintfFormat(str(text), tuple(map(int, sizes)))
            for id, text, *sizes in self._all("PrintfInfo")
        }
        listed = tuple(
            formats.get(id, PrintfFormat(""))
            for id in range(min(max(formats, default=-1) + 1, 1 << 16))
        )
        tables = [
            ConstantData(
                operands[0],
                operands[1],
                bytes.fromhex(operands[2]).hex(),
                kind="buffer_ubo" if "Uniform" in name else "buffer",
            )
            for name, _, operands in self.records
            if name.startswith("ConstantData")
        ]
        program = ProgramInterface(
            (),
            tuple(
                PushConstant(_PUSHED[name], *operands)
                for name, _, operands in self.records
                if name.startswith("PushConstant")
            ),
            tuple(
                pair
                for name, _, operands in self.records
                if name in SPEC_CONSTANT_RECORDS
                for pair in zip(SPEC_CONSTANT_RECORDS[name], operands, strict=True)
            ),
            tuple(
                LiteralSampler(mask, set, binding)
                for set, binding, mask in self._all("LiteralSampler")
            ),
            tables[0] if tables else None,
            next(
                (
                    PrintfBuffer(set, binding, size, listed)
                    for set, binding, size in self._all("PrintfBufferStorageBuffer")
                ),
                None,
            ),
            keeps_unused=True,  # every argument in a remap has a record
        )
        kernels = [self._kernel(program, id) for name, id, _ in self.records if name == "Kernel"]
        for name in self.module.entry_points.values():
            if name.isidentifier() and name not in {kernel.name for kernel in kernels}:
                raise _incomplete(f"the kernel '{name}'")
        explained = {id for _, id in program.spec_constants} | {
            a.spec_id for k in kernels for a in k.args
        }
        if missing := self.module.spec_ids() - explained:
            raise _incomplete(f"specialization constant {min(missing)}")
        if program.printf and not formats:
            raise _incomplete("printf's formats")
        program = replace(program, kernels=tuple(kernels))
        return replace(program, storage_classes=storage_class_rows(program, ()))

    def _kernel(self, program: ProgramInterface, id: Id) -> KernelInterface:
        function, name, *rest = self.by_id[id]
        if self.module.entry_points[function] != name:
            raise ValueError(name)
        facts, records = self.module.kernel(function), self.of_kernel[id]
        recorded = [
            self._argument(_KINDS[r], operands[1:], facts)
            for r, _, operands in records
            if r in _KINDS
        ]
        count = max([*rest[:1], *(arg.ordinal + 1 for arg in recorded)], default=0)
        if count > MAX_ARGUMENTS:
            raise compile_error(
                f"'{name}' has {count:,} arguments, over the limit of {MAX_ARGUMENTS:,}"
            )
        by_ordinal = {arg.ordinal: arg for arg in recorded}
        args = tuple(by_ordinal.get(ordinal) or _unused(ordinal) for ordinal in range(count))
        own = [
            PushConstant(_PUSHED[r], operands[2], operands[3], operands[1])
            for r, _, operands in records
            if r in _PUSHED
        ]
        # clspv repeats its sampler masks, and lists some for images too.
        own = [
            e
            for e in dict.fromkeys(own)
            if e.name != "sampler_mask" or args[e.ordinal or 0].kind == "sampler"
        ]
        pushed = (*program.push_constants, *own)
        ends = [each.offset + each.size for each in pushed]
        ends += [(arg.offset or 0) + arg.size for arg in args if arg.kind == "pod_pushconstant"]

        sizes = [operands[1:] for r, _, operands in records if r.startswith("Property")]
        if "workgroup_size_x" not in dict(program.spec_constants):
            sizes = [self.module.local_sizes[function]]
        required = next(((x, y, z) for x, y, z in sizes if min(x, y, z) > 0), None)
        self._check_covered(program, args, facts, max(ends, default=0))
        return KernelInterface(
            name,
            args,
            _remap(recorded),
            self._usage(program, facts, own),
            required,
            pushed,
            round_up(max(ends, default=0), 4),
            attributes=str(rest[2]) if len(rest) > 2 else "",
            allows_partial_groups=any(each.name in _REGION_CONSTANTS for each in pushed),
            is_clustered=True,  # which keeps the records in the module's order
        )

    def _usage(
        self, program: ProgramInterface, facts: KernelFacts, pushed: list[PushConstant]
    ) -> Usage:
        module = self.module
        built_ins = {module.decoration(variable, "BuiltIn") for variable in facts.variables}
        bindings = set(map(module.binding, facts.variables))
        shared = (
            v for v, storage in facts.variables.items() if storage == STORAGE_CLASSES["Workgroup"]
        )
        printf = program.printf
        return Usage(
            tuple(
                query for query, name in BUILT_IN_VARIABLES.items() if BUILT_INS[name] in built_ins
            ),
            min(facts.dimensions, 3),
            sees_groups=True,
            local_bytes=sum(module.size(module.type_of(variable)) for variable in shared),
            literal_samplers=tuple(
                s.mask
                for s in program.literal_samplers
                if (s.descriptor_set, s.binding) in bindings
            ),
            samplers_on_3d=tuple(
                each.ordinal or 0 for each in pushed if each.name == "sampler_mask"
            ),
            prints=bool(printf and (printf.descriptor_set, printf.binding) in bindings),
        )

    def _check_covered(
        self,
        program: ProgramInterface,
        args: tuple[ArgInfo, ...],
        facts: KernelFacts,
        pushed_bytes: int,
    ) -> None:
        """A driver may crash on a variable that the host gives nothing for."""
        places = [*args, *program.literal_samplers, program.constant_data, program.printf]
        known = {
            (getattr(each, "descriptor_set", None), getattr(each, "binding", None))
            for each in places
        }
        for variable, storage_class in facts.variables.items():
            binding = self.module.binding(variable)
            if binding != (None, None) and binding not in known:
                raise _incomplete("descriptor set {}, binding {}".format(*binding))
            if storage_class == STORAGE_CLASSES["PushConstant"] and not pushed_bytes:
                raise _incomplete("the push constants")

    def _argument(self, kind: str, operands: list[Any], facts: KernelFacts) -> ArgInfo:
        ordinal, *rest = operands
        count = 4 if kind in ("pod", "pod_ubo") else 2
        place, info = list(map(int, rest[:count])), self.by_id[rest[count]] if rest[count:] else []
        info = [*info, *[f"arg{ordinal}", "", 0, 0, 0][len(info) :]]
        name, type_name, space, access, qualifier = info
        binding = (None, None) if kind in ("local", "pod_pushconstant") else (place[0], place[1])
        if kind == "pod_pushconstant":
            variables = [
                v for v, c in facts.variables.items() if c == STORAGE_CLASSES["PushConstant"]
            ]
        else:
            variables = [
                v for v in facts.variables if kind != "local" and self.module.binding(v) == binding
            ]
        spaces, accesses = (
            {v: k for k, v in table.items()} for table in (ADDRESS_QUALIFIERS, ACCESS_QUALIFIERS)
        )
        is_image = kind.endswith(("image", "texel_buffer"))
        arg = ArgInfo(
            str(name),
            ordinal,
            str(type_name),
            str(type_name),
            spaces.get(space) or _SPACES.get(kind, "global" if is_image else "private"),
            accesses.get(access, "none"),
            " ".join(word for word, bit in TYPE_QUALIFIERS.items() if qualifier & bit),
            4,
            4,
            kind,
            binding[0],
            binding[1],
            offset=None if kind == "local" else 0,
            data_type=built_in_type(type_name.removesuffix("*")),
            used=bool(variables) or kind == "local",
            written=kind != "buffer_ubo" and not facts.written.isdisjoint(variables),
        )
        if kind == "local":
            is_known = arg.data_type and arg.data_type.size == place[1]
            element = (
                arg.data_type if is_known else array_type(scalar_type("uchar"), max(place[1], 1))
            )
            return replace(arg, spec_id=place[0], data_type=element, type_name=type_name or "void*")
        if kind in POD_KINDS:
            offset, size = place[-2:]
            type = arg.data_type or self._value_type(variables, offset, size, facts)
            type = type if type and type.reported_size == size else None
            size, align = (type.size, type.align) if type else (size, 1)
            name = type_name or (type.name if type else f"{size} bytes")
            return replace(
                arg,
                offset=offset,
                size=size,
                align=align,
                data_type=type,
                type_name=name,
                base_type_name=name,
                written=False,
            )
        if is_image:
            return self._image(arg, variables)
        name = type_name or ("sampler_t" if kind == "sampler" else "void*")
        return replace(arg, type_name=name, base_type_name=name)

    def _value_type(
        self, blocks: list[Id], offset: int, size: int, facts: KernelFacts
    ) -> DataType | None:
        """The type in the module's block, unless the block may hold mere words."""
        for block in blocks:
            type = dict(self.module.members(self.module.type_of(block))).get(offset)
            if type and (type.dtype.base.kind == "f" or block not in facts.reinterpreted):
                return type
        return None

    def _image(self, arg: ArgInfo, variables: list[Id]) -> ArgInfo:
        is_sampled = arg.kind in ("ro_image", "uniform_texel_buffer")
        access = arg.access_qualifier
        if access == "none":
            access = "read_only" if is_sampled else "write_only" if arg.written else "read_write"
        image = self.module.image(variables) or classify_image(arg.type_name, access)
        if image is None:
            return replace(arg, type_name=arg.type_name or "image", access_qualifier=access)
        base = next(
            k for k, v in IMAGE_SHAPES.items() if v == (image.dim, image.arrayed, image.buffer)
        )
        return replace(
            arg,
            image=image,
            type_name=arg.type_name or base,
            base_type_name=base,
            access_qualifier=access,
            read=access != "write_only",
        )


def _unused(ordinal: int) -> ArgInfo:
    """The module keeps nothing of an argument that is never used, not even its name."""
    return ArgInfo(
        f"arg{ordinal}",
        ordinal,
        "",
        "",
        "private",
        "none",
        "",
        0,
        1,
        "unused",
        used=False,
        read=False,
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
