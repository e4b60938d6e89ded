"""Compile again with other interface flags or for another target, and find what changed."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any

from clnb.errors import ClnbError, CompileError
from clnb.export.diff import Version, compare
from clnb.export.wording import sentence
from clnb.interface.compiled import Compiled
from clnb.interface.options import Options
from clnb.interface.records import ProgramInterface
from clnb.interface.targets.limits import limit_needs
from clnb.interface.targets.profiles import NAMED_TARGETS, find_target
from clnb.interface.targets.requirements import Requirements, refuse_unmet
from clnb.notebook.views.arguments import byte_strips
from clnb.notebook.views.blocks import Block, Notes, Table, Words
from clnb.notebook.views.descriptors import entries
from clnb.spirv.needs import find_needs, requirements_of
from clnb.target import Target

if TYPE_CHECKING:
    from clnb.compiler import Compilation

Switches = dict[str, Any]

_LAYOUTS: dict[str, tuple[Any, ...]] = {
    "cluster": (True, False),
    "by_value": ("automatic", "push_constants", "uniform_buffer"),
    "distinct_sets": (False, True),
}
CHOICES = {**_LAYOUTS, "target": (None, *NAMED_TARGETS)}  # None is the program's own


def switches_of(options: Options) -> Switches:
    forced = "push_constants" if options.pod_pushconstant else "automatic"
    return {
        "cluster": options.cluster_pod,
        "by_value": "uniform_buffer" if options.pod_ubo else forced,
        "distinct_sets": options.distinct_sets,
        "target": None,
    }


def all_layouts() -> list[Switches]:
    """Such switches name no target, so their pages tell of every one."""
    return [
        dict(zip(_LAYOUTS, each, strict=True)) for each in itertools.product(*_LAYOUTS.values())
    ]


def _flags(switches: Switches) -> dict[str, bool]:
    return {
        "-cluster-pod-kernel-args": switches["cluster"],
        "-pod-pushconstant": switches["by_value"] == "push_constants",
        "-pod-ubo": switches["by_value"] == "uniform_buffer",
        "-distinct-kernel-descriptor-sets": switches["distinct_sets"],
    }


class WhatIf:
    """Trials on one program. Features do not depend on the layout, so a target is tried once."""

    def __init__(self, compilation: Compiled) -> None:
        self._compilation = compilation
        self._try_features = cache(self._build_for)

    def describe(self, switches: Switches) -> dict[str, Any]:
        compilation = self._compilation
        present = _flags(switches_of(compilation.options))
        flags = [
            flag if is_on else f"{flag}=0"
            for flag, is_on in _flags(switches).items()
            if is_on != present[flag]
        ]
        before = after = compilation.interface
        try:
            if flags:
                after = self._recompile(flags, compilation.target).interface
            self._refuse_over_limits(after, compilation.target)
        except ClnbError as error:
            return {"flags": flags, "problem": str(error)}
        targets = [switches["target"]] if "target" in switches else NAMED_TARGETS
        return {
            "flags": flags,
            "problem": "",
            **_moves(before, after),
            "kernels": {
                kernel.name: {"reason": sentence(kernel.pod_reason), "strips": byte_strips(kernel)}
                for kernel in after.kernels
            },
            "targets": {name: self._verdict(name, after) for name in targets if name},
        }

    def _recompile(self, flags: list[str], target: Target) -> Compilation:
        from clnb.compiler import Compilation

        own = self._compilation
        if not own.source.text:
            raise ClnbError(
                "This program was loaded without its source, so it cannot be recompiled."
            )
        # Not through the cache, where these trials would push out the notebook's own programs.
        return Compilation(own.source, own.options.with_words(flags), target)

    def _refuse_over_limits(self, program: ProgramInterface, target: Target) -> None:
        try:
            refuse_unmet(
                (n for each in program.kernels for n in limit_needs(program, each)), target
            )
        except CompileError as error:
            raise self._compilation.source.explain(error) from None

    def _verdict(self, name: str, layout: ProgramInterface) -> dict[str, Any]:
        verdict = self._try_features(name)
        try:
            self._refuse_over_limits(layout, find_target(name))
        except CompileError as error:
            return {"problem": f"{verdict['problem']}\n{error}".strip()}
        return verdict

    def _build_for(self, name: str) -> dict[str, Any]:
        own, target = self._compilation, find_target(name)
        assert target.profile
        target = replace(target, profile=replace(target.profile, limits=()))
        try:
            built = self._recompile([], target.without(own.target.disabled_features))
            needs = find_needs(built.spirv, built.interface, built.source)
            old = Version(own.interface, requirements=requirements_of(own))
            new = Version(built.interface, requirements=Requirements.of(needs))
            changes = [each.change for each in compare(old, new)]
        except ClnbError as error:
            return {"problem": str(error)}
        return {"problem": "", "changes": changes, "log": built.log if built.log != own.log else ""}


def _moves(old: ProgramInterface, new: ProgramInterface) -> dict[str, Any]:
    changes = compare(Version(old), Version(new))
    changed = {(each.kernel, each.argument) for each in changes}
    places = {(each.kernel, each.name): each.place for each in entries(old)}
    rows = []
    for entry in entries(new):
        before = places.get((entry.kernel, entry.name), ["absent"])
        if entry.kind != "spec_constant":  # no switch moves these
            rows.append(
                {
                    "kernel": entry.kernel,
                    "name": entry.name,
                    "family": entry.family,
                    "is_argument": entry.is_argument,
                    "before": before,
                    "after": entry.place,
                    "moved": (entry.kernel, entry.name) in changed
                    if entry.is_argument
                    else before != entry.place,
                }
            )
    return {"rows": rows, "verdict": changes.verdict if changes else ""}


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
    blocks: list[Block] = [flags, Table(header, moved) if moved else Words("Nothing moves.")]
    blocks += [Words(data["verdict"])] if data["verdict"] else []
    return blocks + [block for each in data["targets"].items() for block in _target_blocks(*each)]


def _target_blocks(name: str, verdict: dict[str, Any]) -> Iterable[Block]:
    yield Words(f"With --target {name}", "heading")
    if not verdict["problem"]:
        yield Notes(["It builds.", *verdict["changes"]])
    if text := verdict["problem"] or verdict["log"]:
        yield Words(text, "code")
