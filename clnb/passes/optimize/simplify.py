"""Fold what is constant, and remove what is dead."""

from __future__ import annotations

from clnb.ir.folding import FOLDERS
from clnb.ir.graph import predecessors, reverse_postorder
from clnb.ir.ops import EFFECTS, Cases, Op
from clnb.ir.values import Block, Constant, Function, Instruction, Value

_MAX_ROUNDS = 4


def simplify(function: Function) -> None:
    """Afterwards the blocks are all reachable, in reverse postorder, and every result is used."""
    for _ in range(_MAX_ROUNDS):
        _remove_unreachable(function)
        if not _fold(function):
            break
    else:
        _remove_unreachable(function)
    _join_blocks(function)
    _remove_dead(function)


def _remove_unreachable(function: Function) -> None:
    function.blocks = reverse_postorder(function.blocks[0])
    for block, sources in predecessors(function.blocks).items():
        for phi in block.phis:
            if len(phi.blocks) != len(sources):
                incoming = dict(zip(phi.blocks, phi.operands, strict=True))
                phi.blocks, phi.operands = list(sources), [incoming[each] for each in sources]


def _fold(function: Function) -> bool:
    """Report whether a branch was decided."""
    replaced: dict[Value, Value] = {}
    decided = False
    for block in function.blocks:
        kept = []
        for instruction in block.instructions:
            if replaced:
                instruction.operands = [replaced.get(each, each) for each in instruction.operands]
            op, result = instruction.op, None
            if op in FOLDERS:
                result = FOLDERS[op](op, instruction.type, instruction.operands, instruction.detail)
            elif op is Op.PHI:
                result = _only_value(instruction)
            elif op is Op.BRANCH or op is Op.SWITCH:
                decided |= _decide(instruction)
            if result is None:
                kept.append(instruction)
            else:
                replaced[instruction] = result
        block.instructions = kept
    for block in function.blocks:
        for phi in block.phis:
            phi.operands = [replaced.get(each, each) for each in phi.operands]
    return decided


def _only_value(phi: Instruction) -> Value | None:
    first, *rest = (each for each in phi.operands if each is not phi)
    if isinstance(first, Constant):
        is_same = all(isinstance(each, Constant) and each.bits == first.bits for each in rest)
        return first if is_same else None
    return first if all(each is first for each in rest) else None


def _decide(branch: Instruction) -> bool:
    (selector,), targets = branch.operands, branch.blocks
    if all(each is targets[0] for each in targets):
        target = targets[0]
    elif not isinstance(selector, Constant):
        return False
    elif branch.op is Op.BRANCH:
        target = targets[not selector.bits]
    else:
        cases = dict(zip(branch.detail_as(Cases).values, targets[1:], strict=True))
        target = cases.get(selector.bits, targets[0])
    branch.detail = branch.detail if branch.op is Op.BRANCH else None
    branch.op, branch.operands, branch.blocks = Op.JUMP, [], [target]
    return True


def _join_blocks(function: Function) -> None:
    sources = predecessors(function.blocks)
    joined: dict[Block, Block] = {}
    for block in function.blocks:
        while block not in joined and block.terminator.op is Op.JUMP:
            (follower,) = block.successors
            if len(sources[follower]) > 1 or follower.phis:
                break
            block.instructions[-1:] = follower.instructions
            joined[follower] = block
    function.blocks = [block for block in function.blocks if block not in joined]
    for block in function.blocks:
        for phi in block.phis:
            phi.blocks = [joined.get(each, each) for each in phi.blocks]


def _remove_dead(function: Function) -> None:
    todo = [each for each in function.instructions() if each.op in EFFECTS]
    live = set(todo)
    for instruction in todo:
        for operand in instruction.operands:
            if isinstance(operand, Instruction) and operand not in live:
                live.add(operand)
                todo.append(operand)
    for block in function.blocks:
        block.instructions = [each for each in block.instructions if each in live]
