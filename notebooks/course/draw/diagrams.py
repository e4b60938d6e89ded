"""The diagrams that explain an idea."""

from __future__ import annotations

from collections.abc import Sequence

from IPython.display import Image

from course.draw.canvas import (
    BLUE,
    FAINT,
    GREEN,
    GREY,
    ORANGE,
    PINK,
    PURPLE,
    STROKES,
    WHITE,
    YELLOW,
    Canvas,
)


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
        canvas.text((0.65 * (length + count), 3.5), "no element")
    return canvas.picture("Each work-item reads one element and writes one element")


def stages(*names: str) -> Image:
    """Things in a row, with the step that leads from each to the next: thing, step, thing..."""
    things, steps = names[::2], names[1::2]
    canvas = Canvas(5 * len(things) - 2.2, 1.6)
    for index, name in enumerate(things):
        canvas.box((5 * index, 0), (2.8, 1.6), name, BLUE)
    for index, name in enumerate(steps):
        canvas.arrow((5 * index + 2.8, 1), (5 * index + 5, 1))
        canvas.text((5 * index + 3.9, 0.55), name)
    return canvas.picture(", then ".join(things))


def vulkan_host() -> Image:
    canvas = Canvas(18, 7.6)
    inputs = (
        ("arrays", "buffers in a\ndescriptor set", "which binding?", BLUE),
        ("numbers", "push constants", "which offset?", ORANGE),
        ("local_size", "specialization constants\nof the pipeline", "which id?", PURPLE),
        ("global_size", "group counts", "÷ local_size", GREEN),
    )
    for index, (given, needed, question, fill) in enumerate(inputs):
        y = 0.8 + 1.8 * index
        canvas.box((0, y), (3, 1.3), given, fill)
        canvas.box((7.5, y), (5.5, 1.3), needed, fill)
        canvas.arrow((3, y + 0.85), (7.5, y + 0.85))
        canvas.text((5.25, y + 0.4), question)
        canvas.arrow((13, y + 0.65), (15, 3.55 + 0.4 * index))
    canvas.box((15, 3.3), (3, 1.7), "dispatch", GREY)
    canvas.text((1.5, 0.2), "a launch has", weight="bold")
    canvas.text((10.25, 0.2), "Vulkan wants", weight="bold")
    return canvas.picture("A host turns a launch's arguments and sizes into Vulkan's objects")


def address_spaces() -> Image:
    canvas = Canvas(17, 7.6)
    for group in range(2):
        left = 8.7 * group
        canvas.box((left, 0), (8.3, 5), fill=WHITE)
        canvas.text((left + 4.15, 0.5), f"work-group {group}")
        canvas.box((left + 0.3, 3.7), (7.7, 1), "local", GREEN)
        for item in range(3):
            x = left + 0.3 + 2.65 * item
            canvas.box((x, 1), (2.4, 0.9), "work-item", GREY)
            canvas.box((x, 1.9), (2.4, 1), "private", ORANGE)
            canvas.line((x + 1.2, 2.9), (x + 1.2, 3.7))
        canvas.line((left + 4.15, 5), (left + 4.15, 5.6))
    for start, end in (
        ((4.15, 5.6), (14.5, 5.6)),
        ((6, 5.6), (6, 6.2)),
        ((14.5, 5.6), (14.5, 6.2)),
    ):
        canvas.line(start, end)
    canvas.box((0, 6.2), (11.6, 1.4), "global", BLUE)
    canvas.box((12, 6.2), (5, 1.4), "constant (read only)", PURPLE)
    return canvas.picture("Private memory is a work-item's, local a group's, and global everyone's")


def barrier() -> Image:
    """Two work-items that exchange values, without a barrier and with one."""
    canvas = Canvas(15, 7.4)
    for top, title, first_read in ((0, "without a barrier", 3.3), (4.2, "with a barrier", 10.7)):
        canvas.text((0, top + 0.2), title, ha="left", weight="bold")
        for row, (write, read) in enumerate(((0.2, first_read), (7, 10.7))):
            y = top + 0.8 + 1.3 * row
            canvas.text((-0.3, y + 0.5), f"work-item {row}", ha="right")
            canvas.line((0, y + 0.5), (14.5, y + 0.5), zorder=0)
            canvas.box((write, y), (3, 1), f"writes tile[{row}]", BLUE)
            is_early = read < 7
            canvas.box((read, y), (3, 1), f"reads tile[{1 - row}]", PINK if is_early else GREEN)
    canvas.text((6.5, 1.05), "too early", ha="left", color=STROKES[5])
    canvas.text((6.5, 5.2), "waits")
    canvas.line((10.35, 4.7), (10.35, 7.5), STROKES[1], lw=3)
    canvas.text((10.35, 4.35), "barrier", color=STROKES[1])
    canvas.text((14.6, 2.6), "time", ha="left")
    return canvas.picture("A barrier holds the quick work-item until the slow one has written")


def halo(group: int = 6, radius: int = 1) -> Image:
    canvas = Canvas(3 * group, 3.6)
    canvas.text((-0.3, 0.5), "x", ha="right")
    canvas.text((group - radius - 0.3, 3.1), "group 1's tile", ha="right")
    for i in range(3 * group):
        is_own, is_needed = i // group == 1, group - radius <= i < 2 * group + radius
        fill = BLUE if is_own else ORANGE if is_needed else GREY
        canvas.box((i, 0), text=i, fill=fill)
        if is_needed:
            canvas.box((i, 2.6), text=i - group + radius, fill=fill)
            canvas.arrow((i + 0.5, 1), (i + 0.5, 2.6))
    for index in range(3):
        canvas.text((group * (index + 0.5), -0.4), f"group {index}")
    return canvas.picture("A tile holds the group's elements, and a halo from its neighbours")


