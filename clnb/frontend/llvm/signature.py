"""Find the kernels, and describe their parameters from whatever the module says of them."""

from __future__ import annotations

import re
from dataclasses import replace

from clnb.errors import CompileError, Location, compile_error
from clnb.frontend.llvm.llvm_text import FunctionText, ModuleText, ParameterText, unquote
from clnb.frontend.llvm.llvm_types import OPENCL_NAMES, LlvmType
from clnb.frontend.llvm.metadata import Metadata
from clnb.frontend.llvm.type_hints import (
    ACCESS_QUALIFIERS,
    SCALAR_NAMES,
    TypeHint,
    from_image_operands,
)
from clnb.interface.data_types import (
    DataType,
    Field,
    array_type,
    built_in_type,
    vector_type,
)
from clnb.interface.images import IMAGE_SHAPES, classify_image
from clnb.interface.layout import MAX_BY_VALUE_BYTES, Signature
from clnb.interface.records import ArgInfo, Size3
from clnb.ir.types import POINTER

ADDRESS_SPACES = {0: "private", 1: "global", 2: "constant", 3: "local", 4: "generic"}

_SIZE_ATTRIBUTES = ("reqd_work_group_size", "work_group_size_hint", "intel_reqd_sub_group_size")
_REFUSED = {
    "depth": "depth images are not supported",
    "msaa": "multisample images are not supported",
    "queue_t": "device-side enqueue is not supported",
}


def find_kernels(module: ModuleText, metadata: Metadata) -> dict[str, dict[str, list[str]]]:
    """Each kernel's symbol, with the lists of the old `!opencl.kernels` form if it has them."""
    listed = {}
    for node in metadata.items("!opencl.kernels"):
        function, *nodes = metadata.items(node) or [""]
        listed[function[1:]] = {each[0]: each[1:] for each in map(metadata.items, nodes) if each}
    kernels = {
        symbol: listed.get(symbol, {})
        for symbol, function in module.functions.items()
        if symbol in listed or " spir_kernel " in function.header.partition("@")[0]
    }
    if symbol := next(filter(str.isdigit, kernels), ""):
        location = metadata.declared_at(module.functions[symbol].attachment("dbg"))
        raise compile_error(f"the kernel @{symbol} needs a name", location)
    return kernels


def read_signature(
    module: ModuleText,
    metadata: Metadata,
    function: FunctionText,
    old_lists: dict[str, list[str]],
    hints: dict[int, TypeHint],
) -> Signature:
    def attached(kind: str) -> list[str]:
        return metadata.items(function.attachment(kind)) or old_lists.get(kind, [])

    location = metadata.declared_at(function.attachment("dbg"))
    try:
        result, parameters = module.signature(function)
    except CompileError as error:
        raise compile_error(error.diagnostics[0].message, location) from None
    if result.kind != "void":
        raise compile_error(f"the kernel '{function.name}' must return void", location)
    kinds = ("name", "type", "base_type", "access_qual", "type_qual")
    lists = {kind: attached(f"kernel_arg_{kind}") for kind in kinds}
    lists["debug_type"] = metadata.parameter_types(function)
    args: list[ArgInfo] = []
    for ordinal, parameter in enumerate(parameters):
        told = {kind: each[ordinal] for kind, each in lists.items() if len(each) == len(parameters)}
        arg = _describe(metadata, parameter, ordinal, told, hints.get(ordinal), location)
        is_taken = any(arg.name == other.name for other in args)
        args.append(replace(arg, name=f"{arg.name}_{ordinal}") if is_taken else arg)

    sizes = {kind: attached(kind) for kind in _SIZE_ATTRIBUTES}
    attributes = [f"__attribute__(({kind}({', '.join(v)})))" for kind, v in sizes.items() if v]
    hinted = module.definitions.get(function.attachment("vec_type_hint") or "", "")
    if match := re.search(r"(?:<(\d+) x )?(\w+)>? \w+, i32 (\d)", hinted):
        sign = "u" if match[2].startswith("i") and match[3] == "0" else ""
        name = f"{sign}{SCALAR_NAMES.get(match[2], match[2])}{match[1] or ''}"
        attributes.append(f"__attribute__((vec_type_hint({name})))")
    required = _required_size(sizes["reqd_work_group_size"], location)
    return Signature(function.name, tuple(args), required, "".join(attributes), location)


def _required_size(numbers: list[str], location: Location | None) -> Size3 | None:
    if not all(number.isdigit() and 0 < int(number) < 2**31 for number in numbers):
        raise compile_error("reqd_work_group_size needs three positive numbers", location)
    x, y, z, *_ = map(int, [*numbers, "1", "1", "1"])
    return (x, y, z) if numbers else None


def _opencl_spelling(name: str) -> str:
    name = re.sub(r" __attribute__\(\(ext_vector_type\((\d+)\)\)\)", r"\1", name)
    name = re.sub(r"\bunsigned (char|short|int|long)", r"u\1", name)
    return re.sub(r"\s+\*", "*", name.replace("signed char", "char"))


