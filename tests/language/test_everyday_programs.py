"""What books and applications write compiles unchanged; what cannot work is named."""

import shutil

import numpy as np
import pytest

import clnb


def results(source, count, options=""):
    out = np.zeros(count, np.int32)
    program = clnb.compile(source, options)
    list(program.kernels.values())[-1](out, global_size=1)
    return out.tolist()


@pytest.mark.parametrize("standard", ["CL1.1", "CL1.2", "CL2.0", "CL3.0"])
def test_declarations_attributes_and_pragmas(standard):
    source = """
        #pragma OPENCL EXTENSION cl_amd_printf : enable
        #pragma OPENCL FP_CONTRACT OFF
        typedef unsigned int uint;
        typedef struct __attribute__((packed)) { char tag; int value; } Packed;
        extern int later(int);
        extern constant int table[2];
        inline int one(void) { return 1; }
        static inline int two() { return 2; }
        extern inline int three(void) { return 3; }
        __attribute__((noinline)) static int four(void) { register int r = 4; return r; }
        __inline __attribute__((always_inline)) int prime(int n) {
            static constant int primes[] = {2, 3, 5};
            return primes[n];
        }
        int six(int n) { if (n == 0) return 6; }
        seven() { const n = 7; return n; }
        kernel void inner(global int *out) {
            local int tile[2] __attribute__((aligned(16)));
            tile[get_local_id(0)] = 8;
            barrier(CLK_LOCAL_MEM_FENCE);
            *out = tile[0];
        }
        __kernel __attribute__((reqd_work_group_size(1, 1, 1), vec_type_hint(float4)))
        void outer(__global int *restrict const out) {
            int zero = out[0];
            vstore4((int4)(one(), two(), three(), four()), 0, out);
            vstore3((int3)(prime(zero + 2), six(zero), seven()), 0, out + 4);
            inner(out + 7);
            #pragma unroll 4
            for (int i = 0; i < zero + 9; i++) out[8]++;
            #pragma unroll
            for (int i = 0; i < sizeof(Packed); i++) out[9] += 2;
            out[10] = later(table[zero]);
        }
        int later(int x) { return x + 1; }
        constant int table[2] = {10, 0};"""
    assert results(source, 11, f"-cl-std={standard}") == list(range(1, 12))


@pytest.mark.parametrize("standard", ["CL1.2", "CL2.0"])
def test_functions_named_like_built_ins_join_their_overloads(standard, tmp_path):
    (tmp_path / "own.h").write_text("static float max(float a, float b) { return 1; }")
    source = """
        #include "own.h"
        typedef struct { float4 v; } Box;
        inline int mix(int a, int b) { return a + b; }
        float __attribute__((overloadable)) dot(Box a, Box b) { return dot(a.v, b.v); }
        float __attribute__((overloadable)) cos(int x) { return 5; }
        float __attribute__((overloadable)) fabs(float x) { return 6; }
        float fract(float x) { float2 whole; return fract((float2)x, &whole).x; }
        kernel void rotate(global int *out) {
            Box box = {(float4)1};
            vstore8((int8)((int)max(7.0f, 8.0f), mix(1, 1), (int)mix(2.0f, 4.0f, 0.5f),
                           (int)dot(box, box), (int)cos(0), (int)fabs(1.0f), max(0x7000007, 0) & 7,
                           rotate(1, 3)), 0, out);
            out[8] = 8 + cos(0.0f);
            out[9] = fract(3.25f) * 40;
        }"""
    assert results(source, 10, [f"-I{tmp_path}", f"-cl-std={standard}"]) == list(range(1, 11))


def test_a_call_that_only_the_programs_own_function_fits():
    source = """
        float clamp(float x, float low, float high) { return 9; }
        kernel void k(global int *out) { *out = clamp(*out, 0.5, 1.0f); }"""
    assert results(source, 1) == [9]


def test_a_program_may_bring_its_own_atomic():
    source = """
        long atomic_add(volatile global long *p, long x) { return atom_add(p, 2 * x); }
        void prefetch(int n) {}
        kernel void k(global int *out) {
            prefetch(out, 1);
            atomic_add((global long *)out, 2L);
            atomic_add(out + 1, 3);
        }"""
    assert results(source, 2, "-Werror") == [4, 3]


