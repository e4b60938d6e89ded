"""Make a kernel from its parameters and the statements for one element."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from clnb.errors import ArgumentError
from clnb.kernel import Kernel
from clnb.program import compile
from clnb.runtime.devices import Device

_ADDRESS_SPACE = re.compile(r"\b(__)?(global|constant|local)\b")
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_PARAMETER = re.compile(r"(?:\([^()]*\)|[^,])+")  # a comma in parentheses does not end one


def elementwise(
    parameters: str,
    operation: str,
    name: str = "elementwise",
    *,
    preamble: str = "",
    options: str | Sequence[str] = "",
    defines: Mapping[str, Any] | None = None,
    check: bool | str | None = None,
    device: Device | int | str | None = None,
) -> Kernel:
    """A kernel that runs `operation` once for each element, whose index is the `long` named `i`.

        axpy = clnb.elementwise("float* y, const float* x, float a", "y[i] += a * x[i]")

    Pointers are global unless they say otherwise. `preamble` goes before the kernel, for helper
    functions and types. The other keywords are those of `clnb.compile`.
    """
    texts = {"parameters": parameters, "operation": operation, "preamble": preamble, "name": name}
    for parameter, text in texts.items():
        if not isinstance(text, str):
            message = f"{parameter} takes text; it got a {type(text).__name__}."
            raise ArgumentError(message, parameter)
    if not name.isidentifier():
        raise ArgumentError(f"{name!r} cannot be a kernel's name.", "name")
    listed = _PARAMETER.findall(_COMMENT.sub(" ", parameters).strip())
    declarations = ", ".join(map(_declaration, listed))
    lines = [
        *([preamble.rstrip()] if preamble else []),
        f"kernel void {name}({declarations}) {{",
        "    const long i = get_global_id(0);",
        f"    {_terminated(operation.strip())}",
        "}\n",
    ]
    return compile("\n".join(lines), options, defines=defines, check=check, device=device)[name]


def _declaration(parameter: str) -> str:
    is_pointer = "*" in parameter or "[" in parameter
    space = "global " if is_pointer and not _ADDRESS_SPACE.search(parameter) else ""
    return space + parameter.strip()


def _terminated(statements: str) -> str:
    if "//" in statements.rpartition("\n")[2]:
        return f"{statements}\n    ;"
    return statements if statements.endswith(";") else f"{statements};"
