"""Keep drivers from recognising idioms that they then get wrong.

NVIDIA's driver 580 gives garbage for every spelling of `x << 8 | x >> 8` on 16 bits, and in some
kernels for `a < b ? 0 : a - b` on 64. It also gives 128 for `(char)-x`, where that is -128.
lavapipe 26 turns a test that all bits but the top one are zero into a comparison of floats, and
flushes denormals, so that small integers pass it too. Neither driver recognises an idiom once a
part has passed through a zero that it does not know of.
"""

from __future__ import annotations

from clnb.ir.builder import Builder
from clnb.ir.ops import INTEGER_ARITHMETIC, Op
from clnb.ir.rewriter import rewrite
from clnb.ir.types import I8, I16, I32, I64, vector
from clnb.ir.values import Constant, Function, Instruction, Value, Variable, i32
from clnb.passes.analysis.uniformity import is_private
from clnb.target import Target

_DEEPEST_TEST = 4
_JOINS = (Op.OR, Op.XOR, Op.ADD)
_KEEP_PLACES = (Op.TRUNC, Op.ZEXT, Op.SEXT, Op.AND, Op.UREM)
# Each way to move bits, with its direction and the operand that moves them by a byte.
_MOVES = {
    **{Op.SHL: ("up", 8), Op.MUL: ("up", 256)},
    **{Op.LSHR: ("down", 8), Op.ASHR: ("down", 8), Op.UDIV: ("down", 256), Op.SDIV: ("down", 256)},
}


def _first_variable(instruction: Instruction) -> Value:
    first, *rest = instruction.operands
    return rest[0] if rest and isinstance(first, Constant) else first


def _direction(value: Value) -> str | None:
    """Which way the value has been moved, if that may have been by one byte."""
    while isinstance(value, Instruction) and value.op in _KEEP_PLACES:
        value = _first_variable(value)
    if not isinstance(value, Instruction) or value.op not in _MOVES:
        return None
    direction, by_a_byte = _MOVES[value.op]
    amounts = [each.bits for each in value.operands if isinstance(each, Constant)]
    if amounts:
        return direction if by_a_byte in amounts else None
    # The driver may come to know the amount, by inlining or unrolling.
    moved = value.operands[0]
    source = _first_variable(moved) if isinstance(moved, Instruction) and moved.operands else moved
    return direction if by_a_byte == 8 and I16 in (moved.type, source.type) else None


def _is_byte_swap(join: Instruction) -> bool:
    return join.op in _JOINS and set(map(_direction, join.operands)) == {"up", "down"}


def _is_saturating_difference(select: Instruction) -> bool:
    arms = select.operands[1:] if select.op is Op.SELECT and select.type is I64 else []
    has_zero = any(isinstance(each, Constant) and not each.bits for each in arms)
    return has_zero and any(isinstance(each, Instruction) and each.op is Op.SUB for each in arms)


def _may_widen_a_negation(extend: Instruction) -> bool:
    """The driver may find one in any arithmetic or private array, by inlining or unrolling."""
    if extend.op is not Op.SEXT or extend.operands[0].type not in (I8, I16):
        return False
    (value,) = extend.operands
    if not isinstance(value, Instruction):
        return False
    return value.op is not Op.READ or is_private(value.operands[0])


def _drops_top_bit(value: Value, depth: int = _DEEPEST_TEST) -> bool:
    """Whether the value may depend on all bits of another but the top one."""
    if not isinstance(value, Instruction) or value.op not in INTEGER_ARITHMETIC or not depth:
        return False
    left, right = value.operands
    top = 1 << value.type.bits - 1
    constant = next((each.bits for each in (right, left) if isinstance(each, Constant)), None)
    drops = {
        Op.SHL: constant is None or (constant == 1 and isinstance(right, Constant)),
        Op.MUL: constant is not None and constant % 4 == 2,
        Op.ADD: left is right,
        Op.AND: constant == top - 1,
        Op.OR: constant == top,
        Op.UREM: constant == top,
    }
    return drops.get(value.op) or any(_drops_top_bit(each, depth - 1) for each in (left, right))


def _is_test_without_sign(compare: Instruction) -> bool:
    if compare.op is not Op.ICMP or compare.operands[0].type not in (I32, I64):
        return False
    for one, other in (compare.operands, compare.operands[::-1]):
        if isinstance(other, Constant):  # x == 0 || x == INT_MIN is such a test too
            is_top = other.bits == 1 << other.type.bits - 1 and compare.detail in ("eq", "ne")
            return is_top or _drops_top_bit(one)
        if isinstance(other, Instruction) and other.op is Op.SUB and other.operands[1] is one:
            return True  # x == -x
    return False


def opaque_false(build: Builder) -> Value:
    groups = Variable("NumWorkgroups", "Input", vector(I32, 3), built_in="NumWorkgroups")
    return build.compare("eq", build.emit(Op.READ, I32, (groups, i32(0))), 0)


def hide_idioms(function: Function, target: Target) -> None:
    idioms: set[Instruction] = set()
    if target.may_be_lavapipe:
        idioms.update(filter(_is_test_without_sign, function.instructions()))
    if target.miscompiles_idioms:
        idioms.update(filter(_is_byte_swap, function.instructions()))
        idioms.update(filter(_is_saturating_difference, function.instructions()))
        idioms.update(filter(_may_widen_a_negation, function.instructions()))

    def visit(instruction: Instruction, build: Builder) -> None:
        if instruction in idioms:
            never = opaque_false(build)
            operands = instruction.operands
            # A test keeps its form, but not the constant that gives it its meaning.
            is_test = instruction.op is Op.ICMP
            at = max(
                range(len(operands)),
                key=lambda i: (isinstance(operands[i], Constant) == is_test, i),
            )
            operands[at] = build.add(operands[at], build.resize(never, operands[at].type))

    if idioms:
        rewrite(function, visit)
