"""`clnb bench`: the same source and data under clnb and under PyOpenCL, turn by turn."""

from __future__ import annotations

import statistics
import time
import uuid
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from clnb.commands.contestants import Clnb, Contestant, PyOpenCL
from clnb.commands.workloads import WORKLOADS, kernel_source
from clnb.errors import ClnbError, DeviceError
from clnb.runtime.devices import find_device

# Scalars in a typical array.
_GPU_SCALE, _SOFTWARE_SCALE, _QUICK_SCALE = 1 << 26, 1 << 20, 1 << 16
_SMALL_ARRAY = 1024
_TOLERANCE = 1e-3  # sums run in different orders, and only one side may fuse multiply and add

Measure = Callable[[], float]


def _duration(seconds: float) -> str:
    return f"{seconds * 1e6:.1f} us" if seconds < 1e-3 else f"{seconds * 1e3:.2f} ms"


def _compare(label: str, measures: Sequence[Measure], rounds: int) -> float | None:
    """Print a row, and return the median of our time over the peer's."""
    samples = [[measure() for measure in measures] for _ in range(rounds)]
    cells = [f"{_duration(statistics.median(column)):>12}" for column in zip(*samples, strict=True)]
    ratios = [ours / peer[0] for ours, *peer in samples if peer]
    if ratios:
        cells.append(f"{statistics.median(ratios):7.2f}  ({min(ratios):.2f} to {max(ratios):.2f})")
    print(f"{label:<32}{''.join(cells)}", flush=True)
    return statistics.median(ratios) if ratios else None


def _timed(action: Callable[[], object], repeats: int) -> Measure:
    def measure() -> float:
        started = time.perf_counter()
        for _ in range(repeats):
            action()
        return (time.perf_counter() - started) / repeats

    action()
    return measure


def _kernel_row(
    name: str, contestants: Sequence[Contestant], scale: int, rounds: int
) -> float | None:
    work, measures, results = WORKLOADS[name](scale), [], []
    for each in contestants:
        kernel, on_device = each.build(kernel_source(name), name), each.upload(work)
        each.launcher(kernel, on_device)()
        results.append(each.download(on_device, work.args[0]))
        measures.append(partial(each.kernel_seconds, kernel, on_device))
    ours, peer = results[0], results[-1]
    allowed = _TOLERANCE * np.abs(peer).max() if peer.dtype.kind == "f" else 0
    if not np.allclose(ours, peer, rtol=0, atol=allowed):
        raise ClnbError(f"The results of '{name}' differ between clnb and PyOpenCL.")
    return _compare(name, measures, rounds)


def _overheads(contestant: Contestant, scale: int) -> dict[str, Measure]:
    source, small = kernel_source("saxpy"), WORKLOADS["saxpy"](_SMALL_ARRAY)
    on_device = contestant.upload(small)
    # PyOpenCL's kernels hold their arguments, so each use gets its own.
    launch = contestant.launcher(contestant.build(source, "saxpy"), on_device)
    finish = contestant.finish

    def launch_and_wait(count: int) -> None:
        for _ in range(count):
            launch()
        finish()

    def edit_and_run() -> None:
        # A new constant in the code, so that no cache anywhere has seen it.
        edited = source.replace("+= a", f"+= {uuid.uuid4().int % 10**7}.0f + a")
        contestant.round_trip(contestant.build(edited, "saxpy"), small)()

    def round_trip(size: int) -> Callable[[], object]:
        return contestant.round_trip(contestant.build(source, "saxpy"), WORKLOADS["saxpy"](size))

    return {
        "edited source to result": _timed(edit_and_run, 2),
        "launch and wait": _timed(partial(launch_and_wait, 1), 200),
        "1,000 launches, one wait": _timed(partial(launch_and_wait, 1000), 1),
        f"numpy in and out, {_SMALL_ARRAY:,}": _timed(round_trip(_SMALL_ARRAY), 100),
        f"numpy in and out, {scale:,}": _timed(round_trip(scale), 1),
    }


def bench(only: Sequence[str], quick: bool) -> int:
    device = find_device(None)
    scale = _QUICK_SCALE if quick else _SOFTWARE_SCALE if device.kind == "software" else _GPU_SCALE
    while 4 * scale > device.limits.buffer_bytes:
        scale //= 4
    rounds = 1 if quick else 5
    contestants: list[Contestant] = [Clnb(device)]
    try:
        contestants.append(PyOpenCL(device))
    except DeviceError as error:
        print(f"No peer to compare with. {error}")
    print(*(each.name for each in contestants), sep="\n")
    header = f"{'clnb':>12}{'PyOpenCL':>12}{'ratio':>7}  (spread)"
    print(f"\n{'Kernel time':<32}{header[: 12 if len(contestants) == 1 else None]}")
    ratios = [_kernel_row(name, contestants, scale, rounds) for name in only or WORKLOADS]
    if known := [ratio for ratio in ratios if ratio]:
        print(f"{'geometric mean':<56}{statistics.geometric_mean(known):7.2f}")
    if not only:
        print("\nWall time, saxpy")
        overheads = [_overheads(each, scale) for each in contestants]
        for label in overheads[0]:
            _compare(label, [each[label] for each in overheads], rounds)
    return 0
