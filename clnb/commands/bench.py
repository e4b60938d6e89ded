"""`clnb bench`: the same source and data under clnb and under its peers, turn by turn."""

from __future__ import annotations

import contextlib
import itertools
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from clnb.commands.array_bench import print_arrays
from clnb.commands.check_costs import race_costs
from clnb.commands.contestants import Clnb, Contestant, PyOpenCL
from clnb.commands.cupy_peer import CuPy
from clnb.commands.rows import Measure, Samples, Table, require_agreement, take_turns, timed
from clnb.commands.workloads import ADD_TO_THEIR_RESULT, WORKLOADS, Workload, kernel_source
from clnb.errors import DeviceError
from clnb.runtime.devices import find_device

# Scalars in a typical array.
_GPU_SCALE, _SOFTWARE_SCALE, _QUICK_SCALE = 1 << 26, 1 << 20, 1 << 16
_LARGE_SOFTWARE_SCALE = 1 << 22  # so that the arrays and their copies outgrow a CPU's cache
_SMALL_ARRAY = 1024


@dataclass
class _Contest:
    """One run of the benchmark: who takes part, and on how much data."""

    default: Clnb
    unchecked: Clnb
    pyopencl: PyOpenCL | None
    cupy: CuPy | None
    scale: int
    rounds: int
    # Taken with each kernel's time, while its data exist, and printed in a later table.
    _round_trips: dict[str, Samples] = field(default_factory=dict)

    def print_kernels(self, names: Sequence[str]) -> None:
        ours = [self.default.label, self.unchecked.label]
        peers = [each.label for each in self._peers]
        ratios = [(label, peer) for peer in peers for label in ours]
        cupy_ratios = [(self.default.label, self.cupy.label)] if self.cupy else []
        Table("Kernel time", ours + peers, ratios + cupy_ratios).print_kernels(names, self._row)
        title = f"numpy in and out, {self._round_trip_scale / 2**18:g} MiB"
        table = Table(title, [self.default.label, *peers], ratios[:1])
        table.print_kernels(names, self._round_trips.__getitem__)

    def print_overheads(self) -> None:
        ours = [self.default, self.unchecked]
        everyone: list[Clnb | PyOpenCL] = [*ours, *self._peers]
        overheads = {each.label: _overheads(each) for each in everyone}
        ratios = [(each.label, peer.label) for peer in self._peers for each in ours]

        def row(title: str) -> Samples:
            measures = {label: each[title] for label, each in overheads.items()}
            return take_turns(measures, self.rounds)

        table = Table("Wall time, saxpy", list(overheads), ratios)
        table.print_rows((title, row(title)) for title in overheads[self.default.label])

    @property
    def _peers(self) -> list[PyOpenCL]:
        """Those that take part in every table."""
        return [self.pyopencl] if self.pyopencl else []

    @property
    def _round_trip_scale(self) -> int:
        return _LARGE_SOFTWARE_SCALE if self.scale == _SOFTWARE_SCALE else self.scale

    def _row(self, name: str) -> Samples:
        work = WORKLOADS[name](self.scale)
        ours = self.default.upload(work)
        # The two launches share their inputs, but each must produce the result for itself.
        uploads: dict[Contestant, Workload] = {
            self.default: ours,
            self.unchecked: self.unchecked.upload(ours.with_result(work.args[0])),
        }
        uploads.update({peer: peer.upload(work) for peer in self._peers})
        if self.cupy and name in self.cupy.workloads:
            uploads[self.cupy] = self.cupy.upload(work)
        kernels = {each: each.build(kernel_source(name), name) for each in uploads}
        measures, results = {}, {}
        for each, on_device in uploads.items():
            each.launcher(kernels[each], on_device)()
            results[each.label] = each.download(on_device, work.args[0])
            measures[each.label] = partial(each.kernel_seconds, kernels[each], on_device)
        require_agreement(name, results)
        samples = take_turns(measures, self.rounds)
        if self._round_trip_scale != self.scale:
            work = WORKLOADS[name](self._round_trip_scale)
            uploads.update({peer: peer.upload(work) for peer in self._peers})
        self._round_trips[name] = self._round_trip_row(name, work, kernels, uploads)
        return samples

    def _round_trip_row(
        self,
        name: str,
        work: Workload,
        kernels: dict[Contestant, Any],
        uploads: dict[Contestant, Workload],
    ) -> Samples:
        contestants: list[Clnb | PyOpenCL] = [self.default, *self._peers]
        measures, results = {}, {}
        for each in contestants:
            results[each.label] = work.args[0].copy()
            own = work.with_result(results[each.label])
            run = each.round_trip(kernels[each], own, uploads[each], name in ADD_TO_THEIR_RESULT)
            measures[each.label] = timed(run, 1)
        samples = take_turns(measures, self.rounds)
        require_agreement(name, results)
        return samples


