"""Run one student's notebook without a browser, and check its exercises."""

from __future__ import annotations

import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellTimeoutError, DeadKernelError

CHECK_CELL = re.compile(r"""\s*course\.check\(["'](\w+)["']\)\s*""")

_MOST_RESTARTS = 4
# `exit()` would end Python a moment later, and the next cell would get the blame.
_PREAMBLE = "import course\nexit = quit = lambda *_: None"


class _OutOfTime(Exception):
    """The notebook as a whole has had its time."""


@dataclass
class Submission:
    statuses: dict[str, str] = field(default_factory=dict)  # of the exercises that were checked
    notes: list[str] = field(default_factory=list)


def code_cells(path: Path) -> list[str]:
    text = path.read_text(encoding="utf-8-sig")
    notebook = nbformat.reads(text, 4)  # type: ignore[no-untyped-call]
    return [str(cell.source) for cell in notebook.cells if cell.cell_type == "code"]


def exercises_of(lesson: Path) -> list[str]:
    """The names in its cells of the form `course.check("name")`."""
    matches = map(CHECK_CELL.fullmatch, code_cells(lesson))
    return list(dict.fromkeys(match[1] for match in matches if match))


def run_submission(
    path: Path, exercises: Sequence[str], cell_seconds: int, notebook_seconds: int
) -> Submission:
    """Saved outputs count for nothing, and nor do the notebook's own check cells.

    After a cell that hangs or crashes, Python is started again and that cell is left out.
    """
    result = Submission()
    try:
        cells = dict(enumerate(code_cells(path), 1))
    except Exception as error:  # nbformat raises many kinds at a damaged file
        result.notes.append(f"It cannot be read as a notebook ({type(error).__name__}).")
        return result
    cells = {number: code for number, code in cells.items() if not CHECK_CELL.fullmatch(code)}
    deadline = time.monotonic() + notebook_seconds
    for _ in range(_MOST_RESTARTS + 1):
        pending = [name for name in exercises if name not in result.statuses]
        if not pending or time.monotonic() >= deadline:
            break
        with (
            tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
            suppress(_OutOfTime),
        ):
            # The teacher's checker, without the solutions beside it.
            shutil.copytree(Path(__file__).parent, Path(folder, "course"))
            _attempt(_Session(folder, cell_seconds, deadline), cells, pending, result)
    if len(result.statuses) < len(exercises):
        result.notes.append("Grading gave up before the end.")
    return result


def _attempt(
    session: _Session, cells: dict[int, str], exercises: Sequence[str], result: Submission
) -> None:
    """Go on until something hangs or crashes, which is then taken off the work to do."""
    with session.setup_kernel(stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        session.run(_PREAMBLE)
        for number, code in list(cells.items()):
            if trouble := session.run(code):
                result.notes.append(f"Code cell {number} {trouble}, and was left out.")
                del cells[number]
                return
        for name in exercises:
            if trouble := session.run(f"__import__('course').check({name!r})"):
                result.statuses[name] = trouble
                return
            result.statuses[name] = str(session.verdict.get("status", "crashed"))
            if result.statuses[name] == "not yet":
                result.notes.append(f"{name}: {session.verdict.get('hint')}")


class _Session(NotebookClient):
    """One Python process. It keeps no output but the latest verdict, so a flood costs nothing."""

    def __init__(self, folder: str, cell_seconds: int, deadline: float) -> None:
        super().__init__(
            nbformat.v4.new_notebook(),  # type: ignore[no-untyped-call]
            kernel_name="python3",
            resources={"metadata": {"path": folder}},
            allow_errors=True,
            shutdown_kernel="immediate",
            timeout=cell_seconds,
        )
        self._deadline = deadline
        self.verdict: dict[str, Any] = {}

    def run(self, code: str) -> str:
        """What went wrong with the process: an empty string if nothing did."""
        if time.monotonic() >= self._deadline:
            raise _OutOfTime
        self.verdict = {}
        self.nb.cells = [nbformat.v4.new_code_cell(code)]  # type: ignore[no-untyped-call]
        try:
            self.execute_cell(self.nb.cells[0], 0)
        except CellTimeoutError:
            return "timed out"
        except DeadKernelError:
            return "crashed"
        return ""

    def process_message(self, msg: dict[str, Any], cell: Any, cell_index: int) -> None:
        if msg["msg_type"] == "execute_result":
            self.verdict = msg["content"]["metadata"].get("verdict", {})
        elif msg["msg_type"] == "status":  # it tells nbclient that the cell has ended
            super().process_message(msg, cell, cell_index)
