"""An open device: its queue, its memory, and what it was found to do."""

from __future__ import annotations

import atexit
from collections import deque
from collections.abc import Callable
from dataclasses import replace

from clnb.runtime import vk
from clnb.runtime.adapters import Adapter
from clnb.runtime.forks import has_forked, refuse_after_fork
from clnb.runtime.memory import CACHED, DEVICE_LOCAL, MAPPABLE, BufferPool
from clnb.runtime.probe import probe
from clnb.runtime.queue import Queue
from clnb.runtime.textures import Textures
from clnb.runtime.transfers import STAGING_BYTES, Transfers
from clnb.runtime.vk import constants as c
from clnb.runtime.watch import Watch

_KEPT_BYTES = 2 << 30
_EXIT_WAIT_S = 5


class DeviceContext:
    """Use it as a context manager round all work on the device: that takes its lock."""

    def __init__(self, adapter: Adapter, always_stage: bool = False) -> None:
        self.adapter = adapter
        self.name = adapter.name
        self.limits = adapter.limits
        self.api = vk.Objects(adapter.create_device())
        self.queue = Queue(self.api, adapter.queue_family, spins=adapter.kind != "software")
        memory = adapter.memory
        shared = DEVICE_LOCAL | CACHED
        is_unified = adapter.kind != "discrete GPU" and any(
            memory.memoryTypes[i].propertyFlags & shared == shared
            for i in range(memory.memoryTypeCount)
        )
        is_mapped = is_unified and not always_stage
        kept_bytes = min(_KEPT_BYTES, adapter.largest_heap_bytes // 8)
        choices = (shared,) if is_mapped else (DEVICE_LOCAL, 0)
        self.buffers = BufferPool(adapter, self.queue, choices, kept_bytes)
        self.host_buffers = BufferPool(adapter, self.queue, (CACHED, MAPPABLE), STAGING_BYTES)
        self.transfers = Transfers(self.queue, self.host_buffers)
        # A GPU would reach such memory too, but only at the speed of its bus.
        self.borrows_arrays = is_mapped and adapter.kind == "software" and adapter.page_bytes > 0
        # A running kernel sees the host's writes to device memory; host memory it may cache.
        flags = BufferPool(adapter, self.queue, (DEVICE_LOCAL | MAPPABLE, MAPPABLE), 0)
        self.watch = Watch(self.queue, flags.take(4), self.name)
        self.textures = Textures(adapter, self.queue)
        # Finalizers run on any thread at any moment, so they only leave a note here.
        self.released: deque[Callable[[], None]] = deque()
        findings = probe(self)
        self.cuts_loops_short = findings.cuts_loops_short
        self.target = replace(
            adapter.target(), fused_fma=findings.fused_fma, flushes_doubles=findings.flushes_doubles
        )
        atexit.register(self._settle)

    def __enter__(self) -> None:
        refuse_after_fork()
        self.queue.lock.acquire()
        try:
            if self.queue.is_lost:
                vk.check(c.VK_ERROR_DEVICE_LOST, "use the device")
            self.run_releases()
        except BaseException:
            self.queue.lock.release()
            raise

    def run_releases(self) -> None:
        while self.released:
            self.released.popleft()()

    def __exit__(self, *_: object) -> None:
        self.queue.lock.release()

    def finish(self, batch: int | None = None) -> None:
        """Wait for that batch, or for all, and raise the first fault among them."""
        refuse_after_fork()
        with self.queue.lock:
            self.run_releases()
            self.watch.wait(batch)

    def _settle(self) -> None:
        """A driver's threads can crash the process if it ends under them."""
        if (
            not has_forked()
            and self.queue.lock.acquire(timeout=_EXIT_WAIT_S)
            and not self.queue.is_lost
        ):
            self.queue.is_idle_within(_EXIT_WAIT_S)
