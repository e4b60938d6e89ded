"""Copy host arrays on several threads.

This is no ThreadPoolExecutor, because an interrupt can leave the locks of that held, and its
threads writing to memory that the caller has given up.
"""

from __future__ import annotations

import _thread
import itertools
import os
import threading
from collections import deque
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from numpy.typing import NDArray

# The caller copies too. More would fill a GPU's bus no better.
_THREADS = min(os.cpu_count() or 1, 10) - 1
# A thread needs the GIL between parts. Waiting for it takes as long as copying 256 KiB.
PART_BYTES = 2 << 20


class Copy:
    """From one host array to another, in parts. Each thread takes the next part that is left."""

    def __init__(self, target: NDArray[Any], source: NDArray[Any]) -> None:
        self._arrays = [target, source]  # until it is made
        self._rows = -(-len(target) * PART_BYTES // target.nbytes)
        firsts = range(0, len(target), self._rows)
        self.part_count = len(firsts)
        self._firsts, self._parts_made = iter(firsts), itertools.count(1)
        self._error: Exception | None = None
        self._unfinished = threading.Lock()
        self._unfinished.acquire()

    def make_part(self) -> bool:
        """False if none was left."""
        if (first := next(self._firsts, None)) is None:
            return False
        (target, source), part = self._arrays, slice(first, first + self._rows)
        try:
            target[part] = source[part]
        except Exception as error:
            self._error = error
        if next(self._parts_made) == self.part_count:
            self._arrays.clear()
            self._unfinished.release()
        return True

    def is_done(self) -> bool:
        return not self._unfinished.locked()

    def finish(self) -> None:
        while self.make_part():
            pass
        with self._unfinished:
            if self._error:
                raise self._error


class CopyThreads:
    """The threads start at the first copy. One caller may use them at a time."""

    def __init__(self) -> None:
        self._waiting: deque[Copy] = deque()  # once for each part
        self._wake_ups: SimpleQueue[None] = SimpleQueue()
        self._busy: list[threading.Lock] = []  # each thread holds its own while it has a copy

    def start(self, copy: Copy) -> None:
        """The caller finishes it, or else cancels."""
        while len(self._busy) < _THREADS:
            self._busy.append(threading.Lock())
            _thread.start_new_thread(self._serve, (self._busy[-1],))
        if self._busy:
            self._waiting += [copy] * copy.part_count
        for _ in range(min(copy.part_count, _THREADS - self._wake_ups.qsize())):
            self._wake_ups.put(None)

    def cancel(self) -> None:
        """Afterwards no thread is copying."""
        self._waiting.clear()
        for busy in self._busy:
            with busy:
                pass

    def _serve(self, busy: threading.Lock) -> None:
        while True:
            self._wake_ups.get()
            with busy, suppress(IndexError):  # which is how it finds that none is waiting
                while True:
                    self._waiting.popleft().make_part()
