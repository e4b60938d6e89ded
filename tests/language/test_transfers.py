"""vload, vstore, their half forms, and copies by a whole work-group."""

import itertools

import numpy as np
import pytest
from language_tools import ENABLE_HALF, TYPES, WIDTHS, bits, load, samples, vector

import clnb


@pytest.mark.parametrize("scalar", TYPES)
def test_unaligned_vectors_in_every_address_space(scalar):
    steps = "".join(
        f"""vstore{n}(vload{n}(at, in + 1), at, shared + 1);
            vstore{n}(vload{n}(at, shared + 1), at, own + 1);
            vstore{n}(vload{n}(at, own + 1), at, out + {100 * row + 1});
            vstore{n}(vload{n}(at, table + 1), at, out + {100 * row + 51});"""
        for row, n in enumerate(WIDTHS[1:])
    )
    kernel = clnb.compile(f"""{ENABLE_HALF}
        kernel void k(global {scalar} *out, global {scalar} *in, constant {scalar} *table, int at) {{
            local {scalar} shared[50];
            {scalar} own[50];
            {steps}
        }}""").k
    data, out = samples(scalar, (2, 50)), np.full((5, 2, 50), 77, TYPES[scalar])
    expected = out.copy()
    for row, n in enumerate(WIDTHS[1:]):
        expected[row, :, 1 + 2 * n : 1 + 3 * n] = data[:, 1 + 2 * n : 1 + 3 * n]
    kernel(out, data[0].copy(), data[1].copy(), 2, global_size=1)
    np.testing.assert_array_equal(out, expected)


def rounded_to_half(x, mode):
    with np.errstate(over="ignore"):
        near = x.astype(np.float16)
        up = np.where(near < x, np.nextafter(near, np.float16(np.inf)), near)
        down = np.where(near > x, np.nextafter(near, np.float16(-np.inf)), near)
    return {"_rtp": up, "_rtn": down, "_rtz": np.where(x < 0, up, down)}.get(mode, near)


HALF_FORMS = [*((n, "") for n in WIDTHS), *((n, "a") for n in WIDTHS[1:])]


def test_every_half_loads_exactly():
    rows = "".join(
        f"if (i < {65536 // (4 if a and n == 3 else n)}) "
        + (
            f"vstore{n}(vload{a}_half{n}(i, in), i, out);"
            if n > 1
            else "out[i] = vload_half(i, in);"
        )
        + "out += 65536;"
        for n, a in HALF_FORMS
    )
    source = (
        f"kernel void k(global float *out, global half *in) {{ int i = get_global_id(0); {rows} }}"
    )
    halves = np.arange(65536, dtype=np.uint16).view(np.float16)
    out = np.zeros((len(HALF_FORMS), 65536), np.float32)
    clnb.compile(source).k(out, halves, global_size=65536)
    for row, (n, aligned) in zip(out, HALF_FORMS, strict=True):
        is_padded = aligned and n == 3
        expected = halves.reshape(-1, 4)[:, :3].ravel() if is_padded else halves[: 65536 // n * n]
        np.testing.assert_array_equal(row[: len(expected)], expected.astype(np.float32))


@pytest.mark.parametrize("scalar", ["float", "double"])
def test_halves_are_stored_with_each_rounding(scalar):
    modes = itertools.cycle(["", "_rte", "_rtz", "_rtp", "_rtn"])
    forms = [(1, "", next(modes)) for _ in range(5)] + [(*f, next(modes)) for f in HALF_FORMS[1:]]
    rows = "".join(
        f"if (i < {960 // (4 if a and n == 3 else n)}) "
        f"vstore{a}_half{vector('', n)}{mode}({load(n, 'i', 'in')}, i, out); out += 960;"
        for n, a, mode in forms
    )
    kernel = clnb.compile(f"""kernel void k(global half *out, global {scalar} *in) {{
        int i = get_global_id(0);
        {rows}
    }}""").k
    rng = np.random.default_rng(0)
    data = (rng.normal(size=960) * 2.0 ** rng.integers(-28, 18, 960)).astype(TYPES[scalar])
    data[:10] = [0, -0.0, np.inf, -np.inf, 65520, 2049, 2051, 2**-25, 2049 + 1e-9, -1e-30]
    out = np.full((len(forms), 960), 77, np.float16)
    kernel(out, data, global_size=960)
    for row, (n, aligned, mode) in zip(out, forms, strict=True):
        expected = rounded_to_half(data, mode)
        if aligned and n == 3:
            expected = np.c_[expected[:720].reshape(-1, 3), np.full(240, 77, np.float16)].ravel()
        np.testing.assert_array_equal(bits(row), bits(expected), f"{n} {aligned} {mode}")


def copy_kernel(type):
    return f"""kernel void copy_{type}(global {type} *out, global const {type} *in, int count) {{
        local {type} tile[46];
        size_t group = get_group_id(0);
        in += 92 * group;
        out += 161 * group;
        prefetch(in, 92);
        event_t events[2];
        events[0] = async_work_group_copy(tile, in, count, 0);
        events[1] = async_work_group_strided_copy(tile + 23, in + 23, count, 3, 0);
        wait_group_events(2, events);
        event_t event = async_work_group_copy(out, tile + 23, count, 0);
        async_work_group_strided_copy(out + 23, tile, count, 6, event);
        wait_group_events(1, &event);
    }}"""


@pytest.mark.parametrize(("scalar", "standard"), [*zip(TYPES, itertools.cycle(["CL1.2", "CL2.0"]))])
def test_work_group_copies(scalar, standard):
    kernels = "\n".join(copy_kernel(vector(scalar, n)) for n in WIDTHS)
    program = clnb.compile(ENABLE_HALF + kernels, f"-cl-std={standard}")
    shapes = [(5, 1, 1), (2, 3, 2), (64, 1, 1), (1, 7, 1), (1, 1, 1), (4, 4, 1)]
    for n, local_size in zip(WIDTHS, shapes, strict=True):
        data = samples(scalar, (2, 92, 4 if n == 3 else n))
        out = np.full((2, 161, data.shape[2]), 77, data.dtype)
        expected = out.copy()
        expected[:, :23], expected[:, 23::6] = data[:, 23::3], data[:, :23]
        sizes = {"global_size": (2 * local_size[0], *local_size[1:]), "local_size": local_size}
        program[f"copy_{vector(scalar, n)}"](out, data, 23, **sizes)
        np.testing.assert_array_equal(out[..., :n], expected[..., :n])
