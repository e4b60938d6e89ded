"""Read the launch that follows `%cltime`, and time it."""

from __future__ import annotations

import ast
from typing import Any

from clnb.errors import ArgumentError
from clnb.kernel import Kernel
from clnb.runtime.timing import Benchmark

_USAGE = "%cltime takes a launch, as in %cltime saxpy(y, x, 2.0)"
_COLLECTOR = "lambda *args, **named: (args, named)"


def time_call(line: str, variables: dict[str, Any]) -> Benchmark:
    try:
        call = ast.parse(line.strip(), mode="eval").body
    except SyntaxError as error:
        raise ArgumentError(f"{_USAGE}; '{line}' is not one: {error.msg}.") from None
    if not isinstance(call, ast.Call):
        raise ArgumentError(f"{_USAGE}; '{line}' is not a call.")
    kernel = _evaluate(call.func, variables)
    if not isinstance(kernel, Kernel):
        name = ast.unparse(call.func)
        raise ArgumentError(f"{_USAGE}; '{name}' is a {type(kernel).__name__}, not a kernel.")
    call.func = ast.parse(_COLLECTOR, mode="eval").body
    args, named = _evaluate(call, variables)
    return kernel.benchmark(*args, **named)


def _evaluate(node: ast.expr, variables: dict[str, Any]) -> Any:
    try:
        return eval(compile(ast.Expression(node), "%cltime", "eval"), variables)
    except NameError as error:
        raise ArgumentError(f"%cltime: {error}.") from None
