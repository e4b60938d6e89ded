"""The base class of clnb's widgets."""

from __future__ import annotations

from html import escape
from typing import Any

import ipywidgets
from IPython.display import display

from clnb.notebook.cells import cells
from clnb.notebook.views.outputs import Output, inline_html
from clnb.notebook.widgets.static_fallback import Bundle, StaticFallback, shows_widgets

_WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"


class NotebookWidget(ipywidgets.DOMWidget):  # type: ignore[misc]
    """A widget with a static form, which the cell that made it closes when it runs again.

    List it before the class that draws, such as `AnyWidget`. A subclass gives `_heading`,
    `_static_outputs` and `__repr__`. Its page has the class `clnb-live`, and carries
    `_fallback.hiding_style`. It calls `_update_static` when its static form has changed.
    """

    def __init__(self, fallback: StaticFallback, **traits: Any) -> None:
        self._fallback = fallback
        super().__init__(**traits)
        cells.close_on_rerun(self)

    def _heading(self) -> str:
        """What stands above the static form where widgets cannot be drawn. It never changes."""
        raise NotImplementedError

    def _static_outputs(self) -> list[Output]:
        raise NotImplementedError

    def _update_static(self) -> None:
        self._fallback.update(self._static_outputs(), repr(self))

    def show_live(self) -> None:
        """Display the widget alone."""
        if shows_widgets() and self.comm:
            heading = self._heading()
            data, metadata = self._with_view(f"<code>{escape(heading)}</code>", heading)
            display(data, raw=True, metadata=metadata)  # type: ignore[no-untyped-call]

    def static_bundle(self) -> Bundle:
        """The static form as one output."""
        html = self._fallback.wrap(inline_html(self._static_outputs()))
        return {"text/html": html, "text/plain": repr(self)}

    def close(self) -> None:
        if self.comm:
            self.layout.close()
        super().close()

    def _with_view(self, html: str, text: str) -> tuple[Bundle, Bundle]:
        view = {"version_major": 2, "version_minor": 0, "model_id": self.model_id}
        # anywidget gives metadata too, from which Colab learns how to load the widget.
        inherited: object = getattr(super(), "_repr_mimebundle_", dict)()  # ipywidgets 7 has none
        metadata = inherited[1] if isinstance(inherited, tuple) else {}
        return {_WIDGET_VIEW: view, "text/html": html, "text/plain": text}, metadata

    def _repr_mimebundle_(self, **_: Any) -> tuple[Bundle, Bundle]:
        return self._with_view(inline_html(self._static_outputs()), repr(self))

    def _ipython_display_(self) -> None:
        self.show_live()
        self._fallback.show(self._static_outputs(), repr(self))
