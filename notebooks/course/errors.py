"""Show an error that a lesson makes on purpose, without stopping Run All."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from IPython.display import display

import clnb
from course.verdicts import RED, panel, preformatted


@contextmanager
def show_error() -> Iterator[None]:
    """Show the clnb error that the block raises, or say that there was none."""
    try:
        yield
    except clnb.ClnbError as error:
        name = type(error).__name__
        html = panel(RED, f"<b>{name}</b>{preformatted(str(error))}")
        data = {"text/html": html, "text/plain": f"{name}: {error}"}
        display(data, raw=True, metadata={"shown_error": name})  # type: ignore[no-untyped-call]
    else:
        print("No error this time.")
