"""Build and run generated hosts, and work out with clnb what they must print."""

import itertools
import os
import re
import subprocess

import numpy as np

import clnb
from clnb.cli import main
from clnb.export.example import SIDE, example_launch, image_format
from clnb.interface.data_types import scalar_type
from clnb.runtime.devices import find_device
from clnb.runtime.loader import only_software_driver
from clnb.runtime.software_driver import driver_prefix

STRICT = "-Wall", "-Wextra", "-Werror", "-pedantic"
SHOWN = 16
NUMBER = re.compile(r"(?<![\w.])-?(?:\d[\d.]*(?:e[+-]\d+)?|nan|inf)(?![\w:])")

SOURCES = {
    "buffers and structs": """
        typedef struct { char tag; float3 at; short ids[3]; struct { uchar a; int b; } inner; } Body;
        typedef struct { float step; long count; } Settings;
        kernel void advance(Settings s, global Body* bodies, constant float* speeds, uchar flag) {
            size_t i = get_global_id(0);
            bodies[i].at += s.step * speeds[i];
            bodies[i].ids[i % 3] -= s.count + flag;
            bodies[i].inner.b = bodies[i].tag * bodies[i].inner.a;
        }
        typedef struct { int taps[40]; } Wide;
        kernel void wide(global long* y, global const ushort* unused, Wide w, float4 v) {
            y[get_global_id(0)] *= -(long)w.taps[get_global_id(0)] * (1L << 33) + (long)v.w;
        }
        kernel void nothing() {}""",
    "local memory and tables": """
        constant float weights[5] = {1, 4, 6, 4, 1};
        kernel void blur(global float* y, global const float* x, local float* tile, local int2* pairs) {
            local float total[16];
            size_t l = get_local_id(0), n = get_local_size(0);
            tile[l] = x[get_global_id(0)], pairs[l] = (int2)(l, n), total[l] = get_work_dim();
            barrier(CLK_LOCAL_MEM_FENCE);
            float sum = total[n - 1 - l] + pairs[n - 1 - l].x + get_num_groups(0) + get_global_size(0);
            for (int k = 0; k < 5; k++) sum += weights[k] * tile[(l + k) % n];
            y[get_global_id(0)] = sum;
        }
        __attribute__((reqd_work_group_size(4, 2, 1)))
        kernel void count(global int* bins, int width) {
            atomic_add(bins + get_global_id(0), get_global_id(1) * width + get_local_id(1));
            if (get_global_id(0) + get_global_id(1) == 0)
                printf("%s is %4d, %.2f%% or %v2hlx?\\n", "width", width, 0.5f, (uint2)(10, 255));
        }""",
    "variables": """
        global short totals[16] = {5, 6, 7, 8};
        kernel void deposit(global const int* x) { totals[get_global_id(0)] += x[get_global_id(0)]; }
        kernel void report(global int* y) { y[get_global_id(0)] = totals[get_global_id(0)]; }""",
    "images and samplers": """
        constant sampler_t smooth = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_LINEAR;
        kernel void shift(read_only image2d_t in, sampler_t given, write_only image2d_t out) {
            int2 at = (int2)(get_global_id(0), get_global_id(1));
            float4 between = read_imagef(in, smooth, convert_float2(at) / 16);
            write_imagef(out, at, between + read_imagef(in, given, at + 3));
        }
        kernel void gather(global int4* y, read_only image3d_t volume, sampler_t s) {
            int i = get_global_id(0);
            y[i] = read_imagei(volume, s, (int4)(i, 1, 2, 0)) + get_image_channel_data_type(volume);
        }
        kernel void layers(global uint4* y, read_only image2d_array_t a, read_only image1d_buffer_t b) {
            int i = get_global_id(0);
            y[i] = read_imageui(a, (int4)(i, 2, 3, 0)) * read_imageui(b, i);
        }""",
    "fixed formats": """
        kernel void paint(write_only image2d_t a, read_write image2d_t b, write_only image1d_t c) {
            int2 at = (int2)(get_global_id(0), get_global_id(1));
            write_imagef(a, at, (float4)(at.x / 15.0f, 0, 2, 1));
            write_imagef(b, at, read_imagef(b, at) * get_image_channel_order(b));
            write_imagei(c, at.x, (int4)(at.x * 20, -at.x * 20, 0, 1));
        }""",
}
# SwiftShader has no narrow or 64-bit types, so some are built for the least of targets.
BUILDS = [
    ("buffers and structs", "", None),
    ("buffers and structs", "-cluster-pod-kernel-args=0 -constant-args-ubo", "vulkan1.1"),
    ("local memory and tables", "-cl-std=CL2.0 -distinct-kernel-descriptor-sets", None),
    ("local memory and tables", "-module-constants-in-storage-buffer -pod-ubo", "vulkan1.1"),
    ("variables", "-cl-std=CL2.0", "android"),
    ("images and samplers", "", None),
    ("fixed formats", "-cl-std=CL2.0 --image-format a=rgba8,b=r32f,c=rgba8i", "vulkan1.1"),
]


