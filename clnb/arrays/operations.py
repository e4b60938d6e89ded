"""What a `DeviceArray` calls for all that takes a kernel. It finds this module through a hook."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from clnb.arrays.copying import assign
from clnb.arrays.formulas import FORMULAS
from clnb.arrays.on_host import back_on_device, call_on_host
from clnb.arrays.operators import operate, operate_directly
from clnb.arrays.reductions import cumsum, dot, reduce
from clnb.runtime.arrays import DeviceArray, as_array, is_tensor

__all__ = ["assign", "call_ufunc", "cumsum", "dot", "reduce"]


def call_ufunc(
    ufunc: np.ufunc, method: str, inputs: Sequence[Any], keywords: Mapping[str, Any]
) -> Any:
    """An operator runs on the device. numpy runs any other ufunc, and gives a numpy array."""
    out = keywords["out"][0] if "out" in keywords else None
    is_plain = method == "__call__" and keywords.keys() <= {"out"}
    if is_plain and (result := operate_directly(ufunc, inputs, out)) is not None:
        return result
    is_plain = is_plain and not any(map(_has_own_rules, inputs))
    if is_plain and ufunc in FORMULAS and (out is None or isinstance(out, DeviceArray)):
        if (result := operate(ufunc, inputs, out)) is not None:
            return result
        home = next(each for each in (*inputs, out) if isinstance(each, DeviceArray))
        arrays = [as_array(each) if is_tensor(each) else each for each in inputs]
        return back_on_device(call_on_host(ufunc, arrays, keywords), home)
    if is_plain and ufunc is np.matmul and out is None and {*map(np.ndim, inputs)} <= {1, 2}:
        left, right = inputs
        return dot(
            left if isinstance(left, DeviceArray) else right._uploaded(as_array(left)), right
        )
    changed = inputs[:1] if method == "at" else ()
    return call_on_host(getattr(ufunc, method), inputs, keywords, changed)


def _has_own_rules(value: object) -> bool:
    """As a masked array has, or a Dask array."""
    kind = type(value)
    is_known = kind is DeviceArray or kind is np.ndarray
    return not is_known and hasattr(kind, "__array_ufunc__") and not is_tensor(value)
