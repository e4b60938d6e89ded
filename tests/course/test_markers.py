"""What nbgrader and otter-grader put into a kernel cell is no error in it."""

import pytest

from clnb.notebook.editor.diagnostics import find_problems

KERNEL = "%%clkernel -q\nkernel void k(global float* x) {{\n{}\n}}"
STORE = "x[get_global_id(0)] = 2;"


@pytest.mark.parametrize("mark", ["#", "###", "//"])
def test_a_solution_runs_between_its_markers(shell, mark):
    cell = KERNEL.format(f"  {mark} BEGIN SOLUTION \r\n  {STORE}\n  {mark} END SOLUTION")
    shell.run_cell(cell).raise_error()
    shell.run_cell("k(ones)\nassert (ones == 2).all()").raise_error()
    assert find_problems(cell, {}) == []


@pytest.mark.parametrize("stub", ["  # YOUR CODE HERE\n  raise NotImplementedError()", "  ..."])
def test_a_placeholder_is_blank_and_moves_no_line(shell, stub):
    shell.run_cell(KERNEL.format(stub)).raise_error()
    shell.run_cell(f"%%clheader h.h\n{stub}").raise_error()
    error = shell.run_cell(KERNEL.format(f'#include "h.h"\n{stub}\noops;')).error_in_exec
    assert f"cell:{5 + stub.count(chr(10))}:1" in str(error)
