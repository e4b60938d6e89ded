"""What the lowering of one kernel knows, and the interface variables that its passes share."""

from __future__ import annotations

from clnb.interface.checks import Instrumentation
from clnb.interface.options import Options
from clnb.interface.records import (
    ArgInfo,
    KernelInterface,
    ProgramInterface,
    PushConstant,
    Size3,
)
from clnb.interface.variants import NeedsRangeConstants, Variant
from clnb.ir.builder import Builder
from clnb.ir.ops import Op
from clnb.ir.types import I32, I64, Type
from clnb.ir.values import Value, Variable, i32
from clnb.target import Target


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


class Context:
    """Without a variant, the kernel is lowered for `Program.spirv`, which any host may run."""

    def __init__(
        self,
        program: ProgramInterface,
        kernel: KernelInterface,
        options: Options,
        target: Target,
        variant: Variant | None = None,
    ) -> None:
        self.program = program
        self.kernel = kernel
        self.options = options
        self.target = target
        self.variant = variant
        self.spec_ids = dict(program.spec_constants)
        self.push_block = WordBlock("push_constants", "PushConstant", None)
        self.push_constants = {(each.name, each.ordinal): each for each in kernel.push_constants}
        self.push_constant_bytes = kernel.push_constant_bytes
        self.normalized_samplers: set[int] = set()
        self.filtered_images: set[int] = set()
        self.instrumentation: Instrumentation | None = None

    @property
    def local_size(self) -> Size3 | None:
        """None where specialization constants decide it."""
        if self.variant:
            return self.variant.local_size
        return None if "workgroup_size_x" in self.spec_ids else self.kernel.required_size

    @property
    def index_type(self) -> Type:
        """Of offsets. Checks need all 64 bits, or a wild index could wrap round to a valid one."""
        return I64 if self.variant and (self.variant.is_wide or self.variant.check) else I32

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
