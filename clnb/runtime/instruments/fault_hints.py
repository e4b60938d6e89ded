"""Choose the hint for a fault. It names a cure only where the kernel and the launch bear it out."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clnb.files.text_files import LINE_END
from clnb.interface.checks import Site, SiteInLoop
from clnb.interface.records import Size3
from clnb.interface.source import Source
from clnb.runtime.instruments.labels import LaunchLabel
from clnb.runtime.ranges import Range

# Comments, includes, shifts, arrows, and the heads of loops that count from a constant.
_NO_GUARD = re.compile(
    r"(?s)//[^\n]*|/\*.*?\*/|#\s*include[^\n]*|<<|>>|->|\bfor\s*\([\w\s]*=\s*-?\d+\s*;[^;&|]*;"
)
_GUARD = {"opencl": re.compile(r"[<>]"), "llvm": re.compile(r"\bicmp [su]")}
_OTHER_SPACE = {"local": "GLOBAL", "global": "LOCAL"}
_WAITS = re.compile(r"barrier|(work|sub)_group_")


class Overrun(NamedTuple):
    """The lowest work-item that went outside a buffer, a variable or an image at one site."""

    source: Source
    label: LaunchLabel
    range: Range
    site: Site
    who: Size3
    culprits: int  # how many work-items did, this one included

    def array_hint(self, index: int, length: int, size: int) -> str:
        name, group = self.site.variable, math.prod(self.range.local_size)
        if guard := self._guard_hint(index, length):
            return guard
        if index < 0:
            is_at_edge = self.who == self.range.offset
            return "the index is negative; treat the edge separately" if is_at_edge else ""
        _, local_id = self.range.linear_ids(self.who)
        is_one_each = index == local_id and group > length
        if self.site.address_space == "local" and self.site.ordinal is not None:
            needed = (group if is_one_each else index + 1) * self.site.element_bytes
            return (
                f"its clnb.Local has {size} bytes, and this access needs at least {needed}. "
                "Local(n) counts bytes; Local(n, dtype) counts elements"
            )
        if self.site.address_space == "local" and is_one_each:
            return (
                f"a work-group has {group} work-items, and only those with a local id below "
                f"{length} have an element of '{name}'"
            )
        return f"the last element is {name}[{length - 1}]" if index == length > 0 else ""

    def image_hint(self, where: tuple[int, ...], shape: tuple[int, ...]) -> str:
        if where == self.who[: len(where)]:
            sides = " by ".join(map(str, self.range.global_size[: len(shape)]))
            return f"the range is {sides}, so some work-items have no texel"
        if where == self.who[1::-1]:
            return "coordinates are (column, row), and these are the ids of dimensions 1 and 0"
        if self.site.action == "read":
            return "to read past the edge, use a sampler with CLK_ADDRESS_CLAMP_TO_EDGE or its kin"
        return ""

    def _guard_hint(self, index: int, length: int) -> str:
        """For a buffer with an element for each work-item but the spare ones."""
        if self.site.ordinal is None or self.site.address_space == "local" or not length:
            return ""
        sizes = self.range.global_size[: self.range.dimensions]
        items, limits = math.prod(sizes), self._limits(length)
        if len(sizes) == 1:
            is_spare = self.who[0] == length <= index and self.culprits == items - length
        else:
            is_spare = any(map(int.__ge__, self.who, limits.values()))
        if not is_spare or any(self.range.offset):
            return ""
        text = f"the launch has {items} work-items for {length} elements"
        if self._may_have_a_guard():
            return text
        if not limits:
            return f"{text}; launch fewer, or pass the length and guard this access"
        tests = (f"get_global_id({axis}) < {name}" for axis, name in enumerate(limits))
        how = f"`if ({' && '.join(tests)})`" if self.source.language == "opencl" else "a branch"
        waits = self.label.kernel.usage.sees_groups and any(map(_WAITS.search, self.source.texts()))
        caution = ", and keep any barrier outside it" if waits else ""
        return f"{text}; guard this access with {how}{caution}"

    def _limits(self, length: int) -> dict[str, int]:
        """The integer arguments that give the buffer's size along each axis, if one set does."""
        numbers = [
            (arg.name, int(np.frombuffer(self.label.values[arg.ordinal], type.dtype, 1)[0]))
            for arg in self.label.kernel.args
            if arg.ordinal in self.label.values
            and (type := arg.data_type)
            and type.kind == "scalar"
            and type.dtype.kind in "iu"
        ]
        sizes = self.range.global_size[: self.range.dimensions]
        fitting = [[each for each in numbers if 0 < each[1] <= size] for size in sizes]
        found = [
            limits
            for limits in map(dict, itertools.product(*fitting))
            if len(limits) == len(sizes) and math.prod(limits.values()) == length
        ]
        return found[0] if len(found) == 1 else {}

    def _may_have_a_guard(self) -> bool:
        """Any comparison counts, in a header or up to the access's line."""
        text, *headers = self.source.texts()
        if (at := self.site.location) and at.file == self.source.name:
            text = "\n".join(LINE_END.split(text)[: at.line])
        pattern = _GUARD[self.source.language]
        return any(pattern.search(_NO_GUARD.sub(" ", each)) for each in (text, *headers))


