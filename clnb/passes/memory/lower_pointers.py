"""Replace pointers by roots and offsets, since Vulkan has neither pointer casts nor arithmetic.

A pointer that may be in several roots also carries a tag, and its accesses branch on that. One
that has been an integer is just its address, and its accesses branch on the roots' ranges.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from clnb.ir.ops import MEMORY_ACCESSES, Atomic, Op
from clnb.ir.rewriter import REMOVED, Rewriter
from clnb.ir.types import BOOL, I32, POINTER, VOID, Type
from clnb.ir.values import FALSE, NULL, TRUE, Constant, Function, Instruction, Root, Value, i32
from clnb.passes.analysis.accesses import describe_use
from clnb.passes.analysis.offsets import Offset
from clnb.passes.analysis.pointers import Pointee, PointerAnalysis
from clnb.passes.analysis.pools import Member, look_up
from clnb.passes.context import Context, Instruments
from clnb.passes.memory.float_atomics import build_atomic
from clnb.passes.memory.place_roots import RootPlaces

_NULL_PAGE = 4096  # no root has an address below this


def lower_pointers(function: Function, context: Context) -> None:
    """Afterwards no value is a pointer, and memory is reached by READ, WRITE and ATOMIC_ELEMENT.

    That holds of the helpers too, which share the storage of roots with the kernel.
    """
    analyses = {each: PointerAnalysis(each) for each in (function, *context.helpers)}
    places = RootPlaces(analyses, context)
    for each, pointers in analyses.items():
        _Pointers(each, pointers, places, context).run()


class _Pointers(Rewriter):
    def __init__(
        self, function: Function, pointers: PointerAnalysis, places: RootPlaces, context: Context
    ) -> None:
        super().__init__(function)
        self.context = context
        self.watcher = context.instruments
        self.pointers = pointers
        self.places = places
        self._offsets: dict[Value, Offset] = {}
        self._tags: dict[Value, Value] = {}
        self._open_phis: list[tuple[Instruction, list[Instruction]]] = []

    def start(self) -> None:
        self.places.start(self.build)

    def visit(self, instruction: Instruction) -> Value | None:
        op, operands = instruction.op, instruction.operands
        if instruction.type is POINTER:
            self._define(instruction)
            return instruction  # no longer in the function, but still the key to its parts
        if op in MEMORY_ACCESSES:
            return self._access(instruction)
        if op is Op.KEEP:  # its load has been watched by now
            return REMOVED
        if op is Op.POINTER_TO_INT:
            return self._address(operands[0]).in_units(self.build, 1, instruction.type)
        if op is Op.POINTS_INTO:
            return self._dispatch(
                operands[0],
                lambda root, _: [Constant(BOOL, _first(root).address_space == instruction.detail)],
                [FALSE],
            )[0]
        if op is Op.POINTER_ROOT:
            numbers = {root: number for number, root in enumerate(operands[1:], 1)}
            if_null: list[Value] = [i32(numbers.get(NULL, 0))]
            return self._dispatch(
                operands[0], lambda root, _: [i32(numbers.get(_first(root), 0))], if_null
            )[0]
        if op is Op.POINTER_OFFSET:
            return self._offset_in_root(operands[0], instruction.type)
        if op is Op.ICMP and operands[0].type is POINTER:
            return self._compare(instruction.name, *operands)
        return None

    # The parts of a pointer

    def _offset(self, pointer: Value) -> Offset:
        return self._offsets.get(pointer, Offset())

    def _tag(self, pointer: Value) -> Value:
        if pointer in self._tags:
            return self._tags[pointer]
        (root,) = self.pointers[pointer].roots
        return i32(self.pointers.tag(root))

    def _address(self, pointer: Value) -> Offset:
        if self.pointers[pointer].is_address:
            return self._offset(pointer)
        build = self.build
        chosen: Value = Constant(self.function.index_type, 0)
        for root in self.pointers.roots(pointer):
            is_it = build.compare("eq", self._tag(pointer), self.pointers.tag(root))
            chosen = build.select(is_it, self.places.addresses[root], chosen)
        return self._offset(pointer).plus(build, chosen, 1)

    def _parts(self, pointer: Value, joined: Pointee) -> list[Value]:
        """What a phi or a select carries for the pointer: its position, then maybe its tag."""
        modulus, residue = joined.alignment
        offset = self._address(pointer) if joined.is_address else self._offset(pointer)
        position = offset.plus_bytes(-residue).in_units(self.build, modulus)
        return [position, self._tag(pointer)] if _is_tagged(joined) else [position]

    def _define(self, pointer: Instruction) -> None:
        build, operands, pointee = self.build, pointer.operands, self.pointers[pointer]
        if pointer.op is Op.POINTER_ADD:
            self._offsets[pointer] = self._offset(operands[0]).plus(
                build, operands[1], pointer.detail_as(int)
            )
            if _is_tagged(pointee):
                self._tags[pointer] = self._tag(operands[0])
            return
        if pointer.op is Op.INT_TO_POINTER:
            address = build.resize(operands[0], self.function.index_type)
            self._offsets[pointer] = Offset().plus(build, address, 1)
            return
        parts: Sequence[Value]
        if pointer.op is Op.PHI:
            types = [self.function.index_type, *([I32] if _is_tagged(pointee) else [])]
            parts = phis = [build.append(Op.PHI, type) for type in types]
            self._open_phis.append((pointer, phis))
        else:
            pairs = zip(*(self._parts(each, pointee) for each in operands[1:]), strict=True)
            parts = [build.select(operands[0], *pair) for pair in pairs]
        modulus, residue = pointee.alignment
        self._offsets[pointer] = Offset((), residue).plus(build, parts[0], modulus)
        if _is_tagged(pointee):
            self._tags[pointer] = parts[1]

    def finish(self) -> None:
        for pointer, phis in self._open_phis:
            for operand, block in zip(pointer.operands, pointer.blocks, strict=True):
                with self.at_end_of(block):
                    parts = self._parts(operand, self.pointers[pointer])
                for phi, part in zip(phis, parts, strict=True):
                    phi.operands.append(part)
                    phi.blocks = pointer.blocks

    # Uses

    def _offset_in_root(self, pointer: Value, type: Type) -> Value:
        def in_bytes(offset: Offset) -> list[Value]:
            return [offset.in_units(self.build, 1, type)]

        if not self.pointers[pointer].is_address:
            return in_bytes(self._offset(pointer))[0]
        return self._dispatch(pointer, lambda _, offset: in_bytes(offset), [Constant(type, 0)])[0]

    def _compare(self, predicate: str, left: Value, right: Value) -> Value:
        build, one, other = self.build, self.pointers[left], self.pointers[right]
        if one.is_address or other.is_address:
            addresses = (self._address(each).in_units(build, 1) for each in (left, right))
            return build.compare(predicate, *addresses)
        relation = predicate[-2:]
        is_equality = relation in ("eq", "ne")
        tags = self._tag(left), self._tag(right)
        if is_equality and one.roots.isdisjoint(other.roots):
            return FALSE if relation == "eq" else TRUE
        # Offsets are signed: a loop may step a pointer to just before its array.
        unit = min(one.alignment.bytes, other.alignment.bytes)
        offsets = (self._offset(each).in_units(build, unit) for each in (left, right))
        within = build.compare(relation if is_equality else f"s{relation}", *offsets)
        return build.select(build.compare("eq", *tags), within, build.compare(predicate, *tags))

    def _dispatch(
        self,
        pointer: Value,
        reach: Callable[[Root | Member, Offset], list[Value]],
        if_null: list[Value],
    ) -> list[Value]:
        """Build `reach` for whichever root the pointer turns out to be in."""
        build, pointee, offset = self.build, self.pointers[pointer], self._offset(pointer)
        roots: list[Root | None] = list(self.pointers.roots(pointer))
        pools = self.places.pools
        if pointee.is_address:
            position = offset.in_units(build, 1)
            # A pool's first member stands for all.
            firsts = {pools.get(root, [root])[0] for root in self.pointers.roots(pointer)}
            roots = [root for root in self.places.addresses if root in firsts]
        else:
            position = self._tag(pointer)
            roots = [None, *roots] if NULL in pointee.roots else roots

        def start_of(root: Root | None) -> Value:
            assert root
            return (
                self.places.addresses[root] if pointee.is_address else i32(self.pointers.tag(root))
            )

        def among(roots: list[Root | None]) -> list[Value]:
            if len(roots) > 1:
                low, high = roots[: len(roots) // 2], roots[len(roots) // 2 :]
                is_low = build.compare("ult", position, start_of(high[0]))
                return build.if_else(is_low, lambda: among(low), lambda: among(high))
            if not roots or roots[0] is None:
                return if_null
            if not pointee.is_address:
                return reach(roots[0], offset)
            if roots[0] in pools:
                member, within = self.places.member_at(build, pools[roots[0]], position)
                return reach(member, Offset().plus(build, within, 1))
            # Offsets are signed and addresses are not, so subtract before dividing.
            within = build.sub(position, start_of(roots[0]))
            return reach(roots[0], Offset().plus(build, within, 1))

        return among(roots)

    def _access(self, access: Instruction) -> Value:
        build, (pointer, *operands) = self.build, access.operands
        use = describe_use(access, self.pointers)

        def reach(target: Root | Member, offset: Offset) -> list[Value]:
            if self.watcher:
                self.watcher.watch(build, access, target, offset)
            root = _first(target)
            storage, start = self.places[root]
            if isinstance(target, Member):
                starts = [self.places[each][1] for each in target.pool]
                offset = offset.plus(build, look_up(build, starts, target.number), 1)
                multiple = math.gcd(*starts)
            else:
                offset, multiple = offset.plus_bytes(start), start
            here = use._replace(alignment=use.alignment.plus_multiple_of(multiple))
            if access.op is Op.LOAD:
                return storage.load(build, offset, here)
            if root.address_space == "constant":
                return zeros
            if access.op is Op.STORE:
                storage.store(build, offset, here, build.unpack(operands[0]))
                return []
            atomic = access.detail_as(Atomic)
            old = build_atomic(build, self.context, root, storage, offset, here, operands, atomic)
            return [] if access.type is VOID else [old]

        zeros: list[Value] = [Constant(lane, 0) for lane in access.type.lanes if lane is not VOID]
        if self.watcher:
            self._watch_for_null(access, self.watcher)
        values = self._dispatch(pointer, reach, zeros)
        return build.pack(values) if values else REMOVED

    def _watch_for_null(self, access: Instruction, watcher: Instruments) -> None:
        build, pointer = self.build, access.operands[0]
        pointee, offset = self.pointers[pointer], self._offset(pointer)
        if pointee.is_address:
            is_null = build.compare("ult", offset.in_units(build, 1), _NULL_PAGE)
        elif NULL in pointee.roots:
            is_null = build.compare("eq", self._tag(pointer), self.pointers.tag(NULL))
        else:
            return
        build.if_else(is_null, lambda: watcher.watch(build, access, None, offset))


def _first(target: Root | Member) -> Root:
    return target.pool[0] if isinstance(target, Member) else target


def _is_tagged(pointee: Pointee) -> bool:
    return len(pointee.roots) > 1 and not pointee.is_address
