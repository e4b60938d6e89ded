"""The data, the traits and the static form of a trace's widget, without a browser."""

import json

import ipywidgets
import numpy as np
import pytest
import traitlets
from notebook_tools import SAXPY, TRANSPOSE, Page

import clnb


@pytest.fixture(autouse=True)
def close_widgets():
    yield
    ipywidgets.Widget.close_all()


@pytest.fixture(scope="module")
def trace():
    matrix, kernel = np.zeros((32, 32), np.float32), clnb.compile(TRANSPOSE).transpose
    return kernel.trace(matrix.copy(), matrix, 32, global_size=(32, 32), local_size=(16, 16))


def drawn(viewer):
    rows = viewer._outline["rows"]
    return [(rows[each["row"]]["variable"], each["cost"]) for each in viewer._page["requests"]]


def test_it_opens_on_the_first_problem_and_follows_its_traits(trace):
    viewer = clnb.inspect(trace)
    assert (viewer.group, viewer.phase, viewer.warp) == (0, 1, 0)
    assert drawn(viewer) == [("tile", 8), ("out", 4)]
    viewer.set_state({"group": 1, "phase": 0, "warp": None})
    assert drawn(viewer) == [("in", 4), ("tile", 1)] * 8
    assert viewer._page["origin"] == [16, 0, 0]
    assert viewer._page["requests"][0]["offsets"][15:17] == [4 * 31, 4 * 48]


@pytest.mark.parametrize(("name", "value"), [("group", 4), ("phase", -1), ("warp", 8)])
def test_a_place_outside_the_launch_is_refused(trace, name, value):
    with pytest.raises(traitlets.TraitError, match=f"{name} takes 0 to"):
        setattr(clnb.inspect(trace), name, value)


def test_the_static_form_has_the_counts_the_problems_and_the_model(trace):
    text = Page(clnb.inspect(trace)._repr_mimebundle_()[0]["text/html"]).text
    assert "local 1,024 1,024 0" in text
    assert "7 read local tile 1,024 8 turns a request, where 1 would do bank conflict" in text
    assert "A warp is 32 consecutive work-items" in text


def test_a_large_trace_is_drawn_in_part_and_says_so():
    source = "kernel void k(global int* g) { for (int n = 0; n < 4000; n++) g[n * 64 + get_global_id(0)] = n; }"
    trace = clnb.compile(source).k.trace(np.zeros(256_000, "i4"), global_size=64, local_size=64)
    viewer = clnb.inspect(trace)
    viewer.warp = None
    assert "200,000 of the launch's 256,000 accesses" in viewer._outline["cut"]
    assert viewer._page["note"].startswith("Only the first 9,984 of 200,000 accesses are drawn.")
    assert len(json.dumps(viewer.get_state())) < 300_000


def test_lines_of_other_files_are_named_and_not_linked(tmp_path):
    header = tmp_path / "<b>.h"
    header.write_text("void put(global int* g) { *g = 1; }")
    program = clnb.compile(f'#include "{header}"\nkernel void k(global int* g) {{ put(g); }}')
    viewer = clnb.inspect(program.k.trace(np.zeros(1, "i4")))
    (row,) = viewer._outline["rows"]
    assert row["line"] == 0
    assert row["label"].endswith("<b>.h:1")
    assert "<b>.h:1" in Page(viewer.static_bundle()["text/html"]).text


def test_ir_with_its_own_debug_information_is_not_linked():
    program, ones = clnb.compile(clnb.compile(SAXPY).llvm_ir, language="llvm"), np.ones(4, "f4")
    rows = clnb.inspect(program.saxpy.trace(1, ones, ones.copy()))._outline["rows"]
    assert [row["line"] for row in rows] == [0, 0, 0]


def test_an_empty_trace_has_a_widget():
    viewer = clnb.inspect(clnb.compile("kernel void k() {}").k.trace(global_size=3))
    assert (viewer._outline["rows"], viewer._page["requests"]) == ([], [])
