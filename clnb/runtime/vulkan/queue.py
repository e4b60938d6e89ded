"""One in-order stream of commands, recorded into batches that are reused."""

from __future__ import annotations

import _thread
import threading
import time
from collections import deque
from collections.abc import Callable
from itertools import accumulate
from typing import NamedTuple

from clnb.interface.records import Size3
from clnb.runtime.limits import STEPS_IN_BATCH
from clnb.runtime.vulkan import vk
from clnb.runtime.vulkan.pipelines import Pipeline
from clnb.runtime.vulkan.vk import NULL, Handle
from clnb.runtime.vulkan.vk import constants as c

_BIND_POINT, _COMPUTE = c.VK_PIPELINE_BIND_POINT_COMPUTE, c.VK_SHADER_STAGE_COMPUTE_BIT
_STAGES = c.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | c.VK_PIPELINE_STAGE_TRANSFER_BIT
_HOST = c.VK_PIPELINE_STAGE_HOST_BIT
_WRITES = c.VK_ACCESS_SHADER_WRITE_BIT | c.VK_ACCESS_TRANSFER_WRITE_BIT
_READS = c.VK_ACCESS_SHADER_READ_BIT | c.VK_ACCESS_UNIFORM_READ_BIT | c.VK_ACCESS_TRANSFER_READ_BIT
_BATCHES_IN_FLIGHT = 16
_HELD_BACK_S, _LONGEST_NAP_S = 0.002, 0.008
_BURST_S = 0.0002
# Blocking on a fence costs tens of microseconds. But polling takes a core from a software device.
_GPU_SPIN_S, _SOFTWARE_SPIN_S = 0.002, 0.00008
_POLLS = range(16)  # between looks at the clock
_BLOCK_NS = 50_000_000  # between looks for a KeyboardInterrupt


class Dispatch(NamedTuple):
    """One vkCmdDispatch, with all that must be bound for it."""

    pipeline: Pipeline
    sets: Handle | None
    pushed: bytes
    group_counts: Size3


class Batch:
    """A command buffer. The queue owns it, unless it came from `new_batch`."""

    def __init__(self, api: vk.Objects, pool: Handle) -> None:
        self.handles = vk.ffi.new("VkCommandBuffer*")
        info = vk.new("CommandBufferAllocateInfo", commandPool=pool, commandBufferCount=1)
        vk.check(api.AllocateCommandBuffers(api.device, info, self.handles), "record commands")
        self.commands = self.handles[0]  # it goes with its pool
        api.alive["CommandBuffer"] += 1
        self.submission = vk.new("SubmitInfo", commandBufferCount=1, pCommandBuffers=self.handles)
        self.is_recording = False
        self.clear()

    def clear(self) -> None:
        self.steps = 0
        self.latest: Dispatch | None = None


class _Fence(NamedTuple):
    handle: Handle
    handles: Handle


