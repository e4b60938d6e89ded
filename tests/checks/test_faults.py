import pickle
import signal
import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from planted import BOUNDS, CORRECT, OTHERS, SIZES, VALUES, Mistake

import clnb
from clnb.runtime.devices import open_device
from clnb.runtime.vulkan import stop_flag

FILL = "kernel void fill(global float* y) {\n  y[get_global_id(0)] = 1;\n}"


def fault_of(kernel, *args, **launch):
    with pytest.raises(clnb.KernelFault) as raised:
        kernel(*args, **launch)
    return raised.value


@pytest.mark.parametrize(
    ("name", "check"),
    [(name, check) for name in BOUNDS for check in (True, "all")]
    + [(name, "all") for name in OTHERS | VALUES],
)
def test_planted_mistakes(name, check):
    mistake = (BOUNDS | OTHERS | VALUES)[name]
    args = mistake.arguments()
    fault = fault_of(clnb.compile(mistake.source, check=check).k, *args, **SIZES)
    assert (fault.kind, fault.variable) == (mistake.kind, mistake.variable), str(fault)
    if fault.kind == "race" and fault.variable:
        assert {fault.line, fault.other_line} == mistake.lines
        assert fault.global_id != fault.other_global_id
    assert fault.line in mistake.lines
    assert mistake.source.split("\n")[fault.line - 1] in str(fault)
    assert mistake.index in (None, fault.index)
    assert mistake.work_item is None or fault.global_id == (mistake.work_item, 0, 0)
    assert_array_equal(args[0], -7)


@pytest.mark.parametrize("name", CORRECT)
def test_correct_kernels_raise_no_alarm_and_give_the_same(name):
    correct = Mistake("", CORRECT[name])
    kernel = clnb.compile(correct.source).k
    results = [
        kernel(*correct.arguments(), **SIZES, check=each).outputs["out"]
        for each in (False, True, "all")
    ]
    assert (results[0] != -7).any()
    assert_array_equal(results[1:], [results[0]] * 2)


def test_the_wording_of_a_report():
    fault = fault_of(
        clnb.compile(FILL).fill, np.zeros(1024, np.float32), global_size=1280, check=True
    )
    first, source_line, _, hint, debug, launch = str(fault).splitlines()
    assert (
        first
        == "line 2: work-item (1024, 0, 0) wrote y[1024], but y has 1024 elements; 255 more did the same"
    )
    assert source_line == "  y[get_global_id(0)] = 1;"
    assert "guard" in hint
    assert debug == "debug: fill.debug(y, item=1024, global_size=1280)"
    assert "'fill'" in launch
    assert pickle.loads(pickle.dumps(fault)).global_id == (1024, 0, 0)


def test_the_lowest_of_a_million_is_named():
    source = "kernel void k(global int* y) { y[get_global_id(0) + 5000 * get_global_id(1)] = 1; }"
    kernel = clnb.compile(source, check=True).k
    fault = fault_of(
        kernel, np.zeros(15_007, np.int32), global_size=(1001, 1003), global_offset=(2, 1)
    )
    assert fault.global_id == (7, 3, 0)
    assert f"{1001 * 1001 - 6} more" in str(fault)


def test_a_launch_overrides_the_programs_default():
    fill, y = clnb.compile(FILL, check=True).fill, np.zeros(4, np.float32)
    fill(y, global_size=400, check=False)
    assert_array_equal(y, 1)
    with pytest.raises(clnb.ArgumentError, match="False, True, 'all', 'nan'"):
        fill(y, check="races")


@pytest.mark.parametrize(
    "wait",
    [lambda launch, y: launch.wait(), lambda launch, y: clnb.finish(), lambda launch, y: y.get()],
)
def test_on_device_arrays_the_next_wait_raises_once(wait):
    fill, y = clnb.compile(FILL, check=True).fill, clnb.zeros(4, np.float32)
    launch = fill(y, global_size=5)
    for _ in range(300):
        fill(y)
    with pytest.raises(clnb.KernelFault, match=r"'fill' over \(5,\)"):
        wait(launch, y)
    assert_array_equal(y.get(), 1)


def test_an_image_write_outside():
    source = (
        "kernel void k(write_only image2d_t out) {\n write_imagef(out, (int2)(get_global_id(0), "
        "1), 1.0f); }"
    )
    picture = np.zeros((2, 3, 4), np.float32)
    fault = fault_of(clnb.compile(source, check=True).k, picture, global_size=5)
    assert (fault.line, fault.variable, fault.index) == (2, "out", (3, 1))
    assert "3 by 2" in str(fault)
    assert not picture.any()


