"""Arrays that a binding cannot reach go by their device addresses."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import NamedTuple

from clnb.errors import DeviceError
from clnb.interface.records import ArgInfo, KernelInterface
from clnb.interface.variants import HEADER_BYTES, NARROW_BYTES
from clnb.runtime.arguments import Array
from clnb.runtime.context import DeviceContext
from clnb.runtime.memory import Buffer, address_of
from clnb.runtime.pipelines import Resource, buffer_resource

_NARROW_ADDRESS_SPACE = 2**31 - 2**25  # what is left beside a kernel's own variables
_MAX_NARROW_ELEMENTS = 2**31


class Reach(NamedTuple):
    by_address: tuple[int, ...]  # ordinals
    is_wide: bool  # offsets or addresses need 64 bits


def find_reach(
    context: DeviceContext,
    kernel: KernelInterface,
    max_ubo_bytes: int,
    arrays: Sequence[tuple[ArgInfo, Array]],
) -> Reach:
    limits, sizes = context.limits, {}
    for arg, array in arrays:
        if arg.kind == "buffer_ubo":
            limit = min(limits.uniform_buffer_bytes, max_ubo_bytes)
            advice = "Drop -constant-args-ubo."
        elif arg.kind == "buffer":
            limit, advice = limits.array_bytes, "Work on it in parts."
            sizes[arg.ordinal] = array.nbytes
        else:
            continue
        if array.nbytes > limit:
            raise DeviceError(
                f"'{arg.name}' has {array.nbytes:,} bytes, and a buffer on {context.name} can "
                f"have {limit:,}. {advice}"
            )
    addressed = sum(sizes.get(ordinal, 0) for ordinal in kernel.usage.addressed)
    is_wide = max(sizes.values(), default=0) > NARROW_BYTES or addressed > _NARROW_ADDRESS_SPACE
    if is_wide:
        _check_pointer_width(kernel, sizes, addressed)
    by_address = tuple(ordinal for ordinal, size in sizes.items() if size > limits.buffer_bytes)
    return Reach(by_address, is_wide)


def _check_pointer_width(kernel: KernelInterface, sizes: dict[int, int], addressed: int) -> None:
    """With 32-bit pointers, an index is an int, and an address a uint."""
    for ordinal, size in sizes.items():
        arg = kernel.args[ordinal]
        has_too_many = size // arg.element_size > _MAX_NARROW_ELEMENTS
        is_too_far = ordinal in kernel.usage.addressed and addressed > 2 * _NARROW_ADDRESS_SPACE
        if arg.size == 4 and (has_too_many or is_too_far):
            raise DeviceError(
                f"'{arg.name}' has {size:,} bytes, and '{kernel.name}' was built with 32-bit "
                "pointers, which do not reach them all. Compile it for spir64."
            )


def through_header(context: DeviceContext, whole: Resource, header: Buffer) -> Resource:
    """What to bind in the place of a buffer that is too large for that."""
    api = context.api
    words = address_of(api, whole.handle) + whole.start, whole.size, address_of(api, header.handle)
    data = struct.pack("<3Q", *words).ljust(HEADER_BYTES, b"\0")
    api.CmdUpdateBuffer(context.queue.step(), header.handle, 0, HEADER_BYTES, data)
    return buffer_resource(header, HEADER_BYTES)
