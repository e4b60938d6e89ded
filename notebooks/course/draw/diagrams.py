"""The diagrams that explain an idea."""

from __future__ import annotations

from IPython.display import Image

from course.draw.canvas import BLUE, GREEN, GREY, ORANGE, Canvas


def work_items(count: int = 8, length: int | None = None) -> Image:
    """`count` work-items over arrays of `length` elements."""
    length = count if length is None else length
    canvas = Canvas(1.3 * count, 5)
    for y, name in ((0.5, "input"), (2.5, "work-items"), (4.5, "output")):
        canvas.text((-0.3, y), name, ha="right")
    for i in range(count):
        left, middle = 1.3 * i, 1.3 * i + 0.65
        canvas.box((left + 0.1, 2), (1.1, 1), f"i={i}", ORANGE if i < length else GREY)
        if i < length:
            canvas.box((left, 0), (1.3, 1), f"x[{i}]", BLUE)
            canvas.box((left, 4), (1.3, 1), f"y[{i}]", GREEN)
            canvas.arrow((middle, 1), (middle, 2))
            canvas.arrow((middle, 3), (middle, 4))
    if length < count:
        canvas.text((0.65 * (length + count), 3.5), "nothing to do")
    return canvas.picture("Each work-item reads one element and writes one element")
