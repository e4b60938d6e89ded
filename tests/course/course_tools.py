"""What the course's tests share: its files, and a way to run a notebook."""

import os
import re
from pathlib import Path

import nbformat
from course.solutions import read_solutions
from course.submissions import CHECK_CELL
from nbclient import NotebookClient

FOLDER = Path(__file__).parents[2] / "notebooks"
LESSONS = sorted(FOLDER.glob("*.ipynb"))
PATIENT = {"COURSE_SECONDS": "600"}  # a busy machine must not fail a right answer


def read(lesson):
    return nbformat.read(lesson, 4)


def starters(notebook):
    """Each exercise's cell, which stands just before its check."""
    pairs = zip(notebook.cells, notebook.cells[1:], strict=False)
    return {
        match[1]: cell for cell, check in pairs if (match := CHECK_CELL.fullmatch(check.source))
    }


def solutions(lesson):
    """The text that replaces each exercise's cell."""
    sections = read_solutions(FOLDER / "solutions" / f"{lesson.stem}.md")
    return {name: re.search(r"(?s)```\w+\n(.*?)\n```", text)[1] for name, text in sections.items()}


def run(notebook, env=os.environ):
    """Any cell that raises, raises here."""
    place = {"metadata": {"path": str(FOLDER)}}
    NotebookClient(notebook, resources=place, timeout=600).execute(env=env | PATIENT)


def outputs(cells):
    return [output for cell in cells for output in cell.get("outputs", ())]


def noted(cells, key):
    """What the course's own displays say of themselves in their metadata."""
    return [each.metadata[key] for each in outputs(cells) if key in each.get("metadata", ())]
