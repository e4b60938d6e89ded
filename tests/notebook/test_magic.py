"""The magic's options and its bookkeeping, in a terminal's IPython."""

import gc
import subprocess
import sys
import weakref

import ipywidgets.widgets.widget
import numpy as np
import pytest
from notebook_tools import SAXPY

import clnb
from clnb.notebook.magics.magic_line import read_magic_line

BROKEN = SAXPY.replace("a * x", "b * x")
VARIABLES = {
    "n": 4,
    "on": True,
    "taps": np.array([0.5, 2], np.float32),
    "folder": "my headers",
    "flags": "-DA -DB",
    "listed": ["-w", "-DC"],
}


def open_widgets():
    return len(ipywidgets.widgets.widget._instances)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("-DN={n} -D M=2 -cl-mad-enable", ["-DN=4", "-D", "M=2", "-cl-mad-enable"]),
        ('-o "-DN={n} -w" --options=-DB', ["-DN=4", "-w", "-DB"]),
        ("-DINIT={1,2} -DGRID={{1,2},{3,4}}", ["-DINIT={1,2}", "-DGRID={{1,2},{3,4}}"]),
        ("-DINIT={{n}} -DPAIR={n,n} -I$$n", ["-DINIT={n}", "-DPAIR={n,n}", "-I$n"]),
        (
            "-DA=$n -DB=${n} -DC=$taps.size -I$folder/x",
            ["-DA=4", "-DB=4", "-DC=2", "-Imy headers/x"],
        ),
        ("-DA={taps.size * n} -DB={len('a b')} -DC={n:03}", ["-DA=8", "-DB=3", "-DC=004"]),
        (
            "-DA={taps.any()} -D B={taps.dtype} -DC={taps}",
            ["-DA=1", "-D", "B=float", "-DC={0.5f, 2.0f}"],
        ),
        ("-DGAIN={taps[0]}f", ["-DGAIN=0.5f"]),
        ("-DFAST={on}", ["-DFAST=1"]),
        ("-I {folder} -o '-I{folder}'", ["-I", "my headers", "-Imy headers"]),
        ("{flags} -o {listed}", ["-DA", "-DB", "-w", "-DC"]),
        ("--check -DA -q", ["-DA"]),
    ],
)
def test_build_options(line, words):
    assert read_magic_line(line, VARIABLES).build_options == words


@pytest.mark.parametrize(
    ("line", "check"),
    [("", None), ("--check", True), ("--check all", ("all",)), ("--no-check", False)],
)
def test_check_options(line, check):
    assert read_magic_line(line, {}).check == check


def test_run_is_not_expanded():
    assert read_magic_line("""--run "f({n}, 'a b')" -q""", VARIABLES).run == "f({n}, 'a b')"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("-DN={typo}", "no variable 'typo'"),
        ("-DN=$typo", "no variable 'typo'"),
        ("-DN={ones.sise}", "{ones.sise}, which raises AttributeError"),
        ("-DN={ones.base}", "{ones.base} cannot be a macro"),
        ("--name", "--name needs a value"),
        ("--name 3d", "--name takes a Python name"),
        ("--name saxpy", "would hide the kernel"),
        ("--lang cuda", "--lang takes opencl or llvm"),
        ("--check some", "--check takes all, nan, all,nan or nothing"),
        ("--run saxpy(1,", "--run takes a Python expression"),
        ('--run "saxpy(1, absent, ones)" -q', "name 'absent' is not defined"),
        ('-o "-DA', "never closed"),
        ("--frobnicate", "unknown build option '--frobnicate'"),
    ],
)
def test_a_bad_option_gets_one_short_message(shell, capsys, line, message):
    result = shell.run_cell(f"%%clkernel {line}\n{SAXPY}")
    printed = capsys.readouterr().out
    assert isinstance(result.error_in_exec, clnb.ClnbError)
    assert message in printed
    assert len(printed.splitlines()) <= 2


def test_ipython_does_not_expand_the_line_or_the_body(shell):
    body = "kernel void k(global int* out) { int n = 7, a[] = INIT, b[] = {n}; *out = a[1] + *b; }"
    shell.run_cell("n, out = 100, np.zeros(1, 'i4')")
    shell.run_cell(f'%%clkernel -q -DINIT={{1,2}} --run "k(out)"\n{body}').raise_error()
    assert shell.user_ns["out"].tolist() == [9]


def test_a_terminal_shows_text_and_quiet_shows_none(shell, capsys):
    shell.run_cell(f"%%clkernel --name program\n{SAXPY}")
    printed = capsys.readouterr().out
    assert all(title in printed for title in ("Arguments", "Descriptor map", "Storage classes"))
    assert shell.user_ns["program"]["saxpy"] is shell.user_ns["saxpy"]
    shell.run_cell(f"%%clkernel -q\n{SAXPY}")
    assert capsys.readouterr().out == ""


def test_help_lists_the_options(shell, capsys):
    shell.run_cell("%%clkernel?")
    printed = capsys.readouterr().out
    assert all(word in printed for word in ("--name", "--run", "--lang", "--no-check", "--quiet"))


