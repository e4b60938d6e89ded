"""Assertions, traps and the first NaN. `planted.py` has the other checks of values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import clnb

HEAD = "kernel void k(global float* y, float a) {\nint i = get_global_id(0);\n"


def kernel_of(body, options="", before=""):
    return clnb.compile(f"{before} {HEAD}{body}\n}}", options).k


def fault_of(kernel, *args, **launch):
    with pytest.raises(clnb.KernelFault) as raised:
        kernel(*args, **launch)
    return raised.value


def ramp():
    return np.arange(64, dtype=np.float32)


@pytest.mark.parametrize("check", [None, "all", "nan"])
@pytest.mark.parametrize(
    "body",
    [
        "assert(y[i] < 40); y[i] = 1;",
        'assert(i < 40 && "the ramp is short"); y[i] = 1;',
        "assert(i < 40);",
        "if (y[i] >= 40) __builtin_trap(); y[i] = 1;",
        "for (int j = 0; j < y[i]; j++) assert(j < 39); y[i] = 1;",
    ],
)
def test_a_failed_assertion_is_a_fault(body, check):
    y = ramp()
    fault = fault_of(kernel_of(body), y, 0, check=check)
    assert (fault.kind, fault.line, fault.global_id) == ("assert", 3, (40, 0, 0))
    assert_array_equal(y, ramp())


@pytest.mark.parametrize("standard", ["CL1.1", "CL1.2", "CL2.0", "CL3.0", "CLC++2021"])
def test_assert_takes_any_scalar_in_every_version(standard):
    body = "assert(y); assert(a); assert(1L << 40); assert(i != 3); y[i] = 1;"
    assert fault_of(kernel_of(body, f"-cl-std={standard}"), ramp(), 0.5).global_id == (3, 0, 0)


def test_an_assertion_in_a_helper_names_the_helpers_line():
    kernel = kernel_of(
        "y[i] = half_of(y[i]);", before="float half_of(float x) { assert(x != 7); return x / 2; }"
    )
    assert fault_of(kernel, ramp(), 0).line == 1


@pytest.mark.parametrize(("options", "check"), [("-DNDEBUG", None), ("", False)])
def test_assertions_can_be_left_out(options, check):
    y = ramp()
    kernel_of("assert(i < 4); y[i] = 1;", options)(y, 0, check=check)
    assert_array_equal(y, 1)


@pytest.mark.parametrize("options", ["", "-DNDEBUG"])
@pytest.mark.parametrize(
    "before",
    [
        "#define assert(c) if (!(c)) return\n",
        "#ifndef assert\n#define assert(c) if (!(c)) return\n#endif\n",
        "bool assert(bool c) { return c; }\n#define assert(c) if (!assert(c)) return\n",
    ],
)
def test_a_programs_own_assert_stays_its_own(before, options):
    y = ramp()
    kernel_of("assert(i < 4); y[i] = -1;", f"-Werror {options}", before)(y, 0)
    assert_array_equal(y, np.where(ramp() < 4, -1, ramp()))


def test_a_trap_in_ir():
    ir = """declare void @llvm.trap()
    define spir_kernel void @k(i32 %n) {
      %bad = icmp eq i32 %n, 3
      br i1 %bad, label %stop, label %end
    stop:
      call void @llvm.trap()
      unreachable
    end:
      ret void
    }"""
    kernel = clnb.compile(ir, language="llvm").k
    kernel(2)
    fault = fault_of(kernel, 3)
    assert (fault.kind, fault.line) == ("assert", 6)


@pytest.mark.parametrize(
    ("body", "item"),
    [
        ("y[i] = sqrt(20 - y[i]);", 21),
        ("y[i] = log(y[i]);", 0),
        ("y[i] = 1 / (y[i] - 9);", 9),
        ("y[i] = (y[i] - 9) / (y[i] - 9);", 9),
        ("y[i] = exp(y[i] * 2);", 45),
        ("float big = i == 5 ? INFINITY : 1; y[i] = big - big;", 5),
        ("y[i] = (i == 5 ? INFINITY : 1) * a;", 5),
        ("float4 v = acos((float4)(0, 0, y[i] / 32, 0)); y[i] = v.x;", 33),
        ("y[i] = y[i] * 1e37f;", 35),
        ("y[i] = (double)y[i] * 1e37;", 35),
        ("double d = 1 / (double)(y[i] - 9); y[i] = d > 0;", 9),
        ("half h = (half)(y[i] * 2048); y[i] = h;", 32),
    ],
)
def test_the_first_nan_or_infinity_is_found(body, item):
    y = ramp()
    kernel = kernel_of(body, before='_Pragma("OPENCL EXTENSION cl_khr_fp16 : enable")')
    fault = fault_of(kernel, y, 0, check="nan")
    assert (fault.kind, fault.line, fault.global_id) == ("nan", 3, (item, 0, 0))
    assert_array_equal(y, ramp())
    kernel(y, 0, check="all")


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("y[i] = 1 / (y[i] - 9);", "made an infinity from 1.0 / 0.0"),
        ("y[i] = sqrt(20 - y[i]);", "made a NaN from sqrt(-1.0)"),
        ("y[i] = length((float2)(3e38f, y[i] > 8 ? 3e38f : 0));", "made an infinity in length"),
        ("vstore_half(y[i] * 8190, 2 * i, (global half*)y);", "from vstore_half(65520.0)"),
        ("vstore_half2((float2)(1, y[i] * -8191), i, (global half*)y);", "vstore_half2(-65528.0)"),
    ],
)
def test_a_nan_s_message_has_the_operation(body, words):
    assert words in str(fault_of(kernel_of(body), ramp(), 0, check="nan"))


def test_a_nan_is_blamed_where_it_is_made_and_not_where_it_spreads():
    body = "float e = exp(y[i] * a);\nfloat total = e + 1;\ny[i] = e / total;"
    assert fault_of(kernel_of(body), ramp(), 2, check=("all", "nan")).line == 3


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("y[i] = y[i] * 2 + 1;", lambda y: y * 2 + 1),
        ("y[i] = fmax(-INFINITY, y[i]);", lambda y: np.fmax(-np.inf, y)),
        ("y[i] = i & 1 ? NAN : y[i];", lambda y: np.where(np.arange(4) & 1, np.nan, y)),
        ("y[i] = y[i] > 0 ? log(y[i]) : 0;", lambda y: np.log(np.where(y > 0, y, 1))),
        ("y[i] = exp(-y[i] * 200);", lambda y: np.exp(-y * 200)),
    ],
)
def test_a_nan_or_infinity_that_was_given_is_no_fault(body, expected):
    y = np.array([0, 3, np.inf, np.nan], np.float32)
    wanted = expected(y)
    kernel_of(body)(y, 0, check="nan")
    assert_allclose(y, wanted, rtol=1e-6)


def test_nan_checks_bounds_too():
    assert fault_of(kernel_of("y[i + 1] = 0;"), ramp(), 0, check="nan").kind == "out_of_bounds"


def test_the_environment_names_several_checks(monkeypatch):
    monkeypatch.setenv("CLNB_CHECK", "all,nan")
    assert fault_of(kernel_of("y[i] = log(a);"), ramp(), 0).kind == "nan"
    assert fault_of(kernel_of("y[i] = 1 / i;"), ramp(), 0).kind == "division"


def test_a_race_across_turns_of_a_loop_says_so():
    body = """local float tile[64];
    for (int turn = 0; turn < 2; turn++) {
        tile[i] = y[i] + turn;
        barrier(CLK_LOCAL_MEM_FENCE);
        y[i] += tile[63 - i];
    }"""
    fault = fault_of(kernel_of(body), ramp(), 0, local_size=64, check="all")
    assert (fault.kind, {fault.line, fault.other_line}) == ("race", {5, 7})
    assert "turn" in str(fault).replace(body.split("\n")[2], "")


PACKED_COPIES = """
typedef struct __attribute__((%s)) { int counts[16]; } Row;
kernel void k(global int* y) {
    local Row rows[8];
    int i = get_local_id(0);
    Row mine;
    for (int j = 0; j < 16; j++) mine.counts[j] = y[i] + j;
    rows[i] = mine;
    barrier(CLK_LOCAL_MEM_FENCE);
    mine = rows[7 - i];
    y[i] = mine.counts[y[i]];
}"""


def test_a_packed_struct_that_lies_on_words_is_checked_by_words():
    """Byte by byte, the checks of PyOpenCL's scans were too large for a driver to build."""
    sizes = {}
    for attribute in ("packed", "aligned(4)"):
        program = clnb.compile(PACKED_COPIES % attribute)
        y = np.arange(8, dtype=np.int32)
        program.k(y, local_size=8, check="all")
        assert_array_equal(y, 7)
        sizes[attribute] = len(program.spirv)
    assert sizes["packed"] == sizes["aligned(4)"]
