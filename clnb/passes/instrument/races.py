"""Find races, reads of unwritten local memory and divergent barriers, in shadow memory.

Each access first adds itself to its granule's words and then looks at the others, with a fence
between. So of two accesses that race, at least one sees the other, whatever the timing.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from clnb.errors import DeviceError
from clnb.interface.checks import (
    EPOCH_BITS,
    INCOMPLETE_WORD,
    SITE_BITS,
    Category,
    Instrumentation,
    ShadowRegion,
)
from clnb.ir.builder import Builder
from clnb.ir.ops import Atomic, Fence, Op, Query
from clnb.ir.types import BOOL, I32, I64, VOID, Type, int_type, record
from clnb.ir.values import Constant, Function, Instruction, Parameter, Root, Value, Variable, i32
from clnb.passes.analysis.accesses import Use
from clnb.passes.instrument.base import CheckedAccess, Instrumenter
from clnb.passes.instrument.state import CheckState, ask, is_group_barrier, linear_index

_LAST_EPOCH = (1 << EPOCH_BITS) - 1
_GOLDEN = 0x9E3779B1
_RIVALS = {
    "read": ("write", "atomic"),
    "write": ("read", "write", "atomic"),
    "atomic": ("read", "write"),
}


class Races(Instrumenter):
    def __init__(self, state: CheckState) -> None:
        target, uses = state.context.target, state.uses
        if not target.int64_atomics:
            raise DeviceError(
                f"check='all' needs 64-bit atomics (shaderBufferInt64Atomics), which "
                f"{target.name} lacks. Use check=True, or the software device."
            )
        self.state = state
        self._users = state.kernel.users()
        self.shadow = Variable(
            "shadow", "StorageBuffer", I64, 0, binding=(0, state.bindings.shadow)
        )
        self.shadow.decorations = ("Coherent", "Restrict")
        barriers = [each for each in state.kernel.instructions() if each.op is Op.BARRIER]
        self.barriers = {each: n for n, each in enumerate(filter(is_group_barrier, barriers))}
        self.has_sub_group_barriers = len(self.barriers) < len(barriers)
        self.regions: dict[Root, ShadowRegion] = {}
        self._meetings: dict[tuple[str, tuple[str, ...]], Function] = {}
        local_bytes = dict(state.variant.local_bytes)
        for root, own in uses.items():
            actions = tuple(sorted({self._action(use, own) for use in own}))
            is_local = root.address_space == "local"
            if is_local or (
                root.address_space == "global" and actions not in (("read",), ("atomic",))
            ):
                granule = min(4, *(use.element.size for use in own))
                size = (
                    local_bytes[root.ordinal]
                    if is_local and root.ordinal is not None
                    else root.size
                )
                self.regions[root] = ShadowRegion(
                    root.name, root.ordinal, size, granule, actions, is_local
                )

    @staticmethod
    def _action(use: Use, all_uses: Sequence[Use]) -> str:
        # A volatile read is how OpenCL C 1.2 spells an atomic load.
        is_atomic_load = (
            use.is_volatile and use.op is Op.LOAD and any(u.op is Op.ATOMIC for u in all_uses)
        )
        return "atomic" if is_atomic_load else use.action

    # Barriers

    def start(self, build: Builder) -> None:
        for name, ids, sizes in (
            ("group", "group_id", "num_groups"),
            ("local", "local_id", "enqueued_local_size"),
        ):
            self.state.set(build, name, linear_index(build, ask(build, ids), ask(build, sizes)))
        for name in (
            "local_epoch",
            "global_epoch",
            *(f"barrier_{i}" for i in self.barriers.values()),
        ):
            self.state.set(build, name, i32(0))
        if self.has_sub_group_barriers:
            size = build.emit(Op.WORK_ITEM, I32, (), Query("max_sub_group_size"))
            self.state.set(build, "sub_group_size", size)

    def visit(self, build: Builder, instruction: Instruction) -> None:
        if instruction not in self.barriers:
            return
        state, fence, index = self.state, instruction.detail_as(Fence), self.barriers[instruction]
        # Told on arrival: lavapipe abandons a group once any whole bundle of it has returned.
        self._keep_greatest(build, index, 0, state.increase(build, f"barrier_{index}"))
        for name, is_ordered in (
            ("local_epoch", fence.local_memory),
            ("global_epoch", fence.global_memory),
        ):
            if is_ordered:
                state.set(
                    build, name, build.glsl("UMin", state.increase(build, name), i32(_LAST_EPOCH))
                )

    def _keep_greatest(self, build: Builder, barrier: int, which: int, count: Value) -> None:
        """Each group keeps, for each barrier, who passed it most often and who least often."""
        first = build.mul(self.state.get(build, "group"), 2 * len(self.barriers))
        key = build.reinterpret([build.invert(self.state.get(build, "local")), count], [I64])
        operands = self.shadow, build.add(first, 2 * barrier + which), *key
        build.emit(Op.ATOMIC_ELEMENT, I64, operands, Atomic("umax"))

    def finish(self, build: Builder) -> None:
        state = self.state
        for index in self.barriers.values():
            self._keep_greatest(build, index, 1, build.invert(state.get(build, f"barrier_{index}")))
        if self.barriers:
            latest = build.glsl(
                "UMax", state.get(build, "local_epoch"), state.get(build, "global_epoch")
            )

            def flag() -> None:
                build.emit(Op.WRITE, VOID, (state.report, i32(INCOMPLETE_WORD), i32(1)))

            build.if_else(build.compare("eq", latest, _LAST_EPOCH), flag)

    def describe(self, so_far: Instrumentation) -> Instrumentation:
        places = tuple(each.location for each in self.barriers)
        return replace(so_far, regions=tuple(self.regions.values()), barriers=places)

    # Accesses

    def access(self, build: Builder, access: CheckedAccess) -> None:
        if access.root in self.regions:
            build.if_else(build.invert(access.is_outside), lambda: self._check(build, access))

    def _used_lanes(self, access: Instruction, type: Type) -> Sequence[int]:
        users = self._users.get(access, [])
        if type.is_vector and access.op is Op.LOAD and all(u.op is Op.EXTRACT for u in users):
            return [each.detail_as(int) for each in users]
        return range(len(type.lanes))

    def _check(self, build: Builder, access: CheckedAccess) -> None:
        instruction, use, root, offset, site, position, _ = access
        state, region = self.state, self.regions[root]
        action, granule = self._action(use, state.uses[root]), region.granule
        values = build.unpack(instruction.operands[1]) if use.op is Op.STORE else []
        used_lanes = self._used_lanes(instruction, use.type)
        # A struct's copy reads its padding too, and nothing needs to have written that.
        needs_a_value = (use.op is Op.LOAD and not use.is_copy) or (
            use.op is Op.ATOMIC
            and instruction.detail_as(Atomic).operation not in ("store", "exchange")
        )
        first_granule = offset.as_index(build, granule)
        start = state.host_word(
            len(state.context.kernel.args) + list(self.regions).index(root), "shadow"
        )
        if region.per_group:
            granules = -(-region.variable_bytes // granule)
            first_granule = build.add(first_granule, build.mul(state.get(build, "group"), granules))
        epoch = state.get(build, f"{root.address_space}_epoch")
        fields = {name: state.get(build, name) for name in ("group", "local")}
        key = self._key(build, site=i32(min(site, (1 << SITE_BITS) - 1)), epoch=epoch, **fields)
        pieces = (
            build.reinterpret(values, [int_type(8 * granule)] * (use.type.size // granule))
            if values
            else []
        )
        width = state.get(build, "sub_group_size") if self.has_sub_group_barriers else i32(1)
        meet, lane_bytes = self._meeting(action, region.actions), use.type.lanes[0].size
        count = use.type.size // granule
        are_used = [Constant(BOOL, i * granule // lane_bytes in used_lanes) for i in range(count)]

        def check_granule(index: Value) -> None:
            own = key
            if pieces:
                mixed = build.mul(
                    build.resize(build.choose(index, pieces, pieces[0]), I32), _GOLDEN
                )
                own = build.bit_or(
                    key, self._key(build, hash=build.lshr(mixed, 32 - state.keys.hash_bits))
                )
            word = build.add(
                start, build.mul(build.add(first_granule, index), 2 * len(region.actions))
            )
            rival, is_unwritten = build.unpack(
                build.emit(Op.CALL, meet.return_type, (word, own, width), meet)
            )
            halves = build.reinterpret([rival], [I32, I32])
            state.note(build, Category.RACE, build.compare("ne", rival, 0), site, position, *halves)
            if region.per_group and needs_a_value:
                state.note(build, Category.UNINITIALIZED, is_unwritten, site, position)

        def check_if_used(index: Value) -> None:
            build.if_else(build.choose(index, are_used, are_used[0]), lambda: check_granule(index))

        if count == 1:
            check_if_used(i32(0))
        else:  # drivers inline each call, and take long over its atomics
            build.for_range(i32(0), i32(count), 1, check_if_used, "dont_unroll")

    def _key(self, build: Builder, **fields: Value) -> Value:
        key: Value = Constant(I64, 0)
        for name, value in fields.items():
            key = build.bit_or(
                key, build.shl(build.resize(value, I64), self.state.keys.field(name)[0])
            )
        return key

    def _meeting(self, action: str, actions: tuple[str, ...]) -> Function:
        """A function that adds an access to a granule. It gives a rival's key or 0, and whether
        nothing had written the granule.
        """
        if (action, actions) in self._meetings:
            return self._meetings[action, actions]
        first_word, key, sub_group_size = parameters = [
            Parameter(I32),
            Parameter(I64),
            Parameter(I32),
        ]
        function = Function(f"meet_{action}", record((I64, BOOL)), parameters)
        build, flipped = Builder(function), self.state.keys.mask("group", "hash", "local")

        def atomic(of: str, which: int, operation: str, *operands: Value) -> Value:
            word = build.add(first_word, 2 * actions.index(of) + which)
            return build.emit(
                Op.ATOMIC_ELEMENT, I64, (self.shadow, word, *operands), Atomic(operation)
            )

        earlier = [
            atomic(action, which, "umax", build.binary(Op.XOR, key, flipped if which else 0))
            for which in (0, 1)
        ]
        build.emit(Op.FENCE, VOID, (), Fence(False, True, scope="device"))
        rival: Value = Constant(I64, 0)
        writers: Value = Constant(I64, 0)
        for other in actions:
            words = (
                earlier if other == action else [atomic(other, which, "load") for which in (0, 1)]
            )
            if other != "read":
                writers = build.bit_or(writers, words[0])
            for which, word in enumerate(words if other in _RIVALS[action] else ()):
                theirs = build.binary(Op.XOR, word, flipped if which else 0)
                races = self._races(build, key, theirs, sub_group_size, action == other)
                rival = build.select(
                    build.bit_and(build.compare("ne", word, 0), races), theirs, rival
                )
        build.append(Op.RETURN, VOID, [build.pack_record([rival, build.compare("eq", writers, 0)])])
        self._meetings[action, actions] = function
        return function

    def _races(
        self, build: Builder, ours: Value, theirs: Value, sub_group_size: Value, both_write: bool
    ) -> Value:
        keys = self.state.keys

        def field(key: Value, name: str) -> Value:
            shift, mask = keys.field(name)
            return build.bit_and(build.resize(build.lshr(key, shift), I32), mask)

        def differs(name: str) -> Value:
            return build.compare("ne", field(ours, name), field(theirs, name))

        # Where a kernel has sub-group barriers, a sub-group counts as one work-item.
        items = (
            build.binary(Op.UDIV, field(key, "local"), sub_group_size) for key in (ours, theirs)
        )
        within_group = build.all_of(
            [
                build.compare("ne", *items),
                build.invert(differs("epoch")),
                build.compare("ne", field(ours, "epoch"), _LAST_EPOCH),
            ]
        )
        is_unordered = build.bit_or(differs("group"), within_group)
        return build.bit_and(is_unordered, differs("hash")) if both_write else is_unordered
