"""A teacher's own assignment, marked by our grader, by nbgrader and by otter-grader.

The recipes for the other two are those of docs/course.md. `CLNB_TEST_STUDENTS=30` is a full class.
"""

import csv
import json
import os
import random
import re
import shutil
import subprocess
import sys

import nbformat
import pytest
from course_tools import FOLDER, PATIENT
from nbformat.v4 import new_code_cell, new_notebook, new_raw_cell

from clnb.files.cache_folder import cache_folder

STUDENTS = int(os.environ.get("CLNB_TEST_STUDENTS", "9"))  # one for each kind of answer
# Apart from this environment, where their extensions would change JupyterLab.
GRADERS = """nbgrader==0.9.6 otter-grader==7.0.0 alembic annotated-types dill docutils fica==0.4.1
ipylab jupytext mdit-py-plugins pandas pydantic==2.14.4 pydantic-core==2.50.5 python-frontmatter
python-on-whales rapidfuzz sqlalchemy typing-inspection wrapt"""

MANUAL = (FOLDER.parent / "docs/course.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"(?s)```\w+\n(.*?)\n```", MANUAL)


def block(words):
    (found,) = (each for each in BLOCKS if words in each)
    return found


PREAMBLE = "import course\n%load_ext clnb"
CUBE = block("# BEGIN SOLUTION\n    size_t")
HEAD, BODY = re.fullmatch(r"(?s)(.*\{\n).*?SOLUTION\n(.*)    # END.*", CUBE).groups()
RIGHT = HEAD + BODY + "}"
READS = "def global_reads(n, tile):\n    return 2 * n**3 // tile"
# The cell, and its points: 2 for `cube`, and 3 for the hidden `cube_of_large_values`.
CUBES = {
    "right": (RIGHT, 5),
    "with a header": (HEAD.replace("kernel void", '#include "mine.h"\nkernel void') + "CUBE }", 5),
    "with a warning": (RIGHT.replace("    y[i]", "#warning mine\n    y[i]"), 5),
    "only for small values": (RIGHT.replace("y[i] =", "y[i] = fabs(x[i]) > 99 ? 0 :"), 2),
    "wrong": (RIGHT.replace(" * x[i];", ";"), 0),
    "with a syntax error": (RIGHT.replace(";", "", 1), 0),
    "misspelt": (RIGHT.replace("cube", "kube"), 0),
    "with an overrun": (RIGHT.replace("y[i]", "y[i + 1]"), 0),
    "untouched": (None, 0),
}
FORMULAS = {
    "right": (READS, 1),
    "wrong": (READS.replace("2 *", ""), 0),
    "raising": (READS.replace("tile)", "size)"), 0),
    "untouched": (None, 0),
}
LAST_CELLS = ["", "cube = 2**3", "raise ValueError"]


@pytest.fixture(scope="module")
def command():
    folder = cache_folder() / "test-graders"
    marker = folder / "complete"
    if not marker.exists() or marker.read_text() != GRADERS:
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--upgrade"]
        subprocess.run([*install, "--target", folder, *GRADERS.split()], check=True)
        marker.write_text(GRADERS)
    paths = [str(folder), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | PATIENT | {"PYTHONPATH": os.pathsep.join(paths)}
    environment["PATH"] += f"{os.pathsep}{folder / 'bin'}"
    del environment["CLNB_NO_CACHE"]  # the class hands in the same few kernels

    def run(place, line):
        """A line as the manual has it."""
        words = line.removeprefix("python -m ").split()
        done = subprocess.run(
            [sys.executable, "-m", *words],
            cwd=place,
            env=environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, (done.stdout + done.stderr)[-3000:]

    return run


def assignment(folder, cells):
    shutil.copytree(FOLDER / "course", folder / "course", ignore=lambda *_: ["__pycache__"])
    (folder / "course/exercises/cubes.py").write_text(block("def cube(kernel)"))
    (folder / "course/exercises/marks.py").write_text(block("def cube_of_large_values"))
    kernel = {"name": "python3", "language": "python", "display_name": "Python 3"}
    nbformat.write(
        new_notebook(cells=cells, metadata={"kernelspec": kernel}), folder / "work.ipynb"
    )


def for_nbgrader(name, source, points=None):
    is_test = points is not None
    kind = {"grade": is_test, "solution": not is_test, "locked": is_test, "task": False}
    kind |= {"points": points} if is_test else {}
    return new_code_cell(source, metadata={"nbgrader": {"schema_version": 3, "grade_id": name, **kind}})  # fmt: skip


def rows(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


@pytest.fixture(scope="module")
def handed_in(tmp_path_factory, command):
    """The class's folder, and the marks that are due."""
    root = tmp_path_factory.mktemp("class")
    formula = (
        READS.replace("    return", "    # BEGIN SOLUTION\n    return") + "\n    # END SOLUTION"
    )
    cells = [
        new_code_cell(PREAMBLE),
        for_nbgrader("cube", CUBE),
        for_nbgrader("visible", 'course.require("cube")', 2),
        for_nbgrader("hidden", block("BEGIN HIDDEN TESTS"), 3),
        for_nbgrader("formula", formula),
        for_nbgrader("reads", 'course.require("global_reads")', 1),
    ]
    assignment(root / "source/cubes", cells)
    (root / "nbgrader_config.py").write_text(block("c.CourseDirectory"))
    command(root, "nbgrader generate_assignment cubes")

    chance, due = random.Random(0), {}
    for number in range(STUDENTS):
        folder = root / f"submitted/student{number:02}/cubes"
        shutil.copytree(root / "release/cubes", folder)
        (folder / "mine.h").write_text(f"#define CUBE {' '.join(BODY.split())}")
        notebook = nbformat.read(folder / "work.ipynb", 4)
        answers = list(CUBES.values())[number % len(CUBES)], chance.choice(list(FORMULAS.values()))
        for cell, (source, _) in zip(notebook.cells[1::3], answers, strict=True):
            cell.source = source or cell.source
        notebook.cells.append(new_code_cell(LAST_CELLS[number // len(CUBES) % len(LAST_CELLS)]))
        nbformat.write(notebook, folder / "work.ipynb")
        due[folder.parent.name] = sum(points for _, points in answers)
    return root, due


def test_nbgrader_releases_no_solution_and_no_hidden_case(handed_in):
    release = handed_in[0] / "release/cubes"
    text = (release / "work.ipynb").read_text()
    assert "x[i]" not in text and "large" not in text
    assert {"cubes.py"} == {"cubes.py", "marks.py"} & set(os.listdir(release / "course/exercises"))


def test_our_grader_marks_a_class(handed_in, command):
    root, due = handed_in
    folders = f"work.ipynb {root / 'submitted'} --csv {root / 'ours.csv'}"
    command(root / "source/cubes", f"python -m course.grade {folders} --cell-seconds 600")
    marks = rows(root / "ours.csv")
    assert {row["notebook"].split("/")[0]: int(row["score"]) for row in marks} == due
    assert {row["out of"] for row in marks} == {"6"}
    by_kind = dict(zip(CUBES, marks, strict=False))
    assert by_kind["untouched"]["cube"] == "not started"
    assert by_kind["with a syntax error"]["cube"] == "not yet"
    assert "expected ';'" in by_kind["with a syntax error"]["notes"]


def test_nbgrader_marks_the_same_class(handed_in, command):
    root, due = handed_in
    command(root, "nbgrader autograde cubes --Execute.timeout=600")
    command(root, "nbgrader export")
    assert {row["student_id"]: float(row["score"]) for row in rows(root / "grades.csv")} == due


def test_otter_takes_the_solution_out_and_marks_an_answer(tmp_path, command):
    cells = [
        new_raw_cell(block("# ASSIGNMENT CONFIG")),
        new_code_cell(PREAMBLE),
        new_raw_cell("# BEGIN QUESTION\nname: cube\npoints: 2"),
        *(new_raw_cell("# BEGIN SOLUTION"), new_code_cell(CUBE), new_raw_cell("# END SOLUTION")),
        new_raw_cell("# BEGIN TESTS"),
        new_code_cell(block("assert course.require")),
        *(new_raw_cell("# END TESTS"), new_raw_cell("# END QUESTION")),
    ]
    assignment(tmp_path, cells)
    command(tmp_path, "otter assign work.ipynb dist --no-run-tests")
    student = tmp_path / "dist/student/work.ipynb"
    assert "x[i]" not in student.read_text()
    (grader,) = tmp_path.glob("dist/autograder/*.zip")
    for kind, points in (("right", 2), ("with a syntax error", 0)):
        notebook = nbformat.read(student, 4)
        next(c for c in notebook.cells if c.source.startswith("%%")).source = CUBES[kind][0]
        nbformat.write(notebook, student)
        command(tmp_path, f"otter run -a {grader} {student}")
        tests = json.loads((tmp_path / "results.json").read_text())["tests"]
        assert sum(each.get("score", 0) for each in tests) == points
