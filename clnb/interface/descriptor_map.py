"""The descriptor map, and clspv's text form of it."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from clnb.errors import Location, compile_error
from clnb.files.text_files import clean_text
from clnb.interface.data_types import round_up
from clnb.interface.images import sampler_expression
from clnb.interface.layout import recorded_rows
from clnb.interface.records import (
    BUFFER_KINDS,
    POD_KINDS,
    ArgInfo,
    ConstantData,
    KernelInterface,
    LiteralSampler,
    PrintfBuffer,
    ProgramInterface,
    RemapRow,
)
from clnb.interface.tables import RowTable

DESCRIPTOR_TYPES = {
    kind: f"VK_DESCRIPTOR_TYPE_{name}"
    for kind, name in {
        **dict.fromkeys(("buffer", "pod"), "STORAGE_BUFFER"),
        **dict.fromkeys(("buffer_ubo", "pod_ubo"), "UNIFORM_BUFFER"),
        "ro_image": "SAMPLED_IMAGE",
        "wo_image": "STORAGE_IMAGE",
        "sampler": "SAMPLER",
        "uniform_texel_buffer": "UNIFORM_TEXEL_BUFFER",
        "storage_texel_buffer": "STORAGE_TEXEL_BUFFER",
    }.items()
}
# clspv's map has no line for these.
_UNLISTED_KINDS = ("uniform_texel_buffer", "storage_texel_buffer")
_ATTRIBUTES = {
    "arg": "name",
    "name": "name",
    "argOrdinal": "ordinal",
    "descriptorSet": "descriptor_set",
    "binding": "binding",
    "offset": "offset",
    "argKind": "kind",
    "argType": "kind",  # the name that argKind had at first
    "kind": "kind",
    "argSize": "size",
    "size": "size",
    "arrayElemSize": "size",
    "arrayNumElemSpecId": "spec_id",
    "spec_id": "spec_id",
    "samplerExpr": "name",
    "hexbytes": "hexbytes",
}
_NUMBERS = ("ordinal", "descriptor_set", "binding", "offset", "size", "spec_id", "mask")
# A line's first word: the attribute that its second word is, and the keys that may follow.
_FORMS = {
    "kernel_decl": ("kernel", ""),
    "kernel": ("kernel", "arg argOrdinal descriptorSet binding offset argKind argSize"),
    "sampler": ("mask", "samplerExpr descriptorSet binding"),
    "constant": (None, "descriptorSet binding kind hexbytes"),
    "variables": (None, "descriptorSet binding kind hexbytes"),
    "pushconstant": (None, "name offset size"),
    "spec_constant": ("name", "spec_id"),
}
_LOCAL_KEYS = "arg argOrdinal argKind arrayElemSize arrayNumElemSpecId"
_BOUND = "descriptorSet binding offset"
# Each argKind, with the keys that its line must have. The oldest maps name no kind.
_ARGUMENT_KINDS: dict[str | None, str] = {
    **dict.fromkeys((None, "buffer", "buffer_ubo", "pod", "pod_ubo"), _BOUND),
    **dict.fromkeys(("ro_image", "wo_image", "sampler"), _BOUND),
    "pod_pushconstant": "offset",
    "local": "arrayElemSize arrayNumElemSpecId",
}
_ESCAPES = re.compile(r"(?:\\[0-9A-F]{2})+")


@dataclass(frozen=True)
class DescriptorRow:
    """One line of the map. `entry` is its first word; what does not apply is None."""

    entry: str
    kernel: str | None = None
    name: str | None = None
    ordinal: int | None = None
    descriptor_set: int | None = None
    binding: int | None = None
    offset: int | None = None
    kind: str | None = None
    size: int | None = None
    spec_id: int | None = None
    mask: int | None = None
    hexbytes: str | None = None

    def to_csv(self) -> str:
        subject, keys = _FORMS[self.entry]
        words = [self.entry, _field(getattr(self, subject))] if subject else [self.entry]
        for key in (_LOCAL_KEYS if self.kind == "local" else keys).split():
            value = getattr(self, _ATTRIBUTES[key])
            if value is not None:
                words += [key, _field(value, always_quoted=key == "samplerExpr")]
        return ",".join(words)


def _escape(name: str) -> str:
    """LLVM's \\XX, where a name from IR would start a formula, or split or lose part of a cell."""

    def spell(index: int, letter: str) -> str:
        is_unsafe = (
            not letter.isprintable()
            or letter in "\\;"
            or (index == 0 and letter in "=+-@ ")
            or (index == len(name) - 1 and letter == " ")
        )
        return "".join(f"\\{byte:02X}" for byte in letter.encode()) if is_unsafe else letter

    # Only names need it, and a table's digits may run to megabytes.
    return name if name.isalnum() else "".join(spell(*each) for each in enumerate(name))


