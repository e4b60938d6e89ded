"""Sliders for a kernel's scalars, with its results redrawn as they move."""

from __future__ import annotations

import math
import numbers
from html import escape
from typing import Any

import ipywidgets
import numpy as np

from clnb.errors import ArgumentError, ClnbError
from clnb.interface.records import POD_KINDS, ArgInfo
from clnb.kernel import Kernel
from clnb.notebook.cells import cells
from clnb.notebook.results import launch_html
from clnb.notebook.twins import Twin, show_widget
from clnb.runtime.arguments import Raw
from clnb.runtime.arrays import DeviceArray
from clnb.runtime.images import Image
from clnb.runtime.launcher import Launch
from clnb.runtime.signatures import LAUNCH_KEYWORDS, in_source_order

_FLOAT_STEPS = 100
_LARGEST_EXACT = 2**53  # in the browser's numbers
_EXAMPLES = "a number, (low, high), (low, high, step), a list of choices, or a widget"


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


class Interaction(ipywidgets.VBox):  # type: ignore[misc]
    """Made by `clnb.interact`. `controls` has the widgets by name; `launch` is the latest one."""

    def __init__(self, kernel: Kernel, values: list[Any], keywords: dict[str, Any]) -> None:
        super().__init__()
        self._kernel: Kernel | None = kernel
        self._values, self._keywords, self._twin = values, keywords, Twin()
        self._starts: list[tuple[Any, Any]] = []
        self._result = ipywidgets.HTML()
        self._owned = [self._result]
        self.controls: dict[str, Any] = {}
        self.launch: Launch | None = None
        try:
            for arg in kernel.args:
                self._prepare(arg)
            self._draw(self._launch(kernel))
        except BaseException:
            self.close()
            raise
        self._result.add_class("jp-RenderedHTMLCommon")  # for the look of its tables
        self.add_class("clnb-live")
        self.children = [*self.controls.values(), self._result]
        for control in self.controls.values():
            control.observe(self._redraw, "value")
        cells.close_on_rerun(self)

    def _prepare(self, arg: ArgInfo) -> None:
        value = self._values[arg.ordinal]
        if isinstance(value, ipywidgets.fixed):
            value = self._values[arg.ordinal] = value.value
        elif isinstance(value, ipywidgets.ValueWidget):
            self.controls[arg.name] = value
            if getattr(value, "description", None) == "":
                value.description = arg.name
        elif _is_scalar(arg) and not isinstance(value, Raw):
            self.controls[arg.name] = _control(arg, value)
            self._owned.append(self.controls[arg.name])
        array = value.array if isinstance(value, Raw) else value
        if arg.written and isinstance(array, np.ndarray | DeviceArray | Image):
            self._starts.append((array, np.array(array)))

    def _launch(self, kernel: Kernel) -> str:
        values = [
            self.controls[arg.name].value if arg.name in self.controls else value
            for arg, value in zip(kernel.args, self._values, strict=True)
        ]
        # Otherwise the picture of a kernel such as y += a * x would depend on the slider's past.
        for array, start in self._starts if self.launch else ():
            if isinstance(array, np.ndarray):
                array[...] = start
            else:
                array.set(start)
        self.launch = kernel(*values, **self._keywords)
        return launch_html(self.launch)

    def _redraw(self, change: Any) -> None:
        if self._kernel:
            try:
                self._draw(self._launch(self._kernel))
            except ClnbError as error:  # no cell is running, so it would not be seen
                self._draw(f'<pre role="alert">{type(error).__name__}: {escape(str(error))}</pre>')

    def _draw(self, html: str) -> None:
        self._html = html
        style = f"<style>{self._twin.hiding_style}</style>"
        self._result.value = f'{style}<div style="line-height:normal">{html}</div>'

    def close(self) -> None:
        if self.comm:
            for control in self.controls.values():
                if self.children:
                    control.unobserve(self._redraw, "value")
            for widget in self._owned:
                for part in (widget.layout, widget.style, widget):
                    part.close()
            self.layout.close()
            self._kernel, self._values, self._starts, self.launch = None, [], [], None
        super().close()

    def _ipython_display_(self) -> None:
        settings = (f"{name} = {_words(each.value)}" for name, each in self.controls.items())
        show_widget(self, ", ".join(settings))
        self._twin.show(self._html, repr(self))

    def __repr__(self) -> str:
        return repr(self.launch) if self.launch else "<closed interaction>"


def _words(value: Any) -> str:
    """A slider's steps leave rounding in the last digits, as in 0.7999999999999999."""
    return str(float(f"{value:.12g}") if isinstance(value, float) else value)


def _is_scalar(arg: ArgInfo) -> bool:
    return arg.kind in POD_KINDS and arg.data_type is not None and arg.data_type.kind == "scalar"


def _control(arg: ArgInfo, given: Any) -> Any:
    assert arg.dtype
    is_float = arg.dtype.kind == "f"

    def refuse(takes: str) -> ArgumentError:
        return ArgumentError(
            f"'{arg.name}' is {arg.type_name}, and its slider takes {takes}; it got {given!r}.",
            arg.name,
        )

    look = {"description": arg.name, "layout": {"width": "480px", "max_width": "95%"}}
    if isinstance(given, list | range | np.ndarray) and np.ndim(given) == 1 and len(given):
        return ipywidgets.SelectionSlider(options=[(str(each), each) for each in given], **look)
    parts = given if isinstance(given, tuple) else (given,)
    kind = numbers.Real if is_float else numbers.Integral
    if not 0 < len(parts) <= 3 or not all(isinstance(each, numbers.Real) for each in parts):
        raise refuse(_EXAMPLES)
    if not all(isinstance(each, kind) and math.isfinite(each) for each in parts):
        raise refuse("finite numbers" if is_float else "whole numbers")
    parts = tuple(map(float if is_float else int, parts))
    if is_float:
        largest = float(np.finfo(arg.dtype).max)
        smallest = -largest
    else:
        limits = np.iinfo(arg.dtype)
        smallest, largest = max(limits.min, -_LARGEST_EXACT), min(limits.max, _LARGEST_EXACT)
    if not all(smallest <= each <= largest for each in parts[:2]):
        raise refuse(f"numbers from {smallest} to {largest}")
    if len(parts) == 1:
        value = parts[0]
        reach = abs(value) or 1 if is_float else max(abs(value), 5)
        low = max(smallest, 0 if value > 0 else value - reach)
        high = min(largest, max(low + 2 * reach, value))
    else:
        low, high = parts[:2]
        value = low / 2 + high / 2 if is_float else (low + high) // 2
    step = parts[2] if len(parts) == 3 else (high - low) / _FLOAT_STEPS if is_float else 1
    if low >= high or step <= 0:
        raise refuse("a low end below its high end, and a step above 0")
    if len(parts) == 3:
        value = low + (value - low) // step * step
    bounds = {"value": value, "min": low, "max": high, "step": step}
    if is_float:
        return ipywidgets.FloatSlider(readout_format=".4g", **bounds, **look)
    return ipywidgets.IntSlider(**bounds, **look)
