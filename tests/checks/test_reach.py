"""Faults in places that are easily overlooked: far indices, helpers, vectors and images."""

import numpy as np
import pytest

import clnb

pytestmark = pytest.mark.filterwarnings("ignore::clnb.CompilerWarning")

TYPES = "typedef struct { int a, b, c, d; } Four; void poke(int* p, int at) { p[at] = 1; }\n"


def fault_of(source, *args, options="", **launch):
    with pytest.raises(clnb.KernelFault) as raised:
        clnb.compile(source, options).k(*args, **launch)
    return raised.value


@pytest.mark.parametrize("index", [2**30, 2**32, 2**32 + 1, -(2**32), 2**62, -(2**63)])
@pytest.mark.parametrize(
    "access",
    [
        "y[i] = 1;",
        "((global Four*)y)[i].b = 1;",
        "int own[4] = {0}; own[i] = 1; *y = *own;",
        "local Four shared[2]; shared[i].a = 1;",
        "global int* p = y; for (int n = 0; n <= *y; n++) p += i; *p = 1;",
        "*y = vload4(i, y).x;",
    ],
)
def test_no_index_wraps_round(access, index):
    source = f"{TYPES}kernel void k(global int* y, long i) {{ {access} }}"
    assert fault_of(source, np.zeros(8, np.int32), index, global_size=1).kind == "out_of_bounds"


@pytest.mark.parametrize("options", ["", "-arch=spir"])
@pytest.mark.parametrize("index", [2**30, -(2**31)])
def test_nor_does_an_int(index, options):
    source = f"{TYPES}kernel void k(global Four* y, int i) {{ y[i].c = 1; }}"
    y = clnb.Raw(np.zeros(8, np.int32))
    assert fault_of(source, y, index, options=options, global_size=1).index == index


@pytest.mark.parametrize("options", ["", "-cl-std=CL2.0"])
@pytest.mark.parametrize(
    "body",
    [
        "int4 v = n; *y = ((int*)&v)[n];",
        "int4 v = n; poke((int*)&v, 4); *y = v.x;",
        "int4 v = (int4)(1, 2, 3, n); *y = v[n];",
        "int4 v = n; v[n] = 1; *y = v.x;",
        "Four f = {n}; *y = (&f)[1].a;",
        "Four f = {n}; poke((int*)&f, 4); *y = f.a;",
        "int2 v = n; *y = (*(int4*)&v).w;",
        "int x = n; poke(&x, 1); *y = x;",
        "*y = sparse[100];",
        "*y = ((constant int*)&four)[5];",
    ],
)
def test_an_overrun_of_any_variable(body, options):
    tables = "constant int sparse[100] = {1}; constant int4 four = 1;"
    source = f"{TYPES}{tables}\nkernel void k(global int* y, int n) {{ {body} }}"
    assert fault_of(source, np.zeros(1, np.int32), 4, options=options).kind == "out_of_bounds"


@pytest.mark.parametrize(
    ("body", "byte"),
    [
        ("*y = *(global int*)((global char*)y + 2);", 2),
        ("*(global int2*)(y + 3) = 1;", 12),
        ("local int tile[8]; local int* p = tile + 2; *(local int4*)p = 1;", 8),
        ("atomic_inc((global int*)((global short*)y + 1));", 2),
    ],
)
def test_a_pointer_that_is_sure_to_be_misaligned(body, byte):
    fault = fault_of(
        f"kernel void k(global int* y) {{ {body} }}", np.zeros(8, np.int32), global_size=1
    )
    assert fault.kind == "misaligned"
    assert f"at byte {byte}," in str(fault)


LARGE = f"""constant int table[3] = {{1, 2, 3}};
int inner(int i) {{ int own[2] = {{i, i}}; {"i = i; " * 20}
    return table[i & 3] + own[i >> 2]; }}
int outer(int i) {{ {"i = i; " * 3000} return inner(i); }}
kernel void k(global int* y, int i) {{ *y = outer(0) + outer(1) + outer(2) + outer(i); }}"""


@pytest.mark.parametrize("check", [True, "all"])
def test_helpers_that_stay_functions_are_checked(check):
    program, y = clnb.compile(LARGE), np.zeros(1, np.int32)
    assert "OpFunctionCall" in program.disassembly
    assert program.k(y, 4, check=check).outputs["y"] == 1 + 3 + 5 + 5
    for index, variable in ((3, "table"), (8, "own")):
        fault = fault_of(LARGE, y, index, check=check)
        assert (fault.variable, fault.line) == (variable, 3)


NONE = "CLK_ADDRESS_NONE | CLK_FILTER_NEAREST"


@pytest.mark.parametrize(
    ("read", "index"),
    [
        ("read_imagef(m, (int2)(i, 1))", (3, 1)),
        ("read_imagef(m, (int2)(0, 2 - i))", (0, 2)),
        (f"read_imagef(m, {NONE}, (int2)(i - 1, 0))", (-1, 0)),
        (f"read_imagef(m, {NONE}, (float2)(i + 0.5f, 0))", (3, 0)),
        ("read_imagef(m, s, (float2)(0.5f, i * 0.4f))", (1, 2)),
    ],
)
def test_a_read_outside_an_image(read, index):
    source = f"kernel void k(global float4* y, image2d_t m, sampler_t s) {{ int i = get_global_id(0); y[i] = {read}; }}"
    args = np.zeros((4, 4), "f4"), np.ones((2, 3, 4), "f4"), clnb.Sampler(True, "none", "linear")
    fault = fault_of(source, *args)
    assert (fault.kind, fault.variable, fault.index) == ("out_of_bounds", "m", index)


def test_a_sampler_that_clamps_may_read_anywhere():
    source = "kernel void k(global float4* y, image2d_t m, sampler_t s) { *y = read_imagef(m, s, (int2)9); }"
    y = np.zeros(4, "f4")
    clnb.compile(source).k(y, np.ones((2, 3, 4), "f4"), clnb.Sampler())
    assert y.tolist() == [1] * 4


def test_texels_of_the_wrong_type_are_a_fault_only_if_they_are_read():
    source = "kernel void k(global float* y, image1d_t m, int n) { *y = n ? read_imagei(m, 0).x : read_imagef(m, 0).x; }"
    y, image = np.zeros(1, "f4"), np.full(2, 0.5, "f4")
    assert clnb.compile(source).k(y, image, 0).outputs["y"] == 0.5
    fault = fault_of(source, y, image, 1)
    assert (fault.kind, fault.variable) == ("texel_type", "m")


@pytest.mark.parametrize("leavers", ["l >= 8", "l >= 32", "l < 32", "l == 63"])
@pytest.mark.parametrize("turn", [0, 2])
def test_a_barrier_that_whole_bundles_miss(leavers, turn):
    source = f"""kernel void k(global int* y) {{
        size_t l = get_local_id(0);
        for (int turn = 0; turn < 4; turn++) {{
            if (turn == {turn} && {leavers}) return;
            barrier(CLK_GLOBAL_MEM_FENCE);
            y[l]++;
        }}
    }}"""
    fault = fault_of(source, np.zeros(64, np.int32), local_size=64, check="all")
    assert (fault.kind, fault.line) == ("barrier", 5)
