"""What a `DeviceArray` calls for all that takes a kernel. It finds this module through a hook."""

from __future__ import annotations

import operator
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from clnb.arrays.copying import assign
from clnb.arrays.formulas import FORMULAS
from clnb.arrays.on_host import back_on_device, call_on_host
from clnb.arrays.operators import operate, operate_directly
from clnb.arrays.reductions import cumsum, dot, reduce
from clnb.runtime.arrays import DeviceArray, as_array, is_tensor

__all__ = ["assign", "call_function", "call_ufunc", "cumsum", "dot", "reduce"]

# numpy's operators compare structs, and numbers with text, although their ufuncs do not.
_EQUALITIES: dict[np.ufunc, Any] = {np.equal: operator.eq, np.not_equal: operator.ne}
# These change their first argument, whose name is given.
_IN_PLACE: dict[Any, str] = {
    np.copyto: "dst",
    np.fill_diagonal: "a",
    np.place: "arr",
    np.put: "a",
    np.put_along_axis: "arr",
    np.putmask: "a",
}
_PLAIN_ARRAY = np.empty(0)


def call_ufunc(
    ufunc: np.ufunc, method: str, inputs: Sequence[Any], keywords: Mapping[str, Any]
) -> Any:
    """An operator runs on the device. numpy runs any other ufunc, and gives a numpy array."""
    out = keywords["out"][0] if "out" in keywords else None
    is_plain = method == "__call__" and keywords.keys() <= {"out"}
    if is_plain and (result := operate_directly(ufunc, inputs, out)) is not None:
        return result
    is_plain = is_plain and not any(map(_has_own_rules, inputs))
    if is_plain and out is None and ufunc in _EQUALITIES and not all(map(_is_numeric, inputs)):
        home = next(each for each in inputs if isinstance(each, DeviceArray))
        return back_on_device(call_on_host(_EQUALITIES[ufunc], inputs, {}), home)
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


def _is_numeric(value: object) -> bool:
    dtype = getattr(value, "dtype", None)
    return not isinstance(value, str) and not (isinstance(dtype, np.dtype) and dtype.names)


def call_function(
    function: Any, types: Collection[type], args: Sequence[Any], keywords: Mapping[str, Any]
) -> Any:
    """numpy's own code serves, unless it would change an array or ask where one lies."""
    if function in (np.shares_memory, np.may_share_memory):
        return _share_memory(function, *args, **keywords)
    changed = []
    if function in _IN_PLACE or (function is np.nan_to_num and not keywords.get("copy", True)):
        changed = [args[0] if args else keywords.get(_IN_PLACE.get(function, "x"))]
    if function is np.copyto and not keywords and [*map(type, args)] == [DeviceArray] * 2:
        target, source = args
        if np.can_cast(source.dtype, target.dtype, "same_kind"):
            assign(target, source)
            return None
    if function.__name__ == "astype":  # which numpy 1 lacks
        return args[0].astype(*args[1:], **keywords)
    writes = any(isinstance(each, DeviceArray) for each in (keywords.get("out"), *changed))
    if writes or not all(issubclass(each, DeviceArray | np.ndarray) for each in types):
        return call_on_host(function, args, keywords, changed)
    return _PLAIN_ARRAY.__array_function__(function, (np.ndarray,), args, keywords)


def _share_memory(function: Any, one: Any, other: Any, /, *args: Any, **keywords: Any) -> bool:
    if not isinstance(one, DeviceArray):
        one, other = other, one
    if not isinstance(other, DeviceArray):
        return isinstance(other, np.ndarray) and one._storage.has_lent(other)
    places = (each._layout.stand_in() for each in (one, other))
    return one._storage is other._storage and bool(function(*places, *args, **keywords))


def _has_own_rules(value: object) -> bool:
    """As a masked array has, or a Dask array."""
    kind = type(value)
    is_known = kind is DeviceArray or kind is np.ndarray
    return not is_known and hasattr(kind, "__array_ufunc__") and not is_tensor(value)
