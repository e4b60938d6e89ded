"""Follow values through the variables, calls and returns of a syntax tree."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from clnb.frontend.clang.syntax_tree import Node, bare


class ValueFlow:
    """Which expressions are given to each *holder*, and which name it, whatever their order.

    A holder is a variable, a parameter, a field, or a function, which holds its result.
    """

    def __init__(self, root: Node, fields_of: Callable[[str], Sequence[Node]]) -> None:
        self.nodes = list(root.walk())
        self._fields_of = fields_of
        self._declarations = {each["id"]: each for each in self.nodes if each.kind.endswith("Decl")}
        self._definitions = {
            each["mangledName"]: each
            for each in root.of_kind("FunctionDecl")
            if each.of_kind("CompoundStmt")
        }
        self._given: defaultdict[Node, list[Node]] = defaultdict(list)
        self._mentions: defaultdict[Node, list[Node]] = defaultdict(list)
        for node in self.nodes:
            if holder := self.destination(node):
                self._given[holder].append(node)
            if holder := self.named(node):
                self._mentions[holder].append(node)
            is_update = node.kind == "CompoundAssignOperator" or node.operator in ("++", "--")
            if is_update and (holder := self.named(bare(node.children[0]))):
                self._given[holder].append(node)

    def named(self, node: Node) -> Node | None:
        """The holder whose value the expression is. A built-in is none."""
        if node.kind == "CallExpr":
            function = self._declarations.get(_callee(node).get("id"))
            return function and self._definitions.get(function["mangledName"])
        id = node["referencedMemberDecl"] or (node["referencedDecl"] or {}).get("id")
        found = self._declarations.get(id)
        return found if found and found.kind in ("VarDecl", "ParmVarDecl", "FieldDecl") else None

    def built_in(self, node: Node) -> str:
        """The name of the built-in that the expression calls, if it calls one."""
        is_built_in = node.kind == "CallExpr" and not self.named(node)
        return str(_callee(node).get("name", "")) if is_built_in else ""

    def destination(self, node: Node) -> Node | None:
        """The holder that the expression initialises, or is assigned, passed or returned to."""
        parent = node.parent
        if not node["valueCategory"]:
            return None
        if parent.kind == "VarDecl":
            return parent
        if parent.kind == "ReturnStmt":
            return parent.enclosing("FunctionDecl")
        if parent.operator == "=" and node is parent.children[1]:
            return self.named(bare(parent.children[0]))
        if parent.kind == "CallExpr" and (function := self.named(parent)):
            holders: list[Node | None] = [None, *function.of_kind("ParmVarDecl")]
        elif parent.kind == "InitListExpr" and parent["field"]:  # of a union
            holders = [self._declarations.get(parent["field"]["id"])]
        elif parent.kind == "InitListExpr":
            holders = list(self._fields_of(parent.type))
        else:
            return None
        return holders[node.index] if node.index < len(holders) else None

    def onward(self, node: Node) -> list[Node] | None:
        """The expressions that take on this one's value unchanged; None if it is used here."""
        parent = node.parent
        is_first = node is parent.children[0]
        if holder := self.destination(node):
            return [*self._mentions[holder], *([parent] if parent.operator == "=" else [])]
        if bare(parent) is not parent or (parent.kind == "ConditionalOperator" and not is_first):
            return [parent]
        if parent.operator == ",":
            return [] if is_first else [parent]
        is_overwritten = parent.operator == "=" and is_first
        is_dropped = parent.kind.endswith("Stmt") or parent.operator == "ToVoid"
        return [] if is_overwritten or is_dropped or parent["name"] == "sizeof" else None

    def backward(self, node: Node) -> list[Node] | None:
        """The expressions whose value this one takes on; None if it is made here."""
        if bare(node) is not node:
            return [bare(node)]
        if node.kind == "ConditionalOperator":
            return node.children[1:]
        if node.operator in ("=", ","):
            return node.children[1:]
        holder = self.named(node)
        return (holder and self._given[holder]) or None

    def origins(
        self, node: Node, also: Callable[[Node], Sequence[Node]] = lambda _: ()
    ) -> list[Node]:
        """Where the value may have been made. `also` gives further steps back."""
        found, todo = [], [node]
        for each in todo:
            earlier = also(each) or self.backward(each)
            found += [] if earlier else [each]
            todo += [other for other in earlier or () if other not in todo]
        return found

    def uses(self, node: Node, passes_on: Callable[[Node], bool] = lambda _: False) -> list[Node]:
        """The operands that have the value where it is used. `passes_on` picks further steps."""
        found, todo = [], [node]
        for each in todo:
            later = self.onward(each)
            if later is None and passes_on(each):
                later = [each.parent]
            found += [each] if later is None else []
            todo += [other for other in later or () if other not in todo]
        return found


def _callee(call: Node) -> dict[str, Any]:
    references = (each["referencedDecl"] for each in call.children[0].walk())
    return next(filter(None, references), {})
