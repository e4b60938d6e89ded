"""Tell which of clang's warnings about old C stand for a wrong result, and make those errors."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from clnb.errors import Diagnostic

# Runs clang on the same source with these flags added. Gives its output, and its messages.
Rerun = Callable[[Sequence[str]], tuple[str | None, str]]

_NUMBER = re.compile(r"\b(short|int|long|half|float|double)\b")


def raise_harmful(diagnostics: list[Diagnostic], rerun: Rerun) -> list[Diagnostic]:
    """The same diagnostics, with those that change a result as errors."""
    hint = "give both the same type, or cast the pointer if its bytes are meant to be reinterpreted"
    return [
        replace(each, severity="error", hint=hint) if _mixes_numbers(each) else each
        for each in diagnostics
    ]


def _mixes_numbers(diagnostic: Diagnostic) -> bool:
    is_pointer = diagnostic.message.startswith("incompatible pointer types")
    return is_pointer and len(set(_NUMBER.findall(diagnostic.message))) > 1
