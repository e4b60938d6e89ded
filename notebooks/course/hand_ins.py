"""Find what the students handed in, so that each gets a row."""

from __future__ import annotations

import os
from pathlib import Path

# What tools leave behind. Some of these hold copies of notebooks.
_LITTER = {
    *(".ipynb_checkpoints", ".virtual_documents", ".git", ".venv", ".Trash"),
    *("__MACOSX", "__pycache__", "Thumbs.db", "desktop.ini"),
}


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
