"""Each common slip gets its cure, and code that only looks like one gets none."""

import re

import numpy as np
import pytest

import clnb


def body(code, parameters="global float* v, global int* n"):
    return f"kernel void k({parameters}) {{\n{code}\n}}"


def ir(code):
    return f"define spir_kernel void @k(ptr addrspace(1) %p, float %a, i1 %c) {{\n{code}\n}}"


def first_error(source, language="opencl"):
    with pytest.raises(clnb.CompileError) as raised:
        clnb.compile(source, language=language)
    return raised.value.diagnostics[0]


@pytest.mark.parametrize(
    ("source", "hint"),
    [
        ("__global__ void k(float* v) {}", "CUDA.*kernel void"),
        ('extern "C" __global__ void k() {}', "CUDA.*kernel void"),
        (body("v[blockIdx.y] = 0;"), "CUDA.*get_group_id"),
        (body("__shared__ int t[2];"), "CUDA.*local"),
        (body("__syncthreads();"), "barrier"),
        (body("atomicMax(n, 1);"), "atomic_max"),
        (body("v[0] = make_float3(1, 2, 3).x;"), r"\(float3\)\("),
        (body("v[0] = tanhf(v[0]);"), "write tanh,"),
        (body("uint16_t small;"), "write ushort"),
        (body("float half = v[0] / 2;"), "`half` is a keyword"),
        (body("int i, global = 2;"), "`global` is a keyword"),
        (body("float kernel[9];"), "`kernel` is a keyword"),
        (body("", "int local"), "`local` is a keyword"),
        (body("", "constant float* kernel, int n"), "`kernel` is a keyword"),
        ('"kernel void k() {\\n"\n"}"', "quoted string"),
        ('const char* text = "__kernel void k() {}";', "quoted string"),
        ('R"(kernel void k() {})"', "quoted string"),
        ("kernel void k() {\\n\\\n}", r"remove the \\n"),
        ("kernels/blur.cl", "pathlib.Path"),
        ("define spir_kernel void @k() { ret void }", 'language="llvm"'),
        (body("v[0] = 1 \N{MINUS SIGN} 2;"), "typographic"),
        ("#include <math.h>", "built in"),
        ("#include <stdio.h>", "printf is built in"),
        ("#include <stdlib.h>", "host programs"),
        (body("atomic_min(v, 1.5f);"), "integers.*atomic_float"),
        (body("atomic_add(v, 1);", "global double* v"), "integers.*atomic_float"),
        (body("v[0] = abs(v[1]);"), "fabs"),
        (body("v[0] = pow(v[n[0]], 1.5);"), "1.5f a float"),
        (body("v[0] = sqrt(n[0]);"), r"cast with \(float\)"),
        (body("n[0] = min(get_local_id(0), n[1]);"), "size_t"),
        (body("v[0] = max(v[0], 0);"), "^cast the arguments to one type$"),
        (body("v[0][1] = 2;"), "a buffer has one index"),
        (body("float t = 1; v[0] = t[0];"), "without an index"),
        (body("v[0] = v[1] % 2;"), "fmod"),
        (body("v[0] = local_sum; // int local = 0;"), "^$"),
        (body("global half* p = (global half*)v v;"), "^$"),
        (body('printf("threadIdx") 1;'), "^$"),
        (body("v[0] = v[1] & 2;"), "^$"),
    ],
)
def test_opencl(source, hint):
    assert re.search(hint, first_error(source).hint)


@pytest.mark.parametrize(
    ("source", "line", "hint"),
    [
        (ir("%b = fneg float %a\nafter:\nret void"), 3, "before `after:` must end"),
        (ir("%b = fneg float %a"), 3, "last block must end"),
        (ir("%at = alloca float\n%b = fneg float %at\nret void"), 3, "%at is an address"),
        (ir("store float %a, ptr %p\nret void"), 2, r"write addrspace\(1\)"),
        (ir("%a = fneg float %a\nret void"), 2, "a new name"),
        (ir("%b = fmul float %a, 2.5f\nret void"), 2, "write 2.5$"),
        (ir("\N{NO-BREAK SPACE}ret void"), 2, "U.00A0"),
        (ir("// nothing\nret void"), 2, "starts with `;`"),
        ("// a kernel\n" + ir("ret void"), 1, "starts with `;`"),
        (ir("%b = fmul float %a, 3\nret void"), 2, "write 3.0"),
        (ir("%b = mul i32 1, 3.0\nret void"), 2, "no point"),
        (ir("%b = sdiv float %a, %a\nret void"), 2, "write fdiv"),
        (ir("%b = fadd i32 1, 2\nret void"), 2, "write add"),
        (
            ir("br i1 %c, label %x, label %y\nx:\n%b = fneg float %a\nbr label %y\ny:\nstore float %b, ptr addrspace(1) %p\nret void"),
            7,
            "some path reaches this line",
        ),
        (ir("%b = fnag float %a\nret void"), 2, "^$"),
        (ir("store ptr 0, ptr addrspace(1) %p\nret void"), 2, "^$"),
    ],
)  # fmt: skip
def test_llvm_ir(source, line, hint):
    error = first_error(source, "llvm")
    assert error.line == line
    assert re.search(hint, error.hint)


@pytest.mark.parametrize("type", ["float", "half"])
def test_the_constant_that_is_offered_is_the_nearest(type):
    source = ir(f"store {type} 0.3, ptr addrspace(1) %p\nret void")
    exact = first_error(source, "llvm").hint.split()[-1]
    out = np.zeros(1, "f4" if type == "float" else "f2")
    clnb.compile(source.replace("0.3", exact).replace(", i1 %c", ""), language="llvm").k(out, 0)
    assert out[0] == out.dtype.type(0.3)
