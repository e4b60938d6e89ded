"""Kernels of every kind, and every lesson, run on SwiftShader, and translate to Metal.

To save a run of each, the lessons get Colab's packages as well.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from nbformat.v4 import new_code_cell
from stand_ins import SWIFTSHADER, colab_packages

HERE = Path(__file__).parent
sys.path.append(str(HERE.parent / "course"))

from course_tools import LESSONS, noted, read, run, solutions  # noqa: E402

# The whole suite takes too long there. on_swiftshader.py says how to run any other part.
KINDS = """
platforms/random_kinds.py
compiler/test_language_examples.py::test_constant_tables_of_structs_strings_and_pointers
compiler/test_language_examples.py::test_a_reduction_with_barriers_in_a_loop
compiler/test_language_examples.py::test_signed_operations_on_constants_that_a_driver_folds
language/test_atomics.py::test_c11_exchanges_and_float_add[float]
language/test_printf.py::test_work_item_order
library/test_library_conversions.py::test_conversions_from_floating_to_integers[float]
images/test_image_formats.py::test_read_write_in_every_format[image2d_t-HALF_FLOAT]
images/test_image_formats.py::test_infinities_and_nans_survive[float16]
images/test_image_formats.py::test_read_write_in_every_format[image1d_buffer_t-UNORM_INT8]
runtime/test_launch_arguments.py::test_one_array_twice_is_one_buffer
runtime/test_launch_arguments.py::test_structs_go_as_dicts_tuples_records_and_bytes
runtime/test_launch_ranges.py::test_work_item_functions[size1-local1-offset1-0]
checks/test_faults.py::test_an_endless_loop_can_be_stopped
checks/test_races.py::test_a_race_is_reported_exactly_where_there_is_one[tile-LOCAL]
recording/test_debug.py::test_histories_have_each_value_with_its_line_and_type
recording/test_profile.py::test_each_line_of_a_reduction
arrays/test_reductions.py::test_a_nan_wins
arrays/test_operators.py::test_numbers_and_numpy_arrays_on_either_side
"""


def environment_with(*folders):
    paths = [*map(str, folders), *filter(None, [os.environ.get("PYTHONPATH")])]
    return os.environ | {"PYTHONPATH": os.pathsep.join(paths)}


def test_kernels_of_every_kind():
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "on_swiftshader", *KINDS.split()],
        cwd=HERE.parent,
        env=environment_with(HERE),
        capture_output=True,
        text=True,
        timeout=1200,  # in case an endless loop cannot be stopped
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
def test_a_lesson_runs_and_its_modules_translate_to_metal(path):
    notebook = read(path)
    shown_errors, own = noted(notebook.cells, "shown_error"), list(notebook.cells)
    answers = [
        new_code_cell(code)
        for name, text in solutions(path).items()
        for code in (text, f'course.check("{name}")')
    ]
    setup = """import clnb, stand_ins
assert "SwiftShader" in clnb.use().name
metal_watch = stand_ins.MetalWatch()"""
    ending = "assert metal_watch.translate() > 0"
    notebook.cells = [new_code_cell(setup), *own, *answers, new_code_cell(ending)]
    run(notebook, env=environment_with(HERE, colab_packages()) | SWIFTSHADER | {"CLNB_VERIFY": ""})
    assert noted(own, "shown_error") == shown_errors
    assert [each for each in noted(answers, "verdict") if each["status"] != "passed"] == []
