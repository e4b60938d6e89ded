"""What was done to a kernel for its latest launch: its groups, its merging and its checks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from clnb.errors import Location
from clnb.interface.compiled import Compiled
from clnb.interface.instruments import BOUNDS_CHECKS
from clnb.interface.obligations import Obligations
from clnb.interface.source import Source
from clnb.interface.variants import Executable, Variant
from clnb.notebook.views.blocks import Block, Notes, Table
from clnb.runtime.launcher import LaunchRecord

LAUNCH_TITLE = "Latest launch"
_HEADER = ("line", "keeps", "source")
_MAX_ROWS = 40
_MAX_COLUMNS = 120
_NO_LAUNCH = (
    "Which checks are proven needless, and whether work-items are merged, depends on the launch, "
    "and none of this kernel's is on record. In a notebook, launch it and open this view again."
)
_STORED_MODULE = (
    "It ran the module stored in the file, as it is: with no checks, and with no work-items "
    "merged by the launch."
)
_REPEATS = "A launch that reuses the set-up of an earlier one is not recorded again."
# By the kind of a Site. The other kinds come with one of these, or belong to no line.
_TESTS = {
    "access": "bounds test",
    "null": "null test",
    "image": "bounds test",
    "lane": "bounds test",
    "return": "test for a missing return",
}


def describe_launch(compiled: Compiled, name: str, record: LaunchRecord | None) -> dict[str, Any]:
    """Sentences, and a row for each source line that keeps a test or a poll."""
    data = {"title": LAUNCH_TITLE, "header": _HEADER, "rows": [], "footnote": ""}
    if record is None:
        return {**data, "sentences": [_NO_LAUNCH]}
    executable = record.executable
    sentences = [_asked(record)]
    if variant := executable.variant:
        sentences += [*_merging(record), _ran(record)]
        checks = variant.instruments
        sentences += _checks(variant, compiled.obligations(name, checks) if checks else None)
    else:
        sentences += [_STORED_MODULE, _ran(record)]
    rows = _kept_lines(compiled.source, executable)
    footnote = _REPEATS
    if len(rows) > _MAX_ROWS:
        footnote = f"{_counted(len(rows) - _MAX_ROWS, 'more line')} not listed. {footnote}"
    return {**data, "sentences": sentences, "rows": rows[:_MAX_ROWS], "footnote": footnote}


def launch_blocks(data: dict[str, Any]) -> list[Block]:
    blocks: list[Block] = [Notes(data["sentences"])]
    if data["rows"]:
        blocks.append(Table(data["header"], data["rows"]))
    if data["footnote"]:
        blocks.append(Notes([data["footnote"]]))
    return blocks


def _asked(record: LaunchRecord) -> str:
    range = record.range
    size, local = _sizes(record, range.global_size), _sizes(record, range.local_size)
    start = ", ".join(map(str, range.offset[: range.dimensions]))
    offset = f" from ({start})" if any(range.offset) else ""
    return f"The range was {size}{offset}, in groups of {local}, on {record.device_name}."


def _merging(record: LaunchRecord) -> Iterator[str]:
    """The smaller groups at the edge of a range have variants, and so reasons, of their own."""
    first, *others = dict.fromkeys(executable.merging for executable, _ in record.dispatches)
    yield first
    yield from (f"At the range's edge: {each[:1].lower()}{each[1:]}" for each in others if each)


def _ran(record: LaunchRecord) -> str:
    counts: Counter[tuple[int, ...]] = Counter()
    for (executable, (x, y, z)), asked in zip(
        record.dispatches, record.range.dispatches, strict=True
    ):
        counts[executable.invocations or asked.local_size] += x * y * z
    groups = ", and ".join(
        f"{_counted(count, 'group')} of {_sizes(record, size)}" for size, count in counts.items()
    )
    noun = "invocation" if groups.endswith(" of 1") else "invocations"
    sentence = f"The device ran {groups} {noun}."
    if (tile := record.executable.tile) and tile != record.range.local_size:
        sentence += (
            " The kernel cannot see its groups, so clnb chose its own, each for "
            f"{_sizes(record, tile)} work-items."
        )
    return sentence


def _checks(variant: Variant, obligations: Obligations | None) -> Iterator[str]:
    if obligations is None:
        yield "The launch was not checked."
        return
    proof = variant.proof
    loops = f"{proof.short_loops.bit_count()} of {_counted(len(obligations.loops), 'loop')} short"
    proven = [loops] if obligations.loops else []
    if variant.instruments != BOUNDS_CHECKS:
        yield "A recording, or a check of more than bounds, watches every access."
    elif obligations.accesses:
        accesses = _counted(len(obligations.accesses), "access", "accesses")
        proven.insert(0, f"{proof.safe_accesses.bit_count()} of {accesses} in bounds")
    if proven:
        yield f"Proven: {', and '.join(proven)}."
    if proof.is_complete:
        yield "Nothing was left to check, so it ran as plain code."
        return
    if not obligations.are_all:
        yield (
            "Some of this kernel is beyond proof, and keeps its tests and polls. That goes for "
            "images, vector subscripts, pointers that may be null or come from memory, helpers "
            "that stay functions, loops with two entries, and very long kernels."
        )
    if not proof.is_short:
        yield "The launch may be long, so each work-item polls the stop flag as it starts."


def _kept_lines(source: Source, executable: Executable) -> list[tuple[str, str, str]]:
    sites = executable.checks.sites if executable.checks else ()
    places: list[tuple[Location | None, str]] = [
        (site.location, _TESTS[site.kind]) for site in sites if site.kind in _TESTS
    ]
    places += [(location, "poll") for location in executable.polled_loops]
    kept: dict[tuple[str, int], dict[str, None]] = {}
    for location, what in places:
        file, line, _ = location or ("", 0, 0)
        kept.setdefault((file, line) if line else ("", 0), {})[what] = None
    return [
        (
            _label(source, file, line),
            ", ".join(kept[file, line]),
            source.line_text(file, line).strip()[:_MAX_COLUMNS],
        )
        for file, line in sorted(kept, key=lambda place: (place[0] != source.name, place))
    ]


def _label(source: Source, file: str, line: int) -> str:
    if not line:
        return "unknown"
    return str(line + source.lines_before) if file == source.name else f"{file}:{line}"


def _sizes(record: LaunchRecord, sizes: Sequence[int]) -> str:
    return " by ".join(f"{size:,}" for size in sizes[: record.range.dimensions])


def _counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
