"""Instrument a kernel for a checked or a traced launch."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from clnb.errors import DeviceError
from clnb.interface.checks import TRACE_WORDS, Instrumentation, Site
from clnb.ir.builder import Builder
from clnb.ir.ops import MEMORY_ACCESSES, Atomic, Op
from clnb.ir.rewriter import rewrite
from clnb.ir.types import I32, I64, VOID
from clnb.ir.values import (
    NULL,
    TRUE,
    Constant,
    Function,
    Instruction,
    Root,
    RootKind,
    Value,
    Variable,
    i32,
)
from clnb.passes.analysis.offsets import Offset
from clnb.passes.analysis.pointers import MAX_ALIGN, PointerAnalysis
from clnb.passes.context import Context
from clnb.passes.instrument.images import check_image_access
from clnb.passes.instrument.races import Races, action_of
from clnb.passes.instrument.state import CheckState
from clnb.passes.instrument.stop import note_cut_loops
from clnb.passes.memory.place_roots import describe_use
from clnb.passes.memory.pools import Member, look_up
from clnb.passes.memory.storage import Use

_PAST_EVERY_ARRAY = 1 << 42  # in elements


def _saturated(build: Builder, offset: Offset, unit: int) -> Value:
    """The offset in units, with no index so wild that its product wraps round to a valid one."""
    terms = []
    for index, factor in offset.terms:
        is_extended = isinstance(index, Instruction) and index.op in (Op.ZEXT, Op.SEXT)
        if index.type is I64 and factor > unit and not is_extended:
            index = build.glsl("SMin", index, Constant(I64, _PAST_EVERY_ARRAY))
            index = build.glsl("SMax", index, Constant(I64, -_PAST_EVERY_ARRAY))
        terms.append((index, factor))
    return Offset(tuple(terms), offset.constant).in_units(build, unit)


class Checks:
    """Sites are numbered before the kernel is specialised for its group size, so that all the
    dispatches of one launch agree on them.
    """

    def __init__(self, copies: Mapping[Function, Function], context: Context) -> None:
        """Takes the kernel and then its helpers, each with a fresh copy in which null and aliased
        arguments are replaced.
        """
        kernel, *helpers = copies.values()
        self.state = state = CheckState(context, kernel, bool(helpers))
        self._sites: dict[tuple[Instruction, Value], Site] = {}
        self._used_lanes: dict[Value, list[int]] = defaultdict(list)
        self._uses: dict[Root, list[Use]] = defaultdict(list)
        self._use_of: dict[Instruction, Use] = {}
        self._promises: dict[Instruction, int] = {}
        self._pointers = {copy: PointerAnalysis(copy) for copy in copies.values()}
        for original, copy in copies.items():
            as_written = PointerAnalysis(original)
            for old, new in zip(original.instructions(), copy.instructions(), strict=True):
                if new.op in MEMORY_ACCESSES:
                    self._add_sites(new, self._pointers[copy], as_written.roots(old.operands[0]))
                elif new.op is Op.EXTRACT:
                    self._used_lanes[new.operands[0]].append(new.detail)
        self.races = Races(state, self._uses) if state.level == "all" else None
        if self.races and not context.target.int64_atomics:
            raise DeviceError(
                f"check='all' needs 64-bit atomics (shaderBufferInt64Atomics), which "
                f"{context.target.name} lacks. Use check=True, or the software device."
            )
        self._trace = Variable("trace", "StorageBuffer", I32, 0, binding=(0, state.bindings.shadow))

    def _add_sites(
        self, access: Instruction, pointers: PointerAnalysis, as_written: list[Root]
    ) -> None:
        pointee, use = pointers[access.operands[0]], describe_use(access, pointers)
        variant, self._use_of[access] = self.state.variant, use
        plain = Site("access", access.location, action_of(use), access_bytes=use.type.size)
        plain = replace(plain, unit=min(use.alignment.bytes, use.type.size & -use.type.size))
        promised = min(use.type.size if access.op is Op.ATOMIC else access.detail.align, MAX_ALIGN)
        if pointee.alignment.bytes < promised:
            self._promises[access] = promised

        def add(key: Value, kind: str, named: Root | None) -> None:
            site = replace(plain, kind=kind)
            if named:
                site = replace(
                    site,
                    variable=named.name,
                    address_space=named.address_space,
                    ordinal=named.ordinal,
                    variable_bytes=named.size,
                    element_bytes=named.element_size,
                )
            self._sites[access, key] = site
            self.state.number(site)
            if access in self._promises:
                self.state.number(replace(site, kind="misaligned"))

        for root in pointers.roots(access.operands[0]):
            if root.is_internal:
                continue
            self._uses[root].append(use)
            aliases = (
                each for each in as_written if (each.ordinal, root.ordinal) in variant.aliases
            )
            add(root, "access", root if root in as_written else next(aliases, root))
        if NULL in pointee.roots or pointee.is_address:
            add(NULL, "null", next((r for r in as_written if r.ordinal in variant.nulls), None))

    def instrumentation(self) -> Instrumentation:
        regions = tuple(self.races.regions.values()) if self.races else ()
        barriers = tuple(self.races.barriers) if self.races else ()
        return Instrumentation(
            self.state.level,
            tuple(self.state.sites),
            regions,
            barriers,
            self.state.keys,
        )

    def add_to(self, function: Function) -> None:
        """All but the checks of memory accesses, which lower_pointers asks for."""
        state, races, entry = self.state, self.races, function.blocks[0].instructions[0]
        scopes = [each.detail.scope for each in function.instructions() if each.op is Op.BARRIER]
        is_kernel = function is state.kernel
        if races and is_kernel:
            races.has_sub_group_barriers = "sub_group" in scopes

        def visit(instruction: Instruction, build: Builder) -> None:
            op = instruction.op
            if instruction is entry and is_kernel:
                state.start(build)
                state.set(build, "phase", i32(0))
                if races:
                    races.start(build, scopes.count("work_group"))
            if op in (Op.JUMP, Op.BRANCH) and state.level != "bounds":
                instruction.detail = "dont_unroll"  # each copy of an access takes long to build
            elif op is Op.GUARDED:
                self._check_guard(build, instruction)
            elif op in (Op.IMAGE_READ, Op.IMAGE_WRITE):
                check_image_access(build, state, self._pointers[function], instruction)
            elif op is Op.BARRIER and instruction.detail.scope == "work_group":
                if races:
                    races.pass_barrier(build, instruction.detail)
                elif state.level == "trace":
                    state.increase(build, "phase")

        def visit_returns(instruction: Instruction, build: Builder) -> None:
            if instruction.op is Op.RETURN:
                if races:
                    races.finish(build)
                if state.variant.cuts_loops_short:
                    note_cut_loops(build, state)
                state.write_report(build)

        rewrite(function, visit)
        if is_kernel:
            rewrite(function, visit_returns)  # by now all barriers are known

    def _check_guard(self, build: Builder, guard: Instruction) -> None:
        (value, is_sound), site = guard.operands, guard.detail
        position = value if site.kind == "lane" else i32(0)
        self.state.note_position(build, build.invert(is_sound), self.state.number(site), position)

    def watch(
        self, build: Builder, access: Instruction, target: Root | Member | None, offset: Offset
    ) -> None:
        """Check one access, now that it is known to be to this root, or through null."""
        roots = target.pool if isinstance(target, Member) else (target,)
        root, state = roots[0], self.state
        if root and root.is_internal:
            return
        # Only a wild pointer reaches a member that has no site, so any other's will do.
        known = [self._sites.get((access, each or NULL)) for each in roots]
        site = next(filter(None, known))

        def number_of(kind: str) -> Value:
            sites = (each or site for each in known)
            numbers = [state.number(s if s.kind == kind else replace(s, kind=kind)) for s in sites]
            index = build.resize(target.number, I32) if isinstance(target, Member) else i32(0)
            return look_up(build, numbers, index)

        position = _saturated(build, offset, site.unit)
        is_outside = self._is_outside(build, root, position, site) if root else TRUE
        state.note_position(build, is_outside, number_of(site.kind), position)
        position = build.resize(position, I32)
        if root is None:
            return
        if promised := self._promises.get(access):
            byte = offset.in_units(build, 1)
            is_misaligned = build.compare("ne", build.bit_and(byte, promised - 1), 0)
            misaligned = number_of("misaligned")
            state.note_position(build, is_misaligned, misaligned, byte, i32(promised))
        if self.races and root in self.races.regions:
            build.if_else(
                build.invert(is_outside),
                lambda: self._check_race(build, access, root, offset, site, position),
            )
        elif state.level == "trace" and root.kind is not RootKind.PRIVATE:
            self._record(build, state.number(site), position)

    def _is_outside(self, build: Builder, root: Root, position: Value, site: Site) -> Value:
        span, state = site.access_bytes // site.unit, self.state
        if root.kind is RootKind.BUFFER:
            size = self._size_bytes(build, root)
            starts = build.sub(build.lshr(size, site.unit.bit_length() - 1), span - 1)
            starts = build.glsl("SMax", starts, Constant(size.type, 0))
            return build.compare("uge", position, build.resize(starts, I64))
        size_bytes = (
            root.size if root.ordinal is None else dict(state.variant.local_bytes)[root.ordinal]
        )
        if size_bytes < site.access_bytes:
            return TRUE
        # As a clamp, so that the check goes wherever the index is proven to be in range.
        last = Constant(position.type, size_bytes // site.unit - span)
        clamped = build.emit(Op.CLAMP_INDEX, position.type, (position, last))
        return build.compare("ne", clamped, position)

    def _size_bytes(self, build: Builder, buffer: Root) -> Value:
        assert buffer.ordinal is not None
        state, name = self.state, f"{buffer.name}_bytes"
        low = state.host_word(buffer.ordinal, name)
        if not state.variant.is_wide:
            return low
        high = state.host_word(buffer.ordinal, name, is_high=True)
        return build.reinterpret([low, high], [I64])[0]

    def _check_race(
        self,
        build: Builder,
        access: Instruction,
        root: Root,
        offset: Offset,
        site: Site,
        position: Value,
    ) -> None:
        assert self.races
        use = self._use_of[access]
        values = build.unpack(access.operands[1]) if access.op is Op.STORE else []
        is_vector_load = access.op is Op.LOAD and use.type.is_vector
        lanes = self._used_lanes[access] if is_vector_load else range(len(use.type.lanes))
        # A struct's copy reads its padding too, and nothing needs to have written that.
        needs_a_value = (access.op is Op.LOAD and not use.is_copy) or (
            access.op is Op.ATOMIC and access.detail.operation not in ("store", "exchange")
        )
        granule = offset.as_index(build, self.races.regions[root].granule)
        self.races.check(
            build,
            root,
            use,
            self.state.number(site),
            granule,
            position,
            values,
            lanes,
            needs_a_value,
        )

    def _record(self, build: Builder, site: int, position: Value) -> None:
        """Word 0 counts the accesses. Those past the end of the buffer are only counted."""
        state, trace = self.state, self._trace
        index = build.emit(Op.ATOMIC_ELEMENT, I32, (trace, i32(0), i32(1)), Atomic("add"))
        room = build.binary(Op.UDIV, build.emit(Op.ARRAY_LENGTH, I32, [trace]), TRACE_WORDS)

        def write() -> None:
            first = build.mul(build.add(index, 1), TRACE_WORDS)
            words = state.get(build, "linear_id"), i32(site), position, state.get(build, "phase")
            for at, word in enumerate(words):
                build.emit(Op.WRITE, VOID, (trace, build.add(first, at), word))

        build.if_else(build.compare("ult", index, build.sub(room, 1)), write)
