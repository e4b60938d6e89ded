"""How images are recognised, passed around, and kept on the device."""

import gc
import pickle

import numpy as np
import pytest
from image_model import TYPES

import clnb

SOURCE = """
    constant sampler_t edge =
        CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
    #define HERE (int2)(get_global_id(0), get_global_id(1))

    kernel void shift(read_only image2d_t from, write_only image2d_t to) {
        write_imagef(to, HERE, read_imagef(from, edge, HERE - (int2)(1, 0)) + 1);
    }
    kernel void twice(read_write image2d_t image) {
        write_imagef(image, HERE, 2 * read_imagef(image, HERE));
    }
    kernel void add_layer(read_write image1d_array_t image) {
        write_imagef(image, HERE, read_imagef(image, HERE) + HERE.y);
    }
    kernel void negate(read_write image1d_buffer_t image) {
        int i = get_global_id(0);
        write_imagef(image, i, -read_imagef(image, i));
    }
    kernel void two_views(image2d_t plane, image1d_array_t rows, write_only image2d_t to) {
        write_imagef(to, HERE, read_imagef(plane, HERE) + read_imagef(rows, HERE));
    }
    kernel void increment(global float* p) { p[get_global_id(0)] += 1; }

    kernel void read_back(read_write image2d_t image) {
        for (int turn = 0; turn < 3; turn++) {
            write_imagef(image, HERE, read_imagef(image, HERE) + 1);
            atomic_work_item_fence(CLK_IMAGE_MEM_FENCE, memory_order_acq_rel,
                                   memory_scope_work_item);
        }
    }
    kernel void mirror(read_write image2d_t image) {
        write_imagef(image, HERE, 2 * read_imagef(image, HERE));
        work_group_barrier(CLK_IMAGE_MEM_FENCE);
        float4 other = read_imagef(image, (int2)(get_image_width(image) - 1 - HERE.x, HERE.y));
        work_group_barrier(CLK_IMAGE_MEM_FENCE);
        write_imagef(image, HERE, other);
    }

    __attribute__((noinline)) float4 tap(image2d_t image, sampler_t s, int dx) {
        return read_imagef(image, s, HERE + (int2)(dx, 0));
    }
    float4 row_sum(image2d_t image, sampler_t s) {
        float4 sum = 0;
        for (int dx = -get_image_width(image); dx <= 0; dx++) sum += tap(image, s, dx);
        return sum;
    }
    __attribute__((noinline)) void put(write_only image2d_t image, float4 color) {
        write_imagef(image, HERE, color);
    }
    kernel void helpers(image2d_t a, image2d_t b, sampler_t s, write_only image2d_t to) {
        put(to, row_sum(a, s) + tap(b, edge, 1));
    }
    kernel void calls_kernel(read_only image2d_t from, write_only image2d_t to) { shift(from, to); }
    kernel void choose(image2d_t a, image2d_t b, sampler_t s, write_only image2d_t even,
                       write_only image2d_t odd) {
        float4 color = HERE.y % 3 ? tap(a, s, 1) : tap(b, edge, 1);
        if (HERE.y & 1) put(odd, color); else put(even, color);
    }

    kernel void any_type(image2d_t from, write_only image2d_t to) {
        switch (get_image_channel_data_type(from)) {
        case CLK_SIGNED_INT16: write_imagei(to, HERE, read_imagei(from, edge, HERE) - 1); break;
        case CLK_UNSIGNED_INT8: write_imageui(to, HERE, read_imageui(from, HERE) + 1); break;
        default: write_imagef(to, HERE, read_imagef(from, edge, HERE) * 2);
        }
    }
    kernel void flagged(image2d_t from, int is_int, global float* out) {
        out[HERE.y * get_image_width(from) + HERE.x] =
            is_int ? read_imagei(from, edge, HERE).x : read_imagef(from, edge, HERE).x;
    }
    kernel void unused(image3d_t volume, sampler_t s, global int* out) { *out = 5; }
"""
SIZE = {"global_size": (7, 5)}


