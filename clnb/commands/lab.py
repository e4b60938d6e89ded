"""`clnb lab`: open the user's copy of the course in JupyterLab."""

from __future__ import annotations

import importlib.util
from collections.abc import Sequence
from pathlib import Path

from clnb.commands.course_copy import Changes, copy_course, course_folder, is_copy
from clnb.errors import ClnbError

FOLDER = "clnb-course"
COPY_ONLY = "--copy-only"
FIRST_LESSON = "01-first-kernel.ipynb"
_NEEDED = ("jupyterlab", "matplotlib")


def lab(options: Sequence[str]) -> int:
    """All options but `COPY_ONLY` are JupyterLab's."""
    here = Path.cwd()
    copy = next(filter(is_copy, (here, *here.parents)), here / FOLDER)
    try:
        changes = copy_course(course_folder(), copy)
    except OSError as error:
        raise ClnbError(
            f"Cannot copy the course to {error.filename}: {error.strerror}. "
            "Run `clnb lab` in a folder that you can write to."
        ) from None
    print(_report(changes, copy), flush=True)
    if COPY_ONLY in options:
        return 0
    if missing := [name for name in _NEEDED if not importlib.util.find_spec(name)]:
        raise ClnbError(
            f"The course needs {' and '.join(missing)}. Run `pip install {' '.join(missing)}`, "
            "or install clnb with its `lab` extra."
        )
    from jupyterlab.labapp import LabApp

    # In this process, so that the notebooks get this Python, and Ctrl+C reaches the server.
    own = [f"--ServerApp.root_dir={copy}", f"--LabApp.default_url=/lab/tree/{FIRST_LESSON}"]
    LabApp.launch_instance([*own, *options])  # type: ignore[no-untyped-call]
    return 0


def _report(changes: Changes, copy: Path) -> str:
    lines = [f"The course is in {copy}"]
    if changes.added or changes.updated:
        lines += [f"Files added: {len(changes.added)}. Updated: {len(changes.updated)}."]
    for names, text in (
        (changes.held_back, "These keep your edits. To get the course's version, rename one"),
        (changes.damaged, "These are damaged. To get a new copy of one, rename it"),
    ):
        if names:
            lines += [f"{text} and run again:", *(f"  {name}" for name in names)]
    if changes.keeps_old_checker:
        lines += [
            "The folder `course` stays at its old version, and new lessons will not run, until "
            "you rename the edited modules directly in it, or the whole folder."
        ]
    return "\n".join(lines)
