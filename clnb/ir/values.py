"""Values, blocks and functions."""

from __future__ import annotations

import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import TypeVar

from clnb.errors import Location
from clnb.interface.data_types import DataType
from clnb.interface.images import ImageFormat, ImageInfo
from clnb.ir.ops import CALLS, Callee, Detail, Op
from clnb.ir.types import BOOL, I32, POINTER, VOID, Type

_T = TypeVar("_T")
_FLOAT_CODES = {16: "<e", 32: "<f", 64: "<d"}


class Value:
    """Whatever can be an operand. Values compare by identity."""

    __slots__ = ("type",)
    type: Type


class Constant(Value):
    """A scalar, held as its unsigned bits. The only pointer constant is null."""

    __slots__ = ("bits",)

    def __init__(self, type: Type, bits: int) -> None:
        self.type = type
        self.bits = bits & type.mask

    @property
    def signed(self) -> int:
        return self.bits - (self.bits >> (self.type.bits - 1) << self.type.bits)


def i32(value: int) -> Constant:
    return Constant(I32, value)


def float_constant(type: Type, value: float) -> Constant:
    return Constant(type, int.from_bytes(struct.pack(_FLOAT_CODES[type.bits], value), "little"))


def float_value(constant: Constant) -> float:
    data = constant.bits.to_bytes(constant.type.size, "little")
    return float(struct.unpack(_FLOAT_CODES[constant.type.bits], data)[0])


TRUE, FALSE = Constant(BOOL, 1), Constant(BOOL, 0)
NULL = Constant(POINTER, 0)


class Parameter(Value):
    """Of a function that is not a kernel; kernels have roots and ARGUMENT instead."""

    __slots__ = ()

    def __init__(self, type: Type) -> None:
        self.type = type


# Roots are this far apart at least, so that no pointer past one's end is in the next.
ADDRESS_STEP = 4096


class RootKind(Enum):
    PRIVATE = auto()
    TABLE = auto()  # a constant at program scope
    VARIABLE = auto()  # a writable one, which outlasts the launch
    LOCAL = auto()
    LOCAL_ARGUMENT = auto()
    BUFFER = auto()
    IMAGE = auto()
    SAMPLER = auto()


@dataclass(eq=False)
class Root(Value):
    """An object that pointers can point into. As a value, a pointer to its start."""

    kind: RootKind
    name: str
    address_space: str
    size: int = 0  # 0 where only the launch knows
    align: int = 1
    ordinal: int | None = None  # of the kernel argument that it is
    symbol: str = ""  # unique in the program, for a table or a variable
    data: bytes = b""
    # Pointers inside `data`: where, to which root, and how far into it.
    relocations: list[tuple[int, Root, int]] = field(default_factory=list, repr=False)
    # What an earlier launch may have left a pointer to, in a variable that holds pointers.
    may_point_to: list[Root] = field(default_factory=list, repr=False)
    address: int = 0  # of such a pointee, on which all kernels must agree
    sampler_mask: int = 0  # of a literal sampler
    element_size: int = 1  # of the array that the source declares
    element_type: DataType | None = None  # of a variable at program scope, where it is known
    location: Location | None = None
    is_internal: bool = False  # made by the compiler, so of no concern to checks and traces
    is_passed: bool = False  # to a helper, so it outlasts a call of a function that uses it

    def __post_init__(self) -> None:
        self.type = POINTER

    @property
    def pointees(self) -> list[Root]:
        """The roots whose addresses it may hold when a launch starts."""
        return [*(other for _, other, _ in self.relocations), *self.may_point_to]


@dataclass(frozen=True)
class SpecLength:
    """An array length that the host decides: ceil(constant * multiplier / divisor)."""

    spec_id: int
    multiplier: int
    divisor: int


@dataclass(eq=False)
class Variable(Value):
    """A SPIR-V variable: one `element`, an array of them, or a block of `members`."""

    name: str
    storage_class: str
    element: Type
    # None for a single element, and 0 for an array as long as its buffer.
    length: int | SpecLength | None = None
    members: Sequence[tuple[str, Type, int]] = ()  # name, type, byte offset
    initializer: bytes | None = None
    binding: tuple[int, int] | None = None  # descriptor set, binding
    built_in: str | None = None
    decorations: tuple[str, ...] = ()
    image: ImageInfo | None = None  # its one entry of `elements` is the sampled type
    format: ImageFormat | None = None  # of a storage image, where the launch has told it
    is_sampler: bool = False
    is_internal: bool = False  # it serves the checks

    def __post_init__(self) -> None:
        self.type = POINTER


class Instruction(Value):
    """An operation in a block, and its result. Its row in `Op` says what it may hold."""

    __slots__ = ("blocks", "detail", "location", "op", "operands")

    def __init__(
        self,
        op: Op,
        type: Type,
        operands: list[Value],
        detail: Detail = None,
        location: Location | None = None,
        blocks: Sequence[Block] = (),
    ) -> None:
        self.op = op
        self.type = type
        self.operands = operands
        self.detail = detail
        self.location = location
        self.blocks = blocks

    def detail_as(self, kind: type[_T]) -> _T:
        assert isinstance(self.detail, kind)
        return self.detail

    @property
    def name(self) -> str:
        """The detail, where that is a predicate or another name."""
        return self.detail_as(str)

    @property
    def callee(self) -> Function:
        return self.detail_as(Function)

    @property
    def calls_helper(self) -> bool:
        """Whether it calls one of the user's functions, and not one of the library's."""
        return self.op in CALLS and not self.callee.is_library


