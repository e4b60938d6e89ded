"""Follow a notebook's cells, to tell whether a name still stands for what its cell says."""

from __future__ import annotations

import re
import traceback
from dataclasses import dataclass
from typing import Any

from IPython.core.getipython import get_ipython

import clnb
from course.verdicts import NotStarted, NotYet

MISSING = "Nothing is called"

_KERNEL_HEAD = r"\b(?:__kernel|kernel|spir_kernel)\b[^{{;]*?\b{name}\s*\("
_PYTHON_HEAD = r"(?m)^(?:def +{name}\b|{name} *=(?!=))"


@dataclass(frozen=True)
class _Run:
    """One run of a cell. Not every front end sends the cell's id."""

    number: int
    cell_id: str | None
    text: str
    error: str

    def defines(self, name: str, *heads: str) -> bool:
        return any(re.search(head.format(name=re.escape(name)), self.text) for head in heads)


class Definitions:
    """Which run of which cell gave each name its value. It keeps no value alive but kernels."""

    def __init__(self, shell: Any) -> None:
        self._variables: dict[str, Any] = shell.user_ns if shell else {}
        self._runs: list[_Run] = []
        self._identities = self._identify()
        self._origins: dict[str, _Run] = {}
        self._kernels: dict[str, tuple[clnb.Kernel, _Run]] = {}
        if shell:
            shell.events.register("post_run_cell", self._note_run)

    def _identify(self) -> dict[str, int]:
        return {name: id(value) for name, value in self._variables.items()}

    def _note_run(self, result: Any) -> None:
        error = result.error_before_exec or result.error_in_exec
        info, text = result.info, describe_error(error) if error else ""
        run = _Run(len(self._runs), getattr(info, "cell_id", None), info.raw_cell or "", text)
        self._runs.append(run)
        before, self._identities = self._identities, self._identify()
        for name, _ in self._identities.items() - before.items():
            self._origins[name] = run
            if isinstance(self._variables[name], clnb.Kernel):
                self._kernels[name] = self._variables[name], run

    def answer(self, name: str) -> Any:
        """The value of that name. It raises if there is none, or if its cell has moved on."""
        if name not in self._variables:
            failed = (run for run in reversed(self._runs) if run.error)
            if run := next(
                (r for r in failed if r.defines(name, _KERNEL_HEAD, _PYTHON_HEAD)), None
            ):
                raise _cell_failed(run)
            raise NotStarted(
                f"{MISSING} `{name}`. Run the exercise's cell first, and keep that name."
            )
        value = self._variables[name]
        # The cell that is running now may have just set it.
        if name in self._origins and self._identities.get(name) == id(value):
            self._refuse_if_stale(name, self._origins[name], isinstance(value, clnb.Kernel))
        return value

    def earlier_kernel(self, name: str) -> clnb.Kernel | None:
        """The kernel that had this name, before a later cell used the name for something else."""
        if name not in self._kernels:
            return None
        kernel, origin = self._kernels[name]
        if origin.cell_id and origin.cell_id == self._origins[name].cell_id:
            return None
        self._refuse_if_stale(name, origin, is_kernel=True)
        return kernel

    def _refuse_if_stale(self, name: str, origin: _Run, is_kernel: bool) -> None:
        def is_same_cell(run: _Run) -> bool:
            if origin.cell_id:
                return run.cell_id == origin.cell_id
            return run.defines(name, _KERNEL_HEAD if is_kernel else _PYTHON_HEAD)

        latest = next(filter(is_same_cell, reversed(self._runs[origin.number + 1 :])), None)
        if latest is None:
            return
        if latest.error:
            raise _cell_failed(latest)
        if latest.text != origin.text and not latest.defines(name, _PYTHON_HEAD):
            what = "a kernel called " if is_kernel else ""
            raise NotYet(f"Its cell no longer defines {what}`{name}`. Keep that name.")


def _cell_failed(run: _Run) -> NotYet:
    if run.error.startswith("CompileError"):
        return NotYet("Its cell failed to compile. Mend it, and run it again.", run.error)
    if "%%" not in run.text and re.search(r"(?m)^(__|define spir_)?kernel void", run.text):
        return NotYet("Its cell was run as Python. Its first line must be `%%clkernel`.", run.error)
    return NotYet("Its cell ended with an error. Mend it, and run it again.", run.error)


def describe_error(error: BaseException) -> str:
    if isinstance(error, clnb.ClnbError):
        return f"{type(error).__name__}: {error}"
    return "".join(traceback.format_exception_only(error)).strip()


definitions = Definitions(get_ipython())  # type: ignore[no-untyped-call]
