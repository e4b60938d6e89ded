"""The macros tell the truth, and a kernel is refused only for what it uses."""

import math

import numpy as np
import pytest
from language_tools import ENABLE_HALF, weakened

import clnb

STANDARDS = ("CL1.2", "CL2.0", "CL3.0")
# For each macro: the first version that has it, what a device needs, and an expression that is 1.
FEATURES = {
    "cl_khr_byte_addressable_store": ("CL1.2", "", "++*(global char *)cells"),
    "cl_khr_fp64": ("CL1.2", "float64", "fabs(*cells - 1.0)"),
    "__opencl_c_fp64": ("CL3.0", "float64", "fabs(*cells - 1.0)"),
    "cl_khr_fp16": ("CL1.2", "float16", "sqrt((half)*cells + 1)"),
    "__opencl_c_int64": ("CL1.2", "", "(long)*cells / 3 + 1"),
    "cl_khr_global_int32_base_atomics": ("CL1.2", "", "!atom_inc(cells)"),
    "cl_khr_global_int32_extended_atomics": ("CL1.2", "", "!atom_or(cells, 1)"),
    "cl_khr_local_int32_base_atomics": ("CL1.2", "", "!atom_inc(tile)"),
    "cl_khr_local_int32_extended_atomics": ("CL1.2", "", "!atom_or(tile, 1)"),
    "cl_khr_int64_base_atomics": ("CL1.2", "int64_atomics", "!atom_inc((global long *)wide)"),
    "cl_khr_int64_extended_atomics": ("CL1.2", "int64_atomics", "!atom_or((global long *)wide, 0)"),
    "cl_khr_subgroups": ("CL1.2", "subgroups", "sub_group_reduce_add(1)"),
    "__opencl_c_subgroups": ("CL3.0", "subgroups", "sub_group_reduce_add(1)"),
    "cl_khr_subgroup_shuffle": ("CL1.2", "subgroups", "sub_group_shuffle(1, 0)"),
    "cl_khr_subgroup_shuffle_relative": ("CL1.2", "subgroups", "sub_group_shuffle_up(1, 0)"),
    "cl_khr_subgroup_extended_types": ("CL1.2", "subgroups", "sub_group_broadcast((char4)1, 0).w"),
    "cl_khr_subgroup_non_uniform_vote": ("CL1.2", "subgroups", "sub_group_elect()"),
    "cl_khr_subgroup_ballot": ("CL1.2", "subgroups", "sub_group_ballot(1).x"),
    "cl_khr_subgroup_non_uniform_arithmetic": (
        *("CL1.2", "subgroups"),
        "sub_group_non_uniform_reduce_mul(1)",
    ),
    "cl_khr_subgroup_clustered_reduce": (
        "CL1.2",
        "subgroups",
        "sub_group_clustered_reduce_or(1, 2)",
    ),
    "cl_khr_subgroup_rotate": ("CL1.2", "subgroups", "sub_group_clustered_rotate(1, 3, 1)"),
    "cl_khr_extended_bit_ops": ("CL1.2", "", "bit_reverse(*cells + INT_MIN)"),
    "cl_khr_expect_assume": (
        "CL1.2",
        "",
        "(__builtin_assume(!*tile), __builtin_expect(!*cells, 0))",
    ),
    "cl_khr_integer_dot_product": ("CL1.2", "", "dot_4x8packed_ss_int(255, 255)"),
    "__opencl_c_integer_dot_product_input_4x8bit": ("CL1.2", "", "dot((char4)1, (char4)1) / 4"),
    "cl_intel_bfloat16_conversions": ("CL1.2", "", "intel_convert_as_bfloat16_float(0x3f80)"),
    "cl_khr_work_group_uniform_arithmetic": ("CL2.0", "", "work_group_scan_exclusive_mul(5)"),
    "__opencl_c_program_scope_global_variables": ("CL2.0", "", "({ static int n; ++n; })"),
    "__opencl_c_generic_address_space": ("CL2.0", "", "!!to_global((int *)cells)"),
    "__opencl_c_work_group_collective_functions": ("CL2.0", "", "work_group_reduce_add(1)"),
    "__opencl_c_atomic_order_seq_cst": ("CL2.0", "", "!atomic_load((atomic_int *)cells)"),
    "__opencl_c_atomic_order_acq_rel": (
        *("CL2.0", ""),
        "!atomic_load_explicit((atomic_int *)cells, memory_order_acquire)",
    ),
    "__opencl_c_atomic_scope_device": (
        *("CL2.0", ""),
        "!atomic_load_explicit((atomic_int *)cells, memory_order_relaxed, memory_scope_device)",
    ),
    "cl_ext_float_atomics": ("CL2.0", "", "!atomic_fetch_add((atomic_float *)cells, 0.0f)"),
    **{
        f"__opencl_c_ext_fp{bits}_{space}_atomic_{family}": (
            *("CL2.0", need),
            f"!atomic_fetch_{family[:3]}(({space} atomic_{type} *){array}, ({type})0)",
        )
        for bits, type, need, arrays in [
            (32, "float", "", ("cells", "tile")),
            (64, "double", "float64 int64_atomics", ("wide", "wide_tile")),
        ]
        for space, array in zip(("global", "local"), arrays, strict=True)
        for family in ("add", "min_max")
    },
}
ABSENT = """__opencl_c_pipes __opencl_c_device_enqueue
    __opencl_c_atomic_scope_all_devices
    __opencl_c_ext_fp16_global_atomic_add cl_khr_depth_images cl_khr_gl_msaa_sharing
    cl_khr_mipmap_image cl_khr_srgb_image_writes cl_khr_kernel_clock
    cl_intel_subgroups cl_amd_media_ops __EMBEDDED_PROFILE__"""
