"""Describe a module in JSON, for a host that reads no SPIR-V. docs/shipping.md has the format."""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import Any

from clnb.interface.data_types import DataType
from clnb.interface.descriptor_map import DESCRIPTOR_TYPES
from clnb.interface.images import (
    NORMALIZED_BIT,
    ImageInfo,
    sampler_addressing,
    sampler_filter,
)
from clnb.interface.records import (
    POD_KINDS,
    ArgInfo,
    ConstantData,
    KernelInterface,
    LiteralSampler,
    ProgramInterface,
)
from clnb.interface.targets.limits import sub_group_size
from clnb.interface.targets.requirements import Requirements

FORMAT_VERSION = 1

Json = dict[str, Any]


def reflection_json(program: ProgramInterface, requirements: Requirements) -> str:
    document = {
        "version": FORMAT_VERSION,
        "requirements": _requirements(requirements),
        "kernels": [_kernel(each, requirements.of_kernel(each.name)) for each in program.kernels],
        "spec_constants": dict(program.spec_constants),
        "literal_samplers": list(map(_sampler, program.literal_samplers)),
        "constant_data": program.constant_data and _filled_buffer(program.constant_data),
        "variables": program.variables and _filled_buffer(program.variables),
        "printf": program.printf and asdict(program.printf),
    }
    return json.dumps(document, indent=2) + "\n"


def _filled_buffer(data: ConstantData) -> Json:
    return {
        "descriptor_type": DESCRIPTOR_TYPES[data.kind],
        "descriptor_set": data.descriptor_set,
        "binding": data.binding,
        "hexbytes": data.hexbytes,
    }


def _requirements(requirements: Requirements) -> Json:
    return {
        "vulkan_version": "{}.{}".format(*requirements.vulkan_version),
        "features": requirements.features,
        "extensions": requirements.extensions,
        "properties": requirements.properties,
        "limits": requirements.limits,
    }


def _sampler(sampler: LiteralSampler) -> Json:
    return asdict(sampler) | {
        "normalized": bool(sampler.mask & NORMALIZED_BIT),
        "addressing": sampler_addressing(sampler.mask),
        "filter": sampler_filter(sampler.mask),
    }


def _kernel(kernel: KernelInterface, requirements: Requirements) -> Json:
    return {
        "name": kernel.name,
        "local_size": kernel.required_size,
        "sub_group_size": sub_group_size(kernel),
        "arguments": list(map(_argument, kernel.args)),
        "push_constant_bytes": kernel.push_constant_bytes,
        "push_constants": list(map(asdict, kernel.push_constants)),
        "literal_samplers": kernel.usage.literal_samplers,
        "prints": kernel.usage.prints,
        "requirements": _requirements(requirements),
    }


def _argument(arg: ArgInfo) -> Json:
    is_value = arg.kind in POD_KINDS
    return {
        "name": arg.name,
        "ordinal": arg.ordinal,
        "kind": arg.kind,
        "type_name": arg.type_name,
        "used": arg.used,
        "written": arg.written,
        "descriptor_type": DESCRIPTOR_TYPES.get(arg.kind),
        "descriptor_set": arg.descriptor_set,
        "binding": arg.binding,
        "offset": arg.offset if is_value else None,
        "size": (arg.data_type.reported_size if arg.data_type else arg.size) if is_value else None,
        "spec_id": arg.spec_id,
        "image": arg.image and _image(arg.image),
        "layout": arg.data_type and _layout(arg.data_type),
    }


def _image(image: ImageInfo) -> Json:
    return asdict(image) | {"format": image.format and image.format.vulkan_name}


def _layout(type: DataType) -> Json:
    layout: Json = {"kind": type.kind, "name": type.name, "size": type.size, "align": type.align}
    if type.element:
        layout |= {"count": type.count, "element": _layout(type.element)}
    if type.kind == "struct":
        layout["fields"] = [
            {"name": each.name, "offset": each.offset, "layout": _layout(each.type)}
            for each in type.fields
        ]
    return layout
