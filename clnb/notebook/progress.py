"""A progress bar for a notebook or a terminal, which is gone once the work is done."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from html import escape
from typing import Any

_WIDTH = 24


class _NotebookBar:
    def __init__(self) -> None:
        from IPython.display import DisplayHandle

        self._handle: Any = DisplayHandle()  # type: ignore[no-untyped-call]
        self._send: Callable[..., object] = self._handle.display

    def draw(self, title: str, done: int, total: int) -> None:
        text = f"{title}: {done} of {total}"
        html = f'<progress value="{done}" max="{total}"></progress> {escape(text)}'
        self._send({"text/html": html, "text/plain": text}, raw=True)
        self._send = self._handle.update

    def erase(self) -> None:
        self._send({"text/html": "", "text/plain": ""}, raw=True)


class _TerminalBar:
    """Writes nothing to a file or a pipe."""

    def __init__(self) -> None:
        self._line = ""

    def draw(self, title: str, done: int, total: int) -> None:
        self._line = f"{title} [{'#' * (_WIDTH * done // total):{_WIDTH}}] {done} of {total}"
        self._write(f"\r{self._line}")

    def erase(self) -> None:
        self._write(f"\r{' ' * len(self._line)}\r")

    @staticmethod
    def _write(text: str) -> None:
        if sys.stderr and sys.stderr.isatty():
            print(text, end="", file=sys.stderr, flush=True)


def _is_in_notebook() -> bool:
    if "IPython" not in sys.modules:  # a script is spared its slow import
        return False
    from clnb.notebook.twins import shows_widgets

    return shows_widgets()


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[], None]]:
    """Gives a function to call after each of the `total` steps."""
    bar = _NotebookBar() if _is_in_notebook() else _TerminalBar()
    steps = itertools.count(1)
    bar.draw(title, 0, total)
    try:
        yield lambda: bar.draw(title, next(steps), total)
    finally:
        bar.erase()
