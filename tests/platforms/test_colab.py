"""A lesson installs clnb and runs, on Colab's versions and the oldest llvmlite that clnb takes."""

import os
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook
from stand_ins import colab_packages

ROOT = Path(__file__).parents[2]
LESSONS = sorted(ROOT.glob("notebooks/*.ipynb"))
CELLS = {
    "places": "print(clnb.__file__, course.__file__)",
    "versions": """import IPython, ipywidgets, llvmlite
print(IPython.__version__, ipywidgets.__version__, llvmlite.__version__)""",
    "kernel": """%%clkernel
kernel void scale(global float* y, float a) {
    y[get_global_id(0)] *= sqrt(a);
}""",
    "launch": "y = np.ones(8, np.float32)\nscale(y, 4)",
    "result": "print(y.sum())",
    "trace": "scale.trace(y, 1)",
    "sliders": "clnb.interact(scale, y, a=(0.0, 2.0))",
    "timing": "%cltime scale(y, 1)",
    "completion": """cell = "%%clkernel\\nkernel void k() { get_global_i"
print(get_ipython().kernel.do_complete(cell, len(cell))["matches"])""",
    "fault": "scale(y, 1, global_size=9)",
    "error": "%%clkernel\nkernel void k() { missing(); }",
}
WIDGET = "application/vnd.jupyter.widget-view+json"


def code_of(lesson):
    return [cell.source for cell in nbformat.read(lesson, 4).cells if cell.cell_type == "code"]


@pytest.fixture(scope="module")
def session_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("my session")


@pytest.fixture(scope="module")
def outputs(session_folder):
    """Of the start of lesson 1 and then `CELLS`, in a folder that holds only an uploaded wheel."""
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", session_folder]
    subprocess.run(build, cwd=ROOT, check=True)
    (wheel,) = session_folder.glob("*.whl")
    site = session_folder / "site"
    site.mkdir()
    variables = {
        "PYTHONPATH": f"{site}{os.pathsep}{colab_packages()}",
        "PATH": f"{site / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "IPYTHONDIR": str(session_folder / "ipython"),
        # pip must leave this environment as it is.
        **{"PIP_TARGET": str(site), "PIP_NO_DEPS": "1", "PIP_NO_INDEX": "1", "PIP_COMPILE": "0"},
    }
    as_on_colab = f"""import sys, types
sys.modules["google.colab"] = types.ModuleType("google.colab")
sys.modules["google.colab.output"] = types.SimpleNamespace(
    enable_custom_widget_manager=lambda: None,
    _widgets=types.SimpleNamespace(_installed_url="manager.js"),
)
input = lambda prompt: {str(wheel)!r}"""
    cells = dict(enumerate([as_on_colab, *code_of(LESSONS[0])[:2]])) | CELLS
    notebook = new_notebook(cells=[new_code_cell(each) for each in cells.values()])
    NotebookClient(notebook, timeout=600, allow_errors=True).execute(
        env=os.environ | variables, cwd=session_folder
    )
    return {name: cell.outputs for name, cell in zip(cells, notebook.cells, strict=True)}


def test_the_first_cell_installs_clnb_and_the_course(outputs, session_folder):
    package, course = session_folder / "site/clnb", session_folder / "clnb-course/course"
    assert outputs["places"][0].text == f"{package}/__init__.py {course}/__init__.py\n"


def test_every_lesson_starts_with_that_cell():
    assert len({code_of(lesson)[0] for lesson in LESSONS}) == 1


def test_only_the_mistakes_raise(outputs):
    errors = {
        name: each.ename
        for name, own in outputs.items()
        for each in own
        if each.output_type == "error"
    }
    assert errors == {"fault": "KernelFault", "error": "CompileError"}, outputs
    assert "y has 8 elements" in "".join(outputs["fault"][0].traceback)
    assert not [each for own in outputs.values() for each in own if each.get("name") == "stderr"]


def test_kernels_run_on_those_versions(outputs):
    assert outputs["versions"][0].text == "7.34.0 7.7.1 0.48.0\n"
    assert outputs["result"][0].text == "16.0\n"
    assert "get_global_id" in outputs["completion"][0].text


@pytest.mark.parametrize("name", ["kernel", "trace", "sliders"])
def test_widgets_are_shown_with_their_static_forms(outputs, name):
    shown = [each.data for each in outputs[name]]
    assert sum(WIDGET in each for each in shown) == 1
    assert any("clnb-static" in each.get("text/html", "") for each in shown)
