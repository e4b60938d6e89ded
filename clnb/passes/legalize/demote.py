"""Keep values in variables where control flow is about to change under them.

Drivers turn the variables back into registers, as they do for every GLSL shader.
"""

from __future__ import annotations

from clnb.ir.graph import Dominators
from clnb.ir.ops import Op
from clnb.ir.types import VOID
from clnb.ir.values import Function, Instruction, Value, Variable


def write(variable: Variable, value: Value) -> Instruction:
    return Instruction(Op.WRITE, VOID, [variable, value])


def read(variable: Variable) -> Instruction:
    return Instruction(Op.READ, variable.element, [variable])


def demote_phis(function: Function) -> None:
    """Afterwards there is no phi: each predecessor writes a variable that the block reads."""
    for block in function.blocks:
        for phi in block.phis:
            variable = Variable("", "Function", phi.type)
            for value, source in zip(phi.operands, phi.blocks, strict=True):
                source.instructions.insert(-1, write(variable, value))
            phi.op, phi.operands, phi.blocks = Op.READ, [variable], ()


def demote_undominated(function: Function) -> None:
    """Afterwards every definition dominates its uses again."""
    dominators = Dominators(function.blocks[0])
    home = {each: block for block in dominators.order for each in block.instructions}
    variables: dict[Value, Variable] = {}
    for block in dominators.order:
        instructions = []
        for instruction in block.instructions:
            for index, operand in enumerate(instruction.operands):
                source = home.get(operand, block) if isinstance(operand, Instruction) else block
                if source is not block and not dominators.dominates(source, block):
                    variable = variables.setdefault(operand, Variable("", "Function", operand.type))
                    instructions.append(read(variable))
                    instruction.operands[index] = instructions[-1]
            instructions.append(instruction)
        block.instructions = instructions
    for block in dominators.order:
        defined = [each for each in block.instructions if each in variables]
        block.instructions[-1:-1] = [write(variables[each], each) for each in defined]
