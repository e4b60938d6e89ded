"""From OpenCL's address spaces to SPIR-V's storage classes, for OpenCL and for Vulkan."""

from __future__ import annotations

from collections.abc import Iterable

from clnb.interface.records import ArgInfo, ProgramInterface, StorageClassRow

OPENCL_CLASSES = {
    "private": "Function",
    "global": "CrossWorkgroup",
    "constant": "UniformConstant",
    "local": "Workgroup",
    "generic": "Generic",
    "input": "Input",
}
_ARGUMENT_CLASSES = {
    "buffer": "StorageBuffer",
    "buffer_ubo": "Uniform",
    "local": "Workgroup",
    "pod": "StorageBuffer",
    "pod_ubo": "Uniform",
    "pod_pushconstant": "PushConstant",
}
_VARIABLE_CLASSES = {
    "private": "Function",
    "local": "Workgroup",
    "constant": "Private",
    "global": "StorageBuffer",
}

# The built-in that each work-item function reads.
BUILT_IN_VARIABLES = {
    "global_id": "GlobalInvocationId",
    "local_id": "LocalInvocationId",
    "group_id": "WorkgroupId",
    "num_groups": "NumWorkgroups",
    "global_size": "NumWorkgroups",
    "local_size": "WorkgroupSize",
    "enqueued_local_size": "WorkgroupSize",
    "local_linear_id": "LocalInvocationId",
    "local_linear_size": "WorkgroupSize",
    "sub_group_id": "SubgroupId",
    "sub_group_local_id": "SubgroupLocalInvocationId",
    "max_sub_group_size": "SubgroupSize",
    "num_sub_groups": "NumSubgroups",
}
# The push constants that answer these instead, in a module that allows partial groups.
_PUSHED_SIZES = {
    "num_groups": "num_workgroups",
    "global_size": "global_size",
    "enqueued_local_size": "enqueued_local_size",
}


def _built_in(program: ProgramInterface, query: str) -> tuple[str, str]:
    """The name and the Vulkan class of what a work-item function reads."""
    if _PUSHED_SIZES.get(query) in {each.name for each in program.push_constants}:
        return _PUSHED_SIZES[query], "PushConstant"
    name = BUILT_IN_VARIABLES[query]
    if name != "WorkgroupSize":
        return name, "Input"
    # It is no variable, so it has no storage class.
    is_specialized = "workgroup_size_x" in dict(program.spec_constants)
    return name, "specialization constant" if is_specialized else "constant"


def _argument_row(kernel: str, arg: ArgInfo) -> StorageClassRow:
    is_handle = arg.kind not in _ARGUMENT_CLASSES  # an image or a sampler
    return StorageClassRow(
        arg.name,
        arg.address_space,
        "UniformConstant" if is_handle else OPENCL_CLASSES[arg.address_space],
        _ARGUMENT_CLASSES.get(arg.kind, "UniformConstant"),
        kernel,
        "argument",
    )


def storage_class_rows(
    program: ProgramInterface, variables: Iterable[tuple[str | None, str, str]]
) -> tuple[StorageClassRow, ...]:
    """`variables` gives each one's kernel (None at program scope), name and address space."""
    classes = dict(_VARIABLE_CLASSES, sampler="UniformConstant")
    if program.constant_data:
        classes["constant"] = "StorageBuffer"
    by_kernel: dict[str | None, list[StorageClassRow]] = {None: []}
    for kernel in program.kernels:
        by_kernel[kernel.name] = [_argument_row(kernel.name, arg) for arg in kernel.args]
    for owner, name, kind in variables:
        space = "constant" if kind == "sampler" else kind
        row = StorageClassRow(name, space, OPENCL_CLASSES[space], classes[kind], owner, "variable")
        by_kernel[owner].append(row)
    for kernel in program.kernels:
        queries = (query for query in kernel.usage.queries if query in BUILT_IN_VARIABLES)
        by_kernel[kernel.name] += [
            StorageClassRow(name, "input", "Input", vulkan_class, kernel.name, "built-in")
            for name, vulkan_class in dict.fromkeys(_built_in(program, each) for each in queries)
        ]
    return tuple(row for rows in by_kernel.values() for row in rows)
