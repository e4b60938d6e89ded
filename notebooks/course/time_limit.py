"""Stop an answer that never ends, as the stop button would."""

from __future__ import annotations

import _thread
import signal
import threading
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")


class TimedOut(Exception):
    """The time ran out. Any checked kernel has been stopped."""


def run_within(seconds: float, job: Callable[[], Result]) -> Result:
    """Only the main thread can be interrupted, so in another there is no limit."""
    if threading.current_thread() is not threading.main_thread():
        return job()
    expired = threading.Event()

    def interrupt() -> None:
        expired.set()
        _thread.interrupt_main()

    timer = threading.Timer(seconds, interrupt)
    # A job in the background of a shell ignores the signal.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        try:
            timer.start()
            return job()
        finally:
            timer.cancel()
            timer.join()
    except KeyboardInterrupt:
        if expired.is_set():
            raise TimedOut from None
        raise
    finally:
        signal.signal(signal.SIGINT, handler)
