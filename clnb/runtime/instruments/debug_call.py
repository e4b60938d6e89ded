"""The call that a fault's message offers, which opens the debugger on its work-item."""

from __future__ import annotations

import ast
import keyword
import linecache
import re
from collections.abc import Mapping
from contextlib import suppress
from types import FrameType

from clnb.errors import KernelFault
from clnb.interface.instruments import Instruments, check_for
from clnb.interface.records import BUFFER_KINDS, ArgInfo, Size3
from clnb.runtime.instruments.labels import LaunchLabel, value_text
from clnb.runtime.ranges import Range

_DOTTED_NAME = re.compile(r"\w+(\.\w+|\['\w+'\])*")


def debug_call(
    label: LaunchLabel, range: Range, sizes: Mapping[int, int], instruments: Instruments, who: Size3
) -> str:
    """Arrays go by their parameters' names, which are often the caller's own."""

    def argument(arg: ArgInfo) -> str:
        if arg.kind == "local":
            return f"clnb.Local({sizes[arg.ordinal]})"
        if arg.kind in BUFFER_KINDS and arg.ordinal not in sizes:
            return "None"
        if arg.ordinal in label.values and (text := value_text(arg, label.values[arg.ordinal])):
            return re.sub("-?inf|nan", r"float('\g<0>')", text)
        return f"{arg.name}_" if keyword.iskeyword(arg.name) else arg.name

    launch = {"item": who, "global_size": range.global_size}
    if label.kernel.usage.sees_groups:
        launch["local_size"] = range.local_size
    if any(range.offset):
        launch["global_offset"] = range.offset
    words = list(map(argument, label.kernel.args))
    for name, size in launch.items():
        words.append(f"{name}={size[: range.dimensions] if range.dimensions > 1 else size[0]}")
    if (check := check_for(instruments)) is not True:
        words.append(f"check={check!r}")
    return f"{label.kernel.name}.debug({', '.join(words)})"


def use_callers_words(fault: KernelFault, kernel: object, launch: str, caller: FrameType) -> None:
    """Offer the call as the caller wrote it, if the fault is that launch's own.

    Only at the top level of a cell or a script do its names still mean the same afterwards.
    """
    offered = re.search(
        rf"(?m)^debug: (.*(item=(?:\(.*?\)|\d+)), .*)\nin {re.escape(launch)}", str(fault)
    )
    if offered and caller.f_locals is caller.f_globals and (call := _written_call(kernel, caller)):
        words = [*map(ast.unparse, call.args), offered[2], *map(ast.unparse, call.keywords)]
        text = f"{ast.unparse(call.func)}.debug({', '.join(words)})"
        fault.args = (str(fault).replace(offered[1], text),)


def _written_call(kernel: object, caller: FrameType) -> ast.Call | None:
    """The one call of the kernel on the caller's line."""
    try:
        tree = ast.parse("".join(linecache.getlines(caller.f_code.co_filename)))
    except SyntaxError:  # the file has changed since it was run
        return None
    calls = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and node.lineno <= caller.f_lineno <= (node.end_lineno or 0):
            name = ast.unparse(node.func)
            with suppress(NameError, AttributeError, LookupError):  # of code that has not run
                if _DOTTED_NAME.fullmatch(name) and eval(name, caller.f_globals) is kernel:
                    calls.append(node)
    return calls[0] if len(calls) == 1 else None
