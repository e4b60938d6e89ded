"""Show a widget together with a static twin, which stays hidden while the widget is live.

One output with both forms would not do. JupyterLab and nbconvert prefer its widget even when
there is no Python behind it, and then show nothing of use.
"""

from __future__ import annotations

import uuid
from html import escape
from typing import Any

from IPython.core.getipython import get_ipython
from IPython.display import display

from clnb.notebook.assets import bundle

Bundle = dict[str, Any]


def shows_widgets() -> bool:
    """Whether there is a Jupyter kernel, and not only a terminal."""
    return getattr(get_ipython(), "kernel", None) is not None


class Twin:
    def __init__(self) -> None:
        self._id = f"clnb-{uuid.uuid4().hex}"
        self._is_shown = False

    @property
    def hiding_style(self) -> str:
        """CSS for the live widget to carry."""
        own_output = f".jp-OutputArea-child:has(> * > .{self._id})"
        return f".{self._id}, {own_output} {{ display: none !important }}"

    def bundle(self, html: str, text: str) -> Bundle:
        style = f"<style>{bundle('static.css')}</style>"
        page = f'<div class="clnb-static {self._id}">{style}{html}</div>'
        return {"text/html": page, "text/plain": text}

    def show(self, html: str, text: str) -> None:
        self._is_shown = True
        display(self.bundle(html, text), raw=True, display_id=self._id)  # type: ignore[no-untyped-call]

    def update(self, html: str, text: str) -> None:
        if self._is_shown and shows_widgets():
            display(self.bundle(html, text), raw=True, display_id=self._id, update=True)  # type: ignore[no-untyped-call]


def widget_bundle(widget: Any, html: str, text: str) -> Bundle:
    view = {"version_major": 2, "version_minor": 0, "model_id": widget.model_id}
    return {"application/vnd.jupyter.widget-view+json": view, "text/html": html, "text/plain": text}


def show_widget(widget: Any, heading: str, metadata: Bundle | None = None) -> None:
    """Where widgets cannot be drawn, the heading stands above the twin."""
    if shows_widgets() and widget.comm:
        data = widget_bundle(widget, f"<code>{escape(heading)}</code>", heading)
        display(data, raw=True, metadata=metadata)  # type: ignore[no-untyped-call]
