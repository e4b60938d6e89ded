"""Old C is an error where it changes a result, and builds with a warning elsewhere."""

import numpy as np
import pytest

import clnb

pytestmark = pytest.mark.filterwarnings("ignore::clnb.CompilerWarning")

PARAMETERS = """global float* f, global int* n, global short* s, global ulong* u,
    global float4* v, global Pair* pair, global uchar* bytes, global size_t* sizes"""
PUT = "void put(global int* p, int x) { *p = x; }"
COPY = "void copy(global int* to, global int* from) { int t = *to; *to = *from; *from = t; }"


def source(helpers, body):
    """The helpers are on line 2, and the body on line 5."""
    return f"""typedef struct {{ float a; int b; }} Pair;
        {helpers}
        kernel void k({PARAMETERS}) {{ int i = get_global_id(0);
        {body} }}"""


WRONG_POINTERS = [
    (PUT, "put(f + i, i);"),
    (PUT, "put(s, 1);"),
    (PUT, "put(&pair->a, 1);"),
    (PUT + "void pass(global int* p) { put(p + 1, 2); }", "pass(f);"),
    ("void put(global int* p, int x);", "put(f, 1); }" + PUT[:-1]),
    ("#define PUT(p) *(q = p) = 1", "global int* q; PUT(f);"),
    (COPY, "copy(n, f);"),
    (COPY, "copy(s, s + 2);"),
    ("", "global double* d = f; d[i] += 1;"),
    ("", "global uint* p; p = sizes; n[i] = p[i];"),
    ("", "/* é */ global int* p[] = {n, f}; n[0] = *p[i];"),
    ("", "struct { global int* p; } held = {f}; n[0] = *held.p;"),
    ("", "global float* p = pair; f[0] = p[1];"),
    ("", "global int4* p = v; n[0] = p->x;"),
    ("", "global int* p = i ? n : f; n[1] = *p;"),
    ("", "float own[2] = {1, 2}; int* p = own; n[0] = p[i];"),
    ("typedef struct { int a; float b; } Other;", "global Other* p = pair; f[0] = p->b;"),
    ("typedef struct { float a; } Short;", "global Short* p = pair; f[0] = p[i].a;"),
    ("void set(int (*m)[4]) { m[1][2] = 1; }", "float x[2][4]; set(x); f[0] = x[1][2];"),
    ("void count(global int* p) { for (int j = 0; j < 4; j++) *p++ = j; }", "count(f);"),
    ("", "atomic_add(f, 1);"),
    ("", "int x = f[1]; atomic_cmpxchg(f, 0, x);"),
    ("", "float e; f[0] = frexp(f[1], &e) + e;"),
    ("", "vstore4((int4)1, 0, f);"),
    ("", "f[0] = vload_half(0, f);"),
    ("void get(global *p) { p[1] = p[0] + 1; }", "get(f);"),
]
WRONG_INTEGERS = [
    ("", "n[0] = n + 1;"),
    ("", "int x = n; f[0] = x + 1;"),
    ("int twice(int x) { return 2 * x; }", "n[0] = twice(n);"),
    (PUT, "global int* p = n; if (i) p = n[i]; put(p, 1);"),
    ("", "if (n == 3) f[0] = 1;"),
]
WRONG_IMPLICIT_INTS = [
    ("constant scale = 0.5f;", "f[i] *= scale;"),
    ("constant weights[4] = {1, 0.5};", "f[i] *= weights[i];"),
    ("halve(float x) { return x / 2; }", "f[i] = halve(f[i]);"),
    ("float twice(const x) { return 2 * x; }", "f[i] = twice(f[i]);"),
    ("float twice(x) { return 2 * x; }", "f[i] = twice(f[i]);"),
    ("typedef real; typedef real other;", "other x = f[i]; f[i] = x;"),
    ("struct S { int a; volatile b; };", "struct S x = {1, f[0]}; f[1] = x.b;"),
    ("struct S { int a; volatile b; };", "struct S x; x.b = f[0]; f[1] = x.b;"),
    ("float sum(float x) { volatile t = 0; t += x; return t; }", "f[0] = sum(f[1]);"),
    ("first(global ulong* p) { return *p; }", "u[1] = first(u);"),
    ("product(int a) { return (long)a * a; }", "u[0] = product(i);"),
    ("constant big = 5000000000;", "u[0] = big;"),
    ("shifted(void) { return get_global_id(0) << 24; }", "u[0] = shifted();"),
]


