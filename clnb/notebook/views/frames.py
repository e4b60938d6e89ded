"""The frames of an animation, which all share one scale."""

from __future__ import annotations

import io
import math
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from clnb.errors import ArgumentError
from clnb.notebook.views.figures import (
    SHARPNESS,
    Array,
    colour_scale,
    enlarged,
    even_sample,
    finite_range,
    fractions_between,
    plot_image,
    ramp_colours,
    sample_positions,
)
from clnb.notebook.views.outputs import note
from clnb.runtime import images
from clnb.runtime.arrays import as_array
from clnb.runtime.by_value import describe

# A GIF has 256 colours. The last is for values that are not finite.
_LEVELS, _NOT_FINITE = 255, (160, 160, 160)
_PALETTE = ramp_colours(_LEVELS).tobytes() + bytes(_NOT_FINITE)
_GIF_FRAME_MS = 40
_SHAPES = "numbers in a line, in a grid, or in a grid of vectors with a last axis of up to 4"


class Frame(NamedTuple):
    image: Image.Image
    width: int  # to show it at
    caption: str  # HTML
    description: str


class Painter:
    """Without limits, the first values that are not all equal set them for good."""

    def __init__(self, limits: Any) -> None:
        self.limits = None if limits is None else _read_limits(limits)

    def paint(self, shown: Any) -> Frame:
        array = as_array(shown, "show")
        has_vectors = array.ndim == 3 and array.shape[2] <= 4
        if (
            array.dtype.kind not in "biufc"
            or not array.size
            or not (array.ndim in (1, 2) or has_vectors)
        ):
            raise ArgumentError(f"show takes {_SHAPES}; it got {describe(shown)}.", "show")
        values, notes = even_sample(array)
        if has_vectors and values.shape[2] >= 3 and _are_colours(shown, values):
            colours = values if values.dtype == np.uint8 else np.nan_to_num(values).clip(0, 1) * 255
            image = enlarged(colours[..., :3].astype(np.uint8))
            return Frame(image, image.width, "".join(map(note, notes)), "Picture")
        if has_vectors and values.shape[2] == 1:
            values = values[..., 0]
        if values.ndim == 3 or values.dtype.kind == "c":
            values = _magnitudes(values)
            notes.append("Magnitudes are shown.")
        low, high = self._limits_for(values)
        caption, span = "".join(map(note, notes)), f"from {low:.5g} to {high:.5g}"
        if values.ndim == 1:
            positions = sample_positions(values, len(array))
            image = plot_image(values[:, None], positions, len(array), [""], (low, high))
            return Frame(image, image.width // SHARPNESS, caption, f"Plot, {span}")
        image = _heat_map(values, low, high)
        return Frame(image, image.width, colour_scale(low, high) + caption, f"Heat map, {span}")

    def _limits_for(self, values: Array) -> tuple[float, float]:
        if self.limits is None or self.limits[0] == self.limits[1]:
            seen = (*finite_range(values), *(self.limits or ()))
            self.limits = min(seen), max(seen)
        return self.limits


def _read_limits(limits: Any) -> tuple[float, float]:
    try:
        low, high = map(float, limits)
    except (TypeError, ValueError):
        low = high = math.nan
    if not -math.inf < low < high < math.inf:
        message = f"limits takes (low, high), two finite numbers in that order; it got {limits!r}."
        raise ArgumentError(message, "limits")
    return low, high


def _are_colours(shown: object, values: Array) -> bool:
    is_image = isinstance(shown, images.Image) and values.dtype.kind == "f"
    return is_image or values.dtype == np.uint8


def _magnitudes(values: Array) -> Array:
    with np.errstate(over="ignore"):
        sizes = np.abs(values) if values.dtype.kind == "c" else values
        if sizes.ndim < 3:
            return sizes
        return np.sqrt(np.einsum("ijk,ijk->ij", sizes, sizes, dtype=np.float64, casting="unsafe"))  # type: ignore[no-any-return]


def _heat_map(values: Array, low: float, high: float) -> Image.Image:
    levels = fractions_between(values, low, high)
    levels *= _LEVELS - 1  # in place, since new arrays take longer than the arithmetic
    levels.clip(0, _LEVELS - 1, out=levels).round(out=levels)
    levels[np.isnan(levels)] = _LEVELS
    image = enlarged(levels.astype(np.uint8)[..., None])
    image.putpalette(_PALETTE)
    return image


def png_of(frame: Frame) -> bytes:
    file = io.BytesIO()
    # Pillow stores colours as differences, in which a search for more than runs costs much and
    # finds little.
    strategy = zlib.Z_RLE if frame.image.mode == "RGB" else zlib.Z_DEFAULT_STRATEGY
    frame.image.save(file, "PNG", compress_level=1, compress_type=strategy)
    return file.getvalue()


def gif_of(frames: Sequence[Frame]) -> bytes:
    """It loops for ever."""
    first, *rest = (_with_palette(frame.image) for frame in frames)
    file = io.BytesIO()
    first.save(file, "GIF", save_all=True, append_images=rest, duration=_GIF_FRAME_MS, loop=0)
    return file.getvalue()


def _with_palette(image: Image.Image) -> Image.Image:
    if image.mode == "RGBA":  # a GIF has no partly clear pixels, so a plot gets a white ground
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    # Pillow's default method takes up to a second for a frame.
    return image if image.mode == "P" else image.quantize(method=Image.Quantize.FASTOCTREE)
