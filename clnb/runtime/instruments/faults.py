"""Read a checked launch's report, and say what went wrong in the user's terms."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnb.errors import KernelFault, Location
from clnb.interface.checks import (
    RECORD_WORDS,
    RING_RECORDS,
    TURN_BITS,
    Category,
    Instrumentation,
    Record,
    Scope,
    Site,
    SiteInLoop,
    categories_of,
    category_start,
)
from clnb.interface.records import Size3
from clnb.interface.source import Source
from clnb.runtime.instruments.debug_call import debug_call
from clnb.runtime.instruments.fault_hints import Overrun, race_hint
from clnb.runtime.instruments.labels import LaunchLabel
from clnb.runtime.ranges import Range

_VERBS = {"read": "read", "write": "wrote", "atomic": "atomically updated"}


def _signed(word: int) -> int:
    return word - (word >> 31 << 32)


def element_name(site: Site, index: int) -> str:
    is_array = site.ordinal is not None or site.variable_bytes > site.element_bytes
    return f"{site.variable}[{index}]" if is_array else site.variable


class LaunchFacts(NamedTuple):
    """What gives meaning to the numbers that an instrumented launch reports."""

    kernel_name: str
    source: Source
    checks: Instrumentation
    range: Range
    sizes: Mapping[int, int]  # bytes, by ordinal
    image_shapes: Mapping[int, tuple[int, ...]]  # as the kernel's coordinates go


class FaultReader:
    """Words the faults of one run's report. Decoders choose which."""

    def __init__(self, facts: LaunchFacts, label: LaunchLabel, report: NDArray[np.uint32]) -> None:
        _, self.source, self.checks, self.range, self.sizes, self.image_shapes = facts
        self._label, self._report = label, report
        self._categories = categories_of(facts.checks.instruments)

    def lowest_record(self, category: Category) -> Record | None:
        report, start = self._report, category_start(self._categories.index(category))
        count = min(int(report[start + 1]), RING_RECORDS)
        words = report[start + 2 : start + 2 + count * RECORD_WORDS].reshape(count, RECORD_WORDS)
        return min(map(Record._make, words.tolist()), key=lambda each: each.linear_id, default=None)

    def fault(
        self,
        kind: str,
        at: Location | None,
        who: Size3,
        text: str,
        hint: str,
        other: Location | None = None,
        **fields: Any,
    ) -> KernelFault:
        quoted = [self.source.excerpt(each) for each in dict.fromkeys((at, other)) if each]
        if len(quoted) > 1 and quoted[1]:
            quoted.insert(1, f"{self.source.line_name(other)}:")
        lines = [
            f"{self.source.line_name(at)}: work-item {who} {text}",
            *filter(None, quoted),
        ]
        if hint:
            lines.append(f"hint: {hint}")
        if kind != "loop_limit":
            call = debug_call(self._label, self.range, self.sizes, self.checks.instruments, who)
            lines.append(f"debug: {call}")
        lines.append(f"in {self._label}")
        file, line, _ = at or (self.source.name, 0, 0)
        other_line = other.line if other else None
        return KernelFault("\n".join(lines), kind, file, line, who, other_line=other_line, **fields)

    def _element(self, record: Record, position: int | None = None) -> tuple[Site, int, Size3]:
        site = self.checks.sites[record.site - 1]
        position = _signed(record.position) if position is None else position
        return site, position * site.unit // site.element_bytes, (record.x, record.y, record.z)

    def bounds_fault(self, record: Record) -> KernelFault:
        others = int(self._report[category_start(len(self._categories)) + record.site - 1]) - 1
        position = (_signed(record.first_detail) << 32) + _signed(record.position)
        site, index, who = self._element(record, position)
        name, verb, kind = site.variable, _VERBS.get(site.action), "out_of_bounds"
        where: int | tuple[int, ...] | None = index
        overrun = Overrun(self.source, self._label, self.range, site, who, others + 1)
        if site.kind == "loop_limit":
            kind, where, others = site.kind, None, 0
            text = "had its loops cut short: this driver allows 65,535 turns in all"
            hint = "use Mesa 26 or later, which clnb fetches unless CLNB_NO_DOWNLOAD is set"
        elif site.kind == "return":
            text = f"reached the end of '{name}' with no return, and its result is used"
            kind, name, where, hint = "missing_return", "", None, "return a value on every path"
        elif site.kind == "assert":
            kind, where, hint = "assert", None, ""
            text = "failed this assertion" if site.action == "assert" else "reached this trap"
        elif site.kind == "axis":
            text = f"used the index {index} in {name or 'an array'}, where this axis or member has "
            text += f"{site.lanes} elements"
            hint = "an index must stay inside its own array, even where other memory lies beyond"
        elif site.kind == "dead":
            text, where = f"{verb} {name}, a variable of a function that has returned", None
            hint = "return the value, or have the caller pass a variable of its own"
        elif site.kind == "copy":
            kind, where = "race", None
            text = "ended without waiting for this asynchronous copy"
            hint = "pass its event to wait_group_events"
        elif site.kind == "lane":
            text, hint = f"{verb} component {index} of a vector that has {site.lanes}", ""
        elif site.kind == "texel_type":
            kind, where = site.kind, None
            text = f"{verb} {name} as another type of texel than its image holds"
            hint = "an image of floats takes the f and h functions, of ints i, and of uints ui"
        elif site.kind == "null":
            kind = "null"
            text = (
                f"{verb} {name}[{index}], but {name} is None"
                if name
                else f"{verb} through a pointer that is null, or was never set"
            )
            hint = f"pass an array for '{name}', or test it before use" if name else ""
        elif site.kind == "image":
            shape = self.image_shapes[site.ordinal or 0]
            where = tuple(map(_signed, record[1 : 1 + len(shape)]))
            text = f"{verb} {name} at {where}, but {name} is {' by '.join(map(str, shape))}"
            hint = overrun.image_hint(where, shape)
        elif site.kind == "misaligned":
            kind, where = "misaligned", position // site.element_bytes
            text = (
                f"{verb} {name} at byte {position}, through a pointer that needs a "
                f"multiple of {record.second_detail}"
            )
            hint = "vloadn and vstoren need only the alignment of one element"
        else:
            size = site.variable_bytes if site.ordinal is None else self.sizes[site.ordinal]
            length = size // site.element_bytes
            if 0 <= index < length:  # a wide access runs off the end
                where = index = length
            elements = "1 element" if length == 1 else f"{length} elements"
            text = f"{verb} {name}[{index}], but {name} has {elements}"
            if site.ordinal is None and length == 1:  # a struct or a scalar, not an array
                text = f"{verb} byte {position * site.unit} of {name}, which has {size} bytes"
            elif size % site.element_bytes:
                text += f" ({size} bytes, and one takes {site.element_bytes})"
            hint = overrun.array_hint(index, length, size)
        if others > 0:
            text += f"; {others} more did the same"
        return self.fault(kind, site.location, who, text, hint, variable=name or None, index=where)

    def barrier_fault(self, words: NDArray[np.uint32]) -> KernelFault | None:
        if not self.checks.barriers:
            return None
        local_bits = self.checks.keys.local_bits
        # By group and barrier, the work-items that passed it most often and least often.
        keys = words.reshape(-1, len(self.checks.barriers), 2)
        greatest, smallest = keys[..., 0] >> local_bits, ~keys[..., 1] >> local_bits
        uneven = np.argwhere(greatest > smallest)
        if not len(uneven):
            return None
        group, barrier = map(int, uneven[0])
        most, least = greatest[group, barrier], smallest[group, barrier]
        local_ids = (int(~key) % (1 << local_bits) for key in keys[group, barrier])
        who, other = (self.range.global_id(group, each) for each in local_ids)
        text = f"reached this barrier, but work-item {other} of its group never did"
        if least:
            text = (
                f"reached this barrier {most} times, but work-item {other} of its group only "
                f"{least}"
            )
        hint = (
            "all of a group must reach each barrier; keep it out of branches, loops and early "
            "returns that differ between work-items"
        )
        return self.fault(
            "barrier", self.checks.barriers[barrier], who, text, hint, other_global_id=other
        )

    def _group_of(self, who: Size3) -> int:
        return self.range.linear_ids(who)[0]

    def _rival(self, record: Record, who: Size3) -> tuple[Site, Size3, SiteInLoop | None]:
        """With the loop on another turn of which it came, if there is one.

        A race's details are the rival's key; and twice the region's number plus the scope's, above
        the work-item's own turn.
        """
        keys, key = self.checks.keys, record.first_detail
        place, own_turn = divmod(record.second_detail, 1 << TURN_BITS)
        region = self.checks.regions[place // 2]
        scope = region.scopes[place % 2]
        group = self._group_of(who) if scope is Scope.EPOCH else keys.read(scope, key, "outer")
        other = self.range.global_id(group, keys.read(scope, key, "local"))
        turns = 1 << keys.turn_bits(scope, region)
        number, turn = divmod(keys.read(scope, key, "site"), turns)
        if number == keys.field(scope, "site")[1] // turns:
            return Site("access", None), other, None
        site, loops = region.sites[number - 1], {each.site: each for each in self.checks.loops}
        ours, theirs = loops.get(record.site), loops.get(site)
        is_across = ours and theirs and ours.loop == theirs.loop and turn != own_turn % turns
        return self.checks.sites[site - 1], other, ours if is_across else None

    def race_fault(self, record: Record) -> KernelFault:
        site, index, who = self._element(record)
        other_site, other, loop = self._rival(record, who)
        is_one_group = self._group_of(who) == self._group_of(other)
        loop = loop if is_one_group else None
        hint = race_hint(self.source, (site, other_site), self.checks.sites, loop, is_one_group)
        comes_first = (other_site.action != "read", who) > (site.action != "read", other)
        if other_site.action and comes_first:  # the writer, or else the lower work-item
            site, who, other_site, other = other_site, other, site, who
        text = (
            f"{_VERBS[site.action]} {element_name(site, index)}, and work-item {other} "
            f"{_VERBS.get(other_site.action, 'used')} it on "
            f"{self.source.line_name(other_site.location)}, "
        )
        if loop:
            text += f"in another turn of the loop on {self.source.line_name(loop.location)}, "
        text += "with nothing to order the two"
        fields = {"variable": site.variable, "index": index, "other_global_id": other}
        return self.fault("race", site.location, who, text, hint, other_site.location, **fields)
