"""Read metadata: plain lists, and the places, variables and types of debug information."""

from __future__ import annotations

import re

from clnb.errors import Location
from clnb.frontend.llvm.llvm_text import NAME, FunctionText, ModuleText, unquote
from clnb.interface.data_types import (
    FLOAT_NAMES,
    INTEGER_NAMES,
    DataType,
    Field,
    array_type,
    scalar_type,
    struct_type,
    vector_type,
)

_FIELD = re.compile(r'(\w+): ("[^"]*"|[^,)]+)')
_ITEM = re.compile(rf'!"[^"]*"|!\d+|null|@{NAME}|(?<= )-?\d+')
_PLACE = re.compile(r"line: (\d+), (?:column: (\d+), )?scope: (!\d+)(?:, inlinedAt: (!\d+))?")
_KEYWORDS = {
    "DW_TAG_structure_type": "struct",
    "DW_TAG_union_type": "union",
    "DW_TAG_class_type": "class",
}
_TRANSPARENT_TAGS = tuple(
    f"DW_TAG_{tag}"
    for tag in ("typedef", "const_type", "volatile_type", "restrict_type", "atomic_type")
)


class Metadata:
    def __init__(self, module: ModuleText, source_name: str) -> None:
        self._nodes = module.definitions
        self._source_name = source_name
        self._locations: dict[str, Location | None] = {}
        self._files: dict[str, str] = {}
        self._types: dict[str, DataType | None] = {}

    def items(self, node: str | None) -> list[str]:
        """The members of a list: strings unquoted, nodes and numbers as printed."""
        text = self._nodes.get(node or "", "").partition("{")[2]
        return [unquote(item) if item[:2] == '!"' else item for item in _ITEM.findall(text)]

    def fields(self, node: str | None) -> dict[str, str]:
        return dict(_FIELD.findall(self._nodes.get(node or "", "")))

    def location(self, node: str) -> Location | None:
        if node not in self._locations:
            match = _PLACE.search(self._nodes.get(node, ""))
            if match is None:
                self._locations[node] = None
            elif match[1] == "0":
                self._locations[node] = self.location(match[4]) if match[4] else None
            else:
                file = self._file(match[3])
                self._locations[node] = Location(file, int(match[1]), int(match[2] or 0))
        return self._locations[node]

    def declared_at(self, node: str | None) -> Location | None:
        """The line of a function or a variable."""
        line = self.fields(node).get("line")
        return Location(self._file(node), int(line)) if node and line else None

    def _file(self, scope: str) -> str:
        if scope not in self._files:
            name = unquote(self.fields(self.fields(scope).get("file")).get("filename", "<stdin>"))
            self._files[scope] = self._source_name if name.endswith("<stdin>") else name
        return self._files[scope]

    def name(self, node: str | None) -> str:
        return unquote(self.fields(node).get("name", ""))

    def scopes(self, location: str | None) -> tuple[int, ...]:
        """The numbers of the blocks around a place, from the innermost to its function."""
        found, fields = [], self.fields(location)
        while "scope" in fields and "spFlags" not in fields:
            found.append(int(fields["scope"][1:]))
            fields = self.fields(fields["scope"])
        return tuple(found)

    def type_name(self, node: str | None) -> str:
        """Much as the source spells it."""
        fields = self.fields(node)
        tag = fields.get("tag", "").removeprefix("DW_TAG_").removesuffix("_type")
        if "name" in fields or not fields:
            keyword = {"structure": "struct ", "union": "union ", "enumeration": "enum "}.get(tag)
            return (keyword or "") + (self.name(node) or "void")
        if tag in ("structure", "union"):
            return "struct" if tag == "structure" else tag
        inner = self.type_name(fields.get("baseType"))
        if tag == "array":
            counts = (self.fields(each).get("count", "") for each in self.items(fields["elements"]))
            is_vector = "DIFlagVector" in fields.get("flags", "")
            return inner + "".join(each if is_vector else f"[{each}]" for each in counts)
        return inner + {"pointer": "*", "reference": "&"}.get(tag, "")

    def global_variable(self, definition: str) -> str | None:
        """The node that describes the global with this definition."""
        attached = re.fullmatch(r"!\d+", definition.rpartition("!dbg ")[2])
        return self.fields(attached and attached[0]).get("var")

    def local_variables(self, function: FunctionText) -> list[str]:
        """The names of the variables that the function's own body declares."""
        nodes = self.items(self.fields(function.attachment("dbg")).get("retainedNodes"))
        return [
            self.name(node)
            for node in nodes
            if "!DILocalVariable(" in self._nodes[node] and "arg" not in self.fields(node)
        ]

    def parameter_types(self, function: FunctionText) -> list[str]:
        subroutine = self.fields(function.attachment("dbg")).get("type")
        return self.items(self.fields(subroutine).get("types"))[1:]

    def _resolved(self, node: str | None) -> tuple[str, dict[str, str], str]:
        """Past typedefs and qualifiers: the node, its fields, and the last typedef's name."""
        typedef, seen = "", set()
        while (fields := self.fields(node)).get("tag") in _TRANSPARENT_TAGS and node not in seen:
            seen.add(node)
            typedef, node = self.name(node) or typedef, fields.get("baseType")
        return node or "", fields, typedef

    def base_type(self, node: str) -> str:
        """The node that is left after typedefs, qualifiers, pointers and arrays."""
        while inner := self.fields(node).get("baseType"):
            node = inner
        return node

    def pointee(self, node: str) -> DataType | None:
        return self.data_type(self._resolved(node)[1].get("baseType"))

    def data_type(self, node: str | None) -> DataType | None:
        """None for `void`, and for a struct that is never defined."""
        node, fields, typedef = self._resolved(node)
        if node not in self._types:
            self._types[node] = None  # in case hand-written metadata holds a cycle
            self._types[node] = self._describe(fields, typedef)
        return self._types[node]

    def _describe(self, fields: dict[str, str], typedef: str) -> DataType | None:
        bits, tag = int(fields.get("size", 0)), fields.get("tag")
        if tag == "DW_TAG_array_type":
            return self._array(fields)
        if (keyword := _KEYWORDS.get(tag or "")) and "elements" in fields:
            name = f"{keyword} {unquote(fields['name'])}" if "name" in fields else typedef
            return self._struct(name or keyword, bits // 8, fields["elements"])
        if tag == "DW_TAG_enumeration_type" and "baseType" in fields:
            return self.data_type(fields["baseType"])
        encoding = fields.get("encoding", "unsigned")
        if encoding == "DW_ATE_boolean":
            return scalar_type("bool")
        if encoding == "DW_ATE_float":
            return scalar_type(FLOAT_NAMES[bits]) if bits in FLOAT_NAMES else None
        prefix = "u" if "unsigned" in encoding else ""
        return scalar_type(prefix + INTEGER_NAMES[bits]) if bits in INTEGER_NAMES else None

    def _array(self, fields: dict[str, str]) -> DataType | None:
        element = self.data_type(fields.get("baseType"))
        if element is None:
            return None
        is_vector = "DIFlagVector" in fields.get("flags", "")
        for subrange in reversed(self.items(fields.get("elements"))):
            count = self.fields(subrange).get("count", "")
            element = (vector_type if is_vector else array_type)(
                element, int(count) if count.isdigit() else 0
            )
        return element

    def _struct(self, name: str, size: int, elements: str) -> DataType:
        members: list[Field] = []
        align = 1
        for node in self.items(elements):
            fields = self.fields(node)
            type = self.data_type(fields.get("baseType"))
            is_part = fields.get("tag") in ("DW_TAG_member", "DW_TAG_inheritance")
            if type is None or not is_part or "DIFlagStaticMember" in fields.get("flags", ""):
                continue
            offset = int(fields.get("offset", 0)) // 8
            align = max(align, type.align, int(fields.get("align", 0)) // 8)
            if "name" in fields:
                members.append(Field(self.name(node), offset, type))
            else:  # a base class, or an anonymous struct or union, lends its members to this one
                members += [Field(f.name, offset + f.offset, f.type) for f in type.fields]
        members = list({each.name: each for each in members}.values())  # a name hides a base's
        is_packed = size % align or any(field.offset % field.type.align for field in members)
        return struct_type(name, size, 1 if is_packed else align, members)
