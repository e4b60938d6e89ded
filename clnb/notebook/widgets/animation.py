"""Play, pause and step a simulation.

Python runs no loop and no thread for it. The page asks for each frame, and other cells run between
those requests.
"""

from __future__ import annotations

import inspect
import numbers
import os
import threading
import traceback
from collections.abc import Callable
from html import escape
from pathlib import Path
from typing import Any

import anywidget
import ipywidgets
import numpy as np
import traitlets

from clnb.errors import ArgumentError, ClnbError
from clnb.files.atomic import write_atomically
from clnb.notebook.views.assets import bundle
from clnb.notebook.views.frames import Frame, Painter, gif_of, png_of
from clnb.notebook.views.outputs import Figure, Output
from clnb.notebook.widgets.base import NotebookWidget
from clnb.notebook.widgets.sliders import close_whole, make_slider, settings_text
from clnb.notebook.widgets.static_fallback import StaticFallback
from clnb.runtime.by_value import describe
from clnb.runtime.devices import unraised_faults
from clnb.saved.outputs import check_outputs


def animate(
    step: Callable[..., object],
    show: Any,
    *,
    every: int = 1,
    limits: tuple[float, float] | None = None,
    **sliders: Any,
) -> Animation:
    """A widget that plays a simulation. Each frame calls `step` `every` times, and draws `show`.

    `show` is an array, or a function that gives one. `limits` are the ends of the colour scale; by
    default, those of the first frame. `step` gets each slider's value by its name. For a slider,
    give a number to start from, `(low, high)`, `(low, high, step)`, a list of choices, a bool, a
    widget of your own, or `ipywidgets.fixed(value)`.
    """
    if not callable(step):
        raise ArgumentError(f"step takes a function; it got {describe(step)}.", "step")
    _require_count(every, "every")
    try:
        inspect.signature(step).bind(**sliders)
    except TypeError as error:
        message = f"step is called with the sliders' values by name, which do not fit it: {error}."
        raise ArgumentError(message, "step") from None
    except ValueError:  # a function that is written in C may tell no signature
        pass
    return Animation(step, show, every, Painter(limits), sliders)


def _require_count(value: object, name: str) -> None:
    if not isinstance(value, numbers.Integral) or value < 1:
        raise ArgumentError(f"{name} takes a whole number of at least 1; it got {value!r}.", name)


class _Player(anywidget.AnyWidget):
    """The buttons and the picture. It sends "frame" while it plays, and "step" for that button."""

    _esm = traitlets.Unicode(bundle("player.js")).tag(sync=True)
    playing = traitlets.Bool(True).tag(sync=True)
    number = traitlets.Int().tag(sync=True)
    png = traitlets.Bytes().tag(sync=True)
    width = traitlets.Int().tag(sync=True)
    description = traitlets.Unicode().tag(sync=True)


