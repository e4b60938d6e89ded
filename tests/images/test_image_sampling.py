"""Every sampler on every type of image, against the specification's formulas."""

from functools import cache

import numpy as np
import pytest
from image_model import (
    DTYPES,
    FORMATS,
    MODES,
    SAMPLED_TYPES,
    SUFFIXES,
    TYPES,
    Mode,
    assert_sampled,
    awkward_coordinates,
    every_index,
    random_texels,
    sample,
)

import clnb

NEAREST = [mode for mode in MODES if mode.filter == "nearest"]
EXACT = [mode for mode in NEAREST if not mode.normalized]
FLOAT, INT = FORMATS["FLOAT"], FORMATS["SIGNED_INT32"]


def modes_for(element, coordinate):
    return NEAREST if coordinate == "int" or "int" in element else MODES


def kernel_source(type, element, coordinate, given):
    """Row k of `out` is the image at row k of `at`, through sampler k."""
    modes = modes_for(element, coordinate)
    parameters = "".join(f", sampler_t s{k}" for k in range(len(modes)) if given == "argument")
    body = "".join(
        f"const sampler_t s{k} = {mode.literal};\n" * (given == "literal")
        + f"out[{k} * n + i] = read_image{SUFFIXES[element]}"
        + f"(image, s{k}, at[{k} * n + i].{type.swizzle});\n"
        for k, mode in enumerate(modes)
    )
    return f"""
        kernel void {element}_at_{coordinate}_{given}(read_only {type} image,
                global const {coordinate}4* at, global {element}4* out{parameters}) {{
            int i = get_global_id(0), n = get_global_size(0);
            {body}
        }}"""


@cache
def program_for(type):
    kernels = (
        kernel_source(type, element, coordinate, given)
        for element in SUFFIXES
        for coordinate in ("float", "int")
        for given in ("argument", "literal")
    )
    # Unchecked, since the samplers that do not clamp get coordinates outside too.
    source = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n" + "".join(kernels)
    return clnb.compile(source, check=False)


def read(type, texels, format, at, given, element=None):
    element, coordinate = element or format.element, "int" if at.dtype == np.int32 else "float"
    samplers = [mode.sampler for mode in modes_for(element, coordinate) if given == "argument"]
    out = np.full(at.shape, 77, DTYPES[element])
    kernel = program_for(type)[f"{element}_at_{coordinate}_{given}"]
    kernel(clnb.Image(texels, format.normalized), at, out, *samplers, global_size=at.shape[1])
    return out


def check_every_mode(type, format, channels, given):
    texels = random_texels((*type.shape, channels), format)
    modes = modes_for(format.element, "float")
    at = np.stack([awkward_coordinates(type, mode) for mode in modes])
    for mode, got, where in zip(modes, read(type, texels, format, at, given), at, strict=True):
        assert_sampled(got, texels, format, type, mode, where)


def test_the_model_gives_worked_examples():
    texels, line = np.float32([[10], [20], [30], [40]]), TYPES["image1d_t"]
    for mode, points, expected in (
        (Mode(False, "clamp_to_edge", "nearest"), [-1, 0.99, 1, 4], [10, 10, 20, 40]),
        (Mode(False, "clamp", "linear"), [0, 0.5, 1.25, 4], [5, 10, 17.5, 20]),
        (Mode(True, "repeat", "linear"), [0, 1.125, -0.125], [25, 10, 40]),
        (Mode(True, "mirrored_repeat", "nearest"), [1.1, 1.9, -0.3, 1], [40, 10, 20, 40]),
    ):
        assert sample(texels, FLOAT, line, mode, np.c_[points])[:, 0].tolist() == expected


@pytest.mark.parametrize("given", ["argument", "literal"])
@pytest.mark.parametrize(
    ("format", "channels"), [("FLOAT", 4), ("SIGNED_INT16", 4), ("UNSIGNED_INT32", 2)]
)
@pytest.mark.parametrize("type", SAMPLED_TYPES, ids=str)
def test_float_coordinates(type, format, channels, given):
    check_every_mode(type, FORMATS[format], channels, given)


@pytest.mark.parametrize(
    ("type", "format", "channels"),
    [
        ("image1d_t", "SNORM_INT16", 1),
        ("image1d_array_t", "UNORM_INT16", 2),
        ("image2d_t", "UNORM_INT8", 4),
        ("image2d_t", "FLOAT", 1),
        ("image2d_t", "UNSIGNED_INT8", 1),
        ("image2d_array_t", "HALF_FLOAT", 2),
        ("image3d_t", "SNORM_INT8", 1),
        ("image3d_t", "SIGNED_INT32", 1),
    ],
)
def test_filters_and_borders_of_other_formats(type, format, channels):
    check_every_mode(TYPES[type], FORMATS[format], channels, "argument")