def build_host(folder, source, options="", target=None):
    file = folder / "k.cl"
    file.write_text(source, encoding="utf-8")
    words = [str(file), "-o", str(folder / "k.spv"), "--host", str(folder / "k.c")]
    words += [*options.split(), *(["--target", target] if target else [])]
    assert main(["compile", *words]) == 0
    return compile_host(folder)


def compile_host(folder):
    """With the headers and the loader that conftest.py fetched."""
    tools = os.environ["CLNB_TEST_TOOLS"]
    paths = f"-I{tools}/include", f"-L{tools}/lib"
    subprocess.run(["cc", "-std=c99", *STRICT, *paths, "k.c", "-lvulkan"], cwd=folder, check=True)
    return folder / "a.out"


def default_driver():
    """What a host needs in its environment to find the device that clnb uses."""
    if find_device(None).kind != "software":
        return {}
    with only_software_driver():
        names = {name: os.environ[name] for name in ("VK_DRIVER_FILES", "VK_ICD_FILENAMES")}
    return names | {"LD_LIBRARY_PATH": str(driver_prefix() / "lib")}


def run_host(host, driver, *kernels):
    """Under the validation layers, which must load and find nothing."""
    log = host.with_name("validation.log")
    log.unlink(missing_ok=True)
    layers = {
        "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
        "VK_KHRONOS_VALIDATION_LOG_FILENAME": str(log),
    }
    environment = os.environ | layers | driver
    # The layers need a newer C++ library than the system may have.
    tools = f"{os.environ['CLNB_TEST_TOOLS']}/lib"
    folders = driver.get("LD_LIBRARY_PATH"), tools, os.environ.get("LD_LIBRARY_PATH")
    environment["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, folders))
    done = subprocess.run([host, *kernels], env=environment, capture_output=True, text=True)
    assert log.read_text() == ""
    return done


def results(printed):
    """The numbers after each arrow, by kernel and argument."""
    found = {}
    for block in printed.split("\n\n")[1:]:
        for name, text in re.findall(r"(?m)^  (\S+) -> (.*)", block):
            found[block.partition(":")[0], name] = list(map(float, NUMBER.findall(text)))
    return found


def _numbers(type, array):
    """Views of each number of the elements, in order, and none of the padding."""
    if type.element:
        return [each for i in range(type.count) for each in _numbers(type.element, array[:, i])]
    if type.fields:
        return [each for f in type.fields for each in _numbers(f.type, array[f.name])]
    return [array]


def _fill(columns, start, integer=None):
    for index, column in enumerate(columns):
        counts = (start + index + len(columns) * np.arange(len(column))) % 7 + 1
        column[:] = counts / 2 if column.dtype.kind == "f" else integer or counts


def _example(launch, arg):
    """The value that the manual says a host gives, and views of its numbers."""
    if arg.kind == "sampler":
        return clnb.Sampler(addressing="clamp_to_edge", filter="nearest", normalized=False), []
    if arg.kind == "local":
        return clnb.Local(launch.element_count(arg) * arg.element_size), []
    if arg.image:
        format = image_format(arg)
        shape = (SIDE,) * (arg.image.dim + arg.image.arrayed)
        array = np.zeros((*shape, format.channels), scalar_type(format.scalar_name).dtype)
        _fill(columns := list(array.reshape(-1, format.channels).T), arg.ordinal)
        return clnb.Image(array, normalized=format.kind.endswith("norm")), columns
    is_value = arg.address_space == "private"
    array = np.zeros(1 if is_value else launch.element_count(arg), arg.dtype)
    columns = _numbers(arg.data_type, array)
    _fill(columns, *((3, SIDE) if is_value else (arg.ordinal,)))
    return clnb.Raw(array), columns


def expected_results(program):
    found = {}
    for kernel in program.kernels.values():
        launch = example_launch(program._compilation.interface, kernel._interface)
        examples = [_example(launch, arg) for arg in kernel.args]
        sizes = {
            "global_size": launch.global_size[: launch.dimensions],
            "local_size": launch.local_size[: launch.dimensions],
        }
        kernel(*(value for value, _ in examples), **sizes, check=False)
        for arg, (_, columns) in zip(kernel.args, examples, strict=True):
            if arg.written and arg.kind != "local":
                rows = zip(*(each[:SHOWN].tolist() for each in columns), strict=True)
                found[kernel.name, arg.name] = list(itertools.chain(*rows))
    return found


def assert_same(printed, expected):
    got = results(printed)
    assert got.keys() == expected.keys()
    for key, numbers in expected.items():
        # Nine digits are printed, and two drivers may round a sum differently.
        np.testing.assert_allclose(got[key], numbers, rtol=1e-6, err_msg=str(key))
