"""An undefined value spoils itself, and not the statements round it."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import clnb

pytestmark = pytest.mark.filterwarnings("ignore::clnb.CompilerWarning")

BEFORE = """constant int table[2] = {1, 2};
int ratio(int a, int b) { return a / b; }
int nothing(int a) { if (a < 0) return a; }
typedef struct { global int* p; int n; } Pair;
"""
UNDEFINED = [
    "if (i / 0) y[i] = 1;",
    "int none = 0; if (i % none) y[i] = 1;",
    "if (ratio(i, 0)) y[i] = 1;",
    "if (ratio(INT_MIN, -1)) y[i] = 1;",
    "int by = 2; if (n) { y[i] = 2; by = 0; } y[i] += i / by;",
    "int2 by = (int2)(1, 0); if (((int2)i / by).y) y[i] = 1;",
    "long none = 0; switch (n / none) { case 1: y[i] = 1; break; case 2: y[i] = 3; }",
    "int unset; if (unset) y[i] = 1;",
    "int unset; for (int j = 0; j < unset && j < 2; j++) y[i]++;",
    "int unset[2]; if (unset[1]) y[i] = 1;",
    "Pair unset; if (unset.n) y[i] = 1;",
    "float4 part; part.x = i; if (part.y > 0) y[i] = 1;",
    "float huge = 1e30f; if ((int)huge) y[i] = 1;",
    "float nan = NAN; if ((uchar)nan) y[i] = 1;",
    "float3 three = i; if (as_int4(three).w) y[i] = 1;",
]
FAULTY = {
    "global int* p; p[i] = 1;": "null",
    "local int* p; if (!n) p = 0; y[i] = *p;": "null",
    "global int* p; if (!n) { y[i] = 2; p = y; } *p = 1;": "null",
    "Pair unset; *unset.p = 1;": "null",
    "int own[2] = {i, n}, far = 5; if (own[far]) y[i] = 1;": "out_of_bounds",
    "int far = 5; if (table[far]) y[i] = 1;": "out_of_bounds",
    "int4 v = (int4)(0, 1, 2, i); int far = 5; if (v[far]) y[i] = 1;": "out_of_bounds",
    "if (nothing(1)) y[i] = 1;": "missing_return",
}


def run(statement, check):
    source = f"""{BEFORE}kernel void k(global int* marks, global int* y, int n) {{
        int i = get_global_id(0);
        marks[i] = 1;
        {statement}
        marks[i] += 2;
    }}"""
    marks = np.zeros(4, np.int32)
    clnb.compile(source, check=check).k(marks, np.zeros(4, np.int32), 1)
    assert_array_equal(marks, 3)


@pytest.mark.parametrize("check", [True, False])
@pytest.mark.parametrize("statement", UNDEFINED)
def test_the_rest_of_the_kernel_runs(statement, check):
    run(statement, check)


@pytest.mark.parametrize("statement", FAULTY)
def test_what_is_a_fault_spoils_no_more_unchecked(statement):
    with pytest.raises(clnb.KernelFault) as raised:
        run(statement, True)
    assert raised.value.kind == FAULTY[statement]
    run(statement, False)


@pytest.mark.parametrize(
    "condition",
    ["add i1 poison, true", "icmp eq i32 %over, 3", "icmp eq ptr addrspace(1) undef, %y"],
)
def test_ir_may_branch_on_poison(condition):
    source = f"""define spir_kernel void @k(ptr addrspace(1) %y) {{
      store i32 1, ptr addrspace(1) %y
      %over = shl i32 1, 40
      %c = {condition}
      br i1 %c, label %odd, label %end
    odd:
      store i32 0, ptr addrspace(1) null
      br label %end
    end:
      ret void
    }}"""
    y = np.zeros(1, np.int32)
    clnb.compile(source, language="llvm", check=False).k(y)
    assert y[0] == 1
