"""A wheel, built by way of the source distribution, works away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest

ROOT = Path(__file__).parents[1]


def build(project, kind, output):
    command = [sys.executable, "-m", "hatchling", "build", "-t", kind, "-d", output]
    subprocess.run(command, cwd=project, check=True)
    (built,) = output.iterdir()
    shutil.unpack_archive(built, output / "files", "zip" if kind == "wheel" else None)
    return output / "files"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    (source,) = build(ROOT, "sdist", tmp_path_factory.mktemp("sdist")).iterdir()
    return build(source, "wheel", tmp_path_factory.mktemp("wheel"))


@pytest.fixture
def python(installed, tmp_path, monkeypatch):
    """Runs this Python in an empty folder, where `clnb` is the wheel's."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(installed))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")

    def run(*arguments):
        return subprocess.check_output([sys.executable, *arguments], text=True)

    assert Path(run("-c", "import clnb; print(clnb.__file__)")).is_relative_to(installed)
    return run


def files(folder):
    names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {n for n in names if not any(p.startswith((".", "__pycache__")) for p in n.parts)}


def test_the_wheel_holds_the_package_and_the_course_and_no_more(installed):
    course = {"course_files" / name for name in files(ROOT / "notebooks")}
    package = {
        name for name in files(ROOT / "clnb") if not {"extension", "labextension"} & {*name.parts}
    }
    assert files(installed / "clnb") == package | course
    folders = [name for name in os.listdir(installed) if not name.endswith((".dist-info", ".data"))]
    assert folders == ["clnb"]


def test_the_editor_extension_goes_where_jupyter_looks(installed):
    (folder,) = installed.glob("*.data/data/share/jupyter/labextensions/clnb-editor")
    assert files(folder) == files(ROOT / "clnb/notebook/editor/labextension")
    manifest = json.loads((folder / "package.json").read_text())
    assert (folder / manifest["jupyterlab"]["_build"]["load"]).is_file()


def test_the_demo(python):
    assert "4 of 4 kernels agree with numpy" in python("-m", "clnb", "demo")


def test_a_lesson_in_the_copy(python):
    python("-m", "clnb", "lab", "--show-config")  # with which JupyterLab starts no server
    copy = Path("clnb-course")
    assert files(copy) == files(ROOT / "notebooks")
    lesson = nbformat.read(copy / "01-first-kernel.ipynb", 4)
    lesson.cells.append(nbformat.v4.new_code_cell("print(clnb.__file__)"))
    nbclient.execute(lesson, cwd=str(copy), timeout=300)
    assert lesson.cells[-1].outputs[0].text.startswith(os.environ["PYTHONPATH"])
