"""cl_khr_integer_dot_product: sums of the products of four pairs of bytes."""

from __future__ import annotations

from collections.abc import Sequence

from clnb.frontend.builtins.entry import BuiltIn
from clnb.frontend.builtins.library_calls import call_library
from clnb.frontend.importer.call import Call, NoSuchOverload
from clnb.ir.ops import Op
from clnb.ir.types import I8, I32
from clnb.ir.values import Value


def _of_words(call: Call, signs: str, words: Sequence[Value]) -> list[Value]:
    left, right = words
    if signs == "us":  # SPIR-V has only the other order
        signs, left, right = "su", right, left
    addend = call.args[2] if "acc_sat" in call.name and len(call.args) > 2 else []
    return [call.build.emit(Op.PACKED_DOT, I32, (left, right, *addend), signs)]


def _packed(call: Call, signs: str) -> list[Value]:
    return _of_words(call, signs, (call.scalar(0), call.scalar(1)))


def _of_vectors(call: Call, name: str) -> list[Value]:
    if call.scalar(0).type.is_float:
        return call_library(call, name)
    if any(each.scalars != (I8,) * 4 for each in call.types[:2]):
        raise NoSuchOverload
    signs = "".join("s" if each.is_signed else "u" for each in call.parameters[:2])
    return _of_words(call, signs, [call.build.reinterpret(v, [I32])[0] for v in call.args[:2]])


BUILT_INS = (
    BuiltIn("dot_(?:acc_sat_)?4x8packed_([su]{2})_u?int", "iii?>i", _packed),
    BuiltIn("(dot(?:_acc_sat)?)", "aai?>n", _of_vectors),
)
