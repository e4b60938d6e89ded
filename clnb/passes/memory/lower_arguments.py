"""Read by-value arguments from where the layout put them."""

from __future__ import annotations

from clnb.ir.builder import Builder
from clnb.ir.ops import ArgumentPart, Op
from clnb.ir.rewriter import rewrite
from clnb.ir.values import Function, Instruction, Value
from clnb.passes.context import Context, WordBlock, binding_of

_STORAGE_CLASSES = {"pod": "StorageBuffer", "pod_ubo": "Uniform"}


def lower_arguments(function: Function, context: Context) -> None:
    """Afterwards there is no ARGUMENT."""
    blocks: dict[tuple[int, int], WordBlock] = {}

    def visit(instruction: Instruction, build: Builder) -> Value | None:
        if instruction.op is not Op.ARGUMENT:
            return None
        (ordinal, within), type = instruction.detail_as(ArgumentPart), instruction.type
        arg, block = context.kernel.args[ordinal], context.push_block
        if arg.kind in _STORAGE_CLASSES:
            binding = binding_of(arg)
            new = WordBlock("arguments", _STORAGE_CLASSES[arg.kind], binding)
            block = blocks.setdefault(binding, new)
        start = (arg.offset or 0) + within
        name = f"{arg.name}_{within}" if within else arg.name
        if type.bits == 32 and start % 4 == 0:
            return block.read(build, start, name, type)
        words = [block.read(build, at, name) for at in range(start & -4, start + type.size, 4)]
        if start % 4:  # shift the value down to the start of the first word
            low = [build.lshr(word, 8 * (start % 4)) for word in words]
            high = [build.shl(word, 32 - 8 * (start % 4)) for word in words[1:]]
            words = [*map(build.bit_or, low, high), low[-1]]
        return build.reinterpret(words, [type])[0]

    rewrite(function, visit)
