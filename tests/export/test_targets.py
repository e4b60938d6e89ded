"""Building for devices that are not here."""

import json
import pickle
import re

import numpy as np
import pytest
from platforms.stand_ins import device_with, to_metal

import clnb
from clnb.spirv.disassembler import disassemble

HALF = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
MIXED = """
typedef struct { char c; short s; long l; } Mixed;
kernel void k(global Mixed* m, global uchar* bytes, ushort by) {
    size_t i = get_global_id(0);
    m[i].l = m[i].l * m[i].s / (m[i].c | 1) + by;
    bytes[i] += m[i].c;
}"""


def capabilities(spirv):
    return set(re.findall(r"Op(?:Capability|Extension) (\S+)", disassemble(spirv)))


def kernel(parameters, statement):
    return f"kernel void k({parameters}) {{\n    size_t i = get_global_id(0);\n    {statement}\n}}"


def run_mixed(k, **launch):
    m, bytes = np.zeros(7, k.args[0].dtype), np.arange(7, dtype="u1")
    m["c"], m["s"], m["l"] = 5, -300, 5 * (2**40 + np.arange(7))
    k(m, bytes, 60000, **launch)
    assert m["l"].tolist() == [-300 * (2**40 + i) + 60000 for i in range(7)]
    assert bytes.tolist() == list(range(5, 12))


@pytest.mark.parametrize("target", ["vulkan1.1", "android"])
def test_integers_are_emulated_in_the_module_and_in_every_launch(target):
    run_mixed(clnb.compile(MIXED).k)  # which also lets the driver be probed first
    with device_with() as modules:
        program = clnb.compile(MIXED, target=target)
        for check in (False, True, "all"):
            run_mixed(program.k, check=check)
    assert len(modules) >= 3
    assert set().union(*map(capabilities, modules)) == {"Shader"}
    assert program.requirements.features == program.requirements.extensions == ()


def test_a_stored_program_keeps_its_target(tmp_path):
    program = clnb.compile(MIXED, "-DSTORED", target="vulkan1.1")
    program.save(tmp_path / "k.clnb")
    for copy in (clnb.load(tmp_path / "k.clnb"), pickle.loads(pickle.dumps(program))):
        with device_with() as modules:
            run_mixed(copy.k, check="nan")
        assert copy.spirv == program.spirv
        assert all(capabilities(each) == {"Shader"} for each in modules)
    run_mixed(clnb.load(tmp_path / "k.clnb", check=False).k)


def test_checks_do_not_count_against_the_target():
    parameters = ", ".join(f"global int* {name}" for name in "abcd")
    k = clnb.compile(kernel(parameters, "a[b[i]] = c[i] + d[i];"), target="vulkan1.1").k
    with pytest.raises(clnb.KernelFault, match=r"wrote a\[9]"):
        k(*(np.full(4, 9, "i4") for _ in range(4)), check="all")


def test_apple_s_module_translates_to_metal():
    program = clnb.compile(MIXED, target="apple")
    assert "shaderInt64" in program.requirements.features
    assert "kernel void k(" in to_metal(program.spirv)
    run_mixed(program.k)


REFUSALS = [
    ("global double* x", "x[i] *= 2;", 3, "shaderFloat64.*lacks"),
    ("global half* x", "x[i] *= 2;", 3, "shaderFloat16.*lacks"),
    ("global long* x", "atom_add(x, x[1] * i);", 3, "64-bit atomics.*lacks"),
    ("global int* x", "x[i] = sub_group_reduce_add(x[i]);", 3, "ARITHMETIC_BIT.*lacks"),
    ("write_only image1d_t x", "write_imagef(x, i, 1.f);", 3, "WriteWithoutFormat.*lacks"),
    ("global int* x", "local int a[5000]; a[i] = 1; barrier(1); *x = a[*x];", 3, "20,000.*16,384"),
    (", ".join(f"global int* {n}" for n in "abcde"), "*a = *b + *c + *d + *e;", 1, "5 storage.* 4"),
]


