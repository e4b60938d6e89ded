"""The rows of `clnb bench`: two times, taken turn by turn, and their ratio."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Sequence

Measure = Callable[[], float]


def print_header(title: str, ours: str, peer: str | None) -> None:
    print(f"\n{title:<32}{ours:>12}" + (f"{peer:>12}{'ratio':>7}  (spread)" if peer else ""))


def _duration(seconds: float) -> str:
    return f"{seconds * 1e6:.1f} us" if seconds < 1e-3 else f"{seconds * 1e3:.2f} ms"


def compare(label: str, measures: Sequence[Measure], rounds: int) -> float | None:
    """Print a row, and return the median of the first time over the second."""
    samples = [[measure() for measure in measures] for _ in range(rounds)]
    cells = [f"{_duration(statistics.median(column)):>12}" for column in zip(*samples, strict=True)]
    ratios = [ours / peer[0] for ours, *peer in samples if peer]
    if ratios:
        cells.append(f"{statistics.median(ratios):7.2f}  ({min(ratios):.2f} to {max(ratios):.2f})")
    print(f"{label:<32}{''.join(cells)}", flush=True)
    return statistics.median(ratios) if ratios else None


def print_mean(ratios: Sequence[float | None]) -> None:
    if known := [ratio for ratio in ratios if ratio]:
        print(f"{'geometric mean':<56}{statistics.geometric_mean(known):7.2f}")
