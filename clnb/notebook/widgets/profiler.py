"""A profile as a widget."""

from __future__ import annotations

from typing import Any

import anywidget
import traitlets

from clnb.notebook.views.assets import bundle
from clnb.notebook.views.blocks import sections_html
from clnb.notebook.views.outputs import Output
from clnb.notebook.views.recorded.profiler import describe_profile, profile_blocks
from clnb.notebook.widgets.base import NotebookWidget
from clnb.notebook.widgets.static_fallback import StaticFallback
from clnb.recording.profile import Profile


class Profiler(NotebookWidget, anywidget.AnyWidget):
    """Made by `clnb.inspect(profile)`. The browser gets all of it at once."""

    _esm = traitlets.Unicode(bundle("profiler.js")).tag(sync=True)
    _css = traitlets.Unicode(bundle("profiler.css")).tag(sync=True)
    _outline: Any = traitlets.Dict().tag(sync=True)
    _hiding_style = traitlets.Unicode().tag(sync=True)

    def __init__(self, profile: Profile) -> None:
        self._profile, fallback = profile, StaticFallback()
        outline = describe_profile(profile)
        super().__init__(fallback, _outline=outline, _hiding_style=fallback.hiding_style)

    def _heading(self) -> str:
        return self._profile.heading

    def _static_outputs(self) -> list[Output]:
        title = self._heading()
        return [sections_html([(title, profile_blocks(self._profile))], title)]

    def __repr__(self) -> str:
        return repr(self._profile)
