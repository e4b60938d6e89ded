"""Show the arrays that a launch wrote, each in the form that suits its shape."""

from __future__ import annotations

import html
import math
from collections.abc import Sequence

import numpy as np

from clnb.interface.images import ImageInfo
from clnb.interface.records import ArgInfo
from clnb.interface.tables import html_table
from clnb.notebook.figures import Array, finite_range, heat_map, line_plot, note, picture
from clnb.runtime.launcher import Launch

_EDGE_ROWS = 3  # a long table keeps this many at each end
_MAX_COLUMNS = 8


def launch_html(launch: Launch) -> str:
    args = {arg.name: arg for arg in launch.wait().args}
    size = " &times; ".join(f"{count:,}" for count in launch.global_size)
    parts = [f"<div><b>{html.escape(launch.kernel_name)}</b> over {size} work-items</div>"]
    parts += [
        _output(args[name], np.asarray(value), launch.global_size)
        for name, value in launch.outputs.items()
    ]
    if len(parts) == 1:
        parts.append(note("It writes no array."))
    return f'<div class="clnb-result">{"".join(parts)}</div>'


def _output(arg: ArgInfo, array: Array, global_size: Sequence[int]) -> str:
    facts = ["struct" if array.dtype.names else str(array.dtype), f"shape {array.shape}"]
    if array.size and _is_numeric(array):
        facts += _statistics(array)
    if not array.size:
        parts = []
    elif arg.image:
        parts = _image_parts(arg.image, array)
    else:
        parts = _buffer_parts(arg, array, global_size)
    columns = "".join(f'<div style="max-width:100%">{part}</div>' for part in parts)
    return (
        f'<div style="margin-top:8px"><b>{html.escape(arg.name)}</b> '
        f'<span style="opacity:.75">{html.escape(" · ".join(facts))}</span></div>'
        f'<div style="display:flex;flex-wrap:wrap;gap:4px 20px;align-items:center">{columns}</div>'
    )


def _is_numeric(array: Array) -> bool:
    return array.dtype.kind in "biuf"


def _statistics(array: Array) -> list[str]:
    if array.dtype.kind != "f":
        return [f"from {array.min()} to {array.max()}"]
    others = array.size - np.count_nonzero(np.isfinite(array))
    facts = ["from {:.6g} to {:.6g}".format(*finite_range(array))] if others < array.size else []
    return [*facts, f"{others:,} NaN or infinite"] if others else facts


def _image_parts(info: ImageInfo, texels: Array) -> list[str]:
    if texels.ndim == info.dim + info.arrayed:
        texels = texels[..., None]
    if texels.ndim == 2:
        return [picture(texels[None])]
    if texels.ndim == 3:
        return [picture(texels)]
    part = "Layer" if info.arrayed else "Slice"
    return [picture(texels[0]) + note(f"{part} 0 of {len(texels):,}.")]


def _buffer_parts(arg: ArgInfo, array: Array, global_size: Sequence[int]) -> list[str]:
    if names := array.dtype.names:
        return [_table([array.reshape(-1)[name] for name in names], list(names))]
    if not _is_numeric(array):
        return [_table([array.reshape(-1)], [arg.name])]
    lanes = math.prod(arg.dtype.shape) if arg.dtype and arg.dtype.base == array.dtype else 1
    has_lanes = lanes > 1 and array.size % lanes == 0
    if has_lanes:
        array = array.reshape(-1, lanes) if array.shape[-1] != lanes else np.atleast_2d(array)
    else:
        array = np.atleast_1d(array.squeeze())[..., None]
    caption = ""
    if array.ndim == 2 and len(global_size) == 2 and math.prod(global_size) == len(array):
        array = array.reshape(*global_size[::-1], -1)
        caption = note(f"In the launch's shape: {global_size[1]:,} rows of {global_size[0]:,}.")
    if array.ndim == 2:
        used = arg.data_type.count if has_lanes and arg.data_type else 1
        labels = [f".s{lane:x}" for lane in range(used)] if has_lanes else [arg.name]
        table = _table(list(array.T[:used]), labels)
        return (
            [table, line_plot(_plottable(array[:, :used]), labels)] if len(array) > 1 else [table]
        )
    return _grid_parts(array if has_lanes else array[..., 0], has_lanes, caption)


def _grid_parts(array: Array, has_lanes: bool, caption: str) -> list[str]:
    if array.ndim == 3 and array.shape[2] in (3, 4) and _holds_colours(array):
        return [picture(array) + caption]
    if array.ndim > 2:
        index = ["0"] * (array.ndim - 2 - has_lanes) + [":", ":"] + ["0"] * has_lanes
        array = array[tuple(0 if each == "0" else slice(None) for each in index)]
        caption += note(f"Only the slice [{', '.join(index)}] is shown.")
    parts = [heat_map(_plottable(array)) + caption]
    if array.shape[1] <= _MAX_COLUMNS:
        parts.insert(0, _table(list(array.T), list(map(str, range(array.shape[1])))))
    return parts


def _holds_colours(array: Array) -> bool:
    low, high = finite_range(array)
    return array.dtype == np.uint8 or (array.dtype.kind == "f" and low >= 0 and high <= 1)


def _plottable(array: Array) -> Array:
    return array.astype(np.uint8) if array.dtype.kind == "b" else array


def _table(columns: list[Array], labels: list[str]) -> str:
    count = len(columns[0])

    def rows(indices: range) -> list[list[str]]:
        return [[f"[{i}]", *(_number(column[i]) for column in columns)] for i in indices]

    if count <= 2 * _EDGE_ROWS + 2:
        return html_table(["", *labels], rows(range(count)))
    gap = ["⋮"] * (len(columns) + 1)
    ends = rows(range(_EDGE_ROWS)), rows(range(count - _EDGE_ROWS, count))
    return html_table(["", *labels], [*ends[0], gap, *ends[1]])


def _number(value: object) -> str:
    if isinstance(value, np.ndarray):
        return np.array2string(value, threshold=_MAX_COLUMNS, precision=6)
    return str(value)
