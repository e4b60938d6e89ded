"""Windows's paths and its watchdog, as far as they can be had on any system."""

import itertools
import random
import types
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import clnb
from clnb.compiler import Compilation
from clnb.interface.options import parse_options
from clnb.interface.source import Source
from clnb.runtime.devices import open_device
from clnb.runtime.launching import device_kernel, watchdog
from clnb.runtime.ranges import Dispatch, Range
from clnb.runtime.vulkan import vk
from clnb.target import Target

WALK = """kernel void k(global uint* y, int turns) {
    size_t i = get_global_id(1) * get_global_size(0) + get_global_id(0);
    uint x = y[i];
    for (int turn = 0; turn < turns; turn++) x = x * 3 + get_num_groups(1) + get_group_id(1);
    y[i] = x;
}"""
SIZES = {"global_size": (256, 256), "local_size": (8, 8)}


@pytest.fixture
def submissions(monkeypatch):
    """The device has a watchdog with a small budget. This lists each submission's dispatches."""
    api, counts = open_device().api, [0]
    submit, dispatch = api.QueueSubmit, api.CmdDispatch

    def counted_dispatch(*args):
        counts[-1] += 1
        dispatch(*args)

    monkeypatch.setattr(device_kernel, "watchdog_budget", lambda _: 1 << 26)
    monkeypatch.setattr(api, "CmdDispatch", counted_dispatch)
    monkeypatch.setattr(api, "QueueSubmit", lambda *args: counts.append(0) or submit(*args))
    return counts


def walked(start, turns):
    step = np.uint32(32) + np.arange(256, dtype=np.uint32)[:, None] // 8
    for _ in range(turns):
        start = start * 3 + step
    return start


@pytest.mark.parametrize("check", [True, False, "all"])
def test_a_launch_is_split_once_a_scalar_makes_it_long(submissions, check):
    kernel, y = clnb.compile(WALK, check=check).k, clnb.zeros((256, 256), np.uint32)
    expected = y.get()
    for turns, is_long in ((1, False), (1000, True), (1000, True)):
        submissions[:] = [0]
        kernel(y, turns, **SIZES).wait()
        assert [each for each in submissions if each] == [1] * (8 if is_long else 1)
        assert_array_equal(y.get(), expected := walked(expected, turns))
    assert kernel.benchmark(y, 1000, **SIZES).seconds > 0


def test_launches_that_are_long_together_share_no_submission(submissions):
    kernel, y = clnb.compile(WALK).k, clnb.zeros((256, 256), np.uint32)
    for _ in range(20):
        kernel(y, 20, **SIZES)
    assert_array_equal(y.get(), walked(np.uint32(0), 400).repeat(256, 1))
    assert (sum(submissions), max(submissions)) == (20, 1)


def test_a_loop_that_data_ends_is_split_and_its_fault_is_found(submissions):
    source = """kernel void k(global int* y, global const int* next) {
        for (int at = get_global_id(0); at; at = next[at]) y[get_global_id(0)]++; }"""
    y, links = np.zeros((2, 1 << 19), np.int32)
    links[-1] = -5
    with pytest.raises(clnb.KernelFault, match=r"work-item \(524287, 0, 0\) read next\[-5\]"):
        clnb.compile(source).k(y, links)
    assert sum(submissions) >= 2 == 2 * max(submissions)


@pytest.mark.parametrize("seed", range(20))
def test_parts_hold_each_group_once(seed):
    rng = random.Random(seed)
    first, counts = (tuple(rng.randint(1, 9) for _ in range(3)) for _ in range(2))
    whole, most = Dispatch((4, 2, 1), first, counts), rng.choice([1, 8, 30, 200, 9000])

    def groups(dispatch):
        pairs = zip(dispatch.first_group, dispatch.group_counts, strict=True)
        return [*itertools.product(*(range(start, start + count) for start, count in pairs))]

    parts = [*map(groups, Range(3, (), (), (), False, (whole,)).in_parts(most).dispatches)]
    assert sorted(itertools.chain(*parts)) == groups(whole)
    assert max(map(len, parts)) <= max(most // 8, 1)


def test_only_a_gpu_on_windows_has_a_watchdog_and_its_loss_names_that(monkeypatch):
    assert watchdog.watchdog_budget("discrete GPU") is None
    for module in (watchdog, vk):
        monkeypatch.setattr(module, "sys", types.SimpleNamespace(platform="win32"))
    assert watchdog.watchdog_budget("software") is None
    assert watchdog.watchdog_budget("integrated GPU")
    with pytest.raises(clnb.DeviceError, match="Windows resets a GPU that is busy for 2 seconds"):
        vk.check(vk.constants.VK_ERROR_DEVICE_LOST, "run commands")


@pytest.mark.parametrize("folder", [r"C:\my kernels\inc", r"..\inc"])
def test_a_program_that_was_stored_on_windows_builds_and_names_its_headers_lines(folder):
    """clang gives a header's path there as the folder, a slash, and the name as it is written."""
    text = '#include "sub\\put.h"\nkernel void k(global int* y) { put(y); }'
    header = f"{folder}/sub\\put.h"
    stored = Source(text, included=((header, "void put(global int* y) { *y = 1; }"),)).frozen()
    options = parse_options([f"-I{folder}"])
    assert Compilation(stored, options, Target()).interface.kernel("k").args[0].written
    damaged = replace(stored, included=((header, "\nvoid put(global int* y) { *y = z; }"),))
    with pytest.raises(clnb.CompileError, match=r"put.h:2:32: error: .*\nvoid put"):
        Compilation(damaged, options, Target())
