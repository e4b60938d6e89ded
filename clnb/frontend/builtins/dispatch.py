"""Send a call to its lowering, or to the library."""

from __future__ import annotations

import re
from functools import lru_cache

from clnb.errors import CompileError, compile_error

# Each of these modules adds its lowerings to the table.
from clnb.frontend.builtins import (  # noqa: F401
    atomics,
    collectives,
    conversions,
    hardware,
    images,
    intrinsics,
    printf,
    relational,
    transfers,
    work_items,
)
from clnb.frontend.builtins.call import LOWERINGS, Call, Lowering
from clnb.frontend.builtins.library_calls import call_library
from clnb.ir.values import Value

_REFUSED = {
    r".*pipe.*": "pipes are not supported",
    r".*enqueue_(kernel|marker).*|get_default_queue|ndrange_.D|.*_event(_\w+)?|__get_kernel_.*": (
        "device-side enqueue is not supported"
    ),
}


@lru_cache(4096)
def _find(name: str) -> tuple[Lowering, tuple[str | None, ...]]:
    for pattern, lowering in LOWERINGS:
        if match := pattern.fullmatch(name):
            return lowering, match.groups()
    return call_library, (name.removeprefix("__clnb_"),)


def lower_call(call: Call) -> list[Value]:
    lowering, groups = _find(call.name)
    try:
        values = lowering(call, *groups) or []
    except (LookupError, ValueError):  # no overload takes these arguments
        raise _undefined(call) from None
    if tuple(value.type for value in values) != call.result.scalars:
        raise _undefined(call)
    return values


def _undefined(call: Call) -> CompileError:
    for pattern, message in _REFUSED.items():
        if re.fullmatch(pattern, call.name):
            return compile_error(message)
    if call.name.startswith("llvm."):
        return compile_error(f"the intrinsic '{call.name}' is not supported")
    if call.name == call.symbol:
        hint = "give it a body in this source, or in a file that it includes"
        return compile_error(f"the function '{call.name}' is declared but never defined", hint=hint)
    signature = f"{call.name}({', '.join(map(str, call.parameters))})"
    return compile_error(f"'{signature}' is neither defined here nor a built-in that clnb has")
