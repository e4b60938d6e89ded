"""Note the accesses to images that OpenCL leaves undefined: outside, or as the wrong type."""

from __future__ import annotations

from collections.abc import Sequence

from clnb.interface.checks import Category, Site
from clnb.interface.images import NORMALIZED_BIT, sampler_addressing, sampler_filter
from clnb.ir.builder import Builder
from clnb.ir.ops import Op
from clnb.ir.types import F32, I32
from clnb.ir.values import NULL, TRUE, Instruction, Root, Value, float_constant
from clnb.passes.analysis.pointers import PointerAnalysis
from clnb.passes.instrument.state import CheckState

_EXTENTS = ("width", "height", "depth")


def check_image_access(
    build: Builder, state: CheckState, pointers: PointerAnalysis, access: Instruction
) -> None:
    handle, sampler, *coordinates = access.operands
    action = "read" if access.op is Op.IMAGE_READ else "write"

    def is_chosen(value: Value, root: Root) -> Value:
        return TRUE if value is root else build.compare("eq", value, root)

    for root in pointers.roots(handle):
        assert root.ordinal is not None
        image, is_it = state.context.kernel.args[root.ordinal].image, is_chosen(handle, root)
        assert image
        if access.detail != dict(state.variant.image_formats)[root.ordinal].element:
            site = Site("texel_type", access.location, action, root.name, "global", root.ordinal)
            state.note(build, Category.BOUNDS, is_it, state.number(site))
            continue
        site = Site("image", access.location, action, root.name, "global", root.ordinal)
        names = [*_EXTENTS[: image.dim], *(["array_size"] if image.arrayed else [])]
        sizes = [build.emit(Op.IMAGE_QUERY, I32, [root], name) for name in names]
        if action == "write" or sampler is NULL:
            _note_outside(build, state, site, is_it, coordinates[: len(sizes)], sizes)
            continue
        for each in pointers.roots(sampler):
            masks = dict(state.variant.sampler_masks)
            mask = each.sampler_mask if each.ordinal is None else masks[each.ordinal]
            if sampler_addressing(mask) == "none":  # even so, a sampler clamps the layer
                pairs = zip(coordinates, sizes[: image.dim], strict=False)
                texel = [_texel_index(build, x, size, mask) for x, size in pairs]
                is_both = build.bit_and(is_it, is_chosen(sampler, each))
                _note_outside(build, state, site, is_both, texel, sizes[: image.dim])


def _note_outside(
    build: Builder,
    state: CheckState,
    site: Site,
    is_made: Value,
    texel: Sequence[Value],
    sizes: Sequence[Value],
) -> None:
    inside = [build.compare("ult", *pair) for pair in zip(texel, sizes, strict=True)]
    is_faulty = build.bit_and(is_made, build.invert(build.all_of(inside)))
    state.note(build, Category.BOUNDS, is_faulty, state.number(site), *texel)


def _texel_index(build: Builder, x: Value, size: Value, mask: int) -> Value:
    if x.type is I32:
        return x
    extent = build.emit(Op.STOF, F32, [size])
    if mask & NORMALIZED_BIT:
        x = build.emit(Op.FMUL, F32, (x, extent))
    # NMax and NMin send a NaN to the low end, and keep the conversion defined.
    limited = build.glsl("NMax", x, float_constant(F32, -(2.0**30)))
    limited = build.glsl("NMin", limited, float_constant(F32, 2.0**30))
    index = build.emit(Op.FTOS, I32, [build.glsl("Floor", limited)])
    if sampler_filter(mask) == "linear":  # the far edge is as much inside as the near one
        return build.select(build.compare_floats("oeq", x, extent), build.sub(size, 1), index)
    return index
