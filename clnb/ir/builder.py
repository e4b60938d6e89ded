"""Append instructions to a function, folding those that need not exist."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from clnb.errors import Location
from clnb.interface.checks import Site
from clnb.ir.folding import FOLDERS
from clnb.ir.ops import Access, Detail, Op
from clnb.ir.types import BOOL, I32, POINTER, VOID, Type, int_type, record, vector
from clnb.ir.values import TRUE, Block, Constant, Function, Instruction, Value

Arm = Callable[[], Sequence[Value] | None]


class Builder:
    """Appends to the end of `block`, and stamps each instruction with `location`."""

    def __init__(self, function: Function, block: Block | None = None) -> None:
        self.function = function
        self.block = block or self.new_block()
        self.location: Location | None = None

    def new_block(self) -> Block:
        self.function.blocks.append(Block())
        return self.function.blocks[-1]

    def append(
        self,
        op: Op,
        type: Type,
        operands: Sequence[Value] = (),
        detail: Detail = None,
        blocks: Sequence[Block] = (),
    ) -> Instruction:
        instruction = Instruction(op, type, list(operands), detail, self.location, blocks)
        self.block.instructions.append(instruction)
        return instruction

    def emit(
        self, op: Op, type: Type, operands: Sequence[Value] = (), detail: Detail = None
    ) -> Value:
        fold = FOLDERS.get(op)
        return (fold and fold(op, type, operands, detail)) or self.append(
            op, type, operands, detail
        )

    # Arithmetic

    def binary(self, op: Op, left: Value, right: Value | int) -> Value:
        if isinstance(right, int):
            right = Constant(left.type, right)
        return self.emit(op, left.type, (left, right))

    def add(self, left: Value, right: Value | int) -> Value:
        return self.binary(Op.ADD, left, right)

    def sub(self, left: Value, right: Value | int) -> Value:
        return self.binary(Op.SUB, left, right)

    def mul(self, left: Value, right: Value | int) -> Value:
        return self.binary(Op.MUL, left, right)

    def bit_and(self, left: Value, right: Value | int) -> Value:
        return self.binary(Op.AND, left, right)

    def bit_or(self, left: Value, right: Value | int) -> Value:
        return self.binary(Op.OR, left, right)

    def invert(self, value: Value) -> Value:
        return self.binary(Op.XOR, value, -1)

    def shl(self, left: Value, right: Value | int) -> Value:
        return self.binary(Op.SHL, left, right)

    def lshr(self, left: Value, right: Value | int) -> Value:
        return self.binary(Op.LSHR, left, right)

    def compare(self, predicate: str, left: Value, right: Value | int) -> Value:
        if isinstance(right, int):
            right = Constant(left.type, right)
        if left.type is BOOL:
            left, right = (self.resize(each, I32, predicate[0] == "s") for each in (left, right))
        return self.emit(Op.ICMP, BOOL, (left, right), predicate)

    def compare_floats(self, predicate: str, left: Value, right: Value) -> Value:
        return self.emit(Op.FCMP, BOOL, (left, right), predicate)

    def select(self, condition: Value, if_true: Value, if_false: Value) -> Value:
        return self.emit(Op.SELECT, if_true.type, (condition, if_true, if_false))

    def choose(self, index: Value, choices: Sequence[Value], otherwise: Value) -> Value:
        """choices[index], for an index that may only be known at run time."""
        if isinstance(index, Constant):
            return choices[index.bits] if index.bits < len(choices) else otherwise
        for position, choice in enumerate(choices[: index.type.mask + 1]):
            otherwise = self.select(self.compare("eq", index, position), choice, otherwise)
        return otherwise

    def all_of(self, conditions: Sequence[Value]) -> Value:
        result: Value = TRUE
        for condition in conditions:
            result = self.bit_and(condition, result)
        return result

    def glsl(self, name: str, *operands: Value) -> Value:
        return self.append(Op.GLSL, operands[0].type, operands, name)

    def guard(self, value: Value, is_sound: Value, site: Site) -> Value:
        """The value, whose use a checked launch reports as a fault unless `is_sound` holds."""
        if isinstance(is_sound, Constant) and is_sound.bits:
            return value
        if value.type is POINTER:
            return self.pointer_add(value, self.guard(Constant(I32, 0), is_sound, site))
        return self.append(Op.GUARDED, value.type, (value, is_sound), site)

    # Conversions

    def resize(self, value: Value, type: Type, signed: bool = False) -> Value:
        """Convert between integers. SPIR-V's booleans have no bits, so they get selects."""
        if value.type is type:
            return value
        if value.type is BOOL:
            return self.select(value, Constant(type, -1 if signed else 1), Constant(type, 0))
        if type is BOOL:
            return self.compare("ne", self.bit_and(value, 1), 0)
        if type.bits < value.type.bits:
            return self.emit(Op.TRUNC, type, (value,))
        return self.emit(Op.SEXT if signed else Op.ZEXT, type, (value,))

    def bitcast(self, value: Value, type: Type) -> Value:
        return self.emit(Op.BITCAST, type, (value,))

    def as_int(self, value: Value) -> Value:
        return self.bitcast(value, int_type(value.type.bits))

    def reinterpret(self, values: Sequence[Value], types: Sequence[Type]) -> list[Value]:
        """The same bits, lowest first, cut into other scalars. Missing bits are zero."""
        pieces = [piece for value in values for piece in self._split_double(value, types)]
        results: list[Value] = []
        index, used_bits = 0, 0
        for type in types:
            words = self._words_of(type, pieces[index : index + 1])
            parts = []
            for word in words:
                whole: Value = Constant(int_type(word.bits), 0)
                filled = 0
                while filled < word.bits and index < len(pieces):
                    piece = pieces[index]
                    if not used_bits and not filled and piece.type.bits == word.bits:
                        whole, taken = piece, word.bits
                    else:
                        taken = min(word.bits - filled, piece.type.bits - used_bits)
                        part = self.resize(self.lshr(self.as_int(piece), used_bits), whole.type)
                        whole = self.bit_or(whole, self.shl(part, filled))
                    filled, used_bits = filled + taken, used_bits + taken
                    if used_bits == piece.type.bits:
                        index, used_bits = index + 1, 0
                parts.append(self.bitcast(whole, word))
            results.append(self.bitcast(self.pack(parts), type))
        return results

    def _split_double(self, value: Value, types: Sequence[Type]) -> list[Value]:
        # A 64-bit value and two words convert directly, with no 64-bit integer between.
        if value.type.bits != 64 or isinstance(value, Constant) or types[0].bits > 32:
            return [value]
        return self.unpack(self.bitcast(value, vector(I32, 2)))

    def _words_of(self, type: Type, upcoming: Sequence[Value]) -> Sequence[Type]:
        is_built = type.bits == 64 and any(piece.type.bits < 64 for piece in upcoming)
        return (I32, I32) if is_built else (type,)

    def pack(self, values: Sequence[Value]) -> Value:
        if len(values) == 1:
            return values[0]
        return self.append(Op.PACK, vector(values[0].type, len(values)), values)

    def pack_record(self, values: Sequence[Value]) -> Value:
        if len(values) == 1:
            return values[0]
        return self.append(Op.PACK, record(tuple(value.type for value in values)), values)

    def unpack(self, value: Value) -> list[Value]:
        members = value.type.members
        if not members:
            return [] if value.type is VOID else [value]
        return [self.emit(Op.EXTRACT, each, (value,), index) for index, each in enumerate(members)]

    def zero(self, type: Type) -> Value:
        return self.pack([Constant(lane, 0) for lane in type.lanes])

    # Memory

    def pointer_add(self, pointer: Value, index: Value | int, stride: int = 1) -> Value:
        type = self.function.index_type
        if isinstance(index, int):
            index = Constant(type, index)
        elif index.type is not I32:  # an index is signed, and may be narrower than a pointer
            index = self.resize(index, type, signed=True)
        if not stride or (isinstance(index, Constant) and not index.bits):
            return pointer
        return self.append(Op.POINTER_ADD, POINTER, (pointer, index), stride)

    def load(self, pointer: Value, element: Type, count: int, access: Access) -> list[Value]:
        return self.unpack(self.append(Op.LOAD, vector(element, count), (pointer,), access))

    def store(self, pointer: Value, values: Sequence[Value], access: Access) -> None:
        self.append(Op.STORE, VOID, (pointer, self.pack(values)), access)

    # Control flow

    def jump(self, target: Block, hint: str | None = None) -> None:
        self.append(Op.JUMP, VOID, detail=hint, blocks=[target])

    def branch(self, condition: Value, if_true: Block, if_false: Block) -> None:
        self.append(Op.BRANCH, VOID, (condition,), blocks=[if_true, if_false])

    def if_else(self, condition: Value, then: Arm, otherwise: Arm = lambda: None) -> list[Value]:
        """Build both arms, and return the values that they give, joined."""
        if isinstance(condition, Constant):
            return list((then if condition.bits else otherwise)() or ())
        starts, join = (self.new_block(), self.new_block()), self.new_block()
        self.branch(condition, *starts)
        ends, results = [], []
        for start, arm in zip(starts, (then, otherwise), strict=True):
            self.block = start
            results.append(arm() or ())
            ends.append(self.block)
            self.jump(join)
        self.block = join
        return [
            self.append(Op.PHI, pair[0].type, pair, blocks=list(ends))
            for pair in zip(*results, strict=True)
        ]

    def loop(
        self,
        initial: Sequence[Value],
        condition: Callable[..., Value],
        body: Callable[..., Sequence[Value]],
        hint: str | None = None,
    ) -> list[Value]:
        """`while condition(*state): state = body(*state)`; returns the last state."""
        before = self.block
        header, first, after = self.new_block(), self.new_block(), self.new_block()
        self.jump(header)
        self.block = header
        state = [self.append(Op.PHI, value.type, (value,)) for value in initial]
        self.branch(condition(*state), first, after)
        self.block = first
        for phi, value in zip(state, body(*state), strict=True):
            phi.operands.append(value)
            phi.blocks = [before, self.block]
        self.jump(header, hint)
        self.block = after
        return list(state)

    def for_range(
        self,
        start: Value,
        stop: Value,
        step: Value | int,
        body: Callable[[Value], object],
        hint: str | None = None,
    ) -> None:
        def turn(index: Value) -> list[Value]:
            body(index)
            return [self.add(index, step)]

        self.loop([start], lambda index: self.compare("ult", index, stop), turn, hint)
