"""Give the user a copy of the course, and keep it current without losing an edit."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from clnb.errors import ClnbError
from clnb.files.atomic import write_atomically

# The digest of each file as the course last had it. A file that still has it is unedited.
RECORD = ".clnb-course.json"

_PACKAGE, _SOLUTIONS = "course/", "solutions/"
_CHECKER_MODULE = re.compile(r"course/\w+\.py")


@dataclass
class Changes:
    """Names of files, relative to the copy."""

    added: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    held_back: list[str] = field(default_factory=list)  # changed by both the user and the course
    damaged: list[str] = field(default_factory=list)  # lessons that Jupyter cannot open
    keeps_old_checker: bool = False


def course_folder() -> Path:
    """A wheel has the course inside the package, and a checkout beside it."""
    package = Path(__file__).parents[1]
    packed = package / "course_files"
    return packed if packed.is_dir() else package.parent / "notebooks"


def is_copy(folder: Path) -> bool:
    """A copy that was handed out may have lost its record, which is a hidden file."""
    return (folder / RECORD).exists() or (folder / "course/verdicts.py").exists()


def copy_course(source: Path, copy: Path) -> Changes:
    """Where all is current, nothing is written, so a read-only copy can be opened."""
    files, before = dict(_files(source)), _read_record(copy / RECORD)
    changes = Changes()
    for name, data in files.items():
        target = copy / name
        content = target.read_bytes() if target.is_file() else None
        present = "" if content is None else _digest(content)
        if not target.exists() and not target.is_symlink():
            changes.added.append(name)
        elif present == _digest(data):
            continue
        elif present == before.get(name):
            changes.updated.append(name)
        elif name.endswith(".ipynb") and not _is_notebook(content):
            changes.damaged.append(name)
        elif _digest(data) != before.get(name) and not name.startswith(_SOLUTIONS):
            changes.held_back.append(name)

    if _withholds_solutions(copy, files, before):
        changes.added = [name for name in changes.added if not name.startswith(_SOLUTIONS)]
    # The package's modules only work together, so it is upgraded as a whole or not at all.
    if any(map(_CHECKER_MODULE.fullmatch, changes.held_back)):
        changes.keeps_old_checker = True
        files = {name: data for name, data in files.items() if not name.startswith(_PACKAGE)}
        changes.added = [name for name in changes.added if name in files]
        changes.updated = [name for name in changes.updated if name in files]

    for name in (*changes.added, *changes.updated):
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(copy / name, files[name])
    record = before | {name: _digest(data) for name, data in files.items()}
    if record != before:
        write_atomically(copy / RECORD, json.dumps(record, indent=1).encode())
    return changes


def _withholds_solutions(copy: Path, files: Mapping[str, bytes], record: Mapping[str, str]) -> bool:
    """Whether a lesson's solutions were taken out, as a teacher does before handing it on."""
    return any(
        not (copy / name).exists()
        and (name in record or (copy / Path(name).with_suffix(".ipynb").name).exists())
        for name in files
        if name.startswith(_SOLUTIONS)
    )


def _is_notebook(content: bytes | None) -> bool:
    try:
        return "cells" in json.loads(content or b"")
    except (TypeError, ValueError):
        return False


def _files(source: Path) -> Iterator[tuple[str, bytes]]:
    """Without what Jupyter and Python leave behind."""
    if not source.is_dir():
        raise ClnbError(f"The course is missing from {source}. Install clnb again.")
    # Lessons come last, or a copy that was cut short would seem to withhold their solutions.
    for path in sorted(source.rglob("*"), key=lambda path: (path.suffix == ".ipynb", path)):
        name = path.relative_to(source)
        if path.is_file() and not any(p.startswith((".", "__pycache__")) for p in name.parts):
            yield name.as_posix(), path.read_bytes()


def _read_record(path: Path) -> dict[str, str]:
    """Without a sound record, every file that differs counts as edited."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError):
        return {}


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
