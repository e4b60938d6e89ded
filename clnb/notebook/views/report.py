"""All that the inspector can say of one program, with no widget in it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import Any

from clnb.export.diff import Diff, Version, compare
from clnb.export.wording import family, place
from clnb.interface.compiled import Compiled
from clnb.interface.descriptor_map import describe
from clnb.interface.records import KernelInterface, ProgramInterface
from clnb.notebook.views.arguments import argument_blocks, describe_arguments
from clnb.notebook.views.blocks import Block, Section, Words
from clnb.notebook.views.changes import changes_table
from clnb.notebook.views.code.launch import LAUNCH_TITLE, describe_launch, launch_blocks
from clnb.notebook.views.code.panes import Code, code_blocks
from clnb.notebook.views.descriptors import descriptor_blocks, entries
from clnb.notebook.views.limits import meters
from clnb.notebook.views.requirements import describe_requirements, requirement_blocks
from clnb.notebook.views.storage import describe_storage, storage_blocks
from clnb.notebook.views.what_if import Switches, WhatIf, switches_of, what_if_blocks
from clnb.runtime.devices import Device
from clnb.runtime.launcher import latest_launch

TITLES = {
    "arguments": "Arguments",
    "descriptors": "Descriptor map",
    "storage": "Storage classes",
    "requirements": "Requirements",
    "code": "Code",
    "what_if": "What if",
}
CHANGES_TITLE = "Changes since the last run"
TABLE_VIEWS = ("arguments", "descriptors", "storage")  # cheap enough to make for every cell

# What one view draws. It has "view" and "data", and "kernel" or "switches" if it depends on them.
Page = dict[str, Any]


class Report:
    def __init__(
        self,
        compilation: Compiled,
        only_kernel: str | None = None,
        previous: ProgramInterface | None = None,
    ) -> None:
        """`previous` is what the same cell made when it last ran."""
        self.compilation = compilation
        self._what_if = WhatIf(compilation)
        self._changes = (
            compare(Version(previous), Version(compilation.interface)) if previous else Diff()
        )
        self.kernels: dict[str, KernelInterface] = {
            each.name: each
            for each in compilation.interface.kernels
            if only_kernel in (None, each.name)
        }

    @cached_property
    def _code(self) -> Code:
        return Code(self.compilation)

    def outline(self, views: Iterable[str]) -> dict[str, Any]:
        """What the closed inspector shows."""
        kernels = [
            {
                "name": name,
                "arguments": [(arg.name, family(arg.kind), place(arg)) for arg in kernel.args],
            }
            for name, kernel in self.kernels.items()
        ]
        return {
            "kernels": kernels,
            "views": [(view, TITLES[view]) for view in views],
            "switches": switches_of(self.compilation.options),
            "changes": list(map(vars, self._changes)),
        }

    def page(
        self,
        view: str,
        kernel: str = "",
        switches: Switches | None = None,
        device: Device | None = None,
    ) -> Page:
        program = self.compilation.interface
        if view == "arguments":
            return {"view": view, "data": [describe_arguments(k) for k in self.kernels.values()]}
        if view == "storage":
            return {"view": view, "data": describe_storage(program)}
        if view == "requirements":
            return {"view": view, "data": describe_requirements(self.compilation, self.kernels)}
        if view == "code":
            return {
                "view": view,
                "kernel": kernel,
                "data": self._code.describe(self.kernels[kernel]),
            }
        if view == "what_if":
            switches = switches or switches_of(self.compilation.options)
            return {"view": view, "switches": switches, "data": self._what_if.describe(switches)}
        found = [each for each in entries(program) if each.kernel in (None, *self.kernels)]
        data = {
            "entries": list(map(vars, found)),
            "csv": describe(program).to_csv(),
            "device": device.name if device else None,
            "meters": [meters(program, each, device) for each in self.kernels.values()],
        }
        return {"view": view, "data": data}

    def sections(self, views: Sequence[str], pages: Collection[Page] = ()) -> list[Section]:
        """The static form of the tables among `views`, and of the heavy views among `pages`.

        Launches are cheap to describe, so they are there before Code has been opened.
        """
        if not self.kernels:
            return [(TITLES["arguments"], [Words("The program has no kernels.")])]
        sections: list[Section] = [
            (TITLES[view], self._table_blocks(view)) for view in views if view in TABLE_VIEWS
        ]
        if self._changes:
            sections.insert(0, (CHANGES_TITLE, [changes_table(self._changes)]))
        if "code" in views:
            shown = next((page["kernel"] for page in pages if page["view"] == "code"), None)
            if blocks := self._launch_blocks(shown):
                sections.append((LAUNCH_TITLE, blocks))
        for page in pages:
            if page["view"] == "code":
                sections.append((TITLES["code"], code_blocks(page["data"])))
            elif page["view"] == "requirements":
                sections.append((TITLES["requirements"], requirement_blocks(page["data"])))
            elif page["view"] == "what_if":
                sections.append((TITLES["what_if"], what_if_blocks(page["data"])))
        return sections

    def _launch_blocks(self, shown: str | None) -> list[Block]:
        """For each kernel that has been launched, and for the one whose code is shown."""
        blocks: list[Block] = []
        for name in self.kernels:
            record = latest_launch(self.compilation, name)
            if record or name == shown:
                blocks += [Words(name, "heading")] if len(self.kernels) > 1 else []
                blocks += launch_blocks(describe_launch(self.compilation, name, record))
        return blocks

    def _table_blocks(self, view: str) -> list[Block]:
        if view == "arguments":
            return [block for each in self.kernels.values() for block in argument_blocks(each)]
        blocks = descriptor_blocks if view == "descriptors" else storage_blocks
        return blocks(self.compilation.interface, set(self.kernels))
