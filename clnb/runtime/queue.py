"""One in-order stream of commands, recorded into batches that are reused."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable

from clnb.runtime import vk
from clnb.runtime.vk import NULL, Handle
from clnb.runtime.vk import constants as c

_STAGES = c.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | c.VK_PIPELINE_STAGE_TRANSFER_BIT
_WRITES = c.VK_ACCESS_SHADER_WRITE_BIT | c.VK_ACCESS_TRANSFER_WRITE_BIT
_READS = c.VK_ACCESS_SHADER_READ_BIT | c.VK_ACCESS_UNIFORM_READ_BIT | c.VK_ACCESS_TRANSFER_READ_BIT
_STEPS_IN_BATCH = 128
_BATCHES_IN_FLIGHT = 16
_HELD_BACK_S = 0.002
_SPIN_S = 0.002  # blocking on a fence costs a GPU's driver tens of microseconds
_BLOCK_NS = 50_000_000  # between looks for a KeyboardInterrupt


class _Batch:
    def __init__(self, api: vk.Objects, pool: Handle) -> None:
        self._commands = vk.ffi.new("VkCommandBuffer*")
        info = vk.new("CommandBufferAllocateInfo", commandPool=pool, commandBufferCount=1)
        vk.check(api.AllocateCommandBuffers(api.device, info, self._commands), "record commands")
        self.commands = self._commands[0]
        self.fence = api.create("Fence")
        self.fences = vk.array("VkFence", [self.fence])
        self.submission = vk.new("SubmitInfo", commandBufferCount=1, pCommandBuffers=self._commands)
        self.number = 0
        self.steps = 0


class Queue:
    """Each step sees all that earlier steps wrote. Callers hold `lock`."""

    def __init__(self, api: vk.Objects, family: int, spins: bool) -> None:
        self.api = api
        self.lock = threading.RLock()
        self.recorded = 0  # the number of the latest batch
        self.completed = 0
        self.is_lost = False
        self.on_interrupt: Callable[[], None] = lambda: None
        self._spins = spins
        handle = vk.ffi.new("VkQueue*")
        api.GetDeviceQueue(api.device, family, 0, handle)
        self._handle = handle[0]
        flags = c.VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT
        self._pool = api.create("CommandPool", flags=flags, queueFamilyIndex=family)
        self._begin = vk.new(
            "CommandBufferBeginInfo", flags=c.VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT
        )
        self._between = vk.new(
            "MemoryBarrier", srcAccessMask=_WRITES, dstAccessMask=_READS | _WRITES
        )
        self._to_host = vk.new(
            "MemoryBarrier", srcAccessMask=_WRITES, dstAccessMask=c.VK_ACCESS_HOST_READ_BIT
        )
        self._open: _Batch | None = None
        self._in_flight: deque[_Batch] = deque()
        self._spare: list[_Batch] = []
        self._when_done: deque[tuple[int, Callable[[], None]]] = deque()
        self._timer: threading.Timer | None = None

    def step(self) -> Handle:
        """The command buffer in which to record commands that may run side by side."""
        batch = self._open or self._start_batch()
        batch.steps += 1
        self.api.CmdPipelineBarrier(
            batch.commands, _STAGES, _STAGES, 0, 1, self._between, 0, NULL, 0, NULL
        )
        return batch.commands

    def _start_batch(self) -> _Batch:
        if len(self._in_flight) >= _BATCHES_IN_FLIGHT:
            self.wait(self._in_flight[0].number)
        batch = self._spare.pop() if self._spare else _Batch(self.api, self._pool)
        self._check(self.api.BeginCommandBuffer(batch.commands, self._begin))
        self.recorded += 1
        batch.number, batch.steps, self._open = self.recorded, 0, batch
        return batch

    def _check(self, result: int) -> None:
        if result < 0:
            self.is_lost = True  # what was recorded is gone, so nothing on the device holds
            vk.check(result, "run commands")

    def submit(self) -> None:
        batch, api = self._open, self.api
        if batch is None:
            return
        host = c.VK_PIPELINE_STAGE_HOST_BIT
        api.CmdPipelineBarrier(batch.commands, _STAGES, host, 0, 1, self._to_host, 0, NULL, 0, NULL)
        self._open = None
        self._in_flight.append(batch)
        self._check(
            api.EndCommandBuffer(batch.commands)
            or api.QueueSubmit(self._handle, 1, batch.submission, batch.fence)
        )

    def submit_soon(self) -> None:
        """Submit now if the device has nothing to do. Otherwise let more steps join the batch."""
        if not self._in_flight or (self._open and self._open.steps >= _STEPS_IN_BATCH):
            self.submit()
            self._collect(keep=1)
        elif self._timer is None:
            self._timer = threading.Timer(_HELD_BACK_S, self._submit_held_back)
            self._timer.daemon = True
            self._timer.start()

    def _submit_held_back(self) -> None:
        with self.lock:
            self._timer = None
            if not self.is_lost:
                self.submit()

    def _collect(self, keep: int = 0) -> None:
        api, in_flight = self.api, self._in_flight
        while len(in_flight) > keep and api.GetFenceStatus(api.device, in_flight[0].fence) == 0:
            self._retire()

    def _retire(self) -> None:
        batch = self._in_flight.popleft()
        self.api.ResetFences(self.api.device, 1, batch.fences)
        self.completed = batch.number
        self._spare.append(batch)
        while self._when_done and self._when_done[0][0] <= self.completed:
            self._when_done.popleft()[1]()

    def wait(self, number: int | None = None) -> None:
        """Wait for that batch and those before it, or for all."""
        number = self.recorded if number is None else number
        if self.is_lost:
            self._check(c.VK_ERROR_DEVICE_LOST)
        if number == self.recorded:
            self.submit()
        try:
            self._wait(number)
        except KeyboardInterrupt:
            self.on_interrupt()
            raise

    def _wait(self, number: int) -> None:
        api, device = self.api, self.api.device
        while self.completed < number:
            batch, status = self._in_flight[0], c.VK_NOT_READY
            if self._spins:
                poll, fence, deadline = (
                    api.GetFenceStatus,
                    batch.fence,
                    time.perf_counter() + _SPIN_S,
                )
                while (status := poll(device, fence)) > 0 and time.perf_counter() < deadline:
                    pass
            while status > 0:
                status = api.WaitForFences(device, 1, batch.fences, 1, _BLOCK_NS)
            self._check(status)
            self._retire()

    def is_idle_within(self, seconds: float) -> bool:
        self.submit()
        if self._in_flight:
            self.api.WaitForFences(
                self.api.device, 1, self._in_flight[-1].fences, 1, int(seconds * 1e9)
            )
            self._collect()
        return not self._in_flight

    def when_done(self, action: Callable[[], None]) -> None:
        """Do something, such as destroying an object, once no recorded command needs it."""
        if self.completed == self.recorded:
            action()
        else:
            self._when_done.append((self.recorded, action))
