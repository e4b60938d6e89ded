"""Rows that read well in a terminal and in a notebook."""

from __future__ import annotations

import html
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from clnb.errors import ClnbError
from clnb.interface import hooks
from clnb.interface.records import RemapRow, StorageClassRow

if TYPE_CHECKING:
    from typing_extensions import Self  # Python 3.10 has none of its own

Row = TypeVar("Row")


def text_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def html_table(header: Sequence[str], rows: Iterable[Sequence[str]], caption: str = "") -> str:
    """With no th, thead or caption, which a sanitized export from Jupyter shows as raw tags."""

    def line(cells: Iterable[str]) -> str:
        return (
            "<tr>" + "".join(f'<td style="text-align:left">{each}</td>' for each in cells) + "</tr>"
        )

    title = f"<div><b>{html.escape(caption)}</b></div>" if caption else ""
    head = line(f"<b>{html.escape(each)}</b>" for each in header)
    body = "".join(line(map(html.escape, row)) for row in rows)
    return f'{title}<table style="margin-left:0">{head}{body}</table>'


class RowTable(tuple[Row, ...]):
    """A tuple of rows, shown with the attributes that `columns` names."""

    title: ClassVar[str] = ""
    columns: ClassVar[tuple[str, ...]] = ()

    owner: Any = None  # the Program or Kernel that it describes

    def __new__(cls, rows: Iterable[Row] = (), owner: Any = None) -> Self:
        table = super().__new__(cls, rows)
        table.owner = owner
        return table

    def widget(self) -> Any:
        """The interactive view of this table, to place in any ipywidgets layout."""
        if self.owner is None:
            raise ClnbError("Only the tables of a program or a kernel have a widget.")
        return hooks.call("table_widget", self)

    def _cells(self) -> list[list[str]]:
        values = ([getattr(row, column) for column in self.columns] for row in self)
        return [["" if value is None else str(value) for value in row] for row in values]

    def _header(self) -> list[str]:
        return [column.replace("_", " ") for column in self.columns]

    def __repr__(self) -> str:
        return text_table(self._header(), self._cells())

    def _repr_html_(self) -> str:
        return html_table(self._header(), self._cells(), self.title)


class Remap(RowTable[RemapRow]):
    title = "Argument remapping"
    columns = ("name", "old_index", "new_index", "offset", "size", "kind")


class StorageClasses(RowTable[StorageClassRow]):
    title = "Storage classes"
    columns = ("kernel", "name", "role", "address_space", "opencl_class", "vulkan_class")
