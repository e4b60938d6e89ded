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

from clnb.arrays.c_types import DType, c_name, has_doubles, load, store, stored_as, widened
from clnb.arrays.elementwise import elementwise
from clnb.errors import ArgumentError, DeviceError
from clnb.kernel import Kernel
from clnb.runtime.arrays import DeviceArray
from clnb.runtime.context import DeviceContext
from clnb.runtime.storage.forms import ArrayForm, find_form
from clnb.runtime.storage.layouts import Layout, Sizes, merge_axes

_NARROW_ELEMENTS = 1 << 30  # an int reaches these, with room for the end of a loop
_OPTIONS = "-cl-fp32-correctly-rounded-divide-sqrt -w"

Operand = DeviceArray | np.generic


class Template(NamedTuple):
    """A kernel's text. The operand `y` is written, and the others are read.

    `parameters` come before the operands'.
    """

    name: str
    preamble: str
    body: str
    parameters: tuple[str, ...] = ()


Form = ArrayForm | DType  # a number has only its dtype


def new_form(context: DeviceContext, shape: Sizes, dtype: DType) -> ArrayForm:
    """That of a new array."""
    layout = Layout.packed(shape, dtype)
    return find_form(context, layout, layout.nbytes)


class Plan(NamedTuple):
    """A launch of a generated kernel, for any operands of the forms that it was made for."""

    kernel: Kernel
    # For each argument that is not passed as it is: its whole storage, or a number's wider type.
    conversions: tuple[tuple[int, Layout | DType], ...]
    numbers: tuple[int, ...]
    global_size: int
    local_size: int | None

    def run(self, *arguments: Any) -> None:
        """Those of the template's parameters, and then the operands."""
        values = list(arguments)
        for at, wanted in self.conversions:
            value = values[at]
            values[at] = value._view(wanted) if type(wanted) is Layout else value.astype(wanted)
        self.kernel(
            *values, *self.numbers, global_size=self.global_size, local_size=self.local_size
        )


@cache
def kernel_text(file: str) -> str:
    return (Path(__file__).parent / "kernels" / file).read_text(encoding="utf-8")


def require_types(context: DeviceContext, *dtypes: DType) -> None:
    if not context.target.float64 and has_doubles(*dtypes):
        raise DeviceError(
            f"This is computed in float64, as in numpy, and {context.name} has no doubles. Make "
            "each array float32 first, with .astype(np.float32)."
        )


def aligned(array: DeviceArray) -> DeviceArray:
    return array if array._form.is_aligned else array.copy()


def plan(
    template: Template,
    forms: Mapping[str, Form],
    shape: Sizes,
    groups: tuple[Sizes, ...],
    global_size: int,
    local_size: int | None = None,
    **named_numbers: int,
) -> Plan:
    """The arrays are aligned, and broadcast to `shape`. The kernel gets the numbers as INDEX."""
    arrays = {name: form for name, form in forms.items() if isinstance(form, ArrayForm)}
    context, *others = dict.fromkeys(each.context for each in arrays.values())
    if others:
        raise ArgumentError(
            f"These arrays are on {context.name} and on {others[0].name}, opened separately. "
            "Move one with clnb.to_device(array)."
        )
    counts = (each.storage_bytes // each.layout.dtype.itemsize for each in arrays.values())
    is_wide = max(math.prod(shape), global_size, *counts) > _NARROW_ELEMENTS
    layouts = {name: form.layout.broadcast(shape) for name, form in arrays.items()}
    places, numbers = _places(layouts, shape, groups)
    numbers |= named_numbers
    indices = ", ".join(f"j{number}" for number in range(len(groups)))
    index_type = "long" if is_wide else "int"
    lines = [f"typedef {index_type} INDEX;", f"typedef u{index_type} COUNT;"]
    parameters, conversions = list(template.parameters), []
    for name, form in forms.items():
        parameter, macro = _access(name, form, indices, places.get(name, ""))
        if (wanted := _as_argument(form)) is not None:
            conversions.append((len(parameters), wanted))
        parameters.append(parameter)
        lines.append(macro)
    parameters += [f"INDEX {name}" for name in numbers]
    preamble = "\n".join([*lines, template.preamble])
    # Only a checked launch can notice that the old lavapipe has cut a loop short.
    check = context.target.is_old_lavapipe
    kernel = _compiled(template.name, preamble, ", ".join(parameters), template.body, check)
    return Plan(kernel, tuple(conversions), tuple(numbers.values()), global_size, local_size)


def _access(name: str, form: Form, indices: str, place: str) -> tuple[str, str]:
    """An operand's parameter, and its macro."""
    if not isinstance(form, ArrayForm):
        return (
            f"{c_name(widened(form))} {name}_value",
            f"#define READ_{name}({indices}) {name}_value",
        )
    dtype, pointer = form.layout.dtype, f"{name}_data"
    parameter = f"{c_name(stored_as(dtype))}* {pointer}"
    if name == "y":
        return (
            parameter,
            f"#define WRITE_y({indices}, value) {store(dtype, pointer, place, 'value')}",
        )
    return f"const {parameter}", f"#define READ_{name}({indices}) {load(dtype, pointer, place)}"


def _as_argument(form: Form) -> Layout | DType | None:
    if not isinstance(form, ArrayForm):
        return widened(form) if form.itemsize < 4 else None
    layout, dtype = form.layout, stored_as(form.layout.dtype)
    if layout.nbytes == form.storage_bytes and layout.is_contiguous and layout.dtype == dtype:
        return None
    return Layout.packed((form.storage_bytes // dtype.itemsize,), dtype)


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


def is_one_launch(size: int) -> bool:
    """Whether so many elements take just one. A range ends at 2**32."""
    return 0 < size <= 2 * _NARROW_ELEMENTS


def run_for_each(template: Template, target: DeviceArray, *sources: Operand) -> None:
    """One work-item for each element of the target. No source may overlap it, unless it is it.

    The kernel knows the sources as `a` and `b`.
    """
    size = target.size
    if size and not is_one_launch(size):
        shape = target.shape
        axis = shape.index(max(shape))
        for half in (slice(shape[axis] // 2), slice(shape[axis] // 2, None)):
            key = (slice(None),) * axis + (half,)
            parts = (
                each._view(each._layout.broadcast(shape))[key]
                if isinstance(each, DeviceArray)
                else each
                for each in sources
            )
            run_for_each(template, target[key], *parts)
    elif size:
        forms = [each._form if type(each) is DeviceArray else each.dtype for each in sources]
        plan_for_each(template, target._form, *forms).run(target, *sources)


@lru_cache(1024)
def plan_for_each(template: Template, target: ArrayForm, *sources: Form) -> Plan:
    shape, forms = target.layout.shape, dict(zip("yab", (target, *sources), strict=False))
    return plan(template, forms, shape, (tuple(range(len(shape))),), math.prod(shape))
