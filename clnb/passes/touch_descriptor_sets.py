"""Use each descriptor set once before any loop.

lavapipe 26 works out a set's address where it is first needed. If that is in a loop, later code
takes it from a work-item that ran the loop. But lavapipe also runs code that no work-item has
entered, and there it crashes on a uniform buffer, an image or a sampler.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from clnb.ir.builder import Builder
from clnb.ir.graph import cycles
from clnb.ir.ops import Op
from clnb.ir.types import I32, VOID, vector
from clnb.ir.values import Block, Constant, Function, Instruction, Value, Variable
from clnb.passes.hide_idioms import opaque_false


def touch_descriptor_sets(function: Function) -> None:
    """Expects lowered pointers and images. The uses decide a return that is never taken."""
    entry = function.blocks[0]
    uses: dict[int, tuple[Variable, Instruction]] = {}
    for descriptor_set, variable, instruction in _resource_uses(function.instructions()):
        is_new = descriptor_set not in uses or uses[descriptor_set][0].is_sampler  # which is dear
        if is_new and variable.storage_class != "StorageBuffer":
            uses[descriptor_set] = variable, instruction
    for descriptor_set, _, _ in _resource_uses(entry.instructions):
        uses.pop(descriptor_set, None)
    if not uses or not cycles(function.blocks):
        return
    function.blocks.insert(0, Block())
    build = Builder(function, function.blocks[0])
    results = [_use(build, *each) for each in uses.values()]
    tests = [build.compare("eq", build.reinterpret(each, [I32])[0], 0) for each in results]
    never = build.new_block()
    build.branch(build.all_of([opaque_false(build), *tests]), never, entry)
    build.block = never
    build.append(Op.RETURN, VOID)


def _resource_uses(code: Iterable[Instruction]) -> Iterator[tuple[int, Variable, Instruction]]:
    for instruction in code:
        for operand in instruction.operands[:2]:
            if isinstance(operand, Variable) and operand.binding:
                yield operand.binding[0], operand, instruction


def _use(build: Builder, variable: Variable, model: Instruction) -> list[Value]:
    if variable.image:
        type = vector(I32, variable.image.dim + variable.image.arrayed)
        return build.unpack(build.emit(Op.IMAGE_SIZE, type, [variable]))
    operands = [
        each if isinstance(each, Variable | Constant) else build.zero(each.type)
        for each in model.operands
    ]
    return build.unpack(build.emit(model.op, model.type, operands))
