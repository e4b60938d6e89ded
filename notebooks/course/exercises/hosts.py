"""Lesson 4."""

import struct
from typing import Any

import clnb
from course.checker import exercise, started
from course.verdicts import NotYet

_TWO_KERNELS = """
kernel void fill(float value, global float* out) { out[get_global_id(0)] = value; }
kernel void fill_sum(global const float* a, int n, local float* tile, global float* out,
                     local float4* wide, global const float* b) {
    size_t i = get_global_id(0), l = get_local_id(0);
    tile[l] = a[i];
    wide[l] = b[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = tile[n] + wide[n].w;
}"""


@exercise
def group_counts(function: Any) -> None:
    """Divide each global size by its local size, and round up."""
    for sizes in (((1000,), (64,)), ((128,), (64,)), ((640, 481), (16, 8)), ((9, 8, 7), (2, 4, 7))):
        got = tuple(started(function(*sizes)))
        call = f"`group_counts{sizes}` gives {got}."
        if len(got) != 3:
            raise NotYet(f"{call} Vulkan always takes three counts; the unused ones are 1.")
        if not all(hasattr(count, "__index__") for count in got):
            raise NotYet(f"{call} The counts must be integers: divide with `//`.")
        whole, part = ((*each, 1, 1)[:3] for each in sizes)
        for count, size, group in zip(got, whole, part, strict=True):
            if count * group < size:
                raise NotYet(f"{call} That covers {count * group} work-items of {size}. Round up.")
            if (count - 1) * group >= size:
                raise NotYet(f"{call} That starts a whole group that has nothing to do.")


@exercise
def pushed(answer: Any) -> None:
    """Start from `bytearray(20)`, and put each value at its offset with `struct.pack_into`."""
    if not isinstance(answer, bytes | bytearray):
        raise NotYet(f"It should be `bytes` or a `bytearray`, not a `{type(answer).__name__}`.")
    if len(answer) < 20:
        raise NotYet(
            f"It has {len(answer)} bytes, but by the map `radius` ends at byte 20. "
            "Have you left room for the padding?"
        )
    fields = (("shade", "B", 0, (200,)), ("centre", "2f", 8, (3, -1.5)), ("radius", "f", 16, (2,)))
    for name, form, offset, values in fields:
        seen = struct.unpack_from(f"<{form}", answer, offset)
        if seen != values:
            raise NotYet(
                f"At offset {offset}, the kernel would read `{name}` as "
                f"{', '.join(f'{each:g}' for each in seen)}. Is it there, and of the right type?"
            )


@exercise
def read_bindings(function: Any) -> None:
    """Split each line at its commas. After the first two words come pairs: a key, and its value."""
    for options in ("", "-pod-ubo"):
        program = clnb.compile(_TWO_KERNELS, options)
        text = program.descriptor_map.to_csv()
        for name, kernel in program.kernels.items():
            expected = {arg.name: arg.binding for arg in kernel.args if arg.binding is not None}
            got = dict(started(function(text, name)))
            if got == expected:
                continue
            if any(isinstance(value, str) for value in got.values()):
                hint = "The bindings should be `int`s, not strings."
            elif got.keys() - expected.keys():
                hint = "Leave out other kernels' lines, and arguments that have no binding."
            else:
                hint = "Take every line of this kernel that has a `binding`, whatever its kind."
            raise NotYet(hint, f"For {name!r} it gave {got}, not {expected}. The map was:\n{text}")


@exercise
def local_constants(function: Any) -> None:
    """Take the rows whose `kind` is `"local"`. Each has a `name`, a `size` and a `spec_id`."""
    rows = [row for row in clnb.compile(_TWO_KERNELS).descriptor_map if row.entry == "kernel"]
    ids = {row.name: row.spec_id for row in rows}
    for tile, wide in ((256, 1024), (40, 48)):
        sizes: dict[str, Any] = {"tile": tile, "wide": wide}
        got = started(function([row for row in rows if row.kernel == "fill_sum"], sizes))
        expected = {ids["tile"]: tile // 4, ids["wide"]: wide // 16}
        if got != expected:
            if dict(got).keys() != expected.keys():
                hint = "The keys should be the `spec_id`s of the local rows, and no others."
            else:
                hint = "The constant counts elements, not bytes, and `row.size` is one element's."
            raise NotYet(hint, f"For a local float* and a local float4* of {sizes} it gave {got}.")
