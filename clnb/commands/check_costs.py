"""The part of `clnb bench` that times launches with race checks, and Oclgrind beside them."""

from __future__ import annotations

import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial

from clnb.commands.contestants import Clnb, PyOpenCL
from clnb.commands.rows import Samples, Table, take_turns
from clnb.commands.workloads import WORKLOADS, kernel_source
from clnb.runtime.devices import Device

_SIMULATED_SCALE = 1 << 16
_SIMULATED = ("saxpy", "transpose", "reduce", "scan", "histogram", "stencil")
_OURS, _PEER = 'check="all"', "Oclgrind"


def _seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def _under_oclgrind(name: str) -> float:
    command = ["oclgrind", "--data-races", sys.executable, "-m", __name__, name]
    return float(subprocess.run(command, capture_output=True, text=True, check=True).stdout)


def _row(ours: Clnb, name: str) -> Samples:
    args, global_size, local_size = WORKLOADS[name](_SIMULATED_SCALE)
    kernel = ours.build(kernel_source(name), name)
    launch = partial(kernel, *args, global_size=global_size, local_size=local_size, check="all")
    launch()

    def ours_seconds() -> float:
        return statistics.median(_seconds(launch) for _ in range(3))

    return take_turns({_OURS: ours_seconds, _PEER: partial(_under_oclgrind, name)}, 1)


def race_costs(ours: Clnb, device: Device) -> None:
    """Only beside a simulator on the same processor."""
    if device.kind != "software" or not shutil.which("oclgrind"):
        return
    table = Table("Wall time, with race checks", [_OURS, _PEER], [(_OURS, _PEER)])
    rows = table.print_rows((name, _row(ours, name)) for name in _SIMULATED)
    table.print_mean("geometric mean", rows.values())


if __name__ == "__main__":  # under Oclgrind, which stands in for the OpenCL library
    peer, workload = PyOpenCL("software"), WORKLOADS[sys.argv[1]](_SIMULATED_SCALE)
    built = peer.build(kernel_source(sys.argv[1]), sys.argv[1])
    print(_seconds(peer.round_trip(built, workload, peer.upload(workload), reads_result=True)))
