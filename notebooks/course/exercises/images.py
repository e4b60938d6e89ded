"""Lesson 8."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import clnb
from course.checker import exercise
from course.trials import Array, Output, floats, integers, try_kernel

_FILTER_ERROR = 0.02  # a device rounds the weights, typically to 8 bits


@exercise
def grey(kernel: Any) -> None:
    """Read the texel at your `int2`, and write a `float4` with one value three times, and alpha."""
    texels = integers(5, 7, 4, low=0, high=255).astype(np.uint8)
    colours = (texels / 255).astype(np.float32)

    def painted(value: Array, alpha: Array) -> Array:
        return np.stack([value, value, value, alpha], -1)

    brightness, alpha = colours[..., :3] @ np.array([0.3, 0.6, 0.1], np.float32), colours[..., 3]
    mistakes = {
        "The grey is right. Keep the source's alpha, `.w`.": painted(brightness, alpha * 0 + 1),
        "The grey is right, but it went into the alpha too.": painted(brightness, brightness),
        "That is the plain mean. Use the weights.": painted(colours[..., :3].mean(-1), alpha),
    }
    out = Output(painted(brightness, alpha), mistakes=mistakes)
    try_kernel(kernel, clnb.Image(texels, normalized=True), out, global_size=(7, 5))


@exercise
def box_blur(kernel: Any) -> None:
    """Declare a literal sampler, and add up nine reads. The sampler takes care of the edges."""
    x = floats(6, 9) + 9

    def blurred(mode: Any) -> Array:
        return np.asarray(sliding_window_view(np.pad(x, 1, mode), (3, 3)).mean((2, 3)))

    hint = "The edges are too dark. `CLK_ADDRESS_CLAMP` reads zeros there; which mode does not?"
    out = Output(blurred("edge"), mistakes={hint: blurred("constant")})
    try_kernel(kernel, x, out, global_size=(9, 6))


@exercise
def enlarge(kernel: Any) -> None:
    """Divide the centre of your texel by the target's size, and read the source there."""
    x = integers(3, 4, low=0, high=8).astype(np.float32) / 8
    how = clnb.Sampler(normalized=True, filter="linear")

    def resampled(factor: int, shift: float) -> Array:
        def stretch(line: Array) -> Array:
            places = (np.arange(len(line) * factor) + shift) / factor - 0.5
            return np.asarray(np.interp(places, np.arange(len(line)), line))

        wide = np.apply_along_axis(stretch, 1, x)
        return np.apply_along_axis(stretch, 0, wide).astype(np.float32)

    for factor in (2, 4):
        mistakes = {
            "The picture is shifted by half a texel. A texel's centre is at `at + 0.5`.": resampled(
                factor, 0
            ),
            "It is blocky. Use float coordinates, and the sampler that is passed in.": x.repeat(
                factor, 0
            ).repeat(factor, 1),
        }
        out = Output(resampled(factor, 0.5), mistakes=mistakes, tolerance=_FILTER_ERROR)
        try_kernel(kernel, x, how, out, global_size=(4 * factor, 3 * factor))