@pytest.mark.parametrize(("parameters", "statement", "line", "words"), REFUSALS)
def test_what_cannot_be_emulated_is_refused_at_its_line(parameters, statement, line, words):
    source = HALF + kernel(parameters, statement)
    with pytest.raises(clnb.CompileError, match=rf"<source>:{line + 1}:.*{words}"):
        clnb.compile(source, "-cl-std=CL2.0", target="vulkan1.1")


def test_an_image_s_format_can_be_fixed(tmp_path, shell):
    source = "kernel void k(write_only image2d_t x) { write_imagef(x, (int2)(0), 0.2f); }"
    shell.run_cell(f"%%clkernel -q --target android --image-format x=rgba8\n{source}").raise_error()
    free, fixed = clnb.compile(source), clnb.compile(source, "--image-format=x=rgba8")
    assert shell.user_ns["k"].requirements.features == fixed.requirements.features == ()
    fixed.save(tmp_path / "k.clnb")
    (tmp_path / "k.spv").write_bytes(fixed.spirv)
    for program in (fixed, clnb.load(tmp_path / "k.clnb"), clnb.load(tmp_path / "k.spv")):
        pixels = np.zeros((1, 1, 4), np.uint8)
        program.k(clnb.Image(pixels, normalized=True), global_size=1)
        assert (pixels == 51).all()
        with pytest.raises(clnb.ArgumentError, match="rgba8 alone: 4 uint8 a texel, normalized"):
            program.k(np.zeros((1, 1, 4), np.float32), global_size=1)
        assert clnb.diff(free, program).breaks and not clnb.diff(fixed, program).breaks
    for wrong, words in [
        ("rgba8", "takes NAME=FORMAT"),
        ("x=rgb8", "takes rgba8, "),
        ("y=rgba8", "the source has: x"),
        ("x=r32i", "uses 'x' for float texels"),
    ]:
        with pytest.raises(clnb.CompileError, match=words):
            clnb.compile(source, f"--image-format {wrong}")


def test_a_warning_points_at_the_user_s_launch():
    k = clnb.compile(
        "kernel void k(global int* y) { y[get_global_id(0)] = 1; }", target="android"
    ).k
    with pytest.warns(RuntimeWarning, match="android allows 128") as caught:
        k(np.zeros(256, np.int32), local_size=256)
    assert caught[0].filename == __file__


def test_a_required_group_may_be_too_large():
    source = "__attribute__((reqd_work_group_size(16, 16, 1))) kernel void k() {}"
    with pytest.raises(clnb.CompileError, match=r"256 work-items.*android allows 128"):
        clnb.compile(source, target="android")
    assert clnb.compile(source, target="apple").k


def test_macros_follow_the_target():
    source = "#ifdef cl_khr_fp64\nkernel void wide() {}\n#endif\n#ifdef cl_khr_fp16\nkernel void narrow() {}\n#endif"
    assert list(clnb.compile(source, target="apple").kernels) == ["narrow"]
    assert list(clnb.compile(source, "-fp16=0").kernels) == ["wide"]


@pytest.mark.filterwarnings("error")
def test_a_launch_s_own_sizes_are_held_against_the_target():
    statement = "t[get_local_id(0)] = get_local_size(0); x[i] = t[get_local_id(0)];"
    k = clnb.compile(kernel("global int* x, local int* t", statement), target="android").k
    x = np.zeros(512, "i4")
    k(x, clnb.Local(1024))
    assert (x == 128).all()
    with pytest.warns(RuntimeWarning, match=r"256 work-items.*allows 128"):
        k(x, clnb.Local(1024), local_size=256)
    assert (x == 256).all()
    with pytest.warns(RuntimeWarning, match=r"20,000 bytes.*allows 16,384"):
        k(x, clnb.Local(20000))


