"""Lesson 3. The compiler itself says what the right answers are."""

import itertools
from typing import Any

import numpy as np

import clnb
from course.answers import compare_entries
from course.checker import exercise
from course.trials import Output, floats, need_kernel, try_kernel, uses
from course.verdicts import NotYet

SHADE = """
kernel void shade(uchar level, global float4* pixels, float2 light, global const float* depth,
                  short steps, float3 tint, float fog, global const float4* normals) {
    size_t i = get_global_id(0);
    pixels[i] = normals[i] * depth[i] * (level + light.x + steps + tint.x + fog);
}"""
_SLIM_TYPES = {
    "flip": "char",
    "gain": "float4",
    "steps": "short",
    "shift": "float2",
    "bias": "float",
}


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
        size = "1 byte" if earlier[-1].size == 1 else f"{earlier[-1].size} bytes"
        return (
            f"`{earlier[-1].name}` takes {size}, and a `{args[name].type_name}` starts at a "
            f"multiple of {args[name].align}."
        )

    compare_entries(answer, {name: arg.offset for name, arg in args.items()}, hint)


@exercise
def slim(kernel: Any) -> str:
    """Reorder the parameters."""
    args = need_kernel(kernel).args
    if {arg.name for arg in args} != {"x", *_SLIM_TYPES}:
        raise NotYet(f"Keep all the parameters, under their names: x, {', '.join(_SLIM_TYPES)}.")
    by_value = [arg for arg in args if arg.name != "x"]
    for arg in by_value:
        if arg.base_type_name != _SLIM_TYPES[arg.name]:
            raise NotYet(f"`{arg.name}` was a `{_SLIM_TYPES[arg.name]}`. Change only the order.")
        if arg.kind != "pod_pushconstant":
            raise NotYet(f"`{arg.name}` has left the push constants. Compile it with no flags.")
    for n, flip, steps, bias in ((8, 1, 3, 0.5), (301, 0, -700, -2.25)):
        x, gain, shift = floats(n, 4), floats(4, seed=n), floats(2, seed=n)
        moved = (x * gain + np.tile(shift, 2)) * steps
        named = {"flip": flip, "steps": steps, "bias": bias}
        named |= {"gain": tuple(gain.tolist()), "shift": tuple(shift.tolist())}
        named["x"] = Output((-moved if flip else moved) + bias, x)
        try_kernel(kernel, *(named[arg.name] for arg in args), extent=n, global_size=n)
    end = max((arg.offset or 0) + arg.size for arg in by_value)
    for before, arg in itertools.pairwise(by_value):
        if (free := (before.offset or 0) + before.size) != arg.offset:
            raise NotYet(
                f"It works, but there is padding before `{arg.name}`: `{before.name}` ends at byte "
                f"{free}, and a `{arg.base_type_name}` starts at a multiple of {arg.align}."
            )
    return f"{end} bytes, with no padding."


@exercise
def advance(kernel: Any) -> None:
    """Reach a field as `bodies[i].velocity` or `world.dt`. Vectors add and scale as numbers do."""
    no_gravity = "Gravity has no effect on the result."
    if uses(kernel, r"(?<![\w.])1\s*/\s*2(?![\w.])"):
        no_gravity += " In C, `1 / 2` divides integers, and gives 0."
    body = np.dtype([("position", "f4", 2), ("velocity", "f4", 2)])
    for n, gravity, dt in ((5, (0.0, -8.0), 3.0), (301, (1.0, -2.0), 0.25)):
        bodies = floats(n, 4).view(body).reshape(n)
        position, velocity = bodies["position"], bodies["velocity"]
        drift, fall = velocity * dt, np.array(gravity, np.float32) * dt * dt / 2
        mistakes = {
            no_gravity: position + drift,
            "Gravity's part needs its factor of a half.": position + drift + 2 * fall,
            "Gravity's part has `dt` once, and needs it twice.": position + drift + fall / dt,
            "That is how far it moves. Add the position that it starts from.": drift + fall,
            "The velocity is not multiplied by `dt`.": position + velocity + fall,
            "The velocity has no effect on the result.": position + fall,
        }
        out = Output(position + drift + fall, mistakes=mistakes, needs=lambda i, _: [[i]])
        try_kernel(kernel, out, bodies, {"gravity": gravity, "dt": dt}, global_size=n)
