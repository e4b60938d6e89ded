"""An open device: its queue, its memory, and what it was found to do."""

from __future__ import annotations

import atexit
import sys
import threading
import weakref
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from clnb.runtime.forks import has_forked, refuse_after_fork
from clnb.runtime.outcomes import Outcomes
from clnb.runtime.vulkan.adapters import Adapter
from clnb.runtime.vulkan.borrowing import can_borrow
from clnb.runtime.vulkan.memory import CACHED, DEVICE_LOCAL, MAPPABLE, BufferPool, Span
from clnb.runtime.vulkan.probe import probe
from clnb.runtime.vulkan.queue import Queue
from clnb.runtime.vulkan.stop_flag import StopFlag
from clnb.runtime.vulkan.textures import Textures
from clnb.runtime.vulkan.transfers import STAGING_BYTES, Transfers
from clnb.runtime.vulkan.vk import Objects

_KEPT_BYTES, _SPARE_BYTES = 2 << 30, 16 << 20
_EXIT_WAIT_S = 5
_EXIT_REPORTS_WAIT_S = 30  # for launches that may yet show a fault
_CELL_WAIT_S = 0.1
_SHOWN_FAULTS = 5


class DeviceContext:
    """An open device. `devices.py` keeps one for each adapter, until it is lost.

    All work on the device goes inside `with context.lock():`.
    """

    def __init__(self, adapter: Adapter, always_stage: bool = False) -> None:
        self.adapter = adapter
        self.name = adapter.name
        self.limits = adapter.limits
        self.api = Objects(adapter.create_device())
        self.queue = Queue(self.api, adapter.queue_family, is_software=adapter.kind == "software")
        memory = adapter.memory
        shared = DEVICE_LOCAL | CACHED
        is_unified = adapter.kind != "discrete GPU" and any(
            memory.memoryTypes[i].propertyFlags & shared == shared
            for i in range(memory.memoryTypeCount)
        )
        is_mapped = is_unified and not always_stage
        kept_bytes = min(_KEPT_BYTES, adapter.largest_heap_bytes // 8)
        choices = (shared, CACHED, MAPPABLE) if is_mapped else (DEVICE_LOCAL, 0)
        self.buffers = BufferPool(adapter, self.queue, choices, kept_bytes, _SPARE_BYTES)
        self.host_buffers = BufferPool(
            adapter, self.queue, (CACHED, MAPPABLE), STAGING_BYTES, spare_bytes=STAGING_BYTES
        )
        self.transfers = Transfers(self.queue, self.host_buffers)
        # A GPU would reach such memory too, but only at the speed of its bus.
        self.borrows_arrays = is_mapped and adapter.kind == "software" and can_borrow(adapter)
        # A running kernel sees the host's writes to device memory; host memory it may cache.
        flags = BufferPool(adapter, self.queue, (DEVICE_LOCAL | MAPPABLE, MAPPABLE), 0)
        self.stop_flag = StopFlag(self.queue, flags.take(4), self.name)
        self.outcomes = Outcomes(self.queue)
        self.textures = Textures(adapter, self.queue)
        # Finalizers run on any thread at any moment, so they only leave a note here.
        self.released: deque[weakref.ref[object]] = deque()
        self.loans: weakref.WeakSet[Any] = weakref.WeakSet()  # of its memory, to other libraries
        self._on_drop: dict[int, tuple[weakref.ref[object], Callable[[], None]]] = {}
        findings = probe(adapter, self.queue, self.buffers, self.transfers)
        self.target = replace(
            adapter.target(),
            fused_fma=findings.fused_fma,
            flushes_doubles=findings.flushes_doubles,
            divides_large_floats=findings.divides_large_floats,
            is_old_lavapipe=findings.cuts_loops_short,
        )
        atexit.register(self._settle)

    def lock(self) -> threading.RLock:
        """The lock itself, for a `with`: an interrupt could skip a Python `__exit__`."""
        refuse_after_fork()
        if self.queue.is_lost:
            self.queue.refuse_if_lost()
        if self.released:
            with self.queue.lock:
                self.run_releases()
        return self.queue.lock

    def close_lost(self) -> None:
        """Free all that a lost device holds. Its `lock` refuses every later use."""
        with self.queue.lock:
            assert self.queue.is_lost
            atexit.unregister(self._settle)
            self.stop_flag.set()  # after some errors, kernels still run
            if not self.loans:  # or a borrower would be left with memory that is unmapped
                self.api.close()

    def give_back_with(self, owner: object, spans: list[Span]) -> None:
        """Give back what the list holds when its owner is dropped."""

        def give_back() -> None:
            while spans:
                spans.pop().buffer.give_back()

        self.when_dropped(owner, give_back)

    def when_dropped(self, owner: object, release: Callable[[], None]) -> None:
        """In the place of a `__del__`, which would swallow an interrupt that came while it ran."""
        reference = weakref.ref(owner, self.released.append)
        self._on_drop[id(reference)] = reference, release

    def run_releases(self) -> None:
        while self.released:
            note = self.released.popleft()
            if id(note) in self._on_drop:  # unless an interrupt kept it out
                self._on_drop.pop(id(note))[1]()

    def finish(self) -> None:
        """Wait for all launches, and raise the earliest fault that is not yet raised."""
        with self.lock():
            self.outcomes.wait()
            if incidents := self.outcomes.unraised():
                incidents[0].raise_first()

    def show_unraised_faults(self) -> None:
        """Print each once. Whatever would have raised it still does."""
        if has_forked() or self.queue.is_lost:
            return
        lock = self.queue.lock
        try:
            if lock.acquire(timeout=_CELL_WAIT_S):  # another thread may be in a long wait
                if self.outcomes.has_pending:
                    self.queue.is_idle_within(_CELL_WAIT_S)
                self._show_faults()
        finally:
            # An interrupt may have hidden whether it was taken. Entering `suppress` runs Python.
            try:  # noqa: SIM105
                lock.release()
            except RuntimeError:
                pass

    def _show_faults(self) -> None:
        self.outcomes.collect()
        incidents = [each for each in self.outcomes.unraised() if not each.is_shown]
        for incident in incidents[:_SHOWN_FAULTS]:
            name = type(incident.faults[0]).__name__
            print(f"clnb: nothing waited for this {name}:\n{incident.text()}", file=sys.stderr)
        if len(incidents) > _SHOWN_FAULTS:
            others = len(incidents) - _SHOWN_FAULTS
            print(f"clnb: at least {others:,} more went the same way.", file=sys.stderr)
        for incident in incidents:
            incident.is_shown = True

    def _settle(self) -> None:
        """At exit. A driver's threads can crash the process if it ends under them.

        The lock is kept, so that no daemon thread submits more.
        """
        queue = self.queue
        if has_forked() or not queue.lock.acquire(timeout=_EXIT_WAIT_S) or queue.is_lost:
            return
        seconds = _EXIT_REPORTS_WAIT_S if self.outcomes.has_pending else _EXIT_WAIT_S
        if not queue.is_idle_within(seconds):
            self.stop_flag.stop()
        self._show_faults()
