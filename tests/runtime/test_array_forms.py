"""Arrays as people bring them: named fields, rows of vectors, masks, views, text."""

from collections import namedtuple

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import clnb

SOURCE = """
typedef struct { int low, high; } Range;
typedef struct { Range spans[2]; int id; } Track;
typedef struct { double re, im; } Complex;
typedef struct { float im, re; } Backwards;
kernel void width(global int* out, global const Range* r) { *out = r->high - r->low; }
kernel void width_of(global int* out, Range r) { *out = r.high - r.low; }
kernel void last(global int* out, global const Track* t) { *out = t->spans[1].high; }
kernel void last_of(global int* out, Track t) { *out = t.spans[1].high; }
kernel void turn(global Complex* z, Complex by) { z->re += by.re; z->im *= by.im; }
kernel void backwards(global Backwards* z) { z->re = 0; }
kernel void pairs(global float2* z, float2 by) { z[get_global_id(0)] += by; }
kernel void quads(global short4* v) { v[get_global_id(0)].w = 7; }
kernel void upper(global uchar* text) { text[get_global_id(0)] -= 32; }
kernel void next(global int* out, global const int* in) { out[get_global_id(0)] = in[get_global_id(0)] + 1; }
kernel void count(global int* out) { out[get_global_id(0)] = get_global_id(0); }
"""
SWAPPED = [("high", "i4"), ("low", "i4")]


@pytest.fixture(scope="module")
def program():
    return clnb.compile(SOURCE)


def result(kernel, value):
    return kernel(np.zeros(1, "i4"), value, global_size=1).outputs["out"][0]


def test_by_value_fields_go_by_name(program):
    assert result(program.width_of, np.array((9, 2), SWAPPED)) == 7
    assert result(program.width_of, namedtuple("Range", "high low")(9, 2)) == 7
    assert result(program.width_of, namedtuple("Pair", "a b")(2, 9)) == 7
    track = np.array(([(1, 2), (3, 4)], 5), [("spans", SWAPPED, 2), ("id", "i4")])
    assert result(program.last_of, track) == 3


@pytest.mark.parametrize(
    ("kernel", "dtype", "field"),
    [
        ("width", SWAPPED, "high"),
        ("width", [("HIGH", "i4"), ("LOW", "i4")], "HIGH"),
        ("width", [("high", "i4"), ("other", "i4")], "high"),
        ("last", [("spans", SWAPPED, 2), ("id", "i4")], "spans.high"),
    ],
)
@pytest.mark.parametrize("place", [np.asarray, clnb.to_device])
def test_a_buffer_with_a_misplaced_field_is_refused(program, kernel, dtype, field, place):
    with pytest.raises(clnb.ArgumentError, match=f"field '{field}' lies elsewhere.*by name"):
        result(program[kernel], place(np.zeros(1, dtype)))


def test_other_names_and_other_listing_orders_are_taken(program):
    for dtype in ("i4,i4", [("start", "i4"), ("stop", "i4")]):
        assert result(program.width, np.array([(2, 9)], dtype)) == 7
    assert result(program.width, np.array([(2, 9)], SWAPPED[::-1])[["high", "low"]]) == 7


def test_complex_numbers_fit_two_reals(program):
    z = np.array([1 + 2j])
    program.turn(z, 3 + 4j)
    assert z == 4 + 8j
    with pytest.raises(clnb.ArgumentError, match=r"astype\(np.complex128\)"):
        program.turn(z.astype("c8"), 1j)
    with pytest.raises(clnb.ArgumentError, match="by name"):
        program.backwards(z.astype("c8"))
    assert program.pairs(z.astype("c8"), np.complex64(1j)).outputs["z"] == 4 + 9j


@pytest.mark.parametrize("shape", [(8, 3), (2, 2, 6), (4, 2), (4, 3, 1)])
def test_rows_that_split_a_vector_are_refused(program, shape):
    with pytest.raises(clnb.ArgumentError, match="Pad the last axis"):
        program.quads(np.zeros(shape, "i2"))


@pytest.mark.parametrize("shape", [(12,), (3, 4), (3, 8), (3, 2, 2), (8, 1)])
def test_rows_of_whole_vectors(program, shape):
    vectors = program.quads(np.zeros(shape, "i2")).outputs["v"].reshape(-1, 4)
    assert (vectors == [0, 0, 0, 7]).all()


def test_masked_elements_are_refused(program):
    numbers = np.ma.array([1, 2], "i4", mask=[False, True])
    records = np.ma.array([(1, 2)], SWAPPED[::-1], mask=[(False, True)])
    for kernel, value in (
        (program.next, numbers),
        (program.next, clnb.Raw(numbers)),
        (program.width, records),
        (program.width_of, records[0]),
        (program.width_of, numbers),
    ):
        with pytest.raises(clnb.ArgumentError, match=r"masked elements.*filled"):
            result(kernel, value)
    assert result(program.next, np.ma.array([4], "i4", mask=False)) == 5


@pytest.mark.parametrize(
    "views",
    [
        lambda a: (a.reshape(-1), a),
        lambda a: (a[:, None, :], a.reshape(2, 2, 6)),
        lambda a: (a.reshape(-1)[::2], a[:, ::2]),
        lambda a: (a, clnb.Raw(a.view("u1"))),
    ],
)
def test_views_of_the_same_elements_are_one_buffer(program, views):
    grid = np.arange(24, dtype="i4").reshape(4, 6)
    out, same = views(grid)
    expected = out + 1
    program.next(out, same)
    assert_array_equal(out, expected)


def test_the_same_elements_in_another_order_are_refused(program):
    grid = np.zeros((3, 3), "i4")
    with pytest.raises(clnb.ArgumentError, match="share some elements"):
        program.next(grid, grid.T)


@pytest.mark.parametrize("axes", [(2, 1, 0), (1, 2, 0)])
def test_raw_follows_the_memory(program, axes):
    block = np.zeros((2, 3, 4), "i4")
    view = block.transpose(axes)
    assert program.count(clnb.Raw(view)).outputs["out"] is view
    assert_array_equal(block.ravel(), np.arange(24))


def test_text_and_the_advice_for_it(program):
    words = np.array(["ab", "cd"])
    with pytest.raises(clnb.ArgumentError, match=r"np\.char\.encode\(array\)"):
        program.upper(words)
    assert program.upper(np.char.encode(words)).outputs["text"].tolist() == [b"AB", b"CD"]
    with pytest.raises(clnb.ArgumentError, match=r"frombuffer\(bytearray\(data\), np.uint8\)"):
        program.upper(b"ab")


@pytest.mark.parametrize("dtype", ["S4", "U1", "c8", "i2,i2", "i8", "f8", "M8[s]"])
def test_astype_is_not_advised_where_it_changes_the_values(program, dtype):
    with pytest.raises(clnb.ArgumentError, match="It holds") as raised:
        program.count(np.full(4, 2**40).astype(dtype))
    assert "astype" not in str(raised.value)
