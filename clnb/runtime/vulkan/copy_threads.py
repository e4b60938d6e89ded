"""Copy host arrays on several threads.

This is no ThreadPoolExecutor, because an interrupt can leave the locks of that held, and its
threads writing to memory that the caller has given up.
"""

from __future__ import annotations

import _thread
import os
import threading
from collections import deque
from collections.abc import Iterable
from queue import SimpleQueue
from typing import Any

import numpy as np
from numpy.typing import NDArray

Pair = tuple[NDArray[Any], NDArray[Any]]  # the target and the source
_MOST_THREADS = 12


class CopyThreads:
    """The threads start at the first copy. One caller may use them at a time."""

    def __init__(self) -> None:
        self._pairs: deque[Pair] = deque()
        self._errors: list[Exception] = []
        self._wake_ups: SimpleQueue[None] = SimpleQueue()
        self._busy: list[threading.Lock] = []  # each thread holds its own while it has a pair

    def copy(self, pairs: Iterable[Pair]) -> None:
        """However this ends, no thread is copying afterwards."""
        while len(self._busy) < min(os.cpu_count() or 1, _MOST_THREADS) - 1:
            self._busy.append(threading.Lock())
            _thread.start_new_thread(self._serve, (self._busy[-1],))
        self._errors = []
        try:
            self._pairs.extend(pairs)
            for _ in self._busy:
                self._wake_ups.put(None)
            self._work()
            self._join()
        except BaseException:
            self._pairs.clear()
            self._join()
            raise
        if self._errors:
            raise self._errors[0]

    def _serve(self, busy: threading.Lock) -> None:
        while True:
            self._wake_ups.get()
            with busy:
                try:
                    self._work()
                except Exception as error:
                    self._errors.append(error)

    def _work(self) -> None:
        while True:
            try:
                target, source = self._pairs.popleft()
            except IndexError:
                return
            np.copyto(target, source)

    def _join(self) -> None:
        for busy in self._busy:
            with busy:
                pass
