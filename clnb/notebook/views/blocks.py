"""The pieces of a static view, each of which can be HTML or text. See `outputs.py` for the tags."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Literal

from clnb.interface.tables import html_table, text_table


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[object]]  # None is an empty cell

    def _cells(self) -> list[list[str]]:
        return [["" if value is None else str(value) for value in row] for row in self.rows]

    def html(self) -> str:
        return html_table(self.header, self._cells())

    def text(self) -> str:
        return text_table(self.header, self._cells())


@dataclass(frozen=True)
class Words:
    content: str
    kind: Literal["paragraph", "heading", "code"] = "paragraph"

    def html(self) -> str:
        text = escape(self.content)
        if self.kind == "code":
            return f"<pre>{text}</pre>"
        return _spaced(f"<b>{text}</b>" if self.kind == "heading" else text)

    def text(self) -> str:
        return f"{self.content}:" if self.kind == "heading" else self.content


@dataclass(frozen=True)
class Notes:
    lines: Sequence[str]

    def html(self) -> str:
        return _spaced("".join(f"<div>{escape(line)}</div>" for line in self.lines))

    def text(self) -> str:
        return "\n".join(self.lines)


def _spaced(html: str) -> str:
    return f'<div style="margin:6px 0">{html}</div>'


Block = Table | Words | Notes
Section = tuple[str, Sequence[Block]]  # with its title


def sections_html(sections: Sequence[Section], opened: str | None = None) -> str:
    """In JupyterLab, the editor extension folds each section that is not `opened`."""
    return "".join(
        f'<div class="{"clnb-section clnb-open" if title == opened else "clnb-section"}">'
        f'<b style="font-size:1.1em">{escape(title)}</b>'
        f"{''.join(block.html() for block in blocks)}</div>"
        for title, blocks in sections
    )


def sections_text(sections: Sequence[Section]) -> str:
    parts = []
    for title, blocks in sections:
        parts += [f"{title}\n{'=' * len(title)}", *(block.text() for block in blocks)]
    return "\n\n".join(parts)
