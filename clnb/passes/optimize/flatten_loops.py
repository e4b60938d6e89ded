"""Unroll in full the short nests of loops that a driver gives up on.

One kind indexes a private array, as a bubble sort does, which then need not stay in memory. The
other is a stencil: once its offsets are constants, merged work-items share its loads and tests.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from clnb.ir.folding import FOLDERS
from clnb.ir.graph import Dominators
from clnb.ir.ops import Op
from clnb.ir.values import Block, Constant, Function, Instruction, Value, Variable, clone_blocks
from clnb.passes.analysis.loops import Loop, distinct_loops, find_loops, is_buffer_load
from clnb.passes.optimize.simplify import simplify

_MAX_TURNS = 32
_MAX_ELEMENTS = 64  # of an array that could stay in registers
_MAX_ADDED_INSTRUCTIONS = 3000
_MAX_STENCIL_INSTRUCTIONS = 1500  # of all a function's stencils, unrolled
_MAX_ROUNDS = 4  # each takes one level of every nest
_DEEPEST_EXPRESSION = 6


def flatten_loops(function: Function) -> None:
    """Expects a simplified function with lowered pointers, and leaves it so."""
    if not any(map(_indexes_small_array, function.instructions())):
        return
    room = _MAX_ADDED_INSTRUCTIONS
    for _ in range(_MAX_ROUNDS):
        dominators, done = Dominators(function.blocks[0]), set[Block]()
        innermost = find_loops(dominators)
        loops = [
            innermost[b] for b in dominators.order if b in innermost and innermost[b].header is b
        ]
        for loop in loops:
            code = [each for block in loop.blocks for each in block.instructions]
            if loop.header in done or not any(map(_indexes_small_array, code)):
                continue
            turns = _count_turns(loop)
            if turns is not None and turns * len(code) <= room:
                room -= turns * len(code)
                _peel(function, loop, [b for b in dominators.order if b in loop.blocks], turns)
                done |= loop.blocks
        if not done:
            return
        simplify(function)


def flatten_stencils(function: Function) -> None:
    """Likewise, for nests with fixed counts whose inner loops load from buffers."""
    headers = _stencil_headers(function)
    while headers:
        dominators = Dominators(function.blocks[0])
        loops = [each for each in distinct_loops(find_loops(dominators)) if each.header in headers]
        outer = {each.parent for each in loops}
        for loop in loops:
            if loop not in outer and (turns := _count_turns(loop)):
                _peel(function, loop, [b for b in dominators.order if b in loop.blocks], turns)
        headers = {each.header for each in loops if each in outer}
        simplify(function)


def _stencil_headers(function: Function) -> set[Block]:
    innermost = find_loops(Dominators(function.blocks[0]))
    sizes, room, headers = unrolled_sizes(innermost), _MAX_STENCIL_INSTRUCTIONS, set[Block]()
    for top in distinct_loops(innermost):
        inner = {innermost[block] for block in top.blocks} - {top}
        code = (each for loop in inner for block in loop.blocks for each in block.instructions)
        is_fixed = all(loop in sizes for loop in (top, *inner))
        is_whole = top.parent not in sizes
        if is_fixed and is_whole and sizes[top] <= room and any(map(is_buffer_load, code)):
            room -= sizes[top]
            headers.update(loop.header for loop in (top, *inner))
    return headers


def unrolled_sizes(
    innermost: dict[Block, Loop], size_of: Callable[[Instruction], int] = lambda _: 1
) -> Counter[Loop]:
    """For each loop with a small, fixed count: its size once it and those inside are unrolled."""
    turns = {loop: _count_turns(loop) for loop in distinct_loops(innermost)}
    sizes: Counter[Loop] = Counter()
    for block, nearest in innermost.items():
        size = sum(map(size_of, block.instructions))
        for loop in nearest.outwards():
            if not (count := turns.get(loop)):
                break
            size *= count
            sizes[loop] += size
    return sizes


def _indexes_small_array(instruction: Instruction) -> bool:
    if instruction.op not in (Op.READ, Op.WRITE):
        return False
    variable, *indices = instruction.operands
    return (
        isinstance(variable, Variable)
        and variable.storage_class == "Function"
        and isinstance(variable.length, int)
        and variable.length <= _MAX_ELEMENTS
        and _evaluate(indices[0], {}) is None
    )


def _evaluate(
    value: Value, counters: dict[Value, Constant | None], depth: int = _DEEPEST_EXPRESSION
) -> Constant | None:
    if value in counters:
        return counters[value]
    if not isinstance(value, Instruction):
        return value if isinstance(value, Constant) else None
    if value.op is Op.CLAMP_INDEX:
        return _evaluate(value.operands[0], counters, depth)
    if value.op not in FOLDERS or not depth:
        return None
    known = [
        each for operand in value.operands if (each := _evaluate(operand, counters, depth - 1))
    ]
    if len(known) < len(value.operands):
        return None
    result = FOLDERS[value.op](value.op, value.type, known, value.detail)
    return result if isinstance(result, Constant) else None


def _count_turns(loop: Loop) -> int | None:
    """Run the counters of a loop that is entered from one place, and left only from its header."""
    header, branch = loop.header, loop.header.terminator
    others = (each for block in loop.blocks - {header} for each in block.successors)
    if (
        branch.op is not Op.BRANCH
        or [each in loop.blocks for each in branch.blocks] != [True, False]
        or not loop.blocks.issuperset(others)
        or not loop.latch
        or loop.hint
        or any(len(phi.operands) != 2 for phi in header.phis)
    ):
        return None
    counters: dict[Value, Constant | None] = {}
    for turn in range(_MAX_TURNS + 1):
        counters = {
            phi: _evaluate(_incoming(phi, loop, from_inside=turn > 0), counters)
            for phi in header.phis
        }
        goes_on = _evaluate(branch.operands[0], counters)
        if goes_on is None or not goes_on.bits:
            return turn if goes_on and header.phis else None
    return None


def _incoming(phi: Instruction, loop: Loop, from_inside: bool) -> Value:
    pairs = zip(phi.operands, phi.blocks, strict=True)
    return next(value for value, source in pairs if (source is loop.latch) == from_inside)


def _peel(function: Function, loop: Loop, blocks: list[Block], turns: int) -> None:
    """Put that many copies before the loop. Of the loop itself, only its last test stays."""
    header, latch, phis = loop.header, loop.latch, loop.header.phis
    assert latch
    (last,) = (each for each in phis[0].blocks if each is not latch)
    state = [_incoming(phi, loop, from_inside=False) for phi in phis]
    following = [_incoming(phi, loop, from_inside=True) for phi in phis]

    def enter(target: Block, copies: list[Instruction], way: int) -> None:
        last.terminator.blocks = [target if each is header else each for each in last.successors]
        for phi, value in zip(copies, state, strict=True):
            phi.operands, phi.blocks = [value], [last]
        branch = target.terminator
        branch.op, branch.operands, branch.blocks = Op.JUMP, [], [branch.blocks[way]]

    for _ in range(turns):
        values: dict[Value, Value] = {}
        copies = clone_blocks(blocks, values)
        function.blocks += copies.values()
        enter(copies[header], copies[header].phis, way=0)
        state, last = [values.get(each, each) for each in following], copies[latch]
        last.terminator.blocks = [header]
    enter(header, phis, way=1)
