"""The sliders of `interact` and `animate`."""

from __future__ import annotations

import math
import numbers
from typing import Any

import ipywidgets
import numpy as np

from clnb.errors import ArgumentError

_FLOAT_STEPS = 100
_LARGEST_EXACT = 2**53  # in the browser's numbers
_EXAMPLES = "a number, (low, high), (low, high, step), a list of choices, or a widget"


def make_slider(name: str, dtype: Any, given: Any, type_name: str = "") -> Any:
    """From a number to start at, a range as a tuple, or a list of choices."""
    is_float = np.dtype(dtype).kind == "f"

    def refuse(takes: str) -> ArgumentError:
        subject = (
            f"'{name}' is {type_name}, and its slider" if type_name else f"The slider '{name}'"
        )
        return ArgumentError(f"{subject} takes {takes}; it got {given!r}.", name)

    look = {
        "description": name,
        "layout": {"width": "480px", "max_width": "95%"},
        "style": {"description_width": "initial"},
    }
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
        largest = float(np.finfo(dtype).max)
        smallest = -largest
    else:
        limits = np.iinfo(dtype)
        smallest, largest = max(limits.min, -_LARGEST_EXACT), min(limits.max, _LARGEST_EXACT)
    if not all(smallest <= each <= largest for each in parts[:2]):
        raise refuse(f"numbers from {smallest} to {largest}")
    if len(parts) == 1:
        value = parts[0]
        reach = abs(value) or 1 if is_float else max(abs(value), 5)
        low = max(smallest, 0 if value > 0 else value - reach)
        high = min(largest, max(low + 2 * reach, value))
        if value > 1 and not is_float:
            low = 1  # as a count or a loop's step, 0 would be a trap
    else:
        low, high = parts[:2]
        value = low / 2 + high / 2 if is_float else (low + high) // 2
    step = parts[2] if len(parts) == 3 else (high - low) / _FLOAT_STEPS if is_float else 1
    if low >= high or step <= 0:
        raise refuse("a low end below its high end, and a step above 0")
    if len(parts) == 3:
        # Rounded first, or a middle that is on a step could fall to the one below.
        value = low + math.floor(round((value - low) / step, 6)) * step
    bounds = {"value": value, "min": low, "max": high, "step": step}
    if is_float:
        return ipywidgets.FloatSlider(readout_format=".4g", **bounds, **look)
    return ipywidgets.IntSlider(**bounds, **look)


def settings_text(controls: dict[str, Any]) -> str:
    return ", ".join(f"{name} = {_words(each.value)}" for name, each in controls.items())


def _words(value: Any) -> str:
    """A slider's steps leave rounding in the last digits, as in 0.7999999999999999."""
    return str(float(f"{value:.12g}") if isinstance(value, float) else value)


def close_whole(widget: Any) -> None:
    """With its layout and its style, which are widgets too."""
    for part in (widget.layout, getattr(widget, "style", None), widget):
        if part:
            part.close()