def test_warnings_show_with_the_editors_line(shell, capsys):
    shell.run_cell(f"\n\n%%clkernel -q\n#warning careful\n{SAXPY}").raise_error()
    assert "cell:4:2: warning: careful" in capsys.readouterr().err


def test_a_kernel_named_like_a_python_keyword_gets_advice(shell, capsys):
    shell.run_cell(f"%%clkernel -q\n{SAXPY.replace('saxpy', 'lambda')}").raise_error()
    assert 'program["lambda"]' in capsys.readouterr().err


@pytest.mark.parametrize(
    ("cell_id", "broken"),
    [("a", "nothing like it"), (None, BROKEN), (None, SAXPY.replace("kernel", "kernle"))],
)
def test_a_failed_compile_puts_the_old_kernels_out_of_date(shell, cell_id, broken):
    shell.run_cell(f"%%clkernel -q --name program\n{SAXPY}", cell_id=cell_id)
    shell.run_cell(f"%%clkernel -q\n{SAXPY.replace('saxpy', 'other')}", cell_id=cell_id and "b")
    alias, ones = shell.user_ns["saxpy"], shell.user_ns["ones"]
    shell.run_cell(f"%%clkernel -q\n{broken}", cell_id=cell_id)
    for kernel in (alias, shell.user_ns["program"]["saxpy"]):
        with pytest.raises(clnb.ClnbError, match="'saxpy' is out of date"):
            kernel(1.0, ones, ones)
    shell.user_ns["other"](1.0, ones, ones)
    shell.run_cell(f"%%clkernel -q\n{SAXPY}", cell_id=cell_id)
    shell.user_ns["saxpy"](1.0, ones, ones)
    assert ones.tolist() == [4] * 4


def test_a_failure_in_another_cell_leaves_a_kernel_alone(shell):
    shell.run_cell(f"%%clkernel -q\n{SAXPY}", cell_id="first")
    shell.run_cell(f"%%clkernel -q\n{BROKEN}", cell_id="second")
    shell.run_cell("saxpy(2.0, ones, ones)").raise_error()
    assert np.array_equal(shell.user_ns["ones"], [3] * 4)


@pytest.mark.parametrize("cell_id", ["a", None])
def test_a_rerun_frees_the_old_kernel_and_closes_the_old_widget(shell, cell_id):
    cell = f'%%clkernel --name program --run "saxpy(0, ones, ones)"\n{SAXPY}'
    shell.run_cell(cell, cell_id=cell_id).raise_error()
    count, old = open_widgets(), weakref.ref(shell.user_ns["saxpy"])
    gc.disable()
    try:
        for number in range(3):
            shell.run_cell(f"{cell}// {number}", cell_id=cell_id).raise_error()
        assert old() is None
    finally:
        gc.enable()
    assert open_widgets() == count


def test_a_rerun_closes_inspectors_and_sliders_made_in_python(shell):
    shell.run_cell(f"%%clkernel -q\n{SAXPY}", cell_id="a")
    cell = "import clnb; clnb.inspect(saxpy); clnb.interact(saxpy, 1.0, ones, ones);"
    shell.run_cell(cell, cell_id="b").raise_error()
    count = open_widgets()
    shell.run_cell(cell, cell_id="b").raise_error()
    assert open_widgets() == count


OVERRUN = "saxpy(1, ones, ones, global_size=5)"
RACE = "total(ones)"
TOTAL = "kernel void total(global float* y) { y[0] += y[get_global_id(0)]; }"


@pytest.mark.parametrize(
    ("option", "launch", "kind"),
    [
        ("", OVERRUN, "out_of_bounds"),
        ("--check", OVERRUN, "out_of_bounds"),
        ("--check", RACE, None),
        ("--check all", RACE, "race"),
        ("--no-check", OVERRUN, None),
    ],
)
def test_the_check_option_decides_which_faults_are_reported(shell, option, launch, kind):
    shell.run_cell(f"%%clkernel -q {option}\n{SAXPY}{TOTAL}").raise_error()
    error = shell.run_cell(launch).error_in_exec
    assert (error and error.kind) == kind


@pytest.mark.parametrize(
    "cells",
    [
        [f"%%clkernel -q\n{SAXPY}", OVERRUN],
        [f'%%clkernel -q --run "{OVERRUN}"\n{SAXPY}'],
        [
            f"%%clkernel -q\n{SAXPY}",
            "import clnb; clnb.interact(saxpy, 1, ones, ones, global_size=5)",
        ],
    ],
)
def test_a_fault_is_one_short_message_with_the_editors_line(shell, capsys, cells):
    for cell in cells:
        shell.run_cell(cell)
    first, quoted, *rest = capsys.readouterr().out.splitlines()
    assert "KernelFault" in first
    assert "line 4: work-item (4, 0, 0)" in first
    assert quoted == "    y[i] += a * x[i];"
    assert [line.split()[0] for line in rest] == ["^", "hint:", "debug:", "in"]
    assert shell.user_ns["ones"].tolist() == [1] * 4


