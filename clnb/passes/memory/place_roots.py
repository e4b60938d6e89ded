"""Decide how each root of a kernel is stored, and at which address it pretends to be."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import replace

from clnb.interface.data_types import round_up
from clnb.interface.instruments import BOUNDS_CHECKS, UNCHECKED
from clnb.ir.builder import Builder
from clnb.ir.ops import MEMORY_ACCESSES, Atomic, Fence, Op
from clnb.ir.types import I32, Type, vector
from clnb.ir.values import (
    ADDRESS_STEP,
    Constant,
    Function,
    Root,
    RootKind,
    SpecLength,
    Value,
    Variable,
    i32,
)
from clnb.passes.analysis.accesses import Use, describe_use
from clnb.passes.analysis.pointers import PointerAnalysis
from clnb.passes.analysis.pools import Member, Pool, find_pools
from clnb.passes.context import Context, binding_of
from clnb.passes.memory.float_atomics import with_float_atomics
from clnb.passes.memory.storage import (
    AddressedStorage,
    ArrayStorage,
    BufferStorage,
    ClampedStorage,
    Storage,
    element_for,
)

_LOCAL_ARGUMENT_SPAN = 1 << 18


def _address_order(root: Root) -> tuple[bool, bool, int]:
    return root.kind is RootKind.BUFFER, not root.address, root.address


class RootPlaces:
    """The storage and the address of each root of one kernel and its helpers."""

    def __init__(self, analyses: Mapping[Function, PointerAnalysis], context: Context) -> None:
        self.target = context.target
        self.context = context
        variant = context.variant
        may_stray = variant and not variant.proof.is_complete and not self.target.confines_accesses
        self._bound_storage = ClampedStorage if may_stray else BufferStorage
        self._uses: dict[Root, list[Use]] = defaultdict(list)
        self._shares_global_memory = False
        self._users: dict[Root, set[Function]] = defaultdict(set)
        addressed: list[Root] = []
        for function, pointers in analyses.items():
            self._find_uses(function, pointers)
            addressed += pointers.addressed(function)
        self._addressed = list(dict.fromkeys(addressed))
        self._storages: dict[Root | RootKind, Storage] = {}
        # Of the tables and the variables that lie in the buffer for their kind, by symbol.
        self._starts: dict[str, int] = {}
        for data in filter(None, (context.program.constant_data, context.program.variables)):
            self._starts |= dict(data.offsets)
        self.addresses: dict[Root, Value] = {}  # ascending
        # Races and traces follow each root by itself.
        is_followed = context.variant and context.variant.instruments not in (
            UNCHECKED,
            BOUNDS_CHECKS,
        )
        self.pools = find_pools(() if is_followed else self._addressed, self._storage_key)
        self._indices = {root: pool.index(root) for root, pool in self.pools.items()}

    def _find_uses(self, function: Function, pointers: PointerAnalysis) -> None:
        for instruction in function.instructions():
            if instruction.op in MEMORY_ACCESSES:
                use = describe_use(instruction, pointers)
                for root in pointers.roots(instruction.operands[0]):
                    self._uses[root].append(use)
                    self._users[root].add(function)
            if instruction.op in (Op.BARRIER, Op.FENCE):
                self._shares_global_memory |= instruction.detail_as(Fence).global_memory
            elif instruction.op is Op.ATOMIC:
                self._shares_global_memory |= instruction.detail_as(Atomic).is_ordered

    def _owner(self, root: Root) -> Function | None:
        """The function whose own variable it can be. Without recursion, any other can be global."""
        if root.kind is not RootKind.PRIVATE or len(self._users[root]) != 1:
            return None
        (user,) = self._users[root]
        return None if root.is_passed and user in self.context.helpers else user

    def _storage_key(self, root: Root) -> Hashable:
        """A table in the constants buffer has no array of its own."""
        is_in_buffer = root.symbol in self._starts
        return None if is_in_buffer else (self._array_element(root), self._owner(root))

    def _array_element(self, root: Root) -> Type:
        uses = with_float_atomics(root, self._uses[root], self.target)
        return element_for(root, uses, self.target)

    def start(self, build: Builder) -> None:
        """Build what must come first in each function, the kernel before the others."""
        variant = self.context.variant
        for root in dict.fromkeys([*self._uses, *self._addressed]):
            if variant and root.ordinal in variant.by_address:
                storage, _ = self[root]
                assert isinstance(storage, AddressedStorage)
                storage.read_header(build, bool(self.context.helpers))
        self._assign_addresses(build)

    def _assign_addresses(self, build: Builder) -> None:
        """Lay the roots out in one address space. Buffers go last: their sizes vary."""
        end: Value = Constant(build.function.index_type, ADDRESS_STEP)
        together = (member for root in self._addressed for member in self.pools.get(root, [root]))
        for root in sorted(dict.fromkeys(together), key=_address_order):
            end = Constant(end.type, root.address) if root.address else end
            self.addresses[root] = end
            size: Value = Constant(end.type, root.size or _LOCAL_ARGUMENT_SPAN)
            if root.kind is RootKind.BUFFER and isinstance(storage := self[root][0], BufferStorage):
                size = storage.size_bytes(build)
            span = build.bit_and(build.add(size, 2 * ADDRESS_STEP - 1), -ADDRESS_STEP)
            end = build.add(end, span)

    def member_at(self, build: Builder, pool: Pool, address: Value) -> tuple[Member, Value]:
        """The member that the address is in or nearest to, and its bytes from that one's start."""
        span = round_up(pool[0].size + ADDRESS_STEP, ADDRESS_STEP)
        within = build.sub(address, self.addresses[pool[0]])
        is_before = build.compare("ult", address, self.addresses[pool[0]])
        index = build.binary(Op.UDIV, within, span)
        last = Constant(address.type, len(pool) - 1)
        index = build.select(build.compare("ult", index, last), index, last)
        index = build.select(is_before, Constant(address.type, 0), index)
        return Member(pool, index), build.sub(within, build.mul(index, span))

    def __getitem__(self, root: Root) -> tuple[Storage, int]:
        """The root's storage, and where in it the root starts."""
        start = self._starts.get(root.symbol)
        if start is None and root in self.pools:
            first = self.pools[root][0]
            if first not in self._storages:
                self._storages[first] = self._pool_storage(self.pools[root])
            storage = self._storages[first]
            assert isinstance(storage, ArrayStorage)
            return storage, self._indices[root] * round_up(root.size, storage.variable.element.size)
        key = root if start is None else root.kind
        if key not in self._storages:
            self._storages[key] = self._storage(root) if start is None else self._shared(root.kind)
        return self._storages[key], start or 0

    def _pool_storage(self, pool: Pool) -> Storage:
        storage = self._storage(pool[0])
        assert isinstance(storage, ArrayStorage)
        one = storage.variable
        assert isinstance(one.length, int)
        variable = replace(one, name=f"{one.name}_and_others", length=one.length * len(pool))
        if pool[0].kind is RootKind.TABLE:
            size = one.length * one.element.size
            variable.initializer = b"".join(
                self._contents(each).ljust(size, b"\0") for each in pool
            )
        return ArrayStorage(variable)

    def _shared(self, kind: RootKind) -> Storage:
        """The buffer of all the tables, or of all the variables."""
        program = self.context.program
        data = program.constant_data if kind is RootKind.TABLE else program.variables
        assert data
        binding = data.descriptor_set, data.binding
        if kind is RootKind.TABLE:
            return self._bound_storage("constants", binding, self.target, ("NonWritable",))
        uses = [use for root, each in self._uses.items() if root.kind is kind for use in each]
        return self._bound_storage("variables", binding, self.target, self._decorations(uses))

    def _storage(self, root: Root) -> Storage:
        if root.kind is RootKind.BUFFER:
            return self._buffer(root, self._uses[root])
        element = self._array_element(root)
        storage_class = "Function" if self._owner(root) else "Private"
        variable = Variable(
            root.name, "Workgroup" if root.address_space == "local" else storage_class, element
        )
        size = root.size
        if root.ordinal is not None:
            arg, variant = self.context.kernel.args[root.ordinal], self.context.variant
            if variant is None:
                assert arg.spec_id is not None
                variable.length = SpecLength(arg.spec_id, arg.element_size, element.size)
                return ArrayStorage(variable)
            size = dict(variant.local_bytes)[root.ordinal]
        variable.length = max(round_up(size, element.size) // element.size, 1)
        if root.kind is RootKind.TABLE:
            variable.initializer = self._contents(root).ljust(variable.length * element.size, b"\0")
        return ArrayStorage(variable)

    def _contents(self, table: Root) -> bytes:
        data = bytearray(table.data)
        for at, other, offset in table.relocations:
            address = self.addresses[other]
            assert isinstance(address, Constant)
            data[at : at + 4] = i32(address.bits + offset).bits.to_bytes(4, "little")
        return bytes(data)

    def _buffer(self, root: Root, uses: list[Use]) -> Storage:
        assert root.ordinal is not None
        arg = self.context.kernel.args[root.ordinal]
        if arg.kind == "buffer_ubo":  # a uniform block's arrays must have a stride of 16
            length = max(self.context.options.max_ubo_size // 16, 1)
            array = Variable(arg.name, "Uniform", vector(I32, 4), length, binding=binding_of(arg))
            return ArrayStorage(array)
        variant = self.context.variant
        is_addressed = variant and arg.ordinal in variant.by_address
        kind = AddressedStorage if is_addressed else self._bound_storage
        return kind(arg.name, binding_of(arg), self.target, self._decorations(uses))

    def _decorations(self, uses: list[Use]) -> tuple[str, ...]:
        ops = {use.op for use in uses}
        is_volatile = any(use.is_volatile for use in uses)
        wanted = {
            "NonWritable": ops <= {Op.LOAD},
            # A variant is built for how the arguments alias, so each root is its own memory.
            "Restrict": self.context.variant is not None,
            # Without this, one work-item's write need never be seen by another.
            "Coherent": is_volatile or (self._shares_global_memory and len(ops) > 1),
        }
        return tuple(name for name, is_wanted in wanted.items() if is_wanted)
