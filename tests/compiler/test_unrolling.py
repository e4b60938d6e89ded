"""Launches unroll the loops that keep a small private array out of the registers."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import clnb
from clnb.interface.variants import Variant
from clnb.spirv.disassembler import disassemble
from clnb.target import Target

SORTS = [
    "for (int i = 0; i < 6; i++) for (int j = 0; j < 6 - i; j++) ORDER(j, j + 1)",
    "for (int i = 0; i < 7; i++) for (uint j = 6; j > i; j--) ORDER(i, j)",
    "for (int i = 0; i < 7; i++) for (size_t j = i & 1; j < 6; j += 2) ORDER(j, j + 1)",
    "for (int i = 0; i < 0; i++) a[i] = 0; for (int i = 0; i < 36; i++) ORDER(i % 6, i % 6 + 1)",
]
SOURCE = """
#define ORDER(p, q) if (a[p] > a[q]) { int t = a[p]; a[p] = a[q]; a[q] = t; }
kernel void k(global int* y) {
    int a[7], count = 0;
    for (int i = 0; i < 7; i++) a[count++] = y[7 * get_global_id(0) + i];
    SORT
    for (int i = 0; i < count; i++) y[7 * get_global_id(0) + i] = a[i];
}"""


def module(source, target):
    variant = Variant(target, (64, 1, 1), 1, (64, 1, 1))
    return disassemble(clnb.compile(source)._compilation.executable("k", variant).spirv)


@pytest.mark.parametrize("check", [True, False])
@pytest.mark.parametrize("sort", SORTS)
def test_a_small_sort_is_right(sort, check):
    y = np.random.default_rng(0).integers(-50, 50, (40, 7), np.int32)
    expected = np.sort(y)
    clnb.compile(SOURCE.replace("SORT", sort), check=check).k(y, global_size=40)
    assert_array_equal(y, expected)


@pytest.mark.parametrize("sort", SORTS[:3])
def test_no_loop_is_left_of_it(sort):
    assert "OpLoopMerge" not in module(SOURCE.replace("SORT", sort), Target())


def test_an_overrun_in_an_unrolled_loop_is_still_a_fault():
    source = SOURCE.replace("SORT", "for (int j = 0; j < 7; j++) ORDER(j, j + 1)")
    with pytest.raises(clnb.KernelFault, match=r"read a\[7\]"):
        clnb.compile(source).k(np.zeros(7, np.int32), global_size=1)


def test_nvidias_driver_gets_no_int64_beside_a_private_array():
    source = "kernel void k(global long* y) { long a[3] = {*y, 1, 2}; *y *= a[y[1]]; }"
    assert "Int64" not in module(source, Target())
    assert "Int64" in module(source, replace(Target(), miscompiles_idioms=False))
