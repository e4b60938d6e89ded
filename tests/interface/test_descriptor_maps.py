"""The descriptor map in clspv's text form, the remap record, and clGetKernelArgInfo."""

import csv
import re

import numpy as np
import pytest

import clnb
from clnb.interface.descriptor_map import DescriptorMap

BLEND = """\
kernel void blend(uchar tag, global float4 *dst, float3 tint,
                  constant float4 *src, short n) { dst[n] = src[tag] * tint.xyzx; }
"""
BLEND_MAP = """\
kernel_decl,blend
kernel,blend,arg,dst,argOrdinal,1,descriptorSet,0,binding,0,offset,0,argKind,buffer
kernel,blend,arg,src,argOrdinal,3,descriptorSet,0,binding,1,offset,0,argKind,buffer
kernel,blend,arg,tag,argOrdinal,0,offset,0,argKind,pod_pushconstant,argSize,1
kernel,blend,arg,tint,argOrdinal,2,offset,16,argKind,pod_pushconstant,argSize,12
kernel,blend,arg,n,argOrdinal,4,offset,32,argKind,pod_pushconstant,argSize,2
"""
BLEND_UNIFORM_MAP = """\
kernel_decl,blend
kernel,blend,arg,dst,argOrdinal,1,descriptorSet,0,binding,0,offset,0,argKind,buffer
kernel,blend,arg,src,argOrdinal,3,descriptorSet,0,binding,1,offset,0,argKind,buffer_ubo
kernel,blend,arg,tag,argOrdinal,0,descriptorSet,0,binding,2,offset,0,argKind,pod_ubo,argSize,1
kernel,blend,arg,tint,argOrdinal,2,descriptorSet,0,binding,2,offset,16,argKind,pod_ubo,argSize,12
kernel,blend,arg,n,argOrdinal,4,descriptorSet,0,binding,2,offset,32,argKind,pod_ubo,argSize,2
"""
FOLD = """\
kernel void fold(global int *v, local int *tmp, global int *sum) {
  tmp[get_local_id(0)] = v[0]; barrier(CLK_LOCAL_MEM_FENCE); *sum = tmp[1]; }
kernel void copy(global int *from, global int *to, global int *spare) { *to = *from; }
"""
FOLD_MAP = """\
kernel_decl,fold
kernel,fold,arg,v,argOrdinal,0,descriptorSet,0,binding,0,offset,0,argKind,buffer
kernel,fold,arg,sum,argOrdinal,2,descriptorSet,0,binding,1,offset,0,argKind,buffer
kernel,fold,arg,tmp,argOrdinal,1,argKind,local,arrayElemSize,4,arrayNumElemSpecId,3
kernel_decl,copy
kernel,copy,arg,from,argOrdinal,0,descriptorSet,0,binding,0,offset,0,argKind,buffer
kernel,copy,arg,to,argOrdinal,1,descriptorSet,0,binding,2,offset,0,argKind,buffer
"""
PICK = """\
constant sampler_t near = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
kernel void pick(read_only image2d_t in, write_only image2d_t out, float2 at) {
  write_imagef(out, (int2)(0), read_imagef(in, near, at)); }
"""
PICK_MAP = """\
sampler,18,samplerExpr,\
"CLK_NORMALIZED_COORDS_FALSE|CLK_ADDRESS_CLAMP_TO_EDGE|CLK_FILTER_NEAREST",descriptorSet,0,\
binding,0
kernel_decl,pick
kernel,pick,arg,in,argOrdinal,0,descriptorSet,1,binding,0,offset,0,argKind,ro_image
kernel,pick,arg,out,argOrdinal,1,descriptorSet,1,binding,1,offset,0,argKind,wo_image
kernel,pick,arg,at,argOrdinal,2,offset,0,argKind,pod_pushconstant,argSize,8
"""
LOOK = """\
constant ushort steps[3] = {1, 10, 1000};
kernel void look(global uint *r, uint k) { r[get_global_id(0)] = steps[k]; }
"""
LOOK_MAP = """\
pushconstant,name,global_offset,offset,0,size,12
constant,descriptorSet,1,binding,0,kind,buffer,hexbytes,01000a00e803
kernel_decl,look
kernel,look,arg,r,argOrdinal,0,descriptorSet,0,binding,0,offset,0,argKind,buffer
kernel,look,arg,k,argOrdinal,1,offset,16,argKind,pod_pushconstant,argSize,4
"""
GROUP_SIZE = "".join(f"spec_constant,workgroup_size_{a},spec_id,{i}\n" for i, a in enumerate("xyz"))


@pytest.mark.parametrize(
    ("source", "flags", "expected"),
    [
        (BLEND, "", BLEND_MAP),
        (BLEND, "-pod-ubo -constant-args-ubo", BLEND_UNIFORM_MAP),
        (FOLD, "", FOLD_MAP),
        (PICK, "", PICK_MAP),
        (LOOK, "-module-constants-in-storage-buffer -global-offset-push-constant", LOOK_MAP),
    ],
    ids=["blend", "uniform", "fold", "pick", "look"],
)
def test_map(source, flags, expected):
    written = clnb.compile(source, flags).descriptor_map
    assert written.to_csv() == expected + GROUP_SIZE
    assert list(DescriptorMap.from_csv(expected + GROUP_SIZE)) == list(written)


