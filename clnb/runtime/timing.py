"""Time a launch with the device's own clock."""

from __future__ import annotations

import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from clnb.runtime.launching.bindings import Holdings
    from clnb.runtime.launching.prepared import Prepared
    from clnb.runtime.vulkan.clock import Clock

_FEWEST_RUNS, _MOST_RUNS = 3, 25
_TIME_ALLOWED_S, _BRIEF_TIME_ALLOWED_S = 0.5, 0.05


@dataclass(frozen=True)
class Benchmark:
    """`seconds` is the median of `samples`, the kernel's own times. Copies are not in it."""

    samples: tuple[float, ...]
    # Of the numpy arguments, once, by the host's clock, since the host does part of the copying.
    upload_seconds: float = 0.0
    download_seconds: float = 0.0

    @property
    def seconds(self) -> float:
        return statistics.median(self.samples)

    def __repr__(self) -> str:
        low, middle, high = map(duration_text, (min(self.samples), self.seconds, max(self.samples)))
        text = f"{middle}, the median of {len(self.samples)} runs, {low} to {high}"
        if self.upload_seconds or self.download_seconds:
            text += f"; upload {duration_text(self.upload_seconds)}"
            text += f", download {duration_text(self.download_seconds)}"
        return f"<Benchmark: {text}>"


def duration_text(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("us", 1e6)
    return f"{seconds * scale:.4g} {unit}"


def load_scratch(prepared: Prepared, values: Sequence[Any]) -> list[Any]:
    """For a launch that was prepared on copies. Gives the arguments with images unwrapped."""
    arrays = prepared.bindings.unwrap_images(values)
    prepared.context.outcomes.raise_for_arrays([arrays[at]._status for at in prepared.on_device])
    prepared.bindings.load(arrays)
    return arrays


def run_on_scratch(prepared: Prepared, occasion: str, clock: Clock | None = None) -> None:
    """Run it once, and wait. A fault is raised now, and spoils no array."""
    context = prepared.context
    if prepared.checks:
        context.stop_flag.resume()
    if outcome := context.outcomes.add((), (), prepared.record(occasion, clock)):
        context.outcomes.raise_for_launch(outcome)
    context.outcomes.wait()


def time_launch(
    prepared: Prepared, holdings: Holdings, values: Sequence[Any], is_brief: bool = False
) -> Benchmark:
    """Every run starts from the same contents, and the arguments keep theirs, fault or not."""
    from clnb.runtime.vulkan.clock import Clock

    context, bindings = prepared.context, prepared.bindings
    queue = context.queue
    clock = Clock(context.adapter, queue)
    holdings.hold(clock.close)
    queue.wait()
    started = time.perf_counter()
    values = load_scratch(prepared, values)
    bindings.record_inputs()
    queue.wait()
    upload_seconds = time.perf_counter() - started if bindings.has_numpy_arrays else 0.0
    backups = [(holdings.take(span.nbytes), span) for span in bindings.changed_spans]
    context.transfers.copy(backups)
    samples: list[float] = []
    time_allowed = _BRIEF_TIME_ALLOWED_S if is_brief else _TIME_ALLOWED_S
    while len(samples) <= _FEWEST_RUNS or (
        len(samples) <= _MOST_RUNS and time.perf_counter() - started < time_allowed
    ):
        context.transfers.copy([(span, backup) for backup, span in backups])
        run_on_scratch(prepared, "a benchmark", clock)
        samples.append(clock.seconds())
    warmed_up = tuple(samples[1:])
    return Benchmark(warmed_up, upload_seconds, _time_download(prepared, values))


def _time_download(prepared: Prepared, values: Sequence[Any]) -> float:
    """Fetch the written numpy arrays as a launch would, but into spare memory."""
    # Filled, so that the first touch of each page is not in the time.
    spare = {at: values[at].copy() for at in prepared.bindings.numpy_outputs}
    started = time.perf_counter()
    prepared.bindings.store([spare.get(at) for at in range(len(values))])
    return time.perf_counter() - started if spare else 0.0
