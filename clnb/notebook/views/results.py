"""Show a device array, or the arrays that a launch wrote, each in the form that suits its shape."""

from __future__ import annotations

import html
import math
from collections.abc import Sequence

import numpy as np

from clnb.interface.images import ImageInfo
from clnb.interface.records import ArgInfo
from clnb.interface.tables import html_table
from clnb.notebook.views.figures import (
    AnyArray,
    Array,
    even_sample,
    finite_range,
    heat_map,
    line_plot,
    picture,
    sampled_line_plot,
)
from clnb.notebook.views.outputs import Output, inline_html, merge_html, note
from clnb.runtime.arrays import DeviceArray, as_array
from clnb.runtime.launcher import Launch

_EDGE_ROWS = 3  # a long table keeps this many at each end
_MAX_COLUMNS = 8
_GAP = "⋯"


def launch_outputs(launch: Launch) -> list[Output]:
    args = {arg.name: arg for arg in launch.wait().args}
    size = " &times; ".join(f"{count:,}" for count in launch.global_size)
    parts: list[Output] = [
        f"<div><b>{html.escape(launch.kernel_name)}</b> over {size} work-items</div>"
    ]
    for name, value in launch.outputs.items():
        array = value if isinstance(value, np.ndarray) else as_array(value)
        parts += _array_parts(args[name], np.asarray(array), launch.global_size)
    if len(parts) == 1:
        parts.append(note("It writes no array."))
    return merge_html(parts)


def launch_html(launch: Launch) -> str:
    """For where there can be only one output."""
    return inline_html(launch_outputs(launch))


def array_outputs(array: DeviceArray) -> list[Output]:
    """Only the elements that are shown come to the host."""
    heading = _heading("DeviceArray", array, [f"on {array._context.name}"])
    if not array.size:
        return [heading]
    array = array.reshape([size for size in array.shape if size > 1] or [1])
    if array.ndim > 1 and _is_numeric(array):
        return merge_html([heading, *_grid_parts(array, has_lanes=False, caption="")])
    row, names = array.reshape(-1), array.dtype.names
    table = _table([row[name] for name in names], list(names)) if names else _table([row], [""])
    has_plot = len(row) > 1 and _is_numeric(row)
    return merge_html([heading, table, *(sampled_line_plot(row) if has_plot else [])])


def array_html(array: DeviceArray) -> str:
    return inline_html(array_outputs(array))


def _heading(name: str, array: AnyArray, facts: Sequence[str]) -> str:
    facts = ["struct" if array.dtype.names else str(array.dtype), f"shape {array.shape}", *facts]
    return (
        f'<div style="margin-top:8px"><b>{html.escape(name)}</b> '
        f'<span style="opacity:.75">{html.escape(" · ".join(facts))}</span></div>'
    )


def _array_parts(arg: ArgInfo, array: Array, global_size: Sequence[int]) -> list[Output]:
    heading = _heading(
        arg.name, array, _statistics(array) if array.size and _is_numeric(array) else []
    )
    if not array.size:
        return [heading]
    if arg.image:
        return [heading, *_image_parts(arg.image, array)]
    return [heading, *_buffer_parts(arg, array, global_size)]


def _is_numeric(array: AnyArray) -> bool:
    return array.dtype.kind in "biuf"


def _statistics(array: Array) -> list[str]:
    if array.dtype.kind != "f":
        return [f"from {array.min()} to {array.max()}"]
    is_finite = np.isfinite(array)
    others = array.size - np.count_nonzero(is_finite)
    facts = ["from {:.6g} to {:.6g}".format(*finite_range(array))] if others < array.size else []
    if others:
        first = ", ".join(map(str, np.unravel_index(is_finite.argmin(), array.shape or (1,))))
        facts.append(f"{others:,} NaN or infinite, the first at [{first}]")
        facts.append("check='nan' stops where a kernel makes one")
    return facts


def _image_parts(info: ImageInfo, texels: Array) -> list[Output]:
    if texels.ndim == info.dim + info.arrayed:
        texels = texels[..., None]
    if texels.ndim == 2:
        return picture(texels[None])
    if texels.ndim == 3:
        return picture(texels)
    part = "Layer" if info.arrayed else "Slice"
    return [note(f"{part} 0 of {len(texels):,}."), *picture(texels[0])]


def _buffer_parts(arg: ArgInfo, array: Array, global_size: Sequence[int]) -> list[Output]:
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
            [table, *line_plot(_plottable(array[:, :used]), labels)] if len(array) > 1 else [table]
        )
    return _grid_parts(array if has_lanes else array[..., 0], has_lanes, caption)


def _grid_parts(array: AnyArray, has_lanes: bool, caption: str) -> list[Output]:
    if array.ndim == 3 and array.shape[2] in (3, 4) and _holds_colours(array):
        return [caption, *picture(array)]
    if array.ndim > 2:
        last = [":", ":", "0"] if has_lanes else [":", ":"]
        index = ["0"] * (array.ndim - len(last)) + last
        array = array[tuple(0 if each == "0" else slice(None) for each in index)]
        caption += note(f"Only the slice [{', '.join(index)}] is shown.")
    parts = [caption, *heat_map(array)]
    if array.shape[1] <= _MAX_COLUMNS:
        parts.insert(0, _table(list(array.T), list(map(str, range(array.shape[1])))))
    return parts


def _holds_colours(array: AnyArray) -> bool:
    low, high = finite_range(array if isinstance(array, np.ndarray) else even_sample(array)[0])
    return array.dtype == np.uint8 or (array.dtype.kind == "f" and low >= 0 and high <= 1)


def _plottable(array: Array) -> Array:
    return array.astype(np.uint8) if array.dtype.kind == "b" else array


def _table(columns: Sequence[AnyArray], labels: list[str]) -> str:
    """A single column lies on its side, which leaves more room for the figure below."""
    count = len(columns[0])

    def rows(indices: range) -> list[list[str]]:
        return [[f"[{i}]", *(_number(column[i]) for column in columns)] for i in indices]

    if count <= 2 * _EDGE_ROWS + 2:
        body = rows(range(count))
    else:
        gap = [_GAP] * (len(columns) + 1)
        body = [*rows(range(_EDGE_ROWS)), gap, *rows(range(count - _EDGE_ROWS, count))]
    if len(columns) == 1 and count > 1:
        indices, values = zip(["", *labels], *body, strict=True)
        return html_table(indices, [values])
    return html_table(["", *labels], body)


def _number(value: object) -> str:
    if isinstance(value, np.ndarray | DeviceArray):
        return np.array2string(np.asarray(value), threshold=_MAX_COLUMNS, precision=6)
    return str(value)
