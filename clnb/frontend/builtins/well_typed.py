"""Refuse a call to a built-in that hand-written IR has declared with the wrong types."""

from __future__ import annotations

from contextlib import suppress

from clnb.errors import compile_error
from clnb.frontend.builtins.call import Call
from clnb.frontend.builtins.dispatch import lower_call
from clnb.frontend.mangling import MangledType
from clnb.ir.ops import IMAGE_ACCESSES, INTEGER_ARITHMETIC, MEMORY_ACCESSES, Op
from clnb.ir.types import BOOL, F32, I32, POINTER, VOID, vector
from clnb.ir.values import Instruction, Value


def lower_if_well_typed(call: Call) -> list[Value]:
    """LLVM checks a call against its declaration alone, and IR may declare a built-in wrongly."""
    block, blocks = call.build.block, call.build.function.blocks
    known_instructions, known_blocks = len(block.instructions), len(blocks)
    fits = call.name == call.symbol or all(map(MangledType.fits, call.parameters, call.types))
    if fits and all(call.args):
        with suppress(TypeError):  # the wrong number of arguments
            values = lower_call(call)
            added = block.instructions[known_instructions:]
            added += [each for new in blocks[known_blocks:] for each in new.instructions]
            if all(map(_is_well_typed, added)):
                return values
    raise compile_error(f"'{call.name}' is declared with types that it does not have")


def _is_well_typed(instruction: Instruction) -> bool:
    op, result = instruction.op, instruction.type
    types = [operand.type for operand in instruction.operands]
    if (op in MEMORY_ACCESSES or op in IMAGE_ACCESSES) and types[0] is not POINTER:
        return False
    match op:
        case _ if op in INTEGER_ARITHMETIC:
            return result.is_int and types == [result, result]
        case Op.TRUNC | Op.ZEXT | Op.SEXT:
            return result.is_int and types[0].is_int
        case Op.ICMP | Op.FCMP:
            return types[0] is types[1] and types[0].is_float == (op is Op.FCMP)
        case Op.FCONVERT | Op.FTOS | Op.FTOU | Op.STOF | Op.UTOF:
            source = types[0].is_int if op in (Op.STOF, Op.UTOF) else types[0].is_float
            return source and (result.is_int if op in (Op.FTOS, Op.FTOU) else result.is_float)
        case Op.BITCAST:
            return POINTER not in (result, *types) and types[0].bits == result.bits
        case Op.SELECT:
            return types == [BOOL, result, result]
        case Op.LOAD | Op.STORE | Op.GLSL:
            return not {BOOL, POINTER} & {result, *types[1:]}
        case Op.SUBGROUP:
            return POINTER not in types and all(type.is_int for type in types[1:])
        case Op.POINTER_ADD | Op.POINTS_INTO:
            return types[0] is POINTER
        case Op.ATOMIC:
            count = {"load": 0, "compare_exchange": 2}.get(instruction.detail.operation, 1)
            return types[1:] == [types[-1] if result is VOID else result] * count
        case Op.IMAGE_WRITE:
            texel = vector(F32 if instruction.detail == "float" else I32, 4)
            return types[1] is texel and {*types[2:]} == {I32}
        case Op.IMAGE_READ:
            return {*types[2:]} in ({I32}, {F32})
    return True
