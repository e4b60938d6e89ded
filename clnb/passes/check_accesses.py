"""Instrument a kernel for a checked or a traced launch."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from clnb.errors import DeviceError
from clnb.interface.checks import TRACE_WORDS, Instrumentation, Site
from clnb.ir.builder import Builder
from clnb.ir.ops import MEMORY_ACCESSES, Atomic, Op
from clnb.ir.rewriter import rewrite
from clnb.ir.types import I32, VOID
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
from clnb.passes.check_races import Races, action_of
from clnb.passes.check_state import CheckState
from clnb.passes.context import Context
from clnb.passes.offsets import Offset
from clnb.passes.place_roots import describe_use
from clnb.passes.pointer_analysis import PointerAnalysis
from clnb.passes.storage import Use

_IMAGE_EXTENTS = ("width", "height", "depth")


class Checks:
    """Sites are numbered before the kernel is specialised for its group size, so that all the
    dispatches of one launch agree on them.
    """

    def __init__(self, original: Function, function: Function, context: Context) -> None:
        """`function` is a fresh copy of `original`, with null and aliased arguments replaced."""
        self.state = state = CheckState(context)
        self._sites: dict[tuple[Instruction, Value], Site] = {}
        self._used_lanes: dict[Value, list[int]] = defaultdict(list)
        self._uses: dict[Root, list[Use]] = defaultdict(list)
        self._use_of: dict[Instruction, Use] = {}
        self._promises: dict[Instruction, int] = {}
        self._pointers, as_written = PointerAnalysis(function), PointerAnalysis(original)
        for old, instruction in zip(original.instructions(), function.instructions(), strict=True):
            if instruction.op in MEMORY_ACCESSES:
                self._add_sites(instruction, as_written.roots(old.operands[0]))
            elif instruction.op is Op.EXTRACT:
                self._used_lanes[instruction.operands[0]].append(instruction.detail)
        self.races = Races(state, self._uses) if state.level == "all" else None
        if self.races and not context.target.int64_atomics:
            raise DeviceError(
                f"check='all' needs 64-bit atomics (shaderBufferInt64Atomics), which "
                f"{context.target.name} lacks. Use check=True, or the software device."
            )
        self._trace = Variable("trace", "StorageBuffer", I32, 0, binding=(0, state.bindings.shadow))

    def _add_sites(self, access: Instruction, as_written: list[Root]) -> None:
        pointee, use = self._pointers[access.operands[0]], describe_use(access, self._pointers)
        variant, self._use_of[access] = self.state.variant, use
        plain = Site("access", access.location, action_of(use), access_bytes=use.type.size)
        plain = replace(plain, unit=min(use.alignment.bytes, use.type.size & -use.type.size))
        if use.alignment != pointee.alignment:  # the source's word was taken for it
            self._promises[access] = use.alignment.bytes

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

        for root in self._pointers.roots(access.operands[0]):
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
        if races:
            races.has_sub_group_barriers = "sub_group" in scopes

        def visit(instruction: Instruction, build: Builder) -> None:
            if instruction is entry:
                state.start(build)
                state.set(build, "phase", i32(0))
                if races:
                    races.start(build, len(scopes))
            if instruction.op in (Op.JUMP, Op.BRANCH) and state.level == "trace":
                instruction.detail = "dont_unroll"  # each copy of an access takes long to build
            elif instruction.op is Op.IMAGE_WRITE:
                self._check_image_write(build, instruction)
            elif instruction.op is Op.BARRIER and instruction.detail.scope == "work_group":
                if races:
                    races.pass_barrier(build, instruction.detail)
                elif state.level == "trace":
                    state.increase(build, "phase")

        def visit_returns(instruction: Instruction, build: Builder) -> None:
            if instruction.op is Op.RETURN:
                if races:
                    races.finish(build)
                state.write_report(build)

        rewrite(function, visit)
        rewrite(function, visit_returns)  # by now all barriers are known

    def _check_image_write(self, build: Builder, write: Instruction) -> None:
        handle, _, *coordinates = write.operands
        for root in self._pointers.roots(handle):
            assert root.ordinal is not None
            image = self.state.context.kernel.args[root.ordinal].image
            assert image
            extents = [*_IMAGE_EXTENTS[: image.dim], *["array_size"] * image.arrayed]
            sizes = (build.emit(Op.IMAGE_QUERY, I32, [root], name) for name in extents)
            inside = build.all_of(
                [build.compare("ult", *pair) for pair in zip(coordinates, sizes, strict=False)]
            )
            is_it = TRUE if handle is root else build.compare("eq", handle, root)
            site = self.state.number(
                Site("image", write.location, "write", root.name, "global", root.ordinal)
            )
            self.state.note(
                build,
                "bounds",
                build.bit_and(is_it, build.invert(inside)),
                site,
                *coordinates[: len(extents)],
            )

    def watch(self, build: Builder, access: Instruction, root: Root | None, offset: Offset) -> None:
        """Check one access, now that it is known to be to this root, or through null."""
        if root and root.is_internal:
            return
        state, site = self.state, self._sites[access, root or NULL]
        number, position = state.number(site), offset.in_units(build, site.unit)
        is_outside = self._is_outside(build, root, position, site) if root else TRUE
        position, *high = build.reinterpret([position], [I32] * (position.type.size // 4))
        state.note(build, "bounds", is_outside, number, position, *high)
        if root is None:
            return
        if promised := self._promises.get(access):
            byte = offset.in_units(build, 1)
            is_misaligned = build.compare("ne", build.bit_and(byte, promised - 1), 0)
            state.note(
                build,
                "bounds",
                is_misaligned,
                state.number(replace(site, kind="misaligned")),
                *build.reinterpret([byte], [I32, I32]),
                i32(promised),
            )
        if self.races and root in self.races.regions:
            build.if_else(
                build.invert(is_outside),
                lambda: self._check_race(build, access, root, offset, site, position),
            )
        elif state.level == "trace" and root.kind is not RootKind.PRIVATE:
            self._record(build, number, position)

    def _is_outside(self, build: Builder, root: Root, position: Value, site: Site) -> Value:
        span, state = site.access_bytes // site.unit, self.state
        if root.kind is RootKind.BUFFER:
            assert root.ordinal is not None
            size = state.host_number(build, root.ordinal, f"{root.name}_bytes", position.type)
            starts = build.sub(build.lshr(size, site.unit.bit_length() - 1), span - 1)
            return build.compare(
                "uge", position, build.glsl("SMax", starts, Constant(size.type, 0))
            )
        size_bytes = (
            root.size if root.ordinal is None else dict(state.variant.local_bytes)[root.ordinal]
        )
        if size_bytes < site.access_bytes:
            return TRUE
        # As a clamp, so that the check goes wherever the index is proven to be in range.
        last = Constant(position.type, size_bytes // site.unit - span)
        clamped = build.emit(Op.CLAMP_INDEX, position.type, (position, last))
        return build.compare("ne", clamped, position)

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
