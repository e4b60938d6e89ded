"""Helpers whose copies would multiply stay functions, or are refused."""

import numpy as np
import pytest
from random_cases import NARROW_TYPES, device_without

import clnb


def call_tree(depth, type, leaf):
    helpers = [f"{type} f0({type} x) {{ {leaf} }}"]
    for n in range(1, depth):
        helpers.append(f"{type} f{n}({type} x) {{ return f{n - 1}(f{n - 1}(x)); }}")
    call = f"p[get_global_id(0)] = f{depth - 1}(p[get_global_id(0)]);"
    return "\n".join([*helpers, f"kernel void tree(global {type} *p) {{ {call} }}"])


@pytest.mark.parametrize("missing", [(), NARROW_TYPES])
def test_a_tree_of_pure_helpers_stays_functions(missing):
    padding = "x = x.yx; " * 400  # large in the source, and nothing once it is compiled
    program = clnb.compile(
        call_tree(6, "short2", padding + "return x * (short2)(3, 5) + (short)1;")
    )
    assert "OpFunctionCall" in program.disassembly
    data = np.arange(-8, 8, dtype=np.int16).reshape(-1, 2)
    expected = data.copy()
    for _ in range(2**5):
        expected = expected * np.array([3, 5], np.int16) + np.int16(1)
    with device_without(*missing):
        program.tree(data)
    np.testing.assert_array_equal(data, expected)


def test_a_helper_that_stays_a_function_may_return_from_deep_inside():
    returns = "".join(f"if (x == {n}) return {n} / (x - {n - 1}) + 1; " for n in range(100))
    kernel = clnb.compile(call_tree(2, "int", "x = x; " * 5000 + returns + "return -1;")).tree
    data = np.arange(100, dtype=np.int32)
    kernel(data)
    assert data.tolist() == [*range(2, 101), -1]


def test_a_tree_that_no_driver_could_inline_is_refused():
    with pytest.raises(clnb.CompileError, match=r"'tree' has [\d,]+ instructions"):
        clnb.compile(call_tree(40, "int", "return x * x + 1;"))


def test_private_memory_counts_for_each_call_of_a_helper():
    leaf = "int big[10000]; big[x] = 1; " + "x = x; " * 5000 + "return big[x + 1];"
    with pytest.raises(clnb.CompileError, match=r"needs 160,000 bytes.*'big' takes 40,000"):
        clnb.compile(call_tree(3, "int", leaf))
