"""Kernels typed by hand: each target, each form of metadata, each spelling of a built-in."""

import llvmlite.binding
import numpy as np
import pytest
from llvmlite import ir
from numpy.testing import assert_array_equal

import clnb

SAXPY = """{target}
declare spir_func {size} @_Z13get_global_idj(i32)
define {convention} void @saxpy({pointer} %y, {pointer} %x, float %a) {attached} {{
  %i = call spir_func {size} @_Z13get_global_idj(i32 0)  ; a comment with "one quote
  %py = getelementptr float, {pointer} %y, {size} %i
  %px = getelementptr float, {pointer} %x, {size} %i
  %vy = load float, {pointer} %py
  %vx = load float, {pointer} %px
  %product = fmul float %a, %vx
  %sum = fadd float %vy, %product
  store float %sum, {pointer} %py
  ret void
}}
{nodes}
"""
OPAQUE, TYPED = "ptr addrspace(1)", "float addrspace(1)*"
LISTS = {
    "addr_space": "i32 1, i32 1, i32 0",
    "access_qual": '!"none", !"none", !"none"',
    "type": '!"real*", !"float*", !"real"',
    "base_type": '!"float*", !"float*", !"float"',
    "type_qual": '!"restrict", !"const", !""',
    "name": '!"out", !"in", !"factor"',
}


def saxpy(triple="spir", pointer=OPAQUE, convention="spir_kernel", attached="", nodes=""):
    target = f'target triple = "{triple}"' if triple else ""
    size = "i32" if triple.partition("-")[0] == "spir" else "i64"
    return SAXPY.format_map(locals())


def with_attached(kinds, **options):
    attached = " ".join(f"!kernel_arg_{kind} !{i}" for i, kind in enumerate(kinds))
    nodes = "\n".join(f"!{i} = !{{{LISTS[kind]}}}" for i, kind in enumerate(kinds))
    return saxpy(attached=attached, nodes=nodes, **options)


def run_saxpy(source):
    kernel = clnb.compile(source, language="llvm")["saxpy"]
    x, y = np.arange(70, dtype="f4"), np.ones(70, "f4")
    kernel(y, x, 3, global_size=70)
    assert_array_equal(y, 1 + 3 * x)
    return kernel


def described(kernel, *fields):
    return [tuple(getattr(arg, field) for field in fields) for arg in kernel.args]


@pytest.mark.parametrize("triple", ["spir-unknown-unknown", "spir64", ""])
@pytest.mark.parametrize(("pointer", "name"), [(OPAQUE, "void*"), (TYPED, "float*")])
def test_without_metadata(triple, pointer, name):
    kernel = run_saxpy(saxpy(triple, pointer))
    assert described(kernel, "name", "type_name") == [("y", name), ("x", name), ("a", "float")]
    assert kernel.args[0].size == (4 if triple.startswith("spir-") else 8)


def test_attached_metadata():
    kernel = run_saxpy(with_attached(LISTS))
    assert described(kernel, "name", "type_name", "base_type_name", "type_qualifier") == [
        ("out", "real*", "float*", "restrict"),
        ("in", "float*", "float*", "const"),
        ("factor", "real", "float", ""),
    ]
    with pytest.raises(clnb.ArgumentError, match="float32"):
        kernel(np.zeros(4, "i4"), np.zeros(4, "f4"), 1)


@pytest.mark.parametrize(("pointer", "dtype"), [(OPAQUE, None), (TYPED, np.float32)])
def test_metadata_without_base_types(pointer, dtype):
    kernel = run_saxpy(with_attached(["type", "access_qual"], pointer=pointer))
    assert described(kernel, "type_name") == [("real*",), ("float*",), ("real",)]
    assert [arg.dtype and arg.dtype.type for arg in kernel.args] == [dtype, np.float32, np.float32]


@pytest.mark.parametrize("convention", ["spir_kernel", ""])
def test_the_old_list_of_kernels(convention):
    nodes = [f'!{i} = !{{!"kernel_arg_{k}", {v}}}' for i, (k, v) in enumerate(LISTS.items())]
    nodes += [
        '!6 = !{!"reqd_work_group_size", i32 10, i32 1, i32 1}',
        f"!7 = !{{void ({TYPED}, {TYPED}, float)* @saxpy, !0, !1, !2, !3, !4, !5, !6}}",
        "!opencl.kernels = !{!7}",
    ]
    kernel = run_saxpy(saxpy("spir64", TYPED, convention, nodes="\n".join(nodes)))
    assert described(kernel, "name", "base_type_name")[2] == ("factor", "float")
    with pytest.raises(clnb.ArgumentError, match="10"):
        kernel(np.zeros(70, "f4"), np.zeros(70, "f4"), 1, local_size=7)


def test_files(tmp_path):
    (tmp_path / "k.ll").write_bytes(("\ufeff" + saxpy()).replace("\n", "\r\n").encode())
    run_saxpy(tmp_path / "k.ll")
    bitcode = llvmlite.binding.parse_assembly(with_attached(LISTS)).as_bitcode()
    (tmp_path / "k.bc").write_bytes(bitcode)
    assert run_saxpy(tmp_path / "k.bc").args[2].name == "factor"


