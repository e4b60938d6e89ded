"""Reads, writes and queries of images, and literal samplers."""

from __future__ import annotations

from clnb.errors import compile_error
from clnb.frontend.builtins.entry import BuiltIn
from clnb.frontend.importer.call import Call
from clnb.interface.images import NORMALIZED_BIT, mixes_modes, sampler_addressing
from clnb.ir.ops import Op
from clnb.ir.types import F32, I32, VOID, vector
from clnb.ir.values import NULL, Constant, Root, RootKind, Value, i32

_ELEMENTS = {"f": "float", "h": "float", "i": "int", "ui": "uint"}


def _sampler(call: Call, mask: Value) -> Value:
    if not isinstance(mask, Constant):
        raise compile_error("a sampler must be a constant or a kernel argument")
    if mixes_modes(mask.bits):
        raise compile_error("a sampler takes one CLK_ADDRESS mode and one CLK_FILTER mode")
    if "repeat" in sampler_addressing(mask.bits) and not mask.bits & NORMALIZED_BIT:
        hint = "add CLK_NORMALIZED_COORDS_TRUE"
        raise compile_error("a sampler that repeats needs normalized coordinates", hint=hint)
    bits = mask.bits & 0x3F
    return call.module.shared_root(
        Root(RootKind.SAMPLER, f"sampler_{bits}", "constant", sampler_mask=bits)
    )


def _literal_sampler(call: Call) -> list[Value]:
    return [_sampler(call, call.scalar(0))]


def _read(call: Call, suffix: str) -> list[Value]:
    build, element = call.build, _ELEMENTS[suffix]
    if len(call.args) > 3:
        raise compile_error("images with mipmaps are not supported")
    sampler = call.scalar(1) if len(call.args) == 3 else NULL
    if sampler.type.is_int:  # as SPIR 1.2 passes it
        sampler = _sampler(call, sampler)
    type = vector(F32 if element == "float" else I32, 4)
    operands = (call.scalar(0), sampler, *call.args[-1])
    texel = build.unpack(build.emit(Op.IMAGE_READ, type, operands, element))
    if suffix == "h":
        return [build.emit(Op.FCONVERT, call.result.scalar, (each,)) for each in texel]
    return texel


def _write(call: Call, suffix: str) -> None:
    if len(call.args) > 3:
        raise compile_error("images with mipmaps are not supported")
    build, ([image], coordinates, texel) = call.build, call.args
    if suffix == "h":
        texel = [build.emit(Op.FCONVERT, F32, (each,)) for each in texel]
    build.emit(Op.IMAGE_WRITE, VOID, (image, build.pack(texel), *coordinates), _ELEMENTS[suffix])


def _query(call: Call, name: str) -> list[Value]:
    def ask(name: str) -> Value:
        return call.build.emit(Op.IMAGE_QUERY, I32, call.args[0], name)

    if name != "dim":
        return [call.build.resize(ask(name), call.result.scalar)]
    plane = [ask("width"), ask("height")]
    return plane if call.result.count == 2 else [*plane, ask("depth"), i32(0)]


BUILT_INS = (
    BuiltIn("__translate_sampler_initializer", "i>p", _literal_sampler),
    BuiltIn("read_image(f|h|i|ui)", "p[pi]?a.*>N", _read),
    BuiltIn("write_image(f|h|i|ui)", "p[iI].*N>v", _write),
    BuiltIn(
        "get_image_(width|height|depth|array_size|dim|channel_order|channel_data_type)",
        "p>[iI]",
        _query,
    ),
)
