"""Compare two layouts of memory, field by field."""

from __future__ import annotations

from collections.abc import Iterator

from clnb.interface.data_types import DataType, Field

Finding = tuple[str, bool]  # a clause, and whether the change breaks a host


def type_changes(old: DataType, new: DataType, path: str = "") -> Iterator[Finding]:
    """`path` names the field that has these types, or is empty for a whole argument."""
    subject = f"the field '{path}'" if path else "its type"
    if old == new:
        return
    if old.kind == new.kind == "struct":
        yield from _field_changes(old, new, path)
        if old.size != new.size:
            yield f"{subject} has {new.size:,} bytes, and had {old.size:,}", True
        if old.name != new.name:
            yield f"{subject} is called {new.name}, and was called {old.name}", False
    elif old.kind == new.kind == "array" and old.count == new.count and old.element and new.element:
        yield from type_changes(old.element, new.element, f"{path}[]")
    elif not _are_same_numbers(old, new):
        yield f"{subject} is {new.name}, and was {old.name}", True


def _are_same_numbers(old: DataType, new: DataType) -> bool:
    if (old.kind, old.count) != (new.kind, new.count):
        return False
    old, new = old.element or old, new.element or new
    if old.signless or new.signless:
        return old.name.removeprefix("u") == new.name.removeprefix("u")
    return old.name == new.name


def _field_changes(old: DataType, new: DataType, path: str) -> Iterator[Finding]:
    """A field keeps its name if it moves, and its place if it is renamed."""
    named = {each.name: each for each in old.fields}
    kept = {each.name for each in new.fields}
    gone: dict[int, list[Field]] = {}  # by offset, which a union's fields share
    for each in old.fields:
        if each.name not in kept:
            gone.setdefault(each.offset, []).append(each)

    def full(field: Field) -> str:
        return f"{path}.{field.name}" if path else field.name

    for field in new.fields:
        before = named.get(field.name)
        if before is None and gone.get(field.offset):
            before = gone[field.offset].pop(0)
            yield f"the field '{full(field)}' was called '{before.name}'", False
        if before is None:
            yield f"the field '{full(field)}' is new, at offset {field.offset}", True
            continue
        if before.offset != field.offset:
            moved = f"moved from offset {before.offset} to {field.offset}"
            yield f"the field '{full(field)}' {moved}", True
        yield from type_changes(before.type, field.type, full(field))
    for fields in gone.values():
        for field in fields:
            yield f"the field '{full(field)}' is gone", True
