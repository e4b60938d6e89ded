"""`clnb lab`: the copy of the course, and the server that opens it."""

import json
import os
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import pytest

from clnb.cli import main
from clnb.commands.course_copy import RECORD

LESSON = "01-first-kernel.ipynb"
MINE = '{"cells": ["mine"]}'


@pytest.fixture
def course(tmp_path, monkeypatch):
    """A small course in place of the real one, and a JupyterLab that returns at once."""
    source = tmp_path / "shipped"
    for name in (LESSON, "helpers/draw.py", "helpers/__pycache__/draw.pyc", ".ipynb_checkpoints/x"):
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).write_text("first")
        (source / name).chmod(0o644)
    monkeypatch.setattr("clnb.commands.lab.course_folder", lambda: source)
    monkeypatch.setattr("jupyterlab.labapp.LabApp.launch_instance", lambda argv: None)
    monkeypatch.chdir(tmp_path)
    return source


def copied():
    files = (path for path in Path("clnb-course").rglob("*") if path.is_file())
    return {"/".join(path.parts[1:]): path.read_text() for path in files if path.name != RECORD}


def test_the_copy_is_writable_and_has_no_leftovers(course):
    (course / LESSON).chmod(0o444)
    assert main(["lab"]) == 0
    assert copied() == {LESSON: "first", "helpers/draw.py": "first"}
    assert Path("clnb-course", LESSON).stat().st_mode & 0o200


def test_a_copy_alone_needs_no_jupyterlab(course, monkeypatch):
    monkeypatch.setitem(sys.modules, "jupyterlab", None)
    assert main(["lab", "--copy-only"]) == 0
    assert LESSON in copied()


def test_a_rerun_keeps_edits_and_writes_nothing(course, monkeypatch, capsys):
    main(["lab"])
    Path("clnb-course", LESSON).write_text(MINE)
    capsys.readouterr()
    monkeypatch.delattr("clnb.commands.course_copy.write_atomically")
    assert main(["lab"]) == 0
    assert copied()[LESSON] == MINE
    assert capsys.readouterr().out == f"The course is in {Path.cwd() / 'clnb-course'}\n"


def test_an_upgrade_changes_only_what_is_unedited(course, capsys):
    main(["lab"])
    Path("clnb-course", LESSON).write_text(MINE)
    for version in ("second", "third"):
        for name in (LESSON, "helpers/draw.py", "new.ipynb"):
            (course / name).write_text(version)
        capsys.readouterr()
        assert main(["lab"]) == 0
        assert copied() == {LESSON: MINE, "helpers/draw.py": version, "new.ipynb": version}
        assert capsys.readouterr().out.endswith(f"run again:\n  {LESSON}\n")
    Path("clnb-course", LESSON).rename("clnb-course/old.ipynb")
    main(["lab"])
    assert (copied()[LESSON], copied()["old.ipynb"]) == ("third", MINE)


@pytest.mark.parametrize("record", [None, "", "[1]", "null", '{"01-first-kernel.ipynb": 4}'])
def test_without_a_sound_record_nothing_is_replaced(course, record):
    Path("clnb-course").mkdir()
    Path("clnb-course", LESSON).write_text(MINE)
    if record is not None:
        Path("clnb-course", RECORD).write_text(record)
    assert main(["lab"]) == main(["lab"]) == 0
    assert copied() == {LESSON: MINE, "helpers/draw.py": "first"}


def test_inside_the_copy_no_second_one_is_made(course, monkeypatch):
    main(["lab"])
    monkeypatch.chdir("clnb-course")
    Path(LESSON).unlink()
    assert main(["lab"]) == 0
    assert sorted(os.listdir()) == [RECORD, LESSON, "helpers"]


def add(folder, *names, text="first"):
    for name in names:
        Path(folder, name).parent.mkdir(exist_ok=True)
        Path(folder, name).write_text(text)


@pytest.mark.parametrize("place", ["clnb-course", "clnb-course/helpers"])
def test_nor_in_a_copy_that_has_lost_its_record(course, monkeypatch, place):
    add(course, "course/verdicts.py")
    main(["lab"])
    Path("clnb-course", RECORD).unlink()
    monkeypatch.chdir(place)
    assert main(["lab"]) == 0
    assert len(list(course.parent.rglob("clnb-course"))) == 1


