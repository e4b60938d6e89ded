"""Plots, heat maps and pictures, as HTML that needs no script and no style sheet."""

from __future__ import annotations

import base64
import html
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clnb.notebook.png import encode_png

Array = NDArray[Any]

_PLOT_WIDTH, _PLOT_HEIGHT, _PLOT_LEFT = 420, 140, 74
_MAX_POINTS = 2 * _PLOT_WIDTH
_MAX_DOTS = 48
_BAR_WIDTH = 260
_GREY = "#747b84"  # an image cannot follow the theme, and this reads on light and on dark
# Each line has its own dashes as well as its own colour.
_LINES = (("#2f81f7", "none"), ("#e8710a", "7 3"), ("#1a9e5c", "2 3"), ("#b561e8", "8 3 2 3"))
_MAX_SIDE, _MIN_SHOWN_SIDE, _THINNEST = 640, 256, 24
# From dark to light, so that the order can be read without the hues.
_RAMP = np.array(
    [(48, 18, 92), (56, 84, 150), (30, 142, 148), (84, 196, 108), (250, 230, 60)], np.float64
)


def note(text: str) -> str:
    return f'<div style="opacity:.75;font-size:.9em">{html.escape(text)}</div>'


def finite_range(values: Array) -> tuple[float, float]:
    finite = values[np.isfinite(values)] if values.dtype.kind == "f" else values
    return (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)


def _fractions(values: Array, low: float, high: float) -> Array:
    """Where each value lies between the two, or NaN if it is not finite."""
    with np.errstate(all="ignore"):
        # Halved, because the span of two doubles can overflow.
        halves, span = values.astype(np.float64) / 2, high / 2 - low / 2
        fractions = (halves - low / 2) / span if span else np.full(values.shape, 0.5)
    return np.where(np.isfinite(halves), fractions, np.nan)


def line_plot(columns: Array, labels: list[str]) -> str:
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
    low, high = finite_range(columns)
    xs = _PLOT_LEFT + positions / max(count - 1, 1) * _PLOT_WIDTH
    top, bottom, right = 20, 20 + _PLOT_HEIGHT, _PLOT_LEFT + _PLOT_WIDTH
    shapes = [
        f'<path d="M{_PLOT_LEFT} {top}H{right}M{_PLOT_LEFT} {(top + bottom) // 2}H{right}'
        f'M{_PLOT_LEFT} {bottom}H{right}" stroke="currentColor" opacity=".2"/>',
        _label(_PLOT_LEFT - 6, (top + bottom) // 2 + 4, f"{low / 2 + high / 2:.5g}", "end"),
        _label(_PLOT_LEFT, bottom + 16, "0", "start"),
        _label(right, bottom + 16, f"{count - 1:,}", "end"),
    ]
    if high > low:
        shapes.append(_label(_PLOT_LEFT - 6, top + 4, f"{high:.5g}", "end"))
        shapes.append(_label(_PLOT_LEFT - 6, bottom + 4, f"{low:.5g}", "end"))
    for index, column in enumerate(columns.T):
        colour, dashes = _LINES[index]
        ys = bottom - _fractions(column, low, high) * _PLOT_HEIGHT
        stroke = f'fill="none" stroke="{colour}" stroke-width="1.6" stroke-dasharray="{dashes}"'
        shapes.append(f'<path d="{_path(xs, ys)}" {stroke} stroke-linejoin="round"/>')
        if count <= _MAX_DOTS:
            shapes += [
                f'<circle cx="{x:.1f}" cy="{y:.1f}" r="2.5" fill="{colour}"/>'
                for x, y in zip(xs, ys, strict=True)
                if not np.isnan(y)
            ]
        if len(labels) > 1:
            left = _PLOT_LEFT + 100 * index
            shapes.append(f'<path d="M{left} 7h26" {stroke}/>')
            shapes.append(_label(left + 31, 11, labels[index], "start"))
    width, height = right + 6, bottom + 22
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" color="{_GREY}" '
        f'font-family="sans-serif" font-size="11">{"".join(shapes)}</svg>'
    )
    # As an image: in a notebook that is not trusted, Jupyter leaves only the digits of inline SVG.
    return (
        f'<img alt="Plot of {count:,} values, from {low:.5g} to {high:.5g}" width="{width}" '
        f'style="display:block;margin:0;max-width:100%" src="data:image/svg+xml;base64,'
        f'{base64.b64encode(svg.encode()).decode()}">{"".join(map(note, notes))}'
    )


def _label(x: int, y: int, text: str, anchor: str) -> str:
    place = f'x="{x}" y="{y}" text-anchor="{anchor}"'
    return f'<text {place} fill="currentColor">{html.escape(text)}</text>'


