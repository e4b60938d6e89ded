"""The passes, in order."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial

from clnb.errors import InternalError
from clnb.ir.ops import Op
from clnb.ir.printer import format_function
from clnb.ir.values import NULL, Function, Value
from clnb.ir.verifier import find_fault
from clnb.passes.context import Context
from clnb.passes.instrument.instruments import Checks
from clnb.passes.instrument.stop import make_loops_stoppable
from clnb.passes.legalize.apply_target import apply_target
from clnb.passes.legalize.demote import demote_phis, demote_undominated
from clnb.passes.legalize.hide_idioms import hide_idioms
from clnb.passes.legalize.legalize_integers import legalize_integers
from clnb.passes.legalize.lower_work_items import lower_work_items
from clnb.passes.legalize.make_reducible import make_reducible
from clnb.passes.legalize.structurize import structurize
from clnb.passes.legalize.touch_descriptors import touch_descriptors
from clnb.passes.memory.lower_arguments import lower_arguments
from clnb.passes.memory.lower_images import lower_images
from clnb.passes.memory.lower_pointers import lower_pointers
from clnb.passes.memory.lower_printf import lower_printf
from clnb.passes.optimize.hoist_loads import hoist_loads
from clnb.passes.optimize.lower_clamps import lower_clamps
from clnb.passes.optimize.narrow_integers import narrow_integers
from clnb.passes.optimize.simplify import simplify
from clnb.target import Target

# Is shown the function after each pass, with the pass's name.
Observer = Callable[[str, Function], None]
Pass = partial[None]

_lowered_library: dict[tuple[Function, Target], Function] = {}


def _kernel_passes(context: Context) -> list[Pass]:
    return [
        partial(lower_images, context=context),
        partial(lower_printf, context=context),  # asks for global ids, so comes before them
        partial(lower_work_items, context=context),
        partial(lower_arguments, context=context),
    ]


def _common_passes(
    target: Target, context: Context | None, checks: Checks | None = None
) -> list[Pass]:
    return [
        partial(apply_target, target=target),
        partial(simplify),  # known sizes and null arguments decide branches
        *([partial(make_loops_stoppable, state=checks.state)] if checks else []),
        partial(
            lower_pointers, target=target, context=context, watch=checks.watch if checks else None
        ),
        partial(simplify),
        partial(narrow_integers, target=target),
        partial(simplify),
        partial(lower_clamps),
        partial(legalize_integers, target=target),  # picking cells apart makes narrow integers
        partial(simplify),
        partial(hide_idioms, target=target),
        partial(hoist_loads),
        *([partial(touch_descriptors)] if target.may_be_lavapipe else []),
        partial(demote_phis),
        partial(_restructure),
    ]


def _restructure(function: Function) -> None:
    make_reducible(function)
    structurize(function)
    demote_undominated(function)


def lower_kernel(function: Function, context: Context, observe: Observer | None = None) -> Function:
    """A copy of the kernel, and of all that it calls, that the emitter can translate."""
    roots = {root.ordinal: root for root in function.roots()}
    substitutes: dict[Value, Value] = {}
    if variant := context.variant:
        substitutes = {roots[ordinal]: NULL for ordinal in variant.nulls if ordinal in roots}
        substitutes |= {roots[a]: roots[b] for a, b in variant.aliases}
    originals = [each for each in function.with_callees() if not each.is_library]
    copies = {each: each.copy(substitutes) for each in originals}
    for copy in copies.values():
        copy.index_type = context.index_type
    kernel, *helpers = copies.values()
    checks = Checks(copies, context) if variant and variant.check else None
    first = [partial(checks.add_to)] if checks else []
    common = _common_passes(context.target, context, checks)
    _run(kernel, first + _kernel_passes(context) + common, observe)
    for helper in helpers:
        _run(helper, first + common, None)
    context.instrumentation = checks.instrumentation() if checks else None
    for copy in list(copies.values()):
        _lower_callees(copy, context.target, copies)
    return kernel


def _lower_callees(caller: Function, target: Target, lowered: dict[Function, Function]) -> None:
    """What is left to lower is the library's, which all kernels share, or made by the checks."""
    for call in caller.instructions():
        if call.op is not Op.CALL:
            continue
        original = call.detail
        callee = lowered.get(original) or _lowered_library.get((original, target))
        if callee is None:
            lowered[original] = callee = original.copy()
            _run(callee, _common_passes(target, None), None)
            _lower_callees(callee, target, lowered)
            if original.is_library:
                _lowered_library[original, target] = callee
        call.detail = callee


def _run(function: Function, passes: list[Pass], observe: Observer | None) -> None:
    verifies = bool(os.environ.get("CLNB_VERIFY"))
    if observe:
        observe("import", function)
    for each in passes:
        each(function)
        name = each.func.__name__.lstrip("_")
        if verifies and (fault := find_fault(function)):
            raise InternalError(f"after {name}, {fault}:\n{format_function(function)}")
        if observe:
            observe(name, function)
