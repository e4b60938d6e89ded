"""The passes, in order, and the driver that runs them."""

from __future__ import annotations

import os
from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

from clnb.errors import InternalError
from clnb.interface.instruments import RECORDERS
from clnb.ir.ops import CALLS, Stage
from clnb.ir.printer import format_function
from clnb.ir.values import NULL, Function, Value, copy_together
from clnb.ir.verifier import find_fault
from clnb.passes.context import Context
from clnb.passes.instrument.instruments import InstrumentedKernel
from clnb.passes.legalize.adapt_to_metal import adapt_to_metal
from clnb.passes.legalize.apply_target import apply_target
from clnb.passes.legalize.demote import demote_phis, demote_undominated
from clnb.passes.legalize.drop_fences import drop_fences
from clnb.passes.legalize.emulate_instructions import emulate_instructions
from clnb.passes.legalize.expand_sub_groups import expand_sub_groups
from clnb.passes.legalize.hide_idioms import hide_idioms
from clnb.passes.legalize.keep_denormals import keep_denormals
from clnb.passes.legalize.legalize_integers import legalize_integers
from clnb.passes.legalize.lower_work_items import lower_work_items
from clnb.passes.legalize.make_reducible import make_reducible
from clnb.passes.legalize.mend_divisions import mend_divisions
from clnb.passes.legalize.structurize import structurize
from clnb.passes.legalize.touch_descriptors import touch_descriptors
from clnb.passes.memory.lower_arguments import lower_arguments
from clnb.passes.memory.lower_images import lower_images
from clnb.passes.memory.lower_pointers import lower_pointers
from clnb.passes.memory.lower_printf import lower_printf
from clnb.passes.merge.merge_work_items import merge_work_items
from clnb.passes.merge.obstacles import rule_out_merging
from clnb.passes.optimize.flatten_loops import flatten_loops, flatten_stencils
from clnb.passes.optimize.forward_accesses import forward_accesses
from clnb.passes.optimize.hoist_loads import hoist_loads
from clnb.passes.optimize.lower_clamps import lower_clamps
from clnb.passes.optimize.narrow_integers import narrow_integers
from clnb.passes.optimize.promote_arrays import promote_arrays
from clnb.passes.optimize.reduce_floats import reduce_floats
from clnb.passes.optimize.relax_atomics import relax_atomics
from clnb.passes.optimize.simplify import simplify
from clnb.passes.optimize.unroll_loops import unroll_loops
from clnb.target import Target

# Is shown the kernel after each pass, with the pass's name.
Observer = Callable[[str, Function], None]


class Scope(IntEnum):
    """Which functions a pass is for. Each scope includes those before it."""

    KERNEL = 0
    HELPERS = 1  # the user's own that stayed functions
    LIBRARY = 2


class Pass(NamedTuple):
    name: str
    run: Callable[[Function, Context], object]
    scope: Scope = Scope.LIBRARY
    is_needed: Callable[[Context], object] = lambda context: True
    takes_helpers: bool = False  # run on the kernel, it does the context's helpers too


def _restructure(function: Function, context: Context) -> None:
    for each in reversed([function, *context.helpers]):  # a caller's nesting includes its callees'
        make_reducible(each)
        structurize(each)
        demote_undominated(each)


_SIMPLIFY = Pass("simplify", lambda f, _: simplify(f))

