"""Find a tuned macro that changes nothing."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence

from clnb.errors import ArgumentError
from clnb.interface.macros import macro_text
from clnb.kernel import Kernel
from clnb.tuning.builder import Builder
from clnb.tuning.runs import Run


def own_code(kernel: Kernel) -> object:
    """The program's IR without the other kernels, and without what only points into the source."""
    text = kernel._compilation.llvm_ir
    for other in kernel._compilation.interface.kernels:
        if other.name != kernel.name:
            name = re.escape(other.name)
            text = re.sub(rf"(?ms)^define [^\n]*@{name}\(.*?^}}|^@{name}\.[^\n]*", "", text)
    text = re.sub(r"(?m)^(!(?!.*llvm\.loop\.)|declare |attributes | *#dbg_).*|[!#]\d+", "", text)
    return text.split(), kernel._interface.required_size


def refuse_idle_macros(builder: Builder, runs: Sequence[Run], has_functions: bool) -> None:
    """Timing one launch several times would crown a value by chance."""
    for name in runs[0].values:
        if name == "local_size":
            continue
        groups = defaultdict(list)
        for run in runs:
            groups[repr([value for key, value in run.values.items() if key != name])].append(run)
        if any(len({run.digest.digest() for run in group}) > 1 for group in groups.values()):
            continue
        is_varied = len({macro_text(run.values[name], name) for run in runs}) > 1
        if name not in builder.mentioned and (is_varied or not has_functions):
            cause = "the source never mentions it. Check its spelling"
        elif any(len({run.program for run in group}) > 1 for group in groups.values()):
            cause = f"it changes other kernels, but not '{builder.name}'"
        elif is_varied and not builder.reads(name, next(r.values for r in runs if not r.problem)):
            cause = "the source never reads its value. Look for #ifdef, or for a #define of it"
        else:
            continue
        raise ArgumentError(f"{name} changes nothing: {cause}.", "space")
