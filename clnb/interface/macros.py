"""Write Python values as the text of macros."""

from __future__ import annotations

import math
import numbers
import os
import re
import reprlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from clnb.errors import ArgumentError
from clnb.interface.data_types import SCALAR_DTYPES, built_in_type

_TYPE_NAMES = {np.dtype(code): name for name, code in SCALAR_DTYPES.items()}
_TYPE_NAMES |= {np.dtype(np.complex64): "float2", np.dtype(np.complex128): "double2"}
_NAME = re.compile(r"[^\W\d]\w*(\([\w\s,.]*\))?")


def define_options(defines: Mapping[str, Any] | None) -> list[str]:
    """A -D option for each entry."""
    if not isinstance(defines, Mapping | None):
        message = f"defines takes a dict, as in {{'N': 8}}; it got a {type(defines).__name__}."
        raise ArgumentError(message, "defines")
    words = []
    for name, value in (defines or {}).items():
        if not isinstance(name, str) or not _NAME.fullmatch(name):
            raise ArgumentError(f"{name!r} is not a macro name.", "defines")
        words.append(f"-D{name}={macro_text(value, name)}")
    return words


def macro_text(value: Any, name: str) -> str:
    """C that means what the value does. `name` is for messages."""
    if isinstance(value, bool | np.bool_):  # #if would take True for an undefined macro, so 0
        return str(int(value))
    if isinstance(value, str | os.PathLike):
        return _one_line(os.fsdecode(value), name)
    if isinstance(value, int | np.integer) and _fits_64_bits(value):
        return _integer(int(value))
    if isinstance(value, numbers.Real) and not isinstance(value, numbers.Integral):
        return _float(float(value), "f" if isinstance(value, np.float32 | np.float16) else "")
    if type_name := _type_name(value):
        return type_name
    if isinstance(value, np.ndarray) and not np.ma.is_masked(value):
        array = np.asarray(value)
        return macro_text(list(array) if array.ndim else array[()], name)
    if isinstance(value, Sequence) and not isinstance(value, memoryview):
        return "{" + ", ".join(macro_text(each, name) for each in value) + "}"
    raise ArgumentError(
        f"{name} cannot be a macro: OpenCL C has nothing for {reprlib.repr(value)}. Give a number "
        "of up to 64 bits, a bool, a numpy type, a sequence of these, or the text itself.",
        name,
    )


def _one_line(text: str, name: str) -> str:
    lines = re.split(r"\\?(?:\r\n|\r|\n)", text)
    if any("//" in line for line in lines[:-1]):
        message = f"{name} cannot be a macro: a // comment would hide its later lines. Use /* */."
        raise ArgumentError(message, name)
    return " ".join(lines)


def _fits_64_bits(value: Any) -> bool:
    return not isinstance(value, np.timedelta64) and -(2**63) <= int(value) < 2**64


def _integer(value: int) -> str:
    if value == -(2**63):  # C has no negative literals, and the positive one does not fit
        return f"({value + 1}L - 1)"
    return f"{value}UL" if value >= 2**63 else str(value)


def _float(value: float, suffix: str) -> str:
    if math.isnan(value):
        return "NAN"
    if math.isinf(value):
        return "INFINITY" if value > 0 else "-INFINITY"
    return f"{value!r}{suffix}"


def _type_name(value: Any) -> str | None:
    if isinstance(value, type) and issubclass(value, np.number | np.bool_ | int | float):
        with suppress(TypeError):  # an abstract one, such as np.floating
            value = np.dtype(value)
    if not isinstance(value, np.dtype) or value.base not in _TYPE_NAMES or len(value.shape) > 1:
        return None
    name = _TYPE_NAMES[value.base] + "".join(map(str, value.shape))
    return name if built_in_type(name) else None
