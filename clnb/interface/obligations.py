"""What a launch must show of a kernel to run it without some of its checks, and what it showed.

The compiler writes the range of each access's offset, and each loop's trip count, as a formula in
the launch's ids, sizes and by-value arguments. A launch evaluates them on intervals.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

ID_QUERIES = ("global_id", "group_id", "local_id")


class Formula(NamedTuple):
    """One step, whose value is a range of integers. `runtime/launching/formulas.py` has each op."""

    op: str
    bits: int  # of the signed integer that the result wraps in
    operands: tuple[int, ...] = ()  # earlier formulas, by their places
    numbers: tuple[int, ...] = ()
    name: str = ""


class AccessObligation(NamedTuple):
    offset: int  # the formula for it, in bytes
    size: int
    align: int  # that the offset must be a multiple of
    ordinals: tuple[int, ...]  # the arguments that it may be in
    variable_bytes: int | None  # of the smallest variable that it may be in


class LoopObligation(NamedTuple):
    trips: int  # the formula for how often it goes back to its start
    instructions: int  # in one turn, without those of inner loops
    parent: int | None  # an earlier loop


class StoreObligation(NamedTuple):
    """Stores to one place of a buffer that is never read. Its formulas are in `store_formulas`."""

    ordinal: int
    offset: int  # the formula for it, in bytes, which is linear in the ids
    size: int
    is_sure: int  # the formula that is 1 if a work-item makes one of them, whatever its data


@dataclass(frozen=True)
class Obligations:
    """Those of one kernel."""

    formulas: tuple[Formula, ...] = ()
    accesses: tuple[AccessObligation, ...] = ()
    loops: tuple[LoopObligation, ...] = ()
    are_all: bool = False  # nothing else in the kernel needs a check or a poll
    # Apart from the others, since only a launch on large numpy arrays evaluates them.
    store_formulas: tuple[Formula, ...] = ()
    stores: tuple[StoreObligation, ...] = ()


class Proof(NamedTuple):
    """What holds for one launch. Bit n of a mask stands for obligation n."""

    safe_accesses: int = 0
    short_loops: int = 0
    is_short: bool = False  # the whole launch, so that no work-item need poll as it starts
    is_complete: bool = False  # nothing is left to check
    is_inside: bool = False  # no access at all can leave its array, though a loop may be long
    items_per_submission: int | None = None  # if the launch may outlast a watchdog

    def implies(self, other: Proof) -> bool:
        (*own_facts, own_items), (*facts, items) = self, other
        fits = own_items is None or (items is not None and own_items >= items)
        pairs = zip(own_facts, facts, strict=True)
        return fits and all(ours & theirs == theirs for ours, theirs in pairs)
