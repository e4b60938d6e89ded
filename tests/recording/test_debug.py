import numpy as np
import pytest
from numpy.testing import assert_array_equal

import clnb

SOURCE = """typedef struct { int count; float2 at; } Body;
float twice(float x) {
    float doubled = x * 2;
    return doubled;
}
kernel void k(global float* y, int n) {
    int i = get_global_id(0);
    float sum = 0;
    for (int j = 0; j < n; j++)
        sum += twice(y[i]);
    if (i & 1)
        sum = -sum;
    float4 v = (float4)(1, 2, 3, i);
    v.y = 7;
    Body body = {1, v.zw};
    body.count = i;
    int table[3] = {4, 5, 6};
    table[i % 3] = 0;
    global float* p = y + i;
    int unused = 9;
    *p = sum;
}"""


@pytest.fixture(scope="module")
def kernel():
    return clnb.compile(SOURCE).k


def values(recording, name, **item):
    return [(row.line, row.value.tolist()) for row in recording.history(name, **item)]


def test_histories_have_each_value_with_its_line_and_type(kernel):
    y = np.arange(64, dtype=np.float32)
    recording = kernel.debug(y, 2, item=37, local_size=16)
    assert recording.fault is None
    assert_array_equal(y, np.arange(64))
    assert values(recording, "sum") == [(8, 0), (10, 74), (10, 148), (12, -148)]
    assert values(recording, "sum", item=32) == [(8, 0), (10, 64), (10, 128)]
    assert values(recording, "j") == [(9, 0), (9, 1), (9, 2)]
    assert values(recording, "doubled") == [(3, 74)] * 2
    assert values(recording, "v") == [(13, [1, 2, 3, 37]), (14, [1, 7, 3, 37])]
    assert values(recording, "table") == [(17, [4, 5, 6]), (18, [4, 0, 6])]
    assert values(recording, "unused") == [(20, 9)]
    assert type(recording.history("sum")[0].value) is np.float32
    first, second = (row.value for row in recording.history("body"))
    assert (first["count"], second["count"], second["at"].tolist()) == (1, 37, [3, 37])
    assert "y + 37" in repr(recording.history("p"))


def test_the_path_is_the_lines_that_ran(kernel):
    recording = kernel.debug(np.ones(8, np.float32), 1, item=1)
    assert recording.path() == [7, 8, 9, 10, 3, 4, 9, 11, 12, *range(13, 22)]
    assert 12 not in recording.path(item=2)


def test_a_do_loop_runs_its_first_line_once_a_turn():
    source = "kernel void k(int n) {\ndo { n--;\n} while (n);\n}"
    assert clnb.compile(source).k.debug(2).path() == [2, 3, 2, 3]


def test_pointers_in_structs_and_arrays_are_placed():
    source = """typedef struct { global float* p; int* q; } Pair;
    kernel void k(global float* y, int n) {
        int own[2] = {1, 2};
        Pair pair = {y + 2, own + n};
        global float* rows[2] = {0, y};
        pair.p++;
        int* literal = (private int[]){4, 5};
        *rows[n] = *pair.p + *pair.q + literal[n];
    }"""
    recording = clnb.compile(source).k.debug(np.ones(4, np.float32), 1, global_size=1)
    assert values(recording, "pair") == [(4, ("y + 2", "own + 1")), (6, ("y + 3", "own + 1"))]
    assert values(recording, "rows") == [(5, ["null", "y"])]
    assert recording.history("literal")[0].value == "(unnamed)"


def test_a_sampler_s_declaration_is_no_step():
    source = """constant sampler_t s = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
    kernel void k(read_only image2d_t image) {
        float4 texel = read_imagef(image, s, (int2)(0));
    }"""
    assert clnb.compile(source).k.debug(np.ones((1, 1), np.float32), global_size=1).path() == [3]


def test_any_group_of_a_large_range_with_an_offset():
    source = "kernel void k() {\nint at = get_global_id(1) * 10000 + get_global_id(0);\n}"
    sizes = {"global_size": (1001, 1000), "local_size": (8, 4), "global_offset": (5, 7)}
    recording = clnb.compile(source, "-cl-std=CL2.0").k.debug(item=(1005, 1006), **sizes)
    assert values(recording, "at") == [(2, 10_061_005)]
    assert recording.items == [(1005, y, 0) for y in range(1003, 1007)]


def test_what_was_not_recorded_is_refused_by_name(kernel):
    y = np.ones(64, np.float32)
    with pytest.raises(clnb.ArgumentError, match="64"):
        kernel.debug(y, 1, item=64)
    recording = kernel.debug(y, 1, local_size=16)
    with pytest.raises(clnb.ArgumentError, match="work-items 0 to 15"):
        recording.path(item=16)
    with pytest.raises(clnb.ArgumentError, match=r"no variable 'summ'.*sum"):
        recording.history("summ")


@pytest.mark.parametrize("place", [np.array, clnb.to_device])
def test_a_fault_is_kept_and_the_recording_runs_up_to_it(kernel, place):
    y = place(np.ones(8, np.float32))
    recording = kernel.debug(y, 3, item=9, global_size=16)
    assert (recording.fault.kind, recording.fault.line) == ("out_of_bounds", 10)
    assert recording.path()[:4] == [7, 8, 9, 10]
    clnb.finish()
    assert_array_equal(np.asarray(y), 1)


def test_the_call_that_a_fault_offers_opens_its_work_item(kernel):
    y = np.ones(8, np.float32)
    with pytest.raises(clnb.KernelFault) as raised:
        kernel(y, 3, global_size=16)
    (call,) = (line[7:] for line in str(raised.value).split("\n") if line.startswith("debug: "))
    assert eval(call, {"k": kernel, "y": y, "n": 3}).item == raised.value.global_id


def test_a_long_recording_says_where_it_was_cut():
    source = "kernel void k(int n) {\nint s = 0;\nfor (int j = 0; j < n; j++)\ns += j;\n}"
    recording = clnb.compile(source, "-w").k.debug(5000, global_size=1024, local_size=1024)
    assert not recording.is_cut()
    assert recording.history("s")[-1].value == 5000 * 4999 // 2
    assert "With item=1 it has more room" in recording.cut_notice(item=1)
    sums = [row.value for row in recording.history("s", item=1)]
    assert_array_equal(sums[1:], np.cumsum(np.arange(len(sums) - 1)))


def test_local_memory_at_each_barrier():
    source = """kernel void k(global int* y, local int* part) {
        int l = get_local_id(0);
        part[l] = y[get_global_id(0)];
        for (int half_way = 2; half_way; half_way /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            if (l < half_way) part[l] += part[l + half_way];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }"""
    args = np.arange(8, dtype=np.int32), clnb.Local(4, np.int32)
    recording = clnb.compile(source).k.debug(*args, item=5, local_size=4)
    (memory,) = recording.local_memories()
    parts = [recording.local_contents(memory, phase).value.tolist() for phase in (1, 2, 3)]
    assert parts == [[4, 5, 6, 7], [10, 12, 6, 7], [22, 12, 6, 7]]


def test_debugging_leaves_the_plain_launch_as_it_was():
    program = clnb.compile(SOURCE)
    module, y = program.spirv, np.ones(4, np.float32)
    program.k.debug(y, 1)
    program.k.profile(y, 1)
    program.k(y, 1)
    assert_array_equal(y, [2, -2, 2, -2])
    assert program.spirv == module
