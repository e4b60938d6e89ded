"""Grade students' copies of a lesson. This runs their code, with your rights."""

from __future__ import annotations

import argparse
import csv
import io
import os
from collections.abc import Sequence
from pathlib import Path

import clnb
from clnb.files.atomic import is_special, write_atomically
from clnb.saved.outputs import check_outputs
from course.checker import all_exercises
from course.hand_ins import find_hand_ins, is_notebook, why_not_a_notebook
from course.submissions import Submission, exercises_of, run_submission

_LONGEST_FIELD = 2000


def printable(text: str) -> str:
    """A student chose this text, so it may hold line breaks or a terminal's control codes."""
    return "".join(each if each.isprintable() else " " for each in text[:_LONGEST_FIELD])


def as_text(field: str) -> str:
    """A spreadsheet would run a field that starts like a formula."""
    field = printable(field)
    return f"'{field}" if field.lstrip().startswith(("=", "+", "-", "@")) else field


def _row(name: Path, result: Submission, exercises: Sequence[str]) -> list[str]:
    statuses = [result.statuses.get(each, "not run") for each in exercises]
    score = statuses.count("passed")
    return [name.as_posix(), str(score), str(len(exercises)), *statuses, " ".join(result.notes)]


def _grade(path: Path, exercises: Sequence[str], options: argparse.Namespace) -> Submission:
    if not is_notebook(path):
        return Submission(notes=[why_not_a_notebook(path)])
    try:
        return run_submission(path, exercises, options.cell_seconds, options.notebook_seconds)
    except Exception as error:  # whatever one notebook does to nbclient, the rest go on
        return Submission(notes=[f"It could not be run: {error!r}"])


def _check_csv(path: Path, inputs: Sequence[Path]) -> None:
    """Before the grading, which may take an hour."""
    check_outputs([path], inputs)
    if not is_special(path) and not os.access(path.resolve().parent, os.W_OK):
        raise clnb.ClnbError(f"Cannot write {path}: you may not write to its folder.")


def _csv(rows: Sequence[Sequence[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(map(as_text, row) for row in rows)
    # The byte-order mark tells a spreadsheet that names are in UTF-8.
    return text.getvalue().encode("utf-8-sig")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m course.grade", description=__doc__)
    parser.add_argument("lesson", type=Path, help="your own copy, which names the exercises")
    parser.add_argument("folder", type=Path, help="the students' notebooks, at any depth")
    parser.add_argument("--csv", type=Path, help="also write this file")
    parser.add_argument("--cell-seconds", type=int, default=60, help="for each cell (60)")
    parser.add_argument("--notebook-seconds", type=int, default=600, help="for each student (600)")
    return parser


def main(arguments: Sequence[str] | None = None) -> None:
    parser = _parser()
    options = parser.parse_args(arguments)
    try:
        exercises = exercises_of(options.lesson)
        names = find_hand_ins(options.folder) if options.folder.is_dir() else []
        paths = [options.folder / name for name in names]
        if options.csv:
            _check_csv(options.csv, [options.lesson, *paths])
        clnb.devices()  # with no device, every answer would look wrong
    except (OSError, ValueError, clnb.ClnbError) as error:
        parser.error(str(error))
    if min(options.cell_seconds, options.notebook_seconds) < 1:
        parser.error("a time limit must be at least 1 second")
    if not exercises:
        parser.error(f'{options.lesson} has no cell of the form course.check("name")')
    if unknown := [name for name in exercises if name not in all_exercises()]:
        parser.error(f"course/exercises/ has no exercise {', '.join(unknown)}")
    if not any(map(is_notebook, paths)):
        parser.error(f"there is no notebook in {options.folder}")

    header = ["notebook", "score", "out of", *exercises, "notes"]
    widths = [max(len(header[0]), *(len(str(name)) for name in names)), 5, 6]
    widths += [max(len(name), len("not started")) for name in exercises]
    rows = []

    def report(row: list[str]) -> None:
        rows.append(row)
        fields = (printable(each).ljust(width) for each, width in zip(row, widths, strict=False))
        print("  ".join(fields).rstrip(), flush=True)

    report(header)
    for name, path in zip(names, paths, strict=True):
        report(_row(name, _grade(path, exercises, options), exercises))
    if options.csv:
        try:
            write_atomically(options.csv, _csv(rows))
        except clnb.ClnbError as error:
            parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