def test_a_slider_shows_a_fault_and_recovers(shell):
    shell.run_cell("%%clkernel -q\nkernel void poke(global float* y, int at) { y[at] = 7; }")
    ones = shell.user_ns["ones"]
    sliders = clnb.interact(shell.user_ns["poke"], ones, (0, 5))
    sliders.controls["at"].value = 4
    assert "KernelFault: line 2: work-item (0, 0, 0) wrote y[4]" in sliders.children[-1].value
    sliders.controls["at"].value = 3
    assert "KernelFault" not in sliders.children[-1].value
    assert ones.tolist() == [1, 1, 1, 7]
    sliders.close()


def test_neither_clnb_nor_its_page_imports_ipython():
    script = (
        "import sys, clnb; assert 'clnb.notebook' not in sys.modules\n"
        "import clnb.notebook.views.page; print({'IPython', 'ipywidgets'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_cltime_gives_a_benchmark_and_changes_nothing(shell):
    shell.run_cell(f"%%clkernel -q\n{SAXPY}").raise_error()
    shell.run_cell("y = ones * 3\nt = %cltime saxpy(2, y, x=ones, check=True)").raise_error()
    timing = shell.user_ns["t"]
    assert min(timing.seconds, timing.upload_seconds, timing.download_seconds) > 0
    assert "upload" in repr(timing)
    assert shell.user_ns["y"].tolist() == [3] * 4


def test_cltime_sees_local_names_and_copies_no_device_array(shell):
    shell.run_cell(f"%%clkernel -q\n{SAXPY}").raise_error()
    shell.run_cell("def time(y):\n    t = %cltime saxpy(2, y, y)\n    return t").raise_error()
    timing = shell.user_ns["time"](clnb.zeros(4))
    assert (timing.upload_seconds, timing.download_seconds) == (0, 0)
    assert "upload" not in repr(timing)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("", "takes a launch"),
        ("ones", "is not a call"),
        ("len(ones", "is not one"),
        ("len(ones)", "not a kernel"),
        ("missing(ones)", "'missing' is not defined"),
    ],
)
def test_cltime_refuses_what_is_not_a_launch(shell, line, words):
    with pytest.raises(clnb.ArgumentError, match=words):
        shell.run_line_magic("cltime", line)


def test_a_fault_that_no_cell_waited_for_is_shown_once(shell, capsys):
    shell.run_cell(f"%%clkernel -q\n{SAXPY}").raise_error()
    shell.user_ns["clnb"] = clnb
    launch = "y = clnb.zeros(4); saxpy(2, y, y, global_size=5); other = clnb.zeros(1).get()"
    shell.run_cell(launch).raise_error()
    shell.run_cell("pass")
    assert capsys.readouterr().err.count("nothing waited for this KernelFault") == 1
    with pytest.raises(clnb.KernelFault):
        clnb.finish()


@pytest.mark.parametrize(("cell_id", "beside"), [("a", ""), (None, ""), ("a", TOTAL)])
def test_a_function_that_loses_the_word_kernel_is_out_of_date(shell, capsys, cell_id, beside):
    shell.run_cell(f"%%clkernel -q\n{SAXPY}", cell_id=cell_id)
    old = shell.user_ns["saxpy"]
    shell.run_cell(f"%%clkernel\n{SAXPY.removeprefix('kernel ')}{beside}", cell_id=cell_id)
    warnings = capsys.readouterr().err
    assert "'saxpy' is no longer a kernel" in warnings
    assert ("this cell has no kernel" in warnings) == (not beside)
    assert "out of date" in str(shell.run_cell("saxpy(1, ones, ones)").error_in_exec)
    shell.run_cell(f"%%clkernel -q\n{SAXPY}", cell_id=cell_id)
    old(1, shell.user_ns["ones"], shell.user_ns["ones"])


def test_comments_may_stand_above_the_magic(shell):
    error = shell.run_cell(f"// it's C\n/* and\nso */\n%%clkernel\n{BROKEN}").error_in_exec
    assert str(error).startswith("cell:7:13: error")


def test_sliders_follow_a_recompile(shell):
    shell.run_cell(f"%%clkernel -q\n{SAXPY}", cell_id="a")
    y = np.zeros(4, "f4")
    sliders = clnb.interact(shell.user_ns["saxpy"], 1.0, y, shell.user_ns["ones"])
    shell.run_cell(f"%%clkernel -q\n{SAXPY}", cell_id="a")
    assert "y = [1. 1. 1. 1.]" in repr(sliders)
    shell.run_cell(f"%%clkernel -q\n{SAXPY.replace('+= a * x[i]', '= -a')}", cell_id="a")
    assert "Move a slider" in sliders.children[-1].value
    sliders.controls["a"].value = 2
    assert y.tolist() == [-2] * 4
    shell.run_cell(f"%%clkernel -q\n{SAXPY.replace('float a', 'int a')}", cell_id="a")
    sliders.controls["a"].value = 1
    assert "other parameters" in sliders.children[-1].value
    sliders.close()
