"""Launches unroll the loops that keep a private array out of the registers, and stencils."""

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


def module(source, target, **facts):
    variant = Variant(target, (64, 1, 1), 1, (64, 1, 1), **facts)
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


@pytest.mark.parametrize("type", ["char", "uchar", "short", "uint", "long", "float"])
@pytest.mark.parametrize("test", ["a[p] > a[q]", "a[q] <= a[p]", "(uint)a[p] > (uint)a[q]"])
def test_swaps_keep_their_meaning_as_minima_and_maxima(type, test):
    source = SOURCE.replace("SORT", SORTS[0]).replace("a[p] > a[q]", test)
    source = source.replace("int a[7],", f"{type} a[7]; int").replace("int t", f"{type} t")
    kernel = clnb.compile(source.replace("int* y", f"{type}* y")).k
    y = np.random.default_rng(0).integers(-100 * (type != "float"), 100, (40, 7))
    y = y.astype(kernel.args[0].dtype)
    keys = y.astype(np.uint32) if "uint" in test else y
    expected = np.take_along_axis(y, np.argsort(keys), 1)
    kernel(y, global_size=40)
    assert_array_equal(y, expected)


def test_a_sorted_array_becomes_values_with_no_branch():
    text = module(SOURCE.replace("SORT", SORTS[0]), Target())
    assert text.count("SMin") == text.count("SMax") == 21
    assert "OpBranchConditional" not in text


def test_an_array_of_values_goes_round_a_loop_that_data_ends():
    source = """kernel void k(global uint* y) { uint i = get_global_id(0), a[3] = {1, 2, 3};
        for (uint n = y[i]; n; n--) {
            uint first = a[0];
            for (int k = 0; k < 2; k++) a[k] = a[k + 1];
            if (n & 1) a[2] += first; else if (n == 4) break; }
        y[i] = a[0] + 100 * a[2]; }"""
    expected = []
    for count in range(9):
        a, b, c = 1, 2, 3
        for n in range(count, 0, -1):
            a, b, c = b, c, c + a * (n & 1)
            if n == 4:
                break
        expected.append(a + 100 * c)
    assert_array_equal(clnb.compile(source).k(np.arange(9, dtype=np.uint32)).outputs["y"], expected)


def test_an_overrun_in_an_unrolled_loop_is_still_a_fault():
    source = SOURCE.replace("SORT", "for (int j = 0; j < 7; j++) ORDER(j, j + 1)")
    with pytest.raises(clnb.KernelFault, match=r"read a\[7\]"):
        clnb.compile(source).k(np.zeros(7, np.int32), global_size=1)


def test_nvidias_driver_gets_no_int64_beside_a_private_array():
    source = "kernel void k(global long* y) { long a[3] = {*y, 1, 2}; *y *= a[y[1]]; }"
    assert "Int64" not in module(source, Target())
    assert "Int64" in module(source, replace(Target(), miscompiles_idioms=False))


STENCIL = """kernel void k(global int* y, global const int* a, int w, int h, int times) {
    int column = get_global_id(0), row = get_global_id(1), sum = 0;
    for (int time = 0; time < times; time++)
        for (int j = -1; j <= 1; j++) {
            for (int i = 0; i < 2; i++) {
                if (row + j < 0 || row + j >= h || (i == 0 && j == 0)) continue;
                sum += (j + 2) * a[(row + j) * w + (column + i) % w];
            }
            sum *= 3;
        }
    y[row * w + column] = sum;
}"""


def test_a_stencil_is_unrolled_on_a_large_range():
    large, small = (module(STENCIL, Target(), most_merged=n) for n in (2, 1))
    assert small.count("OpLoopMerge") == 3
    assert large.count("OpLoopMerge") < 3


def test_an_unrolled_stencil_is_right_and_still_checked():
    a = np.random.default_rng(0).integers(0, 99, (512, 1024), np.int32)
    padded, expected = np.pad(a, ((1, 1), (0, 0))), 0
    for j in (-1, 0, 1) * 2:
        rows = padded[1 + j :][: len(a)]
        expected = 3 * (expected + (j + 2) * (abs(j) * rows + np.roll(rows, -1, 1)))
    kernel, y = clnb.compile(STENCIL, check=True).k, np.zeros_like(a)
    kernel(y, a, 1024, 512, 2, global_size=(1024, 512))
    assert_array_equal(y, expected)
    with pytest.raises(clnb.KernelFault) as caught:
        kernel(y, a, 1024, 513, 2, global_size=(1024, 512))
    assert (caught.value.line, caught.value.global_id[:2]) == (7, (0, 511))
