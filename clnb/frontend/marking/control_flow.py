"""Mark lines, branches, the turns of loops, and calls."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable

from clnb.errors import Location
from clnb.frontend.marking.editing import TARGET, Body, Line
from clnb.interface.marks import Mark, MarkKind
from clnb.ir.graph import Dominators
from clnb.ir.values import Block

# clang's names for the blocks that run when the source's condition holds, and when it fails.
_IF_TRUE = re.compile(r"(if\.then|\w+\.body|cond\.true|land\.lhs\.true|land\.rhs)\d*")
_IF_FALSE = re.compile(r"(lor\.lhs\.false|lor\.rhs)\d*")
_DO = "label %do.body"  # the word `do` runs nothing
_SAMPLER_LITERAL = "__translate_sampler_initializer"  # each use has its declaration's place


def mark_lines(body: Body, is_closing_brace: Callable[[Location], bool]) -> None:
    """A line runs once when control comes to it, and again on each turn of a loop that it heads.

    So `for (j = 0; j < n; j++)` runs n + 1 times, and a call does not run its line twice.
    """
    dominators, module = body.dominators, body.module
    firsts: dict[Block, dict[tuple[str, int], Line]] = defaultdict(dict)
    for line in body.lines:
        runs = line.opcode not in ("phi", "alloca") and line.call[1] != _SAMPLER_LITERAL
        at = body.location(line) if runs else None
        is_jump = line.opcode in ("br", "ret")
        if at and not (is_jump and (is_closing_brace(at) or line.rest.startswith(_DO))):
            firsts[line.block].setdefault(at[:2], line)
    back_edges = _back_edges(body)
    loops = _loops(dominators, back_edges)
    marked: dict[tuple[str, int], list[Block]] = defaultdict(list)

    def mark(line: Line, like: Line) -> None:
        scopes = module.metadata.scopes(like.place)
        mark = Mark(MarkKind.LINE, body.location(like), scopes=scopes, loops=loops[line.block])
        line.before.append(module.call(mark))

    for block in dominators.order:
        for key, line in firsts[block].items():
            if not any(dominators.dominates(each, block) for each in marked[key]):
                marked[key].append(block)
                mark(line, line)
    for latch, header in back_edges:
        for key, line in (firsts[header] | firsts[latch]).items():
            if all(loops[header][-1] not in loops[each] for each in marked[key]):
                mark(line if line.block is latch else body.ends[latch], line)


def mark_turns(body: Body) -> None:
    back_edges = _back_edges(body)
    loops = _loops(body.dominators, back_edges)
    for latch, header in back_edges:
        mark = Mark(MarkKind.TURN, loops=loops[header])
        body.ends[latch].before.append(body.module.call(mark))


def _is_clangs_own(jump: Line) -> bool:
    """Whether it belongs to a loop that fills an array for its initializer."""
    return "label %array" in jump.rest


def _back_edges(body: Body) -> list[tuple[Block, Block]]:
    """Each latch with its header, and the outer loops first."""
    dominators = body.dominators
    return [
        (source, block)
        for block in dominators.order
        for source in dominators.predecessors[block]
        if dominators.dominates(block, source) and not _is_clangs_own(body.ends[source])
    ]


def _loops(
    dominators: Dominators, back_edges: list[tuple[Block, Block]]
) -> dict[Block, tuple[int, ...]]:
    """The loops around each block. A loop's number is its header's position."""
    loops: dict[Block, tuple[int, ...]] = defaultdict(tuple)
    for latch, header in back_edges:
        number, todo = dominators.position[header], [header, latch]
        for block in todo:
            if number not in loops[block]:
                loops[block] += (number,)
                todo += dominators.predecessors[block] if block is not header else []
    return loops


def mark_branches(body: Body) -> None:
    """A mark's `number` tells apart the branches of one place, such as those of `a && b`."""
    module = body.module
    for number, block in enumerate(body.dominators.order):
        end = body.ends[block]
        targets, at = TARGET.findall(end.rest), body.location(end)
        if len(set(targets)) < 2 or _is_clangs_own(end):
            continue
        if end.opcode == "switch":
            name, outcome = "switch", _target_number(body, end, targets)
        else:
            name, outcome = "", end.operands[0]
            if _IF_TRUE.fullmatch(targets[1]) or _IF_FALSE.fullmatch(targets[0]):  # as for `!a`
                opposite = module.new_name()
                end.before.append(f"{opposite} = xor {outcome}, true")
                outcome = f"i1 {opposite}"
        end.before.append(module.call(Mark(MarkKind.BRANCH, at, name, number), outcome))


def _target_number(body: Body, switch: Line, targets: list[str]) -> str:
    """0 is the default."""
    number, numbers = "0", {target: n for n, target in enumerate(dict.fromkeys(targets))}
    for case, target in re.findall(rf"i\d+ (\S+), {TARGET.pattern}", switch.rest.partition("[")[2]):
        is_case, chosen = body.module.new_name(), body.module.new_name()
        switch.before += [
            f"{is_case} = icmp eq {switch.operands[0]}, {case}",
            f"{chosen} = select i1 {is_case}, i32 {numbers[target]}, i32 {number}",
        ]
        number = chosen
    return f"i32 {number}"


def mark_entry(body: Body) -> None:
    at = body.module.metadata.declared_at(body.function.attachment("dbg"))
    body.first.before.insert(0, body.module.call(Mark(MarkKind.ENTER, at, body.name)))
