"""Shorten a built-in's overloads, of which there may be hundreds, to a few generic lines."""

from __future__ import annotations

import re
from collections import defaultdict

_WIDTHS = {"2", "3", "4", "8", "16"}
_NUMBER_TYPE = re.compile(r"\b(u?(?:char|short|int|long)|half|float|double)(\d+|n)?\b")
_ORDER = "char uchar short ushort int uint long ulong half float double"


def summarize(overloads: list[str]) -> str:
    """`float2 f(float2)`, `int4 f(int4)` and their kin become `Tn f(Tn)`, with what T and n are."""
    lines = _merge_widths(overloads)
    templates: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for line in lines:
        element, template = _with_generic_element(line)
        templates[template][element] = line
    groups: defaultdict[str, list[str]] = defaultdict(list)
    for template, by_element in templates.items():
        if len(by_element) > 1:
            groups[", ".join(sorted(by_element, key=_ORDER.split().index))].append(template)
        else:
            groups[""] += by_element.values()
    parts = [
        "\n".join([*each, f"    T: {types}"] if types else each) for types, each in groups.items()
    ]
    if lines != overloads:
        parts.append("    n: 2, 3, 4, 8, 16")
    return "\n".join(parts)


def _merge_widths(overloads: list[str]) -> list[str]:
    """One line stands for the overloads that differ only in width, if they have every width."""
    widths: defaultdict[str, set[str]] = defaultdict(set)
    generic = {}
    for line in overloads:
        width = next((each for _, each in _NUMBER_TYPE.findall(line) if each), "")
        generic[line] = re.sub(rf"\b([a-z]+){width}\b(?!\()", r"\1n", line) if width else line
        widths[generic[line]].add(width)
    merged = (generic[each] if widths[generic[each]] == _WIDTHS else each for each in overloads)
    return list(dict.fromkeys(merged))


def _with_generic_element(line: str) -> tuple[str, str]:
    """The element type of the first numeric parameter, and the line with T in its place."""
    first = _NUMBER_TYPE.search(line.partition("(")[2])
    if not first:
        return "", line
    return first[1], re.sub(rf"\b{first[1]}(\d+|n)?\b", r"T\1", line)
