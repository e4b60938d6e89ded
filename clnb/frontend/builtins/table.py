"""The table of built-ins. A name that it lacks is looked for in the library."""

from __future__ import annotations

import re
from functools import cache, lru_cache

from clnb.errors import CompileError, compile_error
from clnb.frontend.builtins import (
    atomics,
    collectives,
    conversions,
    dot_products,
    hardware,
    images,
    intrinsics,
    library_calls,
    marks,
    other_spellings,
    printf,
    relational,
    transfers,
    work_items,
)
from clnb.frontend.builtins.entry import BuiltIn
from clnb.frontend.importer.call import Call, NoSuchOverload
from clnb.frontend.llvm.llvm_types import LlvmType
from clnb.frontend.llvm.mangling import MangledType, demangle
from clnb.ir.ops import Stage
from clnb.ir.types import BOOL, POINTER
from clnb.ir.values import Value
from clnb.ir.verifier import find_broken_rule

BUILT_INS = (
    *work_items.BUILT_INS,
    *intrinsics.BUILT_INS,
    *marks.BUILT_INS,
    *atomics.BUILT_INS,
    *collectives.BUILT_INS,
    *conversions.BUILT_INS,
    *dot_products.BUILT_INS,
    *hardware.BUILT_INS,
    *images.BUILT_INS,
    *other_spellings.BUILT_INS,
    *printf.BUILT_INS,
    *relational.BUILT_INS,
    *transfers.BUILT_INS,
    *library_calls.BUILT_INS,
)

_WILDCARDS = str.maketrans({"n": "if", "N": "IF", "a": "ifIF"})
_REFUSED = {
    r"__spirv_BuiltIn\w+": "the built-in variable '{name}' is not supported",
    r".*pipe.*": "pipes are not supported",
    r".*enqueue_(kernel|marker).*|get_default_queue|ndrange_.D|.*_event(_\w+)?|__get_kernel_.*": (
        "device-side enqueue is not supported"
    ),
}


def lower_call(call: Call) -> list[Value]:
    """LLVM checks a call against its declaration alone, and IR may declare a built-in wrongly."""
    block, blocks = call.build.block, call.build.function.blocks
    known_instructions, known_blocks = len(block.instructions), len(blocks)
    if _tells_types(call) and not all(map(MangledType.fits, call.parameters, call.types)):
        raise _wrongly_declared(call)
    own = other_spellings.in_opencl_spelling(call) if all(call.args) else call
    built_in, groups = _find(own.name)
    signature = f"{''.join(map(_letter, own.types))}>{_letter(own.result)}"
    if not all(call.args) or not _compiled(built_in.signature).fullmatch(signature):
        raise _wrongly_declared(call) if _tells_types(call) else _undefined(call)
    try:
        values = built_in.lower(own, *groups) or []
    except NoSuchOverload:
        raise _undefined(call) from None
    if tuple(value.type for value in values) != call.result.scalars:
        raise _undefined(call)
    added = block.instructions[known_instructions:]
    added += [each for new in blocks[known_blocks:] for each in new.instructions]
    if any(find_broken_rule(each, Stage.IMPORTED) for each in added):
        raise _wrongly_declared(call)
    return values


def _tells_types(call: Call) -> bool:
    return demangle(call.symbol)[1] is not None


@lru_cache(4096)
def _find(name: str) -> tuple[BuiltIn, tuple[str | None, ...]]:
    return next(
        (each, match.groups()) for each in BUILT_INS if (match := re.fullmatch(each.name, name))
    )


@cache
def _compiled(signature: str) -> re.Pattern[str]:
    def expand(letters: re.Match[str]) -> str:
        return f"[{letters[0].strip('[]').translate(_WILDCARDS)}]"

    return re.compile(re.sub(r"\[\w+\]|[a-zA-Z]", expand, signature))


def _letter(type: LlvmType) -> str:
    if type.kind == "scalar" and type.scalar in (POINTER, BOOL):
        return "p" if type.scalar is POINTER else "b"
    if type.kind not in ("scalar", "vector") or type.scalar in (POINTER, BOOL):
        return "v" if type.kind == "void" else "x"
    letter = "i" if type.scalar.is_int else "f"
    return letter.upper() if type.kind == "vector" else letter


def _wrongly_declared(call: Call) -> CompileError:
    return compile_error(f"'{call.name}' is declared with types that it does not have")


def _undefined(call: Call) -> CompileError:
    for pattern, message in _REFUSED.items():
        if re.fullmatch(pattern, call.name):
            return compile_error(message.format(name=call.name))
    if call.name.startswith("llvm."):
        return compile_error(f"the intrinsic '{call.name}' is not supported")
    if not _tells_types(call):
        hint = "give it a body in this source, or in a file that it includes"
        return compile_error(f"the function '{call.name}' is declared but never defined", hint=hint)
    signature = f"{call.name}({', '.join(map(str, call.parameters))})"
    return compile_error(f"'{signature}' is neither defined here nor a built-in that clnb has")
