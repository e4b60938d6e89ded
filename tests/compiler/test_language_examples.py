"""Small kernels for each part of the language, against numpy."""

import numpy as np
import pytest
from random_structs import SCALARS

import clnb
from clnb.passes.analysis.sizes import MAX_PRIVATE_BYTES
from clnb.runtime.devices import open_device

WIDTHS = (1, 2, 3, 4, 8, 16)
FEATURES = {"half": "float16", "double": "float64", "long": "int64", "ulong": "int64"}


def require(feature):
    assert not feature or getattr(open_device().target, feature), f"the device lacks {feature}"


@pytest.mark.parametrize(("scalar", "dtype"), [*SCALARS.items(), ("half", "f2")])
def test_every_vector_width_in_every_kind_of_memory(scalar, dtype):
    require(FEATURES.get(scalar))
    kernels = (
        f"""kernel void width{width}(global T *out, constant T *in, T scale, local T *tile) {{
            int id = get_local_id(0);
            T own[2] = {{in[id], scale}};
            tile[id] = own[id & 1] * scale - in[id];
            barrier(CLK_LOCAL_MEM_FENCE);
            out[id] = tile[5 - id];
        }}""".replace("T ", f"{scalar}{width if width > 1 else ''} ")
        for width in WIDTHS
    )
    program = clnb.compile("#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n" + "\n".join(kernels))
    for width in WIDTHS:
        slots = 4 if width == 3 else width
        # Small whole numbers, which every type holds exactly.
        data = np.random.default_rng(width).integers(-9, 10, (7, slots)).astype(dtype)
        scale, given, out = data[0], data[1:], np.zeros((6, slots), dtype)
        tile, value = clnb.Local(out.nbytes), scale[:width] if width > 1 else scale[0]
        program[f"width{width}"](out, given, value, tile, global_size=6, local_size=6)
        own = np.where(np.arange(6)[:, None] % 2, scale, given)
        np.testing.assert_array_equal(out[:, :width], (own * scale - given)[::-1, :width])


def test_helpers_take_and_return_pointers_structs_and_vectors():
    kernel = clnb.compile("""
        typedef struct { int low, high; } Range;
        Range ordered(int2 pair) { Range r = {min(pair.x, pair.y), max(pair.x, pair.y)}; return r; }
        void widen(Range *range, int by) { range->low -= by; range->high += by; }
        int width(Range range) { widen(&range, 100); return range.high - range.low; }
        global int *either(global int *a, global int *b, bool first) { return first ? a : b; }
        kernel void spans(global int *odd, global int *even, global const int2 *pairs) {
            int id = get_global_id(0);
            Range range = ordered(pairs[id]);
            widen(&range, 1);
            either(odd, even, id & 1)[id / 2] = width(range) + range.low;
        }""").spans
    pairs = np.random.default_rng(0).integers(-99, 99, (10, 2), np.int32)
    odd, even = np.zeros(5, np.int32), np.zeros(5, np.int32)
    kernel(odd, even, pairs, global_size=10)
    expected = pairs.max(axis=1) + 201
    np.testing.assert_array_equal([even, odd], [expected[::2], expected[1::2]])


def test_constant_tables_of_structs_strings_and_pointers():
    kernel = clnb.compile("""
        typedef struct { char tag; float2 point; constant char *name; } Entry;
        constant short grid[2][3] = {{1, -2, 3}, {4}};
        constant Entry entries[] = {{5, {0.5f, 1.5f}, "ab"}, {-6, {2.5f, 3.5f}, "xyz"}};
        kernel void look_up(global float4 *out) {
            int id = get_global_id(0);
            Entry entry = entries[id & 1];
            out[id] = (float4)(grid[id / 3][id % 3], entry.tag, entry.point.y, entry.name[id / 2]);
        }""").look_up
    out = np.zeros((6, 4), np.float32)
    kernel(out, global_size=6)
    assert out.T.tolist() == [[1, -2, 3, 4, 0, 0], [5, -6] * 3, [1.5, 3.5] * 3, list(b"axby\0z")]


@pytest.mark.parametrize("length", [300, 20_000])
def test_long_constant_tables(length):
    table = np.arange(length, dtype=np.int32) * 7919 % 10007
    kernel = clnb.compile(f"""
        constant int table[] = {{{", ".join(map(str, table))}}};
        kernel void look_up(global int *data) {{
            data[get_global_id(0)] = table[data[get_global_id(0)]];
        }}""").look_up
    data = np.arange(length, dtype=np.int32)[::-1].copy()
    kernel(data)
    np.testing.assert_array_equal(data, table[::-1])


