"""Helpers that take pointers stay functions in a huge kernel, and behave as if inlined."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from random_cases import NARROW_TYPES, device_without

import clnb
from clnb.frontend.llvm import call_graph

# Large in the source, and nothing once it is compiled.
PADDING = "#define PAD { int pad = 0; " + "pad = pad; " * 120 + "}\n"


@pytest.fixture(autouse=True)
def _every_kernel_is_huge(monkeypatch):
    monkeypatch.setenv("CLNB_NO_CACHE", "1")
    for name in ("_HUGE_KERNEL", "_FEW_COPIED"):
        monkeypatch.setattr(call_graph, name, 10)


def build(source, options="", **keywords):
    program = clnb.compile(PADDING + source, f"-w -cl-std=CL2.0 {options}", **keywords)
    assert "OpFunctionCall" in program.disassembly
    return program


SPACES = """
constant int table[4] = {1, 2, 3, 4};
typedef struct { int n; short parts[3]; } Tally;
void bump(int *p, int by) { PAD p[0] += by; p[1] = p[0] * 2; p[0] += 1; }
void twice(int *p) { PAD bump(p, 1); bump(p + 1, 2); }
int sum(constant int *p, int n) { PAD int s = 0; while (n--) s += *p++; return s; }
Tally grown(Tally t, int by) { PAD t.n += by; t.parts[by] = t.n; return t; }
int count(int *n) { PAD return ++*n; }
int *larger(int *a, int *b) { PAD return *a > *b ? a : b; }
int or_seven(int *p) { PAD return p ? *p : 7; }
kernel void k(global int *a, global int *b) {
    local int shared[4 * 3];
    int own[3] = {1, 2, 3}, calls = 0, i = get_global_id(0), *mine = shared + 3 * get_local_id(0);
    a += 8 * i, b += 8 * i;
    mine[0] = mine[1] = mine[2] = i;
    twice(own); twice(mine); twice(a); twice(i & 1 ? a + 3 : b + 1);
    Tally first = {i, {0, 0, 0}}, second = grown(grown(first, 1), 2);
    count(&calls);
    *larger(own, mine) += 100;
    *larger(own + 2, own + 1) += 1000;
    b[4] = own[0] + own[2] + mine[0] + mine[2];
    b[5] = sum(table, 4) + sum(table + i % 2, 2) + count(&calls);
    b[6] = first.n + second.n + second.parts[1];
    b[7] = or_seven(i & 1 ? own : NULL) + or_seven(NULL) + or_seven(a);
}"""


@pytest.mark.parametrize(
    ("check", "missing", "options"),
    [(False, (), ""), (True, NARROW_TYPES, ""), ("all", (), ""), (True, (), "-arch=spir")],
)
def test_every_address_space(check, missing, options):
    start = np.arange(64, dtype=np.int32).reshape(8, 8)
    found, inlined = (start.copy(), -start), (start.copy(), -start)
    with device_without(*missing):
        build(SPACES, options).k(*found, global_size=8, local_size=4, check=check)

    def twice(p):
        for at, by in (0, 1), (1, 2):
            p[at : at + 2] = p[at] + by + 1, 2 * (p[at] + by)

    for i, (a, b) in enumerate(zip(*inlined, strict=True)):
        own, mine = np.array([1, 2, 3]), np.full(3, i)
        for each in (own, mine, a, a[3:] if i & 1 else b[1:]):
            twice(each)
        (own if own[0] > mine[0] else mine)[0] += 100
        own[2 if own[2] > own[1] else 1] += 1000
        b[4:7] = own[0] + own[2] + mine[0] + mine[2], 10 + 3 + i % 2 * 2 + 2, 3 * i + 4
        b[7] = (own[0] if i & 1 else 7) + 7 + a[0]
    assert_array_equal(found, inlined)


GROUPS = """
int total(local int *scratch, int value) {
    PAD
    scratch[get_local_id(0)] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    int sum = 0;
    for (int n = 0; n < get_local_size(0); n++) sum += scratch[n];
    barrier(CLK_LOCAL_MEM_FENCE);
    return sum;
}
void say(global int *count, int value) { PAD if (!atomic_inc(count)) printf("%d\\n", value); }
float texel(image2d_t image, sampler_t sampler, int x) { PAD return read_imagef(image, sampler, (int2)(x, 0)).x; }
kernel void k(global int *p, local int *scratch, global int *count, image2d_t image) {
    const sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
    int i = get_global_id(0), once = total(scratch, p[i]);
    p[i] = total(scratch, once) + texel(image, nearest, i) + texel(image, nearest, 1);
    say(count, 5); say(count, 6);
}"""


@pytest.mark.parametrize("check", [False, "all"])
def test_ids_barriers_atomics_images_and_printf(check, capsys):
    p, count = np.arange(8, dtype=np.int32), np.zeros(1, np.int32)
    image = np.arange(8, dtype=np.float32).reshape(1, 8)
    build(GROUPS).k(p, clnb.Local(16), count, image, global_size=8, local_size=4, check=check)
    assert_array_equal(p, np.repeat([24, 88], 4) + np.arange(8) + 1)
    assert count == 16 and capsys.readouterr().out == "5\n"


VIEWS = """
struct View { global float *data; int step; float &at(int i) const { PAD return data[i * step]; } };
struct Pair { View from, to; void copy(int i) { PAD to.at(i) = from.at(i) + 1; } };
kernel void k(global float *out, global float *in) {
    Pair pair{{in, 2}, {out, 1}};
    pair.copy(2 * get_global_id(0));
    pair.copy(2 * get_global_id(0) + 1);
}"""


def test_pointers_inside_objects():
    kernel, out = build(VIEWS, "-cl-std=CLC++").k, np.zeros(8, np.float32)
    for check in (False, True, "all"):
        kernel(out, np.arange(16, dtype=np.float32), global_size=4, check=check)
        assert_array_equal(out, 2 * np.arange(8) + 1)
    with pytest.raises(clnb.KernelFault, match=r"in\[14\]"):
        kernel(out, np.zeros(14, np.float32), global_size=4)
    assert kernel.profile(out, np.zeros(16, np.float32), global_size=4).lines


FAULTS = """
void put(int *p, int i) { PAD
    p[i] = i;
    p[i] += 1; }
