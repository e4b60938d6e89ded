"""Judge answers that are written in Python."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

from course.verdicts import NotStarted, NotYet


def is_equal(got: Any, expected: int | str | None) -> bool:
    """An object of the student's own making has no say in whether it is equal."""
    if isinstance(expected, int):
        return isinstance(got, Real) and not isinstance(got, bool) and float(got) == expected
    return type(got) is type(expected) and got == expected


def is_equal_dict(got: Mapping[Any, Any], expected: Mapping[Any, int]) -> bool:
    return got.keys() == expected.keys() and all(is_equal(got[k], expected[k]) for k in expected)


def compare_entries(answer: Any, expected: Mapping[str, Any], hint: Callable[[str], str]) -> None:
    """For a dict in which the student replaces each `...`. No hint gives the value away."""
    if not isinstance(answer, dict) or answer.keys() != expected.keys():
        raise NotYet(f"It should be a dict with the keys {', '.join(expected)}.")
    if all(value is ... for value in answer.values()):
        raise NotStarted
    for name, value in expected.items():
        got = answer[name]
        if got is ...:
            raise NotYet(f"So far, so good. `{name}` is still to do.")
        if is_equal(got, value):
            continue
        if isinstance(got, str) and _letters(got) == _letters(str(value)):
            form = f"`{value!r}`" if isinstance(value, str) else f"`{value}`, with no quotes"
            raise NotYet(f"`{name}` has the right idea, but it is written {form}.")
        raise NotYet(f"`{name}` is not {got!r}. {hint(name)}")


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower())).removesuffix("s")
