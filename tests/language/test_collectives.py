"""Work-group and sub-group functions. Nothing here assumes a sub-group size or shape."""

import itertools
from functools import cache

import numpy as np
import pytest
from language_tools import ENABLE_HALF, TYPES, samples, scan_calls, scans, store_all

import clnb

GROUP_TYPES = ("int", "uint", "long", "ulong", "half", "float", "double")
RANGES = [
    ((3,), (1,)),
    ((100,), (37,)),
    ((10, 7), (5, 3)),
    ((4, 6, 5), (2, 3, 5)),
    ((512,), (256,)),
]


@cache
def work_group_program():
    kernels = [
        f"""kernel void scan_{t}(global {t} *out, global const {t} *in) {{
            size_t i = get_global_linear_id();
            {t} x = in[i];
            out += 10 * i;
            {store_all(scan_calls("work_group"))}
            *out = work_group_broadcast(
                x, get_local_size(0) - 1, get_local_size(1) / 2, get_local_size(2) / 3);
        }}"""
        for t in GROUP_TYPES
    ]
    others = """
        kernel void vote(global int *out, global const int *in) {
            size_t i = get_global_id(0);
            vstore2((int2)(work_group_all(in[i]), work_group_any(in[i])), i, out);
        }
        kernel void rows(global int *out) {
            int i = get_global_linear_id();
            out[i] = get_work_dim() == 1 ? work_group_broadcast(i, 3) : work_group_broadcast(i, 1, 2);
        }
        kernel void running_sum(global int *data, int count) {
            int carried = 0;
            for (int start = 0; start < count; start += get_local_size(0)) {
                int i = start + get_local_id(0), x = i < count ? data[i] : 0;
                int sum = carried + work_group_scan_inclusive_add(x);
                if (i < count) data[i] = sum;
                carried = work_group_broadcast(sum, get_local_size(0) - 1);
            }
        }
        kernel void halve_until_small(global uint *data) {
            uint x = data[get_global_id(0)];
            while (work_group_any(x > 9)) x /= 2;
            data[get_global_id(0)] = x;
        }"""
    return clnb.compile(ENABLE_HALF + "\n".join(kernels) + others, "-cl-std=CL2.0")


def groups(global_size, local_size):
    """The linear global ids of each work-group, with dimension 0 last."""
    size, local = ((*each, 1, 1)[2::-1] for each in (global_size, local_size))
    ids = np.arange(np.prod(size)).reshape(size)
    axes = [[slice(at, at + n) for at in range(0, s, n)] for s, n in zip(size, local, strict=True)]
    return [ids[index] for index in itertools.product(*axes)]


