"""A program's source, and how messages point into it."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from pathlib import Path

from clnb.errors import CompileError, Diagnostic, Location

_LINE_END = re.compile(r"\r\n|\r|\n")


@dataclass(frozen=True)
class Source:
    text: str
    name: str = "<source>"
    language: str = "opencl"
    directory: str = "."  # where a quoted #include looks first
    lines_before: int = 0  # lines that the editor shows above `text`
    included: tuple[tuple[str, str], ...] = ()  # path and text, known once compiled
    is_frozen: bool = False  # `included` stands in for the files, which may be gone or changed

    def files(self) -> list[Path]:
        """Where the text and its headers were read from."""
        paths = [Path(self.name).name, *(path for path, _ in self.included)]
        return [Path(self.directory, path) for path in paths]

    def line_text(self, file: str, line: int) -> str:
        text = self.text if file == self.name else dict(self.included).get(file, "")
        lines = _LINE_END.split(text, maxsplit=line)
        return lines[line - 1] if 0 < line <= len(lines) else ""

    def quote(self, diagnostic: Diagnostic) -> Diagnostic:
        """Add the text of the line, and turn clang's column in bytes into characters."""
        if diagnostic.source_line:
            return diagnostic
        text = self.line_text(diagnostic.file, diagnostic.line)
        column = diagnostic.column
        if column and text:
            column = len(text.encode(errors="replace")[: column - 1].decode(errors="replace")) + 1
        before = self.lines_before if diagnostic.file == self.name else 0
        return replace(diagnostic, source_line=text, column=column, lines_before_source=before)

    def explain(self, error: CompileError) -> CompileError:
        return CompileError(map(self.quote, error.diagnostics))

    def excerpt(self, at: Location) -> str:
        """The line and a caret, or nothing if its text is not known."""
        return self.describe(at, "").partition("\n")[2]

    def describe(self, at: Location | None, message: str, hint: str = "") -> str:
        """A message with its place, the line and a caret."""
        file, line, column = at or ("", 0, 0)
        return str(self.quote(Diagnostic(file, line, column, message, severity="", hint=hint)))
