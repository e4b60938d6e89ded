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
    for n, sun in ((40, (0.6, 0.8, 0.0)), (301, (-0.48, 0.6, 0.64))):
        normals = _directions(n, 0)
        cosines = normals @ np.array(sun, np.float32)
        mistakes = {
            "The far side gets negative light. It should get none.": cosines,
            "The far side is lit too. It should get no light.": abs(cosines),
            "The wrong side is lit. `sun` points towards the sun.": np.maximum(-cosines, 0),
            "It squeezes the cosine into 0 to 1, so the far side is lit. Cut it off at 0.": (
                (cosines + 1) / 2
            ),
            "That is the cosine of the `dot`, which is a cosine already.": np.cos(cosines),
        }
        out = Output(np.maximum(cosines, 0), mistakes=mistakes, needs=lambda i: [[i]])
        try_kernel(kernel, out, _padded(normals), sun, global_size=n)


def _ahead(t: Array) -> Array:
    return np.where(t > 0, t, -1).astype(np.float32)


@exercise
def meet_wall(kernel: Any) -> None:
    """Solve `dot(from + t * way, normal) == offset` for `t`. Which values of `t` are misses?"""
    for n, start, normal, offset in (
        (20, (1.0, 2.0, -1.0), (0.0, 0.6, 0.8), 5.0),
        (400, (3.0, 1.0, 0.5), (0.48, -0.6, 0.64), 0.75),  # from the other side, and close by
    ):
        ways = _directions(n, 1)
        ways = ways[abs(ways @ normal) > 0.05]  # at a grazing angle, rounding would decide
        closing = ways @ normal
        t = (offset - np.dot(start, normal)) / closing
        mistakes = {
            "Where `t` is negative, the wall is behind the ray. Store -1 there.": t,
            "The sign of `t` is wrong.": _ahead(-t),
            "A wall behind the ray is taken for a hit. A negative `t` is a miss.": abs(t),
            "A miss should give -1, not 0.": np.maximum(t, 0),
            "A `t` between -1 and 0 is a miss too.": np.maximum(t, -1),
            "That is for a wall with an `offset` of 0.": _ahead(t - offset / closing),
            "`dot(from, normal)` has the wrong sign: it is taken from `offset`.": (
                _ahead(2 * offset / closing - t)
            ),
            "That is for a ray that starts at (0, 0, 0), not at `from`.": _ahead(offset / closing),
            **{
                f"It takes every ray that goes {way} the normal for a hit. That holds on only one "
                "side of the wall, so go by the sign of `t`.": np.where(sign * closing > 0, t, -1)
                for way, sign in (("with", 1), ("against", -1))
            },
        }
        out = Output(_ahead(t), mistakes=mistakes, needs=lambda i: [[i]])
        try_kernel(kernel, out, _padded(ways), start, normal, offset, global_size=len(ways))