@pytest.mark.parametrize(
    ("scalar", "sizes"),
    [*(("int", each) for each in RANGES), *((each, RANGES[1]) for each in GROUP_TYPES[1:])],
)
def test_work_group_scans_and_broadcast(scalar, sizes):
    data = samples(scalar, np.prod(sizes[0]))
    out = np.full((len(data), 10), 77, data.dtype)
    work_group_program()[f"scan_{scalar}"](out, data, global_size=sizes[0], local_size=sizes[1])
    for ids in groups(*sizes):
        np.testing.assert_array_equal(out[ids.ravel(), :9], scans(data[ids.ravel()]))
        assert (out[ids, 9] == data[ids[ids.shape[0] // 3, ids.shape[1] // 2, -1]]).all()


def test_work_group_votes():
    data = np.zeros((4, 13), np.int32)
    data[1], data[2, 12], data[3, 1:] = 256, -4, 2
    out = np.full((4, 13, 2), 77, np.int32)
    work_group_program().vote(out, data, global_size=data.size, local_size=13)
    assert ((out != 0) == np.array([[0, 0], [1, 1], [0, 1], [0, 1]])[:, None]).all()


def test_broadcast_with_one_and_two_ids():
    out = np.zeros(12, np.int32)
    work_group_program().rows(out, global_size=12, local_size=6)
    assert out.tolist() == [3] * 6 + [9] * 6
    work_group_program().rows(out, global_size=(4, 3), local_size=(2, 3))
    assert out.tolist() == [9, 9, 11, 11] * 3


def test_collectives_in_loops():
    data = samples("int", 300)
    expected = np.cumsum(data, dtype=np.int32)
    work_group_program().running_sum(data, len(data), global_size=45, local_size=45)
    np.testing.assert_array_equal(data, expected)

    data = np.arange(120, dtype=np.uint32)
    work_group_program().halve_until_small(data, local_size=60)
    assert data.tolist() == [x // 8 if x < 60 else x // 16 for x in range(120)]


IDS = (
    *("get_sub_group_id()", "get_sub_group_local_id()", "get_sub_group_size()"),
    *("get_max_sub_group_size()", "get_num_sub_groups()", "get_enqueued_num_sub_groups()"),
)
SHUFFLES = (
    "sub_group_broadcast(x, get_sub_group_size() / 2)",
    "sub_group_shuffle(x, (lane * 5 + 1) % get_sub_group_size())",
    *("sub_group_shuffle_xor(x, 3)", "sub_group_shuffle_up(x, 2)", "sub_group_shuffle_down(x, 1)"),
)
PLACE = """
    size_t i = get_global_id(1) * get_global_size(0) + get_global_id(0);
    uint lane = get_sub_group_local_id();
    vstore2((uint2)(get_sub_group_id(), lane), i, places);"""


@cache
def sub_group_program(standard="CL2.0"):
    kernels = [
        f"""kernel void scan_{t}(global uint *places, global {t} *out, global const {t} *in) {{
            {PLACE}
            {t} x = in[i];
            out += 14 * i;
            {store_all([*scan_calls("sub_group"), *SHUFFLES])}
        }}"""
        for t in TYPES
    ]
    others = f"""
        kernel void ids(global uint *places, global uint *out, global const uint *in) {{
            {PLACE}
            out += 7 * i;
            {store_all(IDS[:-1] if standard == "CL1.2" else IDS)}
            if (lane % 2) *out = get_sub_group_size();
        }}
        kernel void vote(global uint *places, global int *out, global const int *in) {{
            {PLACE}
            vstore2((int2)(sub_group_all(in[i]), sub_group_any(in[i])), i, out);
        }}
        kernel void rotate_lanes(global uint *places, global int *out, global const int *in) {{
            {PLACE}
            local int tile[1024];
            local int *own = tile + get_sub_group_id() * get_max_sub_group_size();
            own[lane] = in[i];
            sub_group_barrier(CLK_LOCAL_MEM_FENCE);
            out[i] = own[(lane + 1) % get_sub_group_size()];
        }}"""
    pragma = "#pragma OPENCL EXTENSION cl_khr_subgroups : enable\n"
    return clnb.compile(ENABLE_HALF + pragma + "\n".join(kernels) + others, f"-cl-std={standard}")


def run_by_sub_group(kernel, data, columns, global_size, local_size):
    """The results, and for each work-group the ids of its sub-groups' members in lane order."""
    places = np.zeros((len(data), 2), np.uint32)
    out = np.full((len(data), columns), 77, data.dtype)
    kernel(places, out, data, global_size=global_size, local_size=local_size)
    found = []
    for ids in map(np.ravel, groups(global_size, local_size)):
        ids = ids[np.argsort(places[ids, 1], kind="stable")]
        found.append([ids[places[ids, 0] == each] for each in range(places[ids, 0].max() + 1)])
        for members in found[-1]:
            assert places[members, 1].tolist() == list(range(len(members)))
    return out, found


@pytest.mark.parametrize(
    "sizes",
    [((128,), (128,)), ((175,), (75,)), ((3,), (3,)), ((10, 14), (5, 7)), ((64, 4), (32, 2))],
)
def test_sub_group_ids(sizes):
    data = np.zeros(np.prod(sizes[0]), np.uint32)
    out, found = run_by_sub_group(sub_group_program().ids, data, 7, *sizes)
    for sub_groups in found:
        assert all(len(each) == out[0, 3] for each in sub_groups[:-1])
        for members in sub_groups:
            assert (out[members, 2] == len(members)).all()
            assert (out[members[1::2], 6] == len(members)).all(), "asked for by some lanes only"
            assert (out[members, 3] >= len(members)).all()
            assert (out[members, 4] == len(sub_groups)).all()
            assert (out[members, 5] == len(found[0])).all()


@pytest.mark.parametrize("scalar", TYPES)
def test_sub_group_scans_and_shuffles(scalar):
    data = samples(scalar, 150)
    out, found = run_by_sub_group(sub_group_program()[f"scan_{scalar}"], data, 14, (150,), (75,))
    for members in itertools.chain(*found):
        x, size, lane = data[members], len(members), np.arange(len(members))
        np.testing.assert_array_equal(out[members, :9], scans(x))
        sources = [lane * 0 + size // 2, (lane * 5 + 1) % size, lane ^ 3, lane - 2, lane + 1]
        for column, source in enumerate(sources, 9):
            exists = (source >= 0) & (source < size)
            np.testing.assert_array_equal(out[members, column][exists], x[source[exists]])


@pytest.mark.parametrize("standard", ["CL1.2", "CL2.0", "CL3.0"])
def test_sub_group_votes_and_barrier(standard):
    data = np.zeros((4, 75), np.int32)
    data[1], data[2, 40], data[3, 1:] = 256, -4, 2
    data, program = data.ravel(), sub_group_program(standard)
    out, found = run_by_sub_group(program.vote, data, 2, (300,), (75,))
    for members in itertools.chain(*found):
        assert ((out[members] != 0) == [data[members].all(), data[members].any()]).all()

    data = samples("int", 150)
    out, found = run_by_sub_group(program.rotate_lanes, data, 1, (150,), (75,))
    for members in itertools.chain(*found):
        np.testing.assert_array_equal(out[members, 0], np.roll(data[members], -1))


def test_ballots_count_only_the_lanes_that_take_part():
    numbers = (
        *("sub_group_elect()", "sub_group_broadcast_first(x)", "sub_group_inverse_ballot(odd)"),
        *("sub_group_ballot_bit_extract(odd, 2)", "sub_group_ballot_bit_count(odd)"),
        *("sub_group_ballot_inclusive_scan(odd)", "sub_group_ballot_exclusive_scan(odd)"),
        *("sub_group_non_uniform_all(x & 1)", "sub_group_non_uniform_any(x & 1)"),
        *("sub_group_non_uniform_all_equal(x & 1)", "sub_group_non_uniform_all_equal(1.0f * x)"),
        *("sub_group_ballot_find_lsb(all)", "sub_group_ballot_find_msb(all)"),
        "sub_group_non_uniform_broadcast((uint2)(0, x), 1).y",
    )
    masks = ["odd", *(f"get_sub_group_{each}_mask()" for each in ("eq", "ge", "gt", "le", "lt"))]
    kernel = clnb.compile(f"""
        kernel void ballot(global uint *places, global uint *out, global const uint *in) {{
            {PLACE}
            uint x = in[i];
            out += 39 * i;
            *out++ = get_max_sub_group_size();
            if (lane % 3 == 0) return;
            uint4 odd = sub_group_ballot(x & 1), all = sub_group_ballot(1);
            {store_all(numbers)}
            {"".join(f"vstore4({mask}, {n}, out);" for n, mask in enumerate(masks))}
        }}""").ballot
    data = samples("uint", 150)
    data[75:] = 5
    out, found = run_by_sub_group(kernel, data, 39, (150,), (75,))
    for members in itertools.chain(*found):
        x = {lane: int(data[each]) for lane, each in enumerate(members) if lane % 3}
        odd = [lane for lane in x if x[lane] & 1]
        for lane in x:
            width, *got = out[members[lane]].tolist()
            assert got[:14] == [
                *(lane == 1, x[1], lane in odd, 2 in odd, len(odd)),
                *(sum(n <= lane for n in odd), sum(n < lane for n in odd)),
                *(len(odd) == len(x), bool(odd), len(odd) in (0, len(x)), len({*x.values()}) == 1),
                *(1, max(x), x[1]),
            ]
            spans = [(lane, lane + 1), (lane, width), (lane + 1, width), (0, lane + 1), (0, lane)]
            lanes = np.unpackbits(out[members[lane], 15:].view(np.uint8), bitorder="little")
            got = [np.flatnonzero(each).tolist() for each in lanes.reshape(6, 128)]
            assert got == [odd, *(list(range(*span)) for span in spans)]
