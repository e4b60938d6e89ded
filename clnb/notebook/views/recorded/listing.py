"""The lines that a launch ran, with their surroundings, from the source and its headers."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from clnb.errors import Location
from clnb.files.text_files import LINE_END
from clnb.interface.source import Source
from clnb.notebook.c_text import code_only
from clnb.notebook.views.code.panes import has_foreign_lines

_CONTEXT_LINES = 6
_MAX_COLUMNS = 400


class Listing:
    """Each row is a line's number as the editor has it, and its text. A caption has no number."""

    def __init__(self, source: Source, places: Iterable[Location]) -> None:
        self._language = source.language
        self.rows: list[tuple[int | None, str]] = []
        self._row_of: dict[tuple[str, int], int] = {}
        used: dict[str, set[int]] = defaultdict(set)
        for place in places:
            used[place.file].add(place.line)
        for file in sorted(used, key=lambda each: (each != source.name, each)):
            text = "" if has_foreign_lines(source) else source.file_text(file).rstrip()
            if file != source.name:
                self.rows.append((None, file or "elsewhere"))
            lines_before = source.lines_before if file == source.name else 0
            self._add(file, LINE_END.split(text) if text else [], used[file], lines_before)

    def _add(self, file: str, lines: list[str], used: set[int], lines_before: int) -> None:
        near = {n + away for n in used for away in range(-_CONTEXT_LINES, _CONTEXT_LINES + 1)}
        near -= _unused_functions(lines, used)
        written = [n for n in near if 0 < n <= len(lines) and lines[n - 1].strip()]
        # A header cell starts with blank lines, which stand for its magic.
        inside = range(min(written, default=0), max(written, default=-1) + 1)
        previous = None
        for number in sorted(used | {n for n in near if n in inside}):
            if lines and previous is not None and number > previous + 1:
                self.rows.append((None, "⋯"))
            text = lines[number - 1] if 0 < number <= len(lines) else ""
            text = text if len(text) <= _MAX_COLUMNS else f"{text[:_MAX_COLUMNS]}…"
            self._row_of[file, number], previous = len(self.rows), number
            self.rows.append((number + lines_before if number else None, text))

    def row(self, at: Location) -> int:
        return self._row_of[at.file, at.line]

    def describe(self) -> dict[str, Any]:
        return {"language": self._language, "rows": self.rows}


def _unused_functions(lines: list[str], used: set[int]) -> set[int]:
    """The numbers of their lines. Another kernel of the same cell is only in the way."""
    unused: set[int] = set()
    depth, first, head = 0, 1, ""
    for number, code in enumerate(code_only("\n".join(lines)).split("\n"), 1):
        if not depth:
            head += code.partition("{")[0]
        depth += code.count("{") - code.count("}")
        if not depth and (not head.strip() or re.search(r"^\s*#|[;}]\s*$", code)):
            span = range(first, number + 1)
            if "}" in code and head.rstrip().endswith(")") and used.isdisjoint(span):
                unused.update(span)
            first, head = number + 1, ""
    return unused
