"""An interrupt at any point leaves every lock free, and the device fit for use."""

import gc
import inspect
import itertools
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import clnb
from clnb.runtime.devices import show_unraised_faults
from clnb.runtime.vulkan import copy_threads, transfers

SOURCE = """
kernel void add(global int* y, global const int* x, int at) {
    y[get_global_id(0)] += x[get_global_id(0) + at];
}
kernel void copy(global int* y, read_only image1d_t x) {
    y[get_global_id(0)] = read_imagei(x, (int)get_global_id(0)).x;
}
kernel void spin(global int* y, int n) { while (n) y[get_global_id(0)] += 1; }
"""


def interrupted_at(point, action):
    """Python looks for signals as a function starts and as a built-in returns. Raise at one."""
    points = itertools.count()

    def profile(frame, event, _):
        if event == "call" and frame.f_code.co_flags & inspect.CO_GENERATOR:
            return  # this may be its closing, which looks for no signal
        caller = frame
        while caller and caller.f_code.co_name != "__del__":  # which would swallow it
            caller = caller.f_back
        if event in ("call", "c_return") and caller is None and next(points) == point:
            raise KeyboardInterrupt

    gc.disable()
    try:
        sys.setprofile(profile)
        action()
    except KeyboardInterrupt as error:
        return error  # whose traceback keeps every frame alive, as a notebook's does
    finally:
        sys.setprofile(None)
        gc.enable()
    return None


def is_free(lock):
    is_taken = lock.acquire(timeout=60)
    if is_taken:
        lock.release()
    return is_taken


@pytest.mark.parametrize(
    "name", ["arrays", "threads", "checked", "unchecked", "numpy", "afresh", "image", "show"]
)
def test_an_interrupt_at_every_point(context, name, monkeypatch):
    monkeypatch.setattr(transfers, "CHUNK_BYTES", 256 if name == "threads" else 1 << 20)
    monkeypatch.setattr(transfers, "LARGE_BYTES", 2 * transfers.CHUNK_BYTES)
    monkeypatch.setattr(copy_threads, "PART_BYTES", transfers.CHUNK_BYTES // 2)
    program, values = clnb.compile(SOURCE, check=True), np.arange(128, dtype=np.int32)
    x, y, image = clnb.to_device(values), clnb.to_device(values), clnb.to_device(clnb.Image(values))
    action = {
        "arrays": lambda: (clnb.zeros(100).get(), context.buffers.trim(0)),
        "threads": lambda: clnb.to_device(values).get(),
        "checked": lambda: (program.add(y, x, 0), program.add(y, x, 0).wait()),
        "unchecked": lambda: [program.add(y, x, 0, check=False) for _ in range(3)],
        "numpy": lambda: program.add(values.copy(), x, 0),
        "afresh": lambda: program.add(values.copy(), x, 0, global_size=[128]),
        "image": lambda: (image.set(values), program.copy(y, image)),
        "show": lambda: (program.add(y, x, 0), show_unraised_faults()),
    }[name]
    action()
    with ThreadPoolExecutor(1) as other:
        for point in itertools.count():
            error = interrupted_at(point, action)
            assert other.submit(is_free, context.queue.lock).result(), point
            program.copy(y, image)
            assert_array_equal(program.add(values.copy(), y, 0).outputs["y"], 2 * values)
            clnb.finish()
            if error is None:
                break
    assert point > 10


def test_an_interrupted_wait_loses_no_fault(context):
    add, x = clnb.compile(SOURCE, check=True).add, clnb.zeros(4, np.int32)
    y, z = clnb.zeros(4, np.int32), clnb.zeros(4, np.int32)
    for point in itertools.count(0, 3):
        add(y, x, 1)
        add(z, y, 0)
        with pytest.raises(clnb.KernelFault) as raised:
            error = None
            error = interrupted_at(point, z.get)
            z.get()
        assert "later" not in str(raised.value)
        clnb.finish()
        if error is None:
            break
    assert point > 10


def test_a_stopped_launch_does_not_pass_for_a_finished_one(context, capsys):
    spin = clnb.compile(SOURCE, check=True).spin
    mine, theirs = clnb.zeros(4, np.int32), clnb.zeros(4, np.int32)
    spin(mine, 0), spin(theirs, 0).wait()
    spin(mine, 1)
    with ThreadPoolExecutor(1) as other:
        other.submit(spin, theirs, 1).result()
    with context.lock():
        context.stop_flag.stop()
    mine.get()
    assert "stopped launch 3 of 'spin'" in capsys.readouterr().err
    with pytest.raises(clnb.DeviceError, match="another thread stopped launch 4"):
        theirs.get()


def test_dropping_an_array_runs_no_python_that_could_swallow_an_interrupt(context):
    arrays, called = [clnb.empty(1234)], []
    buffer = arrays[0]._span.buffer
    gc.collect()
    sys.setprofile(lambda frame, event, _: called.append(event))
    arrays.clear()
    sys.setprofile(None)
    assert "call" not in called
    assert clnb.empty(1234)._span.buffer is buffer
