"""Dataclasses to JSON's values and back. Only the types in the annotations are ever made."""

from __future__ import annotations

import dataclasses
import types
import typing
from enum import Enum
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")
_hints = cache(typing.get_type_hints)


@cache
def _field_names(kind: type) -> tuple[str, ...] | None:
    is_dataclass = dataclasses.is_dataclass(kind)
    return tuple(each.name for each in dataclasses.fields(kind)) if is_dataclass else None


def to_plain(value: Any) -> Any:
    if value is None or value.__class__ in (int, bool, str):
        return value
    if (names := _field_names(value.__class__)) is not None:
        return {name: to_plain(getattr(value, name)) for name in names}
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, bytes):
        return value.hex()
    return [to_plain(each) for each in value] if isinstance(value, tuple) else value


def from_plain(type: type[T], value: Any) -> T:
    """Raises TypeError or ValueError where the value does not fit. Fields may have defaults."""
    return typing.cast(T, _convert(type, value))


def _convert(wanted: Any, value: Any) -> Any:
    origin, arguments = typing.get_origin(wanted), typing.get_args(wanted)
    if origin in (types.UnionType, typing.Union):  # only ever `X | None`
        return None if value is None else _convert(arguments[0], value)
    if origin is typing.Literal and value in arguments:
        return value
    if origin is tuple and isinstance(value, list):
        members = [arguments[0]] * len(value) if arguments[-1] is ... else arguments
        return tuple(_convert(*pair) for pair in zip(members, value, strict=True))
    if dataclasses.is_dataclass(wanted) and isinstance(wanted, type) and isinstance(value, dict):
        hints = _hints(wanted)
        return wanted(**{name: _convert(hints.get(name), each) for name, each in value.items()})
    if hasattr(wanted, "_fields") and isinstance(value, list):
        return wanted(
            *(_convert(*pair) for pair in zip(_hints(wanted).values(), value, strict=True))
        )
    if isinstance(wanted, type) and issubclass(wanted, Enum):
        return wanted(value)
    if wanted is bytes and isinstance(value, str):
        return bytes.fromhex(value)
    if wanted in (int, bool, str) and isinstance(value, wanted):
        return value
    raise TypeError(f"{str(value)[:40]!r} is out of place")
