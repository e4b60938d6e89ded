"""Choose how many work-items to merge, and along which axis, from the kernel's traits."""

from __future__ import annotations

import math
from typing import NamedTuple

from clnb.interface.records import Size3
from clnb.interface.variants import REGROUPED_INVOCATIONS, Variant, largest_tile
from clnb.ir.ops import Op
from clnb.ir.values import Variable
from clnb.passes.merge.traits import KernelTraits, MemoryAccess, Pattern, Traits
from clnb.passes.optimize.widen_accesses import is_scalar_buffer

_WARP = 32
_NARROW_GROUP = 4, REGROUPED_INVOCATIONS // 4, 1
_WIDE_BYTES = 16
_SOFTWARE_LANES = 8
_MAX_MERGED_SIZE = 4000  # in instructions
_MAX_UNROLLED_SIZE = 6000  # NVIDIA's driver leaves a larger nest as loops
_MAX_MERGED_ELEMENTS = 48  # of private arrays, each of which takes a register


class Choice(NamedTuple):
    """As the fields of a Merge. The reason completes "Merged:" or "Not merged:"."""

    invocations: Size3
    factors: Size3 = (1, 1, 1)
    are_adjacent: tuple[bool, bool, bool] = (False, True, True)
    reason: str = ""


def choose(kernel: KernelTraits, variant: Variant, asked: int | None) -> Choice:
    """`asked` is what -merge-work-items says."""
    traits = [Traits(kernel, axis) for axis in range(variant.work_dim)]
    # A GPU's warp lies along x, and loses if that is cut short. A CPU gains from neighbours there.
    axes = [0, 1, 2] if variant.target.may_be_lavapipe else [1, 2, 0]
    axes = [a for a in axes if a < variant.work_dim and not traits[a].parts_before_barrier]
    if not axes:
        return Choice(
            variant.local_size, reason="a branch may part the work-items before a barrier"
        )
    if asked:
        return _as_asked(variant, asked, axes)
    group = variant.local_size
    if variant.may_regroup and not variant.target.may_be_lavapipe and _runs_along_y(traits):
        group, axes = _NARROW_GROUP, [0]
    elif variant.may_regroup:
        group = _full_group(variant)
    reasons = []
    for axis in axes:
        factor, reason = _wanted(traits[axis], variant)
        while factor > 1 and not _fits(variant, traits[axis], group, axis, factor):
            factor //= 2
            reason = reason if factor > 1 else "the group is too small, or the kernel too long"
        if factor > 1:
            are_adjacent = variant.target.may_be_lavapipe or _can_be_widened(traits[0]), True, True
            factors = _along(axis, factor)
            invocations = group if variant.may_regroup else _divided(group, factors)
            return Choice(invocations, factors, are_adjacent, reason)
        reasons.append(reason)
    # Groups that run long start seldom enough, and their author may know which shape suits them.
    return Choice(variant.local_size if kernel.has_loops else group, reason=reasons[0])


def _as_asked(variant: Variant, asked: int, axes: list[int]) -> Choice:
    axis = max(axes, key=lambda each: math.gcd(asked, variant.local_size[each]))
    factors = _along(axis, math.gcd(asked, variant.local_size[axis]))
    reason = "-merge-work-items asks for it"
    if factors[axis] == 1:
        reason = f"the group cannot be divided by {asked}"
    are_adjacent = variant.target.may_be_lavapipe, True, True
    return Choice(_divided(variant.local_size, factors), factors, are_adjacent, reason)