def test_a_reduction_with_barriers_in_a_loop():
    kernel = clnb.compile("""
        kernel void sums(global int *out, global const int *in, local int *partial) {
            local int count;
            int id = get_local_id(0);
            if (id == 0) count = get_local_size(0);
            partial[id] = in[get_global_id(0)];
            barrier(CLK_LOCAL_MEM_FENCE);
            for (int step = count / 2; step; step /= 2) {
                if (id < step) partial[id] += partial[id + step];
                barrier(CLK_LOCAL_MEM_FENCE);
            }
            if (id == 0) out[get_group_id(0)] = partial[0];
        }""").sums
    data, out = (
        np.random.default_rng(0).integers(-99, 99, (3, 128), np.int32),
        np.zeros(3, np.int32),
    )
    kernel(out, data, clnb.Local(128, np.int32), global_size=data.size, local_size=128)
    np.testing.assert_array_equal(out, data.sum(axis=1))


@pytest.mark.parametrize("space", ["global", "local"])
@pytest.mark.parametrize("scalar", ["int", "uint", "long", "ulong"])
def test_atomics(scalar, space):
    require("int64_atomics" if "long" in scalar else None)
    kernel = clnb.compile(f"""
        kernel void combine(global {scalar} *out, global const {scalar} *in) {{
            local {scalar} tile[9];
            {space} {scalar} *cells = {"out" if space == "global" else "tile"};
            int id = get_local_id(0);
            {scalar} x = in[id], seen = 0, old;
            if (id < 9) tile[id] = out[id];
            barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
            atom_add(cells, x); atom_sub(cells + 1, x); atom_inc(cells + 2);
            atom_min(cells + 3, x); atom_max(cells + 4, x);
            atom_xor(cells + 5, x); atom_or(cells + 6, x & x >> 1 & x >> 2 & x >> 3 & x >> 4);
            atom_add(cells + 7, atom_xchg(cells + 7, 0) + 2);
            while ((old = atom_cmpxchg(cells + 8, seen, seen + 3)) != seen) seen = old;
            barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
            if (id < 9) out[id] = cells[id];
        }}""").combine
    dtype = np.dtype(SCALARS[scalar])
    x = np.frombuffer(np.random.default_rng(0).bytes(70 * dtype.itemsize), dtype)
    out = np.zeros(9, dtype)
    out[3:5] = x[0]
    kernel(out, x, global_size=70, local_size=70)
    sparse = np.bitwise_or.reduce(x & x >> 1 & x >> 2 & x >> 3 & x >> 4)
    totals = x.sum(dtype=dtype), (-x).sum(dtype=dtype), 70, x.min(), x.max()
    assert out.tolist() == [*map(int, (*totals, np.bitwise_xor.reduce(x), sparse)), 140, 210]


def test_the_longest_private_array_lasts_across_a_barrier():
    # A GPU's driver has a lower limit of its own.
    length = MAX_PRIVATE_BYTES if clnb.devices()[0].kind == "software" else 4 << 10
    kernel = clnb.compile(f"""
        kernel void fill(global int *data, int length) {{
            char own[{length}];
            int id = get_global_id(0);
            for (int i = 0; i < length; i++) own[i] = i / 1000 + id;
            barrier(CLK_GLOBAL_MEM_FENCE);
            data[id] = own[data[id]];
        }}""").fill
    indices = np.linspace(0, length - 1, 128).astype(np.int32)
    expected = (indices // 1000 + np.arange(128)).astype(np.int8)
    kernel(indices, length, local_size=128)
    np.testing.assert_array_equal(indices, expected)


def test_private_memory_past_the_limit_is_refused():
    source = "kernel void f(global int *p) { int big[100000]; big[p[0]] = 1; p[0] = big[p[1]]; }"
    with pytest.raises(clnb.CompileError, match="'big' takes 400,000"):
        clnb.compile(source)


def test_signed_operations_on_constants_that_a_driver_folds():
    source = """kernel void k(global int* y) {
        int one = get_local_size(0);
        y[0] = max(one, -1), y[1] = min(one, -3), y[2] = clamp(one, -5, 9);
        y[3] = convert_char_sat(one + 4), y[4] = clamp(one, -7, y[4] + 50);
        y[5] = (float)(one - 26) * 2, y[6] = -2.5f * one;
    }"""
    y = np.zeros(7, np.int32)
    clnb.compile(source).k(y, global_size=1)
    assert y.tolist() == [1, -3, 1, 5, 1, -50, -2]
