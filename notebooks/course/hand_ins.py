"""What the students handed in: a row for each, and the files that go with a notebook."""

from __future__ import annotations

import itertools
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

# What tools leave behind. Some of these hold copies of notebooks.
_LITTER = {
    *(".ipynb_checkpoints", ".virtual_documents", ".git", ".venv", ".Trash"),
    *("__MACOSX", "__pycache__", "Thumbs.db", "desktop.ini"),
}
# The checker is the teacher's, and the solutions are not the student's.
_NEVER_COPIED = {*_LITTER, "course", "course.py", "solutions"}
_MOST_FILES, _MOST_BYTES = 2000, 200_000_000


def is_notebook(path: Path) -> bool:
    return path.suffix.lower() == ".ipynb" and os.path.isfile(path)


def find_hand_ins(folder: Path) -> list[Path]:
    """Every notebook at any depth, and whatever stands where a student's notebook should."""
    return [path.relative_to(folder) for path in _search(folder, ())]


def _search(folder: Path, above: tuple[str, ...]) -> list[Path]:
    real = os.path.realpath(folder)
    names = (name for name in os.listdir(folder) if name not in _LITTER and name[:2] != "._")
    entries = [folder / name for name in sorted(names)]
    # A folder with a notebook is one student's, and the rest of it is their data.
    is_one_students = bool(above) and any(map(is_notebook, entries))
    found = []
    for path in entries:
        if os.path.realpath(path) in (*above, real):  # a link that leads back up
            continue
        try:
            inside = _search(path, (*above, real)) if path.is_dir() else []
        except OSError:
            found.append(path)
            continue
        is_data = is_one_students or path.name.startswith(".") or path.suffix.lower() == ".csv"
        if any(map(is_notebook, inside)):
            found += inside
        elif path.suffix.lower() == ".ipynb" or not is_data:
            found.append(path)
    return found


def why_not_a_notebook(path: Path) -> str:
    if not os.access(path, os.R_OK):
        return "It cannot be opened: it is a broken link, or you may not read it."
    if path.is_dir():
        return "This folder holds no notebook."
    return "It is not an .ipynb file. Unpack or rename it, and grade again."


def copy_files_beside(folder: Path, destination: Path) -> bool:
    """Copy a notebook's headers and data. False if there was too much to copy it all."""
    files = list(itertools.islice(_files_beside(folder), _MOST_FILES + 1))
    is_whole, bytes_left = len(files) <= _MOST_FILES, _MOST_BYTES
    for path in sorted(files[:_MOST_FILES], key=os.path.getsize):  # headers are small
        bytes_left -= os.path.getsize(path)
        if bytes_left < 0:
            return False
        copy = destination / path.relative_to(folder)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    return is_whole


def _files_beside(folder: Path) -> Iterator[Path]:
    """The nearest come first. A folder with a notebook in it is someone else's."""
    folders = [folder]
    for each in folders:  # the list grows
        with suppress(OSError):
            entries = [path for path in sorted(each.iterdir()) if path.name not in _NEVER_COPIED]
            if each != folder and any(map(is_notebook, entries)):
                continue
            for path in entries:
                if path.is_dir() and not path.is_symlink() and not path.name.startswith("."):
                    folders.append(path)
                elif path.is_file() and not is_notebook(path) and os.access(path, os.R_OK):
                    yield path
