import contextlib
import gc
import pickle
import signal
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import clnb
from clnb.runtime import devices
from clnb.runtime.context import DeviceContext
from clnb.runtime.vulkan import copy_threads, memory, transfers, vk

ADD = """
kernel void add(global int* y, global const int* x, int a) {
    y[get_global_id(0)] += a * x[get_global_id(0)];
}
kernel void fill(global int* y, int a) { y[get_global_id(0)] = a; }
"""


@pytest.fixture(autouse=True, params=["0", "1"], ids=["unchecked", "checked"])
def level(request, monkeypatch):
    """The two take different paths through the runtime."""
    monkeypatch.setenv("CLNB_CHECK", request.param)


@pytest.fixture
def fresh(monkeypatch):
    """The device, opened once more, with nothing on it."""
    context = DeviceContext(devices.find_device(None)._adapter)
    monkeypatch.setitem(devices._contexts, context.adapter, context)
    return context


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


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(transfers, "CHUNK_BYTES", 4096)
    monkeypatch.setattr(transfers, "LARGE_BYTES", 8192)
    monkeypatch.setattr(copy_threads, "PART_BYTES", 1000)


def test_transfers_larger_than_the_staging_memory(context, small_chunks):
    y, x = ints(100_003), ints(100_003)[::-1]
    clnb.compile(ADD).add(y, x, 3)
    assert_array_equal(y, ints(100_003) + 3 * x)


@pytest.mark.parametrize("shape", [(7, 3000), (3, 50, 70), (5000, 2)])
def test_any_layout_is_copied_piece_by_piece(context, small_chunks, shape):
    whole = ints(2 * np.prod(shape)).reshape(2, *shape[::-1])
    y, x = whole.T[..., 1], whole.T[::-1, ..., 0]
    expected = y + 3 * x
    clnb.compile(ADD).add(y, x, 3)
    assert_array_equal(y, expected)
    assert_array_equal(whole[0].ravel(), ints(whole[0].size))


def test_an_upload_spoils_none_that_is_still_on_its_way(context, small_chunks):
    rng = np.random.default_rng(0)
    originals = [rng.integers(0, 256, size, np.uint8) for size in rng.integers(1, 60_000, 30)]
    on_device = []
    for each in originals:
        on_device.append(clnb.to_device(source := each.copy()))
        source[:] = 0
    for array, expected in zip(on_device, originals, strict=True):
        assert_array_equal(array.get(), expected)


def test_staging_memory_is_bounded(staged_context, monkeypatch):
    monkeypatch.setitem(devices._contexts, staged_context.adapter, staged_context)
    pool, made = staged_context.host_buffers, []
    new_slab = pool._new_slab
    monkeypatch.setattr(pool, "_new_slab", lambda *a: made.append(new_slab(*a)) or made[-1])
    y = np.ones((1 << 13, 1 << 15), np.int32)[:, ::2]  # 512 MiB, with gaps
    tracemalloc.start()
    clnb.compile(ADD).add(y, y, 2)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert y.min() == y.max() == 3
    assert peak_bytes + sum(len(slab.mapped) for slab in made) < 256 << 20


@pytest.mark.parametrize(("first", "count"), [(0, 2**16), (4, 2**16), (1, 2**16), (4, 2**16 + 1)])
def test_a_stray_write_stays_inside_a_large_numpy_array(first, count):
    """The software device works on such arrays in place, where their alignment allows."""
    whole = ints(2**17)
    source = "kernel void k(global int* y) { y[(int)get_global_id(0) - 2000] = -1; }"
    clnb.compile(source, check=False).k(whole[2000 + first :][:count], global_size=count + 4000)
    assert_array_equal(np.flatnonzero(whole == -1), np.arange(count) + 2000 + first)


def test_a_buffer_over_several_allocations(staged_context, monkeypatch):
    monkeypatch.setitem(devices._contexts, staged_context.adapter, staged_context)
    monkeypatch.setattr(staged_context.adapter, "max_allocation_bytes", 8 << 20)
    alive(staged_context)
    with staged_context.lock():
        staged_context.buffers.trim(0)  # or one that is kept would serve
    before = alive(staged_context).get("Memory", 0)
    y = clnb.zeros(7_000_000, np.int32)
    assert staged_context.api.alive["Memory"] == before + 4
    y.set(ints(len(y)))
    clnb.compile(ADD).add(y, y, 2)
    assert_array_equal(y, 3 * ints(len(y)))


