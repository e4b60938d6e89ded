"""Remember what each cell made, so that running it again can retire those things."""

from __future__ import annotations

import re
import weakref
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol

from clnb.interface.records import ProgramInterface
from clnb.kernel import Kernel
from clnb.named_headers import define_header
from clnb.notebook.c_text import code_only
from clnb.notebook.kernel_cell import read_kernel_cell

_KERNEL_HEAD = re.compile(r"\b(?:__kernel|kernel|spir_kernel)\b[^{;]*")
_BEFORE_PARENTHESIS = re.compile(r"(\w+)\s*\(")
_CAUSE = "cell"  # of being out of date


class Closable(Protocol):
    def close(self) -> None: ...


class KernelUser(Protocol):
    def replace_kernel(self, old: Kernel, new: Kernel) -> None:
        """The cell that made `old` has run again, and `new` has its name now."""


@dataclass
class _Compile:
    """One successful use of a magic. It keeps no kernel or widget alive."""

    cell_id: str | None
    file: str  # a cell can compile several files; "" stands for its own body
    run: int
    names: frozenset[str]
    kernels: weakref.WeakSet[Kernel]
    interface: ProgramInterface | None  # if it has kernels
    widgets: weakref.WeakSet[Closable] = field(default_factory=weakref.WeakSet)


class Cells:
    """What the cells of this process have made. `cells`, below, is the only instance.

    A cell is known by its id. Where the front end sends none, it is known by its kernels.
    """

    def __init__(self) -> None:
        self._cell_id: str | None = None
        self._text = ""
        self._run = 0
        self._compiles: list[_Compile] = []
        self._widgets: dict[str, weakref.WeakSet[Closable]] = {}
        self._headers: dict[str, str | None] = {}  # the cell that last defined each name
        self._kernel_users: weakref.WeakSet[KernelUser] = weakref.WeakSet()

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
        """The magic's own line, and any blank lines, comments or other magics above it."""
        cell = read_kernel_cell(self._text)
        return cell.lines_above_body if cell else 1

    def close_on_rerun(self, widget: Closable) -> None:
        if self._cell_id:
            self._widgets.setdefault(self._cell_id, weakref.WeakSet()).add(widget)

    def tell_of_recompiles(self, user: KernelUser) -> None:
        self._kernel_users.add(user)

    def define_header(self, name: str, text: str) -> list[str]:
        """A name that this cell had before is gone. Gives the kernels that are now out of date."""
        outdated = define_header(name, text)
        for old, cell_id in list(self._headers.items()):
            if cell_id and cell_id == self._cell_id and old != name:
                outdated += define_header(old, None)
                del self._headers[old]
        self._headers[name] = self._cell_id
        return outdated

    def previous_interface(self, names: Iterable[str]) -> ProgramInterface | None:
        """Of what this cell, which now has kernels of these names, last compiled."""
        earlier = (each.interface for each in reversed(self._earlier(names, "")))
        return next(filter(None, earlier), None)

    def compiled(
        self,
        source: str,
        kernels: Mapping[str, Kernel],
        widget: Closable | None = None,
        file: str = "",
    ) -> list[str]:
        """Retire what these kernels replace. Gives the names that have stopped being kernels."""
        functions = _functions(source)
        lost: list[str] = []
        # Without an id, a cell that has kernels may only be calling those of another.
        for old in self._earlier(set(kernels) or functions, file):
            _close(old.widgets)
            old.widgets.clear()
            for kernel in list(old.kernels):
                if kernel.name in kernels:
                    self._replace(kernel, kernels[kernel.name])
                    old.kernels.remove(kernel)
                elif kernel.name in functions or (self._cell_id and not kernels):
                    reason = "its cell no longer has it as a kernel. Fix the cell and run it again."
                    kernel.mark_out_of_date(_CAUSE, reason)
                    lost.append(kernel.name)
                elif self._cell_id:  # it lives on, as a function does that is deleted from a cell
                    kernel.clear_out_of_date(_CAUSE)
                    old.kernels.remove(kernel)
            old.names = old.names.difference(kernels)
        alive = weakref.WeakSet(kernels.values())
        interface = next((each._compilation.interface for each in kernels.values()), None)
        new = _Compile(self._cell_id, file, self._run, frozenset(kernels), alive, interface)
        if widget:
            new.widgets.add(widget)
        self._compiles = [each for each in self._compiles if each.kernels or each.widgets] + [new]
        return lost

    def _replace(self, old: Kernel, new: Kernel) -> None:
        # Kept under another name, it works again, as if no attempt had failed.
        old.clear_out_of_date(_CAUSE)
        for user in list(self._kernel_users):
            user.replace_kernel(old, new)

    @contextmanager
    def attempt(self, source: str, file: str = "") -> Iterator[None]:
        """If the block fails, the kernels that it was to replace are out of date."""
        try:
            yield
        except BaseException:  # an interrupted compile leaves them stale too
            self._failed(source, file)
            raise

    def _failed(self, source: str, file: str) -> None:
        heads = " ".join(_KERNEL_HEAD.findall(code_only(source)))
        reason = "its cell has since failed to compile. Fix the cell and run it again."
        # The mistake may be in the very word `kernel`.
        for old in self._earlier(_functions(heads) or _functions(source), file):
            _close(old.widgets)
            for kernel in old.kernels:
                kernel.mark_out_of_date(_CAUSE, reason)

    def _earlier(self, names: Iterable[str], file: str) -> list[_Compile]:
        if self._cell_id:
            same_cell = (each for each in self._compiles if each.cell_id == self._cell_id)
            return [each for each in same_cell if each.file == file and each.run != self._run]
        return [each for each in self._compiles if not each.names.isdisjoint(names)]


def _functions(source: str) -> set[str]:
    """The names that the source defines or calls."""
    return set(_BEFORE_PARENTHESIS.findall(code_only(source)))


def _close(widgets: Iterable[Closable]) -> None:
    for widget in list(widgets):
        widget.close()


cells = Cells()
