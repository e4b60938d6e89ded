import gc
import pickle
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import clnb
from clnb.runtime import devices, transfers
from clnb.runtime.context import DeviceContext

ADD = """
kernel void add(global int* y, global const int* x, int a) {
    y[get_global_id(0)] += a * x[get_global_id(0)];
}
kernel void fill(global int* y, int a) { y[get_global_id(0)] = a; }
"""


@pytest.fixture(scope="module")
def staged_context():
    return DeviceContext(devices.find_device(None)._adapter, always_stage=True)


@pytest.fixture(params=["as found", "staged"])
def context(request, monkeypatch):
    """A software device maps its memory, so the path for discrete GPUs is forced too."""
    if request.param == "staged":
        staged = request.getfixturevalue("staged_context")
        monkeypatch.setitem(devices._contexts, staged.adapter, staged)
    return devices.open_device()


def ints(count):
    return np.arange(count, dtype=np.int32)


def alive(context):
    gc.collect()
    context.finish()
    return dict(context.api.alive)


def test_device_arrays_hold_their_contents(context):
    array = clnb.to_device(ints(12).reshape(3, 4).T)
    assert (array.shape, array.dtype, array.nbytes, len(array)) == ((4, 3), np.int32, 48, 4)
    assert_array_equal(array, ints(12).reshape(3, 4).T)
    array.set(np.ones((4, 3), np.int32))
    assert_array_equal(pickle.loads(pickle.dumps(array)).get(), 1)
    del array  # its buffer serves the next
    assert_array_equal(clnb.zeros(47, np.uint8).get(), 0)
    with pytest.raises(clnb.ArgumentError, match="float32 of shape"):
        clnb.zeros(3, np.float32).set(np.zeros(3))
    with pytest.raises(clnb.ArgumentError, match="object"):
        clnb.to_device([None])


def test_transfers_larger_than_the_staging_memory(context, monkeypatch):
    monkeypatch.setattr(transfers, "CHUNK_BYTES", 4096)
    y, x = ints(100_003), ints(100_003)[::-1]
    clnb.compile(ADD).add(y, x, 3)
    assert_array_equal(y, ints(100_003) + 3 * x)


def test_launches_run_in_order(context):
    add, y, x = clnb.compile(ADD).add, clnb.zeros(100, np.int32), clnb.to_device(ints(100))
    for a in range(500):
        launch = add(y, x, a)
    x.set(np.ones(100, np.int32))
    add(y, x, 1)
    assert launch.wait().outputs == {"y": y}
    assert_array_equal(y, sum(range(500)) * ints(100) + 1)


def test_a_repeated_launch_sees_new_arrays_and_checks_them(context):
    add, on_device = clnb.compile(ADD).add, clnb.to_device(ints(12).reshape(3, 4))
    for a in range(4):
        for x in (ints(12).reshape(3, 4) * a, ints(12).reshape(4, 3).T, on_device):
            y = np.full((3, 4), a, np.int32, order="CF"[a % 2])
            add(y, x, a)
            assert_array_equal(y, a + a * np.asarray(x))
    add(y, y, 1)
    assert_array_equal(y, 2 * (3 + 3 * ints(12).reshape(3, 4)))
    both = ints(13)
    for target, a in ((both[1:].reshape(3, 4), 1), (np.broadcast_to(y, (3, 4)), 1), (y, 2**31)):
        with pytest.raises(clnb.ArgumentError):
            add(target, both[:12].reshape(3, 4), a)


def test_held_back_launches_are_submitted_without_a_wait(context):
    add, y = clnb.compile(ADD).add, clnb.zeros(10, np.int32)
    for _ in range(5):
        add(y, y, 1)
    for _ in range(2000):
        if context.queue._open is None:
            break
        time.sleep(0.005)
    assert context.queue._open is None


def test_more_arrays_than_descriptor_sets(context):
    fill, arrays = clnb.compile(ADD).fill, [clnb.empty(8, np.int32) for _ in range(80)]
    for turn in (1, 2):
        for index, array in enumerate(arrays):
            fill(array, turn * index)
    assert [array.get()[0] for array in arrays] == list(range(0, 160, 2))


def test_thousands_of_arrays_share_allocations(context):
    before = alive(context).get("Memory", 0)
    arrays = [clnb.empty(100, np.float32) for _ in range(5000)]
    assert context.api.alive["Memory"] - before < len(arrays) / 100


def test_copies_go_only_where_needed(context, monkeypatch):
    program, moved = clnb.compile(ADD), {}
    for name in ("upload", "download"):
        real = getattr(context.transfers, name)

        def spy(listed, name=name, real=real):
            moved[name] = sum(len(data) for _, data in listed)
            real(listed)

        monkeypatch.setattr(context.transfers, name, spy)
    program.add(ints(100), ints(100), 1)
    assert moved == {"upload": 800, "download": 400}
    program.fill(ints(100), 1)
    assert moved == {"upload": 0, "download": 400}


def test_dropped_programs_and_arrays_are_freed(context):
    def churn(first):
        for index in range(first, first + 8):
            program = clnb.compile(ADD, f"-DUNUSED={index % 2}")
            program.add(clnb.zeros(50, np.int32), ints(50), 1)
        return alive(context)

    assert churn(0) == churn(8)


def test_launches_from_several_threads(context):
    add = clnb.compile(ADD).add

    def work(a):
        y, on_device = np.zeros(1000 + a, np.int32), clnb.zeros(1000 + a, np.int32)
        for _ in range(20):
            add(y, ints(len(y)), a)
            add(on_device, clnb.to_device(ints(len(y))), a)
        return np.array_equal(y, 20 * a * ints(len(y))) and np.array_equal(on_device, y)

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(work, range(12)))


def test_benchmark_keeps_the_arguments(context):
    add, y, on_device = clnb.compile(ADD).add, ints(4096), clnb.to_device(ints(4096))
    for target in (y, on_device):
        result = add.benchmark(target, ints(4096), 5)
        assert result.seconds > 0
        assert len(result.samples) >= 3
        assert_array_equal(target, ints(4096))


def test_a_lost_device_is_opened_again(monkeypatch):
    lost = DeviceContext(devices.find_device(None)._adapter)
    monkeypatch.setitem(devices._contexts, lost.adapter, lost)
    fill, old = clnb.compile(ADD).fill, clnb.empty(4, np.int32)
    lost.queue.is_lost = True
    with pytest.raises(clnb.DeviceError, match="device was lost"):
        old.get()
    assert_array_equal(fill(ints(4), 7).outputs["y"], 7)
