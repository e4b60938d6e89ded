"""The layout of the types that clang's syntax tree spells out."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from clnb.frontend.clang.syntax_tree import Node
from clnb.interface.data_types import round_up

_QUALIFIER = re.compile(r"\b(const|volatile|restrict|__(global|local|constant|private|generic))\b")
_UNNAMED = re.compile(r"(\w+::)*\((?:unnamed|anonymous)[^()]*:(\d+):(\d+)\)")
_VECTOR = re.compile(r"(.*?) *__attribute__\(\(ext_vector_type\((\d+)\)\)\)")
_SCALARS = {
    **{"char": ("int", 1), "short": ("int", 2), "int": ("int", 4), "long": ("int", 8)},
    **{"half": ("float", 2), "float": ("float", 4), "double": ("float", 8)},
    **{"bool": ("bool", 1), "_Bool": ("bool", 1), "enum": ("int", 4)},
}
_ELEMENTS_COMPARED = 64  # of an array; the rest repeat them


@dataclass(frozen=True)
class CType:
    """Signs and qualifiers are left out, and a vector is an array."""

    kind: str  # "int", "float", "bool", "pointer", "array", "record" or "opaque"
    size: int = 1
    align: int = 1
    pointee: str = ""  # as text, because a struct may point to itself
    element: CType | None = None
    fields: tuple[tuple[Node, int, CType], ...] = ()  # each with its offset

    def scalars(self) -> Iterator[tuple[int, CType]]:
        """Each with its offset."""
        parts = [(offset, type) for _, offset, type in self.fields]
        if self.element:
            offsets = range(0, self.size, self.element.size)[:_ELEMENTS_COMPARED]
            parts = [(offset, self.element) for offset in offsets]
        elif self.kind != "record":
            yield 0, self
        for start, part in parts:
            yield from ((start + offset, scalar) for offset, scalar in part.scalars())

    def scalars_at(self, offset: int) -> list[CType]:
        """Those that start there, in an array of this type. A union has several."""
        offset %= self.size
        if self.element:
            return self.element.scalars_at(offset)
        if self.kind != "record":
            return [] if offset else [self]
        around = [(at, type) for _, at, type in self.fields if 0 <= offset - at < type.size]
        return [scalar for at, type in around for scalar in type.scalars_at(offset - at)]


class CTypes:
    """The types of one program. Scopes are ignored: the last type of a name wins."""

    def __init__(self, root: Node) -> None:
        self._typedefs: dict[str, str] = {}
        self._records: dict[str, Node] = {}
        self._known: dict[str, CType] = {}
        by_id = {}
        for node in root.walk():
            if node.kind == "RecordDecl" and node["completeDefinition"]:
                by_id[node["id"]] = node
                self._records[node["name"] or "@{}:{}".format(*node.position)] = node
            elif node.kind == "TypedefDecl":
                self._typedefs[node["name"]] = node.type
                # A struct without a tag goes by the name of its typedef.
                for each in node.walk():
                    if record := by_id.get((each["decl"] or {}).get("id")):
                        self._records.setdefault(node["name"], record)

    def of(self, text: str) -> CType:
        if text not in self._known:
            self._known[text] = CType("opaque")  # ends a cycle between the names of two scopes
            plain = _UNNAMED.sub(r"@\2:\3", _QUALIFIER.sub("", text))
            self._known[text] = self._parse(plain.strip())
        return self._known[text]

    def pointee(self, node: Node) -> CType:
        return self.of(self.of(node.type).pointee)

    def fields(self, text: str) -> list[Node]:
        return [field for field, _, _ in self.of(text).fields]

    def _parse(self, text: str) -> CType:
        if to_array := re.fullmatch(r"(.*?)\( *\* *\)(\[.*)", text):
            return self._pointer(to_array[1] + to_array[2])
        if array := re.fullmatch(r"(.*?)\[(\d*)\](.*\]|)", text):
            element = self.of(array[1] + array[3])
            size = element.size * max(int(array[2] or 1), 1)
            return CType("array", size, element.align, element=element)
        if text.endswith("*"):
            return self._pointer(text[:-1])
        if vector := _VECTOR.fullmatch(text):
            element = self.of(vector[1])
            size = element.size * (4 if vector[2] == "3" else int(vector[2]))
            return CType("array", size, size, element=element)
        if atomic := re.fullmatch(r"_Atomic\((.*)\)", text):
            return self.of(atomic[1])
        first, _, rest = re.sub(r"^(un)?signed ", "", text).partition(" ")
        if first in _SCALARS:
            kind, size = _SCALARS[first]
            return CType(kind, size, size)
        if record := self._records.get(rest if first in ("struct", "union") else ""):
            return self._record(record)
        name = text if text in self._typedefs else text.removeprefix("__")  # as in __size_t
        return self.of(self._typedefs[name]) if name in self._typedefs else CType("opaque")

    def _pointer(self, pointee: str) -> CType:
        return replace(self.of("size_t"), kind="pointer", pointee=pointee)

    def _record(self, record: Node) -> CType:
        fields, size, align = [], 1, 1
        end = 0
        for field in record.of_kind("FieldDecl"):
            type = self.of(field.type)
            is_packed = record.of_kind("PackedAttr") or field.of_kind("PackedAttr")
            own_align = max(1 if is_packed else type.align, _stated_alignment(field))
            offset = 0 if record["tagUsed"] == "union" else round_up(end, own_align)
            fields.append((field, offset, type))
            end = offset + type.size
            size, align = max(size, end), max(align, own_align)
        align = max(align, _stated_alignment(record))
        return CType("record", round_up(size, align), align, fields=tuple(fields))


def _stated_alignment(declaration: Node) -> int:
    values = (each["value"] for attr in declaration.of_kind("AlignedAttr") for each in attr.walk())
    return int(next(filter(None, values), 1))
