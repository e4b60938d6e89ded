"""Limit how much a launch uses global memory."""

from __future__ import annotations

from typing import Any

import numpy as np

from course.launches import Launch
from course.verdicts import NotYet


class Usage:
    """A launch's exact counts, from the profiler. It also has all that its `clnb.Trace` has."""

    def __init__(self, launch: Launch) -> None:
        self._launch = launch

    def __getattr__(self, name: str) -> Any:
        return getattr(self._launch.trace, name)

    def count(self, action: str) -> int:
        """Atomics, or the values that it reads or writes, in global and constant memory."""
        kernel, values = self._launch.kernel, self._launch.values()
        pairs = zip(kernel.args, values, strict=True)
        sizes = {info.name: each.itemsize for info, each in pairs if isinstance(each, np.ndarray)}
        total = 0
        for row in kernel.profile(*values, **self._launch.sizes).traffic:
            if row.address_space == "constant" and row.variable not in sizes:
                continue  # a table in the student's own source
            size = sizes.get(row.variable, 4)
            moved = {"read": row.bytes_read // size, "write": row.bytes_written // size}
            total += row.atomics if action == "atomic" else moved[action]
        return total


def limit_accesses(usage: Usage, job: str, action: str, most: int, advice: str) -> str:
    """Raise `NotYet` if global memory was used too often; otherwise say how often it was."""
    count = usage.count(action)
    facts = f"it makes {count:,} {action}s in global memory, and {most:,} are allowed"
    if count > most:
        raise NotYet(f"The result is right, but for {job} {facts}. {advice}")
    return f"For {job} {facts}."
