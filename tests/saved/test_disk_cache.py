import os
import random
import subprocess
import sys
import time

import numpy as np
import pytest

import clnb
from clnb import compiler
from clnb.files import disk_cache
from clnb.files.cache_folder import cache_folder
from clnb.saved import cached, fingerprints

SOURCE = '#include "value.h"\nkernel void k(global int* y) { y[get_global_id(0)] = VALUE + MORE; }'
IN_A_NEW_PROCESS = """
import sys, clnb, numpy as np
program = clnb.compile("kernel void k(global float* y) { *y = exp(*y); }", check=sys.argv[1] == "True")
print(program.k(np.ones(1, np.float32)).outputs["y"][0], len(program.spirv) > 0, "clnb.compiler" in sys.modules)
"""


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.delenv("CLNB_NO_CACHE")
    monkeypatch.setattr(disk_cache, "cache_folder", lambda: tmp_path / "cache")
    monkeypatch.chdir(tmp_path)
    return tmp_path / "cache"


def entries(store):
    return [each for each in store.rglob("*") if each.is_file()]


def write(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, encoding="latin-1")
    time.sleep(0.05)  # a file that may have changed during a compilation is not trusted


@pytest.fixture
def run(store, monkeypatch):
    """Launch as a new process would. Gives the result, and whether anything was compiled."""
    compiled, start = [], compiler.Compilation.__init__
    monkeypatch.setattr(
        compiler.Compilation, "__init__", lambda *a, **k: compiled.append(start(*a, **k))
    )

    def run(options="-DMORE=0", source=SOURCE, forget=True):
        if forget:
            cached._recent.cache_clear()
        compiled.clear()
        launch = clnb.compile(source, options).k(np.zeros(1, np.int32))
        return int(launch.outputs["y"][0]), bool(compiled)

    return run


@pytest.mark.parametrize("check", [False, True])
def test_a_new_process_skips_the_compiler(tmp_path, check):
    for each in cache_folder().glob("*"):  # the device and the library
        if each.name != "programs":
            (tmp_path / each.name).symlink_to(each)
    command = [sys.executable, "-c", IN_A_NEW_PROCESS, str(check)]
    environment = os.environ | {"CLNB_CACHE_DIR": str(tmp_path), "CLNB_NO_CACHE": "0"}
    side_by_side = [
        subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) for _ in "ab"
    ]
    first = [each.communicate()[0].split() for each in side_by_side]
    later = subprocess.check_output(command, env=environment).split()
    assert float(later[0]) == pytest.approx(np.e)
    assert later[1:] == [b"True", b"False"]
    assert [each[:2] for each in first] == [later[:2]] * 2


@pytest.mark.parametrize("forget", [True, False], ids=["on disk", "in memory"])
def test_options_and_headers_are_in_the_key(run, tmp_path, forget):
    options = ["-DMORE=0", "-I", "first", "-I", "sécond one"]
    write(tmp_path / "sécond one/value.h", '#include "deep.h"')
    write(tmp_path / "sécond one/deep.h", "#define VALUE 1")
    assert [run(options, forget=forget) for _ in "ab"] == [(1, True), (1, False)]
    assert run([*options[1:], "-DMORE=10"], forget=forget) == (11, True)
    for value, name in enumerate(["sécond one/deep.h", "first/value.h", "value.h"], 2):
        write(tmp_path / name, f"#define VALUE {value}")
        assert [run(options, forget=forget) for _ in "ab"] == [(value, True), (value, False)]
    (tmp_path / "value.h").unlink()
    assert run(options, forget=forget) == (3, True)


def test_what_changes_by_itself_is_not_kept(run, tmp_path):
    source = '#if __has_include("x.h")\n#define X 1\n#else\n#define X 2\n#endif\nkernel void k(global int* y) { *y = X; }'
    assert run(source=source) == (2, True)
    write(tmp_path / "x.h", "")
    assert run(source=source, forget=False) == (1, True)


def test_a_header_that_is_saved_during_the_compilation(run, tmp_path, monkeypatch):
    write(tmp_path / "value.h", "#define VALUE 1")
    lay_out = compiler.Compilation._lay_out
    with monkeypatch.context() as patch:
        patch.setattr(
            compiler.Compilation,
            "_lay_out",
            lambda *args: write(tmp_path / "value.h", "#define VALUE 2") or lay_out(*args),
        )
        assert run() == (1, True)
    assert run() == (2, True)


