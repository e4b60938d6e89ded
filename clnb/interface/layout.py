"""Place every argument as clspv does: remapping, bindings, push and specialization constants."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from clnb.errors import Location, compile_error
from clnb.interface.data_types import DataType, round_up
from clnb.interface.options import Options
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

# Vulkan guarantees uniform buffers of this size; OpenCL guarantees only 1,024 bytes.
MAX_BY_VALUE_BYTES = 16384


@dataclass(frozen=True)
class Signature:
    """A kernel before its arguments are placed: by-value ones all have the kind `pod`."""

    name: str
    args: tuple[ArgInfo, ...]
    required_size: Size3 | None = None
    attributes: str = ""
    location: Location | None = None
    usage: Usage = field(default_factory=Usage)


@dataclass(frozen=True)
class Table:
    """A constant or a variable at program scope."""

    symbol: str
    data: bytes
    align: int


def lay_out(
    signatures: Sequence[Signature],
    options: Options,
    tables: Sequence[Table] = (),
    formats: Sequence[PrintfFormat] = (),
    variables: Sequence[Table] = (),
) -> ProgramInterface:
    _check_flags(options)
    sets = itertools.count()
    masks = dict.fromkeys(mask for each in signatures for mask in each.usage.literal_samplers)
    sampler_set = next(sets) if masks else 0
    push_constants = _program_push_constants(signatures, options)

    spec_ids = itertools.count(3)
    local_ids: dict[DataType | None, list[int]] = {}
    bindings: dict[int, int] = {}
    argument_set = None
    kernels = []
    remapped = [_remap(signature, options, push_constants) for signature in signatures]
    for kernel in _with_image_constants(remapped, 16 * len(push_constants)):
        if options.distinct_sets:
            argument_set, bindings = next(sets), {}
        rows = recorded_rows(kernel, options.kernel_arg_info)
        if argument_set is None and any(r.kind not in ("local", "pod_pushconstant") for r in rows):
            argument_set = next(sets)
        kernel = _bind(kernel, options, argument_set, bindings)
        kernels.append(_number_locals(kernel, options, local_ids, spec_ids))

    printf = None
    if any(each.usage.prints for each in signatures):
        printf = PrintfBuffer(next(sets), 0, options.printf_buffer_size, tuple(formats))
    has_variables = any(each.usage.has_variables for each in signatures)
    return ProgramInterface(
        tuple(kernels),
        push_constants,
        _spec_constants(signatures, options, push_constants, spec_ids),
        tuple(LiteralSampler(mask, sampler_set, index) for index, mask in enumerate(masks)),
        gather_tables(tables, next(sets)) if options.constants_in_buffer and tables else None,
        printf,
        keeps_unused=options.kernel_arg_info,
        max_ubo_bytes=options.max_ubo_size,
        variables=gather_tables(variables, next(sets)) if has_variables else None,
    )


def gather_tables(tables: Sequence[Table], descriptor_set: int) -> ConstantData | None:
    data = bytearray()
    offsets = []
    for table in tables:
        data += bytes(-len(data) % table.align)
        offsets.append((table.symbol, len(data)))
        data += table.data
    return ConstantData(descriptor_set, 0, data.hex(), tuple(offsets)) if tables else None


def _check_flags(options: Options) -> None:
    if options.pod_pushconstant and options.pod_ubo:
        raise compile_error("-pod-pushconstant and -pod-ubo cannot be used together")
    if options.pod_pushconstant and not options.cluster_pod:
        raise compile_error("-pod-pushconstant needs clustering; drop -cluster-pod-kernel-args=0")


def _queries(signatures: Sequence[Signature]) -> set[str]:
    return {query for each in signatures for query in each.usage.queries}


def _has_global_offset(signatures: Sequence[Signature], options: Options) -> bool:
    asked = options.global_offset or options.global_offset_push_constant
    return asked and not _queries(signatures).isdisjoint({"global_id", "global_offset"})


def _program_push_constants(
    signatures: Sequence[Signature], options: Options
) -> tuple[PushConstant, ...]:
    queries, partial = _queries(signatures), options.allows_partial_groups
    pushes_offset = options.global_offset_push_constant or partial
    wanted = {
        "global_offset": pushes_offset and _has_global_offset(signatures, options),
        "enqueued_local_size": partial and "enqueued_local_size" in queries,
        "global_size": partial and "global_size" in queries,
        "region_offset": partial and "global_id" in queries,
        "num_workgroups": partial and "num_groups" in queries,
        "region_group_offset": partial and "group_id" in queries,
    }
    names = [name for name, is_wanted in wanted.items() if is_wanted]
    return tuple(PushConstant(name, 16 * index, 12) for index, name in enumerate(names))


def _spec_constants(
    signatures: Sequence[Signature],
    options: Options,
    push_constants: tuple[PushConstant, ...],
    spec_ids: Iterator[int],
) -> tuple[tuple[str, int], ...]:
    sizes = {each.required_size for each in signatures}
    is_fixed = len(sizes) == 1 and None not in sizes and not options.allows_partial_groups
    constants = []
    if signatures and not is_fixed:
        constants += [(f"workgroup_size_{axis}", index) for index, axis in enumerate("xyz")]
    is_pushed = any(entry.name == "global_offset" for entry in push_constants)
    if _has_global_offset(signatures, options) and not is_pushed:
        constants += [(f"global_offset_{axis}", next(spec_ids)) for axis in "xyz"]
    if "work_dim" in _queries(signatures):
        constants.append(("work_dim", next(spec_ids)))
    return tuple(constants)


def _holds_array(type: DataType) -> bool:
    return type.kind == "array" or any(_holds_array(each.type) for each in type.fields)


def _suits_uniform_buffer(type: DataType) -> bool:
    """Whether the type keeps Vulkan's rules for uniform blocks (extended alignment)."""
    if type.kind == "array" and type.element:
        return type.element.size % 16 == 0 and _suits_uniform_buffer(type.element)
    return all(
        each.offset % (16 if each.type.kind in ("array", "struct") else each.type.align) == 0
        and _suits_uniform_buffer(each.type)
        for each in type.fields
    )


