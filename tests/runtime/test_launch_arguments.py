import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import clnb
from clnb.runtime.devices import open_device

SOURCE = """
typedef struct { char tag; float3 at; short counts[3]; union { int i; float f; } u; } Item;
kernel void saxpy(global float* y, global const float* x, float a) {
    size_t i = get_global_id(0);
    y[i] += a * x[i];
}
kernel void number(global int* out) { out[get_global_id(0)] += get_global_id(0); }
kernel void scalars(global long* out, char c, ushort s, int i, ulong l) {
    out[0] = c; out[1] = s; out[2] = i; out[3] = l;
}
kernel void store(global Item* out, Item item) { *out = item; }
kernel void vectors(global float3* out, float3 v) { out[get_global_id(0)] = v; }
kernel void twice(global int* dst, global const int* src, global const int* bias,
                  global int* seen) {
    uint i = get_global_id(0);
    dst[i] = 2 * src[i] + (bias ? bias[i] : 1);
    seen[i] = src[i] + 1000 * (dst == src);
}
kernel void reverse(global int* data, local int* row) {
    row[get_local_id(0)] = data[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    data[get_global_id(0)] = row[get_local_size(0) - 1 - get_local_id(0)];
}
kernel void untyped(global void* out, int check) { *(global int*)out = check; }
"""
ITEM = {"tag": -3, "at": (1, 2, 3), "counts": [4, 5, 6], "u": {"f": 0.5}}


@pytest.fixture(scope="module")
def program():
    return clnb.compile(SOURCE)


def floats(count=4):
    return np.arange(count, dtype=np.float32)


@pytest.mark.parametrize(
    "view",
    [
        lambda a: a,
        lambda a: a.T,
        lambda a: a[::-1, ::2],
        lambda a: a[1:3, 2:5],
        lambda a: a[:, 3],
        lambda a: a[2, 2, ...],
    ],
)
def test_any_layout_is_seen_in_c_order_and_updated_in_place(program, view):
    whole = np.arange(24, dtype=np.int32).reshape(4, 6) * 100
    expected = whole.copy()
    view(expected)[...] += np.arange(view(whole).size, dtype=np.int32).reshape(view(whole).shape)
    program.number(view(whole))
    assert_array_equal(whole, expected)


def test_inputs_may_be_read_only_broadcast_or_unaligned(program):
    y = np.frombuffer(bytearray(17), np.float32, offset=1)
    launch = program.saxpy(a=2, x=np.broadcast_to(np.float32(3), 4), y=y)
    assert_array_equal(y, 6)
    assert list(launch.outputs) == ["y"]
    assert launch.outputs["y"] is y


def test_scalars_take_any_number_that_fits(program):
    out = np.zeros(4, np.int64)
    program.scalars(out, -128, np.int64(65535), 3.0, 2**64 - 1, global_size=1)
    assert_array_equal(out, [-128, 65535, 3, -1])


def test_structs_go_as_dicts_tuples_records_and_bytes(program):
    out = np.zeros(1, program.store.args[1].dtype)
    program.store(out, ITEM)
    assert out.itemsize == 48
    assert (out["tag"], out["u"]["f"]) == (-3, 0.5)
    assert_array_equal(out["at"][0, :3], [1, 2, 3])
    assert_array_equal(out["counts"][0], [4, 5, 6])
    for form in (tuple(ITEM.values()), out[0], out, clnb.Raw(out)):
        again = np.zeros_like(out)
        program.store(again, form)
        assert again == out


def test_one_array_twice_is_one_buffer(program):
    data, seen = np.arange(5, dtype=np.int32), np.zeros(5, np.int32)
    program.twice(data, data[:], None, seen)
    assert_array_equal(data, 2 * np.arange(5) + 1)
    assert_array_equal(seen, data + 1000)


def test_interleaved_views_do_not_overlap(program):
    both = floats(8)
    program.saxpy(both[::2], both[1::2], 1)
    assert_array_equal(both, [1, 1, 5, 3, 9, 5, 13, 7])


@pytest.mark.parametrize("row", [clnb.Local(16), clnb.Local(4, np.int32), clnb.Local((2, 2), "i4")])
def test_local_memory(program, row):
    data = np.arange(8, dtype=np.int32)
    program.reverse(data, row, local_size=4)
    assert_array_equal(data, [3, 2, 1, 0, 7, 6, 5, 4])


def test_void_pointers_and_raw_take_any_dtype(program):
    out = np.zeros(4, np.uint8)
    program.untyped(out, 0x01020304, global_size=1)
    program.number(clnb.Raw(out))
    assert_array_equal(out, [4, 3, 2, 1])


