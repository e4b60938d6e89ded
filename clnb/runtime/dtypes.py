"""Compare the dtype of a user's array with that of a kernel's type."""

from __future__ import annotations

from typing import Any

import numpy as np

_IMAGINARY_NAMES = {"im", "imag", "imaginary"}


def _scalars(dtype: np.dtype[Any], start: int = 0) -> set[tuple[int, str]]:
    """The offset and type of every number inside. Opaque bytes count as padding."""
    if dtype.subdtype:
        inner, step = _scalars(dtype.base), dtype.base.itemsize
        places = range(start, start + dtype.itemsize, step or 1)
        return {(place + offset, kind) for place in places for offset, kind in inner}
    if dtype.fields:
        return {
            each for field, at, *_ in dtype.fields.values() for each in _scalars(field, start + at)
        }
    if dtype.kind == "S":
        return {(start + offset, "|i1") for offset in range(dtype.itemsize)}
    if dtype.kind == "c":
        part = f"{dtype.str[0]}f{dtype.itemsize // 2}"
        return {(start, part), (start + dtype.itemsize // 2, part)}
    return set() if dtype.kind == "V" else {(start, dtype.str)}


def _fields(dtype: np.dtype[Any]) -> dict[str, tuple[np.dtype[Any], int]]:
    """Each field's dtype and offset, without numpy's second entry for a title."""
    fields: Any = dtype.fields
    return {name: fields[name][:2] for name in dtype.names or ()}


def misplaced_field(given: np.dtype[Any], wanted: np.dtype[Any]) -> str | None:
    """A field, at any depth, that both have by name and that lies elsewhere in `given`."""
    theirs, ours = _fields(given.base), _fields(wanted.base)
    # numpy calls fields f0, f1 and so on where the user named none.
    is_unnamed = list(theirs) == [f"f{i}" for i in range(len(theirs))] and set(theirs) != set(ours)
    by_offset = {offset: (field, offset) for field, offset in reversed(ours.values())}
    by_name = {name.lower(): entry for name, entry in ours.items()}
    for name, (field, offset) in theirs.items():
        named = None if is_unnamed else ours.get(name) or by_name.get(name.lower())
        counterpart = named or by_offset.get(offset)
        if counterpart is None or not _scalars(field.base):
            continue
        if counterpart[1] != offset:
            return name
        if inner := misplaced_field(field, counterpart[0]):
            return f"{name}.{inner}"
    return None


def complex_dtype(wanted: np.dtype[Any]) -> np.dtype[Any] | None:
    """The complex type that lies in memory as `wanted` does, if that is a pair of reals."""
    if wanted.itemsize not in (8, 16):
        return None
    first = {name.lower() for name, (_, offset) in _fields(wanted).items() if offset == 0}
    pair = np.dtype(f"c{wanted.itemsize}")
    return pair if _scalars(wanted) == _scalars(pair) and not first & _IMAGINARY_NAMES else None


def same_layout(given: np.dtype[Any], wanted: np.dtype[Any]) -> bool:
    """Whether the items agree in size and in what lies where.

    Fields may have other names, but not each other's. `given` may leave out a 3-vector's spare
    slot, or all but one member of a union.
    """
    if given == wanted:
        return True
    if given.kind == "c":
        pair = complex_dtype(wanted)
        return pair is not None and given == pair
    if given.itemsize != wanted.itemsize or given.hasobject or not given.names:
        return False
    theirs, ours = _scalars(given), _scalars(wanted)
    covered = {at + byte for at, kind in ours for byte in range(int(kind[2:]))}
    if any(at in covered for at, _ in theirs - ours) or misplaced_field(given, wanted):
        return False
    if wanted.names:
        starts = {at for at, _ in theirs}
        return all(at in starts or not field.itemsize for field, at in _fields(wanted).values())
    return bool(theirs)
