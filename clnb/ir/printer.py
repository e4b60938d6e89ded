"""IR as text. The same function always prints the same."""

from __future__ import annotations

from clnb.interface.checks import Site
from clnb.interface.marks import Mark
from clnb.ir.ops import Access, Atomic, Cases, Fence
from clnb.ir.types import POINTER, VOID
from clnb.ir.values import Constant, Function, Instruction, Root, Value, Variable, float_value


def _describe(detail: object) -> str:
    if isinstance(detail, Function):
        return detail.name
    if isinstance(detail, Access | Atomic | Fence):
        fields = (
            (name.removeprefix("is_"), value) for name, value in detail._asdict().items() if value
        )
        return ", ".join(name if value is True else f"{name} {value}" for name, value in fields)
    if isinstance(detail, Cases):
        return _describe(detail.values)
    if isinstance(detail, Site):
        return detail.kind
    if isinstance(detail, Mark):
        return f"{detail.kind.value} {detail.variable.name if detail.variable else detail.name}"
    return ", ".join(map(str, detail)) if isinstance(detail, tuple) else str(detail)


def format_function(function: Function) -> str:
    labels = {block: f"b{index}" for index, block in enumerate(function.blocks)}
    results = [*function.parameters, *(i for i in function.instructions() if i.type is not VOID)]
    names: dict[Value, str] = {value: f"%{index}" for index, value in enumerate(results)}

    def name(value: Value) -> str:
        if isinstance(value, Root | Variable):
            return f"@{value.name}"
        if not isinstance(value, Constant):
            return names.get(value, "%undefined")
        if value.type is POINTER:
            return "null"
        if value.type.is_float:
            return repr(float_value(value))
        return str(value.signed) if value.type.bits > 1 else str(bool(value.bits)).lower()

    def line(instruction: Instruction) -> str:
        words = [instruction.op.name.lower()]
        if instruction.type is not VOID:
            words = [names[instruction], "=", *words, str(instruction.type)]
        detail = instruction.detail
        if detail is not None and detail is not False:
            words.append(f"[{_describe(detail)}]")
        targets = (labels.get(block, "b?") for block in instruction.blocks)
        words.append(", ".join([*map(name, instruction.operands), *targets]))
        return "  " + " ".join(words).rstrip()

    parameters = ", ".join(f"{each.type} {names[each]}" for each in function.parameters)
    lines = [f"function {function.return_type} {function.name}({parameters})"]
    for block in function.blocks:
        roles = {"merge": block.merge, "continue": block.continue_target}
        notes = "".join(f" {role} {labels[other]}" for role, other in roles.items() if other)
        lines += [f"{labels[block]}:{notes}", *map(line, block.instructions)]
    return "\n".join(lines) + "\n"
