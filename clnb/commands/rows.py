"""The rows of `clnb bench`: results that agree, times taken turn by turn, and their ratios."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnb.commands.workloads import CHAOTIC, HELD_OUT, ORIGINAL
from clnb.errors import ClnbError

Measure = Callable[[], float]
# Each contestant's seconds, one for each round, by its label.
Samples = Mapping[str, Sequence[float]]

_TITLE_WIDTH, _TIME_WIDTH, _RATIO_WIDTH = 32, 10, 20
_TOLERANCE = 1e-3  # sums run in different orders, and only one side may fuse multiply and add
_CHAOTIC_SHARE = 0.01  # of the elements, which may differ in a chaotic kernel
_COMPARED_AT_ONCE = 1 << 16  # elements, so that the temporary arrays stay in the cache


def timed(action: Callable[[], object], repeats: int) -> Measure:
    def measure() -> float:
        started = time.perf_counter()
        for _ in range(repeats):
            action()
        return (time.perf_counter() - started) / repeats

    action()
    return measure


def require_agreement(name: str, results: dict[str, NDArray[Any]]) -> None:
    """Compare each contestant's result with the first one's."""
    (first, expected), *others = ((label, each.ravel()) for label, each in results.items())
    is_float = expected.dtype.kind == "f"
    allowed = _TOLERANCE * max(expected.max(), -expected.min()) if is_float else 0
    for label, result in others:
        differing = 0
        for start in range(0, expected.size, _COMPARED_AT_ONCE):
            a, b = (each[start : start + _COMPARED_AT_ONCE] for each in (expected, result))
            differing += int(np.count_nonzero(~(np.abs(a - b) <= allowed) if is_float else a != b))
        if differing > (_CHAOTIC_SHARE * expected.size if name in CHAOTIC else 0):
            raise ClnbError(f"The results of '{name}' differ between {first} and {label}.")


def take_turns(measures: Mapping[str, Measure], rounds: int) -> Samples:
    """Alternate, so that a change in the machine's speed falls on all contestants alike."""
    samples: dict[str, list[float]] = {label: [] for label in measures}
    for _ in range(rounds):
        for label, measure in measures.items():
            samples[label].append(measure())
    return samples


@dataclass(frozen=True)
class Table:
    """Columns of times, then columns of ratios. A contestant that a row lacks leaves a blank."""

    title: str
    times: Sequence[str]
    ratios: Sequence[tuple[str, str]]

    def print_rows(self, rows: Iterable[tuple[str, Samples]]) -> dict[str, Samples]:
        """Print each row as soon as it is measured. Without rows, print nothing."""
        printed: dict[str, Samples] = {}
        for name, samples in rows:
            if not printed:
                self._print_header()
            times = [_duration(samples[label]) if label in samples else "" for label in self.times]
            self._print(name, times, [_spread(_ratios(samples, *pair)) for pair in self.ratios])
            printed[name] = samples
        return printed

    def print_mean(self, label: str, rows: Iterable[Samples]) -> None:
        """The geometric mean of each column of ratios."""
        if (rows := list(rows)) and self.ratios:
            means = [_mean([_ratios(samples, *pair) for samples in rows]) for pair in self.ratios]
            self._print(label, [""] * len(self.times), means)

    def print_kernels(self, names: Sequence[str], row: Callable[[str], Samples]) -> None:
        """The kernels that were held out from tuning get a table of their own."""
        tuned = self.print_rows((name, row(name)) for name in names if name not in HELD_OUT)
        self.print_mean("geometric mean", tuned.values())
        if tuned.keys() >= ORIGINAL.keys():
            label = f"geometric mean, first {len(ORIGINAL)}"
            self.print_mean(label, (tuned[name] for name in ORIGINAL))
        apart = Table(f"{self.title}, held out", self.times, self.ratios)
        held_out = apart.print_rows((name, row(name)) for name in names if name in HELD_OUT)
        apart.print_mean("geometric mean, held out", held_out.values())
        if tuned and held_out:
            everything = tuned | held_out
            apart.print_mean(f"geometric mean, all {len(everything)}", everything.values())

    def _print_header(self) -> None:
        print()
        self._print(self.title, self.times, [f"{ours} / {peer}" for ours, peer in self.ratios])
        self._print(
            "-" * _TITLE_WIDTH,
            [":".rjust(_TIME_WIDTH, "-")] * len(self.times),
            ["-" * _RATIO_WIDTH] * len(self.ratios),
        )

    def _print(self, label: str, times: Sequence[str], ratios: Sequence[str]) -> None:
        cells = [label.ljust(_TITLE_WIDTH)]
        cells += [each.rjust(_TIME_WIDTH) for each in times]
        cells += [each.ljust(_RATIO_WIDTH) for each in ratios]
        print(f"| {' | '.join(cells)} |", flush=True)


def _duration(rounds: Sequence[float]) -> str:
    seconds = statistics.median(rounds)
    return f"{seconds * 1e6:.1f} us" if seconds < 1e-3 else f"{seconds * 1e3:.2f} ms"


def _ratios(samples: Samples, ours: str, peer: str) -> list[float]:
    if peer not in samples:
        return []
    return [a / b for a, b in zip(samples[ours], samples[peer], strict=True)]


def _spread(ratios: Sequence[float]) -> str:
    if not ratios:
        return ""
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def _mean(rows: Sequence[Sequence[float]]) -> str:
    medians = [statistics.median(ratios) for ratios in rows if ratios]
    if not medians:
        return ""
    coverage = f" ({len(medians)} kernels)" if len(medians) < len(rows) else ""
    return f"{statistics.geometric_mean(medians):.2f}{coverage}"
