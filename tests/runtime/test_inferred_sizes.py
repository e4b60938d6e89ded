import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import clnb

SERIAL = "for (int i = 1; i < 96; i++) x[i] += x[i - 1];"


def build(body, attributes="", check=True):
    source = f"kernel {attributes} void k(global int* x) {{ {body} }}"
    return clnb.compile(source, "-cl-std=CL2.0", check=check).k


def ones(count=96):
    return np.ones(count, np.int32)


@pytest.mark.parametrize("check", [False, True])
@pytest.mark.parametrize("sizes", [{}, {"local_size": (1, 1)}, {"global_offset": 5}])
def test_a_kernel_with_no_id_runs_once(sizes, check):
    launch = build(SERIAL, check=check)(ones(), **sizes)
    assert_array_equal(launch.outputs["x"], np.arange(1, 97))


def test_a_kernel_with_no_id_needs_no_size_from_its_buffers(capsys):
    source = 'kernel void k(global int* a, global int* b) { *a = b[2]; printf("once\\n"); }'
    assert clnb.compile(source).k(ones(1), ones(3)).global_size == (1,)
    assert capsys.readouterr().out == "once\n"


def test_a_module_from_elsewhere_follows_the_same_rules(tmp_path):
    source = f"""kernel void serial(global int* x) {{ {SERIAL} }}
    kernel void counts(global int* x) {{ atomic_inc(x); }}
    kernel void each(global int* x) {{ x[get_global_id(0)] = get_local_size(0); }}"""
    (tmp_path / "k.spv").write_bytes(clnb.compile(source).spirv)
    program = clnb.load(tmp_path / "k.spv")
    assert_array_equal(program.serial(ones()).outputs["x"], np.arange(1, 97))
    assert_array_equal(program.each(ones()).outputs["x"], 32)
    with pytest.raises(clnb.ArgumentError, match="atomics"):
        program.counts(ones())


@pytest.mark.parametrize("check", [False, True])
@pytest.mark.parametrize(
    ("body", "sizes", "words"),
    [
        ("atomic_inc(x);", {}, "global_size.*atomics"),
        ("*x = get_global_size(0);", {}, "global_size.*depend on the sizes"),
        (SERIAL, {"local_size": 32}, "global_size.*more than once"),
        ("x[get_group_id(0)] += 1;", {}, "global_size.*do not tell"),
        ("x[get_sub_group_local_id()] += 1;", {}, "global_size.*do not tell"),
        ("x[get_local_id(0)] += 1;", {"local_size": 32}, "global_size.*several groups"),
        ("x[get_local_id(0)] += 1;", {}, r"local_size.*3 groups of \(32,\)"),
        ("x[get_global_linear_id()] += 1;", {}, "global_size.*3 dimensions"),
    ],
)
def test_a_size_that_cannot_be_inferred_is_asked_for(body, sizes, words, check):
    x = ones()
    with pytest.raises(clnb.ArgumentError, match=f"needs {words}"):
        build(body, check=check)(x, **sizes)
    assert_array_equal(x, 1)


def test_a_required_group_does_not_repeat_a_serial_kernel():
    with pytest.raises(clnb.ArgumentError, match="more than once"):
        build(SERIAL, "__attribute__((reqd_work_group_size(32, 1, 1)))")(ones())
    single = build(SERIAL, "__attribute__((reqd_work_group_size(1, 1, 1)))")
    assert single(ones()).outputs["x"][-1] == 96


@pytest.mark.parametrize(
    ("index", "count", "sizes"),
    [
        ("get_local_id(0)", 64, {}),
        ("get_local_id(0)", 96, {"local_size": 96}),
        ("get_group_id(0)", 96, {"local_size": 1}),
        ("get_group_id(0) * get_local_size(0) + get_local_id(0)", 96, {}),
        ("get_global_id(0)", 96, {"global_size": (96, 1, 1)}),
        ("get_global_linear_id()", 96, {"global_size": (8, 4, 3)}),
        ("get_local_linear_id()", 64, {"global_size": (8, 8)}),
    ],
)
def test_sizes_that_reach_each_element_once(index, count, sizes):
    assert_array_equal(build(f"x[{index}] += 1;")(ones(count), **sizes).outputs["x"], 2)


def test_a_group_that_the_kernel_sees_is_the_largest_power_of_two():
    kernel = build(
        "if (!get_global_linear_id()) for (int d = 0; d < 3; d++) x[d] = get_local_size(d);"
    )
    rng = random.Random(0)
    for _ in range(12):
        size = [rng.choice([1, 3, 5, 25]) << rng.randrange(4) for _ in range(rng.randint(1, 3))]
        group = kernel(ones(3), global_size=size).outputs["x"].tolist()
        assert all(extent % width == 0 for extent, width in zip(size, group, strict=False))
        assert np.prod(group) == min(np.prod([extent & -extent for extent in size]), 256)


@pytest.mark.parametrize(
    ("index", "size", "words"),
    [
        ("get_global_id(0)", (8, 12), "dimension 1.*global_size=96"),
        ("get_global_id(0)", (1, 96), "dimension 1"),
        ("get_global_id(0) + 8 * get_global_id(1)", (8, 4, 3), "dimension 2"),
        ("get_global_id(0) + 8 * get_global_id(2)", (8, 4, 3), "dimension 1"),
    ],
)
def test_a_dimension_that_the_kernel_ignores_is_refused(index, size, words):
    kernel, x = build(f"x[{index}] = 2;"), ones()
    for call in (kernel, kernel.benchmark, kernel.trace):
        with pytest.raises(clnb.ArgumentError, match=f"never asks about {words}"):
            call(x, global_size=size)
    assert_array_equal(x, 1)
    assert kernel(x, global_size=size, check=False).outputs["x"][0] == 2


def test_atomics_and_printing_give_such_a_dimension_a_use(capsys):
    counts = build("atomic_inc(x + get_global_id(0));")
    assert_array_equal(counts(ones(8), global_size=(8, 12)).outputs["x"], 13)
    build('printf("a");')(ones(), global_size=(2, 3))
    assert capsys.readouterr().out == "a" * 6
