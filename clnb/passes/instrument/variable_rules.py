"""Find an index past its own axis, a pointer to a dead variable, and a copy that none waits for."""

from __future__ import annotations

from clnb.interface.checks import Category, Site
from clnb.interface.marks import MarkKind
from clnb.ir.builder import Builder
from clnb.ir.graph import reverse_postorder
from clnb.ir.ops import MEMORY_ACCESSES
from clnb.ir.types import I32, I64
from clnb.ir.values import Function, Instruction, Root, Value, i32
from clnb.passes.analysis.accesses import describe_use
from clnb.passes.analysis.pointers import PointerAnalysis
from clnb.passes.analysis.pools import look_up
from clnb.passes.instrument.base import Instrumenter
from clnb.passes.instrument.state import CheckState, mark_of, which_root


class VariableRules(Instrumenter):
    """Its faults count as those of bounds, so that each work-item tells whichever came first."""

    def __init__(self, state: CheckState) -> None:
        self._state = state
        self._late_accesses: dict[Instruction, list[Root]] = {}  # with the roots that may be dead
        self._flags: dict[Root, str] = {}  # the names of variables that are 1 while those are
        self._copies: dict[int, int] = {}  # the site of each bit that events have

    def prepare(self, function: Function) -> None:
        if function is self._state.kernel:  # which comes before its helpers
            self._analyses = {each: PointerAnalysis(each) for each in self._state.functions}
            mortal: set[Value] = set()
            outside = [pair for each in self._analyses for pair in self._survey(each, mortal)]
            for access, root in outside:
                if root in mortal:
                    self._late_accesses.setdefault(access, []).append(root)
                    self._flags.setdefault(root, f"dead_{len(self._flags)}")
        self._pointers = self._analyses[function]

    def _survey(self, function: Function, mortal: set[Value]) -> list[tuple[Instruction, Root]]:
        """The accesses to roots that it has not just declared. Those that end go into `mortal`.

        In reverse postorder, a helper's own accesses lie between its variable and its end.
        """
        living: set[Value] = set()
        outside: list[tuple[Instruction, Root]] = []
        for block in reverse_postorder(function.blocks[0]):
            for each in block.instructions:
                mark = mark_of(each)
                if each.op in MEMORY_ACCESSES:
                    roots = self._analyses[function].roots(each.operands[0])
                    outside += [(each, root) for root in roots if root not in living]
                elif mark and mark.kind is MarkKind.DECLARE:
                    living.update(each.operands)
                elif mark and mark.kind is MarkKind.LEAVE and mark.name != self._state.kernel.name:
                    living.difference_update(each.operands)
                    mortal.update(each.operands)
                elif mark and mark.kind is MarkKind.COPY:
                    site = self._state.number(Site("copy", mark.location))
                    self._copies.setdefault(mark.number, site)
        return outside

    def start(self, build: Builder) -> None:
        for name in (*self._flags.values(), "pending_copies"):
            self._state.set(build, name, i32(0))

    def visit(self, build: Builder, instruction: Instruction) -> None:
        state, mark, operands = self._state, mark_of(instruction), instruction.operands
        if instruction in self._late_accesses:
            self._check_lifetime(build, instruction)
        if mark is None:
            return
        if mark.kind is MarkKind.INDEX:
            roots = self._pointers.roots(operands[0])
            names = ["", *(root.name for root in roots)]
            sites = [
                state.number(Site("axis", mark.location, variable=name, lanes=mark.number))
                for name in names
            ]
            site = look_up(build, sites, which_root(build, self._pointers, operands[0]))
            index = build.resize(operands[1], I64, signed=True)
            state.note_position(build, build.compare("uge", index, mark.number), site, index)
        elif mark.kind in (MarkKind.DECLARE, MarkKind.LEAVE):
            for root in operands:
                if isinstance(root, Root) and root in self._flags:
                    state.set(build, self._flags[root], i32(mark.kind is MarkKind.LEAVE))
        elif mark.kind in (MarkKind.COPY, MarkKind.WAIT):
            pending, events = state.get(build, "pending_copies"), build.resize(operands[0], I32)
            if mark.kind is MarkKind.COPY:
                state.set(build, "pending_copies", build.bit_or(pending, events))
            else:
                state.set(build, "pending_copies", build.bit_and(pending, build.invert(events)))

    def _check_lifetime(self, build: Builder, access: Instruction) -> None:
        state, pointer = self._state, access.operands[0]
        roots, found = self._pointers.roots(pointer), which_root(build, self._pointers, pointer)
        action = describe_use(access, self._pointers).action
        for root in self._late_accesses[access]:
            is_dead = build.bit_and(
                build.compare("eq", found, roots.index(root) + 1),
                build.compare("ne", state.get(build, self._flags[root]), 0),
            )
            site = state.number(Site("dead", access.location, action, root.name))
            state.note(build, Category.BOUNDS, is_dead, site)

    def finish(self, build: Builder) -> None:
        for bit, site in self._copies.items():
            pending = build.bit_and(self._state.get(build, "pending_copies"), 1 << bit)
            self._state.note(build, Category.BOUNDS, build.compare("ne", pending, 0), site)
