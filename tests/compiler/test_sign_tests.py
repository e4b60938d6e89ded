"""Tests of all bits but the top one, which lavapipe would take for tests of a flushed float."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import clnb

IS_ZERO_BUT_FOR_SIGN = [
    "!(x << 1)",
    "x * 2 == 0",
    "x * 6 == 0",
    "x + x == 0",
    "(x << 1) < 1",
    "(x << 1) + 5 == 5",
    "!((x << 1) >> 1)",
    "!(x & ~TOP)",
    "(x & ~TOP) == (x & 0)",
    "(x | TOP) == TOP",
    "~(x | TOP) == ~TOP",
    "x % TOP == 0",
    "x == 0 || x == TOP",
    "x == -x",
    "!(x << one)",
]


@pytest.mark.parametrize("check", [True, False])
@pytest.mark.parametrize(("type", "dtype"), [("uint", np.uint32), ("ulong", np.uint64)])
def test_small_integers_are_not_zero(type, dtype, check):
    bits = 8 * np.dtype(dtype).itemsize
    tests = "".join(
        f"""for (int turn = 0; turn < n; turn++) {{
            {type} x;
            if (pick[i] & 1) x = a[i + turn]; else x = b[i + turn];
            for (int one = 1; one < 2; one++) y[{index} * 8 + i] = {test};
        }}"""
        for index, test in enumerate(IS_ZERO_BUT_FOR_SIGN)
    )
    source = f"""#define TOP (({type})1 << {bits - 1})
    kernel void k(global int* y, global {type}* a, global {type}* b, global int* pick, int n) {{
        int i = get_global_id(0);
        {tests}
    }}"""
    top = 1 << bits - 1
    x = np.array([0, 1, 2, 1000, top, top + 1, top - 1, top // 2], dtype)
    y = np.full((len(IS_ZERO_BUT_FOR_SIGN), 8), -1, np.int32)
    pick = np.array([1, 2] * 4, np.int32)
    clnb.compile(source, check=check).k(y, x, x.copy(), pick, 1, global_size=8)
    wrong = [
        test
        for test, row in zip(IS_ZERO_BUT_FOR_SIGN, y, strict=True)
        if any(row != (x % dtype(top) == 0))
    ]
    assert not wrong


def test_a_denormal_has_bits():
    value = "fabs(*x)" if clnb.use().kind == "software" else "*x"  # a GPU's fabs may flush it
    source = f"kernel void k(global int* y, global float* x) {{ *y = (as_uint({value}) & INT_MAX) != 0; }}"
    y = np.zeros(1, np.int32)
    clnb.compile(source).k(y, np.array([1], np.uint32).view(np.float32))
    assert_array_equal(y, 1)
