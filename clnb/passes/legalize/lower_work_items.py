"""Answer work-item functions from built-in variables, push constants and known sizes."""

from __future__ import annotations

from clnb.interface.storage_classes import BUILT_IN_VARIABLES
from clnb.interface.variants import MAX_SMALL_RANGE
from clnb.ir.ops import Interval, Op, Query, SpecConstant
from clnb.ir.rewriter import Rewriter
from clnb.ir.types import I32, VOID, vector
from clnb.ir.values import Constant, Function, Instruction, Value, Variable, i32
from clnb.passes.context import Context

_PUSHED_AS = {
    "global_id": "region_offset",
    "group_id": "region_group_offset",
    "num_groups": "num_workgroups",
    "global_size": "global_size",
    "global_offset": "global_offset",
    "enqueued_local_size": "enqueued_local_size",
}
_SIZES = ("global_size", "local_size", "enqueued_local_size", "num_groups")
_OF_WHOLE_RANGE = ("global_id", "global_size", "global_offset", "group_id", "num_groups")
_PAST_EVERY_GROUP = 1 << 15  # drivers allow up to 2,048 work-items


def lower_work_items(function: Function, context: Context) -> None:
    """Afterwards there is no WORK_ITEM, and the extra work-items of a padded range return."""
    _WorkItems(function, context).run()


class _WorkItems(Rewriter):
    def __init__(self, function: Function, context: Context) -> None:
        super().__init__(function)
        self.context = context
        self._variables: dict[str, Variable] = {}

    def start(self) -> None:
        build, variant = self.build, self.context.variant
        if variant is None or not variant.padded or self.function in self.context.helpers:
            return
        inside = [
            build.compare(
                "ult",
                build.sub(self._answer("global_id", axis), self._answer("global_offset", axis)),
                self._answer("global_size", axis),
            )
            for axis in range(variant.work_dim)
            if variant.local_size[axis] > 1 or variant.may_regroup
        ]
        body, outside = build.new_block(), build.new_block()
        build.branch(build.all_of(inside), body, outside)
        build.block = outside
        build.append(Op.RETURN, VOID)
        build.block = body

    def visit(self, instruction: Instruction) -> Value | None:
        if instruction.op is not Op.WORK_ITEM:
            return None
        query = instruction.detail_as(Query)
        answer, bounds = self._answer(*query), self._bounds(*query)
        if isinstance(answer, Constant) or bounds is None:
            return answer
        return self.build.emit(Op.BOUNDED, I32, [answer], bounds)

    def _bounds(self, name: str, axis: int) -> Interval | None:
        variant, size = self.context.variant, self.context.local_size
        if name in _OF_WHOLE_RANGE:
            if variant and variant.has_large_ids:
                return None
            most = MAX_SMALL_RANGE
        else:
            most = size[axis] if size and name == "local_id" else _PAST_EVERY_GROUP
        if name in _SIZES:
            return Interval(1, most)
        return Interval(0, most - 1 if name.endswith("_id") else most)

    def _built_in(self, name: str, axis: int) -> Value:
        built_in = BUILT_IN_VARIABLES[name]
        indices = [] if "sub_group" in name else [i32(axis)]
        new = Variable(built_in, "Input", vector(I32, 3) if indices else I32, built_in=built_in)
        return self.build.emit(Op.READ, I32, (self._variables.setdefault(built_in, new), *indices))

    def _spec_constant(self, name: str, default: int) -> Value:
        return self.build.emit(
            Op.SPEC_CONSTANT, I32, (), SpecConstant(self.context.spec_ids[name], default)
        )

    def _is_pushed(self, name: str) -> bool:
        variant = self.context.variant
        if name not in _PUSHED_AS:
            return False
        if variant is None:
            return (_PUSHED_AS[name], None) in self.context.push_constants
        is_rounded = variant.padded or variant.may_regroup
        return variant.shifted or (is_rounded and name == "global_size")

    def _over_all_axes(self, name: str) -> Value:
        """These come whole from the front end, so that they count as no use of a dimension."""
        is_id = name == "local_linear_id"
        total: Value = i32(not is_id)
        for axis in (2, 1, 0):
            total = self.build.mul(total, self._answer("local_size", axis))
            if is_id:
                total = self.build.add(total, self._answer("local_id", axis))
        return total

    def _answer(self, name: str, axis: int) -> Value:
        build, context, variant = self.build, self.context, self.context.variant
        if name == "work_dim":
            return i32(variant.work_dim) if variant else self._spec_constant(name, 3)
        if name in ("local_linear_id", "local_linear_size"):
            return self._over_all_axes(name)
        if variant and axis >= variant.work_dim:
            return i32(name in _SIZES)
        if variant and name == "enqueued_local_size":
            return i32(variant.enqueued_local_size[axis])
        if self._is_pushed(name):
            pushed = context.pushed(build, _PUSHED_AS[name], axis)
            return build.add(self._built_in(name, axis), pushed) if name.endswith("_id") else pushed
        size = context.local_size
        match name:
            case "local_size" | "enqueued_local_size":
                spec_name = f"workgroup_size_{'xyz'[axis]}"
                return i32(size[axis]) if size else self._spec_constant(spec_name, 1)
            case "global_size":
                return build.mul(self._built_in(name, axis), self._answer("local_size", axis))
            case "global_offset":
                spec_name = f"global_offset_{'xyz'[axis]}"
                has_offset = not variant and spec_name in context.spec_ids
                return self._spec_constant(spec_name, 0) if has_offset else i32(0)
            case "global_id":
                return build.add(self._built_in(name, axis), self._answer("global_offset", axis))
            case "local_id" if size and size[axis] == 1:
                return i32(0)
        return self._built_in(name, axis)
