"""Run a module that is already built, for the launches that it can serve as it is."""

from __future__ import annotations

from clnb.interface.images import NORMALIZED_BIT, sampler_filter
from clnb.interface.records import KernelInterface, ProgramInterface
from clnb.interface.variants import Executable, NeedsRangeConstants, Variant


def why_not_plain(
    program: ProgramInterface, kernel: KernelInterface, variant: Variant
) -> str | None:
    """What this launch has that a module in clspv's interface cannot be told of."""
    args = kernel.args
    if variant.nulls:
        return f"a null pointer for '{args[variant.nulls[0]].name}'"
    if variant.by_address:
        return f"an array for '{args[variant.by_address[0]].name}' that is too large for a binding"
    if variant.is_wide:
        return "arrays of 2 GiB or more"
    for pair in variant.aliases:
        if any(args[each].written for pair in variant.aliases for each in pair):
            return f"one array for both '{args[pair[1]].name}' and '{args[pair[0]].name}'"
    if variant.is_split and not kernel.allows_partial_groups:
        return "more work-groups than the device runs at once"
    offered = {entry.name for entry in program.push_constants} | dict(program.spec_constants).keys()
    if variant.has_offset and offered.isdisjoint({"global_offset", "global_offset_x"}):
        return "a global offset"
    images = [arg.image for arg in args if arg.image and arg.used]
    if any(len(image.elements) > 1 for image in images):
        return "an image that is read as two texel types"
    for ordinal, mask in variant.sampler_masks:
        if not mask & NORMALIZED_BIT and any(each.arrayed and each.sampled for each in images):
            return f"unnormalized coordinates in '{args[ordinal].name}' beside an image array"
        if sampler_filter(mask) == "linear" and any(
            i.sampled and i.element != "float" for i in images
        ):
            return f"a linear filter in '{args[ordinal].name}' beside an integer image"
    return None


def plain_executable(
    program: ProgramInterface, kernel: KernelInterface, variant: Variant, spirv: bytes
) -> Executable:
    spec_ids = dict(program.spec_constants)
    values = {"work_dim": variant.work_dim}
    values |= {
        f"workgroup_size_{axis}": n for axis, n in zip("xyz", variant.local_size, strict=True)
    }
    if variant.has_offset and "global_offset_x" in spec_ids:
        if not variant.range_constants:
            raise NeedsRangeConstants
        offset = dict(variant.range_constants)["global_offset"]
        values |= {f"global_offset_{axis}": n for axis, n in zip("xyz", offset, strict=True)}
    constants = [(spec_ids[name], value) for name, value in values.items() if name in spec_ids]
    for ordinal, size in variant.local_bytes:
        arg = kernel.args[ordinal]
        assert arg.spec_id is not None
        constants.append((arg.spec_id, -(-size // arg.element_size)))
    masks = [*kernel.usage.literal_samplers, *(mask for _, mask in variant.sampler_masks)]
    filters = any(sampler_filter(mask) == "linear" for mask in masks)
    sampled = (
        arg.ordinal
        for arg in kernel.args
        if arg.kind == "ro_image" and arg.image and arg.image.element == "float"
    )
    return Executable(
        spirv,
        kernel.name,
        kernel.push_constants,
        kernel.push_constant_bytes,
        kernel.usage.samplers_on_3d,
        tuple(sampled) if filters else (),
        printf=program.printf,
        spec_constants=tuple(constants),
    )
