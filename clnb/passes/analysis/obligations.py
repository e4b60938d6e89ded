"""List what a launch must prove of a kernel's accesses and loops, to do without their checks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from clnb.interface.obligations import (
    AccessObligation,
    Formula,
    LoopObligation,
    Obligations,
)
from clnb.ir.graph import Dominators, cycles
from clnb.ir.ops import CALLS, MEMORY_ACCESSES, Op
from clnb.ir.values import NULL, Block, Function, Instruction
from clnb.passes.analysis.accesses import describe_use, promised_alignment
from clnb.passes.analysis.loops import Loop, find_loops
from clnb.passes.analysis.overwrites import find_overwrites
from clnb.passes.analysis.pointers import PointerAnalysis
from clnb.passes.analysis.symbolic_ranges import SymbolicRanges

_MAX_INSTRUCTIONS = 12_000  # a larger kernel keeps all its checks
_ALWAYS_CHECKED = (Op.GUARDED, Op.IMAGE_READ, Op.IMAGE_WRITE)
_INSTRUCTIONS_IN_A_CALL = 50


class KernelObligations(NamedTuple):
    """With the access, and the loop's header, that each stands for."""

    obligations: Obligations
    accesses: list[Instruction]
    headers: list[Block]


def find_obligations(kernel: Function) -> KernelObligations:
    """Expects a simplified function."""
    if sum(len(block.instructions) for block in kernel.blocks) > _MAX_INSTRUCTIONS:
        return KernelObligations(Obligations(), [], [])
    dominators, pointers = Dominators(kernel.blocks[0]), PointerAnalysis(kernel)
    ranges = SymbolicRanges(dominators)
    helpers = kernel.with_helpers()[1:]
    are_all = not any(map(_needs_checks, helpers))
    accesses: dict[Instruction, AccessObligation] = {}
    for block in dominators.order:
        for each in block.instructions:
            are_all &= each.op not in _ALWAYS_CHECKED
            if each.op not in MEMORY_ACCESSES:
                continue
            pointer = each.operands[0]
            roots = [root for root in pointers.roots(pointer) if not root.is_internal]
            if NULL in pointers[pointer].roots or pointers[pointer].is_address:
                are_all = False
            elif roots:
                accesses[each] = AccessObligation(
                    offset=ranges.of(pointer, ranges.facts[block]),
                    size=describe_use(each, pointers).type.size,
                    align=promised_alignment(each, pointers) or 1,
                    ordinals=tuple(root.ordinal for root in roots if root.ordinal is not None),
                    variable_bytes=min((r.size for r in roots if r.ordinal is None), default=None),
                )
    loops, stores = {}, []
    if all(dominators.dominates(b, each) for b in dominators.order for each in ranges.latches(b)):
        loops = _loop_obligations(dominators, ranges, helpers)
        stores = find_overwrites(
            dominators, pointers, ranges, {root for each in helpers for root in each.roots()}
        )
    else:  # a loop has two entries
        are_all = False
    needed = [*(each.offset for each in accesses.values()), *(e.trips for e in loops.values())]
    formulas, places = _without_unused(list(ranges.formulas), needed)
    needed = [formula for each in stores for formula in (each.offset, each.is_sure)]
    store_formulas, moved = _without_unused(list(ranges.formulas), needed)
    obligations = Obligations(
        formulas=formulas,
        accesses=tuple(each._replace(offset=places[each.offset]) for each in accesses.values()),
        loops=tuple(each._replace(trips=places[each.trips]) for each in loops.values()),
        are_all=are_all,
        store_formulas=store_formulas,
        stores=tuple(s._replace(offset=moved[s.offset], is_sure=moved[s.is_sure]) for s in stores),
    )
    return KernelObligations(obligations, list(accesses), list(loops))


def _needs_checks(helper: Function) -> bool:
    ops = {each.op for each in helper.instructions()}
    return bool(ops & {*_ALWAYS_CHECKED, *MEMORY_ACCESSES} or cycles(helper.blocks))


def _loop_obligations(
    dominators: Dominators, ranges: SymbolicRanges, helpers: list[Function]
) -> dict[Block, LoopObligation]:
    costs: dict[Function, int] = {}

    def cost(code: Iterable[Instruction]) -> int:
        return sum(
            costs.get(each.callee, _INSTRUCTIONS_IN_A_CALL) if each.op in CALLS else 1
            for each in code
        )

    for helper in reversed(helpers):
        costs[helper] = cost(helper.instructions())
    sizes: Counter[Loop] = Counter()
    for block, loop in find_loops(dominators).items():
        sizes[loop] += cost(block.instructions)
    loops = sorted(sizes, key=lambda loop: dominators.position[loop.header])
    numbers = {loop: number for number, loop in enumerate(loops)}
    return {
        loop.header: LoopObligation(
            ranges.trips(loop.header), sizes[loop], numbers[loop.parent] if loop.parent else None
        )
        for loop in loops
    }


def _without_unused(
    formulas: list[Formula], needed: Iterable[int]
) -> tuple[tuple[Formula, ...], dict[int, int]]:
    """The formulas that these depend on, and the new place of each."""
    used = set(needed)
    for place in reversed(range(len(formulas))):
        if place in used:
            used.update(formulas[place].operands)
    places = {old: new for new, old in enumerate(sorted(used))}
    kept = (formulas[old] for old in places)
    renumbered = (each._replace(operands=tuple(places[o] for o in each.operands)) for each in kept)
    return tuple(renumbered), places
