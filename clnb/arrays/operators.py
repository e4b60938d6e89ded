"""Arithmetic, comparisons and bit operators. numpy itself chooses their types."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from clnb.arrays.c_types import DType, is_computed
from clnb.arrays.copying import assign, readable_beside
from clnb.arrays.formulas import COMPARISONS, FORMULAS, POWERS, formula, operator_template
from clnb.arrays.generated import Operand, require_types, run_for_each
from clnb.runtime.arrays import DeviceArray, as_array
from clnb.runtime.storage.layouts import Sizes

_WEAK_TYPES = (int, float, complex)  # Python's numbers take the type of the array beside them


class _Loop(NamedTuple):
    """The types that numpy computes an operator in."""

    inputs: tuple[DType, ...]
    result: DType
    formula: str


def operate(ufunc: np.ufunc, inputs: Sequence[Any], out: DeviceArray | None = None) -> Any:
    """The result on the device, or None where there is no kernel for these types."""
    operands = [each if type(each) in _WEAK_TYPES else as_array(each) for each in inputs]
    types: Any = tuple(getattr(each, "dtype", type(each)) for each in operands)
    loop = _find_loop(ufunc, types, None if out is None else out.dtype)
    if loop is None:
        return None
    home = next(each for each in (out, *operands) if isinstance(each, DeviceArray))
    require_types(home._context, *loop.inputs)
    shape = _result_shape(operands, out)
    is_direct = (
        out is not None and out.dtype == loop.result and out._layout.alignment == out.itemsize
    )
    result = home if is_direct else home._new(shape, loop.result)
    try:
        ready = [_ready(*pair, result) for pair in zip(operands, loop.inputs, strict=True)]
    except OverflowError:
        if ufunc not in COMPARISONS or loop.inputs[0].kind == "f":
            raise
        # A Python integer that the type cannot hold compares alike with every element.
        left, right = (each if type(each) is int else 0 for each in operands)
        assign(result, ufunc(left, right))
    else:
        text = _power(loop, ready[1]) if ufunc is np.power and result.size else loop.formula
        template = operator_template(text, tuple(each.dtype for each in ready), loop.inputs)
        run_for_each(template, result, **dict(zip("ab", ready, strict=False)))
    if out is None or is_direct:
        return result
    assign(out, result)
    return out


@lru_cache(1024)
def _find_loop(ufunc: np.ufunc, types: tuple[Any, ...], out: DType | None) -> _Loop | None:
    dtypes = [each for each in (*types, out) if isinstance(each, np.dtype)]
    if ufunc not in FORMULAS or not all(map(is_computed, dtypes)):
        return None
    *inputs, result = ufunc.resolve_dtypes((*types, out))
    if not all(map(is_computed, inputs)):
        return None
    return _Loop(tuple(inputs), result, formula(ufunc, tuple(inputs)))


def _result_shape(operands: Sequence[Any], out: DeviceArray | None) -> Sizes:
    shapes = {each.shape for each in (*operands, out) if isinstance(each, DeviceArray | np.ndarray)}
    shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
    if out is not None and out.shape != shape:
        raise ValueError(f"an output of shape {out.shape} cannot hold the broadcast shape {shape}")
    return shape


def _ready(operand: Any, dtype: DType, result: DeviceArray) -> Operand:
    """What is on the host is converted there. One number travels with the launch."""
    if isinstance(operand, DeviceArray):
        return readable_beside(operand, result)
    if type(operand) is int and dtype.kind in "iu":
        limits = np.iinfo(dtype)  # before numpy 2, it would wrap round
        if not limits.min <= operand <= limits.max:
            raise OverflowError(f"Python integer {operand} out of bounds for {dtype}")
    values = np.asarray(operand, dtype)
    return values.flat[0] if values.size == 1 else result._uploaded(values)


def _power(loop: _Loop, exponent: Operand) -> str:
    if loop.result.kind == "f" and not isinstance(exponent, DeviceArray):
        return POWERS.get(exponent.item(), loop.formula)
    if loop.result.kind == exponent.dtype.kind == "i" and exponent.min() < 0:
        raise ValueError("Integers to negative integer powers are not allowed.")
    return loop.formula
