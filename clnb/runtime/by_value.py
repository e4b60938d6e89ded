"""Turn Python values into the bytes of by-value arguments, refusing what does not fit."""

from __future__ import annotations

import numbers
import reprlib
import struct
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from clnb.errors import ArgumentError
from clnb.interface.data_types import DataType, scalar_type
from clnb.runtime.arrays import DeviceArray, as_array, is_tensor
from clnb.runtime.dtypes import complex_dtype, same_layout
from clnb.runtime.masks import refuse_masked

_CODES = {
    **{"bool": "?", "char": "b", "uchar": "B", "short": "h", "ushort": "H", "int": "i"},
    **{"uint": "I", "long": "q", "ulong": "Q", "half": "e", "float": "f", "double": "d"},
}
_PACKERS = {name: struct.Struct(f"<{code}").pack for name, code in _CODES.items()}


def describe(value: object) -> str:
    """A short account of a value, for a message."""
    if hasattr(value, "dtype") and getattr(value, "ndim", 0) > 0:
        kind = "an array" if isinstance(value, np.ndarray) else f"a {type(value).__name__}"
        return f"{kind} of {value.dtype} with shape {value.shape}"  # type: ignore[attr-defined]
    if isinstance(value, int) and value.bit_length() > 200:
        return f"an integer of {value.bit_length()} bits"
    return reprlib.repr(value.item() if isinstance(value, np.number) else value)


def pack_value(type: DataType, value: Any, name: str) -> bytes:
    return _pack(type, value, name, name)


def with_shortcut(scalar: DataType, otherwise: Callable[[Any], bytes]) -> Callable[[Any], bytes]:
    """Pack plain numbers quickly, and leave all else to the function given."""
    quick, exact = _PACKERS[scalar.name], scalar.dtype.type

    def pack(value: Any) -> bytes:
        kind = value.__class__
        if kind is exact:
            return memoryview(value).tobytes()
        if kind is int or kind is float:
            try:
                return quick(value)
            except (struct.error, OverflowError):
                pass
        return otherwise(value)

    return pack


def _pack(type: DataType, value: Any, path: str, parameter: str) -> bytes:
    def refuse(takes: str) -> ArgumentError:
        message = f"'{path}' is {type.name} and takes {takes}; it got {describe(value)}."
        return ArgumentError(message, parameter)

    refuse_masked(value, parameter)
    if isinstance(value, DeviceArray) or is_tensor(value):
        value = np.asarray(as_array(value, parameter))
    if isinstance(value, np.ndarray) and (
        value.ndim == 0 or (value.size == 1 and value.dtype.names)
    ):
        value = np.asarray(value).reshape(())[()]
    if type.kind == "scalar":
        return _pack_number(type, value, refuse)
    if isinstance(value, complex | np.complexfloating) and (
        (pair := complex_dtype(type.dtype)) is not None
    ):
        part = scalar_type("float" if pair.itemsize == 8 else "double")
        return b"".join(_pack_number(part, each, refuse) for each in (value.real, value.imag))
    if (
        isinstance(value, np.void)
        and type.kind == "struct"
        and same_layout(value.dtype, type.dtype)
    ):
        return value.tobytes()
    if type.element is not None:
        items = _items(value)
        slots = type.size // type.element.size if type.element.size else type.count
        if isinstance(value, bytes) and type.element.size == 1 and len(value) <= slots:
            return value.ljust(slots, b"\0")
        if items is None or len(items) not in (type.count, slots):
            raise refuse(f"a sequence of {type.count}")
        packed = (
            _pack(type.element, item, f"{path}[{i}]", parameter) for i, item in enumerate(items)
        )
        return b"".join(packed).ljust(type.size, b"\0")

    names = [field.name for field in type.fields]
    if isinstance(value, np.void) and value.dtype.names:
        given = {name: value[name] for name in value.dtype.names}
    elif isinstance(value, Mapping):
        given = dict(value)
    elif _names_other_places(getattr(value, "_fields", ()), names):
        given = value._asdict()
    elif (items := _items(value)) is not None and len(items) == len(names):
        given = dict(zip(names, items, strict=True))
    else:
        raise refuse(f"a dict or a structured scalar with the fields {', '.join(names)}")
    if unknown := [str(name) for name in given if name not in names]:
        raise refuse(f"the fields {', '.join(names)}, and no '{unknown[0]}'")
    data, is_set = bytearray(type.size), bytearray(type.size)
    for field in type.fields:
        if field.name in given:
            span = slice(field.offset, field.offset + field.type.size)
            data[span] = _pack(field.type, given[field.name], f"{path}.{field.name}", parameter)
            is_set[span] = b"\1" * field.type.size
    for field in type.fields:  # one member of a union stands for the others
        if field.type.size and not is_set[field.offset]:
            raise refuse(f"a value for its field '{field.name}' too")
    return bytes(data)


def _names_other_places(given: Sequence[str], names: Sequence[str]) -> bool:
    """Whether a named tuple has one of the struct's names at another position."""
    return any(name in names and names.index(name) != index for index, name in enumerate(given))


def _items(value: Any) -> Sequence[Any] | None:
    if isinstance(value, np.void) and value.dtype.names:
        return [value[name] for name in value.dtype.names]
    if isinstance(value, np.ndarray):
        return value  # type: ignore[return-value]
    return value if isinstance(value, Sequence) and not isinstance(value, str) else None


def _pack_number(type: DataType, value: Any, refuse: Callable[[str], ArgumentError]) -> bytes:
    if isinstance(value, np.generic) and value.dtype == type.dtype:
        return value.tobytes()
    if not isinstance(value, numbers.Real | np.bool_):
        raise refuse("one number")
    if type.dtype.kind == "f":
        try:
            return _PACKERS[type.name](float(value))
        except OverflowError:
            raise refuse(f"numbers up to {np.finfo(type.dtype).max:.4g} in size") from None
    if not isinstance(value, numbers.Integral) and not float(value).is_integer():
        raise refuse("a whole number")
    low, high = (
        (0, 1) if type.name == "bool" else (np.iinfo(type.dtype).min, np.iinfo(type.dtype).max)
    )
    whole = int(value)  # type: ignore[arg-type]
    high = 2 * high + 1 if type.signless else high
    if not low <= whole <= high:
        raise refuse(f"{low:,} to {high:,}")
    return whole.to_bytes(type.size, "little", signed=whole < 0)
