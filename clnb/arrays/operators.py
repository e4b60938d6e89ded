"""Arithmetic, comparisons and bit operators. numpy itself chooses their types."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from clnb.arrays.c_types import DType, is_computed
from clnb.arrays.copying import assign, readable_beside
from clnb.arrays.formulas import COMPARISONS, FORMULAS, POWERS, formula, operator_template
from clnb.arrays.generated import (
    Form,
    Operand,
    Plan,
    is_one_launch,
    new_form,
    plan_for_each,
    require_types,
    run_for_each,
)
from clnb.runtime.arrays import DeviceArray, as_array
from clnb.runtime.context import DeviceContext
from clnb.runtime.storage.forms import ArrayForm
from clnb.runtime.storage.layouts import Sizes

_WEAK_TYPES = (int, float, complex)  # Python's numbers take the type of the array beside them


class _Loop(NamedTuple):
    """The types that numpy computes an operator in, and the shape of its result."""

    inputs: tuple[DType, ...]
    result: DType
    shape: Sizes
    formula: str


class _Direct(NamedTuple):
    """An operator that is one launch, with no copy of an operand."""

    plan: Plan
    result: ArrayForm
    numbers: tuple[tuple[int, DType], ...]  # the operands to convert, by position


def operate_directly(ufunc: np.ufunc, inputs: Sequence[Any], out: Any) -> DeviceArray | None:
    """The usual case of `operate`, in few calls. None if this is another."""
    if out is not None and type(out) is not DeviceArray:
        return None
    kinds: list[Any] = []
    for each in inputs:
        if type(each) is not DeviceArray:
            kinds.append(type(each))
        elif out is None or each is out or each._storage is not out._storage:
            kinds.append(each._form)
        else:
            return None
    direct = _plan_directly(ufunc, None if out is None else out._form, *kinds)
    if direct is None:
        return None
    operands = list(inputs)
    try:
        for at, dtype in direct.numbers:
            operands[at] = _on_host(operands[at], dtype)[()]
    except OverflowError:
        return None
    result = DeviceArray._of_form(direct.result) if out is None else out
    direct.plan.run(result, *operands)
    return result


@lru_cache(1024)
def _plan_directly(
    ufunc: np.ufunc, out: ArrayForm | None, *operands: ArrayForm | type
) -> _Direct | None:
    if ufunc is np.power or ufunc not in FORMULAS:  # a power's kernel depends on the exponent
        return None
    kinds: list[tuple[Any, Sizes]] = []
    for each in operands:
        if isinstance(each, ArrayForm):
            kinds.append((each.layout.dtype, each.layout.shape))
        elif each in _WEAK_TYPES or issubclass(each, np.number):
            kinds.append((each if each in _WEAK_TYPES else np.dtype(each), ()))
        else:
            return None
    arrays = [each for each in (out, *operands) if isinstance(each, ArrayForm)]
    context = arrays[0].context
    loop = _find_loop(ufunc, context, out and (out.layout.dtype, out.layout.shape), *kinds)
    if not loop or not is_one_launch(math.prod(loop.shape)):
        return None
    result = out or new_form(context, loop.shape, loop.result)
    if result.layout.dtype != loop.result or not all(each.is_aligned for each in arrays):
        return None
    forms, given, numbers = list[Form](), [], []
    for at, (each, dtype) in enumerate(zip(operands, loop.inputs, strict=True)):
        forms.append(each if isinstance(each, ArrayForm) else dtype)
        given.append(each.layout.dtype if isinstance(each, ArrayForm) else dtype)
        if not isinstance(each, ArrayForm) and each is not dtype.type:
            numbers.append((at, dtype))
    template = operator_template(loop.formula, tuple(given), loop.inputs)
    return _Direct(plan_for_each(template, result, *forms), result, tuple(numbers))


def operate(ufunc: np.ufunc, inputs: Sequence[Any], out: DeviceArray | None = None) -> Any:
    """The result on the device, or None where there is no kernel for these types."""
    home, operands = out, []
    kinds: list[tuple[Any, Sizes]] = []
    for each in inputs:
        if type(each) in _WEAK_TYPES:
            kinds.append((type(each), ()))
        else:
            each = each if isinstance(each, np.number) else as_array(each)
            kinds.append((each.dtype, each.shape))
            home = each if home is None and type(each) is DeviceArray else home
        operands.append(each)
    assert home is not None
    loop = _find_loop(ufunc, home._context, None if out is None else (out.dtype, out.shape), *kinds)
    if loop is None:
        return None
    is_direct = out is not None and out.dtype == loop.result and out._form.is_aligned
    result = home if is_direct else home._new(loop.shape, loop.result)
    try:
        ready = [_ready(each, loop.inputs[at], result) for at, each in enumerate(operands)]
    except OverflowError:
        if ufunc not in COMPARISONS or loop.inputs[0].kind not in "iu":
            raise
        # A Python integer that the type cannot hold compares alike with every element.
        left, right = (each if type(each) is int else 0 for each in operands)
        assign(result, ufunc(left, right))
    else:
        text = _power(loop, ready[1]) if ufunc is np.power and result.size else loop.formula
        template = operator_template(text, tuple([each.dtype for each in ready]), loop.inputs)
        run_for_each(template, result, *ready)
    if out is None or is_direct:
        return result
    assign(out, result)
    return out


@lru_cache(1024)
def _find_loop(
    ufunc: np.ufunc,
    context: DeviceContext,
    out: tuple[DType, Sizes] | None,
    *operands: tuple[Any, Sizes],
) -> _Loop | None:
    """Each operand is its dtype, or the type of a Python number, and its shape."""
    types, shapes = zip(*operands, out or (None, ()), strict=True)
    if not all(is_computed(each) for each in types if isinstance(each, np.dtype)):
        return None
    *inputs, result = ufunc.resolve_dtypes(types)
    if not all(map(is_computed, inputs)) or not (text := formula(ufunc, tuple(inputs))):
        return None
    require_types(context, *inputs)
    shape = np.broadcast_shapes(*shapes)
    if out and out[1] != shape:
        raise ValueError(f"an output of shape {out[1]} cannot hold the broadcast shape {shape}")
    return _Loop(tuple(inputs), result, shape, text)


def _ready(operand: Any, dtype: DType, result: DeviceArray) -> Operand:
    """What is on the host is converted there. One number travels with the launch."""
    if isinstance(operand, DeviceArray):
        return readable_beside(operand, result)
    values = _on_host(operand, dtype)
    return values.flat[0] if values.size == 1 else result._uploaded(values)


def _on_host(operand: Any, dtype: DType) -> Any:
    if type(operand) is int and dtype.kind in "iu":
        limits = np.iinfo(dtype)  # before numpy 2, it would wrap round
        if not limits.min <= operand <= limits.max:
            raise OverflowError(f"Python integer {operand} out of bounds for {dtype}")
    return np.asarray(operand, dtype)


def _power(loop: _Loop, exponent: Operand) -> str:
    if loop.result.kind == "f" and not isinstance(exponent, DeviceArray):
        return POWERS.get(exponent.item(), loop.formula)
    if loop.result.kind == exponent.dtype.kind == "i" and exponent.min() < 0:
        raise ValueError("Integers to negative integer powers are not allowed.")
    return loop.formula
