"""Plots, heat maps and pictures. Each function gives its notes as HTML, and then its figure.

Of a large array that is on the device, only an even sample is downloaded.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from clnb.notebook.views.outputs import Figure, Output, note
from clnb.runtime.arrays import DeviceArray

Array = NDArray[Any]
AnyArray = Array | DeviceArray

_PLOT_WIDTH, _PLOT_HEIGHT, _PLOT_LEFT, _PLOT_TOP = 420, 140, 74, 20
SHARPNESS = 2  # pixels of a plot for each one of the page
_MAX_POINTS = 2 * _PLOT_WIDTH
_MAX_DOTS = 48
_GREY = "#747b84"  # an image cannot follow the theme, and this reads on light and on dark
# Each line has its own dashes as well as its own colour: the lengths of a dash and of a gap.
_LINES = (("#2f81f7", 1, 0), ("#e8710a", 7, 3), ("#1a9e5c", 2, 3), ("#b561e8", 14, 3))
_MAX_SIDE, _MIN_SHOWN_SIDE, _THINNEST = 640, 256, 24
# From dark to light, so that the order can be read without the hues.
_RAMP = np.array(
    [(48, 18, 92), (56, 84, 150), (30, 142, 148), (84, 196, 108), (250, 230, 60)], np.float64
)


def finite_range(values: Array) -> tuple[float, float]:
    finite = values[np.isfinite(values)] if values.dtype.kind == "f" else values
    return (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)


def even_sample(array: AnyArray) -> tuple[Array, list[str]]:
    """As many elements as a figure can show, on the host, and a note if those are not all."""
    if array.ndim == 1:
        step = -(-len(array) // _MAX_POINTS)
        key: Any = np.s_[::step]
        notes = [f"Sampled: one value in {step:,}."] if step > 1 else []
    else:
        rows, columns = _steps(array)
        key = np.s_[::rows, ::columns]
        text = f"Sampled: one row in {rows:,}, and one column in {columns:,}."
        notes = [text] if rows * columns > 1 else []
    return np.asarray(array[key]), notes


def fractions_between(values: Array, low: float, high: float) -> Array:
    """Where each value lies between the two, or NaN if it is not finite."""
    with np.errstate(all="ignore"):
        # Halved, because the span of two doubles can overflow.
        fractions, span = np.divide(values, 2, dtype=np.float64), high / 2 - low / 2
        if span:
            fractions -= low / 2
            fractions /= span
        else:
            fractions[...] = 0.5
    fractions[~np.isfinite(values)] = np.nan
    return fractions


def line_plot(columns: Array, labels: list[str]) -> list[Output]:
    """One line for each of the first few columns, against the row's index."""
    count, columns = len(columns), columns[:, : len(_LINES)]
    positions, notes = np.arange(count), []
    if count > _MAX_POINTS:
        step = -(-count // _PLOT_WIDTH)
        starts = np.arange(0, count, step)
        # Both ends of each run, so that a single wrong value still shows.
        ends = np.fmin.reduceat(columns, starts), np.fmax.reduceat(columns, starts)
        falls = columns[starts] > columns[np.minimum(starts + step, count) - 1]
        in_order = np.where(falls, ends[::-1], ends)
        columns = in_order.swapaxes(0, 1).reshape(-1, columns.shape[1])
        positions = np.minimum(starts[:, None] + [0, step - 1], count - 1).ravel()
        notes.append(f"Sampled: the lowest and the highest of every {step:,} values.")
    if len(labels) > len(_LINES):
        notes.append(f"The plot has the first {len(_LINES)} of {len(labels)} components.")
    return [*map(note, notes), _plot_figure(columns, positions, count, labels)]


def sampled_line_plot(values: DeviceArray) -> list[Output]:
    sample, notes = even_sample(values)
    positions = sample_positions(sample, len(values))
    return [*map(note, notes), _plot_figure(sample[:, None], positions, len(values), [""])]


def sample_positions(sample: Array, count: int) -> Array:
    """The indices that an `even_sample` of so many values came from."""
    return np.arange(len(sample)) * -(-count // _MAX_POINTS)


def _plot_figure(columns: Array, positions: Array, count: int, labels: list[str]) -> Figure:
    low, high = finite_range(columns)
    image = plot_image(columns, positions, count, labels, (low, high))
    description = f"Plot of {count:,} values, from {low:.5g} to {high:.5g}"
    return Figure.of(image, image.width // SHARPNESS, description)


def plot_image(
    columns: Array, positions: Array, count: int, labels: list[str], limits: tuple[float, float]
) -> Image.Image:
    """The rows are at those positions, of `count`. Values past the limits are drawn at them."""
    plot = _Plot(count, *limits)
    xs = _PLOT_LEFT + positions / max(count - 1, 1) * _PLOT_WIDTH
    for index, column in enumerate(columns.T):
        ys = _PLOT_TOP + (1 - fractions_between(column, *limits).clip(0, 1)) * _PLOT_HEIGHT
        plot.line(xs, ys, index, has_dots=count <= _MAX_DOTS)
        if len(labels) > 1:
            left = _PLOT_LEFT + 100 * index
            plot.line(np.array([left, left + 26]), np.array([7, 7]), index, has_dots=False)
            plot.label(left + 31, 7, labels[index], "lm")
    return plot.image


class _Plot:
    """A clear image with a grid and the labels of its axes. Coordinates are the page's pixels."""

    def __init__(self, count: int, low: float, high: float) -> None:
        right, bottom = _PLOT_LEFT + _PLOT_WIDTH, _PLOT_TOP + _PLOT_HEIGHT
        self.image = Image.new("RGBA", ((right + 6) * SHARPNESS, (bottom + 22) * SHARPNESS))
        self._pen = ImageDraw.Draw(self.image)
        middle = (_PLOT_TOP + bottom) // 2
        for y, value in ((_PLOT_TOP, high), (middle, low / 2 + high / 2), (bottom, low)):
            ends = [each * SHARPNESS for each in (_PLOT_LEFT, y, right, y)]
            self._pen.line(ends, f"{_GREY}40", SHARPNESS)
            if high > low or y == middle:
                self.label(_PLOT_LEFT - 6, y, f"{value:.5g}", "rm")
        self.label(_PLOT_LEFT, bottom + 12, "0", "lm")
        self.label(right, bottom + 12, f"{count - 1:,}", "rm")

    def label(self, x: int, y: int, text: str, anchor: str) -> None:
        self._pen.text((x * SHARPNESS, y * SHARPNESS), text, _GREY, _font(), anchor)

    def line(self, xs: Array, ys: Array, style: int, has_dots: bool) -> None:
        """It breaks where a value is not finite."""
        colour, dash, gap = _LINES[style]
        mask = Image.new("L", self.image.size)
        pen = ImageDraw.Draw(mask)
        points = np.stack([xs, ys], 1) * SHARPNESS
        runs = [run[~np.isnan(run[:, 1])] for run in np.split(points, np.isnan(ys).nonzero()[0])]
        for run in runs:
            pen.line(run.ravel().tolist(), 255, 3)
        for left in range(dash * SHARPNESS, mask.width, (dash + gap) * SHARPNESS) if gap else ():
            pen.rectangle((left, 0, left + gap * SHARPNESS - 1, mask.height), 0)
        for run in runs:
            for x, y in run.tolist() if has_dots or len(run) == 1 else ():
                pen.ellipse((x - 5, y - 5, x + 5, y + 5), 255)
        self.image.paste(colour, mask=mask)


@cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(12 * SHARPNESS)


def heat_map(grid: AnyArray) -> list[Output]:
    """Row 0 is at the top. Values that are not finite are left clear."""
    values, sampling = even_sample(grid) if isinstance(grid, DeviceArray) else (grid, [])
    values = values.view(np.uint8) if values.dtype.kind == "b" else values
    low, high = finite_range(values)
    rows, columns = _steps(values)
    notes = "".join(map(note, sampling))
    if rows * columns > 1:
        values = _extremes(values, rows, columns)
        notes = note(f"Sampled: the most extreme value of each block of {rows:,} by {columns:,}.")
    palette = np.full((257, 4), 255, np.uint8)
    palette[:256, :3] = ramp_colours(256)
    palette[256] = 0
    pixels = palette[
        np.nan_to_num(fractions_between(values, low, high) * 255, nan=256).astype(np.intp)
    ]
    description = f"Heat map, from {low:.5g} to {high:.5g}"
    return [notes, colour_scale(low, high), _figure(pixels, description)]


def ramp_colours(count: int) -> Array:
    """Rows of red, green and blue."""
    levels, stops = np.linspace(0, 1, count), np.linspace(0, 1, len(_RAMP))
    return np.stack([np.interp(levels, stops, channel) for channel in _RAMP.T], 1).astype(np.uint8)


def colour_scale(low: float, high: float) -> str:
    ramp = ",".join("rgb({:.0f},{:.0f},{:.0f})".format(*colour) for colour in _RAMP)
    return (
        f'<div style="font-size:.9em">{low:.5g} (dark) <span style="display:inline-block;'
        f'width:120px;height:.8em;background:linear-gradient(90deg,{ramp})"></span> '
        f"{high:.5g} (light)</div>"
    )


def _extremes(grid: Array, rows: int, columns: int) -> Array:
    """Of each block, the value farthest from its mean, so that a single wrong one still shows."""

    def reduced(ufunc: np.ufunc, array: Array, dtype: Any = None) -> Array:
        for axis, step in enumerate((rows, columns)):
            array = ufunc.reduceat(array, np.arange(0, grid.shape[axis], step), axis, dtype)
        return array

    with np.errstate(all="ignore"):
        lowest, highest = (
            reduced(each, grid).astype(np.float64) for each in (np.minimum, np.maximum)
        )
        counts = reduced(np.add, np.broadcast_to(1.0, grid.shape))
        mean = reduced(np.add, grid, np.float64) / counts
        extreme = np.where(highest - mean >= mean - lowest, highest, lowest)
    return np.where(np.isfinite(lowest) & np.isfinite(highest), extreme, np.nan)


def picture(texels: AnyArray) -> list[Output]:
    """`texels` has the axes height, width and channels; two channels are red and green."""
    shown, sampling = even_sample(texels)
    notes = "".join(map(note, sampling))
    if shown.dtype != np.uint8:
        colours = shown[..., :3]
        low, high = finite_range(colours)
        if shown.dtype.kind == "f" and low > -0.01 and high < 1.01:
            low, high = 0.0, 1.0
        else:
            notes += note(f"Scaled: black is {low:.5g}, and full brightness is {high:.5g}.")
        scaled = [fractions_between(colours, low, high)]
        if shown.dtype.kind == "f":  # an integer's alpha has no agreed full value
            scaled.append(fractions_between(shown[..., 3:], 0, 1))
        fractions = np.nan_to_num(np.concatenate(scaled, -1)).clip(0, 1)
        shown = (fractions * 255).round().astype(np.uint8)
    if shown.shape[2] == 2:
        shown = np.concatenate([shown, np.zeros_like(shown[..., :1])], -1)
    if shown.shape[2] == 4 and not shown[..., 3].any():
        shown = shown[..., :3]
        notes += note("Alpha is 0 everywhere, so it is ignored.")
    return [notes, _figure(shown, f"Picture of {texels.shape[1]} by {texels.shape[0]} texels")]


def _steps(grid: AnyArray) -> tuple[int, int]:
    """How many rows and columns one pixel stands for. A thin strip keeps some thickness."""
    step = -(-max(grid.shape[:2]) // _MAX_SIDE)
    rows, columns = (max(1, min(step, side // _THINNEST)) for side in grid.shape[:2])
    return rows, columns


def _figure(pixels: Array, description: str) -> Figure:
    image = enlarged(pixels)
    return Figure.of(image, image.width, description)


def enlarged(pixels: Array) -> Image.Image:
    """A browser that enlarged it would blur the elements into each other."""
    zoom = -(-_MIN_SHOWN_SIDE // max(pixels.shape[:2]))
    for axis in (0, 1):
        pixels = pixels.repeat(max(zoom, -(-_THINNEST // pixels.shape[axis])), axis)
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
