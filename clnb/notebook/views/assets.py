"""The scripts and style sheets in `web/`, joined so that each travels as one text."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path

_FOLDER = Path(__file__).parents[1] / "web"
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w.]+)";\n', re.MULTILINE)
_CSS_IMPORT = re.compile(r'^@import "\./([\w.]+)";\n', re.MULTILINE)


@cache
def bundle(name: str) -> str:
    """A file after all that it imports. Joined scripts share one scope for their names."""
    pattern = _CSS_IMPORT if name.endswith(".css") else _IMPORT
    texts: dict[str, str] = {}

    def add(file: str) -> None:
        if file not in texts:
            text = (_FOLDER / file).read_text(encoding="utf-8")
            for imported in pattern.findall(text):
                add(imported)
            texts[file] = pattern.sub("", text)

    add(name)
    return "\n".join(texts.values())
