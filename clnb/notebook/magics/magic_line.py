"""Read the options on the first line of a `%%clkernel` cell."""

from __future__ import annotations

import keyword
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from clnb.errors import compile_error
from clnb.interface.instruments import CHECK_NAMES, Check
from clnb.interface.options import option_words, split_options
from clnb.interface.targets.profiles import NAMED_TARGETS
from clnb.notebook.magics.fields import Fields, value_text

_LANGUAGES = ("opencl", "llvm")
# Each with the values that it offers for completion.
MAGIC_OPTIONS: Mapping[str, tuple[str, ...]] = {
    "--check": CHECK_NAMES,
    "--lang": _LANGUAGES,
    "--target": NAMED_TARGETS,
    **dict.fromkeys(("--name", "--no-check", "--options", "--quiet", "--run", "-o", "-q"), ()),
}
_WITH_VALUE = ("-o", "--options", "--name", "--lang", "--run", "--target")


@dataclass
class MagicLine:
    build_options: list[str] = field(default_factory=list)
    name: str | None = None
    language: str = "opencl"
    run: str | None = None
    check: Check = None
    quiet: bool = False
    target: str | None = None


def read_magic_line(line: str, variables: Mapping[str, Any]) -> MagicLine:
    """Whatever is not an option of the magic is a build option, for the compiler to judge."""
    result, fields = MagicLine(), Fields(line, variables)
    words = deque(split_options(fields.line))
    while words:
        word = words.popleft()
        option, equals, value = word.partition("=")
        if option in _WITH_VALUE:
            if not equals and not words:
                raise compile_error(f"the option {option} needs a value")
            _set_option(result, option, value if equals else words.popleft(), fields)
        elif option == "--check":
            if not equals and words and not words[0].startswith("-"):
                value = words.popleft()
            value = fields.text(value)
            names = tuple(value.split(",")) if value else ()
            if not set(names) <= set(CHECK_NAMES):
                raise compile_error(f"--check takes all, nan, all,nan or nothing, not '{value}'")
            result.check = names or True
        elif word == "--no-check":
            result.check = False
        elif word in ("-q", "--quiet"):
            result.quiet = True
        else:
            _add_build_options(result.build_options, word, fields)
    return result


def _set_option(line: MagicLine, option: str, value: str, fields: Fields) -> None:
    if option == "--run":
        line.run = fields.as_written(value).strip()
    elif option == "--name":
        line.name = fields.text(value)
        if not line.name.isidentifier() or keyword.iskeyword(line.name):
            raise compile_error(f"--name takes a Python name, not '{line.name}'")
    elif option == "--target":
        line.target = fields.text(value)
    elif option == "--lang":
        line.language = fields.text(value)
        if line.language not in _LANGUAGES:
            raise compile_error(f"--lang takes {' or '.join(_LANGUAGES)}, not '{line.language}'")
    else:
        for word in split_options(value):
            _add_build_options(line.build_options, word, fields)


def _add_build_options(options: list[str], word: str, fields: Fields) -> None:
    """A field that stands alone may hold several options, as a list or as text."""
    if word.startswith("-D") or (options[-1:] == ["-D"] and "=" in word):
        options.append(fields.text(word, is_macro=True))
        return
    value = fields.value(word)
    is_field = fields.as_written(word) != word and word[0] != "-"
    if isinstance(value, list | tuple):
        options += option_words(value)
    elif is_field and isinstance(value, str) and value.lstrip()[:1] in ("-", ""):
        options += split_options(value)
    else:
        options.append(value_text(value, word, is_macro=False))
