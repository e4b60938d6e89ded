"""Show what `%cltime` and `clnb.tune` measured."""

from __future__ import annotations

from html import escape

from clnb.notebook.figures import bar_plot, note
from clnb.runtime.timing import Benchmark, duration_text
from clnb.tuning import Tuning, values_text

_MAX_BARS = 20
_MAX_OPEN_ROWS = 12


def benchmark_html(benchmark: Benchmark) -> str:
    samples = benchmark.samples
    heading = (
        f"<div><b>{duration_text(benchmark.seconds)}</b> on the device: the median of "
        f"{len(samples)} runs, {duration_text(min(samples))} to {duration_text(max(samples))}</div>"
    )
    parts = {
        "upload": benchmark.upload_seconds,
        "compute": benchmark.seconds,
        "download": benchmark.download_seconds,
    }
    if benchmark.upload_seconds or benchmark.download_seconds:
        body = bar_plot([(name, time, duration_text(time)) for name, time in parts.items()], 1)
        body += note("Arrays from clnb.to_device need no copies.")
    else:
        body = note("Nothing is copied.")
    return f'<div class="clnb-result">{heading}{body}</div>'


def tuning_html(tuning: Tuning) -> str:
    table = tuning.table
    bars = [
        (values_text(each.values), each.seconds, duration_text(each.seconds))
        for each in table
        if each.seconds is not None
    ]
    parts = [f"<div>Best: <b>{escape(values_text(tuning.best))}</b></div>"]
    parts.append(bar_plot(bars[:_MAX_BARS], 0))
    if len(bars) > _MAX_BARS:
        parts.append(note(f"The plot has the fastest {_MAX_BARS} of {len(bars):,}."))
    parts.append(
        f"<details{' open' * (len(table) <= _MAX_OPEN_ROWS)}><summary>{len(bars):,} timed, "
        f"{len(table) - len(bars):,} left out</summary>{table._repr_html_()}</details>"
    )
    return f'<div class="clnb-result">{"".join(parts)}</div>'
