"""Pointers without an address space, under OpenCL C 2.0 and 3.0."""

import numpy as np
import pytest

import clnb

SOURCE = """
typedef struct { int *at; } Cursor;
void add_to(Cursor cursor, int by) { *cursor.at += by; }
int kind(const int *p) { return (to_global(p) != NULL) + 2 * !!to_local(p) + 4 * !!to_private(p); }

kernel void spaces(global int *out, global int *cells) {
    local int tile[12];
    int i = get_global_id(0), own = 300;
    tile[i] = 200;
    int *choices[4] = {cells + i, tile + i, &own, NULL}, *p = choices[i % 4];
    out += 6 * i;
    out[0] = kind(p);
    if (!p) return;
    add_to((Cursor){p}, i);
    if (to_global(p)) *to_global(p) += 1000;
    if (to_local(p)) *(local int *)p += 2000;
    if (to_private(p)) *to_private(p) += 3000;
    vstore4((int4)(cells[i], tile[i], own, *p), 0, out + 1);
    if (i % 4 < 2) out[5] = get_fence(p) + get_fence((const int *)p);
}

kernel void built_ins(global float *out) {
    local float tile[12];
    int i = get_global_id(0);
    float own[4], *p = i == 0 ? (float *)out : i == 1 ? (float *)(tile + 4) : own;
    vstore2((float2)(i, 2.25f), 0, p);
    p[2] = fract(vload2(0, p).y, p + 1);
    p[3] = atomic_exchange((atomic_float *)p, 7.0f + i);
    vstore4(vload4(0, p), i, out);
}
"""


@pytest.mark.parametrize("standard", ["CL2.0", "CL3.0"])
def test_a_pointer_knows_its_space_at_run_time(standard):
    out, cells = np.full((12, 6), -1, np.int32), np.full(12, 100, np.int32)
    clnb.compile(SOURCE, f"-cl-std={standard}").spaces(out, cells, global_size=12, local_size=12)
    for i, row in enumerate(out.tolist()):
        assert (
            row
            == [
                [1, 1100 + i, 200, 300, 1100 + i, 4],
                [2, 100, 2200 + i, 300, 2200 + i, 2],
                [4, 100, 200, 3300 + i, 3300 + i, -1],
                [0, -1, -1, -1, -1, -1],
            ][i % 4]
        )


@pytest.mark.parametrize("standard", ["CL2.0", "CL3.0"])
def test_built_ins_take_generic_pointers(standard):
    out = np.zeros((3, 4), np.float32)
    clnb.compile(SOURCE, f"-cl-std={standard}").built_ins(out, global_size=3, local_size=3)
    assert out.tolist() == [[7 + i, 2, 0.25, i] for i in range(3)]
