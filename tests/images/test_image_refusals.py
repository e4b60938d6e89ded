"""What is refused, and in which words."""

import re

import numpy as np
import pytest

import clnb
from clnb.runtime.vulkan.textures import Textures
from clnb.runtime.vulkan.vk import constants as c

SOURCE = """
    kernel void floats(image2d_t photo, sampler_t how, global float4* out) {
        *out = read_imagef(photo, how, (float2)0.5f);
    }
    kernel void ints(image2d_t photo, sampler_t how, global int4* out) {
        *out = read_imagei(photo, how, (float2)0.5f);
    }
    kernel void uints(image2d_t photo, sampler_t how, global uint4* out) {
        *out = read_imageui(photo, how, (float2)0.5f);
    }
    kernel void paint(write_only image2d_t canvas) { write_imagef(canvas, (int2)0, 1); }
    kernel void stack(write_only image2d_array_t canvas) { write_imagef(canvas, (int4)0, 1); }
    kernel void solid(write_only image3d_t canvas) { write_imagef(canvas, (int4)0, 1); }
    kernel void line(write_only image1d_buffer_t canvas) { write_imagef(canvas, 0, 1); }
    kernel void both(write_only image2d_t canvas, global const float* p) {
        write_imagef(canvas, (int2)0, *p);
    }"""
OUT_DTYPES = {"floats": np.float32, "ints": np.int32, "uints": np.uint32}
PLAIN = np.zeros((3, 5), np.float32)
NEAREST = clnb.Sampler()


@pytest.fixture(scope="module")
def program():
    return clnb.compile(SOURCE, "-cl-std=CL2.0")


def read(program, name, photo, sampler=NEAREST):
    out = np.zeros(4, OUT_DTYPES[name])
    program[name](photo, sampler, out)
    return out


@pytest.mark.parametrize(
    ("kernel", "photo", "words"),
    [
        ("floats", np.zeros(5, "f4"), ["(height, width)", "(5,)", "Reshape"]),
        ("floats", np.zeros((), "f4"), ["(height, width)"]),
        ("floats", np.zeros((2, 3, 5, 4), "f4"), ["(height, width)", "(2, 3, 5, 4)"]),
        ("floats", np.zeros((3, 5, 6), "f4"), ["1, 2 or 4 channels"]),
        ("floats", np.zeros((0, 5), "f4"), ["at least one texel"]),
        ("floats", np.zeros((3, 5)), ["float64", "astype(np.float32)"]),
        ("floats", np.zeros((3, 5), bool), ["bool", "astype(np.float32)"]),
        ("floats", np.zeros((3, 5), "c8"), ["complex64"]),
        ("floats", np.zeros((3, 5), ">f4"), [">f4", "astype(np.float32)"]),
        ("floats", np.zeros((3, 5), object), ["object"]),
        ("floats", np.zeros((3, 5), "u1"), ["uint8", "normalized=True scales them"]),
        ("floats", clnb.Image(np.zeros((3, 5), "i4"), True), ["8 or 16 bits", "float32"]),
        ("floats", [[1.0]], ["clnb.Image"]),
        ("floats", None, ["clnb.Image"]),
        ("ints", np.zeros((3, 5), "i8"), ["int64", "astype(np.int32)"]),
        ("ints", PLAIN, ["float32", "astype(np.int32)"]),
        ("ints", np.zeros((3, 5), "u1"), ["uint8", "astype(np.int32)"]),
        ("uints", np.zeros((3, 5), "i8"), ["astype(np.uint32)"]),
        ("uints", clnb.Image(np.zeros((3, 5), "u1"), True), ["Leave out normalized=True"]),
    ],
)
def test_a_wrong_image(program, kernel, photo, words):
    with pytest.raises(clnb.ArgumentError, match="'photo' is image2d_t") as caught:
        read(program, kernel, photo)
    assert caught.value.parameter == "photo"
    assert [each for each in words if each not in str(caught.value)] == []


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_the_advice_for_rgb_gives_an_opaque_image(program, dtype):
    array = np.zeros((3, 5, 3), dtype)
    with pytest.raises(clnb.ArgumentError, match=r"'photo'.*fourth channel") as caught:
        read(program, "floats", clnb.Image(array, normalized=True))
    rgba = eval(re.search(r"channel: (.*)\.$", str(caught.value))[1])
    assert read(program, "floats", clnb.Image(rgba, normalized=True)).tolist() == [0, 0, 0, 1]


def test_wrong_samplers(program):
    with pytest.raises(clnb.ArgumentError, match=r"'how' is sampler_t and takes a clnb\.Sampler"):
        read(program, "floats", PLAIN, 0x12)
    with pytest.raises(clnb.ArgumentError, match=r"'how'.*'photo'.*filter='nearest'"):
        read(program, "ints", PLAIN.astype(np.int8), clnb.Sampler(filter="linear"))
    with pytest.raises(clnb.ArgumentError, match=r"one of .*mirrored_repeat; got 'wrap'"):
        clnb.Sampler(addressing="wrap")
    with pytest.raises(clnb.ArgumentError, match="one of nearest, linear; got 'cubic'"):
        clnb.Sampler(filter="cubic")
    for addressing in ("repeat", "mirrored_repeat"):
        with pytest.raises(clnb.ArgumentError, match="needs normalized=True"):
            clnb.Sampler(addressing=addressing)


