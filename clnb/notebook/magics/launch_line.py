"""Read the launch that follows `%cltime`, `%cldebug` or `%clprofile`."""

from __future__ import annotations

import ast
import sys
import traceback
from typing import Any, NamedTuple

from clnb.errors import ArgumentError, KernelFault
from clnb.kernel import Kernel

_COLLECTOR = "lambda *args, **named: (args, named)"
_LAUNCH_KEYWORDS = ("global_size", "local_size", "global_offset", "check")


class Call(NamedTuple):
    """A launch that has not been made."""

    kernel: Kernel
    args: tuple[Any, ...]
    named: dict[str, Any]


def read_call(magic: str, line: str, variables: dict[str, Any]) -> Call:
    usage = f"{magic} takes a launch, as in {magic} saxpy(y, x, 2.0)"

    def evaluate(node: ast.expr) -> Any:
        try:
            return eval(compile(ast.Expression(node), magic, "eval"), variables)
        except NameError as error:
            raise ArgumentError(f"{magic}: {error}.") from None

    try:
        call = ast.parse(line.strip().removesuffix(";"), mode="eval").body
    except SyntaxError as error:
        raise ArgumentError(f"{usage}; '{line}' is not one: {error.msg}.") from None
    if not isinstance(call, ast.Call):
        raise ArgumentError(f"{usage}; '{line}' is not a call.")
    kernel = evaluate(call.func)
    if not isinstance(kernel, Kernel):
        name = ast.unparse(call.func)
        raise ArgumentError(f"{usage}; '{name}' is a {type(kernel).__name__}, not a kernel.")
    call.func = ast.parse(_COLLECTOR, mode="eval").body
    return Call(kernel, *evaluate(call))


def faulted_call() -> Call:
    """The launch that raised the last error. Its traceback still holds the arguments."""
    fault = getattr(sys, "last_value", None)
    if isinstance(fault, KernelFault):
        for frame, _ in traceback.walk_tb(fault.__traceback__):
            if frame.f_code is Kernel.__call__.__code__:
                given = frame.f_locals
                named = {name: given[name] for name in _LAUNCH_KEYWORDS}
                return Call(given["self"], given["args"], {**given["named"], **named})
    raise ArgumentError(
        "%cldebug alone repeats the launch that has just raised a fault, and there is none. Give "
        "it one, as in %cldebug saxpy(y, x, 2.0)."
    )
