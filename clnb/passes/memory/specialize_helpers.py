"""Give a helper that takes pointers a copy for each set of roots that it is called with.

Vulkan cannot pass a pointer into a buffer. The copy names the roots itself, and takes a number for
whatever differs between its calls.

    f(&a[i]); f(&a[j]); f(b)   ->   f_a(i); f_a(j); f_b()
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

from clnb.ir.builder import Builder
from clnb.ir.ops import CALLS, EFFECTS, MEMORY_ACCESSES, TERMINATORS, Interval, Op
from clnb.ir.rewriter import rewrite
from clnb.ir.types import I32, POINTER, Type
from clnb.ir.values import (
    NULL,
    Block,
    Constant,
    Function,
    Instruction,
    Parameter,
    Root,
    RootKind,
    Value,
    clone_blocks,
    pointer_steps,
)
from clnb.passes.analysis.pointers import Alignment, PointerAnalysis
from clnb.passes.optimize.simplify import simplify

_SMALL_OFFSET = 1 << 30
# Their results differ between work-items, or follow what an image holds.
_NOT_PURE = {Op.WORK_ITEM, Op.SUBGROUP, Op.IMAGE_READ, *EFFECTS} - TERMINATORS

# What one pointer may be in, with any null first. None is for one that has been an integer.
_Roots = tuple[Value, ...] | None


class _Passed(NamedTuple):
    """What is known of a pointer at one call, or at all the calls of one copy."""

    roots: _Roots
    alignment: Alignment
    offsets: Interval | None  # in bytes

    def either(self, other: _Passed) -> _Passed:
        offsets = None
        if self.offsets and other.offsets:
            ends = (*self.offsets, *other.offsets)
            offsets = Interval(min(ends), max(ends))
        return _Passed(self.roots, self.alignment.either(other.alignment), offsets)


class _CallSite(NamedTuple):
    caller: Function
    call: Instruction
    pointers: dict[int, _Passed]  # by the parameter's index


def specialize_helpers(kernel: Function) -> None:
    """Afterwards no function that the kernel reaches has a pointer parameter, and all are
    simplified. The helpers as imported stay as they were, for the program's other kernels.
    """
    helpers = kernel.with_helpers()[1:]
    if not helpers:
        simplify(kernel)
        return
    sites: dict[Function, dict[tuple[_Roots, ...], list[_CallSite]]] = {
        helper: defaultdict(list) for helper in helpers
    }
    operands: dict[Instruction, tuple[Function, dict[int, _Passed]]] = {}

    def find_calls(caller: Function) -> None:
        simplify(caller)
        calls = [
            each for each in caller.instructions() if each.op in CALLS and each.callee in sites
        ]
        pointers = PointerAnalysis(caller) if calls else None
        for call in calls:
            assert pointers
            passed = {
                index: _describe(operand, pointers)
                for index, operand in enumerate(call.operands)
                if operand.type is POINTER
            }
            key = tuple(each.roots for each in passed.values())
            sites[call.callee][key].append(_CallSite(caller, call, passed))

    copies = [kernel]
    find_calls(kernel)
    for helper in helpers:  # callers come first, so all its calls are known by now
        for group in sites[helper].values():
            joined = {
                index: reduce(_Passed.either, (site.pointers[index] for site in group))
                for index in group[0].pointers
            }
            copies.append(copy := _specialized(helper, joined))
            operands |= {site.call: (copy, joined) for site in group}
            find_calls(copy)

    def redirect(call: Instruction, build: Builder) -> None:
        if call in operands:
            call.detail, joined = operands[call]
            call.operands = [
                part
                for index, operand in enumerate(call.operands)
                for part in (
                    _parts(build, operand, joined[index]) if index in joined else [operand]
                )
            ]

    for each in copies:
        rewrite(each, redirect)
    _name_roots_of_addresses(copies)
    mark_effects(kernel)
    for each in copies:
        simplify(each)


def _describe(pointer: Value, pointers: PointerAnalysis) -> _Passed:
    pointee = pointers[pointer]
    if pointee.is_address:
        return _Passed(None, pointee.alignment, None)
    # A fixed order, so that other callers with these roots may share the copy.
    roots = sorted(pointers.roots(pointer), key=lambda root: root.name)
    null = [NULL] if NULL in pointee.roots else []
    return _Passed((*null, *roots), pointee.alignment, _offsets(pointer))


def _offsets(pointer: Value) -> Interval | None:
    """Of a pointer that has taken only constant steps, here or in a caller."""
    base, steps = pointer_steps(pointer)
    low = high = 0
    for index, stride in steps:
        if isinstance(index, Constant):
            least = most = index.signed
        elif isinstance(index, Instruction) and index.op is Op.BOUNDED:
            least, most = index.detail_as(Interval)
        else:
            return None
        low, high = low + least * stride, high + most * stride
    is_known = not isinstance(base, Instruction) and max(-low, high) < _SMALL_OFFSET
    return Interval(low, high) if is_known else None


def _offset_type(passed: _Passed, function: Function) -> Type | None:
    """None where all calls pass the same offset."""
    if passed.offsets is None:
        return function.index_type
    return I32 if passed.offsets.low < passed.offsets.high else None


def _parts(build: Builder, pointer: Value, passed: _Passed) -> list[Value]:
    """What a call passes for a pointer: which root it is in, and its offset in aligned steps."""
    if passed.roots is None:
        return [build.emit(Op.POINTER_TO_INT, build.function.index_type, [pointer])]
    parts = []
    if len(passed.roots) > 1:
        parts.append(build.emit(Op.POINTER_ROOT, I32, [pointer, *passed.roots]))
    if type := _offset_type(passed, build.function):
        offset = build.emit(Op.POINTER_OFFSET, type, [pointer])
        parts.append(build.binary(Op.ASHR, offset, passed.alignment.modulus.bit_length() - 1))
    return parts


def _from_parts(build: Builder, passed: _Passed) -> Value:
    """The pointer again, from new parameters of the function that is being built."""
    function = build.function

    def parameter(type: Type) -> Value:
        function.parameters.append(Parameter(type))
        return function.parameters[-1]

    if passed.roots is None:
        return build.emit(Op.INT_TO_POINTER, POINTER, [parameter(function.index_type)])
    root, (modulus, residue) = passed.roots[0], passed.alignment
    if len(passed.roots) > 1:
        root = build.choose(build.sub(parameter(I32), 1), passed.roots, root)
    if (type := _offset_type(passed, function)) is None:
        assert passed.offsets
        return build.pointer_add(root, passed.offsets.low)
    steps = parameter(type)
    if passed.offsets:
        bounds = Interval(*(each // modulus for each in passed.offsets))
        steps = build.emit(Op.BOUNDED, I32, [steps], bounds)
    return build.pointer_add(build.pointer_add(root, steps, modulus), residue)


def _specialized(helper: Function, pointers: dict[int, _Passed]) -> Function:
    copy = replace(helper, parameters=[], blocks=[])
    build = Builder(copy)
    values: dict[Value, Value] = {}
    for index, parameter in enumerate(helper.parameters):
        if index in pointers:
            values[parameter] = _from_parts(build, pointers[index])
            _note_passed(pointers[index].roots or ())
        else:
            copy.parameters.append(parameter)
    blocks: list[Block] = list(clone_blocks(helper.blocks, values).values())
    build.jump(blocks[0])
    copy.blocks += blocks
    return copy


def _name_roots_of_addresses(functions: Sequence[Function]) -> None:
    """An address may have been taken in another function, where later passes do not look."""
    casts = [i for each in functions for i in each.instructions() if i.op is Op.INT_TO_POINTER]
    if casts:
        pointers = PointerAnalysis(*functions)
        for cast in casts:
            cast.operands += pointers.roots(cast)
            _note_passed(cast.operands)


def _note_passed(roots: Iterable[Value]) -> None:
    for root in roots:
        if isinstance(root, Root):
            root.is_passed = True


def _is_shared(root: Root) -> bool:
    return root.is_passed if root.kind is RootKind.PRIVATE else root.kind is not RootKind.TABLE


def mark_effects(kernel: Function) -> None:
    """Afterwards a CALL's result follows from its operands alone, and it does nothing else."""
    with_effects: set[Function] = set()
    for function in reversed(kernel.with_helpers()):
        for call in function.instructions():
            if call.op in CALLS:
                call.op = Op.CALL_WITH_EFFECTS if call.callee in with_effects else Op.CALL
        ops = {each.op for each in function.instructions()} - MEMORY_ACCESSES
        if ops & _NOT_PURE or any(map(_is_shared, function.roots())):
            with_effects.add(function)
