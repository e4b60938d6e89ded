"""A whole Vulkan program in C99: `host.c`, with the tables that describe one module."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from string import Template

from clnb.export.c_text import stamped, string, words
from clnb.export.example import SIDE, ExampleLaunch, element_type, example_launch, image_format
from clnb.export.host_device import device_code
from clnb.interface.data_types import (
    DataType,
    Field,
    round_up,
    scalar_type,
    vector_type,
)
from clnb.interface.descriptor_map import DESCRIPTOR_TYPES, Descriptor, descriptors_of
from clnb.interface.images import NORMALIZED_BIT, sampler_addressing, sampler_filter
from clnb.interface.printf_formats import CONVERSION
from clnb.interface.records import (
    POD_KINDS,
    ArgInfo,
    ConstantData,
    KernelInterface,
    LiteralSampler,
    PrintfBuffer,
    PrintfFormat,
    ProgramInterface,
    argument_field,
)
from clnb.interface.targets.limits import sub_group_size
from clnb.interface.targets.requirements import Requirements

_TEMPLATE = Path(__file__).with_name("host.c")
_NUMBER_KINDS = {"i": "Signed", "u": "Unsigned", "f": "Floating", "b": "Boolean"}
_ADDRESS_MODES = {"none": "clamp_to_edge", "clamp": "clamp_to_border"}  # the rest keep their names
_PRINTED_KINDS = {"di": "Signed", "ouxXp": "Unsigned", "fFeEgGaA": "Floating", "c": "Character"}

Members = dict[str, object]


def c_host(spirv: bytes, program: ProgramInterface, requirements: Requirements) -> str:
    tables = _Tables()
    for name, data in ("constants", program.constant_data), ("variables", program.variables):
        if data:
            tables.add(f"static const uint32_t {name}[] = {words(bytes.fromhex(data.hexbytes))};")
    formats = [tables.format(each) for each in (program.printf.formats if program.printf else ())]
    tables.add(f"static const Piece *const formats[] = {_braces([*formats, 'NULL'])};")
    kernels = [tables.kernel(example_launch(program, each)) for each in program.kernels]
    tables.array("Kernel", [*kernels, {"name": "NULL"}], "kernels")
    text = Template(_TEMPLATE.read_text(encoding="utf-8")).substitute(
        side=SIDE,
        device=device_code(requirements),
        tables="\n\n".join(tables.definitions),
        spirv=words(spirv),
    )
    return stamped(text)


def _braces(items: Iterable[object]) -> str:
    return "{" + ", ".join(map(str, items)) + "}"


def _initializer(members: Members) -> str:
    return _braces(
        f".{name} = {str(value).lower() if isinstance(value, bool) else value}"
        for name, value in members.items()
    )


class _Tables:
    """C's definitions, each after those that it points to. A user's names are only strings."""

    def __init__(self) -> None:
        self.definitions: list[str] = []
        self._types: dict[DataType, str] = {}

    def add(self, definition: str) -> None:
        self.definitions.append(definition)

    def array(self, type: str, rows: list[Members], name: str = "") -> str:
        if not rows:
            return "NULL"
        name = name or f"{type.lower()}s{len(self.definitions)}"
        lines = "".join(f"    {_initializer(row)},\n" for row in rows)
        self.add(f"static const {type} {name}[] = {{\n{lines}}};")
        return name

    def type(self, type: DataType) -> str:
        if type not in self._types:
            members: Members = {"size": type.size}
            if type.element:
                members |= {
                    "kind": "Array",
                    "count": type.count,
                    "element": self.type(type.element),
                }
            elif type.kind == "scalar":
                members["kind"] = _NUMBER_KINDS[type.dtype.kind]
            else:
                fields = self.array("Field", list(map(self._field, type.fields)))
                members |= {"kind": "Struct", "count": len(type.fields), "fields": fields}
            name = f"type{len(self.definitions)}"
            self.add(f"static const Type {name} = {_initializer(members)};")
            self._types[type] = f"&{name}"
        return self._types[type]

    def _field(self, field: Field) -> Members:
        return {"name": string(field.name), "offset": field.offset, "type": self.type(field.type)}

    def format(self, format: PrintfFormat) -> str:
        return self.array("Piece", list(_pieces(format)))

    def kernel(self, launch: ExampleLaunch) -> Members:
        kernel = launch.kernel
        resources = [
            self._resource(launch, each) for each in descriptors_of(launch.program, kernel)
        ]
        pushed = [arg for arg in kernel.args if arg.kind == "pod_pushconstant"]
        members: Members = {
            "name": string(kernel.name),
            "globalSize": _braces(launch.global_size),
            "localSize": _braces(launch.local_size),
            "pushBytes": kernel.push_constant_bytes,
        }
        if size := sub_group_size(kernel):
            members["subgroupSize"] = size
        if pushed:
            members["pushedArguments"] = self.type(_block(pushed, kernel.push_constant_bytes))
        for name, type, rows in (
            ("resource", "Resource", resources),
            ("specialization", "Setting", _settings(_spec_constants(launch))),
            ("pushedWord", "Setting", _settings(_pushed_words(launch))),
        ):
            if rows:
                members |= {f"{name}s": self.array(type, rows), f"{name}Count": len(rows)}
        return members

    def _resource(self, launch: ExampleLaunch, descriptor: Descriptor) -> Members:
        place: Members = {
            "set": descriptor.descriptor_set,
            "binding": descriptor.binding,
            "descriptor": DESCRIPTOR_TYPES[descriptor.kind],
        }
        match descriptor.shared:
            case LiteralSampler(mask):
                return place | _sampler(launch.kernel, mask)
            case ConstantData():
                is_written = descriptor.shared == launch.program.variables
                role, name = ("Variables", "variables") if is_written else ("Tables", "constants")
                return place | {"role": role, "data": name, "size": f"sizeof {name}"}
            case PrintfBuffer(size=size):
                return place | {"role": "Printed", "size": round_up(max(size, 4), 4)}
        arg = descriptor.args[0]
        if arg.kind in POD_KINDS:
            size = descriptor.block_bytes
            block = self.type(_block(descriptor.args, size))
            return place | {"role": "Values", "type": block, "size": size}
        if arg.kind == "sampler":
            # The module scales its coordinates for a 3D image, by the mask that is pushed.
            is_scaled = arg.ordinal in launch.kernel.usage.samplers_on_3d
            mask = launch.sampler_mask | (NORMALIZED_BIT if is_scaled else 0)
            return place | _sampler(launch.kernel, mask)
        own: Members = {"name": string(arg.name), "seed": arg.ordinal, "isWritten": arg.written}
        if arg.image:
            return own | place | self._image(arg)
        return own | place | self._elements(element_type(arg), launch.element_count(arg))

    def _elements(self, type: DataType, count: int) -> Members:
        # Where a target has no narrow storage, the module reaches bytes by whole words.
        size = round_up(count * type.size, 4)
        return {"role": "Buffer", "type": self.type(type), "count": count, "size": size}

    def _image(self, arg: ArgInfo) -> Members:
        assert arg.image
        image, format = arg.image, image_format(arg)
        scalar = scalar_type(format.scalar_name)
        texel = vector_type(scalar, format.channels) if format.channels > 1 else scalar
        extent = [SIDE if axis < image.dim else 1 for axis in range(3)]
        layers = SIDE if image.arrayed else 1
        members = self._elements(texel, math.prod(extent) * layers)
        members["format"] = format.vulkan_name
        if image.buffer:
            return members
        return members | {
            "role": "Image",
            "imageType": f"VK_IMAGE_TYPE_{image.dim}D",
            "viewType": f"VK_IMAGE_VIEW_TYPE_{image.dim}D{'_ARRAY' if image.arrayed else ''}",
            "extent": _braces(extent),
            "layers": layers,
        }


def _block(args: Iterable[ArgInfo], size: int) -> DataType:
    """By-value arguments, as the fields of the block that holds them."""
    return DataType("struct", "", size, 1, fields=tuple(map(argument_field, args)))


def _sampler(kernel: KernelInterface, mask: int) -> Members:
    addressing = sampler_addressing(mask)
    addressing = _ADDRESS_MODES.get(addressing, addressing)
    texels = {arg.image.element for arg in kernel.args if arg.image and arg.kind == "ro_image"}
    border = "FLOAT" if "float" in texels else "INT"
    return {
        "role": "Sampler",
        "filter": f"VK_FILTER_{sampler_filter(mask).upper()}",
        "addressing": f"VK_SAMPLER_ADDRESS_MODE_{addressing.upper()}",
        "border": f"VK_BORDER_COLOR_{border}_TRANSPARENT_BLACK",
        "isNormalized": bool(mask & NORMALIZED_BIT),
    }


def _settings(values: dict[int, int]) -> list[Members]:
    return [{"place": place, "value": value} for place, value in values.items()]


def _spec_constants(launch: ExampleLaunch) -> dict[int, int]:
    """By id. A global offset stays zero."""
    values = {f"workgroup_size_{axis}": n for axis, n in zip("xyz", launch.local_size, strict=True)}
    values["work_dim"] = launch.dimensions
    constants = {id: values[name] for name, id in launch.program.spec_constants if name in values}
    return constants | {
        arg.spec_id: launch.element_count(arg)
        for arg in launch.kernel.args
        if arg.spec_id is not None
    }


def _pushed_words(launch: ExampleLaunch) -> dict[int, int]:
    """By offset. Those that are left out stay zero."""
    sizes = launch.global_size, launch.local_size
    of_range = {
        "enqueued_local_size": launch.local_size,
        "global_size": launch.global_size,
        "num_workgroups": [whole // group for whole, group in zip(*sizes, strict=True)],
    }
    values: dict[int, int] = {}
    for entry in launch.kernel.push_constants:
        if entry.ordinal is None:
            values |= {entry.offset + 4 * n: v for n, v in enumerate(of_range.get(entry.name, ()))}
        elif entry.name == "sampler_mask":
            values[entry.offset] = launch.sampler_mask
        else:
            format = image_format(launch.kernel.args[entry.ordinal])
            values[entry.offset] = getattr(format, entry.name)
    return values


def _pieces(format: PrintfFormat) -> Iterator[Members]:
    """Text, and conversions that are made anew here, so that C's printf gets none of a user's."""
    if not format.argument_sizes:  # it may be a string for %s, whose percent signs are text
        yield {"text": string(format.text.replace("%%", "%")), "asString": string(format.text)}
        return
    end = 0
    matches = (each for each in CONVERSION.finditer(format.text) if each[0] != "%%")
    for match, size in zip(matches, format.argument_sizes, strict=False):
        letter, lanes = match["letter"], int(match["lanes"] or 1)
        kind = next((v for k, v in _PRINTED_KINDS.items() if letter and letter in k), "String")
        lane_bytes = size // (4 if lanes == 3 else lanes)
        yield {
            "text": string(format.text[end : match.start()].replace("%%", "%")),
            "conversion": string(_conversion(match, kind)),
            "kind": kind,
            "lanes": lanes,
            "laneBytes": lane_bytes,
            "shownBytes": min(lane_bytes, {"hh": 1, "h": 2}.get(match["length"], 8)),
            "words": -(-size // 4),
        }
        end = match.end()
    yield {"text": string(format.text[end:].replace("%%", "%"))}


def _conversion(match: re.Match[str], kind: str) -> str:
    precision = "" if match["precision"] is None else f".{match['precision']}"
    flags, letter = match["flags"], "s" if kind == "String" else match["letter"]
    if letter == "p":
        flags, letter = f"#{flags}", "x"
    length = "ll" if kind in ("Signed", "Unsigned") else ""
    return f"%{flags}{match['width']}{precision}{length}{letter}"
