"""Follow values that were never set, or come from a division by zero, to where they matter.

That is a branch of the source, an address, or a store to global memory. Each scalar that may be
unset gets a *tag*: 0 if it is set, and otherwise where it came from. Most values can be seen to be
set, and get none.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from clnb.interface.checks import TAG_INDEX_BITS, Category, Instrumentation, Site
from clnb.interface.marks import Mark, MarkKind
from clnb.ir.builder import Builder
from clnb.ir.ops import (
    IMAGE_ACCESSES,
    MEMORY_ACCESSES,
    Access,
    Atomic,
    Fence,
    GroupOperation,
    Op,
)
from clnb.ir.types import I32, VOID
from clnb.ir.values import Constant, Function, Instruction, Root, RootKind, Value, i32
from clnb.passes.analysis.accesses import describe_use
from clnb.passes.analysis.pointers import PointerAnalysis
from clnb.passes.instrument.base import Instrumenter
from clnb.passes.instrument.state import CheckState, mark_of
from clnb.passes.instrument.unset_memory import SET, UNREAD, UnsetMemory, either


class UnsetValues(Instrumenter):
    """The tags of a helper's arguments and of its result pass through variables."""

    def __init__(self, state: CheckState) -> None:
        self._state = state
        self._tags: dict[Value, list[Value]] = {}  # for each lane
        self._open_phis: list[tuple[Instruction, Instruction]] = []

    def prepare(self, function: Function) -> None:
        self._entry = function.blocks[0].instructions[0]
        if function is self._state.kernel:  # which comes before its helpers
            analyses = {each: PointerAnalysis(each) for each in self._state.functions}
            self._suspects, roots = _find_suspects(analyses)
            self._memory = UnsetMemory(self._state, analyses, _granules(analyses, roots))

    def start(self, build: Builder) -> None:
        self._memory.start(build)

    def describe(self, so_far: Instrumentation) -> Instrumentation:
        return replace(so_far, unset_memories=self._memory.describe())

    def _lanes(self, value: Value) -> list[Value]:
        return self._tags.get(value) or [SET] * len(value.type.lanes)

    def _any(self, build: Builder, values: Iterable[Value]) -> Value:
        return either(build, [tag for value in values for tag in self._lanes(value)])

    # Uses

    def visit(self, build: Builder, instruction: Instruction) -> None:
        op, operands, mark = instruction.op, instruction.operands, mark_of(instruction)
        if instruction is self._entry:
            for n, parameter in enumerate(build.function.parameters):
                if parameter in self._suspects:
                    self._tags[parameter] = [self._state.get(build, f"passed_tag_{n}")]
        if instruction.calls_helper:
            for n, parameter in enumerate(instruction.callee.parameters):
                if parameter in self._suspects:
                    self._state.set(build, f"passed_tag_{n}", self._any(build, [operands[n]]))
        elif op is Op.RETURN and build.function in self._suspects:
            for n, tag in enumerate(self._lanes(operands[0])):
                self._state.set(build, f"passed_tag_{n}", tag)
        elif mark and mark.kind is MarkKind.BRANCH:
            self._require(build, self._any(build, operands), Site("use", mark.location, "branch"))
        elif mark and mark.kind is MarkKind.DECLARE and mark.variable and operands:
            self._memory.declare(build, operands[0], mark.variable.type, bool(mark.number))
        elif mark and mark.kind is MarkKind.QUOTIENT:
            # A wild index would be reported first, and hide its cause.
            quotient, is_zero = operands[0], build.compare("eq", operands[1], 0)
            operands[0] = build.select(is_zero, Constant(quotient.type, 0), quotient)
            self._tags[operands[0]] = self._lanes(quotient)
        elif op in MEMORY_ACCESSES or op in IMAGE_ACCESSES:
            is_write = op in (Op.STORE, Op.ATOMIC, Op.IMAGE_WRITE)
            place = [operands[0], *operands[2:]] if op in IMAGE_ACCESSES else operands[:1]
            at = instruction.location
            self._require(build, self._any(build, place), Site("use", at, "address"))
            if is_write:
                self._write(build, instruction)

    def _require(self, build: Builder, tag: Value, use: Site) -> None:
        if tag is not SET:
            is_unset = build.compare("ne", tag, 0)
            self._state.note(build, Category.UNSET, is_unset, self._state.number(use), tag)

    def _write(self, build: Builder, access: Instruction) -> None:
        """Before the access, so that whoever sees its value sees its tag too."""
        memory, (pointer, *values), at = self._memory, access.operands, access.location
        if access.op is Op.IMAGE_WRITE:
            tag = self._any(build, values[:1])
        elif source := _copied_load(access):
            tag = memory.copy(build, pointer, source.operands[0], source.type.size, at)
        elif access.op is Op.STORE or _replaces(access):
            tag, size = self._any(build, values), values[0].type.lanes[0].size
            for lane, each in enumerate(self._lanes(values[0])):
                memory.write(build, pointer, lane * size, size, each)
        else:
            tag = self._any(build, values)
        for root, is_it in memory.candidates(build, pointer) if tag is not SET else ():
            if root.address_space == "global" or root.kind is RootKind.IMAGE:
                use = Site("use", at, "store", root.name)
                self._require(build, build.select(is_it, tag, SET), use)

    # Results

    def after(self, build: Builder, instruction: Instruction) -> None:
        if instruction.op is Op.BARRIER and self._memory.describe():
            # The tags of local memory are in global memory.
            instruction.detail = instruction.detail_as(Fence)._replace(global_memory=True)
        if instruction in self._suspects and instruction.type is not VOID:
            self._tags[instruction] = self._result(build, instruction)

    def complete(self) -> None:
        while self._open_phis:
            phi, tag = self._open_phis.pop()
            tag.operands = [self._lanes(each)[0] for each in phi.operands]

    def _result(self, build: Builder, instruction: Instruction) -> list[Value]:
        op, operands, lanes = instruction.op, instruction.operands, instruction.type.lanes
        if op is Op.PHI:
            phi = build.append(Op.PHI, I32, blocks=list(instruction.blocks))
            self._open_phis.append((instruction, phi))
            return [phi] * len(lanes)
        if op is Op.PACK:
            return [self._any(build, [each]) for each in operands]
        if op is Op.EXTRACT:
            return [self._lanes(operands[0])[instruction.detail_as(int)]]
        if op in (Op.LOAD, Op.ATOMIC):
            return self._read(build, instruction)
        if instruction.calls_helper:
            return [self._state.get(build, f"passed_tag_{n}") for n in range(len(lanes))]
        if op is Op.MARKED:
            tag = self._marked(build, instruction, instruction.detail_as(Mark))
        elif op is Op.SELECT:
            condition, if_true, if_false = (self._any(build, [each]) for each in operands)
            tag = either(build, [condition, build.select(operands[0], if_true, if_false)])
        elif op in (Op.AND, Op.OR):
            tag = self._logical(build, instruction)
        elif op is Op.SUBGROUP:
            tag = self._from_sub_group(build, instruction)
        else:
            tag = self._any(build, operands)
        return [tag] * len(lanes)

    def _read(self, build: Builder, access: Instruction) -> list[Value]:
        (pointer, *values), lanes = access.operands, access.type.lanes
        if access.op is Op.LOAD and access.detail_as(Access).is_copy:
            return []  # its store copies the tags
        size, at = lanes[0].size, access.location
        tags = [self._memory.read(build, pointer, n * size, size, at) for n in range(len(lanes))]
        if access.op is Op.ATOMIC and values:
            if _replaces(access):
                return []  # the old tag is gone
            tag = either(build, [tags[0], self._any(build, values)])
            self._memory.write(build, pointer, 0, size, tag, only_if_unset=True)
        return tags

    def _marked(self, build: Builder, marked: Instruction, mark: Mark) -> Value:
        if mark.kind is MarkKind.UNSET:
            return i32(UNREAD)
        tag = self._any(build, marked.operands)
        if mark.kind is MarkKind.READ:
            site = Site("unset", mark.location, "read", mark.name, "private")
            is_origin = build.compare("eq", tag, UNREAD)
        else:
            site = Site("division", mark.location, mark.name)
            divisor = marked.operands[1]
            is_origin = build.all_of(
                [build.compare("eq", each, 0) for each in (divisor, self._any(build, [divisor]))]
            )
        return build.select(is_origin, i32(self._state.number(site) << TAG_INDEX_BITS), tag)

    def _logical(self, build: Builder, instruction: Instruction) -> Value:
        """One operand that is set may decide the result, as in `(i < n) & (tile[i] > 0)`."""
        tag = self._any(build, instruction.operands)
        deciding = -1 if instruction.op is Op.OR else 0
        for each in instruction.operands:
            is_set = build.compare("eq", self._lanes(each)[0], 0)
            decides = build.bit_and(
                is_set, build.compare("eq", each, Constant(each.type, deciding))
            )
            tag = build.select(decides, SET, tag)
        return tag

    def _from_sub_group(self, build: Builder, instruction: Instruction) -> Value:
        """A tag goes the way of its value."""
        (value, *rest), operation = instruction.operands, instruction.detail_as(GroupOperation)
        tag = self._any(build, [value])
        if operation.name.startswith(("Shuffle", "Rotate")):
            tag = build.emit(Op.SUBGROUP, I32, (tag, *rest), operation)
        elif operation.scan:
            tag = build.emit(Op.SUBGROUP, I32, (tag, *rest), operation._replace(name="UMax"))
        return either(build, [tag, self._any(build, rest)])


