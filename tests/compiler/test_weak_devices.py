"""What a device lacks is emulated, or refused for just the kernels that need it."""

import numpy as np
import pytest
from random_cases import NARROW_TYPES, device_without

import clnb

ITEMS = 96


@pytest.mark.parametrize("missing", [(), NARROW_TYPES])
@pytest.mark.parametrize("space", ["global", "local"])
@pytest.mark.parametrize(("scalar", "dtype"), [("uchar", np.uint8), ("ushort", np.uint16)])
def test_a_narrow_store_leaves_its_neighbours(scalar, dtype, space, missing):
    """Of each three elements, two are written again and again by different work-items."""
    kernel = clnb.compile(f"""
        kernel void interleave(global {scalar} *out, int turns) {{
            local uint tile[{ITEMS}];
            int id = get_local_id(0), words = {ITEMS // 2 * 3} * sizeof({scalar}) / 4;
            {space} {scalar} *cells = ({space} {scalar} *){"out" if space == "global" else "tile"};
            if (id < words) tile[id] = ((global uint *)out)[id];
            barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
            for (int turn = 0; turn < turns; turn++) cells[id / 2 * 3 + id % 2] += id;
            barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
            if (id < words) ((global uint *)out)[id] = (({space} uint *)cells)[id];
        }}""").interleave
    out = np.full((ITEMS // 2, 3), 0xA5, dtype)
    expected = out.copy()
    expected[:, :2] += (np.arange(ITEMS) * 50).astype(dtype).reshape(-1, 2)
    with device_without(*missing):
        kernel(out, 50, global_size=ITEMS, local_size=ITEMS)
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize("length", [1, 2, 3, 7])
def test_bytes_past_the_last_whole_word_are_reached(length):
    kernel = clnb.compile("kernel void f(global char *p, char by) { p[get_global_id(0)] -= by; }").f
    data = np.arange(length, dtype=np.int8)
    with device_without(*NARROW_TYPES):
        kernel(data, 3)
    assert data.tolist() == list(range(-3, length - 3))


def test_conversions_of_emulated_integers():
    kernel = clnb.compile("""
        kernel void convert(global float4 *out, global const float *in) {
            float x = in[get_global_id(0)];
            out[get_global_id(0)] =
                (float4)((char)x, (short)(x * 200), convert_uchar_sat(x * 3), (uchar)fabs(x * 2));
        }""").convert
    x, out = np.arange(-127.25, 127, 3.5, np.float32), np.zeros((73, 4), np.float32)
    with device_without(*NARROW_TYPES, "int64", "float64"):
        kernel(out, x, global_size=len(x))
    np.testing.assert_array_equal(out.T, np.trunc([x, x * 200, (x * 3).clip(0, 255), abs(x * 2)]))


def test_half_is_loaded_and_stored_without_any_narrow_type():
    kernel = clnb.compile("""
        kernel void twice(global half *p) {
            vstore_half(2 * vload_half(get_global_id(0), p), get_global_id(0), p);
        }""").twice
    data = np.linspace(-5, 5, 11).astype(np.float16)
    with device_without(*NARROW_TYPES):
        kernel(data)
    np.testing.assert_array_equal(data, np.linspace(-10, 10, 11))


MIXED = """#pragma OPENCL EXTENSION cl_khr_fp16 : enable
kernel void needs_int64(global int *p) {
    atom_add((global long *)p, 1); }
kernel void needs_float64(global int *p) {
    p[0] = p[1] * 0.1; }
kernel void needs_float16(global int *p) {
    p[0] = (half)p[1] * (half)p[2]; }
kernel void plain(global int *p) {
    p[0] = 100 * (sin((float)p[1]) + pow((float)p[2], 0.5f)) + mul_hi(p[2], p[3] << 28); }
"""


@pytest.mark.parametrize(
    ("feature", "line", "name"),
    [
        ("int64", 3, "Int64Atomics"),
        ("float64", 5, "shaderFloat64"),
        ("float16", 7, "shaderFloat16"),
    ],
)
def test_only_the_kernel_that_needs_a_feature_is_refused(feature, line, name):
    program, data = clnb.compile(MIXED), np.array([0, 0, 16, 3], np.int32)
    with device_without(feature):
        with pytest.raises(clnb.DeviceError, match=rf"(?s):{line}:.*{name}"):
            program[f"needs_{feature}"](data, global_size=1)
        program.plain(data, global_size=1)
    assert data[0] in (402, 403)  # pow may be just under 4


@pytest.mark.parametrize(
    "statement",
    [
        "Pair kept[2] = {p[0], p[1]}; kept[p[2].a & 1].a = 9; p[0] = kept[0];",
        "Pair kept = p[0]; kept.a = 9; p[0] = kept;",
        "union { Pair pair; int2 both; } u = {p[0]}; u.both.x = 9; p[0] = u.pair;",
        "global Pair *ends[2] = {p, p + 1}; ends[p[2].a & 1]->a = 9;",
        "p[(ulong)p[2].a].a = 9;",
    ],
)
def test_moving_words_needs_no_64_bit_type(statement):
    kernel = clnb.compile(f"""
        typedef struct __attribute__((aligned(8))) {{ int a, b; }} Pair;
        kernel void f(global Pair *p) {{ {statement} }}""").f
    data = np.array([1, 2, 3, 4, 0, 0], np.int32)
    with device_without("int64", "float64"):
        kernel(clnb.Raw(data), global_size=1)
    assert data.tolist() == [9, 2, 3, 4, 0, 0]


def test_a_double_that_a_loop_carries_is_refused_at_its_arithmetic():
    source = """kernel void total(global float* x, int n) {
        double sum = 0;
        for (int j = 0; j < n; j++)
            sum += x[j];
        x[0] = sum;
    }"""
    with pytest.raises(clnb.CompileError, match="double precision") as caught:
        clnb.compile(source, target="android")
    assert caught.value.diagnostics[0].line == 4
