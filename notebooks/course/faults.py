"""Explain a fault in terms of the exercise, which knows the size of the job and who owns what."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

import clnb
from course.diagnosis import Trial, known_mistake, slips_in_the_source, unsigned_slip, wrong_reads
from course.launches import Id, Launch, Output, RaceHint, uses
from course.verdicts import NotYet

_HEADLINES = {
    "out_of_bounds": "It goes outside an array.",
    "race": "It has a race, so its result depends on which work-item runs first.",
    "barrier": "Only part of a work-group reaches a barrier.",
    "uninitialized": "It uses memory that nothing has written.",
}
_HINT_LINE = re.compile(r"\nhint: (.*)")
# The last lines of a report are about a launch that the student did not make.
_ABOUT_THE_LAUNCH = re.compile(r"(?s)\n(debug: |in launch \d+ of ).*")


def explain_fault(
    launch: Launch, fault: clnb.KernelFault, extent: Id, race_hint: RaceHint
) -> NotYet:
    report = _ABOUT_THE_LAUNCH.sub("", str(fault))
    own = _HINT_LINE.search(report)
    hints = [_as_sentence(own[1])] if own else []
    buffers = launch.named(np.ndarray) | launch.named(Output)
    is_buffer = fault.variable in buffers and isinstance(fault.index, int)
    # With no number to test an id against, a kernel cannot have been given spare work-items.
    if not extent and not launch.named(int):
        extent = launch.global_size
    if fault.kind == "out_of_bounds" and is_buffer and extent:
        hints = [next(_overrun_hints(launch, fault, extent))]
    elif fault.kind == "out_of_bounds" and isinstance(fault.index, tuple) and extent:
        hints = [next(_image_hints(launch, fault), "".join(hints))]
    elif fault.kind == "out_of_bounds" and isinstance(fault.index, int) and not is_buffer:
        hints = [*_indexed_by_global_id(launch, fault), *hints]
    elif fault.kind == "race":
        on_buffer = _race_hints(launch, fault, extent) if is_buffer else ()
        hints = [*on_buffer, _words(race_hint, fault), *hints]
    elif fault.kind == "uninitialized" and fault.variable:
        place = fault.variable if fault.index is None else f"{fault.variable}[{fault.index}]"
        who = launch.work_item(fault.global_id)
        hints = [f"Work-item {who} reads `{place}` before it has a value. {''.join(hints)}"]
    hint = f"{_HEADLINES.get(fault.kind, 'It faults.')} {next(filter(None, hints), '')}".strip()
    if isinstance(fault.index, tuple):
        hint = hint.replace("an array", "an image", 1)
    details = f"{_HINT_LINE.sub('', report)}\n{launch}"
    return NotYet(hint, details, debug=launch.debugger(fault.global_id))


def explain_refusal(launch: Launch, error: clnb.ArgumentError) -> NotYet:
    """clnb's own advice is for the author of a launch, and a student cannot change this one."""
    info = next((each for each in launch.kernel.args if each.name == error.parameter), None)
    if info and info.image and uses(launch.kernel, r"\b(read|write)_imageu?i\b"):
        hint = f"The texels of `{info.name}` are floats: use `read_imagef` and `write_imagef`."
        return NotYet(hint, str(launch))
    if info:
        hint = (
            f"`{info.name}` does not fit the call. Keep the parameters as the exercise gave them."
        )
        return NotYet(hint, f"{error}\n\n{launch}")
    if len(launch.global_size) > 1 and not uses(launch.kernel, r"get_\w+_id\s*\(\s*1"):
        hint = "The range has two dimensions, and it never asks for an id in dimension 1."
        return NotYet(hint, str(launch))
    return NotYet("clnb refuses to launch it:", f"{error}\n\n{launch}")


def _as_sentence(hint: str) -> str:
    """clnb's hint follows its report, and here it comes first."""
    text = hint.replace("between them", "between the two accesses below")
    return f"{text[0].upper()}{text[1:].removesuffix('; or use an atomic')}."


def _words(hint: RaceHint, fault: clnb.KernelFault) -> str:
    return hint(fault) if callable(hint) else hint


def _is_spare(global_id: Id, extent: Id) -> bool:
    return any(each >= size for each, size in zip(global_id, extent, strict=False))


def _spare_hint(launch: Launch, global_id: Id, extent: Id, fault: clnb.KernelFault) -> str:
    job = f"has {extent[0]} elements" if len(extent) == 1 else f"is {' by '.join(map(str, extent))}"
    text = (
        f"The job {job}, so work-item {launch.work_item(global_id)} is spare, and no guard keeps "
        f"it from `{fault.variable}[{fault.index}]`."
    )
    if uses(launch.kernel, r"\b(work_group_)?barrier\b"):
        return f"{text} Guard that access alone, because everyone must still reach the barriers."
    return text


