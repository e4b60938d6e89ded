"""Describe the interface in NonSemantic.ClspvReflection, as hosts written for clspv expect."""

from __future__ import annotations

from collections.abc import Sequence

from clnb.interface.arg_queries import answer
from clnb.interface.descriptor_map import rows_in_module_order
from clnb.interface.records import POD_KINDS, KernelInterface, ProgramInterface
from clnb.ir.types import VOID
from clnb.spirv.grammar import REFLECTION, REFLECTION_PREFIX
from clnb.spirv.words import ModuleWords

ARGUMENT_RECORDS = {
    "buffer": "ArgumentStorageBuffer",
    "buffer_ubo": "ArgumentUniform",
    "pod": "ArgumentPodStorageBuffer",
    "pod_ubo": "ArgumentPodUniform",
    "pod_pushconstant": "ArgumentPodPushConstant",
    "ro_image": "ArgumentSampledImage",
    "wo_image": "ArgumentStorageImage",
    "sampler": "ArgumentSampler",
    "local": "ArgumentWorkgroup",
    "storage_texel_buffer": "ArgumentStorageTexelBuffer",
    "uniform_texel_buffer": "ArgumentUniformTexelBuffer",
}
PUSH_CONSTANT_RECORDS = {
    "global_offset": "PushConstantGlobalOffset",
    "enqueued_local_size": "PushConstantEnqueuedLocalSize",
    "global_size": "PushConstantGlobalSize",
    "region_offset": "PushConstantRegionOffset",
    "num_workgroups": "PushConstantNumWorkgroups",
    "region_group_offset": "PushConstantRegionGroupOffset",
    "channel_order": "ImageArgumentInfoChannelOrderPushConstant",
    "channel_data_type": "ImageArgumentInfoChannelDataTypePushConstant",
    "sampler_mask": "NormalizedSamplerMaskPushConstant",
}
SPEC_CONSTANT_RECORDS = {
    "SpecConstantWorkgroupSize": ("workgroup_size_x", "workgroup_size_y", "workgroup_size_z"),
    "SpecConstantGlobalOffset": ("global_offset_x", "global_offset_y", "global_offset_z"),
    "SpecConstantWorkDim": ("work_dim",),
}
VARIABLES_RECORD = "ProgramScopeVariablesStorageBuffer"
ARGUMENT_INFO_QUERIES = (
    "NAME",
    "TYPE_NAME",
    "ADDRESS_QUALIFIER",
    "ACCESS_QUALIFIER",
    "TYPE_QUALIFIER",
)


class _Id(int):
    """An operand that is already an id."""


class _Records:
    def __init__(self, module: ModuleWords, version: int) -> None:
        self.module = module
        self.instruction_set = module.instruction_set(f"{REFLECTION_PREFIX}{version}")
        module.extensions["SPV_KHR_non_semantic_info"] = None

    def add(self, name: str, *operands: int | str | None) -> _Id:
        module = self.module
        ids = [
            module.string(each)
            if isinstance(each, str)
            else each
            if isinstance(each, _Id)
            else module.constant(each)
            for each in operands
            if each is not None
        ]
        id = module.new_id()
        module.reflection.add(
            "ExtInst", module.type(VOID), id, self.instruction_set, REFLECTION[name], *ids
        )
        return _Id(id)


def write_reflection(
    module: ModuleWords, program: ProgramInterface, kernel_ids: Sequence[int]
) -> None:
    has_sampler_masks = any(kernel.usage.samplers_on_3d for kernel in program.kernels)
    records = _Records(module, 6 if has_sampler_masks else 5)
    for entry in program.push_constants:
        records.add(PUSH_CONSTANT_RECORDS[entry.name], entry.offset, entry.size)
    for sampler in program.literal_samplers:
        records.add("LiteralSampler", sampler.descriptor_set, sampler.binding, sampler.mask)
    if data := program.constant_data:
        records.add("ConstantDataStorageBuffer", data.descriptor_set, data.binding, data.hexbytes)
    if data := program.variables:
        records.add(VARIABLES_RECORD, data.descriptor_set, data.binding, data.hexbytes)
    for kernel, id in zip(program.kernels, kernel_ids, strict=True):
        _write_kernel(records, kernel, _Id(id), program)
    spec_ids = dict(program.spec_constants)
    for record, names in SPEC_CONSTANT_RECORDS.items():
        if names[0] in spec_ids:
            records.add(record, *(spec_ids[name] for name in names))
    if printf := program.printf:
        records.add("PrintfBufferStorageBuffer", printf.descriptor_set, printf.binding, printf.size)
        for id, format in enumerate(printf.formats):
            records.add("PrintfInfo", id, format.text, *format.argument_sizes)


def _write_kernel(
    records: _Records, kernel: KernelInterface, function: _Id, program: ProgramInterface
) -> None:
    flags = int(program.printf is not None)  # MayUsePrintf, which clspv gives every kernel
    own = records.add("Kernel", function, kernel.name, len(kernel.args), flags, kernel.attributes)
    if kernel.required_size:
        records.add("PropertyRequiredWorkgroupSize", own, *kernel.required_size)
    for row in rows_in_module_order(kernel, program.keeps_unused):
        arg = kernel.args[row.old_index]
        queries = ARGUMENT_INFO_QUERIES if program.keeps_unused else ["NAME"]
        info = records.add("ArgumentInfo", *(answer(arg, query) for query in queries))
        place = [arg.descriptor_set, arg.binding]
        if arg.kind == "local":
            place = [arg.spec_id, arg.element_size]
        elif arg.kind in POD_KINDS:
            place += [arg.offset, row.size]
        records.add(ARGUMENT_RECORDS[arg.kind], own, arg.ordinal, *place, info)
    for entry in kernel.push_constants:
        if entry.ordinal is not None:
            name = PUSH_CONSTANT_RECORDS[entry.name]
            records.add(name, own, entry.ordinal, entry.offset, entry.size)
