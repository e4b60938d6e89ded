"""A .spv module is inspected and run from its reflection."""

import pickle
import struct
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import clnb
from clnb.runtime.devices import open_device
from clnb.spirv.requirements import unmet_requirement, without_reflection

SOURCE = """
constant sampler_t nearest = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
kernel void add(global float* y, global const float* x, global int* unused, float a) {
    y[get_global_id(0)] += a * x[get_global_id(0)];
}
__attribute__((reqd_work_group_size(2, 1, 1)))
kernel void flip(read_only image2d_t from, write_only image2d_t to, sampler_t how) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(to, at, read_imagef(from, nearest, at.yx) + read_imagef(from, how, at));
}
kernel void say(int n) { printf("%s %d\\n", "n is", n); }
"""


@pytest.fixture
def load(tmp_path):
    def load(change=bytes, flags=""):
        (tmp_path / "k.spv").write_bytes(change(clnb.compile(SOURCE, flags).spirv))
        return clnb.load(tmp_path / "k.spv")

    return load


@pytest.mark.parametrize("flags", ["", "-cl-kernel-arg-info"])
def test_buffers_images_and_printf(load, flags, capsys):
    program = pickle.loads(pickle.dumps(load(flags=flags)))
    assert program.descriptor_map.to_csv() == clnb.compile(SOURCE, flags).descriptor_map.to_csv()
    y, x = np.ones(7, "f4"), np.arange(7, dtype="f4")
    assert list(program.add(y, x, None, 2.0, global_size=7).outputs) == ["y"]
    assert_array_equal(y, 1 + 2 * x)

    source, target = np.arange(64, dtype="f4").reshape(4, 4, 4), np.zeros((4, 4, 4), "f4")
    program.flip(source, target, clnb.Sampler(), global_size=(4, 4))
    assert_array_equal(target, source + source.swapaxes(0, 1))

    program.say(np.int32(-4), global_size=1)
    assert capsys.readouterr().out == "n is -4\n"


def test_launches_that_need_a_variant(load, tmp_path):
    program, x = load(), np.ones(8, "f4")
    for cause, args, launch in (
        ("a null pointer for 'x'", (x, None), {}),
        ("one array for both", (x, x), {}),
        ("a global offset", (x, x.copy()), {"global_offset": 1}),
    ):
        with pytest.raises(clnb.ArgumentError, match=f"{cause}.*needs a variant"):
            program.add(*args, None, 1.0, global_size=4, **launch)
    assert_array_equal(x, 1)
    with pytest.raises(clnb.ClnbError, match="no source to save"):
        program.save(tmp_path / "k.clnb")


def with_integer_addition(spirv):
    op_fadd, op_iadd = (struct.pack("<HH", opcode, 5) for opcode in (129, 128))
    return spirv.replace(op_fadd, op_iadd)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda spirv: b"kernel void k() {}      ", "not a SPIR-V module"),
        (lambda spirv: spirv[:-1], "not whole words"),
        (lambda spirv: spirv[:-4], "cut off"),
        (lambda spirv: spirv[:5] + b"\x07" + spirv[6:], "SPIR-V 1.7, newer"),
        (lambda spirv: spirv.replace(b"Reflection.5", b"Reflection.9"), "version 9"),
        (without_reflection, "no NonSemantic.ClspvReflection"),
        (with_integer_addition, "not valid for Vulkan"),
    ],
)
def test_bad_modules(load, change, cause):
    with pytest.raises(clnb.CompileError, match=rf"k\.spv: error: .*{cause}"):
        load(change)


def test_a_module_that_is_not_validated_is_only_inspected(load, tmp_path, monkeypatch):
    load()
    x = np.ones(4, "f4")
    with monkeypatch.context() as offline:
        offline.setenv("PATH", "")
        offline.setenv("CLNB_NO_DOWNLOAD", "1")
        offline.setenv("CLNB_CACHE_DIR", str(tmp_path))
        program = clnb.load(tmp_path / "k.spv")
        assert "kernel_decl,add" in program.descriptor_map.to_csv()
        for each in (program, pickle.loads(pickle.dumps(program))):
            with pytest.raises(clnb.DeviceError, match="must pass spirv-val"):
                each.add(x, x.copy(), None, 1.0, global_size=4)
    program.add(x, x.copy(), None, 1.0, global_size=4)
    assert_array_equal(x, 2)


@pytest.mark.parametrize(
    ("statement", "instruction", "expected"),
    [
        ("atomic_fetch_add((global atomic_float*)x, 1.f)", "shaderBufferFloat32AtomicAdd", 4),
        ("x[0] = dot_4x8packed_uu_uint(x[1], 0x0705)", "shaderIntegerDotProduct", 15),
        ("x[0] = sub_group_clustered_reduce_add(x[1], 2)", "VK_SUBGROUP_FEATURE_CLUSTERED_BIT", 6),
    ],
)
def test_optional_instructions_run_where_the_device_has_them(
    tmp_path, statement, instruction, expected
):
    source = f"kernel void k(global float* x) {{ {statement}; }}"
    spirv = clnb.compile(source, "-cl-std=CL2.0", target="apple").spirv
    target = open_device().target
    assert unmet_requirement(spirv, replace(target, instructions=())) == instruction
    (tmp_path / "k.spv").write_bytes(spirv)
    kernel, x = clnb.load(tmp_path / "k.spv").k, np.array([2, 3], np.float32)
    if instruction in target.instructions:
        kernel(x, global_size=2, local_size=2)
        assert x[0] == expected
    else:
        with pytest.raises(clnb.DeviceError, match=instruction):
            kernel(x, global_size=2, local_size=2)
