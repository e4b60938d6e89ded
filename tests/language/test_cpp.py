"""C++ for OpenCL runs, and shows its own names."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import clnb

SHAPES = """
namespace geo {
template <typename T, int N> struct Row {
    T cells[N];
    T &operator[](int i) { return cells[i]; }
    T sum() const { T total = 0; for (int i = 0; i < N; i++) total += cells[i]; return total; }
};
struct Tagged { int tag; };
class Weight : public Tagged {
    float kilos;
    static constexpr int unit = 1000;
public:
    Weight(int tag, float kilos) : Tagged{tag}, kilos(kilos) {}
    float grams() const { return unit * kilos; }
};
}
enum class Mode : uchar { plain, doubled };
struct Guard { global int &count; ~Guard() { atomic_inc(&count); } };
float sqrt(float a, float b) { return sqrt(a * b); }
template <class F> auto twice(F f, float x) { return f(f(x)); }

kernel void weigh(global float *out, global geo::Row<float, 3> *rows, global geo::Weight *weights,
                  Mode mode, global int *count) {
    size_t i = get_global_id(0);
    Guard guard{*count};
    int *nothing = NULL;
    geo::Weight own(1, 2);
    float step = mode == Mode::doubled ? 2 : 1;
    rows[i][0] = twice([=](float x) { return x + step; }, rows[i][1]);
    out[i] = rows[i].sum() + weights[i].grams() + own.grams() + weights[i].tag + sqrt(2.f, 8.f) + !nothing;
    if (!i) printf("%d\\n", as_int(1u));
}"""


@pytest.mark.parametrize("check", [False, "all"])
@pytest.mark.parametrize("standard", ["CLC++", "clc++2021"])
def test_classes_templates_and_lambdas(standard, check, capsys):
    program = clnb.compile(SHAPES, f"-cl-std={standard}", check=check)
    assert list(program.kernels) == ["weigh"]
    rows, weights = (np.zeros(4, arg.dtype) for arg in program.weigh.args[1:3])
    assert weights.dtype.names == ("tag", "kilos")
    rows["cells"], weights["tag"], weights["kilos"] = np.arange(12).reshape(4, 3), 7, 0.5
    out, count = np.zeros(4, np.float32), np.zeros(1, np.int32)
    program.weigh(out, rows, weights, 1, count, global_size=4)
    assert_array_equal(rows["cells"][:, 0], [5, 8, 11, 14])
    assert_array_equal(out, rows["cells"].sum(1) + 500 + 2000 + 7 + 4 + 1)
    assert count == 4 and capsys.readouterr().out == "1\n"


def build(source):
    return clnb.compile(source, "-cl-std=CLC++ -w")


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (
            "namespace n { template <int N> struct S { int f(int x) { return x ? f(x - N) : 0; } }; }"
            "kernel void k(global int *p) { *p = n::S<2>().f(*p); }",
            "n::S<2>::f calls n::S<2>::f",
        ),
        (
            "namespace n { struct S { int f() const; }; } kernel void k(global int *p) { *p = n::S().f(); }",
            "'n::S::f' is declared but never defined",
        ),
        (
            "struct S { int x; S() { x = 5; } }; S one; kernel void k(global int *p) { *p = one.x; }",
            "'one' is at program scope.*not a constant",
        ),
    ],
)
def test_errors_have_the_sources_names(source, words):
    with pytest.raises(clnb.CompileError, match=f":2:.*{words}"):
        build(f"\n{source}")


def test_faults_have_the_sources_names():
    program = build("""
        namespace n {
        constant int table[2] = {1, 2};
        struct Sign { int of(int x) { if (x) return 1; } };
        template <int N> int pick(int i) { const int steps[N] = {3, 4, 5}; return steps[i]; }
        }
        kernel void table(global int *p) { *p = n::table[*p]; }
        kernel void sign(global int *p) { *p = n::Sign().of(*p - 9); }
        kernel void steps(global int *p) { *p = n::pick<3>(*p); }""")
    for name, shown in (("table", "table"), ("sign", "n::Sign::of"), ("steps", "steps")):
        with pytest.raises(clnb.KernelFault, match=f"'{shown}'|{shown}\\[") as raised:
            program[name](np.int32([9]))
        assert "_Z" not in str(raised.value)
    assert "_Z" not in program.disassembly + str(list(program.storage_classes))


def test_cpp_without_its_option_gets_a_hint():
    with pytest.raises(clnb.CompileError, match=r"-cl-std=CLC\+\+"):
        clnb.compile("template <int N> int f() { return N; }")