@pytest.mark.parametrize(
    ("helpers", "body", "line", "words", "flag"),
    [(*each, 5, "another type", "incompatible-pointer-types") for each in WRONG_POINTERS]
    + [(*each, 5, "address", "int-conversion") for each in WRONG_INTEGERS]
    + [(*each, 2, "has no type", "implicit-int") for each in WRONG_IMPLICIT_INTS]
    + [
        (
            "global int* as_ints(global float* p) { return p; }",
            "n[0] = *as_ints(f);",
            *(2, "'float *' is used as 'int *'", "incompatible-pointer-types"),
        ),
        ("#define LET(x) const y = x", "LET(f[0]); f[1] = y;", 5, "'y' has no", "implicit-int"),
    ],
)
def test_a_changed_result_is_an_error_unless_allowed(helpers, body, line, words, flag):
    with pytest.raises(clnb.CompileError) as raised:
        clnb.compile(source(helpers, body), "-w")
    error = raised.value.diagnostics[0]
    assert (error.line, error.severity) == (line, "error")
    assert words in error.message
    assert error.hint
    assert clnb.compile(source(helpers, body), f"-Wno-{flag}").k


@pytest.mark.parametrize(
    ("helpers", "body"),
    [
        ("void put(global uint* p) { *p = 1; }", "put(n);"),
        ("float sum(float* p) { return p[0] + p[17]; }", "float m[2][16] = {0}; f[0] = sum(m);"),
        ("", "global float* p = v; p[i] = 1; global float4* q = f; q[i].y = 2;"),
        ("", "global float* p = pair; *p += 1;"),
        ("typedef struct { float x; uint y; } Same;", "global Same* p = pair; p[i].y = p[i].x;"),
        ("typedef struct { float x, y; } Part;", "global Part* p = pair; p->x = 1;"),
        (PUT, "put(bytes, 1); global uchar* p = f; p[3] = 0x40;"),
        ("void unused(global int* p) { }", "unused(f);"),
        ("", "global int* p = f; n[0] = (p != 0) + sizeof(*p);"),
        ("", "global int* p = f; ((global float*)p)[i] = 1;"),
        ("", "global int* p = f; global float* q = p + 1; *q = 1;"),
        ("", "atomic_cmpxchg(f, as_int(f[0]), as_int(f[0] + 1));"),
        ("", "atomic_max(f, as_int(f[1]));"),
        ("", "union { uint u; float f; } x = {.f = 1}; atomic_max(f, x.u);"),
        (
            """void add(volatile global int* p, float x) { int old = *p, seen;
            while ((seen = atomic_cmpxchg(p, old, as_int(as_float(old) + x))) != old) old = seen; }""",
            "add(f, 1);",
        ),
        (COPY, "copy(f, f + 1);"),
        ("void clear(global int* p) { p[0] = 0; }", "clear(f);"),
        ("", "global int* p = f; f[1] = as_float(*p);"),
        ("", "f[0] = vload_half(0, s);"),
        (PUT + "void never(global float* x) { put(x, 1); }", ""),
        ("", "const N = 4; f[0] = N;"),
        ("helper(int x) { return x + 1; }", "n[0] = helper(f[0]);"),
        ("", "const j = get_global_id(1) * get_global_size(0) + get_global_id(0); n[j] = 1;"),
        ("", "size_t g = get_global_id(0); const j = g + 1, size = sizeof(Pair); n[j] = size;"),
        ("", "const low = u[0] & 0xff, high = u[0] >> 32, rest = u[0] % 10; n[low] = high + rest;"),
        ("", "const four = 4.0f, whole = floor(f[0]); n[four] = whole;"),
        ("#define BOTH int a = f[0]; const b = 1", "BOTH; n[a] = b;"),
        ("", "const distance = (f + i) - f, unused = f[0]; n[distance] = NULL;"),
        ("", "size_t address = f; global float* p = address + 4; *p = 1;"),
        ("", "uint address = f; n[0] = address % 16 == 0;"),
        ("", "size_t a = f, b = f + i; n[0] = b - a;"),
        ("void unused(global int* p) { }", "unused(i);"),
    ],
)
def test_harmless_old_code_builds_with_a_warning(helpers, body):
    assert "warning" in clnb.compile(source(helpers, body)).log


def test_only_the_harmful_conversion_of_a_line_is_an_error():
    text = source("void two(global float* a, global int* b) { *a = *b; }", "two(v, f);")
    with pytest.raises(clnb.CompileError) as raised:
        clnb.compile(text)
    errors = [each for each in raised.value.diagnostics if each.severity == "error"]
    assert [each.source_line[each.column - 1 :] for each in errors] == ["f); }"]


def test_generic_pointers_are_judged_too():
    helper = "void put(int* p) { *p = 1; } void set(float* p) { *p = 1; }"
    assert "warning" in clnb.compile(source(helper, "set(v);"), "-cl-std=CL2.0").log
    with pytest.raises(clnb.CompileError, match="another type"):
        clnb.compile(source(helper, "put(f);"), "-cl-std=CL2.0")


def test_copied_bits_arrive_unchanged():
    program = clnb.compile(COPY + "kernel void k(global float* x) { copy(x, x + 1); }")
    x = np.array([0.5, -3], np.float32)
    program.k(x, global_size=1)
    assert x.tolist() == [-3, 0.5]
