"""Python values on a magic's line: `{expression}` and `$name`."""

from __future__ import annotations

import ast
import math
import numbers
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from clnb.errors import compile_error
from clnb.interface.macros import macro_text

_FIELD = re.compile(
    r"\{\{(?P<escaped>[^{}]+)\}\}|\$?\{(?P<code>[^{}]+)\}"
    r"|\$\$|\$(?P<name>[^\W\d]\w*(?:\.[^\W\d]\w*)*)"
)
_MARK = "\ue000"  # a private-use character, which no option holds
_MARKED = re.compile(rf"{_MARK}(\d+){_MARK}")


class Fields:
    """The fields of one line. In `line` they are marks, which splitting into words leaves whole."""

    def __init__(self, line: str, variables: Mapping[str, Any]) -> None:
        self._variables = variables
        self._fields: list[re.Match[str]] = []
        self.line = _FIELD.sub(self._mark, line)

    def _mark(self, field: re.Match[str]) -> str:
        inside = field["escaped"] or field["code"]
        if inside and not _is_python(_split_format(inside)[0]):
            return field[0]
        self._fields.append(field)
        return f"{_MARK}{len(self._fields) - 1}{_MARK}"

    def expressions(self) -> list[str]:
        """The Python that the line's fields would evaluate."""
        codes = (field["code"] or field["name"] for field in self._fields)
        return [_split_format(code)[0].strip() for code in codes if code]

    def as_written(self, word: str) -> str:
        return _MARKED.sub(lambda mark: self._fields[int(mark[1])][0], word)

    def value(self, word: str) -> Any:
        """The value of a word that is one field, and otherwise its text."""
        mark = _MARKED.fullmatch(word)
        return self._evaluate(self._fields[int(mark[1])]) if mark else self.text(word)

    def text(self, word: str, is_macro: bool = False) -> str:
        def spell(mark: re.Match[str]) -> str:
            field = self._fields[int(mark[1])]
            return value_text(self._evaluate(field), field[0], is_macro)

        return _MARKED.sub(spell, word)

    def _evaluate(self, field: re.Match[str]) -> Any:
        if field["escaped"]:
            return f"{{{field['escaped']}}}"
        if field[0] == "$$":
            return "$"
        code, spec = _split_format(field["code"] or field["name"])
        doubled = f"${field[0]}" if field["name"] else f"{{{field[0].lstrip('$')}}}"
        hint = f"write {doubled} if it is not meant for Python"
        try:
            value = eval(code.strip(), dict(self._variables))
            return format(value, spec) if spec else value
        except NameError as error:
            message = f"the options use {field[0]}, but the notebook has no variable '{error.name}'"
            raise compile_error(message, hint=f"define it first, or {hint}") from None
        except Exception as error:  # it is the user's own code
            message = f"the options use {field[0]}, which raises {error!r}"
            raise compile_error(message, hint=hint) from None


def value_text(value: Any, name: str, is_macro: bool) -> str:
    """A number stays as Python prints it, so that a suffix can follow, as in -DGAIN={gain}f."""
    if isinstance(value, numbers.Integral | np.bool_):
        return str(int(value))
    if not is_macro or (isinstance(value, numbers.Real) and math.isfinite(value)):
        return str(value)
    return macro_text(value, name)


def _split_format(inside: str) -> tuple[str, str]:
    """The expression, and what follows it in {x:.3f}."""
    code, colon, spec = inside.rpartition(":")
    return (code, spec) if colon and not _is_python(inside) else (inside, "")


def _is_python(code: str) -> bool:
    """Not so for C's initializers, such as {1} and {a, b}."""
    try:
        tree = ast.parse(code.strip(), mode="eval").body
    except (SyntaxError, ValueError):
        return False
    has_name = any(isinstance(node, ast.Name) for node in ast.walk(tree))
    return has_name and not isinstance(tree, ast.Tuple)