def test_other_tools_get_other_entries(run, tmp_path, monkeypatch):
    write(tmp_path / "value.h", "#define VALUE 1")
    assert [run(), run()] == [(1, True), (1, False)]
    monkeypatch.setattr(fingerprints, "installation_digest", lambda: "a later version")
    assert run() == (1, True)


def test_damaged_entries_are_rebuilt(run, store, tmp_path):
    write(tmp_path / "value.h", "#define VALUE 7")
    run()
    rng = random.Random(0)
    for entry in entries(store):
        whole, other = entry.read_bytes(), next(e for e in entries(store) if e != entry)
        at = rng.randrange(len(whole))
        flipped = whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :]
        for damaged in (b"", whole[:-3], flipped, other.read_bytes()):
            entry.write_bytes(damaged)
            assert [run(), run()] == [(7, True), (7, False)]


def test_a_cache_that_cannot_be_written_does_no_harm(run, store, tmp_path):
    store.write_text("a file in the folder's place")
    write(tmp_path / "value.h", "#define VALUE 7")
    assert [run(), run()] == [(7, True), (7, True)]


def test_the_store_is_bounded_and_keeps_what_is_used(store, monkeypatch):
    monkeypatch.setattr(disk_cache, "MAX_BYTES", 160_000)
    monkeypatch.setattr(disk_cache, "MAX_ENTRIES", 160)
    rng, favourite = random.Random(0), disk_cache.digest("favourite")
    disk_cache.write(favourite, b"kept")
    for index in range(600):
        disk_cache.write(disk_cache.digest(index), rng.randbytes(rng.choice([10, 10, 4000])))
        assert disk_cache.read(favourite) == b"kept"
    assert 16 < len(entries(store)) <= 160
    assert sum(each.stat().st_size for each in entries(store)) <= 160_000


def test_a_fault_reads_the_same_from_the_cache(store, monkeypatch):
    messages = set()
    for _ in "ab":
        cached._recent.cache_clear()
        kernel = clnb.compile(
            "kernel void k(global int* y) {\n y[0] = y[1] + get_global_id(0); }"
        ).k
        with pytest.raises(clnb.KernelFault) as raised:
            kernel(np.zeros(1, np.int32), check="all")
        messages.add(str(raised.value))
        monkeypatch.setattr(compiler, "Compilation", None)
    assert len(messages) == 1


def test_a_thread_that_waits_for_the_compiler_holds_nothing_that_it_needs():
    script = """
import pickle, threading, time, clnb
from clnb.saved import cached
sent = pickle.dumps(clnb.compile("kernel void k() {}").k)
with cached._lock:  # as while compiling
    waiting = threading.Thread(target=pickle.loads(sent)._launcher, args=[()])
    waiting.start()
    time.sleep(0.2)
    print(clnb.compile("kernel void other() {}"))
waiting.join()
"""
    assert b"other" in subprocess.check_output([sys.executable, "-c", script], timeout=60)


@pytest.mark.parametrize("is_left_open", [False, True])
def test_the_store_is_private(store, is_left_open):
    if is_left_open:
        (store / "programs").mkdir(parents=True)
        (store / "programs").chmod(0o777)
    disk_cache.write(disk_cache.digest("secret"), b"text")
    assert {each.stat().st_mode & 0o777 for each in store.rglob("*")} == {0o600, 0o700}


def test_a_new_cache_folder_is_private(tmp_path, monkeypatch):
    monkeypatch.setenv("CLNB_CACHE_DIR", str(tmp_path / "a/b"))
    assert cache_folder().stat().st_mode & 0o777 == 0o700


def test_another_user_s_store_is_neither_read_nor_written(store, monkeypatch):
    theirs, ours = map(disk_cache.digest, "ab")
    disk_cache.write(theirs, b"text")
    monkeypatch.setattr(os, "geteuid", lambda: store.stat().st_uid + 1)
    disk_cache.write(ours, b"text")
    assert disk_cache.read(theirs) is None
    assert [each.name for each in entries(store)] == [theirs]
