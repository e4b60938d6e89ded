"""Give doubles the denormals that OpenCL requires, on a device that flushes them."""

from __future__ import annotations

from functools import cache

from clnb.ir.ops import TERMINATORS, GroupOperation, Op
from clnb.ir.rewriter import Rewriter
from clnb.ir.types import F32, F64, Type
from clnb.ir.values import Constant, Function, Instruction, Value, float_constant, float_value, i32
from clnb.passes.context import Library
from clnb.passes.legalize.double_runs import Run, Step, is_extreme

# The rest of the library knows where its own arithmetic meets a denormal, which is far cheaper.
_PLAIN_FORMULAS = frozenset(
    {"dot", "cross", "length", "distance", "normalize", "mix", "smoothstep", "mad"}
    | {"fdim", "fract", "modf", "degrees", "radians", "rsqrt"}
)
_SLOW_PATH_PREFIX = "gradual_"
_ONE, _MINUS_ONE, _MINUS_ZERO = (float_constant(F64, each) for each in (1.0, -1.0, -0.0))
# A sub-group computes with numbers this much larger, which makes every denormal normal.
_SUB_GROUP_EXPONENT = 64


def keep_denormals(function: Function, library: Library, fused_fma: bool) -> None:
    """Afterwards its doubles underflow gradually, as do those of the library that it calls.

    Arithmetic stays as it is, with a test after each run of it and a slow path behind the
    test. Comparisons, rounding and conversions get a few operations on the bits.
    """
    if _uses_doubles(function):
        _Denormals(function, library, fused_fma).run()


@cache
def _rewritten_in_library(function: Function, library: Library, fused_fma: bool) -> Function:
    if function.name.startswith(_SLOW_PATH_PREFIX) or not _uses_doubles(function):
        return function
    copy = function.copy()
    keep_denormals(copy, library, fused_fma)
    return copy


def _uses_doubles(function: Function) -> bool:
    return any(v.type is F64 for each in function.instructions() for v in (each, *each.operands))


def _is_clear_of_stand_ins(value: Value) -> bool:
    """Whether it is a constant with which a denormal and its stand-in compare alike."""
    return isinstance(value, Constant) and not 0 < abs(float_value(value)) <= 2.0**-1021