@pytest.fixture(scope="module")
def program():
    return clnb.compile(SOURCE, "-cl-std=CL2.0")


def ramp(*channels, dtype=np.float32):
    shape = (5, 7, *channels)
    return np.arange(np.prod(shape)).reshape(shape).astype(dtype)


def shifted(array):
    return array[:, [0, 0, 1, 2, 3, 4, 5]] + 1


def test_the_whole_module_is_valid(program):
    # Every module passes spirv-val as it is written.
    assert program.disassembly.count("OpEntryPoint") == len(program.kernels)


@pytest.mark.parametrize("access", ["", "read_only", "write_only", "read_write"])
def test_classification_sees_through_typedefs(access):
    source = "typedef sampler_t s0; typedef s0 picker;"
    for k, type in enumerate(TYPES.values()):
        suffix, element = [("f", "float"), ("i", "int"), ("ui", "uint")][k % 3]
        at = f"((int4)0).{type.swizzle}"
        use = f"*out = read_image{suffix}(image, {at});"
        use = f"write_image{suffix}(image, {at}, *out);" if access == "write_only" else use
        source += f"""
            typedef {access} {type} first{k}; typedef first{k} second{k}; typedef second{k} last{k};
            kernel void k{k}(last{k} image, picker s, global {element}4* out) {{ {use} }}"""
    kernels = clnb.compile(source, "-cl-std=CL3.0").kernels.values()
    for k, (type, kernel) in enumerate(zip(TYPES.values(), kernels, strict=True)):
        arg, sampler, out = kernel.args
        is_sampled, is_buffer = access in ("", "read_only"), type.name == "image1d_buffer_t"
        assert (arg.type_name, arg.base_type_name) == (f"last{k}", type.name)
        assert (arg.address_space, arg.access_qualifier) == ("global", access or "read_only")
        kinds = ["storage_texel_buffer", "uniform_texel_buffer"]
        assert arg.kind == (kinds if is_buffer else ["wo_image", "ro_image"])[is_sampled]
        image = arg.image
        assert (image.dim, image.arrayed, image.buffer) == (type.dim, type.arrayed, is_buffer)
        assert (image.sampled, image.element) == (is_sampled, ["float", "int", "uint"][k % 3])
        assert (sampler.type_name, sampler.base_type_name) == ("picker", "sampler_t")
        assert (sampler.kind, sampler.image, out.image) == ("sampler", None, None)


def test_a_name_that_looks_like_an_image_is_not_one():
    source = """
        typedef struct { int x; } image2d_t_info; typedef int my_sampler_t;
        kernel void k(global image2d_t_info* p, my_sampler_t s) { p->x = s; }"""
    args = clnb.compile(source).k.args
    assert [(arg.kind, arg.image) for arg in args] == [("buffer", None), ("pod_pushconstant", None)]


@pytest.mark.parametrize(
    "options",
    ["-cl-opt-disable", "-distinct-kernel-descriptor-sets", "-pod-ubo -cl-kernel-arg-info"],
)
def test_other_interfaces(options):
    source = (
        SOURCE[: SOURCE.index("kernel void twice")]
        + """
        kernel void probe(image3d_t volume, sampler_t s, float4 at, global float* out) {
            out[0] = read_imagef(volume, s, at).x + read_imagef(volume, edge, at).x;
            out[1] = get_image_channel_order(volume) == CLK_R;
        }"""
    )
    program, out = clnb.compile(source, options), np.zeros(2, np.float32)
    program.probe(ramp(3), clnb.Sampler(), (2, 1, 3, 0), out, global_size=1)
    assert out.tolist() == [2 * ramp(3)[3, 1, 2], 1]
    assert program.disassembly.count("OpEntryPoint") == 2


def test_helper_functions(program):
    a, b, to = ramp(), 100 * ramp(), np.zeros((5, 7), np.float32)
    program.helpers(a, b, clnb.Sampler(addressing="clamp"), to, **SIZE)
    np.testing.assert_array_equal(to, a.cumsum(axis=1) + b[:, [1, 2, 3, 4, 5, 6, 6]])
    program.calls_kernel(a, to, **SIZE)
    np.testing.assert_array_equal(to, shifted(a))


