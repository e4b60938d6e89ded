"""Give `long long` 64 bits. clang gives it 128, which no author of a kernel means."""

from __future__ import annotations

import re

_MENTION = re.compile(r"long|LL|ll")
_TOKEN = re.compile(
    r"""
      //(?:\\\r?\n|[^\r\n])* | /\*.*?\*/ | "(?:\\.|[^"\\\r\n])*" | '(?:\\.|[^'\\\r\n])*'
    | \#\s*include\s*<[^>\r\n]*>
    | (?P<specifiers>
        \blong (?: \s | \\\r?\n | /\*[^*]*\*/ | \b(?:unsigned|signed|int|const|volatile)\b )+
      ) long\b
    | (?P<number> \b(?:0[xXbB][0-9a-fA-F]+|[0-9]+) | \#\#\s* )
      (?P<suffix> [uU]?(?:LL|ll) | (?:LL|ll)[uU] )\b
    """,
    re.VERBOSE | re.DOTALL,
)


def as_long(code: str) -> str:
    """`long long` becomes `long`, and `1ULL` becomes `1UL`. No line or column moves."""
    return _TOKEN.sub(_shorten, code) if _MENTION.search(code) else code


def _shorten(token: re.Match[str]) -> str:
    if token["specifiers"]:
        return token["specifiers"] + " " * len("long")
    if token["suffix"]:
        return token["number"] + token["suffix"].upper().replace("LL", "L") + " "
    return token[0]
