"""Recordings and profiles of random programs, against an interpreter."""

import os
import random
from collections import Counter

import numpy as np
import pytest
from random_histories import GROUP, ITEMS, Program

import clnb

SEEDS = int(os.environ.get("CLNB_TEST_SEEDS", "4"))


def plain(value):
    return value if isinstance(value, str) else np.array(value.tolist()).tolist()


@pytest.mark.parametrize("seed", range(SEEDS))
def test_histories_paths_and_counts_equal_the_interpreters(seed):
    rng = random.Random(seed)
    program = Program(rng, "k")
    kernel = clnb.compile(program.source, "-w").k
    out, data = np.zeros(ITEMS, np.uint32), 3 * np.arange(ITEMS, dtype=np.uint32)
    runs = [program.run(item) for item in range(ITEMS)]

    check = ("all", "nan") if seed % 4 == 3 else None
    recording = kernel.debug(out, data, item=rng.randrange(ITEMS), local_size=GROUP, check=check)
    assert recording.fault is None, program.source
    assert len(recording.items) == GROUP
    for item, _, _ in recording.items:
        assert recording.path(item) == runs[item].path, program.source
        for name, expected in runs[item].histories.items():
            history = [(row.line, plain(row.value)) for row in recording.history(name, item)]
            assert history == expected, f"{name} in\n{program.source}"

    profile = kernel.profile(out, data, local_size=GROUP)
    expected_runs = Counter(line for run in runs for line in run.path)
    assert {row.line: row.runs for row in profile.lines} == expected_runs, program.source
    assert not out.any()
