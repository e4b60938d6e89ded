"""Work out a group's local memory at each barrier, from what its work-items wrote."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from clnb.recording.replay import Access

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


def apply_phase(data: bytearray, is_set: bytearray, accesses: Iterable[Access]) -> None:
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
