"""Each lesson runs in Jupyter as it is handed out. Then it gets its solutions."""

import os
from types import SimpleNamespace

import pytest
from course_tools import FOLDER, LESSONS, noted, outputs, read, run, solutions, starters
from nbformat.v4 import new_code_cell


def answer_cells(answers):
    return [
        new_code_cell(code) for name, text in answers for code in (text, f'course.check("{name}")')
    ]


@pytest.fixture(scope="module", params=LESSONS, ids=lambda path: path.stem)
def lesson(request):
    notebook, solved = read(request.param), solutions(request.param)
    own, right = list(notebook.cells), answer_cells(solved.items())
    notebook.cells += right
    run(notebook)
    return SimpleNamespace(saved=read(request.param), own=own, right=right)


def test_it_runs_without_a_warning(lesson):
    streams = [each for each in outputs(lesson.own + lesson.right) if each.output_type == "stream"]
    assert [each.text for each in streams if each.name == "stderr"] == []


def test_what_should_go_wrong_does(lesson):
    assert noted(lesson.own, "shown_error") == noted(lesson.saved.cells, "shown_error")
    for cell in lesson.own:
        if cell.cell_type == "code":
            assert len(noted([cell], "shown_error")) == cell.source.count("course.show_error()")


def test_no_starter_passes_and_an_empty_one_is_not_called_wrong(lesson):
    verdicts = noted(lesson.own, "verdict")
    for (name, cell), verdict in zip(starters(lesson.saved).items(), verdicts, strict=True):
        is_empty = "Your code here" in cell.source or "..." in cell.source
        assert verdict["status"] == ("not started" if is_empty else "not yet"), name
        assert "Nothing is called" not in verdict["hint"]


def test_every_solution_passes(lesson):
    verdicts = noted(lesson.right, "verdict")
    assert [each for each in verdicts if each["status"] != "passed"] == []
    assert [each["exercise"] for each in verdicts] == list(starters(lesson.saved))


def test_the_vulkan_host_is_valid_and_finds_the_fetched_driver(tmp_path):
    """Without a driver of the system's, a plain instance sees no device at all."""
    log = tmp_path / "validation.log"
    environment = os.environ | {
        "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
        "VK_KHRONOS_VALIDATION_DEBUG_ACTION": "VK_DBG_LAYER_ACTION_LOG_MSG",
        "VK_KHRONOS_VALIDATION_LOG_FILENAME": str(log),
    }
    # The layers need a newer C++ library than Jupyter would load.
    if os.path.exists(library := f"{os.environ['CLNB_TEST_TOOLS']}/lib/libstdc++.so.6"):
        environment["LD_PRELOAD"] = library
    environment |= dict.fromkeys(("VK_DRIVER_FILES", "VK_ICD_FILENAMES"), str(tmp_path / "none"))
    notebook = read(FOLDER / "04-a-vulkan-host.ipynb")
    # Each new instance starts the log again, so it is read after every cell.
    probe = f"import pathlib\nprint(pathlib.Path({str(log)!r}).read_text(), end='')"
    _for_colab, *code = (cell for cell in notebook.cells if cell.cell_type == "code")
    pairs = [(cell, new_code_cell(probe)) for cell in code]
    notebook.cells = [cell for pair in pairs for cell in pair]
    run(notebook, env=environment)
    assert outputs(reading for _, reading in pairs) == []
    assert "works" in str(outputs(notebook.cells))
