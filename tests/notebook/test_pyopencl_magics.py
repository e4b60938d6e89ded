"""%%cl_kernel, %cl_kernel_from_file and %cl_load_edit_kernel."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

import clnb

FILL = "// größe\nkernel void fill(global int* out) {\n    out[get_global_id(0)] = N;\n}\n"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "my kernels").mkdir()
    (tmp_path / "my kernels/é.cl").write_text(FILL, encoding="utf-8")
    return tmp_path / "my kernels"


def filled(shell, name="fill"):
    out = np.zeros(2, np.int32)
    shell.user_ns[name](out)
    return out.tolist()


def next_cell(shell, line):
    shell.run_cell(f"%cl_load_edit_kernel {line}").raise_error()
    return shell.rl_next_input


@pytest.mark.parametrize(
    "options",
    [
        '-o "-D N=6 -w"',
        "-o-DN=6",
        "-o -DM=3 -o -DN=2*M",
        '-o "-DN=$six"',
        "-o -DN={six // 2 + 3}",
        "-o -DN=5+{ones.all()}",
    ],
)
def test_a_cell_binds_its_kernels_and_shows_nothing(shell, capsys, options):
    shell.user_ns["six"] = 6
    shell.run_cell(f"%%cl_kernel {options}\n{FILL}").raise_error()
    assert filled(shell) == [6, 6]
    assert capsys.readouterr() == ("", "")


def test_an_unknown_variable_is_named(shell):
    assert "'sven' is not" in str(shell.run_cell(f"%%cl_kernel -o -DN=$sven\n{FILL}").error_in_exec)


def test_a_cell_needs_no_options_and_is_checked(shell):
    shell.run_cell(f"%%cl_kernel\n{FILL.replace('N', '1')}").raise_error()
    with pytest.raises(clnb.KernelFault):
        shell.user_ns["fill"](np.zeros(2, np.int32), global_size=3)


@pytest.mark.parametrize(
    "line",
    [
        '-o "-DN=7" my kernels/é.cl',
        '-o "-DN=7" -f "my kernels/é.cl"',
        "-f 'my kernels/é.cl' -o -DN=7",
        r"my\ kernels/é.cl -o -DN=7",
        '-o -DN=7 "~/my kernels/é.cl"',
        "-o -DN=7 $path",
    ],
)
def test_ways_to_name_a_file(shell, folder, capsys, line):
    shell.user_ns["path"] = folder / "é.cl"
    shell.run_cell(f"%cl_kernel_from_file {line}").raise_error()
    assert filled(shell) == [7, 7]
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("beside", ["seven.h", "../seven.h"])
def test_a_file_under_the_home_folder_keeps_that_folders_name_private(shell, folder, beside):
    (folder / beside).write_text("#define N 7\n")
    (folder / "k.cl").write_text(f'#include "{beside}"\n{FILL}', encoding="utf-8")
    shell.run_cell("%cl_kernel_from_file ~/my kernels/k.cl").raise_error()
    assert filled(shell) == [7, 7]
    assert folder.parent.name.encode() not in pickle.dumps(shell.user_ns["fill"])
    cell = next_cell(shell, "~/my kernels/k.cl")
    assert folder.parent.name not in cell
    shell.run_cell(cell).raise_error()
    assert filled(shell) == [7, 7]


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-8", "\r")])
def test_files_as_editors_save_them(shell, folder, encoding, newline):
    (folder / "k.cl").write_text(FILL, encoding=encoding, newline=newline)
    shell.run_cell("%cl_kernel_from_file -o -DN=1 my kernels/k.cl").raise_error()
    assert filled(shell) == [1, 1]
    cell = next_cell(shell, "-o -DN=2 my kernels/k.cl")
    assert cell.startswith('%%cl_kernel -o "-DN=2"\n\n// gr')
    assert cell.endswith(FILL.partition("\n")[2])
    shell.run_cell(cell).raise_error()
    assert filled(shell) == [2, 2]


def test_loading_for_editing_compiles_nothing(shell, folder):
    assert next_cell(shell, "-f 'my kernels/é.cl'") == f"%%cl_kernel\n\n{FILL}"
    assert "fill" not in shell.user_ns


@pytest.mark.parametrize(
    "options", ["""-o '"-DN=2 + 3"'""", """-o "-D 'N=(int[]){{4,5}}[1]'" """, "-o -DN=$five"]
)
def test_options_mean_the_same_in_the_loaded_cell(shell, folder, options):
    shell.user_ns["five"] = 5
    shell.run_cell(next_cell(shell, f"{options} my kernels/é.cl")).raise_error()
    assert filled(shell) == [5, 5]


def test_headers_are_found_beside_the_file(shell, folder):
    (folder / "k.cl").write_text(f'#include "n.h"\n{FILL}', encoding="utf-8")
    (folder / "n.h").write_text("#define N 8\n")
    shell.run_cell("%cl_kernel_from_file my kernels/k.cl").raise_error()
    assert filled(shell) == [8, 8]
    (folder / "n.h").write_text("#define N 9\n")
    shell.run_cell(next_cell(shell, "my kernels/k.cl")).raise_error()
    assert filled(shell) == [9, 9]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (f"\n%%cl_kernel\n{FILL}", "cell:5:29: error: use of undeclared identifier 'N'"),
        (f"%%cl_kernel -DN=1\n{FILL}", "option -D not recognized"),
        (f"%%cl_kernel -o -DN=1 stray\n{FILL}", "'stray' is not an option"),
        (f'%%cl_kernel -o "-DN=1\n{FILL}', "No closing quotation"),
        ("%cl_kernel_from_file my kernels/é.cl", "my kernels/é.cl:3:29: error: use of undeclared"),
        ("%cl_kernel_from_file -o -DN=1", "no file is named"),
        ("%cl_kernel_from_file gone.cl", "gone.cl: error: cannot read it"),
        ("%cl_load_edit_kernel my kernels", "cannot read it"),
        ("%cl_kernel_from_file wide.cl", "UTF-8"),
        ("%cl_load_edit_kernel wide.cl", "UTF-8"),
    ],
)
def test_mistakes(shell, folder, cell, message):
    (folder.parent / "wide.cl").write_text(FILL, encoding="utf-16")
    error = shell.run_cell(cell).error_in_exec
    assert isinstance(error, clnb.CompileError)
    assert message in str(error)


def test_only_the_file_that_broke_is_out_of_date(shell, folder):
    other = folder / "other.cl"
    other.write_text(FILL.replace("fill", "other"), encoding="utf-8")
    cell = "\n".join(f"%cl_kernel_from_file -o -DN=3 my kernels/{n}.cl" for n in ("é", "other"))
    shell.run_cell(cell, cell_id="a").raise_error()
    other.write_text("kernel void other(")
    assert not shell.run_cell(cell, cell_id="a").success
    assert filled(shell) == [3, 3]
    with pytest.raises(clnb.ClnbError, match="out of date"):
        filled(shell, "other")


@pytest.mark.parametrize("order", ["clnb pyopencl.ipython_ext", "pyopencl.ipython_ext clnb"])
def test_pyopencls_own_magics_win(order):
    script = f"""
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config
shell = InteractiveShell.instance(config=Config(HistoryManager={{"enabled": False}}))
for name in "{order}".split():
    shell.run_line_magic("load_ext", name)
shell.run_line_magic("reload_ext", "clnb")
print(shell.find_cell_magic("cl_kernel").__module__)
print(shell.find_line_magic("cl_kernel_from_file").__module__)
print(shell.find_line_magic("cl_load_edit_kernel").__module__)
print(shell.find_cell_magic("clkernel").__module__)
"""
    owners = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert owners == ["pyopencl.ipython_ext"] * 3 + ["clnb.notebook.magics.kernel_magics"]
