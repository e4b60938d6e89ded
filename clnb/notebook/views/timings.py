"""Show what `%cltime` and `clnb.tune` measured."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape

from clnb.notebook.views.outputs import note
from clnb.runtime.timing import Benchmark, duration_text
from clnb.tuning import Tuning, values_text

_MAX_BARS = 20
_BAR_WIDTH = 260


def benchmark_html(benchmark: Benchmark, launch: str = "") -> str:
    samples = benchmark.samples
    heading = f"<div><code>{escape(launch)}</code></div>" if launch else ""
    heading += (
        f"<div><b>{duration_text(benchmark.seconds)}</b> on the device: the median of "
        f"{len(samples)} runs, {duration_text(min(samples))} to {duration_text(max(samples))}</div>"
    )
    parts = {
        "upload": benchmark.upload_seconds,
        "compute": benchmark.seconds,
        "download": benchmark.download_seconds,
    }
    if benchmark.upload_seconds or benchmark.download_seconds:
        body = _bars(list(parts.items()), 1) + note("Arrays from clnb.to_device need no copies.")
    else:
        body = note("Nothing is copied.")
    return f'<div class="clnb-result">{heading}{body}</div>'


def tuning_html(tuning: Tuning) -> str:
    table = tuning.table
    times = [(values_text(each.values), each.seconds) for each in table if each.seconds is not None]
    parts = [f"<div>Best: <b>{escape(values_text(tuning.best))}</b></div>"]
    parts.append(_bars(times[:_MAX_BARS], 0))
    if len(times) > _MAX_BARS:
        parts.append(note(f"The plot has the fastest {_MAX_BARS} of {len(times):,}."))
    parts.append(f"<div>{len(times):,} timed, {len(table) - len(times):,} left out</div>")
    parts.append(f'<div style="max-height:30em;overflow:auto">{table._repr_html_()}</div>')
    # The class lets the editor extension hide what a saved progress bar leaves above this.
    return f'<div class="clnb-result clnb-static">{"".join(parts)}</div>'


def _bars(times: Sequence[tuple[str, float]], marked: int) -> str:
    """A bar for each time, with one marked out. In a narrow window only the bars shrink."""
    longest = max(seconds for _, seconds in times) or 1.0
    rows = []
    for index, (label, seconds) in enumerate(times):
        look = f"opacity:{1 if index == marked else 0.45};width:{100 * seconds / longest:.1f}%"
        rows.append(
            f'<tr style="background:none"><td style="padding:1px 4px">{escape(label)}</td>'
            f'<td style="padding:1px 4px;white-space:nowrap">{duration_text(seconds)}</td>'
            f'<td style="padding:1px 4px;width:{_BAR_WIDTH}px">'
            f'<div style="height:.8em;min-width:1px;background:#2f81f7;{look}"></div></td></tr>'
        )
    return f'<table aria-label="Bar plot" style="margin:6px 0">{"".join(rows)}</table>'
