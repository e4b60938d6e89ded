"""Bad IR gets an error with the place and the cause, and never ends the process."""

import llvmlite.binding
import pytest

import clnb


def kernel(body, top="", parameters="ptr addrspace(1) %p"):
    """`top` is line 1, and `body` starts on line 3."""
    return f"{top}\ndefine spir_kernel void @k({parameters}) {{\n{body}\nret void\n}}"


def stored(value, top="", type="i32"):
    return kernel(f"%v = {value}\nstore {type} %v, ptr addrspace(1) %p", top)


FETCH = "_Z11read_imagef14ocl_image2d_roDv2_i"
IMAGE = 'target("spirv.Image", void, 1, 0, 0, 0, 0, 0, 0)'
BAD = [
    (kernel("%v = frobnicate i32 1"), 3, "expected instruction opcode"),
    (stored("add i32 %nothing, 1"), 3, "undefined value '%nothing'"),
    (kernel("%a = add i32 %b, 1\n%b = add i32 1, 1"), 3, "does not dominate"),
    (kernel("")[:-3], 4, "expected"),
    ("kernel void k() {}", 1, "expected top-level entity"),
    (kernel("", 'target triple = "nvptx64-nvidia-cuda"'), 1, "nvptx64"),
    (kernel("", 'target datalayout = "E-p:32:32"'), 1, "big-endian"),
    (kernel("", 'target datalayout = "e-i64:32"'), 1, "another alignment"),
    (kernel("", "@deep = global " + "[1 x " * 5000), 1, "nest more than 200"),
    (stored("va_arg ptr null, i32"), 3, "'va_arg' is not supported"),
    (stored("atomicrmw uinc_wrap ptr addrspace(1) %p, i32 1 monotonic"), 3, "uinc_wrap"),
    (stored('call i32 asm "nop", "=r"()'), 3, "inline assembly"),
    (stored("call addrspace(1) i32 %p()"), 3, "through a pointer"),
    (stored("call i64 @llvm.readcyclecounter()", type="i64"), 3, "llvm.readcyclecounter"),
    (stored("call i32 @f()", "declare i32 @f()"), 3, "'f' is declared but never defined"),
    (stored("load volatile fp128, ptr addrspace(1) %p", type="fp128"), 3, "fp128"),
    (stored("load volatile i2000, ptr addrspace(1) %p", type="i2000"), 3, "i2000"),
    (stored("load i32, ptr @g", "@g = global i32 0"), 3, "writable"),
    (kernel("call spir_kernel void @k(ptr addrspace(1) %p)"), 3, "does not permit calls"),
    (kernel("", parameters="ptr %p"), 2, "global, constant or local"),
    (kernel("", parameters="ptr byval([999999999 x i8]) %s"), 2, "over the limit of 16,384"),
    (kernel("load volatile [99999999 x i8], ptr addrspace(1) %p"), 3, "65,536 scalars"),
    (stored("load i32, ptr addrspace(3) @g", "@g = addrspace(3) global i32 4"), 3, "initialized"),
    (kernel("call void @isless(float 1.0)", "declare void @isless(float)"), 3, "isless"),
    (kernel("").replace("@k", "@0"), 2, "needs a name"),
    (kernel("", parameters="i7 %n"), 2, "no counterpart"),
    (kernel("", parameters="<5 x ptr> %n"), 2, "no counterpart"),
    (kernel("", parameters="bfloat %n"), 2, "bfloat"),
    (
        stored("call float @get_global_id(i32 0)", "declare float @get_global_id(i32)", "float"),
        3,
        "get_global_id",
    ),
    (
        stored("call i32 @_Z3maxii(float 1.0, i32 2)", "declare i32 @_Z3maxii(float, i32)"),
        3,
        "max",
    ),
    (
        stored(
            "call i32 @_Z10atomic_addPU3AS1Vii(i32 1, i32 2)",
            "declare i32 @_Z10atomic_addPU3AS1Vii(i32, i32)",
        ),
        3,
        "atomic_add",
    ),
    (
        kernel(
            f"call <4 x float> @{FETCH}(ptr addrspace(1) %p, <2 x i32> zeroinitializer)\n"
            "store i32 1, ptr addrspace(1) %p",
            f"declare <4 x float> @{FETCH}(ptr addrspace(1), <2 x i32>)",
        ),
        4,
        "image",
    ),
    (
        stored(
            "call i32 @get_image_width(ptr addrspace(1) %p)",
            "declare i32 @get_image_width(ptr addrspace(1))",
        ),
        3,
        "image",
    ),
    (
        kernel(
            f"call void @write_imagef({IMAGE} %p, <2 x i32> poison, <4 x float> poison)",
            f"declare void @write_imagef({IMAGE}, <2 x i32>, <4 x float>)",
            f"{IMAGE} %p",
        ),
        3,
        "read_only",
    ),
    (
        kernel(
            f"%v = call <4 x float> @read_imagef({IMAGE} %i, i32 1)\n"
            "store <4 x float> %v, ptr addrspace(1) %p",
            f"declare <4 x float> @read_imagef({IMAGE}, i32)",
            f"{IMAGE} %i, ptr addrspace(1) %p",
        ),
        3,
        "coordinates",
    ),
    (
        stored(
            "load i32, ptr addrspace(7) @__spirv_BuiltInFragCoord",
            "@__spirv_BuiltInFragCoord = external addrspace(7) global i32",
        ),
        3,
        "FragCoord",
    ),
    (
        kernel(
            "store i32 1, ptr addrspace(7) @__spirv_BuiltInWorkDim",
            "@__spirv_BuiltInWorkDim = external addrspace(7) global i32",
        ),
        3,
        "can only be loaded",
    ),
]


@pytest.mark.parametrize(("source", "line", "cause"), BAD, ids=[each[2] for each in BAD])
def test_refusal(source, line, cause):
    with pytest.raises(clnb.CompileError) as caught:
        clnb.compile(source, language="llvm")
    first = caught.value.diagnostics[0]
    assert cause in first.message
    assert (first.file, first.line) == ("<source>", line)


def test_damaged_bitcode(tmp_path):
    whole = llvmlite.binding.parse_assembly(stored("add i32 1, 2")).as_bitcode()
    for data in (b"", b"define void @k()", whole[: len(whole) // 2]):
        (tmp_path / "k.bc").write_bytes(data)
        with pytest.raises(clnb.CompileError, match=r"k\.bc: error: \w"):
            clnb.compile(tmp_path / "k.bc")
