"""A trace as plain data: its outline, one phase of one group at a time, and its static form."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from clnb.notebook.views.blocks import Block, Notes, Table, Words
from clnb.notebook.views.code.panes import has_foreign_lines, source_pane
from clnb.notebook.views.code.source_lines import SourceLines
from clnb.recording import trace as tracing
from clnb.recording.trace import WARP_SIZE, Trace

MAX_DRAWN_ACCESSES, MAX_DRAWN_REQUESTS, MAX_STATIC_ROWS = 10_000, 1000, 200


def describe_trace(trace: Trace) -> dict[str, Any]:
    """All that stays the same from phase to phase."""
    launch, accesses, requests = trace._launch, trace.accesses, trace._requests
    source, rows = launch.source, []
    for number, row in enumerate(trace.lines):
        own = np.flatnonzero(requests.line_row == number)
        worst = own[np.argmax(requests.cost[own] - requests.least_cost[own])]
        example = accesses[requests.first_access[worst]]
        is_linked = row.file == source.name and not has_foreign_lines(source)
        rows.append(
            {
                **row._asdict(),
                "line": row.line if is_linked else 0,
                "label": tracing.line_label(trace, row),
                "summary": tracing.cost_text(row),
                "worst": {
                    "group": int(example["group"]),
                    "phase": int(example["phase"]),
                    "warp": int(example["local_id"]) // WARP_SIZE,
                },
            }
        )
    own_lines = SourceLines(replace(source, included=())).lines
    first = min((row["line"] for row in rows if row["line"]), default=0)
    return {
        "name": launch.kernel_name,
        "heading": tracing.heading(trace),
        "cut": tracing.cut_notice(trace),
        "counts": {space: counts._asdict() for space, counts in trace.counts.items()},
        "rows": rows,
        "source": source_pane(source.language, own_lines, first),
        "lines_before": source.lines_before,
        "extents": {
            "group": math.prod(launch.range.group_counts),
            "phase": int(accesses["phase"].max(initial=0)) + 1,
            "warp": -(-math.prod(launch.range.local_size) // WARP_SIZE),
        },
        "model": {
            "text": tracing.MODEL,
            "warp_size": WARP_SIZE,
            "sector_bytes": tracing.SECTOR_BYTES,
            "bank_count": tracing.BANK_COUNT,
            "bank_bytes": tracing.BANK_BYTES,
        },
    }


def describe_phase(trace: Trace, group: int, phase: int, warp: int | None) -> dict[str, Any]:
    """The requests of one warp, or of all, as far as they can be drawn."""
    accesses, requests, shape = trace.accesses, trace._requests, trace._launch.range
    group_shape = trace._group_shapes(np.array([group]))[:, 0].tolist()
    group_id = np.unravel_index(group, shape.group_counts, order="F")
    first_item = (warp or 0) * WARP_SIZE
    stop_item = min(math.prod(group_shape), math.inf if warp is None else first_item + WARP_SIZE)
    is_here = (accesses["group"] == group) & (accesses["phase"] == phase)
    is_here &= (accesses["local_id"] >= first_item) & (accesses["local_id"] < stop_item)
    here = np.flatnonzero(is_here)
    request_of = requests.of_access[here]
    drawn, room = [], MAX_DRAWN_ACCESSES
    for request in list(dict.fromkeys(request_of.tolist()))[:MAX_DRAWN_REQUESTS]:
        members = here[request_of == request]
        if len(members) > room:
            break
        room -= len(members)
        site = trace._sites[trace._site[members[0]]]
        drawn.append(
            {
                "row": int(requests.line_row[request]),
                "cost": int(requests.cost[request]),
                "least": int(requests.least_cost[request]),
                "size": site.access_bytes,
                "element": site.element_bytes,
                "items": accesses["local_id"][members].tolist(),
                "offsets": accesses["offset_bytes"][members].tolist(),
            }
        )
    note = ""
    if MAX_DRAWN_ACCESSES - room < len(here):
        note = f"Only the first {MAX_DRAWN_ACCESSES - room:,} of {len(here):,} accesses are drawn."
        if warp is None and stop_item > WARP_SIZE:
            note += " Choose one warp to see more."
    return {
        "group": group,
        "phase": phase,
        "warp": warp,
        "origin": (np.multiply(group_id, shape.local_size) + shape.offset).tolist(),
        "shape": group_shape[: shape.dimensions],
        "items": (first_item, stop_item),
        "requests": drawn,
        "note": note,
    }


def trace_blocks(trace: Trace) -> list[Block]:
    blocks: list[Block] = [Words(tracing.cut_notice(trace))] if trace.is_cut else []
    for header, rows in tracing.summary_tables(trace):
        blocks.append(Table(header, rows[:MAX_STATIC_ROWS]))
        if len(rows) > MAX_STATIC_ROWS:
            blocks.append(Words(f"{len(rows) - MAX_STATIC_ROWS:,} more rows are in trace.lines."))
    return [*blocks, Notes(tracing.MODEL)]
