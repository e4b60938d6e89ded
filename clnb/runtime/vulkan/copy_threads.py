"""Copy host arrays on several threads.

This is no ThreadPoolExecutor, because an interrupt can leave the locks of that held, and its
threads writing to memory that the caller has given up.
"""

from __future__ import annotations

import _thread
import os
import threading
from collections import deque
from collections.abc import Sequence
from queue import SimpleQueue
from typing import Any

import numpy as np
from numpy.typing import NDArray

# The caller copies too. More would fill the memory's bandwidth no better.
_THREADS = min(os.cpu_count() or 1, 12) - 1


class Copy:
    """From one host array to another. Any one thread makes it."""

    def __init__(self, target: NDArray[Any], source: NDArray[Any]) -> None:
        self._arrays = [target, source]  # until it is made
        self.is_begun = False
        self._error: Exception | None = None
        self._unfinished = threading.Lock()
        self._unfinished.acquire()

    def make(self) -> None:
        self.is_begun = True
        try:
            np.copyto(self._arrays[0], self._arrays[1])
        except Exception as error:
            self._error = error
        self._arrays.clear()
        self._unfinished.release()

    def wait(self) -> None:
        with self._unfinished:
            if self._error:
                raise self._error


class CopyThreads:
    """The threads start at the first copy. One caller may use them at a time."""

    def __init__(self) -> None:
        self._waiting: deque[Copy] = deque()
        self._wake_ups: SimpleQueue[None] = SimpleQueue()
        self._busy: list[threading.Lock] = []  # each thread holds its own while it has a copy

    def start(self, copies: Sequence[Copy]) -> None:
        """The caller finishes them, in the order that it started them, or else cancels."""
        while len(self._busy) < _THREADS:
            self._busy.append(threading.Lock())
            _thread.start_new_thread(self._serve, (self._busy[-1],))
        self._waiting += copies
        for _ in range(min(len(copies), _THREADS - self._wake_ups.qsize())):
            self._wake_ups.put(None)

    def finish(self, copies: Sequence[Copy]) -> None:
        while copies and self._waiting and not copies[-1].is_begun:
            self._make_next()
        for each in reversed(copies):  # so that the caller sleeps about once
            each.wait()

    def cancel(self) -> None:
        """Afterwards no thread is copying."""
        self._waiting.clear()
        for busy in self._busy:
            with busy:
                pass

    def _serve(self, busy: threading.Lock) -> None:
        while True:
            self._wake_ups.get()
            with busy:
                while self._waiting:
                    self._make_next()

    def _make_next(self) -> None:
        try:
            copy = self._waiting.popleft()
        except IndexError:  # another thread was quicker
            return
        copy.make()
