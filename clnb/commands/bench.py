"""`clnb bench`: the same source and data under clnb and under its peers, turn by turn."""

from __future__ import annotations

import contextlib
import itertools
import time
import uuid
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnb.commands.check_costs import bounds_costs, race_costs
from clnb.commands.contestants import Clnb, Contestant, Peer, PyOpenCL
from clnb.commands.cupy_peer import CuPy
from clnb.commands.rows import Measure, compare, print_header, print_mean
from clnb.commands.workloads import ADD_TO_THEIR_RESULT, WORKLOADS, kernel_source
from clnb.errors import ClnbError, DeviceError
from clnb.runtime.devices import find_device

# Scalars in a typical array.
_GPU_SCALE, _SOFTWARE_SCALE, _QUICK_SCALE = 1 << 26, 1 << 20, 1 << 16
_LARGE_SOFTWARE_SCALE = 1 << 22  # so that the arrays and their copies outgrow a CPU's cache
_SMALL_ARRAY = 1024
_TOLERANCE = 1e-3  # sums run in different orders, and only one side may fuse multiply and add


def _timed(action: Callable[[], object], repeats: int) -> Measure:
    def measure() -> float:
        started = time.perf_counter()
        for _ in range(repeats):
            action()
        return (time.perf_counter() - started) / repeats

    action()
    return measure


def _require_agreement(name: str, results: Sequence[NDArray[Any]]) -> None:
    ours, peer = results[0], results[-1]
    allowed = _TOLERANCE * np.abs(peer).max() if peer.dtype.kind == "f" else 0
    if not np.allclose(ours, peer, rtol=0, atol=allowed):
        raise ClnbError(f"The results of '{name}' differ between clnb and its peer.")


def _kernel_row(
    name: str, contestants: Sequence[Contestant], scale: int, rounds: int
) -> float | None:
    work, measures, results = WORKLOADS[name](scale), [], []
    for each in contestants:
        kernel, on_device = each.build(kernel_source(name), name), each.upload(work)
        each.launcher(kernel, on_device)()
        results.append(each.download(on_device, work.args[0]))
        measures.append(partial(each.kernel_seconds, kernel, on_device))
    _require_agreement(name, results)
    return compare(name, measures, rounds)


def _overheads(contestant: Contestant) -> dict[str, Measure]:
    source, small = kernel_source("saxpy"), WORKLOADS["saxpy"](_SMALL_ARRAY)
    on_device = contestant.upload(small)
    # PyOpenCL's kernels hold their arguments, so each use gets its own.
    launch = contestant.launcher(contestant.build(source, "saxpy"), on_device)
    relaunch = contestant.relauncher(contestant.build(source, "saxpy"), on_device)
    round_trip = contestant.round_trip(contestant.build(source, "saxpy"), small, True)
    finish, counter = contestant.finish, itertools.count()

    def launch_and_wait(count: int) -> None:
        for _ in range(count):
            launch()
        finish()

    def edit_and_run() -> None:
        # A new constant in the code, so that no cache anywhere has seen it.
        edited = source.replace("+= a", f"+= {uuid.uuid4().int % 10**7}.0f + a")
        contestant.round_trip(contestant.build(edited, "saxpy"), small, True)()

    def change_and_wait() -> None:
        relaunch(np.float32(next(counter)))
        finish()

    return {
        "edited source to result": _timed(edit_and_run, 2),
        "launch and wait": _timed(partial(launch_and_wait, 1), 1000),
        "the same, with a new scalar": _timed(change_and_wait, 1000),
        "1,000 launches, one wait": _timed(partial(launch_and_wait, 1000), 5),
        f"numpy in and out, {_SMALL_ARRAY:,}": _timed(round_trip, 500),
    }


def _round_trip_row(
    name: str, contestants: Sequence[Contestant], scale: int, rounds: int
) -> float | None:
    measures, results = [], []
    for each in contestants:
        kernel, work = each.build(kernel_source(name), name), WORKLOADS[name](scale)
        measures.append(_timed(each.round_trip(kernel, work, name in ADD_TO_THEIR_RESULT), 1))
        results.append(work.args[0])
    ratio = compare(name, measures, rounds)
    _require_agreement(name, results)
    return ratio


def _compare_with(
    ours: Clnb, peer: Peer | None, only: Sequence[str], scale: int, rounds: int
) -> None:
    contestants: list[Contestant] = [ours, peer] if peer else [ours]
    names = [name for name in only or WORKLOADS if not peer or name in peer.workloads]
    label = peer.label if peer else None
    print_header("Kernel time", ours.label, label)
    print_mean([_kernel_row(name, contestants, scale, rounds) for name in names])
    large = _LARGE_SOFTWARE_SCALE if scale == _SOFTWARE_SCALE else scale
    print_header(f"numpy in and out, {large / 2**18:g} MiB", ours.label, label)
    print_mean([_round_trip_row(name, contestants, large, rounds) for name in names])
    if not only:
        print_header("Wall time, saxpy", ours.label, label)
        overheads = [_overheads(each) for each in contestants]
        for title in overheads[0]:
            compare(title, [each[title] for each in overheads], rounds)


def bench(only: Sequence[str], quick: bool) -> int:
    device = find_device(None)
    scale = _QUICK_SCALE if quick else _SOFTWARE_SCALE if device.kind == "software" else _GPU_SCALE
    while 4 * scale > device.limits.buffer_bytes:
        scale //= 4
    rounds = 1 if quick else 5
    checked, unchecked = Clnb(device, check=True), Clnb(device, check=False)
    peers: list[Peer] = []
    try:
        peers.append(PyOpenCL(device.kind, device.name))
    except DeviceError as error:
        print(f"PyOpenCL is left out. {error}")
    has_pyopencl = bool(peers)
    with contextlib.suppress(DeviceError):
        peers.append(CuPy(device.name))
    print(checked.name, *(each.name for each in peers), sep="\n")
    for ours, title in ((checked, "with bounds checks, its default"), (unchecked, "unchecked")):
        print(f"\nclnb {title}")
        for peer in peers:
            _compare_with(ours, peer, only, scale, rounds)
        if not peers:
            _compare_with(ours, None, only, scale, rounds)
    bounds_costs(checked, unchecked, only or list(WORKLOADS), scale, rounds)
    if has_pyopencl and not only and not quick:
        race_costs(checked, device)
    return 0
