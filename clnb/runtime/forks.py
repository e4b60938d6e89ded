"""A forked child has its parent's Vulkan handles but none of the driver's threads."""

import os

from clnb.errors import DeviceError

_has_forked = False


def watch_for_forks() -> None:
    """Call this before a driver is first loaded."""

    def note_fork() -> None:
        global _has_forked
        _has_forked = True

    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=note_fork)


def has_forked() -> bool:
    return _has_forked


def refuse_after_fork() -> None:
    if _has_forked:
        raise DeviceError(
            "This process was forked from one that had already used Vulkan, and drivers do not "
            "survive that. Start workers with multiprocessing.get_context('spawn')."
        )
