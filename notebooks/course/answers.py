"""Judge answers that are written in Python."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from course.verdicts import NotStarted, NotYet


def compare_entries(answer: Any, expected: Mapping[str, Any], hint: Callable[[str], str]) -> None:
    """For a dict in which the student replaces each `...`. No hint gives the value away."""
    if not isinstance(answer, dict) or answer.keys() != expected.keys():
        raise NotYet(f"It should be a dict with the keys {', '.join(expected)}.")
    if all(value is ... for value in answer.values()):
        raise NotStarted
    for name, value in expected.items():
        if answer[name] is ...:
            raise NotYet(f"So far, so good. `{name}` is still to do.")
        if answer[name] != value:
            raise NotYet(f"`{name}` is not {answer[name]!r}. {hint(name)}")
