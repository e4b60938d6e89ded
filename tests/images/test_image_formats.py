"""Reads without a sampler, writes and queries, for every type, access and format."""

from functools import cache

import numpy as np
import pytest
from image_model import (
    DTYPES,
    FORMATS,
    SUFFIXES,
    TYPES,
    assert_written,
    colors,
    conversion_error,
    every_index,
    random_texels,
)

import clnb

CHANNELS = (1, 2, 4)
every_type = pytest.mark.parametrize("type", TYPES.values(), ids=str)


def access_kernels(type, element, standard):
    """Each reads three images into `out`, and writes `values` to three."""

    def kernel(name, parameters, source, target):
        suffix = SUFFIXES[element]
        body = "".join(
            f"out[{k} * n + i] = read_image{suffix}({source}{k}, at[i].{type.swizzle});\n"
            f"write_image{suffix}({target}{k}, at[i].{type.swizzle}, values[i]);\n"
            for k in range(3)
        )
        images = "".join(f"{each}{k}, " for each in parameters for k in range(3))
        return f"""
            kernel void {name}_{element}({images} global const int4* at,
                    global const {element}4* values, global {element}4* out) {{
                int i = get_global_id(0), n = get_global_size(0);
                {body}
            }}"""

    if standard == "CL1.2":
        return kernel("apart", [f"read_only {type} from", f"write_only {type} to"], "from", "to")
    return kernel("in_place", [f"read_write {type} image"], "image", "image")


def query_kernel(type, access):
    queries = ["get_image_width(image)", "get_image_height(image)", "get_image_depth(image)"]
    queries = queries[: type.dim] + ["get_image_array_size(image)"] * type.arrayed
    queries += [f"get_image_dim(image).s{k}" for k in range({1: 0, 2: 2, 3: 4}[type.dim])]
    orders = [f"get_image_channel_order(image) == CLK_{name}" for name in ("R", "RG", "RGBA")]
    types = [f"get_image_channel_data_type(image) == CLK_{name}" for name in FORMATS]
    body = "".join(f"*out++ = {each};\n" for each in queries + orders + types)
    return f"kernel void query_{access}({access} {type} image, global int* out) {{ {body} }}"


@cache
def program_for(type, standard):
    accesses = ("read_only", "write_only") if standard == "CL1.2" else ("read_write",)
    parts = [
        "#pragma OPENCL EXTENSION cl_khr_fp16 : enable",
        "#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable",
        *(access_kernels(type, element, standard) for element in SUFFIXES),
        *(query_kernel(type, access) for access in accesses),
    ]
    return clnb.compile("\n".join(parts), f"-cl-std={standard}")


def values_to_write(count, element):
    """Colours within and beyond every format's range, with ties for the rounding."""
    random = np.random.default_rng(2)
    if "int" in element:
        ends = [
            sign * 2**bits + by for bits in (7, 8, 15, 16, 31) for sign in (1, -1) for by in (-1, 0)
        ]
        special = [0, -1, *ends]
        rest = random.integers(0, 2**32, 4 * count) >> random.integers(0, 32, 4 * count)
        rest *= random.choice([1, -1], 4 * count) if element == "int" else 1
    else:
        special = [0, 1, -1, 0.5, -0.5, 1.5 / 255, 2.5 / 255, 2, -2, 1 + 2**-11, 60000, -60000]
        special += [1e10, -1e10] * (element == "float")
        # None is so small that a device may flush its half to zero.
        rest = random.uniform(0.001, 1.2, 4 * count) * random.choice([1, -1], 4 * count)
    values = rest.reshape(count, 4)
    values[: len(special)] = np.c_[special]
    return values.astype(DTYPES[element])


