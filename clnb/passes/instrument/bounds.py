"""Test every access against the bounds of its root, and every other rule that is always checked."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from clnb.interface.checks import Site
from clnb.ir.builder import Builder
from clnb.ir.ops import MEMORY_ACCESSES, Op
from clnb.ir.types import I32, I64
from clnb.ir.values import (
    NULL,
    TRUE,
    Constant,
    Function,
    Instruction,
    Root,
    RootKind,
    Value,
    i32,
)
from clnb.passes.analysis.accesses import Use, describe_use, promised_alignment
from clnb.passes.analysis.offsets import Offset
from clnb.passes.analysis.pointers import PointerAnalysis
from clnb.passes.analysis.pools import Member, look_up
from clnb.passes.instrument.base import CheckedAccess, Instrumenter
from clnb.passes.instrument.images import check_image_access
from clnb.passes.instrument.state import CheckState, ask
from clnb.passes.instrument.stop import note_cut_loops, poll_at_start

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


class Bounds(Instrumenter):
    """Sites are numbered before the kernel is specialised for its group size, so that all the
    dispatches of one launch agree on them.
    """

    allows_unrolling = True

    def __init__(
        self, state: CheckState, copies: Mapping[Function, Function], safe: set[Instruction]
    ) -> None:
        self.state = state
        self._safe = safe
        self._sites: dict[tuple[Instruction, Value], Site] = {}
        self._use_of: dict[Instruction, Use] = {}
        self._promises: dict[Instruction, int] = {}  # alignments that only the source vouches for
        self._pointers = {copy: PointerAnalysis(copy) for copy in copies.values()}
        for original, copy in copies.items():
            as_written = PointerAnalysis(original)
            for old, new in zip(original.instructions(), copy.instructions(), strict=True):
                if new.op in MEMORY_ACCESSES and new not in safe:
                    self._add_sites(new, self._pointers[copy], as_written.roots(old.operands[0]))

    def _add_sites(
        self, access: Instruction, pointers: PointerAnalysis, as_written: list[Root]
    ) -> None:
        pointee, use = pointers[access.operands[0]], describe_use(access, pointers)
        variant, self._use_of[access] = self.state.variant, use
        plain = Site("access", access.location, use.action, access_bytes=use.type.size)
        plain = replace(plain, unit=min(use.alignment.bytes, use.type.size & -use.type.size))
        if promised := promised_alignment(access, pointers):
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
            self.state.uses[root].append(use)
            aliases = (
                each for each in as_written if (each.ordinal, root.ordinal) in variant.aliases
            )
            add(root, "access", root if root in as_written else next(aliases, root))
        if NULL in pointee.roots or pointee.is_address:
            add(NULL, "null", next((r for r in as_written if r.ordinal in variant.nulls), None))

    def start(self, build: Builder) -> None:
        self.state.start(build)
        if not self.state.variant.proof.is_short:
            poll_at_start(build, self.state, ask(build, "group_id"))

    def visit(self, build: Builder, instruction: Instruction) -> None:
        state = self.state
        if instruction.op is Op.GUARDED:
            (value, is_sound), site = instruction.operands, instruction.detail_as(Site)
            position = value if site.kind == "lane" else i32(0)
            state.note_position(build, build.invert(is_sound), state.number(site), position)
        elif instruction.op in (Op.IMAGE_READ, Op.IMAGE_WRITE):
            check_image_access(build, state, self._pointers[build.function], instruction)

    def finish(self, build: Builder) -> None:
        note_cut_loops(build, self.state)
        self.state.write_report(build)

    def check(
        self, build: Builder, access: Instruction, target: Root | Member | None, offset: Offset
    ) -> CheckedAccess | None:
        """Check one access, now that it is known to be to this root, or through null."""
        roots = target.pool if isinstance(target, Member) else (target,)
        root, state = roots[0], self.state
        if access in self._safe or (root and root.is_internal):
            return None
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
            return None
        if promised := self._promises.get(access):
            byte = offset.in_units(build, 1)
            is_misaligned = build.compare("ne", build.bit_and(byte, promised - 1), 0)
            misaligned = number_of("misaligned")
            state.note_position(build, is_misaligned, misaligned, byte, i32(promised))
        use = self._use_of[access]
        return CheckedAccess(access, use, root, offset, state.number(site), position, is_outside)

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
        low = state.host_word(build.function, buffer.ordinal, name)
        if not state.variant.is_wide:
            return low
        high = state.host_word(build.function, buffer.ordinal, name, is_high=True)
        return build.reinterpret([low, high], [I64])[0]
