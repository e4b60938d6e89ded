"""Arrange a reducible graph as nested ifs, switches and loops, copying no block.

Each block is placed once, under its immediate dominator: inside the branch that leads to it if
nothing else does, and otherwise after that branch. Where control could fall out of a construct
on its way to more than one block, a selector variable says which, and guards test it.

Where that would nest too deeply, blocks move up to stand after one another, behind guards.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from clnb.errors import compile_error
from clnb.ir.builder import Builder
from clnb.ir.graph import Dominators, reverse_postorder
from clnb.ir.ops import CALLS, Detail, Op
from clnb.ir.types import I32, VOID
from clnb.ir.values import Block, Function, Instruction, Value, Variable, i32
from clnb.passes.analysis.loops import Loop, find_loops, is_plain_return
from clnb.passes.legalize.demote import read, write

# lavapipe silently ignores conditions more than 80 deep, and adds levels of its own when it
# inlines calls and unrolls loops.
MAX_NESTING = 64
_USUAL_NESTING = 24
_FLATTENED_NESTING = 12


@dataclass
class _Goto:
    target: Block
    how: Literal["fall", "break", "continue"]


@dataclass
class _Choice:
    branch: Instruction  # a BRANCH or a SWITCH
    arms: dict[Block, _Statements]


@dataclass
class _Guard:
    target: Block
    body: _Statements


@dataclass
class _Repeat:
    body: _Statements
    continuing: _Statements
    hint: str | None


# A block stands for its instructions without the terminator, and an instruction is a RETURN.
_Statements = deque[Block | Instruction | _Goto | _Choice | _Guard | _Repeat]


@dataclass
class _Region:
    statements: _Statements
    # The blocks that control is on its way to when it falls out of the end, and from where.
    pending: dict[Block, list[_Goto]] = field(default_factory=dict)
    # The pending blocks that no guard has yet had to tell from another.
    untested: dict[Block, None] = field(default_factory=dict)

    def add_pending(self, other: _Region) -> None:
        """Uses `other` up. Each merge moves the fewer, or a long chain would be quadratic."""
        self.pending, fewer = sorted((self.pending, other.pending), key=len, reverse=True)
        for target, gotos in fewer.items():
            longer, shorter = sorted((gotos, self.pending.get(target, [])), key=len, reverse=True)
            longer += shorter
            self.pending[target] = longer
        self.untested, rest = sorted((self.untested, other.untested), key=len, reverse=True)
        self.untested |= rest

    def extend(self, other: _Region) -> None:
        if len(other.statements) > len(self.statements):  # move the fewer
            other.statements.extendleft(reversed(self.statements))
            self.statements = other.statements
        else:
            self.statements.extend(other.statements)
        self.add_pending(other)


def structurize(function: Function) -> None:
    """Expects a reducible graph with no phis.

    Afterwards every branch is SPIR-V's structured control flow, with `merge` and
    `continue_target` set. A definition may no longer dominate its uses.
    """
    nesting = _Nesting(function, flatten=False)
    function.nesting = _depth(nesting.statements)
    if function.nesting > _USUAL_NESTING:
        _join_returns(function)
        nesting = _Nesting(function, flatten=True)
        function.nesting = _depth(nesting.statements)
    _Layout(function, nesting.tested).run(nesting.statements)
    calls = (each for each in function.instructions() if each.op in CALLS and each.callee.nesting)
    if function.nesting > MAX_NESTING and (call := next(calls, None)):
        message = f"with its helpers, '{function.name}' nests more than {MAX_NESTING} levels deep"
        raise compile_error(message, call.location, "call large helpers under fewer conditions")


def _bodies(statement: object) -> Iterable[_Statements]:
    match statement:
        case _Choice():
            return statement.arms.values()
        case _Guard():
            return [statement.body]
        case _Repeat():
            return [statement.body, statement.continuing]
    return ()


def _depth(outermost: _Statements) -> int:
    """How deeply a driver nests: what follows a `return` or a `continue` goes in an `else`."""
    lists = [outermost]
    for statements in lists:
        lists += [body for each in statements for body in _bodies(each)]
    depths: dict[int, int] = {}
    jumps: dict[int, set[str]] = {}  # those that leave each list early
    for statements in reversed(lists):
        deepest = level = 0
        jumps[id(statements)] = own = set()
        for statement in statements:
            inner = [id(body) for body in _bodies(statement)]
            deepest = max(deepest, level + max((depths[each] + 1 for each in inner), default=0))
            found = {jump for each in inner for jump in jumps[each]}
            match statement:
                case Block(instructions=code):
                    called = (each.callee.nesting for each in code if each.op in CALLS)
                    deepest = max(deepest, level + max(called, default=0))
                case Instruction():
                    found.add("return")
                case _Goto(how="continue"):
                    found.add("continue")
                case _Repeat():
                    found.discard("continue")
            level += bool(found)
            own |= found
        depths[id(statements)] = deepest
    return depths[id(outermost)]


def _join_returns(function: Function) -> None:
    """Leave one return, in a block that is not plain, so that it is placed only once."""
    returns = [block for block in function.blocks if block.terminator.op is Op.RETURN]
    build, has_result = Builder(function), function.return_type is not VOID
    result, last = Variable("result", "Function", function.return_type), build.new_block()
    for block in returns:
        old = block.instructions.pop()
        block.instructions += [write(result, each) for each in old.operands]
        block.instructions.append(Instruction(Op.JUMP, VOID, [], None, old.location, [build.block]))
    values = [build.append(Op.READ, result.element, [result])] if has_result else []
    build.jump(last)
    build.block = last
    build.append(Op.RETURN, VOID, values)


def _shallow_parents(dominators: Dominators, loop_of: dict[Block, Loop]) -> dict[Block, Block]:
    """The dominator tree, had each loop's header an edge to every block that lies too deep."""
    entry, position = dominators.order[0], dominators.position
    parents, depths = {entry: entry}, {entry: 0}
    for block in dominators.order[1:]:
        parent, *others = (s for s in dominators.predecessors[block] if s in parents)
        for other in others:
            while parent is not other:
                if position[parent] < position[other]:
                    parent, other = other, parent
                parent = parents[parent]
        if depths[parent] >= _FLATTENED_NESTING:
            loop = loop_of.get(block)
            loop = loop.parent if loop and loop.header is block else loop
            parent = loop.header if loop else entry
        parents[block], depths[block] = parent, depths[parent] + 1
    return parents


