"""Launch a student's kernel, and compare what it wrote with what numpy says."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

import clnb
from course.comparison import Comparison
from course.diagnosis import diagnose
from course.verdicts import NotStarted, NotYet

Array = NDArray[Any]

_UNWRITTEN = -7777  # what an output holds before the launch
_FAULT_HINTS = {
    "out_of_bounds": "It goes outside an array.",
    "race": "It has a race, so its result depends on which work-item runs first.",
    "barrier": "Only part of a work-group reaches a barrier.",
    "uninitialized": "It reads local memory that nothing has written.",
}


@dataclass(frozen=True)
class Output:
    """Stands for an array that the kernel must fill with `expected`."""

    expected: Array
    start: Array | None = None  # what it holds at first, if the kernel updates it
    mistakes: Mapping[str, Array] = field(default_factory=dict)  # hints, and the results they fit
    tolerance: float = 1e-4  # of floats: room for a few roundings, or another order of adding
    in_any_order: bool = False  # then `expected` is sorted

    def fresh(self) -> Array:
        if self.start is not None:
            return self.start.copy()
        return np.full(self.expected.shape, _UNWRITTEN).astype(self.expected.dtype)


def floats(*shape: int, seed: int = 0) -> Array:
    """Multiples of 1/4 from -8 to 8: they read well, and their sums are exact in any order."""
    return (np.random.default_rng([seed, *shape]).integers(-32, 33, shape) / 4).astype(np.float32)


def integers(*shape: int, low: int = 1, high: int = 99, seed: int = 0) -> Array:
    """From `low` to `high`, both included."""
    return np.random.default_rng([seed, *shape]).integers(low, high + 1, shape, np.int32)


def try_kernel(kernel: Any, *args: Any, race_hint: str = "", **sizes: Any) -> None:
    """Launch with every check on, and raise `NotYet` unless each `Output` is as expected.

    `race_hint` is for an exercise in which a barrier is not the cure for a race.
    """
    values = _values(kernel, args)
    launch = _describe(kernel, args, sizes)
    try:
        try:
            kernel(*values, **sizes, check="all")
        except clnb.DeviceError:  # looking for races needs 64-bit atomics
            kernel(*values, **sizes, check=True)
    except clnb.KernelFault as fault:
        hint, report = _FAULT_HINTS.get(fault.kind, "It faults."), str(fault)
        if fault.kind == "race" and race_hint:
            hint, report = f"{hint} {race_hint}", re.sub(r"\nhint: .*", "", report)
        report = re.sub(r"\nin the launch of .*", "", report)
        raise NotYet(hint, f"{report}\n{launch}") from None
    except clnb.ArgumentError as error:
        hint = "Its parameters do not fit the call. Keep them as the exercise gave them."
        raise NotYet(hint, f"{error}\n\n{launch}") from None
    # Only now, since the launch is what tells that the cell has since failed to compile.
    if not any(each.written and each.kind != "local" for each in kernel.args):
        raise NotStarted("It stores nothing so far.")

    inputs = {}
    for info, arg, value in zip(kernel.args, args, values, strict=True):
        if isinstance(arg, np.ndarray):
            if arg.tobytes() != value.tobytes():
                raise NotYet(f"It changes `{info.name}`, which is an input.", launch)
            inputs[info.name] = arg
    for info, arg, value in zip(kernel.args, args, values, strict=True):
        if isinstance(arg, Output):
            got = np.sort(value) if arg.in_any_order else value
            result = Comparison(info.name, got, arg.expected, arg.fresh(), arg.tolerance)
            if result.wrong.any():
                hint = diagnose(result, arg.mistakes, _group_size(sizes))
                raise NotYet(hint, f"{result.first_difference()}\n{launch}", result.table(inputs))


def trace_kernel(kernel: Any, *args: Any, **sizes: Any) -> Any:
    """The trace of the same launch, for an exercise that is also about how memory is used."""
    return kernel.trace(*_values(kernel, args), **sizes)


def limit_accesses(trace: Any, job: str, action: str, most: int, advice: str) -> str:
    """Raise `NotYet` if global memory was used too often; otherwise say how often it was."""
    rows = (row for row in trace.lines if row.address_space == "global" and row.action == action)
    count = sum(row.accesses for row in rows)
    facts = f"it makes {count:,} {action}s in global memory, and {most:,} are allowed"
    if count > most:
        raise NotYet(f"The result is right, but for {job} {facts}. {advice}")
    return f"For {job} {facts}."


def need_kernel(answer: Any) -> clnb.Kernel:
    if not isinstance(answer, clnb.Kernel):
        raise NotYet(
            f"That name holds a `{type(answer).__name__}`, not a kernel. Run the exercise's "
            "`%%clkernel` cell again."
        )
    return answer


def _values(kernel: Any, args: Sequence[Any]) -> list[Any]:
    parameters = need_kernel(kernel).args
    if len(parameters) != len(args):
        raise NotYet(f"It has {len(parameters)} parameters, and the exercise asks for {len(args)}.")
    return [
        arg.fresh()
        if isinstance(arg, Output)
        else arg.copy()
        if isinstance(arg, np.ndarray)
        else arg
        for arg in args
    ]


def _group_size(sizes: Mapping[str, Any]) -> int | None:
    size = sizes.get("local_size")
    return size if isinstance(size, int) else None


def _describe(kernel: clnb.Kernel, args: Sequence[Any], sizes: Mapping[str, Any]) -> str:
    words = []
    for info, arg in zip(kernel.args, args, strict=True):
        value = arg.expected if isinstance(arg, Output) else arg
        if isinstance(value, np.ndarray):
            words.append(info.name + "".join(f"[{side}]" for side in value.shape))
        else:
            is_plain = isinstance(value, int | float | tuple | dict)
            words.append(f"{info.name}={value}" if is_plain else info.name)
    words += [f"{key}={size}" for key, size in sizes.items()]
    return f"The launch was {kernel.name}({', '.join(words)})."
