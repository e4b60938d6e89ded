"""The problems that the editor underlines while a cell is typed."""

import pytest

from clnb.notebook.editor.diagnostics import find_problems


def places(text, **variables):
    return [(p["severity"], p["line"], p["column"]) for p in find_problems(text, variables)]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("%%clkernel\nint f(void) { return 1; }", []),
        ("\n// why\n%%clkernel\nint f(void) { return /* é */ x; }", [("error", 4, 30)]),
        ("%%clkernel\n\nint f(void) { int a; return a; }", [("warning", 3, 29)]),
        ("%%clkernel -w\n\nint f(void) { int a; return a; }", []),
        ('%%cl_kernel -o "-DN=1"\nint f(void) { return N + M; }', [("error", 2, 26)]),
        ('%%cl_kernel -o "$flags"\nint f(void) { return N; }', []),
        ("%%clkernel --no-such-option\nint f(void);", [("error", 1, 0)]),
        ("%%clkernel --lang llvm\n\ndefine void @f() { bad }", [("error", 3, 20)]),
        ("%%clheader a.h\n#pragma once\nint f(void) { return SET_BY_THE_KERNEL; }", []),
        ("%%clheader a.h\nint f(void) { return 1 }", [("error", 2, 23)]),
        ("print(x y)", []),
    ],
)
def test_places(cell, expected):
    assert places(cell) == expected


def test_a_problem_in_a_file_goes_on_the_line_that_includes_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bad.h").write_text("\n\n\nint f(void) { return x; }")
    (problem,) = find_problems('%%clkernel\n\n#include "bad.h"', {})
    assert problem["line"] == 3
    assert problem["message"] == "bad.h:4: use of undeclared identifier 'x'"


def test_nothing_of_the_users_runs(tmp_path):
    calls = []

    class Size(int):
        def __str__(self):
            calls.append("__str__")
            return "4"

    cell = f"%%clkernel -DN={{n}} --run \"open('{tmp_path}/ran', 'w')\"\nconstant int a[N] = {{0}};"
    assert places(cell, n=4) == []
    assert [severity for severity, _, _ in places(cell, n=-4)] == ["error"]
    assert places(cell, n=Size(-4)) == places(cell, n=[Size(-4)]) == []
    assert places(cell.replace("{n}", "{n - 8}"), n=4) != []
    assert places(cell.replace("{n}", "{calls.append(1)}"), calls=calls) == []
    assert places(cell.replace("{n}", "$n.real"), n=Size(-4)) == []
    assert calls == list(tmp_path.iterdir()) == []