def _overheads(contestant: Clnb | PyOpenCL) -> dict[str, Measure]:
    source, small = kernel_source("saxpy"), WORKLOADS["saxpy"](_SMALL_ARRAY)
    on_device = contestant.upload(small)
    # PyOpenCL's kernels hold their arguments, so each use gets its own.
    launch = contestant.launcher(contestant.build(source, "saxpy"), on_device)
    relaunch = contestant.relauncher(contestant.build(source, "saxpy"), on_device)
    round_trip = contestant.round_trip(contestant.build(source, "saxpy"), small, on_device, True)
    finish, counter = contestant.finish, itertools.count()

    def launch_and_wait(count: int) -> None:
        for _ in range(count):
            launch()
        finish()

    def edit_and_run() -> None:
        # A new constant in the code, so that no cache anywhere has seen it.
        edited = source.replace("+= a", f"+= {uuid.uuid4().int % 10**7}.0f + a")
        kernel = contestant.build(edited, "saxpy")
        contestant.round_trip(kernel, small, on_device, True)()

    def change_and_wait(count: int) -> None:
        for _ in range(count):
            relaunch(np.float32(next(counter)))
        finish()

    return {
        "edited source to result": timed(edit_and_run, 2),
        "launch and wait": timed(partial(launch_and_wait, 1), 1000),
        "the same, with a new scalar": timed(partial(change_and_wait, 1), 1000),
        "1,000 launches, one wait": timed(partial(launch_and_wait, 1000), 5),
        "1,000 launches, each with a new scalar, one wait": timed(
            partial(change_and_wait, 1000), 5
        ),
        f"numpy in and out, {_SMALL_ARRAY:,}": timed(round_trip, 500),
    }


def bench(only: Sequence[str], quick: bool, only_arrays: bool = False) -> int:
    device = find_device(None)
    scale = _QUICK_SCALE if quick else _SOFTWARE_SCALE if device.kind == "software" else _GPU_SCALE
    while 4 * scale > device.limits.buffer_bytes:
        scale //= 4
    default, pyopencl, cupy = Clnb(device, check=True), None, None
    try:
        pyopencl = PyOpenCL(device.kind, device.name)
    except DeviceError as error:
        print(f"PyOpenCL is left out. {error}")
    with contextlib.suppress(DeviceError):
        cupy = CuPy(device.name)
    print(*(each.name for each in (default, pyopencl, cupy) if each), sep="\n")
    contest = _Contest(
        default=default,
        unchecked=Clnb(device, check=False),
        pyopencl=pyopencl,
        cupy=cupy,
        scale=scale,
        rounds=1 if quick else 5,
    )
    is_whole = not only and not only_arrays
    contest.print_kernels(list(dict.fromkeys(WORKLOADS if is_whole else only)))
    if is_whole:
        contest.print_overheads()
    if is_whole or only_arrays:
        print_arrays(default, pyopencl, cupy, scale, contest.rounds)
    if pyopencl and is_whole and not quick:
        race_costs(default, device)
    return 0
