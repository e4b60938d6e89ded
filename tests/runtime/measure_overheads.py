"""The figures of docs/performance.md that have no peer: start-up, reruns, the driver's share of a
launch, large arrays, and what is left after long use.

python tests/runtime/measure_overheads.py
"""

import contextlib
import gc
import io
import os
import statistics
import subprocess
import sys
import time
import uuid

import numpy as np

import clnb
from clnb.commands.workloads import kernel_source
from clnb.runtime.devices import open_device
from clnb.runtime.launcher import _layout_key

SAXPY = kernel_source("saxpy")


def median_seconds(action, calls=1, rounds=9):
    action()
    samples = []
    for _ in range(rounds):
        started = time.perf_counter()
        for _ in range(calls):
            action()
        samples.append((time.perf_counter() - started) / calls)
    return statistics.median(samples)


def show(label, seconds):
    print(f"{label:<58}{seconds * 1e6:>14,.1f} us", flush=True)


def in_a_new_process(before, timed):
    script = (
        f"import time\n{before}\nt = time.perf_counter()\n{timed}\nprint(time.perf_counter() - t)"
    )
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}  # an installed package has it
    return float(subprocess.check_output([sys.executable, "-c", script], env=environment))


def start_up():
    for timed in ("import clnb", "from clnb import compile, zeros"):
        samples = [in_a_new_process("import numpy", timed) for _ in range(9)]
        show(f"{timed}, after numpy", statistics.median(samples))
    opened, first, second = "import clnb, numpy; y = clnb.zeros(1024); y.get()", [], []
    for _ in range(5):
        source = SAXPY.replace("+= a", f"+= {uuid.uuid4().int % 10**7}.0f + a")
        for samples in (first, second):
            timed = f"clnb.compile({source!r}).saxpy(y, y, 2).wait()"
            samples.append(in_a_new_process(opened, timed))
    show("first result of a process, source not cached", statistics.median(first))
    show("first result of a process, source cached", statistics.median(second))


def the_drivers_share():
    """Each launch beside the same commands, already recorded, with only the queue in between."""
    saxpy, queue = clnb.compile(SAXPY, check=False).saxpy, open_device().queue
    y, x = np.ones(1024, np.float32), np.ones(1024, np.float32)
    on_device = clnb.to_device(y), clnb.to_device(x)

    def launch(arrays, count=1):
        for _ in range(count):
            saxpy(*arrays, 2.0, global_size=1024, local_size=256)
        clnb.finish()

    def replay(batch):
        with queue.lock:
            queue.replay(batch)
            queue.wait()

    def recorded(steps):
        with queue.lock:
            queue.record_apart(batch := queue.new_batch(), steps, for_host=False)
        return batch

    def prepared(arrays):
        launcher, sizes = saxpy._launchers[()], (1024, 256, None)
        return launcher._cache_entry(_layout_key(sizes, arrays, (0, 1))).prepared

    show("launch and wait", median_seconds(lambda: launch(on_device), 200))
    repeat, empty = prepared(on_device), recorded(lambda: None)
    show("  submitting it and waiting", median_seconds(lambda: replay(repeat._batch), 200))
    show("  the same with no dispatch", median_seconds(lambda: replay(empty), 200))
    show("1,000 launches, one wait", median_seconds(lambda: launch(on_device, 1000)))
    thousand = recorded(lambda: [repeat._record(None) for _ in range(1000)])
    show("  submitting them and waiting", median_seconds(lambda: replay(thousand)))
    show("numpy in and out, 1,024 elements", median_seconds(lambda: launch((y, x)), 200))
    repeat = prepared((y, x))
    show("  submitting it and waiting", median_seconds(lambda: replay(repeat._batch), 200))


def large_arrays():
    saxpy, limits = clnb.compile(SAXPY, check=False).saxpy, clnb.use().limits
    for size in (limits.buffer_bytes // 2, 6 << 30 if limits.array_bytes > 32 << 30 else 1 << 30):
        count = size // 1024 * 256
        y, x = np.ones(count, np.float32), (np.arange(count, dtype=np.int32) % 1021).astype("f")
        started = time.perf_counter()
        saxpy(y, x, 2.0)
        seconds = time.perf_counter() - started
        assert np.array_equal(y, 1 + 2 * x)
        rate = 3 * y.nbytes / saxpy.benchmark(y, x, 2.0).seconds / 1e9
        show(
            f"saxpy on two numpy arrays of {size / 2**30:.2f} GiB, kernel {rate:,.1f} GB/s", seconds
        )


def footprint():
    gc.collect()
    clnb.finish()
    with open("/proc/self/statm") as file:
        resident = int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return f"{resident / 2**20:.0f} MiB and {sum(open_device().api.alive.values())} objects"


def soak(label, step, count):
    for turn in range(count // 5):
        step(-1 - turn)
    before = footprint()
    for turn in range(count):
        step(turn)
    print(f"{count:,} {label}: from {before} to {footprint()}", flush=True)


def long_use():
    saxpy, y = clnb.compile(SAXPY).saxpy, np.ones(1024, np.float32)

    def launch(turn):
        arrays = clnb.zeros(1024), y if turn % 10 == 0 else clnb.zeros(1024)
        saxpy(*arrays, turn, global_size=1024 - turn % 3, check=turn % 50 == 0)

    soak("launches", launch, 100_000)


def cells():
    from IPython.core.interactiveshell import InteractiveShell

    shell = InteractiveShell.instance()
    shell.run_cell("%load_ext clnb\nimport numpy as np\ny = np.ones(1024, np.float32)")

    def run(source):
        with contextlib.redirect_stdout(io.StringIO()):
            cell = f'%%clkernel --run "saxpy(y, y, 0)"\n{source}'
            shell.run_cell(cell, cell_id="one").raise_error()
        getattr(shell.history_manager, "outputs", {}).clear()  # IPython 9 keeps all that is shown

    show(
        "an unchanged cell, with its inspector and a launch", median_seconds(lambda: run(SAXPY), 9)
    )
    soak("unchanged reruns", lambda _: run(SAXPY), 1000)
    soak("edited reruns", lambda turn: run(f"{SAXPY}// {turn}"), 1000)


if __name__ == "__main__":
    parts = start_up, the_drivers_share, large_arrays, long_use, cells
    print(clnb.use())
    for part in parts:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
