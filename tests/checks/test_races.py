"""Seeded schedules of accesses, judged by the definition of a race, pair by pair."""

import itertools
import random
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import clnb

GROUPS, GROUP_SIZE, STEPS, CELLS = 3, 8, 6, 2
IDLE, READ, WRITE, ATOMIC = range(4)
LINES = {READ: 9, WRITE: 10, ATOMIC: 11}
# Each work-item follows its own script, in which a row is an action, a cell and a value.
SOURCE = """kernel void k(global int* cells, global const int4* script, global int* sums) {
    local int tile[2];
    int i = get_global_id(0), sum = 0;
    if (get_local_id(0) < 2) tile[get_local_id(0)] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int step = 0; step < 6; step++) {
        int4 row = script[i * 6 + step];
        if (step % 2 == 0) barrier(FENCE);
        if (row.x == 1) sum += MEMORY[row.y];
        if (row.x == 2) MEMORY[row.y] = row.z;
        if (row.x == 3) atomic_inc(&MEMORY[row.y]);
    }
    sums[i] = sum;
}"""


class Access(NamedTuple):
    item: int
    step: int
    action: int
    cell: int
    value: int


def is_race(a, b, memory, has_barriers):
    if a.item == b.item or a.cell != b.cell:
        return False
    if a.action == b.action and (a.action != WRITE or a.value == b.value):
        return False
    if a.item // GROUP_SIZE != b.item // GROUP_SIZE:
        return memory == "cells"
    return not has_barriers or a.step // 2 == b.step // 2


def random_schedule(rng):
    items = range(rng.choice([2, GROUP_SIZE, GROUPS * GROUP_SIZE]))
    items = [*items, GROUPS * GROUP_SIZE - 1] if rng.random() < 0.3 else items
    actions = rng.choice([[WRITE], [READ, WRITE], [READ, WRITE, WRITE, ATOMIC], [READ, ATOMIC]])
    slots = sorted(set(itertools.product(items, range(STEPS))))
    return [
        Access(item, step, rng.choice(actions), rng.randrange(CELLS), rng.choice([0, 0, 0, 1, -1]))
        for item, step in rng.sample(slots, rng.randint(2, 7))
    ]


@pytest.mark.parametrize(
    ("memory", "fence"), [("cells", "LOCAL"), ("cells", "GLOBAL"), ("tile", "LOCAL")]
)
def test_a_race_is_reported_exactly_where_there_is_one(memory, fence):
    defines = {"MEMORY": memory, "FENCE": f"CLK_{fence}_MEM_FENCE"}
    kernel, rng = clnb.compile(SOURCE, defines=defines, check="all").k, random.Random(19)
    has_barriers, count, racy = (memory == "tile") == (fence == "LOCAL"), GROUPS * GROUP_SIZE, 0
    for _ in range(300):
        schedule, script = random_schedule(rng), np.zeros((count, STEPS, 4), np.int32)
        for each in schedule:
            script[each.item, each.step, :3] = each[2:]
        races = {
            (a.item, LINES[a.action], b.item, LINES[b.action], a.cell)
            for a, b in itertools.permutations(schedule, 2)
            if is_race(a, b, memory, has_barriers)
        }
        arrays = np.zeros(CELLS, np.int32), script, np.zeros(count, np.int32)
        try:
            kernel(*arrays, global_size=count, local_size=GROUP_SIZE)
        except clnb.KernelFault as fault:
            first, second = fault.global_id[0], fault.other_global_id[0]
            assert (first, fault.line, second, fault.other_line, fault.index) in races, schedule
            racy += 1
        else:
            assert not races, schedule
    assert 50 < racy < 250


def test_a_key_with_no_room_for_the_site_still_names_both_work_items():
    reads = "".join(f"if (n == {k}) y[1] = tile[{k % 4}];\n" for k in range(70))
    kernel = clnb.compile(
        f"""kernel void k(global int* y, int n) {{
        local int tile[4];
        int i = get_local_id(0);
        if (i < 4) tile[i] = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (get_local_size(0) == 1) {{ {reads} }}
        if (i == 5 || i == 1000) tile[0] = i; }}""",
        check="all",
    ).k
    y = np.zeros(2, np.int32)
    with pytest.raises(clnb.KernelFault, match="used it on an unknown line") as raised:
        kernel(y, -1, global_size=1024, local_size=1024)
    assert {raised.value.global_id[0], raised.value.other_global_id[0]} == {5, 1000}
    assert raised.value.other_line is None
    assert_array_equal(y, 0)
