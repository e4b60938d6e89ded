"""Find races, reads of unwritten local memory and divergent barriers, in shadow memory.

Each access first adds itself to its granule's words and then looks at the others, with a fence
between. So of two accesses that race, at least one sees the other, whatever the timing.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from clnb.errors import Location
from clnb.interface.checks import EPOCH_BITS, INCOMPLETE_WORD, SITE_BITS, ShadowRegion
from clnb.ir.builder import Builder
from clnb.ir.ops import Atomic, Fence, Op
from clnb.ir.types import BOOL, I32, I64, VOID, int_type, record
from clnb.ir.values import Constant, Function, Parameter, Root, Value, Variable, i32
from clnb.passes.instrument.state import CheckState
from clnb.passes.memory.storage import Use

_LAST_EPOCH = (1 << EPOCH_BITS) - 1
_GOLDEN = 0x9E3779B1
_RIVALS = {
    "read": ("write", "atomic"),
    "write": ("read", "write", "atomic"),
    "atomic": ("read", "write"),
}


def action_of(use: Use) -> str:
    return {Op.LOAD: "read", Op.STORE: "write"}.get(use.op, "atomic")


class Races:
    def __init__(self, state: CheckState, uses: Mapping[Root, Sequence[Use]]) -> None:
        self.state = state
        self.shadow = Variable(
            "shadow", "StorageBuffer", I64, 0, binding=(0, state.bindings.shadow)
        )
        self.shadow.decorations = ("Coherent", "Restrict")
        self.barriers: list[Location | None] = []
        self._barrier_count = 0
        self.has_sub_group_barriers = False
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
        self._uses = uses

    @staticmethod
    def _action(use: Use, all_uses: Sequence[Use]) -> str:
        # A volatile read is how OpenCL C 1.2 spells an atomic load.
        is_atomic_load = (
            use.is_volatile and use.op is Op.LOAD and any(u.op is Op.ATOMIC for u in all_uses)
        )
        return "atomic" if is_atomic_load else action_of(use)

    # Barriers

    def start(self, build: Builder, barrier_count: int) -> None:
        self._barrier_count = barrier_count
        for name in (
            "local_epoch",
            "global_epoch",
            *(f"barrier_{i}" for i in range(barrier_count)),
        ):
            self.state.set(build, name, i32(0))
        if self.has_sub_group_barriers:
            size = build.emit(Op.WORK_ITEM, I32, (), ("max_sub_group_size", 0))
            self.state.set(build, "sub_group_size", size)

    def pass_barrier(self, build: Builder, fence: Fence) -> None:
        state = self.state
        # Told on arrival: lavapipe abandons a group once any whole bundle of it has returned.
        index = len(self.barriers)
        self._keep_greatest(build, index, 0, state.increase(build, f"barrier_{index}"))
        self.barriers.append(build.location)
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
        first = build.mul(self.state.get(build, "group"), 2 * self._barrier_count)
        key = build.reinterpret([build.invert(self.state.get(build, "local")), count], [I64])
        operands = self.shadow, build.add(first, 2 * barrier + which), *key
        build.emit(Op.ATOMIC_ELEMENT, I64, operands, Atomic("umax"))

    def finish(self, build: Builder) -> None:
        state = self.state
        for index in range(len(self.barriers)):
            self._keep_greatest(build, index, 1, build.invert(state.get(build, f"barrier_{index}")))
        if self.barriers:
            latest = build.glsl(
                "UMax", state.get(build, "local_epoch"), state.get(build, "global_epoch")
            )

            def flag() -> None:
                build.emit(Op.WRITE, VOID, (state.report, i32(INCOMPLETE_WORD), i32(1)))

            build.if_else(build.compare("eq", latest, _LAST_EPOCH), flag)

    # Accesses

    def check(
        self,
        build: Builder,
        root: Root,
        use: Use,
        site: int,
        first_granule: Value,
        position: Value,
        values: Sequence[Value],
        used_lanes: Sequence[int],
        needs_a_value: bool,
    ) -> None:
        """Expects an access that is in bounds. `values` are those that it stores."""
        state, region = self.state, self.regions[root]
        action, granule = self._action(use, self._uses[root]), region.granule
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
            state.note(build, "race", build.compare("ne", rival, 0), site, position, *halves)
            if region.per_group and needs_a_value:
                state.note(build, "uninitialized", is_unwritten, site, position)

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
            atomic(action, which, "umax", build.binary(Op.XOR, key, flipped * which))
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
                theirs = build.binary(Op.XOR, word, flipped * which)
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
