"""How much work may share a submission. Windows resets a GPU that one keeps busy for 2 seconds."""

from __future__ import annotations

import sys

from clnb.runtime.limits import STEPS_IN_BATCH

# In instructions. A weak GPU of either kind should run these in well under a second.
_DISCRETE_BUDGET, _INTEGRATED_BUDGET = 1 << 36, 1 << 34
# A bound on a work-item's instructions that is past this comes from the range of a type.
_PLAUSIBLE_INSTRUCTIONS = 1 << 30
_ITEMS_IF_UNKNOWN = 1 << 18
_FEWEST_ITEMS = 1 << 13  # fewer would leave the GPU partly idle, and end no sooner
_MOST_PARTS = 1 << 12


def watchdog_budget(adapter_kind: str) -> int | None:
    """The instructions in one submission, or None where nothing limits them."""
    if sys.platform != "win32" or adapter_kind == "software":
        return None
    return _DISCRETE_BUDGET if adapter_kind == "discrete GPU" else _INTEGRATED_BUDGET


def items_per_submission(budget: int, instructions: int, items: int) -> int | None:
    """For a launch of `items` work-items, each with at most so many instructions.

    It is a power of two, so that it seldom changes with a scalar. None is for a launch so short
    that a whole batch of them fits.
    """
    is_known = instructions <= _PLAUSIBLE_INSTRUCTIONS
    fitting = budget // max(instructions, 1) if is_known else _ITEMS_IF_UNKNOWN
    if fitting >= items * STEPS_IN_BATCH:
        return None
    return 1 << max(fitting, _FEWEST_ITEMS, items // _MOST_PARTS).bit_length() - 1
