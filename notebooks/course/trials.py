"""What an exercise is written with: inputs, launches that are compared with numpy, and limits."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

import clnb
from course.comparison import UNWRITTEN, Array
from course.diagnosis import Trial, explain_results
from course.faults import explain_fault, explain_refusal
from course.launches import Launch, Output, RaceHint, as_tuple, uses
from course.usage import Usage, limit_accesses
from course.verdicts import NotAKernel, NotStarted, NotYet

__all__ = [
    "UNWRITTEN",
    "Array",
    "Output",
    "floats",
    "integers",
    "limit_accesses",
    "need_kernel",
    "round_up",
    "trace_kernel",
    "try_kernel",
    "uses",
    "weighing_all_trials",
]

_trials: ContextVar[list[Trial] | None] = ContextVar("trials", default=None)


def floats(*shape: int, seed: int = 0) -> Array:
    """Multiples of 1/4 from -8 to 8: they read well, and their sums are exact in any order."""
    return (np.random.default_rng([seed, *shape]).integers(-32, 33, shape) / 4).astype(np.float32)


def integers(*shape: int, low: int = 1, high: int = 99, seed: int = 0) -> Array:
    """From `low` to `high`, both included."""
    return np.random.default_rng([seed, *shape]).integers(low, high + 1, shape, np.int32)


def round_up(size: int, group: int) -> int:
    return -(-size // group) * group


@contextmanager
def weighing_all_trials() -> Iterator[None]:
    """Inside this, `try_kernel` goes on after a wrong result, which is raised at the end.

    Two mistakes may give the same numbers for one input, so a hint has to fit them all.
    """
    trials: list[Trial] = []
    token = _trials.set(trials)
    try:
        yield
    except Exception:
        if not any(each.is_wrong for each in trials):
            raise
    finally:
        _trials.reset(token)
    if any(each.is_wrong for each in trials):
        raise explain_results(trials)


def try_kernel(
    kernel: Any, *args: Any, extent: Any = None, race_hint: RaceHint = "", **sizes: Any
) -> None:
    """Launch with every check on. The exercise fails unless each `Output` is as expected.

    `extent` is the size of the job, where `global_size` is rounded up from it.
    `race_hint` is for an exercise in which a barrier is not the cure for a race.
    """
    launch = _launch(kernel, args, sizes)
    values = launch.values()
    try:
        kernel(*values, **sizes, check="all")
    except clnb.KernelFault as fault:
        raise explain_fault(launch, fault, as_tuple(extent), race_hint) from None
    except clnb.ArgumentError as error:
        raise explain_refusal(launch, error) from None
    # Only now, since the launch is what tells that the kernel is out of date.
    if not any(each.written and each.kind != "local" for each in kernel.args):
        raise NotStarted("It stores nothing so far.")
    for info, arg, value in zip(kernel.args, args, values, strict=True):
        if isinstance(arg, np.ndarray) and not np.array_equal(_bits(arg), _bits(value)):
            raise NotYet(f"It changes `{info.name}`, which is an input.", str(launch))

    trial, trials = Trial(launch, launch.compare(values)), _trials.get()
    if trials is not None:
        trials.append(trial)
    elif trial.is_wrong:
        raise explain_results([trial])


def trace_kernel(kernel: Any, *args: Any, **sizes: Any) -> Usage:
    """How the same launch uses memory, for an exercise that is also about that."""
    return Usage(_launch(kernel, args, sizes))


def need_kernel(answer: Any) -> clnb.Kernel:
    if not isinstance(answer, clnb.Kernel):
        raise NotAKernel(
            f"That name holds a `{type(answer).__name__}`, not a kernel. Run the exercise's "
            "`%%clkernel` cell again."
        )
    return answer


def _launch(kernel: Any, args: Sequence[Any], sizes: dict[str, Any]) -> Launch:
    count = len(need_kernel(kernel).args)
    if count != len(args):
        raise NotYet(f"The exercise gave it {len(args)} parameters, and it has {count}.")
    return Launch(kernel, args, sizes)


def _bits(array: Array) -> Array:
    """A NaN equals itself here, and a struct's padding does not count."""
    if array.dtype.names:
        return np.concatenate([_bits(array[name]) for name in array.dtype.names])
    return np.frombuffer(array.tobytes(), np.uint8)