def _overrun_hints(launch: Launch, fault: clnb.KernelFault, extent: Id) -> Iterator[str]:
    name, index, who = str(fault.variable), fault.index, launch.work_item(fault.global_id)
    assert isinstance(index, int)
    info = next(each for each in launch.kernel.args if each.name == name)
    arg = launch.args[info.ordinal]
    array = arg.expected if isinstance(arg, Output) else arg
    length = array.nbytes // info.element_size
    if _is_spare(fault.global_id, extent):
        yield _spare_hint(launch, fault.global_id, extent, fault)
    if index < 0:
        cause = next(_why_negative(launch), "")
        yield f"Work-item {who} uses `{name}[{index}]`, which is before the start. {cause}"
    yield from _with_room(launch)
    text = f"Work-item {who} uses `{name}[{index}]`"
    items, group = math.prod(launch.global_size), math.prod(launch.local_size)
    if index == fault.global_id[0] and length < items == math.prod(extent) and len(extent) == 1:
        if launch.local_size and length * group == items:
            yield f"{text}, but `{name}` has one element for each group, not for each work-item."
        yield f"{text}, but `{name}` has only {length} elements, fewer than there are work-items."
    if array.ndim == 2 and array.size == length:
        rows, columns = array.shape
        yield f"{text}, which would be in row {index // columns}. It has {rows} rows of {columns}."
    yield f"{text}, and the last element is `{name}[{length - 1}]`."


def _indexed_by_global_id(launch: Launch, fault: clnb.KernelFault) -> Iterator[str]:
    """For a local array that the first group stays inside."""
    name = re.escape(str(fault.variable))
    if not launch.local_size or fault.global_id[0] < launch.local_size[0]:
        return
    call, start, end = r"get_global_id\s*\(0\)", rf"\b{name}\s*\[\s*", r"\s*(\+\s*\w+\s*)?\]"
    plain, named = start + call + end, rf"(?s)\b(\w+)\s*=\s*{call}\s*[,;].*{start}\1{end}"
    is_local = uses(launch.kernel, rf"local\b[^;]*\b{name}\s*\[")
    if is_local and (uses(launch.kernel, plain) or uses(launch.kernel, named)):
        yield f"Each group has its own `{fault.variable}`, so its index needs the local id."


def _why_negative(launch: Launch) -> Iterator[str]:
    yield from unsigned_slip(launch)
    if uses(launch.kernel, r"\(\s*\w+\s*(-\s*\w+|\+\s*[a-z]\w*)\s*\)\s*%"):
        yield "In C, `-1 % width` is -1, so add `width` before you take the remainder."
    if uses(launch.kernel, r"\batomic_(inc|add)\s*\([^;]*\)\s*-\s*1\b"):
        yield "An atomic returns the value from before, so its first result is 0 already."


def _with_room(launch: Launch) -> Iterator[str]:
    """What the kernel computes when its buffers are longer often tells which index is wrong."""
    roomy = replace(launch, spare_rows=2 * math.prod(launch.global_size) + 64)
    values = roomy.values()
    try:
        roomy.kernel(*values, **roomy.sizes, check="all")
    except clnb.KernelFault:
        return
    trial = Trial(roomy, roomy.compare(values))
    if hint := known_mistake([trial], is_exact=True):
        yield hint
    for result in trial.results:
        if result.wrong.any():
            yield from wrong_reads(roomy, result)


def _image_hints(launch: Launch, fault: clnb.KernelFault) -> Iterator[str]:
    yield from slips_in_the_source(launch)
    if fault.variable in launch.named(Output) or fault.index == fault.global_id[1::-1]:
        yield (
            f"The range fits the target, and yet work-item {launch.work_item(fault.global_id)} "
            f"uses `{fault.variable}` at {fault.index}. Coordinates are `(column, row)`."
        )


def _race_hints(launch: Launch, fault: clnb.KernelFault, extent: Id) -> Iterator[str]:
    pair = sorted([fault.global_id, fault.other_global_id or fault.global_id])
    for each in pair:
        if _is_spare(each, extent):
            yield _spare_hint(launch, each, extent, fault)
    output = launch.named(Output).get(str(fault.variable))
    if output is None:
        return
    yield _words(output.race_hint, fault)
    if output.start is None and re.search(r"\) wrote \S+, and .* wrote it", str(fault)):
        both = " and ".join(map(launch.work_item, pair))
        text = f"Work-items {both} both write `{fault.variable}[{fault.index}]`."
        groups = math.prod(launch.global_size) // math.prod(launch.local_size)
        if launch.local_size and output.expected.size == groups < math.prod(launch.global_size):
            yield f"{text} Each group has its own element, which one work-item should write."
        yield f"{text} Each element should belong to just one, so look at the index."
