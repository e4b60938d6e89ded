"""Every kind of launch is prepared once, and a repeat takes few calls."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import clnb
from clnb.runtime.launching.bindings import Bindings
from clnb.runtime.launching.prepared import Prepared

SOURCE = """
kernel void add(global int* y, global const int* x, int a) {
    y[get_global_id(0)] += a * (x ? x[get_global_id(0)] : 1);
}
kernel void read(global int* y, read_only image1d_t x, sampler_t sampler) {
    y[get_global_id(0)] = read_imagei(x, sampler, (int)get_global_id(0)).x;
}
kernel void paint(write_only image1d_t y, int a) { write_imagei(y, get_global_id(0), a); }
kernel void say(global const int* x, int a) { printf("%d ", a + x[get_global_id(0)]); }
"""


@pytest.fixture(params=[True, False], ids=["checked", "unchecked"])
def program(request, context):
    return clnb.compile(SOURCE, check=request.param)


@pytest.fixture
def preparations(monkeypatch):
    made, real = [], Prepared.__init__
    monkeypatch.setattr(Prepared, "__init__", lambda *args: made.append(real(*args)))
    return made


def ints(count, first=0):
    return np.arange(first, first + count, dtype=np.int32)


@pytest.mark.parametrize(("check", "most"), [(True, 45), (False, 25)])
def test_a_repeat_takes_few_calls(check, most):
    add = clnb.compile(SOURCE, check=check).add
    y, x, events = clnb.zeros(64, np.int32), clnb.to_device(ints(64)), []
    for _ in range(4):
        add(y, x, 1).wait()
    sys.setprofile(lambda frame, event, _: events.append(event))
    add(y, x, 1).wait()
    sys.setprofile(None)
    assert events.count("call") <= most
    assert_array_equal(y, 5 * ints(64))


@pytest.mark.parametrize("place", [np.asarray, clnb.to_device])
def test_images_repeat(program, preparations, place):
    image, y = place(clnb.Image(ints(7))), ints(7)
    image = image if isinstance(image, clnb.Image) else clnb.Image(image)
    for turn in range(4):
        program.paint(image, turn, global_size=7)
        assert_array_equal(program.read(y, image, clnb.Sampler()).outputs["y"], turn)
        assert_array_equal(image, turn)
        image.set(ints(7, turn))
        assert_array_equal(program.read(y, image, clnb.Sampler()).outputs["y"], ints(7, turn))
    assert len(preparations) <= 2


def test_a_new_image_is_not_taken_for_a_dropped_one(program):
    for turn in range(4):
        y = program.read(ints(5), clnb.to_device(clnb.Image(ints(5, turn))), clnb.Sampler())
        assert_array_equal(y.outputs["y"], ints(5, turn))


def test_printing_repeats(program, preparations, capsys):
    x = clnb.to_device(ints(2))
    for turn in (0, 0, 0, 5):
        program.say(x, turn)
    assert capsys.readouterr().out == "0 1 0 1 0 1 5 6 "
    assert len(preparations) <= 1


def test_a_null_pointer_repeats(program, preparations):
    y = ints(9)
    for _ in range(4):
        program.add(y, None, 2)
    assert_array_equal(y, ints(9, 8))
    assert len(preparations) <= 1


def test_more_launches_than_descriptor_sets_take_turns(program):
    arrays = [clnb.zeros(3, np.int32) for _ in range(40)]
    for _ in range(3):
        for index, y in enumerate(arrays):
            program.add(y, None, index)
    assert [y.get()[0] for y in arrays] == [3 * index for index in range(40)]


def test_a_repeat_keeps_its_fault_though_the_next_one_has_none(context):
    shift = clnb.compile("kernel void k(global int* y, global int* at) { y[*at] = 1; }").k
    y, at = clnb.zeros(4, np.int32), clnb.zeros(1, np.int32)
    for _ in range(3):
        shift(y, at).wait()
    at.set(ints(1, 4))
    context.queue.wait()
    faulty = shift(y, at)
    at.set(ints(1))
    context.queue.wait()
    shift(y, at)
    with pytest.raises(clnb.KernelFault, match="launch 4"):
        faulty.wait()
    clnb.finish()


def test_a_large_launch_repeats_while_the_pool_has_its_buffers(context, preparations, monkeypatch):
    monkeypatch.setattr(Bindings, "_borrow", lambda *_: None)
    add, y, x = clnb.compile(SOURCE).add, ints(50_000), ints(50_000)
    for a in (1, 2):
        add(y, x, a)
    assert len(preparations) == 1
    others = [clnb.to_device(x) for _ in range(2)]  # these get the launch's buffers
    add(y, x, 3)
    assert len(preparations) == 2
    with context.lock():
        context.buffers.trim(0)
    add(y, x, 4)
    assert len(preparations) == 3
    assert_array_equal(y, 11 * x)
    assert_array_equal(others, [x, x])


def test_a_skipped_upload_is_made_once_a_scalar_calls_for_it(context, monkeypatch):
    monkeypatch.setattr(Bindings, "_borrow", lambda *_: None)
    source = (
        "kernel void k(global int* y, int n) { int i = get_global_id(0); if (i < n) y[i] = n; }"
    )
    kernel = clnb.compile(source, check=True).k
    for n in (50_000, 50_000, 10, 50_000):
        y = np.full(50_000, -n, np.int32)
        kernel(y, n)
        assert_array_equal(y, np.where(ints(50_000) < n, n, -n))