def _steps(
    values: Sequence[int], rounds: Sequence[tuple[str, dict[int, int]]], description: str
) -> Image:
    """In each round, each element in the dict's keys adds the element that its value names."""
    canvas = Canvas(1.3 * len(values), 2 * len(rounds) + 1)
    now = list(values)
    for x, value in enumerate(now):
        canvas.box((1.3 * x, 0), (1.3, 1), value, BLUE)
    for row, (name, partners) in enumerate(rounds, 1):
        now = [value + (now[partners[x]] if x in partners else 0) for x, value in enumerate(now)]
        canvas.text((-0.3, 2 * row + 0.5), name, ha="right")
        for x, value in enumerate(now):
            canvas.box((1.3 * x, 2 * row), (1.3, 1), value, GREEN if x in partners else GREY)
        for x, partner in partners.items():
            end = (1.3 * x + 0.65, 2 * row)
            canvas.arrow((1.3 * x + 0.65, 2 * row - 1), end, FAINT)
            canvas.arrow((1.3 * partner + 0.65, 2 * row - 1), end, STROKES[1])
    return canvas.picture(description)


def _powers_of_two(below: int) -> list[int]:
    return [1 << bit for bit in range((below - 1).bit_length())]


def reduction(values: Sequence[int]) -> Image:
    strides = _powers_of_two(len(values))[::-1]
    rounds = [(f"stride {s}", {x: x + s for x in range(s)}) for s in strides]
    return _steps(values, rounds, "In each round, the first half adds the second half")


def scan(values: Sequence[int]) -> Image:
    count = len(values)
    rounds = [(f"reach {r}", {x: x - r for x in range(r, count)}) for r in _powers_of_two(count)]
    return _steps(values, rounds, "In each round, an element adds the one twice as far to its left")


def matmul(tile: int = 1) -> Image:
    """What one `tile` by `tile` block of the product needs."""
    side, row, column = 6, 2, 4
    canvas = Canvas(3 * side + 4, side + 1, scale=0.7)
    for index, name in enumerate("abc"):
        left = (side + 2) * index
        canvas.text((left + side / 2, side + 0.7), name)
        for y in range(side):
            for x in range(side):
                in_rows, in_columns = 0 <= y - row < tile, 0 <= x - column < tile
                is_used = (in_rows, in_columns, in_rows and in_columns)[index]
                step = (x, y, 0)[index] // tile
                fill = GREEN if name == "c" else (BLUE, ORANGE, PURPLE)[step % 3 * (tile > 1)]
                canvas.box((left + x, y), fill=fill if is_used else WHITE)
    canvas.text((side + 1, side / 2), "\N{MULTIPLICATION SIGN}", fontsize=14)
    canvas.text((2 * side + 3, side / 2), "=", fontsize=14)
    return canvas.picture("Part of the product needs whole rows of a and whole columns of b")


def loop_blocks() -> Image:
    canvas = Canvas(13, 6.4)
    blocks = {"entry": (0, 0), "test": (0, 2.4), "body": (0, 4.8), "done": (8.5, 2.4)}
    notes = ("find the row", "phi, phi; is k < width?", "add one element", "store the sum")
    for (name, at), note in zip(blocks.items(), notes, strict=True):
        canvas.box(at, (5.2, 1.5), f"{name}:\n{note}", YELLOW if name == "test" else BLUE)
    canvas.arrow((2.6, 1.5), (2.6, 2.4))
    canvas.arrow((2.6, 3.9), (2.6, 4.8))
    canvas.arrow((5.2, 3.15), (8.5, 3.15))
    canvas.arrow((0, 5.55), (0, 3.15), bend=-0.7)
    canvas.text((3.2, 4.35), "yes")
    canvas.text((6.85, 2.75), "no")
    return canvas.picture("A loop's four blocks. Two arrows lead into the test")


def ray_and_ball() -> Image:
    from matplotlib.patches import Circle

    canvas = Canvas(17, 6.4)
    canvas.axes.add_patch(Circle((11, 4), 2, fc=ORANGE, ec=FAINT))
    canvas.axes.add_patch(Circle((2.6, 0.6), 0.45, fc=YELLOW, ec=FAINT))
    canvas.line((0, 6), (17, 6))
    for pixel in range(7):
        canvas.box((3.4, 1.95 + 0.5 * pixel), (0.25, 0.5), fill=GREEN if pixel == 2 else WHITE)
    hit = (9.16, 3.22)
    canvas.arrow((0.6, 3.22), hit)
    canvas.arrow(hit, (3.1, 0.8), STROKES[4])
    canvas.arrow(hit, (6.6, 0.5), STROKES[0])
    for at, words in (
        ((0, 3.22), "eye"),
        ((3.5, 5.7), "pixels"),
        ((1.4, 0.6), "sun"),
        ((6, 3.65), "what is here?"),
        ((5, 2.3), "is it lit?"),
        ((9.8, 0.6), "what does it mirror?"),
    ):
        canvas.text(at, words)
    return canvas.picture("A ray from the eye meets a ball, and two more rays start there")