def _wanted(traits: Traits, variant: Variant) -> tuple[int, str]:
    """The factor that would pay best, and why."""
    if traits.has_divergent_loops:
        return 1, "data decides when each work-item leaves a loop"
    kernel = traits.kernel
    if kernel.has_private_arrays or 2 * kernel.promoted_elements > _MAX_MERGED_ELEMENTS:
        return 1, "the private arrays of several work-items would not fit the registers"
    if variant.target.may_be_lavapipe:
        return 8, "the software device spends much on each invocation"
    if kernel.calls_with_doubles:
        return 1, "the functions of doubles keep the device busy, and take many registers"
    loads = [each for each in traits.accesses if each.is_load]
    deepest = max((each.depth for each in loads), default=0)
    if kernel.loops_over_doubles and not deepest:
        return 1, "its loop of doubles keeps the device busy, and waits for no load"
    inner = {each.pattern for each in traits.accesses if each.depth == deepest and each.is_global}
    shares_loads = any(each.pattern is Pattern.SAME and each.depth == deepest for each in loads)
    if deepest == 1 and Pattern.STRIDED in inner and variant.work_dim == 1:
        return 1, "each work-item walks memory of its own, and more of them would crowd the cache"
    if shares_loads and deepest and not kernel.has_images:
        return 4, "its loop loads what neighbouring work-items share"
    if kernel.has_barriers:
        return 8 if variant.work_dim == 1 else 4, "fewer invocations wait at each barrier"
    if _reads_twice(loads):
        return 1, "a later loop reads the same array, which must stay in the cache until then"
    if kernel.has_images:
        return 2, "neighbouring work-items read the same texels"
    if variant.work_dim == 1 and any((each.step_bytes or 0) >= _WIDE_BYTES for each in loads):
        return 1, "each work-item loads enough to keep the memory busy"
    stores = (each for each in traits.accesses if each.instruction.op is Op.WRITE)
    if variant.work_dim == 1 and any(each.pattern is Pattern.STRIDED for each in stores):
        return 2, "more loads are then on their way at once, though its stores are far apart"
    return 4, "more loads are then on their way at once"


def _reads_twice(loads: list[MemoryAccess]) -> bool:
    """Whether work-items read their own parts of an array in one loop, and then in another."""
    own = [
        each for each in loads if each.loops and each.is_global and each.pattern is not Pattern.SAME
    ]
    # An unrolled loop is two, but their loads come from one place in the source.
    nests = {
        (each.instruction.operands[0], each.instruction.location): each.loops[-1] for each in own
    }
    passes = {(array, nest) for (array, _), nest in nests.items()}
    return len(passes) > len({array for array, _ in passes})


def _fits(variant: Variant, traits: Traits, group: Size3, axis: int, factor: int) -> bool:
    kernel = traits.kernel
    if factor > variant.most_merged or factor * kernel.size > _MAX_MERGED_SIZE:
        return False
    if factor * kernel.promoted_elements > _MAX_MERGED_ELEMENTS:
        return False
    if factor * kernel.unrolled_size > _MAX_UNROLLED_SIZE and not variant.target.may_be_lavapipe:
        return False
    if variant.may_regroup:
        return group[axis] * factor <= largest_tile(variant.work_dim)[axis]
    if variant.target.may_be_lavapipe:
        return group[axis] % factor == 0 and math.prod(group) >= _SOFTWARE_LANES * factor
    remaining = group[0] if axis == 0 else math.prod(group)
    return group[axis] % factor == 0 and remaining >= _WARP * factor


def _runs_along_y(traits: list[Traits]) -> bool:
    """Whether work-items that reach neighbouring memory mostly lie along y, and not along x."""
    if len(traits) != 2:
        return False
    score = 0
    for along_x, along_y in zip(traits[0].accesses, traits[1].accesses, strict=True):
        # A scattered store costs more than a scattered load, which a cache may serve.
        weight = 8**along_x.depth * (1 if along_x.is_load else 2)
        score += weight if along_x.pattern is Pattern.STRIDED else 0
        score -= weight if along_y.pattern is Pattern.STRIDED else 0
    return score > 0


def _can_be_widened(along_x: Traits) -> bool:
    """Whether neighbours along x would make each access one of a vector."""
    varying = [each for each in along_x.accesses if each.pattern is not Pattern.SAME]
    return all(
        each.is_global
        and each.is_aligned
        and each.pattern is Pattern.ADJACENT
        and each.instruction.op is not Op.ATOMIC_ELEMENT
        and is_scalar_buffer(variable := each.instruction.operands[0])
        and isinstance(variable, Variable)
        and variable.element.size <= 4
        for each in varying
    )


def _full_group(variant: Variant) -> Size3:
    if variant.work_dim == 1:
        return REGROUPED_INVOCATIONS, 1, 1
    return _WARP, REGROUPED_INVOCATIONS // _WARP, 1


def _along(axis: int, factor: int) -> Size3:
    x, y, z = (factor if each == axis else 1 for each in range(3))
    return x, y, z


def _divided(size: Size3, factors: Size3) -> Size3:
    return size[0] // factors[0], size[1] // factors[1], size[2] // factors[2]
