"""A profile as plain data, and its static form."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Any

from clnb.errors import Location
from clnb.notebook.views.blocks import Block, Notes, Table, Words
from clnb.notebook.views.recorded.listing import Listing
from clnb.recording.profile import Profile
from clnb.recording.roofline import rate_text

_MAX_STATIC_ROWS = 200
_METHOD = (
    "Counts are exact sums over all work-items. Bytes are those that the source asks of global "
    "and constant memory and of images; caches may serve them. A multiply-add is two operations. "
    "Divergence is the share of a branch's runs in which the sub-group split."
)


def describe_profile(profile: Profile) -> dict[str, Any]:
    listing = Listing(profile.launch.source, (Location(r.file, r.line) for r in profile.lines))
    branches = defaultdict(list)
    for branch in profile.branches:
        branches[branch.file, branch.line].append(branch._asdict())
    roofline, name = profile.roofline, profile.launch.kernel_name
    return {
        "name": name,
        "heading": profile.heading.removeprefix(name),
        "verdict": profile.verdict,
        "method": _METHOD,
        "source": listing.describe(),
        "lines": [
            {
                **row._asdict(),
                "row": listing.row(Location(row.file, row.line)),
                "branches": branches[row.file, row.line],
            }
            for row in profile.lines
        ],
        "traffic": [row._asdict() for row in profile.traffic if any(row[2:])],
        "roofline": {
            # JSON has no infinity, which is the intensity of a kernel that moves nothing.
            "intensity": roofline.intensity if math.isfinite(roofline.intensity) else None,
            "operations": roofline.operations_per_second,
            "peak_operations": roofline.peak_operations_per_second,
            "peak_bytes": roofline.peak_bytes_per_second,
            "rates": _rates(profile),
        },
    }


def _rates(profile: Profile) -> list[tuple[str, str, str, float]]:
    """For each roof: its name, the rate that was reached, the peak, and their ratio."""
    roofline = profile.roofline
    roofs = (
        ("Memory", "B/s", roofline.bytes_per_second, roofline.peak_bytes_per_second),
        (
            "Arithmetic",
            "FLOP/s",
            roofline.operations_per_second,
            roofline.peak_operations_per_second,
        ),
    )
    return [
        (name, rate_text(rate, unit), rate_text(peak, unit), rate / peak)
        for name, unit, rate, peak in roofs
    ]


def profile_blocks(profile: Profile) -> list[Block]:
    header, rows = profile.summary_table()
    rates = [f"{name}: {rate}, of a peak of {peak}." for name, rate, peak, _ in _rates(profile)]
    blocks: list[Block] = [
        Words(profile.verdict),
        Notes(rates),
        Table(header, rows[:_MAX_STATIC_ROWS]),
    ]
    if len(rows) > _MAX_STATIC_ROWS:
        blocks.append(Words(f"{len(rows) - _MAX_STATIC_ROWS:,} more rows are in profile.lines."))
    return [*blocks, Words(_METHOD)]
