"""IR as people generate it: llvmlite's modules, bitcode in memory, and other tools' names."""

import math

import llvmlite.binding as llvm
import numpy as np
import pytest
from llvmlite import ir

import clnb


def sine_module():
    module, real = ir.Module("waves"), ir.FloatType()
    sine = ir.Function(module, ir.FunctionType(real, [real]), "sinf")
    kernel = ir.Function(module, ir.FunctionType(ir.VoidType(), [real.as_pointer(1)]), "wave")
    kernel.calling_convention = "spir_kernel"
    build = ir.IRBuilder(kernel.append_basic_block())
    build.store(build.call(sine, [build.load(kernel.args[0])]), kernel.args[0])
    build.ret_void()
    return module


@pytest.mark.parametrize(
    "convert",
    [
        lambda module: module,
        lambda module: llvm.parse_assembly(str(module)),
        lambda module: llvm.parse_assembly(str(module)).as_bitcode(),
    ],
)
def test_a_module_or_its_bitcode_is_a_source(convert):
    x = np.float32([1])
    clnb.compile(convert(sine_module())).wave(x)
    assert x[0] == pytest.approx(math.sin(1))


def test_other_bytes_are_refused():
    with pytest.raises(clnb.ArgumentError, match="LLVM bitcode; it got a bytes"):
        clnb.compile(b"kernel void k() {}")
    with pytest.raises(clnb.CompileError):
        clnb.compile(llvm.parse_assembly(str(sine_module())).as_bitcode()[:200])


DTYPES = {"float": np.float32, "double": np.float64, "i32": np.int32, "i64": np.int64}
DTYPES |= {"i16": np.int16, "<2 x float>": np.float32}
P = "ptr addrspace(1) %data"
# The result's type, the callee, its arguments, the result, and what `data` then starts with.
CALLS = [
    ("float", "expf", "float 1.0", math.e, []),
    ("double", "exp", "double 1.0", math.e, []),
    ("float", "erff", "float 0.5", math.erf(0.5), []),
    ("double", "erf", "double 0.5", math.erf(0.5), []),
    ("float", "fmaxf", "float 1.0, float 3.0", 3, []),
    ("float", "fmaf", "float 2.0, float 3.0, float 1.0", 7, []),
    ("float", "nearbyintf", "float 2.5", 2, []),
    ("float", "scalbnf", "float 3.0, i32 2", 12, []),
    ("i64", "lroundf", "float -2.5", -3, []),
    ("i64", "llabs", "i64 -5", 5, []),
    ("float", "modff", f"float 2.25, {P}", 0.25, [2]),
    ("void", "sincosf", f"float 0.0, {P}, ptr addrspace(1) %next", None, [0, 1]),
    ("ptr addrspace(1)", "memset", f"{P}, i32 0, i64 8", None, [0, 0, 7]),
    ("ptr addrspace(1)", "memmove", f"ptr addrspace(1) %next, {P}, i64 8", None, [5, 5, 6]),
    ("float", "_Z15__spirv_ocl_cosf", "float 1.0", math.cos(1), []),
    ("float", "__spirv_ocl_native_sqrt", "float 4.0", 2, []),
    ("float", "_Z18__spirv_ocl_fclampfff", "float 4.0, float 0.0, float 1.0", 1, []),
    ("i32", "_Z17__spirv_ocl_u_maxii", "i32 -1, i32 1", -1, []),
    ("i32", "_Z17__spirv_ocl_s_maxjj", "i32 -1, i32 1", 1, []),
    ("i32", "_Z22__spirv_ocl_s_upsampless", "i16 -1, i16 -2", -2, []),
    ("i32", "_Z15__spirv_ocl_clzi", "i32 1", 31, []),
    ("<2 x float>", "_Z26__spirv_ocl_vloadn_Rfloat2mPU3AS1fi", f"i64 1, {P}, i32 2", [7, 8], []),
    ("void", "__spirv_ocl_vstoren", f"<2 x float> zeroinitializer, i64 1, {P}", None, [5, 6, 0]),
    # 2049 rounds up to the half 2050, which is the upper half of the float 2.0 ** 81 * 1.0078125.
    (
        "void",
        "__spirv_ocl_vstore_half_r",
        f"float 2049.0, i64 1, {P}, i32 2",
        None,
        [2.0**81 * 1.0078125],
    ),
]


@pytest.mark.parametrize(("type", "name", "arguments", "result", "stored"), CALLS)
def test_other_names_of_built_ins(type, name, arguments, result, stored):
    types = [each.rpartition(" ")[0] for each in arguments.split(", ")]
    call = f"call {type} @{name}({arguments})"
    body = call if result is None else f"%r = {call}\nstore {type} %r, ptr addrspace(1) %out"
    source = f"""declare {type} @{name}({", ".join(types)})
        define spir_kernel void @k(ptr addrspace(1) %out, {P}) {{
            %next = getelementptr float, {P}, i32 1
            {body}
            ret void
        }}"""
    out, data = np.zeros(2, DTYPES.get(type, np.int32)), np.float32([5, 6, 7, 8])
    clnb.compile(source, language="llvm").k(out, data)
    if result is not None:
        np.testing.assert_allclose(out[: np.size(result)], result, rtol=1e-6)
    assert data[: len(stored)].tolist() == stored


def test_a_function_that_is_reached_only_through_a_pointer_keeps_its_body():
    source = """define i32 @seven() { ret i32 7 }
        define i32 @unused() { ret i32 8 }
        define spir_kernel void @k(ptr addrspace(1) %p) {
            %slot = alloca ptr
            store ptr @seven, ptr %slot
            %callee = load ptr, ptr %slot
            %r = call i32 %callee()
            store i32 %r, ptr addrspace(1) %p
            ret void
        }"""
    assert clnb.compile(source, language="llvm").k(np.int32([0])).outputs["p"] == 7


def test_an_unknown_name_is_shown_as_it_was_written():
    source = """declare float @__spirv_ocl_wobble(float)
        define spir_kernel void @k(ptr addrspace(1) %p) {
            %r = call float @__spirv_ocl_wobble(float 1.0)
            store float %r, ptr addrspace(1) %p
            ret void
        }"""
    with pytest.raises(clnb.CompileError, match=r":3:.*'__spirv_ocl_wobble'"):
        clnb.compile(source, language="llvm")
