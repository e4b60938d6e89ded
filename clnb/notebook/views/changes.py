"""Two descriptor maps side by side, with what changed between them."""

from __future__ import annotations

from collections.abc import Iterable
from html import escape

from clnb.export.diff import Change, Diff
from clnb.interface.records import ProgramInterface
from clnb.notebook.views.blocks import Table
from clnb.notebook.views.descriptors import entries

_BREAKS, _HARMLESS = "rgba(229,57,53,.18)", "rgba(255,179,0,.18)"


def changes_table(changes: Iterable[Change]) -> Table:
    rows = [(c.kernel, c.argument, "breaks" if c.breaks else "", c.change) for c in changes]
    return Table(("kernel", "argument", "", "change"), rows)


def diff_html(diff: Diff) -> str:
    verdict = f"<div><b>{escape(diff.verdict)}</b></div>"
    listed = changes_table(diff).html() if diff else ""
    old, new = diff.owner
    marks: dict[tuple[str | None, str | None], bool] = {}
    for each in diff:
        key = each.kernel, each.argument
        marks[key] = each.breaks or marks.get(key, False)
    maps = _map_html("Old", old, new, marks) + _map_html("New", new, old, marks)
    return f'{verdict}<div style="display:flex;gap:16px;overflow-x:auto">{maps}</div>{listed}'


def _map_html(
    title: str,
    program: ProgramInterface,
    other: ProgramInterface,
    marks: dict[tuple[str | None, str | None], bool],
) -> str:
    """A row that changed has a sign as well as a colour, which an export would lose."""
    others = {(each.kernel, each.name): each.place for each in entries(other)}
    lines = [_row(("", "kernel", "name", "type", "place"), "", "b")]
    for entry in entries(program):
        key = entry.kernel, entry.name
        breaks = marks.get(key)
        has_changed = breaks is not None or others.get(key) != entry.place
        sign, colour = ("!", _BREAKS) if breaks else ("*", _HARMLESS) if has_changed else ("", "")
        cells = sign, entry.kernel or "", entry.name, entry.type, ", ".join(entry.place)
        lines.append(_row(cells, colour, "span"))
    return f'<div><b>{title}</b><table style="margin-left:0">{"".join(lines)}</table></div>'


def _row(cells: Iterable[str], colour: str, tag: str) -> str:
    style = f' style="background:{colour}"' if colour else ""
    body = (f'<td style="text-align:left"><{tag}>{escape(each)}</{tag}></td>' for each in cells)
    return f"<tr{style}>{''.join(body)}</tr>"
