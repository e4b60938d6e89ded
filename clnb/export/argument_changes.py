"""Pair the arguments of two versions of a kernel, and compare each pair."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from clnb.export.type_changes import Finding, type_changes
from clnb.export.wording import place, resource
from clnb.interface.layout import recorded_rows
from clnb.interface.records import POD_KINDS, ArgInfo, KernelInterface, ProgramInterface


class Argument(NamedTuple):
    info: ArgInfo
    is_supplied: bool  # a host has to give it
    has_source: bool  # without which its type may be unknown, or only a guess

    @property
    def place(self) -> tuple[object, ...]:
        info = self.info
        return info.kind, info.descriptor_set, info.binding, info.offset, info.spec_id


Pair = tuple[Argument | None, Argument | None]


def arguments_of(
    program: ProgramInterface, kernel: KernelInterface, has_source: bool
) -> list[Argument]:
    recorded = {row.old_index for row in recorded_rows(kernel, program.keeps_unused)}
    return [
        Argument(arg, arg.ordinal in recorded and (arg.used or arg.kind in POD_KINDS), has_source)
        for arg in kernel.args
    ]


def pair_arguments(old: list[Argument], new: list[Argument]) -> list[Pair]:
    """By name; then, for those that were renamed, by place; then by position."""
    keys: tuple[Callable[[Argument], object], ...] = (
        lambda each: each.info.name,
        lambda each: each.place if each.is_supplied else None,
        lambda each: each.info.ordinal,
    )
    left = {each.info.ordinal: each for each in old}
    partners: dict[int, Argument] = {}
    for key in keys:
        candidates = {key(each): each for each in left.values() if key(each) is not None}
        for each in new:
            if each.info.ordinal not in partners and (found := candidates.pop(key(each), None)):
                partners[each.info.ordinal] = left.pop(found.info.ordinal)
    paired: list[Pair] = [(partners.get(each.info.ordinal), each) for each in new]
    return paired + [(each, None) for each in left.values()]


def argument_changes(old: Argument | None, new: Argument | None) -> Iterator[Finding]:
    if old and new:
        yield from _changes(old, new)
    elif new and new.info.used:
        yield f"it is new, and the host must give it: {_where(new.info)}", True
    elif new:
        yield "it is new, and the kernel does not use it", False
    elif old and old.info.used:
        yield "it is gone, so what the host gives for it is ignored", True
    else:
        yield "it is gone, and the kernel did not use it", False


def _where(arg: ArgInfo) -> str:
    return f"{resource(arg.kind)} at {place(arg)}" if arg.binding is not None else place(arg)


def _changes(old: Argument, new: Argument) -> Iterator[Finding]:
    before, after = old.info, new.info
    are_named = "unused" not in (before.kind, after.kind)  # a module has no name for such
    if before.name != after.name and are_named:
        yield f"it was called '{before.name}'", False
    if before.ordinal != after.ordinal:
        yield f"it is parameter {after.ordinal}, and was parameter {before.ordinal}", False
    if old.is_supplied and new.is_supplied:
        if old.place != new.place:
            describe = place if before.kind == after.kind else _where
            yield f"it moved from {describe(before)} to {describe(after)}", True
        # A module's code gives only an estimate of what is written.
        if before.written != after.written and old.has_source and new.has_source:
            yield f"the kernel {'now' if after.written else 'no longer'} writes it", True
        yield from _content_changes(old, new)
    elif new.is_supplied:
        yield f"the host must now give it: {_where(after)}", after.used
    elif old.is_supplied and before.written:
        yield "the kernel no longer writes it", True
    elif old.is_supplied:
        yield "the kernel no longer uses it", False
    elif are_named:
        yield from ((clause, False) for clause, _ in _content_changes(old, new))


def _content_changes(old: Argument, new: Argument) -> Iterator[Finding]:
    before, after = old.info, new.info
    if before.image and after.image:
        shapes = (replace(each, elements=(), format=None) for each in (before.image, after.image))
        if len(set(shapes)) > 1:
            yield f"it is {_image_type(after)}, and was {_image_type(before)}", True
        if before.image.format != after.image.format:
            was, now = (i.format.name if i.format else "any" for i in (before.image, after.image))
            yield f"its format is {now}, and was {was}", after.image.format is not None
        was, now = (
            " and ".join(sorted(i.elements or ["float"])) for i in (before.image, after.image)
        )
        if was != now:
            yield f"its texels are {now}, and were {was}", True
    elif before.image or after.image or "sampler" in (before.kind, after.kind):
        return  # the kinds tell all
    elif before.data_type and after.data_type and _are_types_sure(old, new):
        found = list(type_changes(before.data_type, after.data_type))
        yield from found
        if not found and old.has_source and new.has_source and before.type_name != after.type_name:
            yield f"its type is written {after.type_name}, and was {before.type_name}", False
    else:
        yield from _changes_without_types(old, new)


def _image_type(arg: ArgInfo) -> str:
    return f"{arg.access_qualifier} {arg.base_type_name}"


def _are_types_sure(old: Argument, new: Argument) -> bool:
    """A module shows only how its code reads a value, and a struct may be read as one number."""
    if old.has_source and new.has_source:
        return True
    types = [each.info.data_type for each in (old, new) if each.info.data_type]
    return all(each.kind in ("scalar", "vector") for each in types) and (
        old.info.kind not in POD_KINDS or types[0].count == types[1].count
    )


def _changes_without_types(old: Argument, new: Argument) -> Iterator[Finding]:
    before, after = old.info, new.info
    sizes = _recorded_size(before), _recorded_size(after)
    if all(sizes) and sizes[0] != sizes[1]:
        yield f"its type has {sizes[1]:,} bytes, and had {sizes[0]:,}", True
    elif not (old.has_source and new.has_source):
        which = "new" if old.has_source else "old"
        yield f"its type could not be compared, since the {which} module does not name it", False
    elif before.base_type_name != after.base_type_name:
        yield f"its type is {after.type_name}, and was {before.type_name}", True


def _recorded_size(arg: ArgInfo) -> int:
    """What every module's reflection says of a type's size; 0 for a buffer."""
    if arg.kind in POD_KINDS:
        return arg.data_type.reported_size if arg.data_type else arg.size
    return arg.element_size if arg.kind == "local" else 0
