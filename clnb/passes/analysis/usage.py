"""Find what a kernel does with its arguments, for the layout and for the runtime."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from clnb.errors import compile_error
from clnb.interface.images import NORMALIZED_BIT, ImageInfo, sampler_filter
from clnb.interface.layout import Signature
from clnb.interface.records import Usage
from clnb.ir.graph import Dominators
from clnb.ir.ops import CALLS, CONVERGENT, IMAGE_ACCESSES, MEMORY_ACCESSES, ArgumentPart, Op, Query
from clnb.ir.values import NULL, Function, Instruction, Root, RootKind, Value
from clnb.passes.analysis.pointers import PointerAnalysis
from clnb.passes.analysis.sizes import check_size

_UNGROUPED_QUERIES = {"global_id", "global_size", "global_offset", "work_dim"}
_HANDLES = (RootKind.IMAGE, RootKind.SAMPLER)


def literal_sampler_mask(sampler: Root, image: ImageInfo) -> int:
    """The mask of the Vulkan sampler that serves this literal for this image."""
    return sampler.sampler_mask | (0 if image.takes_unnormalized_sampler else NORMALIZED_BIT)


def find_usage(function: Function, signature: Signature) -> Signature:
    """Expects a simplified function: what is dead must not count as a use."""
    check_size(function, signature)
    analyses = {each: PointerAnalysis(each) for each in function.with_helpers()}
    code = [(i, pointers) for each, pointers in analyses.items() for i in each.instructions()]
    roots = list(dict.fromkeys(root for each in analyses for root in each.roots()))
    used = {
        operand.ordinal
        for each, _ in code
        for operand in each.operands
        if isinstance(operand, Root) and each.op is not Op.MARK
    }
    read: set[int | None] = set()
    written: set[int | None] = set()
    queries: dict[str, None] = {}
    ops = set()
    axes: set[int] = set()
    images = _ImageUse(signature)
    for instruction, pointers in code:
        op = instruction.op
        ops.add(op)
        if op is Op.ARGUMENT:
            used.add(instruction.detail_as(ArgumentPart).ordinal)
        elif op is Op.WORK_ITEM:
            name, axis = instruction.detail_as(Query)
            queries[name] = None
            axes.add(axis)
        elif op in MEMORY_ACCESSES or op in IMAGE_ACCESSES:
            targets = pointers.roots(instruction.operands[0])
            (images.add if op in IMAGE_ACCESSES else _check_access)(instruction, pointers)
            if op in (Op.LOAD, Op.ATOMIC, Op.IMAGE_READ):
                read.update(root.ordinal for root in targets)
            if op in (Op.STORE, Op.ATOMIC, Op.IMAGE_WRITE):
                written.update(r.ordinal for r in targets if r.address_space != "constant")

    def total(kind: RootKind) -> int:
        return sum(root.size for root in roots if root.kind is kind)

    has_local = any(root.kind in (RootKind.LOCAL, RootKind.LOCAL_ARGUMENT) for root in roots)
    addressed = {r: None for each, pointers in analyses.items() for r in pointers.addressed(each)}
    # These depend on a work-item's place along every axis.
    sees_all_axes = Op.SUBGROUP in ops or any("linear" in q or "sub_group" in q for q in queries)
    usage = Usage(
        queries=tuple(queries),
        dimensions=max(axes, default=0) + 1,
        sees_groups=has_local
        or not ops.isdisjoint(CONVERGENT - CALLS)
        or not queries.keys() <= _UNGROUPED_QUERIES,
        local_bytes=total(RootKind.LOCAL),
        private_bytes=total(RootKind.PRIVATE),
        literal_samplers=tuple(images.literal_samplers),
        channel_queries=tuple(images.channel_queries),
        samplers_on_3d=tuple(images.samplers_on_3d),
        prints=Op.PRINTF in ops,
        addressed=tuple(
            r.ordinal for r in addressed if r.kind is RootKind.BUFFER and r.ordinal is not None
        ),
        overwritten=tuple(each for each in _overwritten(function).items() if each[0] not in read),
        has_atomics=Op.ATOMIC in ops,
        has_variables=any(root.kind is RootKind.VARIABLE for root in roots),
        axes=(0, 1, 2) if sees_all_axes else tuple(sorted(axes)),
    )
    args = tuple(
        replace(
            arg,
            used=arg.ordinal in used,
            read=arg.ordinal in (used if arg.kind == "pod" else read),
            written=arg.ordinal in written,
            image=arg.image and replace(arg.image, elements=tuple(images.elements[arg.ordinal])),
        )
        for arg in signature.args
    )
    return replace(signature, args=args, usage=usage)


def _check_access(instruction: Instruction, pointers: PointerAnalysis) -> None:
    pointee = pointers[instruction.operands[0]]
    if pointee.is_address and not pointee.roots:
        raise compile_error(
            "this pointer does not come from any argument or variable of the kernel",
            instruction.location,
            "addresses do not last between launches; store an index instead",
        )
    if any(root.kind in _HANDLES for root in pointers.in_order(pointee.roots)):
        raise compile_error("an image or a sampler is used as memory", instruction.location)
    for variable in pointers.in_order(pointee.roots):
        stored = instruction.operands[1:] if variable.may_point_to else []
        if lost := [root for each in stored for root in pointers.origins(each) if not root.address]:
            raise compile_error(
                f"'{variable.name}' outlasts the launch, and a pointer into '{lost[0].name}' "
                "does not",
                instruction.location,
                "store an index instead, or pass the pointer to the functions that need it",
            )


class _ImageUse:
    def __init__(self, signature: Signature) -> None:
        self.args = signature.args
        self.elements: dict[int, dict[str, None]] = defaultdict(dict)
        self.literal_samplers: dict[int, None] = {}
        self.channel_queries: dict[tuple[str, int], None] = {}
        self.samplers_on_3d: dict[int, None] = {}

    def add(self, instruction: Instruction, pointers: PointerAnalysis) -> None:
        op, name, at = instruction.op, instruction.name, instruction.location
        for ordinal in [root.ordinal for root in pointers.roots(instruction.operands[0])] or [None]:
            image = None if ordinal is None else self.args[ordinal].image
            if ordinal is None or image is None:
                raise compile_error("this image is not one of the kernel's image arguments", at)
            if op is Op.IMAGE_QUERY:
                if name.startswith("channel"):
                    self.channel_queries[name, ordinal] = None
                continue
            access = self.args[ordinal].access_qualifier
            if access == ("write_only" if op is Op.IMAGE_READ else "read_only"):
                raise compile_error(f"'{self.args[ordinal].name}' is {access}", at)
            if len(instruction.operands) - 2 < image.dim + image.arrayed:
                raise compile_error(f"too few coordinates for '{self.args[ordinal].name}'", at)
            self.elements[ordinal][name] = None
            if op is Op.IMAGE_READ and instruction.operands[1] is not NULL:
                self._add_samplers(instruction, image, pointers.roots(instruction.operands[1]))

    def _add_samplers(self, read: Instruction, image: ImageInfo, samplers: list[Root]) -> None:
        if not samplers or any(each.kind is not RootKind.SAMPLER for each in samplers):
            raise compile_error("a sampler must be a constant or a kernel argument", read.location)
        if image.buffer or not image.sampled:
            raise compile_error("this kind of image is read without a sampler", read.location)
        for sampler in samplers:
            if sampler.ordinal is not None:
                if image.dim == 3:
                    self.samplers_on_3d[sampler.ordinal] = None
            elif read.detail != "float" and sampler_filter(sampler.sampler_mask) == "linear":
                hint = "use CLK_FILTER_NEAREST, or read_imagef on a float or normalized image"
                raise compile_error("integer texels cannot be filtered", read.location, hint)
            else:
                self.literal_samplers[literal_sampler_mask(sampler, image)] = None


def _is_global_id(value: Value) -> bool:
    while isinstance(value, Instruction) and value.op in (Op.TRUNC, Op.ZEXT, Op.SEXT):
        if value.type.bits < 32:
            return False
        value = value.operands[0]
    query = (value.op, value.detail) if isinstance(value, Instruction) else None
    return query == (Op.WORK_ITEM, ("global_id", 0))


def _overwritten(function: Function) -> dict[int, int]:
    """Buffers where `p[get_global_id(0)] = ...` is on every path, with the element's size."""
    dominators = Dominators(function.blocks[0])
    exits = [block for block in function.blocks if block.terminator.op is Op.RETURN]
    found = {}
    for block in function.blocks:
        for store in block.instructions:
            pointer = store.operands[0] if store.op is Op.STORE else None
            if not isinstance(pointer, Instruction) or pointer.op is not Op.POINTER_ADD:
                continue
            root, index = pointer.operands
            if (
                isinstance(root, Root)
                and root.kind is RootKind.BUFFER
                and root.ordinal is not None
                and pointer.detail == store.operands[1].type.size
                and _is_global_id(index)
                and all(dominators.dominates(block, each) for each in exits)
            ):
                found[root.ordinal] = pointer.detail_as(int)
    return found