def _path(xs: Array, ys: Array) -> str:
    """The line breaks where a value is not finite."""
    steps, command = [], "M"
    for x, y in zip(xs.tolist(), ys.tolist(), strict=True):
        if y == y:
            steps.append(f"{command}{x:.1f} {y:.1f}")
        command = "L" if y == y else "M"
    return "".join(steps)


def bar_plot(bars: Sequence[tuple[str, float, str]], marked: int) -> str:
    """Each bar has a label, a length, and that length in words. One is marked out."""
    longest = max(length for _, length, _ in bars) or 1.0
    cells = []
    for index, (label, length, words) in enumerate(bars):
        look = "" if index == marked else "opacity:.45;"
        cells.append(
            f'<div style="text-align:right">{html.escape(label)}</div><div style="white-space:'
            f'nowrap"><span style="display:inline-block;height:.8em;background:{_LINES[0][0]};'
            f'{look}width:{max(1, _BAR_WIDTH * length / longest):.0f}px"></span> '
            f"{html.escape(words)}</div>"
        )
    return (
        '<div role="figure" aria-label="Bar plot" style="display:grid;grid-template-columns:auto '
        'auto;justify-content:start;gap:2px 8px;margin:6px 0;font-size:.9em">'
        f"{''.join(cells)}</div>"
    )


def heat_map(values: Array) -> str:
    """Row 0 is at the top. Values that are not finite are left clear."""
    shown, notes = _sample(values)
    low, high = finite_range(shown)
    fractions = _fractions(shown, low, high)
    levels, stops = np.linspace(0, 1, 256), np.linspace(0, 1, len(_RAMP))
    palette = np.full((257, 4), 255, np.uint8)
    palette[:256, :3] = np.stack([np.interp(levels, stops, channel) for channel in _RAMP.T], 1)
    palette[256] = 0
    pixels = palette[np.nan_to_num(fractions * 255, nan=256).astype(np.intp)]
    ramp = ",".join("rgb({:.0f},{:.0f},{:.0f})".format(*colour) for colour in _RAMP)
    scale = (
        f'<div style="font-size:.9em">{low:.5g} <span style="display:inline-block;width:120px;'
        f'height:.8em;background:linear-gradient(90deg,{ramp})"></span> {high:.5g}</div>'
    )
    return _image(pixels, f"Heat map, from {low:.5g} to {high:.5g}") + scale + notes


def picture(texels: Array) -> str:
    """`texels` has the axes height, width and channels; two channels are red and green."""
    shown, notes = _sample(texels)
    if shown.dtype != np.uint8:
        colours = shown[..., :3]
        low, high = finite_range(colours)
        if shown.dtype.kind == "f" and low > -0.01 and high < 1.01:
            low, high = 0.0, 1.0
        else:
            notes += note(f"Scaled: black is {low:.5g}, and full brightness is {high:.5g}.")
        scaled = [_fractions(colours, low, high)]
        if shown.dtype.kind == "f":  # an integer's alpha has no agreed full value
            scaled.append(_fractions(shown[..., 3:], 0, 1))
        fractions = np.nan_to_num(np.concatenate(scaled, -1)).clip(0, 1)
        shown = (fractions * 255).round().astype(np.uint8)
    if shown.shape[2] == 2:
        shown = np.concatenate([shown, np.zeros_like(shown[..., :1])], -1)
    if shown.shape[2] == 4 and not shown[..., 3].any():
        shown = shown[..., :3]
        notes += note("Alpha is 0 everywhere, so it is ignored.")
    return _image(shown, f"Picture of {texels.shape[1]} by {texels.shape[0]} texels") + notes


def _sample(grid: Array) -> tuple[Array, str]:
    step = -(-max(grid.shape[:2]) // _MAX_SIDE)
    # Both sides shrink alike, except that a thin strip keeps some thickness.
    rows, columns = (max(1, min(step, side // _THINNEST)) for side in grid.shape[:2])
    message = note(f"Sampled: one row in {rows:,}, and one column in {columns:,}.")
    return grid[::rows, ::columns], message if step > 1 else ""


def _image(pixels: Array, description: str) -> str:
    zoom = -(-_MIN_SHOWN_SIDE // max(pixels.shape[:2]))
    height, width = (max(side * zoom, _THINNEST) for side in pixels.shape[:2])
    data = base64.b64encode(encode_png(pixels)).decode()
    return (
        f'<img alt="{description}" width="{width}" height="{height}" style="display:block;margin:'
        f'4px 0;max-width:100%;height:auto;aspect-ratio:{width}/{height};image-rendering:pixelated"'
        f' src="data:image/png;base64,{data}">'
    )
