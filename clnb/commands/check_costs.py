"""The part of `clnb bench` that times checked launches, and Oclgrind beside them."""

from __future__ import annotations

import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial

from clnb.commands.contestants import Clnb, PyOpenCL
from clnb.commands.rows import compare, print_header, print_mean
from clnb.commands.workloads import WORKLOADS, kernel_source
from clnb.runtime.devices import Device

_SIMULATED_SCALE = 1 << 16
_SIMULATED = ("saxpy", "transpose", "reduce", "scan", "histogram", "stencil")


def _seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def bounds_costs(
    checked: Clnb, unchecked: Clnb, names: Sequence[str], scale: int, rounds: int
) -> None:
    print_header("Kernel time", checked.label, unchecked.label)
    ratios = []
    for name in names:
        work = checked.upload(WORKLOADS[name](scale))
        measures = [
            partial(each.kernel_seconds, each.build(kernel_source(name), name), work)
            for each in (checked, unchecked)
        ]
        ratios.append(compare(name, measures, rounds))
    print_mean(ratios)


def _under_oclgrind(name: str) -> float:
    command = ["oclgrind", "--data-races", sys.executable, "-m", __name__, name]
    return float(subprocess.run(command, capture_output=True, text=True, check=True).stdout)


def race_costs(ours: Clnb, device: Device) -> None:
    """Only beside a simulator on the same processor."""
    if device.kind != "software" or not shutil.which("oclgrind"):
        return
    print_header("Wall time", 'check="all"', "Oclgrind")
    ratios = []
    for name in _SIMULATED:
        args, global_size, local_size = WORKLOADS[name](_SIMULATED_SCALE)
        kernel = ours.build(kernel_source(name), name)
        launch = partial(kernel, *args, global_size=global_size, local_size=local_size, check="all")
        launch()

        def ours_seconds(launch: Callable[[], object] = launch) -> float:
            return statistics.median(_seconds(launch) for _ in range(3))

        ratios.append(compare(name, [ours_seconds, partial(_under_oclgrind, name)], 1))
    print_mean(ratios)


if __name__ == "__main__":  # under Oclgrind, which stands in for the OpenCL library
    peer, workload = PyOpenCL("software"), WORKLOADS[sys.argv[1]](_SIMULATED_SCALE)
    built = peer.build(kernel_source(sys.argv[1]), sys.argv[1])
    print(_seconds(peer.round_trip(built, workload, reads_result=True)))
