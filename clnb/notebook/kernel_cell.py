"""Recognize a kernel cell by its magic. `editor/extension/src/magic.ts` has the same rule."""

from __future__ import annotations

import re
from dataclasses import dataclass

# Above the magic there may be blank lines, C comments, and magics that run the rest of the cell.
_ABOVE = r"(?:\s|//.*\n|/\*(?:[^*]|\*(?!/))*\*/|%%(?:time|capture)\b.*\n)*"
_MAGIC = re.compile(rf"({_ABOVE})%%(clkernel|cl_kernel|clheader)(?!\S)(.*)\n?")
# What nbgrader and otter-grader look for, and what they leave in a student's copy. Both take the
# cell for Python, and otter knows no other kind of comment.
_GRADER_LINE = re.compile(
    r"^[ \t]*(?:#+ ?(?:(?:BEGIN|END) SOLUTION(?: NO PROMPT)?|YOUR CODE HERE)"
    r"|raise NotImplementedError\(\)|\.\.\.)(?=[ \t\r]*$)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class KernelCell:
    """The parts of a `%%clkernel`, `%%cl_kernel` or `%%clheader` cell, as the editor has it."""

    above: str
    magic: str
    line: str  # what follows the magic's name
    body: str

    @property
    def lines_above_body(self) -> int:
        return self.above.count("\n") + 1


def read_kernel_cell(text: str) -> KernelCell | None:
    match = _MAGIC.match(text)
    return match and KernelCell(match[1], match[2], match[3].strip(), text[match.end() :])


def blank_grader_lines(body: str) -> str:
    """Every other character keeps its place."""
    return _GRADER_LINE.sub(lambda match: " " * len(match[0]), body)