class Animation(NotebookWidget, ipywidgets.VBox):  # type: ignore[misc]
    """Made by `clnb.animate`. `controls` has the sliders by name; `error` is what paused it."""

    def __init__(
        self,
        step: Callable[..., object],
        show: Any,
        every: int,
        painter: Painter,
        sliders: dict[str, Any],
    ) -> None:
        super().__init__(StaticFallback())
        self._step: Callable[..., object] | None = step
        self._show, self._every, self._painter = show, every, painter
        # JupyterLab may have the page's requests served on a thread beside the cells'.
        self._stepping = threading.RLock()
        self._player, self._caption = _Player(), ipywidgets.HTML()
        self._owned = [self._player, self._caption]
        self.controls: dict[str, Any] = {}
        self.error: BaseException | None = None
        try:
            for name, given in sliders.items():
                self.controls[name] = self._control(name, given)
            self._draw(self._paint())
        except BaseException:
            self.close()
            raise
        self.add_class("clnb-live")
        visible = [each for each in self.controls.values() if isinstance(each, ipywidgets.Widget)]
        self.children = [*visible, self._player, self._caption]
        self._player.on_msg(self._answer)
        self._player.observe(self._playing_changed, "playing")

    def _control(self, name: str, given: Any) -> Any:
        if isinstance(given, ipywidgets.fixed | ipywidgets.ValueWidget):
            if getattr(given, "description", None) == "":
                given.description = name
            return given
        if isinstance(given, bool | np.bool_):
            control = ipywidgets.Checkbox(bool(given), description=name, indent=False)
        else:
            parts = given if isinstance(given, tuple) else (given,)
            is_whole = all(isinstance(each, numbers.Integral) for each in parts)
            control = make_slider(name, "i8" if is_whole else "f8", given)
        self._owned.append(control)
        return control

    @property
    def playing(self) -> bool:
        """Whether it goes on wherever a page shows it."""
        return self._player.playing

    @property
    def frame(self) -> int:
        """How many frames it has advanced."""
        return self._player.number

    @property
    def limits(self) -> tuple[float, float] | None:
        return self._painter.limits

    def play(self) -> None:
        self._player.playing = True

    def pause(self) -> None:
        self._player.playing = False

    def step(self) -> None:
        """Pause, and advance by one frame."""
        self.pause()
        self._advance()
        self._update_static()

    def save(self, path: str | os.PathLike[str], frames: int = 100) -> None:
        """Pause, advance by so many frames, and write them as a GIF."""
        _require_count(frames, "frames")
        check_outputs([Path(path)], [])
        self.pause()
        with self._stepping:
            painted = [self._advance(is_drawn=left == 1) for left in range(frames, 0, -1)]
        self._update_static()
        write_atomically(Path(path), gif_of(painted))

    def _answer(self, _: object, request: object, buffers: object) -> None:
        try:
            if request == "step":
                self.step()
            elif self.playing:
                self._advance()
        except (Exception, KeyboardInterrupt):
            pass  # the widget shows it, and there is no cell to raise it in
        if request == "frame":
            self._player.send("answered")

    def _advance(self, is_drawn: bool = True) -> Frame:
        with self._stepping:
            if (step := self._step) is None:
                raise ClnbError("This animation is closed. Run its cell again.")
            values = {name: control.value for name, control in self.controls.items()}
            try:
                earlier = unraised_faults()
                for _ in range(self._every):
                    step(**values)
                # Also a fault that has not reached what is shown.
                for incident in unraised_faults():
                    if incident not in earlier:
                        incident.raise_first()
                frame = self._paint()
            except BaseException as error:
                self.error = error
                self._show_caption()
                self.pause()
                raise
            self.error = None
            with self._player.hold_sync():
                self._player.number += 1
                if is_drawn:
                    self._draw(frame)
            return frame

    def _paint(self) -> Frame:
        return self._painter.paint(self._show() if callable(self._show) else self._show)

    def _draw(self, frame: Frame) -> None:
        self._latest, player = frame, self._player
        player.width, player.description, player.png = frame.width, frame.description, png_of(frame)
        self._show_caption()

    def _show_caption(self) -> None:
        style = f"<style>{self._fallback.hiding_style}</style>"
        self._caption.value = f'{style}<div style="line-height:normal">{self._caption_html()}</div>'

    def _caption_html(self) -> str:
        if self.error is None:
            return self._latest.caption
        alert = f'<pre class="clnb-alert" role="alert">{escape(_error_text(self.error))}</pre>'
        return self._latest.caption + alert

    def _playing_changed(self, change: Any) -> None:
        """A saved notebook keeps the frame at which it was last paused."""
        if not change.new:
            self._update_static()

    def _heading(self) -> str:
        return "Animation"

    def _static_outputs(self) -> list[Output]:
        frame, settings = self._latest, settings_text(self.controls)
        title = ", ".join(filter(None, [f"Frame {self.frame:,}", settings]))
        figure = Figure.of(frame.image, frame.width, frame.description)
        return [f"<div><code>{escape(title)}</code></div>{self._caption_html()}", figure]

    def close(self) -> None:
        if self.comm:
            self._step = self._show = None
            self._player.unobserve_all()
            self.pause()
            for widget in self._owned:
                close_whole(widget)
        super().close()

    def __repr__(self) -> str:
        return f"<Animation at frame {self.frame:,}>" if self._step else "<closed animation>"


def _error_text(error: BaseException) -> str:
    """With the frames of the user's own code, unless the message says where."""
    if isinstance(error, ClnbError):
        return f"{type(error).__name__}: {error}"
    trace = error.__traceback__
    return "".join(traceback.format_exception(type(error), error, trace and trace.tb_next))
