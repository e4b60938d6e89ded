"""Give asynchronous copies events that can be told apart, and mark where they start and end.

clnb's own events are all null, since every wait is a barrier. Here one is a bit for its call.
"""

from __future__ import annotations

import re

from clnb.frontend.marking.editing import Body, MarkedModule, without_type
from clnb.interface.marks import Mark, MarkKind

_EVENT = 'target("spirv.Event")'
_COPY = re.compile(r"_Z\d+async_work_group_(?:strided_)?copy")
_WAIT = re.compile(r"_Z\d+wait_group_events")
_MOST_COPIES = 32  # any more share their bits, and a wait for one then serves for the others too


def _integer(module: MarkedModule) -> str:
    return f"i{8 * module.text.pointer_size}"


def mark_events(body: Body) -> None:
    module = body.module
    for line in body.lines:
        _, callee, arguments = line.call
        if _COPY.match(callee) and arguments[-1].startswith(_EVENT):
            number = sum(each.kind is MarkKind.COPY for each in module.marks) % _MOST_COPIES
            given, is_new = without_type(arguments[-1]), module.new_name()
            line.text = line.text.replace(line.result, module.new_name(), 1)
            line.text = line.text.replace(f"{arguments[-1]})", f"{_EVENT} zeroinitializer)")
            type, mark = _integer(module), Mark(MarkKind.COPY, body.location(line), number=number)
            line.after += [
                f"{is_new} = icmp eq {type} {given}, 0",
                f"{line.result} = select i1 {is_new}, {type} {1 << number}, {type} {given}",
                module.call(mark, f"{type} {line.result}"),
            ]
        elif _WAIT.match(callee):
            line.before.append(module.call(Mark(MarkKind.WAIT, body.location(line)), *arguments))


def with_integer_events(module: MarkedModule, text: str) -> str:
    """Only the copies themselves keep their type."""
    if _EVENT not in text:
        return text
    return "\n".join(
        line if _COPY.search(line) else line.replace(_EVENT, _integer(module))
        for line in text.split("\n")
    )
