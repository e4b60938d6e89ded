""".clnb files and pickles."""

import json
import multiprocessing
import os
import pickle
import shutil
import subprocess
import sys
import zipfile
from concurrent.futures import ProcessPoolExecutor
from hashlib import sha256
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import clnb

# Built from SOURCE with -DSHIFT=1 and FACTOR 3. It must load for as long as clnb lives.
VERSION_1 = Path(__file__).with_name("version_1.clnb")
SOURCE = """#include "factor.h"
kernel void scale(global int* out, global const int* in, int n) {
    size_t i = get_global_id(0);
    out[i] = (in ? in[i] : n) * FACTOR + SHIFT;
}
"""
WITHOUT_COMPILER = """
import sys
sys.modules.update(llvmlite=None, ziglang=None)
import clnb, numpy
kernel, out = clnb.load(sys.argv[1], check=False).scale, numpy.zeros(7, "i4")
kernel(out, numpy.arange(7, dtype="i4"), 0)
print(out.tolist())
try:
    kernel(out, None, 5)
except clnb.ClnbError as error:
    print(error)
"""


@pytest.fixture
def program(tmp_path):
    for folder in ("source", "headers"):
        (tmp_path / folder).mkdir()
    (tmp_path / "source/k.cl").write_text(SOURCE)
    (tmp_path / "source/factor.h").write_text("#include <three.h>\n#define FACTOR THREE")
    (tmp_path / "headers/three.h").write_text("#define THREE 3")
    return clnb.compile(tmp_path / "source/k.cl", ["-DSHIFT=1", f"-I{tmp_path / 'headers'}"])


@pytest.fixture
def file(program, tmp_path):
    program.save(tmp_path / "k.clnb")
    return tmp_path / "k.clnb"


def assert_scales(kernel):
    out = np.zeros(7, "i4")
    kernel(out, np.arange(7, dtype="i4"), 0)
    assert_array_equal(out, 3 * np.arange(7) + 1)
    kernel(out, None, 5)  # a null pointer needs a variant
    assert_array_equal(out, 16)


def rewrite(file, name, change):
    with zipfile.ZipFile(file) as archive:
        members = {each: archive.read(each) for each in archive.namelist()}
    members[name] = change(members[name])
    with zipfile.ZipFile(file, "w") as archive:
        for each, data in members.items():
            archive.writestr(each, data)


def test_a_loaded_program_equals_the_saved_one(program, file):
    loaded = clnb.load(file)
    for name in ("source", "llvm_ir", "spirv", "log", "disassembly"):
        assert getattr(loaded, name) == getattr(program, name)
    assert loaded.scale.args == program.scale.args
    assert list(loaded.storage_classes) == list(program.storage_classes)
    loaded.save(file.with_name("again.clnb"))
    assert file.with_name("again.clnb").read_bytes() == file.read_bytes()


@pytest.mark.parametrize("fate", ["deleted", "changed"])
def test_a_variant_is_built_from_the_stored_files(file, fate):
    if fate == "deleted":
        shutil.rmtree(file.with_name("source"))
        shutil.rmtree(file.with_name("headers"))
    else:
        (file.parent / "source/factor.h").write_text("#define FACTOR 100")
        (file.parent / "headers/three.h").write_text("#define THREE 4")
    assert_scales(clnb.load(file).scale)


def test_ir_is_saved_too(program, tmp_path):
    clnb.compile(program.llvm_ir, language="llvm").save(tmp_path / "ir.clnb")
    assert_scales(clnb.load(tmp_path / "ir.clnb").scale)


def test_a_plain_launch_needs_no_compiler(file):
    environment = {name: value for name, value in os.environ.items() if name != "CLNB_CLANG"}
    command = [sys.executable, "-c", WITHOUT_COMPILER, file]
    results, error = subprocess.check_output(command, env=environment, text=True).split("\n", 1)
    assert json.loads(results) == [1, 4, 7, 10, 13, 16, 19]
    assert "or a variant" in error


def test_version_1():
    assert_scales(clnb.load(VERSION_1).scale)


def test_a_failed_save_leaves_the_old_file(program, file, monkeypatch):
    def fail(descriptor):
        raise OSError(28, "No space left on device")

    file.write_bytes(b"old")
    before = set(file.parent.iterdir())
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(clnb.ClnbError, match="No space left"):
        program.save(file)
    assert (file.read_bytes(), set(file.parent.iterdir())) == (b"old", before)


def test_saving_keeps_a_link_and_the_permissions(program, file):
    link = file.with_name("link.clnb")
    link.symlink_to(file)
    file.chmod(0o600)
    program.save(link)
    assert link.is_symlink()
    assert file.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        (
            "format.json",
            lambda data: data.replace(b": 2,", b": 3,"),
            "version 3, and this clnb reads",
        ),
        ("interface.json", lambda data: data[:-9], "interface.json"),
        ("format.json", lambda data: b"[" * 100_000, "damaged"),
        ("interface.json", lambda data: data.replace(b'"binding": 1', b'"binding": 7'), "changed"),
        ("module.spv", lambda data: data[: len(data) // 8 * 4], "module.spv"),
    ],
)
def test_edited_files(file, name, change, cause):
    rewrite(file, name, change)
    with pytest.raises(clnb.CompileError, match=rf"k\.clnb: error: .*{cause}"):
        clnb.load(file)


def test_only_the_expected_records_are_made(file):
    foreign = b'{"__class__": "collections.Counter"}'
    with zipfile.ZipFile(file) as archive:
        old, new = (sha256(each).hexdigest() for each in (archive.read("build.json"), foreign))
    rewrite(file, "build.json", lambda data: foreign)
    rewrite(file, "format.json", lambda data: data.replace(old.encode(), new.encode()))
    with pytest.raises(clnb.CompileError, match=r"'collections\.Counter' is out of place"):
        clnb.load(file)


def test_cut_off_and_missing_files(file):
    whole = file.read_bytes()
    for length in (0, 3, 40, len(whole) // 2, len(whole) - 1):
        file.write_bytes(whole[:length])
        with pytest.raises(clnb.CompileError, match=r"k\.clnb: error: .*cut off"):
            clnb.load(file)
    with pytest.raises(clnb.CompileError, match="cannot read it"):
        clnb.load(file.with_name("absent.clnb"))


def test_pickles(program, file):
    originals = [program, program.scale, clnb.load(file), clnb.load(file).scale]
    pickled = pickle.dumps(originals)
    shutil.rmtree(file.with_name("source"))
    fresh, kernel, loaded, loaded_kernel = pickle.loads(pickled)
    assert fresh.spirv == loaded.spirv
    for each in (fresh.scale, kernel, loaded.scale, loaded_kernel):
        assert_scales(each)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(assert_scales, [kernel, loaded_kernel]))
