"""Lesson 8."""

import re
from contextlib import suppress
from typing import Any

import numpy as np

import clnb
from course.checker import exercise
from course.trials import Array, Output, floats, integers, need_kernel, try_kernel, uses
from course.verdicts import NotYet

_FILTER_ERROR = 0.02  # a device rounds the weights, typically to 8 bits
_READ_AT_INTEGERS = re.compile(r"call .*read_imagef\w*ocl_samplerDv2_i")


def _painted(value: Array, alpha: Array) -> Array:
    return np.stack([value, value, value, alpha], -1)


@exercise
def grey(kernel: Any) -> None:
    """Read the texel at your `int2`, and write a `float4` with one value three times, and alpha."""
    weights = np.array([0.3, 0.6, 0.1, 1], np.float32)
    for height, width in ((5, 7), (70, 33)):
        texels = integers(height, width, 4, low=0, high=255).astype(np.uint8)
        colours = (texels / 255).astype(np.float32)
        value, alpha = colours[..., :3] @ weights[:3], colours[..., 3]
        mistakes = {
            "The grey is right. Keep the source's alpha, `.w`.": _painted(value, alpha * 0 + 1),
            "The grey is right, but it went into the alpha too.": _painted(value, value),
            "That is the plain mean. Use the weights.": _painted(colours[..., :3].mean(-1), alpha),
            "Each channel is weighted, but the three are not added up.": colours * weights,
            "Red and blue have each other's weights. Red is `.x`.": (
                _painted(colours[..., 2::-1] @ weights[:3], alpha)
            ),
            "It is 255 times too dark. `read_imagef` already gives 0 to 1.": (
                _painted(value / 255, alpha)
            ),
        }
        out = Output(_painted(value, alpha), mistakes=mistakes)
        try_kernel(kernel, clnb.Image(texels, normalized=True), out, global_size=(width, height))


def _block_sums(x: Array, beyond: Any, steps: range = range(-1, 2)) -> Array:
    height, width, _ = x.shape
    padded = np.pad(x, ((2, 2), (2, 2), (0, 0)), beyond)
    shifted = [padded[2 + dy :, 2 + dx :][:height, :width] for dy in steps for dx in steps]
    return np.asarray(np.sum(shifted, 0))


@exercise
def box_blur(kernel: Any) -> None:
    """Declare a literal sampler, and add up nine reads. The sampler takes care of the edges."""
    dark = "The edges are too dark: what lies beyond them counts as 0."
    if uses(kernel, r"\bCLK_ADDRESS_CLAMP\b"):
        dark += " `CLK_ADDRESS_CLAMP` reads zeros there; which mode does not?"
    counts_texels = not uses(kernel, r"get_image_(dim|width)|get_global_size")
    is_unscaled = counts_texels and uses(kernel, "CLK_NORMALIZED_COORDS_TRUE")
    for height, width in ((6, 9), (70, 33)):
        x = floats(height, width, 4) / 16 + 0.5
        blurred = _block_sums(x, "edge") / 9
        mistakes = {
            "Its sampler takes coordinates from 0 to 1, and these count texels.": (
                lambda _: is_unscaled
            ),
            dark: _block_sums(x, "constant") / 9,
            "Beyond the edge it takes the opposite side's texels.": _block_sums(x, "wrap") / 9,
            "That is the sum of the nine. Divide it.": blurred * 9,
            "That adds up 2 by 2 texels. The steps should be -1, 0 and 1.": (
                _block_sums(x, "edge", range(-1, 1)) / 9
            ),
            "Red is right, but it went into every channel. Keep all four.": blurred[..., [0] * 4],
            "The colours are right. Blur the alpha too.": (
                lambda got, blurred=blurred: np.allclose(got[..., :3], blurred[..., :3], atol=1e-4)
            ),
            "Each read blends four texels, half a texel up and to the left. With a linear filter, "
            "a texel's centre is at `at + 0.5`.": (
                lambda got, x=x: np.allclose(got, _off_centre(x), atol=_FILTER_ERROR)
            ),
        }
        try_kernel(kernel, x, Output(blurred, mistakes=mistakes), global_size=(width, height))
    _refuse_undefined_reads(kernel)


