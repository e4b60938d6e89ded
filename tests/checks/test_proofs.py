"""A launch drops the checks that it proves needless, and never one that would find a fault."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from random_indexing import ARRAYS, RandomIndexing

import clnb
from clnb.interface.obligations import Obligations
from clnb.runtime.devices import open_device
from clnb.runtime.launching import plans, proofs
from clnb.saved.cached import CachedProgram

RANGE = {"global_size": (12, 3), "local_size": (4, 1)}
DATA = np.array([0, 3, 255, 1, 9, 2, 7, 4], np.uint8)


@pytest.fixture
def variants(monkeypatch):
    """Those that launches build."""
    built, build = [], plans._build
    monkeypatch.setattr(plans, "_build", lambda *args: built.append(args[1]) or build(*args))
    return built


def outcome(kernel, *args, **sizes):
    try:
        kernel(*args, **sizes).wait()
    except clnb.KernelFault as fault:
        return fault.kind, fault.line, fault.global_id, fault.variable, fault.index
    return None


def planted_overruns(measure, rng):
    """Arguments whose arrays are just large enough, and then with each in turn one too short."""
    scalars = int(rng.integers(-2, 14)), int(rng.integers(0, 9)), int(rng.integers(-1, 4))
    ends = [np.array([2**30, -1], np.int32) for _ in range(ARRAYS)]
    measure(*ends, DATA, *scalars, **RANGE)
    sizes = [min(int(high) + 1, 5000) for _, high in ends]
    for short in (None, *rng.permutation(ARRAYS)[:2]):
        arrays = [np.zeros(max(size - (k == short), 1), np.int32) for k, size in enumerate(sizes)]
        is_faulty = any(
            low < 0 or high >= len(a) for (low, high), a in zip(ends, arrays, strict=True)
        )
        yield (*arrays, DATA, *scalars), is_faulty


@pytest.mark.parametrize("seed", range(12))
def test_a_planted_overrun_is_the_same_fault_with_proofs_and_without(seed, monkeypatch):
    source, rng = RandomIndexing(seed).source, np.random.default_rng(seed)
    measure = clnb.compile(source, "-w -DMEASURE", check=False).k
    cases = [case for _ in range(2) for case in planted_overruns(measure, rng)]
    proven = clnb.compile(source, "-w", check=True).k
    faults = [outcome(proven, *args, **RANGE) for args, _ in cases]
    assert [each is not None for each in faults] == [is_faulty for _, is_faulty in cases]
    monkeypatch.setattr(CachedProgram, "obligations", lambda *_: Obligations())
    unproven = clnb.compile(source, "-w -DWITHOUT_PROOFS", check=True).k
    assert [outcome(unproven, *args, **RANGE) for args, _ in cases] == faults


# Each uses all of a[0 .. n * n), for n = 8 and a range of 8 by 8, or larger where it has a guard.
EVERYDAY = [
    "a[y * n + x] = 1;",
    "size_t i = get_global_id(0) + 56 * get_global_id(1); if (i < n * n) a[i] = 1;",
    "int i = 3 * (x + 8 * y); if (i >= n * n) return; a[i] = 1;",
    "int i = y * n + x; if (x > 0 && y > 0) a[i - n - 1] = a[i];",
    "int i = y * n + x; if (i + 1 < n * n) a[i] = a[i + 1];",
    "for (int d = -2; d <= 2; d++) if (x + d >= 0 && x + d < n) a[y * n + x + d] = 1;",
    "for (int d = -2; d <= 2; d++) a[clamp(y + d, 0, n - 1) * n + min(max(x + d, 0), n - 1)] = 1;",
    "for (int k = 0; k < n; k += 4) a[y * n + k + (x & 3)] = 1;",
    "for (int k = n - 1; k >= 0; k--) a[k * n + x] = 1;",
    "for (size_t i = x; i < n * n; i += get_global_size(0)) a[i] = 1;",
    "global int* p = a + x; for (int k = 0; k < n; k++, p += n) *p = 1;",
    "for (uint s = n / 2; s > 0; s >>= 1) if (x < s) a[y * n + x + s] = 1;",
    "for (int s = 1; s < n; s *= 2) if (x >= s) a[y * n + x - s] = a[y * n + x];",
    "a[((y + 1) % n) * n + (x + n - 1) % n] = 1;",
    "a[y * n + (x == n - 1 ? 0 : x + 1)] = 1;",
    "a[(uchar)a[0] >> 2] = 1;",
    "int best = 0; for (int k = 1; k < n; k++) if (k * k <= 7 * x) best = k; a[y * n + best] = 1;",
    "for (int k = max(x - 2, 0); k <= min(x + 2, n - 1); k++) a[y * n + k] = 1;",
    "for (uint bits = a[0]; bits; bits >>= 1) a[y * n + x] += bits & 1;",
    "vstore4((int4)1, y * 2 + (x & 1), a);",
    "((global int4*)a)[y * 2 + (x & 1)] = 1;",
]


@pytest.mark.parametrize("body", EVERYDAY)
def test_an_everyday_kernel_runs_plain_until_its_array_is_too_short(body, variants):
    start = "kernel void k(global int* a, int n) { int x = get_global_id(0), y = get_global_id(1);"
    kernel = clnb.compile(f"{start} if (x + y > 99) return; {body} }}", check=True).k
    kernel(np.zeros(64, np.int32), 8, global_size=(8, 8))
    assert variants[-1].proof.is_complete
    with pytest.raises(clnb.KernelFault):
        kernel(np.full(63, 255, np.int32), 8, global_size=(8, 8))


def test_an_index_from_data_keeps_its_own_check_alone(variants):
    source = "kernel void k(global int* y, global int* at) { y[at[get_global_id(0)]] = 1; }"
    kernel = clnb.compile(source, check=True).k
    with pytest.raises(clnb.KernelFault, match=r"y\[2\]"):
        kernel(np.zeros(2, np.int32), np.array([1, 2], np.int32))
    assert variants[-1].proof.safe_accesses == 0b01


@pytest.mark.parametrize("place", [np.array, clnb.to_device])
def test_a_stepped_scalar_is_proven_seldom_and_its_overrun_is_found(place, monkeypatch):
    evaluations, evaluate = [], proofs.evaluate
    monkeypatch.setattr(proofs, "evaluate", lambda *a: evaluations.append(a) or evaluate(*a))
    source = "kernel void k(global int* y, int t) { y[t + get_global_id(0)] += 1; }"
    kernel, y = clnb.compile(source, check=True).k, place(np.zeros(2001, np.int32))
    for t in range(2000):
        kernel(y, t, global_size=2)
    assert len(evaluations) < 100
    assert_array_equal(y, [1, *[2] * 1999, 1])
    for t in (2000, -1):
        with pytest.raises(clnb.KernelFault, match=f"t={t}"):
            kernel(y, t, global_size=2).wait()


@pytest.mark.parametrize("check", [True, False])
def test_a_pipeline_is_robust_unless_no_access_can_stray(check, monkeypatch):
    adapter, robust, make = open_device().adapter, [], plans.Pipeline

    def note(*args, is_robust):
        robust.append(is_robust)
        return make(*args, is_robust=is_robust or not adapter.has("pipelineRobustness"))

    monkeypatch.setattr(adapter, "drops_robustness", True)
    monkeypatch.setattr(plans, "Pipeline", note)
    source = "kernel void k(global int* y, int shift) { y[get_global_id(0) + shift] += 1; }"
    kernel, y = clnb.compile(source, check=check).k, clnb.zeros(8, np.int32)
    for shift in (0, 4):
        kernel(y, shift, global_size=4)
    assert robust == [False]
    assert (outcome(kernel, y, 1 << 20, global_size=4) is not None) == check
    assert robust == [False, True]
    assert_array_equal(y, 1)


LOOPS = [
    "for (int k = at[0]; k < at[1]; k++) sum += k;",
    "for (uint k = at[0]; k < at[1]; k++) { if (k & 1) continue; sum += 2 * k + 1; }",
    "int k = at[0]; while (k != at[1]) sum += k++;",
    "int k = at[0]; do sum += k; while (++k < at[1]);",
    "for (int k = at[0]; k < 1 << 30; k++) { if (k == at[1]) break; sum += k; }",
    "int k = at[0]; for (; k < at[1] / 2; k++) sum += k; for (; k < at[1]; k++) sum += k;",
    "for (int j = at[0]; j < at[1]; j += 1500) for (int k = j; k < min(j + 1500, at[1]); k++) sum += k;",
]


@pytest.mark.parametrize("loop", LOOPS)
def test_a_loop_that_runs_in_chunks_takes_each_turn_once(loop):
    source = (
        f"kernel void k(global int* y, global const int* at) {{ int sum = 0; {loop} *y = sum; }}"
    )
    kernel = clnb.compile(source, check=True).k
    for end in (6, 1026, 1028, 1030, 2052, 9000):
        y = kernel(np.zeros(1, np.int32), np.array([4, end], np.int32)).outputs["y"]
        assert y[0] == sum(range(4, end))