MASKS = [(), ("float64", "float16"), ("int64", "int64_atomics", "subgroups")]


@pytest.mark.parametrize("missing", MASKS)
@pytest.mark.parametrize("standard", STANDARDS)
def test_a_macro_is_defined_just_where_its_functions_run(standard, missing):
    features = FEATURES | dict.fromkeys(ABSENT.split(), ("never", "", "1"))
    blocks = "".join(
        f"""#ifdef {name}
            tile[0] = cells[0] = 0;
            wide_tile[0] = wide[0] = 0;
            out[{index}] = {expression};
        #endif\n"""
        for index, (name, (_, _, expression)) in enumerate(features.items())
    )
    source = f"""{ENABLE_HALF} kernel void k(global int *out, global int *cells, global int2 *wide) {{
        local int tile[1];
        local int2 wide_tile[1];
        {blocks} }}"""
    out, scratch = np.zeros(len(features), np.int32), np.zeros((2, 2), np.int32)
    with weakened(*missing) as device:
        clnb.compile(source, f"-cl-std={standard}", device=device).k(out, *scratch, global_size=1)
    assert dict(zip(features, out.tolist(), strict=True)) == {
        name: standard >= since and {*needs.split()}.isdisjoint(missing)
        for name, (since, needs, _) in features.items()
    }


@pytest.mark.parametrize("standard", STANDARDS)
def test_the_pragma_of_an_extension_that_exists_is_quiet(standard):
    names = [
        name for name, (since, _, _) in FEATURES.items() if since <= standard and name[0] == "c"
    ]
    source = "".join(f"#pragma OPENCL EXTENSION {name} : enable\n" for name in names)
    assert not clnb.compile(source, f"-cl-std={standard} -Werror").log
    assert "ignoring" in clnb.compile("#pragma OPENCL EXTENSION cl_amd_media_ops : enable").log


NEIGHBOUR = """kernel void plain(global float *x) {
    x[0] = x[0] * 0.1 + sin(x[1] * M_PI);
}"""


