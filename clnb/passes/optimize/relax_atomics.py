"""Drop the ordering of atomics whose values no work-item looks at.

`atomic_fetch_add(&bins[b], w)` is sequentially consistent by default, and a GPU pays for that with
two fences. But work-items synchronise only by reading what an atomic wrote.
"""

from __future__ import annotations

from clnb.ir.ops import Access, Atomic, Op
from clnb.ir.values import Function, Instruction
from clnb.passes.analysis.pointers import PointerAnalysis

_OVERWRITING = ("store", "exchange", "compare_exchange")  # the last value shows their order


def relax_atomics(kernel: Function) -> None:
    ordered = [
        each
        for each in kernel.instructions()
        if each.op is Op.ATOMIC and each.detail_as(Atomic).is_ordered
    ]
    # A helper may be what looks.
    if not ordered or any(each.op is Op.CALL_WITH_EFFECTS for each in kernel.instructions()):
        return
    pointers, users = PointerAnalysis(kernel), kernel.users()

    def spaces(access: Instruction) -> set[str]:
        """Not roots, since two arguments may be one buffer."""
        return {root.address_space for root in pointers.roots(access.operands[0])}

    observed: set[str] = set()
    for each in kernel.instructions():
        if each.op is Op.ATOMIC:
            if each in users or each.detail_as(Atomic).operation in _OVERWRITING:
                observed |= spaces(each)
        elif each.op is Op.LOAD and each.detail_as(Access).volatile:
            observed |= spaces(each)
    for each in ordered:
        if observed.isdisjoint(spaces(each)):
            each.detail = each.detail_as(Atomic)._replace(is_ordered=False)
