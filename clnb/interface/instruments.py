"""What a launch can have built into its kernel, and the `check=` values that ask for it."""

from __future__ import annotations

import os
from enum import Enum

from clnb.errors import ArgumentError


class Instrument(Enum):
    """Code that watches a kernel. Each has a class in `passes/instrument/` that adds it, and one
    in `runtime/` that gives it its buffers and reads them.
    """

    __hash__ = object.__hash__  # Enum's own is written in Python, and each launch looks one up

    BOUNDS = "bounds"  # and the stop flag. The others build on it, so it always comes first
    RACES = "races"  # also divergent barriers, and reads of unwritten local memory
    TRACE = "trace"


Instruments = tuple[Instrument, ...]

UNCHECKED: Instruments = ()
BOUNDS_CHECKS: Instruments = (Instrument.BOUNDS,)
ALL_CHECKS: Instruments = (Instrument.BOUNDS, Instrument.RACES)
TRACING: Instruments = (Instrument.BOUNDS, Instrument.TRACE)

_BY_ENVIRONMENT = {"all": ALL_CHECKS, "1": BOUNDS_CHECKS, "0": UNCHECKED}  # the strictest first
_BY_PICKLED_NAME = {"all": ALL_CHECKS, "bounds": BOUNDS_CHECKS, "": UNCHECKED}


def instruments_for(check: object) -> Instruments:
    """What a `check=` stands for. None leaves it to CLNB_CHECK, and then to bounds."""
    if check is None:
        return _from_environment()
    if isinstance(check, str) and check == "all":
        return ALL_CHECKS
    if isinstance(check, str) or check not in (True, False):
        raise ArgumentError(f"check takes False, True or 'all'; it got {check!r}.", "check")
    return BOUNDS_CHECKS if check else UNCHECKED


def unpickled(instruments: Instruments | str) -> Instruments:
    """The first release's pickles hold the name of a level."""
    return _BY_PICKLED_NAME[instruments] if isinstance(instruments, str) else instruments


def _from_environment() -> Instruments:
    given = os.environ.get("CLNB_CHECK", "").strip() or "1"
    words = {word.strip().lower() for word in given.split(",")}
    if not words <= _BY_ENVIRONMENT.keys():
        raise ArgumentError(f"CLNB_CHECK takes 0, 1 or all; it is {given!r}.", "check")
    return next(each for word, each in _BY_ENVIRONMENT.items() if word in words)
