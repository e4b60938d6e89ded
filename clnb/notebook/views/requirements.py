"""What a host must enable, with the line behind each need and the targets that meet it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from clnb.errors import ClnbError
from clnb.interface.compiled import Compiled
from clnb.interface.source import Source
from clnb.interface.targets.profiles import NAMED_TARGETS, find_target
from clnb.interface.targets.requirements import Need
from clnb.notebook.views.blocks import Block, Table, Words
from clnb.spirv.needs import requirements_of

_ORDER = ("version", "feature", "extension", "property", "limit")
_NOTE = (
    "This is the module as it was built. Building with --target emulates narrow and 64-bit "
    "integers, and leaves out float controls and the reflection, where the target lacks them."
)


def describe_requirements(compilation: Compiled, kernels: Iterable[str]) -> dict[str, Any]:
    try:
        needs = requirements_of(compilation).needs
    except ClnbError as error:
        return {"problem": str(error)}
    rows: dict[str, list[dict[str, Any]]] = {name: [] for name in kernels}
    for need in sorted(needs, key=lambda each: _ORDER.index(each.kind)):
        if need.kernel in rows:
            rows[need.kernel].append(_row(need, compilation.source))
    return {"problem": "", "targets": NAMED_TARGETS, "kernels": rows, "note": _NOTE}


def _row(need: Need, source: Source) -> dict[str, Any]:
    file, line, _ = need.location or ("", 0, 0)
    where = f"line {line + source.lines_before}" if file == source.name else f"{file}:{line}"
    return {
        "name": need.name,
        "kind": need.kind,
        "purpose": need.purpose,
        "where": where if line else "",
        # A limit's line is the kernel's own, which would fill the table.
        "text": "" if need.amount else source.line_text(file, line).strip()[:120],
        "is_met": [need.is_met_by(find_target(name)) for name in NAMED_TARGETS],
    }


def requirement_blocks(data: dict[str, Any]) -> list[Block]:
    if data["problem"]:
        return [Words(data["problem"], "code")]
    header = ("kernel", "requirement", "kind", "for", "where", *data["targets"])
    rows = [
        (
            kernel,
            *(row[key] for key in ("name", "kind", "purpose", "where")),
            *("yes" if is_met else "NO" for is_met in row["is_met"]),
        )
        for kernel, own in data["kernels"].items()
        for row in own
    ]
    return (
        [Table(header, rows), Words(data["note"])] if rows else [Words("Plain Vulkan 1.1 will do.")]
    )