def _unescape(text: str) -> str:
    return _ESCAPES.sub(lambda match: bytes.fromhex(match[0].replace("\\", "")).decode(), text)


def _field(value: object, always_quoted: bool = False) -> str:
    text = _escape(str(value))
    if always_quoted or re.search(r'[",]', text):
        return '"' + text.replace('"', '""') + '"'
    return text


class DescriptorMap(RowTable[DescriptorRow]):
    """Where a Vulkan host must put each argument."""

    title = "Descriptor map"
    columns = (
        *("entry", "kernel", "name", "ordinal", "kind"),
        *("descriptor_set", "binding", "offset", "size", "spec_id"),
    )

    def to_csv(self) -> str:
        """The map as `clspv-reflection` prints it."""
        return "".join(f"{row.to_csv()}\n" for row in self if row.kind not in _UNLISTED_KINDS)

    @classmethod
    def from_csv(cls, text: str) -> DescriptorMap:
        """Read a map in clspv's present form or an older one."""
        rows = []
        for number, line in enumerate(clean_text(text, "<descriptor map>").splitlines(), 1):
            try:
                if line.strip(" \t,"):
                    rows.append(_read_row(line))
            except (ValueError, csv.Error) as error:
                raise compile_error(str(error), Location("<descriptor map>", number)) from None
        return cls(rows)


def _read_row(line: str) -> DescriptorRow:
    # Only quoted lines go through csv, which limits the length of a field such as hexbytes.
    reader = csv.reader([line], strict=True, skipinitialspace=True)
    cells = next(reader) if '"' in line else line.split(",")
    entry, *words = (_unescape(cell.strip()) for cell in cells)
    while words and not words[-1]:  # spreadsheets pad short lines
        words.pop()
    if entry not in _FORMS:
        raise ValueError(f"a line cannot start with '{entry[:40]}'; fields are split by commas")
    subject, keys = _FORMS[entry]
    if len(words) % 2 != bool(subject):
        raise ValueError(f"this '{entry}' line is cut short")
    values: dict[str, Any] = {subject: words.pop(0)} if subject else {}
    allowed = keys.split() + (["argType", *_LOCAL_KEYS.split()] if entry == "kernel" else [])
    for key, value in zip(words[::2], words[1::2], strict=True):
        if key not in allowed:
            raise ValueError(f"a '{entry}' line has no field '{key[:40]}'")
        if _ATTRIBUTES[key] in values:
            raise ValueError(f"this '{entry}' line gives '{key}' twice")
        values[_ATTRIBUTES[key]] = value
    kind = values.get("kind")
    kinds = list(filter(None, _ARGUMENT_KINDS)) if entry == "kernel" else BUFFER_KINDS
    if kind is not None and kind not in kinds:
        raise ValueError(f"'{kind[:40]}' is not a kind; the kinds are {', '.join(kinds)}")
    required = f"arg argOrdinal {_ARGUMENT_KINDS[kind]}" if entry == "kernel" else keys
    for key in required.split():
        if key != "kind" and _ATTRIBUTES[key] not in values:  # old constant lines have no kind
            raise ValueError(f"this '{entry}' line lacks '{key}'")
    digits = values.get("hexbytes", "")
    if len(digits) % 2 or not re.fullmatch(r"[0-9A-Fa-f]*", digits):
        raise ValueError(f"hexbytes takes pairs of hexadecimal digits, not '{digits[:40]}'")
    for name in values.keys() & _NUMBERS:
        if not re.fullmatch(r"[0-9]{1,10}", values[name]):
            raise ValueError(f"{name} must be a number, not '{values[name][:40]}'")
        values[name] = int(values[name])
    return DescriptorRow(entry, **values)


