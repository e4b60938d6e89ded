"""A launch set against its device's peaks, as in Williams, Waterman and Patterson (CACM 2009)."""

from __future__ import annotations

import math
from typing import NamedTuple

from clnb.runtime.timing import duration_text

_NEAR_A_ROOF = 0.6  # of the peak
_OVER_A_ROOF = 1.2
_SHORT_LAUNCH = 3  # times as long as an empty one
_FEW_RUNS = 50_000  # of lines. Unlike a time, it does not depend on what else the machine does
_OTHER_LIMITS = "scattered accesses, integer work, or steps that wait for each other"


class Roofline(NamedTuple):
    """The bytes are those that the source asks for. A cache may serve them, or the compiler."""

    bytes: int
    operations: int
    seconds: float
    peak_bytes_per_second: float
    peak_operations_per_second: float  # on floats
    empty_seconds: float  # of a launch that does nothing

    @property
    def bytes_per_second(self) -> float:
        return self.bytes / self.seconds if self.seconds else 0.0

    @property
    def operations_per_second(self) -> float:
        return self.operations / self.seconds if self.seconds else 0.0

    @property
    def intensity(self) -> float:
        """Float operations for each byte."""
        if not self.bytes:
            return math.inf if self.operations else 0.0
        return self.operations / self.bytes

    def verdict(self, line_runs: int, has_atomics: bool = False) -> str:
        if line_runs < _FEW_RUNS or self.seconds < _SHORT_LAUNCH * self.empty_seconds:
            return (
                "The launch is too small to show a limit: one that does nothing takes "
                f"{duration_text(self.empty_seconds)}."
            )
        memory = self.bytes_per_second / self.peak_bytes_per_second
        arithmetic = self.operations_per_second / self.peak_operations_per_second
        moved = rate_text(self.bytes_per_second, "B/s")
        bandwidth = rate_text(self.peak_bytes_per_second, "B/s")
        if arithmetic >= _NEAR_A_ROOF and (arithmetic >= memory or memory > _OVER_A_ROOF):
            return (
                f"Arithmetic limits it: it does {rate_text(self.operations_per_second, 'FLOP/s')}, "
                f"and the device's peak is {rate_text(self.peak_operations_per_second, 'FLOP/s')}."
            )
        if memory > _OVER_A_ROOF:
            return (
                f"Reads and writes are its nearest limit: it asks for {moved} where memory gives "
                f"{bandwidth}, so caches or registers serve part of that, and it does "
                f"{_share_text(arithmetic)} of the peak arithmetic."
            )
        if memory >= _NEAR_A_ROOF:
            return (
                f"Memory traffic limits it: it moves {moved}, and the device's peak is {bandwidth}."
            )
        suspects = f"atomics, {_OTHER_LIMITS}" if has_atomics else _OTHER_LIMITS
        return (
            f"Neither peak limits it: it reaches {_share_text(memory)} of the memory's and "
            f"{_share_text(arithmetic)} of the arithmetic's, so look for something else, such as "
            f"{suspects}."
        )


def _share_text(share: float) -> str:
    return "under 1%" if 0 < share < 0.01 else f"{share:.0%}"


def rate_text(per_second: float, unit: str) -> str:
    prefixes = ("", "k", "M", "G", "T")
    rounded = float(f"{per_second:.3g}")
    power = min(int(math.log10(max(rounded, 1))) // 3, len(prefixes) - 1)
    return f"{rounded / 1000**power:g} {prefixes[power]}{unit}"