@pytest.mark.parametrize(
    ("format", "channels", "given"),
    [
        ("FLOAT", 2, "argument"),
        ("FLOAT", 4, "literal"),
        ("SIGNED_INT8", 1, "literal"),
        ("UNSIGNED_INT16", 4, "argument"),
    ],
)
@pytest.mark.parametrize("type", SAMPLED_TYPES, ids=str)
def test_integer_coordinates_are_texel_indices(type, format, channels, given):
    format = FORMATS[format]
    texels = random_texels((*type.shape, channels), format)
    far = np.int32([[2**31 - 1] * 4, [-(2**31)] * 4])
    indices = np.concatenate([every_index(type.sides, margin=2), far])
    out = read(type, texels, format, np.stack([indices] * len(NEAREST)), given)
    for mode, got in zip(NEAREST, out, strict=True):
        if mode.normalized:  # which OpenCL leaves undefined
            centres = indices[:-2].astype(np.float64)
            centres[:, : type.dim] = (centres[:, : type.dim] + 0.5) / type.sides[: type.dim]
            assert_sampled(got[:-2], texels, format, type, mode, centres)
        else:
            assert_sampled(got, texels, format, type, mode, indices)


@pytest.mark.parametrize("type", SAMPLED_TYPES, ids=str)
def test_half_reads(type):
    format = FORMATS["HALF_FLOAT"]
    texels = random_texels((*type.shape, 4), format)
    at = np.stack([awkward_coordinates(type, mode) for mode in MODES])
    out = read(type, texels, format, at, "argument", "half")
    for mode, got, where in zip(MODES, out, at, strict=True):
        assert_sampled(got, texels, format, type, mode, where)
    indices = every_index(type.sides)
    out = read(type, texels, format, np.stack([indices] * len(NEAREST)), "literal", "half")
    np.testing.assert_array_equal(out[0].reshape(texels.shape), texels)


@pytest.mark.parametrize(
    ("type", "shape"),
    [("image1d_array_t", (2, 4093)), ("image2d_t", (3, 4093)), ("image3d_t", (251, 1, 2))],
)
def test_every_edge_of_a_long_image(type, shape):
    type = TYPES[type]._replace(shape=shape)
    texels = random_texels((*shape, 4), FLOAT)
    at = np.stack([awkward_coordinates(type, mode, count=17000) for mode in MODES])
    out = read(TYPES[type.name], texels, FLOAT, at, "argument")
    for mode in EXACT:
        row = MODES.index(mode)
        assert_sampled(out[row], texels, FLOAT, type, mode, at[row])


@pytest.mark.parametrize("type", SAMPLED_TYPES, ids=str)
def test_the_whole_module_is_valid(type):
    # Every module passes spirv-val as it is written.
    program = program_for(type)
    assert program.disassembly.count("OpEntryPoint") == len(program.kernels) == 16


SHARED = """
    #define READ_ALL(name, parameter) \\
    kernel void name(image2d_t plane, image3d_t volume, image2d_t counts, global float4* at, \\
                     global float4* a, global float4* b, global int4* c parameter) { \\
        int i = get_global_id(0); \\
        a[i] = read_imagef(plane, s, at[i].xy); \\
        b[i] = read_imagef(volume, s, at[i]); \\
        c[i] = read_imagei(counts, s, at[i].xy); \\
    }
    #define SAMPLER , sampler_t s
    constant sampler_t s = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
    READ_ALL(literal, )
    READ_ALL(argument, SAMPLER)

    kernel void floats(image2d_t plane, image3d_t volume, global const float4* at,
                       global float4* a, global float4* b, sampler_t s) {
        int i = get_global_id(0);
        a[i] = read_imagef(plane, s, at[i].xy);
        b[i] = read_imagef(volume, s, at[i]);
    }"""


@pytest.fixture(scope="module")
def shared():
    program = clnb.compile(SHARED)
    assert program.spirv
    return program


@pytest.mark.parametrize("mode", [*MODES, None], ids=lambda mode: mode and mode.literal)
def test_one_sampler_serves_images_of_several_types(shared, mode):
    flat, solid = TYPES["image2d_t"], TYPES["image3d_t"]
    plane, volume = (random_texels((*each.shape, 4), FLOAT) for each in (flat, solid))
    counts = random_texels((*flat.shape, 2), INT)
    kernel, samplers = (shared.argument, [mode.sampler]) if mode else (shared.literal, [])
    mode = mode or Mode(False, "clamp", "nearest")
    at = awkward_coordinates(solid, mode)
    a, b, c = np.zeros_like(at), np.zeros_like(at), np.zeros(at.shape, np.int32)
    check = mode.addressing != "none"  # some of the coordinates are outside
    if mode.filter == "linear":
        shared.floats(plane, volume, at, a, b, *samplers, check=check)
    else:
        kernel(plane, volume, counts, at, a, b, c, *samplers, check=check)
        assert_sampled(c, counts, INT, flat, mode, at)
    assert_sampled(a, plane, FLOAT, flat, mode, at)
    assert_sampled(b, volume, FLOAT, solid, mode, at)


def test_the_whole_module_samples_volumes_with_any_sampler(tmp_path):
    """It is built for no sampler in particular, and learns of them through push constants."""
    type, path = TYPES["image3d_t"], tmp_path / "sampling.spv"
    path.write_bytes(program_for(type).spirv)
    texels = random_texels((*type.shape, 4), FLOAT)
    at = np.stack([awkward_coordinates(type, mode) for mode in MODES]).clip(-1000, 1000)
    out, samplers = np.zeros_like(at), [mode.sampler for mode in MODES]
    kernel = clnb.load(path).float_at_float_argument
    kernel(texels, at, out, *samplers, global_size=at.shape[1])
    for mode, got, where in zip(MODES, out, at, strict=True):
        assert_sampled(got, texels, FLOAT, type, mode, where)
