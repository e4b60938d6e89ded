"""Find the fastest of a kernel's macro values and work-group sizes."""

from __future__ import annotations

import itertools
import math
import numbers
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tqdm.auto import tqdm

from clnb.errors import ArgumentError, ClnbError, CompileError
from clnb.interface import hooks
from clnb.interface.instruments import Check
from clnb.interface.macros import define_options, macro_text
from clnb.interface.options import option_words
from clnb.interface.tables import html_table, text_table
from clnb.kernel import Kernel
from clnb.runtime.signatures import SIZE_NAMES
from clnb.runtime.timing import duration_text
from clnb.tuning.agreement import Agreement
from clnb.tuning.builder import Builder, WrongCall
from clnb.tuning.idle_macros import own_code, refuse_idle_macros
from clnb.tuning.runs import Run, resolve, try_combination

MAX_COMBINATIONS = 1000

_SHOWN_CAUSES = 5


@dataclass(frozen=True)
class Trial:
    """One combination. If it was left out, `seconds` is None and `problem` says why."""

    values: dict[str, Any]
    seconds: float | None
    problem: str = ""


class Trials(tuple[Trial, ...]):
    """The fastest first, and those that were left out last."""

    def _cells(self, space: str = " ") -> tuple[list[str], list[list[str]]]:
        rows = [
            [
                *map(str, each.values.values()),
                "" if each.seconds is None else duration_text(each.seconds).replace(" ", space),
                each.problem,
            ]
            for each in self
        ]
        header = [*self[0].values, "time", "left out because"]
        width = len(header) - (not any(each.problem for each in self))
        return header[:width], [row[:width] for row in rows]

    def __repr__(self) -> str:
        return text_table(*self._cells())

    def _repr_html_(self) -> str:
        return html_table(*self._cells("\N{NO-BREAK SPACE}"))


@dataclass(frozen=True)
class Tuning:
    """What `clnb.tune` found. `table` has a row for each combination."""

    table: Trials

    @property
    def best(self) -> dict[str, Any]:
        """The values of the fastest combination."""
        return dict(self.table[0].values)

    def __repr__(self) -> str:
        return f"Best: {values_text(self.best)}\n{self.table!r}"

    def _repr_html_(self) -> Any:
        return hooks.call("tuning_html", self)


def values_text(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in values.items()) or "the kernel as it is"


def tune(
    source: str | os.PathLike[str] | Kernel,
    kernel_name: Any = None,
    args: Any = None,
    space: Any = None,
    *,
    options: str | Sequence[str] = "",
    defines: Mapping[str, Any] | None = None,
    expected: Mapping[str, Any] | None = None,
    tolerance: float | None = None,
    check: Check = None,
    **launch: Any,
) -> Tuning:
    """Time every combination of the values in `space`. The arguments keep their contents.

    Call it as `tune(source, kernel_name, args, space)`, or as `tune(kernel, args, space)`.

    `space` maps macro names to the values to try, and "local_size" to work-group sizes; it may
    have up to 1,000 combinations. A size or an argument may be a function of the combination's
    dict. A combination is left out if it fails to compile or to launch, goes out of bounds, or
    writes wrong results. `expected` maps parameters' names to the right ones; without it, they
    are those that most combinations agree on. Floats may differ by `tolerance`, relative to the
    element or to the array's median magnitude, whichever is larger; by default it follows their
    type. `check` is that of the launches that are timed, and by default that of any launch.
    """
    if isinstance(source, Kernel) and kernel_name is not None:  # the rest moves up one place
        kernel_name, args, space = None, kernel_name, args if space is None else space
    combinations = _combinations(space)
    _check_call(args, space, expected, tolerance, launch)
    words = [*option_words(options), *define_options(defines)]
    builder = Builder(source, kernel_name, words, check)
    runs: list[Run] = []
    agreement = Agreement(tolerance)
    # With disable=None, a file or a pipe gets no bar.
    with tqdm(combinations, f"Tuning {builder.name}", leave=False, disable=None) as progress:
        for values in progress:
            runs.append(run := Run(values))
            positional = [run.resolve(each) for each in args]
            keywords = {name: run.resolve(each) for name, each in launch.items()}
            right = {name: resolve(each, values) for name, each in (expected or {}).items()}
            try:
                kernel = builder.kernel(values)
                run.note(own_code(kernel))
                run.program = hash(kernel._compilation.llvm_ir)
                try_combination(run, kernel, positional, keywords, right, agreement)
            except WrongCall:
                raise
            except ClnbError as error:
                run.problem = _cause(error)
                run.note(run.problem)
    if all(run.problem for run in runs):
        raise _nothing_works(builder.name, runs)
    refuse_idle_macros(builder, runs, any(map(callable, [*args, *launch.values()])))
    if expected is None:
        _leave_out_the_minority(builder.name, runs, agreement)
    trials = [Trial(run.values, None if run.problem else run.seconds, run.problem) for run in runs]
    trials.sort(key=lambda each: math.inf if each.seconds is None else each.seconds)
    return Tuning(Trials(trials))