@pytest.mark.parametrize(
    ("flag", "gone"),
    [
        ("-int8=0", {"shaderInt8", "storageBuffer8BitAccess"}),
        ("-no-8bit-storage", {"shaderInt8", "storageBuffer8BitAccess"}),
        ("-no-16bit-storage=ubo,ssbo", {"shaderInt16", "storageBuffer16BitAccess"}),
        ("-no-16bit-storage=pushconstant", set()),
        ("-int8=0 -int8", set()),
    ],
)
def test_clspv_s_flags_edit_the_target(flag, gone):
    program = clnb.compile(MIXED, flag)
    assert {*clnb.compile(MIXED).requirements.features} - {*program.requirements.features} == gone
    run_mixed(program.k)


def test_halves_are_computed_without_narrow_storage():
    source = HALF + kernel("global half* x, half a", "x[i] = x[i] * a + 1;")
    program = clnb.compile(source, "-no-16bit-storage")
    assert program.requirements.features == ("shaderFloat16",)
    assert program.k(np.float16([1, 2, 3]), 0.5).outputs["x"].tolist() == [1.5, 2, 2.5]


def profile(capabilities, *names, version="1.1.0"):
    profiles = {"ours": {"api-version": version, "capabilities": names or list(capabilities)}}
    return json.dumps({"capabilities": capabilities, "profiles": profiles}, indent=1)


def features(*names):
    return {"features": {"VkPhysicalDeviceFeatures": dict.fromkeys(names, True)}}


def test_a_profile_in_khronos_s_json(tmp_path):
    limits = {"limits": {"maxComputeSharedMemorySize": 32768}}
    blocks = {
        "always": features("shaderInt64") | {"properties": {"VkPhysicalDeviceProperties": limits}},
        "either": features("shaderFloat64", "shaderInt16"),
        "or": features("shaderInt16"),
    }
    path = tmp_path / "télé phone.json"
    text = profile(blocks, "always", ["either", "or"], version="1.3.0")
    path.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    source = kernel("global long* x", "local int a[8000]; a[i] = 1; barrier(1); *x *= a[*x];")
    needs = clnb.compile(source, target=path).requirements
    assert needs.features == ("shaderInt64",)
    assert needs.extensions == ("VK_KHR_shader_non_semantic_info",)  # which is part of 1.3
    with pytest.raises(clnb.CompileError, match=r"shaderFloat64.*ours lacks"):
        clnb.compile(kernel("global double* x", "*x *= 2;"), target=f"{path}#ours")


def test_a_profile_may_have_atomics_for_buffers_alone(tmp_path):
    path = tmp_path / "p.json"
    path.write_text(
        profile({"c": features("shaderInt64", "shaderBufferInt64Atomics")}, version="1.2")
    )
    k = clnb.compile(kernel("global long* x", "atom_add(x, 1L << 40);"), target=path).k
    assert k(np.zeros(1, "i8"), global_size=3).outputs["x"] == 3 << 40
    with pytest.raises(clnb.CompileError, match="shaderSharedInt64Atomics"):
        clnb.compile(kernel("local long* x", "atom_add(x, 1);"), target=path)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (None, "there is no target"),
        ('{\n"profiles": }', r"p.json:2:\d+: error: this is not JSON"),
        ("[]", "no Vulkan profile"),
        ('{"profiles": {}}', "no Vulkan profile"),
        (profile({}, "absent"), "it lacks 'absent'"),
        ('{"profiles": {"a": {}, "b": {}}}', "its profiles are a, b"),
    ],
)
def test_a_bad_profile_is_explained(tmp_path, text, words):
    if text:
        (tmp_path / "p.json").write_text(text)
    with pytest.raises(clnb.CompileError, match=words):
        clnb.compile("", target=tmp_path / "p.json")


def test_the_magic_takes_a_target(shell):
    shell.run_cell(f"%%clkernel -q --name p --target android\n{MIXED}").raise_error()
    assert capabilities(shell.user_ns["p"].spirv) == {"Shader"}
