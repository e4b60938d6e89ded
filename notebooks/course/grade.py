"""Grade students' copies of a lesson. This runs their code, with your rights."""

from __future__ import annotations

import argparse
import csv
import os
from collections.abc import Sequence
from pathlib import Path

import clnb
from course.checker import all_exercises
from course.submissions import Submission, exercises_of, run_submission

_LONGEST_FIELD = 2000


def printable(text: str) -> str:
    """A student chose this text, so it may hold line breaks or a terminal's control codes."""
    return "".join(each if each.isprintable() else " " for each in text[:_LONGEST_FIELD])


def as_text(field: str) -> str:
    """A spreadsheet would run a field that starts like a formula."""
    field = printable(field)
    return f"'{field}" if field.lstrip().startswith(("=", "+", "-", "@")) else field


def find_notebooks(folder: Path) -> list[Path]:
    """At any depth, but not in hidden folders, where Jupyter keeps its checkpoints."""
    found = (path.relative_to(folder) for path in folder.rglob("*.ipynb") if path.is_file())
    return sorted(path for path in found if not any(part[0] == "." for part in path.parts))


def _row(name: Path, result: Submission, exercises: Sequence[str]) -> list[str]:
    statuses = [result.statuses.get(each, "not run") for each in exercises]
    score = statuses.count("passed")
    return [name.as_posix(), str(score), str(len(exercises)), *statuses, " ".join(result.notes)]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m course.grade", description=__doc__)
    parser.add_argument("lesson", type=Path, help="your own copy, which names the exercises")
    parser.add_argument("folder", type=Path, help="the students' notebooks, at any depth")
    parser.add_argument("--csv", type=Path, default=os.devnull, help="also write this file")
    parser.add_argument("--cell-seconds", type=int, default=60, help="for each cell (60)")
    parser.add_argument("--notebook-seconds", type=int, default=600, help="for each student (600)")
    return parser


def main(arguments: Sequence[str] | None = None) -> None:
    parser = _parser()
    options = parser.parse_args(arguments)
    try:
        exercises = exercises_of(options.lesson)
        clnb.devices()  # with no device, every answer would look wrong
    except (OSError, ValueError, clnb.ClnbError) as error:
        parser.error(str(error))
    if min(options.cell_seconds, options.notebook_seconds) < 1:
        parser.error("a time limit must be at least 1 second")
    if not exercises:
        parser.error(f'{options.lesson} has no cell of the form course.check("name")')
    if unknown := [name for name in exercises if name not in all_exercises()]:
        parser.error(f"course/exercises/ has no exercise {', '.join(unknown)}")
    if not (names := find_notebooks(options.folder)):
        parser.error(f"there is no notebook in {options.folder}")

    header = ["notebook", "score", "out of", *exercises, "notes"]
    widths = [max(len(header[0]), *(len(str(name)) for name in names)), 5, 6]
    widths += [max(len(name), len("not started")) for name in exercises]
    # The byte-order mark tells a spreadsheet that names are in UTF-8.
    with options.csv.open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)

        def report(row: list[str]) -> None:
            writer.writerow(map(as_text, row))
            file.flush()
            fields = (
                printable(each).ljust(width) for each, width in zip(row, widths, strict=False)
            )
            print("  ".join(fields).rstrip(), flush=True)

        report(header)
        for name in names:
            limits = options.cell_seconds, options.notebook_seconds
            try:
                result = run_submission(options.folder / name, exercises, *limits)
            except Exception as error:  # whatever one notebook does to nbclient, the rest go on
                result = Submission(notes=[f"It could not be run: {error!r}"])
            report(_row(name, result, exercises))


if __name__ == "__main__":
    main()
