import numpy as np
import pytest

import clnb

SOURCE = """
kernel void count(global int* out, global const int* ends) {
    int i = get_global_id(0);
    for (int k = 0; k < ends[i]; k++) out[i] -= 1;
}
"""


def test_a_bound_that_nothing_writes_is_read_before_the_loop():
    text = clnb.compile(SOURCE).disassembly
    assert text.index("%ends %uint_0") < text.index("OpLoopMerge")


@pytest.mark.parametrize(("is_same_array", "expected"), [(False, 0), (True, 5)])
def test_a_bound_that_the_loop_changes_is_read_every_turn(is_same_array, expected):
    out = np.full(3, 10, np.int32)
    clnb.compile(SOURCE).count(out, out if is_same_array else out.copy())
    np.testing.assert_array_equal(out, expected)
