"""The pieces of a static view, each of which can be HTML or text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape

from clnb.interface.tables import text_table


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[object]]  # None is an empty cell

    def _cells(self) -> list[list[str]]:
        return [["" if value is None else str(value) for value in row] for row in self.rows]

    def html(self) -> str:
        def line(tag: str, cells: Iterable[str]) -> str:
            return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

        body = "".join(line("td", row) for row in self._cells())
        return f"<table><thead>{line('th', self.header)}</thead><tbody>{body}</tbody></table>"

    def text(self) -> str:
        return text_table(self.header, self._cells())


@dataclass(frozen=True)
class Words:
    content: str
    tag: str = "p"  # "h4" for a heading, and "pre" for code

    def html(self) -> str:
        return f"<{self.tag}>{escape(self.content)}</{self.tag}>"

    def text(self) -> str:
        return f"{self.content}:" if self.tag == "h4" else self.content


@dataclass(frozen=True)
class Notes:
    lines: Sequence[str]

    def html(self) -> str:
        return f"<p>{'<br>'.join(map(escape, self.lines))}</p>"

    def text(self) -> str:
        return "\n".join(self.lines)


Block = Table | Words | Notes
Section = tuple[str, Sequence[Block]]  # with its title


def sections_html(sections: Sequence[Section], opened: str | None = None) -> str:
    return "".join(
        f"<details{' open' * (title == opened)}><summary>{escape(title)}</summary>"
        f"{''.join(block.html() for block in blocks)}</details>"
        for title, blocks in sections
    )


def sections_text(sections: Sequence[Section]) -> str:
    parts = []
    for title, blocks in sections:
        parts += [f"{title}\n{'=' * len(title)}", *(block.text() for block in blocks)]
    return "\n\n".join(parts)
