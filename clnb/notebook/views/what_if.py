"""Compile again with other interface flags, and find what moved."""

from __future__ import annotations

import itertools
from dataclasses import replace
from typing import Any

from clnb.errors import ClnbError
from clnb.interface.compiled import Compiled
from clnb.interface.options import Options, parse_options
from clnb.interface.records import ProgramInterface
from clnb.notebook.views.arguments import byte_strips
from clnb.notebook.views.blocks import Block, Table, Words
from clnb.notebook.views.descriptors import Entry, entries
from clnb.notebook.views.wording import sentence

Switches = dict[str, Any]

CHOICES: dict[str, tuple[Any, ...]] = {
    "cluster": (True, False),
    "by_value": ("automatic", "push_constants", "uniform_buffer"),
    "distinct_sets": (False, True),
}


def switches_of(options: Options) -> Switches:
    forced = "push_constants" if options.pod_pushconstant else "automatic"
    return {
        "cluster": options.cluster_pod,
        "by_value": "uniform_buffer" if options.pod_ubo else forced,
        "distinct_sets": options.distinct_sets,
    }


def all_switches() -> list[Switches]:
    return [dict(zip(CHOICES, each, strict=True)) for each in itertools.product(*CHOICES.values())]


def _flags(switches: Switches) -> dict[str, bool]:
    return {
        "-cluster-pod-kernel-args": switches["cluster"],
        "-pod-pushconstant": switches["by_value"] == "push_constants",
        "-pod-ubo": switches["by_value"] == "uniform_buffer",
        "-distinct-kernel-descriptor-sets": switches["distinct_sets"],
    }


def describe_what_if(compilation: Compiled, switches: Switches) -> dict[str, Any]:
    present = _flags(switches_of(compilation.options))
    flags = [
        flag if is_on else f"{flag}=0"
        for flag, is_on in _flags(switches).items()
        if is_on != present[flag]
    ]
    try:
        after = _recompile(compilation, flags) if flags else compilation.interface
    except ClnbError as error:
        return {"flags": flags, "problem": str(error)}
    before = {(each.kernel, each.name): each for each in entries(compilation.interface)}
    rows = []
    for entry in entries(after):
        old, new = _place(before.get((entry.kernel, entry.name))), _place(entry)
        if entry.kind != "spec_constant":  # no switch moves these
            rows.append(
                {
                    "kernel": entry.kernel,
                    "name": entry.name,
                    "family": entry.family,
                    "is_argument": entry.is_argument,
                    "before": old,
                    "after": new,
                    "moved": old != new,
                }
            )
    kernels = {
        kernel.name: {"reason": sentence(kernel.pod_reason), "strips": byte_strips(kernel)}
        for kernel in after.kernels
    }
    return {"flags": flags, "problem": "", "rows": rows, "kernels": kernels}


def _recompile(compilation: Compiled, flags: list[str]) -> ProgramInterface:
    from clnb.compiler import Compilation

    if not compilation.source.text:
        raise ClnbError("This program was loaded without its source, so it cannot be recompiled.")
    # Not through the cache, where these trials would push out the notebook's own programs.
    options = parse_options([*compilation.options.words, *flags])
    options = replace(options, include_directories=compilation.options.include_directories)
    return Compilation(compilation.source, options, compilation.target).interface


def _place(entry: Entry | None) -> list[str]:
    """In parts, so that a view can mark the ones that differ."""
    if entry is None:
        return ["absent"]
    numbers = {
        "set": entry.descriptor_set,
        "binding": entry.binding,
        "offset": entry.offset,
        "spec id": entry.spec_id,
    }
    return [entry.resource, *(f"{name} {n}" for name, n in numbers.items() if n is not None)]


def what_if_blocks(data: dict[str, Any]) -> list[Block]:
    flags = Words(f"With {' '.join(data['flags']) or 'no other flags'}", "heading")
    if data["problem"]:
        return [flags, Words(data["problem"], "code")]
    moved = [
        (row["kernel"], row["name"], ", ".join(row["before"]), ", ".join(row["after"]))
        for row in data["rows"]
        if row["moved"]
    ]
    header = ("kernel", "name", "now", "would be")
    return [flags, Table(header, moved) if moved else Words("Nothing moves.")]
