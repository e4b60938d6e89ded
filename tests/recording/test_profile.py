import math

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_array_equal

import clnb
from clnb.commands.workloads import CHAOTIC, WORKLOADS, kernel_source
from clnb.recording.roofline import Roofline, rate_text
from clnb.runtime.devices import open_device

SCALARS = 1 << 16


def each(count, bytes_read, bytes_written, operations):
    return np.array([bytes_read, bytes_written, operations], np.int64) * int(count)


def motif_comparisons(dna, motif, allowed):
    mismatches = (sliding_window_view(dna, len(motif)) != motif).cumsum(axis=1)
    return np.minimum((mismatches <= allowed).sum(axis=1) + 1, len(motif)).sum()


def knot_comparisons(readings, knots):
    inner = knots[1:-1]
    return np.minimum(np.searchsorted(inner, readings) + 1, len(inner)).sum()


# Worked out from each kernel's text. Each takes the kernel's arguments.
BY_HAND = {
    "saxpy": lambda y, *_: each(y.size, 8, 4, 2),
    "copy4": lambda out, _: each(out.size // 4, 16, 16, 0),
    "transpose": lambda out, *_: each(out.size, 4, 4, 0),
    "reduce": lambda sums, values, *_: each(values.size, 4, 0, 1) + each(sums.size, 0, 4, 255),
    "scan": lambda out, _: each(out.size, 4, 4, 0),
    "histogram": lambda _, data, n: each(n, 1, 0, 0) + each(n // 256, 4, 4, 0),
    "matmul": lambda c, _, __, n: each(c.size, 8 * n // 16, 4, 2 * n),
    "stencil": lambda _, __, n: each((n - 2) ** 2, 20, 4, 5),
    "nbody": lambda _, __, n: each(n, 16 + 16 * n // 256, 16, (3 + 7 + 9) * n),
    "black_scholes": lambda call, *_: each(call.size, 20, 4, 2 + 6 + 6 + 2 * 4),
    "hash": lambda out, _: each(out.size, 0, 4, 0),
    "spmv": lambda y, *_: each(y.size, 4 + 17 * 4 + 16 * 12, 4, 16 * 2),
    "blur": lambda out, _: each(out.size // 4, 25 * 16, 16, 25 * 4 + 4),
    "erode": lambda _, __, w, h: each((3 * w - 2) * (3 * h - 2), 1, 0, 0) + each(w * h, 0, 1, 0),
    "heat3d": lambda _, __, n, *___: each(n**3, 4, 4, 0) + each((n - 2) ** 3, 28, 0, 9),
    "polynomial": lambda y, *_: each(y.size, 10 * 8, 4, 10 * 2),
    "julia": lambda turns, *_: each(turns.size, 0, 4, 6 + 3 + 7),  # with a limit of one turn
    "gather": lambda out, *_: each(out.size, 8, 4, 0),
    "naive_matmul": lambda c, a, *_: each(c.size, 8 * a.shape[1], 4, 2 * a.shape[1]),
    "resize": lambda out, *_: each(out.size, 16, 4, 3 * 2 + 3 * 4),
    "median": lambda _, __, w, h: each(w * h, 1, 1, 0) + each((w - 2) * (h - 2), 8, 0, 0),
    "interpolate": lambda grid, *_: each(grid.size, 64 * 12, 4, 64 * (2 + 5 + 3) + 1),
    "softmax": lambda out, *_: each(out.size, 12, 4, 1 + 3 + 3) - each(out.shape[1], 0, 0, 1),
    "string_lengths": lambda lengths, text, *_: (
        each(text.size, 1, 0, 0) + each(lengths.size, 4, 4, 0)
    ),
    "alpha_blend": lambda out, *_: each(out.size // 4, 8, 4, 0),
    "advect": lambda d, *_: each(d.size, 12 + 32, 4, 3 * 4 + 3 + 7 * 3),
    "rms_norm": lambda y, *_: each(y.size, 16, 4, 4) + each(len(y), 0, 0, 127 + 128 * 3),
    "gcd": lambda result, *_: each(result.size, 8, 4, 0),
    "triangle_areas": lambda areas, *_: each(areas.size, 3 * 16, 4, 6 + 9 + 6 + 1),
    "dct8x8": lambda out, *_: each(out.size, 1 + 16 * 4, 4, 1 + 16 * 2),
    "find_motif": lambda _, dna, motif, n, __, allowed: (
        each(motif_comparisons(dna, motif, allowed), 2, 0, 0) + each(n, 0, 4, 0)
    ),
    "disparity": lambda out, *_: each(out.size, 16 * 25 * 2, 1, 0),
    "column_stddev": lambda _, __, rows, columns: each(columns, 8 * rows, 4, 4 * rows + 3),
    "nearest": lambda score, *_: each(score.size, 48 * 16, 4, 48 * (2 + 3) + 4 * 2 + 1),
    # With a limit of one step, which no ray ends at.
    "ray_march": lambda depth, *_: each(depth.size, 0, 4, 2 * 2 + 9 + 3 + (3 + 6 + 3) + 1 + 1),
    "yuv_to_rgb": lambda rgb, *_: each(rgb.size // 3, 3, 3, 0),
    "divergence": lambda result, *_: each(result.size, 6 * 4, 4, 3 + 4),
    "calibrate": lambda _, x, xs, *__: (
        each(x.size, 7 * 4, 4, 3 + 3) + each(knot_comparisons(x, xs), 4, 0, 0)
    ),
    "edit_distance": lambda distances, *_: each(distances.size, 8 + 8 * 8, 4, 0),
}


def profile_of(name):
    args, global_size, local_size = WORKLOADS[name](SCALARS)
    if name in CHAOTIC:  # its later turns depend on rounding
        args = (*args[:-1], 1)
    kernel = clnb.compile(kernel_source(name))[name]
    return kernel.profile(*args, global_size=global_size, local_size=local_size), args


@pytest.mark.parametrize("name", WORKLOADS)
def test_the_totals_of_the_benchmarks_kernels(name):
    profile, args = profile_of(name)
    totals = profile.bytes_read, profile.bytes_written, profile.float_operations
    assert_array_equal(totals, BY_HAND[name](*args))
    assert_array_equal(args[0], WORKLOADS[name](SCALARS).args[0])


def test_each_line_of_a_reduction():
    profile, _ = profile_of("reduce")
    items, groups = SCALARS // 64, SCALARS // 64 // 256
    assert [row[:5] for row in profile.lines] == [
        (2, items, 0, 0, 0),
        (3, items, 0, 0, 0),
        (4, items * 65, 0, 0, 0),
        (5, items * 64, SCALARS * 4, 0, SCALARS),
        (6, items, 0, 0, 0),
        (7, items * 9, 0, 0, 0),
        (8, items * 8, 0, 0, 0),
        (9, items * 8, 0, 0, 0),
        (10, groups * 255, 0, 0, groups * 255),
        (12, items, 0, 0, 0),
        (13, groups, 0, groups * 4, 0),
    ]
    assert [(row.line, row.taken) for row in profile.branches] == [
        (4, items * 64),
        (7, items * 8),
        (9, groups * 255),
        (12, groups),
    ]
    assert {row.variable: row[2:4] for row in profile.traffic} == {
        "values": (SCALARS * 4, 0),
        "sums": (0, groups * 4),
    }


def test_a_helpers_lines_count_every_call():
    profile, _ = profile_of("black_scholes")
    assert profile.lines[0][:5] == (2, 2 * SCALARS, 0, 0, 8 * SCALARS)


def test_divergence_is_the_share_of_runs_in_a_split_sub_group():
    source = """kernel void k(global int* y) {
        int i = get_global_id(0);
        if (i & 1) y[i] = 1;
        if (i < 256) y[i] = 2;
        if (i < 256 && i & 1) y[i] = 3;
    }"""
    profile = clnb.compile(source).k.profile(np.zeros(512, np.int32), local_size=256)
    expected = [None, 1, 0, 1] if open_device().target.subgroups else [None] * 4
    assert [row.divergence for row in profile.lines] == expected


def test_a_component_counts_its_own_bytes():
    source = """kernel void k(global float4* p, global float3* q, constant uchar16* c, global float* y) {
        y[0] = p[0].x;
        p[1].zw += p[0].xx;
        y[1] = c[0].sf + c[0].lo.y;
        float4 whole = p[0];
        y[2] = whole.y + dot(q[0], q[0].zyx);
    }"""
    p, q = np.arange(8, dtype="f4").reshape(2, 4) + 1, np.ones((1, 4), "f4")
    args = p, q, np.arange(16, dtype="u1").reshape(1, 16), np.zeros(3, "f4")
    profile = clnb.compile(source).k.profile(*args, global_size=1)
    assert [row[2:4] for row in profile.lines] == [(4, 4), (12, 8), (2, 4), (16, 0), (28, 4)]


def test_a_built_in_s_read_counts_although_it_is_dropped():
    source = """kernel void k(global float* x, global half* h, read_only image2d_t image) {
        float3 v = vload3(0, x);
        float f = vload_half(0, h);
        float4 texel = read_imagef(image, (int2)(0));
    }"""
    args = np.ones(4, "f4"), np.ones(4, "f2"), np.ones((1, 1, 4), "f4")
    profile = clnb.compile(source).k.profile(*args, global_size=1)
    assert [row.bytes_read for row in profile.lines] == [12, 2, 16]


def test_counts_pass_32_bits():
    source = f"""kernel void k(global float16* y, int n) {{
        float16 v = y[0];
        for (int i = 0; i < n; i++) {{ {"(void)(v * v + v);" * 64} }}
    }}"""
    kernel = clnb.compile(source, "-w").k
    profile = kernel.profile(np.zeros(16, np.float32), 1024, global_size=4096, local_size=64)
    assert profile.float_operations == 4096 * 1024 * 64 * 32 > 1 << 32


def test_a_fault_is_raised():
    kernel = clnb.compile(kernel_source("saxpy")).saxpy
    with pytest.raises(clnb.KernelFault, match="y has 4 elements"):
        kernel.profile(np.ones(4, np.float32), np.ones(8, np.float32), 2, global_size=8)


def test_a_profile_has_a_roofline_and_a_text():
    profile, _ = profile_of("saxpy")
    roofline = profile.roofline
    assert roofline.intensity == pytest.approx(2 / 12)
    assert roofline.bytes_per_second == 12 * SCALARS / profile.seconds
    assert all(0 < peak < math.inf for peak in roofline[3:])
    assert profile.verdict in repr(profile)
    assert "y[i] += a * x[i];" in repr(profile)
    if "NVIDIA" in open_device().name:
        assert 4 <= profile.registers <= 255


@pytest.mark.parametrize(
    ("moved", "operations", "seconds", "start"),
    [
        (90, 10, 1, "Memory traffic limits it"),
        (10, 900, 1, "Arithmetic limits it"),
        (500, 900, 1, "Arithmetic limits it"),
        (500, 100, 1, "Reads and writes are its nearest limit"),
        (10, 10, 1, "Neither peak limits it"),
        (0, 0, 1, "Neither peak limits it"),
        (1, 1, 0, "The launch is too small"),
    ],
)
def test_the_verdict_names_the_nearer_peak(moved, operations, seconds, start):
    assert Roofline(moved, operations, seconds, 100, 1000, 0.01).verdict(10**6).startswith(start)


def test_a_launch_of_few_steps_is_too_small_however_long_it_took():
    assert Roofline(10, 10, 1, 100, 1000, 0.01).verdict(800).startswith("The launch is too small")


def test_rates_have_three_digits():
    texts = [rate_text(each, "B/s") for each in (0, 999.7, 3.456e9, 2e16)]
    assert texts == ["0 B/s", "1 kB/s", "3.46 GB/s", "20000 TB/s"]
