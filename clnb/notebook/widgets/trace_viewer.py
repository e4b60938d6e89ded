"""A trace as a widget."""

from __future__ import annotations

from typing import Any

import anywidget
import traitlets

from clnb.notebook.views.assets import bundle
from clnb.notebook.views.blocks import sections_html
from clnb.notebook.views.outputs import Output
from clnb.notebook.views.trace import describe_phase, describe_trace, trace_blocks
from clnb.notebook.widgets.base import NotebookWidget
from clnb.notebook.widgets.static_fallback import (
    StaticFallback,
)
from clnb.recording.trace import Trace, heading


class TraceViewer(NotebookWidget, anywidget.AnyWidget):
    """Made by `clnb.inspect(trace)`. The browser gets one phase of one group at a time."""

    group = traitlets.Int(help="The work-group that is shown").tag(sync=True)
    phase = traitlets.Int(help="How many barriers it has passed").tag(sync=True)
    warp: Any = traitlets.Int(None, allow_none=True, help="None shows them all").tag(sync=True)

    _esm = traitlets.Unicode(bundle("trace.js")).tag(sync=True)
    _css = traitlets.Unicode(bundle("trace.css")).tag(sync=True)
    _outline: Any = traitlets.Dict().tag(sync=True)
    _page: Any = traitlets.Dict().tag(sync=True)
    _hiding_style = traitlets.Unicode().tag(sync=True)

    def __init__(self, trace: Trace) -> None:
        self._trace, fallback = trace, StaticFallback()
        outline = describe_trace(trace)
        self._extents = outline["extents"]
        # It opens on the first problem, or else on the first access.
        rows = sorted(outline["rows"], key=lambda row: not row["problem"])
        place = rows[0]["worst"] if rows else {"group": 0, "phase": 0, "warp": 0}
        super().__init__(
            fallback,
            **place,
            _outline=outline,
            _page=describe_phase(trace, **place),
            _hiding_style=fallback.hiding_style,
        )
        self.observe(self._send_page, list(place))

    @traitlets.validate("group", "phase", "warp")
    def _check_place(self, proposal: Any) -> Any:
        name, value = proposal.trait.name, proposal.value
        if value is not None and value not in range(self._extents[name]):
            raise traitlets.TraitError(f"{name} takes 0 to {self._extents[name] - 1}, not {value}.")
        return value

    def _send_page(self, change: Any) -> None:
        if self._page[change.name] != change.new:  # one message may change all three
            self._page = describe_phase(self._trace, self.group, self.phase, self.warp)

    def _heading(self) -> str:
        return heading(self._trace)

    def _static_outputs(self) -> list[Output]:
        title = self._heading()
        return [sections_html([(title, trace_blocks(self._trace))], title)]

    def __repr__(self) -> str:
        return repr(self._trace)
