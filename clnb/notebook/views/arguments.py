"""Each argument's way from the source to the module, and the bytes of values and structs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from clnb.export.wording import declared_type, family, place, resource, sentence
from clnb.interface.data_types import DataType, have_overlap, round_up
from clnb.interface.records import POD_KINDS, ArgInfo, KernelInterface
from clnb.notebook.views.blocks import Block, Table, Words

Data = dict[str, Any]
_Field = tuple[str, str, int, int]  # label, type, offset and size


def describe_arguments(kernel: KernelInterface) -> Data:
    rows = []
    for row in kernel.remap:
        arg = kernel.args[row.old_index]
        rows.append(
            {
                "name": arg.name,
                "old_index": row.old_index,
                "new_index": row.new_index,
                "offset": row.offset,
                "size": row.size,
                "kind": row.kind,
                "family": family(row.kind),
                "type": declared_type(arg),
                "base_type": arg.base_type_name if arg.base_type_name != arg.type_name else None,
                "remark": _remark(arg),
                "used": arg.used,
                "place": place(arg),
            }
        )
    return {
        "rows": rows,
        "clustered": kernel.is_clustered,
        "reason": sentence(kernel.pod_reason),
        "strips": byte_strips(kernel),
        "elements": [_element_strip(arg) for arg in kernel.args if _points_to_struct(arg)],
        "group": _required_group(kernel),
    }


def _required_group(kernel: KernelInterface) -> str:
    if not kernel.required_size:
        return ""
    return "It requires work-groups of {} x {} x {}.".format(*kernel.required_size)


def _points_to_struct(arg: ArgInfo) -> bool:
    return arg.kind not in POD_KINDS and bool(arg.data_type and arg.data_type.fields)


def _element_strip(arg: ArgInfo) -> Data:
    assert arg.data_type
    fields = _segments(arg, _fields("", arg.data_type, 0))
    return _with_padding(f"Each {arg.data_type.name} of {arg.name}", fields, arg.data_type.size)


def _remark(arg: ArgInfo) -> str:
    if image := arg.image:
        shape = f"{image.dim}D" + (" array" if image.arrayed else " buffer" if image.buffer else "")
        words = [shape, "sampled" if image.sampled else "storage", image.element]
        return ", ".join(words if arg.used else [*words, "unused"])
    if not arg.used:
        return "unused"
    if family(arg.kind) in ("value", "sampler"):
        return ""
    return ", ".join(
        word for word, is_so in (("read", arg.read), ("written", arg.written)) if is_so
    )


def byte_strips(kernel: KernelInterface) -> list[Data]:
    """One strip for the cluster; without clustering, one for each struct."""
    values = [arg for arg in kernel.args if arg.kind in POD_KINDS]
    structs = [[arg] for arg in values if arg.data_type and arg.data_type.fields]
    groups = [values] if kernel.is_clustered else structs
    return [_strip(kernel, group) for group in groups if group]


def _strip(kernel: KernelInterface, args: Sequence[ArgInfo]) -> Data:
    first = args[0]
    fields = [each for arg in args for each in _segments(arg, _value_fields(arg))]
    if first.kind == "pod_pushconstant":
        title = "Push constants"
        fields += [
            {"label": each.name, "type": "from the host", "offset": each.offset, "size": each.size}
            for each in kernel.push_constants
        ]
    else:
        where = f"set {first.descriptor_set}, binding {first.binding}"
        title = (
            f"{resource(first.kind).capitalize()}, {'unused' if first.binding is None else where}"
        )
    start = min(arg.offset or 0 for arg in args)
    end = max((arg.offset or 0) + arg.size for arg in args)
    total = start + round_up(end - start, max(1, *(arg.align for arg in args)))
    if first.kind == "pod_pushconstant":
        total = max(end, kernel.push_constant_bytes)
    return _with_padding(title, fields, total)


def _segments(arg: ArgInfo, fields: Iterable[_Field]) -> list[Data]:
    owner = {"argument": arg.name, "family": family(arg.kind)}
    return [
        {"label": label, "type": type, "offset": offset, "size": size, **owner}
        for label, type, offset, size in fields
    ]


def _value_fields(arg: ArgInfo) -> Iterable[_Field]:
    if arg.data_type:
        return _fields(arg.name, arg.data_type, arg.offset or 0)
    return [(arg.name, arg.type_name, arg.offset or 0, arg.size)]


def _fields(label: str, type: DataType, offset: int) -> Iterator[_Field]:
    if not type.fields or have_overlap(type.fields):
        yield label or type.name, type.name, offset, type.reported_size
        return
    for field in type.fields:
        name = f"{label}.{field.name}" if label else field.name
        yield from _fields(name, field.type, offset + field.offset)


def _with_padding(title: str, fields: list[Data], total: int) -> Data:
    segments, end = [], 0
    for field in [*sorted(fields, key=lambda each: each["offset"]), {"offset": total, "size": 0}]:
        if field["offset"] > end:
            segments.append({"label": None, "offset": end, "size": field["offset"] - end})
        if field["size"]:
            segments.append(field)
        end = field["offset"] + field["size"]
    padding = sum(each["size"] for each in segments if each["label"] is None)
    return {"title": title, "size": total, "padding": padding, "segments": segments}


def argument_blocks(kernel: KernelInterface) -> list[Block]:
    data = describe_arguments(kernel)
    group = [Words(data["group"])] if data["group"] else []
    if not data["rows"]:
        return [Words(kernel.name, "heading"), Words("It has no arguments."), *group]
    header = ("name", "type", "old index", "new index", "offset", "size", "kind", "remark")
    rows = [
        (
            row["name"],
            f"{row['type']} = {row['base_type']}" if row["base_type"] else row["type"],
            *(row[key.replace(" ", "_")] for key in header[2:]),
        )
        for row in data["rows"]
    ]
    blocks: list[Block] = [Words(kernel.name, "heading"), Table(header, rows)]
    for strip in (*data["strips"], *data["elements"]):
        parts = (f"{each['label'] or '(padding)'} {each['size']}" for each in strip["segments"])
        blocks.append(Words(f"{strip['title']}, {strip['size']} bytes: {' | '.join(parts)}"))
    return [*blocks, *group]
