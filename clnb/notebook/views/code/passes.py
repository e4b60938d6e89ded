"""What each pass changed in a kernel's IR."""

from __future__ import annotations

import difflib
import inspect
import re
from collections.abc import Sequence
from typing import Any

from clnb.passes import pipeline

_CONTEXT_LINES = 4
# Beyond this, matching repeated lines exactly takes seconds.
_MAX_EXACT_LINES = 1500
_NUMBERED = re.compile(r"%\d+|\bb\d+\b")
_PURPOSES = {
    "import": "The kernel in clnb's own IR, as read from LLVM's.",
    "rule_out_merging": "Look for what forbids merging work-items. It changes no code.",
    "instrument": "Add the report of faults, and the checks that need no pointers. "
    "Bounds tests come in lower_pointers.",
    "make_loops_stoppable": "Make each loop that is not proven short poll the stop flag.",
    "merge_work_items": "Give one invocation the work of several work-items, where that pays. "
    "Either way, share repeated values and widen accesses.",
    "demote_phis": "Keep the values of phis in variables, before control flow changes.",
    "restructure": "Arrange the blocks as the nested ifs, switches and loops that Vulkan needs.",
}


def describe_passes(stages: Sequence[tuple[str, str]]) -> list[dict[str, Any]]:
    steps, before = [], None
    for name, text in stages:
        after = text.splitlines()
        lines = [(" ", line) for line in after] if before is None else diff(before, after)
        marks = [mark for mark, _ in lines]
        counts = {"added": marks.count("+"), "removed": marks.count("-")}
        steps.append({"name": name, "purpose": _purpose(name), "lines": lines, **counts})
        before = after
    return steps


def _purpose(name: str) -> str:
    module = inspect.getmodule(getattr(pipeline, name, None))
    return _PURPOSES.get(name) or ((module and module.__doc__) or "").partition("\n")[0]


def diff(before: Sequence[str], after: Sequence[str]) -> list[tuple[str, str]]:
    """Lines marked "+", "-" or " ", and "@" between hunks. Renumbering alone is no change."""
    old, new = ([_NUMBERED.sub("%", line) for line in lines] for lines in (before, after))
    if old == new:
        return []
    matcher = difflib.SequenceMatcher(None, old, new, autojunk=len(new) > _MAX_EXACT_LINES)
    lines: list[tuple[str, str]] = []
    for hunk in matcher.get_grouped_opcodes(_CONTEXT_LINES):
        lines.append(("@", f"line {hunk[0][3] + 1}"))
        for change, old_start, old_end, start, end in hunk:
            if change != "equal":
                lines += [("-", line) for line in before[old_start:old_end]]
            lines += [(" " if change == "equal" else "+", line) for line in after[start:end]]
    return lines
