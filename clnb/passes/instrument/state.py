"""What the passes that instrument a kernel share: its sites, and a work-item's first faults."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import reduce

from clnb.interface.checks import (
    RECORD_WORDS,
    RING_RECORDS,
    Category,
    KeyLayout,
    Memory,
    Site,
    categories_of,
    category_start,
    check_bindings,
)
from clnb.interface.marks import Mark
from clnb.ir.builder import Builder
from clnb.ir.ops import Atomic, Fence, Op, Query
from clnb.ir.types import I32, I64, VOID
from clnb.ir.values import Block, Constant, Function, Instruction, Root, Value, Variable, i32
from clnb.passes.analysis.accesses import Use
from clnb.passes.analysis.pointers import PointerAnalysis
from clnb.passes.context import Context, WordBlock

_DETAILS = ("site", "position", "first_detail", "second_detail")
_IDENTITY = ("x", "y", "z", "linear_id")


def ask(build: Builder, name: str) -> list[Value]:
    return [build.emit(Op.WORK_ITEM, I32, (), Query(name, axis)) for axis in range(3)]


def linear_index(build: Builder, ids: Sequence[Value], sizes: Sequence[Value]) -> Value:
    return build.add(ids[0], build.mul(sizes[0], build.add(ids[1], build.mul(sizes[1], ids[2]))))


def linear_id(build: Builder, of: str) -> Value:
    """The number of the work-item's "group", or its "local" number in a whole group."""
    sizes = "num_groups" if of == "group" else "enqueued_local_size"
    return linear_index(build, ask(build, f"{of}_id"), ask(build, sizes))


def which_root(build: Builder, pointers: PointerAnalysis, pointer: Value) -> Value:
    """Its place among the roots that it may be in, from 1, or 0 for null."""
    roots, pointee = pointers.roots(pointer), pointers[pointer]
    if len(pointee.roots) == 1 and not pointee.is_address:
        return i32(len(roots))
    return build.emit(Op.POINTER_ROOT, I32, (pointer, *roots))


def mark_of(instruction: Instruction) -> Mark | None:
    return instruction.detail if isinstance(instruction.detail, Mark) else None


def is_group_barrier(instruction: Instruction) -> bool:
    return instruction.op is Op.BARRIER and instruction.detail_as(Fence).scope == "work_group"


