"""The tags of private and local memory: a word for each granule, and one that takes stray writes.

Those of local memory are in the shadow buffer. That starts as zeros, so there they are stored
with the bit of UNREAD flipped.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial, reduce

from clnb.errors import Location
from clnb.interface.checks import TAG_INDEX_BITS, Memory, Site
from clnb.interface.data_types import DataType
from clnb.ir.builder import Builder
from clnb.ir.ops import Op
from clnb.ir.types import BOOL, I32, VOID
from clnb.ir.values import (
    TRUE,
    Constant,
    Function,
    Root,
    RootKind,
    Value,
    Variable,
    constant_pointer,
    i32,
)
from clnb.passes.analysis.pointers import PointerAnalysis
from clnb.passes.instrument.state import CheckState, linear_id, which_root

SET = i32(0)
UNREAD = 1  # the tag of what is unset, until a read gives it a site

# For tags of private arrays. NVIDIA's driver refuses a kernel with 16 KiB that it indexes.
_PRIVATE_BYTES = 6 << 10
_ALWAYS_FOLLOWED_BYTES = 64  # drivers keep such a variable in registers
_UNROLLED = 16


def either(build: Builder, tags: Sequence[Value]) -> Value:
    """One that is not 0, if there is any."""
    live = [each for each in dict.fromkeys(tags) if not isinstance(each, Constant) or each.bits]
    return reduce(lambda a, b: build.glsl("UMax", a, b), live) if live else SET


class UnsetMemory:
    def __init__(
        self,
        state: CheckState,
        analyses: Mapping[Function, PointerAnalysis],
        granules: Mapping[Root, int],
    ) -> None:
        self._state, self._analyses = state, analyses
        self._memories: dict[Root, Memory] = {}
        self._private: dict[Root, Variable] = {}
        self._starts: dict[Root, str] = {}  # variables: where the group's tags are in the shadow
        self._types: dict[Value, DataType | None] = {}
        room = _PRIVATE_BYTES
        for root in sorted(granules, key=lambda each: each.size):
            memory = state.memory(root)._replace(granule=granules[root])
            if root.kind is RootKind.PRIVATE:
                room -= 4 * memory.shadow_words if root.size > _ALWAYS_FOLLOWED_BYTES else 0
                if room < 0:
                    continue
                name = f"{root.name}_tags"
                self._private[root] = Variable(name, state.storage_class, I32, memory.shadow_words)
            elif root.ordinal is not None:
                self._types[root] = state.context.kernel.args[root.ordinal].data_type
            self._memories[root] = memory

    def describe(self) -> tuple[Memory, ...]:
        return tuple(each for root, each in self._memories.items() if root not in self._private)

    def start(self, build: Builder) -> None:
        for root, memory in self._memories.items():
            if root in self._private:  # a jump may pass its declaration
                self._clear(build, self._private[root], memory.shadow_words)
            else:
                self._starts[root] = name = f"unset_{len(self._starts)}"
                own = build.mul(linear_id(build, "group"), memory.shadow_words)
                self._state.set(build, name, build.add(self._state.parameter(name), own))

    @staticmethod
    def _clear(build: Builder, tags: Variable, count: int) -> None:
        _repeat(build, count, lambda index: build.emit(Op.WRITE, VOID, (tags, index, SET)))

    def candidates(self, build: Builder, pointer: Value) -> Iterator[tuple[Root, Value]]:
        """Each root that the pointer may be in, and whether it is."""
        pointers = self._analyses[build.function]
        found = which_root(build, pointers, pointer)
        for number, root in enumerate(pointers.roots(pointer), 1):
            yield root, build.compare("eq", found, number)

    def _followed(self, build: Builder, pointer: Value) -> Iterator[tuple[Root, Value, Value]]:
        """The candidates that have tags, with the pointer's offset."""
        if any(root in self._memories for root in self._analyses[build.function].roots(pointer)):
            base, known = constant_pointer(pointer)
            offset: Value = i32(known)
            if not isinstance(base, Root):
                offset = build.emit(Op.POINTER_OFFSET, I32, [pointer])
            for root, is_it in self.candidates(build, pointer):
                if root in self._memories:
                    yield root, is_it, offset

    def _place(self, build: Builder, root: Root, is_wanted: Value, byte: Value) -> list[Value]:
        memory = self._memories[root]
        spare = i32(memory.shadow_words - 1)
        index = build.lshr(byte, memory.granule.bit_length() - 1)
        index = build.select(
            build.bit_and(is_wanted, build.compare("ult", index, spare)), index, spare
        )
        if root in self._private:
            return [self._private[root], index]
        return [self._state.shadow, build.add(self._state.get(build, self._starts[root]), index)]

    def _stored(self, build: Builder, root: Root, tag: Value) -> Value:
        """To and from the form that memory holds."""
        starts_unset = root not in self._private and not root.is_internal
        return build.binary(Op.XOR, tag, UNREAD) if starts_unset else tag

    def _get(self, build: Builder, root: Root, is_it: Value, byte: Value) -> Value:
        tag = self._stored(
            build, root, build.emit(Op.READ, I32, self._place(build, root, is_it, byte))
        )
        is_inside = build.compare("ult", byte, self._memories[root].size)
        return build.select(build.bit_and(is_it, is_inside), tag, SET)

    def _put(self, build: Builder, root: Root, is_it: Value, byte: Value, tag: Value) -> None:
        place = self._place(build, root, is_it, byte)
        build.emit(Op.WRITE, VOID, (*place, self._stored(build, root, tag)))

    def _with_origin(
        self, build: Builder, tag: Value, root: Root, byte: Value, at: Location | None
    ) -> Value:
        memory = self._memories[root]
        site = Site("unset", at, "read", root.name, root.address_space, root.ordinal, root.size)
        number = self._state.number(replace(site, element_bytes=memory.element_bytes))
        index = build.add(build.binary(Op.UDIV, byte, memory.element_bytes), 1)
        index = build.select(build.compare("ult", index, 1 << TAG_INDEX_BITS), index, SET)
        origin = build.add(index, number << TAG_INDEX_BITS)
        return build.select(build.compare("eq", tag, UNREAD), origin, tag)

    def read(
        self, build: Builder, pointer: Value, start: int, size: int, at: Location | None
    ) -> Value:
        tags = []
        for root, is_it, offset in self._followed(build, pointer):
            first, steps = build.add(offset, start), range(0, size, self._memories[root].granule)
            tag = either(build, [self._get(build, root, is_it, build.add(first, n)) for n in steps])
            tags.append(self._with_origin(build, tag, root, first, at))
        return either(build, tags)

    def write(
        self,
        build: Builder,
        pointer: Value,
        start: int,
        size: int,
        tag: Value,
        only_if_unset: bool = False,
    ) -> None:
        for root, is_it, offset in self._followed(build, pointer):
            if only_if_unset:
                is_it = build.bit_and(is_it, build.compare("ne", tag, 0))
            for step in range(0, size, self._memories[root].granule):
                self._put(build, root, is_it, build.add(offset, start + step), tag)

    def declare(self, build: Builder, pointer: Value, type: DataType, is_unset: bool) -> None:
        """Padding counts as set, so that copies may carry it anywhere."""
        self._types.setdefault(pointer, type)
        for root, is_it, offset in self._followed(build, pointer) if is_unset else ():
            if root in self._private:
                count = -(-type.size // self._memories[root].granule)
                _repeat(build, count, partial(self._unset, build, type, root, is_it, offset))

    def _unset(
        self, build: Builder, type: DataType, root: Root, is_it: Value, start: Value, index: Value
    ) -> None:
        byte = build.mul(index, self._memories[root].granule)
        tag = build.select(_is_data(build, type, byte), i32(UNREAD), SET)
        self._put(build, root, is_it, build.add(start, byte), tag)

    def copy(
        self, build: Builder, target: Value, source: Value, size: int, at: Location | None
    ) -> Value:
        """Copy the tags of a block's bytes, and give one of them that is not 0."""
        sources, targets = list(self._followed(build, source)), list(self._followed(build, target))
        granule = min((self._memories[each[0]].granule for each in sources + targets), default=size)
        found = []
        for step in range(0, size, granule):
            tags = []
            for root, is_it, offset in sources:
                byte = build.add(offset, step)
                tag = self._get(build, root, is_it, byte)
                if root not in self._private and not root.is_internal:
                    type = self._types.get(root)
                    is_data = (
                        _is_data(build, type, byte) if type else build.compare("ne", tag, UNREAD)
                    )
                    tag = build.select(is_data, tag, SET)
                tags.append(self._with_origin(build, tag, root, byte, at))
            found.append(either(build, tags))
            for root, is_it, offset in targets:
                self._put(build, root, is_it, build.add(offset, step), found[-1])
        return either(build, found)


def _repeat(build: Builder, count: int, body: Callable[[Value], object]) -> None:
    if count > _UNROLLED:
        build.for_range(i32(0), i32(count), 1, body, "dont_unroll")
    else:
        for index in range(count):
            body(i32(index))


@cache
def _data_bytes(type: DataType) -> int:
    """A bit for each byte that is no padding. In a union, that is what all members have."""
    if type.kind == "array" and type.element:
        one, size = _data_bytes(type.element), type.element.size
        return sum(one << index * size for index in range(type.count))
    if type.kind != "struct":
        return (1 << type.reported_size) - 1
    at_offset: dict[int, int] = {}
    for field in type.fields:
        at_offset[field.offset] = at_offset.get(field.offset, -1) & _data_bytes(field.type)
    return reduce(int.__or__, (bits << offset for offset, bits in at_offset.items()), 0)


def _is_data(build: Builder, type: DataType, byte: Value) -> Value:
    """Whether that byte of an array of the type is no padding."""
    while type.kind == "array" and type.element:
        type = type.element
    bits = _data_bytes(type)
    if bits == (1 << type.size) - 1:
        return TRUE
    byte = build.binary(Op.UREM, byte, type.size)
    words = [i32(bits >> start) for start in range(0, type.size, 32)]
    word = build.choose(build.lshr(byte, 5), words, words[0])
    return build.resize(build.lshr(word, build.bit_and(byte, 31)), BOOL)
