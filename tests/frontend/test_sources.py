"""Sources as people save and write them, and the limits on what clang is given."""

import numpy as np
import pytest

import clnb
from clnb.frontend import processes
from clnb.frontend.clang.long_long import as_long

STORE = "; a comment\ndefine spir_kernel void @k(ptr addrspace(1) %y) {\n  store i32 7, ptr addrspace(1) %y ; seven\n  ret void\n}\n"


def failure(source, options="", **more):
    with pytest.raises(clnb.CompileError) as raised:
        clnb.compile(source, options, **more)
    return raised.value.diagnostics[0]


def run(program, dtype="i4", count=1):
    return program.k(np.zeros(count, dtype), global_size=1).outputs["y"].tolist()


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_byte_that_is_not_utf_8_has_its_line(tmp_path, end):
    (tmp_path / "h.h").write_bytes(f"{end}{end}#define UNIT 'µ'".encode("latin-1"))
    (tmp_path / "k.cl").write_text('#include "h.h"', encoding="utf-8-sig")
    for file in ("h.h", "k.cl"):
        error = failure(tmp_path / file)
        assert (error.file, error.line, error.column) == (str(tmp_path / "h.h"), 3, 15)
        assert "0xB5" in error.message and "UTF-8" in error.hint


@pytest.mark.parametrize("letter", ["\0", "\udce9"])
def test_text_with_something_else_inside(letter):
    assert failure(f'\nconstant char c[] = "{letter}";').line == 2


@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_ir_with_any_line_ends(tmp_path, end):
    file = tmp_path / "K.LL"
    file.write_bytes(STORE.replace("\n", end).encode("utf-8-sig") + b"\0")
    assert run(clnb.compile(file)) == [7]
    file.write_bytes(STORE.replace("i32 7", "i32 %absent").replace("\n", end).encode())
    assert failure(file).line == 3


def test_the_host_s_headers_are_out_of_sight():
    assert "not found" in failure("#include <linux/errno.h>").message
    source = "#if __has_include(<stdio.h>)\n#error seen\n#endif"
    assert not clnb.compile(source).kernels


def test_what_inlining_adds_is_taken():
    source = """
    define void @set(ptr addrspace(1) noalias %y, ptr addrspace(1) noalias %x, i1 %c) {
      br i1 %c, label %late, label %done
    late:
      %t = alloca [2 x i32]
      store i32 4, ptr %t
      %i = load i32, ptr addrspace(1) %x
      %at = getelementptr i32, ptr %t, i32 %i
      %v = load i32, ptr %at
      store i32 %v, ptr addrspace(1) %y
      br label %done
    done:
      ret void
    }
    define spir_kernel void @k(ptr addrspace(1) %y) {
      %x = getelementptr i32, ptr addrspace(1) %y, i32 1
      call void @set(ptr addrspace(1) %y, ptr addrspace(1) %x, i1 true)
      ret void
    }"""
    assert run(clnb.compile(source, language="llvm"), count=2) == [4, 0]


def test_long_long_has_64_bits(tmp_path, capsys):
    (tmp_path / "h.h").write_text("typedef long unsigned long int u64;\n#define U64(x) x ## ULL")
    source = """#include "h.h"
    kernel void k(global u64* y) {
        y[0] = U64(0xFFFFFFFFFFFFFFFF) * 3llu >> 60;
        y[1] = min(BIG, y[0]) * 0.5f;
        y[2] = sizeof(long long) + sizeof("long long 1LL");
        printf("%llu", y[0]);
    }"""
    program = clnb.compile(source, f"-I{tmp_path} -DBIG=100ULL -Werror")
    assert run(program, "u8", 3) == [15, 7, 8 + 14]
    assert capsys.readouterr().out == "15"


@pytest.mark.parametrize(
    "code", ["long a, long b", "belong long", "x1LL", "0x1ll_", "// long long"]
)
def test_what_only_looks_like_long_long_stays(code):
    assert as_long(code) == code


def test_long_long_from_macros_is_refused():
    error = failure("#define L long\ntypedef L L wide;\nkernel void k(global wide* y) { *y = 1; }")
    assert "long long" in error.message and error.line


def test_an_attribute_that_would_be_ignored_is_refused():
    error = failure("\n__attribute__((reqd_workgroup_size(8, 1, 1))) kernel void k() {}", "-w")
    assert error.line == 2 and "reqd_workgroup_size" in error.message


def test_clang_s_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(processes, "MEMORY_LIMIT_BYTES", 600 << 20)
    error = failure(f"#define TWICE(x) x + x\nconstant int n = {'TWICE(' * 40}1{')' * 40};")
    assert "limit is 600 MiB" in error.message and "macro" in error.hint


def test_clang_s_time_is_bounded(monkeypatch):
    monkeypatch.setattr(processes, "TIME_LIMIT_S", 0)
    assert "limit of 0 s" in failure("kernel void late() {}").message


@pytest.mark.parametrize(
    "table",
    [
        "t[N][N] = {[0 ... N - 1] = {[0 ... N - 1] = 2}}",
        "t[][N] = {[0 ... N - 1] = {[1 ... N - 1] = 2}}",
        "t[N][N] = {{1}}",
    ],
)
def test_a_large_table_is_refused_by_its_size(table):
    """Filled in, the ranges would pass clang's own limits."""
    source = f"\nconstant float {table};\nkernel void k(global int* y) {{ *y = t[*y][1]; }}"
    error = failure(source, "-DN=20000")
    assert (error.line, error.message[:30]) == (2, "'t' takes 1,600,000,000 bytes,")


def test_a_large_private_table_is_refused_by_its_size():
    error = failure(
        "kernel void k(global int* y) {\n int t[] = {[0 ... 1 << 28] = 3}; *y = t[*y]; }"
    )
    assert (error.line, error.message[:30]) == (2, "'t' takes 1,073,741,828 bytes,")


def test_ranges_in_a_small_table():
    source = "constant int t[] = {[0 ... 3] = 9}; kernel void k(global int* y) { *y = t[*y]; }"
    assert run(clnb.compile(source)) == [9]


def test_the_description_of_nested_unions_is_bounded():
    types = "".join(f"typedef union {{ U{i} left, right; }} U{i + 1};\n" for i in range(14))
    source = f"typedef int U0; {types} kernel void k(global U14* y) {{ *(global int*)y = 3; }}"
    arg = (kernel := clnb.compile(source).k).args[0]
    assert arg.data_type.nested_fields < 100
    assert kernel(np.zeros(1, arg.dtype)).outputs["y"].view("i4") == 3


@pytest.mark.parametrize("folder", ["lib", "lib/", "./lib"])
def test_a_header_above_a_searched_folder_that_gives_no_other(tmp_path, monkeypatch, folder):
    (tmp_path / "lib").mkdir()
    (tmp_path / "seven.h").write_text("#define N 7\n")
    monkeypatch.chdir(tmp_path)
    source = '#include "../seven.h"\nkernel void k(global int* y) { *y = N; }'
    assert clnb.compile(source, f"-I {folder}").k(np.zeros(1, np.int32)).outputs["y"] == 7
