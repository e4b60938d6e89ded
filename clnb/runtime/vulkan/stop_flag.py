"""Stop checked kernels when the user interrupts."""

from __future__ import annotations

import sys
import threading

from clnb.errors import DeviceError, explain_interrupt
from clnb.runtime.vulkan.memory import Span
from clnb.runtime.vulkan.queue import Queue

_STOP_WAIT_S = 2
_FINISH_WAIT_S = 0.7  # for launches that are proven short, and so have no polls
_STOPPED = "The kernel was stopped. A stopped launch leaves its numpy arrays as they were."
_LEFT_WAIT = "The wait for the device was interrupted."


class StopFlag:
    """A word that the loops of checked kernels poll. The device's context owns it."""

    def __init__(self, queue: Queue, span: Span, device_name: str) -> None:
        assert span.mapped is not None
        self.span = span
        self._flag = span.mapped
        self._flag[:] = 0
        self._queue = queue
        self._device_name = device_name
        self._last_checked_batch = 0
        self._stopping_thread = 0
        self._has_told = False
        queue.on_interrupt = self._on_interrupt

    def set(self) -> None:
        self._flag[0] = 1

    def stop(self) -> bool:
        """End the loops of the checked launches so far. Returns whether the device is idle."""
        self._stopping_thread, self._has_told = threading.get_ident(), False
        self.set()
        can_stop = self._last_checked_batch > self._queue.completed
        return self._queue.is_idle_within(_STOP_WAIT_S if can_stop else _FINISH_WAIT_S)

    def _on_interrupt(self, interrupt: KeyboardInterrupt) -> None:
        is_checked = self._last_checked_batch > self._queue.completed
        is_idle = self.stop()
        explain_interrupt(interrupt, _STOPPED if is_checked and is_idle else _LEFT_WAIT)
        if not is_idle:
            print(
                f"clnb: {self._device_name} is still busy, and later launches will wait for it. "
                "Only the loops of a kernel that runs with check=True can be stopped; to end any "
                "other, restart Python.",
                file=sys.stderr,
            )

    def resume(self) -> None:
        """Before a checked launch: let all that was asked to stop do so, and lower the flag."""
        if self._flag[0]:
            self._queue.wait()
            self._flag[0] = 0
        self._last_checked_batch = self._queue.recorded + 1

    def note_stopped(self, launch: str, thread: int, writes_device: bool) -> DeviceError | None:
        """A launch was cut short. That is an error to any thread but the one that asked for it."""
        if thread != self._stopping_thread:
            return DeviceError(f"An interrupt in another thread stopped {launch}. Run it again.")
        if writes_device and not self._has_told:
            self._has_told = True
            print(f"clnb: stopped {launch}. Its device arrays are unfinished.", file=sys.stderr)
        return None
