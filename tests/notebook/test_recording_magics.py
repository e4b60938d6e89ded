"""`%cldebug` and `%clprofile` in a terminal's IPython, and the call that a fault offers."""

import ipywidgets
import pytest
from mistakes import SOFTMAX, STENCIL

import clnb

SETUP = """import clnb, numpy as np
logits = np.ones((64, 2), np.float32)
logits[37, 1] = 95
result = np.zeros_like(logits)"""
LAUNCH = "softmax(result, logits, 2, global_size=64, local_size=16, check='nan')"


@pytest.fixture
def run(shell, capsys):
    """Gives what a cell shows."""

    def run(cell):
        shell.run_cell(cell, store_history=True)
        return capsys.readouterr().out

    run(f"%%clkernel -q\n{SOFTMAX}")
    run(SETUP)
    yield run
    ipywidgets.Widget.close_all()


def offered(text):
    (line,) = (each for each in text.split("\n") if each.startswith("debug: "))
    return line.removeprefix("debug: ")


def test_cldebug_finds_the_fault_in_any_group_and_shows_it_once(shell, run):
    text = run(f"%cldebug {LAUNCH}")
    assert text.count("softmax: work-item 37, in a group of 16") == 1
    assert "scores[75] is 95.0, e = inf" in text
    run(f"recording = %cldebug {LAUNCH[:-1]}, item=3)")
    assert shell.user_ns["recording"].item == (3, 0, 0)
    assert not shell.user_ns["result"].any()


def test_a_history_shows_the_editors_lines(shell, run):
    text = run(
        "history = softmax.debug(result, logits, 1, global_size=1).history('total')\nhistory"
    )
    assert [row.line for row in shell.user_ns["history"]] == [3, 6]
    assert "4 0.0 7 2.718" in " ".join(text.split())


def test_cldebug_alone_repeats_the_launch_that_faulted(run):
    run("1 / 0")
    assert "there is none" in run("%cldebug")
    assert "KernelFault" in run(f"def f(logits):\n    {LAUNCH}\nf(logits[::-1].copy())")
    assert "softmax: work-item 26" in run("%cldebug  # why?")


def test_the_call_that_a_fault_offers_can_be_pasted(run):
    run("kernels = {'mine': softmax}")
    cell = "print(1)\nkernels['mine'](result, logits.copy(),\n 2, global_size=64, check='nan')"
    call = offered(run(cell))
    assert (
        call
        == "kernels['mine'].debug(result, logits.copy(), 2, item=37, global_size=64, check='nan')"
    )
    assert "softmax: work-item 37" in run(call)
    assert "item=37" in offered(run(LAUNCH.replace("softmax(", "print(softmax(") + ")"))


def test_inside_a_function_it_has_values_for_all_but_the_arrays(run):
    head = "kernel void k(global int* in, global int* no, local int* l, float2 v)"
    run(f"%%clkernel -q\n{head} {{ in[get_global_id(0)] = 1; }}")
    launch = "k(np.ones(1, 'i4'), None, clnb.Local(8), (0.5, -np.inf), global_size=2)"
    call = offered(run(f"def f(): {launch}\nf()"))
    assert call.startswith("k.debug(in_, None, clnb.Local(8), (0.5, float('-inf')), item=1, ")
    assert "k: work-item 1" in run(f"in_ = np.ones(1, 'i4')\n{call}")


def test_clprofile_shows_its_counts_once_by_the_editors_lines(shell, run):
    run(f"%%clkernel -q\n{STENCIL}")
    launch = (
        "blur(np.ones(256, 'f4'), np.ones(256, 'f4'), 16, global_size=(16, 16), local_size=(8, 8))"
    )
    text = " ".join(run(f"%clprofile {launch}").split())
    assert text.count("blur over 16 by 16 work-items") == 1
    assert "20 768 768 sum += tile[ly][lx + d];" in text
    run(f"profile = %clprofile {launch};")
    assert shell.user_ns["profile"].bytes_written == 1024


@pytest.mark.parametrize("magic", ["cldebug", "clprofile"])
def test_what_is_not_a_launch_is_refused(shell, magic):
    with pytest.raises(clnb.ArgumentError, match=f"%{magic} takes a launch.*not a kernel"):
        shell.run_line_magic(magic, "print(1)")
