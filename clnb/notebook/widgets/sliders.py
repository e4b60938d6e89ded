"""Make the slider for one scalar parameter."""

from __future__ import annotations

import math
import numbers
from typing import Any

import ipywidgets
import numpy as np

from clnb.errors import ArgumentError
from clnb.interface.records import ArgInfo

_FLOAT_STEPS = 100
_LARGEST_EXACT = 2**53  # in the browser's numbers
_EXAMPLES = "a number, (low, high), (low, high, step), a list of choices, or a widget"


def make_slider(arg: ArgInfo, given: Any) -> Any:
    """From a number to start at, a range as a tuple, or a list of choices."""
    assert arg.dtype
    is_float = arg.dtype.kind == "f"

    def refuse(takes: str) -> ArgumentError:
        return ArgumentError(
            f"'{arg.name}' is {arg.type_name}, and its slider takes {takes}; it got {given!r}.",
            arg.name,
        )

    look = {
        "description": arg.name,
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
        if value > 1 and not is_float:
            low = 1  # as a count or a loop's step, 0 would be a trap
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
