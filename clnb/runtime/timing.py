"""Time a launch with the device's own clock."""

from __future__ import annotations

import statistics
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from clnb.errors import DeviceError

if TYPE_CHECKING:
    from clnb.runtime.execution import Execution

_FEWEST_RUNS, _MOST_RUNS = 3, 25
_TIME_ALLOWED_S = 0.5


@dataclass(frozen=True)
class Benchmark:
    """`seconds` is the median of `samples`, the kernel's own times. Copies are not in it."""

    samples: tuple[float, ...]
    # Of the numpy arguments, once, by the host's clock, since the host does part of the copying.
    upload_seconds: float = 0.0
    download_seconds: float = 0.0

    @property
    def seconds(self) -> float:
        return statistics.median(self.samples)

    def __repr__(self) -> str:
        low, middle, high = map(duration_text, (min(self.samples), self.seconds, max(self.samples)))
        text = f"{middle}, the median of {len(self.samples)} runs, {low} to {high}"
        if self.upload_seconds or self.download_seconds:
            text += f"; upload {duration_text(self.upload_seconds)}"
            text += f", download {duration_text(self.download_seconds)}"
        return f"<Benchmark: {text}>"


def duration_text(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("us", 1e6)
    return f"{seconds * scale:.4g} {unit}"


def _has_host_arrays(execution: Execution) -> bool:
    return any(isinstance(group[0][1], np.ndarray) for group in execution.groups.values())


def _time_download(execution: Execution) -> float:
    """Fetch the written numpy arrays as a launch would, but into spare memory."""
    # Filled, so that the first touch of each page is not in the time.
    spare = [(buffer, np.ones(array.nbytes, np.uint8)) for buffer, array in execution.results]
    if not spare:
        return 0.0
    started = time.perf_counter()
    execution.context.transfers.download(spare)
    return time.perf_counter() - started


def time_execution(execution: Execution) -> Benchmark:
    """Every run starts from the same contents, and the arguments keep theirs, fault or not."""
    from clnb.runtime import vk
    from clnb.runtime.vk import constants as c

    context = execution.context
    api, queue, adapter = context.api, context.queue, context.adapter
    if not adapter.timestamp_bits:
        raise DeviceError(f"{context.name} has no timestamps, so it cannot time a kernel.")
    queue.wait()
    started = time.perf_counter()
    written = execution.load(scratch=True)
    queue.wait()
    upload_seconds = time.perf_counter() - started if _has_host_arrays(execution) else 0.0
    restore = execution.snapshot(written)
    sets = execution.descriptor_sets()
    pool = api.create("QueryPool", queryType=c.VK_QUERY_TYPE_TIMESTAMP, queryCount=2)
    ticks, end = vk.ffi.new("uint64_t[2]"), c.VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT

    def start_clock(commands: vk.Handle) -> None:
        api.CmdResetQueryPool(commands, pool, 0, 2)
        api.CmdWriteTimestamp(commands, end, pool, 0)

    label = execution.label("a benchmark")
    samples: list[float] = []
    try:
        while len(samples) <= _FEWEST_RUNS or (
            len(samples) <= _MOST_RUNS and time.perf_counter() - started < _TIME_ALLOWED_S
        ):
            restore()
            api.CmdWriteTimestamp(execution.record(sets, start_clock), end, pool, 1)
            report = execution.checked.request_report(label, False) if execution.checked else None
            if outcome := context.outcomes.add((), (), report):
                context.outcomes.raise_for_launch(outcome)
            context.outcomes.wait()
            flags = c.VK_QUERY_RESULT_64_BIT | c.VK_QUERY_RESULT_WAIT_BIT
            vk.check(
                api.GetQueryPoolResults(api.device, pool, 0, 2, 16, ticks, 8, flags),
                "read the clock",
            )
            elapsed = (ticks[1] - ticks[0]) % 2**adapter.timestamp_bits
            samples.append(elapsed * adapter.properties.limits.timestampPeriod * 1e-9)
    finally:
        queue.when_done(lambda: api.destroy("QueryPool", pool))
    warmed_up = tuple(samples[1:])
    return Benchmark(warmed_up, upload_seconds, _time_download(execution))