class _Nesting:
    """Builds the statements, last block first."""

    def __init__(self, function: Function, flatten: bool) -> None:
        dominators = Dominators(function.blocks[0])
        self.loop_of = find_loops(dominators)
        parents = _shallow_parents(dominators, self.loop_of) if flatten else dominators.parent
        self.tested: dict[Block, int] = {}  # the selector's value for each block that needs one
        self._inlined: set[Block] = set()
        self._regions: dict[Block, _Region] = {}
        self._exits: dict[Loop, dict[Block, list[_Goto]]] = defaultdict(lambda: defaultdict(list))
        self._may_continue = not flatten
        self._continued: set[Loop] = set()
        self._continuing: dict[Loop, _Statements] = {}

        followers: dict[Block | Loop, list[Block]] = defaultdict(list)
        blocks = [each for each in dominators.order[1:] if not is_plain_return(each)]
        for block in blocks:
            parent: Block | Loop = parents[block]
            loop = self.loop_of.get(parents[block])
            while loop and block not in loop.blocks:
                parent, loop = loop, loop.parent
            sources = [
                s for s in dominators.predecessors[block] if not dominators.dominates(block, s)
            ]
            if sources == [parent]:
                self._inlined.add(block)
            else:
                followers[parent].append(block)

        for block in [*reversed(blocks), dominators.order[0]]:
            loop = self.loop_of.get(block)
            region = self._branch(block)
            region.statements.appendleft(block)
            self._follow(region, followers[block], loop)
            if loop and loop.header is block:
                region = self._repeat(region, loop)
                self._follow(region, followers[loop], loop.parent)
            self._regions[block] = region
        self.statements = region.statements

    def _edge(self, loop: Loop | None, target: Block) -> _Region:
        if is_plain_return(target):
            return _Region(deque([target.terminator]))
        if loop and target not in loop.blocks:
            self._exits[loop][target].append(goto := _Goto(target, "break"))
            return _Region(deque([goto]))
        if target in self._inlined and target in self._regions:
            return self._regions.pop(target)
        goto = _Goto(target, "fall")
        return _Region(deque([goto]), {target: [goto]}, {target: None})

    def _branch(self, block: Block) -> _Region:
        branch, loop = block.terminator, self.loop_of.get(block)
        arms = {target: self._edge(loop, target) for target in dict.fromkeys(branch.blocks)}
        if len(arms) < 2:
            return arms.popitem()[1] if arms else _Region(deque([branch]))
        after = _Region(deque())
        if branch.op is Op.BRANCH and not all(arm.pending for arm in arms.values()):
            # One arm never falls out, so the other need not nest: `if (done) break; rest`.
            longer = max(
                arms, key=lambda each: (bool(arms[each].pending), len(arms[each].statements))
            )
            after, arms[longer] = arms[longer], after
        region = _Region(deque([_Choice(branch, {k: arm.statements for k, arm in arms.items()})]))
        for arm in arms.values():
            region.add_pending(arm)
        region.extend(after)
        return region

    def _follow(self, region: _Region, followers: list[Block], loop: Loop | None) -> None:
        for block in followers:
            body = self._regions.pop(block)
            if loop and block is loop.latch and loop in self._continued:
                self._continuing[loop] = body.statements
                body = _Region(deque([_Goto(block, "continue")]))
            if block in region.pending:
                self._append(region, block, body, loop)

    def _append(self, region: _Region, target: Block, body: _Region, loop: Loop | None) -> None:
        """Add what runs when control falls out of the region on its way to `target`."""
        del region.pending[target]
        for other in (loop.header, loop.latch) if loop and self._may_continue else ():
            gotos = region.pending.get(other, ()) if other else ()
            if loop and other and gotos and all(goto.how == "fall" for goto in gotos):
                for goto in region.pending.pop(other):
                    goto.how = "continue"
                if other is not loop.header:
                    self._continued.add(loop)
        if not region.pending:
            region.extend(body)
            return
        for block in (target, *filter(region.pending.__contains__, region.untested)):
            self.tested.setdefault(block, len(self.tested))
        region.untested = {}
        region.statements.append(_Guard(target, body.statements))
        region.add_pending(body)

    def _repeat(self, body: _Region, loop: Loop) -> _Region:
        repeat = _Repeat(body.statements, self._continuing.get(loop, deque()), loop.hint)
        exits = self._exits[loop]
        region = _Region(deque([repeat]), dict(exits), dict.fromkeys(exits))
        outer = loop.parent
        for target in list(region.pending):
            if outer and target not in outer.blocks:  # `break` leaves only one loop at a time
                self._append(region, target, self._edge(outer, target), outer)
        return region


