"""Say what is wrong with a result, where the evidence tells; and otherwise, where to look."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from course.comparison import Comparison
from course.influence import influences
from course.launches import Launch, Output, uses
from course.patterns import exact_patterns, loose_patterns
from course.verdicts import NotYet

NO_DIAGNOSIS = "Work out the first wrong element on paper, and compare it with what your code does."

_MOST_LISTED, _MOST_EXAMINED = 9, 16


class Trial(NamedTuple):
    """A launch that ended without a fault, with a comparison for each of its outputs."""

    launch: Launch
    results: list[Comparison]

    @property
    def is_wrong(self) -> bool:
        return any(each.wrong.any() for each in self.results)


def explain_results(trials: Sequence[Trial]) -> NotYet:
    """Shows the first wrong trial. The others, right or wrong, tell mistakes apart."""
    launch, results = next(each for each in trials if each.is_wrong)
    result = next(each for each in results if each.wrong.any())
    with np.errstate(all="ignore"):
        hint = known_mistake(trials) or next(_hints(launch, result), NO_DIAGNOSIS)
    writer, lines = launch.writer(result, result.first), [result.first_difference()]
    if writer is not None:
        item = writer["global_id"]
        lines.append(f"Work-item {launch.work_item(item)} wrote it.")
    else:  # most often, an element belongs to the work-item with its index
        item = result.first[: len(launch.global_size)][::-1]
        if len(item) < len(launch.global_size) or not np.less(item, launch.global_size).all():
            item = (0, 0, 0)
    details = "\n".join([*lines, str(launch)])
    return NotYet(hint, details, result.table(launch.named(np.ndarray)), launch.debugger(item))


def known_mistake(trials: Sequence[Trial], is_exact: bool = False) -> str:
    """The exercise's hint that fits every trial. If several results fit as well, there is none.

    A hint with a whole result goes before one with a test, which `is_exact` leaves out.
    """
    fits: dict[str, bool] = {}
    explains, tests = set(), set()
    for launch, results in trials:
        for result in results:
            for hint, sign in launch.named(Output)[result.name].mistakes.items():
                fit = bool(sign(result.got)) if callable(sign) else result.looks_like(sign)
                fits[hint] = fits.get(hint, True) and fit
                if result.wrong.any():
                    explains.add(hint)
                if callable(sign):
                    tests.add(hint)
    found = [hint for hint, fit in fits.items() if fit and hint in explains]
    exact = [hint for hint in found if hint not in tests]
    return "" if len(exact) > 1 else next(iter(exact if exact or is_exact else found), "")


def slips_in_the_source(launch: Launch) -> Iterator[str]:
    if len(launch.global_size) == 1 and uses(launch.kernel, r"\bget_\w+_id\s*\(\s*[12]\s*\)"):
        yield "This range has only dimension 0. An id in any other is 0 for every work-item."
    if uses(launch.kernel, r"\bint2\s+\w+\s*=\s*\(\s*get_global_id\s*\(\s*0\s*\)\s*,"):
        yield "Without `(int2)` in front, `(a, b)` is C's comma operator, and gives just `b`."
    if uses(launch.kernel, r"(\bfloat4\s+\w+\s*=|,)\s*\((?:[\w.\s]+,){3}[\w.\s]+\)"):
        yield "Without `(float4)` in front, `(a, b, c, d)` is C's comma operator, and gives `d`."


def unsigned_slip(launch: Launch) -> Iterator[str]:
    declared = r"\b(?:size_t|uint)\s+(?:[^;(){}]|\([^()]*\))*?\b(\w+)\s*="
    compared = r"\b\1\s*-\s*\w+\s*\)?\s*(?:>=|<)\s*0\b"
    if uses(launch.kernel, rf"(?s){declared}.*{compared}"):
        yield "A `size_t` or a `uint` is never below 0: it wraps round to a huge number."


def _hints(launch: Launch, result: Comparison) -> Iterator[str]:
    yield from slips_in_the_source(launch)
    if (result.got == result.start).all():
        yield f"Nothing in `{result.name}` changed."
    yield from _unread(launch, result)
    yield from exact_patterns(result)
    yield from wrong_reads(launch, result)
    yield from _groups_that_repeat(launch)
    yield from _wrong_influences(launch, result)
    group_size = launch.local_size[0] if len(launch.local_size) == 1 else None
    yield from loose_patterns(result, group_size)
    reads = list(_reads(launch, result))
    if reads and all(each.made == each.needed for each in reads):
        yield "It reads the right elements, so the mistake is in what it does with them."


def _unread(launch: Launch, result: Comparison) -> Iterator[str]:
    """Arrays that the result depends on, and that the kernel has no read of."""
    is_updated = not result.starts_blank and result.start.any()
    needed = {*launch.named(np.ndarray), *([result.name] if is_updated else [])}
    for info in launch.kernel.args:
        if info.name in needed and not info.read:
            yield f"It never reads `{info.name}`."


class _Reads(NamedTuple):
    """Of one input, by the work-item that wrote one wrong element."""

    element: str
    who: str
    name: str
    made: set[int]
    needed: set[int]


def wrong_reads(launch: Launch, result: Comparison) -> Iterator[str]:
    for element, who, name, made, needed in _reads(launch, result):
        if needed - made:
            yield (
                f"To make `{element}`, work-item {who} needs {_listed(name, needed)}, but it reads "
                f"{_listed(name, made)}."
            )


def _reads(launch: Launch, result: Comparison) -> Iterator[_Reads]:
    needs = launch.named(Output)[result.name].needs
    if needs is None:
        return
    accesses = launch.trace.accesses
    if _shares_values(launch):
        return
    for at in map(tuple, np.argwhere(result.wrong)[:_MOST_EXAMINED].tolist()):
        if (writer := launch.writer(result, at)) is None:
            continue
        element, who = result.element_name(at), launch.work_item(writer["global_id"])
        own = accesses[(accesses["global_id"] == writer["global_id"]).all(axis=1)]
        for name, each in zip(launch.named(np.ndarray), needs(*at), strict=True):
            yield _Reads(element, who, name, _indices_read(own, name), set(map(int, each)))


def _shares_values(launch: Launch) -> bool:
    """Then a work-item may use what another has read."""
    return uses(launch.kernel, r"\b(__)?local\b|addrspace\(3\)|_group_(reduce|scan|broad|shuffle)")


def _wrong_influences(launch: Launch, result: Comparison) -> Iterator[str]:
    needs, at = launch.named(Output)[result.name].needs, result.first
    if needs is None or not _shares_values(launch) or result.untouched[at]:
        return
    found = influences(launch, result.name, at)
    for (name, used), each in zip(found.items(), needs(*at), strict=False):
        needed = set(map(int, each))
        slips = {"leaves out": needed - used, "takes in": used - needed}
        facts = [f"{verb} {_listed(name, indices)}" for verb, indices in slips.items() if indices]
        if facts and (used or not needed):
            need = f"needs {_listed(name, needed)}"
            yield f"`{result.element_name(at)}` {need}, but it {', and '.join(facts)}."


def _groups_that_repeat(launch: Launch) -> Iterator[str]:
    if len(launch.local_size) != 1 or launch.trace.is_cut:
        return
    accesses = launch.trace.accesses
    first, second = (accesses[accesses["group"] == group] for group in (0, 1))
    for name, array in launch.named(np.ndarray).items():
        read = _indices_read(first, name)
        if read and read == _indices_read(second, name) and len(read) < len(array):
            yield (
                f"Groups 0 and 1 read the very same part of `{name}`. A local id starts again at "
                "0 in each group, and a global id does not."
            )


def _indices_read(accesses: Any, name: str) -> set[int]:
    reads = accesses[(accesses["variable"] == name) & (accesses["action"] == "read")]
    return set(reads["index"].tolist())


def _listed(name: str, indices: Iterable[int]) -> str:
    words = [str(each) for each in sorted(indices)]
    if len(words) < 2:
        return f"`{name}[{words[0]}]`" if words else f"nothing of `{name}`"
    if len(words) > _MOST_LISTED and int(words[-1]) - int(words[0]) == len(words) - 1:
        return f"`{name}` from {words[0]} to {words[-1]}"
    if len(words) > _MOST_LISTED:
        words[_MOST_LISTED - 1 :] = ["others"]
    return f"`{name}` at {', '.join(words[:-1])} and {words[-1]}"
