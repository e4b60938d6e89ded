"""The walk that most passes share: visit each instruction, and build what replaces it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from clnb.ir.builder import Builder
from clnb.ir.graph import reverse_postorder
from clnb.ir.ops import Op
from clnb.ir.values import Block, Function, Instruction, Value


class Removed(Value):
    """Stands for an instruction that needs no value in its place."""


REMOVED = Removed()


class Rewriter:
    """Definitions are visited before their uses, except uses by phis.

    `visit` sees an instruction whose operands are already replaced. It returns None to keep
    it, or the value that replaces it. It may build control flow of its own.
    """

    def __init__(self, function: Function) -> None:
        self.function = function
        self.build = Builder(function, function.blocks[0])
        self.replacements: dict[Value, Value] = {}
        self._last_part: dict[Block, Block] = {}

    def visit(self, instruction: Instruction) -> Value | None:
        raise NotImplementedError

    def start(self) -> None:
        """Build what must come first in the function."""

    def finish(self) -> None:
        """Fill in new phis, whose operands did not exist when they were made."""

    def run(self) -> None:
        build, replacements, visit = self.build, self.replacements, self.visit
        blocks = reverse_postorder(self.function.blocks[0])
        for block in blocks:
            old, block.instructions = block.instructions, []
            build.block = block
            if block is blocks[0]:
                self.start()
            for instruction in old:
                if replacements and instruction.op is not Op.PHI:
                    instruction.operands = [replacements.get(o, o) for o in instruction.operands]
                build.location = instruction.location
                result = visit(instruction)
                if result is None:
                    build.block.instructions.append(instruction)
                else:
                    replacements[instruction] = result
            self._last_part[block] = build.block
        self.finish()
        for block in blocks:
            for phi in block.phis:
                phi.operands = [replacements.get(each, each) for each in phi.operands]
                phi.blocks = [self._last_part.get(each, each) for each in phi.blocks]

    @contextmanager
    def at_end_of(self, block: Block) -> Iterator[None]:
        """In `finish`: build just before the terminator that `block` had."""
        self.build.block = last = self._last_part[block]
        terminator = last.instructions.pop()
        yield
        last.instructions.append(terminator)


def rewrite(function: Function, visit: Callable[[Instruction, Builder], Value | None]) -> None:
    """Run a pass that keeps no state of its own."""

    class Stateless(Rewriter):
        def visit(self, instruction: Instruction) -> Value | None:
            return visit(instruction, self.build)

    Stateless(function).run()


def rewrite_where(
    function: Function,
    is_wanted: Callable[[Instruction], bool],
    visit: Callable[[Instruction, Builder], Value | None],
) -> None:
    """Visit only the wanted instructions. A function that has none is spared the walk."""
    if any(map(is_wanted, function.instructions())):
        rewrite(function, lambda each, build: visit(each, build) if is_wanted(each) else None)
