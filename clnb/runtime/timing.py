"""Time a launch with the device's own clock."""

from __future__ import annotations

import statistics
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

from clnb.errors import DeviceError

if TYPE_CHECKING:
    from clnb.runtime.execution import Execution

_FEWEST_RUNS, _MOST_RUNS = 3, 25
_TIME_ALLOWED_S = 0.5


@dataclass(frozen=True)
class Benchmark:
    """`seconds` is the median of `samples`, the kernel's own times. Copies are not in it."""

    samples: tuple[float, ...]
    upload_seconds: float = 0.0  # of the numpy arguments, once

    @property
    def seconds(self) -> float:
        return statistics.median(self.samples)

    def __repr__(self) -> str:
        low, middle, high = (
            f"{1e3 * t:.4g}" for t in (min(self.samples), self.seconds, max(self.samples))
        )
        return f"<Benchmark: {middle} ms, the median of {len(self.samples)} runs, {low} to {high}>"


def time_execution(execution: Execution) -> Benchmark:
    """Every run starts from the same contents, and the arguments keep theirs."""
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
    upload_seconds = time.perf_counter() - started
    restore = execution.snapshot(written)
    sets = execution.descriptor_sets()
    pool = api.create("QueryPool", queryType=c.VK_QUERY_TYPE_TIMESTAMP, queryCount=2)
    ticks, end = vk.ffi.new("uint64_t[2]"), c.VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT

    def start_clock(commands: vk.Handle) -> None:
        api.CmdResetQueryPool(commands, pool, 0, 2)
        api.CmdWriteTimestamp(commands, end, pool, 0)

    samples: list[float] = []
    try:
        while len(samples) <= _FEWEST_RUNS or (
            len(samples) <= _MOST_RUNS and time.perf_counter() - started < _TIME_ALLOWED_S
        ):
            restore()
            api.CmdWriteTimestamp(execution.record(sets, start_clock), end, pool, 1)
            queue.wait()
            flags = c.VK_QUERY_RESULT_64_BIT | c.VK_QUERY_RESULT_WAIT_BIT
            vk.check(
                api.GetQueryPoolResults(api.device, pool, 0, 2, 16, ticks, 8, flags),
                "read the clock",
            )
            elapsed = (ticks[1] - ticks[0]) % 2**adapter.timestamp_bits
            samples.append(elapsed * adapter.properties.limits.timestampPeriod * 1e-9)
    finally:
        queue.when_done(lambda: api.destroy("QueryPool", pool))
    return Benchmark(tuple(samples[1:]), upload_seconds)  # the first run warms up
