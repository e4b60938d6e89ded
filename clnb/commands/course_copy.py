"""Give the user a copy of the course, and keep it current without losing an edit."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from clnb.errors import ClnbError
from clnb.files.atomic import write_atomically

# The digest of each file as the course last had it. A file that still has it is unedited.
RECORD = ".clnb-course.json"


@dataclass
class Changes:
    """Names of files, relative to the copy."""

    added: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    held_back: list[str] = field(default_factory=list)  # changed by both the user and the course


def course_folder() -> Path:
    """A wheel has the course inside the package, and a checkout beside it."""
    package = Path(__file__).parents[1]
    packed = package / "course_files"
    return packed if packed.is_dir() else package.parent / "notebooks"


def copy_course(source: Path, copy: Path) -> Changes:
    """Where all is current, nothing is written, so a read-only copy can be opened."""
    changes, before = Changes(), _read_record(copy / RECORD)
    record = dict(before)
    for name, data in _files(source):
        target = copy / name
        record[name] = _digest(data)
        present = _digest(target.read_bytes()) if target.is_file() else ""
        if not target.exists() and not target.is_symlink():
            target.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(target, data)
            changes.added.append(name)
        elif record[name] in (present, before.get(name)):
            continue
        elif present == before.get(name):
            write_atomically(target, data)
            changes.updated.append(name)
        else:
            changes.held_back.append(name)
    if record != before:
        write_atomically(copy / RECORD, json.dumps(record, indent=1).encode())
    return changes


def _files(source: Path) -> Iterator[tuple[str, bytes]]:
    """Without what Jupyter and Python leave behind."""
    if not source.is_dir():
        raise ClnbError(f"The course is missing from {source}. Install clnb again.")
    for path in sorted(source.rglob("*")):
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