@pytest.mark.parametrize(
    "source",
    [
        "#pragma OPENCL EXTENSION made_up : enable",
        "one() { return 1; }",
        "int none() {}",
        "kernel void k(global int *p) { global float *q = p; }",
    ],
)
def test_what_is_tolerated_still_fails_with_werror(source):
    assert "warning" in clnb.compile(source).log
    with pytest.raises(clnb.CompileError, match="<source>:1:"):
        clnb.compile(source, "-Werror")


def test_an_error_beside_a_hidden_built_in_is_the_only_one():
    with pytest.raises(clnb.CompileError) as raised:
        clnb.compile("int min(int a, int b) { return a; }\nkernel void k() { min(1, nope); }")
    assert [each.line for each in raised.value.diagnostics] == [2]


def test_blocks_and_read_only_variables_under_opencl_c_2():
    source = """
        const int squares[3] = {0, 1, 4};
        kernel void k(global int *out) {
            static const int odd[2] = {1, 3};
            int by = out[0] + 2;
            int (^scaled)(int) = ^(int x) { return x * by; };
            *out = scaled(squares[by] + odd[by - 1]);
        }"""
    assert results(source, 1, "-cl-std=CL2.0") == [14]


ENQUEUE = "enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_NO_WAIT, ndrange_1D(1), ^{});"


@pytest.mark.parametrize("standard", ["CL1.2", "CL2.0", "CL3.0"])
@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("kernel void k(read_only pipe int p) { int x; read_pipe(p, &x); }", "pipes are not"),
        (f"kernel void k() {{ {ENQUEUE} }}", "device-side enqueue is not"),
        ("kernel void k() { ndrange_t range; }", "device-side enqueue is not"),
        ("kernel void k(queue_t queue) {}", "device-side enqueue is not"),
        ("kernel void k(global int *global *p) { **p = 1; }", "(store an index|and indices)"),
        ("struct N { global int *p; }; kernel void k(global struct N *n) { *n->p = 1; }", "index"),
        ("kernel void k(global int *p) { *p = clock_read_device(); }", "kernel clocks are not"),
    ],
)
def test_what_is_not_supported_is_named(standard, source, words):
    with pytest.raises(clnb.CompileError, match=words) as raised:
        clnb.compile(f"\n{source}", f"-cl-std={standard}")
    assert raised.value.diagnostics[0].line == 2


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("int (^one)(void) = ^{ return 1; };", "blocks are supported only with -cl-std=CL2.0"),
        ("*p = work_group_reduce_add(1);", "-cl-std=CL2.0"),
        ("atomic_fetch_add((global atomic_int *)p, 1);", "-cl-std=CL2.0"),
        ("static int n; *p = n++;", "a writable one needs -cl-std=CL2.0"),
        ("half h = 1;", "cl_khr_fp16 : enable"),
        ("*p = min(get_global_id(0), 3u);", "gives a size_t"),
    ],
)
def test_what_needs_a_change_gets_a_hint(statement, words):
    with pytest.raises(clnb.CompileError, match=words):
        clnb.compile(f"kernel void k(global int *p) {{ {statement} }}")


def test_a_saved_program_keeps_a_header_that_is_spelt_in_two_ways(tmp_path):
    inner = tmp_path / "mes noyaux é" / "inner"
    inner.mkdir(parents=True)
    (inner / "../up.h").write_text('#pragma once\n#include "inner/n.h"\nint f() { return N; }')
    (inner / "n.h").write_text("#define N 4")
    includes = "".join(f'#include "{each}"\n' for each in ("../up.h", "n.h", "../inner/../up.h"))
    (inner / "k.cl").write_text(
        includes + "kernel void k(global int *o, global int *n) { *o = f() + !n; }"
    )
    clnb.compile(inner / "k.cl").save(tmp_path / "k.clnb")
    shutil.rmtree(inner.parent)
    out = np.zeros(1, np.int32)
    clnb.load(tmp_path / "k.clnb").k(out, None, global_size=1)  # the null asks for a rebuild
    assert out[0] == 5
