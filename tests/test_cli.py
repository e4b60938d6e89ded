import pytest

import clnb
from clnb.cli import main

SOURCE = "kernel void scale(global float* x, float a) { x[get_global_id(0)] *= a * N; }\n"


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "my kernels" / "échelle.cl"
    path.parent.mkdir()
    path.write_text(SOURCE)
    return path


def test_demo(capsys):
    assert main(["demo"]) == 0
    printed = capsys.readouterr().out
    assert "4 of 4 kernels agree with numpy" in printed
    assert all(title in printed for title in ("remapping", "Descriptor map", "Storage classes"))


@pytest.mark.parametrize("command", ["devices", "doctor"])
def test_devices_and_doctor(capsys, command):
    assert main([command]) == 0
    assert clnb.devices()[0].name in capsys.readouterr().out


def test_doctor_names_what_is_broken(capsys, monkeypatch):
    monkeypatch.setenv("CLNB_CLANG", "no-such-clang")
    assert main(["doctor"]) == 1
    assert "cannot run clang (no-such-clang)" in capsys.readouterr().out


def test_compile_writes_the_module_and_the_map(file):
    assert main(["compile", "-D", "N=2", str(file), "--descriptor-map", "map.csv", "-pod-ubo"]) == 0
    program = clnb.compile(file, "-DN=2 -pod-ubo")
    assert (file.parents[1] / "échelle.spv").read_bytes() == program.spirv
    assert (file.parents[1] / "map.csv").read_text() == program.descriptor_map.to_csv()


def test_an_error_suits_a_makefile(file, capsys):
    output = file.with_name("out.spv")
    output.write_bytes(b"old")
    assert main(["compile", str(file), "-o", str(output)]) == 1
    assert capsys.readouterr().err.startswith(
        f"{file}:1:74: error: use of undeclared identifier 'N'"
    )
    assert output.read_bytes() == b"old"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-pod-ubos"], "did you mean -pod-ubo?"),
        (["-DN=1", "-o", "no/such/folder.spv"], "Cannot write"),
        (["-DN=1", "-o", "my kernels/échelle.cl"], "is the input"),
    ],
)
def test_other_failures(file, capsys, words, message):
    assert main(["compile", str(file), *words]) == 1
    assert message in capsys.readouterr().err
    assert file.read_text() == SOURCE


@pytest.mark.parametrize("suffix", [".spv", ".clnb"])
def test_inspect_takes_what_compile_writes(file, capsys, suffix):
    output = file.with_suffix(suffix)
    assert main(["compile", str(file), "-DN=1", "-o", str(output)]) == 0
    assert main(["inspect", str(output), "--html", "page.html"]) == 0
    assert main(["inspect", str(output)]) == 0
    assert "pod_pushconstant" in capsys.readouterr().out
    assert "scale" in (file.parents[1] / "page.html").read_text()
