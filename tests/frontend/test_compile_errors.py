import numpy as np
import pytest

import clnb


def failure(source, options=""):
    with pytest.raises(clnb.CompileError) as raised:
        clnb.compile(source, options)
    return raised.value


@pytest.mark.parametrize(("space", "hint"), [("", "write `global`"), ("constant", "use `global`")])
def test_a_wrong_address_space_gets_a_hint(space, hint):
    assert hint in failure(f"kernel void k({space} float* o) {{ o[0] = 1; }}").diagnostics[0].hint


@pytest.mark.parametrize(
    ("source", "line", "column", "words"),
    [
        ("kernel void k(global int* x) {\n  *x = 1\n}", 2, 9, "expected ';'"),
        ("kernel void k(global int* x) {\n  *x = nope(1);\n}", 2, 8, "nope"),
        ("int f(int);\nkernel void k(global int* x) {\n  *x = f(1);\n}", 3, 8, "never defined"),
        (
            "int f(int n) {\n  return n ? f(n - 1) : 0; }\nkernel void k(global int* x) { *x = "
            "f(*x); }",
            2,
            14,
            "f calls f",
        ),
        (
            "int g(int);\nint f(int n) { return g(n); }\nint g(int n) { return f(n); }\nkernel "
            "void k(global int* x) { *x = f(*x); }",
            3,
            23,
            "f calls g calls f",
        ),
        ("kernel void k(int n) {\n  local int t[n]; }", 2, 15, "clnb.Local"),
        ('kernel void k(global int* x) {\n  __asm__ volatile("nop"); }', 2, 3, "inline assembly"),
        (
            "struct N { global int* p; };\nkernel void k(global struct N* n) { *n->p = 1; }",
            2,
            43,
            "store an index",
        ),
        ('kernel void k(int n) {\n  printf("%f", n); }', 2, 3, "'%f' does not fit"),
        ('#include "absent.h"', 1, 10, "-I"),
        ("kernel void k(global int* x) {\n  /* é */ *x = ; }", 2, 16, "expected expression"),
        (
            "kernel void k(global int* x) {\n  int big[1 << 20]; big[*x] = 1; *x = big[x[1]]; }",
            1,
            0,
            "'big' takes 4,194,304",
        ),
        ("typedef struct { int a[5000]; } S;\nkernel void k(S s) {}", 2, 0, "20,000 bytes"),
    ],
)
def test_the_line_the_caret_and_the_cause(source, line, column, words):
    error = failure(source)
    first = error.diagnostics[0]
    assert (first.line, first.column) == (line, column)
    assert words in str(error)
    shown = str(error).splitlines()
    assert shown[1] == source.splitlines()[line - 1]
    assert not column or shown[2] == " " * (column - 1) + "^"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("-cl-fast-math", "unknown build option '-cl-fast-math'"),
        ("-Xclang -load", "unknown build option '-Xclang'"),
        ("-cl-std=CL9", "CL1.2"),
        ("-D", "needs a value"),
        ("-D 3x", "macro name"),
        ('-I "open', "never closed"),
        ("-max-ubo-size=big", "number of bytes"),
    ],
)
def test_wrong_options(options, words):
    assert words in str(failure("", options))


def test_warnings_go_to_the_log_or_become_errors():
    source = "kernel void k(global char* x) {\n  *x = 300; }"
    assert "<source>:2:8: warning" in clnb.compile(source).log
    assert not clnb.compile(source, "-w").log
    assert failure(source, "-Werror").diagnostics[0].line == 2


def test_deep_nesting_is_an_error_and_not_a_crash():
    assert failure(
        f"kernel void k(global int* x) {{ *x = {'(' * 5000}1{')' * 5000}; }}"
    ).diagnostics


def test_no_kernel_is_fine():
    program = clnb.compile("int helper(int x) { return x; }")
    assert not program.kernels
    assert program.spirv[:4] == b"\x03\x02\x23\x07"


@pytest.mark.parametrize(
    "encode",
    [
        str.encode,
        lambda t: t.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda t: t.replace("\n", "\r").encode() + b"\0",
    ],
)
def test_files_as_people_save_them(tmp_path, encode):
    folder = tmp_path / "mes noyaux é"
    (folder / "lib dir").mkdir(parents=True)
    (folder / "near.h").write_bytes(encode("// déjà\n#define NEAR \\\n 20\n#include <far.h>\n"))
    (folder / "lib dir/far.h").write_bytes(encode("inline int far(void) { return FAR; }\n"))
    text = '// café\n#include "near.h"\nkernel void k(global int* x) { *x = NEAR + far(); }\n'
    (folder / "k.cl").write_bytes(encode(text))
    program = clnb.compile(folder / "k.cl", f'-I "{folder}/lib dir" -D FAR=1')
    assert program.k(np.zeros(1, np.int32)).outputs["x"] == 21

    first = failure(folder / "k.cl", ["-I", str(folder / "lib dir")]).diagnostics[0]
    assert (first.file, first.line) == (str(folder / "lib dir/far.h"), 1)
    assert first.source_line == "inline int far(void) { return FAR; }"


def test_utf_16_and_missing_files_are_named(tmp_path):
    assert "No such file" in str(failure(tmp_path / "k.cl"))
    (tmp_path / "k.cl").write_text("kernel void k() {}", encoding="utf-16")
    assert "UTF-16" in str(failure(tmp_path / "k.cl"))


def test_an_edited_header_is_read_again(tmp_path):
    source = '#include "n.h"\nkernel void k(global int* x) { *x = N; }'
    for value in (1, 2):
        (tmp_path / "n.h").write_text(f"#define N {value}")
        assert (
            clnb.compile(source, [f"-I{tmp_path}"]).k(np.zeros(1, np.int32)).outputs["x"] == value
        )


def test_a_local_variable_that_one_work_item_sets_gets_no_warning():
    source = """kernel void k(global int *y) {
        SPACE int one;
        if (!get_local_id(0)) one = 3;
        barrier(CLK_LOCAL_MEM_FENCE);
        *y = one; }"""
    assert not clnb.compile(source, "-DSPACE=local -Werror").log
    with pytest.raises(clnb.CompileError, match="'one' is used uninitialized"):
        clnb.compile(source, "-DSPACE=private -Werror")
