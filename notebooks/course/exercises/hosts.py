"""Lesson 4."""

import struct
from typing import Any

import numpy as np

import clnb
from course.answers import is_equal_dict
from course.checker import exercise, started
from course.verdicts import NotYet

_KERNELS = """
kernel void fill(float value, global float* out) { out[get_global_id(0)] = value; }
kernel void fill_sum(global const float* a, int n, local float* tile, global float* out,
                     local float4* wide, global const float* b) {
    size_t i = get_global_id(0), l = get_local_id(0);
    tile[l] = a[i];
    wide[l] = b[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = tile[n] + wide[n].w;
}
kernel void out(global int* fill, global int* b) { *fill = *b; }"""


_RANGES = (
    ((1000,), (64,)),
    ((128,), (64,)),
    ((640, 481), (16, 8)),
    ((9, 8, 7), (2, 4, 7)),
    ((3, 65, 20), (4, 1, 3)),
)


@exercise
def group_counts(function: Any) -> None:
    """Divide each global size by its local size, and round up."""
    for sizes in _RANGES:
        result = started(function(*sizes))
        got = tuple(np.atleast_1d(result).tolist() if np.isscalar(result) else result)
        call, used = f"`group_counts{sizes}` gives {got}.", len(sizes[0])
        if len(got) != 3:
            raise NotYet(f"{call} Vulkan always takes three counts; the unused ones are 1.")
        if not all(hasattr(count, "__index__") for count in got):
            raise NotYet(f"{call} The counts must be integers: divide with `//`.")
        counts = [count.__index__() for count in got]
        expected = [-(-size // group) for size, group in zip(*sizes, strict=True)]
        if used < 3 and counts == [1] * (3 - used) + expected:
            raise NotYet(f"{call} Dimension 0 comes first, and the unused ones come last.")
        if counts[:used] == [
            count * group for count, group in zip(expected, sizes[1], strict=True)
        ]:
            raise NotYet(f"{call} That counts work-items, and a dispatch counts groups.")
        for count, size, group in zip(counts, *sizes, strict=False):
            if count * group < size:
                advice = " Round up." if count == size // group else ""
                raise NotYet(f"{call} That covers {count * group} work-items of {size}.{advice}")
            if (count - 1) * group >= size:
                raise NotYet(f"{call} That starts a whole group that has nothing to do.")
        if counts[used:] != [1] * (3 - used):
            raise NotYet(f"{call} The counts are multiplied, so an unused dimension needs 1.")


@exercise
def pushed(answer: Any) -> None:
    """Start from `bytearray(20)`, and put each value at its offset with `struct.pack_into`."""
    try:
        data = memoryview(answer).tobytes()
    except TypeError:
        kind = type(answer).__name__
        raise NotYet(f"It should be `bytes`, a `bytearray` or an array, not a `{kind}`.") from None
    fields = (("shade", "B", 0, (200,)), ("centre", "2f", 8, (3, -1.5)), ("radius", "f", 16, (2,)))
    for name, form, offset, values in fields:
        right = struct.pack(f"<{form}", *values)
        if data[offset:].startswith(right):
            continue
        if (found := data.find(right)) >= 0 and (name != "radius" or found > 15):
            raise NotYet(f"`{name}` is at offset {found}, and the map puts it at {offset}.")
        if len(data) < offset + struct.calcsize(form):
            raise NotYet(f"It has {len(data)} bytes, but by the map `radius` ends at byte 20.")
        seen = struct.unpack_from(f"<{form}", data, offset)
        hint = f"At offset {offset}, the kernel would read `{name}` as "
        hint += f"{', '.join(f'{each:g}' for each in seen)}."
        if struct.unpack_from(f">{form}", data, offset) == values:
            hint += " Its bytes are in the wrong order: the lowest goes first, as with `<`."
        elif struct.unpack_from(f"<{form.replace('f', 'i')}", data, offset) == values:
            hint += " It is there as an integer, and should be a `float`."
        elif data[offset:].startswith(struct.pack(f"<{form.replace('f', 'd')}", *values)):
            hint += " It is there as a `double`, and should be a `float`."
        raise NotYet(hint)


@exercise
def read_bindings(function: Any) -> None:
    """Split each line at its commas. After the first two words come pairs: a key, and its value."""
    for options in ("", "-pod-ubo"):
        program = clnb.compile(_KERNELS, options)
        text = program.descriptor_map.to_csv()
        for name, kernel in program.kernels.items():
            got = _dict(function(text, name))
            bound = [arg for arg in kernel.args if arg.binding is not None]
            expected = {arg.name: arg.binding or 0 for arg in bound}
            if not is_equal_dict(got, expected):
                details = f"For {name!r} it gave {got}, not {expected}. The map was:\n{text}"
                raise NotYet(_bindings_hint(got, kernel, program), details)


def _bindings_hint(got: dict[Any, Any], kernel: clnb.Kernel, program: clnb.Program) -> str:
    own = {arg.name: arg for arg in kernel.args}
    bound = {name: arg for name, arg in own.items() if arg.binding is not None}
    others = {arg.name for each in program.kernels.values() for arg in each.args} - own.keys()
    if got.keys() & others:
        return "It has arguments of other kernels. The kernel's whole name has to match."
    if got.keys() - own.keys():
        return "The keys should be the names of the arguments."
    if got.keys() - bound.keys():
        return "Leave out the arguments that have no binding."
    if missing := sorted(bound.keys() - got.keys()):
        return f"`{missing[0]}` is missing. It has a binding, as a `{bound[missing[0]].kind}`."
    if any(isinstance(value, str) for value in got.values()):
        return "The bindings should be `int`s, not strings."
    return "The names are right. The number that you want is the one after the word `binding`."


@exercise
def local_constants(function: Any) -> None:
    """Take the rows whose `kind` is `"local"`. Each has a `name`, a `size` and a `spec_id`."""
    rows = [row for row in clnb.compile(_KERNELS).descriptor_map if row.entry == "kernel"]
    for name, sizes in (
        ("fill_sum", {"tile": 256, "wide": 1024}),
        ("fill_sum", {"wide": 48, "tile": 40}),
        ("fill", {}),
    ):
        own = [row for row in rows if row.kernel == name]
        local = [row for row in own if row.kind == "local"]
        expected = {row.spec_id: sizes[row.name] // row.size for row in local}
        try:
            got = _dict(function(list(own), dict(sizes)))
        except KeyError as error:
            if error.args[0] not in {row.name for row in own} - sizes.keys():
                raise
            hint = f"`{error.args[0]}` is no local pointer, so it has no size. Skip such rows."
            raise NotYet(hint) from None
        if got.keys() != expected.keys():
            hint = "The keys should be the `spec_id`s of the local rows, and no others."
        elif is_equal_dict(got, {row.spec_id: sizes[row.name] for row in local}) and local:
            hint = "The constant counts elements, not bytes, and `row.size` is one element's."
        elif not is_equal_dict(got, expected):
            hint = "The keys are right. A value is how many elements of `row.size` bytes fit."
        elif not all(hasattr(value, "__index__") for value in got.values()):
            hint = "The lengths must be integers: divide with `//`."
        else:
            continue
        shown = ", ".join(f"{row.name}, with a size of {row.size}" for row in local) or "none"
        raise NotYet(hint, f"For {sizes} it gave {got}. The local rows were: {shown}.")


def _dict(result: Any) -> dict[Any, Any]:
    if not isinstance(started(result), dict):
        raise NotYet(f"It should return a dict, not a `{type(result).__name__}`.")
    return dict(result)
