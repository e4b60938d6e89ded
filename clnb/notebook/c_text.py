"""Tell C's code from its comments and literals, also where the text stops in the middle of one."""

from __future__ import annotations

import re

_PROSE = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?""", re.DOTALL
)


def code_only(text: str) -> str:
    """The text with spaces for its comments and literals, so that positions stay the same."""
    return _PROSE.sub(lambda match: re.sub(r"[^\n]", " ", match[0]), text)


def ends_in_prose(text: str) -> bool:
    """Whether a character typed next would be in a comment or a literal."""
    return not code_only(f"{text}x").endswith("x")