def _cluster(types: Sequence[DataType], in_uniform_buffer: bool) -> tuple[list[int], int]:
    """The offsets of the members of one struct, and its size."""
    offsets, end = [], 0
    for type in types:
        is_block = in_uniform_buffer and type.kind == "struct"
        offsets.append(round_up(end, max(type.align, 16 if is_block else 1)))
        end = offsets[-1] + round_up(type.size, 16 if is_block else 1)
    return offsets, round_up(end, max((type.align for type in types), default=1))


def _place_pod(
    signature: Signature, types: Sequence[DataType], options: Options, pushed_bytes: int
) -> tuple[str, bool, str]:
    """The kind of the by-value arguments, whether they join the program's block, and why."""
    size, limit = _cluster(types, False)[1], options.max_pushconstant_size
    if size > MAX_BY_VALUE_BYTES:
        raise compile_error(
            f"the by-value arguments of '{signature.name}' take {size:,} bytes, "
            f"over the limit of {MAX_BY_VALUE_BYTES:,}",
            signature.location,
            "pass the large ones through a pointer to constant or global memory",
        )
    taken = f"by-value arguments take {size} bytes"
    fits = pushed_bytes + size <= limit
    if options.pod_ubo:
        return "pod_ubo", False, "-pod-ubo puts by-value arguments in a uniform buffer"
    if options.pod_pushconstant and not fits:
        raise compile_error(
            f"-pod-pushconstant: the {taken}, and only {max(limit - pushed_bytes, 0)} are free",
            signature.location,
            "drop the flag, or raise -max-pushconstant-size",
        )
    if options.cluster_pod and fits:
        is_shared = pushed_bytes > 0 or any(map(_holds_array, types))
        reason = f"{taken}, within the limit of {limit}, so they are push constants"
        return "pod_pushconstant", is_shared, reason
    if not options.cluster_pod:
        cause = "clustering is off"
    elif size > limit:
        cause = f"{taken}, over the limit of {limit}"
    else:
        cause = f"{taken}, and other push constants leave {max(limit - pushed_bytes, 0)}"
    if all(map(_suits_uniform_buffer, types)):
        return "pod_ubo", False, f"{cause}, so they are in a uniform buffer"
    reason = f"{cause}, and their layout does not suit a uniform buffer"
    return "pod", False, f"{reason}, so they are in a storage buffer"


def _image_constants(usage: Usage) -> list[tuple[str, int]]:
    """What the host must push about the kernel's images and samplers, with their ordinals."""
    queries = sorted(usage.channel_queries, key=lambda each: (each[1], each[0] != "channel_order"))
    return [*queries, *(("sampler_mask", ordinal) for ordinal in sorted(usage.samplers_on_3d))]


