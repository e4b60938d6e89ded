"""Grade students' copies of a lesson. This runs their code, with your rights."""

from __future__ import annotations

import argparse
import csv
import io
import os
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

import clnb
from course.checker import all_exercises, find_exercise
from course.hand_ins import find_hand_ins, is_notebook, why_not_a_notebook
from course.submissions import Submission, exercises_of, run_submission

_LONGEST_FIELD = 2000
_SOURCE_SUFFIXES = {".ipynb", ".py", ".md", ".c", ".cl", ".h", ".hpp", ".inc", ".ll"}


def printable(text: str) -> str:
    """A student chose this text, so it may hold line breaks or a terminal's control codes."""
    return "".join(each if each.isprintable() else " " for each in text[:_LONGEST_FIELD])


def as_text(field: str) -> str:
    """A spreadsheet would run a field that starts like a formula."""
    field = printable(field)
    return f"'{field}" if field.lstrip().startswith(("=", "+", "-", "@")) else field


def with_hidden_ones(names: Sequence[str]) -> list[str]:
    """These exercises, then the hidden ones that judge the same answers."""
    answers = {find_exercise(name).answer for name in names}
    found = all_exercises().items()
    hidden = [name for name, each in found if each.hidden and each.answer in answers]
    return list(dict.fromkeys([*names, *hidden]))


def _points(names: Iterable[str]) -> str:
    return f"{sum(find_exercise(name).points for name in names):g}"


def _row(name: Path, result: Submission, exercises: Sequence[str]) -> list[str]:
    statuses = [result.statuses.get(each, "not run") for each in exercises]
    score = _points(each for each in exercises if result.statuses.get(each) == "passed")
    return [name.as_posix(), score, _points(exercises), *statuses, " ".join(result.notes)]


def _grade(path: Path, exercises: Sequence[str], options: argparse.Namespace) -> Submission:
    if not is_notebook(path):
        return Submission(notes=[why_not_a_notebook(path)])
    limits = options.cell_seconds, options.notebook_seconds
    try:
        return run_submission(path, exercises, *limits, options.lesson.parent)
    except Exception as error:  # whatever one notebook does to nbclient, the rest go on
        return Submission(notes=[f"It could not be run: {error!r}"])


def _check_csv(path: Path, inputs: Sequence[Path]) -> None:
    """Before the grading, which may take an hour."""
    target = Path(os.path.realpath(path))
    if target.is_dir():
        raise ValueError(f"Cannot write {path}: it is a folder. Name a file.")
    if _is_device(path):
        return
    if not target.parent.is_dir():
        raise ValueError(f"Cannot write {path}: its folder does not exist.")
    if not os.access(target.parent, os.W_OK):
        raise ValueError(f"Cannot write {path}: you may not write to its folder.")
    if target.exists() and any(os.path.exists(each) and target.samefile(each) for each in inputs):
        raise ValueError(f"{path} is the lesson, or was handed in; name another file to write.")
    if target.exists() and target.suffix.lower() in _SOURCE_SUFFIXES:
        raise ValueError(f"{path} is a source file; name another file to write.")


def _is_device(path: Path) -> bool:
    """Such as /dev/stdout, which must not be replaced."""
    return path.exists() and not path.is_file()


def _write(path: Path, data: bytes) -> None:
    """The old file stays until the new one is whole."""
    if _is_device(path):
        path.write_bytes(data)
        return
    target = Path(os.path.realpath(path))
    partial = target.with_name(f".marks-{os.getpid()}.tmp")
    try:
        with partial.open("xb") as file:
            if target.exists():  # marks may be private
                shutil.copymode(target, partial)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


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
    try:
        exercises = with_hidden_ones(exercises)
    except ValueError as error:
        parser.error(str(error))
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
            _write(options.csv, _csv(rows))
        except OSError as error:
            parser.exit(1, f"Cannot write {options.csv}: {error.strerror}.\n")


if __name__ == "__main__":
    main()