@pytest.mark.parametrize("has_record", [True, False])
@pytest.mark.parametrize("withheld", [["01-first-kernel"], ["01-first-kernel", "02"]])
def test_withheld_solutions_stay_away(course, has_record, withheld):
    add(course, "02.ipynb", "solutions/01-first-kernel.md", "solutions/02.md")
    main(["lab"])
    for name in withheld:
        Path(f"clnb-course/solutions/{name}.md").unlink()
    if not has_record:
        Path("clnb-course", RECORD).unlink()
    before = copied()
    add(course, "03.ipynb", "solutions/03.md")
    assert main(["lab"]) == main(["lab"]) == 0
    assert copied() == before | {"03.ipynb": "first"}


def test_a_new_lesson_brings_its_solutions_where_none_are_withheld(course):
    add(course, "solutions/01-first-kernel.md")
    main(["lab"])
    add(course, "02.ipynb", "solutions/02.md")
    main(["lab"])
    assert "solutions/02.md" in copied()


@pytest.mark.parametrize("text", ["", MINE[:9], "null"])
def test_a_damaged_lesson_is_named_each_time_and_kept(course, capsys, text):
    main(["lab"])
    add("clnb-course", LESSON, text=text)
    for _ in range(2):
        capsys.readouterr()
        assert main(["lab"]) == 0
        assert capsys.readouterr().out.endswith(f"rename it and run again:\n  {LESSON}\n")
    assert copied()[LESSON] == text


def test_an_edited_checker_is_not_mixed_with_a_newer_one(course, capsys):
    add(course, "course/checker.py", "course/trials.py")
    main(["lab"])
    add("clnb-course", "course/checker.py", text="mine")
    before = copied()
    new = ["course/checker.py", "course/trials.py", "course/new.py", "helpers/draw.py"]
    add(course, *new, text="second")
    for _ in range(2):
        capsys.readouterr()
        main(["lab"])
        assert copied() == before | {"helpers/draw.py": "second"}
        assert "stays at its old version" in capsys.readouterr().out
    Path("clnb-course/course/checker.py").rename("clnb-course/mine.py")
    main(["lab"])
    assert copied() == before | dict.fromkeys(new, "second") | {"mine.py": "mine"}


def test_a_place_that_cannot_hold_the_copy(course, capsys):
    Path("clnb-course").write_text("mine")
    assert main(["lab"]) == 1
    assert "in a folder that you can write to" in capsys.readouterr().err
    assert Path("clnb-course").read_text() == "mine"


def test_without_jupyterlab_the_course_is_still_copied(course, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "jupyterlab", None)
    assert main(["lab"]) == 1
    assert "`pip install jupyterlab`" in capsys.readouterr().err
    assert LESSON in copied()


def test_other_commands_do_not_import_jupyter():
    script = "import clnb.cli, sys; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"jupyterlab", "IPython", "vulkan", "llvmlite"}.isdisjoint(modules)


def test_the_server_opens_on_the_first_lesson(tmp_path):
    folder, state = tmp_path / "mes cours 'é'", tmp_path / "jupyter"
    folder.mkdir()
    places = {f"JUPYTER_{each}_DIR": str(state) for each in ("CONFIG", "DATA", "RUNTIME")}
    options = ["--no-browser", "--allow-root", "--ip", "127.0.0.1", "--port=0"]
    command = [sys.executable, "-m", "clnb", "lab", *options]
    server = subprocess.Popen(command, cwd=folder, env=os.environ | places)
    try:
        record = state / f"jpserver-{server.pid}.json"
        while not (record.exists() and record.read_text().endswith("}")):
            assert server.poll() is None
            time.sleep(0.1)
        url, token = (json.loads(record.read_text())[key] for key in ("url", "token"))
        with urllib.request.urlopen(f"{url}?token={token}", timeout=120) as page:
            assert page.url.startswith(f"{url}lab/tree/{LESSON}")
        with urllib.request.urlopen(f"{url}files/{LESSON}?token={token}", timeout=120) as lesson:
            assert lesson.read() == (Path(__file__).parents[1] / "notebooks" / LESSON).read_bytes()
    finally:
        server.terminate()
        server.wait()
    assert (folder / "clnb-course" / LESSON).exists()
