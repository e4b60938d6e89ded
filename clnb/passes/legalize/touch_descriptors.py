"""Use each uniform buffer, image and sampler once before any loop.

lavapipe 26 works out a descriptor's address where it is first needed. If that is in a loop, later
code takes it from a work-item that ran the loop. But lavapipe also runs code that no work-item has
entered, and there it crashes on all but storage buffers.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from clnb.ir.builder import Builder
from clnb.ir.graph import cycles
from clnb.ir.ops import Op
from clnb.ir.types import I32, VOID, vector
from clnb.ir.values import Block, Constant, Function, Instruction, Value, Variable
from clnb.passes.legalize.hide_idioms import opaque_false

_AT_RISK = ("Uniform", "UniformConstant")


def touch_descriptors(function: Function, helpers: Sequence[Function] = ()) -> None:
    """Expects lowered pointers and images. The uses decide a return that is never taken."""
    entry = function.blocks[0]
    functions = function, *helpers
    uses = dict(_resource_uses(i for each in functions for i in each.instructions()))
    for variable, _ in _resource_uses(entry.instructions):
        uses.pop(variable, None)
    if not uses or not any(cycles(each.blocks) for each in functions):
        return
    function.blocks.insert(0, Block())
    build = Builder(function, function.blocks[0])
    results = [_use(build, *each) for each in uses.items()]
    tests = [build.compare("eq", build.reinterpret(each, [I32])[0], 0) for each in results]
    never = build.new_block()
    build.branch(build.all_of([opaque_false(build), *tests]), never, entry)
    build.block = never
    build.append(Op.RETURN, VOID)


def _resource_uses(code: Iterable[Instruction]) -> Iterator[tuple[Variable, Instruction]]:
    for instruction in code:
        for operand in instruction.operands[:2]:
            if isinstance(operand, Variable) and operand.storage_class in _AT_RISK:
                yield operand, instruction


def _use(build: Builder, variable: Variable, model: Instruction) -> list[Value]:
    if variable.image:
        type = vector(I32, variable.image.dim + variable.image.arrayed)
        return build.unpack(build.emit(Op.IMAGE_SIZE, type, [variable]))
    operands = [
        each if isinstance(each, Variable | Constant) else build.zero(each.type)
        for each in model.operands
    ]
    return build.unpack(build.emit(model.op, model.type, operands))
