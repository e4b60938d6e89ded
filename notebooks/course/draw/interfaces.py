"""Diagrams of where a compiled kernel's arguments went."""

from __future__ import annotations

from IPython.display import Image

import clnb
from course.draw.canvas import BLUE, FILLS, GREY, ORANGE, Canvas

_BYTES_IN_A_ROW = 16


def _is_by_value(arg: clnb.ArgInfo) -> bool:
    return arg.kind.startswith("pod")


def remap(kernel: clnb.Kernel) -> Image:
    """The parameters in source order, joined to their places after remapping."""
    args, width = kernel.args, 2.4
    canvas = Canvas(width * len(args), 5.6)
    canvas.text((-0.3, 0.5), "OpenCL", ha="right")
    canvas.text((-0.3, 3.9), "Vulkan", ha="right")
    for place, row in enumerate(kernel.remap):
        arg = args[row.old_index]
        fill = ORANGE if _is_by_value(arg) else BLUE
        where = f"offset {arg.offset}" if _is_by_value(arg) else f"binding {arg.binding}"
        canvas.box((width * arg.ordinal, 0), (width, 1), f"{arg.ordinal}: {arg.name}", fill)
        canvas.box((width * place, 3.2), (width, 1.4), f"{arg.name}\n{where}", fill)
        canvas.arrow((width * (arg.ordinal + 0.5), 1), (width * (place + 0.5), 3.2))
    split = sum(not _is_by_value(arg) for arg in args)
    for start, end, words in ((0, split, "a descriptor each"), (split, len(args), "one struct")):
        canvas.line((width * start + 0.1, 4.9), (width * end - 0.1, 4.9))
        canvas.text((width * (start + end) / 2, 5.3), words)
    return canvas.picture("Buffers move to the front, and by-value arguments into one struct")


def struct_bytes(kernel: clnb.Kernel) -> Image:
    """The struct of by-value arguments, byte by byte."""
    owners = {
        (arg.offset or 0) + byte: (index, arg.name)
        for index, arg in enumerate(filter(_is_by_value, kernel.args))
        for byte in range(arg.size)
    }
    canvas = Canvas(_BYTES_IN_A_ROW, max(owners) // _BYTES_IN_A_ROW + 1)
    start = 0
    for end in range(1, max(owners) + 2):
        if owners.get(end) != owners.get(start) or end % _BYTES_IN_A_ROW == 0:
            y, x = divmod(start, _BYTES_IN_A_ROW)
            index, name = owners.get(start, (None, "padding" * (end - start > 1)))
            fill = GREY if index is None else FILLS[index % len(FILLS)]
            canvas.box((x, y), (end - start, 1), name, fill, fontsize=8.5)
            if x == 0:
                canvas.text((-0.3, y + 0.5), f"byte {start}", ha="right")
            start = end
    for x in range(0, _BYTES_IN_A_ROW, 4):
        canvas.text((x + 0.5, -0.4), f"+{x}")
    return canvas.picture(f"The bytes of the by-value arguments of {kernel.name}")
