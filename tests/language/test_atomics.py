"""Atomics in every spelling: each returns the old value, and none loses an update."""

from functools import cache

import numpy as np
import pytest
from language_tools import TYPES, samples

import clnb

ATOMIC_TYPES = ("int", "uint", "long", "ulong")
FOLDS = {
    **{"add": np.add, "sub": np.subtract, "min": np.minimum, "max": np.maximum},
    **{"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor},
}
ITEMS, GROUP = 150, 75
PRAGMAS = "".join(
    f"#pragma OPENCL EXTENSION cl_khr_{kind}_{level}_atomics : enable\n"
    for kind in ("int64", "global_int32", "local_int32")
    for level in ("base", "extended")
)
ORDERS = ("relaxed", "acquire", "release", "acq_rel", "seq_cst", "relaxed", "seq_cst")
SPELLINGS = {
    "atomic": [f"atomic_{op}(p + {n}, x)" for n, op in enumerate(FOLDS)],
    "atom": [f"atom_{op}(p + {n}, x)" for n, op in enumerate(FOLDS)],
    "fetch": [f"atomic_fetch_{op}(p + {n}, x)" for n, op in enumerate(FOLDS)],
    "explicit": [
        f"atomic_fetch_{op}_explicit(p + {n}, x, memory_order_{order}"
        f"{', memory_scope_device' * (n % 2)})"
        for n, (op, order) in enumerate(zip(FOLDS, ORDERS, strict=True))
    ],
}


def in_both_spaces(name, scalar, cell, count, calls):
    """Each group works on `count` cells of its own: first global ones, then a local copy."""
    body = "\n".join(f"*old++ = {call};" for call in calls)
    return f"""
        kernel void {name}(global {scalar} *cells, global {scalar} *old, global {scalar} *in) {{
            local {scalar} tile[{count}];
            size_t own = get_local_id(0);
            {scalar} x = in[get_global_id(0)];
            cells += get_group_id(0) * {2 * count};
            old += get_global_id(0) * {2 * len(calls)};
            if (own < {count}) tile[own] = cells[{count} + own];
            barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
            {{ volatile global {cell} *p = (volatile global {cell} *)cells; {body} }}
            {{ volatile local {cell} *p = (volatile local {cell} *)tile; {body} }}
            barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
            if (own < {count}) cells[{count} + own] = tile[own];
        }}"""


def run_in_both_spaces(kernel, scalar, count):
    """For each group and space: the operands, the cells before and after, and what was returned."""
    data, before = samples(scalar, (2, GROUP)), samples(scalar, (2, 2, count), seed=1)
    after, old = before.copy(), np.zeros((2, GROUP, 2, count), data.dtype)
    kernel(after, old, data, global_size=ITEMS, local_size=GROUP)
    return [(data[g], before[g, s], after[g, s], old[g, :, s]) for g, s in np.ndindex(2, 2)]


def assert_some_order(old, new, first, last):
    """Each update starts from what another left, or from the first value."""
    np.testing.assert_array_equal(np.sort(np.append(old, last)), np.sort(np.append(new, first)))


def is_c11(spelling):
    return spelling in ("fetch", "explicit")


@cache
def fold_program(spelling, standard):
    kernels = [
        in_both_spaces(f"fold_{t}", t, "atomic_" * is_c11(spelling) + t, 7, SPELLINGS[spelling])
        for t in ATOMIC_TYPES
    ]
    return clnb.compile(PRAGMAS + "\n".join(kernels), f"-cl-std={standard}")


@pytest.mark.parametrize("scalar", ATOMIC_TYPES)
@pytest.mark.parametrize(
    ("spelling", "standard"),
    [("atomic", "CL1.2"), ("atom", "CL1.2"), ("fetch", "CL2.0"), ("explicit", "CL3.0")],
)
def test_read_modify_write(spelling, standard, scalar):
    kernel = fold_program(spelling, standard)[f"fold_{scalar}"]
    for x, before, after, old in run_in_both_spaces(kernel, scalar, 7):
        for n, fold in enumerate(FOLDS.values()):
            assert after[n] == fold.reduce(np.append(before[n], x), dtype=x.dtype)
            assert_some_order(old[:, n], fold(old[:, n], x), before[n], after[n])


@cache
def exchange_program(prefix):
    helpers = "".join(
        f"""{t} __attribute__((overloadable)) add_by_retry(volatile {space} {t} *p, {t} x) {{
            {t} seen = *p, expected;
            do {{
                expected = seen;
                seen = {prefix}_cmpxchg(p, expected, expected + x);
            }} while (seen != expected);
            return seen;
        }}"""
        for t in ATOMIC_TYPES
        for space in ("global", "local")
    )
    calls = [f"{prefix}_inc(p)", f"{prefix}_dec(p + 1)", f"{prefix}_xchg(p + 2, x)"]
    calls.append("add_by_retry(p + 3, x)")
    kernels = [in_both_spaces(f"swap_{t}", t, t, 4, calls) for t in ATOMIC_TYPES]
    return clnb.compile(PRAGMAS + helpers + "\n".join(kernels))


@pytest.mark.parametrize("scalar", ATOMIC_TYPES)
@pytest.mark.parametrize("prefix", ["atomic", "atom"])
def test_count_exchange_and_compare_exchange(prefix, scalar):
    kernel = exchange_program(prefix)[f"swap_{scalar}"]
    for x, before, after, old in run_in_both_spaces(kernel, scalar, 4):
        for n, new in enumerate([old[:, 0] + 1, old[:, 1] - 1, x, old[:, 3] + x]):
            assert_some_order(old[:, n], new, before[n], after[n])


C11_TYPES = (*ATOMIC_TYPES, "float", "double")


@cache
def c11_program():
    helpers = "".join(
        f"""{t} add_{strength}_{t}(volatile atomic_{t} *p, {t} x) {{
            {t} seen = atomic_load_explicit(p, memory_order_acquire, memory_scope_work_group);
            while (!atomic_compare_exchange_{strength}(p, &seen, seen + x{orders})) {{}}
            return seen;
        }}"""
        for t in C11_TYPES
        for strength, orders in [
            ("strong", ""),
            ("weak_explicit", ", memory_order_acq_rel, memory_order_relaxed, memory_scope_device"),
        ]
    )
    kernels = [
        in_both_spaces(
            f"swap_{t}",
            t,
            f"atomic_{t}",
            5,
            [
                *("atomic_exchange(p, x)", f"add_strong_{t}(p + 1, x)"),
                *(f"add_weak_explicit_{t}(p + 2, x)", "atomic_fetch_add(p + 3, x)"),
                "atomic_fetch_sub_explicit(p + 4, x, memory_order_relaxed)",
            ],
        )
        + f"""kernel void plain_{t}(global atomic_{t} *p) {{
            atomic_init(p, 3);
            atomic_store(p + 1, atomic_load(p) * 2);
            atomic_store_explicit(p + 2, atomic_load(p + 3), memory_order_release);
        }}"""
        for t in C11_TYPES
    ]
    others = """
        kernel void first_to_set(global int *flags, global int *was_set, int clears) {
            global atomic_flag *flag = (global atomic_flag *)flags + get_global_id(0) % 3;
            if (clears) atomic_flag_clear_explicit(flag, memory_order_release, memory_scope_device);
            else was_set[get_global_id(0)] = atomic_flag_test_and_set(flag);
        }
        kernel void last_group_sums(global int *parts, global atomic_uint *done, global int *sum) {
            parts[get_global_id(0)] = get_global_id(0);
            work_group_barrier(CLK_GLOBAL_MEM_FENCE, memory_scope_device);
            if (get_local_id(0)) return;
            atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_release, memory_scope_device);
            if (atomic_fetch_add(done, 1) != get_num_groups(0) - 1) return;
            for (int i = 0; i < get_global_size(0); i++) *sum += parts[i];
        }"""
    return clnb.compile(PRAGMAS + helpers + "\n".join(kernels) + others, "-cl-std=CL2.0")


@pytest.mark.parametrize("scalar", C11_TYPES)
def test_c11_exchanges_and_float_add(scalar):
    for x, before, after, old in run_in_both_spaces(c11_program()[f"swap_{scalar}"], scalar, 5):
        for n, new in enumerate([x, *(old[:, 1:4].T + x), old[:, 4] - x]):
            assert_some_order(old[:, n], new, before[n], after[n])
    cells = np.array([0, 0, 0, 9], TYPES[scalar])
    c11_program()[f"plain_{scalar}"](clnb.Raw(cells), global_size=1)
    assert cells.tolist() == [3, 6, 9, 9]


def test_one_work_item_wins_each_flag():
    flags, was_set = np.zeros(3, np.int32), np.zeros((100, 3), np.int32)
    c11_program().first_to_set(flags, was_set, 0, global_size=300)
    assert was_set.sum(axis=0).tolist() == [99] * 3
    c11_program().first_to_set(flags, was_set, 1, global_size=2)
    assert (flags != 0).tolist() == [False, False, True]


def test_c11_fences_pass_results_between_groups():
    parts, total = np.zeros(2048, np.int32), np.zeros(1, np.int32)
    done = clnb.Raw(np.zeros(1, np.uint32))
    c11_program().last_group_sums(parts, done, total, global_size=2048, local_size=32)
    assert total[0] == sum(range(2048))


def test_classic_fences_and_float_exchange():
    program = clnb.compile("""
        kernel void last_sums(volatile global int *parts, global uint *done, global int *sum) {
            parts[get_global_id(0)] = get_global_id(0);
            write_mem_fence(CLK_GLOBAL_MEM_FENCE);
            mem_fence(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
            if (atomic_inc(done) != get_global_size(0) - 1) return;
            read_mem_fence(CLK_GLOBAL_MEM_FENCE);
            for (int i = 0; i < get_global_size(0); i++) *sum += parts[i];
        }
        kernel void swap(global float *cell, global float *x) {
            x[get_global_id(0)] = atomic_xchg(cell, x[get_global_id(0)]);
        }""")
    parts, total = np.zeros(2000, np.int32), np.zeros(1, np.int32)
    program.last_sums(parts, np.zeros(1, np.uint32), total, global_size=2000)
    assert total[0] == sum(range(2000))

    cell, values = np.array([-1.5], np.float32), np.arange(500, dtype=np.float32)
    old = values.copy()
    program.swap(cell, old, global_size=500)
    assert_some_order(old, values, -1.5, cell[0])


@pytest.mark.parametrize("scalar", ["float", "double"])
def test_float_minimum_and_maximum(scalar):
    calls = ["atomic_fetch_min(p, x)", "atomic_fetch_max_explicit(p + 1, x, memory_order_relaxed)"]
    source = in_both_spaces("extremes", scalar, f"atomic_{scalar}", 2, calls)
    kernel = clnb.compile(source, "-cl-std=CL3.0").extremes
    for x, before, after, _ in run_in_both_spaces(kernel, scalar, 2):
        assert after.tolist() == [min(before[0], x.min()), max(before[1], x.max())]


def test_a_narrow_operand_does_not_choose_a_narrow_atomic():
    program = clnb.compile(
        "kernel void k(global ulong *p) { atomic_add(p, 1); atom_sub(p + 1, 1); }"
    )
    cells = np.array([2**32 - 1, 2**32], np.uint64)
    program.k(cells, global_size=1)
    assert cells.tolist() == [2**32, 2**32 - 1]
    assert not program.log
