"""Merged work-items give what they would alone: results, text and faults."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from random_merging import RandomGroupKernel

import clnb
from clnb.runtime.devices import open_device
from clnb.runtime.launching import plans
from clnb.spirv.disassembler import disassemble


@pytest.fixture
def built(monkeypatch):
    """The executables that launches build. Any range counts as large enough to merge."""
    executables, build = [], plans._build

    def spy(*args):
        result = build(*args)
        executables.append(result.executable)
        return result

    monkeypatch.setattr(plans, "_build", spy)
    monkeypatch.setattr(plans, "_most_merged", lambda *_: 8)
    return executables


def compile_anew(source, options="", **keywords):
    """No kernel of an earlier test shares its pipelines."""
    compile_anew.count += 1
    return clnb.compile(source, f"{options} -DNUMBER={compile_anew.count}", **keywords)


compile_anew.count = 0


@pytest.mark.parametrize("seed", range(16))
def test_random_kernels_agree_with_their_models(seed, built):
    case = RandomGroupKernel(seed)
    for options, check in (
        ("-merge-work-items=4", True),
        ("-merge-work-items=3", False),
        ("", True),
    ):
        y = np.zeros(case.expected.shape, np.uint32)
        compile_anew(case.source, options, check=check).k(y, case.data, case.n, **case.sizes)
        assert_array_equal(y, case.expected, err_msg=f"{options}\n{case.source}")
    assert built[1].merging.startswith("Merged")


@pytest.mark.parametrize("check", [True, False])
@pytest.mark.parametrize("dtype", ["uchar", "short", "float", "double"])
@pytest.mark.parametrize(
    ("count", "local", "offset"), [(4096, 64, 0), (1001, 7, 0), (777, None, 3)]
)
def test_every_element_is_done_once_whatever_the_range(built, check, dtype, count, local, offset):
    source = f"""kernel void k(global {dtype}* y, global const {dtype}* x) {{
        size_t i = get_global_id(0); y[i] += x[i] + x[i + 1] + (get_global_size(0) == {count}); }}"""
    kernel = compile_anew(source, check=check).k
    x = (np.arange(count + offset + 9) % 50).astype(kernel.args[0].dtype)
    y = np.ones_like(x)
    kernel(y, x, global_size=count, local_size=local, global_offset=offset)
    expected, done = np.ones_like(x), slice(offset, offset + count)
    expected[done] += x[done] + x[1:][done] + 1
    assert_array_equal(y, expected)
    assert built[-1].merging.startswith("Merged")


@pytest.mark.parametrize("shape", [(137, 129), (256, 256), (131, 129, 3), (128, 128, 64)])
def test_a_regrouped_grid_is_covered_once(built, shape):
    source = """kernel void k(global int* y) {
        size_t row = get_global_id(2) * get_global_size(1) + get_global_id(1);
        y[row * get_global_size(0) + get_global_id(0)] += row + 1; }"""
    y = np.zeros((np.prod(shape[1:]), shape[0]), np.int32)
    compile_anew(source).k(y, global_size=shape, local_size=(1,) * len(shape))
    assert_array_equal(y.T, [np.arange(1, len(y) + 1)] * shape[0])
    assert np.prod(built[-1].tile) > 256


def test_neighbours_share_their_loads_and_make_them_wide(built):
    source = """kernel void k(global int* y, global const int* x) {
        int i = get_global_id(0); y[i] = x[i] + x[i + 4]; }"""
    x = np.arange(2052, dtype=np.int32)
    y = compile_anew(source).k(x[:2048].copy(), x, global_size=2048).outputs["y"]
    assert_array_equal(y, x[:-4] + x[4:])
    text, factor = disassemble(built[-1].spirv), built[-1].tile[0] // 256
    assert text.count("OpLoad %uint4") == factor // 4 + 1


def test_text_and_faults_stay_the_same(built, capsys):
    source = """kernel void k(global int* y, global const int* at) {
        int i = get_global_id(0); printf("%d,", i); y[at[i]] = 1; printf("%d;", (int)get_local_id(0)); }"""
    at, seen = np.array([0, 1, 2, 3, 4, 50, 6, 60, 70, 9, 10, 11, 12, 13, 14, 80], np.int32), []
    for factor in (0, 4):
        with pytest.raises(clnb.KernelFault) as raised:
            compile_anew(source, f"-merge-work-items={factor}").k(at * 0, at, local_size=8)
        seen.append((str(raised.value), capsys.readouterr().out))
    assert seen[0] == seen[1]
    assert "(5, 0, 0) wrote y[50], but y has 16 elements; 3 more" in seen[1][0]
    assert [each.merging[:6] for each in built] == ["Not me", "Merged"]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("y[i] = sub_group_reduce_add(1);", "sub-group"),
        ("while (atomic_xchg(y, i) < 0) {}", "wait for each other"),
        ("((volatile global int*)y)[i] = 1;", "wait for each other"),
        ("for (int k = 0; k < y[i]; k++) barrier(CLK_LOCAL_MEM_FENCE);", "before a barrier"),
    ],
)
def test_what_would_change_is_not_merged_even_if_asked(built, body, reason):
    source = f"kernel void k(global int* y) {{ int i = get_global_id(0); {body} }}"
    kernel = compile_anew(source, "-cl-std=CL3.0 -merge-work-items=4").k
    kernel(np.zeros(64, np.int32), local_size=64)
    assert built[-1].merging.startswith("Not merged")
    assert reason in built[-1].merging


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("LOOP sum += x[64 * k + i];", "Merged"),
        ("LOOP sum += x[64 * k + i]; LOOP y[64 * k + i] = x[64 * k + i] / sum;", "same array"),
        ("double d = i; LOOP d = d * d - 1; sum = d;", "loop of doubles"),
        ("double d = 0; LOOP d += x[64 * k + i]; sum = d;", "Merged"),
    ],
)
def test_a_gpu_merges_only_the_loops_that_gain(monkeypatch, built, body, reason):
    context = open_device()
    gpu = replace(context.target, may_be_lavapipe=False, flushes_doubles=False)
    monkeypatch.setattr(context, "target", gpu)
    loops = body.replace("LOOP", "\nfor (int k = 0; k < n; k++)")
    source = f"""kernel void k(global float* y, global const float* x, int n) {{
        int i = get_global_id(0); float sum = 0;
        {loops}
        y[i] = sum; }}"""
    compile_anew(source).k(np.zeros(256, np.float32), np.ones(256, np.float32), 4, global_size=64)
    assert reason in built[-1].merging


def test_an_exported_module_is_never_merged():
    source = "kernel void k(global int* y) { y[get_global_id(0)] = 1; }"
    assert clnb.compile(source, "-merge-work-items=4").spirv == clnb.compile(source).spirv


def test_a_store_that_changes_nothing_goes_and_the_others_stay(built):
    source = """typedef struct { int a, b, c; } S;
        kernel void k(global S* y, global int* z, int at) {
            S s = y[get_global_id(0)]; int old = z[0]; s.b += s.a;
            y[get_global_id(0)] = s; if (!get_global_id(0)) { z[at] = 7; z[0] = old; } }"""
    y, z = np.arange(30, dtype=np.int32).reshape(10, 3), np.array([5], np.int32)
    expected = y.copy()
    expected[:, 1] += y[:, 0]
    compile_anew(source).k(clnb.Raw(y), z, 0, global_size=10)
    assert_array_equal(y, expected)
    assert z[0] == 5


@pytest.mark.parametrize(
    "loop",
    [
        "while (k < n && x[k] != i) sum = 3 * sum + k++;",
        "for (; k < n; k++) { if (x[k] == i) break; sum = 3 * sum + k; }",
        "for (; x[k] != i; sum = 3 * sum + k++) if (!(k < n)) break;",
        "for (; k < n; k++) { if (x[k] == i) { y[i] = sum + k; return; } sum = 3 * sum + k; }",
    ],
)
@pytest.mark.parametrize("check", [True, False])
def test_an_unrolled_loop_that_data_ends_stops_at_the_same_turn(monkeypatch, built, loop, check):
    context = open_device()
    monkeypatch.setattr(context, "target", replace(context.target, may_be_lavapipe=False))
    source = f"""kernel void k(global uint* y, global const uchar* x, int n) {{
        int i = get_global_id(0), k = 0; uint sum = 0; {loop} y[i] = sum + k; }}"""
    kernel, x = compile_anew(source, check=check).k, np.arange(64, dtype=np.uint8)
    for n in (-1, 7, 8, 43):
        ends = [max(min(i, n), 0) for i in range(50)]
        expected = [(sum(k * 3 ** (e - 1 - k) for k in range(e)) + e) % 2**32 for e in ends]
        assert_array_equal(
            kernel(np.zeros(50, np.uint32), x, n, global_size=50).outputs["y"], expected
        )
    assert check or disassemble(built[-1].spirv).count("OpLoad %uchar") > 8


@pytest.mark.parametrize("index", ["int", "size_t"])
@pytest.mark.parametrize(
    "loop",
    [
        "while (x[k] != 255) sum += x[k++];",
        "for (; k < end; k++) sum += x[k];",
        "for (; k < end; k++) { if (sum == ~0u) break; sum += x[k]; }",
        "do sum += x[k]; while (++k != end);",
    ],
)
def test_an_unrolled_loop_finds_its_first_fault_in_any_turn(monkeypatch, built, loop, index):
    context = open_device()
    monkeypatch.setattr(context, "target", replace(context.target, may_be_lavapipe=False))
    monkeypatch.setattr(plans, "_most_merged", lambda *_: 1)
    source = f"""kernel void k(global uint* y, global const uchar* x, global int* limits) {{
        {index} k = limits[0], end = limits[1]; uint sum = 0;
        {loop}
        y[0] = sum; }}"""
    kernel, y = compile_anew(source, check=True).k, np.zeros(1, np.uint32)
    for length in (*range(3, 38), 1024, 1026, 2051):
        x = np.append(np.arange(length) % 200, 255).astype(np.uint8)
        kernel(y, x, np.int32([2, length]), global_size=1)
        assert y[0] == x[2:-1].sum()
        with pytest.raises(clnb.KernelFault) as caught:
            kernel(y, x[:-1], np.int32([2, length + 20]), global_size=1)
        assert (caught.value.line, caught.value.index) == (3, length)
    assert disassemble(built[-1].spirv).count("OpLoad %uchar") > 2


@pytest.mark.parametrize("check", [True, False])
def test_a_loop_that_is_unrolled_for_a_gpu_takes_each_turn_once(monkeypatch, check):
    context = open_device()
    monkeypatch.setattr(context, "target", replace(context.target, may_be_lavapipe=False))
    source = """kernel void k(global uint* y, global const uint* x, int n) {
        int i = get_global_id(0); uint sum = 0, last = 1;
        for (int k = i; k < n; k++) { uint old = sum; sum = 3 * last + x[k]; last = old; }
        y[i] = sum; }"""
    x, expected = np.arange(50, dtype=np.uint32), []
    for first in range(60):
        total, last = 0, 1
        for value in range(first, 50):
            total, last = (3 * last + value) % 2**32, total
        expected.append(total)
    y = compile_anew(source, check=check).k(np.zeros(60, np.uint32), x, 50, global_size=60)
    assert_array_equal(y.outputs["y"], expected)
