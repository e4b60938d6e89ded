"""The worked solutions, which are sections of the Markdown files in `solutions/`."""

from __future__ import annotations

import re
from pathlib import Path

from IPython.display import Markdown

FOLDER = Path(__file__).parents[1] / "solutions"


def read_solutions(file: Path) -> dict[str, str]:
    """The text under each `## name` heading."""
    parts = re.split(r"^## (\w+)\n", file.read_text(encoding="utf-8"), flags=re.MULTILINE)
    return {name: text.strip() for name, text in zip(parts[1::2], parts[2::2], strict=True)}


def solution(name: str) -> Markdown:
    """Show an exercise's solution, and why it works."""
    found = (read_solutions(file).get(name) for file in sorted(FOLDER.glob("*.md")))
    text = next(filter(None, found), f"This copy of the course has no solution for `{name}`.")
    return Markdown(text)  # type: ignore[no-untyped-call]
