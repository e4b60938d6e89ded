"""Traces of kernels whose accesses and costs can be worked out on paper."""

from collections import Counter

import numpy as np
import pytest

import clnb
from clnb.runtime.instruments import decoders

TRANSPOSE = """kernel void transpose(global float* out, global const float* in, int n) {
    local float tile[32][32 + PAD];
    int x = get_local_id(0), y = get_local_id(1);
    int left = get_group_id(0) * 32, top = get_group_id(1) * 32;
    for (int j = y; j < 32; j += 4) tile[j][x] = in[(top + j) * n + left + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int j = y; j < 32; j += 4) out[(left + j) * n + top + x] = tile[x][j];
}"""
REDUCE = """kernel void reduce(global int* total, global const int* in, local int* part) {
    int i = get_local_id(0);
    part[i] = in[get_global_id(0)];
    for (int step = 1; step < 128; step *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        int at = 2 * step * i;
        if (at < 128) part[at] += part[at + step];
    }
    if (i == 0) atomic_add(total, part[0]);
}"""


def kernel_of(body, type="float"):
    head = f"kernel void k(global {type}* g, local {type}* l)"
    return clnb.compile(f"{head} {{ int i = get_local_id(0); {body} }}").k


def trace_of(body, type="float", global_size=64, local_size=64, **launch):
    data = clnb.Raw(np.zeros(1 << 14, np.float32))
    sizes = {"global_size": global_size, "local_size": local_size}
    return kernel_of(body, type).trace(data, clnb.Local(8192), **sizes, **launch)


def costs(trace):
    return {
        (row.line, row.variable, row.action): (row.requests, row.cost, row.least_cost, row.problem)
        for row in trace.lines
    }


def reduction():
    total, values = np.zeros(1, np.int32), np.arange(256, dtype=np.int32)
    kernel = clnb.compile(REDUCE).reduce
    trace = kernel.trace(total, values, clnb.Local(512), global_size=256, local_size=128)
    assert total == values.sum()
    return trace


def test_a_copy_is_recorded_access_by_access():
    source = """constant short w[2] = {1, 2};
    kernel void copy(global float* y, global const float* x) {
        int i = get_global_id(0), spare[2] = {i, 1};
        float value = x[2 * i];
        y[i] = value * w[i & 1] + spare[i & 1];
    }"""
    y, x = np.zeros(8, np.float32), np.zeros(16, np.float32)
    trace = clnb.compile(source).copy.trace(y, x, global_size=4, local_size=2, global_offset=3)
    assert trace.accesses["global_id"].tolist() == [[i, 0, 0] for i in (3, 4, 5, 6) for _ in "xwy"]
    assert trace.accesses[list(trace.accesses.dtype.names[1:])][-3:].tolist() == [
        (1, 1, 0, 4, "x", "global", "read", 12, 48, 4),
        (1, 1, 0, 5, "w", "constant", "read", 0, 0, 2),
        (1, 1, 0, 5, "y", "global", "write", 6, 24, 4),
    ]
    assert trace.counts == {"global": (4, 4, 0), "constant": (4, 0, 0), "local": (0, 0, 0)}
    assert costs(trace)[5, "w", "read"] == (0, 0, 0, "")
    assert (trace.total, trace.is_cut) == (12, False)


@pytest.mark.parametrize(
    ("type", "index", "sectors", "least"),
    [
        ("float", "i", 4, 4),
        ("float", "i ^ 21", 4, 4),
        ("float", "0", 1, 1),
        ("float", "i + 1", 5, 4),
        ("float", "2 * i", 8, 4),
        ("float", "100 * i", 32, 4),
        ("uchar", "i", 1, 1),
        ("float4", "i", 16, 16),
        ("float16", "2 * i", 64, 64),
    ],
)
def test_sectors_of_a_global_request(type, index, sectors, least):
    expected = 2, 2 * sectors, 2 * least, "uncoalesced" * (sectors > least)
    assert costs(trace_of(f"g[{index}] = 1;", type)) == {(1, "g", "write"): expected}


@pytest.mark.parametrize(
    ("type", "access", "turns", "least"),
    [
        ("int", "g[i] = l[i]", 1, 1),
        ("int", "g[i] = l[5]", 1, 1),
        ("int", "g[i] = l[3 * i]", 1, 1),
        ("int", "g[i] = l[2 * i]", 2, 1),
        ("int", "g[i] = l[32 * (i % 4)]", 4, 1),
        ("uchar", "g[i] = l[i]", 1, 1),
        ("float4", "g[i] = l[i]", 4, 4),
        ("float4", "g[i] = l[2 * i]", 8, 4),
        ("int", "atomic_inc(l + i)", 1, 1),
        ("int", "atomic_inc(l + 5)", 32, 1),
    ],
)
def test_turns_of_a_local_request(type, access, turns, least):
    found = [v for (_, name, _), v in costs(trace_of(f"{access};", type)).items() if name == "l"]
    assert found == [(2, 2 * turns, 2 * least, "bank conflict" * (turns > least))]


