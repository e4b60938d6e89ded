"""What a launch can have built into its kernel, and the `check=` values that ask for it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from enum import Enum

from clnb.errors import ArgumentError


class Instrument(Enum):
    """Code that watches a kernel. Each has a class in `passes/instrument/` that adds it, and one
    in `runtime/` that gives it its buffers and reads them.
    """

    __hash__ = object.__hash__  # Enum's own is written in Python, and each launch looks one up

    BOUNDS = "bounds"  # and the stop flag. The others build on it, so it always comes first
    RACES = "races"  # also divergent barriers
    VALUES = "values"  # that were never set, or come from a division by zero
    VARIABLES = "variables"  # their axes, members and lifetimes, and copies that none waits for
    NAN = "nan"
    # A variant has at most one of these, which record.
    TRACE = "trace"
    DEBUG = "debug"
    PROFILE = "profile"


Instruments = tuple[Instrument, ...]

UNCHECKED: Instruments = ()
BOUNDS_CHECKS: Instruments = (Instrument.BOUNDS,)
ALL_CHECKS: Instruments = (
    Instrument.BOUNDS,
    Instrument.RACES,
    Instrument.VALUES,
    Instrument.VARIABLES,
)
NAN_CHECKS: Instruments = (Instrument.BOUNDS, Instrument.NAN)
TRACING: Instruments = (Instrument.BOUNDS, Instrument.TRACE)
DEBUGGING: Instruments = (Instrument.BOUNDS, Instrument.DEBUG)
PROFILING: Instruments = (Instrument.BOUNDS, Instrument.PROFILE)
RECORDERS = frozenset({Instrument.TRACE, Instrument.DEBUG, Instrument.PROFILE})

_BY_NAME = {"all": ALL_CHECKS, "nan": NAN_CHECKS}
_BY_ENVIRONMENT = {"0": UNCHECKED, "1": BOUNDS_CHECKS, **_BY_NAME}
_BY_PICKLED_NAME = {"all": ALL_CHECKS, "bounds": BOUNDS_CHECKS, "": UNCHECKED}
_NEED_NO_MARKS = (Instrument.BOUNDS, Instrument.RACES, Instrument.TRACE)

CHECK_NAMES = tuple(_BY_NAME)
Check = bool | str | Sequence[str] | None


def combined(*parts: Instruments) -> Instruments:
    return tuple(each for each in Instrument if any(each in part for part in parts))


def needing_marks(instruments: Instruments) -> Instruments:
    """Those that follow the source's own lines and variables, so that it is imported for them."""
    return tuple(each for each in instruments if each not in _NEED_NO_MARKS)


def instruments_for(check: object) -> Instruments:
    """What a `check=` stands for. None leaves it to CLNB_CHECK, and then to bounds."""
    if check is None:
        return _from_environment()
    if isinstance(check, str | tuple | list | set):
        names = [check] if isinstance(check, str) else list(check)
        if names and all(each in CHECK_NAMES for each in names):
            return combined(*(_BY_NAME[each] for each in names))
    elif check in (True, False):
        return BOUNDS_CHECKS if check else UNCHECKED
    raise ArgumentError(
        f"check takes False, True, 'all', 'nan' or ('all', 'nan'); it got {check!r}.", "check"
    )


def check_for(instruments: Instruments) -> Check:
    """The `check=` that asks for their checks."""
    names = tuple(name for name, own in _BY_NAME.items() if own[-1] in instruments)
    return names[0] if len(names) == 1 else names or bool(instruments)


def unpickled(instruments: Instruments | str) -> Instruments:
    """The first release's pickles hold the name of a level."""
    return _BY_PICKLED_NAME[instruments] if isinstance(instruments, str) else instruments


def _from_environment() -> Instruments:
    given = os.environ.get("CLNB_CHECK", "").strip() or "1"
    words = {word.strip().lower() for word in given.split(",")}
    if not words <= _BY_ENVIRONMENT.keys():
        raise ArgumentError(f"CLNB_CHECK takes 0, 1, all or nan; it is {given!r}.", "check")
    return combined(*(_BY_ENVIRONMENT[word] for word in words))
