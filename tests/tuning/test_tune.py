import io
import itertools
import re
import sys
from pathlib import Path

import numpy as np
import pytest

import clnb

ROOT = Path(__file__).parents[2]
ADD = """
#if STEP < 0
#error no <b>negative</b> steps
#endif
kernel void add(global TYPE* x) { x[get_global_id(0) + SHIFT] += STEP; }
"""


def tune_add(x, space, **keywords):
    defaults = {"TYPE": "float" if x.dtype.kind == "f" else "int", "SHIFT": 0, "STEP": 1}
    options = [f"-D{name}={value}" for name, value in defaults.items() if name not in space]
    return clnb.tune(ADD, "add", [x], space, options=options, **keywords)


def problems(tuning, name):
    return {row.values[name]: row.problem for row in tuning.table}


@pytest.mark.parametrize("place", [np.array, clnb.to_device])
def test_every_combination_is_timed_and_the_arguments_keep_their_contents(place):
    x = place(np.arange(64, dtype=np.int32))
    tuning = tune_add(x, {"local_size": [4, (8,)], "STEP": [True, "(3 - 2)"]})
    tried = {(row.values["STEP"], row.values["local_size"]) for row in tuning.table}
    assert tried == set(itertools.product([True, "(3 - 2)"], [4, (8,)]))
    times = [row.seconds for row in tuning.table]
    assert times == sorted(times)
    assert tuning.best == tuning.table[0].values
    assert np.asarray(x).tolist() == list(range(64))


def test_failures_are_recorded_and_most_combinations_decide_what_is_right():
    steps = [-1, 2, 1, "2 / 2"]
    tuning = tune_add(np.full(8, 10**9, np.int32), {"STEP": steps, "local_size": [3, 4]})
    found = {tuple(row.values.values()): row.problem for row in tuning.table}
    assert tuning.best["STEP"] in (1, "2 / 2")
    assert re.match("CompileError: .*:3:2: error: no <b>negative", found[-1, 4])
    assert found[1, 3].startswith("ArgumentError")
    assert (
        found[2, 4]
        == "'x' differs from that of STEP=1, local_size=4: [0] is 1000000002, not 1000000001"
    )
    assert [row.seconds for row in tuning.table[2:]] == [None] * 6


@pytest.mark.parametrize("place", [np.array, clnb.to_device])
def test_an_overrun_is_left_out_even_if_it_comes_first(place):
    tuning = tune_add(place(np.zeros(8, np.int32)), {"SHIFT": [1, 0]})
    assert tuning.best == {"SHIFT": 0}
    assert problems(tuning, "SHIFT")[1].startswith("KernelFault")


@pytest.mark.parametrize(("tolerance", "kept"), [(0, 1), (1e-4, 2), (0.1, 3)])
def test_floats_may_differ_by_the_tolerance(tolerance, kept):
    # One sum cancels, and the huge one must not loosen the comparison of the others.
    x = np.array([-1, 0, 0, 0, 1e30, np.nan, np.inf], np.float32)
    source = "kernel void add(global float* x) { x[get_global_id(0)] += STEP; }"
    steps = ["1.0f", "1.00001f", "1.01f", "NAN"]
    tuning = clnb.tune(
        source, "add", [x], {"STEP": steps}, tolerance=tolerance, expected={"x": x + 1}
    )
    assert {row.values["STEP"] for row in tuning.table if not row.problem} == set(steps[:kept])


def test_sizes_and_arguments_may_follow_the_combination():
    source = """kernel void sum(global const int* x, local int* part, global int* total) {
        part[get_local_id(0)] = x[get_global_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (get_local_id(0) == 0) for (int i = 0; i < GROUP; i++) atomic_add(total, part[i]);
    }"""
    args = [np.arange(32, dtype=np.int32), lambda values: clnb.Local(values["GROUP"], np.int32)]
    launch = {"total": np.zeros(1, np.int32), "global_size": 32, "local_size": lambda v: v["GROUP"]}
    tuning = clnb.tune(source, "sum", args, {"GROUP": [4, 16]}, **launch)
    assert problems(tuning, "GROUP") == {4: "", 16: ""}


def test_an_array_passed_twice_stays_one_buffer():
    source = "kernel void f(global int* a, global const int* b) { a[0] = 5; a[0] = VALUE; }"
    x = np.zeros(1, np.int32)
    tuning = clnb.tune(source, "f", [x, x[:]], {"VALUE": ["5", "b[0]"]})
    assert problems(tuning, "VALUE") == {"5": "", "b[0]": ""}


