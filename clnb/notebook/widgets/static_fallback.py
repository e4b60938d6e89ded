"""The static outputs that stand below a widget, and stay hidden while it is live.

One output with both forms would not do. JupyterLab and nbconvert prefer its widget even when
there is no Python behind it, and then show nothing of use.
"""

from __future__ import annotations

import uuid
from collections.abc import Sequence
from typing import Any

from IPython.core.getipython import get_ipython
from IPython.display import display

from clnb.notebook.views.outputs import Figure, Output, inline_html

Bundle = dict[str, Any]  # an output's forms, by MIME type


def shows_widgets() -> bool:
    """Whether there is a Jupyter kernel, and not only a terminal."""
    return getattr(get_ipython(), "kernel", None) is not None


def show_outputs(outputs: Sequence[Output], text: str) -> None:
    """The first output carries the plain text for them all."""
    for index, output in enumerate(outputs):
        _display(output, "" if index else text)


def _display(output: Output, text: str, **options: Any) -> None:
    data: Bundle = {"text/html": output, "text/plain": text}
    metadata = {}
    if isinstance(output, Figure):
        data = {"image/png": output.png_base64, "text/plain": output.description}
        metadata = {"image/png": {"width": output.width, "alt": output.description}}
    display(data, raw=True, metadata=metadata, **options)  # type: ignore[no-untyped-call]


class StaticFallback:
    """Owned by one widget, which updates it so that a saved notebook has its last state."""

    def __init__(self) -> None:
        self._id = f"clnb-{uuid.uuid4().hex}"
        self._shown_count = 0

    @property
    def hiding_style(self) -> str:
        """CSS for the live widget to carry. A figure has no class, so the HTML above tells."""
        own = f".jp-OutputArea-child:has(> * > .{self._id})"
        figures = f"{own}:has(.clnb-above-figure) + .jp-OutputArea-child"
        return f".{self._id}, {own}, {figures} {{ display: none !important }}"

    def wrap(self, html: str, is_above_figure: bool = False) -> str:
        kind = "clnb-static clnb-above-figure" if is_above_figure else "clnb-static"
        return f'<div class="{kind} {self._id}">{html}</div>'

    def show(self, outputs: Sequence[Output], text: str) -> None:
        if not shows_widgets():
            outputs = outputs[:1]
        self._shown_count = len(outputs)
        self._send(outputs, text, is_update=False)

    def update(self, outputs: Sequence[Output], text: str) -> None:
        """An update can neither add an output nor remove one."""
        count = self._shown_count
        if count and shows_widgets():
            if len(outputs) > count:
                outputs = [inline_html(outputs)]
            self._send([*outputs, *[""] * (count - len(outputs))], text, is_update=True)

    def _send(self, outputs: Sequence[Output], text: str, is_update: bool) -> None:
        for index, (output, below) in enumerate(zip(outputs, [*outputs[1:], None], strict=True)):
            if isinstance(output, str):
                output = self.wrap(output, isinstance(below, Figure))
            _display(
                output, "" if index else text, display_id=f"{self._id}-{index}", update=is_update
            )