def check_access(type, format, standard, element=None):
    element = element or format.element
    before = [random_texels((*type.shape, channels), format) for channels in CHANNELS]
    sources, targets = ([each.copy() for each in before] for _ in range(2))
    at = every_index(type.sides)[:-1]  # the last texel is not written, and must keep its value
    values = values_to_write(len(at), element)
    out = np.full((3, *values.shape), 77, values.dtype)
    name, arrays = ("apart", sources + targets) if standard == "CL1.2" else ("in_place", targets)
    images = [clnb.Image(each, format.normalized) for each in arrays]
    program_for(type, standard)[f"{name}_{element}"](*images, at, values, out, global_size=len(at))

    # A read as half is within 1.5 ulp of a number that is at most 1.
    is_rounded = element == "half" and format.dtype is not np.float16
    tolerance = 1.5 * 2.0**-11 if is_rounded else conversion_error(format)
    for old, source, target, got in zip(before, sources, targets, out, strict=True):
        expected = colors(old, format).reshape(-1, 4)[:-1]
        np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance)
        is_end = np.isin(expected, (-1, 0, 1))
        np.testing.assert_array_equal(got[is_end], expected[is_end])
        np.testing.assert_array_equal(source, old)
        written = target.reshape(-1, old.shape[-1])
        assert_written(written[:-1], values, format)
        np.testing.assert_array_equal(written[-1], old.reshape(written.shape)[-1])


@pytest.mark.parametrize("format", FORMATS.values(), ids=str)
@every_type
def test_read_only_and_write_only(type, format):
    check_access(type, format, "CL1.2")


@pytest.mark.parametrize("format", FORMATS.values(), ids=str)
@pytest.mark.parametrize("type", ["image1d_buffer_t", "image2d_t"])
def test_read_write_in_every_format(type, format):
    check_access(TYPES[type], format, "CL2.0")


@pytest.mark.parametrize(
    ("standard", "format"),
    [
        ("CL2.0", "UNORM_INT8"),
        ("CL3.0", "FLOAT"),
        ("CL2.0", "SIGNED_INT8"),
        ("CL3.0", "UNSIGNED_INT16"),
    ],
)
@every_type
def test_read_write_of_every_type(type, standard, format):
    check_access(type, FORMATS[format], standard)


@pytest.mark.parametrize(("standard", "format"), [("CL1.2", "HALF_FLOAT"), ("CL2.0", "UNORM_INT8")])
@every_type
def test_half_texels(type, standard, format):
    check_access(type, FORMATS[format], standard, "half")


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_infinities_and_nans_survive(dtype):
    special = np.array([[np.inf, -np.inf, np.nan, 1]] * 2)
    sources = [special[:, :channels].astype(dtype) for channels in CHANNELS]
    targets = [np.zeros_like(each) for each in sources]
    out = np.zeros((3, 2, 4), np.float32)
    kernel = program_for(TYPES["image1d_t"], "CL1.2").apart_float
    kernel(*sources, *targets, every_index([2]), np.float32(special), out, global_size=2)
    np.testing.assert_array_equal(out[2], special)
    np.testing.assert_array_equal(targets[2], special)


def check_queries(type, access, format, channels):
    sizes = [*type.sides, *{1: [], 2: type.sides[:2], 3: [*type.sides, 0]}[type.dim]]
    expected = [*sizes, *(channels == n for n in CHANNELS), *(format.name == n for n in FORMATS)]
    out = np.full(len(expected), -1, np.int32)
    image = clnb.Image(np.zeros((*type.shape, channels), format.dtype), format.normalized)
    program = program_for(type, "CL2.0" if access == "read_write" else "CL1.2")
    program[f"query_{access}"](image, out, global_size=1)
    assert out.tolist() == expected


@pytest.mark.parametrize(
    ("access", "format", "channels"),
    [
        ("read_only", "SIGNED_INT8", 1),
        ("write_only", "FLOAT", 2),
        ("read_write", "UNSIGNED_INT16", 4),
    ],
)
@every_type
def test_queries(type, access, format, channels):
    check_queries(type, access, FORMATS[format], channels)


@pytest.mark.parametrize("format", FORMATS.values(), ids=str)
def test_every_channel_data_type_is_told(format):
    check_queries(TYPES["image2d_t"], "read_only", format, 4)


@pytest.mark.parametrize("standard", ["CL1.2", "CL2.0", "CL3.0"])
@every_type
def test_the_whole_module_is_valid(type, standard):
    # Every module passes spirv-val as it is written.
    program = program_for(type, standard)
    assert program.disassembly.count("OpEntryPoint") == len(program.kernels)
