"""Run a generated kernel on operands of any strides, with no copy of them.

A kernel's text reaches each operand through a macro: `READ_a(j)` or `WRITE_y(j, value)`. There is
one index for each group of axes, which counts that group's elements in C order. The macro turns it
into a place in the operand's whole storage. Sizes and strides are arguments, so few kernels serve
all shapes.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clnb.arrays.c_types import DOUBLE, DType, c_name, load, store, stored_as, widened
from clnb.arrays.elementwise import elementwise
from clnb.errors import ArgumentError, DeviceError
from clnb.kernel import Kernel
from clnb.runtime.arrays import DeviceArray
from clnb.runtime.context import DeviceContext
from clnb.runtime.storage.layouts import Layout, Sizes, merge_axes

_NARROW_ELEMENTS = 1 << 30  # an int reaches these, with room for the end of a loop
_OPTIONS = "-cl-fp32-correctly-rounded-divide-sqrt -w"

Operand = DeviceArray | np.generic


class Template(NamedTuple):
    """A kernel's text. The operand `y` is written, and the others are read.

    `parameters` come before the operands'. They may use the type INDEX.
    """

    name: str
    preamble: str
    body: str
    parameters: tuple[str, ...] = ()


@cache
def kernel_text(file: str) -> str:
    return (Path(__file__).parent / "kernels" / file).read_text(encoding="utf-8")


def require_types(context: DeviceContext, *dtypes: DType) -> None:
    if not context.target.float64 and DOUBLE in dtypes:
        raise DeviceError(
            f"This is computed in float64, as in numpy, and {context.name} has no doubles. Make "
            "each array float32 first, with .astype(np.float32)."
        )


def aligned(array: DeviceArray) -> DeviceArray:
    """A view of bytes, or a field of a packed struct, may lie where no pointer can point."""
    return array if array._layout.alignment == array.itemsize else array.copy()


def run(
    template: Template,
    operands: Mapping[str, Operand],
    shape: Sizes,
    groups: tuple[Sizes, ...],
    global_size: int,
    local_size: int | None = None,
    leading: tuple[int | NDArray[Any] | DeviceArray, ...] = (),
) -> None:
    """The arrays are aligned, and broadcast to `shape`. `leading` is for the `parameters`."""
    forms: list[tuple[str, Layout | DType]] = []
    values: list[Any] = []
    context, is_wide = None, max(math.prod(shape), global_size) > _NARROW_ELEMENTS
    for name, operand in operands.items():
        if not isinstance(operand, DeviceArray):
            forms.append((name, operand.dtype))
            values.append(
                operand if operand.itemsize >= 4 else operand.astype(widened(operand.dtype))
            )
            continue
        if context not in (None, operand._context):
            raise ArgumentError(
                f"These arrays are on {context.name} and on {operand._context.name}, opened "
                "separately. Move one with clnb.to_device(array)."
            )
        context, layout = operand._context, operand._layout
        count = operand._storage.span.nbytes // layout.dtype.itemsize
        is_wide |= count > _NARROW_ELEMENTS
        forms.append((name, layout))
        if count != operand.size or layout.dtype.kind == "b" or not layout.is_contiguous:
            operand = operand._view(Layout.packed((count,), stored_as(layout.dtype)))
        values.append(operand)
    assert context
    # Only a checked launch can notice that the old lavapipe has cut a loop short.
    check = context.target.is_old_lavapipe
    kernel, numbers = _specialized(template, tuple(forms), shape, groups, is_wide, check)
    kernel(*leading, *values, *numbers, global_size=global_size, local_size=local_size)


@lru_cache(1024)
def _specialized(
    template: Template,
    forms: tuple[tuple[str, Layout | DType], ...],
    shape: Sizes,
    groups: tuple[Sizes, ...],
    is_wide: bool,
    check: bool,
) -> tuple[Kernel, tuple[int, ...]]:
    """The kernel for these layouts, and the sizes, strides and offsets to pass to it."""
    layouts = {name: form.broadcast(shape) for name, form in forms if isinstance(form, Layout)}
    places, numbers = _places(layouts, shape, groups)
    indices = ", ".join(f"j{number}" for number in range(len(groups)))
    index_type = "long" if is_wide else "int"
    lines = [f"typedef {index_type} INDEX;", f"typedef u{index_type} COUNT;"]
    parameters = list(template.parameters)
    for name, form in forms:
        if not isinstance(form, Layout):
            parameters.append(f"{c_name(widened(form))} {name}_value")
            lines.append(f"#define READ_{name}({indices}) {name}_value")
            continue
        pointer, place = f"{name}_data", places[name]
        parameters.append(
            f"{'' if name == 'y' else 'const '}{c_name(stored_as(form.dtype))}* {pointer}"
        )
        if name == "y":
            statement = store(form.dtype, pointer, place, "value")
            lines.append(f"#define WRITE_y({indices}, value) {statement}")
        else:
            lines.append(f"#define READ_{name}({indices}) {load(form.dtype, pointer, place)}")
    parameters += [f"INDEX {name}" for name in numbers]
    preamble = "\n".join([*lines, template.preamble])
    kernel = _compiled(template.name, preamble, ", ".join(parameters), template.body, check)
    return kernel, tuple(numbers.values())


def _places(
    layouts: Mapping[str, Layout], shape: Sizes, groups: tuple[Sizes, ...]
) -> tuple[dict[str, str], dict[str, int]]:
    """C for the place of each operand's element in its storage, and the numbers that it names."""
    terms: dict[str, list[str]] = {name: [] for name in layouts}
    numbers: dict[str, int] = {}
    for name, layout in layouts.items():
        if layout.offset:
            terms[name].append(f"{name}_offset")
            numbers[f"{name}_offset"] = layout.offset // layout.dtype.itemsize
    for number, axes in enumerate(groups):
        own_strides = (
            tuple(each.strides[axis] // each.dtype.itemsize for axis in axes)
            for each in layouts.values()
        )
        sizes, strides = merge_axes(tuple(shape[axis] for axis in axes), *own_strides)
        coordinates = _coordinates(number, len(sizes))
        numbers |= {f"size{number}_{axis}": sizes[axis] for axis in range(1, len(sizes))}
        for name, steps in zip(layouts, strides, strict=True):
            if merge_axes(sizes, steps)[1] == [(1,)]:
                terms[name].append(f"(j{number})")
            elif any(steps):
                for axis, (coordinate, step) in enumerate(zip(coordinates, steps, strict=True)):
                    terms[name].append(f"{coordinate} * {name}_stride{number}_{axis}")
                    numbers[f"{name}_stride{number}_{axis}"] = step
    return {name: " + ".join(each) or "0" for name, each in terms.items()}, numbers


def _coordinates(group: int, rank: int) -> list[str]:
    """Along each axis of a group. They are divided unsigned, which is faster."""
    coordinates, rest = [], f"(COUNT)(j{group})"
    for axis in reversed(range(rank)):
        size = f"(COUNT)size{group}_{axis}"
        coordinates.append(f"(INDEX)({rest} % {size})" if axis else f"(INDEX)({rest})")
        rest = f"{rest} / {size}"
    return coordinates[::-1]


@lru_cache(256)
def _compiled(name: str, preamble: str, parameters: str, body: str, check: bool) -> Kernel:
    return elementwise(parameters, body, name, preamble=preamble, options=_OPTIONS, check=check)


def run_for_each(template: Template, target: DeviceArray, **sources: Operand) -> None:
    """One work-item for each element of the target. No source may overlap it, unless it is it."""
    shape, size = target.shape, target.size
    if size > 2 * _NARROW_ELEMENTS:  # a range ends at 2**32
        axis = shape.index(max(shape))
        for half in (slice(shape[axis] // 2), slice(shape[axis] // 2, None)):
            key = (slice(None),) * axis + (half,)
            parts = {
                name: each._view(each._layout.broadcast(shape))[key]
                if isinstance(each, DeviceArray)
                else each
                for name, each in sources.items()
            }
            run_for_each(template, target[key], **parts)
    elif size:
        run(template, {"y": target, **sources}, shape, (tuple(range(len(shape))),), size)
