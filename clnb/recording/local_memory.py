"""Work out a group's local memory at each barrier, from what its work-items wrote."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from clnb.interface.data_types import DataType
from clnb.recording.group import Group
from clnb.recording.replay import Access
from clnb.recording.values import Contents

# Each gives an atomic's new value from the old one and its operands, as its name's kind of number.
_ATOMICS: dict[str, tuple[str, Callable[..., Any]]] = {
    "add": ("u", np.add),
    "sub": ("u", np.subtract),
    "and": ("u", operator.and_),
    "or": ("u", operator.or_),
    "xor": ("u", operator.xor),
    "umin": ("u", min),
    "umax": ("u", max),
    "smin": ("i", min),
    "smax": ("i", max),
    "fadd": ("f", np.add),
    "fmin": ("f", np.fmin),
    "fmax": ("f", np.fmax),
    "exchange": ("u", lambda old, new: new),
    "compare_exchange": ("u", lambda old, new, expected: new if old == expected else old),
}


# Going back starts from a copy of the memory, and one is kept after this many accesses.
_BETWEEN_COPIES = 8192


class LocalMemory:
    """One local variable or argument of a recorded group."""

    def __init__(self, group: Group, memory: int, type: DataType) -> None:
        self._group, self._memory = group, memory
        self._copies = {0: Contents.unset(type)}  # by phase
        self._phase, self._contents, self._work = 0, Contents.unset(type), 0

    def at(self, phase: int) -> Contents:
        """Once the group has passed that many barriers. All is unset if that was not recorded."""
        if not self._group.has_recorded(phase):
            return Contents.unset(self._contents.type)
        start = max(each for each in self._copies if each <= phase)
        if not start <= self._phase <= phase:
            self._phase, self._contents, self._work = start, self._copies[start].copy(), 0
        while self._phase < phase:
            accesses = [access for _, access in self._group.changes(self._memory, self._phase)]
            _apply_phase(self._contents.data, self._contents.is_set, accesses)
            self._phase += 1
            self._work += len(accesses) + len(self._group.timelines)
            if self._work > _BETWEEN_COPIES:
                self._copies[self._phase], self._work = self._contents.copy(), 0
        return self._contents.copy()


def _apply_phase(data: bytearray, is_set: bytearray, accesses: Iterable[Access]) -> None:
    """All that the group did to one memory between two barriers, in any order.

    Each atomic flips the bits in which its old and new values differ, so their order is no matter.
    """
    for access in sorted(accesses, key=lambda each: each.action in _ATOMICS):
        start, end = access.offset, access.offset + access.size
        if start < 0 or end > len(data):
            continue
        if access.action in _ATOMICS:
            kind, operation = _ATOMICS[access.action]
            old, *operands = np.frombuffer(access.data, f"{kind}{access.size}")
            values = old.tobytes(), operation(old, *operands).tobytes(), data[start:end]
            data[start:end] = bytes(a ^ b ^ c for a, b, c in zip(*values, strict=True))
        else:
            data[start:end], is_set[start:end] = access.data[: access.size], b"\1" * access.size
