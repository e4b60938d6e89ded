"""Compare two programs by all that a Vulkan host depends on."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from clnb.export.argument_changes import Pair, argument_changes, arguments_of, pair_arguments
from clnb.export.type_changes import Finding
from clnb.export.wording import sentence
from clnb.interface import hooks
from clnb.interface.images import sampler_expression
from clnb.interface.records import (
    ConstantData,
    KernelInterface,
    LiteralSampler,
    PrintfBuffer,
    ProgramInterface,
    PushConstant,
)
from clnb.interface.tables import RowTable
from clnb.interface.targets.limits import sub_group_size
from clnb.interface.targets.profiles import guaranteed
from clnb.interface.targets.requirements import Need, Requirements, amount_text


class Version(NamedTuple):
    """One side of a comparison."""

    interface: ProgramInterface
    has_source: bool = True  # a bare .spv module has none, and may name no types
    requirements: Requirements | None = None  # None leaves them out of the comparison


@dataclass(frozen=True)
class Change:
    kernel: str | None  # None if it is the whole program's
    argument: str | None
    change: str
    breaks: bool  # a host that was written for the old program can go wrong with the new


class Diff(RowTable[Change]):
    """The changes between two programs. `owner` has both interfaces, to show side by side."""

    title = "Changes to the interface"
    columns = ("kernel", "argument", "breaks", "change")

    @property
    def breaks(self) -> bool:
        return any(row.breaks for row in self)

    @property
    def verdict(self) -> str:
        if not self:
            return "Nothing that a host depends on has changed."
        count = sum(row.breaks for row in self)
        if not count:
            return "No change that was found breaks a host."
        return f"{count} change{' breaks' if count == 1 else 's break'} a host."

    def __repr__(self) -> str:
        return f"{super().__repr__()}\n{self.verdict}" if self else self.verdict

    def _repr_html_(self) -> str:
        return str(hooks.call("diff_html", self))


def compare(old: Version, new: Version) -> Diff:
    before = {each.name: each for each in old.interface.kernels}
    after = {each.name: each for each in new.interface.kernels}
    kept = [each for each in after.values() if each.name in before]
    rows = [Change(name, None, "The kernel is gone.", True) for name in before if name not in after]
    for name, kernel in after.items():
        if name in before:
            rows += _kernel_changes(old, before[name], new, kernel)
        else:
            rows.append(Change(name, None, "The kernel is new.", False))
    if kept:
        rows += _rows(None, None, _shared_changes(old.interface, new, kept))
    if old.requirements and new.requirements:
        rows += _requirement_changes(old.requirements, new.requirements, set(before))
    return Diff(rows, (old.interface, new.interface))


def _rows(kernel: str | None, argument: str | None, findings: Iterable[Finding]) -> list[Change]:
    return [Change(kernel, argument, sentence(clause), breaks) for clause, breaks in findings]


# One kernel


def _kernel_changes(
    old: Version, before: KernelInterface, new: Version, after: KernelInterface
) -> Iterator[Change]:
    pairs = pair_arguments(
        arguments_of(old.interface, before, old.has_source),
        arguments_of(new.interface, after, new.has_source),
    )
    for was, now in pairs:
        named = now if now and (now.info.kind != "unused" or not was) else was
        assert named
        yield from _rows(after.name, named.info.name, argument_changes(was, now))
    yield from _rows(after.name, None, _push_constant_changes(before, after, pairs))
    if (size := sub_group_size(after)) and size != sub_group_size(before):
        yield Change(after.name, None, f"It now requires sub-groups of {size}.", True)
    if before.required_size != after.required_size:
        was_size, now_size = (each.required_size or "any size" for each in (before, after))
        clause = f"the required work-group size is {now_size}, and was {was_size}"
        yield from _rows(after.name, None, [(clause, after.required_size is not None)])


def _push_constant_changes(
    before: KernelInterface, after: KernelInterface, pairs: list[Pair]
) -> Iterator[Finding]:
    """Of the values that a host pushes beside the arguments."""
    new_names = {was.info.ordinal: now.info.name for was, now in pairs if was and now}

    def label(entry: PushConstant, names: dict[int, str]) -> str:
        owner = "" if entry.ordinal is None else f" of '{names.get(entry.ordinal)}'"
        return f"the push constant {entry.name}{owner}"

    old = {label(each, new_names): each for each in before.push_constants}
    names = {arg.ordinal: arg.name for arg in after.args}
    for entry in after.push_constants:
        name = label(entry, names)
        if (was := old.pop(name, None)) is None:
            yield f"the host must now give {name}, at offset {entry.offset}", True
        elif was.offset != entry.offset:
            yield f"{name} moved from offset {was.offset} to {entry.offset}", True
    for name, entry in old.items():
        if entry.ordinal is None:
            yield f"{name} is gone, so its value is ignored", True


# What the kernels share


def _shared_changes(
    old: ProgramInterface, version: Version, kept: list[KernelInterface]
) -> Iterator[Finding]:
    """What only new kernels use cannot break a host that does not know them."""
    new, usages = version.interface, [each.usage for each in kept]
    asks_work_dim = not version.has_source or any("work_dim" in each.queries for each in usages)
    yield from _spec_constant_changes(old, new, asks_work_dim)
    masks = {mask for each in usages for mask in each.literal_samplers}
    yield from _sampler_changes(old, new, masks)
    if data := new.constant_data:
        yield from _moved("the buffer of constant tables", old.constant_data, data)
        if old.constant_data and old.constant_data.hexbytes != data.hexbytes:
            yield "the constant tables, which the host copies into their buffer, have changed", True
        if old.constant_data and old.constant_data.kind != data.kind:
            yield "the constant tables are in another kind of buffer", True
    elif old.constant_data:
        yield "the buffer of constant tables is gone", False
    if new.variables and any(each.has_variables for each in usages):
        yield from _moved("the buffer of variables", old.variables, new.variables)
        if old.variables and old.variables.hexbytes != new.variables.hexbytes:
            yield (
                "the variables, whose first values the host puts in their buffer, have changed",
                True,
            )
    elif old.variables and not new.variables:
        yield "the buffer of variables is gone", False
    if new.printf and any(each.prints for each in usages):
        yield from _printf_changes(old.printf, new.printf)
    elif old.printf and not new.printf:
        yield "the printf buffer is gone", False


def _spec_constant_changes(
    old: ProgramInterface, new: ProgramInterface, asks_work_dim: bool
) -> Iterator[Finding]:
    before, after = dict(old.spec_constants), dict(new.spec_constants)
    taken = {*before.values(), *(arg.spec_id for kernel in old.kernels for arg in kernel.args)}
    for name, id in after.items():
        is_read = asks_work_dim or name != "work_dim"
        if name not in before:
            # Left alone, a global offset is zero, as it was.
            is_needed = id in taken or not name.startswith("global_offset")
            yield f"the specialization constant {name} is new, with id {id}", is_read and is_needed
        elif before[name] != id:
            yield (
                f"the specialization constant {name} moved from id {before[name]} to {id}",
                is_read,
            )
    for name in before:
        if name not in after:
            yield f"the specialization constant {name} is gone", name.startswith("global_offset")


def _sampler_changes(
    old: ProgramInterface, new: ProgramInterface, used_masks: set[int]
) -> Iterator[Finding]:
    before = {each.mask: each for each in old.literal_samplers}
    for sampler in new.literal_samplers:
        name = f"the sampler {sampler_expression(sampler.mask)}"
        for clause, _ in _moved(name, before.pop(sampler.mask, None), sampler):
            yield clause, sampler.mask in used_masks
    for mask in before:
        yield f"the sampler {sampler_expression(mask)} is gone", False


def _printf_changes(old: PrintfBuffer | None, new: PrintfBuffer) -> Iterator[Finding]:
    yield from _moved("the printf buffer", old, new)
    if old and old.size != new.size:
        yield f"the printf buffer has {new.size:,} bytes, and had {old.size:,}", new.size > old.size
    if old and old.formats[: len(new.formats)] != new.formats:
        yield "the formats of printf, by which the host reads its buffer, have changed", True


_Bound = LiteralSampler | ConstantData | PrintfBuffer


def _moved(name: str, old: _Bound | None, new: _Bound) -> Iterator[Finding]:
    def place(each: _Bound) -> str:
        return f"set {each.descriptor_set}, binding {each.binding}"

    if old is None:
        yield f"the host must now give {name}, at {place(new)}", True
    elif place(old) != place(new):
        yield f"{name} moved from {place(old)} to {place(new)}", True


# Requirements


def _requirement_changes(
    old: Requirements, new: Requirements, old_kernels: set[str]
) -> Iterator[Change]:
    """A device takes a module whole, so a new kernel's features count too. Its limits do not."""
    was = {need.name: need for need in old.needs if not need.amount}
    now = {need.name: need for need in reversed(new.needs) if not need.amount}
    for name in sorted(now.keys() - was.keys()):
        is_implied = now[name].kind == "version" and new.vulkan_version < old.vulkan_version
        yield Change(now[name].kernel, None, f"It now needs {_label(now[name])}.", not is_implied)
    for name in sorted(was.keys() - now.keys()):
        yield Change(None, None, f"The module no longer needs {name}.", False)
    limits = dict(guaranteed().limits)
    for need in old.needs:
        if need.amount:
            limits[need.name] = tuple(map(max, need.amount, limits[need.name]))
    for need in new.needs:
        if need.amount and any(map(operator.gt, need.amount, limits[need.name])):
            text = f"It now needs {_label(need)}, where {amount_text(limits[need.name])} did."
            yield Change(need.kernel, None, text, need.kernel in old_kernels)


def _label(need: Need) -> str:
    return f"{need.name}, for {need.purpose}" if need.purpose else need.name