def _describe(
    metadata: Metadata,
    parameter: ParameterText,
    ordinal: int,
    told: dict[str, str],
    hint: TypeHint | None,
    location: Location | None,
) -> ArgInfo:
    type = parameter.type
    own_name = unquote(parameter.symbol[1:]).removesuffix(".coerce")
    name = told.get("name") or (f"arg{ordinal}" if own_name.lstrip(".").isdigit() else own_name)
    if "Image" in type.handle:
        hint = from_image_operands(type.handle[:-1].split(",")[1:])
    elif "Sampler" in type.handle:
        hint = TypeHint("sampler_t")
    base = _opencl_spelling(told.get("base_type") or told.get("type", ""))
    pointee = built_in_type(base[:-1])
    # Without kernel_arg_base_type, a name that is not OpenCL's own is a typedef.
    is_known = pointee or "base_type" in told or base == "void*"
    if hint and (hint.is_handle or not is_known) and not parameter.by_value:
        base, pointee = hint.type_name, built_in_type(hint.type_name[:-1], signless=True)
    access = told.get("access_qual", "none")
    # clang's metadata misses an access qualifier that is two typedefs away.
    if hint and (hint.access != "none" or access not in ACCESS_QUALIFIERS):
        access = hint.access
    qualifier = told.get("type_qual", "")

    def refuse(cause: str, advice: str = "") -> Exception:
        return compile_error(f"parameter '{name}': {cause}", location, advice)

    if "pipe" in qualifier or "Pipe" in type.handle or base == "pipe":
        raise refuse("pipes are not supported")
    if re.fullmatch(r"image\dd\w*_t|queue_t", base) and base not in IMAGE_SHAPES:
        raise refuse(next((v for k, v in _REFUSED.items() if k in base), f"{base} is unknown"))

    is_pointer = type.kind == "scalar" and type.scalar is POINTER and not parameter.by_value
    debug_type = told.get("debug_type")
    data_type, image = None, None
    if is_pointer and base in IMAGE_SHAPES:
        access = access if access in ACCESS_QUALIFIERS else "read_only"
        image = classify_image(base, access)
        assert image
        kinds = (("wo_image", "ro_image"), ("storage_texel_buffer", "uniform_texel_buffer"))
        space, kind = "global", kinds[image.buffer][image.sampled]
    elif base == "sampler_t":
        space, kind = "private", "sampler"
    elif type.handle:
        raise refuse(f"the type target{type.handle} is not supported")
    elif is_pointer:
        space = ADDRESS_SPACES.get(type.address_space, "unknown")
        if space not in ("global", "constant", "local"):
            raise refuse("a kernel's pointer must be to global, constant or local memory")
        kind = "local" if space == "local" else "buffer"
        data_type = metadata.pointee(debug_type) if debug_type else pointee
        base = base or "void*"
    else:
        space, kind, type = "private", "pod", parameter.by_value or type
        if type.size > MAX_BY_VALUE_BYTES:
            cause = f"it takes {type.size:,} bytes, over the limit of {MAX_BY_VALUE_BYTES:,}"
            raise refuse(cause, "pass it through a pointer to constant or global memory")
        if not type.size:
            raise refuse("an empty struct cannot be passed")
        data_type = metadata.data_type(debug_type) if debug_type else built_in_type(base)
        if data_type is None or data_type.size != type.size:
            data_type = _plain_type(type)
        if data_type is None:
            raise refuse("its type has no counterpart in OpenCL C")
        data_type = replace(data_type, align=parameter.align or type.align)
        base = base if "base_type" in told else data_type.name
    if data_type and not data_type.size:
        data_type = None
    return ArgInfo(
        name=name,
        ordinal=ordinal,
        type_name=_opencl_spelling(told.get("type", base)),
        base_type_name=base,
        address_space=space,
        access_qualifier=access if image else "none",
        type_qualifier=qualifier,
        size=type.size,
        align=data_type.align if data_type and kind == "pod" else type.align,
        kind=kind,
        image=image,
        data_type=data_type,
    )


def _plain_type(type: LlvmType) -> DataType | None:
    """The OpenCL type for an LLVM type alone: integers have no sign, and fields are numbered."""
    if type.kind == "scalar":
        name = OPENCL_NAMES.get(type.scalar.name)
        return built_in_type(name, signless=True) if name else None
    members = [member for member in map(_plain_type, type.members) if member]
    if len(members) != len(type.members):
        return None
    if type.kind != "struct":
        return (vector_type if type.kind == "vector" else array_type)(members[0], type.count)
    fields = [Field(f"f{i}", type.offsets[i], member) for i, member in enumerate(members)]
    name = type.name.replace(".", " ", 1) or "struct"
    return DataType("struct", name, type.size, type.align, fields=tuple(fields))
