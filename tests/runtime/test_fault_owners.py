"""A fault is raised once, by its own launch, by the arrays that it spoilt, or by finish()."""

import contextlib
import gc
import pickle
import random
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import clnb
from clnb.runtime import outcomes
from clnb.runtime.devices import show_unraised_faults

SOURCE = """
kernel void put(global int* y, int at, float unused) { y[get_global_id(0) + at] = 1; }
kernel void add(global int* y, global const int* x, int at) {
    y[get_global_id(0)] += x[get_global_id(0) + at];
}
kernel void paint(write_only image2d_t out, int2 shift) {
    write_imagei(out, (int2)(get_global_id(0), 0) + shift, 1);
}
"""


@pytest.fixture
def program(context):
    yield clnb.compile(SOURCE, check=True)
    clnb.finish()  # no test leaves a fault behind


def zeros(count=4):
    return clnb.zeros(count, np.int32)


def raises(words="y"):
    return pytest.raises(clnb.KernelFault, match=words)


USES = {
    "wait": lambda program, launch, y: launch.wait(),
    "finish": lambda program, launch, y: clnb.finish(),
    "get": lambda program, launch, y: y.get(),
    "asarray": lambda program, launch, y: np.asarray(y),
    "set": lambda program, launch, y: y.set(np.ones(4, np.int32)),
    "pickle": lambda program, launch, y: pickle.dumps(y),
    "pickled launch": lambda program, launch, y: pickle.dumps(launch),
    "image": lambda program, launch, y: clnb.Image(y).get(),
    "launch": lambda program, launch, y: program.add(np.zeros(4, np.int32), y, 0),
    "unchecked": lambda program, launch, y: program.add(np.zeros(4, "i4"), y, 0, check=False),
    "queued": lambda program, launch, y: program.add(zeros(), y, 0).wait(),
    "benchmark": lambda program, launch, y: program.add.benchmark(zeros(), y, 0),
    "trace": lambda program, launch, y: program.add.trace(zeros(), y, 0),
}


@pytest.mark.parametrize("use", USES)
def test_each_use_raises_the_fault_once(program, use):
    y = zeros()
    for number in (1, 2, 3):  # the later turns take the short path of a repeated launch
        launch = program.put(y, 1, 0.5)
        with raises(rf"in launch {number} of 'put' over \(4,\), with at=1, unused=0.5$"):
            USES[use](program, launch, y)
        assert launch.number == number
        for again in USES.values():
            again(program, launch, y)


def test_nothing_unrelated_raises_it(program):
    faulty, other = zeros(), zeros()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(program.put, faulty, 1, 0).result()
    for name in [*USES] * 2:
        if name != "finish":
            USES[name](program, program.put(other, 0, 0), other)
    with raises():
        faulty.get()


def test_an_array_that_was_only_read_is_sound(program):
    y, x = zeros(), zeros()
    program.add(y, x, 1)
    assert_array_equal(x, 0)
    with raises("x"):
        y.get()


@pytest.mark.parametrize("check", [False, True])
def test_a_fault_follows_the_values_through_queued_launches(program, check):
    for _ in range(2):
        before, first, second, third = (zeros() for _ in range(4))
        program.add(before, first, 0, check=check)
        program.put(first, 1, 0)
        program.add(second, first, 0, check=check)
        del first  # its buffer serves the next array, which must not get its fault
        fresh = zeros()
        program.add(third, second, 0, check=check)
        assert_array_equal([before, fresh], 0)
        with raises("'put'"):
            third.get()


def test_a_queued_launch_raises_a_fault_that_was_waited_past(program):
    y, result = zeros(), zeros()
    program.put(y, 1, 0)
    zeros().get()
    with raises():
        program.add(result, y, 0)
    assert_array_equal(result, 0)


@pytest.mark.parametrize("check", [False, True])
@pytest.mark.parametrize("count", [8, 2**16])
def test_a_numpy_array_is_unchanged_by_a_launch_that_raises(program, count, check):
    y, x = np.zeros(count, np.int32), zeros(count)
    for _ in range(2):
        program.put(x, 1, 0)
        with raises("'put'"):
            program.add(y, x, 0, check=check)
        assert not y.any()
        program.add(y.copy(), x, 0, check=check)


def test_a_resident_image_has_its_fault(program):
    image = clnb.to_device(clnb.Image(np.zeros((1, 4), np.int32)))
    program.paint(image, (1, 0), global_size=4)
    with raises(r"with shift=\(1, 0\)"):
        image.set(np.ones((1, 4), np.int32))
    assert_array_equal(image.get(), [[0, 1, 1, 1]])