class Block:
    """Phis come first, one for each distinct predecessor, and a terminator last."""

    __slots__ = ("continue_target", "instructions", "loop_hint", "merge")

    def __init__(self) -> None:
        self.instructions: list[Instruction] = []
        # Set by structurize, on the headers of selections and loops.
        self.merge: Block | None = None
        self.continue_target: Block | None = None
        self.loop_hint: str | None = None

    @property
    def terminator(self) -> Instruction:
        return self.instructions[-1]

    @property
    def successors(self) -> Sequence[Block]:
        return self.instructions[-1].blocks

    @property
    def phis(self) -> list[Instruction]:
        count = 0
        while self.instructions[count].op is Op.PHI:
            count += 1
        return self.instructions[:count]


@dataclass(eq=False)
class Function(Callee):
    """The first block is the entry, and nothing branches to it."""

    name: str
    return_type: Type = VOID
    parameters: list[Parameter] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    is_library: bool = False
    # Of offsets and addresses: a pointer's width on import, and then what the variant needs.
    index_type: Type = I32
    nesting: int = 0  # of its control flow with its helpers', once that is structured

    def instructions(self) -> Iterator[Instruction]:
        for block in self.blocks:
            yield from block.instructions

    def callees(self) -> list[Function]:
        return list(dict.fromkeys(i.callee for i in self.instructions() if i.op in CALLS))

    def with_callees(self) -> list[Function]:
        """Itself, and all that it calls, at any depth. Each comes before those that it calls."""
        order, seen = [], {self}
        stack = [(self, reversed(self.callees()))]
        while stack:
            if callee := next((each for each in stack[-1][1] if each not in seen), None):
                seen.add(callee)
                stack.append((callee, reversed(callee.callees())))
            else:
                order.append(stack.pop()[0])
        return order[::-1]

    def with_helpers(self) -> list[Function]:
        """Likewise, but without the library's."""
        return [each for each in self.with_callees() if each is self or not each.is_library]

    def roots(self) -> list[Root]:
        """The roots that it mentions, and those that their tables point to."""
        found = {
            operand: None
            for instruction in self.instructions()
            for operand in instruction.operands
            if isinstance(operand, Root)
        }
        todo = list(found)
        for root in todo:
            for other in root.pointees:
                if other not in found:
                    found[other] = None
                    todo.append(other)
        return todo

    def copy(self, substitutes: dict[Value, Value] | None = None) -> Function:
        """A copy to lower. Roots, parameters and callees are shared with the original."""
        return replace(
            self, blocks=list(clone_blocks(self.blocks, dict(substitutes or {})).values())
        )

    def users(self) -> dict[Value, list[Instruction]]:
        """The use list of each value, with an entry for each use. Later edits are not in it."""
        found: dict[Value, list[Instruction]] = defaultdict(list)
        for instruction in self.instructions():
            for operand in instruction.operands:
                found[operand].append(instruction)
        return found


def copy_together(
    functions: Sequence[Function], substitutes: dict[Value, Value] | None = None
) -> dict[Function, Function]:
    """The copy of each. The copies call each other."""
    copies = {each: each.copy(substitutes) for each in functions}
    for copy in copies.values() if len(copies) > 1 else ():
        for call in copy.instructions():
            if call.op in CALLS:
                call.detail = copies.get(call.callee, call.callee)
    return copies


def clone_blocks(blocks: Sequence[Block], values: dict[Value, Value]) -> dict[Block, Block]:
    """The copy of each block. Edges that leave them, and phis' edges that enter, stay as they are.

    `values` has what replaces operands from outside, and gains the copy of each instruction.
    """
    copies = {block: Block() for block in blocks}
    for block, copy in copies.items():
        for old in block.instructions:
            targets = [copies.get(each, each) for each in old.blocks] if old.blocks else ()
            new = Instruction(old.op, old.type, old.operands, old.detail, old.location, targets)
            values[old] = new
            copy.instructions.append(new)
    for copy in copies.values():
        for new in copy.instructions:
            new.operands = [values.get(operand, operand) for operand in new.operands]
    return copies


def pointer_steps(pointer: Value) -> tuple[Value, list[tuple[Value, int]]]:
    """Take every step off a pointer: what is left, and each step's index and stride."""
    steps = []
    while isinstance(pointer, Instruction) and pointer.op is Op.POINTER_ADD:
        steps.append((pointer.operands[1], pointer.detail_as(int)))
        pointer = pointer.operands[0]
    return pointer, steps


def constant_pointer(pointer: Value) -> tuple[Value, int]:
    """Take constant steps off a pointer: what is left, and the bytes that they add."""
    offset = 0
    while isinstance(pointer, Instruction) and pointer.op is Op.POINTER_ADD:
        base, index = pointer.operands
        if not isinstance(index, Constant):
            break
        offset += index.signed * pointer.detail_as(int)
        pointer = base
    return pointer, offset