class Queue:
    """Each step sees all that earlier steps wrote. Callers hold `lock`.

    A KeyboardInterrupt can come after any call, and must not leave a wait that never ends. Only
    a plain `with lock:` is sure to release the lock, since no Python runs on its way in or out.
    """

    def __init__(self, api: vk.Objects, family: int, is_software: bool) -> None:
        self.api = api
        self.lock = threading.RLock()
        self.recorded = 0  # the number of the latest batch
        self.completed = 0
        self.is_lost = False
        self.on_interrupt: Callable[[KeyboardInterrupt], None] = lambda _: None
        self._spin_s = _SOFTWARE_SPIN_S if is_software else _GPU_SPIN_S
        handle = vk.ffi.new("VkQueue*")
        api.GetDeviceQueue(api.device, family, 0, handle)
        self._handle = handle[0]
        flags = c.VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT
        self._pool = api.create("CommandPool", flags=flags, queueFamilyIndex=family)
        self._for_once = vk.new(
            "CommandBufferBeginInfo", flags=c.VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT
        )
        # No batch runs twice at once, but NVIDIA's driver starts one that may a little sooner.
        self._for_replay = vk.new(
            "CommandBufferBeginInfo", flags=c.VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT
        )
        self._between = vk.new(
            "MemoryBarrier", srcAccessMask=_WRITES, dstAccessMask=_READS | _WRITES
        )
        self._to_host = vk.new(
            "MemoryBarrier", srcAccessMask=_WRITES, dstAccessMask=c.VK_ACCESS_HOST_READ_BIT
        )
        self._open: Batch | None = None
        # Each submission's number and fence, and its batch unless that belongs to a caller.
        self._in_flight: deque[tuple[int, _Fence, Batch | None]] = deque()
        self._spare: list[Batch] = []
        self._fences: list[_Fence] = []
        self._signalled: list[_Fence] = []
        self._when_done: deque[tuple[int, Callable[[], None]]] = deque()
        self._has_timer = False
        self._submitted_at = 0.0

    # Recording

    def step(self) -> Handle:
        """The command buffer in which to record commands that may run side by side."""
        batch = self._open or self._start_batch()
        self.api.CmdPipelineBarrier(
            batch.commands, _STAGES, _STAGES, 0, 1, self._between, 0, NULL, 0, NULL
        )
        batch.steps += 1
        return batch.commands

    def dispatch(self, work: Dispatch) -> None:
        """Add to the current step. What is bound already is not bound again."""
        api, batch = self.api, self._open
        assert batch
        commands, (pipeline, sets, pushed, (x, y, z)) = batch.commands, work
        if batch.latest is not work:
            latest, batch.latest = batch.latest, None  # in case an interrupt comes
            if latest is None or latest.pipeline is not pipeline:
                latest = None
                api.CmdBindPipeline(commands, _BIND_POINT, pipeline.handle)
            if sets is not None and (latest is None or latest.sets is not sets):
                api.CmdBindDescriptorSets(
                    commands, _BIND_POINT, pipeline.layout, 0, pipeline.set_count, sets, 0, NULL
                )
            if pushed:
                api.CmdPushConstants(commands, pipeline.layout, _COMPUTE, 0, len(pushed), pushed)
            batch.latest = work
        api.CmdDispatch(commands, x, y, z)

    def dispatch_again(self, work: Dispatch) -> bool:
        """Add a step, if the open batch has room, and has this pipeline and these sets bound."""
        batch = self._open
        if batch is None or (latest := batch.latest) is None or batch.steps >= STEPS_IN_BATCH:
            return False
        api, commands, (pipeline, sets, pushed, (x, y, z)) = self.api, batch.commands, work
        if latest is not work:
            if latest.pipeline is not pipeline or latest.sets is not sets:
                return False
            batch.latest = None  # in case an interrupt comes
            if pushed:
                api.CmdPushConstants(commands, pipeline.layout, _COMPUTE, 0, len(pushed), pushed)
            batch.latest = work
        api.CmdPipelineBarrier(commands, _STAGES, _STAGES, 0, 1, self._between, 0, NULL, 0, NULL)
        batch.steps += 1
        api.CmdDispatch(commands, x, y, z)
        return True

    def _start_batch(self) -> Batch:
        if len(self._in_flight) >= _BATCHES_IN_FLIGHT:
            self.wait(self._in_flight[0][0])
        # In a burst the device counts as busy. If it kept up, each step would be submitted alone.
        is_burst = time.perf_counter() - self._submitted_at < _BURST_S
        self.collect(keep=1 if is_burst else 0)
        batch = self._spare.pop() if self._spare else self.new_batch()
        self._begin(batch, self._for_once)
        self.recorded += 1
        self._open = batch
        return batch

    def _begin(self, batch: Batch, info: Handle) -> None:
        if batch.is_recording:  # an interrupt left it so
            self.api.ResetCommandBuffer(batch.commands, 0)
        batch.clear()
        batch.is_recording = True
        self._check(self.api.BeginCommandBuffer(batch.commands, info))

    def _show_to_host(self, batch: Batch) -> None:
        self.api.CmdPipelineBarrier(
            batch.commands, _STAGES, _HOST, 0, 1, self._to_host, 0, NULL, 0, NULL
        )

    def _check(self, result: int) -> None:
        if result < 0:
            self.is_lost = True  # what was recorded is gone, so nothing on the device holds
            vk.check(result, "run commands")

    def refuse_if_lost(self) -> None:
        if self.is_lost:
            vk.check(c.VK_ERROR_DEVICE_LOST, "use the device")

    # Batches that are recorded once and run many times. The device must be idle for both.

    def new_batch(self) -> Batch:
        return Batch(self.api, self._pool)

    def record_apart(self, batch: Batch, record: Callable[[], object], for_host: bool) -> None:
        """The steps that `record` takes go into this batch, and do not run.

        `for_host` is for steps that write mapped memory. It costs a GPU over a microsecond.
        """
        self._begin(batch, self._for_replay)
        try:
            self._open = batch
            record()
        finally:
            self._open = None
        if for_host:
            self._show_to_host(batch)
        self._check(self.api.EndCommandBuffer(batch.commands))
        batch.is_recording = False

    def replay(self, batch: Batch) -> None:
        fence = self._fences.pop() if self._fences else self._new_fence()
        submit = self.api.QueueSubmit  # the first look-up runs Python, and can be interrupted
        try:
            result = submit(self._handle, 1, batch.submission, fence.handle)
        finally:
            self.recorded += 1
            self._in_flight.append((self.recorded, fence, None))
        self._after_submission(result)

    def free(self, batch: Batch) -> None:
        self.api.alive["CommandBuffer"] -= 1
        self.api.FreeCommandBuffers(self.api.device, self._pool, 1, batch.handles)

    # Submitting

    def bind_pieces(self, buffer: Handle, pieces: list[tuple[Handle, int]]) -> None:
        """Back a sparse buffer with these allocations, each of that size, one after another."""
        starts = accumulate((size for _, size in pieces), initial=0)
        binds = [(at, size, memory) for at, (memory, size) in zip(starts, pieces, strict=False)]
        listed = vk.array("VkSparseMemoryBind", binds)
        whole = vk.array("VkSparseBufferMemoryBindInfo", [(buffer, len(binds), listed)])
        info = vk.new("BindSparseInfo", bufferBindCount=1, pBufferBinds=whole)
        vk.check(self.api.QueueBindSparse(self._handle, 1, info, NULL), "bind memory")
        self._check(self.api.QueueWaitIdle(self._handle))  # binding keeps no order with commands

    def _new_fence(self) -> _Fence:
        handle = self.api.create("Fence")
        return _Fence(handle, vk.array("VkFence", [handle]))

    def submit(self) -> None:
        batch = self._open
        if batch is None:
            return
        fence = self._fences.pop() if self._fences else self._new_fence()
        self._show_to_host(batch)
        end, submit, result = self.api.EndCommandBuffer, self.api.QueueSubmit, 0
        self._open, batch.is_recording = None, False
        try:
            result = end(batch.commands)
        finally:
            try:
                result = result or submit(self._handle, 1, batch.submission, fence.handle)
            finally:
                self._in_flight.append((self.recorded, fence, batch))
        self._after_submission(result)

    def _after_submission(self, result: int) -> None:
        """Fences are reset now, when nobody is waiting for it."""
        self._check(result)
        self._submitted_at = time.perf_counter()
        while self._signalled:
            fence = self._signalled.pop()
            self.api.ResetFences(self.api.device, 1, fence.handles)
            self._fences.append(fence)

    def submit_soon(self) -> None:
        """Submit now if the device has nothing to do. Otherwise let more steps join the batch."""
        if not self._in_flight or (self._open and self._open.steps >= STEPS_IN_BATCH):
            self.submit()
        elif not self._has_timer:
            # Thread.start waits on a Condition, whose lock an interrupt can leave held.
            _thread.start_new_thread(self._submit_held_back, ())
            self._has_timer = True

    def _submit_held_back(self) -> None:
        """While batches fill up by themselves, this leaves the lock alone, and wakes seldom."""
        number, nap = None, _HELD_BACK_S
        while number != self.recorded:
            number = self.recorded
            time.sleep(nap)
            nap = min(2 * nap, _LONGEST_NAP_S)
        with self.lock:
            self._has_timer = False
            if not self.is_lost:
                self.submit()

    # Waiting

    def collect(self, keep: int = 0) -> None:
        """Note the batches that are done, but for the latest few, without waiting."""
        api, in_flight = self.api, self._in_flight
        while len(in_flight) > keep and api.GetFenceStatus(api.device, in_flight[0][1].handle) == 0:
            self._retire()

    def _retire(self) -> None:
        self.completed, fence, batch = self._in_flight[0]
        del self._in_flight[0]
        self._signalled.append(fence)
        if batch:
            self._spare.append(batch)
        while self._when_done and self._when_done[0][0] <= self.completed:
            self._when_done.popleft()[1]()

    def wait(self, number: int | None = None) -> None:
        """Wait for that batch and those before it, or for all."""
        number = self.recorded if number is None else number
        if self.is_lost:
            self.refuse_if_lost()
        if self._open and number == self.recorded:
            self.submit()
        try:
            while self.completed < number:
                if status := self._wait_for(self._in_flight[0][1]):
                    self._check(status)
                self._retire()
        except KeyboardInterrupt as interrupt:
            self.on_interrupt(interrupt)
            raise

    def _wait_for(self, fence: _Fence) -> int:
        api, device, status = self.api, self.api.device, c.VK_NOT_READY
        poll, handle = api.GetFenceStatus, fence.handle
        deadline = time.perf_counter() + self._spin_s
        while time.perf_counter() < deadline:
            for _ in _POLLS:
                if (status := poll(device, handle)) <= 0:
                    return status  # type: ignore[no-any-return]
        while status > 0:
            status = api.WaitForFences(device, 1, fence.handles, 1, _BLOCK_NS)
        return status  # type: ignore[no-any-return]

    def is_idle_within(self, seconds: float) -> bool:
        self.submit()
        deadline = time.perf_counter() + seconds
        while self._in_flight and time.perf_counter() < deadline:
            last = self._in_flight[-1][1]
            if self.api.WaitForFences(self.api.device, 1, last.handles, 1, _BLOCK_NS) < 0:
                break
            self.collect()
        return not self._in_flight

    def when_done(self, action: Callable[[], None]) -> None:
        """Do something, such as destroying an object, once no recorded command needs it."""
        if self.completed == self.recorded:
            action()
        else:
            self._when_done.append((self.recorded, action))
