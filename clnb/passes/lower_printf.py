"""Append each printf record to the printf buffer, in clspv's format."""

from __future__ import annotations

from clnb.ir.builder import Builder
from clnb.ir.ops import Atomic, Op
from clnb.ir.rewriter import rewrite
from clnb.ir.types import I32, VOID
from clnb.ir.values import Function, Instruction, Value, Variable, i32
from clnb.passes.context import Context

# The count of words asked for stops here, so that it cannot wrap round.
_MAX_COUNTED_WORDS = 1 << 31


def lower_printf(function: Function, context: Context) -> None:
    """Afterwards there is no PRINTF. Word 0 counts the words asked for; records follow it.

    In a variant, the work-item's global id comes after each record, so that the host can sort.
    """
    printf = context.program.printf
    if printf is None:
        return
    binding = printf.descriptor_set, printf.binding
    buffer = Variable("printf_buffer", "StorageBuffer", I32, 0, binding=binding)
    capacity = printf.size // 4

    def visit(instruction: Instruction, build: Builder) -> Value | None:
        if instruction.op is not Op.PRINTF:
            return None
        words = list(instruction.operands)
        if context.variant:
            words += [build.emit(Op.WORK_ITEM, I32, (), ("global_id", axis)) for axis in range(3)]
        counter = (buffer, i32(0))
        so_far = build.emit(Op.ATOMIC_ELEMENT, I32, counter, Atomic("load"))
        size = build.select(
            build.compare("ult", so_far, _MAX_COUNTED_WORDS), i32(len(words)), i32(0)
        )
        start = build.add(build.emit(Op.ATOMIC_ELEMENT, I32, (*counter, size), Atomic("add")), 1)

        def write(first: int, stop: int) -> None:
            for index in range(first, stop):
                build.emit(Op.WRITE, VOID, (buffer, build.add(start, index), words[index]))

        # The id alone tells the host that a record did not fit.
        build.if_else(build.compare("ult", start, capacity), lambda: write(0, 1))
        fits = build.compare("ule", build.add(start, len(words)), capacity)
        build.if_else(fits, lambda: write(1, len(words)))
        return build.select(fits, i32(0), i32(-1))

    rewrite(function, visit)
