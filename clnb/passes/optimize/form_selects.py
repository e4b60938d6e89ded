"""Replace the branches that only choose between values by selects, minima and maxima.

    if (a > b) { t = a; a = b; b = t; }   ->   a, b = min(a, b), max(a, b)

A sort's unused results then die by themselves.
"""

from __future__ import annotations

from clnb.ir.builder import Builder
from clnb.ir.graph import predecessors
from clnb.ir.ops import Op
from clnb.ir.rewriter import rewrite
from clnb.ir.types import BOOL, I32
from clnb.ir.values import Block, Function, Instruction, Value

_CHEAP = {Op.ADD, Op.SUB, Op.AND, Op.OR, Op.XOR, Op.TRUNC, Op.ZEXT, Op.SEXT, Op.ICMP, Op.SELECT}
_MAX_ARM_INSTRUCTIONS = 4


def form_selects(function: Function) -> None:
    """Expects a simplified function. Leaves dead values, and blocks that could be joined."""
    sources = predecessors(function.blocks)
    for block in function.blocks:
        if len(sources[block]) == 2 and block.phis:
            _convert_branch(block, sources)
    _form_extremes(function)


def _convert_branch(join: Block, sources: dict[Block, list[Block]]) -> None:
    arms = [each for each in sources[join] if _is_cheap_arm(each, sources)]
    start, other = (sources[each][0] if each in arms else each for each in sources[join])
    branch = start.terminator
    if start is not other or start is join or branch.op is not Op.BRANCH:
        return
    if any(phi.type.members for phi in join.phis):
        return
    start.instructions[-1:-1] = [each for arm in arms for each in arm.instructions[:-1]]
    for arm in arms:
        del arm.instructions[:-1]
    ways = [start if each is join else each for each in branch.blocks]
    for phi in join.phis:
        incoming = dict(zip(phi.blocks, phi.operands, strict=True))
        phi.op, phi.blocks, phi.location = Op.SELECT, (), branch.location
        phi.operands = [branch.operands[0], *(incoming[each] for each in ways)]
    branch.op, branch.operands, branch.blocks = Op.JUMP, [], [join]


def _is_cheap_arm(block: Block, sources: dict[Block, list[Block]]) -> bool:
    *code, last = block.instructions
    return (
        len(sources[block]) == 1
        and last.op is Op.JUMP
        and len(code) <= _MAX_ARM_INSTRUCTIONS
        and all(each.op in _CHEAP for each in code)
    )


def _form_extremes(function: Function) -> None:
    """C compares chars and shorts as ints, so their extremes are taken as ints too, and stay so."""
    extended: dict[tuple[Op, Value], Value] = {}  # what each extension of a value gives

    def visit(instruction: Instruction, build: Builder) -> Value | None:
        op, operands = instruction.op, instruction.operands
        if op in (Op.ZEXT, Op.SEXT) and instruction.type is I32:
            return extended.get((op, operands[0]))
        test = operands[0] if op is Op.SELECT and instruction.type is not BOOL else None
        if not isinstance(test, Instruction) or test.op is not Op.ICMP or test.name in ("eq", "ne"):
            return None
        for extension in (None, Op.ZEXT, Op.SEXT):
            for is_in_order, sides in ((True, test.operands), (False, test.operands[::-1])):
                pairs = zip(sides, operands[1:], strict=True)
                if all(stands_for(side, arm, extension) for side, arm in pairs):
                    is_least = (test.name[1] == "l") == is_in_order
                    name = test.name[0].upper() + ("Min" if is_least else "Max")
                    wide = build.glsl(name, *sides)
                    result = build.resize(wide, instruction.type)
                    if extension:
                        extended[extension, result] = wide
                    return result
        return None

    def stands_for(side: Value, arm: Value, extension: Op | None) -> bool:
        if side.type is not I32 or extension is None:
            return side is arm and side.type is I32
        is_direct = isinstance(side, Instruction) and (side.op, side.operands) == (extension, [arm])
        return is_direct or extended.get((extension, arm)) is side

    rewrite(function, visit)
