"""No output costs the user a file, and outputs that belong together stay so."""

import os
from pathlib import Path

import pytest

import clnb
from clnb.cli import main


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("lib").mkdir()
    Path("lib/weights.def").write_text("#define W 2\n")
    Path("blur").write_text("#include <weights.def>\nkernel void k(global int* y) { *y = W; }")
    Path("other.cl").write_text("kernel void other() {}")
    Path("link.spv").symlink_to("lib/weights.def")
    os.link("blur", "hard.spv")
    return tmp_path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ["blur", "lib/weights.def", "link.spv", "hard.spv", "other.cl"])
def test_no_output_replaces_a_source(folder, name, capsys):
    before = contents(folder)
    for command, flag in (
        ("compile", "-o"),
        ("compile", "--descriptor-map"),
        ("inspect", "--html"),
    ):
        assert main([command, "blur", "-Ilib", flag, name]) == 1
        assert "name another file" in capsys.readouterr().err
    program = clnb.compile(Path("blur"), "-I lib")
    os.chdir("lib")
    with pytest.raises(clnb.ClnbError, match="name another file"):
        program.save(folder / name)
    assert contents(folder) == before


@pytest.mark.parametrize(
    "words",
    [
        ["--descriptor-map", "blur.spv"],
        ["-o", "k.clnb", "--descriptor-map", "lib/../k.clnb"],
        ["-o", "-", "--descriptor-map", "-"],
        ["-o", "lib", "--descriptor-map", "k.csv"],
        ["-o", "k.clnb", "--descriptor-map", "absent/k.csv"],
        ["--descriptor-map", "/dev/full"],
    ],
)
def test_outputs_that_cannot_all_be_written_leave_nothing(folder, words, capsys):
    before = contents(folder)
    assert main(["compile", "blur", "-Ilib", *words]) == 1
    assert (contents(folder), capsys.readouterr().out) == (before, "")


@pytest.mark.parametrize("has_old_module", [False, True])
def test_a_late_failure_puts_the_first_output_back(folder, monkeypatch, has_old_module):
    def replace(partial, target):
        if target.name == "k.csv":
            raise OSError(16, "Device or resource busy")
        os.replace(partial, target)

    if has_old_module:
        Path("blur.spv").write_bytes(b"old")
    before = contents(folder)
    monkeypatch.setattr(Path, "replace", replace)
    assert main(["compile", "blur", "-Ilib", "--descriptor-map", "k.csv"]) == 1
    assert contents(folder) == before


def test_old_outputs_are_replaced(folder):
    for _ in range(2):
        assert main(["compile", "blur", "-Ilib", "-o", "k.clnb", "--descriptor-map", "k.csv"]) == 0
    clnb.load("k.clnb").save("k.clnb")
    assert clnb.load("k.clnb").descriptor_map.to_csv() == Path("k.csv").read_text()