def test_a_fault_leaves_a_large_array_as_it_was():
    y = ints(2**16)
    with pytest.raises(clnb.KernelFault):
        clnb.compile(ADD).add(y, ints(2**16), 1, global_size=2**16 + 1, check=True)
    assert_array_equal(y, ints(2**16))


def test_running_out_of_memory_spoils_nothing(context, monkeypatch):
    add, y = clnb.compile(ADD).add, ints(3_000_001)
    with context.lock():
        context.buffers.trim(0)
    before = alive(context)
    with monkeypatch.context() as patch:
        patch.setattr(context.api, "AllocateMemory", lambda *_: -2)
        for attempt in (lambda: clnb.empty(1 << 26), lambda: add(y, ints(len(y)), 1)):
            with pytest.raises(clnb.DeviceError, match="out of memory"):
                attempt()
    with context.lock():
        context.buffers.trim(0)
    assert alive(context)["Buffer"] <= before["Buffer"]
    add(y, ints(len(y)), 1)
    assert_array_equal(y, 2 * ints(len(y)))


def test_no_more_is_allocated_than_the_heap_holds(fresh, monkeypatch):
    arrays, heap_count = [], fresh.adapter.memory.memoryHeapCount
    for heap in fresh.adapter.memory.memoryHeaps:
        monkeypatch.setattr(heap, "size", 250 << 20)
    with pytest.raises(clnb.DeviceError, match="out of memory"):
        while len(arrays) <= 2 * heap_count:
            arrays.append(clnb.empty(100 << 20, np.uint8))
    assert len(arrays) in range(2, 2 * heap_count + 1, 2)  # two in each heap that takes arrays
    arrays.clear()  # what the pool keeps of these must give way
    assert_array_equal(clnb.zeros(30 << 20, np.int32)[-3:].get(), 0)


def test_launches_run_in_order(context):
    add, y, x = clnb.compile(ADD).add, clnb.zeros(100, np.int32), clnb.to_device(ints(100))
    for a in range(500):
        launch = add(y, x, a)
    x.set(np.ones(100, np.int32))
    add(y, x, 1)
    assert launch.wait().outputs == {"y": y}
    assert_array_equal(y, sum(range(500)) * ints(100) + 1)


def test_identical_launches_do_not_overlap(context):
    source = "kernel void k(global int* y) { size_t i = get_global_id(0); y[i] = y[i] + 1; }"
    for count in (64, 2**16):
        kernel, y = clnb.compile(source).k, clnb.zeros(count, np.int32)
        for _ in range(1000):
            kernel(y)
        assert_array_equal(y, 1000)


def test_a_value_that_changes_in_place_is_read_again(context):
    add, y, a = clnb.compile(ADD).add, ints(8), np.array(0, np.int32)
    for a[...] in range(5):
        add(y, ints(8), a)
    assert_array_equal(y, 11 * ints(8))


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


def test_a_replayed_launch_follows_its_values_and_its_arrays(context):
    add, y, total = clnb.compile(ADD).add, clnb.zeros(64, np.int32), 0
    for turn, a in enumerate([1, 1, 1, 2, 2, np.int32(2), 2.0, 3, 1, 1]):
        x = clnb.to_device(ints(64) * turn)  # each is likely to get the buffer of one before it
        add(y, x, a).wait()
        total += a * turn
    assert_array_equal(y, total * ints(64))
    del x
    with pytest.raises(clnb.ArgumentError, match="float32"):
        add(y, clnb.empty(64, np.float32), 1)


@pytest.mark.parametrize("options", ["", "-pod-ubo"])
def test_repeats_of_a_kernel_with_a_loop(context, options):
    source = "kernel void k(global int* y, int n) { while (n--) y[get_global_id(0)] += n; }"
    kernel, y = clnb.compile(source, options).k, ints(100)
    for n in (3, 3, 3, 5, 5):
        kernel(y, n)
    assert_array_equal(y, ints(100) + 3 * 3 + 2 * 10)