class _Layout:
    """Turns the statements back into blocks, without recursion."""

    def __init__(self, function: Function, tested: dict[Block, int]) -> None:
        self.function = function
        self.tested = tested
        self.selector = Variable("next", "Function", I32)
        function.blocks = []
        self.build = Builder(function)
        # Statements, their first block, where they fall out to, their loop's header, their depth.
        self._todo: list[tuple[_Statements, Block, Block | None, Block | None, int]] = []

    def run(self, statements: _Statements) -> None:
        entry = self.build.block
        self._todo.append((statements, entry, None, None, 0))
        while self._todo:
            self._lay_out(*self._todo.pop())

        continues = {each.continue_target: each for each in self.function.blocks}
        reachable = set(reverse_postorder(entry))
        for block in self.function.blocks:
            if block not in reachable:
                block.instructions = [Instruction(Op.UNREACHABLE, VOID, [])]
                block.merge = block.continue_target = None
                if block in continues:
                    block.instructions = [Instruction(Op.JUMP, VOID, [], blocks=[continues[block]])]
        self.function.blocks = reverse_postorder(
            entry, lambda b: [*b.successors, *filter(None, (b.continue_target, b.merge))]
        )

    def _lay_out(
        self,
        statements: _Statements,
        first: Block,
        end: Block | None,
        loop: Block | None,
        depth: int,
    ) -> None:
        build = self.build
        build.block = first

        def nested(body: _Statements, end: Block, loop: Block | None = loop) -> Block:
            if depth == MAX_NESTING:
                message = f"control flow nests more than {MAX_NESTING} levels deep"
                raise compile_error(message, build.location, "nest fewer loops around a barrier")
            self._todo.append((body, build.new_block(), end, loop, depth + 1))
            return self._todo[-1][1]

        def choose(op: Op, selector: Value, detail: Detail, bodies: list[_Statements]) -> None:
            merge, starts = build.new_block(), {}
            for body in bodies:
                if id(body) not in starts:
                    starts[id(body)] = merge if self._is_empty(body) else nested(body, merge)
            targets = [starts[id(body)] for body in bodies]
            if all(target is merge for target in targets):
                build.jump(merge)
            else:
                build.block.merge = merge
                build.append(op, VOID, [selector], detail, targets)
            build.block = merge

        for statement in statements:
            match statement:
                case Block():
                    build.block.instructions += statement.instructions[:-1]
                    build.location = statement.terminator.location
                case Instruction():
                    build.append(statement.op, VOID, statement.operands)
                    return
                case _Goto(target, how):
                    if target in self.tested:
                        build.block.instructions.append(
                            write(self.selector, i32(self.tested[target]))
                        )
                    if loop and how != "fall":
                        end = loop.merge if how == "break" else loop.continue_target
                        break
                case _Choice(branch, arms):
                    build.location = branch.location
                    bodies = [arms[target] for target in branch.blocks]
                    choose(branch.op, branch.operands[0], branch.detail, bodies)
                case _Guard(target, body):
                    build.block.instructions.append(which := read(self.selector))
                    is_next = build.compare("eq", which, self.tested[target])
                    choose(Op.BRANCH, is_next, None, [body, deque()])
                case _Repeat(body, continuing, hint):
                    header, merge = build.new_block(), build.new_block()
                    build.jump(header)
                    build.block, header.merge, header.loop_hint = header, merge, hint
                    header.continue_target = nested(continuing, header, header)
                    build.jump(nested(body, header.continue_target, header))
                    build.block = merge
        if end:
            build.jump(end)
        else:
            build.append(Op.UNREACHABLE, VOID)

    def _is_empty(self, statements: _Statements) -> bool:
        return all(
            isinstance(each, _Goto) and each.how == "fall" and each.target not in self.tested
            for each in statements
        )
