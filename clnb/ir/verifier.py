"""Check what every pass must leave true."""

from __future__ import annotations

from clnb.ir.graph import Dominators
from clnb.ir.ops import INTEGER_ARITHMETIC, TERMINATORS, Op
from clnb.ir.types import BOOL
from clnb.ir.values import Block, Constant, Function, Instruction, Parameter, Root, Value, Variable

_SAME_TYPE = INTEGER_ARITHMETIC | {Op.FADD, Op.FSUB, Op.FMUL, Op.FDIV, Op.FNEG, Op.PHI}


def find_fault(function: Function) -> str | None:
    """Describe the first thing that is wrong with the function, if anything is."""
    for block in function.blocks:
        ends = [each.op in TERMINATORS for each in block.instructions]
        if not ends or not ends[-1] or any(ends[:-1]):
            return "a block does not have one terminator, at its end"
        if any(each.op is Op.PHI for each in block.instructions[len(block.phis) :]):
            return "a phi follows another kind of instruction"
    dominators = Dominators(function.blocks[0])
    if not set(dominators.order) <= set(function.blocks):
        return "a branch leaves the function"
    home = {each: block for block in dominators.order for each in block.instructions}

    def is_defined(value: Value, block: Block, so_far: set[Value] | None) -> bool:
        if not isinstance(value, Instruction):
            return isinstance(value, Constant | Parameter | Root | Variable)
        if home.get(value) is block and so_far is not None:
            return value in so_far
        return value in home and dominators.dominates(home[value], block)

    for block in dominators.order:
        so_far: set[Value] = set()
        for instruction in block.instructions:
            if instruction.op is Op.PHI:
                sources = [each for each in instruction.blocks if each in dominators.position]
                if sorted(map(id, sources)) != sorted(map(id, dominators.predecessors[block])):
                    return "a phi does not match its block's predecessors"
                pairs = zip(instruction.operands, instruction.blocks, strict=True)
                defined = all(is_defined(v, b, None) for v, b in pairs if b in sources)
            else:
                defined = all(is_defined(each, block, so_far) for each in instruction.operands)
            if not defined:
                return f"an operand of {instruction.op.name} is used before its definition"
            if not _types_agree(instruction):
                return f"the types of {instruction.op.name} do not agree"
            so_far.add(instruction)
    return None


def _types_agree(instruction: Instruction) -> bool:
    types = [operand.type for operand in instruction.operands]
    match instruction.op:
        case op if op in _SAME_TYPE:
            return all(type is instruction.type for type in types)
        case Op.SELECT:
            return types == [BOOL, instruction.type, instruction.type]
        case Op.ICMP | Op.FCMP:
            return types[0] is types[1] and instruction.type is BOOL
        case Op.BRANCH:
            return types == [BOOL]
        case Op.BITCAST:
            return types[0].bits == instruction.type.bits
        case Op.PACK:
            return tuple(types) == instruction.type.members
    return True