@pytest.mark.parametrize("standard", STANDARDS)
def test_literals_count_as_float_without_doubles(standard):
    with weakened("float64") as device:
        program = clnb.compile(NEIGHBOUR, f"-cl-std={standard}", device=device)
        assert program.plain(np.float32([7, 0]), global_size=1).outputs["x"][0] == np.float32(0.7)
    assert "<source>:2:19: warning" in program.log
    assert "single precision" in program.log


@pytest.mark.parametrize("standard", ["CL1.2", "CL3.0"])
@pytest.mark.parametrize(
    ("missing", "statement", "words"),
    [
        ("float64", "double x = p[0]; p[1] = x * x / 3;", "shaderFloat64"),
        ("float64", "double4 x = p[0]; p[1] = (x * x / 3).y;", "shaderFloat64"),
        ("float64", "p[1] = sqrt(convert_double2(vload2(0, p))).x * DBL_MAX;", "shaderFloat64"),
        ("float16", "half x = p[0]; p[1] = sqrt(x);", "shaderFloat16"),
        ("int64_atomics", "atom_add((global long *)p, 1);", "64-bit atomics"),
        ("subgroups", "p[1] = sub_group_reduce_add(p[0]);", "sub-group functions"),
    ],
)
def test_only_the_kernel_that_needs_a_feature_is_refused(standard, missing, statement, words):
    source = f"{ENABLE_HALF}{NEIGHBOUR}\nkernel void needy(global int *p) {{\n{statement} }}"
    with weakened(*missing.split()) as device:
        program = clnb.compile(source, f"-cl-std={standard}", device=device)
        with pytest.raises(clnb.DeviceError, match=rf"(?s):6:.*{words}"):
            program.needy(np.ones(2, np.int32), global_size=1)
        assert program.plain(np.float32([7, 0]), global_size=1).outputs["x"][0] == np.float32(0.7)
    assert program.log.count("<source>:3:19: warning") == ("float64" in missing)


def test_a_program_still_chooses_float_beside_a_kernel_with_doubles():
    source = """
        #ifdef cl_khr_fp64
        typedef double real;
        #else
        typedef float real;
        #endif
        kernel void chooses(global real *x) { *x /= 4; }
        kernel void insists(global double *x) { *x /= 4; }"""
    with weakened("float64") as device:
        assert clnb.compile(source, device=device).chooses(np.float32([2])).outputs["x"] == 0.5


def test_a_real_error_is_not_blamed_on_the_device():
    with weakened("float64") as device, pytest.raises(clnb.CompileError) as raised:
        clnb.compile("kernel void k(global double *x) {\n *x = nope; }", device=device)
    assert [each.line for each in raised.value.diagnostics] == [2]


def test_the_library_without_a_fused_fma():
    source = """kernel void k(global float *out, global const float *in) {
        float x = in[get_global_id(0)];
        float4 some = (float4)(sin(x * 1024), exp(x), log(x), pow(x, 7.5f));
        vstore8((float8)(some, fma(x, x, -(x * x)), tan(x), cbrt(x), erf(x)).s01235674,
                get_global_id(0), out);
    }"""
    x, out = np.geomspace(1e-3, 80, 999, dtype=np.float32), np.zeros((999, 8), np.float32)
    with weakened("fused_fma") as device:
        clnb.compile(source, device=device).k(out, x, global_size=len(x))
    wide = x.astype(np.float64)
    np.testing.assert_array_equal(out[:, 7], wide * wide - x * x)
    exact = np.sin(wide * 1024), np.exp(wide), np.log(wide), wide**7.5, np.tan(wide), np.cbrt(wide)
    exact = np.array([*exact, list(map(math.erf, wide))]).T
    errors = abs(out[:, :7] - exact) / np.spacing(abs(exact).astype(np.float32))
    assert (errors.max(axis=0) <= [4, 3, 3, 16, 5, 2, 16]).all()  # the specification's bounds
