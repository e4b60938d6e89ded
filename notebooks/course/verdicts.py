"""What a check says about an answer, as text, as HTML and as data for the grader.

A sanitized export shows most tags as text, so the HTML of a verdict has only `div`, `table`, `tr`,
`td`, `b`, `code` and `pre`.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from html import escape
from typing import Any, Literal

Status = Literal["passed", "not started", "not yet", "timed out", "hidden"]

GREEN, BLUE, AMBER, RED = "#1a9e5c", "#2f81f7", "#e8710a", "#d1383d"
_LOOKS = {
    "passed": (GREEN, "✔ {} is right."),
    "not started": (BLUE, "○ {} is waiting for you."),
    "not yet": (AMBER, "✘ {} is not right yet."),
    "timed out": (AMBER, "✘ {} took too long."),
    "hidden": (BLUE, "○ {} is checked only by the grader."),
}


class NotYet(Exception):
    """An exercise raises this at a wrong answer. In the hint, `backticks` mark code."""

    def __init__(
        self,
        hint: str,
        details: str = "",
        table: str = "",
        debug: Callable[[], Any] | None = None,
    ) -> None:
        super().__init__(hint)
        self.hint, self.details, self.table = hint, details, table
        self.debug = debug  # records the launch that went wrong


class NotAKernel(NotYet):
    """The exercise asks for a kernel, and got something else."""


class NotStarted(Exception):
    """The answer does nothing so far."""


@dataclass(frozen=True, repr=False)
class Verdict:
    """It is true only if the answer passed."""

    exercise: str
    status: Status
    hint: str = ""
    details: str = ""  # shown as it is, in a fixed-width font
    table: str = ""  # HTML
    nudge: str = ""  # folded away in JupyterLab, so that it spoils nothing
    debug: Callable[[], Any] | None = None

    def __bool__(self) -> bool:
        return self.status == "passed"

    def __repr__(self) -> str:
        title = _LOOKS[self.status][1].format(self.exercise)
        return "\n".join(filter(None, [title, self.hint, self.nudge, self.details]))

    def _repr_mimebundle_(self, **_: Any) -> tuple[dict[str, str], dict[str, Any]]:
        colour, title = _LOOKS[self.status]
        body = f"<b>{escape(title.format(self.exercise))}</b> {_with_code(self.hint)}"
        if self.nudge:
            body += _folded("Where to start", _with_code(self.nudge))
        html = panel(colour, body + preformatted(self.details) + self.table)
        record = {key: getattr(self, key) for key in ("exercise", "status", "hint", "details")}
        return {"text/html": html, "text/plain": repr(self)}, {"verdict": record}


def _with_code(text: str) -> str:
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text))


def _folded(title: str, html: str) -> str:
    """In JupyterLab, clnb's editor extension folds a section under its first child."""
    return f'<div class="clnb-section"><b>{escape(title)}</b><div>{html}</div></div>'


def panel(colour: str, html: str) -> str:
    return f'<div style="border-left:4px solid {colour};padding:6px 12px">{html}</div>'


def preformatted(text: str) -> str:
    style = "margin:6px 0 0 0;white-space:pre-wrap;word-break:normal"
    return f'<pre style="{style}">{escape(text)}</pre>' if text else ""