def test_complex_numbers_are_pairs_of_floats():
    conjugate = clnb.compile("kernel void k(global float2* z) { z[get_global_id(0)].y *= -1; }").k
    assert_array_equal(conjugate(np.array([1 + 2j, 3j], np.complex64)).outputs["z"], [1 - 2j, -3j])
    with pytest.raises(clnb.ArgumentError, match="complex128"):
        conjugate(np.array([1 + 2j]))


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("kernel", "args", "parameter", "words"),
    [
        ("saxpy", (floats(), np.ones(4), 1), "x", r"float32.*float64.*astype\(np.float32\)"),
        ("saxpy", (floats(), floats().astype(">f4"), 1), "x", "astype"),
        ("saxpy", (floats(), [1.0] * 4, 1), "x", "np.array"),
        ("saxpy", (floats(), floats()), "a", "takes 3 arguments, and got 2.*float a"),
        ("saxpy", (floats(), floats(), 1, 4), None, "got 4.*global_size="),
        ("saxpy", (floats(), floats(), 1e39), "a", "numbers up to"),
        ("saxpy", (floats(), floats(), "1"), "a", "one number"),
        ("saxpy", (floats(), floats(), floats()), "a", "one number"),
        ("saxpy", (floats(), floats(), clnb.Raw(np.float64(1))), "a", "4 bytes"),
        ("saxpy", (floats(), floats(5), 1), "global_size", "'y' has 4, 'x' has 5"),
        ("saxpy", (read_only(floats()), floats(), 1), "y", "read-only.*copy"),
        ("saxpy", ((both := floats(5))[1:], both[:4], 1), "x", "share some elements"),
        (
            "saxpy",
            (np.lib.stride_tricks.as_strided(floats(), (4,), (0,)), floats(), 1),
            "y",
            "overlap",
        ),
        ("scalars", (np.zeros(4, "i8"), 128, 0, 0, 0), "c", "-128 to 127; it got 128"),
        ("scalars", (np.zeros(4, "i8"), 0, -1, 0, 0), "s", "0 to 65,535"),
        ("scalars", (np.zeros(4, "i8"), 0, 0, 0.5, 0), "i", "a whole number"),
        ("scalars", (np.zeros(4, "i8"), 0, 0, float("nan"), 0), "i", "a whole number"),
        ("scalars", (np.zeros(4, "i8"), 0, 0, 0, 10**5000), "l", "16610 bits"),
        ("vectors", (floats(), (1, 2)), "v", "a sequence of 3"),
        ("vectors", (floats(12).reshape(4, 3), (1, 2, 3)), "out", "Pad the last axis"),
        ("vectors", (floats(6), (1, 2, 3)), "out", "a multiple of 4"),
        ("store", (np.zeros(1, "i1,3f4,3i2,i4"), ITEM), "out", r"args\[0\].dtype"),
        ("store", (None, {**ITEM, "tag": 300}), "item", "'item.tag'"),
        ("store", (None, {**ITEM, "tga": 1}), "item", "no 'tga'"),
        ("store", (None, {"tag": 1}), "item", "field 'at'"),
        ("reverse", (np.zeros(4, "i4"), np.zeros(4, "i4")), "row", "clnb.Local"),
        ("reverse", (np.zeros(4, "i4"), clnb.Local(0)), "row", "at least 4 bytes"),
    ],
)
def test_wrong_arguments_name_the_parameter_and_change_nothing(
    program, kernel, args, parameter, words
):
    before = [each.tobytes() for each in args if isinstance(each, np.ndarray)]
    with pytest.raises(clnb.ArgumentError, match=words) as raised:
        program[kernel](*args)
    assert raised.value.parameter == parameter
    assert before == [each.tobytes() for each in args if isinstance(each, np.ndarray)]


def test_wrong_names(program):
    with pytest.raises(clnb.ArgumentError, match="no parameter 'b'"):
        program.saxpy(floats(), floats(), b=1)
    with pytest.raises(clnb.ArgumentError, match="both by position and by name"):
        program.saxpy(floats(), floats(), 1, x=floats())
    with pytest.raises(KeyError, match="It has: saxpy, number"):
        program["sapxy"]


def test_limits_give_both_figures(program, monkeypatch):
    context = open_device()
    with pytest.raises(
        clnb.DeviceError, match=f"1,048,576 bytes of local.*{context.limits.local_bytes:,}"
    ):
        program.reverse(np.zeros(4, np.int32), clnb.Local(1 << 20))
    monkeypatch.setattr(context, "limits", dataclasses.replace(context.limits, array_bytes=1000))
    with pytest.raises(clnb.DeviceError, match=r"'out' has 4,000 bytes.*1,000"):
        program.number(np.zeros(1000, np.int32))
    with pytest.raises(clnb.DeviceError, match="can allocate at once"):
        clnb.empty(1 << 50, np.uint8)


def test_a_missing_feature_is_named_with_its_line(monkeypatch):
    context = open_device()
    monkeypatch.setattr(context, "target", dataclasses.replace(context.target, float64=False))
    source = (
        "kernel void wide(global double* x) {\n  x[0] *= 3; }\nkernel void narrow(global float* "
        "x) { x[0] *= 3; }"
    )
    for program in (clnb.compile(source), clnb.compile(source, device=clnb.use(0))):
        with pytest.raises(clnb.DeviceError, match=r"(?s):2:.*shaderFloat64.*x\[0\]"):
            program.wide(np.ones(1))
        assert program.narrow(np.ones(1, np.float32)).outputs["x"] == 3


def test_far_indices_harm_nothing_else():
    wild = clnb.compile("""
        kernel void wild(global int* out, global const int* at, local int* passed) {
            local int declared[8];
            int own[8], i = at[get_global_id(0)];
            own[i] = declared[i] = passed[i] = out[i] = -1;
            barrier(CLK_LOCAL_MEM_FENCE);
            out[0] = own[i + 1] + declared[i + 1] + passed[i + 1] + out[i + 1];
        }""").wild
    at = np.array([64, 100, 1000, 1 << 20, 1 << 28, 2**31 - 2, -1, -64, -(2**31)], np.int32)
    arrays = [clnb.zeros(64, np.int32) for _ in range(21)]
    wild(arrays.pop(10), at, clnb.Local(32), global_size=len(at), check=False)
    assert not any(each.get().any() for each in arrays)
