"""`%%clheader`: code that cells share, with no file."""

import pickle

import numpy as np
import pytest

import clnb
from clnb import named_headers
from clnb.notebook.cells import cells
from clnb.notebook.editor.cell_build import cell_build
from clnb.notebook.editor.completion import complete
from clnb.notebook.editor.diagnostics import find_problems
from clnb.notebook.kernel_cell import read_kernel_cell

SOURCE = '#include "gain.h"\nkernel void scale(global float* y) { y[get_global_id(0)] *= gain(); }'


def header(value, name="gain.h"):
    return f"%%clheader {name}\n#pragma once\nfloat gain(void) {{ return {value}; }}"


def result_of(kernel):
    y = np.ones(2, "f4")
    kernel(y)
    return y[0]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """An empty working folder, and no header from another test."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setattr(named_headers, "_texts", {})
    monkeypatch.setattr(cells, "_headers", {})
    return tmp_path / "work"


def test_cells_and_compile_include_it_and_no_file_is_written(shell, folder):
    shell.run_cell(header(3, "lib/inner.h")).raise_error()
    shell.run_cell(
        '%%clheader gain.h\n#include "lib/inner.h"\n#include "lib/inner.h"'
    ).raise_error()
    shell.run_cell(f"%%clkernel -q\n{SOURCE}").raise_error()
    assert result_of(shell.user_ns["scale"]) == result_of(clnb.compile(SOURCE).scale) == 3
    assert list(folder.iterdir()) == []


def test_it_hides_a_file_of_its_name_also_beside_a_source_file(shell, folder):
    (folder / "src").mkdir()
    (folder / "src/gain.h").write_text("float gain(void) { return 7; }")
    (folder / "src/scale.cl").write_text(SOURCE)
    assert result_of(clnb.compile(folder / "src/scale.cl").scale) == 7
    shell.run_cell(header(3))
    assert result_of(clnb.compile(folder / "src/scale.cl").scale) == 3


def test_a_change_puts_its_kernels_out_of_date(shell, capsys):
    shell.run_cell(header(3), cell_id="header")
    shell.run_cell(f"%%clkernel -q\n{SOURCE}", cell_id="kernel")
    kernels = shell.user_ns["scale"], clnb.compile(SOURCE).scale
    unrelated = clnb.compile("kernel void same(global float* y) { y[get_global_id(0)] = 9; }").same
    shell.run_cell(header(4), cell_id="header")
    assert "Out of date until compiled again: scale" in capsys.readouterr().err
    for kernel in kernels:
        with pytest.raises(clnb.ClnbError, match=r"out of date: the header gain\.h has changed"):
            result_of(kernel)
    assert result_of(unrelated) == 9
    shell.run_cell(f"%%clkernel -q\n{SOURCE}", cell_id="kernel")
    assert result_of(shell.user_ns["scale"]) == 4
    shell.run_cell(header(3), cell_id="header")
    assert result_of(kernels[1]) == 3


def test_a_renamed_header_loses_its_old_name(shell):
    shell.run_cell(header(3), cell_id="header")
    shell.run_cell(header(3, "other.h"), cell_id="header")
    with pytest.raises(clnb.CompileError, match="file not found"):
        clnb.compile(SOURCE)


def test_messages_give_the_editors_line(shell):
    shell.run_cell(header("missing"))
    with pytest.raises(clnb.CompileError, match=r"gain\.h:3:27: error: .*\nfloat gain"):
        clnb.compile(SOURCE)


def test_a_stored_program_keeps_its_headers_and_no_others(shell, folder):
    shell.run_cell(header(3))
    shell.run_cell(header("UNRELATED", "other.h"))
    program = clnb.compile(SOURCE)
    program.save(folder / "scale.clnb")
    pickled = pickle.dumps(program)
    shell.run_cell(header(4))
    assert b"UNRELATED" not in pickled
    assert result_of(clnb.load(folder / "scale.clnb").scale) == 3
    assert result_of(pickle.loads(pickled).scale) == 3


def test_the_editor_knows_it(shell):
    shell.run_cell(header(3))
    cell = f"%%clkernel\n{SOURCE}"
    assert find_problems(cell, {}) == []
    _, found = complete(cell_build(read_kernel_cell(cell), {}), SOURCE.removesuffix("n(); }"))
    assert [each.text for each in found] == ["gain"]


@pytest.mark.parametrize("name", ["", "a.h b.h", "../a.h", "/a.h"])
def test_a_bad_name_is_refused(shell, name):
    assert "takes one name" in str(shell.run_cell(header(3, name)).error_in_exec)
