"""What the lowering of one kernel knows, and the interface variables that its passes share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

from clnb.interface.checks import Instrumentation
from clnb.interface.options import Options
from clnb.interface.records import (
    ArgInfo,
    KernelInterface,
    ProgramInterface,
    PushConstant,
    Size3,
    Usage,
)
from clnb.interface.variants import NeedsRangeConstants, Variant
from clnb.ir.builder import Builder
from clnb.ir.ops import Op
from clnb.ir.types import I32, I64, Type
from clnb.ir.values import Function, Instruction, Root, Value, Variable, i32
from clnb.passes.analysis.obligations import KernelObligations
from clnb.passes.analysis.offsets import Offset
from clnb.passes.analysis.pools import Member
from clnb.target import Target

# Finds a function of the library by its name and the names of its parameters' types.
Library = Callable[[str, tuple[str, ...]], Function]


def binding_of(arg: ArgInfo) -> tuple[int, int]:
    assert arg.descriptor_set is not None
    assert arg.binding is not None
    return arg.descriptor_set, arg.binding


class WordBlock:
    """A block that declares just the 32-bit words that are read from it.

    Words suit every kind of block, and need no 8- or 16-bit storage feature.
    """

    def __init__(self, name: str, storage_class: str, binding: tuple[int, int] | None) -> None:
        self._members: list[tuple[str, Type, int]] = []
        self._indices: dict[int, int] = {}
        self.variable = Variable(name, storage_class, I32, members=self._members, binding=binding)
        if storage_class == "StorageBuffer":
            self.variable.decorations = ("NonWritable",)

    def read(self, build: Builder, offset: int, name: str, type: Type = I32) -> Value:
        index = self._indices.setdefault(offset, len(self._members))
        if index == len(self._members):
            self._members.append((name, type, offset))
        word = build.emit(Op.READ, self._members[index][1], (self.variable, i32(index)))
        return build.bitcast(word, type)


class Instruments(Protocol):
    """What the passes ask of a variant's instruments."""

    def add_to(self, function: Function) -> None: ...

    def make_stoppable(self, function: Function) -> None: ...

    def watch(
        self, build: Builder, access: Instruction, target: Root | Member | None, offset: Offset
    ) -> None:
        """Is shown each access once its root and offset are known. None means null."""

    def describe(self) -> Instrumentation: ...


class Context:
    """One lowering of one kernel. The compiler makes it, and reads from it what the passes added.

    Without a variant, the kernel is lowered for `Program.spirv`, which any host may run.
    """

    def __init__(
        self,
        program: ProgramInterface,
        kernel: KernelInterface,
        options: Options,
        target: Target,
        library: Library,
        variant: Variant | None = None,
    ) -> None:
        self.program = program
        self.kernel = kernel
        self.options = options
        self.target = target
        self.library = library
        self.variant = variant
        self.spec_ids = dict(program.spec_constants)
        self.push_block = WordBlock("push_constants", "PushConstant", None)
        self.push_constants = {(each.name, each.ordinal): each for each in kernel.push_constants}
        self.push_constant_bytes = kernel.push_constant_bytes
        self.normalized_samplers: set[int] = set()
        self.filtered_images: set[int] = set()
        self.obligations: KernelObligations | None = None  # that the variant's proof is about
        self.promoted_elements = 0  # of private arrays, which became plain values
        self.merging = ""  # what was decided about merging work-items, and why
        self.invocations = variant.local_size if variant else None  # in a group, after merging
        self.merge_factors = 1, 1, 1  # work-items to an invocation
        self.instruments: Instruments | None = None
        self.helpers: list[Function] = []  # the copies that are being lowered, callers first

    def for_library(self) -> Context:
        """All kernels share the library's lowered functions, so those may know only the target."""
        kernel = KernelInterface("", (), (), Usage())
        return Context(ProgramInterface(()), kernel, Options(), self.target, self.library)

    @property
    def local_size(self) -> Size3 | None:
        """None where specialization constants decide it."""
        if self.variant:
            return self.variant.local_size
        return None if "workgroup_size_x" in self.spec_ids else self.kernel.required_size

    @property
    def index_type(self) -> Type:
        """Of offsets. Checks need all 64 bits, or a wild index could wrap round to a valid one."""
        variant = self.variant
        return I64 if variant and (variant.is_wide or variant.is_instrumented) else I32

    def pushed(self, build: Builder, name: str, axis: int = 0, ordinal: int | None = None) -> Value:
        """A value that the host pushes. A variant may ask for one that the layout lacks."""
        if (name, ordinal) not in self.push_constants:
            assert self.variant
            if constants := self.variant.range_constants:
                return i32(dict(constants)[name][axis])
            self.push_constants[name, None] = PushConstant(name, self.push_constant_bytes, 12)
            self.push_constant_bytes += 12
            if self.push_constant_bytes > self.target.max_push_constant_bytes:
                raise NeedsRangeConstants
        offset = self.push_constants[name, ordinal].offset + 4 * axis
        label = f"{name}_{'xyz'[axis] if ordinal is None else self.kernel.args[ordinal].name}"
        return self.push_block.read(build, offset, label)
