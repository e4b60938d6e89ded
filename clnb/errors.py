"""Every error that clnb raises on purpose."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import takewhile
from traceback import walk_stack
from typing import Any, NamedTuple

_SHOWN_COLUMNS = 160


class Location(NamedTuple):
    """A place in the source. Lines and columns count from 1; 0 means unknown."""

    file: str
    line: int
    column: int = 0


@dataclass(frozen=True)
class Diagnostic:
    """One message about one place in the source."""

    file: str
    line: int
    column: int
    message: str
    severity: str = "error"
    hint: str = ""
    source_line: str = ""
    # A notebook cell starts with the magic's own line, which the editor counts too.
    lines_before_source: int = 0

    def __str__(self) -> str:
        place = [self.file] if self.file else []
        if self.line:
            place.append(str(self.line + self.lines_before_source))
            if self.column:
                place.append(str(self.column))
        lines = [": ".join(filter(None, [":".join(place), self.severity, self.message]))]
        if self.source_line:
            start = max(0, self.column - _SHOWN_COLUMNS // 2)
            start = start if len(self.source_line) > _SHOWN_COLUMNS else 0
            lines.append(self.source_line[start : start + _SHOWN_COLUMNS].expandtabs(4))
            if self.column:
                before = self.source_line[start : self.column - 1].expandtabs(4)
                lines.append(" " * len(before) + "^")
        if self.hint:
            lines.append(f"hint: {self.hint}")
        return "\n".join(lines)


class ClnbError(Exception):
    """The base of clnb's errors."""

    def _render_traceback_(self) -> list[str]:
        # IPython shows this in place of a traceback through the package.
        return _short_traceback(self)


def _short_traceback(error: BaseException) -> list[str]:
    return [f"\x1b[1;31m{type(error).__name__}\x1b[0m: {error}"]


def explain_interrupt(interrupt: KeyboardInterrupt, message: str) -> None:
    """Make it read like one of clnb's errors. A subclass would change how Python exits."""
    interrupt.args = (message,)
    vars(interrupt)["_render_traceback_"] = _short_traceback(interrupt).copy


class CompileError(ClnbError):
    """The source or its options cannot be compiled."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(diagnostics)
        super().__init__(self.diagnostics)

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


def compile_error(message: str, at: Location | None = None, hint: str = "") -> CompileError:
    """An error with one diagnostic. The compiler adds the text of the line later."""
    file, line, column = at or ("", 0, 0)
    return CompileError([Diagnostic(file, line, column, message, hint=hint)])


class CompilerWarning(UserWarning):
    """The compiler's warnings about one program, as `program.log` has them."""


class ArgumentError(ClnbError):
    """An argument or a launch size is wrong. Nothing has run."""

    def __init__(self, message: str, parameter: str | None = None) -> None:
        super().__init__(message)
        self.parameter = parameter


class DeviceError(ClnbError):
    """The device is missing, lacks a feature, or has a limit in the way."""


class KernelFault(ClnbError):
    """A checked launch went wrong. The caller's numpy arrays are as they were before it."""

    def __init__(
        self,
        message: str,
        kind: str = "",
        file: str = "",
        line: int = 0,
        global_id: tuple[int, int, int] = (0, 0, 0),
        *,
        variable: str | None = None,
        index: int | tuple[int, ...] | None = None,
        other_line: int | None = None,
        other_global_id: tuple[int, int, int] | None = None,
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.file = file
        self.line = line
        self.global_id = global_id
        self.variable = variable
        self.index = index  # of an element; for an image, its coordinates
        # The second party to a race, or the work-item that missed a barrier.
        self.other_line = other_line
        self.other_global_id = other_global_id


class InternalError(ClnbError):
    """A mistake in clnb itself, not in the kernel."""

    def _render_traceback_(self) -> Any:
        return [f"This is a bug in clnb. Please report it with the kernel.\n{self}"]


def warn_caller(message: str, category: type[Warning] = RuntimeWarning) -> None:
    """Warn at the user's line, however deep in clnb this is called."""
    modules = (each.f_globals.get("__name__", "") for each, _ in walk_stack(inspect.currentframe()))
    own = list(takewhile(lambda name: name.partition(".")[0] == "clnb", modules))
    warnings.warn(message, category, stacklevel=len(own) + 1)
