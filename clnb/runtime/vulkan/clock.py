"""The device's own clock, read through timestamp queries."""

from __future__ import annotations

from clnb.errors import DeviceError
from clnb.runtime.vulkan import vk
from clnb.runtime.vulkan.adapters import Adapter
from clnb.runtime.vulkan.queue import Queue
from clnb.runtime.vulkan.vk import constants as c

_WHEN_ALL_IS_DONE = c.VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT


class Clock:
    """Times the commands that are recorded between `start` and `stop`. Its maker closes it."""

    def __init__(self, adapter: Adapter, queue: Queue) -> None:
        if not adapter.timestamp_bits:
            raise DeviceError(f"{adapter.name} has no timestamps, so it cannot time a kernel.")
        self._adapter, self._queue, self._api = adapter, queue, queue.api
        self._pool = queue.api.create(
            "QueryPool", queryType=c.VK_QUERY_TYPE_TIMESTAMP, queryCount=2
        )

    def start(self, commands: vk.Handle) -> None:
        self._api.CmdResetQueryPool(commands, self._pool, 0, 2)
        self._api.CmdWriteTimestamp(commands, _WHEN_ALL_IS_DONE, self._pool, 0)

    def stop(self, commands: vk.Handle) -> None:
        self._api.CmdWriteTimestamp(commands, _WHEN_ALL_IS_DONE, self._pool, 1)

    def seconds(self) -> float:
        """Once the commands have run."""
        api, ticks = self._api, vk.ffi.new("uint64_t[2]")
        flags = c.VK_QUERY_RESULT_64_BIT | c.VK_QUERY_RESULT_WAIT_BIT
        result = api.GetQueryPoolResults(api.device, self._pool, 0, 2, 16, ticks, 8, flags)
        vk.check(result, "read the clock")
        elapsed = (ticks[1] - ticks[0]) % 2**self._adapter.timestamp_bits
        return float(elapsed * self._adapter.properties.limits.timestampPeriod * 1e-9)

    def close(self) -> None:
        self._queue.when_done(lambda: self._api.destroy("QueryPool", self._pool))
