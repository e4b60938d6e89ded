"""Tell whether an implicit conversion to or from a pointer changes what a program computes."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from clnb.frontend.clang.c_types import CType, CTypes
from clnb.frontend.clang.syntax_tree import Node, bare
from clnb.frontend.clang.value_flow import ValueFlow

POINTER_CASTS = ("BitCast", "AddressSpaceConversion")
_SELECTIONS = ("ArraySubscriptExpr", "MemberExpr", "ExtVectorElementExpr")
_STEPS = ("+", "-", "+=", "-=", "++", "--")
_COMPARISONS = ("==", "!=", "<", ">", "<=", ">=")
_EXCHANGE = re.compile(r"atom(ic)?_(cmpxchg|xchg)")


class _Access(NamedTuple):
    """A place where a pointer is followed."""

    node: Node  # what it points to; or the pointer itself, if it goes to a built-in or out of sight
    type: CType
    offset: int  # as far as constants tell
    has_moved: bool  # by pointer arithmetic


class Pointers:
    """Judges the conversions of one program, given those between incompatible pointers."""

    def __init__(self, flow: ValueFlow, types: CTypes, incompatible: Iterable[Node]) -> None:
        self._flow, self._types = flow, types
        self._misreadings = {cast: list(self._find_misreadings(cast)) for cast in incompatible}
        self._misread = {each.node for found in self._misreadings.values() for each in found}

    # A pointer as another kind of pointer

    def misreads(self, cast: Node) -> bool:
        """Whether memory is used as a type that it does not hold, other than to move its bits."""
        actual = self._types.pointee(cast.children[0])
        return not all(self._only_moves_bits(each, actual) for each in self._misreadings[cast])

    def _find_misreadings(self, cast: Node) -> Iterator[_Access]:
        types, pointer = self._types, converted(cast)
        taken_as = types.pointee(pointer)
        if _is_raw(taken_as):
            return
        for access in self._accesses(pointer):

            def fits(node: Node, access: _Access = access) -> bool:
                actual = types.pointee(node)
                are_records = actual.kind == taken_as.kind == "record"
                if access.has_moved and are_records and actual.size != taken_as.size:
                    return False
                return _is_raw(actual) or self._holds(actual, access.type, access.offset)

            def before_cast(node: Node) -> Sequence[Node]:
                return node.children[:1] if node.operator in (*POINTER_CASTS, *_STEPS) else ()

            # It may only be going back to the type that it had.
            if not fits(cast.children[0]) and not all(
                types.of(each.type).kind == "pointer" and fits(each)
                for each in self._flow.origins(cast.children[0], before_cast)
            ):
                yield access

    def _holds(self, actual: CType, wanted: CType, offset: int) -> bool:
        return all(
            any(self._is_same(scalar, each) for each in actual.scalars_at(offset + at))
            for at, scalar in wanted.scalars()
        )

    def _is_same(self, a: CType, b: CType) -> bool:
        if a.kind == b.kind == "pointer":
            a, b = self._types.of(a.pointee), self._types.of(b.pointee)
            return _is_raw(a) or _is_raw(b) or "record" in (a.kind, b.kind) or self._holds(b, a, 0)
        return (a.kind, a.size) == (b.kind, b.size)

    def _accesses(self, pointer: Node) -> Iterator[_Access]:
        flow, types = self._flow, self._types
        seen: set[tuple[Node, bool]] = set()
        todo = [(pointer, 0, False)]
        for value, offset, has_moved in todo:
            for use in flow.uses(value):
                if (use, has_moved) in seen:
                    continue
                seen.add((use, has_moved))
                user, pointee = use.parent, types.pointee(use)
                if user.operator in _STEPS and types.of(user.type).kind == "pointer":
                    todo.append((user, offset, True))
                    if user.operator not in ("+", "-"):  # the variable itself moves
                        todo.append((pointer, offset, True))
                elif user.operator in POINTER_CASTS:
                    # An explicit cast says what is meant, and one to another type has its own turn.
                    if user.kind == "ImplicitCastExpr" and types.pointee(user) == pointee:
                        todo.append((user, offset, has_moved))
                elif user.kind in _SELECTIONS or user.operator == "*":
                    access = self._innermost(use, offset, has_moved)
                    if access.node.parent.operator in ("&", "ArrayToPointerDecay"):
                        todo.append((access.node.parent, access.offset, access.has_moved))
                    elif flow.onward(access.node) != [] or access.node.parent.operator == "=":
                        yield access
                elif self._may_follow(user):
                    yield _Access(use, pointee, offset, has_moved)

    def _may_follow(self, user: Node) -> bool:
        if user.kind == "CallExpr":
            return self._flow.built_in(user) not in ("prefetch", "printf", "__printf")
        return user.operator in ("=", "&") or user.kind == "InitListExpr"

    def _innermost(self, pointer: Node, offset: int, has_moved: bool) -> _Access:
        """Narrow `p[1]` down to `p[1].a.b`."""
        node, types = pointer.parent, self._types
        whole = types.pointee(pointer)
        if node.kind == "ArraySubscriptExpr":
            index = integer_value(node.children[1])
            offset += (index or 0) * whole.size
            has_moved |= index != 0
        while True:
            starts = {field: start for field, start, _ in whole.fields}
            field = self._flow.named(node)
            offset += starts.get(field, 0) if field else 0
            whole = types.of(node.type)
            is_member = node.parent.kind == "MemberExpr" and not node.parent["isArrow"]
            if not is_member and node.parent.kind != "ParenExpr":
                return _Access(node, whole, offset, has_moved)
            node = node.parent

    def _only_moves_bits(self, access: _Access, actual: CType) -> bool:
        node, user = access.node, access.node.parent
        sizes = {scalar.size for type in (actual, access.type) for _, scalar in type.scalars()}
        if len(sizes) > 1 and (actual.kind != "record" or access.type.kind == "record"):
            return False
        if name := self._flow.built_in(user):
            values = [each for each in user.children[1:] if each is not node]
            if "_half" in name:  # halves are often kept as ushort
                return True
            if _EXCHANGE.fullmatch(name):
                origins = (origin for each in values for origin in self._flow.origins(each))
                return all(each.operator != "FloatingToIntegral" for each in origins)
            return name.startswith(("atom", "vstore")) and any(map(self._is_bits, values[:1]))
        if user.operator == "=" and node is user.children[0]:
            return self._is_bits(user.children[1])
        return all(map(self._takes_bits, self._flow.uses(node, _is_integer_cast)))

    def _is_bits(self, value: Node) -> bool:
        """Whether the value was never meant as a number of its own type."""

        def before_cast(node: Node) -> Sequence[Node]:
            is_followed = node.operator in ("IntegralCast", "IntegralToFloating", "VectorSplat")
            return node.children if is_followed else ()

        return all(
            each.kind == "AsTypeExpr"
            or each in self._misread
            or each["value"] == "0"
            or _EXCHANGE.fullmatch(self._flow.built_in(each))
            or self._is_union_member(each)
            for each in self._flow.origins(value, before_cast)
        )

    def _is_union_member(self, node: Node) -> bool:
        field = self._flow.named(node)
        return bool(field and field.parent["tagUsed"] == "union")

    def _takes_bits(self, use: Node) -> bool:
        user = use.parent
        if user.operator == "=":
            return bare(user.children[0]) in self._misread
        if user.operator in ("==", "!="):
            return all(map(self._is_bits, user.children))
        return user.kind == "AsTypeExpr" or bool(_EXCHANGE.fullmatch(self._flow.built_in(user)))

    # Pointers and integers

    def uses_number_as_address(self, cast: Node) -> bool:
        if self._is_address(cast.children[0]):
            return False
        return cast.parent.operator in _COMPARISONS or any(self._accesses(cast))

    def uses_address_as_number(self, cast: Node) -> bool:
        """Going back to a pointer, and tests of alignment, order and distance are all sound."""
        if bare(cast.children[0]).operator == "NullToPointer":
            return False

        def stays_address(use: Node) -> bool:
            return _is_integer_cast(use) or (
                use.parent.operator in _STEPS and not self._has_two_addresses(use.parent)
            )

        return not all(
            use.parent.operator in ("IntegralToPointer", "IntegralToBoolean", "!", "&", "%")
            or use.parent.operator in ("&&", "||")
            or use.parent.kind == "ConditionalOperator"
            or self._has_two_addresses(use.parent)
            or (
                use.parent.operator in _COMPARISONS and 0 in map(integer_value, use.parent.children)
            )
            for use in self._flow.uses(cast, stays_address)
        )

    def _has_two_addresses(self, node: Node) -> bool:
        is_binary = node.operator in ("-", *_COMPARISONS) and len(node.children) == 2
        return is_binary and all(map(self._is_address, node.children))

    def _is_address(self, value: Node) -> bool:
        def operands(node: Node) -> Sequence[Node]:
            return node.children if node.operator in ("IntegralCast", "+", "-", "&", "|") else ()

        origins = self._flow.origins(value, operands)
        return any(each.operator == "PointerToIntegral" for each in origins)


def converted(cast: Node) -> Node:
    """The pointer that comes of the cast. Unlike arms of `?:` go to void*, and on from there."""
    node = cast
    if cast.parent.kind == "ConditionalOperator":
        node = cast.parent
        while node.parent.kind == "ParenExpr":
            node = node.parent
        node = node.parent if node.parent.kind == "ImplicitCastExpr" else node
    return node


def integer_value(node: Node) -> int | None:
    """Of a literal."""
    while (node := bare(node)).operator == "IntegralCast":
        node = node.children[0]
    return int(node["value"]) if node.kind == "IntegerLiteral" else None


def _is_raw(type: CType) -> bool:
    """Bytes and void may stand for anything."""
    while type.element:
        type = type.element
    return type.kind == "opaque" or (type.kind, type.size) == ("int", 1)


def _is_integer_cast(use: Node) -> bool:
    return use.parent.operator == "IntegralCast"
