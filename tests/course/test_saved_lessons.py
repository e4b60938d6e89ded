"""The lessons as files: they agree with their solutions, and read well with no Python running."""

import re

import nbformat
import pytest
from course.checker import all_exercises
from course.exercises.address_spaces import QUIZ
from course.exercises.arguments import SHADE
from course.exercises.shipping import BLEND, RELEASE_1
from course.refresh import code_digest, refresh
from course.submissions import exercises_of
from course_tools import FOLDER, LESSONS, noted, outputs, read, solutions, starters

each_lesson = pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)


def test_every_exercise_is_in_exactly_one_lesson():
    names = [name for lesson in LESSONS for name in exercises_of(lesson)]
    assert sorted(names) == sorted(all_exercises())
    assert {path.stem for path in FOLDER.glob("solutions/*.md")} == {path.stem for path in LESSONS}


def frame(code):
    """What a student is given and must keep: options, types, and the head of the definition."""
    heads = re.findall(r"(?m)^%%.*|^typedef.*|^def .*|^(?:define spir_)?kernel void[^{]*", code)
    return [sorted(re.findall(r"[^\s,()]+", head)) for head in heads]  # one reorders parameters


@each_lesson
def test_solutions_fit_their_starters(lesson):
    cells, solved = starters(read(lesson)), solutions(lesson)
    assert list(cells) == list(solved) and len(cells) >= 2
    for name, cell in cells.items():
        assert cell.metadata.tags == ["exercise"]
        assert frame(cell.source) == frame(solved[name])


@pytest.mark.parametrize(
    ("number", "source"), [(3, SHADE), (5, QUIZ), (15, BLEND), (15, RELEASE_1)]
)
def test_a_quiz_shows_the_kernel_that_it_is_judged_by(number, source):
    text = "\n".join(cell.source for cell in read(LESSONS[number - 1]).cells)
    assert re.search(r"kernel void .*?\)", source, re.DOTALL)[0] in text


@each_lesson
def test_the_saved_outputs_are_those_of_the_saved_code(lesson):
    notebook = read(lesson)
    nbformat.validate(notebook)
    assert notebook.metadata.code_digest == code_digest(notebook), "run python -m course.refresh"
    assert [each["exercise"] for each in noted(notebook.cells, "verdict")] == exercises_of(lesson)


@each_lesson
def test_it_has_a_goal_and_pictures_and_nothing_of_the_machine(lesson):
    notebook = read(lesson)
    assert "**Goal.**" in notebook.cells[0].source
    assert any("image/png" in each.get("data", ()) for each in outputs(notebook.cells))
    assert not any(each.output_type == "error" for each in outputs(notebook.cells))
    text = lesson.read_text(encoding="utf-8")
    assert "vnd.jupyter.widget" not in text
    assert not re.search(r"[\s\"'(]/(home|root|tmp|opt|usr|Users)/|site-packages", text)


def test_the_course_is_small():
    assert sum(path.stat().st_size for path in LESSONS) < 5_000_000


def test_links_lead_somewhere_and_reach_every_lesson():
    def links(text):
        return re.findall(r"\]\(([\w./-]+)\)", text)

    index = links((FOLDER / "README.md").read_text(encoding="utf-8"))
    assert [link for link in index if link.endswith(".ipynb")] == [path.name for path in LESSONS]
    for lesson, following in zip(LESSONS, [*LESSONS[1:], None], strict=True):
        found = links("\n".join(c.source for c in read(lesson).cells if c.cell_type == "markdown"))
        assert all((FOLDER / link).exists() for link in found + index)
        assert following is None or found[-1] == following.name


def test_refresh_saves_a_widget_as_its_static_copy(tmp_path):
    sources = "%load_ext clnb", "%%clkernel\nkernel void one(global int* x) { *x = 1; }"
    path = tmp_path / "lesson.ipynb"
    nbformat.write(
        nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources))), path
    )
    refresh(path)
    notebook = read(path)
    assert {kind for each in outputs(notebook.cells) for kind in each.data} == {"text/html"}
    assert "Descriptor map" in outputs(notebook.cells)[-1].data["text/html"]
    assert "widgets" not in notebook.metadata
    assert notebook.metadata.code_digest == code_digest(notebook)
