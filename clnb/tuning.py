"""Find the fastest of a kernel's macro values and work-group sizes."""

from __future__ import annotations

import importlib
import itertools
import math
import numbers
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnb.errors import ArgumentError, ClnbError, CompileError
from clnb.interface.checks import check_level
from clnb.interface.options import parse_options
from clnb.interface.source import Source
from clnb.interface.tables import html_table, text_table
from clnb.kernel import Kernel
from clnb.program import build_program, read_source
from clnb.runtime.arguments import Raw, find_owners
from clnb.runtime.arrays import DeviceArray
from clnb.runtime.devices import open_device
from clnb.runtime.images import Image
from clnb.runtime.signatures import SIZE_NAMES, in_source_order
from clnb.runtime.timing import duration_text

MAX_COMBINATIONS = 1000

_SHOWN_CAUSES = 5

Outputs = dict[str, NDArray[Any]]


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
        return _notebook("timings").tuning_html(self)


def values_text(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in values.items()) or "the kernel as it is"


def _notebook(module: str) -> Any:
    # By name, since the notebook layer stands above this one.
    return importlib.import_module(f"clnb.notebook.{module}")


def tune(
    source: str | os.PathLike[str],
    kernel_name: str,
    args: Sequence[Any],
    space: Mapping[str, Iterable[Any]],
    *,
    options: str | Sequence[str] = "",
    tolerance: float = 1e-4,
    check: bool | str | None = None,
    **launch: Any,
) -> Tuning:
    """Time every combination of the values in `space`. The arguments keep their contents.

    `space` maps macro names to the values to try as -D, and "local_size" to work-group sizes; it
    may have up to 1,000 combinations. A size or an argument may be a function of the combination's
    dict. A combination is left out if it fails to compile or to launch, goes out of bounds, or
    writes other results than the first that runs. Floats may differ by `tolerance`, relative to
    the element or to the array's median magnitude, whichever is larger. `check` is that of the
    launches that are timed, and by default that of any launch.
    """
    combinations = _combinations(space)
    _check_call(args, space, tolerance, launch)
    bench = _Bench(read_source(source, "opencl"), kernel_name, options, tolerance, check)
    trials = []
    with _notebook("progress").progress(f"Tuning {kernel_name}", len(combinations)) as advance:
        for values in combinations:
            positional = [_resolve(each, values) for each in args]
            keywords = {name: _resolve(each, values) for name, each in launch.items()}
            try:
                trials.append(bench.run(values, positional, keywords))
            except ClnbError as error:
                trials.append(Trial(values, None, _cause(error)))
            advance()
    trials.sort(key=lambda each: math.inf if each.seconds is None else each.seconds)
    if trials[0].seconds is None:
        raise _nothing_works(kernel_name, trials)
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
    if math.prod(map(len, choices.values())) > MAX_COMBINATIONS:
        message = f"space has over {MAX_COMBINATIONS:,} combinations. Tune a few names at a time."
        raise ArgumentError(message, "space")
    return [dict(zip(choices, each, strict=True)) for each in itertools.product(*choices.values())]


def _check_call(
    args: object, space: Mapping[str, object], tolerance: object, launch: Mapping[str, object]
) -> None:
    if not isinstance(args, list | tuple):
        message = f"args takes a list or a tuple of arguments; it got a {type(args).__name__}."
        raise ArgumentError(message, "args")
    if not isinstance(tolerance, numbers.Real) or not 0 <= float(tolerance) < math.inf:
        message = f"tolerance takes a finite number, 0 or more; it got {tolerance!r}."
        raise ArgumentError(message, "tolerance")
    if "local_size" in space and "local_size" in launch:
        raise ArgumentError("local_size is given both in space and by keyword.", "local_size")


def _resolve(given: Any, values: Mapping[str, Any]) -> Any:
    return given(dict(values)) if callable(given) else given