def test_separate_faults_are_raised_separately(program):
    arrays = [zeros() for _ in range(3)]
    for at, y in enumerate(arrays, 1):
        program.put(y, at, 0)
    for use, at in ((arrays[1].get, 2), (clnb.finish, 1), (clnb.finish, 3)):
        with raises(f"at={at}"):
            use()


def test_the_first_fault_on_an_array_stands_for_the_later_ones(program):
    y = zeros()
    launches = [program.put(y, at, 0) for at in range(300)]
    with raises("at=7,"):
        launches[7].wait()
    with raises(r"(?s)launch 2 of.*at=1,.*\n297 later launches"):
        y.get()
    assert_array_equal(y, 1)
    with raises("at=9,"):
        launches[9].wait()
    for index in (0, 1, 7, 9):
        launches[index].wait()


@pytest.mark.parametrize("seed", range(6))
def test_random_launches_against_a_model(program, seed):
    """A read either raises a fault that reached that array, or gives numpy's values."""
    rng, arrays = random.Random(seed), [zeros() for _ in range(5)]
    expected = [np.ones(4, np.int32) for _ in arrays]
    reached = [set() for _ in arrays]
    for array, start in zip(arrays, expected, strict=True):
        array.set(start)

    def read(index):
        while reached[index]:
            with raises("'put'") as raised:
                arrays[index].get()
            at = int(re.search(r"at=(\d+)", str(raised.value))[1])
            assert at in reached[index]
            for each in reached:
                each.discard(at)
        assert_array_equal(arrays[index], expected[index])

    for turn in range(150):
        target, source = rng.sample(range(len(arrays)), 2)
        if rng.random() < 0.1 and not reached[target]:
            program.put(arrays[target], 4 + turn, 0)  # all of it outside, so nothing changes
            reached[target].add(4 + turn)
        elif rng.random() < 0.15:
            for index in rng.sample(range(len(arrays)), len(arrays)):
                read(index)
        else:
            program.add(arrays[target], arrays[source], 0, check=rng.random() < 0.5)
            expected[target] += expected[source]
            reached[target] |= reached[source]
    for index in range(len(arrays)):
        read(index)


@pytest.mark.parametrize("at", [0, 1])
def test_unwaited_launches_leave_nothing_behind(program, context, at, monkeypatch):
    monkeypatch.setattr(outcomes, "_KEPT_INCIDENTS", 3)
    monkeypatch.setattr(outcomes, "_KEPT_FAULTS", 3)
    y, kinds = zeros(), (outcomes.Outcome, outcomes.Incident, clnb.KernelFault)

    def count():
        gc.collect()
        return sum(type(each) in kinds for each in gc.get_objects())

    before = count()
    for _ in range(300):
        program.put(y, at, 0)
        program.put(zeros(), at, 0)
    zeros().get()
    assert count() - before < 12
    for _ in range(4):
        with contextlib.suppress(clnb.KernelFault):
            clnb.finish()


def test_showing_a_fault_prints_it_once_and_keeps_it(program, capsys):
    y = zeros()
    program.put(y, 1, 0)
    zeros().get()
    show_unraised_faults()
    show_unraised_faults()
    assert capsys.readouterr().err.count("wrote y[4]") == 1
    with raises():
        y.get()


@pytest.mark.parametrize("is_caught", [False, True])
def test_a_fault_that_nothing_raised_is_printed_at_exit(is_caught):
    script = f"import clnb\nclnb.compile({SOURCE!r}, check=True).put(clnb.zeros(4, 'i4'), 1, 0)\n"
    if is_caught:
        script += "try: clnb.finish()\nexcept clnb.KernelFault: pass"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert ("wrote y[4]" in done.stderr) != is_caught, done.stderr


@pytest.mark.parametrize("on_device", [False, True])
def test_a_benchmark_runs_the_checks_of_a_launch(program, on_device):
    y = zeros() if on_device else np.zeros(4, np.int32)
    with raises("in a benchmark of 'put'"):
        program.put.benchmark(y, 1, 0)
    assert program.put.benchmark(y, 1, 0, check=False).seconds > 0
    assert_array_equal(y, 0)


def test_the_runs_of_a_benchmark_do_not_race_with_each_other(program):
    source = "kernel void k(global int* y, int n) { y[get_global_id(0) / n] += get_global_id(0); }"
    kernel = clnb.compile(source).k
    assert kernel.benchmark(zeros(512), 1, check="all").seconds > 0
    with raises("nothing to order"):
        kernel.benchmark(zeros(512), 2, check="all")