def test_work_items_choose_between_images_and_samplers(program):
    a, b, (even, odd) = ramp(), 100 * ramp(), np.full((2, 5, 7), -1, np.float32)
    program.choose(a, b, clnb.Sampler(addressing="clamp"), even, odd, **SIZE)
    y = np.arange(5)[:, None]
    colors = np.where(y % 3, np.pad(a[:, 1:], [(0, 0), (0, 1)]), b[:, [1, 2, 3, 4, 5, 6, 6]])
    np.testing.assert_array_equal(even, np.where(y % 2, -1, colors))
    np.testing.assert_array_equal(odd, np.where(y % 2, colors, -1))


def test_one_image_as_several_texel_types(program):
    assert set(program.any_type.args[0].image.elements) == {"float", "int", "uint"}
    for dtype, expected in ((np.int16, ramp(4) - 1), (np.uint8, ramp(4) + 1), ("f4", ramp(4) * 2)):
        to = np.zeros((5, 7, 4), dtype)
        program.any_type(ramp(4, dtype=dtype), to, **SIZE)
        np.testing.assert_array_equal(to, expected)
    for is_int, dtype in enumerate((np.float16, np.int32)):
        out = np.zeros((5, 7), np.float32)
        program.flagged(ramp(dtype=dtype), is_int, out, **SIZE)
        np.testing.assert_array_equal(out, ramp())


def test_fences_and_barriers_make_writes_visible(program):
    image = ramp()
    program.read_back(image, **SIZE)
    program.mirror(image, **SIZE, local_size=(7, 1))
    np.testing.assert_array_equal(image, 2 * (ramp() + 3)[:, ::-1])


def test_an_unused_image_is_not_an_output(program):
    out = np.zeros(1, np.int32)
    launch = program.unused(ramp(2), clnb.Sampler(), out)
    assert (out[0], list(launch.outputs)) == (5, ["out"])


LAYOUTS = {
    "fortran": lambda base: base[: 5 * 7 * 4].reshape(5, 7, 4, order="F"),
    "reversed": lambda base: base[: 5 * 7 * 4].reshape(5, 7, 4)[::-1, ::-1, ::-1],
    "cropped": lambda base: base.reshape(10, 14, 4)[2:7, 3:10],
    "strided": lambda base: base.reshape(10, 14, 4)[::2, ::2, ::2],
    "one channel": lambda base: base.reshape(10, 14, 4)[:5, :7, 2],
    "planar": lambda base: base[: 5 * 7 * 4].reshape(4, 5, 7).transpose(1, 2, 0),
}


@pytest.mark.parametrize("view", LAYOUTS.values(), ids=LAYOUTS)
def test_arrays_in_any_layout(program, view):
    source, target = np.arange(560, dtype=np.float32), np.full(560, -1, np.float32)
    expected = target.copy()
    view(expected)[...] = shifted(view(source))
    program.shift(view(source), clnb.Image(view(target)), **SIZE)
    np.testing.assert_array_equal(target, expected)


def test_a_broadcast_array_can_be_read(program):
    source, to = np.broadcast_to(ramp()[0], (5, 7)), ramp()
    assert program.shift(source, to, **SIZE).outputs["to"] is to
    np.testing.assert_array_equal(to, shifted(source))


def test_one_array_as_source_and_target(program):
    for image in (clnb.Image(ramp()), clnb.to_device(clnb.Image(ramp()))):
        program.any_type(image, image, **SIZE)
        np.testing.assert_array_equal(image.get(), 2 * ramp())


def test_an_image_of_one_texel(program):
    source, to = np.float16([[3]]), np.float16([[0]])
    program.shift(source, to, global_size=(1, 1))
    assert to[0, 0] == 4


def test_ping_pong_on_the_device(program):
    expected = ramp(4)
    a, b = (clnb.to_device(clnb.Image(each)) for each in (expected, np.zeros_like(expected)))
    for turn in range(7):
        assert program.shift(a, b, **SIZE).outputs["to"] is b
        a, b, expected = b, a, shifted(expected)
        if turn == 3:
            np.testing.assert_array_equal(a.get(), expected)
    np.testing.assert_array_equal(np.asarray(a), expected)


