"""Pointers that have been integers or lain in memory, where only the address says the root."""

import numpy as np

import clnb
from clnb.passes.memory import place_roots


def test_a_root_may_lie_across_the_middle_of_the_address_space(monkeypatch):
    """As one does when the buffers before it hold nearly 2 GiB."""
    monkeypatch.setattr(place_roots, "ADDRESS_STEP", 2**31 - 16)
    kernel = clnb.compile(
        """
        kernel void across(global int *data) {
            int id = get_global_id(0), squares[8] = {0, 1, 4, 9, 16, 25, 36, 49};
            data[id] = *(int *)((size_t)squares + 4 * id & ~3);
        }""",
        "-arch=spir",
        check=False,
    ).across
    data = np.zeros(8, np.int32)
    kernel(data)
    np.testing.assert_array_equal(data, np.arange(8) ** 2)


def test_an_atomic_through_a_pointer_kept_beside_a_private_one():
    kernel = clnb.compile("""
        typedef struct { global int *counter; int *scratch; } Job;
        kernel void count(global int *counters) {
            int id = get_global_id(0), scratch[2] = {1, 10};
            Job jobs[2] = {{counters, scratch}, {counters + 1, scratch + 1}};
            atomic_add(jobs[id & 1].counter, *jobs[id & 1].scratch);
        }""").count
    counters = np.zeros(2, np.int32)
    kernel(counters, global_size=9)
    assert counters.tolist() == [5, 40]


def test_a_generic_pointer_reaches_each_kind_of_memory():
    kernel = clnb.compile(
        """
        kernel void bump(global int *data) {
            local int tile[6];
            int id = get_global_id(0), own = 20;
            tile[id] = 10;
            int *choices[3] = {data + id, tile + id, &own}, *chosen = choices[id % 3];
            *chosen += 1;
            int old = atomic_fetch_max((atomic_int *)chosen, 15), expected = 15;
            atomic_compare_exchange_strong((atomic_int *)chosen, &expected, 17);
            data[id] = *chosen + 100 * old + 10000 * (to_local(chosen) != 0);
        }""",
        "-cl-std=CL2.0",
    ).bump
    data = np.zeros(6, np.int32)
    kernel(data, local_size=6)
    assert data.tolist() == [117, 11117, 2121] * 2


def test_a_linked_list_in_a_buffer():
    kernel = clnb.compile("""
        typedef struct Node { global struct Node *next; int value; } Node;
        kernel void walk(global Node *nodes, global int *out, int count) {
            for (int i = 0; i < count; i++)
                nodes[i] = (Node){i ? nodes + i / 2 : 0, i};
            for (global Node *node = nodes + count - 1; node; node = node->next)
                *out++ = node->value;
        }""").walk
    out = np.full(6, -1, np.int32)
    kernel(clnb.Raw(np.zeros(48, np.int32)), out, 12, global_size=1)
    assert out.tolist() == [11, 5, 2, 1, 0, -1]
