"""What the Code view says of a kernel's latest launch."""

import gc
import weakref

import ipywidgets
import numpy as np
import pytest
from notebook_tools import SAXPY, Page

import clnb
from clnb.runtime.launcher import latest_launch

LARGE = 1 << 20  # every device merges work-items from here on
WALK = """kernel void walk(global int* y, global const int* next) {
    size_t i = get_global_id(0);
    int at = next[i];
    while (at > 0)
        at = next[at];  // <script>
    y[i] = at;
}
"""


@pytest.fixture(autouse=True)
def close_widgets():
    yield
    ipywidgets.Widget.close_all()


@pytest.fixture
def build(request):
    """Equal sources share their record, so each test has a source of its own."""
    return lambda source, options="": clnb.compile(f"{source}// {request.node.name}", options)


def code(kernel):
    return clnb.inspect(kernel, "code")._page["data"]


def words(data):
    return " ".join(data["launch"]["sentences"])


def passes(data):
    return {step["name"]: step for step in data["passes"]}


def launch_saxpy(kernel, n, **launch):
    kernel(2.0, np.ones(n, np.float32), np.ones(n, np.float32), **launch)


def test_before_a_launch_nothing_is_claimed(build):
    saxpy = build(SAXPY).saxpy
    assert "Latest launch" not in repr(clnb.inspect(saxpy))
    assert "depends on the launch" in repr(clnb.inspect(saxpy, "code"))
    data = code(saxpy)
    assert "depends on the launch" in words(data)
    assert data["variant"] is None and not data["launch"]["rows"]


def test_a_proven_and_merged_launch(build):
    saxpy = build(SAXPY, "-merge-work-items=4").saxpy
    launch_saxpy(saxpy, 1024, local_size=128, check=True)
    data = code(saxpy)
    for expected in (
        "The range was 1,024, in groups of 128",
        "Merged 4 along x: -merge-work-items asks for it.",
        "8 groups of 32 invocations",
        "3 of 3 accesses",
        "ran as plain code",
    ):
        assert expected in words(data)
    assert not data["launch"]["rows"]
    assert passes(data["variant"])["merge_work_items"]["added"]
    assert "merge_work_items" not in passes(data)


def test_groups_that_clnb_chose(build):
    saxpy = build(SAXPY).saxpy
    launch_saxpy(saxpy, LARGE, local_size=64, check=False)
    text = words(code(saxpy))
    assert "in groups of 64" in text and "groups of 256 invocations" in text
    assert "clnb chose its own" in text and "was not checked" in text


def test_partial_groups_are_counted_apart(build):
    source = "kernel void k(global int* x) { x[get_global_id(0)] = get_local_size(0); }"
    kernel = build(source, "-cl-std=CL2.0 -merge-work-items=0").k
    kernel(np.zeros(10, np.int32), local_size=4)
    assert "2 groups of 4, and 1 group of 2 invocations" in words(code(kernel))


def test_lines_that_keep_a_test_or_a_poll(build):
    walk = build(WALK).walk
    walk(np.zeros(64, np.int32), np.zeros(64, np.int32), check=True)
    data = code(walk)
    assert "2 of 3 accesses in bounds, and 0 of 1 loop short" in words(data)
    assert "plain code" not in words(data)
    assert [row[:2] for row in data["launch"]["rows"]] == [("4", "poll"), ("5", "bounds test")]
    assert all(step["purpose"] for step in data["variant"]["passes"])
    bundle, _ = clnb.inspect(walk)._repr_mimebundle_()
    page = Page(bundle["text/html"])
    assert "// <script>" in page.text and "script" not in page.tags
    assert "bounds test" in bundle["text/plain"]


def test_a_trace_is_not_said_to_skip_accesses(build):
    saxpy = build(SAXPY).saxpy
    saxpy.trace(2.0, np.ones(8, np.float32), np.ones(8, np.float32))
    data = code(saxpy)
    assert "watches every access" in words(data) and "in bounds" not in words(data)
    assert [row[:2] for row in data["launch"]["rows"]] == [("3", "bounds test")]


def test_opening_the_view_again_shows_a_new_launch(build):
    saxpy = build(SAXPY).saxpy
    inspector = clnb.inspect(saxpy, "code")
    for n in (8, 16):
        launch_saxpy(saxpy, n)
        inspector.view = None
        inspector.view = "code"
        assert f"The range was {n}," in words(inspector._page["data"])


def test_a_repeat_makes_no_record_and_a_record_keeps_no_launcher(build):
    saxpy = build(SAXPY).saxpy
    x, y = (clnb.to_device(np.ones(8, np.float32)) for _ in "xy")
    saxpy(2.0, y, x).wait()
    record = latest_launch(saxpy._compilation, "saxpy")
    saxpy(2.0, y, x).wait()
    assert latest_launch(saxpy._compilation, "saxpy") is record
    launchers = weakref.ref(saxpy._launchers)
    del saxpy
    gc.collect()
    assert launchers() is None


@pytest.mark.parametrize("suffix", [".clnb", ".spv"])
def test_a_loaded_program_says_when_it_ran_the_stored_module(build, tmp_path, suffix):
    program, path = build(SAXPY), tmp_path / f"k{suffix}"
    if suffix == ".spv":
        path.write_bytes(program.spirv)
    else:
        program.save(path)
    saxpy = clnb.load(path).saxpy
    launch_saxpy(saxpy, 128, local_size=64, check=False)
    data = code(saxpy)
    assert "stored in the file" in words(data) and "2 groups of 64" in words(data)
    assert data["variant"] is None
    if suffix == ".clnb":
        launch_saxpy(saxpy, 128, check=True)
        data = code(saxpy)
        assert "3 of 3 accesses" in words(data) and "rule_out_merging" in passes(data["variant"])
