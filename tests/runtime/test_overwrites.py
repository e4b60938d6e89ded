"""A large result is not uploaded where the launch is proven to overwrite it, and nowhere else."""

import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import clnb
from clnb.runtime.launching import bindings

START = """kernel void k(global int* out, global const int* data, int w, int h) {
    int x = get_global_id(0), y = get_global_id(1);
    if (y > 99) return;"""
DATA = np.array([1, 0, 3], np.int32)


@pytest.fixture
def skipped(monkeypatch):
    """Whether each launch's result was not uploaded. Every array counts as large, and is copied."""
    answers, is_overwritten = [], bindings.Bindings._is_overwritten

    def spy(self, arg, *rest):
        answer = is_overwritten(self, arg, *rest)
        answers.extend([answer] * (arg.name == "out"))
        return answer

    monkeypatch.setattr(bindings, "_SMALL_BYTES", 0)
    monkeypatch.setattr(bindings.Bindings, "_is_overwritten", spy)
    monkeypatch.setattr(bindings.Bindings, "_borrow", lambda *_: None)
    return answers


def launch_both_ways(kernel, count, w, h, **sizes):
    """The result on a numpy array, and on a device array, which has no upload to skip."""
    on_device = clnb.to_device(np.full(count, -7, np.int32))
    kernel(on_device, DATA, w, h, **sizes)
    out = np.full(count, -5, np.int32)
    kernel(out, DATA, w, h, **sizes)
    expected = on_device.get()
    return out, np.where(expected == -7, -5, expected)


@pytest.mark.parametrize(
    ("body", "per_item"),
    [
        ("if (x >= w || y >= h) return; out[y * w + x] = 1;", 1),
        ("if (x < w && y < h) out[x * h + y] = 1;", 1),
        ("size_t i = y * (size_t)w + x; if (x < w && y < h) out[i] = 1;", 1),
        ("if (x >= w || y >= h) return; if (data[x % 3]) out[y * w + x] = 1; else { out[y * w + x] = data[0]; }", 1),
        ("if (x < w && y < h) { int s = 0; while (s < data[2]) s += 2; out[y * w + x] = s; }", 1),
        ("int i = 3 * (y * w + x); if (x < w && y < h) out[i] = out[i + 2] = out[i + 1] = 1;", 3),
        ("if (x < w && y < h) vstore2((int2)1, y * w + x, out);", 2),
    ],
)  # fmt: skip
def test_an_everyday_result_is_uploaded_only_if_some_of_it_stays(skipped, body, per_item):
    kernel = clnb.compile(f"{START} {body} }}", check=True).k
    for count, size, is_covered in [
        (70, (12, 8), True),
        (71, (12, 8), False),
        (80, (12, 8), False),
        (70, (8, 8), False),
        (70, (12, 4), False),
    ]:
        sizes = {"global_size": size, "local_size": (4, 4)}
        assert_array_equal(*launch_both_ways(kernel, count * per_item, 10, 7, **sizes))
        assert skipped[-1] == is_covered


def test_one_result_for_each_group_is_not_uploaded(skipped):
    body = "if (get_local_id(0) == 0) out[get_group_id(0)] = 1;"
    kernel = clnb.compile(f"{START} {body} }}", check=True).k
    assert_array_equal(*launch_both_ways(kernel, 5, 0, 0, global_size=20, local_size=4))
    assert skipped == [True]


def test_a_fault_leaves_an_array_that_was_not_uploaded_as_it_was(skipped):
    kernel = clnb.compile(f"{START} if (x < w) out[x] = data[data[2]]; }}", check=True).k
    out = np.full(6, 9, np.int32)
    with pytest.raises(clnb.KernelFault):
        kernel(out, DATA, 6, 0, global_size=8)
    assert skipped == [True]
    assert_array_equal(out, 9)


GUARDS = [
    *("x < w", "y < h", "x < w && y < h", "!(x >= w || y >= h)", "x <= w - 1 | y > 99") * 3,
    *("x != 2", "x != w", "y == 0", "x > 0", "(uint)(x - 1) < w", "x + y < w", "(x < 2) ^ (y < h)"),
    *("data[x % 3]", "x % 2 == 0", "x * 0.5f < 2", "get_local_id(0) < 1", "get_group_id(1) < 1"),
]
INDICES = [
    *("y * w + x", "x * h + y", "x", "y * get_global_size(0) + x") * 2,
    *("y * w + x + 1", "y * (w + 1) + x", "2 * (y * w + x)", "2 * (y * w + x) + 1", "x + y"),
    *("y * w + x * x", "y * w + (x & 3)", "y * w + w - 1 - x", "y * w + x / 2", "y * w + data[1]"),
    *("y * w + get_group_id(0) * 2 + get_local_id(0)", "get_group_id(0) * 2 + get_local_id(0)"),
    *("get_local_id(0) + 2 * x", "(uchar)(y * w + 129 * x) % w + y * w"),
]
STATEMENTS = [
    *["if (GUARD) out[INDEX] = 1;"] * 4,
    "if (!(GUARD)) return;",
    "if (GUARD) { if (GUARD) out[INDEX] = 1; else out[INDEX] = data[0]; }",
    "for (int k = 0; k < data[1]; k++) out[INDEX] = 1;",
    "for (int k = 0; k < w; k++) if (k == 3 && !(GUARD)) return;",
    "switch (x) { case 1: return; case 3: y += data[1]; }",
]


@pytest.mark.parametrize("seed", range(10))
def test_random_stores_leave_what_they_would_on_the_device(skipped, seed):
    rng, kernels = random.Random(seed), []
    for number in range(4):
        body = " ".join(rng.choices(STATEMENTS, k=rng.choice([1, 1, 2, 3])))
        for word, choices in (("GUARD", GUARDS), ("INDEX", INDICES)):
            first, *parts = body.split(word)
            body = first + "".join(rng.choice(choices) + each for each in parts)
        kernels.append(f"{START.replace(' k(', f' k{number}(')} {body} }}")
    program = clnb.compile("\n".join(kernels), "-w", check=True)
    for source, kernel in zip(kernels, program.kernels.values(), strict=True):
        for w, h, count in [(4, 4, 16), (4, 3, 12), (3, 4, 12), (4, 4, 4), (4, 4, 32), (5, 4, 20)]:
            try:
                results = launch_both_ways(
                    kernel, count, w, h, global_size=(4, 4), local_size=(2, 2)
                )
            except clnb.KernelFault:
                continue
            assert_array_equal(*results, err_msg=source)