def test_reading_maps_from_other_editors_and_older_tools():
    edited = "\ufeff" + PICK_MAP.replace("argKind", "argType").replace("\n", ",,\r\n") + "\r\n"
    assert DescriptorMap.from_csv(edited).to_csv() == PICK_MAP
    oldest = (
        "constant,descriptorSet,1,binding,0,hexbytes,0100\n"
        "kernel,k,arg,x,argOrdinal,1,descriptorSet,0,binding,2,offset,4\n"
    )
    constant, argument = DescriptorMap.from_csv(oldest)
    assert (constant.hexbytes, constant.kind) == ("0100", None)
    assert (argument.name, argument.binding, argument.offset, argument.kind) == ("x", 2, 4, None)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("kernel;k;arg;x", "cannot start with"),
        ("kernel,k,arg,x,argOrdinal", "cut short"),
        ("kernel,k,arg,x", "lacks 'argOrdinal'"),
        ("spec_constant,work_dim,spec_id,-1", "must be a number"),
        ("kernel,k,arg,x,argOrdinal,0,colour,red", "no field 'colour'"),
        ('sampler,18,samplerExpr,"CLK', "end of data"),
        ("kernel,k,arg,x,argOrdinal,0,offset,0,argKind,pod_push", "not a kind.*pod_ubo"),
        ("kernel,k,arg,x,argOrdinal,0,descriptorSet,0", "lacks 'binding'"),
        ("kernel,k,arg,x,argOrdinal,0,argKind,local", "lacks 'arrayElemSize'"),
        ("kernel,k,arg,x,argOrdinal,0,binding,1,binding,2", "'binding' twice"),
        ("constant,descriptorSet,0,binding,0,kind,pod,hexbytes,00", "not a kind"),
        ("constant,descriptorSet,0,binding,0,hexbytes,1.02E+15", "pairs of hexadecimal"),
    ],
)
def test_bad_maps(line, cause):
    with pytest.raises(clnb.CompileError, match=f":2: error: .*{cause}"):
        DescriptorMap.from_csv(f"kernel_decl,k\n{line}\n")


@pytest.mark.parametrize(
    "name", ["@SUM(A1)", "-x", " +x ", "\t=x", "a\rb", "a\u2028b", 'a,"b"', "a;=b", "a\\41", "é"]
)
def test_names_from_ir_stay_text(name):
    spelt = "".join(f"\\{byte:02X}" for byte in name.encode())
    ir = f'define spir_kernel void @"{spelt}"(ptr addrspace(1) %"{spelt}") {{ ret void }}'
    written = clnb.compile(ir, "-cl-kernel-arg-info", language="llvm").descriptor_map
    assert (written[1].kernel, written[1].name) == (name, name)
    lines = written.to_csv().splitlines()
    assert len(lines) == len(written)
    for delimiter in ",;":
        cells = [cell for row in csv.reader(lines, delimiter=delimiter) for cell in row]
        assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)
    assert list(DescriptorMap.from_csv(written.to_csv())) == list(written)


def remap_in_ir(text):
    nodes = dict(re.findall(r"^(!\d+) = !\{(.*)\}$", text, re.MULTILINE))
    (record,) = re.findall(r"!kernel_arg_map (!\d+)", text)
    return [re.sub(r'i32 |[!",]', "", nodes[row]) for row in nodes[record].split(", ")]


def test_the_remap_record_is_in_the_ir_which_compiles_again():
    text = clnb.compile(BLEND).llvm_ir
    assert remap_in_ir(text) == [
        "dst 1 0 0 0 buffer",
        "src 3 1 0 0 buffer",
        "tag 0 2 0 1 pod_pushconstant",
        "tint 2 2 16 12 pod_pushconstant",
        "n 4 2 32 2 pod_pushconstant",
    ]
    again = clnb.compile(text, "-pod-ubo -constant-args-ubo", language="llvm")
    assert again.descriptor_map.to_csv() == BLEND_UNIFORM_MAP + GROUP_SIZE
    assert remap_in_ir(again.llvm_ir)[-1] == "n 4 2 32 2 pod_ubo"
    out = np.zeros((2, 4), "f4")
    again.blend(1, out, (2, 3, 4), np.arange(8, dtype="f4").reshape(2, 4), 1, global_size=1)
    assert out.tolist() == [[0, 0, 0, 0], [8, 15, 24, 14]]


def test_arg_info(tmp_path):
    program = clnb.compile(
        """typedef image2d_t pic;
        kernel void k(global const volatile unsigned int * restrict a, constant float4* b,
                      local char* c, pic d, write_only image3d_t e, sampler_t f, const long g) {}""",
        "-cl-kernel-arg-info",
    )
    (tmp_path / "k.spv").write_bytes(program.spirv)
    for kernel in (program.k, clnb.load(tmp_path / "k.spv").k):
        assert [[kernel.arg_info(i, q) for q in range(0x1196, 0x119B)] for i in range(7)] == [
            [0x119B, 0x11A3, "uint*", 7, "a"],
            [0x119D, 0x11A3, "float4*", 1, "b"],
            [0x119C, 0x11A3, "char*", 0, "c"],
            [0x119B, 0x11A0, "pic", 0, "d"],
            [0x119B, 0x11A1, "image3d_t", 0, "e"],
            [0x119E, 0x11A3, "sampler_t", 0, "f"],
            [0x119E, 0x11A3, "long", 0, "g"],
        ]
    assert program.k.arg_info(1, "CL_KERNEL_ARG_NAME") == program.k.arg_info(1, "name") == "b"
    for index, query in ((7, "name"), (-1, "name"), (0, 0x119B), (0, "colour"), (0, [])):
        with pytest.raises(clnb.ArgumentError):
            program.k.arg_info(index, query)
