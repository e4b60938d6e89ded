"""Lesson 11. A `float3` takes the room of four floats, so its arrays have a fourth column."""

from typing import Any

import numpy as np

from course.checker import exercise
from course.trials import Array, Output, floats, try_kernel


def _directions(count: int, seed: int) -> Array:
    vectors = floats(count, 3, seed=seed) + 0.125
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def _padded(vectors: Array) -> Array:
    return np.pad(vectors, ((0, 0), (0, 1))).astype(np.float32)


@exercise
def brightness(kernel: Any) -> None:
    """The cosine of the angle between two vectors of length 1 is their `dot`."""
    normals, sun = _directions(40, 0), (0.6, 0.8, 0.0)
    cosines = normals @ np.array(sun, np.float32)
    mistakes = {
        "The far side gets negative light. It should get none.": cosines,
        "The far side is lit too. It should get no light.": abs(cosines),
    }
    out = Output(np.maximum(cosines, 0), mistakes=mistakes)
    try_kernel(kernel, out, _padded(normals), sun, global_size=len(normals))


@exercise
def meet_wall(kernel: Any) -> None:
    """Solve `dot(from + t * way, normal) == offset` for `t`. Which values of `t` are misses?"""
    start, normal, offset = (1.0, 2.0, -1.0), (0.0, 0.6, 0.8), 5.0
    ways = _directions(200, 1)
    ways = ways[abs(ways @ normal) > 0.05]  # at a grazing angle, rounding would decide
    t = ((offset - np.dot(start, normal)) / (ways @ normal)).astype(np.float32)
    mistakes = {
        "Where `t` is negative, the wall is behind the ray. Store -1 there.": t,
        "The sign of `t` is wrong.": np.where(t < 0, -t, -1),
    }
    out = Output(np.where(t > 0, t, np.float32(-1)), mistakes=mistakes)
    try_kernel(kernel, out, _padded(ways), start, normal, offset, global_size=len(ways))