@pytest.mark.parametrize(("pad", "turns", "problem"), [(0, 32, "bank conflict"), (1, 1, "")])
def test_padding_rids_a_transpose_of_its_conflicts(pad, turns, problem):
    matrix = np.arange(64 * 64, dtype=np.float32).reshape(64, 64)
    out, kernel = np.zeros_like(matrix), clnb.compile(TRANSPOSE, f"-DPAD={pad}").transpose
    trace = kernel.trace(out, matrix, 64, global_size=(64, 8), local_size=(32, 4))
    assert np.array_equal(out, matrix.T)
    assert costs(trace) == {
        (5, "in", "read"): (128, 512, 512, ""),
        (5, "tile", "write"): (128, 128, 128, ""),
        (7, "tile", "read"): (128, 128 * turns, 128, problem),
        (7, "out", "write"): (128, 512, 512, ""),
    }
    assert set(trace.accesses[["line", "phase"]].tolist()) == {(5, 0), (7, 1)}
    assert ("32 turns a request, where 1 would do  bank conflict" in repr(trace)) == (not pad)


def test_a_reduction_halves_with_each_phase():
    trace = reduction()
    writes = trace.accesses[(trace.accesses["action"] == "write") & (trace.accesses["group"] == 1)]
    assert Counter(writes["phase"].tolist()) == {phase: 128 >> phase for phase in range(8)}
    assert trace.counts["global"] == (256, 0, 2)
    assert trace.counts["local"] == (2 * (2 * 127 + 1), 2 * (128 + 127), 0)
    # In a group: two warps of 2 turns, then one of 4, 4, 4, 4, 2 and 1.
    assert costs(trace)[7, "part", "write"] == (2 * 8, 2 * 23, 2 * 8, "bank conflict")


def test_warps_follow_the_shape_of_a_smaller_last_group():
    source = "kernel void k(global int* g) { g[get_global_id(1) * 40 + get_global_id(0)] = 1; }"
    kernel = clnb.compile(source, "-cl-std=CL2.0").k
    trace = kernel.trace(np.zeros(160, np.int32), global_size=(40, 4), local_size=(32, 4))
    assert trace.accesses["local_id"][trace.accesses["group"] == 1].tolist() == list(range(32))
    assert costs(trace) == {(1, "g", "write"): (5, 20, 20, "")}


def test_a_cut_trace_says_so_and_judges_only_whole_requests(monkeypatch):
    # A whole warp is coalesced, but its first few work-items are not.
    body = "for (int n = 0; n < 8; n++) g[n * 64 + i / 32 * 32 + i % 4 * 8 + i % 32 / 4] = 1;"
    monkeypatch.setattr(decoders, "MAX_TRACED_ACCESSES", 403)
    trace = trace_of(body)
    assert (len(trace.accesses), trace.total, trace.is_cut) == (403, 512, True)
    whole = list(Counter((trace.accesses["index"] // 32).tolist()).values()).count(32)
    assert costs(trace) == {(1, "g", "write"): (whole, 4 * whole, 4 * whole, "")}
    assert "cut: it has 403 of the launch's 512 accesses" in repr(trace)


def test_a_cut_trace_judges_part_of_a_warp_once_its_phase_is_over(monkeypatch):
    monkeypatch.setattr(decoders, "MAX_TRACED_ACCESSES", 7)
    trace = trace_of("if (i < 4) l[32 * i] = 1; barrier(CLK_LOCAL_MEM_FENCE); g[9 * i] = 1;")
    assert costs(trace) == {
        (1, "l", "write"): (1, 4, 1, "bank conflict"),
        (1, "g", "write"): (0, 0, 0, ""),
    }


def test_a_kernel_with_no_accesses_has_an_empty_trace():
    trace = trace_of("")
    assert (len(trace.accesses), trace.lines, trace.counts["global"]) == (0, (), (0, 0, 0))
    assert "Private memory and images are not recorded" in repr(trace)


def test_a_traced_launch_is_checked():
    with pytest.raises(clnb.KernelFault, match=r"wrote g\[-1\]"):
        trace_of("g[i - 1] = 1;")
