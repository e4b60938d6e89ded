"""Refuse an output's name where writing it would lose something of the user's."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from clnb.errors import ClnbError
from clnb.export.c_text import is_unedited
from clnb.files.atomic import is_special
from clnb.files.text_files import read_bytes

# A file with one of these is someone's work, unless it is a header or a host as clnb wrote it.
_SOURCE_SUFFIXES = {
    *(".cl", ".ocl", ".clh", ".clcpp", ".h", ".hpp", ".inc", ".c", ".cpp", ".cu", ".ll", ".bc"),
    *(".ipynb", ".py", ".md"),
}


def check_outputs(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    """No output may replace an input, a source file, or another output."""
    for index, path in enumerate(outputs):
        target = Path(os.path.realpath(path))
        if os.path.isdir(target):
            raise ClnbError(f"Cannot write {path}: it is a folder. Name a file.")
        if is_special(path):
            continue
        if not os.path.isdir(target.parent):
            raise ClnbError(f"Cannot write {path}: its folder does not exist.")
        if any(is_same_file(path, each) for each in outputs[:index]):
            raise ClnbError(f"{path} is named for two outputs; give each a file of its own.")
        if not os.path.exists(target):
            continue
        if any(is_same_file(path, each) for each in inputs):
            raise ClnbError(f"{path} is the input, or part of it; name another file to write.")
        is_source = target.suffix.lower() in _SOURCE_SUFFIXES and os.path.getsize(target)
        if is_source and not is_unedited(read_bytes(target, str(path))):
            raise ClnbError(f"{path} is a source file; name another file to write.")


def is_same_file(one: Path, other: Path) -> bool:
    """Through any links, and whether or not they exist yet."""
    with suppress(OSError):
        return one.samefile(other)
    return os.path.normcase(os.path.realpath(one)) == os.path.normcase(os.path.realpath(other))
