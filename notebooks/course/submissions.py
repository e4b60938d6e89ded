"""Run one student's notebook without a browser, and check its exercises."""

from __future__ import annotations

import os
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

from course.checker import GRADING, find_exercise
from course.definitions import MISSING
from course.hand_ins import copy_files_beside

CHECK_CELL = re.compile(r"""\s*(?:assert )?course\.(?:check|require)\(["'](\w+)["']\);?\s*""")

_MOST_RESTARTS = 4
_GRACE_SECONDS = 15  # for a check that has run out of time to stop by itself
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


def _checks_in(code: str) -> list[re.Match[str] | None]:
    """For each line of code: its check, if that is all that it is."""
    lines = (line.partition("#")[0] for line in code.splitlines())
    return [CHECK_CELL.fullmatch(line) for line in lines if line.strip()]


def exercises_of(lesson: Path) -> list[str]:
    """The names in its lines of the form `course.check("name")` or `course.require("name")`."""
    checks = (match for code in code_cells(lesson) for match in _checks_in(code))
    return list(dict.fromkeys(match[1] for match in checks if match))


def run_submission(
    path: Path,
    exercises: Sequence[str],
    cell_seconds: int,
    notebook_seconds: int,
    lesson_folder: Path | None = None,
) -> Submission:
    """An answer counts if it is right where the notebook checks it, or after the last cell.

    Saved outputs count for nothing. After a cell that hangs or crashes, Python is started again
    and that cell is left out.
    """
    try:
        marking = _Marking(code_cells(path), exercises, cell_seconds)
    except Exception as error:  # nbformat raises many kinds at a damaged file
        return Submission(notes=[f"It cannot be read as a notebook ({type(error).__name__})."])
    deadline, has_all_files = time.monotonic() + notebook_seconds, True
    for _ in range(_MOST_RESTARTS + 1):
        if not marking.pending or time.monotonic() >= deadline:
            break
        with (
            tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
            suppress(_OutOfTime),
        ):
            if lesson_folder:
                copy_files_beside(lesson_folder, Path(folder))
            has_all_files = copy_files_beside(path.parent, Path(folder))
            shutil.copytree(Path(__file__).parent, Path(folder, "course"))
            marking.attempt(_Session(folder, deadline))
    if not has_all_files:
        marking.notes.append("There are too many files beside it, and some were not copied.")
    return marking.result()


class _Marking:
    """What is left to do for one notebook, and what has been found, over all its restarts."""

    def __init__(self, cells: Sequence[str], exercises: Sequence[str], cell_seconds: int) -> None:
        self._cells = dict(enumerate(cells, 1))
        self._answers = {name: find_exercise(name).answer for name in exercises}
        self._seconds = cell_seconds
        self._verdicts: dict[str, dict[str, Any]] = {}
        # For a check that hung or crashed: the last cell before it that named the answer.
        self._troubled: dict[str, set[int]] = {name: set() for name in exercises}
        self.pending = list(exercises)
        self.notes: list[str] = []

    def attempt(self, session: _Session) -> None:
        """Go on until something hangs or crashes, which is then taken off the work to do."""
        environment = os.environ | {GRADING: "1"}
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with session.setup_kernel(env=environment, **quiet):
            session.run(_PREAMBLE, self._seconds + _GRACE_SECONDS)
            definitions = dict.fromkeys(self._answers.values(), 0)  # the last cell to name each
            for number, code in list(self._cells.items()):
                checks = _checks_in(code)
                if not all(checks):
                    if trouble := session.run(code, self._seconds):
                        self.notes.append(f"Code cell {number} {trouble}, and was left out.")
                        del self._cells[number]
                        return
                    definitions |= {answer: number for answer in definitions if answer in code}
                answers = {self._answers.get(match[1]) for match in checks if match}
                for name in [each for each in self.pending if self._answers[each] in answers]:
                    if not self._check(session, name, definitions[self._answers[name]]):
                        return
            for name in list(self.pending):
                if not self._check(session, name, definitions[self._answers[name]]):
                    return
                if name in self.pending:
                    self.pending.remove(name)

    def _check(self, session: _Session, name: str, definition: int) -> bool:
        """False if Python has to start again. An answer that hung once is not tried twice."""
        if definition in self._troubled[name]:
            return True
        code = f"__import__('course').check({name!r}, seconds={self._seconds})"
        trouble = session.run(code, self._seconds + _GRACE_SECONDS)
        self._verdicts[name] = verdict = session.verdict or {"status": trouble or "crashed"}
        if verdict.get("status") == "passed":
            self.pending.remove(name)
        elif verdict.get("status") in ("timed out", "crashed"):
            self._troubled[name].add(definition)
        return not trouble

    def result(self) -> Submission:
        verdicts = {name: self._verdicts[name] for name in self._answers if name in self._verdicts}
        statuses = {name: str(each.get("status")) for name, each in verdicts.items()}
        notes = {name: _note(each) for name, each in verdicts.items()}
        if len(notes) > 1 and all(note.startswith(MISSING) for note in notes.values()):
            summary = ["It has none of this lesson's answers. Is it a copy of another lesson?"]
        else:
            summary = [f"{name}: {note}" for name, note in notes.items() if note]
        ending = ["Grading gave up before the end."] if self.pending else []
        return Submission(statuses, [*self.notes, *summary, *ending])


def _note(verdict: dict[str, Any]) -> str:
    status, hint = verdict.get("status"), str(verdict.get("hint", ""))
    if status == "passed" or (status == "not started" and not hint.startswith(MISSING)):
        return ""
    first_detail = str(verdict.get("details", "")).partition("\n")[0]
    return f"{hint} {first_detail}".strip() or f"Its check {status}."


class _Session(NotebookClient):
    """One Python process. It keeps no output but the latest verdict, so a flood costs nothing."""

    def __init__(self, folder: str, deadline: float) -> None:
        super().__init__(
            nbformat.v4.new_notebook(),  # type: ignore[no-untyped-call]
            kernel_name="python3",
            resources={"metadata": {"path": folder}},
            allow_errors=True,
            shutdown_kernel="immediate",
        )
        self._deadline = deadline
        self.verdict: dict[str, Any] = {}

    def run(self, code: str, seconds: int) -> str:
        """What went wrong with the process: an empty string if nothing did."""
        if time.monotonic() >= self._deadline:
            raise _OutOfTime
        self.verdict, self.timeout = {}, seconds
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