def test_a_device_image_is_a_copy_that_keeps_its_format(program):
    texels = ramp(2, dtype=np.uint8)
    image = clnb.to_device(clnb.Image(texels, normalized=True))
    assert (image.shape, image.dtype, image.normalized) == ((5, 7, 2), np.uint8, True)
    program.twice(image, **SIZE)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(image)).get(), 2 * texels)
    np.testing.assert_array_equal(clnb.to_device(image).get(), 2 * texels)
    np.testing.assert_array_equal(texels, ramp(2))


@pytest.mark.parametrize("place", [lambda image: image, clnb.to_device], ids=["host", "device"])
def test_set_replaces_what_a_kernel_wrote(program, place):
    image = place(clnb.Image(ramp()))
    program.twice(image, **SIZE)
    with pytest.raises(clnb.ArgumentError, match="float64"):
        image.set(np.zeros((5, 7)))
    np.testing.assert_array_equal(image.get(), 2 * ramp())
    program.twice(image, **SIZE)
    image.set(ramp() + 1)
    np.testing.assert_array_equal(image.get(), ramp() + 1)
    program.twice(image, **SIZE)
    np.testing.assert_array_equal(image.get(), 2 * ramp() + 2)


def test_a_device_image_serves_as_other_types(program):
    start = np.arange(20, dtype=np.float32).reshape(5, 4)
    image, size = clnb.to_device(clnb.Image(start)), {"global_size": (4, 5)}
    program.twice(image, **size)
    program.add_layer(image, **size)
    program.negate(image, global_size=5)  # five texels of four channels
    program.twice(image, **size)
    to = np.zeros_like(start)
    program.two_views(image, image, to, **size)
    expected = -2 * (2 * start + np.arange(5)[:, None])
    np.testing.assert_array_equal(to, 2 * expected)
    program.negate(image, global_size=5)
    np.testing.assert_array_equal(image.get(), -expected)


@pytest.mark.parametrize("wrap", [clnb.Image, lambda array: array], ids=["Image", "bare"])
def test_a_device_array_is_both_a_buffer_and_an_image(program, wrap):
    array = clnb.to_device(ramp())
    image = wrap(array)
    for _ in range(2):
        program.twice(image, **SIZE)
        program.increment(array)
    np.testing.assert_array_equal(array.get(), 4 * ramp() + 3)
    np.testing.assert_array_equal(image.get(), array.get())


@pytest.mark.parametrize(
    "place",
    [clnb.Image, clnb.to_device, lambda array: clnb.to_device(clnb.Image(array))],
    ids=["host", "device array", "device image"],
)
def test_benchmark_leaves_images_unchanged(program, place):
    a, b, line = place(ramp()), place(ramp() + 9), place(ramp()[0])
    program.twice(a, **SIZE)
    assert program.twice.benchmark(a, **SIZE).seconds > 0
    program.shift.benchmark(a, b, **SIZE)
    program.negate.benchmark(line, global_size=7)
    np.testing.assert_array_equal(a.get(), 2 * ramp())
    np.testing.assert_array_equal(b.get(), ramp() + 9)
    np.testing.assert_array_equal(line.get(), ramp()[0])


def test_images_may_be_dropped_while_their_launches_run(program):
    results = []
    for width in [*range(7, 30), 7, 7]:  # more shapes than the device keeps textures for
        source = np.full((5, width), width, np.float32)
        results.append((width, clnb.to_device(clnb.Image(ramp()))))
        program.shift(clnb.to_device(clnb.Image(source)), results[-1][1], **SIZE)
    gc.collect()
    for width, image in results:
        np.testing.assert_array_equal(image.get(), width + 1)


def test_many_launches_with_a_buffer_image(program):
    line = clnb.to_device(ramp()[1])
    for _ in range(301):
        program.negate(line, global_size=7)
    np.testing.assert_array_equal(line.get(), -ramp()[1])
