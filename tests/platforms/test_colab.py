"""A notebook runs on the versions that Colab has, and on the oldest llvmlite that clnb takes."""

import os
import subprocess
import sys

import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

from clnb.files.cache_folder import cache_folder

# From googlecolab/backend-info, August 2026.
PACKAGES = [
    *("ipython==7.34.0", "ipywidgets==7.7.1", "ipykernel==6.17.1", "jupyter_client==7.4.9"),
    *("traitlets==5.7.1", "anywidget==0.9.21", "llvmlite==0.48.0"),
]
# Their own dependencies are this environment's, but for these.
MISSING_HERE = [
    "backcall",
    "decorator",
    "entrypoints",
    "ipython_genutils",
    "nest_asyncio",
    "pickleshare",
]
CELLS = {
    "versions": """%load_ext clnb
import clnb, IPython, ipywidgets, llvmlite, numpy as np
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


def colab_packages():
    folder, wanted = cache_folder() / "test-colab", " ".join(PACKAGES + MISSING_HERE)
    marker = folder / "complete"
    if not marker.exists() or marker.read_text() != wanted:
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--upgrade"]
        subprocess.run([*install, "--target", folder, *wanted.split()], check=True)
        marker.write_text(wanted)
    return folder


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    paths = [str(colab_packages()), *filter(None, [os.environ.get("PYTHONPATH")])]
    variables = {
        "PYTHONPATH": os.pathsep.join(paths),
        "IPYTHONDIR": str(tmp_path_factory.mktemp("ipython")),
    }
    notebook = new_notebook(cells=[new_code_cell(each) for each in CELLS.values()])
    NotebookClient(notebook, timeout=600, allow_errors=True).execute(env=os.environ | variables)
    return {name: cell.outputs for name, cell in zip(CELLS, notebook.cells, strict=True)}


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