def test_a_combination_that_writes_nothing_differs():
    source = "kernel void f(global int* x) {\n#if ON\nx[0] = 1;\n#endif\n}"
    tuning = clnb.tune(source, "f", [np.zeros(1, np.int32)], {"ON": [0, 1, 2]})
    assert problems(tuning, "ON")[0].endswith("[0] is 0, not 1")


def test_structs_images_and_raw_bytes_are_compared():
    source = """typedef struct { char tag; float value; } item;
    kernel void f(global item* items, write_only image2d_t picture, global int* raw) {
        items[0].value = WRONG == 1;
        write_imagef(picture, (int2)0, (float4)(WRONG != 2));
        raw[0] = WRONG != 3;
    }"""
    items = np.zeros(1, np.dtype([("tag", "i1"), ("value", "f4")], align=True))
    picture = clnb.to_device(clnb.Image(np.zeros((1, 1, 4), np.uint8), normalized=True))
    raw = np.zeros(4, np.uint8)
    tuning = clnb.tune(
        source, "f", [items, picture, clnb.Raw(raw)], {"WRONG": range(5)}, global_size=1
    )
    found = problems(tuning, "WRONG")
    assert [found[each].split(" ")[0] for each in range(4)] == ["", "'items'", "'picture'", "'raw'"]
    assert "in .value" in found[1]
    assert not picture.get().any() and not raw.any()


def test_the_error_gives_the_causes_when_nothing_works():
    with pytest.raises(
        clnb.ClnbError, match=r"No combination.*\nWith STEP=-1 and 1 more: .*negative"
    ):
        tune_add(np.zeros(4, np.int32), {"STEP": [-1, -2]})


@pytest.mark.parametrize(
    ("space", "keywords", "words"),
    [
        ({"A": range(10**30)}, {}, "over 1,000"),
        ({name: range(10) for name in "ABCDEFGHIJKL"}, {}, "over 1,000"),
        ({"A": []}, {}, "one value or more"),
        ({"A": "16"}, {}, "one value or more"),
        ({"A": 16}, {}, "one value or more"),
        ({"-DA": [1]}, {}, "not a macro name"),
        (["A"], {}, "takes a dict"),
        ({"global_size": [4]}, {}, "as a function"),
        ({"local_size": [4]}, {"local_size": 4}, "both"),
        ({"STEP": [None]}, {}, "cannot be a macro"),
        ({}, {"expected": np.ones(4)}, "takes a dict"),
        ({}, {"expected": {"x": None}}, "takes numbers"),
        ({}, {"expected": {"y": 1}}, "names 'y'.*arrays are x"),
        ({"STEPS": [1, 2]}, {}, "STEPS changes nothing.*spelling"),
        ({}, {"tolerance": float("nan")}, "tolerance"),
    ],
)
def test_a_wrong_call_is_refused(space, keywords, words):
    with pytest.raises(clnb.ArgumentError, match=words):
        tune_add(np.zeros(4, np.int32), space, **keywords)


def test_a_split_has_no_winner_but_for_expected():
    x, space = np.zeros(4, np.int32), {"STEP": [1, 2], "local_size": [2, 4]}
    with pytest.raises(clnb.ClnbError, match=r"split.*STEP=2.*is 2, not 1.*expected="):
        tune_add(x, space)
    assert tune_add(x, space, expected={"x": [2, 2, 2, 2]}).best["STEP"] == 2
    with pytest.raises(clnb.ClnbError, match=r"No combination.*\n.*is 1, not 3"):
        tune_add(x, space, expected={"x": 3})


@pytest.mark.parametrize(
    ("dtype", "near", "far"), [("f2", 3e-3, 0.1), ("f4", 1e-6, 3e-3), ("f8", 1e-12, 1e-6)]
)
def test_the_tolerance_follows_the_type(dtype, near, far):
    source = """#pragma OPENCL EXTENSION cl_khr_fp16 : enable
    kernel void f(global T* x) { x[0] = 1 + ERROR; }"""
    space, more = {"ERROR": [far, near, 0]}, {"defines": {"T": np.dtype(dtype)}}
    for expected in (None, {"x": [1.0]}):
        tuning = clnb.tune(source, "f", [np.zeros(1, dtype)], space, expected=expected, **more)
        assert {row.values["ERROR"] for row in tuning.table if row.problem} == {far}


