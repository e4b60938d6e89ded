"""Check what every pass must leave true: shape, dominance, and each operation's rule."""

from __future__ import annotations

from collections.abc import Callable

from clnb.ir.graph import Dominators
from clnb.ir.ops import TERMINATORS, Atomic, Cases, Kind, Op, Stage
from clnb.ir.types import BOOL, F32, I32, POINTER, VOID, Type, vector
from clnb.ir.values import Block, Constant, Function, Instruction, Parameter, Root, Value, Variable


def _is_number(type: Type) -> bool:
    return type.is_float or (type.is_int and type is not BOOL)


_KINDS: dict[Kind, Callable[[Type, Instruction], bool]] = {
    Kind.NONE: lambda type, _: type is VOID,
    Kind.BOOL: lambda type, _: type is BOOL,
    Kind.WORD: lambda type, _: type is I32,
    Kind.INTEGER: lambda type, _: type.is_int,
    Kind.FLOAT: lambda type, _: type.is_float,
    Kind.NUMBER: lambda type, _: _is_number(type),
    Kind.NUMBERS: lambda type, _: _is_number(type.members[0] if type.is_vector else type),
    Kind.POINTER: lambda type, _: type is POINTER,
    Kind.VARIABLE: lambda *_: True,
    Kind.VALUE: lambda *_: True,
    Kind.RESULT: lambda type, instruction: type is instruction.type,
    Kind.FIRST: lambda type, instruction: type is instruction.operands[0].type,
}
_TARGET_COUNTS = {Op.JUMP: 1, Op.BRANCH: 2}


def find_fault(function: Function, stage: Stage = Stage.LOWERING) -> str | None:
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
            if fault := find_broken_rule(instruction, stage):
                return fault
            so_far.add(instruction)
    return None


def find_broken_rule(instruction: Instruction, stage: Stage) -> str | None:
    """Describe how one instruction departs from its row of the table, if it does."""
    name, rule, operands = instruction.op.name, instruction.op.value, instruction.operands
    if stage not in rule.stages:
        return f"{name} does not belong in {str(stage.name).lower()} IR"
    if not isinstance(instruction.detail, rule.detail):
        return f"the detail of {name} is a {type(instruction.detail).__name__}"
    extra = len(operands) - len(rule.operands)
    if extra < 0 or (extra and rule.more is None):
        return f"{name} has {len(operands)} operands"
    kinds = [rule.result, *rule.operands, *[rule.more or Kind.NONE] * extra]
    for value, kind in zip((instruction, *operands), kinds, strict=True):
        is_variable = isinstance(value, Variable)
        if is_variable != (kind is Kind.VARIABLE) or not _KINDS[kind](value.type, instruction):
            return f"{name} has a {value.type} where its rule says {kind.name.lower()}"
    return None if _parts_agree(instruction, stage) else f"the parts of {name} do not agree"


def _parts_agree(instruction: Instruction, stage: Stage) -> bool:
    """What a row cannot say: how types, the detail and the targets bear on each other."""
    result, types = instruction.type, [operand.type for operand in instruction.operands]
    match instruction.op:
        case Op.TRUNC:
            return result.bits < types[0].bits
        case Op.ZEXT | Op.SEXT:
            return result.bits > types[0].bits
        case Op.BITCAST:
            return result.bits == types[0].bits
        case Op.ICMP:
            return types[0].is_int or types[0] is POINTER
        case Op.PACK:
            return tuple(types) == result.members
        case Op.EXTRACT:
            return types[0].members[instruction.detail_as(int) :][:1] == (result,)
        # A caller is lowered before its callee.
        case Op.CALL | Op.CALL_WITH_EFFECTS if stage is not Stage.LOWERING:
            callee = instruction.callee
            return (result, types) == (callee.return_type, [p.type for p in callee.parameters])
        case Op.ATOMIC:
            operation = instruction.detail_as(Atomic).operation
            count = {"load": 0, "compare_exchange": 2}.get(operation, 1)
            return types[1:] == [types[-1] if result is VOID else result] * count
        case Op.IMAGE_READ | Op.IMAGE_WRITE:
            texel = vector(F32 if instruction.name == "float" else I32, 4)
            return texel in (result, types[1]) and set(types[2:]) in ({I32}, {F32})
        case Op.SWITCH:
            return len(instruction.blocks) == len(instruction.detail_as(Cases).values) + 1
        case Op.PHI:
            return len(instruction.blocks) == len(types)
    return len(instruction.blocks) == _TARGET_COUNTS.get(instruction.op, 0)
