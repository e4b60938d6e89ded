"""Float atomics: the device's own instruction where it has one, and otherwise a loop.

Up to here every atomic works on integers, and so on a float's bits.
"""

from __future__ import annotations

from collections.abc import Sequence

from clnb.ir.builder import Builder
from clnb.ir.ops import Atomic, Op
from clnb.ir.types import F64, VOID, float_type
from clnb.ir.values import FALSE, Constant, Root, Value, float_constant
from clnb.passes.analysis.accesses import Use
from clnb.passes.analysis.offsets import Offset
from clnb.passes.context import Context
from clnb.passes.memory.storage import Storage
from clnb.target import Target

_FEATURE_ENDS = {"fadd": "Add", "fmin": "MinMax", "fmax": "MinMax"}
_MOVES = ("load", "store", "exchange")  # a device that adds floats atomically does these too


def _has_instruction(target: Target, memory: str, use: Use) -> bool:
    end = _FEATURE_ENDS.get(use.operation)
    return f"shader{memory}Float{use.type.bits}Atomic{end}" in target.instructions


def _on_floats(use: Use) -> Use:
    return use._replace(type=float_type(use.type.bits))


def with_float_atomics(root: Root, uses: Sequence[Use], target: Target) -> Sequence[Use]:
    """A local array has one type, so either all its atomics are on floats, or none is."""
    atomics = [use for use in uses if use.op is Op.ATOMIC]
    computing = [use for use in atomics if use.operation not in _MOVES]
    is_float = (
        root.address_space == "local"
        and any(use.operation == "fadd" for use in computing)
        and all(_has_instruction(target, "Shared", use) for use in computing)
        # Part of an element is stored with integer atomics.
        and all(use.element.size >= atomics[0].type.size for use in uses if use.op is not Op.LOAD)
    )
    return [_on_floats(use) if is_float and use.op is Op.ATOMIC else use for use in uses]


def build_atomic(
    build: Builder,
    context: Context,
    root: Root,
    storage: Storage,
    offset: Offset,
    use: Use,
    operands: Sequence[Value],
    atomic: Atomic,
) -> Value:
    """Any atomic, on integers or not. It gives the old bits."""
    if root.address_space == "local":
        is_native = storage.cell(use).is_float
    else:
        is_buffer = root.address_space == "global"
        is_native = is_buffer and _has_instruction(context.target, "Buffer", use)
    if is_native:
        floats = [build.bitcast(each, _on_floats(use).type) for each in operands]
        old = storage.atomic(build, offset, _on_floats(use), floats, atomic)
        return old if old.type is VOID else build.as_int(old)
    if atomic.operation not in _FEATURE_ENDS:
        return storage.atomic(build, offset, use, operands, atomic)

    def attempt(expected: Value, _: Value) -> list[Value]:
        new = _updated(build, context, atomic.operation, expected, *operands)
        exchange = atomic._replace(operation="compare_exchange")
        found = storage.atomic(build, offset, use, (new, expected), exchange)
        return [found, build.compare("eq", found, expected)]

    first = storage.atomic(build, offset, use, (), Atomic("load"))
    return build.loop([first, FALSE], lambda _, is_done: build.invert(is_done), attempt)[0]


def _updated(build: Builder, context: Context, operation: str, old: Value, new: Value) -> Value:
    """From bits to bits."""
    type = float_type(old.type.bits)
    if operation != "fadd":
        return _extreme(build, operation, old, new)
    left, right = build.bitcast(old, type), build.bitcast(new, type)
    if type is F64 and context.target.flushes_doubles:
        fma = context.library("gradual_fma", ("double",) * 3)
        return build.as_int(build.emit(Op.CALL, F64, (left, float_constant(F64, 1), right), fma))
    return build.as_int(build.emit(Op.FADD, type, (left, right), False))


def _extreme(build: Builder, operation: str, old: Value, new: Value) -> Value:
    """In integers, which no device flushes. A number wins over a NaN."""
    bits = old.type.bits
    magnitude = Constant(old.type, old.type.mask >> 1)
    infinity = float_constant(float_type(bits), float("inf")).bits

    def rank(value: Value) -> Value:
        flipped = build.bit_and(build.binary(Op.ASHR, value, bits - 1), magnitude)
        return build.binary(Op.XOR, value, flipped)

    def is_nan(value: Value) -> Value:
        return build.compare("ugt", build.bit_and(value, magnitude), infinity)

    is_better = build.compare("slt" if operation == "fmin" else "sgt", rank(new), rank(old))
    wins = build.bit_and(build.bit_or(is_better, is_nan(old)), build.invert(is_nan(new)))
    return build.select(wins, new, old)
