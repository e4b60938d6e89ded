"""Stop checked kernels when the user interrupts, and hold their faults until someone waits."""

from __future__ import annotations

import sys

from clnb.errors import KernelFault
from clnb.runtime.memory import Buffer
from clnb.runtime.queue import Queue

_STOP_WAIT_S = 2


class Watch:
    def __init__(self, queue: Queue, flag: Buffer, device_name: str) -> None:
        assert flag.mapped is not None
        self.flag = flag  # which the loops of checked kernels look at
        self._flag = flag.mapped[:4]
        self._flag[:] = 0
        self._queue = queue
        self._device_name = device_name
        self._fault: KernelFault | None = None
        self._last_checked_batch = 0
        queue.on_interrupt = self._stop

    def _stop(self) -> None:
        self._flag[0] = 1
        can_stop = self._last_checked_batch > self._queue.completed
        if not self._queue.is_idle_within(_STOP_WAIT_S if can_stop else 0.05):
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

    def keep(self, fault: KernelFault | None) -> None:
        self._fault = self._fault or fault  # later ones may only follow from the first

    def wait(self, batch: int | None = None) -> None:
        """Wait for launches, and raise the first fault among those that are done."""
        self._queue.wait(batch)
        fault, self._fault = self._fault, None
        if fault:
            raise fault

    def wait_if_checked(self) -> None:
        """Before results reach the host. Unchecked launches are spared a second round trip."""
        if self._fault or self._last_checked_batch > self._queue.completed:
            self.wait()
