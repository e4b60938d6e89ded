"""Every spelling of an image and a sampler reaches the same classifier."""

import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import clnb

SHIFT = """
{types}
declare <4 x {llvm}> @{read}({source}, {sampler}, <2 x i32>)
declare void @{write}({target}, <2 x i32>, <4 x {llvm}>)
declare <2 x i32> @size({target})
declare i32 @_Z13get_global_idj(i32)
define spir_kernel void @shift({source} %from, {target} %to, {sampler} %how) {attached} {{
  %x = call i32 @_Z13get_global_idj(i32 0)
  %y = call i32 @_Z13get_global_idj(i32 1)
  %half = insertelement <2 x i32> poison, i32 %x, i32 0
  %here = insertelement <2 x i32> %half, i32 %y, i32 1
  %right = add <2 x i32> %here, <i32 1, i32 0>
  %texel = call <4 x {llvm}> @{read}({source} %from, {sampler} %how, <2 x i32> %right)
  call void @{write}({target} %to, <2 x i32> %here, <4 x {llvm}> %texel)
  ret void
}}
!0 = !{{!"picture", !"picture", !"mode"}}
!1 = !{{!"image2d_t", !"image2d_t", !"sampler_t"}}
!2 = !{{!"read_only", !"write_only", !"none"}}
"""
ELEMENTS = {"float": ("float", "f", "f"), "int": ("i32", "i", "i"), "uint": ("i32", "ui", "j")}
PLAIN = ("ptr addrspace(1)", "ptr addrspace(1)", "ptr addrspace(2)")


def structs(source, target, sampler="opencl.sampler_t"):
    return f"%{source} addrspace(1)*", f"%{target} addrspace(1)*", f"%{sampler} addrspace(2)*"


def targets(scalar, source, target):
    images = (f'target("spirv.Image", {scalar}, 1, 0, 0, 0, {each})' for each in (source, target))
    return *images, 'target("spirv.Sampler")'


SPELLINGS = {
    "target types": (targets("void", "0, 0, 0", "0, 0, 1"), {}),
    "specialised target types": (targets("float", "1, 0, 0, 0", "2, 0, 1, 0"), {}),
    "structs": (structs("opencl.image2d_ro_t", "opencl.image2d_wo_t"), {"mangled": None}),
    **{
        f".{element}": (
            structs(f"opencl.image2d_ro_t.{element}.sampled", f"opencl.image2d_wo_t.{element}"),
            {"element": element},
        )
        for element in ELEMENTS
    },
    "translator structs": (
        structs(*(f"spirv.Image._void_1_0_0_0_0_0_{n}" for n in "01"), "spirv.Sampler"),
        {"mangled": None},
    ),
    "SPIR 1.2": (
        (*structs("opencl.image2d_t", "opencl.image2d_t")[:2], "i32"),
        {"mangled": ("11ocl_image2d",) * 2},
    ),
    "base types": (
        PLAIN,
        {
            "attached": "!kernel_arg_type !0 !kernel_arg_base_type !1 !kernel_arg_access_qual !2",
            "mangled": None,
        },
    ),
    "types alone": (
        PLAIN,
        {"attached": "!kernel_arg_type !1 !kernel_arg_access_qual !2", "mangled": None},
    ),
    "typedefs and calls": (PLAIN, {"attached": "!kernel_arg_type !0 !kernel_arg_access_qual !2"}),
    "calls alone": (PLAIN, {}),
}


def opaque_structs(spellings):
    names = dict.fromkeys(re.findall(r"%[\w.]+", " ".join(spellings)))
    return "\n".join(f"{name} = type opaque" for name in names)


def shift(spelling, element="float", attached="", mangled=("14ocl_image2d_ro", "14ocl_image2d_wo")):
    llvm, suffix, letter = ELEMENTS[element]
    read, write = f"read_image{suffix}", f"write_image{suffix}"
    if mangled:
        read = f"_Z{len(read)}{read}{mangled[0]}11ocl_samplerDv2_i"
        write = f"_Z{len(write)}{write}{mangled[1]}Dv2_iDv4_{letter}"
    (source, target, sampler), types = spelling, opaque_structs(spelling)
    return SHIFT.format_map(locals())


