"""Lesson 3. The compiler itself says what the right answers are."""

from typing import Any

import numpy as np

import clnb
from course.answers import compare_entries
from course.checker import exercise
from course.trials import Output, floats, need_kernel, try_kernel
from course.verdicts import NotYet

SHADE = """
kernel void shade(uchar level, global float4* pixels, float2 light, global const float* depth,
                  short steps, float3 tint, float fog, global const float4* normals) {
    size_t i = get_global_id(0);
    pixels[i] = normals[i] * depth[i] * (level + light.x + steps + tint.x + fog);
}"""


def _shade_args() -> dict[str, clnb.ArgInfo]:
    return {arg.name: arg for arg in clnb.compile(SHADE)["shade"].args}


@exercise
def bindings(answer: Any) -> None:
    """Replace each `...` with a number, or with `None` if the argument has no binding."""
    args = _shade_args()

    def hint(name: str) -> str:
        if args[name].binding is None:
            return "It is passed by value, and push constants have no binding."
        return "Count the buffers alone, from 0, in the order of the source."

    compare_entries(answer, {name: arg.binding for name, arg in args.items()}, hint)


@exercise
def offsets(answer: Any) -> None:
    """Go through them in order. Each starts at the next free multiple of its alignment."""
    args = {name: arg for name, arg in _shade_args().items() if arg.binding is None}

    def hint(name: str) -> str:
        earlier = [arg for arg in args.values() if arg.ordinal < args[name].ordinal]
        if not earlier:
            return "It is the first in the struct."
        return (
            f"`{earlier[-1].name}` takes {earlier[-1].size} bytes, and a `{args[name].type_name}` "
            f"starts at a multiple of {args[name].align}."
        )

    compare_entries(answer, {name: arg.offset for name, arg in args.items()}, hint)


@exercise
def slim(kernel: Any) -> str:
    """Reorder the parameters."""
    x = floats(8, 4)
    values = {"flip": 1, "gain": (1, 2, 3, 4), "steps": 3, "shift": (5, 6), "bias": 0.5}
    expected = (
        -(x * np.array([1, 2, 3, 4], np.float32) + np.array([5, 6, 5, 6], np.float32)) * 3 + 0.5
    )
    named = {"x": Output(expected, x), **values}
    args = need_kernel(kernel).args
    if {arg.name for arg in args} != named.keys():
        raise NotYet(f"Keep all the parameters, under their names: {', '.join(named)}.")
    try_kernel(kernel, *(named[arg.name] for arg in args), global_size=8)
    end = max((arg.offset or 0) + arg.size for arg in args if arg.name in values)
    padding = end - sum(arg.size for arg in args if arg.name in values)
    if padding:
        raise NotYet(
            f"It works, but its by-value arguments span {end} bytes, and {padding} of those are "
            "padding. `course.draw.struct_bytes(slim)` shows where."
        )
    return f"{end} bytes, with no padding."


@exercise
def advance(kernel: Any) -> None:
    """Reach a field as `bodies[i].velocity` or `world.dt`. Vectors add and scale as numbers do."""
    args = need_kernel(kernel).args
    body = np.dtype([("position", "f4", 2), ("velocity", "f4", 2)])
    for n, gravity, dt in ((5, (0.0, -8.0), 0.5), (300, (1.0, -2.0), 0.25)):
        bodies = floats(n, 4).view(body).reshape(n)
        position, velocity, pull = (
            bodies["position"],
            bodies["velocity"],
            np.array(gravity, np.float32),
        )
        mistakes = {
            "Gravity is missing from the step.": position + velocity * dt,
            "Gravity's part needs its factor of a half.": position + (velocity + pull * dt) * dt,
        }
        out = Output(position + velocity * dt + pull * dt * dt / 2, mistakes=mistakes)
        world = {"gravity": gravity, "dt": dt}
        try_kernel(kernel, out, bodies.astype(args[1].dtype), world, global_size=n)
