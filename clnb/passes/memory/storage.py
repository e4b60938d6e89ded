"""Give each root SPIR-V variables, and reach any bytes of it through their typed elements."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from clnb.errors import compile_error
from clnb.interface.variants import HEADER_JUNK, HEADER_ZEROS
from clnb.ir.builder import Builder
from clnb.ir.ops import Atomic, Op, SpecConstant
from clnb.ir.types import F16, I8, I16, I32, I64, VOID, Type, int_type, vector
from clnb.ir.values import Constant, Root, RootKind, SpecLength, Value, Variable, i32
from clnb.passes.analysis.accesses import Use
from clnb.passes.analysis.offsets import Offset
from clnb.passes.analysis.pointers import MAX_ALIGN, Alignment
from clnb.target import Target

# lavapipe's compile time grows with a private array's length, and 65,536 elements crash it.
_MAX_NARROW_ELEMENTS = 1024
_KEEPS_OLD_IF = {"smin": "slt", "smax": "sgt", "umin": "ult", "umax": "ugt"}


def _storable(type: Type, target: Target) -> Type:
    is_offered = {I8: target.int8, I16: target.int16, F16: target.int16, I64: target.int64}
    return type if is_offered.get(type, True) else I32


class Storage:
    """Memory as an array of cells. Narrower accesses pick a cell apart; wider ones take several."""

    is_shared = True  # other work-items may write the rest of a cell meanwhile

    def cell(self, use: Use) -> Type:
        raise NotImplementedError

    def place(
        self, build: Builder, cell: Type, offset: Offset, alignment: Alignment, most: int, op: Op
    ) -> tuple[list[Value], int]:
        """A variable and indices that reach up to `most` cells, and how many they reach."""
        raise NotImplementedError

    def load(self, build: Builder, offset: Offset, use: Use) -> list[Value]:
        cell, values = self.cell(use), []
        step, at = self._step(cell, use), 0
        while at < use.type.size:
            here, alignment = offset.plus_bytes(at), use.alignment.plus(at)
            most = (use.type.size - at) // cell.size if step == cell.size else 1
            place, count = self.place(build, cell, here, alignment, most, use.op)
            found = build.emit(Op.READ, vector(cell, count), place, use.is_volatile)
            if step < cell.size:
                part = build.lshr(build.as_int(found), _shift(build, cell, here, alignment))
                found = build.resize(part, int_type(8 * step))
            values += build.unpack(found)
            at += step * count
        return build.reinterpret(values, use.type.lanes)

    def store(self, build: Builder, offset: Offset, use: Use, values: Sequence[Value]) -> None:
        cell = self.cell(use)
        step, done = self._step(cell, use), 0
        piece = cell if step == cell.size else int_type(8 * step)
        pieces = build.reinterpret(values, [piece] * (use.type.size // step))
        while done < len(pieces):
            here, alignment = offset.plus_bytes(done * step), use.alignment.plus(done * step)
            most = len(pieces) - done if piece is cell else 1
            place, count = self.place(build, cell, here, alignment, most, use.op)
            value = build.pack(pieces[done : done + count])
            if piece is cell:
                build.emit(Op.WRITE, VOID, (*place, value), use.is_volatile)
            else:
                self._store_part(build, place, cell, value, _shift(build, cell, here, alignment))
            done += count

    def atomic(
        self, build: Builder, offset: Offset, use: Use, operands: Sequence[Value], atomic: Atomic
    ) -> Value:
        place, _ = self.place(build, use.type, offset, use.alignment, 1, use.op)
        type = VOID if atomic.operation == "store" else use.type
        return build.emit(Op.ATOMIC_ELEMENT, type, (*place, *operands), atomic)

    @staticmethod
    def _step(cell: Type, use: Use) -> int:
        return min(cell.size, use.alignment.bytes, use.type.size & -use.type.size)

    def _store_part(
        self, build: Builder, place: list[Value], cell: Type, part: Value, shift: Value
    ) -> None:
        bits = shift.type
        others = build.invert(build.shl(Constant(bits, part.type.mask), shift))
        part = build.shl(build.resize(part, bits), shift)
        if self.is_shared:
            build.emit(Op.ATOMIC_ELEMENT, cell, (*place, others), Atomic("and"))
            build.emit(Op.ATOMIC_ELEMENT, cell, (*place, part), Atomic("or"))
        else:
            kept = build.bit_and(build.as_int(build.emit(Op.READ, cell, place)), others)
            build.emit(Op.WRITE, VOID, (*place, build.bitcast(build.bit_or(kept, part), cell)))


def _within(build: Builder, size: int, unit: int, offset: Offset, alignment: Alignment) -> Value:
    """Which `unit` of its `size`-byte element the offset is at."""
    if alignment.modulus >= size:
        return i32(alignment.residue % size // unit)
    return build.bit_and(offset.as_index(build, unit), size // unit - 1)


def _shift(build: Builder, cell: Type, offset: Offset, alignment: Alignment) -> Value:
    byte = _within(build, cell.size, 1, offset, alignment)
    return build.resize(build.shl(byte, 3), int_type(cell.bits))


class BufferStorage(Storage):
    """One view of the binding for each type that is read or written through it."""

    def __init__(
        self, name: str, binding: tuple[int, int], target: Target, decorations: tuple[str, ...]
    ) -> None:
        self.target = target
        self._first = Variable(
            name=name,
            storage_class="StorageBuffer",
            element=I32,
            length=0,
            members=(),
            initializer=None,
            binding=binding,
            built_in=None,
            decorations=decorations,
        )
        self.views: dict[Type, Variable] = {}

    def view(self, type: Type) -> Variable:
        if type not in self.views:
            self.views[type] = replace(self._first, element=type)
        if len(self.views) > 1 and "NonWritable" not in self._first.decorations:
            kept = tuple(each for each in self._first.decorations if each != "Restrict")
            for view in self.views.values():
                view.decorations = (*kept, "Aliased")
        return self.views[type]

    def cell(self, use: Use) -> Type:
        return _storable(use.element, self.target)

    def place(
        self, build: Builder, cell: Type, offset: Offset, alignment: Alignment, most: int, op: Op
    ) -> tuple[list[Value], int]:
        fits = (n for n in (4, 2) if n <= most and n * cell.size <= alignment.bytes)
        type = vector(cell, next(fits, 1))
        return self._element(build, type, offset, op), len(type.lanes)

    def _element(self, build: Builder, type: Type, offset: Offset, op: Op) -> list[Value]:
        # robustBufferAccess keeps the index inside the buffer.
        return [self.view(type), offset.as_index(build, type.size)]

    def size_bytes(self, build: Builder) -> Value:
        words = build.emit(Op.ARRAY_LENGTH, I32, [self.view(I32)])
        return build.resize(build.shl(words, 2), build.function.index_type)


class ClampedStorage(BufferStorage):
    """A buffer on a device that would let a stray access reach another array."""

    def _element(self, build: Builder, type: Type, offset: Offset, op: Op) -> list[Value]:
        view, index = super()._element(build, type, offset, op)
        last = build.sub(build.emit(Op.ARRAY_LENGTH, I32, [view]), 1)
        return [view, build.glsl("UMin", index, last)]


class AddressedStorage(BufferStorage):
    """A buffer that is too large for a binding. The binding says where it is, and how large."""

    _copies: Sequence[Variable] = ()  # of the header's words, for the kernel's helpers

    def read_header(self, build: Builder, has_helpers: bool) -> None:
        """At the start of the kernel, and then of each helper. Where no work-item is active,
        lavapipe reads a binding as zeros, and still follows the address.
        """
        names = "start", "size", "spare"
        if self._copies:
            words = [build.emit(Op.READ, I64, [each]) for each in self._copies]
        else:
            members = [(name, I64, 8 * at) for at, name in enumerate(names)]
            header = replace(
                self._first, length=None, members=members, decorations=("NonWritable",)
            )
            words = [build.emit(Op.READ, I64, (header, i32(at))) for at in range(len(names))]
            self._copies = [Variable(name, "Private", I64) for name in names if has_helpers]
            for copy, word in zip(self._copies, words, strict=False):
                build.emit(Op.WRITE, VOID, (copy, word))
        self._start, self._size, self._spare = words

    def size_bytes(self, build: Builder) -> Value:
        return build.resize(self._size, build.function.index_type)

    def _element(self, build: Builder, type: Type, offset: Offset, op: Op) -> list[Value]:
        """Nothing else confines an address: outside, a load finds zeros, and a store is lost."""
        index, shift = offset.in_units(build, type.size), type.size.bit_length() - 1
        is_inside = build.compare("ult", index, build.lshr(self.size_bytes(build), shift))
        inside = build.add(self._start, build.shl(build.resize(index, I64), shift))
        outside = build.add(self._spare, HEADER_ZEROS if op is Op.LOAD else HEADER_JUNK)
        coherent = tuple(each for each in self._first.decorations if each == "Coherent")
        view = Variable(self._first.name, "PhysicalStorageBuffer", type, decorations=coherent)
        return [view, build.select(is_inside, inside, outside)]


class ArrayStorage(Storage):
    """One array, whose indices are clamped: robustBufferAccess does not cover these."""

    def __init__(self, variable: Variable) -> None:
        self.variable = variable
        self.is_shared = variable.storage_class == "Workgroup"

    def cell(self, use: Use) -> Type:
        return self.variable.element.lanes[0]

    def place(
        self, build: Builder, cell: Type, offset: Offset, alignment: Alignment, most: int, op: Op
    ) -> tuple[list[Value], int]:
        element = self.variable.element
        operands = (offset.as_index(build, element.size), self._last_index(build))
        place = [self.variable, build.emit(Op.CLAMP_INDEX, I32, operands)]
        if element is cell or (most >= len(element.lanes) and alignment.bytes >= element.size):
            return place, len(element.lanes)
        return [*place, _within(build, element.size, cell.size, offset, alignment)], 1

    def _last_index(self, build: Builder) -> Value:
        length = self.variable.length
        if not isinstance(length, SpecLength):
            return i32((length or 1) - 1)
        size = build.mul(
            build.emit(Op.SPEC_CONSTANT, I32, (), SpecConstant(length.spec_id, 1)),
            length.multiplier,
        )
        return build.binary(Op.UDIV, build.sub(size, 1), length.divisor)

    def atomic(
        self, build: Builder, offset: Offset, use: Use, operands: Sequence[Value], atomic: Atomic
    ) -> Value:
        if self.is_shared:
            return super().atomic(build, offset, use, operands, atomic)
        # A generic pointer, or one that was kept beside a private one. Nobody else can see this.
        (old,) = self.load(build, offset, use)
        if atomic.operation != "load":
            self.store(build, offset, use, [_updated(build, atomic.operation, old, *operands)])
        return old


def _updated(build: Builder, operation: str, old: Value, new: Value, *expected: Value) -> Value:
    """What an atomic operation leaves in memory."""
    if operation in ("store", "exchange"):
        return new
    if operation == "compare_exchange":
        return build.select(build.compare("eq", old, *expected), new, old)
    if operation in _KEEPS_OLD_IF:
        return build.select(build.compare(_KEEPS_OLD_IF[operation], old, new), old, new)
    return build.binary(Op[operation.upper()], old, new)


def element_for(root: Root, uses: Sequence[Use], target: Target) -> Type:
    """The element of the array that holds a local, private or constant root.

    Memory that is used as one type keeps that type, so that drivers can hold it in registers.
    """
    is_shared = root.kind in (RootKind.LOCAL, RootKind.LOCAL_ARGUMENT)
    atomics = {use.type for use in uses if use.op is Op.ATOMIC and is_shared}
    if len(atomics) > 1:
        raise compile_error(f"'{root.name}' has both 32- and 64-bit atomics", root.location)
    if atomics:
        return atomics.pop()
    types = {_storable(use.element, target) for use in uses if not use.is_copy}
    sizes = {type.size for type in types}
    cell = types.pop() if len(types) == 1 else int_type(8 * sizes.pop()) if len(sizes) == 1 else I32
    if not is_shared:
        if cell.size < I32.size and root.size > _MAX_NARROW_ELEMENTS * cell.size:
            return I32
        narrow_copies = any(use.is_copy and use.alignment.bytes < cell.size for use in uses)
        return I32 if narrow_copies and cell.size == I64.size else cell
    stores = [use for use in uses if use.op is Op.STORE]
    if any(Storage._step(cell, use) < cell.size for use in stores):
        return I32  # part of a cell is stored with atomics, which want this type
    widest = min(max((use.type.size for use in uses), default=0), MAX_ALIGN, 4 * cell.size)
    lanes = 1 << max(widest // cell.size, 1).bit_length() - 1
    while any(use.alignment.modulus < lanes * cell.size for use in uses) and lanes > 1:
        lanes //= 2
    return vector(cell, lanes)
