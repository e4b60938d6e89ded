"""Append each printf record to the printf buffer, in clspv's format."""

from __future__ import annotations

from clnb.ir.builder import Builder
from clnb.ir.ops import Atomic, Op, Query
from clnb.ir.rewriter import rewrite
from clnb.ir.types import I32, VOID
from clnb.ir.values import Function, Instruction, Value, Variable, i32
from clnb.passes.context import Context

# The count of words asked for stops here, so that it cannot wrap round.
_MAX_COUNTED_WORDS = 1 << 31


def lower_printf(function: Function, context: Context) -> None:
    """Afterwards there is no PRINTF or PRINTF_RESERVE.

    Word 0 counts the words asked for, and records follow it.
    In a variant, the work-item's global id comes after each record, so that the host can sort.
    """
    printf = context.program.printf
    if printf is None:
        return
    binding = printf.descriptor_set, printf.binding
    buffer = Variable("printf_buffer", "StorageBuffer", I32, 0, binding=binding)
    capacity = printf.size // 4
    axes = range(3 if context.variant else 0)

    def reserve(build: Builder, word_count: Value, record_count: Value) -> Value:
        counter = (buffer, i32(0))
        size = build.add(word_count, build.mul(record_count, len(axes)))
        so_far = build.emit(Op.ATOMIC_ELEMENT, I32, counter, Atomic("load"))
        size = build.select(build.compare("ult", so_far, _MAX_COUNTED_WORDS), size, i32(0))
        return build.add(build.emit(Op.ATOMIC_ELEMENT, I32, (*counter, size), Atomic("add")), 1)

    def append(build: Builder, start: Value, *record: Value) -> Value:
        words = [*record, *(build.emit(Op.WORK_ITEM, I32, (), Query("global_id", n)) for n in axes)]

        def write(first: int, stop: int) -> None:
            for index in range(first, stop):
                build.emit(Op.WRITE, VOID, (buffer, build.add(start, index), words[index]))

        # The id alone tells the host that a record did not fit.
        build.if_else(build.compare("ult", start, capacity), lambda: write(0, 1))
        end = build.add(start, len(words))
        build.if_else(build.compare("ule", end, capacity), lambda: write(1, len(words)))
        return end

    def visit(instruction: Instruction, build: Builder) -> Value | None:
        if instruction.op is Op.PRINTF_RESERVE:
            return reserve(build, *instruction.operands)
        return append(build, *instruction.operands) if instruction.op is Op.PRINTF else None

    rewrite(function, visit)
