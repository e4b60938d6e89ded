"""Refuse masked elements, whose hidden values a kernel would take for data."""

from __future__ import annotations

import numpy as np

from clnb.errors import ArgumentError


def refuse_masked(value: object, parameter: str) -> None:
    """Call this before `np.asarray`, which drops the mask."""
    # Plain arrays go first, so that numpy.ma is not imported for them.
    if value.__class__ is np.ndarray or not isinstance(value, np.ndarray):
        return
    # As bytes, since a struct's mask has a flag for each field.
    if np.ascontiguousarray(np.ma.getmask(value)).view(np.uint8).any():
        raise ArgumentError(
            f"'{parameter}' has masked elements, and a kernel cannot see the mask. Pass "
            ".filled(value), or .data for the values under the mask.",
            parameter,
        )
