"""A fault's hint fits the kernel: it names no cure that is there already, or that would not work."""

import numpy as np
import pytest

import clnb

BARRIER = "barrier(CLK_LOCAL_MEM_FENCE);"
LINE = {"global_size": 16, "local_size": 8}
GRID = {"global_size": (8, 4), "local_size": (4, 4)}
TOO_MANY = "the launch has 16 work-items for 10 elements"
OWN = "give each work-item an element of its own, or let only one write it"


def hint_of(parameters, body, *args, **sizes):
    ids = "size_t i = get_global_id(0), l = get_local_id(0);"
    kernel = clnb.compile(f"kernel void k({parameters}) {{ {ids}\n{body} }}", "-w").k
    with pytest.raises(clnb.KernelFault) as caught:
        kernel(*args, **sizes, check="all")
    return str(caught.value).partition("\nhint: ")[2].partition("\n")[0]


@pytest.mark.parametrize(
    ("body", "count", "hint"),
    [
        ("y[i] = 1;", 10, f"{TOO_MANY}; guard this access with `if (get_global_id(0) < count)`"),
        ("y[i] = count;", 3, f"{TOO_MANY}; launch fewer, or pass the length and guard this access"),
        (f"y[i] = 1; {BARRIER}", 10, f"{TOO_MANY}; guard this access with `if (get_global_id(0) < count)`, and keep any barrier outside it"),
        ("if (i >= count) return;\ny[i] = 1;", 99, TOO_MANY),
        ("if (i >= count) return;\ny[i + 1] = 1;", 10, "the last element is y[9]"),
        ("if (i > count) return;\ny[i] = 1;", 10, "the last element is y[9]"),
        ("if (i < count) y[i - 1] = 1;", 10, "the index is negative; treat the edge separately"),
        ("y[count - 1 - i] = 1;", 10, ""),
        ("local int t[4]; t[l] = 0; y[i / 2] = t[0];", 0, "a work-group has 8 work-items, and only those with a local id below 4 have an element of 't'"),
    ],
)  # fmt: skip
def test_an_overrun_in_one_dimension(body, count, hint):
    assert hint_of("global int* y, uint count", body, np.zeros(10, "i4"), count, **LINE) == hint


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("y[j * w + w - 1 - i] = 1;", "`if (get_global_id(0) < w && get_global_id(1) < h)`"),
        ("if (i < w && j < h) y[j * w + w - i] = 1;", "the last element is y[14]"),
    ],
)
def test_an_overrun_in_two(body, words):
    body, y = f"size_t j = get_global_id(1); {body}", np.zeros(15, "i4")
    assert hint_of("global int* y, uint w, uint h", body, y, 5, 3, **GRID).endswith(words)


@pytest.mark.parametrize(
    ("at", "shape", "words"),
    [("i, get_global_id(1)", (4, 6), "the range is 8 by 4"), ("get_global_id(1), i", (4, 8), "(column, row)")],
)  # fmt: skip
def test_an_image(at, shape, words):
    body = f"write_imagef(target, (int2)({at}), 1);"
    assert words in hint_of("write_only image2d_t target", body, np.zeros(shape, "f4"), **GRID)


@pytest.mark.parametrize(
    ("body", "hint"),
    [
        ("y[i] = i;\ny[i + 1] = i;", OWN),
        ("if (l == 0) y[0] = i;", OWN),
        ("if (l == 0) y[0] += i;", "use an atomic"),
        ("if (i == 0) y[0] = 1;\nif (i == 1) y[1] = y[0];", "put barrier(CLK_GLOBAL_MEM_FENCE) between them"),
        (f"if (i == 0) y[0] = 1;\n{BARRIER}\nif (i == 1) y[1] = y[0];", "CLK_LOCAL_MEM_FENCE does not order global memory"),
        ("if (i == 0) y[0] = 1;\nif (i == 8) y[1] = y[0];", "no barrier orders; use a second launch"),
    ],
)  # fmt: skip
def test_a_race(body, hint):
    assert hint in hint_of("global int* y", body, np.zeros(17, "i4"), **LINE)


def test_a_race_through_one_array_that_was_passed_twice():
    both, parameters = np.zeros(16, "i4"), "global int* next, global const int* now"
    hint = hint_of(parameters, "next[i] = now[i ^ 1];", both, both, **LINE)
    assert hint == "'next' and 'now' share their memory in this launch; pass separate arrays"
