"""The comparisons that are known to hold where a condition is true, or false."""

from __future__ import annotations

from clnb.ir.ops import Op
from clnb.ir.values import Block, Constant, Instruction, Value

Comparison = tuple[Value, str, Value]  # with LLVM's predicate

_NEGATED = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "gt": "le", "le": "gt"}
_SWAPPED = {"eq": "eq", "ne": "ne", "lt": "gt", "gt": "lt", "le": "ge", "ge": "le"}
_MAX_PARTS = 32  # of one condition


def edge_conditions(source: Block, target: Block) -> list[Comparison]:
    branch = source.terminator
    if branch.op is not Op.BRANCH or branch.blocks[0] is branch.blocks[1]:
        return []
    return conditions(branch.operands[0], target is branch.blocks[0])


def conditions(whole: Value, is_true: bool) -> list[Comparison]:
    """Each comparison comes both ways round."""
    found, todo = [], [(whole, is_true)]
    for condition, holds in todo:
        if not isinstance(condition, Instruction) or len(todo) > _MAX_PARTS:
            continue
        operands = condition.operands
        if condition.op is Op.ICMP:
            sign, relation = condition.name[:-2], condition.name[-2:]
            relation = relation if holds else _NEGATED[relation]
            found.append((operands[0], sign + relation, operands[1]))
            found.append((operands[1], sign + _SWAPPED[relation], operands[0]))
        elif condition.op is (Op.AND if holds else Op.OR):
            todo += [(each, holds) for each in operands]
        elif condition.op is Op.XOR and isinstance(operands[1], Constant):
            todo.append((operands[0], holds != bool(operands[1].bits)))
        elif condition.op is Op.SELECT:  # how LLVM writes && and ||
            test, if_true, if_false = operands
            for is_taken, chosen, other in ((True, if_true, if_false), (False, if_false, if_true)):
                if isinstance(other, Constant) and other.bits != holds:
                    todo += [(test, is_taken), (chosen, holds)]
    return found