def test_an_included_file_is_named(tmp_path):
    (tmp_path / "put.h").write_text("\nvoid put(global int* p) { p[9] = 1; }")
    program = clnb.compile(
        '#include "put.h"\nkernel void k(global int* y) { put(y); }', [f"-I{tmp_path}"]
    )
    fault = fault_of(program.k, np.zeros(1, np.int32), check=True)
    assert (fault.file, fault.line) == (str(tmp_path / "put.h"), 2)


def test_a_saved_program_can_be_checked(tmp_path):
    clnb.compile(FILL).save(tmp_path / "fill.clnb")
    fill = clnb.load(tmp_path / "fill.clnb").fill
    assert fault_of(fill, np.zeros(4, np.float32), global_size=5, check=True).index == 4


def test_a_race_is_found_between_partial_groups_in_two_dimensions():
    source = (
        "kernel void k(global int* y) { int x = get_global_id(0), r = get_global_id(1); if (x == "
        "4 * r / 2 && r != 1) *y = r; }"
    )
    kernel = clnb.compile(source, "-cl-std=CL2.0", check="all").k
    fault = fault_of(kernel, np.zeros(1, np.int32), global_size=(5, 3), local_size=(4, 2))
    assert {fault.global_id, fault.other_global_id} == {(0, 0, 0), (4, 2, 0)}


def test_too_much_shadow_memory_is_refused_with_figures():
    count = open_device().limits.buffer_bytes // 12
    with pytest.raises(clnb.DeviceError, match="bytes of shadow memory"):
        clnb.compile(FILL).fill(clnb.empty(count, np.float32), check="all")


def interrupt_soon():
    main = threading.main_thread().ident
    threading.Timer(0.3, signal.pthread_kill, (main, signal.SIGINT)).start()


@pytest.mark.parametrize(
    "loop",
    [
        "while (n) y[i] += 1;",
        "for (;;) { y[i] += 1; barrier(CLK_GLOBAL_MEM_FENCE); if (!n) break; }",
        "for (uchar c = 0; c < 256 * n; c++) y[i] += 1;",
        "if (i & 1) goto b; a: y[i] += 1; b: y[i] += 2; if (n) goto a;",
    ],
)
def test_an_endless_loop_can_be_stopped(loop, capsys):
    source = f"kernel void k(global int* y, int n) {{ int i = get_global_id(0); {loop} }}"
    kernel, y = clnb.compile(source, check=True).k, np.zeros(4096, np.int32)
    expected = kernel(y.copy(), 0, local_size=64).outputs["y"]
    interrupt_soon()
    with pytest.raises(KeyboardInterrupt):
        kernel(y, 1, local_size=64)
    assert not y.any()
    assert "busy" not in capsys.readouterr().err
    assert_array_equal(kernel(y, 0, local_size=64).outputs["y"], expected)


def test_without_checks_the_wait_ends_and_says_that_the_device_is_busy(capsys, monkeypatch):
    monkeypatch.setattr(stop_flag, "_FINISH_WAIT_S", 0)
    source = (
        "kernel void k(global uint* y, uint n) { uint x = *y; while (n--) x = x * x + n; *y = x; }"
    )
    kernel, y = clnb.compile(source, check=False).k, np.ones(1, np.uint32)
    kernel(y, 1)  # so that the next wait is the launch's own
    queue, wait_for = open_device().queue, open_device().queue._wait_for

    def interrupt_once(fence):
        monkeypatch.setattr(queue, "_wait_for", wait_for)
        raise KeyboardInterrupt

    monkeypatch.setattr(queue, "_wait_for", interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        kernel(y, 1 << 22)  # with no time allowed, it counts as busy however soon it ends
    assert "still busy" in capsys.readouterr().err
    y[:] = 1
    assert kernel(y, 1).outputs["y"] == 1


def test_a_race_names_a_scalar_plainly_and_says_which_line_is_which():
    source = """kernel void k(global int* y) { local int sum;
        if (get_local_id(0) == 0) sum = 1;
        y[get_global_id(0)] = sum; }"""
    lines = str(fault_of(clnb.compile(source).k, np.zeros(64, np.int32), check="all")).split("\n")
    assert lines[0].startswith("line 2: work-item (0, 0, 0) wrote sum, and")
    assert lines[3:5] == ["line 3:", source.split("\n")[2]]
