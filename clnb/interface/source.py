"""A program's source, and how messages point into it."""

from __future__ import annotations

import os
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

from clnb.errors import CompileError, Diagnostic, Location
from clnb.files.text_files import LINE_END


def working_folder() -> str:
    """Empty if it has been deleted."""
    with suppress(OSError):
        return os.getcwd()
    return ""


@dataclass(frozen=True)
class Source:
    """A text, and all else that its build reads. But for `directory`, paths are as typed.

    Programs are stored with these fields, and one that lacks a field has its default.
    """

    text: str
    name: str = "<source>"
    language: str = "opencl"
    directory: str = "."  # where relative paths start; it is never stored
    lines_before: int = 0  # lines that the editor shows above `text`
    included: tuple[tuple[str, str], ...] = ()  # path and text, known once compiled
    is_frozen: bool = False  # `included` stands in for the files, which may be gone or changed
    folder: str = "."  # where a quoted #include looks first
    # Headers of equal text are one file, unless they have different numbers here.
    twins: tuple[tuple[str, int], ...] = ()
    embedded: tuple[str, ...] = ()  # those of `included` that are data for #embed, not code
    compiled_at: int = 0  # the local time for __DATE__ and __TIME__, if they are used
    long_long_bits: int = 128  # clang's own width; compiling a new source sets 64
    stand_ins: tuple[tuple[str, str], ...] = ()  # path and text of headers that have no file

    def frozen(self) -> Source:
        """As it is stored."""
        return replace(self, directory=".", is_frozen=True, stand_ins=())

    def locate(self, path: str) -> Path:
        return Path(self.directory, os.path.expanduser(path))

    def files(self) -> list[Path]:
        """Where the text and its headers were read from."""
        return [self.locate(path) for path in (self.name, *dict(self.included))]

    def short_names(self) -> dict[str, str]:
        """For each path, as few of its last parts as tell it from the others.

        A module holds these, so that it is the same from whichever folder it is built.
        """
        paths = dict.fromkeys((self.name, *dict(self.included)))
        parts = {path: PurePath(os.path.normpath(path)).parts for path in paths}
        depth = max(map(len, parts.values()))
        ends = Counter((n, each[-n:]) for each in {*parts.values()} for n in range(1, depth + 1))

        def shortest(each: tuple[str, ...]) -> str:
            length = next((n for n in range(1, depth) if ends[n, each[-n:]] == 1), depth)
            return "/".join(each[-length:])

        return {path: shortest(each) for path, each in parts.items()}

    def long_names(self) -> dict[str, str]:
        return {short: path for path, short in self.short_names().items()}

    def texts(self) -> list[str]:
        return [self.text, *(text for _, text in self.included)]

    def file_text(self, file: str) -> str:
        # Messages and debug information have lost the bytes of a path that are not UTF-8.
        headers = {os.fsencode(path).decode(errors="replace"): text for path, text in self.included}
        return self.text if file == self.name else headers.get(file, "")

    def line_text(self, file: str, line: int) -> str:
        lines = LINE_END.split(self.file_text(file), maxsplit=line)
        return lines[line - 1] if 0 < line <= len(lines) else ""

    def line_name(self, at: Location | None) -> str:
        """As the editor counts."""
        if at is None:
            return "an unknown line"
        if at.file != self.name:
            return f"{at.file}, line {at.line}"
        return f"line {at.line + self.lines_before}"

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
