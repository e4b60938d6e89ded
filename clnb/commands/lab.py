"""`clnb lab`: open the user's copy of the course in JupyterLab."""

from __future__ import annotations

import importlib.util
from collections.abc import Sequence
from pathlib import Path

from clnb.commands.course_copy import RECORD, Changes, copy_course, course_folder
from clnb.errors import ClnbError

FOLDER = "clnb-course"
FIRST_LESSON = "01-first-kernel.ipynb"
_NEEDED = ("jupyterlab", "matplotlib")


def lab(jupyter_options: Sequence[str]) -> int:
    copy = Path.cwd() if Path(RECORD).exists() else Path.cwd() / FOLDER
    try:
        changes = copy_course(course_folder(), copy)
    except OSError as error:
        raise ClnbError(
            f"Cannot copy the course to {error.filename}: {error.strerror}. "
            "Run `clnb lab` in a folder that you can write to."
        ) from None
    print(_report(changes, copy), flush=True)
    if missing := [name for name in _NEEDED if not importlib.util.find_spec(name)]:
        raise ClnbError(
            f"The course needs {' and '.join(missing)}. Run `pip install {' '.join(missing)}`, "
            "or install clnb with its `lab` extra."
        )
    from jupyterlab.labapp import LabApp

    # In this process, so that the notebooks get this Python, and Ctrl+C reaches the server.
    own = [f"--ServerApp.root_dir={copy}", f"--LabApp.default_url=/lab/tree/{FIRST_LESSON}"]
    LabApp.launch_instance([*own, *jupyter_options])  # type: ignore[no-untyped-call]
    return 0


def _report(changes: Changes, copy: Path) -> str:
    lines = [f"The course is in {copy}"]
    if changes.added or changes.updated:
        lines += [f"Files added: {len(changes.added)}. Updated: {len(changes.updated)}."]
    if changes.held_back:
        lines += ["These keep your edits. To get the course's version, rename one and run again:"]
        lines += [f"  {name}" for name in changes.held_back]
    return "\n".join(lines)
