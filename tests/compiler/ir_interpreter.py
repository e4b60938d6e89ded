"""Run one work-item's integer IR, with none of the compiler's own arithmetic."""

import operator

from clnb.ir.ops import Op
from clnb.ir.values import Constant


class Undefined(Exception):
    """The function divided by zero, or shifted by a value's width or more."""


def signed(value, bits):
    return value - (1 << bits) if value >> bits - 1 else value


def divisor(value):
    if not value:
        raise Undefined
    return value


def amount(value, bits):
    if value >= bits:
        raise Undefined
    return value


def signed_quotient(a, b, bits):
    a, b = signed(a, bits), signed(divisor(b), bits)
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


# Each takes the operands, then their width.
ARITHMETIC = {
    Op.ADD: lambda a, b, bits: a + b,
    Op.SUB: lambda a, b, bits: a - b,
    Op.MUL: lambda a, b, bits: a * b,
    Op.UDIV: lambda a, b, bits: a // divisor(b),
    Op.UREM: lambda a, b, bits: a % divisor(b),
    Op.SDIV: signed_quotient,
    Op.AND: lambda a, b, bits: a & b,
    Op.OR: lambda a, b, bits: a | b,
    Op.XOR: lambda a, b, bits: a ^ b,
    Op.SHL: lambda a, b, bits: a << amount(b, bits),
    Op.LSHR: lambda a, b, bits: a >> amount(b, bits),
    Op.ASHR: lambda a, b, bits: signed(a, bits) >> amount(b, bits),
    Op.UMUL_HI: lambda a, b, bits: a * b >> bits,
    Op.TRUNC: lambda a, bits: a,
    Op.ZEXT: lambda a, bits: a,
    Op.SEXT: signed,
    Op.SELECT: lambda condition, a, b, bits: a if condition else b,
    # A vector is held as one number, with its first lane lowest.
    Op.BITCAST: lambda a, bits: a,
    Op.PACK: lambda *rest: sum(lane << n * rest[-1] for n, lane in enumerate(rest[:-1])),
}
EXTENDED = {
    "UMin": lambda a, b, bits: min(a, b),
    "UMax": lambda a, b, bits: max(a, b),
    "SMin": lambda a, b, bits: min(signed(a, bits), signed(b, bits)),
    "SMax": lambda a, b, bits: max(signed(a, bits), signed(b, bits)),
}


def evaluate(instruction, operands, memory):
    op, detail, bits = instruction.op, instruction.detail, instruction.operands[0].type.bits
    match op:
        case Op.READ:
            return memory[tuple(operands)]
        case Op.ICMP:
            pair = [signed(each, bits) for each in operands] if detail[0] == "s" else operands
            return getattr(operator, detail[-2:])(*pair)
        case Op.GLSL:
            return EXTENDED[detail](*operands, bits)
        case Op.EXTRACT:
            return operands[0] >> detail * instruction.type.bits
        case Op.CLAMP_INDEX:
            return min(operands)
    return ARITHMETIC[op](*operands, bits)


def run(function, arguments):
    """The result, and what was written to variables outside the function, in order."""
    values, memory, written = dict(zip(function.parameters, arguments, strict=True)), {}, []

    def get(value):
        return value.bits if isinstance(value, Constant) else values.get(value, value)

    block, previous = function.blocks[0], None
    while True:
        phis = block.phis
        values.update({phi: get(phi.operands[phi.blocks.index(previous)]) for phi in phis})
        for instruction in block.instructions[len(phis) : -1]:
            operands = [get(each) for each in instruction.operands]
            if instruction.op is Op.WRITE:
                memory[tuple(operands[:-1])] = operands[-1]
                if operands[0].storage_class != "Function":
                    written.append(operands[-1])
            else:
                values[instruction] = (
                    evaluate(instruction, operands, memory) & instruction.type.mask
                )
        end, previous = block.terminator, block
        operands = [get(each) for each in end.operands]
        match end.op:
            case Op.RETURN:
                return (operands[0] if operands else None), written
            case Op.JUMP:
                block = end.blocks[0]
            case Op.BRANCH:
                block = end.blocks[0 if operands[0] else 1]
            case _:
                assert end.op is Op.SWITCH
                block = end.blocks[
                    end.detail.values.index(*operands) + 1
                    if operands[0] in end.detail.values
                    else 0
                ]