def _other_fence(source: Source, pair: tuple[Site, Site], loop: SiteInLoop | None) -> str:
    """The fence of a barrier that seems to order the two accesses, but is for the other memory."""
    places = [each.location for each in pair]
    lines = sorted(at.line for at in places if at and at.file == source.name)
    if len(lines) < 2:
        return ""
    text, other = LINE_END.split(source.texts()[0]), _OTHER_SPACE.get(pair[0].address_space)
    # Between two turns of a loop lies the rest of its body.
    between = "\n".join(text[lines[1] :]).partition("}")[0] if loop else ""
    between = between or "\n".join(text[lines[0] : lines[1] - 1])
    found = re.search(rf"(?m)^\s*barrier\s*\(\s*(CLK_{other}_MEM_FENCE)\s*\)", between)
    return found[1] if found else ""


def race_hint(
    source: Source,
    pair: tuple[Site, Site],
    sites: Sequence[Site],
    loop: SiteInLoop | None,
    is_one_group: bool,
) -> str:
    """`loop` is the one in whose turns the two accesses differ."""
    site, other = pair
    barrier = f"barrier(CLK_{site.address_space.upper()}_MEM_FENCE)"
    lines = {each.location and each.location[:2] for each in pair}
    reads = [each for each in sites if (each.variable, each.action) == (site.variable, "read")]
    is_update = len(lines) == 1 and any(at[:2] in lines for r in reads if (at := r.location))
    both_write = site.action == other.action == "write"
    if None not in (site.ordinal, other.ordinal) and site.ordinal != other.ordinal:
        first, second = (each.variable for each in sorted(pair, key=lambda each: each.ordinal or 0))
        return f"'{first}' and '{second}' share their memory in this launch; pass separate arrays"
    if is_one_group and not both_write and (fence := _other_fence(source, pair, loop)):
        return f"{fence} does not order {site.address_space} memory; that takes {barrier}"
    if is_one_group and loop and loop.has_barrier:
        return f"nothing keeps one turn from the next; put {barrier} at the end of the loop's body"
    if both_write and is_update:
        return "let only one work-item update it, or use an atomic"
    if both_write and (not reads or len(lines) == 1 or not is_one_group):
        return "give each work-item an element of its own, or let only one write it"
    if not is_one_group:
        cure = "an atomic, or a second launch" if is_update else "a second launch"
        return f"they are in different work-groups, which no barrier orders; use {cure}"
    if is_update:
        return f"put {barrier} between them, reading into a variable first; or use an atomic"
    return f"put {barrier} between them"
