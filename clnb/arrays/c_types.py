"""The OpenCL C that loads, converts and stores each dtype that the arrays' kernels compute with."""

from __future__ import annotations

from typing import Any

import numpy as np

from clnb.interface.macros import macro_text

DType = np.dtype[Any]

BOOL, HALF, FLOAT, DOUBLE = map(np.dtype, "?efd")
DOUBLE_COMPLEX = np.dtype(np.complex128)
BYTE, INT = np.dtype(np.uint8), np.dtype(np.int32)


def is_computed(dtype: DType) -> bool:
    """numpy computes with any other on the host."""
    return dtype.kind in "biufc" and dtype.char not in "gG" and dtype.isnative


def has_doubles(*dtypes: DType) -> bool:
    return DOUBLE in dtypes or DOUBLE_COMPLEX in dtypes


def stored_as(dtype: DType) -> DType:
    """What a kernel's pointer holds."""
    return BYTE if dtype == BOOL else dtype


def widened(dtype: DType) -> DType:
    """A type of 32 bits or more that holds its values, as every device has in registers."""
    return dtype if dtype.itemsize >= 4 else FLOAT if dtype == HALF else INT


def c_name(dtype: DType) -> str:
    return macro_text(dtype, "dtype")


def value_type(dtype: DType) -> str:
    """Of a variable. As in numpy, halves are computed as floats."""
    return c_name(FLOAT if dtype == HALF else stored_as(dtype))


def load(dtype: DType, pointer: str, index: str) -> str:
    if dtype == HALF:
        return f"vload_half({index}, {pointer})"
    return f"({pointer}[{index}] != 0)" if dtype == BOOL else f"{pointer}[{index}]"


def store(dtype: DType, pointer: str, index: str, value: str) -> str:
    if dtype == HALF:
        return f"vstore_half({value}, {index}, {pointer})"
    return f"{pointer}[{index}] = ({value_type(dtype)})({value})"


def converted(value: str, source: DType, target: DType) -> str:
    if target.kind == "c":
        if source.kind == "c":
            return f"convert_{c_name(target)}({value})"
        return f"({c_name(target)})(({c_name(np.finfo(target).dtype)}){value}, 0)"
    if target == BOOL:
        return f"any({value} != 0)" if source.kind == "c" else f"({value} != 0)"
    if source.kind == "c":
        return converted(f"{value}.x", np.finfo(source).dtype, target)
    if target == HALF and source == DOUBLE:
        return value  # the store rounds it, and a float in between would round it twice
    if source.kind == "f" and target.kind != "f" and target.itemsize < 4:
        value = f"(int){value}"  # so that it wraps round, as in numpy
    return f"({value_type(target)}){value}"
