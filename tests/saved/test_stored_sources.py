"""A stored program holds no path of this machine, and builds again as it first did."""

import os
import pickle
import shutil
import time
import zipfile
from pathlib import Path

import numpy as np
import pytest

import clnb

HERE = Path(__file__).parent


@pytest.fixture
def folder(tmp_path, monkeypatch):
    folder = tmp_path / "confidential"
    folder.mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("HOME", str(folder / "home"))
    return folder


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(os.fsencode(text))


def value(kernel, **launch):
    return kernel(np.zeros(1, np.int32), global_size=1, **launch).outputs["y"][0]


def copies(program, folder):
    program.save(folder.parent / "k.clnb")
    return clnb.load(folder.parent / "k.clnb"), pickle.loads(pickle.dumps(program))


@pytest.mark.parametrize(
    ("source", "include"), [("k.cl", "lib"), ("../confidential/src/k.cl", "."), ("k.cl", "~/lib")]
)
def test_no_path_is_stored_that_was_not_typed(folder, source, include):
    header = "uint name(void) { printf(__FILE__); return 5; }\nchar c(void) { return 300; }"
    write({source: "#include <h.h>\nkernel void k(global int* y) { *y = name(); }"})
    write({os.path.expanduser(f"{include}/h.h"): header})
    with pytest.warns(clnb.CompilerWarning, match=f"^{include}/h.h:2"):
        program = clnb.compile(Path(source), ["-I", include])
    loaded, unpickled = copies(program, folder)
    with zipfile.ZipFile(folder.parent / "k.clnb") as archive:
        stored = b"".join(map(archive.read, archive.namelist()))
    stored += pickle.dumps([program, program.k]) + program.spirv
    for path in (folder.parent, Path(clnb.__file__).parents[1]):
        assert os.fsencode(path) not in stored
    assert value(loaded.k) == value(unpickled.k) == 5


@pytest.mark.filterwarnings("ignore::clnb.CompilerWarning")
@pytest.mark.parametrize("lib", ["lib", 'a\\b "c" #$;=', os.fsdecode(b"r\xe9seau")])
@pytest.mark.parametrize(
    ("head", "files", "expected"),
    [
        ("#define N __has_include(<there.h>) + 2 * __has_include(<later.h>)", {"there.h": ""}, 1),
        (
            "#define N 0\n#include <a/x.h>\n#include <b/x.h>",
            {
                **dict.fromkeys(["a/x.h", "b/x.h"], '#pragma once\n#include "n.h"'),
                "a/n.h": "#undef N\n#define N 1",
                "b/n.h": "#undef N\n#define N 2",
            },
            2,
        ),
        (
            "constant int ones[] = {\n#include <a.h>\n#include <b.h>\n#include <link.h>\n};\n#define N sizeof ones",
            dict.fromkeys(["a.h", "b.h"], "#pragma once\n1,"),
            8,
        ),
        ("constant char data[] = {\n#embed \"data\"\n};\n#define N data[2]", {}, ord("l")),
    ],
)  # fmt: skip
def test_a_rebuild_is_the_first_build(folder, lib, head, files, expected):
    if "__has_include" in head:
        head = (
            f"#if {head.removeprefix('#define N ')} == 1\n#define N 1\n#else\n#define N 0\n#endif"
        )
    write({f"{lib}/{name}": text for name, text in {"other.h": "", **files}.items()})
    write(
        {
            "src/k.cl": f"{head}\nkernel void k(global int* y) {{ *y = N; }}",
            "src/data": "1ll \udcff",
        }
    )
    Path(lib, "link.h").symlink_to("a.h")
    program = clnb.compile(Path("src/k.cl"), ["-I", str(folder / lib)])
    stored = copies(program, folder)
    shutil.rmtree(lib)
    write({f"{lib}/later.h": ""})
    assert [value(each.k, check=True) for each in (program, *stored)] == [expected] * 3


def test_a_rebuild_has_the_first_build_s_time(folder):
    program = clnb.compile("kernel void k(global int* y) { *y = __TIME__[7]; }")
    first = value(program.k)
    time.sleep(1.1)
    assert [value(each.k) for each in copies(program, folder)] == [first] * 2


def test_a_deleted_working_folder(folder):
    write({"../h.h": "#define N 6"})
    folder.rmdir()
    source = (
        '#include "h.h"\nfloat mix(int a) { return a; }\nkernel void k(global int* y) { *y = N; }'
    )
    assert value(clnb.compile(source, ["-I", str(folder.parent)]).k) == 6


@pytest.mark.parametrize("check", [False, True])
def test_version_1_keeps_its_values(check):
    """These have absolute paths, a 128-bit long long, and options that a new build refuses."""
    program, kernel = pickle.loads((HERE / "version_1_options.pickle").read_bytes())
    for each in (program.k, kernel, clnb.load(HERE / "version_1_options.clnb").k):
        y = np.full(4, 8, np.int32)
        each(y, global_size=1, check=check)
        assert y.tolist() == [3, 16, 5, 4]
    assert value(clnb.load(HERE / "version_1_twins.clnb").k, check=check) == 2


def test_version_1_is_not_rebuilt_without_what_it_read(tmp_path):
    """It gives 1, because __has_include found fast.h."""
    clnb.load(HERE / "version_1_probe.clnb").save(tmp_path / "again.clnb")
    for file in (HERE / "version_1_probe.clnb", tmp_path / "again.clnb"):
        assert value(clnb.load(file).k, check=False) == 1
        with pytest.raises(clnb.CompileError, match=r"(?s)whether fast\.h existed.*check=False"):
            value(clnb.load(file).k, check=True)
