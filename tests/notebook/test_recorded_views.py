"""What the debugger's views mark, list and wait for."""

import numpy as np
import pytest
from mistakes import RAYS

import clnb
from clnb.notebook.views.recorded.debugger import ItemView, recording_listing
from clnb.notebook.views.recorded.grids import Cell, describe_grid


def odd_ones(values, width):
    cells = [Cell(str(i), "", number=v, is_exact=False) for i, v in enumerate(values)]
    return [int(each[0]) for each in describe_grid(cells, width)["cells"] if each[3] == "odd"]


def test_a_value_off_a_slope_or_far_out_is_marked_and_a_long_tail_is_not():
    ramp = np.arange(64) / 10
    ramp[21] += 0.1
    assert odd_ones(ramp, 8) == odd_ones(ramp, 64) == [21]
    tail = np.exp(np.random.default_rng(0).permutation(np.linspace(-8, 8, 64)))
    assert odd_ones(tail, 64) == []
    tail[[5, 9]] = 1e9, -1e30
    assert odd_ones(tail, 64) == [5, 9]


def test_a_listing_leaves_out_the_functions_that_the_kernel_does_not_call():
    used = ["#define N 2", "constant int t[] = {1, 2};", "kernel void k(global int* x) { *x = N; }"]
    before, after = "int f(int a,\n int b)\n{\n return a; /* } */\n}", "kernel void g() {}"
    source = "\n".join([before, *used, after])
    recording = clnb.compile(source)["k"].debug(np.zeros(1, "i4"))
    assert recording_listing(recording).rows == list(enumerate(used, 6))


@pytest.mark.parametrize(("head", "last"), [("for (; j < 3; j++)", ""), ("while (j < 3)", "j++;")])
def test_after_a_loop_only_what_its_last_turn_did_not_run_is_dimmed(head, last):
    source = f"""kernel void k(global int* x) {{
        int j = 0;
        {head} {{
            if (j == 0)
                x[0] = 1;
            x[1] = j; {last}
        }}
        x[2] = j;
    }}"""
    recording = clnb.compile(source)["k"].debug(np.zeros(3, "i4"), global_size=1)
    view = ItemView(recording, recording_listing(recording), recording.item)
    lines = view.describe(recording.steps()[-1], None)["lines"]
    assert [each["row"] + 1 for each in lines if each["is_old"]] == [5]


@pytest.mark.parametrize("more_lines", range(4))
def test_work_items_in_another_arm_of_a_long_loop_are_not_replayed_to_their_end(more_lines):
    arm = "{\n" + "kept[1] = t;\n" * more_lines + "kept[t % 4] = p->x; }"
    kernel = clnb.compile(RAYS.replace("kept[t % 4] = p->x;", arm))["rays"]
    recording = kernel.debug(np.zeros(16, "f4"), np.zeros((16, 4), "f4"), 1000, local_size=2)
    in_helper = next(each for each in recording.steps() if each.caller)
    assert recording.group.catch_up(recording.item, in_helper, 0, records=200) == 2