PIPELINE = (
    Pass("relax_atomics", lambda f, _: relax_atomics(f), Scope.KERNEL),
    Pass("rule_out_merging", rule_out_merging, Scope.KERNEL, lambda c: c.variant),
    Pass(
        "forward_accesses",
        lambda f, c: forward_accesses(f) if f in c.helpers else None,
        Scope.HELPERS,
        lambda c: c.helpers and not (c.variant and RECORDERS.intersection(c.variant.instruments)),
    ),
    Pass(
        "keep_denormals",
        lambda f, c: keep_denormals(f, c.library, c.target.fused_fma),
        Scope.HELPERS,
        lambda c: c.target.flushes_doubles,
    ),
    # It asks for work-item ids and image sizes, so comes before those are lowered.
    Pass(
        "instrument",
        lambda f, c: c.instruments.add_to(f) if c.instruments else None,
        Scope.HELPERS,
        lambda c: c.instruments,
    ),
    Pass("emulate_instructions", lambda f, c: emulate_instructions(f, c.target), Scope.HELPERS),
    Pass("lower_images", lower_images, Scope.HELPERS),
    Pass("lower_printf", lower_printf, Scope.HELPERS),  # which asks for ids too
    Pass("expand_sub_groups", lambda f, c: expand_sub_groups(f, c.target), Scope.HELPERS),
    Pass("lower_work_items", lower_work_items, Scope.HELPERS),
    Pass("lower_arguments", lower_arguments, Scope.KERNEL),
    Pass("apply_target", lambda f, c: apply_target(f, c.target)),
    _SIMPLIFY,  # known sizes and null arguments decide branches, and show which loops are short
    Pass(
        "make_loops_stoppable",
        lambda f, c: c.instruments.make_stoppable(f) if c.instruments else None,
        Scope.HELPERS,
        lambda c: c.instruments,
    ),
    Pass("lower_pointers", lower_pointers, takes_helpers=True),
    _SIMPLIFY,
    Pass("flatten_loops", lambda f, _: flatten_loops(f), Scope.HELPERS, lambda c: c.variant),
    Pass(
        "flatten_stencils",
        lambda f, _: flatten_stencils(f),
        Scope.KERNEL,
        lambda c: c.variant and c.variant.most_merged > 1,
    ),
    Pass("narrow_integers", lambda f, c: narrow_integers(f, c.target)),
    _SIMPLIFY,
    Pass("lower_clamps", lambda f, _: lower_clamps(f)),
    Pass("promote_arrays", promote_arrays, Scope.HELPERS, lambda c: c.variant),
    Pass(
        "reduce_floats",
        lambda f, c: reduce_floats(f, c.target),
        Scope.HELPERS,
        lambda c: c.variant,
    ),
    # After pointers, since picking a cell of memory apart makes narrow integers.
    Pass("legalize_integers", lambda f, c: legalize_integers(f, c.target)),
    _SIMPLIFY,
    Pass(
        "mend_divisions",
        # The library allows for a division's error.
        lambda f, c: mend_divisions(f, c.target, may_refine=c.variant is not None),
        is_needed=lambda c: not c.target.divides_large_floats,
    ),
    Pass("hide_idioms", lambda f, c: hide_idioms(f, c.target)),
    Pass("drop_fences", lambda f, _: drop_fences(f), is_needed=lambda c: c.target.is_old_lavapipe),
    Pass("hoist_loads", lambda f, _: hoist_loads(f)),
    Pass(
        "touch_descriptors",
        lambda f, c: touch_descriptors(f, c.helpers),
        Scope.KERNEL,
        lambda c: c.target.may_be_lavapipe,
    ),
    Pass(
        "unroll_loops",
        lambda f, c: unroll_loops(f, bool(c.variant and c.variant.most_merged == 1)),
        Scope.KERNEL,
        lambda c: c.variant and not c.target.may_be_lavapipe,
    ),
    # Last, so that the checks are merged too, and so that it copies only finished code.
    Pass("merge_work_items", merge_work_items, Scope.KERNEL, lambda c: c.variant and not c.merging),
    Pass(
        "adapt_to_metal",
        lambda f, c: adapt_to_metal(f, c.target),
        is_needed=lambda c: c.target.is_metal,
    ),
    Pass("demote_phis", lambda f, _: demote_phis(f)),
    Pass("restructure", _restructure, takes_helpers=True),
)

_lowered_library: dict[tuple[Function, Target], Function] = {}


def lower_kernel(function: Function, context: Context, observe: Observer | None = None) -> Function:
    """A copy of the kernel, and of all that it calls, that the emitter can translate."""
    originals = function.with_helpers()
    roots = {root.ordinal: root for each in originals for root in each.roots()}
    substitutes: dict[Value, Value] = {}
    if variant := context.variant:
        substitutes = {roots[ordinal]: NULL for ordinal in variant.nulls if ordinal in roots}
        substitutes |= {roots[a]: roots[b] for a, b in variant.aliases}
    for each in originals:
        _verify(each, Stage.IMPORTED, "import")
    copies = copy_together(originals, substitutes)
    for copy in copies.values():
        copy.index_type = context.index_type
    kernel, *context.helpers = copies.values()
    if variant and variant.is_instrumented:
        context.instruments = InstrumentedKernel(copies, context)
    _run(kernel, context, Scope.KERNEL, observe)
    lowered = {each: each for each in copies.values()}
    for each in copies.values():
        _lower_callees(each, context.for_library(), lowered)
    for each in copies.values():
        _verify(each, Stage.FINAL, "the last pass")
    return kernel


def _lower_callees(caller: Function, context: Context, lowered: dict[Function, Function]) -> None:
    """What is left to lower is the library's, which all kernels share, or made by an instrument."""
    for call in caller.instructions():
        if call.op not in CALLS:
            continue
        original = call.callee
        callee = lowered.get(original) or _lowered_library.get((original, context.target))
        if callee is None:
            lowered[original] = callee = original.copy()
            _run(callee, context, Scope.LIBRARY)
            _lower_callees(callee, context, lowered)
            _verify(callee, Stage.FINAL, "the last pass")
            if original.is_library:
                _lowered_library[original, context.target] = callee
        call.detail = callee


def _run(
    function: Function, context: Context, scope: Scope, observe: Observer | None = None
) -> None:
    if observe:
        observe("import", function)
    for each in PIPELINE:
        if scope <= each.scope and each.is_needed(context):
            each.run(function, context)
            if each.scope >= Scope.HELPERS and not each.takes_helpers:
                for helper in context.helpers:
                    each.run(helper, context)
            for changed in (function, *context.helpers):
                _verify(changed, Stage.LOWERING, each.name)
            if observe:
                observe(each.name, function)


def _verify(function: Function, stage: Stage, after: str) -> None:
    if os.environ.get("CLNB_VERIFY") and (fault := find_fault(function, stage)):
        raise InternalError(f"after {after}, {fault}:\n{format_function(function)}")
