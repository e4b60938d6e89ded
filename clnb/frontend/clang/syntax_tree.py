"""clang's syntax tree, from -ast-dump=json."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

Position = tuple[int, int]  # the line, and the column in bytes


class Node:
    """A declaration, statement or expression. `node[key]` reads clang's record of it."""

    def __init__(self, data: dict[str, Any], parent: Node | None = None, index: int = 0) -> None:
        self._data = data
        self.kind: str = data.get("kind", "")
        self.parent = parent or self
        self.index = index  # among its parent's children
        # The values of a list that leaves elements out come after the filler for those.
        inner = data.get("inner") or data.get("array_filler", ())[1:]
        self.children = [Node(each, self, index) for index, each in enumerate(inner)]

    def __getitem__(self, key: str) -> Any:
        return self._data.get(key)

    @property
    def type(self) -> str:
        """As the source spells it."""
        return str(self._data.get("type", {}).get("qualType", ""))

    @property
    def operator(self) -> str:
        """Of an operator, its symbol; of a cast, clang's name for the conversion."""
        return str(self["opcode"] or self["castKind"] or "")

    @property
    def position(self) -> Position:
        """Where clang's messages put a declaration's name, or the start of anything else."""
        at = self._location
        if "expansionLoc" in at:
            is_argument = at["expansionLoc"].get("isMacroArgExpansion")
            spelt, used = _position(at["spellingLoc"]), _position(at["expansionLoc"])
            return max(spelt, used) if is_argument else used
        return _position(at)

    @property
    def spelling_position(self) -> Position:
        """The same, but inside the macro that holds the text."""
        return _position(self._location.get("spellingLoc", self._location))

    @property
    def _location(self) -> dict[str, Any]:
        return dict(self["loc"] or (self["range"] or {}).get("begin", {}))

    def walk(self) -> Iterator[Node]:
        todo = [self]
        while todo:
            yield (node := todo.pop())
            todo += reversed(node.children)

    def enclosing(self, kind: str) -> Node | None:
        node = self.parent
        while node.kind != kind and node.parent is not node:
            node = node.parent
        return node if node.kind == kind else None

    def of_kind(self, kind: str) -> list[Node]:
        return [each for each in self.children if each.kind == kind]


def _position(location: dict[str, Any]) -> Position:
    return location.get("line", 0), location.get("col", 0)


def read_tree(dump: str) -> Node:
    line = 0

    def restore_line(record: dict[str, Any]) -> dict[str, Any]:
        # The dump leaves out a line that is the same as the last one.
        nonlocal line
        if "tokLen" in record:
            record["line"] = line = record.get("presumedLine", record.get("line", line))
        return record

    return Node(json.loads(dump, object_hook=restore_line))


def bare(node: Node) -> Node:
    """The expression without its parentheses, and without the casts that change no value."""
    while node.kind in ("ParenExpr", "ConstantExpr") or node.operator in ("LValueToRValue", "NoOp"):
        node = node.children[0]
    return node
