"""Prove that a launch's accesses are in bounds and its loops short, so that they need no checks."""

from __future__ import annotations

import math
import operator
from collections.abc import Mapping
from functools import lru_cache, partial
from typing import NamedTuple

from clnb.interface.obligations import AccessObligation, Formula, Obligations, Proof
from clnb.interface.records import Size3
from clnb.ir import intervals
from clnb.runtime.launching.formulas import Input, Result, evaluate
from clnb.runtime.launching.overwrites import is_overwritten
from clnb.runtime.launching.watchdog import items_per_submission

# In instructions, and so that an interrupt takes effect within a second: what one work-item may
# run without a poll, and what a whole launch may.
_GPU_BUDGETS, _SOFTWARE_BUDGETS = (1 << 21, 1 << 36), (1 << 18, 1 << 28)
_TURNS_BETWEEN_POLLS = 64  # at most, in a loop that has others inside
_CACHED_PROOFS = 128

Scalars = tuple[intervals.Range, ...]  # for each of a prover's `scalars`


class NeedsPreparing(Exception):
    """A prepared launch's proof no longer holds, or its memory is gone. Nothing has run."""


class LaunchSizes(NamedTuple):
    """All that a proof depends on, but for the by-value arguments."""

    dimensions: int
    global_size: Size3
    local_size: Size3
    offset: Size3
    argument_bytes: tuple[tuple[int, int], ...]  # by ordinal; a null pointer has none


class Prover:
    """Proves one kernel's obligations on one device, and remembers its latest answers."""

    def __init__(
        self,
        obligations: Obligations,
        is_software: bool,
        may_complete: bool,
        watchdog_budget: int | None,
    ) -> None:
        # The integers that it reads of by-value arguments.
        self.scalars = [each for each in obligations.formulas if each.op == "argument"]
        self.ordinals = frozenset(each.numbers[0] for each in self.scalars)
        budgets = _SOFTWARE_BUDGETS if is_software else _GPU_BUDGETS
        prove = partial(_prove, obligations, self.scalars, budgets, may_complete, watchdog_budget)
        self.prove = lru_cache(_CACHED_PROOFS)(prove)
        self._store_scalars = [each for each in obligations.store_formulas if each.op == "argument"]
        overwrites = partial(_overwrites, obligations, self._store_scalars)
        self._overwrites = lru_cache(_CACHED_PROOFS)(overwrites)

    def read(self, packed: Mapping[int, bytes]) -> list[int]:
        return _read(self.scalars, packed)

    def overwrites(self, sizes: LaunchSizes, packed: Mapping[int, bytes], ordinal: int) -> bool:
        """Whether a launch with just these scalars writes all of a buffer, and reads none of it."""
        scalars = tuple((value, value) for value in _read(self._store_scalars, packed))
        return self._overwrites(sizes, scalars, ordinal)


