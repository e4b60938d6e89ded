"""A copy of the course that the last release made, with a teacher's and a student's edits.

`released-copy.tar.xz` is what its `clnb lab` wrote, from lessons whose outputs had been cleared.
"""

import os
import tarfile
from pathlib import Path

import nbformat
from course_tools import FOLDER, PATIENT, noted, read, solutions, starters
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell

from clnb.commands.course_copy import copy_course

LESSON = "01-first-kernel.ipynb"
OWN_EXERCISE = """
from course.checker import exercise
from course.trials import Output, floats, limit_accesses, trace_kernel, try_kernel

@exercise
def twice(kernel):
    x = floats(8)
    try_kernel(kernel, Output(2 * x, None, {"Once.": x}), x, global_size=8)
    trace = trace_kernel(kernel, Output(2 * x), x, global_size=8)
    assert trace.counts["global"].writes == 8
    return limit_accesses(trace, "8 elements", "read", 8, "Read less.")
"""
TWICE = """%%clkernel -q
kernel void twice(global float* y, global float* x) { y[get_global_id(0)] = 2 * x[get_global_id(0)]; }"""


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_it_upgrades_with_nothing_lost_and_still_runs(tmp_path):
    with tarfile.open(Path(__file__).with_name("released-copy.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    before, lesson = contents(tmp_path), read(tmp_path / LESSON)
    for name, cell in starters(lesson).items():
        cell.source = solutions(FOLDER / LESSON)[name]
    lesson.cells += [new_code_cell(TWICE), new_code_cell('course.check("twice")')]
    nbformat.write(lesson, tmp_path / LESSON)
    (tmp_path / "course/exercises/mine.py").write_text(OWN_EXERCISE)
    (tmp_path / "notes.md").write_text("Mine.")
    for name in ("course/exercises/first_kernel.py", "solutions/10-llvm-ir.md"):
        (tmp_path / name).write_bytes(before[name] + b"\n# Edited.\n")
    edited = {name: data for name, data in contents(tmp_path).items() if data != before.get(name)}

    changes = copy_course(FOLDER, tmp_path)

    after = contents(tmp_path)
    shipped = {name: data for name, data in contents(FOLDER).items() if "__pycache__" not in name}
    del after[".clnb-course.json"]
    assert after == shipped | edited and len(edited) == 5
    assert sorted(changes.held_back) == [LESSON, "course/exercises/first_kernel.py"]
    NotebookClient(lesson, resources={"metadata": {"path": str(tmp_path)}}, timeout=600).execute(
        env=os.environ | PATIENT
    )
    assert [each["status"] for each in noted(lesson.cells, "verdict")] == ["passed"] * 4