def _combinations(space: Mapping[str, Iterable[Any]]) -> list[dict[str, Any]]:
    if not isinstance(space, Mapping):
        message = f"space takes a dict, as in {{'TILE': [8, 16]}}; it got a {type(space).__name__}."
        raise ArgumentError(message, "space")
    choices: dict[str, list[Any]] = {}
    # local_size varies fastest, so that one compile serves all of its values.
    for name in sorted(space, key=lambda name: name == "local_size"):
        given = space[name]
        if not isinstance(name, str) or not name.isidentifier():
            raise ArgumentError(f"{name!r} in space is not a macro name.", "space")
        if name in SIZE_NAMES and name != "local_size":
            message = f"{name} cannot be in space. Give it as a function of the combination."
            raise ArgumentError(message, "space")
        if isinstance(given, Iterable) and not isinstance(given, str | bytes):
            choices[name] = list(itertools.islice(given, MAX_COMBINATIONS + 1))
        if not choices.get(name):
            message = f"space[{name!r}] takes a list of one value or more; it got {given!r}."
            raise ArgumentError(message, "space")
        for value in choices[name] if name != "local_size" else ():
            macro_text(value, name)  # a value that has no text is refused before anything runs
    if math.prod(map(len, choices.values())) > MAX_COMBINATIONS:
        message = f"space has over {MAX_COMBINATIONS:,} combinations. Tune a few names at a time."
        raise ArgumentError(message, "space")
    return [dict(zip(choices, each, strict=True)) for each in itertools.product(*choices.values())]


def _check_call(
    args: object,
    space: Mapping[str, object],
    expected: object,
    tolerance: object,
    launch: Mapping[str, object],
) -> None:
    if not isinstance(args, list | tuple):
        message = f"args takes a list or a tuple of arguments; it got a {type(args).__name__}."
        raise ArgumentError(message, "args")
    if expected is not None and not (isinstance(expected, Mapping) and expected):
        message = "expected takes a dict of arrays by parameter name, as in {'y': 2 * x}."
        raise ArgumentError(message, "expected")
    is_number = isinstance(tolerance, numbers.Real) and 0 <= float(tolerance) < math.inf
    if tolerance is not None and not is_number:
        message = f"tolerance takes a finite number, 0 or more; it got {tolerance!r}."
        raise ArgumentError(message, "tolerance")
    if "local_size" in space and "local_size" in launch:
        raise ArgumentError("local_size is given both in space and by keyword.", "local_size")


def _leave_out_the_minority(name: str, runs: Sequence[Run], agreement: Agreement) -> None:
    counts = Counter(run.outcome for run in runs if run.outcome is not None).most_common()
    (winner, most), *others = counts
    first = {run.outcome: values_text(run.values) for run in reversed(runs)}
    problems: dict[int | None, str] = {}
    for outcome, count in others:
        parameter, found = agreement.difference(outcome, winner)
        problems[outcome] = f"'{parameter}' differs from that of {first[winner]}: {found}"
        if count == most:
            raise ClnbError(
                f"The combinations of '{name}' are split, so none can be called right. With "
                f"{first[outcome]}, {problems[outcome]}. Give the right results, as in "
                f"expected={{'{parameter}': array}}."
            )
    for run in runs:
        run.problem = problems.get(run.outcome, run.problem)


def _cause(error: ClnbError) -> str:
    """One line, for a cell of the table."""
    errors = error.diagnostics if isinstance(error, CompileError) else ()
    first = next((each for each in errors if each.severity.endswith("error")), error)
    return f"{type(error).__name__}: {first}".splitlines()[0]


def _nothing_works(kernel_name: str, trials: Sequence[Run]) -> ClnbError:
    counts = Counter(each.problem for each in trials)
    lines = [f"No combination of '{kernel_name}' works."]
    for problem, count in counts.most_common(_SHOWN_CAUSES):
        example = next(each.values for each in trials if each.problem == problem)
        others = f" and {count - 1} more" if count > 1 else ""
        lines.append(f"With {values_text(example)}{others}: {problem}")
    if len(counts) > _SHOWN_CAUSES:
        lines.append(f"Other causes: {len(counts) - _SHOWN_CAUSES}.")
    return ClnbError("\n".join(lines))