class _Denormals(Rewriter):
    def __init__(self, function: Function, library: Library, fused_fma: bool) -> None:
        super().__init__(function)
        self._library = library
        self._fused_fma = fused_fma
        self._guards_arithmetic = not function.is_library or function.name in _PLAIN_FORMULAS
        self._users = function.users()
        self._run = Run(self.build)

    def visit(self, instruction: Instruction) -> Value | None:
        # An extreme constant always takes the slow path, so it gets a run to itself.
        stands_alone = instruction.type is F64 and any(map(is_extreme, instruction.operands))
        if stands_alone or self._run.is_full:
            self._end_run(instruction)
        if self._guards_arithmetic and (steps := self._steps(instruction)):
            self._run.add(instruction, steps)
            self._run.is_full |= stands_alone
            return None
        # The test and the slow path are a branch, so they wait for the first use of a result.
        if instruction.op in TERMINATORS or self._run.feeds(instruction):
            self._end_run(instruction)
        if instruction.op is Op.CALL:
            if instruction.callee.is_library:
                instruction.detail = _rewritten_in_library(
                    instruction.callee, self._library, self._fused_fma
                )
        elif instruction.op is Op.FCONVERT:
            return self._convert(instruction.operands[0], instruction.type)
        elif instruction.operands and instruction.operands[0].type is F64:
            return self._other_operation(instruction)
        return None

    def _call(self, name: str, *operands: Value) -> Value:
        types = {F64: "double", F32: "float"}
        function = self._library(name, tuple(types.get(each.type, "int") for each in operands))
        return self.build.emit(Op.CALL, function.return_type, operands, function)

    # Arithmetic

    def _steps(self, instruction: Instruction) -> list[Step]:
        """The instruction as exact multiply-adds and divisions; none if it is no arithmetic."""
        if instruction.type is not F64:
            return []
        match instruction.op, instruction.operands:
            case Op.FADD, [a, b]:
                return [Step(instruction, (a, _ONE, b))]
            case Op.FSUB, [a, b]:
                return [Step(instruction, (b, _MINUS_ONE, a))]
            case Op.FMUL, [a, b]:
                return [Step(instruction, (a, b, _MINUS_ZERO))]
            case Op.FDIV, [a, b]:
                return [Step(instruction, (a, b))]
            case Op.FNEG, [a] if self._run.feeds(instruction):  # so as not to end the run
                return [Step(instruction, (a, _MINUS_ONE, _MINUS_ZERO))]
            case Op.GLSL, [a, b, c] if instruction.detail == "Fma":
                if self._fused_fma:
                    return [Step(instruction, (a, b, c))]
                product = Instruction(Op.FMUL, F64, [a, b])
                return [Step(product, (a, b, _MINUS_ZERO)), Step(instruction, (product, _ONE, c))]
            case Op.CALL, [a, b, c] if (
                instruction.callee.is_library and instruction.callee.name == "fma"
            ):
                return [Step(instruction, (a, b, c))]
        return []

    def _end_run(self, following: Instruction) -> None:
        if self._run.steps:
            fma = self._library("gradual_fma", ("double",) * 3)
            divide = self._library("gradual_divide", ("double",) * 2)
            results = self._run.finish(self._users, fma, divide)
            self.replacements.update(results)
            following.operands = [results.get(each, each) for each in following.operands]
            self._run = Run(self.build)

    # The rest

    def _convert(self, value: Value, type: Type) -> Value | None:
        name = {(F32, F64): "gradual_widen", (F64, F32): "gradual_narrow"}.get((value.type, type))
        return self._call(name, value) if name and self._guards_arithmetic else None

    def _other_operation(self, instruction: Instruction) -> Value | None:
        build, operands = self.build, instruction.operands
        match instruction.op, instruction.detail:
            case Op.FCMP, str(predicate) if predicate not in ("ord", "uno"):
                return self._compare(predicate, *operands)
            case Op.GLSL, "Floor" | "Ceil":
                return build.glsl(instruction.name, self._call("gradual_stand_in", *operands))
            case Op.GLSL, "InverseSqrt" if self._guards_arithmetic:
                return self._call("gradual_inverse_sqrt", *operands)
            case Op.GLSL, "NMin" | "NMax":
                a, b = operands
                b_wins = self._compare("olt" if instruction.detail == "NMin" else "ogt", b, a)
                return build.select(build.bit_or(b_wins, build.compare_floats("uno", a, a)), b, a)
            case Op.SUBGROUP, GroupOperation(name="FAdd" | "FMin" | "FMax"):
                return self._across_sub_group(instruction)
        return None

    def _compare(self, predicate: str, a: Value, b: Value) -> Value:
        """Flushing upsets no comparison with a large constant. But a driver turns a selection
        by one into a minimum, which flushes, so only the library may leave those alone.
        """
        build = self.build
        constant = next(filter(_is_clear_of_stand_ins, (a, b)), None)
        if not isinstance(constant, Constant):
            a, b = build.unpack(self._call("gradual_stand_ins", a, b))
        elif self._guards_arithmetic or float_value(constant) == 0:
            a, b = (v if v is constant else self._call("gradual_stand_in", v) for v in (a, b))
        return build.compare_floats(predicate, a, b)

    def _across_sub_group(self, instruction: Instruction) -> Value:
        """Scaling changes no sum or order, unless it overflows; and then denormals are lost."""
        build, (value,) = self.build, instruction.operands
        scaled = self._call("ldexp", value, i32(_SUB_GROUP_EXPONENT))
        plain, scaled = (
            build.emit(Op.SUBGROUP, F64, (each,), instruction.detail) for each in (value, scaled)
        )
        infinity = float_constant(F64, float("inf"))
        is_finite = build.compare_floats("olt", build.glsl("FAbs", scaled), infinity)
        return build.select(
            is_finite, self._call("ldexp", scaled, i32(-_SUB_GROUP_EXPONENT)), plain
        )
