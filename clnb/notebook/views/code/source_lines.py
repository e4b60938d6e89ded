"""Number the lines of a source and of the files that it includes, as if they were one text."""

from __future__ import annotations

import os

from clnb.files.text_files import LINE_END
from clnb.interface.source import Source

# Some text, and the source lines that it came from: its own first, then those of its callers.
Line = tuple[str, list[int]]


class SourceLines:
    """The source's own lines keep their numbers, and each included file follows on from the last.

    `lines` has them all, with a heading above each included file. `labels` gives the file and the
    line for the numbers beyond the source's own.
    """

    def __init__(self, source: Source) -> None:
        self.lines: list[Line] = []
        self.labels: dict[int, tuple[str, int]] = {}
        self._numbers: dict[tuple[str, int], int] = {}
        self._source_name = source.name
        self._paths = source.long_names()
        if source.text.strip():
            self._add("", source.text)
        code = {
            os.path.normpath(p): text for p, text in source.included if p not in source.embedded
        }
        for name, text in code.items():
            self.lines += [("", []), (f"// {name}", [])]
            self._add(name, text)

    def number(self, file: str, line: int) -> int:
        """0 for a line that is not the user's. clang calls the source itself <stdin>."""
        file = self._paths.get(file, file)
        if file == self._source_name or file.endswith("<stdin>"):
            return line if line not in self.labels else 0
        return self._numbers.get((os.path.normpath(file), line), 0)

    def _add(self, name: str, text: str) -> None:
        for line, content in enumerate(LINE_END.split(text.rstrip()), 1):
            number = self._numbers[name, line] = len(self._numbers) + 1
            if name:
                self.labels[number] = name, line
            # A header cell starts with blank lines, which stand for its magic.
            if not name or content or self.lines[-1][1]:
                self.lines.append((content, [number]))
