"""What a host must enable. test_hosts.py shows that it is enough."""

import pytest

import clnb

SOURCE = """\
kernel void plain(global int* x) { x[get_global_id(0)] += 1; }
kernel void stray(global float* x) {
    size_t i = get_global_id(0);
    x[i] *= 0.1;
}
__attribute__((reqd_work_group_size(8, 4, 1)))
kernel void bytes(global uchar* x, global long* total, read_only image2d_t image, int n) {
    local int tile[100];
    tile[get_local_id(0)] = x[n] + read_imagei(image, (int2)n).x;
    barrier(CLK_LOCAL_MEM_FENCE);
    atom_add(total, tile[n]);
}"""
REFLECTION = "VK_KHR_shader_non_semantic_info"


@pytest.fixture(scope="module")
def program():
    return clnb.compile(SOURCE)


def test_each_kernel_has_its_own(program):
    assert program.plain.requirements.features == ()
    assert program.plain.requirements.extensions == (REFLECTION,)
    assert program.stray.requirements.features == ("shaderFloat64",)
    assert program.stray.requirements.extensions == ("VK_KHR_shader_float_controls", REFLECTION)
    needs = program.bytes.requirements
    assert needs.features == (
        *("shaderBufferInt64Atomics", "shaderInt64", "shaderInt8", "storageBuffer8BitAccess"),
    )
    assert needs.limits == {
        "maxBoundDescriptorSets": 1,
        "maxComputeSharedMemorySize": 400,
        "maxComputeWorkGroupInvocations": 32,
        "maxComputeWorkGroupSize": (8, 4, 1),
        "maxPerStageDescriptorSampledImages": 1,
        "maxPerStageDescriptorStorageBuffers": 2,
        "maxPushConstantsSize": 4,
    }


def test_a_kernel_s_are_those_of_a_module_with_it_alone(program):
    for name, kernel in program.kernels.items():
        assert kernel.requirements == clnb.compile(SOURCE, f"--kernel {name}").requirements


def test_the_program_s_cover_all_its_kernels(program, tmp_path):
    own = [each.requirements for each in program.kernels.values()]
    assert program.requirements.features == tuple(sorted({f for r in own for f in r.features}))
    assert program.requirements.limits == program.bytes.requirements.limits
    program.save(tmp_path / "k.clnb")
    (tmp_path / "k.spv").write_bytes(program.spirv)
    for name in ("k.clnb", "k.spv"):
        assert clnb.load(tmp_path / name).requirements == program.requirements


def test_each_need_has_its_line(program):
    lines = {each.name: each.location for each in program.requirements.needs}
    assert lines["shaderFloat64"].line == 4
    assert lines["storageBuffer8BitAccess"].line == 9
    assert lines["VK_KHR_shader_atomic_int64"].line == 11


def test_a_value_that_a_loop_carries_has_the_line_of_its_arithmetic():
    source = """kernel void k(global float* y, int n) {
        double total = 0;
        int first = get_global_id(0);
        for (int j = first; j < n; j++)
            total += y[j];
        y[0] = total;
    }"""
    lines = {each.name: each.location for each in clnb.compile(source).requirements.needs}
    assert lines["shaderFloat64"].line == 5


def test_a_need_in_a_header_or_the_library_has_the_user_s_line(tmp_path):
    (tmp_path / "tenth.h").write_text("\nfloat tenth(float x) { return x * 0.1; }")
    file = tmp_path / "k.cl"
    file.write_text(
        '#include "tenth.h"\nkernel void a(global float* x) { *x = tenth(*x); }\n'
        "kernel void b(global long* x) {\n *x = mul_hi(*x, *x); }"
    )
    places = {each.name: each.location for each in clnb.compile(file).requirements.needs}
    assert places["shaderFloat64"][:2] == (str(tmp_path / "tenth.h"), 2)
    assert places["shaderInt64"][:2] == (str(file), 4)