def test_a_macro_must_change_the_code_or_the_launch():
    source = """#define TILE 4
    kernel void f(global int* x) { for (int i = get_global_id(0); i < 8; i += get_global_size(0)) x[i] = TILE; }"""
    x = np.zeros(8, np.int32)
    with pytest.raises(clnb.ArgumentError, match=r"TILE changes nothing.*#define of it"):
        clnb.tune(source, "f", [x], {"TILE": [1, 2]})
    other = "kernel void g(global int* x) { local int t[SIZE]; t[*x] = 1; *x = t[1]; }"
    with pytest.raises(clnb.ArgumentError, match="SIZE changes nothing: it changes other kernels"):
        clnb.tune(source + other, "f", [x], {"SIZE": [2, 16]})
    tuning = clnb.tune(source, "f", [x], {"ITEMS": [1, 2]}, global_size=lambda v: v["ITEMS"])
    assert problems(tuning, "ITEMS") == {1: "", 2: ""}


def test_a_kernel_stands_for_its_source_name_and_options(tmp_path):
    program = clnb.compile(ADD, "-DTYPE=int -DSHIFT=0 -DSTEP=9 -Werror -cl-kernel-arg-info")
    program.save(tmp_path / "add.clnb")
    (tmp_path / "add.spv").write_bytes(program.spirv)
    x = np.zeros(4, np.int32)
    for kernel in (program.add, clnb.load(tmp_path / "add.clnb").add):
        assert clnb.tune(kernel, [x], {"STEP": [1, 2]}, expected={"x": 2}).best == {"STEP": 2}
    module = clnb.load(tmp_path / "add.spv").add
    assert (
        len(clnb.tune(module, args=[x], space={"local_size": [2, 4]}, expected={"x": 9}).table) == 2
    )
    with pytest.raises(clnb.ArgumentError, match="only its local_size"):
        clnb.tune(module, [x], space={"STEP": [1]})


def test_views_keep_their_axes_in_the_copies():
    source = "kernel void f(global int* y, global const int* x) { y[get_global_id(0)] = x[get_global_id(0)] + get_global_id(0); }"
    grid, order = np.zeros((2, 3), np.int32), np.arange(6).reshape(2, 3)
    for args, right in (([clnb.Raw(grid.T), grid], order.T), ([grid.ravel(), grid], order)):
        assert not clnb.tune(source, "f", args, {}, expected={"y": right}).table[0].problem
    assert not grid.any()


def test_user_text_stays_text():
    tuning = tune_add(np.zeros(4, np.int32), {"STEP": ["1/*<i>*/", -1]})
    assert repr(tuning).startswith("Best: STEP=1/*<i>*/\nSTEP ")
    for html in (tuning._repr_html_(), tuning.table._repr_html_()):
        assert "&lt;i&gt;" in html and "&lt;b&gt;negative" in html
        assert "<i>" not in html and "<b>negative" not in html


@pytest.mark.parametrize("is_terminal", [True, False])
def test_only_a_terminal_gets_a_progress_bar(monkeypatch, is_terminal):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stream)
    tune_add(np.zeros(4, np.int32), {"local_size": [2, 4]})
    assert bool(re.search(r"Tuning add: .* 0/2", stream.getvalue())) == is_terminal


def test_the_example_in_the_manual_runs():
    (example,) = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/tuning.md").read_text(), re.DOTALL
    )
    names = {}
    exec(example, names)
    assert (names["x"] == 2).all()


@pytest.mark.parametrize(
    ("rows", "columns", "depth", "item"), [(16, 32, 8, (2, 8)), (32, 16, 16, (4, 4))]
)
def test_the_register_tiled_matmul(rows, columns, depth, item):
    options = f"-DTILE_ROWS={rows} -DTILE_COLUMNS={columns} -DTILE_DEPTH={depth} -DITEM_ROWS={item[0]} -DITEM_COLUMNS={item[1]}"
    program = clnb.compile(ROOT / "clnb/commands/kernels/register_matmul.cl", options)
    a, b = np.random.default_rng(0).integers(-9, 9, (2, 64, 64)).astype(np.float32)
    c = np.full_like(a, np.nan)
    program["register_matmul"](c, a, b, 64, global_size=(64 // item[1], 64 // item[0]))
    assert np.array_equal(c, a @ b)