def test_arrays_that_cannot_be_written(program):
    with pytest.raises(clnb.ArgumentError, match=r"'canvas'.*read-only"):
        program.paint(np.broadcast_to(PLAIN, PLAIN.shape), global_size=1)
    with pytest.raises(clnb.ArgumentError, match=r"'canvas' and 'p'.*Pass a copy"):
        program.both(PLAIN, PLAIN, global_size=1)
    with pytest.raises(clnb.ArgumentError, match="'canvas' and 'p' share some elements"):
        program.both(PLAIN, PLAIN[1], global_size=1)
    assert not PLAIN.any()


def test_an_image_is_not_an_array(program):
    with pytest.raises(clnb.ArgumentError, match="Image takes an array"):
        clnb.Image(clnb.Image(PLAIN))
    with pytest.raises(clnb.ArgumentError, match="'p' is global float"):
        program.both(PLAIN.copy(), clnb.Image(PLAIN), global_size=1)


@pytest.mark.parametrize(
    ("kernel", "shape", "what"),
    [
        ("paint", (1, 2**17 + 1), "texels along one side"),
        ("solid", (2**17 + 1, 1, 1), "texels along one side"),
        ("stack", (2**17 + 1, 1, 1), "layers"),
    ],
)
def test_an_image_over_the_limits(program, kernel, shape, what):
    with pytest.raises(clnb.DeviceError, match=rf"'canvas'.* {what}, .* has 131,073\. Split"):
        program[kernel](np.zeros(shape, np.float32), global_size=1)


@pytest.mark.parametrize(
    ("feature", "doing"),
    [
        ("SAMPLED_IMAGE", "'photo'.* cannot read images"),
        ("SAMPLED_IMAGE_FILTER_LINEAR", "'photo'.* cannot filter images"),
        ("STORAGE_IMAGE", "'canvas'.* cannot write images"),
        ("STORAGE_TEXEL_BUFFER", "'canvas'.* cannot write buffer images"),
        ("UNIFORM_TEXEL_BUFFER", "'canvas'.* cannot read buffer images"),
    ],
)
def test_a_format_that_the_device_lacks(program, monkeypatch, feature, doing):
    real, bit = Textures._features, getattr(c, f"VK_FORMAT_FEATURE_{feature}_BIT")
    monkeypatch.setattr(Textures, "_features", lambda *args: real(*args) & ~bit)
    with pytest.raises(clnb.DeviceError, match=f"{doing} .*float32.* Convert"):
        if feature.startswith("SAMPLED"):
            read(program, "floats", PLAIN, clnb.Sampler(filter="linear"))
        elif "BUFFER" in feature:
            program.line(PLAIN[0].copy(), global_size=1)
        else:
            program.paint(PLAIN.copy(), global_size=1)


@pytest.mark.parametrize("standard", ["CL1.2", "CL2.0", "CL3.0"])
@pytest.mark.parametrize(
    ("parameter", "use", "words"),
    [
        ("image2d_depth_t x", "", "depth images are not supported"),
        ("image2d_array_depth_t x", "*out = read_imagef(x, (int4)0);", "depth images are not supp"),
        ("image2d_msaa_t x", "*out = read_imagef(x, (int2)0, 0).x;", "multisample images are not"),
        ("image2d_array_msaa_depth_t x", "", "(multisample|depth) images are not supported"),
        ("read_only pipe float x", "read_pipe(x, out);", "pipes are not supported"),
        ("write_only pipe float x", "", "pipes are not supported"),
    ],
)
def test_depth_multisample_and_pipes(standard, parameter, use, words):
    source = f"\nkernel void k({parameter}, global float* out) {{ {use} }}"
    with pytest.raises(clnb.CompileError) as caught:
        clnb.compile(source, f"-cl-std={standard}")
    first = caught.value.diagnostics[0]
    assert re.search(words, f"{first.message} {first.hint}"), str(caught.value)
    assert first.line == 2


@pytest.mark.parametrize(
    ("access", "body", "words"),
    [
        ("read_write", "", "-cl-std=CL2.0"),
        ("read_only", "write_imagef(x, (int2)0, 1);", "write_imagef"),
        ("write_only", "*out = read_imagef(x, (int2)0).x;", "read_imagef"),
        (
            "read_only",
            "sampler_t s = CLK_ADDRESS_REPEAT | CLK_FILTER_NEAREST; "
            "*out = read_imagef(x, s, (float2)0).x;",
            "hint: add CLK_NORMALIZED_COORDS_TRUE",
        ),
        (
            "read_only",
            "sampler_t s = CLK_FILTER_LINEAR; *out = read_imagei(x, s, (float2)0).x;",
            "hint: use CLK_FILTER_NEAREST",
        ),
        *(
            ("read_only", f"*out = read_imagef(x, {modes}, (float2)0).x;", "one CLK_ADDRESS mode")
            for modes in (
                "CLK_FILTER_NEAREST | CLK_FILTER_LINEAR",
                "CLK_ADDRESS_CLAMP | CLK_ADDRESS_MIRRORED_REPEAT | CLK_FILTER_LINEAR",
            )
        ),
    ],
)
def test_misuse_in_the_source(access, body, words):
    with pytest.raises(clnb.CompileError, match=words) as caught:
        clnb.compile(f"\nkernel void k({access} image2d_t x, global float* out) {{ {body} }}")
    assert caught.value.diagnostics[0].line == 2
