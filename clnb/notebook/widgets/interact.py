"""Sliders for a kernel's scalars, with its results redrawn as they move."""

from __future__ import annotations

import io
from contextlib import nullcontext, redirect_stdout
from html import escape
from typing import Any

import anywidget
import ipywidgets
import numpy as np
import traitlets

from clnb.errors import ArgumentError, ClnbError
from clnb.interface.records import POD_KINDS, ArgInfo
from clnb.kernel import Kernel
from clnb.notebook.cells import cells
from clnb.notebook.views.assets import bundle
from clnb.notebook.views.outputs import Output, inline_html, merge_html
from clnb.notebook.views.results import launch_outputs
from clnb.notebook.widgets.base import NotebookWidget
from clnb.notebook.widgets.sliders import close_whole, make_slider, settings_text
from clnb.notebook.widgets.static_fallback import StaticFallback
from clnb.runtime.arguments import Raw
from clnb.runtime.arrays import DeviceArray, as_array, is_tensor, overwrite
from clnb.runtime.images import Image
from clnb.runtime.launcher import Launch
from clnb.runtime.signatures import LAUNCH_KEYWORDS, in_source_order, signature_text


def interact(kernel: Kernel, /, *args: Any, **named: Any) -> Interaction:
    """Launch the kernel again whenever a slider moves, and show what it wrote.

    It takes the arguments and keywords of a launch. For a scalar, give a number to start from,
    `(low, high)`, `(low, high, step)`, a list of choices, a widget of your own, or
    `ipywidgets.fixed(value)` for no slider. Every launch starts from what the arrays hold now.
    """
    if not isinstance(kernel, Kernel):
        raise ArgumentError(f"interact takes a Kernel; it got a {type(kernel).__name__}.", "kernel")
    keywords = {key: named.pop(key) for key in LAUNCH_KEYWORDS if key in named}
    for arg in kernel.args[len(args) :]:
        if _is_scalar(arg):
            named.setdefault(arg.name, 1)
    return Interaction(kernel, in_source_order(kernel._interface, args, named), keywords)


class _WaitingNotice(anywidget.AnyWidget):
    """Speaks up in the browser when a control has moved and `answers` has not gone up."""

    _esm = traitlets.Unicode(bundle("waiting.js")).tag(sync=True)
    controls: Any = traitlets.List().tag(sync=True, **ipywidgets.widget_serialization)
    answers = traitlets.Int().tag(sync=True)