def _off_centre(x: Array) -> Array:
    """The blur, if each read is linear and at a texel's corner."""
    wider = np.pad(x, ((2, 2), (2, 2), (0, 0)), "edge")
    corners = _block_sums(wider, "edge", range(-1, 1)) / 4
    return _block_sums(corners, "edge")[2:-2, 2:-2] / 9


def _refuse_undefined_reads(kernel: clnb.Kernel) -> None:
    """clnb gives these a meaning, and other implementations need not."""
    program = _by_itself(kernel)
    samplers = [row.name or "" for row in program.descriptor_map if row.entry == "sampler"]
    unfit = [each for each in samplers if re.search("COORDS_TRUE|LINEAR|REPEAT", each)]
    if samplers and unfit == samplers and _READ_AT_INTEGERS.search(program.llvm_ir):
        raise NotYet(
            "The result is right here, but OpenCL leaves it undefined. Integer coordinates need a "
            "sampler that is not normalized, does not repeat, and takes the nearest texel."
        )


def _by_itself(kernel: Any) -> clnb.Program:
    """The kernel's program; an empty one if that needs the options of its cell, or has others."""
    with suppress(clnb.CompileError):
        program = clnb.compile(need_kernel(kernel).source, "-w")
        if len(program.kernels) == 1:
            return program
    return clnb.compile("kernel void empty() {}")


def _sampled(x: Array, columns: Array, rows: Array) -> Array:
    """A linear filter's result, at normalized coordinates."""
    for axis, places in enumerate((rows, columns)):
        centres = (np.arange(x.shape[axis]) + 0.5) / x.shape[axis]
        x = np.apply_along_axis(lambda line, p=places, c=centres: np.interp(p, c, line), axis, x)
    return x.astype(np.float32)


@exercise
def enlarge(kernel: Any) -> None:
    """Divide the centre of your texel by the target's size, and read the source there."""
    how = clnb.Sampler(normalized=True, filter="linear")
    if _READ_AT_INTEGERS.search(_by_itself(kernel).llvm_ir):
        raise NotYet("It reads at an `int2`. This sampler takes a `float2`, from 0 to 1.")
    for height, width, down, across in ((3, 4, 6, 8), (2, 2, 3, 3), (5, 3, 72, 20)):
        x = integers(height, width, 4, low=0, high=8).astype(np.float32) / 8
        columns, rows = np.arange(across), np.arange(down)

        def at(shift: float, wide: int, high: int, places: Any = (x, columns, rows)) -> Array:
            x, columns, rows = places
            return _sampled(x, (columns + shift) / wide, (rows + shift) / high)

        mistakes = {
            "The picture is shifted by half a texel. A texel's centre is at `at + 0.5`.": (
                at(0, across, down)
            ),
            "The source is copied at its own size. Divide by the size of the target.": (
                at(0.5, width, height)
            ),
            "The half is added after the division. It is half a texel, so add it before.": (
                _sampled(x, columns / across + 0.5, rows / down + 0.5)
            ),
            "Both coordinates are divided by the width. The row needs the height.": (
                at(0.5, across, across)
            ),
            "It stretches by one whole factor. Divide by the target's own width and height.": (
                at(0.5, width * (across // width), height * (across // width))
            ),
            "Every texel is the source's first, as if each coordinate were 0. An integer division "
            "would do that.": np.broadcast_to(x[0, 0], (down, across, 4)),
            "A large part shows only the source's last corner. With this sampler, coordinates run "
            "from 0 to 1.": lambda got, x=x: np.allclose(
                got[len(got) // 2 + 1 :, got.shape[1] // 2 + 1 :], x[-1, -1]
            ),
        }
        out = Output(at(0.5, across, down), mistakes=mistakes, tolerance=_FILTER_ERROR)
        try_kernel(kernel, x, how, out, global_size=(across, down))
