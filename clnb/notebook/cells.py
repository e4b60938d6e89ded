"""Remember what each cell made, so that running it again can retire those things."""

from __future__ import annotations

import re
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol

from clnb.kernel import Kernel

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_MAGIC = re.compile(r"\s*%%cl_?kernel")
_KERNEL_HEAD = re.compile(r"\b(?:__kernel|kernel|spir_kernel)\b[^{;]*")


class Closable(Protocol):
    def close(self) -> None: ...


@dataclass
class _Compile:
    """One successful use of a magic. Its references are weak, so it keeps nothing alive."""

    cell_id: str | None
    file: str  # a cell can compile several files; "" stands for its own body
    run: int
    names: frozenset[str]
    kernels: weakref.WeakSet[Kernel]
    widgets: weakref.WeakSet[Closable] = field(default_factory=weakref.WeakSet)


class Cells:
    """A cell is known by its id. Where the front end sends none, it is known by its kernels."""

    def __init__(self) -> None:
        self._cell_id: str | None = None
        self._text = ""
        self._run = 0
        self._compiles: list[_Compile] = []
        self._widgets: dict[str, weakref.WeakSet[Closable]] = {}

    def start(self, info: Any) -> None:
        """IPython's pre_run_cell event."""
        self._cell_id, self._text = info.cell_id, info.raw_cell or ""
        self._run += 1
        if self._cell_id:
            _close(self._widgets.pop(self._cell_id, ()))

    def finish(self, result: Any) -> None:
        """IPython's post_run_cell event."""
        self._cell_id, self._text = None, ""

    def lines_above_body(self) -> int:
        """The magic's own line, and any blank lines or other magics above it."""
        lines = enumerate(self._text.splitlines(), 1)
        return next((n for n, line in lines if _MAGIC.match(line)), 1)

    def close_on_rerun(self, widget: Closable) -> None:
        if self._cell_id:
            self._widgets.setdefault(self._cell_id, weakref.WeakSet()).add(widget)

    def compiled(
        self, kernels: Iterable[Kernel], widget: Closable | None = None, file: str = ""
    ) -> None:
        alive = weakref.WeakSet(kernels)
        new = _Compile(self._cell_id, file, self._run, frozenset(k.name for k in alive), alive)
        if widget:
            new.widgets.add(widget)
        for old in self._earlier(new.names, file):
            _close(old.widgets)
            # A kernel kept under another name works again, as if no attempt had failed.
            for kernel in old.kernels:
                kernel._out_of_date = ""
            # Without an id, the earlier cell may be another, which still owns its other kernels.
            old.kernels -= {k for k in old.kernels if self._cell_id or k.name in new.names}
            old.names -= new.names
            old.widgets.clear()
        self._compiles = [each for each in self._compiles if each.kernels or each.widgets] + [new]

    @contextmanager
    def attempt(self, source: str, file: str = "") -> Iterator[None]:
        """If the block fails, the kernels that it was to replace are out of date."""
        try:
            yield
        except BaseException:  # an interrupted compile leaves them stale too
            self._failed(source, file)
            raise

    def _failed(self, source: str, file: str) -> None:
        code = _COMMENT.sub(" ", source)
        names = set(re.findall(r"(\w+)\s*\(", " ".join(_KERNEL_HEAD.findall(code))))
        # The mistake may be in the very word `kernel`.
        for old in self._earlier(names or set(re.findall(r"(\w+)\s*\(", code)), file):
            _close(old.widgets)
            for kernel in old.kernels:
                kernel._out_of_date = (
                    f"'{kernel.name}' is out of date: its cell has since failed to compile. "
                    "Fix the cell and run it again."
                )

    def _earlier(self, names: Iterable[str], file: str) -> list[_Compile]:
        if self._cell_id:
            same_cell = (each for each in self._compiles if each.cell_id == self._cell_id)
            return [each for each in same_cell if each.file == file and each.run != self._run]
        return [each for each in self._compiles if not each.names.isdisjoint(names)]


def _close(widgets: Iterable[Closable]) -> None:
    for widget in list(widgets):
        widget.close()


cells = Cells()