@pytest.mark.parametrize("waits", [False, True])
def test_an_interrupt_at_any_moment_leaves_the_device_usable(context, waits):
    gc.collect()  # or an interrupt might land in some finalizer
    program, y = clnb.compile(ADD), clnb.zeros(64, np.int32)
    program.fill(y, 0), program.add(y, y, 1)
    fired = []

    def interrupt(*_):
        fired.append(True)
        raise KeyboardInterrupt

    before = signal.signal(signal.SIGALRM, interrupt)
    try:
        for turn in range(150):
            with contextlib.suppress(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, 1e-4 + turn * 7e-6)
                a = 0
                while len(fired) == turn:
                    launch = program.add(y, y, (a := a + 1) // 3)
                    if waits:
                        launch.wait()
            assert_array_equal(program.fill(y, turn).outputs["y"], turn)
    finally:
        signal.signal(signal.SIGALRM, before)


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
            moved[name] = sum(data.nbytes for _, data in listed)
            real(listed)

        monkeypatch.setattr(context.transfers, name, spy)
    y, x = ints(200_000)[::2], ints(200_000)[::2]  # which cannot be used in place
    program.add(y, x, 1)
    assert moved == {"upload": 800_000, "download": 400_000}
    moved.clear()
    program.fill(y, 1)
    assert moved == {"download": 400_000}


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


def test_a_lost_device_is_destroyed_and_opened_again(fresh):
    fill, old = clnb.compile(ADD).fill, clnb.empty(1 << 20, np.int32)
    launch = fill(old, 1)
    fresh.queue.is_lost = True
    with pytest.raises(clnb.DeviceError, match="device was lost"):
        old.get()
    assert_array_equal(fill(ints(4), 7).outputs["y"], 7)
    assert not fresh.api.allocations  # and the validation layers report any object that is left
    for use in (old.get, launch.wait, lambda: fill(old, 1)):
        with pytest.raises(clnb.DeviceError, match="device was lost"):
            use()


def held_bytes(context):
    gc.collect()
    context.finish()
    return sum(size for _, size in context.api.allocations.values())


@pytest.mark.parametrize(
    ("count", "smallest", "largest"),
    [(10, 1 << 20, 16 << 20), (300, 1, 8 << 20), (3000, 1, 1 << 17)],
)
def test_memory_stays_within_twice_the_live_arrays(fresh, monkeypatch, count, smallest, largest):
    monkeypatch.setattr(memory, "_RECENT_S", 0.01)
    rng = np.random.default_rng(count)
    sizes = np.geomspace(smallest, largest, count).astype(int)
    arrays = [clnb.empty(size, np.uint8) for size in rng.permutation(sizes)]

    def is_within_bound():
        return held_bytes(fresh) <= 2 * sum(each.nbytes for each in arrays) + (64 << 20)

    assert is_within_bound()
    arrays[:] = arrays[::10]
    assert any(is_within_bound() or time.sleep(0.05) for _ in range(1000))


def test_arrays_that_come_and_go_do_not_pile_up(fresh):
    for mebibytes in range(8, 40):
        clnb.empty(mebibytes << 20, np.uint8)
        assert held_bytes(fresh) <= 2 * (mebibytes << 20) + (64 << 20)


def test_a_full_heap_spills_into_the_next(fresh, monkeypatch):
    """The device's first kind of memory is shown as two heaps."""
    real, allocate, asked = fresh.adapter.memory, fresh.api.AllocateMemory, []
    two = vk.new("PhysicalDeviceMemoryProperties", memoryTypeCount=2, memoryHeapCount=2)
    for index in range(2):
        two.memoryTypes[index] = real.memoryTypes[0].propertyFlags, index
        two.memoryHeaps[index].size = 100 << 20

    def allocate_as_first_type(device, info, *rest):
        asked.append(info.memoryTypeIndex)
        info.memoryTypeIndex = 0
        return allocate(device, info, *rest)

    def any_type(device, buffer, needs, real=fresh.api.GetBufferMemoryRequirements):
        real(device, buffer, needs)
        needs.memoryTypeBits = 0b11

    with monkeypatch.context() as patch:  # a GPU's download needs its other kinds of memory
        patch.setattr(fresh.adapter, "memory", two)
        patch.setattr(fresh.api, "AllocateMemory", allocate_as_first_type)
        patch.setattr(fresh.api, "GetBufferMemoryRequirements", any_type)
        arrays = [clnb.zeros(15 << 20, np.int32) for _ in range(2)]
        assert asked == [0, 1]
        with pytest.raises(clnb.DeviceError, match="out of memory"):
            clnb.empty(15 << 20, np.int32)
    assert not arrays[1].get().any()


def test_host_memory_is_not_imported_unless_the_driver_allows_it(monkeypatch):
    adapter = devices.find_device(None)._adapter
    monkeypatch.setattr(adapter.api, "GetPhysicalDeviceExternalBufferProperties", lambda *_: None)
    context = DeviceContext(adapter)
    monkeypatch.setitem(devices._contexts, adapter, context)
    y = ints(2**17)
    clnb.compile(ADD).add(y, y, 1)
    assert_array_equal(y, 2 * ints(2**17))
    assert not context.borrows_arrays