def _replaces(access: Instruction) -> bool:
    return access.op is Op.ATOMIC and access.detail_as(Atomic).operation in ("store", "exchange")


def _copied_load(store: Instruction) -> Instruction | None:
    """The load whose words a block copy stores."""
    if store.op is not Op.STORE or not store.detail_as(Access).is_copy:
        return None
    value = store.operands[1]
    while isinstance(value, Instruction) and value.op in (Op.PACK, Op.EXTRACT):
        value = value.operands[0]
    return value if isinstance(value, Instruction) and value.op is Op.LOAD else None


def _find_suspects(
    analyses: Mapping[Function, PointerAnalysis],
) -> tuple[set[Value | Function], list[Root]]:
    """The values that may be unset, with the helpers that may return one; and such roots."""
    leads_to: dict[Value | Function, list[Value | Function]] = defaultdict(list)
    todo: list[Value | Function] = []
    for function, pointers in analyses.items():
        todo += [r for r in function.roots() if r.address_space == "local" and not r.is_internal]
        for each in function.instructions():
            mark, operands = mark_of(each), each.operands
            if mark and mark.kind in (MarkKind.UNSET, MarkKind.QUOTIENT):
                todo.append(each)
            elif mark and mark.kind is MarkKind.DECLARE and mark.number and operands:
                todo += pointers.roots(operands[0])
            if each.op in MEMORY_ACCESSES:
                for root in pointers.roots(operands[0]):
                    leads_to[root] += [each] if each.op is not Op.STORE else []
                    for stored in operands[1:]:
                        leads_to[stored].append(root)
            elif each.calls_helper:
                leads_to[each.callee].append(each)
                for operand, parameter in zip(operands, each.callee.parameters, strict=True):
                    leads_to[operand].append(parameter)
            else:
                for operand in operands:
                    if not isinstance(operand, Root):
                        leads_to[operand].append(function if each.op is Op.RETURN else each)
    found: dict[Value | Function, None] = {}
    for suspect in todo:
        is_followed = not isinstance(suspect, Root) or suspect.address_space in ("private", "local")
        if is_followed and suspect not in found:
            found[suspect] = None
            todo += leads_to[suspect]
    return set(found), [each for each in found if isinstance(each, Root) and leads_to[each]]


def _granules(analyses: Mapping[Function, PointerAnalysis], roots: list[Root]) -> dict[Root, int]:
    """The bytes that one tag stands for. All that take part in copies have the same."""
    granules, copied = dict.fromkeys(roots, 4), set()
    for function, pointers in analyses.items():
        for each in function.instructions():
            for root in pointers.roots(each.operands[0]) if each.op in MEMORY_ACCESSES else ():
                if root in granules:
                    use = describe_use(each, pointers)
                    granules[root] = min(granules[root], use.element.size)
                    copied |= {root} if use.is_copy else set()
    return granules | dict.fromkeys(copied, min(map(granules.__getitem__, copied), default=4))
