"""Read the options on the first line of a `%%clkernel` cell."""

from __future__ import annotations

import keyword
import re
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from clnb.errors import compile_error
from clnb.interface.options import split_options

_LANGUAGES = ("opencl", "llvm")
# Each with the values that it offers for completion.
MAGIC_OPTIONS: Mapping[str, tuple[str, ...]] = {
    "--check": ("all",),
    "--lang": _LANGUAGES,
    **dict.fromkeys(("--name", "--no-check", "--options", "--quiet", "--run", "-o", "-q"), ()),
}
_WITH_VALUE = ("-o", "--options", "--name", "--lang", "--run")
_VARIABLE = re.compile(r"\{\{([^\W\d]\w*)\}\}|\{([^\W\d]\w*)\}")


@dataclass
class MagicLine:
    build_options: list[str] = field(default_factory=list)
    name: str | None = None
    language: str = "opencl"
    run: str | None = None
    check: bool | str | None = None
    quiet: bool = False


def read_magic_line(line: str, variables: Mapping[str, Any]) -> MagicLine:
    """Whatever is not an option of the magic is a build option, for the compiler to judge."""
    result = MagicLine()
    words = deque(split_options(line))
    while words:
        word = words.popleft()
        option, equals, value = word.partition("=")
        if option in _WITH_VALUE:
            if not equals and not words:
                raise compile_error(f"the option {option} needs a value")
            _set_option(result, option, value if equals else words.popleft(), variables)
        elif option == "--check":
            if not equals and words and not words[0].startswith("-"):
                value = words.popleft()
            value = _expand(value, variables)
            if value not in ("", "all"):
                raise compile_error(f"--check takes 'all' or nothing, not '{value}'")
            result.check = value or True
        elif word == "--no-check":
            result.check = False
        elif word in ("-q", "--quiet"):
            result.quiet = True
        else:
            result.build_options += _build_options(word, variables)
    return result


def _set_option(line: MagicLine, option: str, value: str, variables: Mapping[str, Any]) -> None:
    if option == "--run":
        line.run = value.strip()
    elif option == "--name":
        line.name = _expand(value, variables)
        if not line.name.isidentifier() or keyword.iskeyword(line.name):
            raise compile_error(f"--name takes a Python name, not '{line.name}'")
    elif option == "--lang":
        line.language = _expand(value, variables)
        if line.language not in _LANGUAGES:
            raise compile_error(f"--lang takes {' or '.join(_LANGUAGES)}, not '{line.language}'")
    else:
        for word in split_options(value):
            line.build_options += _build_options(word, variables)


def _build_options(word: str, variables: Mapping[str, Any]) -> Iterator[str]:
    """A variable that stands alone may hold several options, as a list or as text."""
    match = _VARIABLE.fullmatch(word)
    value = variables.get(match[2]) if match and match[2] else None
    if isinstance(value, list | tuple):
        yield from map(str, value)
    elif isinstance(value, str) and value.lstrip()[:1] in ("-", ""):
        yield from split_options(value)
    else:
        yield _expand(word, variables)


def _expand(word: str, variables: Mapping[str, Any]) -> str:
    def value_of(match: re.Match[str]) -> str:
        escaped, name = match.groups()
        if escaped:
            return f"{{{escaped}}}"
        if name not in variables:
            raise compile_error(
                f"the options use {match[0]}, but the notebook has no variable '{name}'",
                hint=f"define it first, or write {{{match[0]}}} for the braces themselves",
            )
        value = variables[name]
        # The preprocessor would take True for an undefined macro, which counts as 0.
        return str(int(value) if isinstance(value, bool) else value)

    return _VARIABLE.sub(value_of, word)