class _Bench:
    """Runs combinations, and holds the results of the first that ran."""

    def __init__(
        self,
        source: Source,
        kernel_name: str,
        options: str | Sequence[str],
        tolerance: float,
        check: bool | str | None,
    ) -> None:
        self._check, self._level = check, check_level(check)
        self._source, self._kernel_name, self._tolerance = source, kernel_name, tolerance
        self._options = parse_options(options).words
        self._target = open_device().target
        self._latest: tuple[list[str], Kernel] | None = None
        self._reference: tuple[dict[str, Any], Outputs] | None = None

    def _kernel(self, values: Mapping[str, Any]) -> Kernel:
        defines = [
            f"-D{name}={int(value) if isinstance(value, bool | np.bool_) else value}"
            for name, value in values.items()
            if name != "local_size"
        ]
        if self._latest is None or self._latest[0] != defines:
            program = build_program(
                self._source, [*self._options, *defines], self._target, self._check
            )
            self._latest = defines, program[self._kernel_name]
        return self._latest[1]

    def run(self, values: dict[str, Any], args: list[Any], keywords: dict[str, Any]) -> Trial:
        kernel = self._kernel(values)
        sizes = {name: keywords.pop(name, values.get(name)) for name in SIZE_NAMES}
        args = in_source_order(kernel._interface, args, keywords)
        if not self._level:
            kernel(*_with_copies(kernel, args), check=True, **sizes).wait()
        # The results that count are those of the code that is timed.
        launch = kernel(*_with_copies(kernel, args), **sizes).wait()
        outputs = {name: np.asarray(each) for name, each in launch.outputs.items()}
        if self._reference:
            first, expected = self._reference
            for name in dict.fromkeys([*expected, *outputs]):
                given = _array_of(args[[arg.name for arg in kernel.args].index(name)])
                # An array that only one of the two writes is, for the other, as it was given.
                pair = (np.asarray(each.get(name, given)) for each in (outputs, expected))
                if difference := _difference(*pair, tolerance=self._tolerance):
                    problem = f"'{name}' differs from that of {values_text(first)}: {difference}"
                    return Trial(values, None, problem)
        seconds = kernel.benchmark(*args, **sizes).seconds
        self._reference = self._reference or (values, outputs)
        return Trial(values, seconds)


def _array_of(value: Any) -> Any:
    return value.array if isinstance(value, Raw) else value


def _with_copies(kernel: Kernel, args: Sequence[Any]) -> list[Any]:
    """Host copies stand in for what the kernel writes. Arguments that are one array stay so."""
    given = [
        (arg, value._array if isinstance(value, Image) else _array_of(value))
        for arg, value in zip(kernel.args, args, strict=True)
    ]
    arrays = [(arg, each) for arg, each in given if isinstance(each, np.ndarray | DeviceArray)]
    owners = find_owners(arrays)
    copies = {
        owner: np.array(_array_of(args[arg.ordinal]))
        for (arg, _), owner in zip(arrays, owners, strict=True)
        if arg.written
    }
    result = list(args)
    for (arg, _), owner in zip(arrays, owners, strict=True):
        if owner in copies:
            value, copy = args[arg.ordinal], copies[owner]
            if isinstance(value, Image):
                result[arg.ordinal] = Image(copy, value.normalized)
            else:
                result[arg.ordinal] = Raw(copy) if isinstance(value, Raw) else copy
    return result


def _difference(actual: NDArray[Any], expected: NDArray[Any], *, tolerance: float) -> str:
    """The first element that differs, in words, or nothing."""
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return f"it is {actual.dtype} {actual.shape}, not {expected.dtype} {expected.shape}"
    for field in expected.dtype.names or ():
        if difference := _difference(actual[field], expected[field], tolerance=tolerance):
            return f"in .{field}, {difference}"
    if expected.dtype.names:
        return ""
    actual, expected = np.atleast_1d(actual, expected)
    differs = actual != expected
    if expected.dtype.kind in "fc" and differs.any():
        magnitudes = np.abs(expected[np.isfinite(expected) & (expected != 0)])
        # A sum that cancels is small, but its rounding error is as large as its neighbours'.
        floor = tolerance * float(np.median(magnitudes)) if magnitudes.size else 0.0
        with np.errstate(all="ignore"):
            close = np.abs(actual - expected) <= np.maximum(tolerance * np.abs(expected), floor)
        differs &= ~(close & np.isfinite(expected)) & ~(np.isnan(actual) & np.isnan(expected))
    if not differs.any():
        return ""
    index = np.unravel_index(differs.argmax(), differs.shape)
    return f"[{', '.join(map(str, index))}] is {actual[index]!s}, not {expected[index]!s}"


def _cause(error: ClnbError) -> str:
    """One line, for a cell of the table."""
    errors = error.diagnostics if isinstance(error, CompileError) else ()
    first = next((each for each in errors if each.severity.endswith("error")), error)
    return f"{type(error).__name__}: {first}".splitlines()[0]


def _nothing_works(kernel_name: str, trials: Sequence[Trial]) -> ClnbError:
    counts = Counter(each.problem for each in trials)
    lines = [f"No combination of '{kernel_name}' works."]
    for problem, count in counts.most_common(_SHOWN_CAUSES):
        example = next(each.values for each in trials if each.problem == problem)
        others = f" and {count - 1} more" * (count > 1)
        lines.append(f"With {values_text(example)}{others}: {problem}")
    if len(counts) > _SHOWN_CAUSES:
        lines.append(f"Other causes: {len(counts) - _SHOWN_CAUSES}.")
    return ClnbError("\n".join(lines))