class Interaction(NotebookWidget, ipywidgets.VBox):  # type: ignore[misc]
    """Made by `clnb.interact`. `controls` has the widgets by name; `launch` is the latest one."""

    def __init__(self, kernel: Kernel, values: list[Any], keywords: dict[str, Any]) -> None:
        super().__init__(StaticFallback())
        self._kernel: Kernel | None = kernel
        self._name, self._signature = kernel.name, signature_text(kernel._interface)
        self._values, self._keywords = values, keywords
        self._starts: list[tuple[Any, Any]] = []
        self._outputs: list[Output] = []
        self._text = ""  # what stands for them in a terminal
        self._notice, self._result = _WaitingNotice(), ipywidgets.HTML()
        self._owned = [self._notice, self._result]
        self.controls: dict[str, Any] = {}
        self.launch: Launch | None = None
        try:
            for arg in kernel.args:
                self._prepare(arg)
            self._launch(kernel)
        except BaseException:
            self.close()
            raise
        self._result.add_class("jp-RenderedHTMLCommon")  # for the look of its tables
        self.add_class("clnb-live")
        self._notice.controls = list(self.controls.values())
        self.children = [*self.controls.values(), self._notice, self._result]
        for control in self.controls.values():
            control.observe(self._relaunch, "value")
        cells.tell_of_recompiles(self)

    def _prepare(self, arg: ArgInfo) -> None:
        value = self._values[arg.ordinal]
        if isinstance(value, ipywidgets.fixed):
            value = self._values[arg.ordinal] = value.value
        elif isinstance(value, ipywidgets.ValueWidget):
            self.controls[arg.name] = value
            if getattr(value, "description", None) == "":
                value.description = arg.name
        elif _is_scalar(arg) and not isinstance(value, Raw):
            self.controls[arg.name] = make_slider(arg.name, arg.dtype, value, arg.type_name)
            self._owned.append(self.controls[arg.name])
        self._keep_start(arg)

    def _keep_start(self, arg: ArgInfo) -> None:
        value = self._values[arg.ordinal]
        array = value.array if isinstance(value, Raw) else value
        is_kept = any(array is each for each, _ in self._starts)
        is_array = isinstance(array, np.ndarray | DeviceArray | Image) or is_tensor(array)
        if arg.written and is_array and not is_kept:
            self._starts.append((array, np.array(as_array(array, arg.name))))

    def replace_kernel(self, old: Kernel, new: Kernel) -> None:
        """Follow a recompile. Nothing is launched unasked, so until then there is no result."""
        if old is self._kernel:
            self._kernel = new
            if new._compilation is not old._compilation:
                is_like = signature_text(new._interface) == self._signature
                advice = "Move a slider to launch it." if is_like else "Run this cell again."
                self._draw_alert(f"'{new.name}' has been compiled anew. {advice}")

    def _launch(self, kernel: Kernel) -> None:
        if signature_text(kernel._interface) != self._signature:
            raise ClnbError(f"'{kernel.name}' has other parameters now. Run this cell again.")
        values = [
            self.controls[arg.name].value if arg.name in self.controls else value
            for arg, value in zip(kernel.args, self._values, strict=True)
        ]
        if self.launch:
            for arg in kernel.args:  # after a recompile, it may write more of them
                self._keep_start(arg)
            # Otherwise the result of y += a * x would depend on the slider's past.
            for array, start in self._starts:
                if isinstance(array, DeviceArray | Image):
                    array.set(start)
                else:
                    overwrite(array, start)
        # No cell is running when a slider moves, so what is printed goes with the result.
        printed = io.StringIO()
        with redirect_stdout(printed) if kernel._interface.usage.prints else nullcontext():
            self.launch = kernel(*values, **self._keywords)
        text = printed.getvalue()
        outputs = launch_outputs(self.launch)
        self._draw([f"<pre>{escape(text)}</pre>" if text else "", *outputs], f"{text}{self.launch}")

    def _relaunch(self, change: Any) -> None:
        if self._kernel:
            try:
                self._launch(self._kernel)
            except (ClnbError, KeyboardInterrupt) as error:  # no cell would show it
                self._draw_alert(f"{type(error).__name__}: {error}")

    def _draw_alert(self, text: str) -> None:
        self._draw([f'<pre class="clnb-alert" role="alert">{escape(text)}</pre>'], text)

    def _draw(self, outputs: list[Output], text: str) -> None:
        self._outputs, self._text = outputs, text
        style = f"<style>{self._fallback.hiding_style}</style>"
        self._result.value = f'{style}<div style="line-height:normal">{inline_html(outputs)}</div>'
        self._notice.answers += 1
        self._update_static()

    def _heading(self) -> str:
        return f"Sliders for {self._name}"

    def _static_outputs(self) -> list[Output]:
        settings = escape(settings_text(self.controls))
        return merge_html([f"<div><code>{settings}</code></div>", *self._outputs])

    def close(self) -> None:
        if self.comm:
            for control in self.controls.values():
                if self.children:
                    control.unobserve(self._relaunch, "value")
            for widget in self._owned:
                close_whole(widget)
            self._kernel, self._values, self._starts, self.launch = None, [], [], None
            self._text = "<closed interaction>"
        super().close()

    def __repr__(self) -> str:
        return self._text


def _is_scalar(arg: ArgInfo) -> bool:
    return arg.kind in POD_KINDS and arg.data_type is not None and arg.data_type.kind == "scalar"
