"""What `clnb compile` writes for an application, and what `clnb diff` tells its CI."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hosts import SOURCES, STRICT, build_host, compile_host, default_driver, results, run_host

import clnb
from clnb.cli import main

SCALE = "kernel void scale(global float* values, float factor) { values[get_global_id(0)] *= factor; }\n"
OTHER = "kernel void other(global double* x) { *x *= 3; }\n"
EVERYTHING = [
    "--reflect",
    "k.json",
    "--header",
    "k.h",
    "--host",
    "k.c",
    "--descriptor-map",
    "k.csv",
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k.cl").write_text(SCALE + OTHER)


def compile(*words):
    assert main(["compile", *words]) == 0


def run_c(text, compiler="cc -std=c99"):
    Path("use.c").write_text(text)
    subprocess.run([*compiler.split(), *STRICT, "use.c", "-o", "use"], check=True)
    return subprocess.check_output(["./use"])


def test_only_the_named_kernels_count():
    assert main(["compile", "k.cl", "--target", "android"]) == 1
    compile("k.cl", "--target", "android", "--kernel", "scale", "-o", "k.clnb")
    assert list(clnb.load("k.clnb").kernels) == ["scale"]
    assert main(["compile", "k.cl", "--kernel", "scales"]) == 1


def test_a_local_size_is_fixed_in_the_module():
    compile("k.cl", "--local-size", "8,2", "-cl-std=CL2.0")
    program = clnb.load("k.spv")
    assert "LocalSize 8 2 1" in program.disassembly and "SpecId" not in program.disassembly
    values = np.ones(16, "f4")
    with pytest.raises(clnb.ArgumentError, match="requires work-groups"):
        program.scale(values, np.float32(2), global_size=16, local_size=4)
    assert main(["compile", "k.cl", "--local-size", "0"]) == 1


def test_a_stripped_module_has_only_its_entry_points_names(capsys, validate_spirv):
    compile("k.cl", "--strip", "--reflect", "k.json")
    spirv = Path("k.spv").read_bytes()
    validate_spirv(spirv)
    assert b"scale" in spirv
    assert not any(word in spirv for word in (b"values", b"factor", b"k.cl", b"NonSemantic"))
    assert "non_semantic" not in Path("k.json").read_text()
    assert main(["diff", "k.spv", "k.cl"]) == 2
    assert ".clnb" in capsys.readouterr().err


@pytest.mark.parametrize("output", ["k.spv", "k.clnb"])
def test_the_bytes_are_the_same_from_any_folder(tmp_path, monkeypatch, output):
    Path("a/lib").mkdir(parents=True)
    Path("a/lib/twice.h").write_text("float twice(float x) { return x + x * x; }")
    Path("a/k.cl").write_text(
        '#include "lib/twice.h"\n' + SCALE.replace("*= factor", "= twice(factor)")
    )
    shutil.copytree("a", "b é/c")
    found = []
    for home, typed in (("a", "k.cl"), ("", "a/k.cl"), ("b é", tmp_path / "b é/c/k.cl")):
        monkeypatch.chdir(tmp_path / home)
        compile(str(typed), "-o", output, *EVERYTHING)
        found.append([Path(name).read_bytes() for name in (output, *EVERYTHING[1::2])])
    assert found[0] == found[1] == found[2]


def test_an_edited_host_is_never_replaced(capsys):
    compile("k.cl", *EVERYTHING)
    compile("k.cl", "-pod-ubo", *EVERYTHING)
    Path("k.c").write_text(edited := Path("k.c").read_text() + "/* mine */")
    assert main(["compile", "k.cl", *EVERYTHING]) == 1
    assert "k.c" in capsys.readouterr().err and Path("k.c").read_text() == edited


def test_the_reflection_describes_arguments_and_layouts():
    Path("k.cl").write_text(SOURCES["buffers and structs"])
    compile("k.cl", "--reflect", "k.json")
    document, program = json.loads(Path("k.json").read_text()), clnb.compile(Path("k.cl"))
    assert document["version"] == 1
    assert tuple(document["requirements"]["features"]) == program.requirements.features
    settings, bodies, _, flag = document["kernels"][0]["arguments"]
    assert (bodies["descriptor_set"], bodies["binding"], bodies["layout"]["size"]) == (0, 0, 48)
    offsets = {each["name"]: each["offset"] for each in bodies["layout"]["fields"]}
    assert offsets == {"tag": 0, "at": 16, "ids": 32, "inner": 40}
    assert (settings["size"], flag["offset"], flag["kind"]) == (16, 16, "pod_pushconstant")


@pytest.mark.parametrize("compiler", ["cc -std=c99", "c++ -x c++ -std=c++11"])
def test_the_header_s_structs_have_numpy_s_bytes(compiler):
    Path("k.cl").write_text(SOURCES["buffers and structs"])
    compile("k.cl", "--header", "k.h")
    printed = run_c(
        """#include <stdio.h>
        #include "k.h"
        #include "k.h"
        static k_Body body;
        static k_advance_push_constants pushed;
        int main(void) {
            body.at[2] = 1.5f, body.ids[1] = -7, body.inner.b = K_ADVANCE_SPEEDS_BINDING;
            pushed.flag = 9;
            fwrite(&body, sizeof body, 1, stdout);
            fwrite(&pushed, sizeof pushed, 1, stdout);
            fwrite(k_spirv, sizeof k_spirv, 1, stdout);
        }""",
        compiler,
    )
    program = clnb.compile(Path("k.cl"))
    body = np.zeros(1, program.advance.args[1].dtype)
    body["at"][0, 2], body["ids"][0, 1], body["inner"]["b"] = 1.5, -7, 1
    assert printed == body.tobytes() + bytes(16) + b"\x09" + bytes(7) + program.spirv


def test_the_manual_s_application_builds_with_its_header():
    page = (Path(__file__).parents[2] / "docs/shipping.md").read_text(encoding="utf-8")
    Path("sim.cl").write_text(re.search(r"(?s)%%clkernel.*?\n(.*?)```", page)[1])
    compile(*re.search(r"clnb compile (.*)", page.replace("\\\n", ""))[1].split())
    application = re.search(r"(?s)// app.c\n.*?(?=```)", page)[0]
    Path("k.c").write_text(application + "int main(void) { return 0; }\n")
    compile_host(Path.cwd())


AWKWARD_C = """
typedef union { int i; float f[3]; } Either;
typedef struct __attribute__((packed)) { char class; int new; short padding, größe, uint8_t, EOF, __x, _x; } size_t_;
typedef struct { bool b; half h; uchar3 v[2]; Either either; struct { int a; }; global int* p; } spirv;
kernel void main_(global size_t_* template, global spirv* a_b, global int* A_B, Either errno) {
    *A_B = template->new + a_b->a + errno.i;
}
typedef struct { int a; } variables;
global int count;
kernel void counts(global variables* v) { v->a = count++; }
kernel void main__a(global int* b, global void* any) { *b = *(global int*)any; }"""
NAME = '*/ "\\22\\5C\\0A%s%n??/ $x\\C3\\A9 #error'.replace('"', "")
AWKWARD_IR = f"""define spir_kernel void @"{NAME}"(ptr addrspace(1) %"{NAME}", i32 %"1") {{
    store i32 %"1", ptr addrspace(1) %"{NAME}"
    ret void
}}"""


@pytest.mark.parametrize(
    ("file", "source"), [("2 é.cl", AWKWARD_C), ("int.ll", AWKWARD_IR)], ids=("c", "ir")
)
def test_names_stay_valid_and_inert(file, source):
    Path(file).write_text(
        f"#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n{source}" if "é" in file else source,
        "utf-8",
    )
    options = ["-cl-std=CL2.0"] if source is AWKWARD_C else []
    compile(file, "-o", "k.spv", *EVERYTHING, *options)
    use = '#include <errno.h>\n#include <stdio.h>\n#include "k.h"\nint main(void) { return 0; }\n'
    for compiler in ("cc -std=c99", "c++ -x c++ -std=c++20"):
        run_c(use, compiler)
    done = run_host(compile_host(Path.cwd()), default_driver())
    for kernel in json.loads(Path("k.json").read_text())["kernels"]:
        assert kernel["name"] in clnb.compile(Path(file), options)
        assert f"{kernel['name']}: 16 x 1 x 1" in done.stdout


def test_a_host_launches_the_kernels_that_it_is_given(tmp_path):
    host = build_host(tmp_path, SCALE + SCALE.replace("scale", "again"), "--strip", "android")
    assert list(results(run_host(host, default_driver(), "again").stdout)) == [("again", "values")]
    assert run_host(host, default_driver(), "absent").returncode == 1
    no_driver = dict.fromkeys(("VK_DRIVER_FILES", "VK_ICD_FILENAMES"), str(tmp_path / "none.json"))
    loader = {"LD_LIBRARY_PATH": f"{os.environ['CLNB_TEST_TOOLS']}/lib"}
    environment = os.environ | no_driver | loader
    done = subprocess.run([host], env=environment, capture_output=True, text=True)
    assert done.returncode == 1 and "Vulkan has no driver" in done.stderr


@pytest.mark.parametrize("shipped", ["k.cl", "k.spv", "k.clnb"])
@pytest.mark.parametrize(
    ("before", "after", "status"),
    [("", "", 0), ("factor", "by", 0), ("float factor", "long factor", 1), ("{", "(", 2)],
)
def test_diff_s_exit_status(capsys, shipped, before, after, status):
    compile("k.cl", "-pod-ubo", "-o", "k.clnb" if shipped == "k.clnb" else "k.spv")
    Path("new.cl").write_text(SCALE.replace(before, after) + OTHER)
    assert main(["diff", shipped, "new.cl", "-pod-ubo"]) == status
    assert ("a host" in capsys.readouterr().out) == (status < 2)


def test_diff_and_inspect_take_a_target(capsys):
    Path("k.cl").write_text(SCALE)
    compile("k.cl", "--target=android", "-o", "k.clnb")
    assert main(["diff", "k.clnb", "k.cl", "--target", "android"]) == 0
    assert main(["diff", "k.clnb", "k.cl"]) == 1
    assert main(["diff", "k.clnb", "absent.cl"]) == 2
    assert "VK_KHR_shader_float_controls" in capsys.readouterr().out
    assert main(["inspect", "k.cl", "--target", "android"]) == 0
    assert "VK_KHR" not in capsys.readouterr().out
