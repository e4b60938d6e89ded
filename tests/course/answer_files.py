"""Answers to the exercises, as text, and a way to judge them with no notebook."""

import re
import struct
import warnings
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from course_tools import FOLDER, LESSONS, read, solutions, starters
from llvmlite import ir

import clnb

SOLUTIONS = {name: text for lesson in LESSONS for name, text in solutions(lesson).items()}
_BLANK = re.compile(r"(?m)^ *(//|;) Your code here\.")


class Entry(NamedTuple):
    exercise: str
    title: str
    hint: str  # words that its hint must hold, from a first line that starts with `--`
    text: str

    @property
    def id(self):
        return f"{self.exercise}: {self.title}"

    @property
    def cell(self):
        """The text is a whole cell, a kernel's body, or lines `old => new` for the solution."""
        starter = _starters()[self.exercise]
        if re.search(r"(?m) =>( |$)", self.text):
            cell = SOLUTIONS[self.exercise]
            for line in self.text.splitlines():
                old, new = (each.strip() for each in line.split("=>"))
                assert old in cell, (self.id, old)
                cell = cell.replace(old, new)
            return cell
        if self.text.startswith("%%") or not _BLANK.search(starter):
            return self.text
        return _BLANK.sub(lambda _: self.text, starter)


def read_files(kind):
    """The text of all the files in `answers/` whose names start with this word."""
    files = sorted(Path(__file__).parent.glob(f"answers/{kind}*.txt"))
    return "\n".join(each.read_text(encoding="utf-8") for each in files)


def read_entries(kind):
    """Each starts with a line `== exercise: title`."""
    parts = re.split(r"(?m)^== (\w+): (.*)\n(?:-- (.*)\n)?", read_files(kind))[1:]
    rows = zip(parts[::4], parts[1::4], parts[2::4], parts[3::4], strict=True)
    return [
        Entry(exercise, title, hint or "", body.strip()) for exercise, title, hint, body in rows
    ]


@cache
def _starters():
    return {name: cell.source for each in LESSONS for name, cell in starters(read(each)).items()}


@cache
def _given_names():
    """What the lessons have defined by the time that they come to their exercises."""
    names = {"np": np, "struct": struct, "ir": ir, "clnb": clnb, "print": lambda *_: None}
    cells = read(FOLDER / "10-llvm-ir.ipynb").cells
    exec(next(cell.source for cell in cells if "def elementwise" in cell.source), names)
    return names


def define(name, cell):
    """What running the cell would bind to the name."""
    if not cell.startswith("%%"):
        names = dict(_given_names())
        exec(compile(cell, "answer", "exec"), names)
        return names[name]
    line, source = cell.split("\n", 1)
    language = "llvm" if "--lang llvm" in line else "opencl"
    target = "android" if "--target android" in line else None
    options = re.sub(r"%%clkernel|-q\b|--lang llvm|--target android", "", line)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", clnb.CompilerWarning)
        return clnb.compile(source, options, language=language, target=target)[name]
