"""Make a kernel's code run several work-items at once.

What is the same for all of them is kept once, and each other instruction is repeated in its place,
so all their loads come before any of their stores. Barriers and uniform branches stay single. At a
branch that may part them, they go on one after another, each in its own copy of the code up to the
join. Where they usually agree, as at `if (i < n)`, that is tested first, and they stay together.
"""

from __future__ import annotations

import itertools
from dataclasses import replace
from typing import NamedTuple

from clnb.interface.records import Size3
from clnb.ir.builder import Builder
from clnb.ir.graph import reverse_postorder
from clnb.ir.ops import Op
from clnb.ir.types import I32, vector
from clnb.ir.values import Block, Function, Instruction, Value, Variable, clone_blocks, i32
from clnb.passes.analysis.uniformity import Region, Uniformity, id_axis, is_private
from clnb.passes.legalize.demote import demote_phis, read, write


class Merge(NamedTuple):
    """Which work-items share an invocation."""

    invocations: Size3  # in a group
    factors: Size3
    # For each axis: neighbours, or else a stride apart, as neighbouring invocations then are.
    are_adjacent: tuple[bool, bool, bool]
    uniformity: Uniformity
    # For a varying branch: each of its targets that is worth reaching together.
    together: dict[Block, list[Block]]


def interleave(function: Function, merge: Merge) -> list[Block]:
    """The merged kernel's blocks, which have no phis. The function is spoilt."""
    return _Interleaver(function, merge).run()


class _Interleaver:
    def __init__(self, function: Function, merge: Merge) -> None:
        self._function, self._merge = function, merge
        self._regions, self._varying = merge.uniformity.regions, set(merge.uniformity.varying)
        self._places = list(itertools.product(*map(range, merge.factors)))
        # What stands for each value, for each work-item.
        self._values: list[dict[Value, Value]] = [{} for _ in self._places]
        self._build = Builder(Function(function.name))
        self._merged: dict[Block, Block] = {function.blocks[0]: self._build.block}

    def run(self) -> list[Block]:
        self._demote()
        private = {o: None for each in self._function.instructions() for o in each.operands}
        for variable in private:
            if isinstance(variable, Variable) and variable in self._varying:
                for values in self._values:
                    values[variable] = replace(variable)
        order = reverse_postorder(self._function.blocks[0], self._merged_successors)
        self._merged |= {block: self._build.new_block() for block in order[1:]}
        for block in order:
            self._build.block = self._merged[block]
            for instruction in block.instructions[:-1]:
                self._repeat(instruction)
            self._end(block)
        return self._build.function.blocks

    def _merged_successors(self, block: Block) -> list[Block]:
        if block not in self._regions:
            return list(block.successors)
        return [*self._merge.together.get(block, ()), self._regions[block].join]

    def _demote(self) -> None:
        """Whatever passes between a region's copies and the merged code goes through variables."""
        phis = [phi for block in self._function.blocks for phi in block.phis]
        demote_phis(self._function)
        self._varying.update(phi.operands[0] for phi in phis if phi in self._varying)
        variables: dict[Value, Variable] = {
            each: Variable("", "Function", each.type) for each in self._merge.uniformity.carried
        }
        self._varying.update(variables.values())
        for block in self._function.blocks:
            old, block.instructions, own = block.instructions, [], set(block.instructions)
            for instruction in old:
                for index, operand in enumerate(instruction.operands):
                    if operand in variables and operand not in own:
                        block.instructions.append(read(variables[operand]))
                        instruction.operands[index] = block.instructions[-1]
                block.instructions.append(instruction)
                if instruction in variables:
                    block.instructions.append(write(variables[instruction], instruction))
        for each in self._function.instructions():
            if each.operands and is_private(each.operands[0]) and each.operands[0] in self._varying:
                self._varying.add(each)

    def _repeat(self, instruction: Instruction) -> None:
        build = self._build
        build.location = instruction.location
        result = None
        for values, place in zip(self._values, self._places, strict=True):
            if result is None or instruction in self._varying:
                operands = [values.get(each, each) for each in instruction.operands]
                result = build.append(
                    instruction.op, instruction.type, operands, instruction.detail
                )
            values[instruction] = result
            if (axis := id_axis(instruction)) is not None:
                values[instruction] = self._own_id(result, axis, place[axis])

    def _own_id(self, invocation_id: Instruction, axis: int, place: int) -> Value:
        build, merge = self._build, self._merge
        factor, stride = merge.factors[axis], merge.invocations[axis]
        if factor == 1 or merge.are_adjacent[axis]:
            return build.add(build.mul(invocation_id, factor), place)
        first: Value = invocation_id
        variable = invocation_id.operands[0]
        if isinstance(variable, Variable) and variable.built_in == "GlobalInvocationId":
            groups = Variable("WorkgroupId", "Input", vector(I32, 3), built_in="WorkgroupId")
            group = build.emit(Op.READ, I32, (groups, i32(axis)))
            first = build.add(first, build.mul(group, (factor - 1) * stride))
        return build.add(first, place * stride)

    def _end(self, block: Block) -> None:
        build, last = self._build, block.terminator
        build.location = last.location
        if block not in self._regions:
            operands = [self._values[0].get(each, each) for each in last.operands]
            targets = [self._merged[each] for each in last.blocks]
            build.append(last.op, last.type, operands, last.detail, targets)
            return
        for target in self._merge.together.get(block, ()):
            tests = [values[last.operands[0]] for values in self._values]
            tests = tests if target is last.blocks[0] else list(map(build.invert, tests))
            otherwise = build.new_block()
            build.branch(build.all_of(tests), self._merged[target], otherwise)
            build.block = otherwise
        region = self._regions[block]
        for values in self._values:
            self._run_apart(last, region, dict(values))
        build.jump(self._merged[region.join])

    def _run_apart(self, branch: Instruction, region: Region, values: dict[Value, Value]) -> None:
        """One work-item takes the branch, and goes on alone up to the join."""
        build = self._build
        selector, after = values[branch.operands[0]], build.new_block()
        copies = clone_blocks(region.blocks, values)
        build.function.blocks += copies.values()
        for copy in copies.values():
            last = copy.terminator
            last.blocks = [after if each is region.join else each for each in last.blocks]
        targets = [copies.get(each, after) for each in branch.blocks]
        build.append(branch.op, branch.type, [selector], branch.detail, targets)
        build.block = after