def describe(program: ProgramInterface) -> DescriptorMap:
    rows = [
        DescriptorRow("pushconstant", name=each.name, offset=each.offset, size=each.size)
        for each in program.push_constants
    ]
    rows += [
        DescriptorRow(
            "sampler",
            name=sampler_expression(each.mask),
            descriptor_set=each.descriptor_set,
            binding=each.binding,
            mask=each.mask,
        )
        for each in program.literal_samplers
    ]
    rows += [
        DescriptorRow(
            entry,
            descriptor_set=data.descriptor_set,
            binding=data.binding,
            kind=data.kind,
            hexbytes=data.hexbytes,
        )
        for entry, data in (("constant", program.constant_data), ("variables", program.variables))
        if data
    ]
    for kernel in program.kernels:
        rows += _kernel_rows(kernel, program.keeps_unused)
    rows += [
        DescriptorRow("spec_constant", name=name, spec_id=spec_id)
        for name, spec_id in program.spec_constants
    ]
    return DescriptorMap(rows)


def _kernel_rows(kernel: KernelInterface, keeps_unused: bool) -> Iterator[DescriptorRow]:
    yield DescriptorRow("kernel_decl", kernel.name)
    for row in rows_in_module_order(kernel, keeps_unused):
        arg = kernel.args[row.old_index]
        size = row.size if arg.kind in POD_KINDS else None
        yield DescriptorRow(
            entry="kernel",
            kernel=kernel.name,
            name=arg.name,
            ordinal=arg.ordinal,
            descriptor_set=arg.descriptor_set,
            binding=arg.binding,
            offset=arg.offset,
            kind=arg.kind,
            size=arg.element_size if arg.kind == "local" else size,
            spec_id=arg.spec_id,
        )


class Descriptor(NamedTuple):
    """A binding that a host must fill before it launches a kernel."""

    descriptor_set: int
    binding: int
    kind: str  # a key of DESCRIPTOR_TYPES
    args: tuple[ArgInfo, ...] = ()  # one resource, or the by-value arguments that share it
    shared: LiteralSampler | ConstantData | PrintfBuffer | None = None  # if it holds no argument

    @property
    def block_bytes(self) -> int:
        """Of the buffer that holds by-value arguments."""
        return round_up(max((arg.offset or 0) + arg.size for arg in self.args), 16)


def descriptors_of(program: ProgramInterface, kernel: KernelInterface) -> list[Descriptor]:
    held: dict[tuple[int, int, str], list[ArgInfo]] = {}
    for row in recorded_rows(kernel, program.keeps_unused):
        arg = kernel.args[row.old_index]
        is_needed = arg.used or arg.kind in POD_KINDS
        if arg.descriptor_set is not None and arg.binding is not None and is_needed:
            held.setdefault((arg.descriptor_set, arg.binding, arg.kind), []).append(arg)
    found = [Descriptor(*place, tuple(args)) for place, args in held.items()]
    for each in program.literal_samplers:
        if each.mask in kernel.usage.literal_samplers:
            found.append(Descriptor(each.descriptor_set, each.binding, "sampler", shared=each))
    variables = program.variables if kernel.usage.has_variables else None
    for data in filter(None, (program.constant_data, variables)):
        found.append(Descriptor(data.descriptor_set, data.binding, data.kind, shared=data))
    if kernel.usage.prints and (printf := program.printf):
        found.append(Descriptor(printf.descriptor_set, printf.binding, "buffer", shared=printf))
    return found


def rows_in_module_order(kernel: KernelInterface, keeps_unused: bool) -> list[RemapRow]:
    """Arguments follow the remap record; where clspv makes none, local pointers come last."""
    rows = recorded_rows(kernel, keeps_unused)
    if not kernel.is_clustered:
        rows.sort(key=lambda row: row.kind == "local")
    return rows
