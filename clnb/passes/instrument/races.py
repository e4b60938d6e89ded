"""Find races and divergent barriers, in shadow memory.

Each access first adds itself to its granule's words and then looks at the others, with a fence
between. So of two accesses that race, at least one sees the other, whatever the timing. All words
have 32 bits, since many devices have no wider atomics.

Accesses fall into classes: writes, reads and atomics. Two work-items race if they are in different
classes. Writes of one value do not race, so only those of the first value count as writes, and
any other counts as a read. That loses nothing: it races with the first writer, unless that is the
same work-item, and then whatever races with it races with the first write too.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from clnb.interface.checks import (
    EPOCH_BITS,
    INCOMPLETE_WORD,
    TURN_BITS,
    Category,
    Instrumentation,
    Scope,
    ShadowRegion,
    SiteInLoop,
)
from clnb.ir.builder import Builder
from clnb.ir.graph import Dominators
from clnb.ir.ops import MEMORY_ACCESSES, Atomic, Fence, Op, Query
from clnb.ir.types import BOOL, I32, VOID, Type, int_type, record
from clnb.ir.values import (
    FALSE,
    Constant,
    Function,
    Instruction,
    Parameter,
    Root,
    Value,
    i32,
)
from clnb.passes.analysis.accesses import Use
from clnb.passes.analysis.loops import find_loops
from clnb.passes.analysis.pointers import PointerAnalysis
from clnb.passes.instrument.base import CheckedAccess, Instrumenter
from clnb.passes.instrument.state import CheckState, is_group_barrier, linear_id

_LAST_EPOCH = (1 << EPOCH_BITS) - 1
_HASH_BITS = 32 - EPOCH_BITS
_GOLDEN = 0x9E3779B1


class Races(Instrumenter):
    def __init__(self, state: CheckState) -> None:
        self.state = state
        self._users = {k: v for each in state.functions for k, v in each.users().items()}
        barriers = [
            i for each in state.functions for i in each.instructions() if i.op is Op.BARRIER
        ]
        self.barriers = {each: n for n, each in enumerate(filter(is_group_barrier, barriers))}
        self.has_sub_group_barriers = len(self.barriers) < len(barriers)
        self._meetings: dict[tuple[str, tuple[str, ...], Scope], Function] = {}
        self._headers: dict[Instruction, int] = {}  # the first of each loop whose turns count
        self._loops: dict[Instruction, SiteInLoop] = {}
        self._loops_of_sites: dict[int, set[SiteInLoop | None]] = defaultdict(set)
        self.regions = {
            root: region
            for root, uses in state.uses.items()
            if (region := self._region(root, uses))
        }

    def _region(self, root: Root, uses: Sequence[Use]) -> ShadowRegion | None:
        """None for memory in which nothing can race."""
        variant, is_local = self.state.variant, root.address_space == "local"
        actions = {self._action(use, uses) for use in uses}
        classes = actions | {"read"} if "write" in actions else actions
        if root.address_space not in ("global", "local") or len(classes) < 2:
            return None
        size = root.size
        scopes: tuple[Scope, ...] = (Scope.LAUNCH,)
        if is_local:
            scopes = (Scope.EPOCH,)
            if root.ordinal is not None:
                size = dict(variant.local_bytes)[root.ordinal]
        elif any(each.detail_as(Fence).global_memory for each in self.barriers):
            scopes = (Scope.GROUPS, Scope.EPOCH)
        sites = (
            number
            for site, number in self.state.sites.items()
            if site.kind == "access"
            and (site.variable == root.name or (site.ordinal, root.ordinal) in variant.aliases)
        )
        return ShadowRegion(
            variable=root.name,
            ordinal=root.ordinal,
            variable_bytes=size,
            granule=min(4, *(use.element.size for use in uses)),
            classes=tuple(sorted(classes)),
            scopes=scopes,
            sites=tuple(sites),
            per_group=is_local,
        )

    def _atomic(self, build: Builder, operation: str, word: Value, *operands: Value) -> Value:
        return build.emit(
            Op.ATOMIC_ELEMENT, I32, (self.state.shadow, word, *operands), Atomic(operation)
        )

    @staticmethod
    def _action(use: Use, all_uses: Sequence[Use]) -> str:
        # A volatile read is how OpenCL C 1.2 spells an atomic load.
        is_atomic_load = (
            use.is_volatile and use.op is Op.LOAD and any(u.op is Op.ATOMIC for u in all_uses)
        )
        return "atomic" if is_atomic_load else use.action

    # Loops

    def prepare(self, function: Function) -> None:
        """An access counts the turns of its innermost loop with a barrier, or of its outermost."""
        if function is not self.state.kernel:
            return
        innermost = find_loops(Dominators(function.blocks[0]))
        with_barrier = {
            loop
            for block, inner in innermost.items()
            if any(map(is_group_barrier, block.instructions))
            for loop in inner.outwards()
        }
        pointers = PointerAnalysis(function)
        for block, inner in innermost.items():
            nest = inner.outwards()
            loop = next((each for each in nest if each in with_barrier), nest[-1])
            header = loop.header
            for access in block.instructions:
                roots = pointers.roots(access.operands[0]) if access.op in MEMORY_ACCESSES else ()
                if any(root in self.regions for root in roots):
                    first = header.instructions[len(header.phis)]
                    number = self._headers.setdefault(first, len(self._headers))
                    at = header.terminator.location
                    self._loops[access] = SiteInLoop(0, number, at, loop in with_barrier)

    def _turn(self, build: Builder, access: CheckedAccess) -> Value:
        loop = self._loops.get(access.instruction)
        self._loops_of_sites[access.site].add(loop)
        return self.state.get(build, f"turn_{loop.loop}") if loop else i32(0)

    # Barriers

    def start(self, build: Builder) -> None:
        for name in ("group", "local"):
            self.state.set(build, name, linear_id(build, name))
        self.state.parameters += [f"region_{n}" for n in range(len(self.regions))]
        for name in (
            "local_epoch",
            "global_epoch",
            *(f"barrier_{i}" for i in self.barriers.values()),
            *(f"turn_{i}" for i in self._headers.values()),
        ):
            self.state.set(build, name, i32(0))
        if self.has_sub_group_barriers:
            size = build.emit(Op.WORK_ITEM, I32, (), Query("max_sub_group_size"))
            self.state.set(build, "sub_group_size", size)

    def visit(self, build: Builder, instruction: Instruction) -> None:
        if instruction in self._headers:
            self.state.increase(build, f"turn_{self._headers[instruction]}")
        if instruction not in self.barriers:
            return
        state, fence, index = self.state, instruction.detail_as(Fence), self.barriers[instruction]
        # Told on arrival: lavapipe abandons a group once any whole bundle of it has returned.
        self._keep_greatest(build, index, state.increase(build, f"barrier_{index}"), False)
        for name, is_ordered in (
            ("local_epoch", fence.local_memory),
            ("global_epoch", fence.global_memory),
        ):
            if is_ordered:
                state.set(
                    build, name, build.glsl("UMin", state.increase(build, name), i32(_LAST_EPOCH))
                )

    def _keep_greatest(self, build: Builder, barrier: int, count: Value, is_least: bool) -> None:
        """Each group keeps, for each barrier, who passed it most often and who least often."""
        state, local_bits = self.state, self.state.keys.local_bits
        count = build.glsl("UMin", count, i32(I32.mask >> local_bits))
        key = build.bit_or(
            build.shl(build.invert(count) if is_least else count, local_bits),
            build.binary(Op.XOR, state.get(build, "local"), (1 << local_bits) - 1),
        )
        first = build.mul(state.get(build, "group"), 2 * len(self.barriers))
        self._atomic(build, "umax", build.add(first, 2 * barrier + is_least), key)

    def finish(self, build: Builder) -> None:
        state = self.state
        for index in self.barriers.values():
            self._keep_greatest(build, index, state.get(build, f"barrier_{index}"), True)
        if self.barriers:
            latest = build.glsl(
                "UMax", state.get(build, "local_epoch"), state.get(build, "global_epoch")
            )

            def flag() -> None:
                build.emit(Op.WRITE, VOID, (state.report, i32(INCOMPLETE_WORD), i32(1)))

            build.if_else(build.compare("eq", latest, _LAST_EPOCH), flag)

    def describe(self, so_far: Instrumentation) -> Instrumentation:
        places = tuple(each.location for each in self.barriers)
        # A helper's site may be in several loops, and then its turns say nothing.
        loops = (
            loop._replace(site=site)
            for site, (loop, *others) in self._loops_of_sites.items()
            if loop and not others
        )
        regions = tuple(self.regions.values())
        return replace(so_far, regions=regions, barriers=places, loops=tuple(loops))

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
        first_granule, number = offset.as_index(build, granule), list(self.regions).index(root)
        start, turn = state.parameter(f"region_{number}", build.function), self._turn(build, access)
        if region.per_group:
            granules = -(-region.variable_bytes // granule)
            first_granule = build.add(first_granule, build.mul(state.get(build, "group"), granules))
        keys = [self._key(build, root, scope, site, turn) for scope in region.scopes]
        count, lane_bytes = use.type.size // granule, use.type.lanes[0].size
        pieces = build.reinterpret(values, [int_type(8 * granule)] * count) if values else [i32(0)]
        width = state.get(build, "sub_group_size") if self.has_sub_group_barriers else i32(1)
        are_used = [Constant(BOOL, i * granule // lane_bytes in used_lanes) for i in range(count)]

        def meet(word: Value, value: Value, level: int) -> None:
            """In one scope, and then in the next, which takes every rival to be of its group."""
            function = self._meeting(action, region, region.scopes[level])
            operands = build.add(word, level * region.words_per_scope), keys[level], value, width
            has_rival, rival = build.unpack(
                build.emit(Op.CALL, function.return_type, operands, function)
            )
            own_turn = build.bit_and(turn, (1 << TURN_BITS) - 1)
            whereabouts = build.add(own_turn, (2 * number + level) << TURN_BITS)
            state.note(build, Category.RACE, has_rival, site, position, rival, whereabouts)
            if level + 1 < len(region.scopes):
                build.if_else(build.invert(has_rival), partial(meet, word, value, level + 1))

        def check_granule(index: Value) -> None:
            word = build.add(
                start, build.mul(build.add(first_granule, index), region.words_per_granule)
            )
            meet(word, build.resize(build.choose(index, pieces, pieces[0]), I32), 0)

        def check_if_used(index: Value) -> None:
            build.if_else(build.choose(index, are_used, are_used[0]), lambda: check_granule(index))

        if count == 1:
            check_if_used(i32(0))
        else:  # drivers inline each call, and take long over its atomics
            build.for_range(i32(0), i32(count), 1, check_if_used, "dont_unroll")

    def _key(self, build: Builder, root: Root, scope: Scope, site: int, turn: Value) -> Value:
        state, region = self.state, self.regions[root]
        turn_bits = state.keys.turn_bits(scope, region)
        unknown = state.keys.field(scope, "site")[1] >> turn_bits
        number = min(region.sites.index(site) + 1, unknown) if site in region.sites else unknown
        key = build.add(build.bit_and(turn, (1 << turn_bits) - 1), number << turn_bits)
        outer = f"{root.address_space}_epoch" if scope is Scope.EPOCH else "group"
        for field, name in (("local", "local"), ("outer", outer)):
            shift = state.keys.field(scope, field)[0]
            key = build.bit_or(key, build.shl(state.get(build, name), shift))
        return key

    def _field(self, build: Builder, scope: Scope, key: Value, name: str) -> Value:
        shift, mask = self.state.keys.field(scope, name)
        return build.bit_and(build.lshr(key, shift), mask)

    def _meeting(self, action: str, region: ShadowRegion, scope: Scope) -> Function:
        """A function that adds an access to a granule. It gives whether that has a rival, and the
        rival's key.
        """
        classes = region.classes
        if (action, classes, scope) in self._meetings:
            return self._meetings[action, classes, scope]
        first_word, key, value, sub_group_size = parameters = [Parameter(I32) for _ in range(4)]
        function = Function(f"meet_{action}", record((BOOL, I32)), parameters)
        build, flips = Builder(function), (0, self.state.keys.work_item_mask(scope))

        def words_of_class(step: int) -> Value:
            """Of the access's own class, or of one that many further round."""
            place, other_place = (
                i32(2 * ((classes.index(each) + step) % len(classes)))
                for each in (action, "read" if action == "write" else action)
            )
            return build.add(first_word, build.select(is_first, place, other_place))

        is_first: Value = FALSE
        if action == "write":
            value_word = build.add(first_word, 2 * len(classes))
            is_first = self._is_first_value(build, scope, value_word, key, value)
        own = words_of_class(0)
        for which, flip in enumerate(flips):
            self._atomic(build, "umax", build.add(own, which), build.binary(Op.XOR, key, flip))
        build.emit(Op.FENCE, VOID, (), Fence(False, True, scope="device"))
        has_rival: Value = FALSE
        rival: Value = i32(0)
        for others in map(words_of_class, range(1, len(classes))):
            for which, flip in enumerate(flips):
                # Zero is the least key. Where it is a real one, the other word shows it too.
                word = self._atomic(build, "load", build.add(others, which))
                theirs = build.binary(Op.XOR, word, flip)
                is_unordered = self._is_unordered(build, scope, key, theirs, sub_group_size)
                races = build.bit_and(build.compare("ne", word, 0), is_unordered)
                has_rival = build.bit_or(has_rival, races)
                rival = build.select(races, theirs, rival)
        build.append(Op.RETURN, VOID, [build.pack_record([has_rival, rival])])
        self._meetings[action, classes, scope] = function
        return function

    def _is_first_value(
        self, build: Builder, scope: Scope, word: Value, key: Value, value: Value
    ) -> Value:
        """Whether the scope's first write stored this value. A hash of zero means none yet."""
        mixed = build.mul(value, _GOLDEN)
        empty: Value = i32(0)
        hash_mask = I32.mask
        if scope is Scope.EPOCH:  # which starts afresh after each barrier
            empty = build.shl(self._field(build, scope, key, "outer"), _HASH_BITS)
            self._atomic(build, "umax", word, empty)
            mixed, hash_mask = build.lshr(mixed, EPOCH_BITS), (1 << _HASH_BITS) - 1
        own = build.glsl("UMax", mixed, i32(1))
        found = self._atomic(build, "compare_exchange", word, build.bit_or(empty, own), empty)
        first = build.bit_and(found, hash_mask)
        return build.bit_or(build.compare("eq", first, 0), build.compare("eq", first, own))

    def _is_unordered(
        self, build: Builder, scope: Scope, ours: Value, theirs: Value, sub_group_size: Value
    ) -> Value:
        outers = [self._field(build, scope, key, "outer") for key in (ours, theirs)]
        if scope is Scope.GROUPS:
            return build.compare("ne", *outers)
        # Where a kernel has sub-group barriers, a sub-group counts as one work-item.
        items = (
            build.binary(Op.UDIV, self._field(build, scope, key, "local"), sub_group_size)
            for key in (ours, theirs)
        )
        is_other_item = build.compare("ne", *items)
        if scope is Scope.LAUNCH:
            return build.bit_or(build.compare("ne", *outers), is_other_item)
        is_followed = build.compare("ne", outers[0], _LAST_EPOCH)
        return build.all_of([is_other_item, build.compare("eq", *outers), is_followed])