def test_a_module_built_with_llvmlite():
    module, real, size = ir.Module("built"), ir.FloatType(), ir.IntType(64)
    pointer = ir.PointerType(real, addrspace=1)
    global_id = ir.Function(module, ir.FunctionType(size, [ir.IntType(32)]), "_Z13get_global_idj")
    kernel = ir.Function(module, ir.FunctionType(ir.VoidType(), [pointer, pointer, real]), "saxpy")
    kernel.calling_convention = "spir_kernel"
    build = ir.IRBuilder(kernel.append_basic_block())
    index = build.call(global_id, [ir.IntType(32)(0)])
    y, x = (build.gep(each, [index]) for each in kernel.args[:2])
    build.store(build.fadd(build.load(y), build.fmul(kernel.args[2], build.load(x))), y)
    build.ret_void()
    args = run_saxpy(str(module)).args
    assert [(arg.name, arg.type_name) for arg in args[1:]] == [
        ("arg1", "float*"),
        ("arg2", "float"),
    ]


def test_by_value_types_without_metadata():
    kernel = clnb.compile(
        """%pair = type { i8, <2 x float> }
        define spir_kernel void @k(ptr addrspace(1) %out, i16 %0, ptr byval(%pair) %p,
                                   <3 x i32> %v, {i8, i32} %s, ptr addrspace(3) %scratch) {
          %a = sext i16 %0 to i32
          %at = getelementptr %pair, ptr %p, i32 0, i32 1, i32 1
          %real = load float, ptr %at
          %b = fptosi float %real to i32
          %c = extractelement <3 x i32> %v, i32 2
          %d = extractvalue {i8, i32} %s, 1
          %ab = mul i32 %a, %b
          %cd = mul i32 %c, %d
          %all = add i32 %ab, %cd
          store volatile i32 %all, ptr addrspace(3) %scratch
          %back = load volatile i32, ptr addrspace(3) %scratch
          store i32 %back, ptr addrspace(1) %out
          ret void
        }""",
        language="llvm",
    ).k
    out = np.zeros(1, "i4")
    pair, other = {"f0": 1, "f1": (2, 5)}, {"f0": 1, "f1": 100}
    kernel(out, -3, pair, (7, 8, 9), other, clnb.Local(4), global_size=1)
    assert out[0] == -3 * 5 + 9 * 100


@pytest.mark.parametrize(("space", "size"), [(2, "i32"), (5, "i32"), (7, "i64"), (1, "i64")])
def test_built_in_variables(space, size):
    vector, pointer = f"<3 x {size}>", f"ptr addrspace({space})"
    program = clnb.compile(
        f"""target triple = "{"spir" if size == "i32" else "spir64"}"
        @__spirv_BuiltInGlobalInvocationId = external addrspace({space}) constant {vector}
        @__spirv_BuiltInWorkgroupId = external addrspace({space}) global {vector}
        @__spirv_BuiltInLocalInvocationId = external addrspace({space}) constant {vector}
        @__spirv_BuiltInGlobalLinearId = external addrspace({space}) constant {size}
        define spir_kernel void @k(ptr addrspace(1) %out, i32 %axis) {{
          %ids = load {vector}, {pointer} @__spirv_BuiltInGlobalInvocationId
          %group = load {size}, {pointer} getelementptr ({vector},
                                          {pointer} @__spirv_BuiltInWorkgroupId, i32 0, i32 1)
          %at = getelementptr {size}, {pointer} @__spirv_BuiltInLocalInvocationId, i32 %axis
          %local = load {size}, {pointer} %at
          %three = insertelement {vector} %ids, {size} %group, i32 2
          %wide = shufflevector {vector} %three, {vector} poison,
                                <4 x i32> <i32 0, i32 1, i32 2, i32 poison>
          %all = insertelement <4 x {size}> %wide, {size} %local, i32 3
          %i = load {size}, {pointer} @__spirv_BuiltInGlobalLinearId
          %to = getelementptr <4 x {size}>, ptr addrspace(1) %out, {size} %i
          store <4 x {size}> %all, ptr addrspace(1) %to
          ret void
        }}""",
        language="llvm",
    )
    out = np.full((6, 4, 4), -1, f"int{size[1:]}")
    program.k(out, 1, global_size=(4, 6), local_size=(2, 3))
    y, x = np.indices((6, 4))
    assert_array_equal(out, np.stack([x, y, y // 3, y % 3], -1))
    rows = [row for row in program.storage_classes if row.role == "built-in"]
    assert len(rows) >= 3
    assert "Input" in {row.vulkan_class for row in rows}
    assert "OpVariable %Input_ptr_uint3 Input" in program.disassembly


def test_a_module_without_kernels_warns():
    program = clnb.compile(saxpy(convention=""), language="llvm")
    assert not program.kernels
    assert "spir_kernel" in program.log