class CheckState:
    """Checks only watch: a faulty access is harmless already, so it still happens.

    A work-item notes its first fault in private variables, with no branch, and reports it once,
    when it returns.
    """

    def __init__(self, context: Context, functions: Sequence[Function]) -> None:
        assert context.variant
        self.functions = functions
        self.kernel, *helpers = functions
        self.storage_class = "Private" if helpers else "Function"
        self.context = context
        self.variant = context.variant
        self.categories = categories_of(self.variant.instruments)
        self.bindings = check_bindings(context.program)
        local_bits = (math.prod(self.variant.enqueued_local_size) - 1).bit_length()
        self.keys = KeyLayout(self.variant.group_bits, local_bits)
        self.sites: dict[Site, int] = {}
        self.uses: dict[Root, list[Use]] = defaultdict(list)
        # The headers of the loops that tell whether others were cut. They get no poll.
        self.sentinel_loops: set[Block] = set()
        self._sizes = WordBlock("sizes", "Uniform", (0, self.bindings.sizes))
        self.report = Variable("report", "StorageBuffer", I32, 0, binding=(0, self.bindings.report))
        self.report.decorations = ("Coherent", "Restrict")
        self.stop_flag = Variable("stop", "StorageBuffer", I32, 0, binding=(0, self.bindings.stop))
        # Not NonWritable: spirv-opt, which some drivers run, then merges even volatile loads.
        self.stop_flag.decorations = ("Coherent", "Volatile")
        self.report.is_internal = self.stop_flag.is_internal = True
        self.shadow = Variable("shadow", "StorageBuffer", I32, 0, binding=(0, self.bindings.shadow))
        self.shadow.decorations = ("Coherent", "Restrict")
        self.parameters: list[str] = []
        self._host_words: dict[tuple[Function, int], Value] = {}
        self._variables: dict[str, Variable] = {}

    def number(self, site: Site) -> int:
        return self.sites.setdefault(site, len(self.sites) + 1)

    def host_word(self, function: Function, index: int, name: str, is_high: bool = False) -> Value:
        """Half of one of the 64-bit numbers in the `sizes` binding.

        It is read at the function's start, so that no loop has to read it again.
        """
        offset = 8 * index + (4 if is_high else 0)
        if (function, offset) not in self._host_words:
            build = Builder(function, Block())
            self._host_words[function, offset] = self._sizes.read(build, offset, name)
            function.blocks[0].instructions[:0] = build.block.instructions
        return self._host_words[function, offset]

    def parameter(self, name: str, function: Function | None = None) -> Value:
        """A number that the instrument's decoder gives for each launch, in the kernel or a helper.

        It must be in `parameters` by the kernel's start, so that all the dispatches of a launch
        agree on its place.
        """
        if name not in self.parameters:
            self.parameters.append(name)
        index = len(self.context.kernel.args) + self.parameters.index(name)
        return self.host_word(function or self.kernel, index, name)

    def memory(self, root: Root) -> Memory:
        size, type = root.size, root.element_type
        if root.ordinal is not None:
            size = dict(self.variant.local_bytes).get(root.ordinal, 0)
            type = self.context.kernel.args[root.ordinal].data_type
        name, space = root.name, root.address_space
        return Memory(name, space, root.ordinal, size, root.element_size, type, root.is_internal)

    def has_faulted(self, build: Builder) -> Value:
        """Races do not count: the work-item that notices one is either of the two."""
        sites = [
            self.get(build, f"{c.value}_site") for c in self.categories if c is not Category.RACE
        ]
        return build.compare("ne", reduce(build.bit_or, sites), 0)

    def _variable(self, name: str) -> Variable:
        return self._variables.setdefault(name, Variable(name, self.storage_class, I32))

    def get(self, build: Builder, name: str) -> Value:
        return build.emit(Op.READ, I32, [self._variable(name)])

    def set(self, build: Builder, name: str, value: Value) -> None:
        build.emit(Op.WRITE, VOID, (self._variable(name), value))

    def increase(self, build: Builder, name: str) -> Value:
        value = build.add(self.get(build, name), 1)
        self.set(build, name, value)
        return value

    def start(self, build: Builder) -> None:
        """Find out who this work-item is, while work-item functions can still be called."""
        ids = ask(build, "global_id")
        within = list(map(build.sub, ids, ask(build, "global_offset")))
        place = linear_index(build, within, ask(build, "global_size"))
        for name, value in zip(_IDENTITY, [*ids, place], strict=True):
            self.set(build, name, value)
        for name in (
            f"{category.value}_{detail}" for category in self.categories for detail in _DETAILS
        ):
            self.set(build, name, i32(0))

    def note(
        self,
        build: Builder,
        category: Category,
        is_faulty: Value,
        site: int | Value,
        *details: Value,
    ) -> None:
        if isinstance(is_faulty, Constant) and not is_faulty.bits:
            return
        is_first = build.bit_and(
            is_faulty, build.compare("eq", self.get(build, f"{category.value}_site"), 0)
        )
        number = i32(site) if isinstance(site, int) else site
        for detail, value in zip(_DETAILS, (number, *details), strict=False):
            name = f"{category.value}_{detail}"
            if detail in ("site", "position"):
                noted = build.select(is_first, value, self.get(build, name))
            else:  # it is 0 until the first fault, so this costs nothing if the value always is
                noted = build.bit_or(self.get(build, name), build.select(is_first, value, i32(0)))
            self.set(build, name, noted)

    def note_position(
        self, build: Builder, is_faulty: Value, site: int | Value, position: Value, *details: Value
    ) -> None:
        """Note a fault of bounds. The high word folds away wherever the position fits an int."""
        position = build.resize(position, I64, signed=True)
        excess = build.resize(build.binary(Op.ASHR, build.add(position, 1 << 31), 32), I32)
        self.note(
            build, Category.BOUNDS, is_faulty, site, build.resize(position, I32), excess, *details
        )

    def write_report(self, build: Builder) -> None:
        for index, category in enumerate(self.categories):
            self._report_category(build, category, category_start(index))

    def _report_category(self, build: Builder, category: Category, start: int) -> None:
        site = self.get(build, f"{category.value}_site")

        def atomic(operation: str, word: Value, value: Value) -> Value:
            return build.emit(Op.ATOMIC_ELEMENT, I32, (self.report, word, value), Atomic(operation))

        def write_record() -> None:
            slot = build.bit_and(atomic("add", i32(start + 1), i32(1)), RING_RECORDS - 1)
            first = build.add(build.mul(slot, RECORD_WORDS), start + 2)
            names = (*(f"{category.value}_{detail}" for detail in _DETAILS), *_IDENTITY)
            for offset, name in enumerate(names):
                build.emit(
                    Op.WRITE, VOID, (self.report, build.add(first, offset), self.get(build, name))
                )

        def report() -> None:
            atomic(
                "add",
                build.add(site, category_start(len(self.categories)) - 1),
                i32(category is Category.BOUNDS),
            )
            # Only a work-item that is the lowest so far writes a record, so few do.
            rank = build.invert(self.get(build, "linear_id"))
            build.if_else(
                build.compare("uge", rank, atomic("umax", i32(start), rank)), write_record
            )

        build.if_else(build.compare("ne", site, 0), report)