void insist(int x) { PAD assert(x < 100); }
kernel void k(global int *a, global int *b, int i, int j) {
    int small[4], large[8], me = get_global_id(0);
    put(large, i); put(small, i); put(a + me, j); put(b, me);
    insist(j); insist(b[me + 8]);
    a[me] += small[i] + large[i];
}"""


def test_faults_name_the_line_and_the_callers_variable():
    kernel = build(FAULTS).k

    def fault(i, j, check=True, fill=0, **sizes):
        a, b = np.zeros(8, np.int32), np.full(16, fill, np.int32)
        with pytest.raises(clnb.KernelFault) as raised:
            kernel(a, sizes.pop("b", b), i, j, global_size=4, check=check)
        return raised.value

    for found, text in (fault(4, 0), "small[4]"), (fault(0, 5), "a[8]"), (fault(0, -1), "a[-1]"):
        assert text in str(found) and (found.kind, found.line) == ("out_of_bounds", 4)
    assert (fault(0, 0, fill=100).kind, fault(0, 0, b=None).line) == ("assert", 4)
    assert fault(0, 1, "all").kind == "race"


VALUES = """
typedef struct { int a, b; } Two;
void fill(int *p, int n) { PAD while (n--) p[n] = n; }
int pick(int *p, int i) { PAD
    return p[i]; }
void keep(global int *out, int value) { PAD
    *out = value; }
Two halved(Two t, int by) { PAD
    t.a /= by; return t; }
int *lend(int x) { PAD int mine[2] = {x, x}; fill(mine, x); return mine; }
kernel void k(global int *out, int filled, int by, int borrows) {
    local int shared[4];
    int own[4];
    fill(own, filled & 7); fill(own, 1); fill(shared, filled >> 3); fill(shared, 1);
    Two two;
    two.a = pick(own, 2) + pick(shared, 3);
    keep(out, halved(halved(two, by), 1).a);
    keep(out + 1, pick(borrows ? lend(1) : own, 0) + !lend(2));
}"""


def test_values_are_followed_into_helpers_and_out_of_them():
    kernel, out = build(VALUES).k, np.zeros(2, np.int32)
    kernel(out, 0o43, 2, 0, check="all")
    assert out.tolist() == [2, 0]
    for args, kind, line, text in (
        ((0o42, 1, 0), "uninitialized", 6, "own[2]"),
        ((0o33, 1, 0), "uninitialized", 6, "shared[3]"),
        ((0o43, 0, 0), "division", 10, "zero"),
        ((0o43, 1, 1), "out_of_bounds", 6, "mine"),
    ):
        with pytest.raises(clnb.KernelFault) as raised:
            kernel(out, *args, check="all")
        assert (raised.value.kind, raised.value.line) == (kind, line) and text in str(raised.value)


def test_arguments_that_only_helpers_touch():
    source = """
        void add(global int *to, global const int *from) { PAD *to += *from; *to += *from; }
        kernel void k(global int *a, global int *b) {
            add(a + get_global_id(0), b + get_global_id(0));
            add(a + get_global_id(0), b + get_global_id(0));
        }"""
    kernel, a = build(source).k, np.ones(1 << 17, np.int32)
    assert [(each.read, each.written) for each in kernel.args] == [(True, True), (True, False)]
    kernel(a[:-1], np.full(len(a), 2, np.int32), global_size=len(a) - 1, check=False)
    kernel(a, a)
    assert set(a[:-1]) == {9 * 16} and a[-1] == 16


def test_recordings_follow_helpers():
    kernel = build(FAULTS).k
    args = np.zeros(8, np.int32), np.zeros(16, np.int32), 1, 0
    assert kernel.debug(*args, global_size=4).path().count(5) == 4
    runs = {row.line: row.runs for row in kernel.profile(*args, global_size=4).lines}
    assert runs[4] == 16


def test_helpers_that_nest_deeper_than_a_driver_can_are_refused():
    ifs = "".join(f"if (p[{n}]) {{ p[{n}]--; " for n in range(8))
    chain = "void f0(global int *p) { *p = 1; }"
    for n in range(9):
        call = f"f{n}(p);" * 2
        chain += f"\nvoid f{n + 1}(global int *p) {{ PAD {ifs} {call} {'}' * 8} }}"
    with pytest.raises(clnb.CompileError, match=r":\d+:.*nests more than 64 levels"):
        build(chain + "kernel void k(global int *p) { f9(p); }")
