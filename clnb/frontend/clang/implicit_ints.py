"""Find the values that lose something when a declaration without a type makes them an int."""

from __future__ import annotations

import re
from collections.abc import Iterator

from clnb.frontend.clang.c_types import CTypes
from clnb.frontend.clang.syntax_tree import Node, bare
from clnb.frontend.clang.value_flow import ValueFlow
from clnb.frontend.clang.wrong_pointers import integer_value

_ROUNDING = ("floor", "ceil", "trunc", "round", "rint")
_INT_BITS, _LONG_BITS = 31, 63
# Ids, sizes and ints count as small, so that index arithmetic fits and `id << 24` does not.
_INDEX_BITS = 8


class ImplicitInts:
    def __init__(self, flow: ValueFlow, types: CTypes) -> None:
        self._flow, self._types = flow, types
        self._lengths: dict[Node, int] = {}
        self._losses = list(self._find_losses())

    def lost_value(self, declaration: Node) -> Node | None:
        """A value that does not survive being given to it, or to something of its typedef."""
        is_used = declaration["isUsed"] or declaration["isReferenced"]
        if declaration.kind in ("VarDecl", "ParmVarDecl") and not is_used:
            return None
        names = {declaration["name"]} if declaration.kind == "TypedefDecl" else set()
        holders = {declaration}
        for node in self._flow.nodes if names else ():
            base = node.type.partition("(")[0]
            if node.kind.endswith("Decl") and names & set(re.findall(r"\w+", base)):
                holders.add(node)
                names |= {node["name"]} if node.kind == "TypedefDecl" else set()
        return next((value for holder, value in self._losses if holder in holders), None)

    def _find_losses(self) -> Iterator[tuple[Node | None, Node]]:
        for node in self._flow.nodes:
            if node.kind == "CompoundAssignOperator":
                target, value = node.children
                holder = self._holder_of_place(target)
            elif node.kind == "ImplicitCastExpr":
                holder, value = self._holder_of_value(node), node.children[0]
            elif node.parent.kind == "CallExpr":  # without a prototype, nothing is converted
                holder, value = self._flow.destination(node), node
            else:
                continue
            if holder and self._may_not_fit(value):
                yield holder, value

    def _holder_of_value(self, node: Node) -> Node | None:
        """An array or a pointer counts as the holder of its elements."""
        while node.parent.kind == "InitListExpr" and not self._flow.destination(node):
            node = node.parent
        if node.parent.operator == "=" and node is node.parent.children[1]:
            return self._holder_of_place(node.parent.children[0])
        return self._flow.destination(node)

    def _holder_of_place(self, place: Node) -> Node | None:
        while not self._flow.named(place) and place.children:
            place = place.children[0]
        return self._flow.named(place)

    def _may_not_fit(self, value: Node) -> bool:
        type = self._types.of(value.type)
        if type.kind == "float":
            return not self._is_whole(value)
        return type.kind == "int" and type.size > 4 and self._bits(value) > _INT_BITS

    def _is_whole(self, value: Node) -> bool:
        value = bare(value)
        if value.kind == "FloatingLiteral":
            return float(value["value"]).is_integer() and float(value["value"]) < 2**_INT_BITS
        if value.operator in ("FloatingCast", "+", "-", "*"):
            return all(map(self._is_whole, value.children))
        return value.operator == "IntegralToFloating" or self._flow.built_in(value) in _ROUNDING

    def _bits(self, value: Node) -> int:
        """An estimate of the length of an integer."""
        if value not in self._lengths:
            self._lengths[value] = 0  # for a variable that is made from itself
            self._lengths[value] = self._estimate_bits(value)
        return self._lengths[value]

    def _estimate_bits(self, value: Node) -> int:
        flow = self._flow
        if (literal := integer_value(value)) is not None:
            return literal.bit_length()
        type = self._types.of(value.type)
        is_narrow = type.size <= 4 or type.kind == "pointer"  # of which only differences come here
        if is_narrow or value["name"] == "sizeof" or flow.built_in(value).startswith("get_"):
            return _INDEX_BITS
        if earlier := flow.backward(value):
            return max(map(self._bits, earlier))
        if value.operator == "IntegralCast":
            # Whoever casts to long expects more than an int holds.
            least = _INT_BITS if value.kind == "CStyleCastExpr" else 0
            return max(self._bits(value.children[0]), least)
        if flow.built_in(value) in ("min", "clamp"):
            return min(self._bits(each) for each in value.children[1:][-2:])
        if not value["opcode"] or (value.operator == "*" and len(value.children) == 1):
            return _LONG_BITS
        first, last = (self._bits(value.children[n]) for n in (0, -1))
        shift = integer_value(value.children[-1])
        return {
            "*": first + last,
            "/": first - last + 1 if shift else first,
            "%": min(first, last),
            "&": min(first, last),
            "<<": first + (_INT_BITS if shift is None else shift),
            ">>": first - (shift or 0),
        }.get(value.operator.removesuffix("="), max(first, last))
