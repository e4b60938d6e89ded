"""Tell clang what OpenCL C is, and which of it a device has."""

from __future__ import annotations

from pathlib import Path

from clnb.target import Target

PRELUDE = Path(__file__).with_name("prelude.h")

_WITHOUT_DOUBLES = PRELUDE.with_name("without_doubles.h")
_FIXED_FLAGS = (
    *("-cc1", "-fdeclare-opencl-builtins"),
    *("-O2", "-disable-llvm-passes", "-emit-llvm", "-ferror-limit", "20"),
    # Keep what the source says, even where C would let the optimiser assume otherwise.
    *("-relaxed-aliasing", "-fwrapv", "-fno-delete-null-pointer-checks"),
    *("-no-enable-noundef-analysis", "-disable-lifetime-markers"),
    *("-fno-caret-diagnostics", "-fno-diagnostics-fixit-info", "-Wno-unknown-warning-option"),
    # Newer clangs refuse these, but kernels in use were written for compilers that only warn.
    *("-Wno-error=incompatible-pointer-types", "-Wno-error=int-conversion"),
    *("-Wno-error=implicit-int", "-Wno-error=ignored-pragmas", "-Wuninitialized"),
)
# A plain `inline` function must have a body to inline, as with other OpenCL compilers.
_C_FLAGS = ("-x", "cl", "-fgnu89-inline")
_CPP_FLAGS = ("-x", "clcpp", "-fno-strict-return", "-fno-threadsafe-statics")
# The OpenCL C that each version of C++ for OpenCL builds on.
_C_VERSIONS = {"CLC++": "CL2.0", "CLC++1.0": "CL2.0", "CLC++2021": "CL3.0"}
_ON_EVERY_DEVICE = (
    *("cl_khr_extended_bit_ops", "cl_khr_expect_assume", "cl_intel_bfloat16_conversions"),
    *("cl_khr_extended_async_copies", "cl_khr_async_work_group_copy_fence"),
    "cl_khr_integer_dot_product",
    "__opencl_c_integer_dot_product_input_4x8bit",
    "__opencl_c_integer_dot_product_input_4x8bit_packed",
)
_SUB_GROUP_EXTENSIONS = (
    *("shuffle", "shuffle_relative", "extended_types", "non_uniform_vote", "ballot"),
    *("non_uniform_arithmetic", "clustered_reduce", "rotate"),
)
_REFUSED_TYPES = {
    f"image2d{array}{kind}_t": f"{name} images are not supported"
    for array in ("", "_array")
    for kind, name in (
        ("_depth", "depth"),
        ("_msaa", "multisample"),
        ("_msaa_depth", "multisample"),
    )
}


def extensions(target: Target) -> list[str]:
    offered = {
        "cl_khr_byte_addressable_store": True,
        "cl_khr_3d_image_writes __opencl_c_3d_image_writes": True,
        "cl_khr_global_int32_base_atomics cl_khr_global_int32_extended_atomics": True,
        "cl_khr_local_int32_base_atomics cl_khr_local_int32_extended_atomics": True,
        "cl_khr_int64_base_atomics cl_khr_int64_extended_atomics": target.int64_atomics,
        "cl_khr_fp16": target.float16,
        "cl_khr_fp64 __opencl_c_fp64": target.float64,
        "cl_khr_subgroups __opencl_c_subgroups": target.subgroups,
        "cl_clang_storage_class_specifiers __cl_clang_non_portable_kernel_param_types": True,
        "__opencl_c_images __opencl_c_read_write_images __opencl_c_generic_address_space": True,
        "__opencl_c_program_scope_global_variables": True,
        "__opencl_c_atomic_order_acq_rel __opencl_c_atomic_order_seq_cst": True,
    }
    return [name for names, has in offered.items() if has for name in names.split()]


def feature_macros(target: Target, standard: str) -> list[str]:
    """Those that clang does not define for an extension that it is told of."""
    names, standard = list(_ON_EVERY_DEVICE), _C_VERSIONS.get(standard, standard)
    if target.subgroups:
        names += [f"cl_khr_subgroup_{kind}" for kind in _SUB_GROUP_EXTENSIONS]
        names += ["cl_khr_subgroups"] if standard < "CL2.0" else []
    if standard >= "CL2.0":
        names += ["cl_ext_float_atomics", "__opencl_c_work_group_collective_functions"]
        names += ["cl_khr_work_group_uniform_arithmetic"]
        names += [
            f"__opencl_c_ext_fp{bits}_{space}_atomic_{operation}"
            for bits in ((32, 64) if target.float64 and target.int64_atomics else (32,))
            for space in ("global", "local")
            for operation in ("add", "min_max")
        ]
    if standard >= "CL3.0":
        names += ["__opencl_c_atomic_scope_device"]
    return names


def language_flags(target: Target, standard: str, architecture: str) -> list[str]:
    version = 10 * int(_C_VERSIONS.get(standard, standard)[2::2])
    macros = [f"__OPENCL_VERSION__={max(version, 120)}", f"__CLNB_VERSION={version}", "VULKAN=100"]
    macros += feature_macros(target, standard)
    macros += [
        f'{name}=_Pragma("GCC error \\"{text}\\"") image2d_t'
        for name, text in _REFUSED_TYPES.items()
    ]
    return [
        *_FIXED_FLAGS,
        *(_CPP_FLAGS if standard in _C_VERSIONS else _C_FLAGS),
        *("-triple", architecture),
        f"-cl-std={standard}",
        "-cl-ext=-all," + ",".join(f"+{name}" for name in extensions(target)),
        *(f"-D{macro}" for macro in macros),
        *("-include", str(PRELUDE)),
    ]


def lenient_flags(target: Target, standard: str, architecture: str) -> list[list[str]]:
    """Let what a device lacks exist, so that only the kernels that use it are refused, at launch.

    The first try keeps the macros for doubles undefined, for programs that choose by them. But
    clang goes by them too, when it declares built-ins. In both, 0.5 is still a float.
    """
    if extensions(target) == extensions(Target()):
        return []
    flags = language_flags(Target(), standard, architecture)
    if target.float64:
        return [flags]
    flags.append("-cl-single-precision-constant")
    return [[*flags, "-include", str(_WITHOUT_DOUBLES)], flags]
