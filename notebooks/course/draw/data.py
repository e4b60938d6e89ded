"""Pictures of the arrays and the figures that a lesson has computed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from IPython.display import Image
from numpy.typing import ArrayLike

from course.draw.canvas import BLUE, FILLS, GREEN, STROKES, WHITE, Canvas, new_figure, to_picture


def _words(value: Any) -> str:
    return f"{value:.3g}" if isinstance(value, float | np.floating) else str(value)


def rows(arrays: Mapping[str, Any], colours: Sequence[int] | None = None) -> Image:
    """Short arrays, one above the other. Columns with the same number in `colours` look alike."""
    canvas = Canvas(max(map(len, arrays.values())), 1.15 * len(arrays))
    for y, (name, array) in enumerate(arrays.items()):
        canvas.text((-0.3, 1.15 * y + 0.5), name, ha="right")
        for x, value in enumerate(array):
            fill = FILLS[(y if colours is None else colours[x]) % len(FILLS)]
            canvas.box((x, 1.15 * y), text=_words(value), fill=fill)
    return canvas.picture(f"The values of {', '.join(arrays)}")


def grids(arrays: Mapping[str, Any], colours: Sequence[Any] = ()) -> Image:
    """Small 2D arrays side by side. `colours` has an array of colour numbers for each."""
    shapes = [np.shape(array) for array in arrays.values()]
    canvas = Canvas(sum(w + 1 for _, w in shapes) - 1, max(h for h, _ in shapes), scale=0.75)
    left = 0
    for index, (name, array) in enumerate(arrays.items()):
        width = shapes[index][1]
        canvas.text((left + width / 2, -0.6), name)
        for (y, x), value in np.ndenumerate(array):
            fill = FILLS[(colours[index][y][x] if colours else index) % len(FILLS)]
            canvas.box((left + x, y), text=_words(value), fill=fill, fontsize=8.5)
        left += width + 1
    return canvas.picture(f"The values of {', '.join(arrays)}")


def wiring(inputs: Any, outputs: Any, sources: Callable[[int], Iterable[int]]) -> Image:
    """An example of a kernel's job. `sources(i)` lists the inputs that output i depends on."""
    width = max(len(inputs), len(outputs))
    canvas = Canvas(width, 3.3)
    top, bottom = (width - len(inputs)) / 2, (width - len(outputs)) / 2
    for name, array, left, y, fill in (
        ("in", inputs, top, 0, BLUE),
        ("out", outputs, bottom, 2.3, GREEN),
    ):
        canvas.text((-0.3, y + 0.5), name, ha="right")
        for x, value in enumerate(array):
            canvas.box((left + x, y), text=_words(value), fill=fill)
    for i in range(len(outputs)):
        for source in sources(i):
            canvas.arrow(
                (top + source + 0.5, 1), (bottom + i + 0.5, 2.3), STROKES[i % len(STROKES)]
            )
    return canvas.picture("Which inputs each output depends on")


def images(arrays: Mapping[str, ArrayLike], inches: float = 2.0, cmap: str = "magma") -> Image:
    """Pictures side by side, each `inches` wide, with row 0 at the top."""
    height, width = np.shape(next(iter(arrays.values())))[:2]
    figure = new_figure(inches * len(arrays), inches * height / width + 0.3, layout="constrained")
    for axes, (name, array) in zip(
        figure.subplots(1, len(arrays), squeeze=False)[0], arrays.items(), strict=True
    ):
        pixels = np.asarray(array)
        is_colour = pixels.ndim == 3 and pixels.dtype.kind == "f"
        axes.imshow(pixels.clip(0, 1) if is_colour else pixels, cmap=cmap)
        axes.set_title(name, size=9.5)
        axes.set_axis_off()
    return to_picture(figure, f"Pictures: {', '.join(arrays)}", is_photo=True)


def _plain_axes(height_inches: float) -> tuple[Any, Any]:
    figure = new_figure(6.4, height_inches)
    axes = figure.add_subplot(facecolor=WHITE)
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=9)
    return figure, axes


def curves(x: ArrayLike, ys: Mapping[str, ArrayLike], x_label: str = "") -> Image:
    figure, axes = _plain_axes(2.3)
    for index, (name, y) in enumerate(ys.items()):
        axes.plot(x, y, ("-", "--", ":")[index % 3], color=STROKES[index % 6], label=name)
    axes.set_xlabel(x_label, size=9)
    axes.legend(frameon=False, fontsize=9, loc="upper left", bbox_to_anchor=(1, 1))
    return to_picture(figure, f"A plot of {', '.join(ys)}")


def bars(values: Mapping[str, float], unit: str) -> Image:
    figure, axes = _plain_axes(0.36 * len(values) + 0.2)
    drawn = axes.barh(list(values), list(values.values()), 0.65, color=STROKES[0])
    labels = [f"{each:,.0f}" if each >= 100 else f"{each:.3g}" for each in values.values()]
    axes.bar_label(drawn, labels, padding=4, size=9)
    axes.invert_yaxis()
    axes.set_xlabel(unit, size=9)
    return to_picture(figure, f"A bar for each of {', '.join(values)}, in {unit}")