def _with_image_constants(kernels: list[KernelInterface], start: int) -> Iterator[KernelInterface]:
    """They follow the longest by-value arguments of any kernel in the program's block."""
    sharing = (each for each in kernels if any(row.new_index < 0 for row in each.remap))
    start = max((each.push_constant_bytes for each in sharing), default=start)
    for kernel in kernels:
        own = tuple(
            PushConstant(name, start + 4 * index, 4, ordinal)
            for index, (name, ordinal) in enumerate(_image_constants(kernel.usage))
        )
        size = start + 4 * len(own) if own else kernel.push_constant_bytes
        yield replace(kernel, push_constants=kernel.push_constants + own, push_constant_bytes=size)


def _remap(
    signature: Signature, options: Options, shared: tuple[PushConstant, ...]
) -> KernelInterface:
    """Give each argument its kind, new index and offset."""
    pushed_bytes = 16 * len(shared)
    image_bytes = 4 * len(_image_constants(signature.usage))
    pods = [arg for arg in signature.args if arg.kind == "pod"]
    types = [arg.data_type for arg in pods if arg.data_type]
    args = {arg.ordinal: _with_buffer_kind(arg, options) for arg in signature.args}
    reason = ""
    is_shared = False
    if pods:
        kind, is_shared, reason = _place_pod(signature, types, options, pushed_bytes + image_bytes)
        offsets, size = _cluster(types, kind == "pod_ubo")
        start = pushed_bytes if kind == "pod_pushconstant" else 0
        for arg, offset in zip(pods, offsets, strict=True):
            args[arg.ordinal] = replace(
                arg, kind=kind, offset=start + offset if options.cluster_pod else 0
            )
        if kind == "pod_pushconstant":
            pushed_bytes += round_up(size, 4)

    order = list(args.values())
    if options.cluster_pod:
        order.sort(key=lambda arg: arg.kind in POD_KINDS)
    pod_index = -1 if is_shared else len(order) - len(pods)
    rows = []
    for index, arg in enumerate(order):
        is_pod = arg.kind in POD_KINDS
        new_index = pod_index if is_pod and options.cluster_pod else index
        size = arg.data_type.reported_size if is_pod and arg.data_type else 0
        rows.append(RemapRow(arg.name, arg.ordinal, new_index, arg.offset or 0, size, arg.kind))
    return KernelInterface(
        name=signature.name,
        args=tuple(args.values()),
        remap=tuple(rows),
        usage=signature.usage,
        required_size=signature.required_size,
        push_constants=shared,
        push_constant_bytes=pushed_bytes,
        pod_reason=reason,
        attributes=signature.attributes,
        location=signature.location,
        allows_partial_groups=options.allows_partial_groups,
        is_clustered=options.cluster_pod and bool(pods),
    )


def _with_buffer_kind(arg: ArgInfo, options: Options) -> ArgInfo:
    if options.constant_args_ubo and arg.kind == "buffer" and arg.address_space == "constant":
        return replace(arg, kind="buffer_ubo")
    return arg


def recorded_rows(kernel: KernelInterface, keeps_unused: bool) -> list[RemapRow]:
    """The arguments that the module keeps. A cluster is there whole or not at all."""
    used = {row.new_index for row in kernel.remap if kernel.args[row.old_index].used}
    return [row for row in kernel.remap if keeps_unused or row.new_index in used]


def _bind(
    kernel: KernelInterface, options: Options, descriptor_set: int | None, bindings: dict[int, int]
) -> KernelInterface:
    """Number the bindings. Kernels in one set share the table from new index to binding."""
    args = list(kernel.args)
    for row in recorded_rows(kernel, options.kernel_arg_info):
        arg = args[row.old_index]
        if arg.kind == "local" or row.new_index < 0:
            continue
        binding = bindings.setdefault(row.new_index, len(bindings))
        if arg.kind != "pod_pushconstant":
            args[arg.ordinal] = replace(
                arg, descriptor_set=descriptor_set, binding=binding, offset=arg.offset or 0
            )
    return replace(kernel, args=tuple(args))


def _number_locals(
    kernel: KernelInterface,
    options: Options,
    ids_by_type: dict[DataType | None, list[int]],
    spec_ids: Iterator[int],
) -> KernelInterface:
    args = list(kernel.args)
    taken: set[int] = set()
    for arg in kernel.args:
        if arg.kind == "local" and (arg.used or options.kernel_arg_info):
            known = ids_by_type.setdefault(arg.data_type, [])
            if taken.issuperset(known):
                known.append(next(spec_ids))
            spec_id = next(each for each in known if each not in taken)
            taken.add(spec_id)
            args[arg.ordinal] = replace(arg, spec_id=spec_id)
    return replace(kernel, args=tuple(args))
