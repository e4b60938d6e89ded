"""Let numpy do what clnb has no kernel for."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from clnb.runtime.arrays import DeviceArray


def call_on_host(
    function: Callable[..., Any],
    inputs: Sequence[Any],
    keywords: Mapping[str, Any],
    changed: Sequence[Any] = (),
) -> Any:
    """Call it with downloads. Device arrays in `out` and `changed` then get their new contents."""
    downloads: dict[int, Any] = {}

    def download(value: Any) -> Any:
        if type(value) in (tuple, list):
            return type(value)(map(download, value))
        if not isinstance(value, DeviceArray):
            return value
        if id(value) not in downloads:
            downloads[id(value)] = value.get()
        return downloads[id(value)]

    result = function(*map(download, inputs), **{k: download(v) for k, v in keywords.items()})
    out = keywords.get("out")
    originals = {}
    for array in (*(out if isinstance(out, tuple) else [out]), *changed):
        if isinstance(array, DeviceArray):
            array.set(downloads[id(array)])
            originals[id(downloads[id(array)])] = array
    if isinstance(result, tuple):
        return tuple(originals.get(id(each), each) for each in result)
    return originals.get(id(result), result)


def back_on_device(result: Any, beside: DeviceArray) -> Any:
    """For an operation whose result is a device array whatever its dtype."""
    is_plain = type(result) is np.ndarray and not result.dtype.hasobject
    return beside._uploaded(result) if is_plain else result