@pytest.mark.parametrize("name", SPELLINGS)
def test_spelling(name):
    spelling, options = SPELLINGS[name]
    kernel = clnb.compile(shift(spelling, **options), language="llvm").shift
    assert [(arg.kind, arg.base_type_name, arg.access_qualifier) for arg in kernel.args] == [
        ("ro_image", "image2d_t", "read_only"),
        ("wo_image", "image2d_t", "write_only"),
        ("sampler", "sampler_t", "none"),
    ]
    element = options.get("element", "float")
    assert kernel.args[0].image.element == element
    source = np.arange(60).reshape(3, 5, 4).astype(f"{element}32")
    target = np.zeros_like(source)
    kernel(source, target, clnb.Sampler(), global_size=(5, 3))
    assert_array_equal(target, source[:, [1, 2, 3, 4, 4]])


def test_every_shape_and_access():
    shapes = {  # Dim and Arrayed in SPIR-V; dim, arrayed and buffer in ArgInfo
        "1d": (0, 0, (1, False, False)),
        "1d_array": (0, 1, (1, True, False)),
        "1d_buffer": (5, 0, (1, False, True)),
        "2d": (1, 0, (2, False, False)),
        "2d_array": (1, 1, (2, True, False)),
        "3d": (2, 0, (3, False, False)),
    }
    spelt, expected = [], []
    for shape, (dim, arrayed, info) in shapes.items():
        for number, access in enumerate(("read_only", "write_only", "read_write")):
            short = "".join(word[0] for word in access.split("_"))
            spelt += [
                f"%opencl.image{shape}_{short}_t addrspace(1)*",
                f"%opencl.image{shape}_{short}_t.uint addrspace(1)*",
                f"%spirv.Image._void_{dim}_0_{arrayed}_0_0_0_{number} addrspace(1)*",
                f'target("spirv.Image", void, {dim}, 0, {arrayed}, 0, 0, 0, {number})',
            ]
            expected += [(*info, number == 0, access)] * 4
    source = f"{opaque_structs(spelt)} define spir_kernel void @k({', '.join(spelt)}) {{ret void}}"
    assert [
        (
            arg.image.dim,
            arg.image.arrayed,
            arg.image.buffer,
            arg.image.sampled,
            arg.access_qualifier,
        )
        for arg in clnb.compile(source, language="llvm").k.args
    ] == expected


@pytest.mark.parametrize(
    ("type", "literal"),
    [
        ("i32", "add i32 20, 0"),
        ("ptr addrspace(2)", "call ptr addrspace(2) @__translate_sampler_initializer(i32 20)"),
    ],
)
def test_literal_samplers(type, literal):
    source = shift((*PLAIN[:2], type)).replace(f", {type} %how)  {{", f") {{\n%how = {literal}")
    source += "declare ptr addrspace(2) @__translate_sampler_initializer(i32)"
    program = clnb.compile(source, language="llvm")
    assert [row.mask for row in program.descriptor_map if row.entry == "sampler"] == [20]
    pixels, target = np.ones((3, 5, 4), "f4"), np.full((3, 5, 4), 9, "f4")
    program.shift(pixels, target, global_size=(5, 3))
    assert_array_equal(target, pixels * (np.arange(5) < 4)[:, None])  # the border is black


@pytest.mark.parametrize(
    ("type", "cause"),
    [
        ('target("spirv.Image", void, 1, 1, 0, 0, 0, 0, 0)', "depth images"),
        ("%opencl.image2d_msaa_ro_t addrspace(1)*", "multisample images"),
        ("%opencl.pipe_ro_t addrspace(1)*", "pipes"),
    ],
)
def test_refused_types(type, cause):
    source = f"{opaque_structs([type])}\ndefine spir_kernel void @k({type} %p) {{\nret void\n}}"
    with pytest.raises(clnb.CompileError, match=f":2: error: parameter 'p': {cause}"):
        clnb.compile(source, language="llvm")