def _read(arguments: list[Formula], packed: Mapping[int, bytes]) -> list[int]:
    values = []
    for each in arguments:
        ordinal, start = each.numbers
        data = packed[ordinal][start : start + each.bits // 8]
        values.append(int.from_bytes(data, "little", signed=True))
    return values


class StandingProof:
    """One prepared launch's proof, and the ranges of its scalars over which it is known to hold.

    A loop that steps a scalar would otherwise pay for a proof at each launch.
    """

    def __init__(self, prover: Prover, sizes: LaunchSizes, packed: Mapping[int, bytes]) -> None:
        self.prover, self._sizes = prover, sizes
        self._scalars: Scalars = tuple((value, value) for value in prover.read(packed))
        self._reach = 8  # how many steps further the next attempt looks
        self.proof = prover.prove(sizes, self._scalars)

    def overwrites(self, packed: Mapping[int, bytes], ordinal: int) -> bool:
        return self.prover.overwrites(self._sizes, packed, ordinal)

    def holds_for(self, packed: Mapping[int, bytes]) -> bool:
        pairs = list(zip(self.prover.read(packed), self._scalars, strict=True))
        if all(low <= value <= high for value, (low, high) in pairs):
            return True
        ahead = tuple(
            (low + min(value - low, 0) * self._reach, high + max(value - high, 0) * self._reach)
            for value, (low, high) in pairs
        )
        for scalars in (ahead, tuple((value, value) for value, _ in pairs)):
            if self.prover.prove(self._sizes, scalars).implies(self.proof):
                self._reach = 4 * self._reach if scalars is ahead else max(self._reach // 8, 1)
                self._scalars = scalars
                return True
        return False


def _prove(
    obligations: Obligations,
    arguments: list[Formula],
    budgets: tuple[int, int],
    may_complete: bool,
    watchdog_budget: int | None,
    sizes: LaunchSizes,
    scalars: Scalars,
) -> Proof:
    results = evaluate(obligations.formulas, _inputs(arguments, sizes, scalars))
    room = dict(sizes.argument_bytes)
    safe = [_is_safe(each, results[each.offset], room) for each in obligations.accesses]
    loops = obligations.loops
    costs = [each.instructions for each in loops]
    for number, loop in reversed(list(enumerate(loops))):
        trips = results[loop.trips]
        costs[number] *= trips.high + 1 if trips else 0
        if loop.parent is not None:
            costs[loop.parent] += costs[number]
    for_one, for_all = budgets
    short: list[bool] = []
    for loop, cost in zip(loops, costs, strict=True):
        if loop.parent is None:
            short.append(cost <= for_one)
        else:
            short.append(short[loop.parent] or cost <= for_one // _TURNS_BETWEEN_POLLS)
    total = sum(cost for loop, cost in zip(loops, costs, strict=True) if loop.parent is None)
    items = math.prod(sizes.global_size)
    is_short = total * items <= for_all
    is_inside = may_complete and obligations.are_all and all(safe)
    is_complete = is_inside and is_short and all(short)
    part = watchdog_budget and items_per_submission(watchdog_budget, total, items)
    return Proof(_mask(safe), _mask(short), is_short, is_complete, is_inside, part)


def _overwrites(
    obligations: Obligations,
    arguments: list[Formula],
    sizes: LaunchSizes,
    scalars: Scalars,
    ordinal: int,
) -> bool:
    has_groups = any(each.name in ("group_id", "local_id") for each in obligations.store_formulas)
    is_ragged = any(map(operator.mod, sizes.global_size, sizes.local_size))
    if any(sizes.offset) or (has_groups and is_ragged):
        return False
    nbytes = dict(sizes.argument_bytes)[ordinal]
    return is_overwritten(obligations, ordinal, nbytes, _inputs(arguments, sizes, scalars))


def _inputs(arguments: list[Formula], sizes: LaunchSizes, scalars: Scalars) -> Input:
    given = dict(zip(arguments, scalars, strict=True))
    return lambda each: given.get(each) or _query(sizes, each.name, *each.numbers)


def _mask(flags: list[bool]) -> int:
    return sum(1 << number for number, flag in enumerate(flags) if flag)


def _is_safe(access: AccessObligation, offsets: Result, room: Mapping[int, int]) -> bool:
    if offsets is None:
        return True
    sizes = [room.get(ordinal, 0) for ordinal in access.ordinals]
    if access.variable_bytes is not None:
        sizes.append(access.variable_bytes)
    is_aligned = offsets.low % access.align == offsets.stride % access.align == 0
    return is_aligned and offsets.low >= 0 and offsets.high + access.size <= min(sizes)


def _query(sizes: LaunchSizes, name: str, axis: int) -> intervals.Range | None:
    size, local, offset = sizes.global_size[axis], sizes.local_size[axis], sizes.offset[axis]
    groups, in_group = -(-size // local), math.prod(sizes.local_size)
    return {
        "work_dim": (sizes.dimensions, sizes.dimensions),
        "global_id": (offset, offset + size - 1),
        "global_size": (size, size),
        "global_offset": (offset, offset),
        "local_id": (0, local - 1),
        "local_size": (size % local or local, local),  # the last group may be smaller
        "enqueued_local_size": (local, local),
        "group_id": (0, groups - 1),
        "num_groups": (groups, groups),
        "local_linear_id": (0, in_group - 1),
        "local_linear_size": (1, in_group),
        "sub_group_local_id": (0, in_group - 1),
    }.get(name)
